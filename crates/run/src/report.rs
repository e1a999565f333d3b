//! The supervisor's account of a job. A guest can exit with any code, so this is the authority.

use serde::{Deserialize, Serialize};
use skep_gate::{Denial, Objection, RuleSummary, Traffic};
use skep_jail::Exit;
use skep_keeper::{Limit, Outcome};
use skep_policy::Limits;
use skep_text::units::{show_duration, show_size};

use crate::Main;
use crate::error::{Blame, Error};
use crate::remedy::Remedy;

/// The server stores these, so a new field needs `#[serde(default)]`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub version: u32,
    pub status: Status,
    /// The guest's own, if it exited.
    pub exit_code: Option<u8>,
    pub signal: Option<u8>,
    /// How a Java guest's main method ended. This comes from inside the cell.
    pub main: Option<Main>,
    /// Whether every cell of the job was forked from a template.
    pub warm: bool,
    /// Why one was not.
    #[serde(default)]
    pub cold_reason: Option<String>,
    pub wall_ms: f64,
    pub cpu_ms: f64,
    /// The time spent compiling, which is in neither of the above.
    pub compile_ms: Option<f64>,
    pub peak_memory_bytes: u64,
    /// For how long skep was paused while the guest ran, if it noticed that.
    #[serde(default)]
    pub paused_ms: Option<f64>,
    pub enforced: Vec<String>,
    pub denials: Vec<Denial>,
    /// How many refusals there were beyond those in `denials`.
    pub denials_omitted: u64,
    /// How far each rule was enforced, and on whose word.
    pub rules: Vec<RuleSummary>,
    /// The first violation of each rule, whether it was refused or only reported.
    pub violations: Vec<Objection>,
    /// The bytes exchanged with each host.
    pub network: Vec<Traffic>,
    /// Why the status is what it is, unless that was the guest's own choice.
    pub message: Option<String>,
    /// The limit that the guest reached.
    #[serde(default)]
    pub limit: Option<Limit>,
    /// What the caller can do about the message.
    #[serde(default)]
    pub remedy: Option<Remedy>,
    /// What else the user should know, such as that files were discarded.
    pub notes: Vec<String>,
    #[serde(default)]
    blame: Blame,
    #[serde(skip)]
    is_not_found: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Ok,
    Exit,
    Signal,
    TimeLimit,
    CpuLimit,
    MemoryLimit,
    OutputLimit,
    CompileError,
    Rejected,
    RuleViolation,
    Error,
}

impl Report {
    pub const VERSION: u32 = 1;

    /// The code that `skep run` exits with.
    pub fn process_exit_code(&self) -> u8 {
        match self.status {
            Status::Ok => 0,
            // It is 0 only if `main` was required to return.
            Status::Exit => self.exit_code.unwrap_or(1).max(1),
            Status::TimeLimit | Status::CpuLimit => 124,
            Status::Error if self.is_not_found => 127,
            Status::Error => 125,
            Status::CompileError | Status::Rejected | Status::RuleViolation => 126,
            Status::Signal => 128 + self.signal.unwrap_or(9),
            Status::MemoryLimit | Status::OutputLimit => 137,
        }
    }

    pub fn blame(&self) -> Blame {
        match self.status {
            // A report of the first version does not say.
            Status::Error if self.blame == Blame::Guest => Blame::Skep,
            _ => self.blame,
        }
    }

    /// Where the code is a stranger's, its lack of a main class is no fault of skep's or its caller's.
    pub fn blame_missing_main_on_guest(&mut self) {
        if self.status == Status::Error && self.is_not_found {
            (self.status, self.blame) = (Status::Rejected, Blame::Guest);
        }
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("a report is plain data")
    }

    pub(crate) fn of(outcome: &Outcome, limits: &Limits) -> Self {
        let (status, exit_code, signal) = match outcome.ending.exit {
            Exit::Code(0) => (Status::Ok, Some(0), None),
            Exit::Code(code) => (Status::Exit, Some(code), None),
            Exit::Signal(signal) => (Status::Signal, None, Some(signal)),
        };
        let mut report = Self {
            exit_code,
            signal,
            wall_ms: milliseconds(outcome.wall),
            cpu_ms: milliseconds(outcome.ending.usage.cpu),
            peak_memory_bytes: outcome.ending.usage.peak_memory,
            paused_ms: (!outcome.paused.is_zero()).then(|| milliseconds(outcome.paused)),
            message: signal.map(|signal| format!("the guest was ended by signal {signal}")),
            ..Self::new(status)
        };
        // The kernel's answer to a file that reaches the disk limit.
        const SIGXFSZ: u8 = 25;
        if let Some(limit) =
            outcome.ending.limit.or((signal == Some(SIGXFSZ)).then_some(Limit::Disk))
        {
            report.exceed(limit, limits);
        }
        report
    }

    pub fn exceed(&mut self, limit: Limit, limits: &Limits) {
        let status = match limit {
            Limit::Time => Status::TimeLimit,
            Limit::Cpu => Status::CpuLimit,
            Limit::Memory => Status::MemoryLimit,
            Limit::Disk | Limit::Output => Status::OutputLimit,
        };
        self.fail(status, format!("the guest reached its {}", describe(limit, limits)));
        (self.limit, self.remedy) = (Some(limit), Some(Remedy::RaiseLimit { limit }));
    }

    /// The status `error` is laid to skep, and any other to the guest.
    pub fn fail(&mut self, status: Status, message: String) {
        self.blame = if status == Status::Error { Blame::Skep } else { Blame::Guest };
        (self.status, self.message, self.limit, self.remedy) = (status, Some(message), None, None);
    }

    /// Takes the error's status, message, remedy and blame, and keeps what was measured.
    pub fn fail_with(&mut self, error: Error) {
        let failed = Self::from(error);
        (self.status, self.message, self.limit) = (failed.status, failed.message, None);
        (self.remedy, self.blame) = (failed.remedy, failed.blame);
    }

    /// The message with its remedy, in the words of the command line.
    pub fn advice(&self) -> Option<String> {
        Some(Remedy::after(self.message.as_ref()?, self.remedy))
    }

    /// A report with nothing measured.
    pub fn new(status: Status) -> Self {
        Self {
            version: Self::VERSION,
            status,
            exit_code: None,
            signal: None,
            main: None,
            warm: false,
            cold_reason: None,
            paused_ms: None,
            wall_ms: 0.0,
            cpu_ms: 0.0,
            compile_ms: None,
            peak_memory_bytes: 0,
            enforced: Vec::new(),
            denials: Vec::new(),
            denials_omitted: 0,
            rules: Vec::new(),
            violations: Vec::new(),
            network: Vec::new(),
            message: None,
            notes: Vec::new(),
            limit: None,
            remedy: None,
            blame: Blame::Guest,
            is_not_found: false,
        }
    }
}

/// The report of a job whose guest did not run.
impl From<Error> for Report {
    fn from(error: Error) -> Self {
        let status = match error {
            Error::Advised(error, remedy) => {
                return Self { remedy: Some(remedy), ..Self::from(*error) };
            }
            Error::Compile(_) | Error::Encoding { .. } => Status::CompileError,
            Error::Rejected(_) => Status::Rejected,
            Error::Interrupted(_) => Status::Signal,
            Error::Usage(_) | Error::Unmet(..) | Error::NotFound(_) | Error::Failed(_) => {
                Status::Error
            }
        };
        let signal = if let Error::Interrupted(signal) = error { Some(signal) } else { None };
        Self {
            signal,
            message: Some(error.problem()),
            remedy: error.remedy(),
            blame: error.blame(),
            is_not_found: matches!(error, Error::NotFound(_)),
            ..Self::new(status)
        }
    }
}

/// A limit with its amount, such as "time limit of 2s".
pub(crate) fn describe(limit: Limit, limits: &Limits) -> String {
    let time = |limit: Option<_>| limit.map(show_duration).unwrap_or_default();
    let (what, amount) = match limit {
        Limit::Time => ("time", time(limits.time)),
        Limit::Cpu => ("CPU", time(limits.cpu)),
        Limit::Memory => ("memory", show_size(limits.memory())),
        Limit::Disk => ("disk", show_size(limits.disk())),
        Limit::Output => ("output", show_size(limits.output.unwrap_or(0))),
    };
    format!("{what} limit of {amount}")
}

/// A duration as reports give it.
pub fn milliseconds(duration: std::time::Duration) -> f64 {
    duration.as_micros() as f64 / 1000.0
}
