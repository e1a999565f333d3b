//! How a job ended, with all that it printed and left.

use serde_json::{Map, Value};
use skep_run::request::Ran;
use skep_run::{Compilation, Error, Files, Report, Status};

pub struct Outcome {
    pub report: Report,
    pub compilation: Option<Compilation>,
    /// Standard output, then standard error.
    pub streams: [Vec<u8>; 2],
    pub files: Files,
    /// What only some jobs have: `timeline`, `tests` or `check`.
    pub details: Map<String, Value>,
    pub cancelled: bool,
}

impl Outcome {
    pub fn cancelled() -> Self {
        Self::from(Report::new(Status::Signal)).into_cancelled()
    }

    /// Keeps what the job printed, used and was refused.
    pub fn into_cancelled(self) -> Self {
        let mut report = self.report;
        report.fail(Status::Signal, "the job was cancelled".into());
        (report.exit_code, report.signal) = (None, Some(9));
        Self { streams: self.streams, cancelled: true, ..report.into() }
    }

    /// As the commands that test and check: code 0 if all is well, and 1 for findings.
    pub fn of_findings(is_well: bool, name: &str, details: Value) -> Self {
        let mut outcome = Self::from(Report::new(if is_well { Status::Ok } else { Status::Exit }));
        outcome.report.exit_code = Some((!is_well).into());
        outcome.details.insert(name.into(), details);
        outcome
    }

    /// The report's status as it is spelled, or `cancelled`.
    pub fn status(&self) -> String {
        let spelled = serde_json::to_value(self.report.status).unwrap_or_default();
        spelled.as_str().filter(|_| !self.cancelled).unwrap_or("cancelled").into()
    }
}

impl From<Ran> for Outcome {
    fn from(Ran { report, compilation, streams, files, timeline }: Ran) -> Self {
        let details = timeline.map(|timeline| ("timeline".into(), timeline)).into_iter().collect();
        Self { report, compilation, streams, files, details, cancelled: false }
    }
}

impl From<Report> for Outcome {
    fn from(report: Report) -> Self {
        Ran::from(report).into()
    }
}

impl From<Error> for Outcome {
    fn from(error: Error) -> Self {
        Report::from(error).into()
    }
}
