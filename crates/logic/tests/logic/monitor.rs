//! MonPoly's logic: syntax, values, computed predicates and refusals.

use skep_logic::{Fault, Monitor, Options, Signature, Value};

use crate::support::monitor;

const SIGNATURE: &str = "p(int) q(int) r(int,int) w(string) F(float) U() gps()";

/// The tuples found at each time point that has any.
fn tuples(formula: &str, log: &str) -> String {
    let printed =
        monitor(SIGNATURE, formula, log).unwrap_or_else(|error| panic!("{formula}: {error}"));
    let lines = printed.lines().map(|line| line.split_once("): ").unwrap().1);
    lines.collect::<Vec<_>>().join(" | ")
}

fn refusal(formula: &str) -> String {
    monitor(SIGNATURE, formula, "").expect_err(formula).to_string()
}

#[test]
fn operators_bind_as_in_monpoly() {
    let log = "@0 p(1) q(1) q(2) @1 q(3)";
    assert_eq!(tuples("ONCE p(x) AND q(x)", log), "(1) | (1)");
    assert_eq!(tuples("EXISTS x. p(x) SINCE q(x)", log), "(1) (2) | (3)");
    assert_eq!(tuples("x = (7 MOD 3) + 1 AND y = 2 + 7 MOD 3", "@0"), "(2,3)");
    assert_eq!(tuples("x = -7 / 2 AND y = -7 MOD 2 AND z = (1 + 2) * 3", "@0"), "(-3,-1,9)");
    assert_eq!(
        tuples("(* a *) p(x-1) # b\n AND ONCE(0,1m] q(x-1)", "@0 q(1) p(1) @60 p(1) @61 p(1)"),
        "(1)"
    );
}

#[test]
fn columns_come_in_monpolys_order() {
    assert_eq!(tuples("q(y) SINCE r(x,y)", "@0 r(1,2)"), "(1,2)");
    assert_eq!(tuples("x > y AND r(x,y)", "@0 r(2,1)"), "(1,2)");
    assert_eq!(tuples("LET f(a,b) = r(b,a) IN f(x,y)", "@0 r(1,2)"), "(2,1)");
}

#[test]
fn the_letters_of_ltl_remain_names() {
    assert_eq!(tuples("F(X) AND X > 1.0 AND U()", "@0 F(1.5) U"), "(1.5)");
    assert_eq!(tuples("p(G) and not gps and F[0,1] (F(2.0) or gps)", "@0 p(1) @1 F(2)"), "(1)");
}

#[test]
fn integers_have_no_bound() {
    let log = "@0 p(4611686018427387903) p(-99999999999999999999) p(0x10)";
    assert_eq!(
        tuples("EXISTS x. p(x) AND y = x * 4", log),
        "(-399999999999999999996) (64) (18446744073709551612)"
    );
    assert_eq!(tuples("p(x) AND p(x * 8 / 8) AND x > 16", log), "(4611686018427387903)");
    assert_eq!(tuples("s <- SUM x ONCE p(x)", log), "(-95388313981572612080)");
}

#[test]
fn conversions_and_dates() {
    let formula =
        r#"a = f2s(3.0) AND b = s2i("x") AND c = i2s(-4) AND d = FORMAT_DATE(951782400.0)"#;
    assert_eq!(tuples(formula, "@0"), r#"("3.",0,"-4","2000-02-29")"#);
}

#[test]
fn aggregates_follow_their_window() {
    let log = "@0 r(1,1) r(1,8) @1 r(1,3) r(2,5) @2 @9";
    let of = |reducer| tuples(&format!("v <- {reducer} y; x ONCE[0,1] r(x,y)"), log);
    assert_eq!(of("MED"), "(4.5,1) | (3,1) (5,2) | (3,1) (5,2)");
    assert_eq!(of("AVG"), "(4.5,1) | (4,1) (5,2) | (3,1) (5,2)");
    assert_eq!(tuples("v <- MIN x F(x)", "@0 @1 F(2.5) F(-1)"), "(inf) | (-1)");
    assert_eq!(tuples("v <- MAX x ONCE w(x)", "@0 w(a) @1 w(c) w(b)"), r#"("a") | ("c")"#);
}

#[test]
fn computed_predicates() {
    let kept = |test: &str, log: &str| tuples(&format!("w(x) AND {test}"), &format!("@0 {log}"));
    assert_eq!(tuples("p(x) AND prime(x)", "@0 p(-2)(1)(2)(91)(2147483647)"), "(2) (2147483647)");
    assert_eq!(kept(r#"glob(x, "*.{amr,mp3}")"#, "w(/a/b.amr) w(b.amrx)"), r#"("/a/b.amr")"#);
    assert_eq!(kept(r#"regex(x, "^(a|b)\d$")"#, "w(a1) w(c1)"), r#"("a1")"#);
    assert_eq!(kept(r#"under(x, "/a/")"#, "w(/a) w(/ab) w(/a/b)"), r#"("/a") ("/a/b")"#);
    assert_eq!(kept(r#""b" SUBSTRING x"#, "w(abc) w(ac)"), r#"("abc")"#);
    let hosts = "w(10.1.2.3) w(11.0.0.1) w(::ffff:10.0.0.1) w(ten.example)";
    assert_eq!(kept(r#"in_range(x, "10.0.0.0/8")"#, hosts), r#"("10.1.2.3") ("::ffff:10.0.0.1")"#);
    assert_eq!(
        kept(r#"x MATCHES r"^\([]a-c]+\)|\(z\)?" (y, _)"#, r#"w("a]|") w(z)"#),
        r#"("a]|","a]")"#
    );
}

#[test]
fn a_table_holds_at_every_time_point() {
    let mut signature = Signature::parse("sms(string) contact(number:string)").unwrap();
    signature.fill(1, "\u{feff}Number\r\n\r\n 123 \r\n\"4,5\"\r\n").unwrap();
    for csv in ["1\n2,3", "\"1;\"\n2;Ann"] {
        assert_eq!(signature.clone().fill(1, csv).unwrap_err().line, 2);
    }
    let mut monitor =
        Monitor::new(signature, "sms(x) AND NOT contact(x)", Options::default()).unwrap();
    assert!(monitor.input().event(b"contact").unwrap_err().contains("is a table"));
    for number in ["123", "4,5", "900", "Number"] {
        monitor.input().add(0, &[Value::text(number.as_bytes())]).unwrap();
    }
    let mut out = Vec::new();
    monitor.step(0, |matches| matches.write(&mut out)).unwrap();
    assert_eq!(String::from_utf8(out).unwrap(), "@0 (time point 0): (\"900\") (\"Number\")\n");
}

#[test]
fn a_formula_is_refused_with_its_reason() {
    let cases = [
        (
            "p(x) AND\nNOT q(y)",
            "line 2: cannot monitor `NOT q(y)`: no event limits the values of y",
        ),
        ("p(x) OR q(y)", "no event limits the values of y"),
        ("p(x) IMPLIES ONCE q(x)", "its negation can be monitored: add --negate"),
        ("p(x) AND EVENTUALLY q(x)", "looks ahead without limit"),
        ("p(x) AND y = x-1", "put spaces round operators"),
        ("p(x, y)", "p(int) takes 1 value, not 2"),
        ("p(x) AND w(x)", "w(string) is given a value of type int where it needs string"),
        ("w(x) AND y = x + x", "arithmetic needs numbers"),
        ("pp(x)", "`pp` is not a declared event (declared: p, q,"),
        ("p(x) AND once q(x)", "write once in capitals"),
        ("ONCE[3,2] p(x)", "this interval is empty"),
        ("LET f(a) = r(a,b) IN f(x)", "b is not a parameter of f"),
        ("w(x) AND regex(x, \"(\")", "unclosed group"),
        ("w(x) AND in_range(x, \"10.0.0/8\")", "not a range of addresses"),
        ("", "expected a formula, found the end"),
    ];
    for (formula, reason) in cases {
        assert!(refusal(formula).contains(reason), "{formula}: {}", refusal(formula));
    }
}

#[test]
fn huge_formulas_are_refused_and_large_ones_work() {
    let doubling: String =
        (1..40).map(|n| format!("LET f{n}() = f{0}() OR f{0}() IN ", n - 1)).collect();
    for formula in [
        format!("{}p(x)", "(".repeat(10_000)),
        format!("{}p(x)", "ONCE ".repeat(10_000)),
        format!("x = 1{}", " + 1".repeat(10_000)),
        format!("x = {}1", "- ".repeat(10_000)),
        format!("gps{}", " EQUIV gps".repeat(100)),
        format!("LET f0() = gps IN {doubling} f39()"),
    ] {
        assert!(refusal(&formula).contains("levels"), "{}", refusal(&formula));
    }
    let list: String = (0..900).map(|n| format!(" AND NOT x = {n}")).collect();
    assert_eq!(tuples(&format!("p(x){list}"), "@0 p(899) p(900)"), "(900)");
    assert_eq!(tuples(&format!("{}gps", "LET f() = gps IN ".repeat(200)), "@0 gps"), "true");
}

#[test]
fn division_by_zero_is_a_fault_unless_it_is_ruled_out() {
    assert_eq!(tuples("p(x) AND 6 / x = 3 AND q(x)", "@0 p(0) p(2) q(2)"), "(2)");
    let error = monitor(SIGNATURE, "p(x) AND 6 / x = 3", "@0\n@1 p(0)\n@2").unwrap_err();
    assert_eq!(error.to_string(), "line 2: division by zero");
}

#[test]
fn memory_follows_the_window_and_stops_at_the_cap() {
    let run = |formula| {
        let options = Options { memory: 100_000, explain: true, ..Options::default() };
        let mut monitor =
            Monitor::new(Signature::parse("a(string) b(string)").unwrap(), formula, options)
                .unwrap();
        let mut found = 0;
        for time in 0..50_000 {
            for (event, name) in [(0, time), (1, time - 10)] {
                monitor
                    .input()
                    .add(event, &[Value::text(format!("/some/file/{name}").as_bytes())])
                    .unwrap();
            }
            monitor.step(time as u64 * 1000, |matches| found += matches.findings().count())?;
        }
        Ok(found)
    };
    // The strings add up to many collections of the heap, and none that is needed may be lost.
    assert_eq!(run("b(x) AND ONCE[5,10] a(x)"), Ok(49_990));
    assert_eq!(run("b(x) AND ONCE a(x)"), Err(Fault::Memory(100_000)));
}
