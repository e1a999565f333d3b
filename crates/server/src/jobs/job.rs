//! One job, as clients follow it.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use skep_run::Request;
use tokio::sync::watch;

use crate::clock::now;
use crate::record::Record;

pub struct Job {
    pub id: String,
    pub request: Arc<Request>,
    /// Set by whoever brings the first outcome. Any later one is dropped.
    pub(super) is_settled: AtomicBool,
    pub(super) is_cancelled: watch::Sender<bool>,
    pub(super) record: watch::Sender<Record>,
    output: watch::Sender<Output>,
}

/// What the guest has written so far.
#[derive(Default)]
pub struct Output {
    /// It grows when the job starts again, and the streams with it.
    pub attempt: u32,
    pub streams: [Vec<u8>; 2],
}

impl Job {
    pub(super) fn new(record: Record) -> Arc<Self> {
        Arc::new(Self {
            id: record.id.clone(),
            request: record.submission.request.clone(),
            is_settled: record.outcome.is_some().into(),
            is_cancelled: watch::Sender::new(false),
            record: watch::Sender::new(record),
            output: watch::Sender::default(),
        })
    }

    pub fn record(&self) -> Record {
        self.record.borrow().clone()
    }

    pub fn follow(&self) -> (watch::Receiver<Record>, watch::Receiver<Output>) {
        (self.record.subscribe(), self.output.subscribe())
    }

    /// Waits until the job has started, or has ended without.
    pub async fn started(&self) {
        let is_under_way = |record: &Record| record.started.or(record.finished).is_some();
        let _ = self.record.subscribe().wait_for(is_under_way).await;
    }

    pub async fn finished(&self) {
        let _ = self.record.subscribe().wait_for(|record| record.outcome.is_some()).await;
    }

    /// The job once it has finished or, if that takes too long, as it then is.
    pub async fn wait(&self, patience: Duration) -> Record {
        if !patience.is_zero() {
            let _ = tokio::time::timeout(patience, self.finished()).await;
        }
        self.record()
    }

    pub async fn cancelled(&self) {
        let _ = self.is_cancelled.subscribe().wait_for(|&is_cancelled| is_cancelled).await;
    }

    pub fn start(&self) {
        self.output.send_modify(|output| {
            *output = Output { attempt: output.attempt + 1, ..Output::default() }
        });
        self.record.send_if_modified(|record| {
            let is_open = record.finished.is_none();
            record.started = is_open.then(now).or(record.started);
            is_open
        });
    }

    pub fn written(&self) -> [Vec<u8>; 2] {
        self.output.borrow().streams.clone()
    }

    /// Bytes that come with an offset are dropped unless they follow on from the last.
    pub fn write(&self, stream: usize, offset: Option<usize>, bytes: &[u8]) {
        self.output.send_if_modified(|output| match output.streams.get_mut(stream) {
            Some(stream) if offset.is_none_or(|offset| offset == stream.len()) => {
                stream.extend_from_slice(bytes);
                true
            }
            _ => false,
        });
    }
}
