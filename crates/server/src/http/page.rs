//! What is served from the binary, without a token. None of it holds a secret.

use std::sync::Arc;

use axum::Router;
use axum::http::header;
use axum::routing::get;

use super::app::App;

/// The page runs no script but its own, so a guest's text could not run even as markup.
const POLICY: &str = "default-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

/// The path, content type and text of each of the page's modules.
macro_rules! scripts {
    ($($name:literal),+) => {[$((
        concat!("/page/", $name, ".js"),
        "text/javascript; charset=utf-8",
        include_str!(concat!("../../assets/page/", $name, ".js")),
    )),+]};
}

pub fn routes() -> Router<Arc<App>> {
    let scripts = scripts!(
        "api", "content", "dom", "draft", "editor", "form", "history", "output", "page", "result",
        "samples", "words"
    );
    let others = [
        ("/", "text/html; charset=utf-8", include_str!("../../assets/page/index.html")),
        ("/page/page.css", "text/css; charset=utf-8", include_str!("../../assets/page/page.css")),
        ("/v1/openapi.json", "application/json", include_str!("../../assets/openapi.json")),
    ];
    scripts.into_iter().chain(others).fold(Router::new(), |router, (path, kind, text)| {
        let headers = [(header::CONTENT_TYPE, kind), (header::CONTENT_SECURITY_POLICY, POLICY)];
        router.route(path, get(async move || (headers, text)))
    })
}
