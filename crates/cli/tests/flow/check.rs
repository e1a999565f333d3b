//! `check`, `smv` and `draw`: files, formats and exit codes.

use serde_json::{Value, json};

use crate::{SHOP, skep};

const MAIN: &str = r#"<flow xmlns="http://www.springframework.org/schema/webflow">
  <view-state id="first"><transition on="next" to="call"/></view-state>
  <subflow-state id="call" subflow="sub"><transition on="ok" to="end"/></subflow-state>
  <end-state id="end"/>
</flow>"#;
const SUB: &str = r#"<flow><decision-state id="d"><if test="x" then="ok" else="no"/></decision-state>
  <end-state id="ok"/><end-state id="no"/></flow>"#;

/// Runs in a folder that holds these files. Returns the exit code and all output.
fn run(files: &[(&str, &[u8])], arguments: &[&str]) -> (i32, String) {
    let folder = tempfile::tempdir().unwrap();
    for (name, bytes) in files {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, bytes).unwrap();
    }
    let output = skep(arguments[0]).args(&arguments[1..]).current_dir(&folder).output().unwrap();
    (
        output.status.code().unwrap(),
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
    )
}

fn run_main(arguments: &[&str]) -> (i32, String) {
    run(&[("main.xml", MAIN.as_bytes()), ("sub.xml", SUB.as_bytes())], arguments)
}

#[test]
fn json_has_findings_and_counterexamples() {
    let (code, text) = run_main(&[
        "check",
        "--json",
        "--spec=EF state = end",
        "--ltl=G event != next",
        "main.xml",
    ]);
    let message = "`call` has no transition for its subflow's outcome `no`";
    let step = |state, event: Option<&str>| {
        json!({
            "state": state, "event": event, "stays": false, "set": {},
            "file": "main.xml", "line": 2, "loop": false,
        })
    };
    let expected = json!({
        "version": 1,
        "findings": [{
            "rule": "unhandled-subflow-outcome", "severity": "error", "file": "main.xml", "line": 3, "message": message,
        }],
        "specs": [
            {"formula": "EF state = end", "logic": "ctl", "flow": "main", "holds": true, "counterexample": null},
            {
                "formula": "G event != next", "logic": "ltl", "flow": "main", "holds": false,
                "counterexample": [step("first", None), step("call", Some("next"))],
            },
        ],
    });
    assert_eq!((code, serde_json::from_str::<Value>(&text).unwrap()), (1, expected));
}

#[test]
fn sarif_has_locations_and_code_flows() {
    let (_, text) = run_main(&["check", "--sarif", "--spec=AG state != call", "main.xml"]);
    let results = &serde_json::from_str::<Value>(&text).unwrap()["runs"][0]["results"];
    let place = json!({"artifactLocation": {"uri": "main.xml"}, "region": {"startLine": 3}});
    assert_eq!(results[0]["locations"][0]["physicalLocation"], place);
    let steps = &results[1]["codeFlows"][0]["threadFlows"][0]["locations"];
    assert_eq!(steps[1]["location"]["message"]["text"], "next -> call");
}

#[test]
fn a_flow_in_another_file_needs_its_id() {
    let files = [("main.xml", MAIN.as_bytes()), ("other.xml", SUB.as_bytes())];
    let (code, text) = run(&files, &["check", "main.xml"]);
    assert!(
        code == 0 && text.starts_with("main.xml:3: warning: no flow has the id `sub`"),
        "{text}"
    );
    assert_eq!(run(&files, &["check", "--strict", "main.xml"]).0, 1);
    assert!(
        run(&files, &["check", "--flow", "sub=other.xml", "main.xml"]).1.contains("outcome `no`")
    );
}

#[test]
fn a_folder_is_checked_as_it_lies() {
    let files = [
        ("app/flows/main/flow.xml", MAIN.as_bytes()),
        ("app/flows/sub/flow.xml", SUB.as_bytes()),
        ("app/flows/other/flow.xml", b"<flow><end-state id='e'/></flow>"),
        ("app/web.xml", b"<web-app/>"),
    ];
    let listed = "main\troot\tapp/flows/main/flow.xml\nother\troot\tapp/flows/other/flow.xml\nsub\t-\tapp/flows/sub/flow.xml\n";
    assert_eq!(run(&files, &["list", "."]), (0, listed.to_owned()));
    let (code, text) = run(&files, &["check", "app"]);
    assert!(
        code == 1 && text.starts_with("app/flows/main/flow.xml:3: error: `call` has no"),
        "{text}"
    );
    assert_eq!(run(&files, &["check", "app/flows/main/flow.xml"]), (code, text));

    for arguments in [&["draw", "app"][..], &["check", "app", "--spec=EF state = e"]] {
        let (code, text) = run(&files, arguments);
        assert!(code == 2 && text.contains("choose one with --only ID"), "{text}");
        assert_eq!(run(&files, &[arguments, &["--only=other"]].concat()).0, 0);
    }
    let (code, text) = run(&files[3..], &["check", "app"]);
    assert!(code == 2 && text.contains("no Spring Web Flow definition"), "{text}");
}

#[test]
fn formulas_come_from_a_file() {
    let check = |specs: &[u8]| {
        let files = [("sub.xml", SUB.as_bytes()), ("specs.smv", specs)];
        run(&files, &["check", "sub.xml", "--specs=specs.smv"])
    };
    let (code, text) =
        check(b"\xef\xbb\xbf-- ends\r\nSPEC\r\n  EF state = ok\r\nLTLSPEC F state != d;\r\n");
    assert!(code == 0 && text.ends_with("formulas that hold: 2 of 2\n"), "{text}");
    let (code, text) = check(b"SPEC EF state = ok\nSPEC EF\n state = yes");
    assert!(code == 2 && text.starts_with("skep: specs.smv:3: in `state = yes`"), "{text}");
    assert_eq!(check(b"-- nothing\n").0, 2);
}

#[test]
fn bad_input_exits_with_2() {
    assert_eq!(run_main(&["check", "absent.xml"]).0, 2);
    assert_eq!(run_main(&["check", "--spec=AG state != absent", "main.xml"]).0, 2);
    let files =
        [("main.xml", MAIN.as_bytes()), ("sub.xml", SUB.as_bytes()), ("empty.xml", b"<flow/>")];
    let (code, text) = run(&files, &["check", "."]);
    assert!(code == 2 && text.contains("has no states") && text.contains("outcome `no`"), "{text}");
    let (code, text) = run(&[("beans.xml", b"<beans><bean/></beans>")], &["draw", "beans.xml"]);
    assert!(code == 2 && text.contains("beans.xml:1: not a Spring Web Flow definition"), "{text}");
}

#[test]
fn a_file_saved_on_windows_gives_the_same_report() {
    let windows = format!("\u{feff}{}", MAIN.replace('\n', "\r\n"));
    let wide = Vec::from_iter(windows.encode_utf16().flat_map(u16::to_le_bytes));
    for bytes in [windows.as_bytes(), &wide] {
        let files = [("main.xml", bytes), ("sub.xml", SUB.as_bytes())];
        assert_eq!(run(&files, &["check", "main.xml"]), run_main(&["check", "main.xml"]));
    }
}

#[test]
fn smv_renames_keywords_in_the_model_and_the_formulas() {
    let (code, text) = run_main(&["smv", "--spec=AG (event = next -> state != no)", "main.xml"]);
    assert!(code == 0 && text.contains("event : {none, next_, ok, no};"), "{text}");
    assert!(text.ends_with("CTLSPEC AG ((event = next_) -> (!(state = sub#no)))\n"), "{text}");
}

#[test]
fn smv_never_declares_a_variable_with_one_value() {
    let (_, text) = run(&[("f.xml", b"<flow><end-state id='end'/></flow>")], &["smv", "f.xml"]);
    assert!(text.contains("event : {none, unused$};") && text.contains("edge : 0..1;"), "{text}");
}

#[test]
fn draw_shows_subflows_and_faults() {
    let (code, svg) = run_main(&["draw", "--open=sub", "main.xml"]);
    assert!(code == 0 && svg.starts_with("<svg xmlns="), "{svg}");
    assert!(
        svg.contains(r#"data-from="sub#d" data-to="sub#no""#)
            && svg.contains(r#"data-from="call" data-to="(error)""#)
    );
}

#[test]
fn the_guard_refuses_a_flow_that_fails_its_check() {
    assert_eq!(run(&[], &["check", "--strict", SHOP]).0, 0);
    let (code, text) =
        run(&[], &["guard", SHOP, "--upstream=http://127.0.0.1:1", "--spec=AG !loggedIn"]);
    assert!(code == 1 && text.contains("accepted -> members, loggedIn = true"), "{text}");
}
