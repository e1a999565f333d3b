//! The way of one request: read it, check it, pass it on, and commit what the response shows.

use std::net::IpAddr;
use std::time::Instant;

use bytes::Bytes;
use http::{Method, Request, Response, StatusCode};
use http_body_util::Either;
use hyper::body::Body;

use crate::answer::{self, RESTART_PATH};
use crate::body::{self, Buffered, GuardedBody};
use crate::client::Client;
use crate::intake::{self, Intake, Summary};
use crate::refusal::{Reason, RefusedRequest, Unanswered};
use crate::shared::Shared;
use crate::visit::Visit;

const STOPPING: RefusedRequest =
    RefusedRequest::failed(Reason::Unavailable, "the guard is stopping")
        .with_status(StatusCode::SERVICE_UNAVAILABLE);

/// `forward` is called at most once, and only if the request may pass.
///
/// The future must be run to its end, or a step that the application took may go unrecorded.
pub async fn handle<B, R, E, F>(
    guard: &Shared,
    peer: Option<IpAddr>,
    request: Request<B>,
    forward: impl FnOnce(Request<GuardedBody<B>>) -> F,
) -> Result<Response<GuardedBody<R>>, E>
where
    B: Body<Data = Bytes>,
    R: Body<Data = Bytes>,
    F: Future<Output = Result<Response<R>, E>>,
{
    let own = |response: Response<Bytes>| Ok(response.map(|body| Either::Right(body.into())));
    let (settings, flows) = (&guard.settings, guard.flows());
    let (mut head, body) = request.into_parts();
    let summary = Summary::new(settings, peer, &mut head);
    let path = flows.path(summary.uri.path());
    let path = path.as_deref().map_err(|refusal| *refusal);
    let Intake { signals, body } = intake::read(&flows, path, &head, body, settings.max_body).await;

    let is_restart = head.method == Method::POST && summary.uri.path() == RESTART_PATH;
    let in_flow = !is_restart && signals.as_ref().is_ok_and(|signals| !signals.is_empty());
    let client = Client::find(guard, &head, in_flow);
    let mut turn = if in_flow { Some(client.session.turn.lock().await) } else { None };
    let mut visit = Visit::new(guard, &flows, &summary, &client);
    let Some(in_flight) = guard.traffic.enter() else { return own(visit.refuse(STOPPING, None)) };
    if is_restart {
        let response = visit.restart(&head.headers);
        guard.sessions.flush().await;
        return own(response);
    }
    let body = match body {
        Ok(body) => body,
        Err(lost) => return own(visit.refuse(lost, None)),
    };
    visit.claim(signals, &head, body::bytes(&body));
    if let Some(response) = visit.answer_repeat(&head) {
        return own(response);
    }
    let verdict = visit.judge(&head);
    if let Some((refusal, claim)) = verdict.refusal {
        if !settings.report_only {
            return own(visit.refuse(refusal, claim));
        }
        visit.only_report(refusal, claim);
    }
    let (is_step, reads_body) = (verdict.is_step(), verdict.reads_body());
    turn = turn.filter(|_| is_step || verdict.refusal.is_some());
    // A stop does not wait for a request that only reads, which may be a long poll.
    let _in_flight = (is_step || !summary.is_read()).then_some(in_flight);

    visit.prepare(&mut head.headers, reads_body);
    let sent = Instant::now();
    let mut response = forward(Request::from_parts(head, body)).await?;
    guard.metrics.count_wait(sent.elapsed());
    let response = match response.extensions_mut().remove::<Unanswered>() {
        Some(failure) => Err(failure),
        None if reads_body => Box::pin(read_response(response, settings.max_body)).await,
        None => Ok(response.map(Either::Left)),
    };

    let (response, is_changed) = match response {
        Ok(response) => {
            let (mut head, body) = response.into_parts();
            let is_changed = visit.conclude(verdict, &mut head, body::bytes(&body));
            if in_flow && !settings.report_only {
                answer::forbid_caching(&mut head.headers);
            }
            (Ok(Response::from_parts(head, body)), is_changed)
        }
        Err(failure) => (own(visit.fail(&failure, is_step)), is_step),
    };
    if is_changed {
        guard.sessions.flush().await;
    }
    drop(turn);
    response
}

async fn read_response<R: Body<Data = Bytes>>(
    response: Response<R>,
    most_bytes: usize,
) -> Result<Response<GuardedBody<R>>, Unanswered> {
    let (head, body) = response.into_parts();
    let body = Buffered::read(body, most_bytes).await.ok_or_else(|| Unanswered {
        refusal: RefusedRequest::failed(
            Reason::OutcomeUnknown,
            "the application's answer broke off",
        ),
        cause: "the response's body did not end".to_owned(),
    })?;
    Ok(Response::from_parts(head, Either::Right(body)))
}
