//! The guard's own answers.

use bytes::Bytes;
use http::{HeaderValue, Response, StatusCode, header};
use http_body_util::Full;
use skep_flow::markup;

/// A POST here forgets the session, so that a client who is stuck can begin again.
pub const RESTART_PATH: &str = "/.skep/restart";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RefusedRequest {
    pub status: StatusCode,
    pub reason: &'static str,
}

impl RefusedRequest {
    /// A request that the application might read differently from the guard.
    pub const fn ambiguous(reason: &'static str) -> Self {
        Self { status: StatusCode::BAD_REQUEST, reason }
    }

    pub const fn forbidden(reason: &'static str) -> Self {
        Self { status: StatusCode::FORBIDDEN, reason }
    }

    /// Links to the client's current page. A redirect could loop with the application's own.
    pub fn page(self, current: Option<&str>) -> Response<Full<Bytes>> {
        let link =
            |path| format!("<p><a href=\"{}\">Return to where you were</a></p>", markup(path));
        let body = format!(
            "<!doctype html><html lang=\"en\"><meta charset=\"utf-8\">\
             <meta name=\"viewport\" content=\"width=device-width\"><title>Request refused</title>\
             <h1>Request refused</h1><p>The request was not carried out: {}.</p>{}\
             <form method=\"post\" action=\"{RESTART_PATH}\"><button>Start again</button></form>\n",
            self.reason,
            current.map(link).unwrap_or_default()
        );
        answer(self.status, "text/html; charset=utf-8", body)
    }
}

pub fn answer(status: StatusCode, kind: &'static str, body: String) -> Response<Full<Bytes>> {
    let mut response = Response::new(Full::from(body));
    *response.status_mut() = status;
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(kind));
    forbid_caching(response.headers_mut());
    response
}

/// A page from a cache would show the client a state that it has left.
pub fn forbid_caching(headers: &mut http::HeaderMap) {
    headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
}
