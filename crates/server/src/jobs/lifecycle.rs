//! The life of a job: stored, queued, taken, and finished exactly once.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::json;
use skep_run::Request;
use tokio::sync::{Notify, mpsc, watch};

use super::job::Job;
use super::queue::{Full, Queue, Quota};
use crate::clock::{Millis, now};
use crate::crypto::new_id;
use crate::error::Error;
use crate::format::{encode, v2};
use crate::metrics::{Load, Metrics};
use crate::outcome::Outcome;
use crate::record::{Record, Submission};
use crate::store::Store;
use crate::sync::{blocking, lock};
use crate::{limits, log};

pub struct Jobs {
    pub store: Store,
    pub metrics: Metrics,
    pub capacity: usize,
    /// Of this machine, or of the workers that were heard from lately.
    pub slots: AtomicUsize,
    /// The owner and id of each job whose callback is due. It is taken by whoever sends them.
    pub callbacks: Mutex<Option<mpsc::UnboundedReceiver<(String, String)>>>,
    due: mpsc::UnboundedSender<(String, String)>,
    keep: Duration,
    /// Held from the check of a quota or a key until the jobs are queued.
    intake: Mutex<()>,
    queue: Mutex<Queue<Arc<Job>>>,
    unfinished: watch::Sender<HashMap<String, Arc<Job>>>,
    /// Results that the store could not take. They count as unfinished, so the queue bounds them.
    unstored: Mutex<Vec<Record>>,
    arrived: Notify,
    is_draining: AtomicBool,
    /// Set when the store refuses a job, and cleared by whoever reports that.
    pub insert_failed: AtomicBool,
    /// When a job last finished, or else when the server started.
    last_finish: AtomicU64,
}

pub enum SubmitError {
    Full(Full),
    Draining,
    KeyReused,
    Store(String),
}

impl Jobs {
    /// Queues again whatever the last server left unfinished.
    pub fn open(
        store: Store,
        quotas: HashMap<String, Quota>,
        capacity: usize,
        keep: Duration,
    ) -> Result<Arc<Self>, Error> {
        let unfinished = store.unfinished().map_err(Error::doing("read the stored jobs"))?;
        let owed = store.owed_callbacks().map_err(Error::doing("read the stored jobs"))?;
        let (due, callbacks) = mpsc::unbounded_channel();
        owed.into_iter().for_each(|job| drop(due.send(job)));
        let jobs = Arc::new(Self {
            store,
            metrics: Metrics::default(),
            capacity,
            slots: AtomicUsize::new(0),
            callbacks: Mutex::new(Some(callbacks)),
            due,
            keep,
            intake: Mutex::default(),
            queue: Mutex::new(Queue::new(quotas, capacity)),
            unfinished: watch::Sender::default(),
            unstored: Mutex::default(),
            arrived: Notify::new(),
            is_draining: AtomicBool::new(false),
            insert_failed: AtomicBool::new(false),
            last_finish: now().into(),
        });
        unfinished.into_iter().for_each(|record| drop(jobs.enqueue(record)));
        tokio::spawn(jobs.clone().tidy());
        Ok(jobs)
    }

    /// Accepts all of one owner's submissions, or none. With an idempotency key that was used
    /// for the same request before, it gives that job. It blocks.
    pub fn submit(
        &self,
        submissions: &[Arc<Submission>],
        key: Option<&str>,
    ) -> Result<Vec<Arc<Job>>, SubmitError> {
        let Some(owner) = submissions.first().map(|first| &first.request.owner) else {
            return Ok(Vec::new());
        };
        let new = |submission: &Arc<Submission>| {
            let encoded = encode(&v2::Submission::from(&**submission));
            (Record::new(new_id(), submission.clone(), encoded.len()), encoded)
        };
        let records: Vec<_> = submissions.iter().map(new).collect();

        let _intake = lock(&self.intake);
        let earlier = key.map(|key| self.by_key(&submissions[0].request, key));
        Ok(match earlier.transpose()?.flatten() {
            Some(earlier) => vec![earlier],
            None if self.is_draining() => return Err(SubmitError::Draining),
            None => {
                let bytes = records.iter().map(|(record, _)| record.bytes).sum();
                lock(&self.queue)
                    .admit(owner, records.len(), bytes, Instant::now())
                    .map_err(SubmitError::Full)?;
                if !submissions[0].is_transient {
                    let stored = self.store.insert(&records, key);
                    self.insert_failed.fetch_or(stored.is_err(), Ordering::Relaxed);
                    stored?;
                }
                records.into_iter().map(|(record, _)| self.enqueue(record)).collect()
            }
        })
    }

    /// Call this before a client is given only an id: the jobs so far are then on the disk.
    pub async fn acknowledge(self: Arc<Self>) -> Result<(), SubmitError> {
        blocking(move || self.store.sync())
            .await
            .map_err(|error| SubmitError::Store(error.to_string()))
    }

    /// An owner's job. Another's is not told from one that does not exist. It blocks.
    pub fn find(&self, owner: &str, id: &str) -> rusqlite::Result<Option<Arc<Job>>> {
        // A job leaves the unfinished ones only after its outcome is stored.
        if let Some(job) = self.unfinished(id) {
            return Ok((job.request.owner == owner).then_some(job));
        }
        let is_kept = |record: &Record| record.finished.is_none_or(|time| time >= self.horizon());
        Ok(self.store.get(owner, id)?.filter(is_kept).map(Job::new))
    }

    pub fn unfinished(&self, id: &str) -> Option<Arc<Job>> {
        self.unfinished.borrow().get(id).cloned()
    }

    /// Waits for the job whose turn it is. The caller must see that it is finished.
    pub async fn take(&self) -> Arc<Job> {
        loop {
            let mut arrived = std::pin::pin!(self.arrived.notified());
            arrived.as_mut().enable();
            if let Some(job) = lock(&self.queue).take() {
                return job;
            }
            arrived.await;
        }
    }

    /// Gives a job its outcome, unless it has one.
    pub async fn finish(self: &Arc<Self>, job: &Arc<Job>, outcome: Outcome) {
        // After a restart, a worker's result may come before the job has had its turn again.
        self.withdraw(job);
        let (this, job) = (self.clone(), job.clone());
        blocking(move || this.settle(&job, outcome)).await;
    }

    /// A job that waits ends at once. One that was taken is ended by whoever took it.
    pub fn cancel(self: &Arc<Self>, job: &Arc<Job>) {
        job.is_cancelled.send_replace(true);
        if let Some(job) = self.withdraw(job) {
            let this = self.clone();
            tokio::task::spawn_blocking(move || this.settle(&job, Outcome::cancelled()));
        }
    }

    /// Refuses new jobs, and waits for the others and their callbacks.
    pub async fn drain(&self) {
        self.is_draining.store(true, Ordering::SeqCst);
        let _ = self.unfinished.subscribe().wait_for(HashMap::is_empty).await;
        while self.store.owed_callbacks().is_ok_and(|owed| !owed.is_empty()) {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    }

    pub fn is_draining(&self) -> bool {
        self.is_draining.load(Ordering::SeqCst)
    }

    pub fn load(&self) -> Load {
        let unfinished = self.unfinished.borrow();
        let running =
            unfinished.values().filter(|job| job.record.borrow().started.is_some()).count();
        Load {
            queued: unfinished.len() - running,
            running,
            slots: self.slots.load(Ordering::Relaxed),
        }
    }

    pub fn is_full(&self) -> bool {
        lock(&self.queue).is_full()
    }

    /// Whether a job could be stored now. It blocks.
    pub fn can_store(&self) -> bool {
        let is_behind = !lock(&self.unstored).is_empty();
        !is_behind && self.store.is_writable()
    }

    /// Whether jobs are left, and none has moved for longer than its limits could explain.
    pub fn is_stuck(&self, longest: impl Fn(&Request) -> Duration) -> bool {
        let (unfinished, now) = (self.unfinished.borrow(), now());
        let is_past = |since: Millis, request: &Request| {
            now.saturating_sub(since) > longest(request).as_millis() as Millis
        };
        let running = unfinished
            .values()
            .filter_map(|job| Some((job.record.borrow().started?, &*job.request)));
        let overdue: Vec<bool> =
            running.map(|(started, request)| is_past(started, request)).collect();
        if overdue.len() >= self.slots.load(Ordering::Relaxed).max(1) {
            return overdue.into_iter().all(|is| is);
        }
        // A slot is free, so a job should wait only for another server's on the same workers.
        let (last, any) = (self.last_finish.load(Ordering::Relaxed), Request::default());
        overdue.into_iter().all(|is| is)
            && unfinished.values().any(|job| {
                let record = job.record.borrow();
                record.started.is_none() && is_past(record.created.max(last), &any)
            })
    }

    fn withdraw(&self, job: &Arc<Job>) -> Option<Arc<Job>> {
        lock(&self.queue).take_this(&job.request.owner, |other| Arc::ptr_eq(job, other))
    }

    fn by_key(&self, request: &Request, key: &str) -> Result<Option<Arc<Job>>, SubmitError> {
        let Some((id, is_migrated)) = self.store.by_key(&request.owner, key)? else {
            return Ok(None);
        };
        // Version 1 filled these three in by other rules, when it read the same request.
        let loosely = |request: &Request| Request {
            entry: None,
            main: None,
            only_reachable: false,
            ..request.clone()
        };
        let is_same = |job: &Job| {
            *job.request == *request || is_migrated && loosely(&job.request) == loosely(request)
        };
        match self.find(&request.owner, &id)? {
            Some(job) if job.record().is_set_aside || is_same(&job) => Ok(Some(job)),
            Some(_) => Err(SubmitError::KeyReused),
            // It has expired, and its key with it.
            None => Ok(self.store.delete(&id).map(|_| None)?),
        }
    }

    fn enqueue(&self, record: Record) -> Arc<Job> {
        let (bytes, job) = (record.bytes, Job::new(record));
        self.unfinished.send_modify(|jobs| drop(jobs.insert(job.id.clone(), job.clone())));
        lock(&self.queue).push(&job.request.owner, job.clone(), bytes);
        self.arrived.notify_one();
        job
    }

    fn settle(&self, job: &Job, outcome: Outcome) {
        if job.is_settled.swap(true, Ordering::SeqCst) {
            return;
        }
        let (finished, outcome) = (now(), Arc::new(outcome));
        self.last_finish.store(finished, Ordering::Relaxed);
        let record =
            Record { finished: Some(finished), outcome: Some(outcome.clone()), ..job.record() };
        let ((waited, ran), status, request) = (record.durations(), outcome.status(), &job.request);
        let was_cached = outcome.compilation.as_ref().is_some_and(|done| done.was_cached);
        self.metrics.count_job(&status, was_cached, waited, ran);
        log::info(
            "job",
            json!({
                "id": job.id, "token": request.owner, "kind": request.kind.name(), "language": request.language,
                "status": status, "waited_ms": waited.as_millis(), "ran_ms": ran.as_millis(),
            }),
        );
        if let Err(error) = self.retire(&record) {
            log::failure("store a result, which is kept in memory meanwhile", error);
            lock(&self.unstored).push(record.clone());
        }
        // Whoever hears the result finds it in the log, the metrics and the quota too.
        let owes_callback = record.submission.callback().is_some();
        job.record.send_replace(record);
        if owes_callback {
            let _ = self.due.send((request.owner.clone(), job.id.clone()));
        }
    }

    /// Stores a job's outcome, and then gives up its place.
    fn retire(&self, record: &Record) -> rusqlite::Result<()> {
        let Record { id, submission, bytes, outcome, .. } = record;
        if let Some(outcome) = outcome.as_ref().filter(|_| !submission.is_transient) {
            self.store.finish(record, outcome)?;
        }
        let used = record.durations().1.max(Duration::from_millis(1));
        lock(&self.queue).release(&submission.request.owner, *bytes, used);
        self.unfinished.send_modify(|jobs| drop(jobs.remove(id)));
        Ok(())
    }

    /// Results from before this have expired.
    fn horizon(&self) -> Millis {
        now().saturating_sub(self.keep.as_millis() as Millis)
    }

    async fn tidy(self: Arc<Self>) {
        loop {
            let this = self.clone();
            blocking(move || {
                if let Err(error) = this.store.expire(this.horizon(), limits::STORE_BYTES) {
                    log::failure("remove old results", error);
                }
                let mut unstored = lock(&this.unstored);
                let stored = unstored.iter().take_while(|record| this.retire(record).is_ok());
                let count = stored.count();
                unstored.drain(..count);
            })
            .await;
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }
}

impl From<rusqlite::Error> for SubmitError {
    fn from(error: rusqlite::Error) -> Self {
        Self::Store(error.to_string())
    }
}
