//! Grades a task by JUnit tests or by cases, as `skep test` does.

use std::sync::{Arc, Mutex};

use serde_json::json;
use skep_grade::{
    self, Case, Comparison, Content, Graded, Grader, Judge, Settings, Submission, Verdict,
};
use skep_run::{Error, Status};

use super::{Attempt, collect};
use crate::lock;
use crate::task::{Compilation, Files, Kind, Outcome};

impl Attempt<'_> {
    pub(super) fn grade(&mut self) -> Result<Outcome, Error> {
        let (task, skep) = (self.task, &self.executor.skep);
        // A request to test limits each test. In the language `junit`, the tests are the program.
        let whole = if matches!(task.kind, Kind::Run) {
            self.options.policy.limits
        } else {
            self.executor.ceiling()
        };
        // The grader's total takes in compiling, which is not the guest's time.
        let total_time = whole.time.unwrap_or_default() + self.compile_time();
        let (options, main_class) = (self.options.clone(), task.main.clone());
        let settings = Settings { options, main_class, total_time, ..Settings::default() };
        let cancel = self.stop.grading.clone();
        let mut files = copy(&task.files);
        let grader = match &task.kind {
            Kind::Cases(cases) => {
                let cases = cases.iter().map(|case| Case {
                    name: case.name.clone(),
                    input: Content::Bytes(case.stdin.to_vec()),
                    args: task.args.clone(),
                    expected: Some(Content::Bytes(case.expected.to_vec())),
                });
                Grader::cases(
                    skep,
                    cases.collect(),
                    Judge::Compare(Comparison::default()),
                    settings,
                )
            }
            Kind::Tests(tests) => Grader::junit(skep, copy(tests), settings),
            Kind::Run | Kind::Check => {
                let is_test = |(name, bytes): &mut (String, Vec<u8>)| {
                    name.ends_with(".java") && String::from_utf8_lossy(bytes).contains("junit.")
                };
                Grader::junit(skep, files.extract_if(.., is_test).collect(), settings)
            }
        };
        // Tests that cannot be used are the client's fault, unless none could be, for want of JUnit.
        let has_junit = || {
            let test = ("A.java".into(), "class A { @Test void a() {} }".into());
            Grader::junit(
                skep,
                vec![test],
                Settings { options: self.options.clone(), ..Settings::default() },
            )
            .is_ok()
        };
        let mut grader = grader.map_err(|error| match error {
            Error::Usage(why) if has_junit() => Error::Rejected(why),
            other => other,
        })?;
        let collected = Arc::new(Mutex::new(Ok(Files::new())));
        if !task.collect.is_empty() {
            let (collected, wanted) = (collected.clone(), task.collect.clone());
            grader.inspect_work(move |work| {
                let mut collected = lock(&collected);
                if let Ok(files) = &mut *collected
                    && let Err(error) = collect::files(work, &wanted, files)
                {
                    *collected = Err(error);
                }
            });
        }
        let alarm = super::alarm(total_time, move || cancel.cancel());
        let graded = grader.grade(Submission::new("submission", files), &self.stop.grading);
        alarm.abort();

        let mut outcome = Outcome::of_judgement(graded.passed(), "tests", json!(graded));
        outcome.streams[0] = listing(&graded).into_bytes().into();
        let report = &mut outcome.report;
        (report.warm, report.wall_ms) = (graded.warm, graded.wall_ms);
        let tested = graded.tests.iter().map(|test| test.wall_ms / 1000.0).sum::<f64>();
        let is_late = whole.time.is_some_and(|time| tested > time.as_secs_f64());
        if self.stop.grading.is_cancelled() || is_late && matches!(task.kind, Kind::Run) {
            (report.status, report.message) =
                (Status::TimeLimit, Some("grading ran out of time".into()));
        } else if let Some((status, message)) = ending(&graded) {
            (report.status, report.exit_code, report.message) = (status, None, message);
        }
        let messages = report.message.clone().filter(|_| report.status == Status::CompileError);
        self.compilation =
            Some(Compilation { messages: messages.unwrap_or_default(), ..Compilation::default() });
        collect::attach(&mut outcome, std::mem::replace(&mut *lock(&collected), Ok(Files::new())));
        Ok(outcome)
    }
}

/// What kept the submission from being tested, or ended every one of its tests.
fn ending(graded: &Graded) -> Option<(Status, Option<String>)> {
    let first = graded
        .tests
        .first()
        .filter(|first| graded.tests.iter().all(|test| test.status == first.status));
    let endings = [(graded.status, &graded.message)]
        .into_iter()
        .chain(first.map(|test| (test.status, &test.message)));
    endings.into_iter().find_map(|(verdict, message)| match verdict {
        Verdict::Ended(status) if status != Status::Exit => Some((status, message.clone())),
        _ => None,
    })
}

/// For the clients that read only standard output.
fn listing(graded: &Graded) -> String {
    let mut text = String::new();
    for test in &graded.tests {
        text += &format!("{} {}\n", test.status, test.name);
        let details = test.message.iter().chain([&test.output]).flat_map(|text| text.lines());
        text.extend(details.map(|line| format!("    {line}\n")));
    }
    let (passed, failed) =
        (graded.count(|verdict| verdict == Verdict::Passed), graded.count(Verdict::is_failure));
    text + &format!("{passed} passed, {failed} failed\n")
}

fn copy(files: &Files) -> skep_grade::Files {
    files.iter().map(|(path, bytes)| (path.clone(), bytes.to_vec())).collect()
}
