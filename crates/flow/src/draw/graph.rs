//! What a drawing of one flow shows: its states and its transitions, as the file has them.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::read::{Family, Flow, State, Transition, Trigger, is_computed};
use crate::{Kind, SourceLine};

pub struct Graph<'a> {
    /// The flow's states come first.
    pub boxes: Vec<Shape<'a>>,
    /// All the transitions from one box to another share an arrow.
    pub arrows: BTreeMap<(usize, usize), Arrow<'a>>,
    pub start: Option<usize>,
}

#[derive(Clone, Copy)]
pub enum Shape<'a> {
    State(&'a State),
    /// Where the global transitions begin.
    AnyState,
    /// A target that is known only at run time.
    Computed(&'a str),
    /// A target that the flow lacks.
    Missing(&'a str),
    /// Where an outcome of a subflow leads if its caller has no transition for it.
    Error,
}

pub struct Arrow<'a> {
    pub labels: Vec<String>,
    /// It has a transition that is not an exception handler.
    pub is_solid: bool,
    /// Of its first transition.
    pub place: &'a SourceLine,
}

impl<'a> Graph<'a> {
    pub fn new(family: &'a Family, member: usize) -> Self {
        let flow: &Flow = &family.flows[member];
        let boxes = Vec::from_iter(flow.states.iter().map(Shape::State));
        let mut graph = Self { boxes, arrows: BTreeMap::new(), start: None };
        let mut targets =
            FxHashMap::from_iter(flow.states.iter().map(|state| state.id.as_str()).zip(0..));
        let start =
            flow.start.as_ref().map(|(id, _)| id).or(flow.states.first().map(|state| &state.id));
        graph.start = start.map(|id| graph.target(id, &mut targets));
        let any_state = (!flow.globals.is_empty()).then(|| graph.add(Shape::AnyState));
        let own = flow.states.iter().enumerate().map(|(at, state)| (at, &state.transitions));
        for (from, transitions) in own.chain(any_state.map(|at| (at, &flow.globals))) {
            let is_decision =
                flow.states.get(from).is_some_and(|state| state.kind == Kind::Decision);
            for transition in transitions {
                let to = transition.to.as_ref().map_or(from, |id| graph.target(id, &mut targets));
                let is_solid = !matches!(transition.on, Trigger::Exception(_));
                graph.join((from, to), label(transition, is_decision), is_solid, &transition.place);
            }
        }
        let mut error = None;
        for (from, state) in flow.states.iter().enumerate().filter(|_| !flow.is_abstract) {
            let Some(&callee) =
                state.subflow.as_ref().and_then(|id| family.callees[member].get(id))
            else {
                continue;
            };
            for outcome in unhandled(state, flow, &family.flows[callee]) {
                let to = *error.get_or_insert_with(|| graph.add(Shape::Error));
                graph.join((from, to), outcome.to_owned(), true, &state.place);
            }
        }
        graph
    }

    fn add(&mut self, shape: Shape<'a>) -> usize {
        self.boxes.push(shape);
        self.boxes.len() - 1
    }

    fn target(&mut self, id: &'a str, targets: &mut FxHashMap<&'a str, usize>) -> usize {
        let shape = if is_computed(id) { Shape::Computed(id) } else { Shape::Missing(id) };
        *targets.entry(id).or_insert_with(|| self.add(shape))
    }

    fn join(&mut self, ends: (usize, usize), label: String, is_solid: bool, place: &'a SourceLine) {
        let arrow =
            self.arrows.entry(ends).or_insert(Arrow { labels: Vec::new(), is_solid, place });
        arrow.is_solid |= is_solid;
        arrow.labels.push(label);
    }
}

fn label(transition: &Transition, is_decision: bool) -> String {
    let event = match &transition.on {
        Trigger::Any if is_decision => "else".to_owned(),
        Trigger::Any => "*".to_owned(),
        Trigger::Test(test) if is_decision => format!("if {test}"),
        Trigger::Event(text) | Trigger::Test(text) => text.clone(),
        Trigger::Exception(class) => class.rsplit('.').next().unwrap_or(class).to_owned(),
    };
    let condition = transition.condition.as_ref().map(|condition| format!(" [{condition}]"));
    Vec::from_iter((event + &condition.unwrap_or_default()).split_whitespace()).join(" ")
}

/// The end states of `callee` that no transition of its caller can match.
fn unhandled<'a>(state: &State, flow: &Flow, callee: &'a Flow) -> Vec<&'a str> {
    let mut events = FxHashSet::default();
    for transition in state.transitions.iter().chain(&flow.globals) {
        match &transition.on {
            Trigger::Any | Trigger::Test(_) => return Vec::new(),
            Trigger::Event(event) => _ = events.insert(event),
            Trigger::Exception(_) => {}
        }
    }
    let ends =
        callee.states.iter().filter(|end| end.kind == Kind::End && !events.contains(&end.id));
    ends.map(|end| end.id.as_str()).collect()
}
