//! Which of the given flows are checked on their own, and which of those are roots.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::limits::Allowance;
use crate::model::{self, Model};
use crate::read::{Family, Resolver};
use crate::report::{Finding, Rule};
use crate::{Options, Result, lint};

/// A flow that is checked on its own.
pub(crate) struct Subject {
    pub family: Family,
    /// `None` for an abstract flow, and for one that could not be compiled.
    pub model: Option<Model>,
    /// The user chose it, or chose none and no other flow inherits from it or calls it.
    pub is_root: bool,
}

/// The subjects, and what could be found without exploring a model.
pub(crate) fn compile(
    resolver: &mut Resolver,
    options: &Options,
) -> Result<(Vec<Subject>, Vec<Finding>)> {
    let given = resolver.catalog.subjects.clone();
    let resolved = given.iter().map(|&entry| resolver.family(entry)).collect::<Result<Vec<_>>>()?;
    let uses = Uses::new(resolved.iter().filter_map(|(family, _)| family.as_ref()), resolver);
    let (mut subjects, mut findings) = (Vec::new(), std::mem::take(&mut resolver.catalog.findings));
    let (chosen, mut allowance) = (resolver.catalog.chosen, Allowance::new(&options.limits));
    for (entry, (family, own_findings)) in given.into_iter().zip(resolved) {
        let Some(family) = family else {
            findings.extend(own_findings);
            continue;
        };
        let flow = &*family.flows[0];
        // A flow that calls one of its own children is more than their parent.
        let calls_child = !flow.is_abstract
            && family.entries[1..]
                .iter()
                .any(|&callee| resolver.ancestors(callee).contains(&entry));
        let is_parent = resolver.inherited.contains(&entry) && !calls_child;
        // A parent may leave states to its children, so only they show what is wrong with it.
        let is_only_a_parent = if flow.is_abstract {
            uses.parents.contains(&entry)
        } else if flow.states.is_empty() {
            is_parent
        } else {
            is_parent
                && uses.parents_of_concrete.contains(&entry)
                && !uses.is_called(entry)
                && flow.specs.stated.is_empty()
        };
        if is_only_a_parent && chosen != Some(entry) {
            continue;
        }
        findings.extend(own_findings);
        findings.extend(lint::written(flow));
        let is_free = !is_parent
            && resolver.catalog.entries[entry].outer.is_none()
            && uses.is_outermost(entry);
        let is_called = !is_free && chosen != Some(entry);
        let compiled = (!flow.is_abstract)
            .then(|| model::compile(&family, options, is_called, &mut allowance));
        let model = compiled.transpose().or_else(|error| {
            // Past the limit of the whole check, no other flow would fare better.
            allowance.spend(0)?;
            let place = error.place.as_ref().unwrap_or(&flow.place);
            findings.push(Finding::new(Rule::BadInput, place, error.message).within(flow));
            Ok(None)
        })?;
        let is_root = chosen.map_or(is_free && !flow.is_abstract, |chosen| chosen == entry);
        subjects.push(Subject { family, model, is_root });
    }
    Ok((subjects, findings))
}

/// How the given flows use each other.
#[derive(Default)]
struct Uses {
    parents: FxHashSet<usize>,
    parents_of_concrete: FxHashSet<usize>,
    /// For each flow, the others that call it, however indirectly.
    callers: FxHashMap<usize, FxHashSet<usize>>,
}

impl Uses {
    fn new<'a>(families: impl Iterator<Item = &'a Family>, resolver: &Resolver) -> Self {
        let mut uses = Self::default();
        for family in families {
            let ancestors = resolver.ancestors(family.entries[0]);
            uses.parents.extend(&ancestors);
            if family.flows[0].is_abstract {
                continue;
            }
            uses.parents_of_concrete.extend(ancestors);
            for &callee in &family.entries[1..] {
                uses.callers.entry(callee).or_default().insert(family.entries[0]);
            }
        }
        uses
    }

    fn is_called(&self, entry: usize) -> bool {
        self.callers.contains_key(&entry)
    }

    /// Whether it is called only by flows that it calls itself.
    fn is_outermost(&self, entry: usize) -> bool {
        let is_callee =
            |other| self.callers.get(other).is_some_and(|callers| callers.contains(&entry));
        self.callers.get(&entry).into_iter().flatten().all(is_callee)
    }
}
