//! Resolves what flows inherit and call.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::catalog::{Catalog, Found};
use super::{Flow, Kind, Registry, State, inherit, is_computed};
use crate::limits::{Allowance, INHERITANCE_DEPTH};
use crate::report::{Child, Finding, Rule};
use crate::{Error, Limits, Result, SourceLine};

/// A flow and all that it calls, with inheritance applied. The first is the root.
pub(crate) struct Family {
    pub flows: Vec<Arc<Flow>>,
    /// For each flow, the members that its subflow ids name.
    pub callees: Vec<FxHashMap<String, usize>>,
    /// For each flow, its entry in the catalog.
    pub entries: Vec<usize>,
    /// Why a flow that it calls is left out, though it exists.
    pub broken: Option<Error>,
}

pub(crate) struct Resolver {
    pub catalog: Catalog,
    /// What became of each flow, and the findings on the way. `None` for a broken one.
    resolved: FxHashMap<usize, (Option<Arc<Flow>>, Vec<Finding>)>,
    resolving: Vec<usize>,
    allowance: Allowance,
    /// The flows that each flow names as its parents.
    parents: FxHashMap<usize, FxHashSet<usize>>,
    /// Flows that another flow inherits from, as a whole or for one state.
    pub inherited: FxHashSet<usize>,
    findings: Vec<Finding>,
}

impl Resolver {
    pub fn new(registry: Registry, limits: &Limits) -> Result<Self> {
        let mut allowance = Allowance::new(limits);
        let catalog = Catalog::new(registry, &mut allowance)?;
        let (resolved, resolving, parents, inherited, findings) = Default::default();
        Ok(Self { catalog, resolved, resolving, allowance, parents, inherited, findings })
    }

    /// The family, unless its root is broken, and what was found on the way.
    pub fn family(&mut self, root: usize) -> Result<(Option<Family>, Vec<Finding>)> {
        let (flow, mut findings) = self.resolve(root)?;
        let Some(flow) = flow else { return Ok((None, findings)) };
        let mut family =
            Family { flows: vec![flow], callees: Vec::new(), entries: vec![root], broken: None };
        while let Some(&caller) = family.entries.get(family.callees.len()) {
            let flow = family.flows[family.callees.len()].clone();
            self.allowance.spend(1 + flow.states.len() / 16)?;
            let mut callees = FxHashMap::default();
            for state in flow.states.iter().filter(|state| state.kind == Kind::Subflow) {
                let Some(id) = state.subflow.as_ref().filter(|id| !is_computed(id)) else {
                    continue;
                };
                let known = findings.len();
                let found = self.find(id, caller, &state.place, Rule::MissingSubflow)?;
                findings.extend(self.findings.drain(..).map(|finding| finding.within(&*flow)));
                if let Some(index) = found {
                    let member = self.join(&mut family, id, index, &mut findings)?;
                    callees.extend(member.map(|member| (id.clone(), member)));
                }
                family.broken =
                    family.broken.or_else(|| findings[known..].iter().find_map(Finding::as_error));
            }
            family.callees.push(callees);
        }
        Ok((Some(family), findings))
    }

    /// The flows that this one inherits from as a whole, however far up.
    pub fn ancestors(&self, index: usize) -> FxHashSet<usize> {
        let (mut found, mut pending) = (FxHashSet::default(), vec![index]);
        while let Some(next) = pending.pop() {
            let parents = self.parents.get(&next).into_iter().flatten();
            pending.extend(parents.filter(|&&parent| parent != index && found.insert(parent)));
        }
        found
    }

    /// Makes a flow that is called as `id` a member, unless it is broken.
    fn join(
        &mut self,
        family: &mut Family,
        id: &str,
        index: usize,
        findings: &mut Vec<Finding>,
    ) -> Result<Option<usize>> {
        if let Some(member) = family.entries.iter().position(|&entry| entry == index) {
            return Ok(Some(member));
        }
        let (callee, own_findings) = self.resolve(index)?;
        findings.extend(own_findings);
        let Some(mut callee) = callee else { return Ok(None) };
        if callee.states.is_empty() {
            findings.push(Finding::bad_input(callee.has_no_states())?);
            return Ok(None);
        }
        // Its states are named after its id, so that must differ from the other members' ids.
        let is_free = |id: &&str| family.flows.iter().all(|other| other.id != *id);
        if !is_free(&callee.id.as_str()) {
            let free = Some(id).filter(is_free).unwrap_or(&callee.place.file).to_owned();
            Arc::make_mut(&mut callee).id = free;
        }
        family.entries.push(index);
        family.flows.push(callee);
        Ok(Some(family.flows.len() - 1))
    }

    fn find(
        &mut self,
        id: &str,
        from: usize,
        place: &SourceLine,
        rule: Rule,
    ) -> Result<Option<usize>> {
        self.allowance.spend(1 + id.len() / 32 + self.catalog.entries.len() / 256)?;
        // A state may inherit from one of its own flow, and a flow may call itself.
        let may_be_itself = self.resolving.is_empty();
        let (rule, message) = match self.catalog.find(id, from, may_be_itself) {
            Found::One(index) => {
                self.inherited
                    .extend((rule == Rule::MissingParent && index != from).then_some(index));
                return Ok(Some(index));
            }
            Found::None(advice) => (rule, format!("no flow has the id `{id}`; {advice}")),
            Found::Several(files) => (Rule::AmbiguousId, format!("the id `{id}` may mean {files}")),
        };
        self.findings.push(Finding::new(rule, place, message));
        Ok(None)
    }

    fn resolve(&mut self, index: usize) -> Result<(Option<Arc<Flow>>, Vec<Finding>)> {
        if !self.resolved.contains_key(&index) {
            let flow = self.with_parents(index).or_else(|error| {
                self.resolving.clear();
                self.findings.push(Finding::bad_input(error)?);
                Ok(None)
            })?;
            let flow_id = &self.catalog.entries[index].id;
            let child =
                Child { flow: flow_id.clone(), file: self.catalog.file_name(index).clone() };
            let findings = self.findings.drain(..).map(|finding| finding.within(child.clone()));
            self.resolved.insert(index, (flow, findings.collect()));
        }
        Ok(self.resolved[&index].clone())
    }

    fn with_parents(&mut self, index: usize) -> Result<Option<Arc<Flow>>> {
        let written = self.catalog.entries[index].flow.clone()?;
        if written.parents.is_empty() && written.states.iter().all(|state| state.parent.is_none()) {
            return Ok(Some(written));
        }
        let Some(flow) = self.with_parent_flows(index)? else { return Ok(None) };
        Ok(self.with_parent_states(index, flow)?.map(Arc::new))
    }

    fn with_parent_flows(&mut self, index: usize) -> Result<Option<Flow>> {
        let written = self.catalog.entries[index].flow.clone()?;
        if let Some(first) = self.resolving.iter().position(|&other| other == index) {
            let cycle = self.resolving[first..].iter().chain([&index]);
            let ids = cycle.map(|&member| self.catalog.entries[member].id.clone());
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
            self.parents.entry(index).or_default().extend(parent);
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
