//! What the server knows of a job: what was asked, when, and how it ended.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Map, Value};
use skep_run::Request;

use crate::clock::{Millis, now};
use crate::outcome::Outcome;

const NAME_CHARS: usize = 200;

/// What a client asked for.
pub struct Submission {
    pub request: Arc<Request>,
    /// Present if it came through Judge0's API.
    pub judge0: Option<Judge0Fields>,
    /// Nobody could ask for it later, so it is not stored.
    pub is_transient: bool,
}

/// What a Judge0 submission has besides its request.
#[derive(Clone, Default)]
pub struct Judge0Fields {
    /// The inputs that are given back as they came, with the defaults filled in.
    pub plain: Map<String, Value>,
    /// Which of the request's files is the source code.
    pub source: Option<String>,
    pub expected_output: Option<Vec<u8>>,
}

/// A job at one moment.
#[derive(Clone)]
pub struct Record {
    pub id: String,
    pub submission: Arc<Submission>,
    /// Its size as stored.
    pub bytes: usize,
    pub created: Millis,
    pub started: Option<Millis>,
    pub finished: Option<Millis>,
    pub outcome: Option<Arc<Outcome>>,
    /// The store could not read it, so its submission is empty and its outcome is an error.
    pub is_set_aside: bool,
}

impl Submission {
    pub fn callback(&self) -> Option<&str> {
        self.judge0.as_ref()?.plain.get("callback_url")?.as_str()
    }

    /// What a list of jobs calls it: the client's own id, or the file that it starts from.
    pub fn name(&self) -> String {
        let Request { id, entry, main, files, language, .. } = &*self.request;
        let id =
            id.as_ref().map(|json| serde_json::from_str(json).unwrap_or_else(|_| json.clone()));
        let source = self.judge0.as_ref().and_then(|fields| fields.source.as_ref());
        let names = [id.as_ref(), entry.as_ref(), source, main.as_ref(), files.keys().next()];
        let name = names.into_iter().flatten().next().unwrap_or(language);
        name.chars().take(NAME_CHARS).collect()
    }
}

impl Record {
    pub fn new(id: String, submission: Arc<Submission>, bytes: usize) -> Self {
        let (started, finished, outcome) = (None, None, None);
        Self {
            id,
            submission,
            bytes,
            created: now(),
            started,
            finished,
            outcome,
            is_set_aside: false,
        }
    }

    /// How long a finished job waited, and how long it ran.
    pub fn durations(&self) -> (Duration, Duration) {
        let finished = self.finished.unwrap_or(self.created);
        let began = self.started.unwrap_or(finished);
        let since = |earlier, later: Millis| Duration::from_millis(later.saturating_sub(earlier));
        (since(self.created, began), since(began, finished))
    }

    pub fn state(&self) -> &'static str {
        match (&self.outcome, self.started) {
            (Some(outcome), _) if outcome.cancelled => "cancelled",
            (Some(_), _) => "done",
            (None, Some(_)) => "running",
            (None, None) => "queued",
        }
    }
}
