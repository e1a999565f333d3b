//! Formulas to programs.
//!
//! A query is a list of steps over an array of slots, run with backtracking. Its events come first
//! and bind the slots; all else is a look-up. Each `SINCE` and `UNTIL` is a store: a table of the
//! tuples for which it holds, kept up to date by queries of its own. So no step builds a relation,
//! and the cost of an event is what it touches.

mod draft;
mod goal;
mod planner;
mod program;
mod query;
mod rewrite;
mod store;

pub(crate) use planner::Planner;
pub(crate) use program::*;
pub(crate) use rewrite::within;
