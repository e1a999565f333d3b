//! A worker's side: one job at a time for each slot.

use std::sync::Arc;

use async_nats::jetstream::{AckKind, Message};
use futures_util::StreamExt;
use serde_json::json;
use skep_run::Request;
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::link::{Inbox, Link, Result};
use super::protocol::{CANCEL, HEARTBEAT, JOBS, PROGRESS, RESULTS, WORKERS};
use crate::crypto::{new_id, random};
use crate::format::v2::{Chunk, Heartbeat, JobMessage, Progress, ResultMessage};
use crate::log;
use crate::outcome::Outcome;
use crate::slots::Slots;

/// A job that this many workers have taken and not finished may be what ends them.
const MOST_DELIVERIES: i64 = 10;

pub struct Worker {
    link: Link,
    slots: JoinSet<()>,
    is_draining: watch::Sender<bool>,
}

impl Worker {
    pub fn start(link: Link, slots: Arc<Slots>) -> Self {
        let (is_draining, worker) = (watch::Sender::new(false), new_id());
        log::info("working", json!({"worker": worker, "slots": slots.count}));
        let (sender, own, draining) = (link.clone(), slots.clone(), is_draining.subscribe());
        tokio::spawn(async move {
            while !*draining.borrow() {
                let slots = if own.is_working() { own.count } else { 0 };
                sender.tell(WORKERS.into(), &Heartbeat { worker: worker.clone(), slots }).await;
                sleep(HEARTBEAT).await;
            }
        });
        let slot = |_| take_jobs(link.clone(), slots.clone(), is_draining.subscribe());
        Self { slots: (0..slots.count).map(slot).collect(), link, is_draining }
    }

    pub async fn drain(self) {
        self.is_draining.send_replace(true);
        self.slots.join_all().await;
        // The last acknowledgements are still in the client's buffer.
        let _ = timeout(HEARTBEAT, self.link.client.flush()).await;
    }
}

async fn take_jobs(link: Link, slots: Arc<Slots>, is_draining: watch::Receiver<bool>) {
    let mut inbox = Inbox::new(&link, JOBS, "*", "workers");
    while !*is_draining.borrow() {
        // A worker that fails every job at once would take most of them.
        if !slots.is_working() {
            sleep(HEARTBEAT).await;
            continue;
        }
        let Some(message) = inbox.next().await else { continue };
        let hold = async {
            loop {
                sleep(HEARTBEAT).await;
                let _ = timeout(HEARTBEAT, message.ack_with(AckKind::Progress)).await;
            }
        };
        tokio::select! {
            done = handle(&link, &slots, &message) => {
                done.unwrap_or_else(|error| log::failure("finish a job, which will run again", error));
            }
            () = hold => {}
        }
    }
}

async fn handle(link: &Link, slots: &Slots, message: &Message) -> Result<()> {
    let JobMessage { server, job, task } = match link.read(message).await? {
        Ok(read) => read,
        // Its server publishes it again, perhaps for a worker that can read it.
        Err(why) => {
            log::failure("read a job", why);
            return link.acknowledge(message).await;
        }
    };
    let request = Arc::new(Request::from(task));
    let outcome = match message.info()?.delivered {
        ..=MOST_DELIVERIES => run(link, slots, &server, &job, request.clone()).await?,
        _ => skep_run::Error::Failed(format!(
            "{MOST_DELIVERIES} workers took this job, and were lost"
        ))
        .into(),
    };
    let result = ResultMessage { job: job.clone(), outcome: (&outcome).into() };
    link.send(format!("{RESULTS}.{server}"), &result).await?;
    log::info("job", json!({"id": job, "token": request.owner, "status": outcome.status()}));
    link.acknowledge(message).await
}

async fn run(
    link: &Link,
    slots: &Slots,
    server: &str,
    job: &str,
    request: Arc<Request>,
) -> Result<Outcome> {
    let mut cancellations = link.client.subscribe(format!("{CANCEL}.{job}")).await?;
    let cancelled = async {
        if cancellations.next().await.is_none() {
            std::future::pending().await
        }
    };
    // The job's output limit bounds what this holds.
    let (written, mut unsent) = mpsc::unbounded_channel();
    let tap = Box::new(move |stream, bytes: &[u8]| drop(written.send((stream, bytes.to_vec()))));
    let attempt = u64::from_le_bytes(random());
    let tell = async |output| {
        link.tell(format!("{PROGRESS}.{server}"), &Progress { job: job.into(), attempt, output })
            .await;
    };
    let relay = async {
        let (mut offsets, size) = ([0; 2], link.part_size());
        while let Some((stream, bytes)) = unsent.recv().await {
            for part in bytes.chunks(size) {
                let (offset, bytes) = (offsets[stream], part.to_vec().into());
                tell(Some(Chunk { stream, offset, bytes })).await;
                offsets[stream] += part.len();
            }
        }
        std::future::pending().await
    };
    tell(None).await;
    // What has not been relayed when the job ends is in its result.
    tokio::select! {
        outcome = slots.run(request, tap, cancelled) => Ok(outcome),
        never = relay => never,
    }
}
