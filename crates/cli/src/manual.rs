//! `skep man` and `skep completions`, both made from the definitions that parse the arguments.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Command;
use clap_complete::Shell;

use crate::terminal::say;

#[derive(clap::Args)]
pub struct ManArgs {
    /// Where to write them, such as ~/.local/share/man/man1
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

#[derive(clap::Args)]
pub struct CompletionsArgs {
    /// The shell that is to read it
    shell: Shell,
}

#[cold]
pub fn man(ManArgs { folder }: ManArgs, command: Command) -> ExitCode {
    let written =
        std::fs::create_dir_all(&folder).and_then(|()| clap_mangen::generate_to(command, &folder));
    exit(written.map_err(|error| format!("cannot write in {folder:?}: {error}")))
}

#[cold]
pub fn completions(CompletionsArgs { shell }: CompletionsArgs, mut command: Command) -> ExitCode {
    // The generator panics if it cannot write.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "skep", &mut script);
    exit(std::io::stdout().write_all(&script).map_err(|error| format!("cannot print: {error}")))
}

fn exit(result: Result<(), String>) -> ExitCode {
    result.map_err(say).map_or(2.into(), |()| ExitCode::SUCCESS)
}
