//! `/health`: whether a job that was sent now would run.

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde_json::{Value, json};
use skep_run::Request;
use skep_run::request::Kind;

use super::app::{App, Shared};
use crate::limits;
use crate::sync::blocking;

/// Anyone may ask, so the store is written to no more often than this.
const STORE_PROBE_INTERVAL: Duration = Duration::from_secs(1);
const STORE_PROBE_TIME: Duration = Duration::from_secs(5);
/// What a job may take beyond its limits, to start and end its cells.
const OVERHEAD: Duration = Duration::from_secs(10);

pub async fn health(State(app): Shared) -> (StatusCode, Json<Value>) {
    match problem(&app).await {
        Some(status) => (StatusCode::SERVICE_UNAVAILABLE, Json(json!({"status": status}))),
        None if app.slots.as_ref().is_some_and(|slots| slots.is_warming()) => {
            (StatusCode::OK, Json(json!({"status": "ok", "warming": true})))
        }
        None => (StatusCode::OK, Json(json!({"status": "ok"}))),
    }
}

async fn problem(app: &App) -> Option<&'static str> {
    let (jobs, load) = (&app.jobs, app.jobs.load());
    if jobs.is_draining() {
        Some("draining")
    } else if load.slots == 0 {
        Some("no-workers")
    } else if app.slots.as_ref().is_some_and(|slots| !slots.is_working()) {
        Some("jobs-failing")
    } else if !can_store(app).await {
        Some("store-failing")
    } else if jobs.is_stuck(|request| longest(app, request)) {
        Some("stuck")
    } else {
        jobs.is_full().then_some("queue-full")
    }
}

async fn can_store(app: &App) -> bool {
    let mut last = app.store_probe.lock().await;
    // A job that was refused since the last probe outdates it.
    if app.jobs.insert_failed.swap(false, Ordering::Relaxed) {
        *last = None;
    }
    if let Some((_, can)) = last.filter(|(time, _)| time.elapsed() < STORE_PROBE_INTERVAL) {
        return can;
    }
    let jobs = app.jobs.clone();
    let probe = tokio::time::timeout(STORE_PROBE_TIME, blocking(move || jobs.can_store()));
    let can = probe.await.unwrap_or(false);
    *last = Some((Instant::now(), can));
    can
}

/// How long a request's limits let it hold a slot.
fn longest(app: &App, request: &Request) -> Duration {
    let ceiling = app.executor.ceiling().time.unwrap_or(limits::TIME);
    let running = match request.kind {
        Kind::Run => request.limits.time.unwrap_or(ceiling).saturating_mul(request.repeats + 1),
        _ => ceiling,
    };
    running.saturating_add(app.executor.ceiling().compile_time() + OVERHEAD)
}
