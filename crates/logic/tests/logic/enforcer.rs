//! Rules: patterns, actions, causes, the memory cap, and what is recognised at load.

use skep_logic::Enforcement::{Full, Judged, Partial};
use skep_logic::{
    Action, Claim, Decision, Enforcer, Fault, LogReader, Outcome, Predicate, Rule, RuleError,
    Signature, Source,
};

fn load(rules: &[(Claim, Action)], memory: usize) -> Result<Enforcer, RuleError> {
    let mut signature = Signature::parse("a(string) b(string) c(string) n(int)").unwrap();
    signature.extend("said(string)", Source::Guest).unwrap();
    let kernel = |text| Predicate::parse(text, Source::Kernel).unwrap();
    signature.declare(Predicate { refusable: false, ..kernel("exit()") }).unwrap();
    signature.declare(Predicate { reliable: false, ..kernel("exec(string)") }).unwrap();
    let rule = |(n, (claim, action)): (usize, &(Claim, Action))| Rule {
        name: format!("rule{n}"),
        claim: claim.clone(),
        action: *action,
        alert: Default::default(),
    };
    Enforcer::new(signature, &rules.iter().enumerate().map(rule).collect::<Vec<_>>(), memory)
}

fn enforcer(claim: Claim) -> Enforcer {
    load(&[(claim, Action::Deny)], 1 << 20).unwrap()
}

fn never(formula: &str) -> Claim {
    Claim::Never(formula.into())
}

fn holds(formula: &str) -> Claim {
    Claim::Holds(formula.into())
}

/// Attempts each time point of a log.
fn attempt(enforcer: &mut Enforcer, log: &str) -> Vec<Decision> {
    let mut reader = LogReader::default();
    reader.push(log.as_bytes());
    reader.push(b"");
    let mut decisions = Vec::new();
    while let Some(skep_logic::Entry::Point(time)) = reader.next(enforcer.input()) {
        decisions.push(enforcer.attempt(time.milliseconds));
    }
    decisions
}

/// `x` for each refused time point, and `.` for each other.
fn refusals(enforcer: &mut Enforcer, log: &str) -> String {
    attempt(enforcer, log).iter().map(|decision| if decision.refused { 'x' } else { '.' }).collect()
}

#[test]
fn never_after() {
    let rule = |event: &str, within: Option<&str>| {
        enforcer(Claim::NeverAfter {
            event: event.into(),
            after: "a(v)".into(),
            within: within.map(Into::into),
        })
    };
    assert_eq!(refusals(&mut rule("b(_)", None), "@0 b(1) @0.001 a(1) @99.999 b(2)"), "..x");
    assert_eq!(refusals(&mut rule("a(v)", None), "@0 a(1) @0 a(2) @0 a(1)"), "..x");
    assert_eq!(
        refusals(&mut rule("b(v)", Some("1s")), "@0 a(1) @0.005 b(2) @1 b(1) @1.001 b(1)"),
        "..x."
    );
}

#[test]
fn only_after() {
    let claim = Claim::OnlyAfter {
        event: "b(v)".into(),
        after: "a(v)".into(),
        within: Some("500ms".into()),
    };
    assert_eq!(
        refusals(&mut enforcer(claim), "@0 b(1) @0 a(1) @0.001 b(2) @0.5 b(1) @0.501 b(1)"),
        "x.x.x"
    );
}

#[test]
fn at_most_does_not_count_what_it_refuses() {
    let rule = |by: &[&str]| {
        let by = by.iter().map(|&name| name.into()).collect();
        enforcer(Claim::AtMost { event: "a(v)".into(), count: 2, per: Some("1s".into()), by })
    };
    let log = "@0 a(1) @0.01 a(1) @0.02 a(2) @0.999 a(1) @1 a(1) @1.001 a(1) @5 a(1) a(2) a(3)";
    assert_eq!(refusals(&mut rule(&[]), log), "..xx.xx");
    assert_eq!(refusals(&mut rule(&["v"]), log), "...x.x.");
}

#[test]
fn must_follow_is_judged_at_its_deadline_or_at_the_end() {
    let claim = Claim::MustFollow {
        event: "a(v)".into(),
        response: "b(v)".into(),
        within: Some("1s".into()),
    };
    let mut enforcer = enforcer(claim);
    assert_eq!(
        refusals(&mut enforcer, "@0 a(late) @0.005 a(fine) @0.9 a(open) @1 b(fine)"),
        "...."
    );
    assert_eq!(enforcer.deadline(), Some(1001));
    let [late] = &enforcer.advance(1001)[..] else { panic!("one deadline has passed") };
    assert_eq!((late.outcome, late.finding.time.milliseconds), (Outcome::Broken, 1000));
    let reasons = [
        "with v = \"late\"",
        "because of a(\"late\") at @0 (time point 0)",
        "without EVENTUALLY[0,1s] b(v)",
    ];
    assert_eq!(late.finding.reasons(), reasons);
    let [open] = &enforcer.finish()[..] else { panic!("one obligation is open") };
    assert_eq!(open.finding.reasons()[0], "with v = \"open\"");
}

#[test]
fn a_violation_names_the_event_that_ended_a_permission() {
    let mut enforcer = enforcer(never("c(f) AND NOT (NOT b(f) SINCE a(f))"));
    let decisions = attempt(&mut enforcer, "@0 a(f) @0.001 c(f) @0.002 b(f) @0.003 c(f)");
    let reasons = [
        "with f = \"f\"",
        "because of b(\"f\") at @0.002 (time point 2)",
        "because of c(\"f\") at @0.003 (time point 3)",
        "without NOT b(f) SINCE a(f)",
    ];
    assert_eq!(decisions[3].violations[0].finding.reasons(), reasons);
}

#[test]
fn rules_commit_together_or_not_at_all() {
    let rules = [
        (never("a(\"bad\")"), Action::Deny),
        (never("a(_)"), Action::Report),
        (holds("G forall x:a. G not b(x)"), Action::Kill),
    ];
    let decisions = attempt(
        &mut load(&rules, 1 << 20).unwrap(),
        "@0 a(bad) @0.001 b(bad) @0.002 a(ok) @0.003 b(ok)",
    );
    let outcomes =
        |decision: &Decision| decision.violations.iter().map(|found| found.outcome).collect();
    let seen: Vec<(bool, Vec<_>)> = decisions.iter().map(|d| (d.refused, outcomes(d))).collect();
    let expected = [
        (true, vec![Outcome::Refused]),
        (false, vec![]),
        (false, vec![Outcome::Reported]),
        (true, vec![Outcome::Killed]),
    ];
    assert_eq!(seen, expected);
}

#[test]
fn an_event_that_someone_else_refuses_is_forgotten() {
    for (happened, expected) in [(true, "x"), (false, ".")] {
        let mut enforcer = enforcer(never("b(_) AND ONCE a(_)"));
        enforcer.input().add(0, &[skep_logic::Value::text(b"1")]).unwrap();
        assert!(!enforcer.propose(0).refused);
        enforcer.settle(happened);
        assert_eq!(refusals(&mut enforcer, "@1 b(1)"), expected);
    }
}

#[test]
fn a_trace_gives_milliseconds_in_a_comment() {
    let log = "@1 a(1); #.500\n@2 b(1); #.500\r\n@2 b(1); #.501\n@3 b(1); # other";
    assert_eq!(refusals(&mut enforcer(never("b(x) AND ONCE[0,1] a(x)")), log), ".x..");
}

#[test]
fn at_the_memory_cap_events_are_refused_and_nothing_is_forgotten() {
    for claim in [never("b(x) AND ONCE a(x)"), holds("G forall x:a. G not b(x)")] {
        let mut enforcer = load(&[(claim, Action::Deny)], 20_000).unwrap();
        let flood: String = (0..20_000).map(|n| format!("@0.001 a(file{n})")).collect();
        let decisions = attempt(&mut enforcer, &flood);
        let kept = decisions.iter().take_while(|decision| !decision.refused).count();
        assert!((10..200).contains(&kept) && enforcer.bytes() <= 20_000);
        assert!(
            decisions[kept..].iter().all(|d| d.refused && d.fault == Some(Fault::Memory(20_000)))
        );
        // What is remembered still counts, what was refused does not, and what needs no memory goes on.
        assert_eq!(
            refusals(
                &mut enforcer,
                &format!("@0.002 b(file0) @0.002 b(file{kept}) @0.002 a(file0)")
            ),
            "x.."
        );
    }
}

#[test]
fn what_a_filter_rules_out_is_not_remembered() {
    let mut enforcer = enforcer(never("b(_) AND (ONCE a(f)) AND under(f, \"/secret\")"));
    assert_eq!(refusals(&mut enforcer, "@0 a(/public) @0.001 b(1)"), "..");
    assert_eq!(enforcer.bytes(), 0);
    assert_eq!(refusals(&mut enforcer, "@0.002 a(/secret) @0.003 b(1)"), ".x");
}

#[test]
fn an_event_that_cannot_be_judged_is_refused() {
    let decisions = attempt(&mut enforcer(never("n(x) AND 10 / x > 5")), "@0 n(0) @0.001 n(5)");
    assert_eq!((decisions[0].refused, &decisions[0].fault), (true, &Some(Fault::DivisionByZero)));
    assert_eq!(decisions[1], Decision::default());
}

#[test]
fn what_refusal_can_enforce_is_known_at_load() {
    let cases = [
        (never("b(x) AND ONCE a(x)"), Full),
        (never("a(x) AND EVENTUALLY b(y)"), Full),
        (holds("G forall x:a. G not exists y:b"), Full),
        (holds("not b(_) W a(_)"), Full),
        (holds("G forall x:a. not b(x) U c(x)"), Partial),
        (holds("F exists x:a"), Judged),
        (holds("G forall x:a. F[0,5] b(x)"), Judged),
        (holds("G (a(_) -> X b(_))"), Judged),
        (holds("G exists x:a"), Judged),
        (never("exit() AND NOT ONCE a(_)"), Judged),
        (never("ONCE[5,9] a(_)"), Judged),
    ];
    for (claim, expected) in cases {
        assert_eq!(enforcer(claim.clone()).rules().next().unwrap().1, expected, "{claim:?}");
    }
    let decisions = attempt(&mut enforcer(holds("G (a(_) -> X b(_))")), "@0 a(1) @0.001 c(1)");
    assert_eq!(
        (decisions[1].refused, decisions[1].violations[0].outcome),
        (false, Outcome::Broken)
    );
}

#[test]
fn a_rule_cannot_lean_on_what_the_guest_controls() {
    let error =
        |claim: Claim| load(&[(claim, Action::Deny)], 0).err().map(|error| error.to_string());
    for claim in [
        never("a(x) AND NOT ONCE said(x)"),
        never("a(x) AND (NOT said(x) SINCE b(x))"),
        never("a(_) AND (k <- CNT x ONCE said(x)) AND k < 3"),
        holds("G forall x:a. F said(x)"),
    ] {
        assert!(error(claim.clone()).unwrap().contains("said would permit something"), "{claim:?}");
        assert!(load(&[(claim, Action::Report)], 0).is_ok());
    }
    assert_eq!(error(never("a(x) AND ONCE said(x)")), None);
    let spent =
        |bound| never(&format!("a(_) AND (k <- SUM i ONCE (said(_) AND tp(i){bound})) AND k > 3"));
    assert!(error(spent("")).unwrap().contains("each amount is >= 0"));
    assert_eq!(error(spent(" AND i >= 0")), None);
    assert_eq!(
        error(Claim::AtMost { event: "said(_)".into(), count: 1, per: None, by: vec![] }),
        None
    );

    for formula in ["exec(\"/bin/sh\")", "exec(p) AND under(p, \"/tmp\")", "exec(p) AND ONCE a(p)"]
    {
        assert!(error(never(formula)).unwrap().contains("cannot depend on the arguments of exec"));
    }
    assert_eq!(error(never("exec(p) AND ONCE exec(_)")), None);
    assert_eq!(
        error(Claim::AtMost { event: "exec(p)".into(), count: 1, per: None, by: vec![] }),
        None
    );
    assert!(
        error(Claim::AtMost { event: "exec(p)".into(), count: 1, per: None, by: vec!["p".into()] })
            .is_some()
    );
}

#[test]
fn a_rule_that_would_silently_match_nothing_is_refused() {
    let error = |formula| load(&[(never(formula), Action::Deny)], 0).err().unwrap().to_string();
    assert!(error(r#"a(x) AND x MATCHES r"^/(etc|root)/""#).contains("write regex(x"));
    assert!(
        error("a(x) AND ONCE (b(x) AND NEXT c(x))").contains("the future inside a past operator")
    );
}
