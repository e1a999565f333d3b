//! The flows that a guard enforces together, and which of them a request concerns.
//!
//! Each flow judges a request as if it were alone. The request goes through if every flow that
//! has its path allows it, or if none has and one passes it.

use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use http::Method;
use skep_flow::model::Model;
use skep_flow::{Error, Result};
use smallvec::SmallVec;

use crate::key::SessionKey;
use crate::refusal::{Reason, RefusedRequest};
use crate::route::{self, Found};
use crate::rules::{Position, Rules};
use crate::session::State;
use crate::signal::Signal;

const NO_SUCH_PATH: RefusedRequest =
    RefusedRequest::forbidden(Reason::NotInFlow, "no flow has or passes this method and path");
const LOOKALIKE: RefusedRequest = RefusedRequest::forbidden(
    Reason::NotInFlow,
    "its path resembles one of the flow, and no closer <skep:pass> lists it",
);

pub struct Flows {
    pub list: Vec<Flow>,
    /// Those of all flows.
    pub client_cookies: Vec<String>,
    pub outcome_headers: Vec<String>,
}

pub struct Flow {
    pub rules: Rules,
    /// Where a new client is, if the flow starts at a view.
    pub initial: Option<Arc<Position>>,
    /// For each state, how many steps have led to it.
    pub arrivals: Vec<AtomicU64>,
}

/// A request as each flow with a route for it reads it.
pub type Signals<'a> = SmallVec<[(&'a Flow, Signal<'a>); 1]>;

impl Flows {
    pub fn new(mut models: Vec<Model>, key: &SessionKey) -> Result<Self> {
        models.sort_by(|one, other| one.id.cmp(&other.id));
        if let Some([_, twin]) = models.windows(2).find(|pair| pair[0].id == pair[1].id) {
            return Err(twin.start.place.error(format!("a second flow has the id `{}`", twin.id)));
        }
        if models.is_empty() {
            return Err(Error::new("there is no flow to enforce"));
        }
        let edges = models.iter().flat_map(|model| &model.edges);
        let mut responses = edges.flat_map(|edge| &edge.binding).flat_map(|it| &it.responses);
        if let Some(response) =
            responses.find(|it| it.token.is_some() && *key != SessionKey::Bearer)
        {
            return Err(response.place.error("`token` needs --session bearer"));
        }
        let list = models.into_iter().map(Flow::new).collect::<Result<Vec<_>>>()?;
        let rules = || list.iter().map(|flow| &flow.rules);
        Ok(Self {
            client_cookies: rules().flat_map(|it| it.model.site.client_cookies.clone()).collect(),
            outcome_headers: rules().flat_map(|it| it.outcome_headers.clone()).collect(),
            list,
        })
    }

    /// The path by which a request is routed. One that servers read in different ways stands for
    /// its folder, if no flow has any path there.
    pub fn path<'p>(&self, raw: &'p str) -> std::result::Result<Cow<'p, str>, RefusedRequest> {
        route::canonical(raw).or_else(|refusal| {
            let folder = route::sure_folder(raw).ok_or(refusal)?;
            let path = format!("{folder}*");
            let is_outside = |flow: &Flow| {
                let routes = &flow.rules.routes;
                let is_wholly_passed = |it: &route::Route| !it.in_flow && it.path.ends_with("**");
                !routes.guards_within(&folder)
                    && routes.find(&path).route.is_none_or(is_wholly_passed)
            };
            if self.list.iter().all(is_outside) { Ok(path.into()) } else { Err(refusal) }
        })
    }

    pub fn signals<'a>(
        &'a self,
        method: &Method,
        path: &'a str,
        query: Option<&str>,
    ) -> std::result::Result<Signals<'a>, RefusedRequest> {
        let (mut signals, mut nearest_lookalike) = (Signals::new(), None);
        for flow in &self.list {
            let Found { route, lookalike } = flow.rules.routes.find(path);
            nearest_lookalike =
                lookalike.map(|it| it.rank_for(path)).into_iter().chain(nearest_lookalike).min();
            if let Some(route) = route {
                signals.push((flow, Signal::new(route, method.clone(), path, query)?));
            }
        }
        match nearest_lookalike {
            _ if signals.is_empty() => Err(NO_SUCH_PATH),
            Some(rank) if signals.iter().all(|(_, signal)| signal.route.rank_for(path) >= rank) => {
                Err(LOOKALIKE)
            }
            _ => Ok(signals),
        }
    }

    /// Whether a client may always fetch the site's root.
    pub fn passes_root(&self) -> bool {
        self.signals(&Method::GET, "/", None).and_then(to_judge).is_ok_and(|it| it.is_empty())
    }
}

/// Keeps the flows that must judge a request whose body has been read. With none, it passes.
pub fn to_judge(mut signals: Signals) -> std::result::Result<Signals, RefusedRequest> {
    let is_passed = signals.iter().any(|(_, signal)| signal.passes());
    signals.retain(|(_, signal)| signal.route.in_flow && !signal.passes());
    if signals.is_empty() && !is_passed { Err(NO_SUCH_PATH) } else { Ok(signals) }
}

impl Flow {
    pub fn position<'s>(&'s self, state: &'s State) -> Option<&'s Arc<Position>> {
        state.position(self.rules.version).or(self.initial.as_ref())
    }

    fn new(model: Model) -> Result<Self> {
        let arrivals = model.states.iter().map(|_| AtomicU64::new(0)).collect();
        let rules = Rules::new(model)?;
        Ok(Self { initial: rules.initial.clone().map(Arc::new), arrivals, rules })
    }
}
