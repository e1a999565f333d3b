//! No alert is lost in silence: late lines, unreadable lines, commands, and the clock.

use std::io::Write;

use crate::harness::{Folder, case};

const SIGNATURE: &str = "ask(string) reply(string)";

#[test]
fn a_file_is_put_in_order_and_a_stream_names_its_late_line() {
    let log = "@10 ask(a)\n@12 reply(b)\n@11 ask(b)\n";
    let folder = case(SIGNATURE, "reply(x) AND ONCE ask(x)", log);
    let ran = folder.monitor("");
    assert_eq!((ran.code, &*ran.stdout, &*ran.stderr), (0, "@12 (time point 2): (\"b\")\n", ""));
    assert_eq!(folder.monitor("--late 500ms").code, 3);

    for (late, code) in [("--late 1s", 0), ("", 3)] {
        let running = folder.start(&format!("monitor --sig sig --formula formula {late}"));
        running.send(log);
        assert_eq!(running.wait(), code);
    }
    assert_eq!(folder.read("out"), ran.stdout);
    let expected = "skep: standard input:3: passed over: it is 1s older than a line before it; \
                    to put such lines in order, raise --late\n\
                    skep: 1 line was passed over as out of order\n";
    assert_eq!(folder.read("err"), expected);
}

#[test]
fn unreadable_lines_are_named_and_counted_and_the_run_goes_on() {
    let log = format!("@1 ask(a)\n{}@2 ask(b)\n", "@1 aks(x)\n".repeat(150));
    let ran = case(SIGNATURE, "ask(x)", &log).monitor("");
    assert_eq!(
        (ran.code, &*ran.stdout),
        (3, "@1 (time point 0): (\"a\")\n@2 (time point 1): (\"b\")\n")
    );
    assert!(ran.stderr.starts_with("skep: log:2: passed over: `aks` is not a declared"), "{ran:?}");
    assert!(ran.stderr.ends_with("only counted\nskep: 150 lines were passed over as unreadable\n"));
}

#[test]
fn a_command_that_is_ignored_is_said_to_be() {
    let ran = case(SIGNATURE, "ask(x)", "@1 ask(a);\n>save_state \"f\"<\n>print<").monitor("");
    let expected = "skep: log:2: the command `save_state` is ignored; to keep the monitor's state, \
                    use --state FILE\nskep: log:3: the command `print` is ignored\n";
    assert_eq!((ran.code, &*ran.stderr), (0, expected));
}

#[test]
fn a_deadline_fires_on_a_quiet_stream() {
    let policy = "[[rule]]\nuse = 'must-follow'\nevent = 'write(f)'\nresponse = 'delete(f)'\nwithin = '200ms'";
    let cases = [
        ("--sig sig --formula eventually", "@5.1 ask(a);", "@5.100 (time point 0): (\"a\")"),
        ("--sig sig --formula next", "@5.1 ask(a)\n", "@5.100 (time point 0): (\"a\")"),
        ("--policy policy", "@5 write(a);\n", "@5.200 (deadline): rule must-follow"),
    ];
    let runs = cases.map(|(options, line, alert)| {
        let folder = Folder::with(&[
            ("sig", SIGNATURE),
            ("eventually", "ask(x) AND NOT EVENTUALLY[0,200ms] reply(x)"),
            ("next", "ask(x) AND NOT NEXT[0,200ms] reply(x)"),
            ("policy", policy),
        ]);
        let running = folder.start(&format!("monitor {options}"));
        running.send(line);
        (folder, running, alert)
    });
    for (folder, running, alert) in runs {
        folder.expect("out", alert);
        running.wait();
        assert_eq!(folder.read("out").matches(alert).count(), 1);
    }
}

#[test]
fn several_logs_are_merged_by_time_and_may_be_compressed() {
    let folder =
        case(SIGNATURE, "reply(x) AND PREV ask(x)", "@1 ask(a)\n@100 ask(b)\n@300 ask(c)\n");
    // Two members, as `cat` makes of two files.
    let members = ["@50 reply(a)\n", "@200 reply(b)\n"].map(|text| {
        let mut gzip = flate2::write::GzEncoder::new(Vec::new(), Default::default());
        gzip.write_all(text.as_bytes()).unwrap();
        gzip.finish().unwrap()
    });
    folder.write("old.gz", members.concat());
    let ran = folder.monitor("--log old.gz");
    assert_eq!(
        (ran.code, &*ran.stdout),
        (0, "@50 (time point 1): (\"a\")\n@200 (time point 3): (\"b\")\n")
    );

    folder.write("old.gz", [&members[0][..], &members[1][..12]].concat());
    let ran = folder.monitor("--log old.gz");
    assert_eq!((ran.code, &*ran.stdout), (3, "@50 (time point 1): (\"a\")\n"));
    assert!(ran.stderr.contains("cannot read old.gz"), "{ran:?}");
    assert!(folder.monitor("--log ./log").stderr.contains("is given twice"));
}
