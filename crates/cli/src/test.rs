//! `skep test`.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use indicatif::ProgressBar;
use skep_grade::formats::{self, Csv, Format, Json, JunitXml};
use skep_grade::{
    Case, Comparison, Graded, Grader, Judge, Manifest, Selection, Settings, Submission, Validator,
    Verdict,
};
use skep_run::{Error, Status};
use skep_text::units;

use crate::options::{self, Options};
use crate::terminal::say;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("suite").required(true))]
pub struct Args {
    /// Folders and zips, each a submission; or the files of one
    #[arg(value_name = "SUBMISSION", required_unless_present = "each")]
    submissions: Vec<PathBuf>,
    /// Grade each folder, zip and source file in this folder
    #[arg(long, value_name = "DIR")]
    each: Option<PathBuf>,
    /// JUnit tests, with their resources and fixtures
    #[arg(long, value_name = "DIR", group = "suite")]
    tests: Option<PathBuf>,
    /// Inputs (NAME.in, NAME.args) and expected outputs (NAME.out or NAME.ans)
    #[arg(long, value_name = "DIR", group = "suite")]
    cases: Option<PathBuf>,
    /// Starter files, which replace a submission's copies
    #[arg(long, value_name = "DIR")]
    provided: Option<PathBuf>,
    /// The reference solution, which says which classes students write
    #[arg(long, value_name = "DIR", requires = "tests", conflicts_with = "cases")]
    solution: Option<PathBuf>,
    /// Measure which lines and branches the tests reach, with JaCoCo
    #[arg(long, requires = "tests", conflicts_with = "cases")]
    coverage: bool,
    /// Points and hidden tests [default: grading.toml among the tests]
    #[arg(long, value_name = "FILE")]
    manifest: Option<PathBuf>,
    /// How many cells run at once [default: one for each core]
    #[arg(long, short, value_name = "COUNT")]
    jobs: Option<std::num::NonZeroUsize>,
    /// For a whole submission; the other limits are each test's [default: 10m]
    #[arg(long, value_name = "DURATION", value_parser = units::duration, help_heading = "Limits")]
    total_time: Option<Duration>,
    #[command(flatten)]
    selection: Selecting,
    #[command(flatten)]
    judging: Judging,
    #[command(flatten)]
    results: Results,
    #[command(flatten)]
    options: Options,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Selection")]
struct Selecting {
    /// Run only the tests that match, such as SumTest, SumTest.adds or '*Big*'
    #[arg(long, value_name = "PATTERN", value_delimiter = ',')]
    include: Vec<String>,
    /// Leave out the tests that match
    #[arg(long, value_name = "PATTERN", value_delimiter = ',')]
    exclude: Vec<String>,
    /// Run only the tests with this tag, or with '!TAG' those without
    #[arg(long, value_name = "TAG", value_delimiter = ',', conflicts_with = "cases")]
    tag: Vec<String>,
    /// Run tests that are marked @Disabled or @Ignore
    #[arg(long, conflicts_with = "cases")]
    run_disabled: bool,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Cases")]
struct Judging {
    #[command(flatten)]
    comparing: Comparing,
    /// A program that judges each output, by Kattis's convention
    #[arg(long, value_name = "PROGRAM", group = "validator", conflicts_with_all = ["tests", "Comparing"])]
    checker: Option<PathBuf>,
    /// A program that talks with the submission, by Kattis's convention
    #[arg(long, value_name = "PROGRAM", group = "validator", conflicts_with_all = ["tests", "Comparing"])]
    interactor: Option<PathBuf>,
    /// A further argument for the checker or interactor
    #[arg(long, value_name = "ARG", allow_hyphen_values = true, requires = "validator")]
    validator_arg: Vec<String>,
    /// The main class, where there are several
    #[arg(long, value_name = "CLASS", conflicts_with = "tests")]
    main: Option<String>,
}

#[derive(clap::Args)]
pub struct Comparing {
    /// How output is compared [default: whitespace, or float with --tolerance]
    #[arg(long, value_name = "HOW", value_parser = ["exact", "whitespace", "float"])]
    compare: Option<String>,
    /// How far a number may be off, absolutely or relatively [default: 1e-6]
    #[arg(long, value_name = "NUMBER")]
    tolerance: Option<f64>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Results")]
struct Results {
    /// Print JSON in place of the summary
    #[arg(long)]
    json: bool,
    /// Write JUnit XML
    #[arg(long, value_name = "FILE")]
    junit_xml: Option<PathBuf>,
    /// Write Gradescope's results.json, for one submission
    #[arg(long, value_name = "FILE", conflicts_with = "each")]
    gradescope: Option<PathBuf>,
    /// Write a row for each submission
    #[arg(long, value_name = "FILE")]
    csv: Option<PathBuf>,
    /// Leave hidden tests out of all but Gradescope's results
    #[arg(long)]
    student_view: bool,
}

pub fn main(args: Args) -> ExitCode {
    grade(args).inspect_err(|error| say(error)).unwrap_or(2).into()
}

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

fn grade(args: Args) -> Result<u8, Error> {
    let suite = args.tests.as_deref().or(args.cases.as_deref()).unwrap_or(Path::new(""));
    let results = &args.results;
    let manifest = args.manifest.clone().or_else(|| Manifest::file_in(suite));
    let own = [
        &args.provided,
        &args.solution,
        &manifest,
        &args.judging.checker,
        &args.judging.interactor,
    ];
    let own = own.into_iter().chain([&results.junit_xml, &results.gradescope, &results.csv]);
    let own: Vec<_> = own.flatten().map(PathBuf::as_path).chain([suite]).collect();
    let mut submissions = Submission::group(&args.submissions)?;
    if let Some(folder) = &args.each {
        let mut notes = Vec::new();
        submissions.extend(
            skep_grade::submissions_in(folder, &own, &mut notes)?
                .into_iter()
                .map(|path| vec![path]),
        );
        notes.iter().for_each(say);
    }
    if results.gradescope.is_some() && submissions.len() > 1 {
        return Err(Error::Usage("--gradescope takes one submission".into()));
    }
    let Selecting { include, exclude, tag: tags, run_disabled } = args.selection;
    let settings = Settings {
        options: args.options.resolve()?,
        provided: args
            .provided
            .as_deref()
            .map(Submission::read_files)
            .transpose()?
            .unwrap_or_default(),
        solution: args
            .solution
            .as_deref()
            .map(Submission::read_files)
            .transpose()?
            .unwrap_or_default(),
        tests_folder: args.tests.clone(),
        coverage: args.coverage,
        selection: Selection { include, exclude, tags, run_disabled },
        manifest: manifest.as_deref().map(Manifest::read).transpose()?.unwrap_or_default(),
        total_time: args.total_time.unwrap_or(skep_grade::DEFAULT_TOTAL_TIME),
        jobs: args.jobs.map_or_else(cores, usize::from),
        main_class: args.judging.main.clone(),
    };
    let mut grader = match args.tests {
        Some(_) => Grader::junit(&options::skep(), Submission::read_files(suite)?, settings),
        None => {
            Grader::cases(&options::skep(), Case::all_in(suite)?, args.judging.resolve()?, settings)
        }
    }?;
    let mut sinks = Sinks::open(results, submissions.len())?;
    own.into_iter().chain(args.each.as_deref()).for_each(|path| grader.hide(path));
    let graded = grader.grade_each(&submissions, |graded| sinks.add(graded));
    graded
        .and_then(|()| sinks.finish())
        .map_err(|error| Error::Failed(format!("cannot write the results: {error}")))
}

impl Judging {
    fn resolve(&self) -> Result<Judge, Error> {
        let validator =
            |path: &PathBuf| Validator { path: path.clone(), args: self.validator_arg.clone() };
        Ok(match (&self.checker, &self.interactor) {
            (Some(path), _) => Judge::Checker(validator(path)),
            (_, Some(path)) => Judge::Interactor(validator(path)),
            _ => Judge::Compare(self.comparing.resolve()?),
        })
    }
}

impl Comparing {
    pub fn resolve(&self) -> Result<Comparison, Error> {
        match (self.compare.as_deref(), self.tolerance) {
            (Some("exact"), None) => Ok(Comparison::Exact),
            (Some("whitespace") | None, None) => Ok(Comparison::Whitespace),
            (Some("float"), None) => Ok(Comparison::Float(1e-6)),
            (Some("float") | None, Some(tolerance @ 0.0..=f64::MAX)) => {
                Ok(Comparison::Float(tolerance))
            }
            _ => Err(Error::Usage(
                "--tolerance takes a number from 0 up, and goes with --compare float".into(),
            )),
        }
    }
}

/// Everywhere that results go.
struct Sinks<'r> {
    results: &'r Results,
    formats: Vec<Box<dyn Format>>,
    gradescope: Option<BufWriter<File>>,
    /// If there is more than one submission.
    bar: Option<ProgressBar>,
    code: u8,
}

impl<'r> Sinks<'r> {
    /// Files are opened before any guest runs, so that none can put a link in their place.
    fn open(results: &'r Results, submissions: usize) -> Result<Self, Error> {
        let create = |path: &PathBuf| {
            let file = File::create(path).map(BufWriter::new);
            file.map_err(|error| Error::Usage(format!("cannot write {path:?}: {error}")))
        };
        fn boxed(format: io::Result<impl Format + 'static>) -> Result<Box<dyn Format>, Error> {
            Ok(Box::new(
                format
                    .map_err(|error| Error::Failed(format!("cannot write the results: {error}")))?,
            ))
        }
        let formats = [
            results.junit_xml.as_ref().map(|path| boxed(JunitXml::new(create(path)?))),
            results.csv.as_ref().map(|path| boxed(Csv::new(create(path)?))),
        ];
        let mut formats = formats.into_iter().flatten().collect::<Result<Vec<_>, _>>()?;
        let gradescope = results.gradescope.as_ref().map(create).transpose()?;
        formats.extend(
            results.json.then(|| boxed(Json::new(BufWriter::new(io::stdout())))).transpose()?,
        );
        let bar = (submissions > 1).then(|| ProgressBar::new(submissions as u64));
        Ok(Self { results, formats, gradescope, bar, code: 0 })
    }

    fn add(&mut self, mut graded: Graded) -> io::Result<()> {
        if let Some(file) = &mut self.gradescope {
            writeln!(file, "{}", formats::gradescope(&graded)).and_then(|()| file.flush())?;
        }
        if self.results.student_view {
            graded = graded.into_student_view();
        }
        let error = Verdict::Ended(Status::Error);
        let is_error = graded.status == error || graded.count(|verdict| verdict == error) > 0;
        self.code = self.code.max(if is_error { 2 } else { u8::from(!graded.passed()) });
        self.formats.iter_mut().try_for_each(|format| format.add(&graded))?;
        let print = |text: String| io::stdout().write_all(text.as_bytes());
        self.bar.iter().for_each(|bar| bar.inc(1));
        match &self.bar {
            _ if self.results.json => {
                graded.message.iter().filter(|_| is_error && self.bar.is_none()).for_each(say);
                Ok(())
            }
            Some(bar) if !is_error => bar.suspend(|| print(formats::headline(&graded))),
            Some(bar) => bar.suspend(|| print(formats::summary(&graded))),
            None => print(formats::summary(&graded)),
        }
    }

    fn finish(mut self) -> io::Result<u8> {
        self.bar.iter().for_each(ProgressBar::finish_and_clear);
        self.formats.iter_mut().try_for_each(|format| format.finish()).map(|()| self.code)
    }
}
