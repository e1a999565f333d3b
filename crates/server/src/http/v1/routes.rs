//! The routes of skep's own API.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use skep_run::language::Language;
use skep_text::units;

use super::describe::describe;
use super::events;
use super::request::{self, Verb};
use crate::clock::timestamp;
use crate::http::app::{App, Shared};
use crate::http::body::Body;
use crate::http::caller::Caller;
use crate::http::reply::{Failure, Reply};
use crate::limits;
use crate::record::Submission;
use crate::sync::blocking;

pub fn routes() -> Router<Arc<App>> {
    let verb =
        |verb| post(move |app, caller, headers, body| submit(verb, app, caller, headers, body));
    Router::new()
        .route("/v1/run", verb(Verb::Run))
        .route("/v1/test", verb(Verb::Test))
        .route("/v1/check", verb(Verb::Check))
        .route("/v1/jobs", get(list))
        .route("/v1/jobs/{id}", get(show).delete(delete))
        .route("/v1/jobs/{id}/request", get(show_request))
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
    let (wait_time, jobs) = (wait_time(&caller, limits::WAIT)?, app.jobs.clone());
    let key = headers.get("idempotency-key").map(|key| {
        let key = key.to_str().ok().filter(|key| (1..=limits::KEY_BYTES).contains(&key.len()));
        let why = format!("an Idempotency-Key is 1 to {} ASCII characters", limits::KEY_BYTES);
        key.map(str::to_owned).ok_or(Failure::new(StatusCode::BAD_REQUEST, why))
    });
    let key = key.transpose()?;
    let job = blocking(move || {
        let request = request::read(verb, &body.bytes, caller.owner, &app.executor)?;
        let submission =
            Arc::new(Submission { request: request.into(), judge0: None, is_transient: false });
        Reply::Ok(app.jobs.submit(&[submission], key.as_deref())?.remove(0))
    });
    let record = job.await?.wait(wait_time).await;
    if record.outcome.is_some() {
        return Ok(Json(describe(&record)).into_response());
    }
    jobs.acknowledge().await?;
    let location = [(header::LOCATION, format!("/v1/jobs/{}", record.id))];
    Ok((StatusCode::ACCEPTED, location, Json(describe(&record))).into_response())
}

async fn show(State(app): Shared, caller: Caller, Path(id): Path<String>) -> Reply<Json<Value>> {
    let wait_time = wait_time(&caller, Duration::ZERO)?;
    Ok(Json(describe(&app.find(&caller, id).await?.wait(wait_time).await)))
}

async fn show_request(State(app): Shared, caller: Caller, Path(id): Path<String>) -> Reply {
    #[derive(Serialize)]
    struct Form {
        /// A `Value` would round a long number.
        #[serde(skip_serializing_if = "Option::is_none")]
        id: Option<Box<RawValue>>,
        #[serde(flatten)]
        others: Value,
    }
    let job = app.find(&caller, id).await?;
    if job.record().is_set_aside {
        return Err(Failure::new(StatusCode::GONE, "the server cannot read this stored job"));
    }
    let id = job.request.id.clone().and_then(|text| RawValue::from_string(text).ok());
    Ok(blocking(move || Json(Form { id, others: job.request.to_json() }).into_response()).await)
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
        false => {
            Err(Failure::new(StatusCode::CONFLICT, "the job has not finished; cancel it first"))
        }
        true => Ok(StatusCode::NO_CONTENT),
    }
}

async fn list(State(app): Shared, caller: Caller) -> Reply<Json<Value>> {
    let (skip, take) = (caller.number("offset", 0)?, caller.number("limit", 20)? as usize);
    if take > limits::PAGE {
        return Err(Failure::new(
            StatusCode::BAD_REQUEST,
            format!("limit is at most {}", limits::PAGE),
        ));
    }
    let jobs = app.jobs.clone();
    let (rows, total) = blocking(move || {
        let rows = jobs.store.list(&caller.owner, false, skip, take)?;
        Reply::Ok((rows, jobs.store.count(&caller.owner)?))
    })
    .await?;
    let rows = rows.into_iter().map(|row| {
        let state = match row.status.as_deref() {
            Some("cancelled") => "cancelled",
            Some(_) => "done",
            None => app.jobs.unfinished(&row.id).map_or("running", |job| job.record().state()),
        };
        json!({
            "id": row.id, "name": row.name, "kind": row.kind, "language": row.language, "state": state,
            "status": row.status.filter(|_| state == "done"), "created_at": timestamp(row.created),
        })
    });
    Ok(Json(json!({"jobs": rows.collect::<Value>(), "total": total})))
}

async fn info(State(app): Shared) -> Json<Value> {
    let describe = |row: &Language| {
        let extensions = Vec::from_iter(row.endings());
        json!({"name": row.name, "title": row.title(), "source": row.source, "extensions": extensions})
    };
    let languages = app.executor.languages().all().iter().map(describe);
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
fn wait_time(caller: &Caller, default: Duration) -> Reply<Duration> {
    match caller.parameter("wait").map(str::to_ascii_lowercase).as_deref() {
        None => Ok(default),
        Some("true") => Ok(limits::WAIT),
        Some("false") => Ok(Duration::ZERO),
        Some(text) => units::duration(text)
            .map(|wait_time| wait_time.min(limits::WAIT))
            .map_err(|error| Failure::new(StatusCode::BAD_REQUEST, format!("wait: {error}"))),
    }
}
