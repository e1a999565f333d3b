//! Tells of a job in Judge0's words.

use axum::http::StatusCode;
use base64::Engine;
use serde_json::{Map, Value, json};
use skep_run::Status;

use super::input::INPUTS;
use super::parameters::Parameters;
use crate::clock::timestamp;
use crate::http::body::BASE64;
use crate::http::reply::{Failure, Reply};
use crate::outcome::Outcome;
use crate::record::Record;
use crate::verdict::{STATUSES, status};

const DEFAULT: &str = "stdout time memory stderr token compile_output message status";
const OTHERS: &str = "language status_id created_at finished_at exit_code exit_signal wall_time";
pub const NOT_TEXT: &str =
    "some of this submission's fields are not UTF-8; ask with base64_encoded=true";

/// Which fields a client wants, and in what encoding.
pub struct View {
    fields: Vec<&'static str>,
    pub is_base64: bool,
}

impl View {
    pub fn of(parameters: &Parameters) -> Reply<Self> {
        let all = || DEFAULT.split(' ').chain(OTHERS.split(' ')).chain(INPUTS.split(' '));
        let named = parameters.fields.split(',').map(str::trim);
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
        Ok(Self { fields, is_base64: parameters.is_base64 })
    }

    /// `None` if a field cannot be given as text.
    pub fn show(&self, record: &Record) -> Option<Value> {
        let (request, fields) = (&record.submission.request, record.submission.judge0.as_ref()?);
        let (outcome, status) = (record.outcome.as_deref(), status(record, fields));
        let ran = outcome.map(|outcome| &outcome.report).filter(|report| report.wall_ms > 0.0);
        let seconds = |milliseconds: f64| format!("{:.3}", milliseconds / 1000.0);
        let field = |name: &str| match name {
            "source_code" => {
                self.text(fields.source.as_ref().and_then(|name| request.files.get(name)))
            }
            "stdin" => self.text(Some(&request.stdin)),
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
    let url = record.submission.callback()?;
    Some((
        url.into(),
        View { fields: DEFAULT.split(' ').collect(), is_base64: true }.show(record)?.to_string(),
    ))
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
