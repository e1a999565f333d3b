//! Temporal formulas, their monitor and their enforcer.
//!
//! - A [`Monitor`] finds where a metric first-order formula is satisfied, as MonPoly does.
//! - An [`Enforcer`] judges [`Rule`]s event by event, with no look ahead. It gives three-valued
//!   verdicts, and can refuse an event so that it leaves no trace.
//! - A [`LogReader`] feeds either from the bytes of a log, and [`Logs`] puts several in order.
//!
//! Both run the same engine. The crate does no I/O and reads no clock.

#![forbid(unsafe_code)]

mod builtin;
mod clock;
mod dates;
mod engine;
mod error;
mod event;
mod exact;
mod explanation;
mod finding;
mod formula;
mod heap;
mod input;
pub mod limits;
mod log;
mod mapping;
mod monitor;
mod options;
mod order;
mod outline;
mod plan;
mod rules;
mod saved;
mod signature;
mod syntax;
mod table;
mod template;
mod term;
mod timeline;
mod value;

pub use clock::{Time, Timestamp};
pub use error::{Error, Fault};
pub use event::Event;
pub use finding::{Cause, Deadline, Finding, Limit, Reason};
pub use input::Input;
pub use jiff::tz::TimeZone;
pub use log::{Entry, LogReader};
pub use mapping::{EventSpec, Mapping, MappingSpec, SplitSpec, Texts};
pub use monitor::{Matches, Monitor, SavedMonitor};
pub use options::Options;
pub use order::{Logs, Notice, NoticeKind, SavedLogs, Step, Tolerance};
pub use rules::{
    Action, Alert, Claim, Decision, Enforcement, Enforcer, Once, Outcome, Rule, RuleError,
    SavedEnforcer, Severity, Verdict, Violation,
};
pub use saved::WrongState;
pub use signature::{Column, Predicate, Signature, Source};
pub use syntax::comments;
pub use timeline::{Heading, RuleCard, Timeline};
pub use value::{Type, Value};
