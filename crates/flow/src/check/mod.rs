//! The model checker.

mod bdd;
mod ctl;
mod explore;
mod fixpoint;
mod ltl;
mod path;
mod shape;
mod system;

pub(crate) use explore::Explorer;

use crate::formula::{Atom, Formula, Logic, Query};
use crate::model::{Model, Role, Scope};
use crate::report::{Step, Verdict};
use crate::{Error, Limits, Result};

pub(crate) fn verdict(model: &Model, query: &Query, limits: &Limits) -> Result<Verdict> {
    let spec = &query.spec;
    let failed = |error: Error| Error::new(format!("in `{}`: {}", spec.text, error.message));
    let run = counterexample(model, query, limits).map_err(failed)?;
    // Only a query for an invariant has no logic of its own.
    let (keyword, logic) = match spec.logic {
        Logic::Plain => ("INVARSPEC ", Logic::Ctl),
        logic => ("", logic),
    };
    Ok(Verdict {
        formula: format!("{keyword}{}", spec.text),
        logic,
        flow: model.id.clone(),
        holds: run.is_none(),
        counterexample: run.map(|run| steps(model, &run)),
        place: model.start.place.clone(),
    })
}

fn counterexample<'m>(
    model: &'m Model,
    query: &Query,
    limits: &Limits,
) -> Result<Option<path::Run<'m>>> {
    let formula = &query.spec.formula;
    let mut events = Vec::new();
    query.fair.iter().chain([formula]).for_each(|formula| named_events(formula, &mut events));
    let mut ctl = ctl::Ctl::new(system::System::new(model, events, limits), &query.fair)?;
    let fair = ctl.fair[model.start.to];
    if ctl.system.start_in(fair).is_none() {
        ctl.system.bdd.within_limits()?;
        return Err(Error::new(
            "no run meets the fairness constraints, so every formula would hold",
        ));
    }
    let run = if query.spec.logic == Logic::Ltl {
        ltl::find_run(&mut ctl, &!formula.clone())?
    } else {
        let holds = ctl.holds(formula)?[model.start.to];
        let fails = ctl.system.bdd.select(holds, bdd::FALSE, fair);
        match ctl.system.start_in(fails) {
            None => None,
            Some(_) => {
                let run = ltl::find_run(&mut ctl, &ctl::witness(formula, false))?;
                ctl.system.bdd.within_limits()?;
                Some(run.ok_or_else(path::lost)?)
            }
        }
    };
    ctl.system.bdd.within_limits()?;
    Ok(run)
}

fn named_events(formula: &Formula, events: &mut Vec<usize>) {
    if let Formula::Atom(Atom::EventIn(named)) = formula {
        for event in named {
            if !events.contains(event) {
                events.push(*event);
            }
        }
    }
    formula.parts().iter().for_each(|part| named_events(part, events));
}

fn steps(model: &Model, run: &path::Run) -> Vec<Step> {
    let visible = model.variables.iter().take_while(|variable| variable.scope != Scope::History);
    let step = |(index, point): (usize, &system::Point)| {
        let before = index.checked_sub(1).map(|previous| &run.points[previous].values);
        let now =
            visible.clone().zip(0..).map(|(variable, at)| (variable, at, point.values.get(at)));
        let changed =
            now.filter(|&(_, at, value)| before.is_none_or(|before| before.get(at) != value));
        let state = model.state_at(point.location());
        Step {
            state: state.name.clone(),
            event: point.edge.event.map(|event| model.events[event].clone()),
            stays: point.edge.role == Role::Stay,
            set: changed.map(|(variable, _, value)| (variable.name.clone(), value)).collect(),
            place: if index == 0 { state.place.clone() } else { point.edge.place.clone() },
            starts_loop: run.repeats == Some(index),
        }
    };
    run.points.iter().enumerate().map(step).collect()
}
