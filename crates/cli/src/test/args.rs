//! The options of `skep test`. Each is obeyed, or refused where it could not be.

use std::path::PathBuf;
use std::time::Duration;

use skep_grade::{Comparison, Judge, KattisFlags, Validator};
use skep_run::Error;
use skep_text::units;

use crate::options::Options;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("suite").required(true))]
pub struct Args {
    /// Folders and archives, each a submission; or the files of one
    #[arg(value_name = "SUBMISSION", required_unless_present_any = ["each", "problem", "convert_7z"])]
    pub submissions: Vec<PathBuf>,
    /// Grade each hand-in in this folder or archive, such as a download from Canvas or Moodle
    #[arg(long, value_name = "PATH")]
    pub each: Option<PathBuf>,
    /// JUnit tests, with their resources and fixtures
    #[arg(long, value_name = "DIR", group = "suite", conflicts_with = "Comparing")]
    pub tests: Option<PathBuf>,
    /// Inputs (NAME.in, NAME.args) and expected outputs (NAME.out or NAME.ans)
    #[arg(long, value_name = "DIR", group = "suite")]
    pub cases: Option<PathBuf>,
    /// A Kattis problem package; with no submission, its own are checked
    #[arg(long, value_name = "DIR", group = "suite", conflicts_with_all = [
        "provided", "manifest", "include", "exclude", "tag", "run_disabled", "Comparing",
        "validator", "validator_arg", "fail_fast", "binary",
    ])]
    pub problem: Option<PathBuf>,
    /// Turn a 7z archive into a tar archive. skep runs this in a cell
    #[arg(long, hide = true, group = "suite")]
    pub convert_7z: bool,
    /// Starter files, which replace a submission's copies
    #[arg(long, value_name = "DIR")]
    pub provided: Option<PathBuf>,
    /// The reference solution, which says which classes students write
    #[arg(long, value_name = "DIR", requires = "tests", conflicts_with_all = ["cases", "problem"])]
    pub solution: Option<PathBuf>,
    /// Measure which lines and branches the tests reach, with JaCoCo
    #[arg(long, requires = "tests", conflicts_with_all = ["cases", "problem"])]
    pub coverage: bool,
    /// Points and hidden tests [default: grading.toml among the tests]
    #[arg(long, value_name = "FILE")]
    pub manifest: Option<PathBuf>,
    /// How many cells run at once [default: one for each core]
    #[arg(long, short, value_name = "COUNT")]
    pub jobs: Option<std::num::NonZeroUsize>,
    /// For a whole submission; the other limits are each test's [default: 10m]
    #[arg(long, value_name = "DURATION", value_parser = units::duration, help_heading = "Limits")]
    pub total_time: Option<Duration>,
    #[command(flatten)]
    pub selection: Selecting,
    #[command(flatten)]
    pub judging: Judging,
    #[command(flatten)]
    pub results: Results,
    #[command(flatten)]
    pub options: Options,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Selection")]
pub struct Selecting {
    /// Run only the tests that match, such as SumTest, SumTest.adds or '*Big*'
    #[arg(long, value_name = "PATTERN", value_delimiter = ',')]
    pub include: Vec<String>,
    /// Leave out the tests that match
    #[arg(long, value_name = "PATTERN", value_delimiter = ',')]
    pub exclude: Vec<String>,
    /// Run only the tests with this tag, or with '!TAG' those without
    #[arg(long, value_name = "TAG", value_delimiter = ',', conflicts_with = "cases")]
    pub tag: Vec<String>,
    /// Run tests that are marked @Disabled or @Ignore
    #[arg(long, conflicts_with = "cases")]
    pub run_disabled: bool,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Cases")]
pub struct Judging {
    #[command(flatten)]
    pub comparing: Comparing,
    /// A program that judges each output, by Kattis's convention
    #[arg(long, value_name = "PROGRAM", group = "validator", conflicts_with_all = ["tests", "Comparing"])]
    pub checker: Option<PathBuf>,
    /// A program that talks with the submission, by Kattis's convention
    #[arg(long, value_name = "PROGRAM", group = "validator", conflicts_with_all = ["tests", "Comparing"])]
    pub interactor: Option<PathBuf>,
    /// A further argument for the checker or interactor
    #[arg(long, value_name = "ARG", allow_hyphen_values = true, requires = "validator")]
    pub validator_arg: Vec<String>,
    /// The main class, or in another language the file to start from, where there are several
    #[arg(long, value_name = "NAME", conflicts_with = "tests")]
    pub main: Option<String>,
    /// The one language to take [default: any, by a submission's files]
    #[arg(long, value_name = "NAME", conflicts_with = "tests")]
    pub language: Option<String>,
    /// Run no case after a submission's first failure
    #[arg(long, conflicts_with = "tests")]
    pub fail_fast: bool,
    /// The cases' files are no text: decode nothing, and keep every line end
    #[arg(long, conflicts_with = "tests")]
    pub binary: bool,
}

#[derive(clap::Args)]
pub struct Comparing {
    /// How output is compared [default: whitespace, or float with --tolerance]
    #[arg(long, value_name = "HOW", value_parser = ["exact", "whitespace", "float", "kattis"])]
    pub compare: Option<String>,
    /// How far a number may be off, absolutely or relatively [default: 1e-6]
    #[arg(long, value_name = "NUMBER")]
    pub tolerance: Option<f64>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Results")]
pub struct Results {
    /// Print JSON in place of the summary
    #[arg(long)]
    pub json: bool,
    /// Write JUnit XML
    #[arg(long, value_name = "FILE")]
    pub junit_xml: Option<PathBuf>,
    /// Write Gradescope's results.json; with --each or several submissions, a folder with one for each
    #[arg(long, value_name = "PATH")]
    pub gradescope: Option<PathBuf>,
    /// Write a row for each submission, with a column for each test
    #[arg(long, value_name = "FILE")]
    pub csv: Option<PathBuf>,
    /// Write the marks for the import into Canvas's gradebook
    #[arg(long, value_name = "FILE", requires_all = ["each", "assignment"])]
    pub canvas: Option<PathBuf>,
    /// The assignment's name in Canvas
    #[arg(long, value_name = "NAME", requires = "canvas")]
    pub assignment: Option<String>,
    /// Write the marks as a grading worksheet for Moodle
    #[arg(long, value_name = "FILE", requires = "each")]
    pub moodle: Option<PathBuf>,
    /// Write a page for each student, with only what they may see, and one for staff
    #[arg(long, value_name = "DIR")]
    pub feedback: Option<PathBuf>,
    /// Leave hidden tests out of all but Gradescope's results
    #[arg(long, conflicts_with_all = ["canvas", "moodle", "feedback"])]
    pub student_view: bool,
}

impl Results {
    /// The files and folders that are written.
    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        let Self { junit_xml, gradescope, csv, canvas, moodle, feedback, .. } = self;
        [junit_xml, gradescope, csv, canvas, moodle, feedback].into_iter().flatten()
    }
}

impl Judging {
    pub fn resolve(&self) -> Result<Judge, Error> {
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
            (Some("kattis"), tolerance @ (None | Some(0.0..=f64::MAX))) => {
                let (absolute_tolerance, relative_tolerance) = (tolerance, tolerance);
                let flags =
                    KattisFlags { absolute_tolerance, relative_tolerance, ..Default::default() };
                Ok(Comparison::Kattis(flags))
            }
            _ => Err(Error::Usage(
                "--tolerance takes a number from 0 up, and goes with --compare float or kattis"
                    .into(),
            )),
        }
    }
}

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}
