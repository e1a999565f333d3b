//! `skep monitor --state`.

use std::time::Duration;

use crate::follow::{FOLLOW, rotate};
use crate::harness::{Folder, case};

const POLICY: &str = r#"
[[rule]]
name = "tidy"
use = "must-follow"
event = "write(f)"
response = "delete(f)"
within = "30s"

[[rule]]
use = "rate-limit"
count = 2
by = "host"
once = true

[[rule]]
name = "config-first"
holds = 'not exit(_) W read("/config")'
"#;

#[test]
fn however_often_it_is_killed_each_alert_is_printed_once() {
    let line = |n: u64| {
        let (time, file) = (n / 10 + n * 7 % 3, n.saturating_sub(50 + n % 11 / 10 * 1000));
        format!("@{time} write(/f{n}) delete(/f{file}) connect(h{}, 1)\n", n * n % 997)
    };
    let folder =
        Folder::with(&[("policy", POLICY), ("log", &(0..30_000).map(line).collect::<String>())]);
    let unbroken = folder.skep("monitor --policy policy --log log --json --open-end").stdout;
    assert!(unbroken.lines().count() > 2000);

    let command = "monitor --policy policy --log log --json --state state";
    for part in 1..8 {
        let mut running = folder.start(command);
        while folder.read("out").len() < unbroken.len() * part / 8 && !running.has_ended() {
            std::thread::sleep(Duration::from_millis(2));
        }
    }
    folder.start(command).wait();
    // A write that is killed can leave the start of an alert, which is then printed whole.
    let whole = |line: &str| line[line.rfind("{\"rule\"").unwrap()..].to_owned();
    let [mut found, mut expected] =
        [folder.read("out"), unbroken].map(|all| Vec::from_iter(all.lines().map(whole)));
    [&mut found, &mut expected].iter_mut().for_each(|lines| lines.sort());
    assert!(found == expected, "{} alerts of {}", found.len(), expected.len());
    assert_eq!(folder.skep(command).stdout, "");
}

#[test]
fn it_goes_on_through_the_rotations_that_it_missed() {
    for how in ["create\ncompress\ndelaycompress", "copytruncate\ncompress"] {
        let folder = case("a(string) b(int)", "b(x) AND ONCE a(\"key\")", "@0 a(key) b(0);\n");
        let running = folder.start(&format!("{FOLLOW} --state state"));
        folder.expect("out", "(0)");
        folder.expect("state", "\"points\":1,");
        drop(running);
        for n in 1..=3 {
            // The files are told apart by when they were written, which the kernel counts coarsely.
            std::thread::sleep(Duration::from_millis(20));
            folder.append("log", &format!("@{n} b({n});\n"));
            (n < 3).then(|| rotate(&folder, how));
        }
        let ran = folder.monitor("--state state");
        let expected: String = (1..=3).map(|n| format!("@{n} (time point {n}): ({n})\n")).collect();
        assert_eq!((ran.code, ran.stdout, &*ran.stderr), (0, expected, ""), "{how}");
    }
}

#[test]
fn runs_one_after_another_miss_nothing() {
    let folder = case("a(int)", "a(x)", "");
    let next_run = || {
        std::thread::sleep(Duration::from_millis(20));
        let ran = folder.monitor("--state state");
        std::thread::sleep(Duration::from_millis(20));
        (
            ran.code,
            ran.stdout.lines().map(|line| line.rsplit(' ').next().unwrap()).collect::<String>(),
        )
    };
    assert_eq!(next_run(), (0, "".into()));
    // The log is empty at both runs, and has had a line in between.
    folder.append("log", "@1 a(1)\n");
    rotate(&folder, "copytruncate");
    assert_eq!(next_run(), (0, "(1)".into()));
    assert_eq!(next_run(), (0, "".into()));
    // Only the next run can tell that this last line's clock is wrong.
    folder.append("log", "@2 a(2)\n@99999999999 a(0)\n");
    assert_eq!(next_run(), (0, "(2)".into()));
    folder.append("log", "@3 a(3)\n");
    assert_eq!(next_run(), (3, "(3)".into()));
    assert_eq!(next_run(), (0, "".into()));
    folder.write("log.2.xz", b"\xfd7zXZ\0");
    folder.write("log", "@4 a(4)\n");
    assert!(folder.monitor("--state state").stderr.contains("log.2.xz: it is not text or gzip"));
}

#[test]
fn what_a_pipe_gave_is_kept() {
    let folder = case("a(string) b(string)", "b(x) AND ONCE a(x)", "");
    let command = "monitor --sig sig --formula formula --state state";
    for (text, alert) in [("@1 a(x) a(y);\n@2 b(x);\n", "(\"x\")"), ("@3 b(y);\n", "(\"y\")")] {
        let running = folder.start(command);
        running.send(text);
        folder.expect("out", alert);
    }
    assert_eq!(folder.read("out"), "@2 (time point 1): (\"x\")\n@3 (time point 2): (\"y\")\n");
}

#[test]
fn a_state_that_does_not_fit_is_refused_and_left_alone() {
    let folder = case("a(int)", "a(x)", "@0 a(1);\n@1 a(2");
    let running = folder.start(&format!("{FOLLOW} --state state"));
    folder.expect("out", "(1)");
    assert!(folder.monitor("--state state").stderr.contains("another skep monitor is using state"));
    assert_eq!(running.interrupt(), 0);
    assert!(folder.monitor("--state state").stderr.contains("is kept for the next run"));

    let saved = folder.read("state");
    folder.write("formula", "ONCE a(x)");
    for (text, problem) in [
        (saved.clone(), "was kept for other rules or logs"),
        (saved.replace("\"points\":1", "\"points\":2"), "is damaged"),
        (saved.replace("_state\":1", "_state\":2"), "has version 2"),
        ("my notes\n".into(), "is not a state of skep monitor"),
    ] {
        folder.write("state", &text);
        let ran = folder.monitor("--state state");
        assert!(ran.code == 2 && ran.stderr.contains(problem), "{ran:?}");
        assert_eq!(folder.read("state"), text);
    }
    assert!(folder.monitor("--state log").stderr.contains("which is an input"));
}

/// The file was written by a run on the first two lines of the log.
#[test]
fn a_state_of_version_1_opens() {
    let log = "@1 write(/a) connect(h,1) connect(h,2) connect(h,3) connect(i,1) connect(i,2);\n\
               @2 read(/config);\n@40 connect(h,4) connect(i,3) exit(0);\n";
    let state = include_str!("version-1.state");
    let folder = Folder::with(&[("policy", POLICY), ("log", log), ("state", state)]);
    let ran = folder.skep("monitor --policy policy --log log --state state");
    let told: Vec<_> = ran
        .stdout
        .lines()
        .filter(|line| line.starts_with('@') || line.contains(" with "))
        .collect();
    let expected = [
        "@31 (deadline): rule tidy is violated",
        "    with f = \"/a\"",
        "@40 (time point 2): rule rate-limit is violated",
        "    with host = \"i\", port = 3, count = 3",
    ];
    assert_eq!((ran.code, told), (1, expected.into()));
}
