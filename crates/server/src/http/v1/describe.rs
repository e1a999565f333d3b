//! A job as this API shows it.

use base64::Engine;
use serde_json::{Value, json};
use skep_run::request::content;

use crate::clock::timestamp;
use crate::http::body::BASE64;
use crate::record::Record;

pub fn describe(record: &Record) -> Value {
    let request = &record.submission.request;
    let mut job = json!({
        "id": record.id, "name": record.submission.name(), "kind": request.kind.name(), "language": request.language,
        "state": record.state(), "created_at": timestamp(record.created), "started_at": record.started.map(timestamp),
        "finished_at": record.finished.map(timestamp),
    });
    let Some(outcome) = &record.outcome else { return job };
    job["report"] = json!(outcome.report);
    job["compiler_output"] = json!(outcome.compilation.as_ref().map(|done| &done.messages));
    for (name, bytes) in ["stdout", "stderr"].into_iter().zip(&outcome.streams) {
        job[name] = String::from_utf8_lossy(bytes).into();
        if str::from_utf8(bytes).is_err() {
            job[format!("{name}_base64")] = BASE64.encode(bytes).into();
        }
    }
    job["files"] = outcome.files.iter().map(|(path, bytes)| (path, content(bytes))).collect();
    outcome.details.iter().for_each(|(name, value)| job[name] = value.clone());
    job
}
