//! The one evaluator behind monitors and enforcers.
//!
//! Each store is read by exactly one query and keeps its own place in the log. Before a query runs
//! at a time point, its stores are brought to that point, and they in turn bring theirs. A store
//! for `UNTIL` runs its operands ahead; one under `PREV` stays a point behind.

mod compute;
mod evaluator;
mod points;
mod queue;
mod running;
mod saved;
mod since;
mod solve;
mod table;
mod until;

pub(crate) use evaluator::Engine;
pub(crate) use saved::SavedEngine;
pub(crate) use solve::Results;
