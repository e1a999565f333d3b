//! `skep node` and `skep protocol`.

mod ask;
pub mod node;
pub mod protocol;
mod signing;

use std::fmt::Display;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use skep_mesh::{Client, Error};

use crate::terminal::say;

#[derive(clap::Args)]
struct Folder {
    /// The node's folder [default: $SKEP_NODE, else ~/.local/share/skep/node]
    #[arg(long, value_name = "DIR")]
    node: Option<PathBuf>,
}

impl Folder {
    fn path(self) -> Result<PathBuf, Error> {
        let named = self.node.or_else(skep_mesh::config::default_folder);
        named.ok_or_else(|| Error::Invalid("name the node's folder with --node".into()))
    }

    fn client(self) -> Result<Client, Error> {
        self.path().map(Client::new)
    }
}

fn skep() -> Result<skep_run::Runner, Error> {
    let binary = std::env::current_exe().map_err(|error| Error::Failed(error.to_string()))?;
    Ok(skep_run::Runner::with_binary(binary))
}

fn print(text: impl Display) -> Result<(), Error> {
    match writeln!(std::io::stdout(), "{}", text.to_string().trim_end()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            Err(Error::Failed(format!("cannot write the output: {error}")))
        }
        _ => Ok(()),
    }
}

/// 2 is for bad input, and 1 for a refusal or a failure.
fn exit(outcome: Result<(), Error>) -> ExitCode {
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    say(&error);
    ExitCode::from(if matches!(error, Error::Invalid(_)) { 2 } else { 1 })
}
