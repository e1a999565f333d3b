//! Targets of `fuzz/`.

use std::convert::Infallible;

use bytes::Bytes;
use http::{HeaderValue, Request, Response, header};
use http_body_util::Full;

use crate::handle::handle;
use crate::store::{Contents, format};
use crate::{Guard, route};

/// One client's requests: `METHOD TARGET`, headers, a blank line and a body. The application
/// answers with the status in `reply`, with each `reply-NAME` header as `NAME`, and with the
/// body in `answer`.
pub fn visit<'r>(guard: &Guard, requests: impl Iterator<Item = &'r str>) {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build();
    let (runtime, mut cookie) = (runtime.expect("a runtime"), None);
    for mut request in requests.filter_map(request) {
        request.headers_mut().extend(cookie.clone().map(|own| (header::COOKIE, own)));
        let response = runtime.block_on(handle(&guard.0, None, request, |request| async move {
            if let Ok(path) = route::canonical(request.uri().path()) {
                assert!(path.split('/').all(|segment| segment != ".."));
            }
            Ok::<_, Infallible>(answer(&request).unwrap_or_default())
        }));
        let Ok(response) = response;
        let set = response.headers().get_all(header::SET_COOKIE).iter();
        let own = set.filter_map(|line| line.to_str().ok()?.split(';').next());
        let mut own = own.filter(|pair| pair.starts_with("skep-flow="));
        cookie = own.next().and_then(|pair| HeaderValue::try_from(pair).ok()).or(cookie);
    }
}

/// A file of sessions, and one session as it is before sealing.
pub fn stored(bytes: &[u8]) {
    _ = (Contents::parse(bytes, "boot"), format::decode(bytes));
}

fn request(text: &str) -> Option<Request<Full<Bytes>>> {
    let (head, body) = text.split_once("\n\n").unwrap_or((text, ""));
    let mut lines = head.lines();
    let (method, target) = lines.next()?.split_once(' ')?;
    let mut request = Request::builder().method(method).uri(target);
    // hyper takes no more headers than this.
    for (name, value) in lines.filter_map(|line| line.split_once(": ")).take(100) {
        request = request.header(name, value);
    }
    request.body(body.to_owned().into()).ok()
}

fn answer<B>(request: &Request<B>) -> Option<Response<Full<Bytes>>> {
    let mut response = Response::builder().status(request.headers().get("reply")?.as_bytes());
    for (name, value) in request.headers() {
        if let Some(name) = name.as_str().strip_prefix("reply-") {
            response = response.header(name, value);
        }
    }
    let body = request.headers().get("answer").map(|body| body.as_bytes().to_vec());
    response.body(body.unwrap_or_default().into()).ok()
}
