//! Grades any number of submissions by one assignment's tests.

use std::path::{Path, PathBuf};
use std::time::Instant;

use skep_run::files::Folder;
use skep_run::{Error, Options, Runner, milliseconds};

use crate::cancel::Cancel;
use crate::cases::{self, Case, Judge};
use crate::course::{Course, Grading};
use crate::files::{Files, Submission};
use crate::results::Graded;
use crate::settings::Settings;
use crate::{junit, parallel};

/// One assignment's tests, ready for any number of submissions on any number of threads.
pub struct Grader {
    course: Course,
    suite: Suite,
}

enum Suite {
    Junit(Box<junit::Suite>),
    Cases(Box<cases::Suite>),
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
            self.course.commands.warm(&self.course.skep);
        }
    }

    fn grade_with(&self, submission: Submission, cancel: &Cancel, jobs: usize) -> Graded {
        let (started, course) = (Instant::now(), &self.course);
        let grading = Grading { course, cancel, deadline: started + course.total_time, jobs };
        let mut graded = Graded::new(submission.path, submission.notes);
        let files = (!course.commands.is_empty()).then(|| submission.files.clone());
        match &self.suite {
            Suite::Junit(suite) => suite.grade(&grading, submission.files, &mut graded),
            Suite::Cases(suite) => suite.grade(&grading, submission.files, &mut graded),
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
        let tests = scope.spawn(|| runner.warm_as(&for_tests, skep_run::Role::Test));
        let others = runner.warm(options);
        others.and(tests.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}
