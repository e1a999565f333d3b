//! This machine's capacity to run jobs, and whether a job would run on it now.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde_json::json;
use skep_run::Status;
use tokio::sync::Notify;

use crate::error::Error;
use crate::execute::{Executor, Tap};
use crate::jobs::Jobs;
use crate::languages::JAVA;
use crate::log;
use crate::task::{Outcome, Task};

const BETWEEN_TRIALS: Duration = Duration::from_secs(2);
const TRIAL: &str = "class Main { public static void main(String[] args) {} }";

pub struct Slots {
    pub count: usize,
    executor: Arc<Executor>,
    is_warming: AtomicBool,
    /// False while a trial job ends in an error.
    is_working: AtomicBool,
    trial_is_due: Notify,
}

impl Slots {
    pub fn new(executor: Arc<Executor>, count: usize) -> Arc<Self> {
        let this = Arc::new(Self {
            count,
            executor,
            is_warming: true.into(),
            is_working: true.into(),
            trial_is_due: Notify::new(),
        });
        tokio::spawn(this.clone().run_trials());
        this
    }

    /// Starts the templates. Until they are ready, jobs run cold.
    pub async fn warm(&self, judge0_memory: u64) -> Result<(), Error> {
        self.executor.warm(judge0_memory).await?;
        self.is_warming.store(false, Ordering::Relaxed);
        Ok(())
    }

    pub fn is_warming(&self) -> bool {
        self.is_warming.load(Ordering::Relaxed)
    }

    pub fn is_working(&self) -> bool {
        self.is_working.load(Ordering::Relaxed)
    }

    /// Runs a task to its end, or until `cancelled` is ready.
    pub async fn run(
        &self,
        task: Arc<Task>,
        tap: Box<Tap>,
        cancelled: impl Future<Output = ()>,
    ) -> Outcome {
        let outcome = self.executor.run(task, tap, cancelled).await;
        if outcome.report.status == Status::Error {
            self.trial_is_due.notify_one();
        }
        outcome
    }

    /// No more jobs run at once than there are slots, and a job's clock starts in its slot. So
    /// load makes jobs wait, and does not make them late.
    pub fn take_from(self: &Arc<Self>, jobs: &Arc<Jobs>) {
        jobs.slots.store(self.count, Ordering::Relaxed);
        for _ in 0..self.count {
            let (this, jobs) = (self.clone(), jobs.clone());
            tokio::spawn(async move {
                loop {
                    let job = jobs.take().await;
                    job.start();
                    let written = job.clone();
                    let tap =
                        Box::new(move |stream, bytes: &[u8]| written.write(stream, None, bytes));
                    let outcome = this.run(job.task.clone(), tap, job.cancelled()).await;
                    jobs.finish(&job, outcome).await;
                }
            });
        }
    }

    /// A job's error may be its client's doing. A job of our own tells whether it is the machine's.
    async fn run_trials(self: Arc<Self>) {
        let files = [("Main.java".into(), TRIAL.as_bytes().to_vec().into())].into();
        let task = Arc::new(Task { language: JAVA.into(), files, ..Task::default() });
        loop {
            if self.is_working() {
                self.trial_is_due.notified().await;
            }
            let never = std::future::pending();
            let report = self.executor.run(task.clone(), Box::new(|_, _| {}), never).await.report;
            let is_working = report.status != Status::Error;
            match (self.is_working.swap(is_working, Ordering::Relaxed), is_working) {
                (true, false) => {
                    log::failure("run a trial job", report.message.unwrap_or_default())
                }
                (false, true) => log::info("recovered", json!({})),
                _ => {}
            }
            tokio::time::sleep(BETWEEN_TRIALS).await;
        }
    }
}
