//! Spring Web Flow's rules for matching and taking a transition, as edges.

use rustc_hash::FxHashMap;

use super::expression::{Test, quoted};
use super::layout::{Call, Layout};
use super::{Edge, Expr, OTHER_EVENT, Op, Role, Scope};
use crate::limits::Allowance;
use crate::read::{Action, History, State, Transition, Trigger, is_computed};
use crate::report::{Finding, Rule};
use crate::{Kind, Result, SourceLine};

pub(super) struct Builder<'a> {
    pub layout: &'a Layout<'a>,
    pub allowance: &'a mut Allowance,
    pub edges: Vec<Edge>,
    events: Vec<String>,
    event_indices: FxHashMap<&'a str, usize>,
    /// What has been done, at each point where the current state's code may throw.
    pub throws: Vec<(usize, Vec<Op>)>,
}

/// The state being left.
pub(super) struct Source<'a> {
    pub call: &'a Call<'a>,
    pub state: &'a State,
    /// The state's location, or that of the end state from which its subflow returns.
    pub from: usize,
    pub role: Role,
    /// In the order in which Spring tries them, without exception handlers.
    pub transitions: Vec<&'a Transition>,
    /// The position of each among them, ordered by the event that it names, if any.
    by_event: Vec<(Option<&'a str>, usize)>,
}

impl<'a> Builder<'a> {
    pub fn new(layout: &'a Layout<'a>, allowance: &'a mut Allowance) -> Self {
        let (edges, events, event_indices, throws) = Default::default();
        Self { layout, allowance, edges, events, event_indices, throws }
    }

    /// Returns the start edge, the other edges, and the names of events.
    pub fn build(mut self, initial: Vec<Op>) -> Result<(Edge, Vec<Edge>, Vec<String>)> {
        let (root, error) = (&self.layout.calls[0], self.layout.error);
        let start = self.begin(root, error, initial)?;
        for call in &self.layout.calls {
            for at in 0..call.flow.states.len() {
                self.leave(call, at)?;
            }
        }
        self.push(edge(error, error, Role::Stay, Vec::new(), &root.flow.place))?;
        // An event that no edge carries is still a name of the flow.
        for transition in self.layout.family.flows.iter().flat_map(|flow| flow.transitions()) {
            if let Trigger::Event(name) | Trigger::Exception(name) = &transition.on {
                self.event(name);
            }
        }
        Ok((start, self.edges, self.events))
    }

    /// The edge that starts a flow.
    pub fn begin(&mut self, call: &'a Call<'a>, from: usize, mut ops: Vec<Op>) -> Result<Edge> {
        let flow = call.flow;
        call.names.clear(&[Scope::Flow, Scope::View, Scope::Flash, Scope::Request], &mut ops);
        self.run(call, &flow.inputs, &mut ops)?;
        self.run(call, &flow.on_start, &mut ops)?;
        let first = (&flow.states[0].id, &flow.place);
        let (id, place) = flow.start.as_ref().map_or(first, |(id, place)| (id, place));
        let Some(&at) = self.layout.indices[call.member].get(id.as_str()) else {
            let finding = Finding::dangling("the start", id, place);
            return Ok(edge(from, self.layout.error, fault(Some(finding), call), ops, place));
        };
        self.enter(call, &flow.states[at], &mut ops)?;
        Ok(edge(from, call.base + at, Role::Transition, ops, place))
    }

    /// Signals every event that the state tells apart. Returns when none of them matches, and
    /// when one that it does not name fails to.
    pub fn signal_any(&mut self, source: &Source<'a>, ops: &[Op]) -> Result<(Test, Expr)> {
        let mut none = Test::constant(true);
        for (position, transition) in source.transitions.iter().enumerate() {
            let Trigger::Event(event) = &transition.on else { continue };
            if source.naming(Some(event)).next() == Some(position) {
                none = none.and(self.signal(source, Some(event), ops)?);
            }
        }
        let other = self.signal(source, Some(OTHER_EVENT), ops)?;
        Ok((none.and(other.clone()), other.yes))
    }

    /// Adds an edge for each transition that may be the first to match. Returns when none does.
    pub fn signal(
        &mut self,
        source: &Source<'a>,
        event: Option<&'a str>,
        ops: &[Op],
    ) -> Result<Test> {
        let named = source.naming(event).filter(|_| event.is_some());
        let mut positions: Vec<usize> = named.chain(source.naming(None)).collect();
        positions.sort_unstable();
        self.allowance.spend(positions.len() / 8)?;
        let mut unmatched = Test::constant(true);
        for transition in positions.into_iter().map(|position| source.transitions[position]) {
            let matches = self.criteria(source.call, transition)?;
            let enabled = unmatched.yes.clone().and(matches.yes.clone());
            if enabled != Expr::Const(false) {
                self.take(source, event, transition, require(ops, enabled))?;
            }
            unmatched = unmatched.and(matches.negated());
            if unmatched.yes == Expr::Const(false) {
                break;
            }
        }
        Ok(unmatched)
    }

    pub fn criteria(&mut self, call: &Call, transition: &Transition) -> Result<Test> {
        self.allowance.spend(transition.size())?;
        let test = match &transition.on {
            Trigger::Test(text) => call.names.test(text),
            _ => Test::constant(true),
        };
        let test = test.and(call.names.has_data(transition.binding.as_deref()));
        Ok(match &transition.condition {
            Some(condition) => test.and(call.names.exact_test(condition, &transition.place)?),
            None => test,
        })
    }

    /// Adds the edges of a transition that has matched.
    pub fn take(
        &mut self,
        source: &Source<'a>,
        event: Option<&'a str>,
        transition: &'a Transition,
        mut ops: Vec<Op>,
    ) -> Result<()> {
        let Source { call, state, from, .. } = *source;
        let can_veto = source.role != Role::Exception;
        let validated = state.validates && transition.binds != Some(false);
        let guarded = !state.pages.is_empty() || transition.binding.is_some();
        if can_veto && state.kind == Kind::View && (validated || guarded) {
            self.veto(source, ops.clone())?;
        }
        for action in &transition.actions {
            if let (Action::Evaluate { expression, .. }, true) = (action, can_veto) {
                self.throws.push((from, ops.clone()));
                let verdict = match quoted(expression) {
                    Some(result) => Test::constant(["success", "yes", "true"].contains(&result)),
                    None => call.names.test(expression),
                };
                let mut vetoed = require(&ops, verdict.no);
                call.names.run(action, &mut vetoed)?;
                self.veto(source, vetoed)?;
                ops = require(&ops, verdict.yes);
            }
            call.names.run(action, &mut ops)?;
        }
        call.names.bind_data(transition.binding.as_deref(), &mut ops);
        let event = event.map(|event| self.event(event));
        let role = match state.kind {
            Kind::Decision if can_veto => Role::Branch(transition.on != Trigger::Any),
            _ => source.role.clone(),
        };
        let arrive = |to, role, ops| {
            let binding = transition.binding.clone();
            Edge { event, binding, ..edge(from, to, role, ops, &transition.place) }
        };
        if transition.to.as_deref().is_none_or(is_computed) {
            let mut ops = ops.clone();
            self.pause(call, state, &mut ops)?;
            self.push(arrive(from, role.clone(), ops))?;
        }
        let Some(to) = &transition.to else { return Ok(()) };
        let targets = match self.layout.indices[call.member].get(to.as_str()) {
            Some(&at) => at..at + 1,
            None if is_computed(to) => 0..call.flow.states.len(),
            None => {
                let own =
                    state.transitions.as_ptr_range().contains(&std::ptr::from_ref(transition));
                let finding =
                    Finding::dangling_from(own.then_some(&state.id), to, &transition.place);
                return self.push(arrive(self.layout.error, fault(Some(finding), call), ops));
            }
        };
        self.run(call, &state.on_exit, &mut ops)?;
        if state.kind == Kind::View {
            let history = transition.history.unwrap_or(History::Preserve);
            self.layout.snapshots.leave(from, history, &mut ops);
            call.names.clear(&[Scope::View], &mut ops);
        }
        for (at, mut ops) in targets.clone().zip(std::iter::repeat_n(ops, targets.len())) {
            self.enter(call, &call.flow.states[at], &mut ops)?;
            self.push(arrive(call.base + at, role.clone(), ops))?;
        }
        Ok(())
    }

    fn veto(&mut self, source: &Source<'a>, mut ops: Vec<Op>) -> Result<()> {
        if source.call.flow.legacy {
            self.enter(source.call, source.state, &mut ops)?;
        } else {
            self.pause(source.call, source.state, &mut ops)?;
        }
        self.stay(source, ops)
    }

    pub fn stay(&mut self, source: &Source, ops: Vec<Op>) -> Result<()> {
        self.push(edge(source.from, source.from, Role::Stay, ops, &source.state.place))
    }

    /// Adds the edge to the error state for when no transition matches.
    pub fn fail(
        &mut self,
        source: &Source,
        outcome: Option<&'a str>,
        ops: &[Op],
        when: Test,
    ) -> Result<()> {
        if when.yes == Expr::Const(false) {
            return Ok(());
        }
        let State { id, place, .. } = source.state;
        let finding = when.exact.then(|| match outcome {
            Some(outcome) => {
                let message =
                    format!("`{id}` has no transition for its subflow's outcome `{outcome}`");
                Finding::new(Rule::UnhandledOutcome, place, message)
            }
            None => {
                Finding::new(Rule::NoMatch, place, format!("no transition of `{id}` may match"))
            }
        });
        let (event, role) =
            (outcome.map(|outcome| self.event(outcome)), fault(finding, source.call));
        self.push(Edge {
            event,
            ..edge(source.from, self.layout.error, role, require(ops, when.yes), place)
        })
    }

    fn enter(&mut self, call: &Call, state: &State, ops: &mut Vec<Op>) -> Result<()> {
        self.run(call, &state.on_entry, ops)?;
        if state.kind == Kind::End {
            self.run(call, &call.flow.on_end, ops)?;
        }
        self.pause(call, state, ops)
    }

    /// A view renders, and the request ends.
    fn pause(&mut self, call: &Call, state: &State, ops: &mut Vec<Op>) -> Result<()> {
        if state.kind == Kind::View {
            self.run(call, &state.on_render, ops)?;
            for call in super::layout::stack(&self.layout.calls, call.caller).chain([call]) {
                call.names.clear(&[Scope::Flash, Scope::Request], ops);
            }
        }
        Ok(())
    }

    pub fn run(&mut self, call: &Call, actions: &[Action], ops: &mut Vec<Op>) -> Result<()> {
        for action in actions {
            self.allowance.spend(action.size())?;
            call.names.run(action, ops)?;
        }
        Ok(())
    }

    pub fn event(&mut self, name: &'a str) -> usize {
        *self.event_indices.entry(name).or_insert_with(|| {
            self.events.push(name.to_owned());
            self.events.len() - 1
        })
    }

    pub fn push(&mut self, edge: Edge) -> Result<()> {
        let size = |op: &Op| match op {
            Op::Require(expr) | Op::Set(_, expr) => expr.size(),
            Op::Choose(_) => 1,
        };
        self.allowance.spend(1 + edge.ops.iter().map(size).sum::<usize>())?;
        if !edge.ops.contains(&Op::Require(Expr::Const(false))) {
            self.edges.push(edge);
        }
        Ok(())
    }
}

impl<'a> Source<'a> {
    pub fn new(call: &'a Call<'a>, state: &'a State, from: usize) -> Self {
        let globals = call.flow.globals.iter().filter(|_| state.kind != Kind::Decision);
        let all = state.transitions.iter().chain(globals);
        let transitions: Vec<_> = all.filter(|t| !matches!(t.on, Trigger::Exception(_))).collect();
        let event = |transition: &&'a Transition| match &transition.on {
            Trigger::Event(event) => Some(event.as_str()),
            _ => None,
        };
        let mut by_event: Vec<_> = transitions.iter().map(event).zip(0..).collect();
        by_event.sort_unstable();
        Self { call, state, from, role: Role::Transition, transitions, by_event }
    }

    /// The positions of the transitions that name this event, or of those that name none.
    fn naming(&self, event: Option<&str>) -> impl Iterator<Item = usize> {
        let first = self.by_event.partition_point(|(named, _)| *named < event);
        let rest = self.by_event[first..].iter();
        rest.take_while(move |(named, _)| *named == event).map(|&(_, position)| position)
    }
}

pub(super) fn edge(from: usize, to: usize, role: Role, ops: Vec<Op>, place: &SourceLine) -> Edge {
    Edge { from, to, event: None, role, ops, place: place.clone(), binding: None }
}

fn fault(finding: Option<Finding>, call: &Call) -> Role {
    Role::Fault(finding.map(|finding| Box::new((finding.within(call.flow), call.depth))))
}

pub(super) fn require(ops: &[Op], condition: Expr) -> Vec<Op> {
    let check = (condition != Expr::Const(true)).then_some(Op::Require(condition));
    ops.iter().cloned().chain(check).collect()
}
