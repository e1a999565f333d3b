//! `skep run` and `skep exec`.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use skep_run::gate::{self, Audience, Gate};
use skep_run::{Control, Error, Input, Io, Job, Report, Status, Target};

use crate::options::{self, CellOptions, Options};
use crate::terminal::say;

#[derive(clap::Args)]
pub struct RunArgs {
    /// A source file, a folder, a jar, or with --class-path a class; then the guest's arguments
    #[arg(value_name = "TARGET [ARGS]", required = true, trailing_var_arg = true)]
    words: Vec<OsString>,
    /// The guest's jars and folders of classes
    #[arg(long, value_name = "CP")]
    class_path: Vec<OsString>,
    /// The main class, or in another language the file to start from, where there are several
    #[arg(long, value_name = "CLASS")]
    main: Option<String>,
    /// Fail a guest whose main method does not return
    #[arg(long)]
    require_return: bool,
    #[command(flatten)]
    files: Files,
    #[command(flatten)]
    options: Options,
}

#[derive(clap::Args)]
pub struct ExecArgs {
    /// A program, by its path or its name on PATH; then its arguments
    #[arg(value_name = "PROGRAM [ARGS]", required = true, trailing_var_arg = true)]
    words: Vec<OsString>,
    /// The program's stack
    #[arg(long, value_name = "SIZE", value_parser = skep_text::units::size)]
    stack: Option<u64>,
    #[command(flatten)]
    files: Files,
    #[command(flatten)]
    options: CellOptions,
}

#[derive(clap::Args)]
struct Files {
    /// Files and folders to copy into the private work directory
    #[arg(long, value_name = "PATHS")]
    copy_in: Vec<OsString>,
    /// Where to copy the work directory's files afterwards
    #[arg(long, value_name = "DIR")]
    copy_out: Option<PathBuf>,
    /// Write the report, as JSON
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// Write the guest's events, as a log that `skep monitor` reads
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
}

/// Runs a job with the gate that the command line asks for.
pub type Runner<'a> = &'a dyn Fn(&Job, Io, gate::Options) -> Report;

pub fn run(args: RunArgs) -> ExitCode {
    run_by(args, &confined)
}

pub fn run_by(mut args: RunArgs, runner: Runner) -> ExitCode {
    let named = PathBuf::from(args.words.remove(0));
    let has_classes = !args.class_path.is_empty() || args.options.has_libraries();
    let is_file =
        named.extension().is_some_and(|extension| extension == "java" || extension == "jar");
    if named.is_dir() || named.extension().is_some_and(|extension| extension == "jar") {
        args.options.default_code_base(&named);
    }
    let target = match has_classes && !is_file && !named.exists() {
        true => Target::Class(named.to_string_lossy().into_owned()),
        false => Target::Path(named),
    };
    let job = Job {
        args: args.words,
        stack_size: args.options.stack(),
        class_path: options::paths(&args.class_path),
        main_class: args.main,
        require_return: args.require_return,
        ..Job::new(target)
    };
    supervise(job, args.options.resolve(), args.files, runner)
}

pub fn exec(mut args: ExecArgs) -> ExitCode {
    let target = Target::Program(args.words.remove(0).into());
    supervise(
        Job { args: args.words, stack_size: args.stack, ..Job::new(target) },
        args.options.resolve(),
        args.files,
        &confined,
    )
}

fn confined(job: &Job, io: Io, gate: gate::Options) -> Report {
    options::skep().run_through(job, io, &Gate::new(&job.options.policy, gate)).report
}

fn supervise(
    mut job: Job,
    options: Result<skep_run::Options, Error>,
    files: Files,
    runner: Runner,
) -> ExitCode {
    // It is opened first, so that a guest with a write grant cannot put a link in its place.
    let mut report_file =
        match files.report.as_deref().map(|path| create("report", path)).transpose() {
            Ok(file) => file,
            Err(error) => return conclude(&error.into()),
        };
    (job.copy_in, job.copy_out) = (options::paths(&files.copy_in), files.copy_out);
    let ran = options.and_then(|options| {
        job.options = options;
        let trace = files.trace.as_deref().map(|path| create("trace", path)).transpose()?;
        job.options.policy.files.extend(
            [files.report, files.trace].into_iter().flatten().filter(|path| path.is_file()),
        );
        let gate = gate::Options {
            audience: Audience::Owner,
            trace: trace.map(|file| Box::new(file) as _),
            on_denial: Some(Box::new(|denial| say(denial))),
            ..Default::default()
        };
        with_own_streams(job, |job, io| runner(job, io, gate))
            .map_err(|error| Error::Failed(format!("cannot reach the standard streams: {error}")))
    });
    let report = ran.unwrap_or_else(Report::from);
    let code = conclude(&report);
    match report_file.as_mut().map(|file| file.write_all((report.to_json() + "\n").as_bytes())) {
        Some(Err(error)) => {
            conclude(&Error::Failed(format!("cannot write the report: {error}")).into())
        }
        _ => code,
    }
}

fn with_own_streams(mut job: Job, run: impl FnOnce(&Job, Io) -> Report) -> io::Result<Report> {
    job.control.insert(Control::new()?).forward_signals();
    // As files, they have no buffer that looks for line ends.
    let mut output = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    let mut errors = File::from(io::stderr().as_fd().try_clone_to_owned()?);
    let identity = |file: &File| file.metadata().map(|status| (status.dev(), status.ino()));
    let merge = identity(&output)? == identity(&errors)?;
    let stdin = io::stdin();
    let io = Io {
        input: Input::From(stdin.as_fd()),
        output: &mut output,
        errors: &mut errors,
        merge,
        default_limit: None,
    };
    Ok(run(&job, io))
}

fn create(what: &str, path: &Path) -> Result<File, Error> {
    File::create(path)
        .map_err(|error| Error::Usage(format!("cannot write the {what} to {path:?}: {error}")))
}

fn conclude(report: &Report) -> ExitCode {
    report.violations.iter().for_each(say);
    report.notes.iter().for_each(say);
    match &report.advice() {
        Some(messages) if report.status == Status::CompileError => {
            drop(io::stderr().write_all(messages.as_bytes()))
        }
        // As in a shell, the signal of a closed pipe or of Ctrl-C is no news.
        Some(_) if report.status == Status::Signal && matches!(report.signal, Some(2 | 13)) => {}
        Some(message) => say(message),
        None => {}
    }
    report.process_exit_code().into()
}
