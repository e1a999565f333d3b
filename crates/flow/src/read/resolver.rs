//! Resolves what flows inherit and call.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Flow, Registry, State, inherit, is_computed};
use crate::limits::{Allowance, INHERITANCE_DEPTH};
use crate::report::{Finding, Rule};
use crate::{Error, Limits, Result, SourceLine};

/// A flow and all that it calls, with inheritance applied. The first is the root.
pub(crate) struct Family {
    pub flows: Vec<Arc<Flow>>,
    /// For each flow, the members that its subflow ids name.
    pub callees: Vec<FxHashMap<String, usize>>,
}

pub(crate) struct Resolver {
    registry: Registry,
    /// `None` for a flow whose inheritance is broken.
    resolved: FxHashMap<usize, Option<Arc<Flow>>>,
    resolving: Vec<usize>,
    allowance: Allowance,
    /// Flows that another flow inherits from or calls.
    pub used: FxHashSet<usize>,
    pub findings: Vec<Finding>,
}

impl Family {
    /// Whether some member calls the root.
    pub fn calls_itself(&self) -> bool {
        self.callees.iter().flat_map(|callees| callees.values()).any(|&member| member == 0)
    }
}

impl Resolver {
    pub fn new(registry: Registry, limits: &Limits) -> Self {
        Self {
            registry,
            resolved: FxHashMap::default(),
            resolving: Vec::new(),
            allowance: Allowance::new(limits),
            used: FxHashSet::default(),
            findings: Vec::new(),
        }
    }

    /// The flows to be checked, with those that they hold inline.
    pub fn subjects(&self) -> Vec<usize> {
        let inline = (0..self.registry.entries.len()).filter(|&index| {
            let holders = std::iter::successors(Some(index), |&at| self.registry.entries[at].outer);
            holders.skip(1).last().is_some_and(|file| self.registry.subjects.contains(&file))
        });
        self.registry.subjects.iter().copied().chain(inline).collect()
    }

    pub fn is_inline(&self, index: usize) -> bool {
        self.registry.entries[index].outer.is_some()
    }

    /// `None` if the root's inheritance is broken; the findings say how.
    pub fn family(&mut self, root: usize) -> Result<Option<Family>> {
        let Some(flow) = self.resolve(root)? else { return Ok(None) };
        let mut family = Family { flows: vec![flow], callees: Vec::new() };
        let mut members = vec![root];
        while let Some(&caller) = members.get(family.callees.len()) {
            let flow = family.flows[family.callees.len()].clone();
            self.allowance.spend(1 + flow.states.len() / 16)?;
            let mut callees = FxHashMap::default();
            for state in flow.states.iter().filter(|state| state.kind == super::Kind::Subflow) {
                let Some(id) = state.subflow.as_ref().filter(|id| !is_computed(id)) else {
                    continue;
                };
                let Some(index) = self.find(id, caller, &state.place, Rule::MissingSubflow)? else {
                    continue;
                };
                let Some(callee) = self.resolve(index)? else { continue };
                let member =
                    members.iter().position(|&member| member == index).unwrap_or_else(|| {
                        members.push(index);
                        family.flows.push(callee);
                        members.len() - 1
                    });
                callees.insert(id.clone(), member);
            }
            family.callees.push(callees);
        }
        Ok(Some(family))
    }

    fn find(
        &mut self,
        id: &str,
        from: usize,
        place: &SourceLine,
        rule: Rule,
    ) -> Result<Option<usize>> {
        self.allowance.spend(1 + id.len() / 32 + self.registry.entries.len() / 256)?;
        let found = self.registry.find(id, from)?;
        match found {
            Some(index) => self.used.extend((index != from).then_some(index)),
            None => {
                let message =
                    format!("no flow has the id `{id}`; name its file with --flow {id}=FILE");
                self.findings.push(Finding::new(rule, place, message));
            }
        }
        Ok(found)
    }

    fn resolve(&mut self, index: usize) -> Result<Option<Arc<Flow>>> {
        if let Some(done) = self.resolved.get(&index) {
            return Ok(done.clone());
        }
        let written = self.registry.entries[index].flow.clone();
        if written.parents.is_empty() && written.states.iter().all(|state| state.parent.is_none()) {
            return Ok(Some(written));
        }
        let flow = match self.with_parent_flows(index)? {
            Some(flow) => self.with_parent_states(index, flow)?.map(Arc::new),
            None => None,
        };
        self.resolved.insert(index, flow.clone());
        Ok(flow)
    }

    fn with_parent_flows(&mut self, index: usize) -> Result<Option<Flow>> {
        let written = self.registry.entries[index].flow.clone();
        if let Some(first) = self.resolving.iter().position(|&other| other == index) {
            let cycle = self.resolving[first..].iter().chain([&index]);
            let ids = cycle.map(|&member| self.registry.entries[member].flow.id.clone());
            self.report_cycle(&written.place, ids.collect());
            return Ok(None);
        }
        if self.resolving.len() == INHERITANCE_DEPTH {
            return Err(too_deep(&written.place));
        }
        self.allowance.spend(1 + written.size())?;
        self.resolving.push(index);
        let mut flow = Some(Flow::clone(&written));
        for id in &written.parents {
            let parent = self.find(id, index, &written.place, Rule::MissingParent)?;
            let parent = parent.map(|parent| self.with_parent_flows(parent)).transpose()?.flatten();
            match (&mut flow, parent) {
                (Some(flow), Some(parent)) => inherit::merge_flow(flow, &parent)?,
                _ => flow = None,
            }
        }
        self.resolving.pop();
        Ok(flow)
    }

    fn with_parent_states(&mut self, index: usize, mut flow: Flow) -> Result<Option<Flow>> {
        let mut tables = StateTables::from_iter([(index, state_table(flow.clone()))]);
        let mut whole = true;
        for state in &mut flow.states {
            whole &= self.inherit_state(index, state, &mut tables)?;
        }
        Ok(whole.then_some(flow))
    }

    /// Merges the state's ancestors into it, nearest first. Returns whether all were found.
    fn inherit_state(
        &mut self,
        flow: usize,
        state: &mut State,
        tables: &mut StateTables,
    ) -> Result<bool> {
        let mut line = vec![(flow, state.id.clone())];
        let mut owner = flow;
        while let Some(reference) = state.parent.take() {
            let Some((flow_id, id)) = reference.split_once('#') else {
                return Err(state.place.error("a state's parent is written FLOW#STATE or #STATE"));
            };
            if !flow_id.is_empty() {
                let found = self.find(flow_id.trim(), owner, &state.place, Rule::MissingParent)?;
                let Some(found) = found else { return Ok(false) };
                owner = found;
            }
            if let std::collections::hash_map::Entry::Vacant(table) = tables.entry(owner) {
                let Some(flow) = self.with_parent_flows(owner)? else { return Ok(false) };
                table.insert(state_table(flow));
            }
            let Some(parent) = tables[&owner].get(id.trim()) else {
                let message =
                    format!("`{}` inherits from `{reference}`, which does not exist", state.id);
                self.findings.push(Finding::new(Rule::MissingParent, &state.place, message));
                return Ok(false);
            };
            let repeats = line.contains(&(owner, parent.id.clone()));
            line.push((owner, parent.id.clone()));
            if repeats {
                self.report_cycle(&state.place, line.into_iter().map(|(_, id)| id).collect());
                return Ok(false);
            }
            if line.len() > INHERITANCE_DEPTH {
                return Err(too_deep(&state.place));
            }
            self.allowance.spend(parent.size())?;
            inherit::merge_state(state, parent)?;
            state.parent.clone_from(&parent.parent);
        }
        Ok(true)
    }

    fn report_cycle(&mut self, place: &SourceLine, ids: Vec<String>) {
        let message = format!("inheritance goes round in a cycle: {}", ids.join(" -> "));
        self.findings.push(Finding::new(Rule::InheritanceCycle, place, message));
    }
}

/// The states of each flow, by id.
type StateTables = FxHashMap<usize, FxHashMap<String, State>>;

fn state_table(flow: Flow) -> FxHashMap<String, State> {
    flow.states.into_iter().map(|state| (state.id.clone(), state)).collect()
}

fn too_deep(place: &SourceLine) -> Error {
    place.error(format!("inheritance is more than {INHERITANCE_DEPTH} deep"))
}
