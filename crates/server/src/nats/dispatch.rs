//! The server's side: jobs out, results in.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use async_nats::Subscriber;
use futures_util::StreamExt;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use super::link::{Inbox, Link, Result};
use super::protocol::{CANCEL, HEARTBEAT, JOBS, PROGRESS, RESULTS, SILENCE, WORKERS};
use crate::error::Error;
use crate::format::decode_current;
use crate::format::v2::{Chunk, Heartbeat, JobMessage, Progress, ResultMessage};
use crate::jobs::{Job, Jobs};
use crate::log;
use crate::outcome::Outcome;

/// How many results are fetched and stored at once.
const COLLECTORS: usize = 4;
/// How long a worker has to answer a cancellation.
const CANCEL_TIME: Duration = Duration::from_secs(3);

#[derive(Clone)]
struct Dispatcher {
    jobs: Arc<Jobs>,
    link: Link,
    /// The jobs that are in NATS, each with the attempt whose output counts, once one has begun.
    sent: watch::Sender<HashMap<String, Option<u64>>>,
}

pub async fn dispatch(jobs: &Arc<Jobs>, link: Link) -> std::result::Result<(), Error> {
    if let Err(error) = link.move_streams_to_memory().await {
        log::failure("move NATS's streams from its disk to its memory", error);
    }
    let subscribe =
        async |subject| link.client.subscribe(subject).await.map_err(Error::doing("use NATS"));
    let (progress, heartbeats) = (
        subscribe(format!("{PROGRESS}.{}", jobs.store.id)).await?,
        subscribe(WORKERS.into()).await?,
    );
    let this = Dispatcher { jobs: jobs.clone(), link, sent: watch::Sender::default() };
    tokio::spawn(this.clone().receive_progress(progress));
    tokio::spawn(this.clone().count_workers(heartbeats));
    (0..COLLECTORS).for_each(|_| drop(tokio::spawn(this.clone().collect())));
    tokio::spawn(this.feed());
    Ok(())
}

impl Dispatcher {
    /// JetStream's order is first come, first served. So it is given only enough to keep the
    /// workers busy, and the other jobs wait here for their token's turn.
    async fn feed(self) {
        let mut sent = self.sent.subscribe();
        loop {
            let has_room = |sent: &HashMap<_, Option<u64>>| {
                let waiting = sent.values().filter(|attempt| attempt.is_none()).count();
                waiting <= self.jobs.slots.load(Ordering::Relaxed)
            };
            let _ = sent.wait_for(has_room).await;
            let job = self.jobs.take().await;
            self.sent.send_modify(|sent| _ = sent.insert(job.id.clone(), None));
            tokio::spawn(self.clone().await_result(job));
        }
    }

    async fn await_result(self, job: Arc<Job>) {
        tokio::select! {
            biased;
            () = job.finished() => {}
            () = job.cancelled() => self.cancel(&job).await,
            () = self.keep_published(&job) => {}
        }
        self.sent.send_modify(|sent| _ = sent.remove(&job.id));
    }

    /// A job that has started is ended by its worker, whose result has all that it printed and used.
    async fn cancel(&self, job: &Arc<Job>) {
        let finish = async {
            if job.record().started.is_some() {
                let _ = timeout(CANCEL_TIME, job.finished()).await;
            }
            self.jobs.finish(job, Outcome { streams: job.written(), ..Outcome::cancelled() }).await;
        };
        // If NATS is away, the job may yet start, and is stopped then.
        let call_off = async {
            let _ = self.link.withdraw(JOBS, &job.id).await;
            self.send_cancel(&job.id).await;
        };
        tokio::join!(finish, call_off);
    }

    async fn send_cancel(&self, id: &str) {
        self.link.tell(format!("{CANCEL}.{id}"), &()).await;
    }

    /// NATS loses its jobs and results when it is restarted.
    async fn keep_published(&self, job: &Job) {
        loop {
            let published =
                self.publish(job).await.inspect_err(|error| log::failure("queue a job", error));
            sleep(if published.is_ok() { SILENCE } else { HEARTBEAT }).await;
        }
    }

    async fn publish(&self, job: &Job) -> Result<()> {
        if self.link.last(JOBS, &job.id).await?.is_some() {
            return Ok(());
        }
        let message = JobMessage {
            server: self.jobs.store.id.clone(),
            job: job.id.clone(),
            task: (&*job.request).into(),
        };
        self.link.send(format!("{JOBS}.{}", job.id), &message).await
    }

    async fn collect(self) {
        let server = &self.jobs.store.id;
        let mut inbox = Inbox::new(&self.link, RESULTS, server, server);
        loop {
            let Some(message) = inbox.next().await else { continue };
            let collected = async {
                let read = self.link.read::<ResultMessage>(&message).await?;
                match read.and_then(|result| Ok((result.job, result.outcome.try_into()?))) {
                    Ok((id, outcome)) => {
                        if let Some(job) = self.jobs.unfinished(&id) {
                            self.jobs.finish(&job, outcome).await;
                        }
                    }
                    Err(why) => log::failure("read a worker's result", why),
                }
                self.link.acknowledge(&message).await
            };
            collected.await.unwrap_or_else(|error| log::failure("collect a result", error));
        }
    }

    async fn receive_progress(self, mut messages: Subscriber) {
        while let Some(message) = messages.next().await {
            let Ok(Progress { job, attempt, output }) = decode_current(&message.payload) else {
                continue;
            };
            let Some(job) = self.jobs.unfinished(&job) else {
                // NATS keeps no cancellation for a worker that was not yet listening.
                if output.is_none() {
                    self.send_cancel(&job).await;
                }
                continue;
            };
            match output {
                None => {
                    job.start();
                    self.sent.send_modify(|sent| {
                        sent.get_mut(&job.id).into_iter().for_each(|own| *own = Some(attempt))
                    });
                }
                Some(Chunk { stream, offset, bytes })
                    if self.sent.borrow().get(&job.id) == Some(&Some(attempt)) =>
                {
                    job.write(stream, Some(offset), &bytes);
                }
                Some(_) => {}
            }
        }
    }

    async fn count_workers(self, mut heartbeats: Subscriber) {
        let mut workers = HashMap::new();
        loop {
            match timeout(HEARTBEAT, heartbeats.next()).await {
                Ok(Some(message)) => workers.extend(
                    decode_current(&message.payload)
                        .map(|Heartbeat { worker, slots }| (worker, (slots, Instant::now()))),
                ),
                Ok(None) => return,
                Err(_) => {}
            }
            workers.retain(|_, (_, heard)| heard.elapsed() < SILENCE / 2);
            let slots = workers.values().map(|(slots, _)| slots).sum();
            self.sent.send_if_modified(|_| self.jobs.slots.swap(slots, Ordering::Relaxed) != slots);
        }
    }
}
