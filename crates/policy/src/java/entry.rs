//! One permission of a Java policy, and what becomes of it.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fate {
    Kept,
    Narrowed,
    NotExpressible,
    /// Granted to another code base than the one asked for.
    OtherCode,
}

pub(super) type Outcome = (Fate, String);

/// A permission that applies, with its properties expanded.
pub(super) struct Entry {
    pub(super) class: String,
    pub(super) name: String,
    pub(super) actions: Vec<String>,
}

impl Entry {
    pub(super) fn allows(&self, action: &str) -> bool {
        self.actions.iter().any(|own| own == action)
    }
}

pub(super) fn lost(reason: impl Into<String>) -> Outcome {
    (Fate::NotExpressible, reason.into())
}

/// The outcome of a permission with several actions: kept or lost only if each of them is.
pub(super) fn combine(outcomes: Vec<Outcome>) -> Outcome {
    let fate = match outcomes.first() {
        None => return lost("it names no action that a grant stands for"),
        Some((first, _)) if outcomes.iter().all(|(fate, _)| fate == first) => *first,
        Some(_) => Fate::Narrowed,
    };
    let mut reasons: Vec<_> = outcomes
        .into_iter()
        .map(|(_, reason)| reason)
        .filter(|reason| !reason.is_empty())
        .collect();
    reasons.dedup();
    (fate, reasons.join("; "))
}

impl fmt::Display for Fate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Kept => "kept",
            Self::Narrowed => "narrowed",
            Self::NotExpressible => "not expressible",
            Self::OtherCode => "for other code",
        })
    }
}
