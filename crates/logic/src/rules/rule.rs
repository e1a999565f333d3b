//! A rule, and the answers that an enforcer gives.

use std::fmt;

use serde::Serialize;
use skep_text::terminal;

use super::alert::Alert;
use super::claim::Claim;
use crate::error::Fault;
use crate::finding::Finding;

/// A named claim about a run.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Rule {
    pub name: String,
    pub claim: Claim,
    pub action: Action,
    pub alert: Alert,
}

/// What a violation leads to.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Action {
    /// Refuse the event. If that cannot prevent the violation, the run fails when it ends.
    #[default]
    Deny,
    /// Refuse the event and end the run.
    Kill,
    /// Only report it.
    Report,
}

/// How far refusing events can uphold a rule. It is known when the rule is loaded.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Enforcement {
    /// Refusal prevents every violation.
    Full,
    /// Refusal prevents some, but the rule also waits for something to happen.
    Partial,
    /// Refusal is no use, as for "eventually". The run is judged instead.
    Judged,
}

/// What is known of the whole run, however it goes on. `True` and `False` are never wrong.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    False,
    Unknown,
    True,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Violation {
    pub rule: String,
    pub outcome: Outcome,
    #[serde(flatten)]
    pub finding: Finding,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    /// The event was refused, so the rule still holds.
    Refused,
    /// The run must end now.
    Killed,
    /// The rule is broken, and the run has failed.
    Broken,
    /// The rule is broken, but asks only for a report.
    Reported,
}

/// The answer to one event.
#[derive(Debug, Default, PartialEq)]
#[must_use]
pub struct Decision {
    /// The event must not happen. The enforcer has forgotten it.
    pub refused: bool,
    /// Those of the event, after those of any deadline that passed before it.
    pub violations: Vec<Violation>,
    /// Why the event could not be judged.
    pub fault: Option<Fault>,
}

/// A rule that cannot be loaded.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("rule \"{}\": {message}", terminal::line(.name))]
pub struct RuleError {
    /// The rule's place in the list.
    pub index: usize,
    pub name: String,
    pub message: String,
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl Verdict {
    pub fn name(self) -> &'static str {
        match self {
            Self::False => "false",
            Self::Unknown => "?",
            Self::True => "true",
        }
    }
}

impl Enforcement {
    pub fn name(self) -> &'static str {
        match self {
            Self::Full => "full",
            Self::Partial => "partial",
            Self::Judged => "judged",
        }
    }
}
