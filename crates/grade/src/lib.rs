//! Grades submissions against JUnit tests, or against inputs and their expected outputs.
//!
//! ```no_run
//! use skep::Runner;
//! use skep::grade::{Cancel, Grader, Settings, Submission};
//!
//! let test = "class SumTest { @org.junit.jupiter.api.Test void adds() { assert Sum.of(1, 2) == 3; } }";
//! let sum = "class Sum { static int of(int a, int b) { return a + b; } }";
//! let tests = vec![("SumTest.java".into(), test.into())];
//! let grader = Grader::junit(&Runner::new()?, tests, Settings::default())?;
//! let submission = Submission::new("ada", vec![("Sum.java".into(), sum.into())]);
//! assert!(grader.grade(submission, &Cancel::default()).passed());
//! # Ok::<(), skep::Error>(())
//! ```

#![forbid(unsafe_code)]

pub mod batch;
mod build;
mod cancel;
mod cases;
mod files;
pub mod formats;
#[cfg(any(feature = "fuzzing", clippy))]
pub mod fuzz;
mod junit;
pub(crate) mod parallel;
mod results;
mod scheme;
mod source;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub use cancel::Cancel;
pub use cases::{Case, Comparison, Content, Judge, Validator};
pub use files::{Files, Submission, submissions_in};
pub use results::{Graded, Test, Verdict, Visibility};
pub use scheme::{MANIFEST, Manifest, Selection};

use build::Project;
use scheme::Scheme;
use skep_run::files::Folder;
use skep_run::milliseconds;
use skep_run::{Error, Options, Runner};

/// Each test's, unless the options have a time limit.
pub const DEFAULT_TIME: Duration = Duration::from_secs(10);
/// What each test may print, unless the options have an output limit.
pub const DEFAULT_OUTPUT: u64 = 8 << 20;
pub const DEFAULT_TOTAL_TIME: Duration = Duration::from_secs(600);

#[derive(Clone, Debug)]
pub struct Settings {
    /// Its limits apply to each test.
    pub options: Options,
    /// The course's starter files, which take the place of a submission's copies.
    pub provided: Files,
    pub selection: Selection,
    pub manifest: Manifest,
    /// After this long, a submission's remaining tests are not run.
    pub total_time: Duration,
    /// How many cells run at once.
    pub jobs: usize,
    /// For cases: the main class, if a submission has several.
    pub main_class: Option<String>,
}

/// One assignment's tests, ready for any number of submissions on any number of threads.
pub struct Grader {
    course: Course,
    suite: Suite,
}

/// What both kinds of test need.
struct Course {
    skep: Runner,
    options: Options,
    provided: Project,
    scheme: Scheme,
    total_time: Duration,
    jobs: usize,
    /// The course's folders, which are no part of a submission that holds them.
    folders: Vec<PathBuf>,
    inspector: Option<Box<Inspector>>,
}

type Inspector = dyn Fn(&Folder) + Send + Sync;

enum Suite {
    Junit(Box<junit::Suite>),
    Cases(Box<cases::Suite>),
}

/// The grading of one submission.
struct Sitting<'s> {
    course: &'s Course,
    cancel: &'s Cancel,
    deadline: Instant,
    jobs: usize,
}

/// The name of the file that a source would be in: after its public class, or else `Main.java`.
pub fn file_name_for(source: &str) -> String {
    let outline = source::Outline::of(source);
    let public = outline.top_level().find(|class| class.is_public);
    format!("{}.java", public.map_or("Main", |class| &class.name))
}

/// The public class of a source, if that has a main method.
pub fn main_class_in(source: &str) -> Option<String> {
    let outline = source::Outline::of(source);
    let main = outline.top_level().find(|class| class.is_public && class.has_main)?;
    Some(outline.qualified(&main.name))
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            options: Options::default(),
            provided: Files::new(),
            selection: Selection::default(),
            manifest: Manifest::default(),
            total_time: DEFAULT_TOTAL_TIME,
            jobs: 1,
            main_class: None,
        }
    }
}

impl Grader {
    /// `tests` are JUnit sources, with their resources and fixtures.
    pub fn junit(skep: &Runner, tests: Files, settings: Settings) -> Result<Self, Error> {
        let mut course = Course::new(skep, settings)?;
        let suite = junit::Suite::new(&mut course, tests)?;
        Ok(Self { course, suite: Suite::Junit(suite.into()) })
    }

    pub fn cases(
        skep: &Runner,
        cases: Vec<Case>,
        judge: Judge,
        mut settings: Settings,
    ) -> Result<Self, Error> {
        let main_class = settings.main_class.take();
        let course = Course::new(skep, settings)?;
        let suite = cases::Suite::new(&course, cases, judge, main_class)?;
        Ok(Self { course, suite: Suite::Cases(suite.into()) })
    }

    /// Keeps a file or folder of the course's from every guest, and out of every submission.
    pub fn hide(&mut self, path: &Path) {
        if let Ok(path) = path.canonicalize() {
            self.course.skep.hide(path.clone());
            self.course.folders.push(path);
        }
    }

    /// Has `inspect` look at the work directory of each JUnit cell, once its guest is gone.
    pub fn inspect_work(&mut self, inspect: impl Fn(&Folder) + Send + Sync + 'static) {
        self.course.inspector = Some(Box::new(inspect));
    }

    /// Reads a submission from its files, its folder or its zip.
    pub fn read(&self, paths: &[PathBuf]) -> Submission {
        Submission::read(paths, &self.course.folders)
    }

    /// Whatever goes wrong is in the result.
    pub fn grade(&self, submission: Submission, cancel: &Cancel) -> Graded {
        self.grade_with(submission, cancel, self.course.jobs)
    }

    /// Reads and grades many submissions at once, and delivers the results in order.
    pub fn grade_each<E: Send>(
        &self,
        submissions: &[Vec<PathBuf>],
        deliver: impl FnMut(Graded) -> Result<(), E> + Send,
    ) -> Result<(), E> {
        /// For more cells than this, waiting for the templates is faster than starting cold.
        const WORTH_WARMING: usize = 4;
        let cells = match &self.suite {
            Suite::Junit(suite) => suite.cells(),
            Suite::Cases(suite) => suite.cells(),
        };
        if cells * submissions.len() > WORTH_WARMING {
            self.warm();
        }
        let jobs = self.course.jobs;
        let each = (jobs / submissions.len().max(1)).max(1);
        let grade = |paths: &Vec<_>| self.grade_with(self.read(paths), &Cancel::default(), each);
        parallel::in_order(submissions.iter(), jobs, grade, Graded::size, deliver)
    }

    /// Waits for the templates. If there can be none, cells start cold or say what is wrong.
    pub fn warm(&self) {
        let role = match self.suite {
            Suite::Junit(_) => skep_run::Role::Test,
            Suite::Cases(_) => skep_run::Role::Run,
        };
        if !self.course.options.cold {
            let _ = self.course.skep.warm_as(&self.course.options, role);
        }
    }

    fn grade_with(&self, submission: Submission, cancel: &Cancel, jobs: usize) -> Graded {
        let (started, course) = (Instant::now(), &self.course);
        let sitting = Sitting { course, cancel, deadline: started + course.total_time, jobs };
        let mut graded = Graded::new(submission.path, submission.notes);
        match &self.suite {
            Suite::Junit(suite) => suite.grade(&sitting, submission.files, &mut graded),
            Suite::Cases(suite) => suite.grade(&sitting, submission.files, &mut graded),
        }
        graded.conclude();
        graded.wall_ms = milliseconds(started.elapsed());
        graded
    }
}

/// As [`Runner::warm`], and for JUnit too if that is found.
pub fn warm_all(runner: &Runner, options: &Options) -> Result<(), Error> {
    let Ok((for_tests, _)) = junit::with_junit(options) else { return runner.warm(options) };
    std::thread::scope(|scope| {
        let tests = scope.spawn(|| runner.warm_as(&for_tests, skep_run::Role::Test));
        let others = runner.warm(options);
        others.and(tests.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}

impl Course {
    fn new(skep: &Runner, settings: Settings) -> Result<Self, Error> {
        /// Far from overflowing the clock.
        const LONGEST: Duration = Duration::from_secs(365 * 24 * 3600);
        let mut options = settings.options;
        let limits = &mut options.policy.limits;
        let least = limits.cpu.map_or(DEFAULT_TIME, |cpu| DEFAULT_TIME.max(cpu.saturating_mul(3)));
        limits.time = Some(limits.time.unwrap_or(least).min(LONGEST));
        Ok(Self {
            skep: skep.clone(),
            options,
            provided: Project::of_staff(Submission::new("", settings.provided).files?, "provided")?,
            scheme: Scheme { selection: settings.selection, manifest: settings.manifest },
            total_time: settings.total_time.min(LONGEST),
            jobs: settings.jobs.max(1),
            folders: Vec::new(),
            inspector: None,
        })
    }
}

impl Sitting<'_> {
    /// Why no further test is to be started, if that is so.
    fn interruption(&self) -> Option<(skep_run::Status, String)> {
        if self.cancel.is_cancelled() {
            return Some((skep_run::Status::Signal, "grading was cancelled".into()));
        }
        let total = skep_text::units::show_duration(self.course.total_time);
        let message = format!("not run: the submission had used its total time of {total}");
        (Instant::now() >= self.deadline).then_some((skep_run::Status::TimeLimit, message))
    }
}
