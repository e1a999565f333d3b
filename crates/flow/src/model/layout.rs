//! Where the states of each subflow call lie in the model.

use super::history::Snapshots;
use super::variables::Names;
use crate::read::{Family, Flow};
use rustc_hash::FxHashMap;
use std::rc::Rc;

/// All that is fixed before the first edge is made.
pub(super) struct Layout<'a> {
    pub family: &'a Family,
    pub calls: Vec<Call<'a>>,
    /// For each flow, its states by id.
    pub indices: Vec<FxHashMap<&'a str, usize>>,
    pub shared: Names,
    pub snapshots: Snapshots,
    /// The location of the error state, which is the last.
    pub error: usize,
}

/// One activation of a flow. The first is the root's.
pub(super) struct Call<'a> {
    pub flow: &'a Flow,
    pub member: usize,
    pub names: Rc<Names>,
    /// The location of its first state.
    pub base: usize,
    pub depth: usize,
    /// The call that each subflow state makes, unless its flow is unknown or too deep.
    pub callees: FxHashMap<usize, usize>,
    pub caller: Option<usize>,
    pub recursions: usize,
}

/// The call at `top`, and its callers.
pub(super) fn stack<'c, 'a>(
    calls: &'c [Call<'a>],
    top: Option<usize>,
) -> impl Iterator<Item = &'c Call<'a>> {
    std::iter::successors(top.map(|at| &calls[at]), |call| call.caller.map(|at| &calls[at]))
}
