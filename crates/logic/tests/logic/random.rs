//! The engine against the naive evaluator, on seeded random formulas and traces.
//!
//! `SKEP_CASES` sets the number of formulas, for a longer run.

use fastrand::Rng;
use skep_logic::{Action, Claim, Decision, Enforcer, Outcome, Rule, Signature, Value, Verdict};

use crate::naive::{Event, Formula, Future, SIGNATURE, Term, joined, log, random_trace};

/// Runs `case` on each seed. It says whether the engine took its formula, as most must be.
fn for_each_seed(case: impl Fn(&mut Rng) -> bool) {
    let cases = std::env::var("SKEP_CASES").map_or(3000, |cases| cases.parse().unwrap());
    let accepted = (0..cases).filter(|&seed| case(&mut Rng::with_seed(seed))).count() as u64;
    assert!(accepted > cases / 2, "only {accepted} of {cases} formulas were accepted");
}

/// A formula that starts with an event, as rules do.
pub fn triggered(rng: &mut Rng, future: Future) -> Formula {
    let depth = rng.u32(1..5);
    match rng.u8(..3) {
        0 => Formula::Event("r", vec![Term::Var(0), Term::Var(1)])
            .and(Formula::random(rng, depth, 2, future)),
        _ => Formula::Event("q", vec![Term::Var(0)]).and(Formula::random(rng, depth, 1, future)),
    }
}

fn enforcer(claim: Claim) -> Option<Enforcer> {
    let rules =
        [Rule { name: "rule".into(), claim, action: Action::Deny, alert: Default::default() }];
    Enforcer::new(Signature::parse(SIGNATURE).unwrap(), &rules, 1 << 30).ok()
}

pub fn offer(
    enforcer: &mut Enforcer,
    (time, events): &(u64, Vec<Event>),
    may_refuse: bool,
) -> Decision {
    for (name, args) in events {
        let event = enforcer.input().event(name.as_bytes()).unwrap();
        enforcer
            .input()
            .add(event, &args.iter().copied().map(Value::Int).collect::<Vec<_>>())
            .unwrap();
    }
    let decision =
        if may_refuse { enforcer.attempt(time * 1000) } else { enforcer.observe(time * 1000) };
    assert_eq!(decision.fault, None);
    decision
}

#[test]
fn a_monitor_finds_exactly_the_satisfying_tuples() {
    for_each_seed(|rng| {
        let (depth, vars) = (rng.u32(1..5), rng.usize(..3));
        let formula = match rng.bool() {
            true => triggered(rng, Future::Bounded),
            false => Formula::random(rng, depth, vars, Future::Bounded),
        };
        // Some time points are crowded enough to be indexed.
        let most_events = if rng.u8(..8) == 0 { 40 } else { 6 };
        let mut trace = random_trace(rng, 14, most_events);
        let judged = trace.len();
        trace.extend((1..12).map(|far| (far * 1000, Vec::new())));
        let Ok(found) = crate::support::monitor(SIGNATURE, &formula.to_string(), &log(&trace))
        else {
            return false;
        };
        let expected = (0..judged).filter_map(|at| {
            let tuple = |tuple: Vec<i64>| {
                if tuple.is_empty() { "true".into() } else { format!("({})", joined(tuple, ",")) }
            };
            let tuples = joined(formula.tuples(&trace, at).into_iter().map(tuple), " ");
            (!tuples.is_empty()).then(|| format!("@{} (time point {at}): {tuples}", trace[at].0))
        });
        let found = found.lines().take_while(|line| !line.contains("000 "));
        assert_eq!(joined(found, "\n"), joined(expected, "\n"), "\n{formula}\n{}", log(&trace));
        true
    });
}

#[test]
fn verdicts_are_never_wrong_and_the_end_settles_them() {
    for_each_seed(|rng| {
        let depth = rng.u32(2..6);
        let formula = Formula::random(rng, depth, 0, Future::Outermost);
        let Some(mut enforcer) = enforcer(Claim::Holds(formula.to_string())) else { return false };
        let trace = random_trace(rng, 10, 5);
        let context = format!("\n{formula}\n{}", log(&trace));
        for (at, point) in trace.iter().enumerate() {
            let _ = offer(&mut enforcer, point, false);
            for end in at..trace.len() {
                let wrong = if formula.holds(&trace[..=end], 0, [0; 3]) {
                    Verdict::False
                } else {
                    Verdict::True
                };
                assert_ne!(enforcer.verdict(), wrong, "at {at}, for the run up to {end}{context}");
            }
        }
        enforcer.finish();
        assert_eq!(
            enforcer.verdict() != Verdict::False,
            formula.holds(&trace, 0, [0; 3]),
            "{context}"
        );
        true
    });
}

#[test]
fn an_event_is_refused_exactly_if_it_would_violate_a_rule_about_the_past() {
    for_each_seed(|rng| {
        let formula = triggered(rng, Future::None);
        let Some(mut enforcer) = enforcer(Claim::Never(formula.to_string())) else { return false };
        let mut accepted = Vec::new();
        for point in random_trace(rng, 20, 6) {
            let refused = offer(&mut enforcer, &point, true).refused;
            accepted.push(point);
            let violates = !formula.tuples(&accepted, accepted.len() - 1).is_empty();
            assert_eq!(refused, violates, "\n{formula}\n{}", log(&accepted));
            accepted.truncate(accepted.len() - usize::from(refused));
        }
        true
    });
}

#[test]
fn a_refused_event_leaves_no_trace() {
    for_each_seed(|rng| {
        let claim = Claim::Never(triggered(rng, Future::Outermost).to_string());
        let Some((mut tried, mut fresh)) = enforcer(claim.clone()).zip(enforcer(claim.clone()))
        else {
            return false;
        };
        let trace = random_trace(rng, 20, 5);
        let context = format!("\n{claim:?}\n{}", log(&trace));
        for point in &trace {
            let time = point.0 * 1000;
            assert_eq!(tried.advance(time).len(), fresh.advance(time).len(), "{context}");
            let decision = offer(&mut tried, point, true);
            if decision.refused {
                assert!(decision.violations.iter().all(|found| found.outcome == Outcome::Refused));
            } else {
                let violated = !offer(&mut fresh, point, true).violations.is_empty();
                assert_eq!(!decision.violations.is_empty(), violated, "{context}");
            }
            assert_eq!(tried.verdict(), fresh.verdict(), "{context}");
        }
        assert_eq!(tried.finish().len(), fresh.finish().len(), "{context}");
        true
    });
}
