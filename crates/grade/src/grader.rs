//! Grades any number of submissions by one assignment's tests.

use std::convert::Infallible;
use std::path::Path;
use std::sync::{Arc, Once};
use std::time::Instant;

use skep_run::files::Folder;
use skep_run::{Blame, Error, Options, Role, Runner, has_extension, milliseconds};

use crate::cancel::Cancel;
use crate::cases::{self, Case, Judge, Rules, program};
use crate::course::{Course, Grading};
use crate::files::{Files, Submission};
use crate::hand_in::HandIn;
use crate::peers::Peers;
use crate::problem::{Contest, Problem};
use crate::results::Graded;
use crate::settings::Settings;
use crate::unpack::Unpacker;
use crate::{junit, parallel};

/// How often a job is tried if skep or the machine fails it, as by a pause or a dead keeper.
const MAX_TRIES: usize = 3;
/// For more cells than this, waiting for the templates is faster than starting cold.
const WORTH_WARMING: usize = 4;

/// One assignment's tests, ready for any number of submissions on any number of threads.
pub struct Grader {
    course: Course,
    suite: Suite,
}

enum Suite {
    Junit(Box<junit::Suite>),
    Cases(Box<cases::Suite>),
    Contest(Box<Contest>),
}

impl Grader {
    /// `tests` are JUnit sources, with their resources and fixtures.
    pub fn junit(skep: &Runner, tests: Files, settings: Settings) -> Result<Self, Error> {
        if settings.fail_fast || settings.binary || settings.main_class.is_some() {
            let problem =
                "a main class, failing fast and binary files are for cases, and not for JUnit";
            return Err(Error::Usage(problem.into()));
        }
        let mut course = course(skep, settings)?;
        let suite = junit::Suite::new(&mut course, tests)?;
        Ok(Self { course, suite: Suite::Junit(suite.into()) })
    }

    pub fn cases(
        skep: &Runner,
        cases: Vec<Case>,
        judge: Judge,
        settings: Settings,
    ) -> Result<Self, Error> {
        let (rules, course) = (Rules::from(&settings), course(skep, settings)?);
        let suite = cases::Suite::new(&course, cases, judge.prepare(&course)?, rules)?;
        Ok(Self { course, suite: Suite::Cases(suite.into()) })
    }

    /// The settings' limits win over the problem's. If neither limits CPU time, the package's own
    /// submissions are timed, and `notes` say what came of that.
    pub fn problem(
        skep: &Runner,
        problem: Arc<Problem>,
        mut settings: Settings,
        notes: &mut Vec<String>,
    ) -> Result<Self, Error> {
        let wall_time = settings.options.policy.limits.time;
        Contest::apply_limits(&problem, &mut settings.options);
        let (rules, mut course) = (Rules::from(&settings), course(skep, settings)?);
        let contest = Contest::new(&mut course, problem, rules, wall_time)?;
        let examples = contest.to_be_timed();
        let mut grader = Self { course, suite: Suite::Contest(contest.into()) };
        let Some(examples) = examples else { return Ok(grader) };
        let (examples, mut timed) =
            (Vec::from_iter(examples.chunks(1).map(HandIn::of)), Vec::new());
        let Ok(()) = grader.grade_each(&examples, |graded| {
            timed.push(graded);
            Ok::<_, Infallible>(())
        });
        if let Suite::Contest(contest) = &grader.suite {
            notes.push(contest.finish_timing(&timed, &mut grader.course.options.policy.limits)?);
        }
        Ok(grader)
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

    /// Has `tell` called whenever a case ends, and says how many there are. JUnit tests have none.
    pub fn on_case(&mut self, tell: impl Fn() + Send + Sync + 'static) -> Option<usize> {
        let suite = match &mut self.suite {
            Suite::Junit(_) => return None,
            Suite::Cases(suite) => &mut **suite,
            Suite::Contest(contest) => &mut contest.suite,
        };
        suite.on_case = Some(Box::new(tell));
        Some(suite.count())
    }

    /// Whatever goes wrong is in the result.
    pub fn grade(&self, submission: Submission, cancel: &Cancel) -> Graded {
        let read = |unpacker: &Unpacker| unpacker.open(submission.clone());
        self.grade_with(read, cancel, self.course.jobs, None)
    }

    /// Reads and grades many submissions at once, and delivers the results in order.
    pub fn grade_each<E: Send>(
        &self,
        hand_ins: &[HandIn],
        deliver: impl FnMut(Graded) -> Result<(), E> + Send,
    ) -> Result<(), E> {
        let cells = match &self.suite {
            Suite::Junit(suite) => suite.cells(),
            Suite::Cases(suite) => suite.count(),
            Suite::Contest(contest) => contest.suite.count(),
        };
        let (is_worth_warming, warmth) = (cells * hand_ins.len() > WORTH_WARMING, Once::new());
        let jobs = self.course.jobs;
        let each = (jobs / hand_ins.len().max(1)).max(1);
        let files_of = |at: usize| {
            let read = self.read(|unpacker| hand_ins[at].read(&self.course.folders, unpacker));
            read.files.unwrap_or_default()
        };
        let class = Peers::new(hand_ins.len(), &files_of);
        let grade = |hand_in: &HandIn| {
            let read = |unpacker: &Unpacker| {
                let submission = hand_in.read(&self.course.folders, unpacker);
                if is_worth_warming {
                    self.warm_for(&submission, &warmth);
                }
                submission
            };
            self.grade_with(read, &Cancel::default(), each, Some(&class))
        };
        parallel::in_order(hand_ins.iter(), jobs, grade, Graded::size, deliver)
    }

    /// Waits for the templates. If there can be none, cells start cold or say what is wrong.
    pub fn warm(&self) {
        let role = if matches!(self.suite, Suite::Junit(_)) { Role::Test } else { Role::Run };
        if !self.course.options.cold {
            let _ = self.course.skep.warm_as(&self.course.options, role);
            self.course.commands.warm(&self.course.skep);
        }
    }

    /// Only Java is worth the wait, since the other languages' template starts at once.
    fn warm_for(&self, submission: &Submission, warmth: &Once) {
        let mut names = submission.files.iter().flatten().map(|(name, _)| name);
        if matches!(self.suite, Suite::Junit(_))
            || names.any(|name| has_extension(name, "java") || has_extension(name, "jar"))
        {
            warmth.call_once(|| self.warm());
        }
    }

    fn read(&self, read: impl Fn(&Unpacker) -> Submission) -> Submission {
        let Course { skep, options, .. } = &self.course;
        let is_source = |name: &str| match self.suite {
            Suite::Junit(_) => has_extension(name, "java"),
            _ => program::is_source(skep.languages(), name),
        };
        read(&Unpacker { is_source: &is_source, cells: Some((skep, options)) })
    }

    fn grade_with<'g>(
        &'g self,
        read: impl Fn(&Unpacker) -> Submission,
        cancel: &'g Cancel,
        jobs: usize,
        class: Option<&'g Peers>,
    ) -> Graded {
        retry(
            || self.grade_once(self.read(&read), cancel, jobs, class),
            |graded| graded.blame == Some(Blame::Skep) && !cancel.is_cancelled(),
        )
    }

    fn grade_once(
        &self,
        submission: Submission,
        cancel: &Cancel,
        jobs: usize,
        class: Option<&Peers>,
    ) -> Graded {
        let (started, course) = (Instant::now(), &self.course);
        let grading =
            Grading { course, cancel, deadline: started + course.total_time, jobs, class };
        let mut graded = Graded::new(submission.path, submission.notes);
        let files = (!course.commands.is_empty()).then(|| submission.files.clone());
        graded.student = submission.student;
        match &self.suite {
            Suite::Junit(suite) => suite.grade(&grading, submission.files, &mut graded),
            Suite::Cases(suite) => suite.grade(&grading, submission.files, &mut graded),
            Suite::Contest(contest) => contest.grade(&grading, submission.files, &mut graded),
        }
        for (test, warm) in
            files.iter().flat_map(|it| course.commands.run(&course.skep, cancel, it))
        {
            graded.tests.push(test);
            graded.warm &= warm;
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
        let tests = scope.spawn(|| runner.warm_as(&for_tests, Role::Test));
        let others = runner.warm(options);
        others.and(tests.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}

/// The first result that skep did not spoil, or the last of [`MAX_TRIES`].
pub(crate) fn retry<T>(attempt: impl Fn() -> T, is_spoilt: impl Fn(&T) -> bool) -> T {
    (1..MAX_TRIES).map(|_| attempt()).find(|result| !is_spoilt(result)).unwrap_or_else(attempt)
}

/// javac's `-encoding` holds for all of the course's files, as `--encoding` does.
fn course(skep: &Runner, mut settings: Settings) -> Result<Course, Error> {
    settings.options.encoding = settings.options.source_encoding()?;
    Course::new(skep, settings)
}
