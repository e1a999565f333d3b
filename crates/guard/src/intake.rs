//! Reading a request, before any session is looked at.

use std::net::IpAddr;

use bytes::Bytes;
use http::request::Parts;
use http::{HeaderValue, Method, StatusCode, Uri};
use http_body_util::Either;
use hyper::body::Body;

use crate::body::{Buffered, GuardedBody};
use crate::flows::{self, Flows, Signals};
use crate::refusal::RefusedRequest;
use crate::settings::Settings;
use crate::{answer, log, route, signal};

const NEVER_ENDED: RefusedRequest =
    RefusedRequest::unclear("its body never ended").with_status(StatusCode::REQUEST_TIMEOUT);

/// What is still needed of a request after it has been sent on.
pub struct Summary {
    pub method: Method,
    pub uri: Uri,
    pub address: Option<IpAddr>,
    pub id: Option<HeaderValue>,
    pub wants_html: bool,
}

pub struct Intake<'a, B> {
    /// For each flow that must judge the request. With none, it passes.
    pub signals: Result<Signals<'a>, RefusedRequest>,
    /// An error if it is lost, and so cannot be passed on even to report it.
    pub body: Result<GuardedBody<B>, RefusedRequest>,
}

impl Summary {
    /// Also takes a servlet container's session out of the path.
    pub fn new(settings: &Settings, peer: Option<IpAddr>, head: &mut Parts) -> Self {
        let (written, mut uri) = (head.uri.path(), head.uri.clone());
        let path = route::without_session(written);
        if path.len() < written.len() {
            let query = uri.query().map(|query| format!("?{query}")).unwrap_or_default();
            uri = Uri::try_from(format!("{path}{query}")).unwrap_or(uri);
            if !settings.report_only {
                head.uri.clone_from(&uri);
            }
        }
        let headers = &head.headers;
        Self {
            method: head.method.clone(),
            uri,
            address: peer.map(|peer| log::client_address(peer, headers, &settings.trusted_proxies)),
            id: headers.get("x-request-id").cloned(),
            wants_html: answer::wants_html(headers),
        }
    }

    pub fn is_read(&self) -> bool {
        matches!(self.method, Method::GET | Method::HEAD)
    }
}

/// Reads the body too, if some flow has the path.
pub async fn read<'a, B: Body<Data = Bytes>>(
    flows: &'a Flows,
    path: Result<&'a str, RefusedRequest>,
    head: &Parts,
    body: B,
    most_bytes: usize,
) -> Intake<'a, B> {
    let path = signal::refuse_overrides(&head.headers).and(path);
    match path.and_then(|path| flows.signals(&head.method, path, head.uri.query())) {
        Ok(signals) if !body.is_end_stream() && signals.iter().any(|(_, it)| it.route.in_flow) => {
            // Boxed, so that requests without a body do not carry room for all this.
            Box::pin(read_body(signals, head, body, most_bytes)).await
        }
        signals => {
            Intake { signals: signals.and_then(flows::to_judge), body: Ok(Either::Left(body)) }
        }
    }
}

async fn read_body<'a, B: Body<Data = Bytes>>(
    mut signals: Signals<'a>,
    head: &Parts,
    body: B,
    most_bytes: usize,
) -> Intake<'a, B> {
    let Some(body) = Buffered::read(body, most_bytes).await else {
        return Intake { signals: Err(NEVER_ENDED), body: Err(NEVER_ENDED) };
    };
    let whole = body.whole().cloned();
    let reading = async {
        let bytes = whole.ok_or(RefusedRequest::TOO_LARGE)?;
        for (_, signal) in
            signals.iter_mut().filter(|(_, it)| it.route.in_flow && !bytes.is_empty())
        {
            signal.read_body(&head.headers, &bytes).await?;
        }
        flows::to_judge(signals)
    };
    Intake { signals: reading.await, body: Ok(Either::Right(body)) }
}
