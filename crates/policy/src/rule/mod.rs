//! Rules: what a guest or a log may do over time, and the events and tables that they speak of.

mod collection;
mod for_logs;
mod leak;
mod paths;
mod resolve;
mod rules;
mod shipped;
pub(crate) mod tables;

pub use rules::{Call, KERNEL_EVENTS, Log, Rules};
pub use shipped::FORMATS;
pub use skep_logic::Type;
