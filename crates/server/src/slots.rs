//! This machine's capacity to run jobs, and whether a job would run on it now.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde_json::json;
use skep_run::language::JAVA;
use skep_run::request::Tap;
use skep_run::{Request, Status};
use tokio::sync::Notify;

use crate::error::Error;
use crate::execute::Executor;
use crate::jobs::Jobs;
use crate::log;
use crate::outcome::Outcome;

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

    /// Starts the templates. Until they are ready, or if there can be none, jobs run cold. It fails
    /// only if no job can run at all, as when the policy cannot be enforced.
    pub async fn warm(&self, judge0_memory: u64) -> Result<(), Error> {
        if let Err(error) = self.executor.warm(judge0_memory).await {
            self.trial().await.map_err(Error)?;
            log::failure("make templates, so jobs start cold", error);
        }
        self.is_warming.store(false, Ordering::Relaxed);
        Ok(())
    }

    pub fn is_warming(&self) -> bool {
        self.is_warming.load(Ordering::Relaxed)
    }

    pub fn is_working(&self) -> bool {
        self.is_working.load(Ordering::Relaxed)
    }

    /// Runs a request to its end, or until `cancelled` is ready.
    pub async fn run(
        &self,
        request: Arc<Request>,
        tap: Box<Tap>,
        cancelled: impl Future<Output = ()>,
    ) -> Outcome {
        let outcome = self.executor.run(request, tap, cancelled).await;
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
                    let outcome = this.run(job.request.clone(), tap, job.cancelled()).await;
                    jobs.finish(&job, outcome).await;
                }
            });
        }
    }

    /// A job's error may be its client's doing. A job of our own tells whether it is the machine's.
    async fn run_trials(self: Arc<Self>) {
        loop {
            if self.is_working() {
                self.trial_is_due.notified().await;
            }
            let result = self.trial().await;
            match (self.is_working.swap(result.is_ok(), Ordering::Relaxed), result) {
                (true, Err(why)) => log::failure("run a trial job", why),
                (false, Ok(())) => log::info("recovered", json!({})),
                _ => {}
            }
            tokio::time::sleep(BETWEEN_TRIALS).await;
        }
    }

    async fn trial(&self) -> Result<(), String> {
        let files = [("Main.java".into(), TRIAL.into())].into();
        let request = Request { language: JAVA.into(), files, ..Request::default() }.into();
        let outcome = self.executor.run(request, Box::new(|_, _| {}), std::future::pending()).await;
        match outcome.report.status {
            Status::Error => Err(outcome.report.advice().unwrap_or_default()),
            _ => Ok(()),
        }
    }
}
