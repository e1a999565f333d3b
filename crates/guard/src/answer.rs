//! The guard's own responses: a page for a browser, and JSON for any other client.

use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Response, StatusCode, header};
use skep_flow::markup;

use crate::refusal::{Reason, RefusedRequest};

/// A POST here forgets the session, so that a client who is stuck can begin again.
pub const RESTART_PATH: &str = "/.skep/restart";

/// What a client can do next.
pub struct WayBack {
    /// The current page.
    pub page: Option<String>,
    /// The request only reads, so a link can repeat it.
    pub is_read: bool,
}

/// Whether a person will see the response, as when a browser follows a link or sends a form.
pub fn wants_html(request: &HeaderMap) -> bool {
    let lists = |accept: &HeaderValue| accept.as_bytes().windows(9).any(|it| it == b"text/html");
    request.get(header::ACCEPT).is_some_and(lists)
}

pub fn refusal(refusal: RefusedRequest, way_back: &WayBack, html: bool) -> Response<Bytes> {
    let mut response = if html {
        own(refusal.status, "text/html; charset=utf-8", page(refusal, way_back))
    } else {
        let body = serde_json::json!({
            "version": 1,
            "reason": refusal.reason.code(),
            "message": refusal.message(),
            "page": way_back.page,
        });
        own(refusal.status, "application/json", format!("{body}\n"))
    };
    response.headers_mut().insert("skep-refusal", HeaderValue::from_static(refusal.reason.code()));
    response
}

pub fn see_other(link: Option<String>) -> Response<Bytes> {
    let mut response = own(StatusCode::SEE_OTHER, "text/plain", String::new());
    let location = link.and_then(|link| HeaderValue::try_from(link).ok());
    let location = location.unwrap_or(HeaderValue::from_static("/"));
    response.headers_mut().insert(header::LOCATION, location);
    response
}

pub fn own(status: StatusCode, kind: &'static str, body: String) -> Response<Bytes> {
    let mut response = Response::new(body.into());
    *response.status_mut() = status;
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(kind));
    forbid_caching(response.headers_mut());
    response
}

/// A page from a cache would show the client a state that it has left.
pub fn forbid_caching(headers: &mut HeaderMap) {
    headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
}

/// Links to the client's current page. A redirect could loop with the application's own.
fn page(refusal: RefusedRequest, way_back: &WayBack) -> String {
    let link = |path: &str, text| format!("<p><a href=\"{}\">{text}</a></p>", markup(path));
    let is_failure = matches!(refusal.reason, Reason::Unavailable | Reason::OutcomeUnknown);
    let mut ways = String::new();
    if let Some(page) = &way_back.page {
        let is_done = refusal.reason == Reason::AlreadyDone;
        ways += &link(page, if is_done { "Continue" } else { "Return to where you were" });
    }
    if is_failure && way_back.is_read {
        ways += &link("", "Try again");
    }
    if !is_failure || ways.is_empty() {
        ways += &format!(
            "<form method=\"post\" action=\"{RESTART_PATH}\"><button>Start again</button></form>"
        );
    }
    let (title, message) = (refusal.reason.title(), markup(&refusal.message()));
    format!(
        "<!doctype html><html lang=\"en\"><meta charset=\"utf-8\">\
         <meta name=\"viewport\" content=\"width=device-width\"><title>{title}</title>\
         <style>body{{font:1rem/1.5 system-ui,sans-serif;max-width:36rem;margin:3rem auto;\
         padding:0 1rem}}</style><h1>{title}</h1><p>{message}</p>{ways}\n"
    )
}
