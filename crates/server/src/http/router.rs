//! Which handler answers a request, and what is done for every request.

use std::sync::Arc;
use std::time::Instant;

use axum::Router;
use axum::extract::{MatchedPath, Request, State};
use axum::http::{HeaderValue, Method, StatusCode, header};
use axum::middleware::{Next, from_fn};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use serde_json::json;
use tower_service::Service;

use super::app::{App, Shared};
use super::caller::Caller;
use super::health::health;
use super::reply::{Failure, Reply};
use super::{fusion, judge0, page, query, v1};
use crate::log;
use crate::sync::blocking;

pub fn router(app: &Arc<App>) -> Router {
    let guarded = Router::new()
        .merge(v1::routes())
        .merge(judge0::routes())
        .merge(fusion::routes())
        .merge(skep_flow_page::api())
        .route("/metrics", get(metrics))
        .route_layer(from_fn(admit));
    let name_route = async |route: MatchedPath, request: Request, next: Next| {
        let mut response = next.run(request).await;
        response.extensions_mut().insert(route);
        response
    };
    guarded
        .merge(page::routes())
        .merge(skep_flow_page::page())
        .route("/health", get(health))
        .route_layer(from_fn(name_route))
        .fallback(async || {
            Failure::new(StatusCode::NOT_FOUND, "there is no such path, or its token is wrong")
        })
        .with_state(app.clone())
}

/// The log has a request's route and never its path, in which there may be a token.
pub async fn respond(app: &App, mut router: Router, mut request: Request) -> Response {
    let (began, method) = (Instant::now(), request.method().clone());
    let caller = Caller::identify(&app.tokens, &mut request);
    let owner = caller.as_ref().map(|caller| caller.owner.clone());
    if let Some(caller) = caller {
        request.extensions_mut().insert(caller);
    }
    let mut response = if method == Method::OPTIONS {
        let allowed = [
            (header::ACCESS_CONTROL_ALLOW_METHODS, "GET, POST, DELETE"),
            (header::ACCESS_CONTROL_ALLOW_HEADERS, "authorization, *"),
        ];
        (StatusCode::NO_CONTENT, allowed).into_response()
    } else {
        router.call(request).await.into_response()
    };
    // No cookie is honoured, so another site's script gets nothing without a token of its own.
    let headers = response.headers_mut();
    headers.insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, HeaderValue::from_static("*"));
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    headers.entry(header::CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));

    let (status, route) = (response.status().as_u16(), response.extensions().get::<MatchedPath>());
    app.jobs.metrics.count_request(status);
    log::info(
        "request",
        json!({
            "method": route.map(|_| method.as_str()), "route": route.map(MatchedPath::as_str), "token": owner,
            "status": status, "ms": began.elapsed().as_micros() as f64 / 1000.0,
        }),
    );
    response
}

async fn admit(caller: Caller, route: MatchedPath, request: Request, next: Next) -> Reply {
    query::check(request.method(), route.as_str(), &caller)?;
    Ok(next.run(request).await)
}

async fn metrics(State(app): Shared) -> Reply {
    let jobs = app.jobs.clone();
    let set_aside = blocking(move || jobs.store.count_set_aside()).await?;
    let kind = [(header::CONTENT_TYPE, "text/plain; version=0.0.4")];
    Ok((kind, app.jobs.metrics.render(app.jobs.load(), set_aside)).into_response())
}
