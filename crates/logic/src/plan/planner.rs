//! The state that all parts of planning share.

use super::program::{IndexLayout, Layout, Program, Query, Slot};
use crate::error::Error;
use crate::formula::Formula;
use crate::heap::Heap;
use crate::signature::Signature;
use crate::syntax::{Dialect, Printer};
use crate::term::{Var, Variables};
use crate::value::Value;

/// Builds one program from any number of formulas.
pub(crate) struct Planner<'a> {
    pub signature: &'a Signature,
    pub variables: Variables,
    pub program: Program,
    pub heap: Heap,
    pub dialect: Dialect,
    /// Whether to repeat the context of a temporal operator inside it. See `rewrite`.
    pub(super) guards: bool,
    pub(super) prev_depth: u64,
    pub(super) effort: usize,
}

impl<'a> Planner<'a> {
    pub fn new(signature: &'a Signature, dialect: Dialect) -> Self {
        let wanted = vec![false; signature.predicates().len()];
        Self {
            signature,
            variables: Variables::default(),
            program: Program { wanted, ..Program::default() },
            heap: Heap::default(),
            dialect,
            guards: false,
            prev_depth: 0,
            effort: 0,
        }
    }

    /// Plans a query that emits every satisfying assignment of `columns`, looking ahead if it must.
    pub fn satisfactions(&mut self, formula: &Formula, columns: &[Var]) -> Result<Query, Error> {
        self.attempt(|planner| planner.enumerate(formula, columns)).or_else(|direct| {
            self.guards = true;
            self.enumerate(formula, columns).map_err(|_| direct)
        })
    }

    /// Plans a query, to be run at every time point, that succeeds if the closed `formula` holds.
    pub fn condition(&mut self, formula: &Formula) -> Result<Query, Error> {
        self.effort = 0;
        let mut query = self.attempt(|planner| planner.enumerate(formula, &[]))?;
        self.program.needs.append(&mut query.needs);
        Ok(query)
    }

    pub fn printer(&self) -> Printer<'_> {
        Printer { signature: self.signature, variables: &self.variables, dialect: self.dialect }
    }

    /// Runs `plan`, and forgets what it added if it fails.
    pub(super) fn attempt<T>(
        &mut self,
        plan: impl FnOnce(&mut Self) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let Program { slots, tables, stores, texts, .. } = &self.program;
        let (slots, tables, stores, texts) = (slots.len(), tables.len(), stores.len(), texts.len());
        plan(self).inspect_err(|_| {
            self.program.slots.truncate(slots);
            self.program.tables.truncate(tables);
            self.program.stores.truncate(stores);
            self.program.texts.truncate(texts);
            self.program.lookups.retain(|&(_, table)| table < tables);
        })
    }

    pub(super) fn slot(&mut self, value: &Value) -> Slot {
        self.program.slots.push(self.heap.word(value));
        self.program.slots.len() - 1
    }

    pub(super) fn table(&mut self, width: usize) -> usize {
        self.program.tables.push(Layout { width, indexes: Vec::new() });
        self.program.tables.len() - 1
    }

    pub(super) fn index(&mut self, table: usize, layout: IndexLayout) -> usize {
        let indexes = &mut self.program.tables[table].indexes;
        indexes.iter().position(|index| *index == layout).unwrap_or_else(|| {
            indexes.push(layout);
            indexes.len() - 1
        })
    }

    pub(super) fn text(&mut self, formula: &Formula) -> usize {
        self.program.texts.push(self.printer().formula(formula));
        self.program.texts.len() - 1
    }

    pub(super) fn name(&mut self, var: Var) -> usize {
        let (texts, name) = (&mut self.program.texts, self.variables.name(var));
        texts.iter().position(|text| text == name).unwrap_or_else(|| {
            texts.push(name.into());
            texts.len() - 1
        })
    }

    /// Says why `formula` cannot be monitored.
    pub(super) fn refuse(&self, formula: &Formula, reason: &str) -> Error {
        formula
            .place
            .error(format!("cannot monitor `{}`: {reason}", self.printer().formula(formula)))
    }

    /// Says that `formula` would hold for infinitely many values of `vars`.
    pub(super) fn unlimited(&self, formula: &Formula, vars: &[Var]) -> Error {
        let names = self.printer().named(vars);
        let advice = match names.contains(['-', '/']) {
            true => "a name may contain - and /, so put spaces round operators",
            false => {
                "add an event that names it, with AND, or write _ for a value that is not needed"
            }
        };
        let names = if names.is_empty() { "_" } else { &names };
        self.refuse(formula, &format!("no event limits the values of {names}; {advice}"))
    }
}
