//! `skep monitor --html`, in Chromium.

use std::os::unix::fs::MetadataExt;
use std::process::Command;

use serde_json::{Value, json};

use crate::harness::{Folder, case, run};

/// Opens `page.html`, clicks the chart's last violation, and reports what a user would then see.
const VISITOR: &str = r##"<!doctype html><iframe src=page.html width=1200 height=800></iframe><script>
onload = () => {
  const page = frames[0].document;
  const all = (selector) => [...page.querySelectorAll(selector)];
  const style = (element) => frames[0].getComputedStyle(element);
  const texts = (elements) => elements.map((element) => element.textContent.trim());
  const lit = () => texts(all("td code").filter((code) => style(code).backgroundColor != "rgba(0, 0, 0, 0)"));
  const litBefore = lit();
  const hit = (circle) => {
    const box = circle.getBoundingClientRect();
    return page.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2);
  };
  const covered = all("circle").filter((circle) => hit(circle) != circle).length;
  const mark = hit(all("circle").at(-1));
  mark.dispatchEvent(new MouseEvent("click", { bubbles: true }));
  setTimeout(() => document.body.append("RESULT" + JSON.stringify({
    summary: texts(all("header p"))[0],
    lanes: texts(all("text.lane")),
    verdicts: texts(all("td .verdict")),
    gaps: texts(all(".gap")),
    litBefore,
    covered,
    rules: texts(all("#rules p, #rules pre")),
    warnings: texts(all(".warning, #notices li")),
    lit: lit(),
    arcs: all(".arc").filter((arc) => style(arc).opacity == 1).length,
    chosen: texts(all(":target li")),
    injected: all("img, script").length,
  }) + "RESULT"), 100);
};
</script>"##;

fn visit(folder: &Folder) -> Value {
    folder.write("visitor.html", VISITOR);
    let mut browser = Command::new("chromium");
    browser.args([
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-sync",
    ]);
    browser.args(["--disable-background-networking", "--disable-component-update"]);
    browser.args(["--allow-file-access-from-files", "--virtual-time-budget=5000", "--dump-dom"]);
    let is_root = folder.path("").metadata().unwrap().uid() == 0;
    browser.args(is_root.then_some("--no-sandbox"));
    browser.arg(format!("--user-data-dir={}", folder.path("profile").display()));
    let ran = run(browser.arg(folder.path("visitor.html")));
    let result = ran.stdout.rsplit("RESULT").nth(1).unwrap_or_default();
    let result = result.replace("&lt;", "<").replace("&gt;", ">");
    serde_json::from_str(&result).unwrap_or_else(|error| panic!("{error}: {ran:?}"))
}

#[test]
fn choosing_a_violation_lights_up_its_causes() {
    let log = "@0 read(\"<img src=x>\") idle @1 read(other) @2 send(1) @3 idle";
    let formula = "G forall f:read. \"img\" SUBSTRING f -> G not exists p:send";
    let folder = case("read(string) send(int) idle()", formula, log);
    assert_eq!(folder.monitor("--verdicts --html page.html").stdout, "?\n?\nfalse\nfalse\n");
    let expected = json!({
        "summary": "1 violation in 5 events at 4 time points. Verdict: false",
        "lanes": ["violations", "read", "send", "idle", "verdict"],
        "covered": 0,
        "rules": ["The formula must hold of the whole run.", formula],
        "warnings": [],
        "verdicts": ["?", "?", "false", "false"],
        "gaps": [],
        "litBefore": [],
        "lit": ["read(\"<img src=x>\")", "send(1)"],
        "arcs": 2,
        "chosen": ["f = \"<img src=x>\"", "p = 1", "because of read(\"<img src=x>\") at @0", "because of send(1) at @2"],
        "injected": 0,
    });
    assert_eq!(visit(&folder), expected);
}

#[test]
fn a_long_log_makes_a_small_page_that_still_has_the_causes() {
    let log: String = (0..50_000).map(|n| format!("@{n} a({n})\n")).collect();
    let folder = case("a(int) b(int)", "b(x) AND ONCE a(x)", &format!("{log}@50000 b(30000)"));
    assert_eq!(folder.monitor("--html page.html").code, 0);
    assert!(folder.read("page.html").len() < 300_000);
    let seen = visit(&folder);
    assert_eq!(seen["lit"], json!(["a(30000)", "b(30000)"]));
    assert_eq!(
        seen["gaps"],
        json!(["28,000 time points not shown", "19,999 time points not shown"])
    );
}

#[test]
fn the_page_never_replaces_an_input() {
    let folder = case("a(int)", "a(x)", "@0 a(1)");
    assert_eq!(folder.monitor("--html ./log").code, 2);
    assert_eq!(folder.read("log"), "@0 a(1)");
}

#[test]
fn the_page_gives_the_rule_the_count_the_dates_and_what_was_passed_over() {
    let policy = "[[rule]]\nuse = 'mass-deletion'";
    let log: String = (0..400).map(|n| format!("@1715938200 delete(/f{n})\n")).collect();
    let folder = Folder::with(&[
        ("policy", policy),
        ("log", &format!("@1715938100\n@1715938100 delte(a)\n{log}")),
    ]);
    assert_eq!(folder.skep("monitor --policy policy --log log --html page.html").code, 3);
    let seen = visit(&folder);
    let summary = "Incomplete: 300 violations in 400 events at 401 time points, \
                   from 2024-05-17 09:28:20 to 2024-05-17 09:30:00 UTC. Verdict: false";
    let rule = [
        "At most 100 of delete(file) in any period of 1m.",
        "at-most: delete(file)\ncount: 100\nper: 1m",
    ];
    assert_eq!(
        [&seen["summary"], &seen["rules"], &seen["covered"]],
        [&json!(summary), &json!(rule), &json!(0)]
    );
    let chosen = seen["chosen"].as_array().unwrap();
    assert_eq!(chosen[2], "count is 400, against a limit of 100");
    assert_eq!(chosen[7], "because of delete(\"/f399\") at 2024-05-17 09:30:00");
    assert_eq!(chosen[8], "and of 395 more events");
    assert_eq!(seen["warnings"][0], "1 line was passed over as unreadable.");
    assert!(seen["warnings"][1].as_str().unwrap().starts_with("log:2: passed over: `delte`"));
}

#[test]
fn a_run_that_stops_says_so_and_leaves_a_whole_page() {
    let folder = case("a(int)", "a(x) AND 6 / x = 3", "@0 a(2) @1 a(0)");
    assert_eq!(folder.monitor("--html page.html").code, 2);
    let earlier = folder.read("page.html");
    assert!(
        earlier.contains("Incomplete: 1 match<")
            && earlier.contains("The run stopped: log:1: division")
    );

    let start = || {
        folder.write("out", "");
        let running = folder.start("monitor --sig sig --formula formula --html page.html");
        running.send("@0 a(2);@1 a(2);");
        folder.expect("out", "@1");
        running
    };
    drop(start());
    assert_eq!(folder.read("page.html"), earlier);
    assert_eq!(start().interrupt(), 130);
    let page = folder.read("page.html");
    assert!(page.contains("Incomplete: 2 matches<") && page.ends_with("</html>\n"));
}
