//! A policy's rules, heard through a gate.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use skep_broker::{Act, Decide};
use skep_gate::{Effect, Event, Gate, Judge, Objection, Options, Source, SubmitError, Value};
use skep_policy::document::Document;

const POLICY: &str = "
        event = [{ name = 'sms(string)', source = 'host' }, { name = 'contact(string)', source = 'host' }]
        rule = [{ use = 'premium-sms' }]";

fn gate_for(policy: &str, judges: Vec<Box<dyn Judge>>) -> Arc<Gate> {
    let policy = Document::parse(policy, Path::new("")).unwrap().resolve(Path::new("/")).unwrap();
    Gate::new(&policy, Options { judges, ..Options::default() })
}

fn submit(gate: &Gate, source: Source, name: &str) -> Result<(), SubmitError> {
    gate.submit(&[Event::new(source, name, [Value::text(b"112")])])
}

#[test]
fn only_the_host_can_give_an_event_of_the_hosts() {
    let gate = gate_for(POLICY, Vec::new());
    assert_eq!(submit(&gate, Source::Host, "sms"), Err(SubmitError::Rule("premium-sms".into())));
    assert_eq!(submit(&gate, Source::Host, "undeclared"), Ok(()));
    assert_eq!(submit(&gate, Source::Host, "contact"), Ok(()));
    assert_eq!(submit(&gate, Source::Host, "sms"), Ok(()));
    assert_eq!(submit(&gate, Source::Guest, "contact"), Err(SubmitError::Rule("[monitor]".into())));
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
    assert_eq!(submit(&gate, Source::Host, "contact"), Err(SubmitError::Rule("veto".into())));
    assert_eq!(submit(&gate, Source::Host, "sms"), Err(SubmitError::Rule("premium-sms".into())));
}
