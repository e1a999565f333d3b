//! What the handlers of all requests share.

use std::sync::Arc;
use std::time::Instant;

use axum::extract::State;
use axum::http::StatusCode;
use tokio::sync::{Mutex, Semaphore};

use super::callback_hosts::CallbackHosts;
use super::caller::Caller;
use super::reply::{Failure, Reply};
use crate::execute::Executor;
use crate::jobs::{Job, Jobs};
use crate::limits;
use crate::slots::Slots;
use crate::sync::blocking;
use crate::tokens::Tokens;

pub struct App {
    pub jobs: Arc<Jobs>,
    pub executor: Arc<Executor>,
    /// None if workers run the jobs.
    pub slots: Option<Arc<Slots>>,
    pub tokens: Tokens,
    pub callbacks: CallbackHosts,
    /// A permit for each byte of a body that is being read or parsed.
    pub bodies: Arc<Semaphore>,
    pub parsers: Arc<Semaphore>,
    /// When `/health` last tried to write to the store, and whether it could.
    pub store_probe: Mutex<Option<(Instant, bool)>>,
}

pub type Shared = State<Arc<App>>;

impl App {
    pub fn new(
        jobs: Arc<Jobs>,
        executor: Arc<Executor>,
        slots: Option<Arc<Slots>>,
        tokens: Tokens,
        callbacks: CallbackHosts,
    ) -> Arc<Self> {
        let bodies = Arc::new(Semaphore::new(limits::BODIES_BYTES));
        let parsers = Arc::new(Semaphore::new(limits::PARSERS));
        let store_probe = Mutex::default();
        Arc::new(Self { jobs, executor, slots, tokens, callbacks, bodies, parsers, store_probe })
    }

    pub async fn find(&self, caller: &Caller, id: String) -> Reply<Arc<Job>> {
        let (jobs, owner) = (self.jobs.clone(), caller.owner.clone());
        let job = blocking(move || jobs.find(&owner, &id)).await?;
        job.ok_or_else(|| {
            Failure::new(StatusCode::NOT_FOUND, "there is no such job; it may have expired")
        })
    }
}
