//! The `skep` command: arguments in, terminal output out.

#![forbid(unsafe_code)]

mod batch;
mod check;
#[cfg(feature = "flow")]
mod flow;
mod host;
mod learn;
mod manual;
#[cfg(feature = "mesh")]
mod mesh;
mod monitor;
mod options;
#[cfg(all(test, feature = "flow", feature = "mesh", feature = "serve"))]
#[path = "../tests/ship/parser.rs"]
mod parser;
mod policy;
mod run;
#[cfg(feature = "serve")]
mod serve;
mod terminal;
mod test;
mod upkeep;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};

/// Runs code that nobody trusts, in a cell that the kernel enforces.
#[derive(Parser)]
#[command(name = "skep", version, defer = true)]
enum Command {
    /// Run a Java source file, folder, jar or class in a cell
    Run(run::RunArgs),
    /// Run any Linux program in a cell
    Exec(run::ExecArgs),
    /// Grade submissions by JUnit tests, or by inputs and expected outputs
    Test(Box<test::Args>),
    /// Run or grade many programs, from JSON Lines
    Batch(batch::Args),
    /// Run trusted code without confining it, and write the policy that it needs
    Learn(learn::Args),
    /// Import a SecurityManager policy, or print the signature of events
    #[command(subcommand)]
    Policy(policy::Command),
    /// Verify and link class files, and list what they can do
    Check(check::Args),
    /// Check a log against rules over time
    Monitor(monitor::Args),
    /// Check, draw and enforce web flows
    #[cfg(feature = "flow")]
    Flow(flow::Args),
    /// Run a node of a mesh, look at it, or talk to its protocols
    #[cfg(feature = "mesh")]
    Node(mesh::node::Args),
    /// Write, sign, inject and revoke protocols for a mesh
    #[cfg(feature = "mesh")]
    Protocol(mesh::protocol::Args),
    /// Serve jobs over HTTP: skep's API, Judge0's and SandboxFusion's
    #[cfg(feature = "serve")]
    Serve(serve::ServeArgs),
    /// Run the jobs that a server queues on NATS
    #[cfg(feature = "serve")]
    Worker(serve::WorkerArgs),
    /// Start the templates for these options, and wait until they are ready
    Warm(upkeep::WarmArgs),
    /// Supervise the plugins of a Java program, whose host API starts this
    Host,
    /// List this user's templates, with their state and memory
    Status(upkeep::StatusArgs),
    /// Stop this user's templates
    Stop,
    /// Try each mechanism that skep needs, and name the remedy for what is missing
    Doctor(upkeep::DoctorArgs),
    /// Print a script with which a shell completes skep's commands
    Completions(manual::CompletionsArgs),
    /// Write a man page for each command
    Man(manual::ManArgs),
}

fn main() -> ExitCode {
    skep_run::serve_if_helper();
    match parse(std::env::args_os().collect()) {
        Command::Run(args) => run::run(args),
        Command::Exec(args) => run::exec(args),
        Command::Test(args) => test::main(*args),
        Command::Batch(args) => batch::main(args),
        Command::Warm(args) => upkeep::warm(args),
        Command::Host => host::main(),
        #[cfg(feature = "serve")]
        Command::Serve(args) => serve::serve(args),
        #[cfg(feature = "serve")]
        Command::Worker(args) => serve::work(args),
        Command::Status(args) => upkeep::status(args),
        Command::Stop => upkeep::stop(),
        Command::Doctor(args) => upkeep::doctor(args),
        Command::Completions(args) => manual::completions(args, Command::command()),
        Command::Man(args) => manual::man(args, Command::command()),
        Command::Learn(args) => learn::main(args),
        Command::Policy(command) => policy::main(command),
        Command::Check(args) => check::main(args),
        Command::Monitor(args) => monitor::main(args),
        #[cfg(feature = "flow")]
        Command::Flow(args) => flow::main(args),
        #[cfg(feature = "mesh")]
        Command::Node(args) => mesh::node::main(args),
        #[cfg(feature = "mesh")]
        Command::Protocol(args) => mesh::protocol::main(args),
    }
}

fn parse(mut words: Vec<OsString>) -> Command {
    let error = match Command::try_parse_from(&words) {
        Ok(command) => return command,
        Err(error) => error,
    };
    // What follows the target always parses, so one of `java`'s spellings here is meant for skep.
    if let Some(at) =
        words.iter().position(|word| word == "-cp" || word == "-classpath" || word == "-jar")
    {
        let replacement = (words[at] != "-jar").then(|| "--class-path".into());
        words.splice(at..=at, replacement);
        return parse(words);
    }
    // These pass on the guest's exit code, so their own must be one that guests seldom use.
    if error.use_stderr()
        && words.get(1).is_some_and(|word| {
            word == "run" || word == "exec" || word == "learn" || word == "warm"
        })
    {
        let _ = error.print();
        std::process::exit(125);
    }
    error.exit()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_commands_options_do_not_replace_its_description() {
        let (listed, mut built) = (Command::command(), Command::command());
        built.build();
        for (listed, built) in listed.get_subcommands().zip(built.get_subcommands()) {
            assert_eq!(listed.get_about(), built.get_about());
        }
    }
}
