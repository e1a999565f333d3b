//! The page on which a user pastes a flow, types a formula, and steps through a counterexample.
//!
//! A server merges [`page`] as it is, and [`api`] behind its token. Nothing here reads a file:
//! the assets are in the binary, and flows come only from the request.

#![forbid(unsafe_code)]

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::extract::rejection::JsonRejection;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde_json::{Value, json};
use skep_flow::{Error, Limits, Options, Project, Registry, Specs};
use tokio::sync::Semaphore;

pub const PAGE_PATH: &str = "/flow";
pub const API_PATH: &str = "/flow/check";

const BODY_BYTES: usize = 2 << 20;
const FILES: usize = 100;
const FORMULAS: usize = 50;
const TIME: Duration = Duration::from_secs(5);
/// With these, one check stays within a few hundred megabytes.
const SIZE: usize = 500_000;
const NODES: usize = 4_000_000;
const RUNNING: usize = 2;
const WAITING: usize = 14;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; \
    img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

/// `GET /flow` and its assets. They hold no secret.
pub fn page<S: Clone + Send + Sync + 'static>() -> Router<S> {
    let asset = |kind: &'static str, text: &'static str| {
        let headers = [
            (header::CONTENT_TYPE, kind),
            (header::CONTENT_SECURITY_POLICY, POLICY),
            (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (header::CACHE_CONTROL, "no-cache"),
        ];
        get(async move || (headers, text))
    };
    Router::new()
        .route(PAGE_PATH, asset("text/html; charset=utf-8", include_str!("../assets/index.html")))
        .route(
            "/flow/page.js",
            asset("text/javascript; charset=utf-8", include_str!("../assets/page.js")),
        )
        .route(
            "/flow/page.css",
            asset("text/css; charset=utf-8", include_str!("../assets/page.css")),
        )
}

/// `POST /flow/check`. It answers with the report of `skep flow check --json`, and a drawing.
pub fn api<S: Clone + Send + Sync + 'static>() -> Router<S> {
    let slots = Slots {
        admitted: Arc::new(Semaphore::new(RUNNING + WAITING)),
        running: Arc::new(Semaphore::new(RUNNING)),
    };
    Router::new()
        .route(API_PATH, post(respond))
        .layer(DefaultBodyLimit::max(BODY_BYTES))
        .with_state(slots)
}

#[derive(Clone)]
struct Slots {
    admitted: Arc<Semaphore>,
    running: Arc<Semaphore>,
}

#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
struct Query {
    files: Vec<File>,
    #[serde(default)]
    ctl: Vec<String>,
    #[serde(default)]
    ltl: Vec<String>,
    #[serde(default)]
    fair: Vec<String>,
    back: Option<String>,
}

#[derive(serde::Deserialize)]
struct File {
    name: String,
    text: String,
}

async fn respond(
    State(slots): State<Slots>,
    query: Result<Json<Query>, JsonRejection>,
) -> Response {
    let refuse =
        |status, message: String| (status, Json(json!({"error": message}))).into_response();
    let query = match query {
        Ok(Json(query)) => query,
        Err(rejection) if rejection.status() == StatusCode::PAYLOAD_TOO_LARGE => {
            let message =
                format!("the flows are over {} MiB; use `skep flow check`", BODY_BYTES >> 20);
            return refuse(rejection.status(), message);
        }
        Err(rejection) => return refuse(rejection.status(), rejection.body_text()),
    };
    let Ok(_admitted) = slots.admitted.try_acquire() else {
        return refuse(
            StatusCode::TOO_MANY_REQUESTS,
            "too many checks are waiting; try again".into(),
        );
    };
    // The slot goes with the work, which outlasts a client that hangs up.
    let running = slots.running.acquire_owned().await;
    let work = tokio::task::spawn_blocking(move || (check(query), running).0);
    match work.await {
        Ok(Ok(answer)) => Json(answer).into_response(),
        Ok(Err(error)) => refuse(StatusCode::UNPROCESSABLE_ENTITY, error.to_string()),
        Err(_) => refuse(StatusCode::INTERNAL_SERVER_ERROR, "the check failed".into()),
    }
}

fn check(Query { files, ctl, ltl, fair, back }: Query) -> skep_flow::Result<Value> {
    let formulas = ctl.len() + ltl.len() + fair.len();
    if !(1..=FILES).contains(&files.len()) || formulas > FORMULAS {
        return Err(Error::new(format!(
            "give 1 to {FILES} files, and {FORMULAS} formulas at most"
        )));
    }
    let limits =
        Limits { size: SIZE, nodes: NODES, deadline: Some(Instant::now() + TIME), threads: 1 };
    let back = back.map(|policy| policy.parse()).transpose().map_err(Error::new)?;
    let mut registry = Registry::default();
    files.iter().try_for_each(|file| registry.add_text(&file.name, &file.text))?;
    let project = Project::new(registry, Options { back, limits, ..Options::default() })?;
    let mut answer = json!(project.check(&Specs { ctl, ltl, fair, ..Specs::default() })?);
    match project.draw() {
        Ok(svg) => answer["svg"] = svg.into(),
        Err(error) => answer["svg_error"] = error.to_string().into(),
    }
    Ok(answer)
}
