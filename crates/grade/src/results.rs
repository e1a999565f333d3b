//! What the supervisor concludes about a submission.

use std::fmt;

use serde::{Deserialize, Serialize};

use skep_run::{Denial, Error, Report, Status};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Graded {
    pub path: String,
    /// `passed` if no test failed, or what kept the submission from being tested, or `failed`.
    pub status: Verdict,
    /// The submission's own compile errors, or why it was refused.
    pub message: Option<String>,
    pub score: f64,
    pub max_score: f64,
    pub tests: Vec<Test>,
    /// Such as which files were left out.
    pub notes: Vec<String>,
    /// Whether every cell was forked from a template.
    pub warm: bool,
    pub wall_ms: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Test {
    /// `pkg.SumTest.adds`, `pkg.SumTest.each(int)[2]`, or a case's path without its extension.
    pub name: String,
    pub status: Verdict,
    pub message: Option<String>,
    /// The test's class, or the case's folder.
    pub class: String,
    /// Its display name, or the name in its `@GradedTest`.
    pub title: Option<String>,
    /// The number in its `@GradedTest`.
    pub number: Option<String>,
    pub tags: Vec<String>,
    pub visibility: Visibility,
    pub score: f64,
    pub max_score: f64,
    pub wall_ms: f64,
    /// The stack trace of its failure, without JUnit's frames.
    pub trace: Option<String>,
    /// The start of what it printed.
    pub output: String,
    /// What its cell was refused, if it did not pass.
    pub denials: Vec<Denial>,
    /// For staff alone: what a validator that failed had to say.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub diagnosis: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Passed,
    Failed,
    Skipped,
    /// The status of the report that ended it.
    #[serde(untagged)]
    Ended(Status),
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

    /// How many tests have a verdict that is `wanted`.
    pub fn count(&self, wanted: impl Fn(Verdict) -> bool) -> usize {
        self.tests.iter().filter(|test| wanted(test.status)).count()
    }

    /// Removes the hidden tests, and all that depends on how they went.
    pub fn into_student_view(mut self) -> Self {
        let all = self.tests.len();
        self.tests.retain(|test| test.visibility == Visibility::Visible);
        self.tests.iter_mut().for_each(|test| test.diagnosis = None);
        if self.tests.len() < all {
            self.notes.push("hidden tests are not shown, and are not in this score".into());
            self.wall_ms = self.tests.iter().fold(0.0, |sum, test| sum + test.wall_ms);
        }
        if self.status == Verdict::Failed {
            self.status = Verdict::Passed;
        }
        self.conclude();
        self
    }

    pub(super) fn new(path: String, notes: Vec<String>) -> Self {
        let (status, tests) = (Verdict::Passed, Vec::new());
        let (score, max_score, wall_ms) = Default::default();
        Self { path, status, message: None, score, max_score, tests, notes, warm: true, wall_ms }
    }

    /// Records what kept the submission, or a part of it, from being tested.
    pub(super) fn fail(&mut self, error: Error) {
        let report = Report::from(error);
        (self.status, self.message) = (Verdict::Ended(report.status), report.message);
    }

    pub(super) fn conclude(&mut self) {
        let total = |of: fn(&Test) -> f64| {
            // Thirds of a point must add up to a whole one.
            (self.tests.iter().fold(0.0, |sum, test| sum + of(test)) * 1e6).round() / 1e6
        };
        (self.score, self.max_score) = (total(|test| test.score), total(|test| test.max_score));
        if self.passed() && self.count(Verdict::is_failure) > 0 {
            self.status = Verdict::Failed;
        }
    }

    /// Roughly, in bytes.
    pub(crate) fn size(&self) -> usize {
        self.tests.iter().map(Test::size).sum()
    }
}

impl Test {
    pub(super) fn new(name: String, class: String) -> Self {
        Self {
            name,
            status: Verdict::Ended(Status::Error),
            message: None,
            class,
            title: None,
            number: None,
            tags: Vec::new(),
            visibility: Visibility::Visible,
            score: 0.0,
            max_score: 1.0,
            wall_ms: 0.0,
            trace: None,
            output: String::new(),
            denials: Vec::new(),
            diagnosis: None,
        }
    }

    pub(super) fn settle(&mut self, status: Verdict, message: Option<String>) {
        (self.status, self.message) = (status, message.filter(|text| !text.is_empty()));
        self.score = if status == Verdict::Passed { self.max_score } else { 0.0 };
    }

    pub(super) fn size(&self) -> usize {
        let texts = [&self.message, &self.trace, &self.title].into_iter().flatten();
        size_of::<Self>() + texts.chain([&self.name, &self.output]).map(String::len).sum::<usize>()
    }
}

impl Verdict {
    pub fn is_failure(self) -> bool {
        !matches!(self, Self::Passed | Self::Skipped)
    }

    /// The verdict and message for a test whose cell ended beneath it.
    pub(super) fn of_report(report: &Report) -> (Self, String) {
        let (status, message) = match (&report.message, report.status) {
            (None, Status::Ok | Status::Exit) => {
                let code = report.exit_code.unwrap_or_default();
                (Status::Exit, format!("the program exited with code {code}"))
            }
            // The advice to raise a limit is not for a student.
            (message, status) => {
                let message = message.as_deref().unwrap_or_default();
                (status, message.split("\nraise it").next().unwrap_or_default().into())
            }
        };
        (Self::Ended(status), message.replacen("the guest", "the test", 1))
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
    pub(super) fn named(name: &str) -> Self {
        match name.trim().to_ascii_lowercase().replace('-', "_").as_str() {
            "" | "visible" => Self::Visible,
            "after_due_date" => Self::AfterDueDate,
            "after_published" => Self::AfterPublished,
            _ => Self::Hidden,
        }
    }
}
