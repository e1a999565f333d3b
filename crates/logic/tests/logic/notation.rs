//! Formulas as books and papers print them.

use crate::support::monitor;

const SIGNATURE: &str = "p(int) q(int) s()";
const LOG: &str = "@0 p(1) @1 p(2) q(2) s @2 q(1) @3 s @4 p(3) p(4) q(3) @9 q(4) s @10";

#[test]
fn each_way_of_writing_means_what_the_plain_one_does() {
    for (printed, plain) in [
        ("p(x) ∧ ¬q(x) ∨ q(x) ∧ s", "(p(x) AND NOT q(x)) OR (q(x) AND s)"),
        (r"p(x)/\~q(x) \/ q(x)/\s", "(p(x) AND NOT q(x)) OR (q(x) AND s)"),
        ("p(x) ∧ (q(x) → s) ∧ (s ⇒ x ≥ 2) ∧ (s => x ≠ 3)", "p(x) AND (q(x) IMPLIES s)"),
        ("p(x) ∧ (q(x) ↔ s) ∧ (⊤ <=> ¬⊥)", "p(x) AND (q(x) EQUIV s)"),
        ("∃x. p(x) ∧ q(x)", "EXISTS x. p(x) AND q(x)"),
        ("exists y : p(y)", "EXISTS y. p(y)"),
        ("EXISTS y: p(y) AND q(y)", "EXISTS y. p(y) AND q(y)"),
        ("exists y : p(y) and not q(y)", "EXISTS y. p(y) AND NOT q(y)"),
        ("exists y : p(y) -> s", "(EXISTS y. p(y)) IMPLIES s"),
        ("not exists y : p(y) and s", "(NOT EXISTS y. p(y)) AND s"),
        ("exists y : p(y) -> exists y : q(y)", "(EXISTS y. p(y)) IMPLIES EXISTS y. q(y)"),
        ("exists y : s and p(y)", "EXISTS y. s AND p(y)"),
        ("forall x : p(x) -> q(x)", "FORALL x. p(x) IMPLIES q(x)"),
        ("forall x : p(x) -> s", "FORALL x. p(x) IMPLIES s"),
        ("∀x : p(x). q(x)", "FORALL x. p(x) IMPLIES q(x)"),
        ("∀x∈p. q(x)", "FORALL x. p(x) IMPLIES q(x)"),
        ("∀x (p(x) → q(x)) ∧ s", "(FORALL x. p(x) IMPLIES q(x)) AND s"),
        ("∃x∃y (p(x) ∧ p(y) ∧ x < y)", "EXISTS x, y. p(x) AND p(y) AND x < y"),
        ("q(x) ∧ ◆[1,∞) p(x)", "q(x) AND ONCE[1,*) p(x)"),
        ("p(x) ∧ ◇[0,2] q(x) ∧ ○ ⊤", "p(x) AND EVENTUALLY[0,2] q(x)"),
        ("q(x) ∧ (¬s S p(x))", "q(x) AND (NOT s SINCE p(x))"),
    ] {
        let expected = monitor(SIGNATURE, plain, LOG).unwrap();
        assert!(!expected.is_empty(), "{plain}");
        assert_eq!(monitor(SIGNATURE, printed, LOG), Ok(expected), "{printed}");
    }
}

#[test]
fn times_and_intervals_have_fractions() {
    let log = "@1.25 p(1) @1.5 q(1) @1.501 q(1) @2 q(1); #.750\n";
    for bound in ["[0,250ms]", "[0,0.25]", "(0,0.25s]", "[0,251ms)"] {
        let found = monitor(SIGNATURE, &format!("q(x) AND ONCE{bound} p(x)"), log);
        assert_eq!(found.as_deref(), Ok("@1.500 (time point 1): (1)\n"), "{bound}");
    }
    let found = monitor(SIGNATURE, "q(_) AND ts(t) AND ONCE[1.5s,2s] p(_)", log);
    assert_eq!(found.as_deref(), Ok("@2.750 (time point 3): (2)\n"));
    assert!(monitor(SIGNATURE, "ONCE[0,0.5ms] s", "").is_err());
}

#[test]
fn mod_needs_brackets_just_where_monitors_differ() {
    for term in [
        "11 MOD 4 + 1",
        "3 * 3 MOD 4",
        "9 / 3 MOD 2",
        "9 MOD 5 * 2",
        "9 MOD 5 MOD 3",
        "2 * -7 MOD 4",
        "9 MOD -5 - 1",
    ] {
        let error = monitor(SIGNATURE, &format!("r = {term}"), "@0").expect_err(term);
        assert!(error.message.contains("add brackets"), "{term}: {error}");
    }
    for (term, value) in
        [("(11 MOD 4) + 1", 4), ("(3 * 3) MOD 4", 1), ("1 + 11 MOD 4", 4), ("11 MOD (4 + 1)", 1)]
    {
        let found = monitor(SIGNATURE, &format!("r = {term}"), "@0");
        assert_eq!(found, Ok(format!("@0 (time point 0): ({value})\n")), "{term}");
    }
}
