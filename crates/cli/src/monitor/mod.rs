//! `skep monitor`.

mod input;
mod output;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use input::{Log, located, read_text};
use output::Output;
use skep_logic::{Enforcer, Entry, Fault, Input, LogReader, Monitor, Options, Signature};
use skep_policy::Policy;

#[derive(clap::Args)]
pub struct Args {
    /// The events and their types, in MonPoly's format
    #[arg(long, value_name = "FILE")]
    sig: Option<PathBuf>,
    /// Print where this formula is satisfied, as MonPoly does
    #[arg(long, value_name = "FILE", requires = "sig")]
    formula: Option<PathBuf>,
    /// Check the rules of this policy file, on a log such as `skep run --trace` writes
    #[arg(long, value_name = "FILE", conflicts_with_all = ["sig", "formula", "negate", "table"])]
    policy: Option<PathBuf>,
    /// Monitor the negation of the formula, to print the violations of a requirement
    #[arg(long, requires = "formula")]
    negate: bool,
    /// Look up a predicate of the signature in a CSV file, not in the log
    #[arg(long, value_name = "NAME=FILE", requires = "formula")]
    table: Vec<String>,
    /// The log, in MonPoly's format or as JSON Lines [default: standard input]
    #[arg(long, value_name = "FILE")]
    log: Option<PathBuf>,
    /// After each time point print true, false or ? for the whole run
    #[arg(long)]
    verdicts: bool,
    /// Name the events that caused each satisfaction of the formula
    #[arg(long)]
    explain: bool,
    /// Print JSON Lines, with causes
    #[arg(long)]
    json: bool,
    /// Also draw the timeline, with verdicts and causes
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// The log may go on: do not report what is still awaited at its end
    #[arg(long)]
    open_end: bool,
    /// Stop if the monitor must remember more than this
    #[arg(long, value_name = "SIZE", default_value = "4G", value_parser = skep_text::units::size)]
    memory: u64,
}

const BAD_INPUT: u8 = 2;

pub fn main(args: Args) -> ExitCode {
    run(&args).unwrap_or_else(|message| {
        eprintln!("skep: {}", skep_logic::printable(&message));
        ExitCode::from(BAD_INPUT)
    })
}

enum Judge {
    Matches(Box<Monitor>),
    Rules(Box<Enforcer>),
}

fn run(args: &Args) -> Result<ExitCode, String> {
    let (mut judge, mut inputs) = Judge::load(args)?;
    let mut log = Log::open(args.log.as_deref())?;
    inputs.push(args.log.clone().unwrap_or("/dev/stdin".into()));
    let mut output = Output::new(args, &log, &inputs)?;
    if args.html.is_some() {
        judge.input().keep_all();
    }
    let read = read(args, &mut log, &mut judge, &mut output).and_then(|()| match judge {
        _ if args.open_end => Ok(()),
        Judge::Matches(monitor) => {
            monitor.finish(|matches| output.matches(&matches)).map_err(|fault| fault.to_string())
        }
        Judge::Rules(mut enforcer) => {
            output.violations(&if args.policy.is_some() { enforcer.finish() } else { Vec::new() });
            Ok(())
        }
    });
    let found = args.policy.is_some() && output.has_violations;
    // What was found before a mistake in the log still stands.
    let written = output.finish(&log.name);
    read.and(written).map(|()| ExitCode::from(u8::from(found)))
}

fn read(args: &Args, log: &mut Log, judge: &mut Judge, output: &mut Output) -> Result<(), String> {
    let mut reader = LogReader::default();
    loop {
        let ended = log.feed(&mut reader)?;
        while let Some(entry) = reader.next(judge.input()).map_err(|e| located(&log.name, &e))? {
            match entry {
                Entry::Point(time) => judge.step(time, output).map_err(|fault| {
                    let advice =
                        if let Fault::Memory(_) = fault { "; raise it with --memory" } else { "" };
                    located(&log.name, &reader.error(&format!("{fault}{advice}")))
                })?,
                // Skipping is MonPoly's way. With a policy it could hide a violation.
                Entry::Skipped(error) if args.policy.is_some() => {
                    return Err(located(&log.name, &error));
                }
                Entry::Skipped(error) => {
                    output.warn(&format!(
                        "{}; that time point is skipped",
                        located(&log.name, &error)
                    ));
                }
            }
            output.flush_if_full();
        }
        // The next read may wait a long time, so all that is known goes out first.
        output.flush();
        if ended || reader.is_terminated() || output.is_closed() {
            return Ok(());
        }
    }
}

impl Judge {
    /// Also returns the files that it read.
    fn load(args: &Args) -> Result<(Self, Vec<PathBuf>), String> {
        match (&args.policy, &args.sig, &args.formula) {
            (Some(file), ..) => {
                let loaded = Policy::load(file, &Default::default()).map_err(|e| e.to_string())?;
                let Policy { mut rules, files, .. } = loaded.policy;
                if rules.is_empty() {
                    return Err(format!("{} has no [[rule]]", file.display()));
                }
                rules.memory = Some(args.memory);
                Ok((Self::Rules(rules.enforcer()?.into()), files))
            }
            (None, Some(signature), Some(formula)) => Self::for_formula(args, signature, formula),
            _ => Err("give --sig and --formula, or --policy".into()),
        }
    }

    fn for_formula(
        args: &Args,
        sig: &Path,
        formula: &Path,
    ) -> Result<(Self, Vec<PathBuf>), String> {
        let mut files = vec![sig.to_owned(), formula.to_owned()];
        let mut signature =
            Signature::parse(&read_text(sig)?).map_err(|error| located(sig, &error))?;
        for table in &args.table {
            let (name, file) = table.split_once('=').ok_or("--table takes NAME=FILE")?;
            let undeclared = || format!("declare the table in the signature, as {name}(string)");
            let number = signature.find(name).ok_or_else(undeclared)?;
            let file = Path::new(file);
            signature.fill(number, &read_text(file)?).map_err(|error| located(file, &error))?;
            files.push(file.into());
        }
        let memory = usize::try_from(args.memory).unwrap_or(usize::MAX);
        let explain = args.explain || args.json || args.html.is_some();
        let (options, text) =
            (Options { negate: args.negate, explain, memory }, read_text(formula)?);
        let judge = match args.verdicts {
            true => Enforcer::for_formula(signature, &text, options).map(|e| Self::Rules(e.into())),
            false => Monitor::new(signature, &text, options).map(|m| Self::Matches(m.into())),
        };
        Ok((judge.map_err(|error| located(formula, &error))?, files))
    }

    fn input(&mut self) -> &mut Input {
        match self {
            Self::Matches(monitor) => monitor.input(),
            Self::Rules(enforcer) => enforcer.input(),
        }
    }

    fn step(&mut self, time: u64, output: &mut Output) -> Result<(), Fault> {
        output.point(time, self.input());
        match self {
            Self::Matches(monitor) => monitor.step(time, |matches| output.matches(&matches)),
            Self::Rules(enforcer) => {
                let decision = enforcer.observe(time);
                decision.fault.map_or(Ok(()), Err)?;
                output.violations(&decision.violations);
                output.verdict(enforcer.input().time(time), enforcer.verdict());
                Ok(())
            }
        }
    }
}
