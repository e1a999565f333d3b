//! What the supervisor concludes about a submission. Only what the guest did is ever a mark.

use std::collections::HashSet;
use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use skep_run::{Blame, Denial, Error, Remedy, Report, Status};

use crate::coverage::Coverage;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Graded {
    pub path: String,
    /// Who handed it in, if a learning platform's download says so.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub student: Option<Student>,
    /// `passed` if no test failed, or what kept the submission from being tested, or `failed`.
    pub status: Verdict,
    /// Whose fault it is, if the status is `error`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub blame: Option<Blame>,
    /// The submission's own compile errors, or why it was refused. The student may see it.
    pub message: Option<String>,
    /// What to do about the message or the diagnosis.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub remedy: Option<Remedy>,
    /// For staff alone: the cause of an `error`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub diagnosis: Option<String>,
    /// There is none if the status is `error`.
    pub score: Option<f64>,
    pub max_score: f64,
    pub tests: Vec<Test>,
    /// Such as which files were left out. The student may see them.
    pub notes: Vec<String>,
    /// For staff alone: what there is to say of the course's own files.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub staff_notes: Vec<String>,
    /// Whether every cell was forked from a template.
    pub warm: bool,
    pub wall_ms: f64,
    /// The sum of the tests'.
    #[serde(default)]
    pub cpu_ms: f64,
    /// The largest of the tests'.
    #[serde(default)]
    pub peak_memory_bytes: u64,
    /// What the tests reached, if that was asked for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub coverage: Option<Coverage>,
    /// A contest's one verdict, such as `AC`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verdict: Option<String>,
    /// A contest's groups of cases.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub groups: Vec<GroupResult>,
    /// A contest's score and maximum, which take the place of the tests' sums.
    #[serde(skip)]
    pub(crate) fixed_score: Option<(f64, f64)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Student {
    pub id: String,
    pub name: String,
    /// Unless the download does not say.
    pub late: Option<bool>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GroupResult {
    pub name: String,
    pub verdict: String,
    pub score: Option<f64>,
    pub max_score: Option<f64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Test {
    /// `pkg.SumTest.adds`, `pkg.SumTest.each(int)[2]`, or a case's path without its extension.
    pub name: String,
    pub status: Verdict,
    /// Whose fault it is, if the status is `error`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub blame: Option<Blame>,
    pub message: Option<String>,
    /// What to do about the message or the diagnosis.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub remedy: Option<Remedy>,
    /// The test's class, or the case's folder.
    pub class: String,
    /// Its name in the manifest or in its `@GradedTest`, or its display name.
    pub title: Option<String>,
    /// The number in its `@GradedTest`.
    pub number: Option<String>,
    pub tags: Vec<String>,
    pub visibility: Visibility,
    /// There is none if the submission's status is `error`.
    pub score: Option<f64>,
    pub max_score: f64,
    /// What passing earns beyond `max_score`.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub extra_credit: f64,
    /// The tests of a group earn their points only if all of them pass.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
    pub wall_ms: f64,
    #[serde(default)]
    pub cpu_ms: f64,
    #[serde(default)]
    pub peak_memory_bytes: u64,
    /// The stack trace of its failure, without JUnit's frames.
    pub trace: Option<String>,
    /// The start of what it printed.
    pub output: String,
    /// What its cell was refused, if it did not pass.
    pub denials: Vec<Denial>,
    /// For staff alone: a judge's message, suppressed output, or the cause of an `error`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub diagnosis: Option<String>,
    /// The manifest's, which takes the place of `--time`.
    #[serde(skip)]
    pub time_limit: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Passed,
    Failed,
    Skipped,
    /// An earlier failure made it needless. It counts in the maximum.
    NotRun,
    /// The status of the report that ended it.
    #[serde(untagged)]
    Ended(Status),
}

/// How a test ended, and whose doing that was. The verdict is `error` unless it was the guest's.
#[derive(Clone, Debug)]
pub(crate) struct Outcome {
    verdict: Verdict,
    blame: Blame,
    pub message: String,
    pub remedy: Option<Remedy>,
}

/// Gradescope's. In the student's view, all but the first are hidden.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Visibility {
    #[default]
    Visible,
    Hidden,
    AfterDueDate,
    AfterPublished,
}

impl Graded {
    pub fn passed(&self) -> bool {
        self.status == Verdict::Passed
    }

    /// Whether the course or skep failed, so that there is no mark.
    pub fn is_error(&self) -> bool {
        self.status == Verdict::ERROR
    }

    /// How many tests have a verdict that is `wanted`.
    pub fn count(&self, wanted: impl Fn(Verdict) -> bool) -> usize {
        self.tests.iter().filter(|test| wanted(test.status)).count()
    }

    /// Removes what is for staff: the hidden tests, all that depends on how they went, and
    /// diagnoses. An `error` stays one, wherever it arose.
    pub fn into_student_view(mut self) -> Self {
        let all = self.tests.len();
        self.tests.retain(|test| test.visibility == Visibility::Visible);
        self.tests.iter_mut().for_each(|test| (test.diagnosis, test.remedy) = (None, None));
        // A contest's verdict and score are the team's to know, but not how they came about.
        let is_contest = self.verdict.is_some();
        self.groups.clear();
        if self.tests.len() < all {
            let rest = if is_contest { "" } else { ", and are not in this score" };
            self.notes.push(format!("hidden tests are not shown{rest}"));
            self.coverage = None;
            self.wall_ms = self.tests.iter().fold(0.0, |sum, test| sum + test.wall_ms);
        }
        if self.status == Verdict::Failed && !is_contest {
            self.status = Verdict::Passed;
        }
        self.conclude();
        (self.diagnosis, self.remedy, self.staff_notes) = Default::default();
        self
    }

    pub(crate) fn new(path: String, notes: Vec<String>) -> Self {
        Self {
            path,
            student: None,
            status: Verdict::Passed,
            blame: None,
            message: None,
            remedy: None,
            diagnosis: None,
            score: None,
            max_score: 0.0,
            tests: Vec::new(),
            notes,
            staff_notes: Vec::new(),
            warm: true,
            wall_ms: 0.0,
            cpu_ms: 0.0,
            peak_memory_bytes: 0,
            coverage: None,
            verdict: None,
            groups: Vec::new(),
            fixed_score: None,
        }
    }

    /// Records what kept the submission, or a part of it, from being tested. The first `error` stays.
    pub(crate) fn fail(&mut self, outcome: impl Into<Outcome>) {
        let outcome = outcome.into();
        if !self.is_error() {
            (self.status, self.blame) = (outcome.verdict, outcome.fault());
            (self.message, self.remedy) = (Some(outcome.message), outcome.remedy);
        }
    }

    /// As [`fail`](Self::fail), for an `error` whose cause may give a hidden test away.
    pub(crate) fn fail_in_private(&mut self, blame: Blame, diagnosis: String) {
        if !self.is_error() {
            self.fail(Outcome::error(blame, no_mark(blame)));
            self.diagnosis = Some(diagnosis);
        }
    }

    /// Works out the status and the scores. One test with an `error` leaves no score at all.
    pub(crate) fn conclude(&mut self) {
        if let Some(test) = self.tests.iter().find(|test| test.status == Verdict::ERROR)
            && !self.is_error()
        {
            let cause = test.diagnosis.iter().map(|cause| format!("\n{cause}")).collect::<String>();
            let message = test.message.as_deref().unwrap_or("it was not run");
            let diagnosis = format!("{}: {message}{cause}", test.name);
            let remedy = test.remedy;
            self.fail_in_private(test.blame.unwrap_or(Blame::Skep), diagnosis);
            self.remedy = remedy;
        }
        let spoils = |test: &&Test| {
            test.status.is_failure() || test.status != Verdict::Passed && test.worth() > 0.0
        };
        let lost: HashSet<_> =
            self.tests.iter().filter(spoils).filter_map(|test| test.group.clone()).collect();
        let has_mark = !self.is_error();
        for test in &mut self.tests {
            let is_lost = test.group.as_ref().is_some_and(|group| lost.contains(group));
            let earns = test.status == Verdict::Passed && !is_lost;
            test.score = has_mark.then(|| if earns { test.worth() } else { 0.0 });
        }
        let total = |of: fn(&Test) -> f64| {
            // Thirds of a point must add up to a whole one.
            (self.tests.iter().fold(0.0, |sum, test| sum + of(test)) * 1e6).round() / 1e6
        };
        self.score = has_mark.then(|| total(|test| test.score.unwrap_or_default()));
        (self.max_score, self.cpu_ms) = (total(|test| test.max_score), total(|test| test.cpu_ms));
        if let Some((score, max_score)) = self.fixed_score {
            (self.score, self.max_score) = (has_mark.then_some(score), max_score);
        }
        if !has_mark {
            self.groups.iter_mut().for_each(|group| group.score = None);
        }
        self.peak_memory_bytes =
            self.tests.iter().map(|test| test.peak_memory_bytes).max().unwrap_or_default();
        let is_required = |test: &Test| test.extra_credit == 0.0 || test.max_score > 0.0;
        if self.passed() && self.tests.iter().any(|it| it.status.is_failure() && is_required(it)) {
            self.status = Verdict::Failed;
        }
    }

    /// Roughly, in bytes.
    pub(crate) fn size(&self) -> usize {
        self.tests.iter().map(Test::size).sum()
    }
}

/// What a student is told of an `error`.
fn no_mark(blame: Blame) -> &'static str {
    match blame {
        Blame::Caller => "there is no mark: something in the course's tests or settings is wrong",
        Blame::Skep | Blame::Guest => "there is no mark: the grader failed; grade it again",
    }
}

impl Test {
    /// Until it is settled, it is an error of skep's.
    pub(crate) fn new(name: String, class: String) -> Self {
        Self {
            name,
            status: Verdict::ERROR,
            blame: Some(Blame::Skep),
            message: None,
            remedy: None,
            class,
            title: None,
            number: None,
            tags: Vec::new(),
            visibility: Visibility::Visible,
            score: None,
            max_score: 1.0,
            extra_credit: 0.0,
            group: None,
            wall_ms: 0.0,
            cpu_ms: 0.0,
            peak_memory_bytes: 0,
            trace: None,
            output: String::new(),
            denials: Vec::new(),
            diagnosis: None,
            time_limit: None,
        }
    }

    /// Its score is left to [`Graded::conclude`].
    pub(crate) fn settle(&mut self, outcome: Outcome) {
        (self.status, self.blame) = (outcome.verdict, outcome.fault());
        self.message = Some(outcome.message).filter(|text| !text.is_empty());
        self.remedy = outcome.remedy;
    }

    /// What passing earns.
    pub(crate) fn worth(&self) -> f64 {
        self.max_score + self.extra_credit
    }

    pub(crate) fn size(&self) -> usize {
        let texts =
            [&self.message, &self.trace, &self.title, &self.diagnosis].into_iter().flatten();
        size_of::<Self>() + texts.chain([&self.name, &self.output]).map(String::len).sum::<usize>()
    }
}

impl Outcome {
    /// What the guest did. A verdict of `error` cannot be that, and is taken for a fault of skep's.
    pub fn new(verdict: Verdict, message: impl Into<String>) -> Self {
        let blame = if verdict == Verdict::ERROR { Blame::Skep } else { Blame::Guest };
        Self { verdict, blame, message: message.into(), remedy: None }
    }

    /// What the course or skep did.
    pub fn error(blame: Blame, message: impl Into<String>) -> Self {
        let blame = if blame == Blame::Guest { Blame::Skep } else { blame };
        Self { verdict: Verdict::ERROR, blame, message: message.into(), remedy: None }
    }

    pub fn advised(self, remedy: impl Into<Option<Remedy>>) -> Self {
        Self { remedy: remedy.into(), ..self }
    }

    pub fn verdict(&self) -> Verdict {
        self.verdict
    }

    pub fn blame(&self) -> Blame {
        self.blame
    }

    fn fault(&self) -> Option<Blame> {
        Some(self.blame).filter(|&blame| blame != Blame::Guest)
    }
}

/// For a test whose cell ended beneath it.
impl From<&Report> for Outcome {
    fn from(report: &Report) -> Self {
        let message = report.message.as_deref();
        match (report.blame(), report.status, message) {
            (Blame::Guest, Status::Ok | Status::Exit, None) => {
                let code = report.exit_code.unwrap_or_default();
                let message = format!("the program exited with code {code}");
                Self::new(Verdict::Ended(Status::Exit), message)
            }
            (Blame::Guest, status, message) => {
                let message = message.unwrap_or_default().replacen("the guest", "the test", 1);
                Self::new(Verdict::Ended(status), message)
            }
            (blame, _, message) => {
                Self::error(blame, message.unwrap_or_default()).advised(report.remedy)
            }
        }
    }
}

impl From<Error> for Outcome {
    fn from(error: Error) -> Self {
        let (message, remedy) = (error.problem(), error.remedy());
        let outcome = match error.blame() {
            Blame::Guest => Self::new(Verdict::Ended(Report::from(error).status), message),
            blame => Self::error(blame, message),
        };
        outcome.advised(remedy)
    }
}

impl Verdict {
    pub const ERROR: Self = Self::Ended(Status::Error);

    pub fn is_failure(self) -> bool {
        !matches!(self, Self::Passed | Self::Skipped | Self::NotRun)
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let name = serde_json::to_value(self).map_err(|_| fmt::Error)?;
        out.pad(name.as_str().unwrap_or_default())
    }
}

impl Visibility {
    /// As an annotation spells it. What cannot be understood is hidden.
    pub(crate) fn named(name: &str) -> Self {
        match name.trim().to_ascii_lowercase().replace('-', "_").as_str() {
            "" | "visible" => Self::Visible,
            "after_due_date" => Self::AfterDueDate,
            "after_published" => Self::AfterPublished,
            _ => Self::Hidden,
        }
    }
}

fn is_zero(points: &f64) -> bool {
    *points == 0.0
}

#[cfg(test)]
mod tests {
    use super::*;

    fn concluded(tests: impl IntoIterator<Item = Test>) -> Graded {
        let mut graded = Graded::new(String::new(), Vec::new());
        graded.tests.extend(tests);
        graded.conclude();
        graded
    }

    fn test(outcome: Outcome) -> Test {
        let mut test = Test::new("secret".into(), String::new());
        test.settle(outcome);
        test
    }

    #[test]
    fn one_error_leaves_no_score_even_in_the_students_view() {
        let broken = test(Error::Usage("no such library".into()).into());
        let hidden = Test { visibility: Visibility::Hidden, ..broken };
        let graded = concluded([test(Outcome::new(Verdict::Passed, "")), hidden]);
        assert_eq!((graded.blame, graded.score), (Some(Blame::Caller), None));
        assert_eq!(graded.diagnosis.as_deref(), Some("secret: no such library"));
        let view = graded.into_student_view();
        assert!(view.is_error() && view.score.is_none() && view.tests[0].score.is_none());
        assert!(!serde_json::to_string(&view).unwrap().contains("library"));
    }

    #[test]
    fn a_group_earns_all_or_nothing_and_extra_credit_is_in_no_maximum() {
        let member = |verdict| Test { group: Some("g".into()), ..test(Outcome::new(verdict, "")) };
        let extra =
            |verdict| Test { max_score: 0.0, extra_credit: 0.5, ..test(Outcome::new(verdict, "")) };
        let graded =
            concluded([member(Verdict::Passed), member(Verdict::Failed), extra(Verdict::Passed)]);
        assert_eq!((graded.score, graded.max_score), (Some(0.5), 2.0));
        let graded = concluded([member(Verdict::Passed), extra(Verdict::Failed)]);
        assert_eq!((graded.score, graded.status), (Some(1.0), Verdict::Passed));
    }
}
