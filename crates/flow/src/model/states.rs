//! Spring Web Flow's rules for leaving each kind of state.

use rustc_hash::FxHashSet;

use super::edges::{Builder, Source, edge, require};
use super::expression::{Test, quoted};
use super::layout::Call;
use super::{BACK_EVENT, Edge, Expr, Op, Role, Scope};
use crate::read::{Action, Trigger};
use crate::{Kind, Result};

impl<'a> Builder<'a> {
    pub(super) fn leave(&mut self, call: &'a Call<'a>, at: usize) -> Result<()> {
        let state = &call.flow.states[at];
        let mut source = Source::new(call, state, call.base + at);
        self.allowance.spend(source.transitions.len())?;
        self.throws.clear();
        self.throws.push((source.from, Vec::new()));
        match state.kind {
            Kind::View => self.leave_view(&source)?,
            Kind::Action => self.leave_action(&source)?,
            Kind::Decision => {
                let unmatched = self.signal(&source, None, &[])?;
                self.fail(&source, None, &[], unmatched)?;
            }
            Kind::Subflow => self.leave_subflow(&mut source, at)?,
            // The caller makes the edges that leave a subflow's end.
            Kind::End | Kind::Error if call.depth > 0 => return Ok(()),
            Kind::End | Kind::Error => return self.stay(&source, Vec::new()),
        }
        self.handle_exceptions(source)
    }

    fn leave_view(&mut self, source: &Source<'a>) -> Result<()> {
        let stuck = self.signal_any(source, &[])?.0.yes;
        if stuck != Expr::Const(false) {
            self.stay(source, require(&[], stuck))?;
        }
        for (view, ops) in self.layout.snapshots.returns(source.from) {
            let event = Some(self.event(BACK_EVENT));
            self.push(Edge {
                event,
                ..edge(source.from, view, Role::Back, ops, &source.state.place)
            })?;
        }
        Ok(())
    }

    /// Runs each action in turn, until the result of one matches a transition.
    fn leave_action(&mut self, source: &Source<'a>) -> Result<()> {
        let first_edge = self.edges.len();
        let mut ops = Vec::new();
        // With no action, the state stands for code whose result only a response shows.
        let mut unmatched = match source.state.actions.as_slice() {
            [] => self.signal_any(source, &ops)?.0,
            _ => Test::constant(true),
        };
        let mut proceeds = Expr::Const(true);
        let mut exact = true;
        for action in &source.state.actions {
            ops = require(&ops, proceeds);
            let mut results = Vec::new();
            match action {
                Action::Evaluate { expression, named, .. } => {
                    self.throws.push((source.from, ops.clone()));
                    let test = source.call.names.test(expression);
                    match quoted(expression) {
                        _ if *named => {}
                        Some(event) => results.push((event, Expr::Const(true))),
                        None if test.exact => results.extend([("yes", test.yes), ("no", test.no)]),
                        None => {}
                    }
                }
                _ => results.push(("success", Expr::Const(true))),
            }
            let before = ops.clone();
            self.run(source.call, std::slice::from_ref(action), &mut ops)?;
            self.allowance.spend(ops.len())?;
            // A result that was read from variables which the action then sets is not followed.
            if results.is_empty() || (results.len() > 1 && ops != before) {
                (unmatched, proceeds) = self.signal_any(source, &ops)?;
                exact = false;
            } else {
                proceeds = Expr::Const(false);
                for (event, when) in results {
                    let missed = self.signal(source, Some(event), &require(&ops, when.clone()))?;
                    exact &= missed.exact;
                    proceeds = proceeds.or(when.and(missed.yes));
                }
                unmatched = Test { yes: proceeds.clone(), exact, ..Test::FREE };
            }
            if proceeds == Expr::Const(false) {
                break;
            }
        }
        self.fail(source, None, &ops, unmatched)?;
        let mut seen = FxHashSet::default();
        let mut added = self.edges.split_off(first_edge);
        added.retain(|edge| {
            seen.insert((edge.to, edge.event, edge.place.clone(), edge.ops.clone()))
        });
        self.edges.append(&mut added);
        Ok(())
    }

    fn leave_subflow(&mut self, source: &mut Source<'a>, at: usize) -> Result<()> {
        let (layout, call) = (self.layout, source.call);
        let callee = call.callees.get(&at).map(|&index| &layout.calls[index]);
        let member =
            source.state.subflow.as_ref().and_then(|id| layout.family.callees[call.member].get(id));
        let mut ops = Vec::new();
        match callee {
            Some(callee) => {
                let start = self.begin(callee, source.from, Vec::new())?;
                self.push(start)?;
            }
            None => {
                // A flow that is not followed may set what it shares with this one.
                let shared = layout.shared.own.iter();
                let shared =
                    shared.filter(|(scope, _)| member.is_some() || *scope != Scope::Property);
                ops.extend(shared.map(|&(_, variable)| Op::Choose(variable)));
                source.role = if member.is_some() { Role::Summary } else { Role::Transition };
            }
        }
        self.run(call, &source.state.actions, &mut ops)?;
        let Some(&member) = member else {
            let unmatched = self.signal_any(source, &ops)?.0;
            return self.fail(source, None, &ops, Test { exact: false, ..unmatched });
        };
        let states = layout.family.flows[member].states.iter().enumerate();
        let ends: Vec<_> = states.filter(|(_, state)| state.kind == Kind::End).collect();
        if ends.is_empty() && callee.is_none() {
            return self.stay(source, Vec::new());
        }
        for (end, state) in ends {
            source.from = callee.map_or(source.from, |callee| callee.base + end);
            let unmatched = self.signal(source, Some(&state.id), &ops)?;
            // A summary includes ends that the subflow may never reach, so these are no faults.
            if callee.is_some() {
                self.fail(source, Some(&state.id), &ops, unmatched)?;
            } else {
                self.stay(source, require(&ops, unmatched.yes))?;
            }
        }
        Ok(())
    }

    fn handle_exceptions(&mut self, mut source: Source<'a>) -> Result<()> {
        source.role = Role::Exception;
        let mut classes = FxHashSet::default();
        let mut throws = std::mem::take(&mut self.throws);
        throws.dedup();
        for handler in source.state.transitions.iter().chain(&source.call.flow.globals) {
            let Trigger::Exception(class) = &handler.on else { continue };
            if classes.contains(class) {
                continue;
            }
            classes.extend(handler.condition.is_none().then_some(class));
            let enabled = self.criteria(source.call, handler)?.yes;
            for (from, ops) in &throws {
                source.from = *from;
                self.take(&source, Some(class), handler, require(ops, enabled.clone()))?;
            }
        }
        Ok(())
    }
}
