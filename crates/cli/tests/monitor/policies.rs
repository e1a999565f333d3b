//! `skep monitor --policy`.

use serde_json::{Value, json};

use crate::harness::{Folder, Ran};

const POLICY: &str = r#"
[[rule]]
name = "no-new-connection-after-secrets"
never = 'connect(host, port) AND (ONCE (read(file) AND file MATCHES r"^/data/secret/"))'

[[rule]]
name = "tidy"
use = "must-follow"
event = "write(file)"
response = "delete(file)"
"#;

fn monitor(policy: &str, log: &str, options: &str) -> Ran {
    let folder = Folder::with(&[("policy.toml", policy), ("log", log), ("book.csv", "112\n")]);
    folder.skep(&format!("monitor --policy policy.toml --log log {options}"))
}

#[test]
fn a_violation_names_its_rule_values_and_causes() {
    let log =
        "@0 connect(a, 80)\n@5 read(/data/secret/key)\n@7 write(/tmp/x)\n@9 connect(b, 443)\n";
    let ran = monitor(POLICY, log, "");
    let expected = r#"@9 (time point 3): rule no-new-connection-after-secrets is violated
    with host = "b", port = 443, file = "/data/secret/key"
    because of read("/data/secret/key") at @5 (time point 1)
    because of connect("b", 443) at @9 (time point 3)
@9 (time point 3): rule tidy is violated
    with file = "/tmp/x"
    because of write("/tmp/x") at @7 (time point 2)
    without EVENTUALLY delete(file)
"#;
    assert_eq!((ran.code, &*ran.stdout), (1, expected));

    let ran = monitor(POLICY, log, "--verdicts");
    assert_eq!((ran.code, &*ran.stdout, &*ran.stderr), (1, "?\n?\n?\nfalse\n", expected));

    let found: Value =
        serde_json::from_str(&monitor(POLICY, log, "--json --open-end").stdout).unwrap();
    assert_eq!(found["rule"], "no-new-connection-after-secrets");
    let cause = json!({"point": 1, "time": 5, "event": "read", "args": ["/data/secret/key"], "source": "kernel"});
    assert_eq!(found["causes"][0], cause);
}

#[test]
fn the_exit_code_tells_a_clean_log_from_bad_input() {
    assert_eq!(monitor(POLICY, "@0 write(a) @1 delete(a)", "").code, 0);
    assert_eq!(monitor(POLICY, "@11 write(a) @0 delete(a)", "").code, 3);
    assert_eq!(monitor("[grants]", "", "").code, 2);
}

/// For each shipped rule: its keys, a log that keeps it, and what more would break it.
#[test]
fn each_shipped_rule_on_a_log() {
    let declarations = "[[event]]\nname = 'sms(number:string, text:string)'\nsource = 'host'\n\
                        [[event]]\nname = 'gps()'\nsource = 'host'\n\
                        [[table]]\nname = 'contact(string)'\nfile = 'book.csv'\n";
    let no_leak = "'no-leak'\nsecrets = ['/data/secret', '/key']";
    let innocent =
        "@0 connect(h,1) @1 read(/data/secrets) @2 rename(/data/a, /data/b) @3 send(h,1,9)";
    let cases = [
        (no_leak, innocent, "@4 read(/data/secret/a) @5 send(h,1,9)"),
        (no_leak, innocent, "@4 read(/key) @5 resolve(h)"),
        (no_leak, innocent, "@4 link(/data/secret/a, /tmp/a) @5 accept(h,1)"),
        (no_leak, innocent, "@4 rename(/data, /tmp/a) @5 connect(h,1)"),
        (
            "'rate-limit'\ncount = 1\nby = 'host'",
            "@0 connect(a,1) @1 connect(b,1) @60 connect(a,1)",
            "@60 connect(b,2)",
        ),
        (
            "'mass-deletion'\ncount = 1\npaths = '/home'",
            "@0 delete(/tmp/a) @1 delete(/home/a)",
            "@2 delete(/home/b)",
        ),
        ("'no-exec-after-connect'", "@0 exec(a) @1 connect(h,1)", "@2 exec(a)"),
        (
            "'spyware'",
            "@0 write(/a.txt) @1 connect(h,1) @2 rename(/a.txt, /a.amr)",
            "@3 send(h,1,9)",
        ),
        ("'premium-sms'", "@0 sms(112, help)", "@1 sms(900, yes)"),
        ("'tracker'", "@0 connect(h,1) @1 gps()", "@2 send(h,1,9)"),
    ];
    for (keys, kept, broken) in cases {
        let policy = format!("{declarations}[[rule]]\nuse = {keys}");
        let codes =
            [kept.into(), format!("{kept} {broken}")].map(|log| monitor(&policy, &log, "").code);
        assert_eq!(codes, [0, 1], "{keys}: {:?}", monitor(&policy, kept, ""));
    }
}

#[test]
fn a_rule_on_a_log_may_name_the_program_that_was_run() {
    let policy = "[[rule]]\nname = 'shell'\nnever = 'exec(\"/bin/sh\")'";
    let codes = ["@1 exec(/bin/ls)", "@1 exec(/bin/sh)"].map(|log| monitor(policy, log, "").code);
    assert_eq!(codes, [0, 1]);
}

#[test]
fn a_path_that_does_not_exist_here_is_named() {
    let ran = monitor("[[rule]]\nuse = 'mass-deletion'\npaths = ['/usr', '/hmoe']", "@0", "");
    assert!(
        ran.stderr.starts_with("skep: rule \"mass-deletion\": \"/hmoe\" does not exist"),
        "{ran:?}"
    );
    assert_eq!(ran.stderr.lines().count(), 1);
}

#[test]
fn a_run_of_one_violation_is_told_once_with_its_severity_message_and_count() {
    let policy = "[[rule]]\nuse = 'rate-limit'\ncount = 6\nper = '10s'\nby = 'host'\n\
                  severity = 'High'\nmessage = '{host} got {count} {{calls}}'\nonce = true";
    let burst = |time, host| format!("@{time} connect({host}, 1)\n").repeat(9);
    let log = [burst(0, "a"), burst(1, "b"), burst(9, "a"), burst(30, "a")].concat();
    let ran = monitor(policy, &log, "");
    let told: Vec<_> = ran.stdout.lines().filter(|line| line.contains("calls")).collect();
    assert_eq!(told, ["    a got 7 {calls}", "    b got 7 {calls}", "    a got 7 {calls}"]);
    for part in
        ["is violated (high)\n", "count is 7, against a limit of 6\n", "and of 2 more events\n"]
    {
        assert!(ran.stdout.contains(part), "{ran:?}");
    }
    assert_eq!(
        ran.stderr,
        "skep: rule rate-limit was violated 15 more times, in runs already told\n"
    );

    let json = monitor(policy, &log, "--json").stdout;
    let first: Value = serde_json::from_str(json.lines().next().unwrap()).unwrap();
    let found = ["severity", "message", "limits", "causes_omitted"].map(|key| first[key].clone());
    let limits = json!([{"name": "count", "value": 7, "limit": 6}]);
    assert_eq!(found, [json!("high"), json!("a got 7 {calls}"), limits, json!(2)]);
    assert_eq!(
        monitor(&policy.replace("once = true", ""), &log, "--json").stdout.lines().count(),
        18
    );
}

#[test]
fn a_missed_deadline_has_its_own_time() {
    let ran = monitor(&format!("{POLICY}within = '1.5s'"), "@1 write(a) @60 write(b)", "");
    let heads: Vec<_> =
        ran.stdout.lines().filter(|line| !line.contains("(\"") && !line.contains("with")).collect();
    let expected = [
        "@2.500 (deadline): rule tidy is violated",
        "@61.500 (deadline): rule tidy is violated",
        "    the run ended before the deadline",
    ];
    assert_eq!(heads, expected);
}
