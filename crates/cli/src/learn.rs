//! `skep learn`.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use skep_run::policy::Policy;
use skep_run::policy::document::Document;
use skep_run::{Error, Report};

use crate::run::{self, RunArgs};
use crate::terminal::say;

#[derive(clap::Args)]
pub struct Args {
    /// Where to write the policy
    #[arg(long, value_name = "FILE", conflicts_with = "policy")]
    out: PathBuf,
    #[command(flatten)]
    run: RunArgs,
}

const HEADER: &str = "# Learned from one run. Read it before use: it allows what that run did, which may be too much or too little.\n";

pub fn main(Args { out, run }: Args) -> ExitCode {
    let cannot_write = |why: &dyn std::fmt::Display| {
        Report::from(Error::Usage(format!("cannot write the policy to {out:?}: {why}")))
    };
    run::run_by(run, &|job, io, gate| {
        // Found wanting afterwards, it would waste the run.
        let folder = match prepare(&out) {
            Ok(folder) => folder,
            Err(error) => return cannot_write(&error),
        };
        say("learning does not confine: this code can use all your files and your network");
        let learnt = crate::options::skep().learn(job, io, gate);
        match learnt.policy.map(|policy| write(&policy, &folder, &out)) {
            Some(Err(why)) => return cannot_write(&why),
            Some(Ok(())) => say(format_args!("wrote {out:?}; read it, then use it with --policy")),
            None => {}
        }
        learnt.report
    })
}

/// Gives the file's folder if the file can be written, and leaves both as they were.
fn prepare(file: &Path) -> std::io::Result<PathBuf> {
    match File::create_new(file) {
        Ok(_) => std::fs::remove_file(file)?,
        Err(_) => drop(File::options().write(true).open(file)?),
    }
    std::path::absolute(file)?.parent().ok_or(std::io::ErrorKind::IsADirectory)?.canonicalize()
}

fn write(policy: &Policy, folder: &Path, file: &Path) -> Result<(), String> {
    let text = format!("{HEADER}{}", Document::describe(policy, folder)?);
    std::fs::write(file, text).map_err(|error| error.to_string())
}
