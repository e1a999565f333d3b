//! `skep monitor --formula`.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::harness::{Folder, case, run};

#[test]
#[ignore = "reads ../shared"]
fn monpolys_own_cases_give_its_output() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/traces/monpoly");
    let files = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let formulas: Vec<_> =
        files.filter(|file| file.extension().is_some_and(|end| end == "mfotl")).collect();
    assert_eq!(formulas.len(), 40);
    for formula in formulas {
        let read = |end| std::fs::read_to_string(formula.with_extension(end)).unwrap();
        let ran = case(&read("sig"), &read("mfotl"), &read("log")).monitor("");
        assert_eq!((ran.code, ran.stdout), (0, read("expected")), "{formula:?}: {}", ran.stderr);
    }
}

/// The policies are those of Bauer, Küster and Vegliach for Android.
#[test]
fn verdicts_on_first_order_ltl() {
    let signature = "p(int) q(int) sd_write(string) connect(string) sms(int) contact(int) gps()";
    let prime = "G forall x:p. prime(x)";
    let spyware = "LET amr_file(x) = glob(x, \"*.amr\") IN\n\
                   G forall x:sd_write. amr_file(x) -> G not exists y:connect";
    let sms = "G forall x:sms. (not sms(x)) U contact(x)";
    let tracker = "G not((F exists x:connect) and gps)";
    let table = [
        (prime, "@0 p(2) p(3) @1 p(5) @2 q(4)", "? ? ?"),
        (prime, "@0 p(2) @1 p(4)", "? false"),
        (spyware, "@0 sd_write(a.amr) @1 @2 connect(h)", "? ? false"),
        (spyware, "@0 connect(h) @1 sd_write(a.amr)", "? ?"),
        (spyware, "@0 sd_write(a.txt) @1 connect(h)", "? ?"),
        (sms, "@0 sms(1)", "false"),
        (sms, "@0 sms(1) contact(1)", "?"),
        (sms, "@0 contact(1) @1 sms(1)", "? false"),
        (tracker, "@0 gps @1 @2 connect(h)", "? ? false"),
        (tracker, "@0 connect(h) @1 gps", "? ?"),
        ("forall x:p. X F q(x)", "@0 p(1) p(2) q(1) @1 q(2) @2 q(1) @3", "? ? true true"),
    ];
    for (formula, log, verdicts) in table {
        let ran = case(signature, formula, log).monitor("--verdicts");
        assert_eq!(
            (ran.code, ran.stdout.trim().replace('\n', " ")),
            (0, verdicts.into()),
            "{formula} on {log}"
        );
    }
}

fn requests() -> Folder {
    let log = "@0 req(1) req(2)\n@3 resp(2)\n@20 req(3)\n";
    case("req(id:int) resp(id:int)", "req(i) IMPLIES EVENTUALLY[0,10] resp(i)", log)
}

#[test]
fn the_end_of_the_log_settles_what_is_awaited_unless_it_is_open() {
    let first = "@0 (time point 0): (1)\n";
    assert_eq!(requests().monitor("--negate").stdout, format!("{first}@20 (time point 2): (3)\n"));
    assert_eq!(requests().monitor("--negate --open-end").stdout, first);
}

#[test]
fn causes_as_text_and_as_json() {
    let log = r#"{"time": 1, "event": "read", "path": "/a\u001b"}
                 {"time": 9, "event": "send", "args": [80]}"#;
    let folder = case("read(path:string) send(int)", "send(p) AND ONCE read(_)", log);
    let explained = "@9 (time point 1): the formula is satisfied\n    with p = 80\n    \
                     because of read(\"/a\\x1b\") at @1 (time point 0)\n    \
                     because of send(80) at @9 (time point 1)\n";
    assert_eq!(folder.monitor("--explain").stdout, explained);
    let found: Value = serde_json::from_str(&folder.monitor("--json").stdout).unwrap();
    assert_eq!((&found["values"], &found["causes"][0]["point"]), (&json!({"p": 80}), &json!(0)));
}

#[test]
fn a_table_comes_from_a_file() {
    let folder =
        case("sms(string) contact(string)", "sms(x) AND NOT contact(x)", "@0 sms(1) sms(2)");
    folder.write("book.csv", "2\n");
    assert_eq!(folder.monitor("--table contact=book.csv").stdout, "@0 (time point 0): (\"1\")\n");
}

#[test]
fn a_run_that_cannot_go_on_exits_with_2() {
    let ran = requests().monitor("");
    assert!(ran.code == 2 && ran.stderr.starts_with("skep: formula:1: cannot monitor"), "{ran:?}");

    let log: String = (0..1000).map(|n| format!("@{n} p({n})\n")).collect();
    let ran = case("p(int)", "p(x) AND PREV ONCE p(x)", &log).monitor("--memory 10K");
    assert!(ran.code == 2 && ran.stderr.contains("raise it with --memory"), "{ran:?}");
}

#[test]
fn standard_input_is_answered_as_it_comes() {
    let folder = case("p(int)", "p(x)", "");
    let mut command = folder.command("monitor --sig sig --formula formula");
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    for n in 0..3 {
        write!(child.stdin.as_ref().unwrap(), "@{n} p({n});").unwrap();
        assert_eq!(lines.next().unwrap().unwrap(), format!("@{n} (time point {n}): ({n})"));
    }
    assert!(child.wait().unwrap().success());
}

#[test]
fn progress_is_drawn_only_on_a_terminal() {
    let folder = requests();
    let line = format!(
        "{} monitor --sig sig --formula formula --negate --log log",
        env!("CARGO_BIN_EXE_skep")
    );
    let mut terminal = Command::new("script");
    terminal.args(["-qec", &line, "/dev/null"]).env("TERM", "xterm").current_dir(folder.path(""));
    let shown = run(&mut terminal).stdout;
    assert!(shown.contains(" of 39 B") && shown.contains("(time point 2): (3)"), "{shown:?}");
    assert_eq!(folder.monitor("--negate").stderr, "");
}
