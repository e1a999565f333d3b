//! What the server knows of a job: what was asked, when, and how it ended.

use std::sync::Arc;
use std::time::Duration;

use serde_bytes::ByteBuf;
use serde_json::{Map, Value};

use crate::clock::{Millis, now};
use crate::task::{Outcome, Task};

/// What a client asked for.
pub struct Submission {
    pub task: Arc<Task>,
    /// Present if it came through Judge0's API.
    pub judge0: Option<Judge0Fields>,
    /// Nobody could ask for it later, so it is not stored.
    pub is_transient: bool,
}

/// What a Judge0 submission has besides its task.
#[derive(Clone, Default)]
pub struct Judge0Fields {
    /// The inputs that are given back as they came, with the defaults filled in.
    pub plain: Map<String, Value>,
    /// Which of the task's files is the source code.
    pub source: Option<String>,
    pub expected_output: Option<ByteBuf>,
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

    /// What a list of jobs calls it: the file that it starts from, or else its first file.
    pub fn name(&self) -> &str {
        let Task { entry, main, files, language, .. } = &*self.task;
        let source = self.judge0.as_ref().and_then(|fields| fields.source.as_ref());
        entry.as_ref().or(source).or(main.as_ref()).or(files.keys().next()).unwrap_or(language)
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
