//! Decides whether a request is in order, and where it may lead. No I/O and no sessions.

use foldhash::HashSet;
use skep_flow::http::{RequestPattern, ResponsePattern};
use skep_flow::model::{Edge, Model, OTHER_EVENT, Role, Scope, Values};
use skep_flow::{Kind, Result};
use smallvec::SmallVec;

use crate::data::Data;
use crate::route::Routes;
use crate::signal::{EVENT, Signal};
use crate::version::FlowVersion;

/// Past these, possibilities are dropped, which can only refuse more.
pub const MOST_STEPS: usize = 4096;
pub const MOST_VALUES: usize = 64;
/// Free choices in one transition, each of which doubles its outcomes.
const MOST_CHOICES: usize = 8;

pub struct Rules {
    pub model: Model,
    pub version: FlowVersion,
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
    pub data: Data,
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
    /// With what the request binds, but not yet what the response does.
    pub data: Data,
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
        let requests = Vec::from_iter(bindings().flat_map(|binding| &binding.requests));
        let routes = Routes::new(&Vec::from_iter(pages), &requests, &model.site.pass)?;
        let headers = bindings().flat_map(|binding| &binding.responses).flat_map(|r| &r.header);
        let outcome_headers =
            Vec::from_iter(HashSet::<_>::from_iter(headers.map(|(name, _)| name.clone())));

        let firsts = first_runs(&model);
        let first_pages = firsts.iter().flat_map(|run| &*model.state_at(run.location).pages);
        let entrances = Vec::from_iter(model.site.pages.iter().chain(first_pages).cloned());
        let initial = (model.state_at(model.start.to).kind == Kind::View).then(|| Position {
            location: model.start.to,
            values: firsts.into_iter().map(|run| run.values).take(MOST_VALUES).collect(),
            execution: None,
            data: Data::new(),
        });
        let mut first_edges = initial.iter().flat_map(|at| model.edges_from(at.location));
        if entrances.is_empty() && first_edges.all(|edge| requests_of(edge).is_empty()) {
            return Err(model.start.place.error(
                "no request starts this flow; give its first view a <skep:page> or a <skep:request>",
            ));
        }
        let version = FlowVersion::of(&model);
        Ok(Self { model, version, routes, outcome_headers, initial, entrances })
    }

    /// What the request may do, or `None` if it is out of order.
    pub fn plan<'a>(&'a self, at: Option<&'a Position>, signal: &Signal) -> Option<Plan<'a>> {
        let model = &self.model;
        let has_key = signal.execution.as_ref() == at.and_then(|at| at.execution.as_ref());
        if has_other_key(at, signal) {
            return None;
        }
        if let Some(at) = at {
            let mut runs = self.forward(at, signal);
            let shows = |location| has_key && self.shows(location, signal, &at.data);
            if runs.is_empty() && signal.is_read() && shows(at.location) {
                return Some(Plan::Refresh);
            }
            if runs.is_empty() && signal.method == http::Method::GET {
                let edges = model.edges_from(at.location).iter();
                let back = edges.filter(|edge| edge.role == Role::Back && shows(edge.to));
                runs = self::runs(model, back.map(|edge| (edge, at.data.clone())), &at.values);
            }
            if !runs.is_empty() {
                return self.admit(Some(at), runs, signal);
            }
        }
        let has_ended = at.is_none_or(|at| model.is_final(at.location));
        let enters = |page| signal.matches(page, &Data::new()).is_some();
        if (has_ended || !has_key) && self.entrances.iter().any(enters) {
            return self.admit(None, first_runs(model), signal);
        }
        // A flow with no first page, such as an API's, begins again with its first step.
        let first = self.initial.as_ref().filter(|_| has_ended && self.entrances.is_empty())?;
        let runs = Some(self.forward(first, signal)).filter(|runs| !runs.is_empty())?;
        self.admit(Some(first), runs, signal)
    }

    /// Whether the signal asks for a page of this location.
    pub fn shows(&self, location: usize, signal: &Signal, data: &Data) -> bool {
        let mut pages = self.model.state_at(location).pages.iter();
        pages.any(|page| signal.is_at(page, None, data).is_some())
    }

    /// If the request signals this edge, the data with what it binds.
    pub fn signalled(&self, edge: &Edge, signal: &Signal, data: &Data) -> Option<Data> {
        if edge.role != Role::Transition {
            return None;
        }
        if let patterns @ [_, ..] = requests_of(edge) {
            let bound = patterns.iter().find_map(|pattern| signal.matches(pattern, data))?;
            return Some(data.with(bound));
        }
        // Without a binding, an event is signalled in Spring's way, at the view's own page.
        let event = signal.event()?;
        let carries =
            |edge: &Edge, name| edge.event.is_some_and(|event| self.model.events[event] == name);
        let is_named =
            || self.model.edges_from(edge.from).iter().any(|other| carries(other, event));
        let mut pages = self.model.state_at(edge.from).pages.iter();
        let is_signalled = matches!(signal.method, http::Method::GET | http::Method::POST)
            && (carries(edge, event) || (carries(edge, OTHER_EVENT) && !is_named()))
            && pages.any(|page| signal.is_at(page, Some(EVENT), data).is_some());
        is_signalled.then(|| data.clone())
    }

    /// Drops each value whose property the model has set to false.
    pub fn forget_unset(&self, data: &mut Data, values: &Values) {
        data.retain(|name| {
            let mut variables = self.model.variables.iter();
            let variable = variables.position(|it| it.scope == Scope::Property && it.id == name);
            variable.is_some_and(|variable| values.get(variable))
        });
    }

    fn forward(&self, at: &Position, signal: &Signal) -> Vec<Run<'_>> {
        let edges = self.model.edges_from(at.location).iter();
        let taken = edges.filter_map(|edge| Some((edge, self.signalled(edge, signal, &at.data)?)));
        runs(&self.model, taken, &at.values)
    }

    /// A GET of some view's page goes through only if that view is where it may lead.
    fn admit<'a>(
        &self,
        from: Option<&'a Position>,
        runs: Vec<Run<'a>>,
        signal: &Signal,
    ) -> Option<Plan<'a>> {
        let is_some_page = || {
            let any_data = signal.ignoring_data();
            (0..self.model.locations.len()).any(|at| self.shows(at, &any_data, &Data::new()))
        };
        let is_stray = signal.is_read()
            && !runs.iter().any(|run| self.shows(run.location, signal, &run.data))
            && !from.is_some_and(|at| self.shows(at.location, signal, &at.data))
            && is_some_page();
        (!is_stray).then_some(Plan::Move { from, runs })
    }
}

/// With another key, Spring would resume another snapshot than the one the guard follows.
pub fn has_other_key(at: Option<&Position>, signal: &Signal) -> bool {
    signal.execution.as_ref() != at.and_then(|at| at.execution.as_ref())
        && (signal.execution.is_some() || signal.event().is_some())
}

fn first_runs(model: &Model) -> Vec<Run<'_>> {
    runs(model, [(&model.start, Data::new())], &[model.blank()])
}

/// Every way to take one of `first`, and then go on through states that do not wait.
fn runs<'a>(
    model: &'a Model,
    first: impl IntoIterator<Item = (&'a Edge, Data)>,
    values: &[Values],
) -> Vec<Run<'a>> {
    let mut pending = Vec::new();
    for (edge, data) in first {
        values.iter().for_each(|values| follow(edge, values, &data, &[], &mut pending));
    }
    let waits =
        |run: &Run| model.state_at(run.location).kind == Kind::View || model.is_final(run.location);
    if matches!(&pending[..], [only] if waits(only)) {
        return pending;
    }
    let (mut done, mut seen) = (Vec::new(), HashSet::default());
    while let Some(run) = pending.pop().filter(|_| seen.len() < MOST_STEPS) {
        let bindings = Vec::from_iter(run.responses.iter().map(|patterns| patterns.as_ptr()));
        if !seen.insert((run.location, run.values.clone(), run.data.clone(), bindings)) {
            continue;
        }
        if waits(&run) {
            done.push(run);
            continue;
        }
        for edge in model.edges_from(run.location).iter().filter(|edge| is_usable(edge)) {
            follow(edge, &run.values, &run.data, &run.responses, &mut pending);
        }
    }
    done
}

fn follow<'a>(
    edge: &'a Edge,
    values: &Values,
    data: &Data,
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
        data: data.clone(),
        responses: responses.clone(),
    }));
}

fn requests_of(edge: &Edge) -> &[RequestPattern] {
    edge.binding.as_ref().map_or(&[], |binding| &binding.requests)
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
pub fn is_usable(edge: &Edge) -> bool {
    match edge.role {
        Role::Transition | Role::Branch(_) | Role::Back => true,
        Role::Exception => {
            edge.binding.as_ref().is_some_and(|binding| !binding.responses.is_empty())
        }
        Role::Stay | Role::Summary | Role::Fault(_) => false,
    }
}
