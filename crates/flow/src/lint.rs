//! Defects that need no formula.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::check::Explorer;
use crate::model::{Model, Role};
use crate::read::{Flow, Transition, Trigger, is_computed};
use crate::report::{Finding, Rule};
use crate::{Kind, Limits, Result, handler_loops};

/// What the text of one flow shows.
pub(crate) fn written(flow: &Flow) -> Vec<Finding> {
    let mut findings = Vec::new();
    let ids: FxHashSet<&String> = flow.states.iter().map(|state| &state.id).collect();
    let own = flow.states.iter().map(|state| (Some(&state.id), &state.transitions));
    for (state, transitions) in own.chain([(None, &flow.globals)]) {
        shadowed(transitions, &mut findings);
        // An abstract flow leaves its targets to its children.
        for transition in transitions.iter().filter(|_| !flow.is_abstract) {
            if let Some(to) =
                transition.to.as_ref().filter(|to| !ids.contains(to) && !is_computed(to))
            {
                // It becomes an error if exploring shows that it can be taken.
                findings.push(Finding::dangling_from(state, to, &transition.place).into_warning());
            }
        }
    }
    findings.into_iter().map(|finding| finding.within(flow)).collect()
}

fn shadowed(transitions: &[Transition], findings: &mut Vec<Finding>) {
    let mut earlier: FxHashMap<&Trigger, &Transition> = FxHashMap::default();
    for transition in transitions {
        let (what, wildcard) = match &transition.on {
            Trigger::Any => ("*", None),
            Trigger::Exception(class) => (class.as_str(), None),
            Trigger::Event(text) | Trigger::Test(text) => {
                (text.as_str(), earlier.get(&Trigger::Any))
            }
        };
        // A child that overrides its parent's transitions means to.
        let cover = earlier.get(&transition.on).or(wildcard);
        let is_meant = |cover: &Transition| {
            transition.inherited && !(cover.inherited && cover.place.file == transition.place.file)
        };
        if let Some(cover) = cover.filter(|cover| !is_meant(cover)) {
            let line = cover.place.line;
            let message =
                format!("the transition on `{what}` is never taken: line {line} matches first");
            findings.push(Finding::new(Rule::ShadowedTransition, &transition.place, message));
        } else if transition.condition.is_none()
            && transition.binding.as_ref().is_none_or(|binding| binding.needs().next().is_none())
        {
            earlier.insert(&transition.on, transition);
        }
    }
}

/// What depends on where a run can go.
pub(crate) fn explored(flow: &Flow, model: &Model, limits: &Limits) -> Result<Vec<Finding>> {
    let mut explorer = Explorer::new(model, limits)?;
    let mut findings = Vec::new();
    for edge in model.edges.iter().chain([&model.start]) {
        let finding = match &edge.role {
            Role::Fault(Some(fault)) if fault.1 == 0 => fault.0.clone(),
            // The subflow is to blame, and has the error when it is checked itself.
            Role::Fault(Some(fault)) => fault.0.clone().into_warning(),
            Role::Summary => {
                let state = model.state_at(edge.from);
                let message = format!(
                    "recursion at `{}` is followed only as far as --recursion; a deeper call is one step",
                    state.id
                );
                Finding::new(Rule::RecursionBound, &state.place, message)
            }
            _ => continue,
        };
        if std::ptr::eq(edge, &model.start) || explorer.can_take(edge)? {
            findings.push(finding);
        }
    }
    let own = (0..model.locations.len() - 1).take_while(|&at| model.locations[at].depth == 0);
    let has_end = own.clone().any(|at| model.state_at(at).kind == Kind::End);
    for location in own {
        let state = model.state_at(location);
        let (rule, problem) = if !explorer.can_reach(location)? {
            (Rule::UnreachableState, "cannot be reached")
        } else if has_end && explorer.can_be_trapped(location)? {
            (Rule::CannotEnd, "can be reached with no way on to an end state")
        } else if !has_end && location == model.start.to {
            (Rule::CannotEnd, "starts a flow that has no end state")
        } else {
            continue;
        };
        findings.push(
            Finding::new(rule, &state.place, format!("`{}` {problem}", state.id)).within(flow),
        );
    }
    findings.extend(handler_loops::find(flow, model, &mut explorer, limits)?);
    Ok(findings)
}
