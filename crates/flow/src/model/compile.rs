//! Lays out a model: a copy of a flow's states for each chain of calls that reaches it.

use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::edges::Builder;
use super::history::Snapshots;
use super::layout::{Call, Layout, stack};
use super::variables::{Names, Variables};
use super::{Location, Model, Op, Scope, State};
use crate::limits::Allowance;
use crate::read::{Family, Flow};
use crate::{Back, Kind, Options, Result};

/// `called` means that another flow calls this one, so that shared variables start unknown.
pub(crate) fn compile(
    family: &Family,
    options: &Options,
    called: bool,
    allowance: &mut Allowance,
) -> Result<Model> {
    let root = &*family.flows[0];
    let mut variables = Variables::default();
    let flows = family.flows.iter().map(|flow| &**flow);
    let data = super::data::properties(flows.clone(), called)?;
    let (shared, mut initial) = Names::shared(flows.clone(), &data, &mut variables)?;
    if called {
        initial.extend(shared.own.iter().map(|&(_, variable)| Op::Choose(variable)));
    }
    let calls = expand_calls(family, &shared, options.recursion, &mut variables, allowance)?;
    let snapshots = match options.back.or(root.back).unwrap_or(Back::Deny) {
        Back::Deny => Snapshots::default(),
        Back::Allow => snapshots(&calls, &mut variables)?,
    };
    let (states, locations) = locate(family, &calls);
    let indices = flows.map(|flow| flow.states.iter().map(|s| s.id.as_str()).zip(0..).collect());
    let error = locations.len() - 1;
    let layout = Layout { family, calls, indices: indices.collect(), shared, snapshots, error };
    let (start, mut edges, events) = Builder::new(&layout, allowance).build(initial)?;
    if !edges.is_sorted_by_key(|edge| edge.from) {
        edges.sort_by_key(|edge| edge.from);
    }
    let mut offsets = vec![0; locations.len() + 1];
    edges.iter().enumerate().for_each(|(index, edge)| offsets[edge.from + 1] = index + 1);
    let mut site = root.site.clone();
    for flow in &family.flows[1..] {
        site.pass.extend_from_slice(&flow.site.pass);
        site.client_cookies.extend_from_slice(&flow.site.client_cookies);
    }
    let (id, specs, variables) = (root.id.clone(), root.specs.clone(), variables.list);
    Ok(Model { id, states, locations, variables, events, start, edges, site, specs, offsets })
}

fn expand_calls<'a>(
    family: &'a Family,
    shared: &Names,
    recursion: usize,
    variables: &mut Variables,
    allowance: &mut Allowance,
) -> Result<Vec<Call<'a>>> {
    // Activations that are never on the stack together share their variables.
    let mut names: FxHashMap<(usize, usize), Rc<Names>> = FxHashMap::default();
    let mut calls: Vec<Call> = Vec::new();
    let mut pending = std::collections::VecDeque::from([(0, None)]);
    let mut base = 0;
    while let Some((member, site)) = pending.pop_front() {
        let flow: &Flow = &family.flows[member];
        let caller = site.map(|(caller, _)| caller);
        let depth = stack(&calls, caller).count();
        let copy = stack(&calls, caller).filter(|call| call.member == member).count();
        let recursions = caller.map_or(0, |at| calls[at].recursions) + usize::from(copy > 0);
        allowance.spend(1 + depth)?;
        if recursions > recursion {
            continue;
        }
        allowance.spend(flow.states.len())?;
        if flow.states.is_empty() {
            return Err(flow.has_no_states());
        }
        if let std::collections::hash_map::Entry::Vacant(entry) = names.entry((member, copy)) {
            let owner = match (member, copy) {
                (0, 0) => String::new(),
                (_, 0) => format!("{}#", flow.id),
                _ => format!("{}#{}#", flow.id, copy + 1),
            };
            allowance.spend(shared.size() + flow.size())?;
            entry.insert(Rc::new(shared.within(flow, &owner, variables)?));
        }
        let index = calls.len();
        if let Some((caller, state)) = site {
            calls[caller].callees.insert(state, index);
        }
        for (at, state) in flow.states.iter().enumerate() {
            let callee = state.subflow.as_ref().and_then(|id| family.callees[member].get(id));
            pending.extend(callee.map(|&callee| (callee, Some((index, at)))));
        }
        let (names, callees) = (names[&(member, copy)].clone(), FxHashMap::default());
        calls.push(Call { flow, member, names, base, depth, callees, caller, recursions });
        base += flow.states.len();
    }
    Ok(calls)
}

fn snapshots(calls: &[Call], variables: &mut Variables) -> Result<Snapshots> {
    let mut snapshots = Snapshots::default();
    for (index, call) in calls.iter().enumerate() {
        let own = stack(calls, Some(index)).flat_map(|call| &call.names.own);
        let saved = own.filter(|(scope, _)| matches!(scope, Scope::Flow | Scope::View));
        let saved: Vec<usize> = saved.map(|&(_, variable)| variable).collect();
        for (at, _) in call.flow.states.iter().enumerate().filter(|(_, s)| s.kind == Kind::View) {
            snapshots.add(call.base + at, &saved, variables)?;
        }
    }
    Ok(snapshots)
}

fn locate(family: &Family, calls: &[Call]) -> (Vec<State>, Vec<Location>) {
    let root = &family.flows[0];
    let root_pages: Arc<[_]> = root.site.pages.as_slice().into();
    let mut states = Vec::new();
    let mut firsts = Vec::new();
    for (member, flow) in family.flows.iter().enumerate() {
        firsts.push(states.len());
        let shared = if flow.site.pages.is_empty() {
            root_pages.clone()
        } else {
            flow.site.pages.as_slice().into()
        };
        states.extend(flow.states.iter().map(|state| {
            let pages = match (state.pages.as_slice(), state.kind) {
                ([], Kind::View) => shared.clone(),
                ([], _) => Arc::default(),
                (own, _) => own.into(),
            };
            State {
                name: if member == 0 {
                    state.id.clone()
                } else {
                    format!("{}#{}", flow.id, state.id)
                },
                id: state.id.clone(),
                kind: state.kind,
                place: state.place.clone(),
                pages,
            }
        }));
    }
    let mut locations = Vec::new();
    for call in calls {
        let own = (0..call.flow.states.len()).map(|at| firsts[call.member] + at);
        locations.extend(own.map(|state| Location { state, depth: call.depth }));
    }
    locations.push(Location { state: states.len(), depth: 0 });
    let (name, place) = ("(error)".to_owned(), root.place.clone());
    states.push(State { id: name.clone(), name, kind: Kind::Error, place, pages: Arc::default() });
    (states, locations)
}
