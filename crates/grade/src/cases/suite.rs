//! A course's cases, and the order in which a submission meets them.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use skep_run::{Error, Status};
use skep_text::units::show_duration;

use super::case::Case;
use super::compare::Comparison;
use super::content::{CaseFiles, Content, Reading};
use super::helper::{Helper, HelperOptions};
use super::program::{self, Choice};
use super::run::{CaseResult, CaseRunner, ReadyJudge};
use super::validator::{Judge, Ready, Validator};
use crate::course::{Course, Grading};
use crate::files::Files;
use crate::parallel;
use crate::results::{Graded, Outcome, Test, Verdict, Visibility};
use crate::settings::Settings;

/// The settings that only cases have.
#[derive(Clone, Default)]
pub(crate) struct Rules {
    pub choice: Choice,
    pub fail_fast: bool,
    pub binary: bool,
}

pub(crate) struct Suite {
    /// Those selected, each with its result before it is run.
    cases: Vec<(Case, Test)>,
    files: CaseFiles,
    /// The name of each case that is in files, selected or not, and each end of that path.
    stems: HashSet<String>,
    judge: ReadyJudge,
    pub rules: Rules,
    /// Called when a case has its result.
    pub on_case: Option<Box<dyn Fn() + Send + Sync>>,
}

/// One submission that has been built, on its way through the cases.
pub(crate) struct Session<'s> {
    suite: &'s Suite,
    runner: CaseRunner<'s>,
    /// The wall time of its cases so far. The clock would also count a pause of skep's.
    used_ms: AtomicU64,
}

/// The place of the first case that failed, among the visible ones and among all.
struct FirstFailures([AtomicUsize; 2]);

impl From<&Settings> for Rules {
    fn from(settings: &Settings) -> Self {
        let (project, main) = (settings.project.clone(), settings.main_class.clone());
        let choice =
            Choice { project, main, provided: settings.provided.clone(), ..Choice::default() };
        Self { choice, fail_fast: settings.fail_fast, binary: settings.binary }
    }
}

impl Judge {
    pub(crate) fn prepare(self, course: &Course) -> Result<ReadyJudge, Error> {
        let ready = |Validator { path, args }| {
            let helper = Helper::build(course, &path, &HelperOptions::default())?;
            Ok::<_, Error>(Ready { helper, args, passes: 1 })
        };
        Ok(match self {
            Self::Compare(comparison) => Judge::Compare(comparison),
            Self::Checker(validator) => Judge::Checker(ready(validator)?),
            Self::Interactor(validator) => Judge::Interactor(ready(validator)?),
        })
    }
}

impl Suite {
    pub fn new(
        course: &Course,
        cases: Vec<Case>,
        judge: ReadyJudge,
        rules: Rules,
    ) -> Result<Self, Error> {
        rules.choice.check(course)?;
        if let Judge::Compare(_) = judge
            && let Some(Case { name, .. }) = cases.iter().find(|case| !case.expects_something())
        {
            let problem = format!("the case {name:?} has no expected output (.out or .ans)");
            return Err(Error::Usage(problem));
        }
        let mut stems = HashSet::new();
        for case in &cases {
            if case.contents().any(|content| matches!(content, Content::File(_))) {
                let starts = case.name.match_indices('/').map(|(at, _)| at + 1).chain([0]);
                stems.extend(starts.map(|at| case.name[at..].to_owned()));
            }
        }
        let with_test = |case: Case| {
            let folder = case.name.rsplit_once('/').map_or("", |(folder, _)| folder);
            let mut test = Test::new(case.name.clone(), folder.into());
            if folder.split('/').any(|step| step.eq_ignore_ascii_case("secret")) {
                test.visibility = Visibility::Hidden;
            }
            (case, test)
        };
        let mut cases: Vec<_> = cases.into_iter().map(with_test).collect();
        course.scheme.check(cases.iter().map(|(_, test)| test))?;
        cases.retain_mut(|(_, test)| course.scheme.apply(test));
        if cases.is_empty() {
            return Err(Error::Usage("found no cases (NAME.in), or none that is selected".into()));
        }
        let reading = match judge {
            _ if rules.binary => Reading::Binary,
            Judge::Compare(Comparison::Exact) => Reading::Exact,
            _ => Reading::Text,
        };
        let contents = cases.iter().flat_map(|(case, _)| case.contents());
        let files = CaseFiles::new(contents, reading, course.options.encoding);
        Ok(Self { cases, files, stems, judge, rules, on_case: None })
    }

    pub fn count(&self) -> usize {
        self.cases.len()
    }

    pub fn grade(&self, grading: &Grading, files: Result<Files, Error>, graded: &mut Graded) {
        if let Some(session) = self.begin(grading, files, &self.rules.choice, graded) {
            let results = session.run(0..self.count(), self.rules.fail_fast);
            graded.warm &= !results.iter().any(|result| result.is_cold);
            graded.tests = results.into_iter().map(|result| result.test).collect();
        }
    }

    /// Builds the submission. If that fails, `graded` says so, for itself and for each case.
    pub fn begin<'s>(
        &'s self,
        grading: &'s Grading,
        files: Result<Files, Error>,
        choice: &Choice,
        graded: &mut Graded,
    ) -> Option<Session<'s>> {
        let job = files.and_then(|mut files| {
            files.retain(|(name, _)| !self.is_case_file(name));
            program::job(grading, files, choice, graded)
        });
        match job {
            Ok(job) => {
                let mut series = Vec::new();
                for visibility in self.cases.iter().map(|(_, test)| test.visibility) {
                    if series.iter().all(|(shown, _)| *shown != visibility) {
                        let alike = self.cases.iter().filter(|(_, it)| it.visibility == visibility);
                        series.push((visibility, grading.course.skep.series(&job, alike.count())));
                    }
                }
                let (files, judge) = (&self.files, &self.judge);
                let runner = CaseRunner { grading, files, judge, job, series };
                Some(Session { suite: self, runner, used_ms: AtomicU64::new(0) })
            }
            Err(error) => {
                const MAX_LINES: usize = 20;
                let mut outcome = Outcome::from(error);
                graded.fail(outcome.clone());
                outcome.message =
                    Vec::from_iter(outcome.message.lines().take(MAX_LINES)).join("\n");
                let results = (0..self.count()).map(|at| self.settled(at, outcome.clone()));
                graded.tests = results.map(|result| result.test).collect();
                None
            }
        }
    }

    /// The result of a case that an earlier failure made needless.
    pub fn not_run(&self, at: usize) -> CaseResult {
        self.settled(at, Outcome::new(Verdict::NotRun, "not run, since an earlier case failed"))
    }

    fn settled(&self, at: usize, outcome: Outcome) -> CaseResult {
        let mut test = self.cases[at].1.clone();
        test.settle(outcome);
        CaseResult { test, score: None, is_cold: false }
    }

    /// The cases may lie in the very folder that is graded.
    fn is_case_file(&self, path: &str) -> bool {
        let folders = path.match_indices('/').map(|(at, _)| (&path[..at], &["expected"][..]));
        let file = (path, &["in", "out", "ans", "args", "exit"][..]);
        folders.chain([file]).any(|(path, extensions)| {
            let (stem, extension) = path.rsplit_once('.').unwrap_or_default();
            extensions.iter().any(|it| it.eq_ignore_ascii_case(extension))
                && self.stems.contains(stem)
        })
    }
}

impl Session<'_> {
    /// Runs these cases in parallel. With `fail_fast`, the results are those of running them one
    /// by one until the first failure, however many were under way by then.
    pub fn run(&self, cases: Range<usize>, fail_fast: bool) -> Vec<CaseResult> {
        let (suite, cases) = (self.suite, Vec::from_iter(cases));
        let failures = FirstFailures::default();
        let is_stopped = |at: usize| fail_fast && failures.stop(at, &suite.cases[at].1);
        let results = parallel::map(&cases, self.runner.grading.jobs, |&at| {
            let result = (!is_stopped(at)).then(|| self.run_one(at));
            result.iter().for_each(|result| failures.add(at, &result.test));
            suite.on_case.iter().for_each(|on_case| on_case());
            result
        });
        let result = |(at, result): (usize, Option<_>)| {
            result.filter(|_| !is_stopped(at)).unwrap_or_else(|| suite.not_run(at))
        };
        cases.into_iter().zip(results).map(result).collect()
    }

    fn run_one(&self, at: usize) -> CaseResult {
        let (grading, (case, test)) = (self.runner.grading, &self.suite.cases[at]);
        let ended =
            |status, message| self.suite.settled(at, Outcome::new(Verdict::Ended(status), message));
        let total = grading.course.total_time;
        if grading.cancel.is_cancelled() {
            return ended(Status::Signal, "grading was cancelled".into());
        } else if u128::from(self.used_ms.load(Relaxed)) >= total.as_millis() {
            let total = show_duration(total);
            let message = format!("not run: the submission had used its total time of {total}");
            return ended(Status::TimeLimit, message);
        }
        let result = self.runner.run(case, test.clone());
        self.used_ms.fetch_add(result.test.wall_ms.ceil() as u64, Relaxed);
        result
    }
}

impl Default for FirstFailures {
    fn default() -> Self {
        Self([usize::MAX; 2].map(AtomicUsize::new))
    }
}

impl FirstFailures {
    fn add(&self, at: usize, test: &Test) {
        if test.status.is_failure() {
            for first in &self.0[usize::from(test.visibility != Visibility::Visible)..] {
                first.fetch_min(at, Relaxed);
            }
        }
    }

    /// A hidden case stops no visible one, or the student could tell that it had failed.
    fn stop(&self, at: usize, test: &Test) -> bool {
        self.0[usize::from(test.visibility != Visibility::Visible)].load(Relaxed) < at
    }
}
