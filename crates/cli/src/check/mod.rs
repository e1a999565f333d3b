//! `skep check`.

mod sarif;
mod sources;
mod text;

use std::error::Error;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use indicatif::{ProgressBar, ProgressFinish};
use serde_json::json;
use skep_class::check::{self, Checker, Judge, Report, Severity};
use skep_class::{InputError, Pattern, Platform};

use crate::options::paths;
use crate::terminal::say;

const FINDINGS: u8 = 1;
const BAD_INPUT: u8 = 2;

#[derive(clap::Args)]
pub struct Args {
    /// Jars and folders that the inputs link against, colon-separated; DIR/* is the jars in DIR
    #[arg(long, value_name = "CP")]
    class_path: Vec<std::ffi::OsString>,
    /// The JDK whose classes and rules apply [default: JAVA_HOME, else `java` on PATH]
    #[arg(long, value_name = "HOME")]
    java: Option<PathBuf>,
    /// Classes or methods to take as the entry points, such as com.example.api.*
    #[arg(long, value_name = "PATTERN", conflicts_with = "verdicts")]
    entry: Vec<Pattern>,
    /// Print each class's name, a tab, and `ok` or what the JVM would throw on linking it
    #[arg(long, group = "format")]
    verdicts: bool,
    /// Print JSON
    #[arg(long, group = "format")]
    json: bool,
    /// Print SARIF 2.1.0, for code scanning
    #[arg(long, group = "format")]
    sarif: bool,
    /// For SARIF: where the sources are, if a search of the git repository cannot tell
    #[arg(long, value_name = "DIR", requires = "sarif")]
    source_root: Vec<PathBuf>,
    /// Jars, wars, folders of classes or class files; each is judged on its own
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
}

pub fn main(args: Args) -> ExitCode {
    let mut session = Session {
        out: BufWriter::with_capacity(1 << 16, io::stdout().lock()),
        code: 0,
        unread: Vec::new(),
    };
    match session.run(args) {
        Ok(()) => session.code.into(),
        Err(error) => {
            if error
                .downcast_ref::<io::Error>()
                .is_none_or(|error| error.kind() != io::ErrorKind::BrokenPipe)
            {
                say(&error);
            }
            BAD_INPUT.into()
        }
    }
}

struct Session {
    out: BufWriter<io::StdoutLock<'static>>,
    code: u8,
    unread: Vec<InputError>,
}

impl Session {
    fn run(&mut self, args: Args) -> Result<(), Box<dyn Error>> {
        let platform = Platform::open(&skep_run::Jdk::find(args.java.as_deref())?.home)?;
        let class_path = paths(&args.class_path);
        if args.verdicts {
            let judge = Judge::new(&platform, &class_path)?;
            self.each(
                &args.inputs,
                |input| judge.verdicts(input),
                |out, verdicts| {
                    text::verdicts(out, &verdicts)
                        .map(|()| verdicts.iter().any(|(_, error)| error.is_some()))
                },
            )?;
            return Ok(self.out.flush()?);
        }
        let (checker, mut reports) =
            (Checker::new(&platform, &class_path, args.entry)?, Vec::new());
        self.each(
            &args.inputs,
            |input| checker.check(input),
            |out, report: Report| {
                let failed = report.count(Severity::Error) > 0;
                if args.json || args.sarif {
                    reports.push(report);
                } else {
                    text::report(out, &report)?;
                }
                Ok(failed)
            },
        )?;
        if args.json {
            let unread = self.unread.iter().map(
                |error| json!({"input": error.path.to_string_lossy(), "error": error.problem}),
            );
            write!(
                self.out,
                r#"{{"version":1,"unreadable":{},"inputs":"#,
                unread.collect::<serde_json::Value>()
            )?;
            serde_json::to_writer(&mut self.out, &reports).map_err(io::Error::from)?;
            writeln!(self.out, "}}")?;
        } else if args.sarif {
            let mut sources = sources::Sources::new(&args.inputs[0], args.source_root)?;
            writeln!(self.out, "{}", sarif::log(&reports, &self.unread, &mut sources))?;
        }
        Ok(self.out.flush()?)
    }

    /// `show` prints the result for one input, and says whether it has findings.
    fn each<T: Send>(
        &mut self,
        inputs: &[PathBuf],
        work: impl Fn(&Path) -> Result<T, InputError> + Sync,
        mut show: impl FnMut(&mut dyn Write, T) -> io::Result<bool>,
    ) -> io::Result<()> {
        let bar = if inputs.len() > 8 {
            ProgressBar::new(inputs.len() as u64)
        } else {
            ProgressBar::hidden()
        };
        let bar = bar.with_finish(ProgressFinish::AndClear);
        let hidden = bar.is_hidden();
        let work = |input: &Path| (work(input), bar.inc(1)).0;
        check::in_order(inputs, work, |result| {
            bar.suspend(|| {
                let code = match result {
                    Ok(result) => {
                        if show(&mut self.out, result)? {
                            FINDINGS
                        } else {
                            0
                        }
                    }
                    Err(error) => {
                        self.out.flush()?;
                        say(&error);
                        self.unread.push(error);
                        BAD_INPUT
                    }
                };
                self.code = self.code.max(code);
                if hidden { Ok(()) } else { self.out.flush() }
            })
        })
    }
}
