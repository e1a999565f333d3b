//! `skep warm`, `skep stop` and `skep doctor`.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use skep_run::doctor::{self, Verdict};

use crate::options::{self, Options};
use crate::terminal::say;

#[derive(clap::Args)]
pub struct DoctorArgs {
    /// The JDK [default: JAVA_HOME, else java on PATH]
    #[arg(long, value_name = "HOME")]
    java: Option<PathBuf>,
    #[command(flatten)]
    walls: options::Walls,
}

pub fn warm(options: Options) -> ExitCode {
    match options.resolve().and_then(|options| skep_grade::warm_all(&options::skep(), &options)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            say(error);
            ExitCode::from(125)
        }
    }
}

pub fn stop() -> ExitCode {
    options::skep().stop();
    ExitCode::SUCCESS
}

pub fn doctor(args: DoctorArgs) -> ExitCode {
    let mut options = skep_run::Options::default();
    (options.java.home, options.isolation) = (args.java, args.walls.isolation());
    let mut code = ExitCode::SUCCESS;
    doctor::examine(&options::skep(), &options, |finding| {
        let verdict = match finding.verdict {
            Verdict::Ok => "ok",
            Verdict::Limited => "limited",
            Verdict::Missing => {
                code = ExitCode::FAILURE;
                "MISSING"
            }
        };
        let detail = finding.detail.replace('\n', &format!("\n{:25}", ""));
        let _ = writeln!(std::io::stdout(), "{verdict:9}{:16}{detail}", finding.subject);
    });
    code
}
