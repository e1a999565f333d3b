//! A flow as a transition system: locations, Boolean variables, and edges that test and set them.
//!
//! [`Edge::take`] is the one transition function. The guard moves sessions with it, and the
//! checker builds every counterexample with it.

mod compile;
mod data;
mod edges;
mod expression;
mod history;
mod layout;
mod scope;
mod states;
mod values;
mod variables;

use std::sync::Arc;

pub(crate) use compile::compile;
pub use expression::Expr;
pub(crate) use expression::is_identifier;
pub use scope::{Scope, Variable};

use crate::http::{Binding, RequestPattern, Site};
use crate::report::Finding;
use crate::{Kind, SourceLine, Specs};
pub use values::Values;

/// The event of a wildcard transition taken for an event that its state does not name.
pub const OTHER_EVENT: &str = "*";
/// The event of a return to an earlier view.
pub const BACK_EVENT: &str = "browser-back";

/// Every location has an edge that can be taken, so every run is infinite.
#[derive(Debug)]
pub struct Model {
    pub id: String,
    /// The states of the flow, then those of its subflows, then the error state.
    pub states: Vec<State>,
    /// A subflow's state has one location for each chain of calls that leads to it.
    pub locations: Vec<Location>,
    pub variables: Vec<Variable>,
    pub events: Vec<String>,
    /// Taken once, with every variable false, to give the first position.
    pub start: Edge,
    /// Ordered by source, and within it as in the file.
    pub edges: Vec<Edge>,
    pub site: Site,
    /// The formulas that the file itself states.
    pub specs: Specs,
    /// Where each location's edges begin.
    offsets: Vec<usize>,
}

#[derive(Debug)]
pub struct State {
    /// `ID` in the root flow, and `FLOW#ID` in a subflow.
    pub name: String,
    pub id: String,
    pub kind: Kind,
    pub place: SourceLine,
    pub pages: Arc<[RequestPattern]>,
}

#[derive(Clone, Copy, Debug)]
pub struct Location {
    pub state: usize,
    /// The number of subflow calls in progress.
    pub depth: usize,
}

#[derive(Clone, Debug)]
pub struct Edge {
    pub from: usize,
    pub to: usize,
    pub event: Option<usize>,
    pub role: Role,
    /// Run in order.
    pub ops: Vec<Op>,
    pub place: SourceLine,
    pub binding: Option<Arc<Binding>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Role {
    Transition,
    /// The `then` of a decision, or its `else`.
    Branch(bool),
    /// A vetoed transition, a view with no way out, or the loop of an end state.
    Stay,
    Exception,
    Back,
    /// Stands for a whole call that is deeper than the bound on recursion.
    Summary,
    /// Leads to the error state. Holds what to report if it can be taken, and the depth of
    /// the flow that is to blame.
    Fault(Option<Box<(Finding, usize)>>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Serialize)]
pub enum Op {
    Require(Expr),
    Set(usize, Expr),
    /// Gives the variable either value.
    Choose(usize),
}

impl Model {
    pub fn edges_from(&self, location: usize) -> &[Edge] {
        &self.edges[self.offsets[location]..self.offsets[location + 1]]
    }

    pub fn state_at(&self, location: usize) -> &State {
        &self.states[self.locations[location].state]
    }

    /// Whether the whole flow, and not just a subflow, has ended here.
    pub fn is_final(&self, location: usize) -> bool {
        self.locations[location].depth == 0 && self.state_at(location).kind == Kind::End
    }

    /// The values before [`Model::start`].
    pub fn blank(&self) -> Values {
        Values(vec![0; self.variables.len().div_ceil(64)].into())
    }
}

impl Edge {
    /// The values after this edge, or `None` if it cannot be taken. `choose` settles each free
    /// choice, given the index of its operation and the values so far.
    pub fn take(
        &self,
        values: &Values,
        mut choose: impl FnMut(usize, &Values) -> bool,
    ) -> Option<Values> {
        let mut values = values.clone();
        for (index, op) in self.ops.iter().enumerate() {
            match op {
                Op::Require(test) if test.holds(&values) => {}
                Op::Require(_) => return None,
                Op::Set(variable, value) => values.set(*variable, value.holds(&values)),
                Op::Choose(variable) => values.set(*variable, choose(index, &values)),
            }
        }
        Some(values)
    }

    pub fn choices(&self) -> usize {
        self.ops.iter().filter(|op| matches!(op, Op::Choose(_))).count()
    }

    /// The results of [`Edge::take`] for each way to settle its choices, of which there must
    /// be fewer than 64.
    pub fn outcomes(&self, values: &Values) -> impl Iterator<Item = Values> {
        (0..1u64 << self.choices()).filter_map(move |mut bits| {
            self.take(values, |_, _| {
                let bit = bits & 1 == 1;
                bits >>= 1;
                bit
            })
        })
    }
}
