//! Exact verdicts for a formula without variables.
//!
//! Progression says `false` once nothing is left that could meet the formula, which can be long
//! after that became certain. Without variables, the question can be decided: see `tableau`.

mod diagram;
mod tableau;
mod verdicts;

pub(crate) use tableau::Runs;
pub(crate) use verdicts::{Exact, SavedExact};
