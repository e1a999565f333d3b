//! skep's own API. `assets/openapi.json` describes it.

mod events;
pub(super) mod request;

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::{get, post};
use axum::{Json, Router};
use base64::Engine;
use serde_json::{Value, json};
use skep_text::units;

use super::body::{BASE64, Body};
use super::{App, Caller, Failure, Reply, Shared};
use crate::jobs::{Record, Submission, timestamp};
use crate::{blocking, digest, limits};
use request::{Request, Verb};

pub fn routes() -> Router<Arc<App>> {
    let verb =
        |verb| post(move |app, caller, headers, body| submit(verb, app, caller, headers, body));
    Router::new()
        .route("/v1/run", verb(Verb::Run))
        .route("/v1/test", verb(Verb::Test))
        .route("/v1/check", verb(Verb::Check))
        .route("/v1/jobs", get(list))
        .route("/v1/jobs/{id}", get(show).delete(delete))
        .route("/v1/jobs/{id}/events", get(follow))
        .route("/v1/jobs/{id}/cancel", post(cancel))
        .route("/v1/info", get(info))
}

async fn submit(
    verb: Verb,
    State(app): Shared,
    caller: Caller,
    headers: HeaderMap,
    body: Body,
) -> Reply {
    let (patience, jobs) = (patience(&caller, limits::WAIT)?, app.jobs.clone());
    let key = headers.get("idempotency-key").map(|key| {
        let key = key.to_str().ok().filter(|key| (1..=limits::KEY_BYTES).contains(&key.len()));
        let why = format!("an Idempotency-Key is 1 to {} ASCII characters", limits::KEY_BYTES);
        key.map(str::to_owned).ok_or(Failure::new(StatusCode::BAD_REQUEST, why))
    });
    let key = key.transpose()?;
    let job = blocking(move || {
        let task = body.json::<Request>()?.task(verb, caller.owner, &app.executor)?;
        let key = key.map(|key| (key, digest(&crate::task::encode(&task))));
        let submission =
            Arc::new(Submission { task: task.into(), judge0: None, is_fleeting: false });
        Reply::Ok(app.jobs.submit(&[submission], key)?.remove(0))
    });
    let record = job.await?.wait(patience).await;
    if record.outcome.is_some() {
        return Ok(Json(describe(&record)).into_response());
    }
    jobs.acknowledge().await?;
    let location = [(header::LOCATION, format!("/v1/jobs/{}", record.id))];
    Ok((StatusCode::ACCEPTED, location, Json(describe(&record))).into_response())
}

async fn show(State(app): Shared, caller: Caller, Path(id): Path<String>) -> Reply<Json<Value>> {
    let patience = patience(&caller, Duration::ZERO)?;
    Ok(Json(describe(&app.find(&caller, id).await?.wait(patience).await)))
}

async fn follow(State(app): Shared, caller: Caller, Path(id): Path<String>) -> Reply {
    let body = events::stream(app.find(&caller, id).await?);
    Ok(([("content-type", "text/event-stream"), ("x-accel-buffering", "no")], body).into_response())
}

async fn cancel(State(app): Shared, caller: Caller, Path(id): Path<String>) -> Reply<Json<Value>> {
    let job = app.find(&caller, id).await?;
    app.jobs.cancel(&job);
    Ok(Json(describe(&job.wait(limits::WAIT).await)))
}

async fn delete(State(app): Shared, caller: Caller, Path(id): Path<String>) -> Reply<StatusCode> {
    let job = app.find(&caller, id).await?;
    match blocking(move || app.jobs.store.delete(&job.id)).await? {
        0 => Err(Failure::new(StatusCode::CONFLICT, "the job has not finished; cancel it first")),
        _ => Ok(StatusCode::NO_CONTENT),
    }
}

async fn list(State(app): Shared, caller: Caller) -> Reply<Json<Value>> {
    let (skip, take) = (caller.number("offset", 0)?, caller.number("limit", 20)? as usize);
    let jobs = app.jobs.clone();
    let rows =
        blocking(move || jobs.store.list(&caller.owner, false, skip, take.min(limits::PAGE)))
            .await?;
    let rows = rows.into_iter().map(|row| {
        let state = match row.status.as_deref() {
            Some("cancelled") => "cancelled",
            Some(_) => "done",
            None => app.jobs.unfinished(&row.id).map_or("running", |job| job.record().state()),
        };
        json!({
            "id": row.id, "kind": row.kind, "language": row.language, "state": state,
            "status": row.status.filter(|_| state == "done"), "created_at": timestamp(row.created),
        })
    });
    Ok(Json(json!({"jobs": rows.collect::<Value>()})))
}

async fn info(State(app): Shared) -> Json<Value> {
    let languages = app.executor.languages.all().iter();
    let languages =
        languages.map(|row| json!({"name": row.name, "title": row.title(), "source": row.source}));
    let ceiling = app.executor.ceiling();
    let (time, size) = (units::show_duration, units::show_size);
    Json(json!({
        "version": env!("CARGO_PKG_VERSION"),
        "languages": languages.collect::<Value>(),
        "limits": {
            "time": ceiling.time.map(time), "cpu": ceiling.cpu.map(time), "memory": ceiling.memory.map(size),
            "disk": ceiling.disk.map(size), "output": ceiling.output.map(size), "threads": ceiling.threads,
        },
    }))
}

/// `?wait=` is `true`, `false` or a duration.
fn patience(caller: &Caller, default: Duration) -> Reply<Duration> {
    match caller.parameter("wait").map(str::to_ascii_lowercase).as_deref() {
        None => Ok(default),
        Some("true") => Ok(limits::WAIT),
        Some("false") => Ok(Duration::ZERO),
        Some(text) => units::duration(text)
            .map(|patience| patience.min(limits::WAIT))
            .map_err(|error| Failure::new(StatusCode::BAD_REQUEST, format!("wait: {error}"))),
    }
}

fn describe(record: &Record) -> Value {
    let task = &record.submission.task;
    let mut job = json!({
        "id": record.id, "kind": task.kind.name(), "language": task.language, "state": record.state(),
        "created_at": timestamp(record.created), "started_at": record.started.map(timestamp),
        "finished_at": record.finished.map(timestamp),
    });
    let Some(outcome) = &record.outcome else { return job };
    job["report"] = json!(outcome.report);
    job["compiler_output"] = json!(outcome.compilation.as_ref().map(|done| &done.messages));
    for (name, bytes) in ["stdout", "stderr"].into_iter().zip(&outcome.streams) {
        job[name] = String::from_utf8_lossy(bytes).into();
        if str::from_utf8(bytes).is_err() {
            job[format!("{name}_base64")] = BASE64.encode(bytes).into();
        }
    }
    let content = |bytes: &[u8]| {
        str::from_utf8(bytes).map_or_else(|_| json!({"base64": BASE64.encode(bytes)}), Value::from)
    };
    job["files"] = outcome.files.iter().map(|(path, bytes)| (path, content(bytes))).collect();
    outcome.details.iter().for_each(|(name, value)| job[name] = value.clone());
    job
}
