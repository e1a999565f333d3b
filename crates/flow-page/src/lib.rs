//! The page on which a user pastes a flow, types a formula, and steps through a counterexample.
//!
//! A server merges [`page`] as it is, and [`api`] behind its token. Nothing here reads a file:
//! the assets are in the binary, and flows come only from the request.

#![forbid(unsafe_code)]

mod query;

use std::sync::Arc;

use axum::extract::rejection::JsonRejection;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use query::Query;
use serde_json::{Value, json};
use tokio::sync::Semaphore;

pub const PAGE_PATH: &str = "/flow";
pub const API_PATH: &str = "/flow/check";
pub const DRAW_PATH: &str = "/flow/draw";

const BODY_BYTES: usize = 2 << 20;
const RUNNING: usize = 2;
const WAITING: usize = 14;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; \
    img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

const SCRIPTS: [(&str, &str); 7] = [
    ("api.js", include_str!("../assets/api.js")),
    ("dom.js", include_str!("../assets/dom.js")),
    ("drawing.js", include_str!("../assets/drawing.js")),
    ("editor.js", include_str!("../assets/editor.js")),
    ("page.js", include_str!("../assets/page.js")),
    ("report.js", include_str!("../assets/report.js")),
    ("upload.js", include_str!("../assets/upload.js")),
];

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
    let page = Router::new()
        .route(PAGE_PATH, asset("text/html; charset=utf-8", include_str!("../assets/index.html")))
        .route(
            "/flow/page.css",
            asset("text/css; charset=utf-8", include_str!("../assets/page.css")),
        );
    SCRIPTS.into_iter().fold(page, |page, (name, text)| {
        page.route(&format!("/flow/{name}"), asset("text/javascript; charset=utf-8", text))
    })
}

/// `POST /flow/check`. It answers with the report of `skep flow check --json`, and a drawing.
/// `POST /flow/draw` answers with the list of flows, and a drawing.
pub fn api<S: Clone + Send + Sync + 'static>() -> Router<S> {
    let slots = Slots {
        admitted: Arc::new(Semaphore::new(RUNNING + WAITING)),
        running: Arc::new(Semaphore::new(RUNNING)),
    };
    Router::new()
        .route(API_PATH, post(async |slots, query| respond(slots, query, query::check).await))
        .route(DRAW_PATH, post(async |slots, query| respond(slots, query, query::draw).await))
        .layer(DefaultBodyLimit::max(BODY_BYTES))
        .with_state(slots)
}

#[derive(Clone)]
struct Slots {
    admitted: Arc<Semaphore>,
    running: Arc<Semaphore>,
}

async fn respond(
    State(slots): State<Slots>,
    query: Result<Json<Query>, JsonRejection>,
    answer: fn(Query) -> skep_flow::Result<Value>,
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
    let work = tokio::task::spawn_blocking(move || (answer(query), running).0);
    match work.await {
        Ok(Ok(answer)) => Json(answer).into_response(),
        Ok(Err(error)) => {
            let body = json!({"error": error.to_string(), "place": error.place});
            (StatusCode::UNPROCESSABLE_ENTITY, Json(body)).into_response()
        }
        Err(_) => refuse(StatusCode::INTERNAL_SERVER_ERROR, "the check failed".into()),
    }
}
