//! Decides whether a request is in order, and where it may lead. No I/O and no sessions.

use foldhash::HashSet;
use skep_flow::http::{RequestPattern, ResponsePattern};
use skep_flow::model::{Edge, Model, OTHER_EVENT, Role, Values};
use skep_flow::{Kind, Result};
use smallvec::SmallVec;

use crate::refusal::RefusedRequest;
use crate::route::Routes;
use crate::signal::{EVENT, Signal};

/// Past these, possibilities are dropped, which can only refuse more.
const MOST_STEPS: usize = 4096;
pub const MOST_VALUES: usize = 64;
/// Free choices in one transition, each of which doubles its outcomes.
const MOST_CHOICES: usize = 8;

const OUT_OF_ORDER: RefusedRequest = RefusedRequest::forbidden("it is out of order");

pub struct Rules {
    pub model: Model,
    pub routes: Routes,
    /// Headers that tell an outcome, which a client therefore may not send.
    pub outcome_headers: Vec<String>,
    /// Where a new client is, if the flow starts at a view.
    pub initial: Option<Position>,
    /// The pages by which a client can begin.
    pub entrances: Vec<RequestPattern>,
}

/// Where a client is: a view, or the end.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Position {
    pub location: usize,
    /// Several, when the flow sets a variable to something that the guard cannot see.
    pub values: SmallVec<[Values; 1]>,
    /// Spring's key for this view, if the application uses one.
    pub execution: Option<String>,
}

pub enum Plan<'a> {
    /// Show the current page again.
    Refresh,
    /// The response picks one of these runs, or none.
    Move { from: Option<&'a Position>, runs: Vec<Run<'a>> },
}

/// A way from one view to the next.
#[derive(Clone)]
pub struct Run<'a> {
    pub location: usize,
    pub values: Values,
    /// For each transition on the way that binds responses, its alternatives.
    pub responses: Vec<&'a [ResponsePattern]>,
}

impl Rules {
    pub fn new(model: Model) -> Result<Self> {
        let usable = model.edges.iter().filter(|edge| is_usable(edge)).chain([&model.start]);
        if let Some(edge) = usable.into_iter().find(|edge| edge.choices() > MOST_CHOICES) {
            let message =
                format!("over {MOST_CHOICES} variables get values here that the guard cannot see");
            return Err(edge.place.error(message));
        }
        if let Some(edge) = model.edges.iter().find(|edge| is_never_seen_to_end(&model, edge)) {
            return Err(edge.place.error(
                "no response could show that this step was taken, so a client could repeat it; \
                 give it a <skep:response>, or the state that it leads to a <skep:page>",
            ));
        }
        let bindings = || model.edges.iter().filter_map(|edge| edge.binding.as_deref());
        let pages = model.states.iter().flat_map(|state| &*state.pages).chain(&model.site.pages);
        let patterns =
            Vec::from_iter(pages.chain(bindings().flat_map(|binding| &binding.requests)));
        let routes = Routes::new(&patterns, &model.site.pass)?;
        let headers = bindings().flat_map(|binding| &binding.responses).flat_map(|r| &r.header);
        let outcome_headers =
            Vec::from_iter(HashSet::<_>::from_iter(headers.map(|(name, _)| name.clone())));

        let firsts = runs(&model, [&model.start], &[model.blank()]);
        let first_pages = firsts.iter().flat_map(|run| &*model.state_at(run.location).pages);
        let entrances = Vec::from_iter(model.site.pages.iter().chain(first_pages).cloned());
        if entrances.is_empty() {
            return Err(model
                .start
                .place
                .error("no request starts this flow; give its first view a <skep:page>"));
        }
        let initial = (model.state_at(model.start.to).kind == Kind::View).then(|| Position {
            location: model.start.to,
            values: firsts.into_iter().map(|run| run.values).take(MOST_VALUES).collect(),
            execution: None,
        });
        Ok(Self { model, routes, outcome_headers, initial, entrances })
    }

    pub fn plan<'a>(
        &'a self,
        at: Option<&'a Position>,
        signal: &Signal,
    ) -> std::result::Result<Plan<'a>, RefusedRequest> {
        let model = &self.model;
        let execution = at.and_then(|at| at.execution.as_ref());
        let has_key = signal.execution.as_ref() == execution;
        // With another key, Spring would resume another snapshot than the one the guard follows.
        if !has_key && (signal.execution.is_some() || signal.event().is_some()) {
            return Err(OUT_OF_ORDER);
        }
        if let Some(at) = at {
            let edges = model.edges_from(at.location);
            let forward = edges.iter().filter(|edge| self.is_signalled(edge, signal));
            let mut runs = runs(model, forward, &at.values);
            if runs.is_empty() && has_key && signal.is_read() && self.shows(at.location, signal) {
                return Ok(Plan::Refresh);
            }
            if runs.is_empty() && has_key && signal.method == http::Method::GET {
                let back = edges
                    .iter()
                    .filter(|edge| edge.role == Role::Back && self.shows(edge.to, signal));
                runs = self::runs(model, back, &at.values);
            }
            if !runs.is_empty() {
                return self.admit(Some(at), runs, signal);
            }
        }
        let may_start = at.is_none_or(|at| model.is_final(at.location)) || !has_key;
        if may_start && self.entrances.iter().any(|page| signal.matches(page)) {
            return self.admit(None, runs(model, [&model.start], &[model.blank()]), signal);
        }
        Err(OUT_OF_ORDER)
    }

    /// Whether the signal asks for a page of this location.
    pub fn shows(&self, location: usize, signal: &Signal) -> bool {
        self.model.state_at(location).pages.iter().any(|page| signal.is_at(page, None))
    }

    /// A GET of some view's page goes through only if that view is where it may lead.
    fn admit<'a>(
        &self,
        from: Option<&'a Position>,
        runs: Vec<Run<'a>>,
        signal: &Signal,
    ) -> std::result::Result<Plan<'a>, RefusedRequest> {
        let shows = |location| self.shows(location, signal);
        let is_stray = signal.is_read()
            && !runs.iter().map(|run| run.location).chain(from.map(|at| at.location)).any(shows)
            && (0..self.model.locations.len()).any(shows);
        if is_stray { Err(OUT_OF_ORDER) } else { Ok(Plan::Move { from, runs }) }
    }

    fn is_signalled(&self, edge: &Edge, signal: &Signal) -> bool {
        if edge.role != Role::Transition {
            return false;
        }
        if let Some(binding) = edge.binding.as_ref().filter(|binding| !binding.requests.is_empty())
        {
            return binding.requests.iter().any(|pattern| signal.matches(pattern));
        }
        // Without a binding, an event is signalled in Spring's way, at the view's own page.
        let Some(event) = signal.event() else { return false };
        let carries =
            |edge: &Edge, name| edge.event.is_some_and(|event| self.model.events[event] == name);
        let is_named =
            || self.model.edges_from(edge.from).iter().any(|other| carries(other, event));
        let mut pages = self.model.state_at(edge.from).pages.iter();
        matches!(signal.method, http::Method::GET | http::Method::POST)
            && (carries(edge, event) || (carries(edge, OTHER_EVENT) && !is_named()))
            && pages.any(|page| signal.is_at(page, Some(EVENT)))
    }
}

/// Every way to take one of `first`, and then go on through states that do not wait.
fn runs<'a>(
    model: &'a Model,
    first: impl IntoIterator<Item = &'a Edge>,
    values: &[Values],
) -> Vec<Run<'a>> {
    let mut pending = Vec::new();
    for edge in first {
        values.iter().for_each(|values| follow(edge, values, &[], &mut pending));
    }
    let waits =
        |run: &Run| model.state_at(run.location).kind == Kind::View || model.is_final(run.location);
    if matches!(&pending[..], [only] if waits(only)) {
        return pending;
    }
    let (mut done, mut seen) = (Vec::new(), HashSet::default());
    while let Some(run) = pending.pop().filter(|_| seen.len() < MOST_STEPS) {
        let bindings = Vec::from_iter(run.responses.iter().map(|patterns| patterns.as_ptr()));
        if !seen.insert((run.location, run.values.clone(), bindings)) {
            continue;
        }
        if waits(&run) {
            done.push(run);
            continue;
        }
        for edge in model.edges_from(run.location).iter().filter(|edge| is_usable(edge)) {
            follow(edge, &run.values, &run.responses, &mut pending);
        }
    }
    done
}

fn follow<'a>(
    edge: &'a Edge,
    values: &Values,
    earlier: &[&'a [ResponsePattern]],
    runs: &mut Vec<Run<'a>>,
) {
    let is_new =
        |own: &&[_]| !own.is_empty() && !earlier.iter().any(|other| std::ptr::eq(*other, *own));
    let own = edge.binding.as_ref().map(|binding| binding.responses.as_slice()).filter(is_new);
    let responses = Vec::from_iter(earlier.iter().copied().chain(own));
    runs.extend(edge.outcomes(values).map(|values| Run {
        location: edge.to,
        values,
        responses: responses.clone(),
    }));
}

fn is_never_seen_to_end(model: &Model, edge: &Edge) -> bool {
    let target = model.state_at(edge.to);
    edge.role == Role::Transition
        && edge
            .binding
            .as_ref()
            .is_some_and(|it| !it.requests.is_empty() && it.responses.is_empty())
        && (target.kind == Kind::View || model.is_final(edge.to))
        && target.pages.is_empty()
}

/// The guard takes no edge that stands for a failure, unless a response is bound to it.
fn is_usable(edge: &Edge) -> bool {
    match edge.role {
        Role::Transition | Role::Branch(_) | Role::Back => true,
        Role::Exception => {
            edge.binding.as_ref().is_some_and(|binding| !binding.responses.is_empty())
        }
        Role::Stay | Role::Summary | Role::Fault(_) => false,
    }
}
