//! `skep node`.

use std::io::Read;
use std::net::SocketAddr;
use std::process::ExitCode;
use std::time::Duration;

use skep_mesh::pipe::{Pipe, Until};
use skep_mesh::{Error, Invite, Name, PublicKey, Ticket, config};
use skep_text::units;

use super::{Folder, exit, print, skep};
use crate::terminal::say;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Make a node's key and its node.toml, and print the public key
    Init {
        #[command(flatten)]
        folder: Folder,
        /// [default: the host's name]
        #[arg(long)]
        name: Option<Name>,
        /// The UDP address for links
        #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:7400")]
        listen: SocketAddr,
        /// Run what this key has signed; repeatable
        #[arg(long, value_name = "KEY")]
        trust: Vec<PublicKey>,
        /// Grant those keys the host's load, memory, disks, packages and sockets
        #[arg(long, requires = "trust")]
        facts: bool,
    },
    /// Print a ticket with which one other node can become this one's neighbour
    Invite {
        #[command(flatten)]
        folder: Folder,
        /// How long the ticket is good for
        #[arg(long, value_name = "TIME", default_value = "10m", value_parser = units::duration)]
        expires: Duration,
        /// Where the other node finds this one [default: where it listens, else the host's name]
        #[arg(long, value_name = "HOST:PORT", value_parser = config::parse_address)]
        address: Option<String>,
        /// Make the other node a border of this one
        #[arg(long)]
        border: bool,
    },
    /// Become the neighbour of the node that printed a ticket
    Join {
        #[command(flatten)]
        folder: Folder,
        /// The ticket, or - to read it from standard input, where other users cannot see it
        ticket: String,
        /// Where to find the other node, instead of where the ticket says
        #[arg(long, value_name = "HOST:PORT", value_parser = config::parse_address)]
        address: Option<String>,
        /// Make the other node a border of this one
        #[arg(long)]
        border: bool,
    },
    /// Have a running node read node.toml again, as SIGHUP does, and say if the file is wrong
    Reload {
        #[command(flatten)]
        folder: Folder,
    },
    /// Run a node until it is interrupted
    Run {
        #[command(flatten)]
        folder: Folder,
        /// Keep no template: less memory, and slower starts
        #[arg(long)]
        cold: bool,
    },
    /// Show a node's links, protocols, usage and refusals
    Status {
        #[command(flatten)]
        folder: Folder,
        /// Draw the tree that this protocol forms, instead
        #[arg(long, value_name = "PROTOCOL")]
        tree: Option<Name>,
        /// Show every node that can be reached, with its versions, restarts and refusals, instead
        #[arg(long, conflicts_with = "tree")]
        fleet: bool,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Send each line of input to a protocol, and print each message from it
    Session {
        #[command(flatten)]
        folder: Folder,
        protocol: Name,
        /// What each version of the protocol is told when it starts
        #[arg(long, value_name = "TEXT", default_value = "")]
        greeting: String,
        /// Not lines: each message follows its length, in 32 bits, big-endian
        #[arg(long)]
        framed: bool,
        /// After the input ends, exit once nothing has come for this long
        #[arg(long, value_name = "TIME", default_value = "1s", value_parser = units::duration)]
        linger: Duration,
        /// Exit after this many messages, instead
        #[arg(long, value_name = "N", conflicts_with = "linger")]
        count: Option<u64>,
        /// Go on until interrupted, instead
        #[arg(long, conflicts_with_all = ["linger", "count"])]
        follow: bool,
    },
}

pub fn main(args: Args) -> ExitCode {
    exit(run(args.command))
}

fn run(command: Command) -> Result<(), Error> {
    match command {
        Command::Init { folder, name, listen, trust, facts } => {
            let folder = folder.path()?;
            let key = config::init(&folder, name, listen, &trust, facts)?;
            let file = folder.join("node.toml");
            say(format_args!(
                "its settings are in {file:?}; link it with `skep node invite` or `join`"
            ));
            print(key)
        }
        Command::Run { folder, cold } => {
            skep_mesh::node::run(&folder.path()?, skep()?, cold, |line| say(line))
        }
        Command::Invite { folder, expires, address, border } => {
            let ticket = folder.client()?.invite(&Invite { lifetime: expires, address, border })?;
            let (Ticket { name, address, .. }, time) = (&ticket, units::rough_duration(expires));
            say(format_args!("with this, one node can join {name} at {address} within {time}"));
            print(ticket)
        }
        Command::Join { folder, ticket, address, border } => join(folder, ticket, address, border),
        Command::Reload { folder } => folder.client()?.reload(),
        Command::Status { folder, fleet: true, json, .. } => {
            match (folder.client()?.fleet()?, json) {
                (fleet, false) => print(fleet),
                (fleet, true) => print(serde_json::json!(fleet)),
            }
        }
        Command::Status { folder, tree, json, .. } => match (folder.client()?, tree, json) {
            (node, None, false) => print(node.status()?),
            (node, None, true) => print(serde_json::json!(node.status()?)),
            (node, Some(protocol), false) => print(node.tree(&protocol)?),
            (node, Some(protocol), true) => print(serde_json::json!(node.tree(&protocol)?)),
        },
        Command::Session { folder, protocol, greeting, framed, linger, count, follow } => {
            let until = if follow {
                Until::Interrupted
            } else {
                count.map_or(Until::Quiet(linger), Until::Count)
            };
            let session = folder.client()?.session(&protocol, greeting.as_bytes())?;
            Pipe { framed, until }.run(session, |line| say(line))
        }
    }
}

fn join(
    folder: Folder,
    mut text: String,
    address: Option<String>,
    border: bool,
) -> Result<(), Error> {
    if text == "-" {
        let input = std::io::stdin().take(skep_mesh::limits::TEXT_BYTES);
        text = std::io::read_to_string(input)
            .map_err(|error| Error::Invalid(format!("cannot read the ticket: {error}")))?;
    }
    let mut ticket: Ticket = text.parse()?;
    ticket.address = address.unwrap_or(ticket.address);
    let joined = skep_mesh::node::join(&folder.path()?, &ticket, border)?;
    let later = if joined.is_running { "" } else { "; the link comes up when this node runs" };
    say(format_args!("joined {}{later}", ticket.name));
    if !joined.trusts_a_signer {
        say("this node runs nothing until its node.toml has a [[signer]]");
    }
    Ok(())
}
