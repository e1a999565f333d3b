//! `skep node`.

use std::net::SocketAddr;
use std::process::ExitCode;
use std::time::Duration;

use skep_mesh::pipe::{Pipe, Until};
use skep_mesh::{Error, Name, PublicKey};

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
        #[arg(long, value_name = "TIME", default_value = "1s", value_parser = skep_text::units::duration)]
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
        Command::Init { folder, name, listen, trust } => {
            let folder = folder.path()?;
            let key = skep_mesh::config::init(&folder, name, listen, &trust)?;
            say(format_args!("name its neighbours and signers in {:?}", folder.join("node.toml")));
            print(key)
        }
        Command::Run { folder, cold } => {
            skep_mesh::node::run(&folder.path()?, skep()?, cold, |line| say(line))
        }
        Command::Status { folder, tree, json } => match (folder.client()?, tree, json) {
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
            Pipe { framed, until }.run(folder.client()?.session(&protocol, greeting.as_bytes())?)
        }
    }
}
