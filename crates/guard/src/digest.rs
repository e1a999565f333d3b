//! Digests by which a request is known when it comes again.

use std::hash::{BuildHasher, Hash, Hasher, RandomState};

use http::header;
use http::request::Parts;

use crate::version::short;

/// What proxies set anew on each request.
const TRACING: [&str; 6] =
    ["x-request-id", "x-request-start", "traceparent", "tracestate", "x-amzn-trace-id", "cf-ray"];

/// Covers what a request asks for. It is stored, so it is the same in every process.
pub fn of_request(key: &[u8; 32], head: &Parts, body: &[u8]) -> u64 {
    let mut hasher = blake3::Hasher::new_keyed(key);
    let mut add = |part: &[u8]| {
        hasher.update(&(part.len() as u64).to_le_bytes()).update(part);
    };
    add(head.method.as_str().as_bytes());
    add(head.uri.path().as_bytes());
    add(head.uri.query().unwrap_or_default().as_bytes());
    add(head.headers.get("idempotency-key").map_or(&[], |key| key.as_bytes()));
    // A browser draws a new boundary each time that it sends a multipart form.
    let kind = head.headers.get(header::CONTENT_TYPE).and_then(|kind| kind.to_str().ok());
    let kind = kind.filter(|kind| kind.starts_with("multipart/"));
    let boundary = kind.and_then(|kind| kind.split_once("boundary=")).map(|(_, it)| it);
    let mut start = 0;
    if let Some(boundary) = boundary.filter(|boundary| !boundary.is_empty()) {
        for end in memchr::memmem::find_iter(body, boundary) {
            add(&body[start..end]);
            start = end + boundary.len();
        }
    }
    add(&body[start..]);
    short(hasher.finalize())
}

/// Also covers all that could prove who the client is, which may be in any header.
pub fn with_headers(keys: &RandomState, head: &Parts, request: Option<u64>) -> u64 {
    let mut hasher = keys.build_hasher();
    (&head.method, &head.uri, request).hash(&mut hasher);
    let lasting = head.headers.iter().filter(|(name, _)| !TRACING.contains(&name.as_str()));
    lasting.for_each(|header| header.hash(&mut hasher));
    hasher.finish()
}
