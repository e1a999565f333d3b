//! A policy's rules, as a judge.

use std::sync::{Arc, Weak};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use skep_logic::{Action, Enforcer, Fault, Outcome, Source, Violation, printable};
use skep_policy::rule::Rules;

use crate::{Effect, Event, Gate, Judge, Objection, lock};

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

/// How often to look at deadlines, if missing one ends the job.
const TICK: Duration = Duration::from_millis(20);

/// Rules that cannot be monitored allow nothing. A policy file never has such rules.
pub(crate) fn judge(rules: &Rules) -> (Box<dyn Judge>, Vec<RuleSummary>) {
    let mut enforcer = match rules.enforcer() {
        Ok(enforcer) => enforcer,
        Err(reason) => return (Box::new(Unfit(reason)), Vec::new()),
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

/// Lets a missed deadline end the job, even if the guest does nothing more.
pub(crate) fn keep_time(gate: &Arc<Gate>, rules: &Rules, summaries: &[RuleSummary]) {
    let mut each = rules.rules.iter().zip(summaries);
    if each.any(|(rule, summary)| rule.action == Action::Kill && summary.enforcement != "full") {
        let tick = |gate: &Weak<Gate>| Some(lock(gate.upgrade()?.court.as_ref()?).tick());
        let gate = Arc::downgrade(gate);
        // Without the thread, the deadline is noticed at the next event or at the exit.
        let _ = std::thread::Builder::new().name("skep-deadlines".into()).spawn(move || {
            while tick(&gate) == Some(true) {
                std::thread::sleep(TICK);
            }
        });
    }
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
    Objection { rule: FAULT.into(), effect: Effect::End, detail: printable(reason) }
}

fn milliseconds(time: Duration) -> u64 {
    time.as_millis().try_into().unwrap_or(u64::MAX)
}

struct Unfit(String);

impl Judge for Unfit {
    fn judge(&mut self, _: Duration, _: &[Event]) -> Vec<Objection> {
        vec![halt(&self.0)]
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use skep_broker::{Act, Decide};
    use skep_policy::document::Document;

    use crate::{Options, Refusal, Value};

    use super::*;

    const POLICY: &str = "
        event = [{ name = 'sms(string)', source = 'host' }, { name = 'contact(string)', source = 'host' }]
        rule = [{ use = 'premium-sms' }]";

    fn gate_for(policy: &str, judges: Vec<Box<dyn Judge>>) -> Arc<Gate> {
        let policy =
            Document::parse(policy, Path::new("")).unwrap().resolve(Path::new("/")).unwrap();
        Gate::new(&policy, Options { judges, ..Options::default() })
    }

    fn submit(gate: &Gate, source: Source, name: &str) -> Result<(), Refusal> {
        gate.submit(&[Event::new(source, name, [Value::text(b"112")])])
    }

    #[test]
    fn only_the_host_can_give_an_event_of_the_hosts() {
        let gate = gate_for(POLICY, Vec::new());
        assert_eq!(submit(&gate, Source::Host, "sms"), Err(Refusal::Rule("premium-sms".into())));
        assert_eq!(submit(&gate, Source::Host, "undeclared"), Ok(()));
        assert_eq!(submit(&gate, Source::Host, "contact"), Ok(()));
        assert_eq!(submit(&gate, Source::Host, "sms"), Ok(()));
        assert_eq!(submit(&gate, Source::Guest, "contact"), Err(Refusal::Rule(FAULT.into())));
    }

    #[test]
    fn after_a_secret_no_name_is_looked_up() {
        let gate = gate_for(
            "grants.net = '*.test'\nrule = [{ use = 'no-leak', secrets = '/key' }]",
            Vec::new(),
        );
        assert!(gate.admits_name(b"hush.test"));
        assert!(gate.allows(&[Act::Read(Path::new("/key"))]));
        assert!(!gate.admits_name(b"hush.test"));
    }

    #[test]
    fn what_another_judge_refuses_permits_nothing() {
        struct Veto;
        impl Judge for Veto {
            fn judge(&mut self, _: Duration, events: &[Event]) -> Vec<Objection> {
                let veto =
                    Objection { rule: "veto".into(), effect: Effect::Deny, detail: String::new() };
                Vec::from_iter((events[0].name == "contact").then_some(veto))
            }
        }
        let gate = gate_for(POLICY, vec![Box::new(Veto)]);
        assert_eq!(submit(&gate, Source::Host, "contact"), Err(Refusal::Rule("veto".into())));
        assert_eq!(submit(&gate, Source::Host, "sms"), Err(Refusal::Rule("premium-sms".into())));
    }
}
