//! What is served from the binary, without a token. None of it holds a secret.

use std::sync::Arc;

use axum::Router;
use axum::http::header;
use axum::routing::get;

use super::app::App;

/// The page runs no script but its own, so a guest's text could not run even as markup.
const POLICY: &str = "default-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";
const ASSETS: [(&str, &str, &str); 4] = [
    ("/", "text/html; charset=utf-8", include_str!("../../assets/index.html")),
    ("/page.js", "text/javascript; charset=utf-8", include_str!("../../assets/page.js")),
    ("/page.css", "text/css; charset=utf-8", include_str!("../../assets/page.css")),
    ("/v1/openapi.json", "application/json", include_str!("../../assets/openapi.json")),
];

pub fn routes() -> Router<Arc<App>> {
    ASSETS.into_iter().fold(Router::new(), |router, (path, kind, text)| {
        let headers = [(header::CONTENT_TYPE, kind), (header::CONTENT_SECURITY_POLICY, POLICY)];
        router.route(path, get(async move || (headers, text)))
    })
}
