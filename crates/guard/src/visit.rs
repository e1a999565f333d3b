//! What one request does to its session, and what the client and the operator are told of it.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, MutexGuard};

use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Response, StatusCode, header, request, response};
use skep_flow::http::ResponsePattern;
use smallvec::SmallVec;

use crate::answer::{self, WayBack};
use crate::claim::Claim;
use crate::client::{Client, Effects};
use crate::flows::{Flows, Signals};
use crate::intake::Summary;
use crate::key::SessionKey;
use crate::log::{Event, LoggedRequest};
use crate::metrics::Handled;
use crate::outcome::{Outcome, Reply};
use crate::refusal::{Reason, RefusedRequest, Unanswered};
use crate::rules::Plan;
use crate::session::State;
use crate::shared::Shared;
use crate::{digest, explain, lock, signal};

/// One request on its way through.
pub struct Visit<'a> {
    guard: &'a Shared,
    flows: &'a Flows,
    request: &'a Summary,
    client: &'a Client<'a>,
    /// One for each flow that must judge the request.
    claims: Vec<Claim<'a>>,
    /// Why no flow can judge it.
    problem: Option<RefusedRequest>,
    /// The request's digest, if it acts.
    digest: Option<u64>,
}

pub struct Verdict<'v> {
    /// One for each claim, which is `None` if the request is out of order there.
    plans: SmallVec<[Option<Plan<'v>>; 1]>,
    /// The first, with the claim that it comes from.
    pub refusal: Option<(RefusedRequest, Option<&'v Claim<'v>>)>,
    /// The request's digest with its headers, if its response could change the client's key.
    cause: Option<u64>,
}

/// An event of the log, without what all events of a request share.
#[derive(Default)]
struct Note<'n> {
    event: &'static str,
    claim: Option<&'n Claim<'n>>,
    to: Option<&'n str>,
    reason: Option<Reason>,
    status: Option<StatusCode>,
    message: &'n str,
}

impl Verdict<'_> {
    pub fn is_step(&self) -> bool {
        self.plans.iter().any(|plan| matches!(plan, Some(Plan::Move { .. })))
    }

    pub fn reads_body(&self) -> bool {
        self.patterns().any(ResponsePattern::reads_body)
    }

    /// All that the response will be compared with.
    fn patterns(&self) -> impl Iterator<Item = &ResponsePattern> {
        let runs = self.plans.iter().flat_map(|plan| match plan {
            Some(Plan::Move { runs, .. }) => runs.as_slice(),
            _ => &[],
        });
        runs.flat_map(|run| &run.responses).copied().flatten()
    }
}

/// Before the request is sent on.
impl<'a> Visit<'a> {
    pub fn new(
        guard: &'a Shared,
        flows: &'a Flows,
        request: &'a Summary,
        client: &'a Client<'a>,
    ) -> Self {
        Self { guard, flows, request, client, claims: Vec::new(), problem: None, digest: None }
    }

    /// Notes where the client is in each flow that has the request. It must be its turn.
    pub fn claim<'s: 'a>(
        &mut self,
        signals: Result<Signals<'s>, RefusedRequest>,
        head: &request::Parts,
        body: Option<&[u8]>,
    ) {
        match (signals, self.client.problem) {
            (Ok(signals), _) if signals.is_empty() => {}
            (Err(problem), _) | (_, Some(problem)) => self.problem = Some(problem),
            (Ok(signals), None) => {
                let state = self.client.state();
                let claim = |(flow, signal)| Claim::new(flow, signal, &state);
                self.claims = signals.into_iter().map(claim).collect();
            }
        }
        let (key, body) = (&self.guard.sessions.hashes.requests, body.unwrap_or_default());
        let acts = self.claims.iter().any(|claim| claim.signal.acts());
        self.digest = acts.then(|| digest::of_request(key, head, body));
    }

    /// Answers an exact repeat of a request whose response changed the session's key.
    pub fn answer_repeat(&self, head: &request::Parts) -> Option<Response<Bytes>> {
        let claim = self.claims.first().filter(|_| !self.guard.settings.report_only)?;
        let cookies = self.client.lost_cookies(|| self.cause(head))?;
        let refusal = RefusedRequest::ALREADY_DONE;
        self.report("refused", Handled::Refused, refusal, Some(claim));
        let page = self.current_page(&lock(&self.client.last_session().state), Some(claim));
        let mut response = match self.request.wants_html && page.is_some() {
            true => answer::see_other(page),
            false => {
                answer::refusal(refusal, &WayBack { page, is_read: false }, self.request.wants_html)
            }
        };
        response.headers_mut().extend(cookies.into_iter().map(|line| (header::SET_COOKIE, line)));
        Some(response)
    }

    pub fn judge(&self, head: &request::Parts) -> Verdict<'_> {
        let refusal = self.problem.map(|problem| (problem, None));
        let mut verdict = Verdict { plans: SmallVec::new(), refusal, cause: None };
        for claim in &self.claims {
            let plan = self.plan(claim, &head.headers);
            let refusal = plan.as_ref().err().map(|refusal| (*refusal, Some(claim)));
            verdict.refusal = verdict.refusal.or(refusal);
            verdict.plans.push(plan.ok());
        }
        // Only a response's body can change a token.
        let may_rekey = match self.guard.settings.session {
            SessionKey::Bearer => verdict.patterns().any(|pattern| pattern.token.is_some()),
            SessionKey::Guard | SessionKey::Cookie(_) => verdict.is_step(),
        };
        verdict.cause = (may_rekey && self.client.has_key()).then(|| self.cause(head));
        verdict
    }

    pub fn prepare(&self, headers: &mut HeaderMap, reads_body: bool) {
        if reads_body {
            headers.insert(header::ACCEPT_ENCODING, HeaderValue::from_static("identity"));
            headers.remove(header::RANGE);
        }
        if self.guard.settings.report_only {
            return;
        }
        self.client.filter_cookies(headers, &self.flows.client_cookies, !self.claims.is_empty());
        for outcome in &self.flows.outcome_headers {
            let tells = |name: &&http::HeaderName| signal::same_header(outcome, name.as_str());
            while let Some(name) = headers.keys().find(tells).cloned() {
                headers.remove(name);
            }
        }
    }

    pub fn restart(&self, headers: &HeaderMap) -> Response<Bytes> {
        if headers.get("sec-fetch-site").is_some_and(|site| site == "cross-site") {
            let refusal =
                RefusedRequest::forbidden(Reason::NotInFlow, "it comes from another site");
            return self.refuse(refusal, None);
        }
        self.tell(Note { event: "restart", message: "the client starts again", ..Note::default() });
        let mut response = answer::see_other(self.current_page(&State::default(), None));
        self.client.restart(response.headers_mut());
        response
    }

    fn plan<'c>(&self, claim: &'c Claim, headers: &HeaderMap) -> Result<Plan<'c>, RefusedRequest> {
        let outside = |detail| Err(RefusedRequest::forbidden(Reason::NotInFlow, detail));
        if headers.contains_key(header::UPGRADE) {
            return outside("only a path in <skep:pass> can change protocols");
        }
        let state = self.client.state();
        // The key may have changed while the request waited for its turn.
        let plan = match self.client.holds(&state) {
            true => claim.plan(&state, self.digest, self.client.failures),
            false => Err(RefusedRequest::EXPIRED),
        };
        drop(state);
        match plan {
            Ok(Plan::Move { .. }) if signal::is_speculative(headers) => outside("it is a prefetch"),
            Err(refusal) if refusal.reason == Reason::Expired => {
                let state = lock(&self.client.last_session().state);
                Err(claim.as_repeat(&state, self.digest).unwrap_or(refusal))
            }
            plan => plan,
        }
    }

    fn cause(&self, head: &request::Parts) -> u64 {
        digest::with_headers(&self.guard.digests, head, self.digest)
    }
}

/// After the application has answered, or has failed to.
impl Visit<'_> {
    /// Commits what the response shows. Returns whether the session may have changed.
    pub fn conclude(
        &self,
        verdict: Verdict,
        head: &mut response::Parts,
        body: Option<&[u8]>,
    ) -> bool {
        let mut handled = if self.claims.is_empty() { Handled::Passed } else { Handled::Page };
        let mut outcomes: SmallVec<[(&Claim, Outcome); 1]> = SmallVec::new();
        let mut in_doubt = Vec::new();
        if !self.claims.is_empty() {
            let reply = Reply::new(self.request.uri.path(), head.status, &head.headers, body);
            for (claim, plan) in self.claims.iter().zip(verdict.plans) {
                let is_step = matches!(plan, Some(Plan::Move { .. }));
                let outcome = claim.settle(plan, &reply);
                if is_step {
                    self.tell_step(claim, outcome.as_ref(), head.status);
                    let is_missed = outcome.is_none() || matches!(handled, Handled::NoStep);
                    handled = if is_missed { Handled::NoStep } else { Handled::Step };
                    in_doubt.extend(
                        (outcome.is_none() && head.status.is_server_error()).then_some(claim),
                    );
                }
                outcomes.extend(outcome.map(|outcome| (claim, outcome)));
            }
        }
        if verdict.refusal.is_none() {
            self.guard.metrics.count(handled);
        }
        let sets_cookie = head.headers.contains_key(header::SET_COOKIE);
        if outcomes.is_empty() && in_doubt.is_empty() && !sets_cookie {
            return false;
        }

        let mut state = self.client.state();
        let (mut moved, mut token) = (SmallVec::<[u64; 1]>::new(), None);
        for (claim, outcome) in outcomes {
            if claim.is_current(&state) {
                let version = claim.flow.rules.version;
                state.move_to(version, outcome.position);
                if let Some(digest) = self.digest {
                    state.remember(claim.sent(digest, None));
                }
                moved.push(version.flow);
                token = token.or(outcome.token);
            }
        }
        self.remember_failure(&mut state, in_doubt);
        let effects = Effects { moved: &moved, token: token.as_deref(), cause: verdict.cause };
        self.commit(state, &effects, &mut head.headers);
        true
    }

    pub fn fail(&self, failure: &Unanswered, is_step: bool) -> Response<Bytes> {
        let (Unanswered { refusal, cause }, claim) = (failure, self.claims.first());
        self.guard.metrics.count(Handled::Failed);
        self.guard.metrics.count_refusal(refusal.reason);
        let (reason, status) = (Some(refusal.reason), Some(refusal.status));
        self.tell(Note { event: "failed", claim, reason, status, message: cause, to: None });
        let mut response = self.answer(*refusal, claim);
        if is_step && refusal.reason == Reason::OutcomeUnknown {
            let mut state = self.client.state();
            self.remember_failure(&mut state, &self.claims);
            self.commit(state, &Effects::default(), response.headers_mut());
        }
        response
    }

    fn remember_failure<'c>(
        &self,
        state: &mut State,
        claims: impl IntoIterator<Item = &'c Claim<'c>>,
    ) {
        let Some(digest) = self.digest else { return };
        for claim in claims {
            state.failures = state.failures.saturating_add(1);
            state.remember(claim.sent(digest, Some(state.failures)));
        }
    }

    fn commit(&self, mut state: MutexGuard<State>, effects: &Effects, response: &mut HeaderMap) {
        let committed =
            self.client.commit(&mut state, effects, &self.flows.client_cookies, response);
        drop(state);
        if let Err(error) = committed {
            self.tell(Note { event: "failed", message: &error.to_string(), ..Note::default() });
        }
    }
}

/// What is said. The session's state must not be locked.
impl Visit<'_> {
    pub fn refuse(&self, refusal: RefusedRequest, claim: Option<&Claim>) -> Response<Bytes> {
        self.report("refused", Handled::Refused, refusal, claim);
        self.answer(refusal, claim)
    }

    pub fn only_report(&self, refusal: RefusedRequest, claim: Option<&Claim>) {
        self.report("would-refuse", Handled::WouldRefuse, refusal, claim);
    }

    fn answer(&self, refusal: RefusedRequest, claim: Option<&Claim>) -> Response<Bytes> {
        let page = self.current_page(&self.client.state(), claim);
        let way_back = WayBack { page, is_read: self.request.is_read() };
        answer::refusal(refusal, &way_back, self.request.wants_html)
    }

    /// The page in the claim's flow, or else in any.
    fn current_page(&self, state: &State, claim: Option<&Claim>) -> Option<String> {
        let mut flows = claim.map(|claim| claim.flow).into_iter().chain(&self.flows.list);
        let page = flows
            .find_map(|it| explain::current_page(&it.rules, it.position(state).map(Arc::as_ref)));
        page.or_else(|| self.flows.passes_root().then(|| "/".to_owned()))
    }

    fn report(
        &self,
        event: &'static str,
        handled: Handled,
        refusal: RefusedRequest,
        claim: Option<&Claim>,
    ) {
        self.guard.metrics.count(handled);
        self.guard.metrics.count_refusal(refusal.reason);
        let (reason, status) = (Some(refusal.reason), Some(refusal.status));
        self.tell(Note { event, claim, reason, status, message: refusal.detail, to: None });
    }

    fn tell_step(&self, claim: &Claim, outcome: Option<&Outcome>, status: StatusCode) {
        let note = Note { claim: Some(claim), status: Some(status), ..Note::default() };
        let Some(outcome) = outcome else {
            let message = &format!("its response, {status}, shows no one outcome");
            return self.tell(Note { event: "no-step", message, ..note });
        };
        let model = &claim.flow.rules.model;
        let state = model.locations[outcome.position.location].state;
        claim.flow.arrivals[state].fetch_add(1, Relaxed);
        if self.guard.settings.log_steps {
            let to = &model.states[state].name;
            self.tell(Note { event: "step", to: Some(to), message: &format!("to {to}"), ..note });
        }
    }

    fn tell(&self, note: Note) {
        let Summary { method, uri, address, id, .. } = self.request;
        let model = note.claim.map(|claim| &claim.flow.rules.model);
        let at = note.claim.and_then(|claim| claim.at.as_ref());
        let label = lock(&self.client.last_session().state).label;
        let request = LoggedRequest {
            client: *address,
            session: label.map(|label| format!("{label:016x}")),
            request_id: id.as_ref().and_then(|id| id.to_str().ok()),
            method: method.as_str(),
            path: uri.path(),
            flow: model.map(|model| model.id.as_str()),
            state: model.zip(at).map(|(model, at)| model.state_at(at.location).name.as_str()),
            to: note.to,
            reason: note.reason.map(Reason::code),
            status: note.status.map(|status| status.as_u16()),
        };
        let event = Event { event: note.event, request: Some(request), message: note.message };
        (self.guard.settings.log)(&event);
    }
}
