//! `skep batch`.

use std::fs::File;
use std::io::{self, BufReader, IsTerminal, Read, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use indicatif::ProgressBar;
use skep_grade::batch::{Batch, Jobs, Progress, Resumed};
use skep_run::Error;

use crate::options::{self, Options};
use crate::terminal::say;
use crate::test::{Comparing, cores};

#[derive(clap::Args)]
pub struct Args {
    /// A job on each line [default: standard input]
    #[arg(value_name = "JOBS.jsonl")]
    input: Option<PathBuf>,
    /// Where the results go. If it has some already, the batch resumes [default: standard output]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// How many jobs run at once [default: one for each core]
    #[arg(long, short, value_name = "COUNT")]
    jobs: Option<std::num::NonZeroUsize>,
    /// Run none of a job's cases after its first failure
    #[arg(long)]
    fail_fast: bool,
    #[command(flatten)]
    comparing: Comparing,
    #[command(flatten)]
    options: Options,
}

pub fn main(args: Args) -> ExitCode {
    run(args).inspect_err(|error| say(error)).unwrap_or(2).into()
}

fn run(args: Args) -> Result<u8, Error> {
    let (options, comparison) = (args.options.resolve()?, args.comparing.resolve()?);
    if options.encoding != Default::default() {
        return Err(Error::Usage("a batch takes no encoding: its jobs are JSON, in UTF-8".into()));
    }
    let skep = options::skep();
    skep.vet(&options)?;
    let input = args.input.filter(|path| path.as_os_str() != "-");
    let (from, bar): (Box<dyn Read + Send>, _) = match &input {
        None => (Box::new(io::stdin()), ProgressBar::hidden()),
        Some(path) => {
            let file = File::open(path)
                .map_err(|error| Error::Usage(format!("cannot read {path:?}: {error}")))?;
            let has_terminal = args.out.is_some() || !io::stdout().is_terminal();
            let length = file.metadata().ok().filter(|_| has_terminal).map(|status| status.len());
            (Box::new(file), length.map_or_else(ProgressBar::hidden, ProgressBar::new))
        }
    };
    bar.set_style(
        indicatif::ProgressStyle::with_template("{wide_bar} {percent}%, {eta} left")
            .expect("it is valid"),
    );
    let (fail_fast, count) = (args.fail_fast, args.jobs.map_or_else(cores, usize::from));
    let mut batch = Batch { skep, options, comparison, fail_fast, jobs: count };
    let mut jobs = Jobs::new(BufReader::new(from));
    let resumed = args.out.as_deref().map(|path| Resumed::open(path, &batch, &mut jobs));
    let resumed = resumed.transpose()?.inspect(tell).zip(args.out.as_deref());
    // Both hold what other jobs are expected to print.
    let files = input.iter().chain(&args.out).filter(|path| path.is_file());
    files.filter_map(|path| path.canonicalize().ok()).for_each(|path| batch.skep.hide(path));
    let mut errors = 0;
    let mut progress = |progress: Progress| {
        errors += u64::from(progress.is_error);
        bar.set_position(progress.offset);
    };
    let to: Box<dyn Write + Send> = match resumed {
        Some((resumed, path)) => Box::new(resumed.repair(path, &batch, &mut progress)?),
        None => Box::new(io::stdout()),
    };
    batch.run(jobs, to, progress)?;
    bar.finish_and_clear();
    if errors > 0 {
        say(format!("{errors} of the jobs could not be run; their status is \"error\""));
    }
    Ok(u8::from(errors > 0))
}

fn tell(resumed: &Resumed) {
    if resumed.kept > 0 {
        say(format!("resuming after {} jobs", resumed.kept));
    }
    if resumed.without_options > 0 {
        say(format!(
            "{} results are from an earlier skep, which did not record its options\n\
             they are taken to have had these",
            resumed.without_options
        ));
    }
    if resumed.errors() > 0 {
        say(format!("running {} jobs again, whose status was \"error\"", resumed.errors()));
    }
}
