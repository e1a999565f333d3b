//! One submission's results in a contest, as its groups ask for them.

use std::fmt;
use std::ops::Range;

use serde::Deserialize;
use skep_run::{Blame, Status};

use crate::cases::{CaseResult, Score, Session};
use crate::results::{GroupResult, Outcome, Verdict};

/// A contest's verdicts, from the best to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
pub enum Code {
    #[serde(rename = "AC")]
    Accepted,
    #[serde(rename = "WA")]
    WrongAnswer,
    #[serde(rename = "OLE")]
    OutputLimit,
    #[serde(rename = "TLE")]
    TimeLimit,
    #[serde(rename = "RTE", alias = "MLE")]
    RunTimeError,
    #[serde(rename = "CE")]
    CompileError,
    #[serde(rename = "JE")]
    JudgeError,
}

/// The verdict and score of a case or a group.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Judged {
    pub code: Code,
    pub score: f64,
}

/// Why a submission gets no score.
pub enum JudgeError {
    /// A case's own result has the cause.
    InCase,
    Other(Outcome),
}

pub struct Scoreboard<'s> {
    session: &'s Session<'s>,
    /// For each case of the problem, if it has been run.
    pub results: Vec<Option<CaseResult>>,
    pub groups: Vec<GroupResult>,
}

impl Code {
    /// As on Kattis, to run out of memory is a run-time error.
    pub fn of(verdict: Verdict) -> Option<Self> {
        Some(match verdict {
            Verdict::Skipped | Verdict::NotRun => return None,
            Verdict::Passed => Self::Accepted,
            Verdict::Failed => Self::WrongAnswer,
            Verdict::Ended(Status::TimeLimit | Status::CpuLimit) => Self::TimeLimit,
            Verdict::Ended(Status::OutputLimit) => Self::OutputLimit,
            Verdict::Ended(Status::CompileError | Status::Rejected) => Self::CompileError,
            Verdict::Ended(Status::Error) => Self::JudgeError,
            Verdict::Ended(_) => Self::RunTimeError,
        })
    }

    pub fn named(name: &str) -> Option<Self> {
        serde_json::from_value(name.into()).ok()
    }
}

impl fmt::Display for Code {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.pad(["AC", "WA", "OLE", "TLE", "RTE", "CE", "JE"][*self as usize])
    }
}

impl<'s> Scoreboard<'s> {
    pub fn new(session: &'s Session<'s>, cases: usize) -> Self {
        Self { session, results: (0..cases).map(|_| None).collect(), groups: Vec::new() }
    }

    /// Runs cases, and gives each one's verdict and its validator's score, up to the first failure
    /// if `stops`. An error ends the judging.
    pub fn run(
        &mut self,
        cases: Range<usize>,
        stops: bool,
    ) -> Result<Vec<(Code, Option<Score>)>, JudgeError> {
        let mut found = Vec::new();
        for (at, result) in cases.clone().zip(self.session.run(cases, stops)) {
            found.extend(Code::of(result.test.status).map(|code| (code, result.score)));
            self.results[at] = Some(result);
        }
        if found.iter().any(|(code, _)| *code == Code::JudgeError) {
            Err(JudgeError::InCase)
        } else {
            Ok(found)
        }
    }

    pub fn add_group(&mut self, name: &str, verdict: String, score: Option<f64>, max: Option<f64>) {
        self.groups.push(GroupResult { name: name.into(), verdict, score, max_score: max });
    }
}

impl JudgeError {
    /// For what is wrong with the package, or with what its programs said.
    pub fn new(problem: String) -> Self {
        Self::Other(Outcome::error(Blame::Caller, problem))
    }
}

pub fn first_failure(codes: impl IntoIterator<Item = Code>) -> Code {
    codes.into_iter().find(|code| *code != Code::Accepted).unwrap_or(Code::Accepted)
}
