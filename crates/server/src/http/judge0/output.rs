//! Tells of a job in Judge0's words.

use axum::http::StatusCode;
use base64::Engine;
use serde_json::{Map, Value, json};
use skep_run::Status;

use super::input::{FLAGS, Fields};
use crate::http::body::BASE64;
use crate::http::{Caller, Failure, Reply};
use crate::jobs::{Record, timestamp};
use crate::task::Outcome;

pub const STATUSES: [&str; 14] = [
    "In Queue",
    "Processing",
    "Accepted",
    "Wrong Answer",
    "Time Limit Exceeded",
    "Compilation Error",
    "Runtime Error (SIGSEGV)",
    "Runtime Error (SIGXFSZ)",
    "Runtime Error (SIGFPE)",
    "Runtime Error (SIGABRT)",
    "Runtime Error (NZEC)",
    "Runtime Error (Other)",
    "Internal Error",
    "Exec Format Error",
];
const DEFAULT: &str = "stdout time memory stderr token compile_output message status";
const OTHERS: &str = "source_code language_id language stdin expected_output status_id created_at \
    finished_at exit_code exit_signal wall_time number_of_runs cpu_time_limit cpu_extra_time wall_time_limit \
    memory_limit stack_limit max_processes_and_or_threads max_file_size compiler_options \
    command_line_arguments callback_url additional_files";
pub const NOT_TEXT: &str =
    "some of this submission's fields are not UTF-8; ask with base64_encoded=true";

/// Which fields a client wants, and in what encoding.
pub struct View {
    fields: Vec<&'static str>,
    pub is_base64: bool,
}

impl View {
    pub fn of(caller: &Caller) -> Reply<Self> {
        let all = || DEFAULT.split(' ').chain(OTHERS.split(' ')).chain(FLAGS);
        let named = caller.parameter("fields").unwrap_or_default().split(',').map(str::trim);
        let named: Vec<_> = named.filter(|name| !name.is_empty()).collect();
        let unknown: Vec<_> = named
            .iter()
            .copied()
            .filter(|&name| name != "*" && all().all(|own| own != name))
            .collect();
        if !unknown.is_empty() {
            return Err(Failure::new(
                StatusCode::BAD_REQUEST,
                format!("invalid fields: [{}]", unknown.join(", ")),
            ));
        }
        let fields = match named.is_empty() {
            true => DEFAULT.split(' ').collect(),
            false => all().filter(|name| named.contains(name) || named.contains(&"*")).collect(),
        };
        Ok(Self { fields, is_base64: super::is_true(caller, "base64_encoded") })
    }

    /// `None` if a field cannot be given as text.
    pub fn show(&self, record: &Record) -> Option<Value> {
        let (task, fields) = (&record.submission.task, record.submission.judge0.as_ref()?);
        let (outcome, status) = (record.outcome.as_deref(), status(record, fields));
        let ran = outcome
            .map(|outcome| &outcome.report)
            .filter(|report| report.exit_code.or(report.signal).is_some());
        let seconds = |milliseconds: f64| format!("{:.3}", milliseconds / 1000.0);
        let field = |name: &str| match name {
            "source_code" => {
                self.text(fields.source.as_ref().and_then(|name| task.files.get(name)))
            }
            "stdin" => self.text(Some(&task.stdin)),
            "expected_output" => self.text(fields.expected_output.as_ref()),
            "stdout" => self.text(outcome.map(|outcome| &outcome.streams[0])),
            "stderr" => self.text(outcome.map(|outcome| &outcome.streams[1])),
            "compile_output" => self.text(outcome.and_then(compile_output)),
            "message" => self.text(outcome.and_then(|outcome| message(outcome, status))),
            _ => Some(match name {
                "token" => json!(record.id),
                "status" => json!({"id": status, "description": STATUSES[status - 1]}),
                "status_id" => json!(status),
                "time" => json!(ran.map(|report| seconds(report.cpu_ms))),
                "wall_time" => json!(ran.map(|report| seconds(report.wall_ms))),
                "memory" => json!(ran.map(|report| report.peak_memory_bytes >> 10)),
                "exit_code" => json!(ran.and_then(|report| report.exit_code)),
                "exit_signal" => json!(ran.and_then(|report| report.signal)),
                "created_at" => json!(timestamp(record.created)),
                "finished_at" => json!(record.finished.map(timestamp)),
                _ => fields.plain.get(name).cloned().unwrap_or_default(),
            }),
        };
        let shown = self.fields.iter().map(|&name| Some((name.to_owned(), field(name)?)));
        shown.collect::<Option<Map<_, _>>>().map(Value::Object)
    }

    /// Judge0 breaks its base64 into lines. Every decoder that takes those takes this too.
    fn text(&self, bytes: Option<impl AsRef<[u8]>>) -> Option<Value> {
        match bytes.as_ref().map_or(&[][..], AsRef::as_ref) {
            [] => Some(Value::Null),
            bytes if self.is_base64 => Some(BASE64.encode(bytes).into()),
            bytes => str::from_utf8(bytes).ok().map(Value::from),
        }
    }
}

/// The URL and the body of a submission's callback.
pub fn callback(record: &Record) -> Option<(String, String)> {
    let url = record.submission.judge0.as_ref()?.callback()?;
    Some((
        url.into(),
        View { fields: DEFAULT.split(' ').collect(), is_base64: true }.show(record)?.to_string(),
    ))
}

impl Fields {
    /// The number of Judge0's status for the submission that has these fields.
    pub fn status(&self, record: &Record) -> usize {
        status(record, self)
    }
}

fn status(record: &Record, fields: &Fields) -> usize {
    let Some(outcome) = &record.outcome else {
        return if record.started.is_some() { 2 } else { 1 };
    };
    let report = &outcome.report;
    // The extra time lets a program finish, so that its time is known. It is still too slow.
    let cpu_limit =
        fields.plain.get("cpu_time_limit").and_then(|text| text.as_str()?.parse::<f64>().ok());
    let is_slow = cpu_limit.is_some_and(|limit| limit > 0.0 && report.cpu_ms > limit * 1000.0);
    let is_expected = |expected: &[u8]| lines(expected).eq(lines(&outcome.streams[0]));
    match (report.status, report.signal) {
        _ if outcome.cancelled => 13,
        (Status::Error, _) => 13,
        (Status::TimeLimit | Status::CpuLimit, _) => 5,
        _ if is_slow => 5,
        (Status::Ok, _)
            if fields.expected_output.as_ref().is_none_or(|expected| is_expected(expected)) =>
        {
            3
        }
        (Status::Ok, _) => 4,
        (Status::CompileError | Status::Rejected, _) => 6,
        (Status::Signal, Some(11)) => 7,
        (Status::OutputLimit, _) => 8,
        (Status::Signal, Some(8)) => 9,
        (Status::Signal, Some(6)) => 10,
        (Status::Exit, _) | (Status::MemoryLimit, None) => 11,
        (Status::Signal | Status::MemoryLimit | Status::RuleViolation, _) => 12,
    }
}

/// Space at the end of a line, or of the whole, does not count.
fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.trim_ascii_end().split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii_end)
}

fn compile_output(outcome: &Outcome) -> Option<&String> {
    match outcome.report.status {
        Status::CompileError | Status::Rejected => outcome.report.message.as_ref(),
        _ => outcome.compilation.as_ref().map(|done| &done.messages),
    }
}

fn message(outcome: &Outcome, status: usize) -> Option<String> {
    let report = &outcome.report;
    match (status, report.exit_code) {
        (3 | 4 | 6, _) => None,
        (5, _) if report.status == Status::TimeLimit => {
            Some("Time limit exceeded (wall clock)".into())
        }
        (5, _) => Some("Time limit exceeded".into()),
        (_, Some(code)) if report.status == Status::Exit => {
            Some(format!("Exited with error status {code}"))
        }
        _ => report.message.clone(),
    }
}
