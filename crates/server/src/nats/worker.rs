//! A worker's side: one job at a time for each slot.

use std::sync::Arc;

use async_nats::jetstream::{AckKind, Message};
use futures_util::StreamExt;
use serde_json::json;
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::link::{Inbox, Link, Result};
use super::{CANCEL, JOBS, NEWS, News, Order, PULSE, Pulse, RESULTS, WORKERS};
use crate::execute::Executor;
use crate::task::Outcome;
use crate::{log, new_id, random};

/// A job that this many workers have taken and not finished may be what ends them.
const MOST_DELIVERIES: i64 = 10;

pub struct Worker {
    link: Link,
    slots: JoinSet<()>,
    is_draining: watch::Sender<bool>,
}

impl Worker {
    pub fn start(link: Link, executor: Arc<Executor>, slots: usize) -> Self {
        let (is_draining, pulse) = (watch::Sender::new(false), Pulse { worker: new_id(), slots });
        log::info("working", json!({"worker": pulse.worker, "slots": slots}));
        let (teller, draining) = (link.clone(), is_draining.subscribe());
        tokio::spawn(async move {
            while !*draining.borrow() {
                teller.tell(WORKERS.into(), &pulse).await;
                sleep(PULSE).await;
            }
        });
        let slot = |_| take_jobs(link.clone(), executor.clone(), is_draining.subscribe());
        Self { slots: (0..slots).map(slot).collect(), link, is_draining }
    }

    pub async fn drain(self) {
        self.is_draining.send_replace(true);
        self.slots.join_all().await;
        // The last acknowledgements are still in the client's buffer.
        let _ = timeout(PULSE, self.link.client.flush()).await;
    }
}

async fn take_jobs(link: Link, executor: Arc<Executor>, is_draining: watch::Receiver<bool>) {
    let mut inbox = Inbox::new(&link, JOBS, "*", "workers");
    while !*is_draining.borrow() {
        let Some(message) = inbox.next().await else { continue };
        let hold = async {
            loop {
                sleep(PULSE).await;
                let _ = timeout(PULSE, message.ack_with(AckKind::Progress)).await;
            }
        };
        tokio::select! {
            done = carry_out(&link, &executor, &message) => {
                done.unwrap_or_else(|error| log::failure("finish a job, which will run again", error));
            }
            () = hold => {}
        }
    }
}

async fn carry_out(link: &Link, executor: &Arc<Executor>, message: &Message) -> Result<()> {
    let order: Order = match link.read(message).await? {
        Ok(order) => order,
        // Its server publishes it again, perhaps for a worker that can read it.
        Err(why) => {
            log::failure("read a job", why);
            return link.acknowledge(message).await;
        }
    };
    let outcome = match message.info()?.delivered {
        ..=MOST_DELIVERIES => run(link, executor, &order).await?,
        _ => skep_run::Error::Failed(format!(
            "{MOST_DELIVERIES} workers took this job, and were lost"
        ))
        .into(),
    };
    link.send(format!("{RESULTS}.{}", order.server), &(&order.job, &outcome)).await?;
    log::info(
        "job",
        json!({"id": order.job, "token": order.task.owner, "status": outcome.status()}),
    );
    link.acknowledge(message).await
}

async fn run(link: &Link, executor: &Arc<Executor>, order: &Order) -> Result<Outcome> {
    let mut cancellations = link.client.subscribe(format!("{CANCEL}.{}", order.job)).await?;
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
        link.tell(
            format!("{NEWS}.{}", order.server),
            &News { job: order.job.clone(), attempt, output },
        )
        .await;
    };
    let relay = async {
        let (mut offsets, size) = ([0; 2], link.part_size());
        while let Some((stream, bytes)) = unsent.recv().await {
            for part in bytes.chunks(size) {
                tell(Some((stream, offsets[stream], part.to_vec().into()))).await;
                offsets[stream] += part.len();
            }
        }
        std::future::pending().await
    };
    tell(None).await;
    // What has not been relayed when the job ends is in its result.
    tokio::select! {
        outcome = executor.run(order.task.clone(), tap, cancelled) => Ok(outcome),
        never = relay => never,
    }
}
