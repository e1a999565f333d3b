//! `skep policy`, and the `--policy` option.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use skep_run::policy::Policy;
use skep_run::policy::java::{Context, Import};

use crate::terminal::say;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print a SecurityManager policy as TOML, and list what became of each permission
    Import {
        /// The jar whose permissions to take, if the file tells code bases apart
        #[arg(long, value_name = "JAR")]
        code_base: Option<String>,
        /// A value for ${NAME} in the file
        #[arg(short = 'D', value_name = "NAME=VALUE")]
        properties: Vec<String>,
        /// The .policy file
        file: PathBuf,
    },
    /// Print the events of a trace, as a signature for `skep monitor --sig`
    Signature,
}

pub fn main(command: Command) -> ExitCode {
    let text = match command {
        Command::Signature => Ok(skep_run::gate::SIGNATURE.into()),
        Command::Import { code_base, properties, file } => {
            Import::read(&file, &Context::new(code_base, &properties)).map(|import| {
                import.findings.iter().for_each(say);
                if let Some(url) = import.assumed {
                    say(format_args!(
                        "these are the grants of {url:?}; give them to no other code"
                    ));
                }
                import.document.to_string()
            })
        }
    };
    let printed = text.map_err(|error| error.to_string()).and_then(|text: String| {
        std::io::stdout()
            .write_all(text.as_bytes())
            .map_err(|error| format!("cannot print: {error}"))
    });
    printed.inspect_err(|message| say(message)).map_or(2.into(), |()| ExitCode::SUCCESS)
}

pub fn load(file: &Path, context: &Context) -> Result<Policy, skep_run::Error> {
    let loaded =
        Policy::load(file, context).map_err(|error| skep_run::Error::Usage(error.to_string()))?;
    loaded.losses.iter().for_each(|loss| say(format_args!("{file:?}, {loss}")));
    Ok(loaded.policy)
}
