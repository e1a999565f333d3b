//! A job's output as it comes, in server-sent events.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use serde_json::{Value, json};
use tokio::sync::watch::Receiver;

use super::describe::describe;
use crate::jobs::{Job, Output};
use crate::record::Record;

/// Proxies close a connection that is silent for much longer.
const KEEP_ALIVE: Duration = Duration::from_secs(15);
const STREAMS: [&str; 2] = ["stdout", "stderr"];

/// A slow client holds back no guest: it has only its own place in the job's output.
struct Follower {
    /// It keeps the senders of both receivers alive.
    _job: Arc<Job>,
    record: Receiver<Record>,
    output: Receiver<Output>,
    attempt: u32,
    sent: [usize; 2],
}

pub fn stream(job: Arc<Job>) -> Body {
    let (mut record, output) = job.follow();
    record.mark_changed();
    let follower = Follower { _job: job, record, output, attempt: 0, sent: [0; 2] };
    Body::from_stream(futures_util::stream::unfold(Some(follower), async |follower| {
        let mut follower = follower?;
        tokio::select! {
            _ = follower.record.changed() => {}
            _ = follower.output.changed() => {}
            () = tokio::time::sleep(KEEP_ALIVE) => {}
        }
        let (text, is_over) = follower.next_events();
        Some((Ok::<_, Infallible>(text), (!is_over).then_some(follower)))
    }))
}

impl Follower {
    fn next_events(&mut self) -> (String, bool) {
        let (record, output) =
            (self.record.borrow_and_update().clone(), self.output.borrow_and_update());
        let mut text = String::new();
        let mut event =
            |name: &str, data: Value| text += &format!("event: {name}\ndata: {data}\n\n");
        let streams = match &record.outcome {
            Some(outcome) => outcome.streams.each_ref().map(|bytes| &bytes[..]),
            None => output.streams.each_ref().map(|bytes| &bytes[..]),
        };
        // The result may be another attempt's than the output so far.
        let is_restarted = output.attempt != self.attempt
            || record.outcome.is_some()
                && (0..2).any(|at| !streams[at].starts_with(&output.streams[at][..self.sent[at]]));
        if is_restarted {
            (self.attempt, self.sent) = (output.attempt, [0; 2]);
            event("start", json!({}));
        }
        for ((name, bytes), sent) in STREAMS.into_iter().zip(streams).zip(&mut self.sent) {
            let fresh = &bytes[*sent..];
            let fresh = if record.outcome.is_some() { fresh } else { whole_characters(fresh) };
            if !fresh.is_empty() {
                *sent += fresh.len();
                event(name, json!({"text": String::from_utf8_lossy(fresh)}));
            }
        }
        if record.outcome.is_some() {
            event("done", describe(&record));
        }
        (if text.is_empty() { ":\n\n".into() } else { text }, record.outcome.is_some())
    }
}

/// Leaves out a last character of which only the first bytes have come.
fn whole_characters(bytes: &[u8]) -> &[u8] {
    let tail = bytes.utf8_chunks().last().map_or(0, |chunk| chunk.invalid().len());
    &bytes[..bytes.len() - tail]
}
