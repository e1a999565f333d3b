//! The supervisor's one decision point: an event comes in, allow or deny goes out.
//!
//! A [`Gate`] serves one job. Its cell asks it through [`skep_broker::Decide`], and a host asks
//! through [`Gate::submit`]. Both lead to one lock, under which the [`Judge`]s are heard and the
//! trace is written, so all see the events in one order.

#![forbid(unsafe_code)]

mod event;
mod explain;
mod findings;
mod folders;
mod gate;
mod judge;
mod judges;
mod kernel;
mod learn;
mod lock;
mod network;
mod rules;

pub use event::Event;
pub use explain::{Audience, Denial, Grant, OnDenial, Remedy};
pub use findings::Findings;
pub use gate::{Gate, JobContext, Options};
pub use judge::{Effect, Judge, Moment, Objection, SubmitError};
pub use learn::Observed;
pub use network::Traffic;
pub use rules::RuleSummary;
pub use skep_logic::{Source, Value};
pub use skep_policy::rule::KERNEL_EVENTS as SIGNATURE;
