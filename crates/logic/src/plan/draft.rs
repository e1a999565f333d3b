//! A query while it is being planned.

use super::program::{Arg, Query, Slot, Step};
use crate::formula::{Formula, Kind};
use crate::term::Var;

/// A query being written.
#[derive(Default)]
pub(super) struct Draft {
    pub query: Query,
    /// The variables in scope.
    pub slots: Vec<(Var, Slot)>,
    /// Those of them that have a value after the steps so far.
    pub bound: Vec<Var>,
    /// The conjuncts that gave them their values.
    pub context: Vec<Formula>,
    /// The distance in time points from where the query starts.
    pub offset: i64,
}

impl Draft {
    pub fn slot(&self, var: Var) -> Slot {
        let declared = self.slots.iter().rfind(|(declared, _)| *declared == var);
        declared.expect("a variable is declared before its formula is planned").1
    }

    pub fn unbound(&self, vars: &[Var]) -> Vec<Var> {
        vars.iter().copied().filter(|var| !self.bound.contains(var)).collect()
    }

    pub fn arg(&mut self, var: Var) -> Arg {
        if self.bound.contains(&var) {
            return Arg::Same(self.slot(var));
        }
        self.bound.push(var);
        Arg::Bind(self.slot(var))
    }

    pub fn push(&mut self, step: Step) -> usize {
        self.query.steps.push(step);
        self.query.steps.len() - 1
    }

    pub fn need(&mut self, store: usize) {
        self.query.needs.push((store, self.offset));
    }

    /// Cheap filters first, then events, which are few, then tables, which may be large.
    pub fn rank(&self, part: &Formula) -> u8 {
        let unbound = self.unbound(&part.free).len();
        match part.kind {
            // Last, so that every other conjunct can rule out a zero.
            _ if part.rigid && part.divides() => 6,
            _ if unbound == 0 && part.rigid => 0,
            _ if part.triggers().is_some() => 1,
            _ if unbound == 0 => 2,
            Kind::Test(..) => 3,
            _ if unbound < part.free.len() => 4,
            _ => 5,
        }
    }
}
