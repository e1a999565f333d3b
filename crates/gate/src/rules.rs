//! A policy's rules, as a judge.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use skep_logic::{Action, Enforcer, Fault, Outcome, Source, Violation};
use skep_policy::rule::Rules;

use crate::{Effect, Event, Judge, Objection};

/// What a report says of a rule, whether or not it was violated.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RuleSummary {
    pub name: String,
    /// `full` if refusal prevents every violation, `judged` if it is no use, or else `partial`.
    pub enforcement: String,
    /// Who vouches for its events: `kernel`, `host` or `guest`. A hostile guest can evade the last.
    pub sources: Vec<String>,
}

/// What objects when the monitor itself cannot go on, in place of a rule's name.
const MEMORY: &str = "[monitor] memory";
const FAULT: &str = "[monitor]";

/// Rules that cannot be monitored allow nothing. A policy file never has such rules.
pub(crate) fn judge(rules: &Rules) -> (Box<dyn Judge>, Vec<RuleSummary>) {
    let mut enforcer = match rules.enforcer() {
        Ok(enforcer) => enforcer,
        Err(reason) => return (Box::new(BrokenRules(reason)), Vec::new()),
    };
    enforcer.explain_once();
    let summaries = enforcer.rules().map(|(name, enforcement, sources)| RuleSummary {
        name: name.into(),
        enforcement: enforcement.name().into(),
        sources: sources.iter().map(|source| source.name().into()).collect(),
    });
    let summaries = summaries.collect();
    (Box::new(enforcer), summaries)
}

/// Whether time alone can make a rule end the job.
pub(crate) fn has_deadlines(rules: &Rules, summaries: &[RuleSummary]) -> bool {
    let mut each = rules.rules.iter().zip(summaries);
    each.any(|(rule, summary)| rule.action == Action::Kill && summary.enforcement != "full")
}

impl Judge for Enforcer {
    fn judge(&mut self, time: Duration, events: &[Event]) -> Vec<Objection> {
        let decision = match take_in(self, events) {
            Ok(true) => self.propose(milliseconds(time)),
            Ok(false) => self.observe(milliseconds(time)),
            Err(reason) => {
                self.input().clear();
                return vec![halt(&reason)];
            }
        };
        let fault = decision.fault.map(|fault| match fault {
            Fault::Memory(_) if decision.refused => {
                Objection { rule: MEMORY.into(), effect: Effect::Deny, detail: fault.to_string() }
            }
            // A table may now be wrong, so no later answer could be trusted.
            _ => halt(&fault.to_string()),
        });
        objections(decision.violations).into_iter().chain(fault).collect()
    }

    fn settle(&mut self, happened: bool) {
        Enforcer::settle(self, happened);
    }

    fn tick(&mut self, time: Duration) -> Vec<Objection> {
        objections(self.advance(milliseconds(time)))
    }

    fn finish(&mut self, _: Duration) -> Vec<Objection> {
        objections(Enforcer::finish(self))
    }
}

/// Puts the events into the enforcer's input, and returns whether they can still be refused.
fn take_in(enforcer: &mut Enforcer, events: &[Event]) -> Result<bool, String> {
    let input = enforcer.input();
    let mut refusable = true;
    for event in events {
        // No rule can name an event that the policy does not declare.
        let Some(number) = input.signature().find(&*event.name) else { continue };
        let declared = &input.signature().predicates()[number];
        let is_vouched_for = event.source == declared.source || declared.source == Source::Guest;
        if !is_vouched_for || declared.rows.is_some() {
            return Err(format!("{declared} cannot come from the {}", event.source.name()));
        }
        refusable &= declared.refusable;
        input.add(number, &event.args)?;
    }
    Ok(refusable)
}

fn objections(violations: Vec<Violation>) -> Vec<Objection> {
    let objection = |Violation { rule, outcome, finding }| {
        let effect = match outcome {
            Outcome::Reported => Effect::Report,
            Outcome::Broken => Effect::Fail,
            Outcome::Refused => Effect::Deny,
            Outcome::Killed => Effect::End,
        };
        Objection { rule, effect, detail: finding.reasons().join("\n") }
    };
    violations.into_iter().map(objection).collect()
}

fn halt(reason: &str) -> Objection {
    Objection {
        rule: FAULT.into(),
        effect: Effect::End,
        detail: skep_text::terminal::line(reason).into(),
    }
}

fn milliseconds(time: Duration) -> u64 {
    time.as_millis().try_into().unwrap_or(u64::MAX)
}

struct BrokenRules(String);

impl Judge for BrokenRules {
    fn judge(&mut self, _: Duration, _: &[Event]) -> Vec<Objection> {
        vec![halt(&self.0)]
    }
}
