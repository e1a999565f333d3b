//! A job as it is stored and sent to workers, whichever API it came through, and its outcome.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use serde_json::{Map, Value};
use skep_run::{Report, Status};

use crate::limits;

/// The first byte of all that [`encode`] writes.
const VERSION: u8 = 1;

/// Contents by relative path.
pub type Files = BTreeMap<String, ByteBuf>;

#[derive(Default, Serialize, Deserialize)]
pub struct Task {
    /// The name of the token. Nothing is shared between the tasks of two owners.
    pub owner: String,
    pub kind: Kind,
    pub language: String,
    pub files: Files,
    /// The Java source to start from. Others are then compiled only if they are mentioned.
    pub entry: Option<String>,
    pub main: Option<String>,
    pub args: Vec<String>,
    pub stdin: ByteBuf,
    pub limits: Wanted,
    pub jvm_options: Vec<String>,
    pub compiler_options: Vec<String>,
    /// The files and folders to bring back from the work directory.
    pub collect: Vec<String>,
    pub merge_streams: bool,
    pub require_return: bool,
    pub timeline: bool,
    /// Give up the hosts that the operator's policy grants.
    pub without_network: bool,
    /// How many more times to run it, for an average.
    pub repeats: u32,
}

#[derive(Default, Serialize, Deserialize)]
pub enum Kind {
    #[default]
    Run,
    Check,
    /// Run these JUnit tests on the files.
    Tests(Files),
    Cases(Vec<Case>),
}

#[derive(Serialize, Deserialize)]
pub struct Case {
    pub name: String,
    pub stdin: ByteBuf,
    pub expected: ByteBuf,
}

/// The limits that a request asks for. Each is still held to the ceiling of the machine that runs it.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Wanted {
    pub time: Option<Duration>,
    pub cpu: Option<Duration>,
    pub compile_time: Option<Duration>,
    pub memory: Option<u64>,
    pub disk: Option<u64>,
    pub output: Option<u64>,
    pub threads: Option<u32>,
    pub stack: Option<u64>,
    pub file_size: Option<u64>,
}

#[derive(Serialize, Deserialize)]
pub struct Outcome {
    #[serde(with = "as_json")]
    pub report: Report,
    pub compilation: Option<Compilation>,
    /// Standard output, then standard error.
    pub streams: [ByteBuf; 2],
    pub files: Files,
    /// What only some jobs have: `timeline`, `tests` or `check`.
    #[serde(with = "as_json")]
    pub details: Map<String, Value>,
    pub cancelled: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Compilation {
    pub messages: String,
    pub took: Duration,
    pub timed_out: bool,
    pub was_cached: bool,
}

impl Task {
    /// Refuses paths and words that no cell could be given.
    pub fn check_shape(&self) -> Result<(), String> {
        check_files(&self.files)?;
        if let Kind::Tests(tests) = &self.kind {
            check_files(tests)?;
        }
        let lists = [&self.args, &self.jvm_options, &self.compiler_options, &self.collect];
        for words in lists.map(Vec::as_slice).into_iter().chain([self.main.as_slice()]) {
            let bytes: usize = words.iter().map(String::len).sum();
            if words.len() > limits::WORDS || bytes > limits::WORD_BYTES {
                let (words, size) = (limits::WORDS, limits::WORD_BYTES >> 10);
                return Err(format!("a list is limited to {words} words, and {size} KiB in all"));
            }
            if words.iter().any(|word| word.contains('\0')) {
                return Err("an argument, option or path cannot hold a NUL character".into());
            }
        }
        Ok(())
    }
}

/// A path as a key of [`Files`]: without `./`, and with the slashes that Windows turns round.
pub fn tidy_path(path: &str) -> Result<String, String> {
    let steps: Vec<_> = path.split(['/', '\\']).filter(|step| !matches!(*step, "" | ".")).collect();
    let is_odd = |step: &&str| *step == ".." || step.len() > 255 || step.contains('\0');
    if path.starts_with(['/', '\\']) || path.len() > limits::PATH_BYTES || steps.iter().any(is_odd)
    {
        let shown: String = path.chars().take(100).collect();
        return Err(format!("{shown:?} is not a path beneath the work directory"));
    }
    Ok(steps.join("/"))
}

fn check_files(files: &Files) -> Result<(), String> {
    if files.len() > limits::FILES {
        return Err(format!("a job is limited to {} files", limits::FILES));
    }
    for path in files.keys() {
        if path.is_empty() || tidy_path(path)? != *path {
            return Err(format!("{path:?} does not name a file"));
        }
        let mut folders = path.match_indices('/').map(|(at, _)| &path[..at]);
        if let Some(folder) = folders.find(|folder| files.contains_key(*folder)) {
            return Err(format!("{folder:?} is both a file and a folder"));
        }
    }
    Ok(())
}

impl Kind {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Run => "run",
            Self::Check => "check",
            Self::Tests(_) | Self::Cases(_) => "test",
        }
    }
}

impl Outcome {
    pub fn cancelled() -> Self {
        let mut report = Report::from(skep_run::Error::Interrupted(9));
        report.message = Some("the job was cancelled".into());
        Self { cancelled: true, ..report.into() }
    }

    /// Keeps what the job printed, used and was refused.
    pub fn into_cancelled(mut self) -> Self {
        let Report { status, exit_code, signal, message, .. } = Self::cancelled().report;
        let report = &mut self.report;
        (report.status, report.exit_code, report.signal, report.message) =
            (status, exit_code, signal, message);
        Self { report: self.report, streams: self.streams, ..Self::cancelled() }
    }

    /// As the commands that test and check: code 0 if all is well, and 1 for findings.
    pub fn of_judgement(is_well: bool, name: &str, details: Value) -> Self {
        let mut outcome = Self::from(skep_run::Error::Failed(String::new()));
        let report = &mut outcome.report;
        report.status = if is_well { Status::Ok } else { Status::Exit };
        (report.exit_code, report.message) = (Some((!is_well).into()), None);
        outcome.details.insert(name.into(), details);
        outcome
    }

    /// The report's status as it is spelled, or `cancelled`.
    pub fn status(&self) -> String {
        let spelled = serde_json::to_value(self.report.status).unwrap_or_default();
        spelled.as_str().filter(|_| !self.cancelled).unwrap_or("cancelled").into()
    }
}

impl From<Report> for Outcome {
    fn from(report: Report) -> Self {
        Self {
            report,
            compilation: None,
            streams: Default::default(),
            files: Files::new(),
            details: Map::new(),
            cancelled: false,
        }
    }
}

impl From<skep_run::Error> for Outcome {
    fn from(error: skep_run::Error) -> Self {
        Report::from(error).into()
    }
}

pub fn encode(value: &impl Serialize) -> Vec<u8> {
    postcard::to_extend(value, vec![VERSION]).expect("plain data is written to memory")
}

/// For what is defined by its JSON, and may gain fields.
pub mod as_json {
    use serde::de::{DeserializeOwned, Error as _};
    use serde::ser::Error as _;
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub fn serialize<S: Serializer>(value: &impl Serialize, to: S) -> Result<S::Ok, S::Error> {
        serde_json::to_string(value).map_err(S::Error::custom)?.serialize(to)
    }

    pub fn deserialize<'d, T: DeserializeOwned, D: Deserializer<'d>>(
        from: D,
    ) -> Result<T, D::Error> {
        serde_json::from_str(&String::deserialize(from)?).map_err(D::Error::custom)
    }
}
