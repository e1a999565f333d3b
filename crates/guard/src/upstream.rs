//! The application's server, reached over kept-alive HTTP/1.1 connections.
//!
//! With hyper-util's client in place of this pool, a passed request cost the guard 26.0 µs of CPU
//! instead of 23.8 (`wrk` with 64 connections, medians of three rounds, on a busy machine). The
//! guard has no such margin over its target of 80% of nginx's rate.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use bytes::Bytes;
use http::uri::Authority;
use http::{HeaderValue, Request, Response, StatusCode, Uri, header};
use http_body_util::Either;
use hyper::body::Incoming;
use hyper::client::conn::http1::{Builder, SendRequest};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;

use crate::refusal::{Reason, RefusedRequest, Unanswered};
use crate::{BoxError, GuardedBody, lock};

/// Below the time for which common servers keep an idle connection, so that a request is not
/// sent just as one closes. It could not be sent again.
const MOST_IDLE: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Upstream {
    authority: Authority,
    /// How long the head of a response may take.
    timeout: Duration,
}

/// One thread's connections to the upstream, as a service. A failure is an [`Unanswered`].
#[derive(Clone)]
pub(crate) struct Pool(Arc<Connections>);

struct Connections {
    upstream: Upstream,
    /// In order of their last use. The newest may still be carrying a body.
    open: Mutex<VecDeque<(Sender, Instant)>>,
}

type Outgoing = Request<GuardedBody<Incoming>>;
type Sender = SendRequest<GuardedBody<Incoming>>;

impl Upstream {
    pub fn new(url: &str, timeout: Duration) -> skep_flow::Result<Self> {
        let uri = Uri::try_from(url).ok().filter(|uri| {
            uri.scheme_str().is_none_or(|scheme| scheme == "http")
                && uri.path_and_query().is_none_or(|rest| rest == "/")
        });
        let authority = uri.and_then(|uri| uri.into_parts().authority);
        let authority = authority.filter(|authority| !authority.as_str().contains('@'));
        let problem = || {
            skep_flow::Error::new(format!("the upstream must be http://HOST[:PORT], not `{url}`"))
        };
        Ok(Self { authority: authority.ok_or_else(problem)?, timeout })
    }

    pub(crate) fn pool(&self) -> Pool {
        Pool(Arc::new(Connections { upstream: self.clone(), open: Mutex::default() }))
    }
}

impl Connections {
    async fn forward(&self, request: Outgoing) -> Response<GuardedBody<Incoming>> {
        let mut is_sent = false;
        let sending = tokio::time::timeout(self.upstream.timeout, self.send(request, &mut is_sent));
        let (status, detail, problem) = match sending.await {
            Ok(Ok(response)) => return response.map(Either::Left),
            Ok(Err(error)) => (StatusCode::BAD_GATEWAY, "the application did not answer", error),
            Err(_) => {
                let detail = "the application did not answer in time";
                (StatusCode::GATEWAY_TIMEOUT, detail, "no answer in time".into())
            }
        };
        let refusal = match is_sent {
            true => RefusedRequest::failed(Reason::OutcomeUnknown, detail),
            false => {
                RefusedRequest::failed(Reason::Unavailable, "the application cannot be reached")
            }
        };
        let cause = format!("upstream {}: {problem}", self.upstream.authority);
        let mut response = Response::new(Either::Right(Bytes::new().into()));
        response
            .extensions_mut()
            .insert(Unanswered { refusal: refusal.with_status(status), cause });
        response
    }

    /// Sets `is_sent` while any of the request may have been written.
    async fn send(
        &self,
        mut request: Outgoing,
        is_sent: &mut bool,
    ) -> Result<Response<Incoming>, BoxError> {
        if !request.headers().contains_key(header::HOST) {
            request
                .headers_mut()
                .insert(header::HOST, HeaderValue::try_from(self.upstream.authority.as_str())?);
        }
        loop {
            let (mut sender, reused) = match self.idle() {
                Some(sender) => (sender, true),
                None => (Box::pin(self.connect()).await?, false),
            };
            *is_sent = true;
            let mut error = match sender.try_send_request(request).await {
                Ok(response) => {
                    lock(&self.open).push_back((sender, Instant::now()));
                    return Ok(response);
                }
                Err(error) => error,
            };
            // The request comes back only if none of it was written.
            let unsent = error.take_message();
            *is_sent = unsent.is_none();
            request = unsent.filter(|_| reused).ok_or_else(|| error.into_error())?;
        }
    }

    fn idle(&self) -> Option<Sender> {
        let mut open = lock(&self.open);
        let now = Instant::now();
        // Dropping a sender lets its connection finish what it is carrying.
        while open
            .front()
            .is_some_and(|(sender, used)| sender.is_closed() || now - *used > MOST_IDLE)
        {
            open.pop_front();
        }
        let ready = open.iter().position(|(sender, _)| sender.is_ready())?;
        open.remove(ready).map(|(sender, _)| sender)
    }

    async fn connect(&self) -> Result<Sender, BoxError> {
        let authority = &self.upstream.authority;
        let host = authority.host().trim_matches(['[', ']']);
        let stream = TcpStream::connect((host, authority.port_u16().unwrap_or(80))).await?;
        stream.set_nodelay(true)?;
        let (sender, connection) =
            Builder::new().writev(false).handshake(TokioIo::new(stream)).await?;
        tokio::spawn(connection.with_upgrades());
        Ok(sender)
    }
}

impl tower_service::Service<Outgoing> for Pool {
    type Response = Response<GuardedBody<Incoming>>;
    type Error = Infallible;
    type Future = Pin<Box<dyn Future<Output = Result<Self::Response, Infallible>> + Send>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Outgoing) -> Self::Future {
        let connections = self.0.clone();
        Box::pin(async move { Ok(connections.forward(request).await) })
    }
}
