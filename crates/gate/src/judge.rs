//! What a judge is asked, and what it can answer.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use skep_text::terminal;

use crate::Event;

/// Something that can object to events: a policy's rules, or a host's veto.
///
/// It is called under the gate's lock while the guest waits, so it must not call the gate. For a
/// file it is called on the broker's thread, which can open only what the guest may. That
/// thread, and the one that relays connections, cannot start a program.
pub trait Judge: Send {
    /// Considers the events of one step, `time` after the job began. No objection allows them.
    fn judge(&mut self, time: Duration, events: &[Event]) -> Vec<Objection>;

    /// Follows each `judge`. A step that did not happen must leave no trace in the judge.
    fn settle(&mut self, _happened: bool) {}

    /// Considers the time alone, for a deadline that passes with no event.
    fn tick(&mut self, _time: Duration) -> Vec<Objection> {
        Vec::new()
    }

    /// Judges the run as a whole, after its `exit` event.
    fn finish(&mut self, _time: Duration) -> Vec<Objection> {
        Vec::new()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Objection {
    pub rule: String,
    pub effect: Effect,
    /// The values and earlier events that caused it, safe for a terminal. It may be empty.
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Effect {
    /// The step happens.
    Report,
    /// The step happens, or has, and the job fails when it ends.
    Fail,
    Deny,
    /// The step is refused, and the job is ended.
    End,
}

#[derive(Clone, Debug, PartialEq)]
pub enum SubmitError {
    Rule(String),
    /// The job has ended, or is being ended.
    Closed,
}

/// One step of a job.
#[derive(Clone, Debug, PartialEq)]
pub struct Moment {
    pub time: Duration,
    pub events: Vec<Event<'static>>,
    /// The rule that kept it from happening.
    pub refused_by: Option<String>,
}

/// The first line names the rule, and any further ones say why.
impl fmt::Display for Objection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let outcome = if self.effect == Effect::Deny { "refused an act" } else { "was violated" };
        write!(f, "the rule {} {outcome}", terminal::line(&self.rule))?;
        self.detail.lines().try_for_each(|line| write!(f, "\n{line}"))
    }
}
