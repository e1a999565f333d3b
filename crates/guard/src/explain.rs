//! What to tell a client whose request is out of order: why, and where it is.

use foldhash::HashSet;
use skep_flow::http::RequestPattern;

use crate::data::{self, Data};
use crate::refusal::{Reason, RefusedRequest};
use crate::rules::{self, Position, Rules};
use crate::signal::Signal;

pub fn out_of_order(rules: &Rules, at: Option<&Position>, signal: &Signal) -> RefusedRequest {
    let signal = signal.ignoring_data();
    let (model, none) = (&rules.model, Data::new());
    let takes = |location: usize| {
        let mut edges = model.edges_from(location).iter();
        (signal.is_read() && rules.shows(location, &signal, &none))
            || edges.any(|edge| rules.signalled(edge, &signal, &none).is_some())
    };
    let running = at.map(|at| at.location).filter(|&location| !model.is_final(location));
    let (reason, detail) = if rules.plan(at, &signal).is_some() {
        (Reason::OtherValue, "it names something other than what was chosen in an earlier step")
    } else if running.is_some_and(|_| rules::has_other_key(at, &signal))
        && at.is_some_and(|at| at.execution.is_some())
    {
        (Reason::NoLonger, "it comes from a page that is out of date")
    } else if reachable(rules, running.unwrap_or(model.start.to)).any(takes) {
        (Reason::NotYet, "another step must come first")
    } else if (0..model.locations.len()).any(takes) {
        (Reason::NoLonger, "the flow has gone past this step")
    } else {
        (Reason::NotInFlow, "no step of the flow has this method and these parameters")
    };
    RefusedRequest::forbidden(reason, detail)
}

/// A URL that the client may fetch where it is.
pub fn current_page(rules: &Rules, at: Option<&Position>) -> Option<String> {
    let own = at.and_then(|at| {
        let mut pages = rules.model.state_at(at.location).pages.iter();
        pages.find_map(|page| link(page, &at.data, at.execution.as_deref()))
    });
    let may_enter = at.is_none_or(|at| rules.model.is_final(at.location));
    let mut entrances = rules.entrances.iter().filter(|_| may_enter);
    own.or_else(|| entrances.find_map(|page| link(page, &Data::new(), None)))
}

/// The locations to which edges lead from here, whatever the variables are.
fn reachable(rules: &Rules, from: usize) -> impl Iterator<Item = usize> {
    let (mut pending, mut seen) = (vec![from], HashSet::from_iter([from]));
    std::iter::from_fn(move || {
        let location = pending.pop()?;
        let edges = rules.model.edges_from(location).iter().filter(|edge| rules::is_usable(edge));
        pending.extend(edges.map(|edge| edge.to).filter(|&to| seen.insert(to)));
        Some(location)
    })
}

/// A URL for a page, unless the pattern leaves a part of it open.
fn link(page: &RequestPattern, data: &Data, execution: Option<&str>) -> Option<String> {
    let segments = page.path.trim_end_matches("**").split('/');
    let segments = segments.map(|segment| data::fill(segment, data).filter(|_| segment != "*"));
    let mut url = segments.collect::<Option<Vec<_>>>()?.join("/");
    let params = page.params.iter().map(|(name, value)| (name.as_str(), value.as_deref()));
    let params = params.chain(execution.map(|key| ("execution", Some(key))));
    for (index, (name, value)) in params.enumerate() {
        let (name, value) = (data::fill(name, data)?, data::fill(value?, data)?);
        url += &format!("{}{name}={value}", if index == 0 { '?' } else { '&' });
    }
    Some(url)
}
