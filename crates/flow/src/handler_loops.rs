//! Loops of exception handlers.
//!
//! Spring handles an exception that is thrown while it handles another, without limit. So a
//! handler that leads to code which throws into the same handler never lets the request end.

use std::collections::BTreeSet;

use crate::check::Explorer;
use crate::graph::components;
use crate::limits::Allowance;
use crate::model::{Model, Role};
use crate::read::{Action, Flow, State, Transition, Trigger};
use crate::report::{Finding, Rule};
use crate::{Kind, Limits, Result};

/// Each catches whatever the code of an application throws unchecked.
const CATCH_ALL: [&str; 3] =
    ["java.lang.Throwable", "java.lang.Exception", "java.lang.RuntimeException"];

/// The flow's states are the model's first locations.
pub(crate) fn find(
    flow: &Flow,
    model: &Model,
    explorer: &mut Explorer,
    limits: &Limits,
) -> Result<Vec<Finding>> {
    let classes = BTreeSet::from_iter(flow.transitions().filter_map(caught));
    if classes.is_empty() {
        return Ok(Vec::new());
    }
    let onward = steps_without_client(flow, model, explorer)?;
    let (mut findings, mut allowance) = (Vec::new(), Allowance::new(limits));
    let finding = |handler: &Transition, message| {
        Finding::new(Rule::ExceptionLoop, &handler.place, message).within(flow)
    };
    for class in classes {
        allowance.spend(flow.states.len() * (1 + flow.globals.len() / 16))?;
        let mut successors = onward.clone();
        let mut throws = Vec::new();
        for (at, state) in flow.states.iter().enumerate() {
            let Some(handler) = handler(flow, state, class) else { continue };
            let mut edges = model.edges_from(at).iter().filter(|edge| edge.role == Role::Exception);
            let is_target = |to: usize| {
                flow.states.get(to).is_some_and(|it| Some(&it.id) == handler.to.as_ref())
            };
            let Some(edge) = edges.find(|edge| is_target(edge.to)) else { continue };
            if !explorer.can_take(edge)? {
                continue;
            }
            let is_own = state.transitions.iter().any(|own| std::ptr::eq(own, handler));
            // Nothing says that any state throws a special class that only a global handler names.
            let may_throw = CATCH_ALL.contains(&class) || is_own || edge.to == at;
            if may_throw && throws_unprompted(state) {
                successors[at].push(edge.to);
                throws.push((handler, at, edge.to));
            }
            if CATCH_ALL.contains(&class) && caught(handler) == Some(class) {
                findings.extend(
                    throws_while_handling(state, handler, class)
                        .map(|message| finding(handler, message)),
                );
            }
        }
        let component = components(&successors);
        throws.retain(|&(handler, from, to)| {
            caught(handler) == Some(class) && component[from] == component[to]
        });
        // One finding for each handler, with the shortest story.
        throws.sort_by_key(|&(handler, from, to)| (&handler.place, to, from != to));
        throws.dedup_by_key(|&mut (handler, _, to)| (&handler.place, to));
        for (handler, from, to) in throws {
            let (thrower, target) = (&flow.states[from].id, &flow.states[to].id);
            let effect = if from == to {
                format!("enters `{target}` again")
            } else {
                format!("leads back to it through `{target}`")
            };
            findings.push(finding(
                handler,
                format!("`{thrower}` can throw into this handler of {class}, which {effect}"),
            ));
        }
    }
    Ok(findings)
}

/// For each state, those that follow it within one request.
fn steps_without_client(
    flow: &Flow,
    model: &Model,
    explorer: &mut Explorer,
) -> Result<Vec<Vec<usize>>> {
    let mut successors = vec![Vec::new(); flow.states.len()];
    for (at, state) in flow.states.iter().enumerate() {
        let is_automatic = matches!(state.kind, Kind::Action | Kind::Decision);
        for edge in model.edges_from(at).iter().filter(|_| is_automatic) {
            if matches!(edge.role, Role::Transition | Role::Branch(_))
                && edge.to < flow.states.len()
                && explorer.can_take(edge)?
            {
                successors[at].push(edge.to);
            }
        }
    }
    Ok(successors)
}

/// The transition that takes an exception of this class. A bean may do anything with it.
fn handler<'a>(flow: &'a Flow, state: &'a State, class: &str) -> Option<&'a Transition> {
    let globals = flow.globals.iter().filter(|_| !state.has_handler_bean);
    let mut all = state.transitions.iter().chain(globals);
    all.find(|transition| {
        caught(transition).is_some_and(|own| own == class || CATCH_ALL.contains(&own))
    })
}

fn caught(transition: &Transition) -> Option<&str> {
    match &transition.on {
        Trigger::Exception(class) => Some(class),
        _ => None,
    }
}

/// A handler runs its own actions and the state's exit actions before the state is left, so what
/// they throw comes to the same handler.
fn throws_while_handling(state: &State, handler: &Transition, class: &str) -> Option<String> {
    if handler.actions.iter().any(calls_code) {
        return Some(format!("the actions of this handler of {class} can throw into it again"));
    }
    let id = state.on_exit.iter().any(calls_code).then_some(&state.id)?;
    Some(format!(
        "the exit actions of `{id}` can throw into this handler of {class}, which runs them again"
    ))
}

/// Whether the state calls the application's code before the client has done anything in it.
fn throws_unprompted(state: &State) -> bool {
    let leaves = |transition: &Transition| {
        matches!(&transition.on, Trigger::Test(test) if test.contains('('))
            || (caught(transition).is_none() && transition.actions.iter().any(calls_code))
    };
    let is_automatic = matches!(state.kind, Kind::Action | Kind::Decision);
    state.on_entry.iter().chain(&state.on_render).any(calls_code)
        || is_automatic
            && (state.actions.iter().any(calls_code) || state.transitions.iter().any(leaves))
}

fn calls_code(action: &Action) -> bool {
    match action {
        Action::Evaluate { expression, .. } => !is_constant(expression),
        Action::Set { value: Some(value), .. } => value.contains('(') && !is_constant(value),
        _ => false,
    }
}

fn is_constant(expression: &str) -> bool {
    let text = expression.strip_prefix('\'').and_then(|rest| rest.strip_suffix('\''));
    text.is_some_and(|text| !text.contains('\'')) || matches!(expression, "true" | "false" | "null")
}
