//! The names in a formula. One that the flow lacks is an error, so that no formula holds by a slip.

use crate::error::did_you_mean;
use crate::model::{Model, Scope};

type Found = Result<usize, String>;

pub fn state(model: &Model, name: &str) -> Found {
    let own = name.strip_prefix(&model.id).and_then(|rest| rest.strip_prefix('#'));
    let states = model.states.iter().map(|state| (state.name.as_str(), state.id.as_str()));
    let exact = states.clone().position(|(full, _)| full == name || Some(full) == own);
    exact.map_or_else(|| by_id(model, "state", name, states), Ok)
}

pub fn event(model: &Model, name: &str) -> Found {
    by_id(model, "event", name, model.events.iter().map(|event| (event.as_str(), event.as_str())))
}

pub fn variable(model: &Model, name: &str) -> Found {
    let visible = model.variables.iter().take_while(|variable| variable.scope != Scope::History);
    let (scope, id) = Scope::split(name).unwrap_or((None, name));
    let fits =
        |variable: &&crate::model::Variable| variable.id == id && Some(variable.scope) == scope;
    let exact = visible.clone().position(|variable| variable.name == name || fits(&variable));
    let names = visible.map(|variable| (variable.name.as_str(), variable.id.as_str()));
    exact.map_or_else(|| by_id(model, "property or tracked variable", name, names), Ok)
}

/// `names` gives each candidate's full name and its id.
fn by_id<'a>(
    model: &Model,
    what: &str,
    wanted: &str,
    names: impl Iterator<Item = (&'a str, &'a str)> + Clone,
) -> Found {
    let mut found = names.clone().enumerate().filter(|(_, (_, id))| *id == wanted);
    match (found.next(), found.next()) {
        (Some((index, _)), None) => Ok(index),
        (Some((_, (one, _))), Some((_, (other, _)))) => {
            Err(format!("`{wanted}` may mean `{one}` or `{other}`; write one of those"))
        }
        (None, _) => {
            let hint = did_you_mean(wanted, names);
            Err(format!("the flow `{}` has no {what} `{wanted}`{hint}", model.id))
        }
    }
}
