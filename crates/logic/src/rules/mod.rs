//! Rules, and what can be said of a run under them.

mod alert;
mod analysis;
mod claim;
mod clause;
mod enforcer;
mod lists;
mod loaded;
mod obligations;
mod progress;
mod rule;
mod saved;
mod setup;

pub use alert::{Alert, Once, Severity};
pub use claim::Claim;
pub use enforcer::Enforcer;
pub use rule::{Action, Decision, Enforcement, Outcome, Rule, RuleError, Verdict, Violation};
pub use saved::SavedEnforcer;
