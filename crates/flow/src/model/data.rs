//! Data in the state: the values that steps take from requests and responses.
//!
//! For each name, the model has a property that is true while the name has a value. A step that
//! binds the name sets the property, and a step that must repeat the value requires it. The guard
//! keeps the value itself for as long as the property is true.

use std::collections::BTreeMap;

use super::expression::literal;
use crate::http::{Binding, names};
use crate::read::{Action, Flow, Property};
use crate::{Result, SourceLine};

/// The property of each name that the flows use. If another flow has `called` these, it may be
/// the one that binds a name.
pub(super) fn properties<'a>(
    flows: impl Iterator<Item = &'a Flow> + Clone,
    called: bool,
) -> Result<Vec<Property>> {
    let transitions = flows.clone().flat_map(Flow::transitions);
    let bindings = Vec::from_iter(transitions.filter_map(|it| it.binding.as_deref()));
    let bindings = bindings.iter().copied();
    bindings.clone().try_for_each(check_alternatives)?;

    let pages = flows
        .clone()
        .flat_map(|flow| flow.states.iter().flat_map(|state| &state.pages).chain(&flow.site.pages));
    let mut used: BTreeMap<&str, &SourceLine> = BTreeMap::new();
    for request in pages.chain(bindings.clone().flat_map(|binding| &binding.requests)) {
        used.extend(names(request.parts()).map(|name| (name, &request.place)));
    }
    for response in bindings.clone().flat_map(|binding| &binding.responses) {
        used.extend(names(response.parts()).map(|name| (name, &response.place)));
    }
    if used.is_empty() {
        return Ok(Vec::new());
    }

    let mut unbound = used.clone();
    for name in bindings.flat_map(Binding::binds) {
        unbound.remove(name.as_str());
    }
    if let Some((name, place)) = unbound.first_key_value().filter(|_| !called) {
        return Err(place.error(format!(
            "no step gives {{{name}}} a value; add bind=\"{name}\" to the request or response \
             that chooses it, or write * for any segment"
        )));
    }
    let mut declared = flows.clone().flat_map(|flow| &flow.properties);
    if let Some(Property { name, place, .. }) = declared.find(|it| used.contains_key(&*it.name)) {
        return Err(place.error(format!("`{name}` names both a property and the value {{{name}}}")));
    }
    for action in flows.flat_map(Flow::actions) {
        if let Action::Property { name, value, place, .. } = action
            && used.contains_key(name.as_str())
            && literal(value) != Some(false)
        {
            return Err(place.error(format!(
                "only bind=\"{name}\" gives {{{name}}} a value; set it to false to forget it"
            )));
        }
    }
    let property = |(name, place): (&str, &SourceLine)| Property {
        name: name.to_owned(),
        initial: false,
        place: place.clone(),
    };
    Ok(used.into_iter().map(property).collect())
}

/// A transition is one edge of the model, whichever of its alternatives was seen.
fn check_alternatives(binding: &Binding) -> Result<()> {
    let requests = binding.requests.windows(2).find(|pair| pair[0].binds != pair[1].binds);
    let responses = binding.responses.windows(2).find(|pair| pair[0].binds != pair[1].binds);
    match requests.map(|pair| &pair[1].place).or(responses.map(|pair| &pair[1].place)) {
        Some(place) => {
            Err(place.error("the alternatives of a transition must bind the same names"))
        }
        None => Ok(()),
    }
}
