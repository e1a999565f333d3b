//! A whole class at once.

use crate::support::WARM;
use crate::{Graded, SUM, command, grade, with_test};

#[test]
fn one_bad_submission_stops_no_other() {
    let place = with_test("@Test void adds() { assertEquals(3, Sum.of(1, 2)); }");
    let throws = r#"class Sum { static int of(int a, int b) { throw new AssertionError("]]><x>\0;=1+1"); } }"#;
    place
        .write("all/=cmd()/Sum.java", throws)
        .write("all/b.zip", "not a zip")
        .write("all/c/Sum.java", "class {");
    place.folder("all/d").write("all/e/Sum.java", SUM).write("all/grades.txt", "");
    std::os::unix::fs::symlink("../sub", place.at("all/f")).unwrap();
    let graded = grade(
        &place,
        WARM,
        &[],
        "--json --csv marks.csv --junit-xml r.xml --tests tests --each all",
    );
    let statuses: Vec<_> =
        (0..7).map(|index| graded.submission(index)["status"].to_string()).collect();
    assert_eq!(
        statuses.join(" ").replace('"', ""),
        "failed rejected compile-error failed passed error rejected"
    );
    assert_eq!(graded.says("is a link").code, 2);

    let read = "import csv, xml.etree.ElementTree as tree
for row in csv.DictReader(open('marks.csv')): print(row['submission'], row['score'], row['max_score'], row['message'][-6:])
print([suite.get('tests') for suite in tree.parse('r.xml').getroot()], tree.parse('r.xml').find('.//failure').get('message')[:6])";
    let read = place.tool("python3", &["-c", read]);
    assert!(read.starts_with("all/=cmd() 0 1 ;'=1+1\n") && read.contains("all/e 1 1 \n"), "{read}");
    assert!(read.ends_with("['1', '1', '1', '1', '1', '1', '1'] ]]><x>\n"), "{read}");
    grade(&place, WARM, &[], "--tests tests all/e all/c")
        .says("all/e: 1 passed, 1 of 1 points\nall/c: compile-error, 1 failed");
}

/// The compiler keeps the compiled tests for submissions that declare the same.
#[test]
fn tests_are_compiled_for_each_submissions_own_declarations() {
    let place = with_test(
        r#"static String of(int n) { return "int"; } static String of(long n) { return "long"; }
        static String of(Object o) { return "object"; } static String of(Number n) { return "number"; }
        @Test void shows() { var sum = new Sum(); System.out.print(Sum.MOST + " " + of(sum.size()) + " " + of(sum.part()) + " " + of(sum.any()) + " " + Sum.add(1, 2)); }"#,
    );
    let base = "public class Sum { static final int MOST = 1; private int own; int size() { return 0; }
        private static class Part extends java.util.concurrent.atomic.AtomicLong {} Part part() { return null; }
        <T extends Number> T any() { return null; } static int add(long a, long b) { return 3; } }";
    let versions = [
        ("", "", "1 int number number 3"),
        ("own", "other", "1 int number number 3"),
        ("return 3", "return 4", "1 int number number 4"),
        ("MOST = 1", "MOST = 2", "2 int number number 3"),
        ("final int MOST = 1", "int MOST = 5", "5 int number number 3"),
        ("int size", "long size", "1 long number number 3"),
        ("extends java.util.concurrent.atomic.AtomicLong", "", "1 int object number 3"),
        ("T extends Number", "T extends String", "1 int number object 3"),
        ("private int own;", "static int add(int a, int b) { return 7; }", "1 int number number 7"),
    ];
    for (number, (old, new, _)) in versions.iter().enumerate() {
        place.write(&format!("all/{number}/Sum.java"), base.replace(old, new));
    }
    let graded = grade(&place, WARM, &[], "--json --jobs 1 --tests tests --each all");
    for (number, (.., printed)) in versions.into_iter().enumerate() {
        assert_eq!(
            graded.submission(number)["tests"][0]["output"],
            printed,
            "{number}: {graded:#?}"
        );
    }
}

#[test]
fn a_terminal_shows_the_progress_and_keeps_only_the_results() {
    let place =
        with_test("@Test void adds() throws Exception { Thread.sleep(300); Sum.of(1, 2); }");
    place.write("all/a/Sum.java", SUM).write("all/b/Sum.java", SUM);
    let skep = command(&place, WARM, "test", &[]);
    // Python makes the pseudo-terminal, and prints what was sent to it.
    let on_terminal =
        "import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))";
    let mut python = std::process::Command::new("python3");
    python.args(["-c", on_terminal]).arg(skep.get_program()).args(skep.get_args());
    for (name, value) in skep.get_envs() {
        match value {
            Some(value) => python.env(name, value),
            None => python.env_remove(name),
        };
    }
    let words = "--jobs 1 --tests tests --each all";
    let shown =
        Graded::of(python.env("TERM", "xterm").current_dir(place.path()).args(words.split(' ')));
    assert_eq!(shown.says("0 of 2 submissions").says("1 of 2 submissions").code, 0);
    // What is left of each line after it has last been erased.
    let lines = shown.out.split('\n').map(|line| line.rsplit("\x1b[2K").next().unwrap().trim());
    let left = Vec::from_iter(lines.filter(|line| !line.is_empty()));
    assert_eq!(left, ["all/a: 1 passed, 1 of 1 points", "all/b: 1 passed, 1 of 1 points"]);
    grade(&place, WARM, &[], words).hides("of 2 submissions").hides("\x1b");
}
