//! `skep protocol ask`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use skep_mesh::ask::{Answer, Program, Question};
use skep_mesh::{Error, SecretKey};
use skep_text::units;

use super::signing::{Capabilities, Key};
use super::{Folder, skep};
use crate::terminal::say;

#[derive(clap::Args)]
pub struct Ask {
    /// A Java source with a main method, a runnable jar, or a probe: load, memory, disks, packages, ports
    program: PathBuf,
    /// The program's arguments; put -- before any that begins with -
    args: Vec<String>,
    /// Print a line of JSON for each node
    #[arg(long)]
    json: bool,
    /// How long the program may run on each node
    #[arg(long, value_name = "TIME", default_value = "10s", value_parser = units::duration)]
    time: Duration,
    /// Give up when nothing has arrived for this long, beyond the program's time
    #[arg(long, value_name = "TIME", default_value = "20s", value_parser = units::duration)]
    wait: Duration,
    /// How long the token is good for, and so how long the answers may take in all
    #[arg(long, value_name = "TIME", default_value = "10m", value_parser = units::duration)]
    expires: Duration,
    #[command(flatten)]
    capabilities: Capabilities,
    #[command(flatten)]
    key: Key,
    #[command(flatten)]
    folder: Folder,
    /// The JDK that compiles the program; else JAVA_HOME, else java on PATH
    #[arg(long, value_name = "HOME")]
    java: Option<PathBuf>,
}

impl Ask {
    pub fn run(self) -> Result<(), Error> {
        let Self { args, time, wait, expires: lifetime, java, json, .. } = self;
        let (program, grants) = (Program::load(&self.program)?, self.capabilities.into());
        let question = Question { program, args, grants, time, wait, lifetime, java };
        let (node, key) = (self.folder.client()?, SecretKey::load(&self.key.path()?)?);
        let hear = |answer: &Answer| {
            print(answer, json)
                .map_err(|error| Error::Failed(format!("cannot write the output: {error}")))
        };
        let counts = question.ask(&skep()?, &node, &key, hear)?;
        if !counts.is_all_ok() {
            return Err(Error::Failed(counts.to_string()));
        }
        say(counts);
        Ok(())
    }
}

fn print(answer: &Answer, json: bool) -> io::Result<()> {
    if json {
        return io::stdout().write_all(format!("{}\n", answer.to_json()).as_bytes());
    }
    let [output, errors] = answer.to_text();
    io::stdout().write_all(output.as_bytes())?;
    let _ = io::stderr().write_all(errors.as_bytes());
    if let Some(remark) = answer.remark() {
        say(remark);
    }
    Ok(())
}
