//! One flow's part in a request: whether it is in order there, and what its response changes.

use std::sync::Arc;

use crate::explain;
use crate::flows::Flow;
use crate::outcome::{Outcome, Reply};
use crate::refusal::{Reason, RefusedRequest};
use crate::rules::{Plan, Position};
use crate::session::{Sent, State};
use crate::signal::Signal;

const UNANSWERED_TWIN: RefusedRequest = RefusedRequest::failed(
    Reason::OutcomeUnknown,
    "the same request was sent before, and the application did not say what became of it",
);

pub struct Claim<'a> {
    pub flow: &'a Flow,
    pub signal: Signal<'a>,
    /// Where the client was when the request had its turn.
    pub at: Option<Arc<Position>>,
}

impl<'a> Claim<'a> {
    pub fn new(flow: &'a Flow, signal: Signal<'a>, state: &State) -> Self {
        Self { flow, signal, at: flow.position(state).cloned() }
    }

    /// `digest` is the request's, if it acts. `failures` is the session's count when it arrived.
    pub fn plan(
        &self,
        state: &State,
        digest: Option<u64>,
        failures: u32,
    ) -> Result<Plan<'_>, RefusedRequest> {
        let (rules, at) = (&self.flow.rules, self.at.as_deref());
        let earlier = self.earlier(state, digest);
        // The second of two clicks has waited for the first, and its sender has seen no failure.
        if earlier.is_some_and(|sent| sent.failure > Some(failures)) {
            return Err(UNANSWERED_TWIN);
        }
        // A second click on the step that ended a run must not begin the next.
        let latest = state.sent.iter().rfind(|sent| sent.flow == rules.version.flow);
        let has_ended = at.is_some_and(|at| rules.model.is_final(at.location));
        if has_ended && latest.is_some_and(|it| Some(it.digest) == digest && it.failure.is_none()) {
            return Err(RefusedRequest::ALREADY_DONE);
        }
        rules.plan(at, &self.signal).ok_or_else(|| match self.as_repeat(state, digest) {
            Some(repeat) => repeat,
            None if state.has_lost(rules.version) => RefusedRequest::EXPIRED,
            None => explain::out_of_order(rules, at, &self.signal),
        })
    }

    /// The refusal for a request that the session has sent before.
    pub fn as_repeat(&self, state: &State, digest: Option<u64>) -> Option<RefusedRequest> {
        let earlier = self.earlier(state, digest)?;
        Some(earlier.failure.map_or(RefusedRequest::ALREADY_DONE, |_| UNANSWERED_TWIN))
    }

    /// Where the response leaves the client, unless that is where it was. A request has no plan
    /// if it was out of order and only reported.
    pub fn settle(&self, plan: Option<Plan>, reply: &Reply) -> Option<Outcome> {
        let (rules, at) = (&self.flow.rules, self.at.as_deref());
        let position = match plan {
            Some(Plan::Move { from, runs }) => {
                return reply.settle(rules, &self.signal, from, runs);
            }
            Some(Plan::Refresh) => reply.first_key(rules, at?),
            None => reply.stray_page(rules, at?, &self.signal),
        };
        position.map(|position| Outcome { position, token: None })
    }

    /// A refresh does not hold the turn, so the client may have moved on meanwhile.
    pub fn is_current(&self, state: &State) -> bool {
        self.flow.position(state).map(Arc::as_ptr) == self.at.as_ref().map(Arc::as_ptr)
    }

    pub fn sent(&self, digest: u64, failure: Option<u32>) -> Sent {
        let from = self.at.as_ref().map_or(usize::MAX, |at| at.location);
        Sent { digest, flow: self.flow.rules.version.flow, from, failure }
    }

    fn earlier<'s>(&self, state: &'s State, digest: Option<u64>) -> Option<&'s Sent> {
        let own = (self.flow.rules.version.flow, digest?);
        state.sent.iter().find(|sent| (sent.flow, sent.digest) == own)
    }
}
