//! Inputs and expected outputs, checkers and interactors.

use std::process::Stdio;

use crate::grade;
use crate::support::{COLD, CONTAINED, Place, WARM};

const GRADE: &str = "--json --cases cases Main.java";

fn halving() -> Place {
    let place = Place::new();
    place.main(
        r#"if (args.length > 0) { System.out.println(String.join("|", args)); return; }
        int n = new Scanner(System.in).nextInt();
        while (n == -1) Thread.sleep(1000);
        if (n == -2) System.exit(3);
        while (n == -3) System.out.println("flood".repeat(100));
        System.out.println(n / 2.0);"#,
    );
    place
}

#[test]
fn each_case_gets_its_own_verdict() {
    let place = halving();
    for (name, input, expected) in [
        ("1", "3", "1.5\r\n"),
        ("2", "3", "2"),
        ("deep/er", "4", "2.0"),
        ("exits", "-2", ""),
        ("floods", "-3", ""),
        ("sleeps", "-1", ""),
    ] {
        place
            .write(&format!("cases/{name}.in"), input)
            .write(&format!("cases/{name}.out"), expected);
    }
    place.write("cases/words.args", "a 'b c'\r\n").write("cases/words.ans", "a|b c\n");
    for way in [WARM, COLD, CONTAINED[2]] {
        let graded = grade(&place, way, &["--time", "6s"], GRADE);
        graded.is(1, "1=passed 2=failed deep/er=passed exits=exit floods=output-limit sleeps=time-limit words=passed");
        assert_eq!(graded.test("2")["message"], r#"line 1: expected "2", got "1.5""#);
        assert_eq!(graded.submission(0)["warm"], way.warm);
    }
}

#[test]
fn compares_in_three_ways() {
    let place = halving();
    for (name, expected) in [("same", "1.5\n"), ("spaced", " 1.5 "), ("secret/near", "1.5001")] {
        place.write(&format!("cases/{name}.in"), "3").write(&format!("cases/{name}.ans"), expected);
    }
    let compare = |how| grade(&place, WARM, &[], &format!("{how} {GRADE}"));
    compare("--compare exact").is(1, "same=passed secret/near=failed spaced=failed");
    compare("--compare float").is(1, "same=passed secret/near=failed spaced=passed");
    compare("--tolerance 1e-3").is(0, "same=passed secret/near=passed spaced=passed");
    compare("--student-view").is(0, "same=passed spaced=passed").hides("1.5001");
    place.write("cases/lone.in", "1");
    assert_eq!(compare("-j1").says("\"lone\" has no expected output").code, 2);
}

#[test]
fn a_case_reads_the_same_however_it_is_saved() {
    let place = Place::new();
    place.main(r#"System.out.println(System.in.readAllBytes().length + " " + args.length);"#);
    for (name, start, end) in [("cr", "", "\r"), ("lf", "", "\n"), ("windows", "\u{feff}", "\r\n")]
    {
        for (kind, text) in [("in", "a\nb\n"), ("args", "a\nb\n"), ("out", "4 2\n")] {
            place.write(
                &format!("cases/{name}.{kind}"),
                format!("{start}{}", text.replace('\n', end)),
            );
        }
    }
    place.write("cases/bytes.in", "\0\r\n").write("cases/bytes.out", "3 0\n");
    grade(&place, WARM, &[], GRADE).is(0, "bytes=passed cr=passed lf=passed windows=passed");
    grade(&place, WARM, &[], &format!("--compare exact --include windows {GRADE}"))
        .says(r#"got \"9 2"#);
    place.write("cases/lf.out", b"\xff\xfe4\0 \x002\0");
    grade(&place, WARM, &[], &format!("--include lf {GRADE}")).is(0, "lf=passed");
}

#[test]
fn the_expected_output_is_out_of_reach() {
    let place = Place::new();
    place.main("for (String name : args) if (new File(name).exists()) System.out.print(Files.readString(Path.of(name)));");
    place.write("copy.txt", "answer");
    for (name, paths) in [
        ("copy", place.at("copy.txt")),
        ("real", format!("{} cases/real.out", place.at("cases/real.out"))),
    ] {
        place
            .write(&format!("cases/{name}.args"), paths)
            .write(&format!("cases/{name}.out"), "answer");
    }
    grade(&place, WARM, &["--read", "."], "--json --cases cases .")
        .is(1, "copy=passed real=failed");
}

#[test]
fn a_checker_follows_kattis() {
    let place = halving();
    place
        .write("cases/right.in", "3")
        .write("cases/right.ans", "1.5")
        .write("cases/wrong.in", "5")
        .write("cases/wrong.ans", "9");
    place.write("check.sh", "#!/bin/sh\nread -r got; read -r want < \"$2\"\n[ \"$got\" = \"$want\" ] && exit 42\necho \"$4 $got\" > \"$3judgemessage.txt\"; exit 43\n");
    place.chmod("check.sh", 0o755);
    grade(&place, WARM, &[], &format!("--checker check.sh --validator-arg not {GRADE}"))
        .is(1, "right=passed wrong=failed")
        .says("not 2.5");
    place.write("Lax.java", "class Lax { public static void main(String[] args) {} }");
    grade(&place, WARM, &[], &format!("--checker Lax.java {GRADE}"))
        .is(2, "right=error wrong=error")
        .says("42 or 43");
    place.write("check.sh", "#!/usr/bin/env bash\necho it broke >&2; exit 1\n");
    grade(&place, WARM, &[], &format!("--checker check.sh {GRADE}"))
        .is(2, "right=error wrong=error")
        .says("it broke");
    grade(&place, WARM, &[], &format!("--student-view --checker check.sh {GRADE}"))
        .hides("it broke");
}

#[test]
fn the_courses_driver_is_run_and_finds_the_submissions_data_but_no_answer() {
    let place = Place::new();
    let main = "public static void main(String[] a) throws Exception";
    let body = r#"System.out.print(new java.io.File("gift.in").exists() + " " + new java.io.File("1.out").exists());"#;
    place.write("given/Driver.java", format!("class Driver {{ {main} {{ {body} }} }}"));
    place.write("sub/Sum.java", format!("class Sum {{ {main} {{}} }}"));
    place.write("sub/gift.in", "").write("sub/1.out", "true false");
    place.write("cases/1.in", "").write("cases/1.out", "true false");
    grade(&place, WARM, &[], "--json --cases cases --provided given sub").is(0, "1=passed");
}

#[test]
fn an_interactor_keeps_the_input_to_itself() {
    let place = Place::new();
    place.main(
        r#"Scanner in = new Scanner(System.in);
        for (int low = 0, high = 100; ; ) {
            int guess = (low + high) / 2;
            System.out.println(guess);
            switch (in.next()) { case "<" -> high = guess - 1; case ">" -> low = guess + 1; default -> { return; } }
        }"#,
    );
    place.write(
        "Judge.java",
        r#"class Judge { public static void main(String[] args) throws Exception {
            int secret = new java.util.Scanner(new java.io.File(args[0])).nextInt();
            var in = new java.util.Scanner(System.in);
            for (int turn = 0; turn < 8 && in.hasNextInt(); turn++) {
                int guess = in.nextInt();
                System.out.println(secret < guess ? "<" : secret > guess ? ">" : "=");
                if (guess == secret) System.exit(42);
            }
            System.exit(43);
        } }"#,
    );
    place.write("cases/in-range.in", "37").write("cases/too-big.in", "500");
    grade(&place, WARM, &[], &format!("--interactor Judge.java {GRADE}"))
        .is(1, "in-range=passed too-big=failed");
}

#[test]
fn an_interactor_outlives_a_guest_that_leaves_and_ends_one_that_it_rejects() {
    let place = Place::new();
    place.main("if (args.length > 0) Thread.sleep(3_600_000);");
    let script = r#"#!/bin/sh
        read -r kind < "$1"; [ "$kind" = stays ] && exit 43
        while read -r line; do :; done
        i=0; while [ $i -lt 20000 ]; do echo reply reply; i=$((i + 1)); done; exit 43"#;
    place.write("judge.sh", script).chmod("judge.sh", 0o755);
    place
        .write("cases/leaves.in", "leaves\n")
        .write("cases/stays.in", "stays\n")
        .write("cases/stays.args", "a");
    grade(&place, WARM, &[], &format!("--time 30m --interactor judge.sh {GRADE}"))
        .is(1, "leaves=failed stays=failed");
}

#[test]
fn the_input_is_a_file_that_can_be_measured_and_not_changed() {
    let place = Place::new();
    place.main(
        r#"System.out.print(System.in.available() + " " + new File("/dev/stdin").canWrite() + " "
            + System.in.readAllBytes().length);"#,
    );
    place.write("cases/big.in", "1 ".repeat(100_000)).write("cases/big.out", "200000 false 200000");
    for way in [WARM, COLD, CONTAINED[2]] {
        grade(&place, way, &[], GRADE).is(0, "big=passed");
    }
}

#[test]
fn a_case_in_another_encoding_is_never_failed_for_that() {
    let place = Place::new();
    place.main("System.out.println(new Scanner(System.in).nextLine());");
    place
        .write("cases/1.in", b"caf\xe9\n")
        .write("cases/1.out", b"caf\xe9\n")
        .write("cat.sh", "cat");
    let with = |options: &str| grade(&place, WARM, &[], &format!("{options} {GRADE}"));
    for compare in ["--compare whitespace", "--compare exact"] {
        with(compare)
            .is(2, "1=error")
            .says("cases/1.in:1: this file is not UTF-8")
            .says("--encoding");
        with(&format!("{compare} --encoding windows-1252")).is(0, "1=passed");
    }
    with("--binary").is(1, "1=failed").says(r"caf\\xe9");
    grade(&place, WARM, &[], "--json --cases cases cat.sh").is(0, "1=passed");
    place.write("marks.toml", b"# caf\xe9\n[[test]]\nmatch = '1'\npoints = 3");
    with("--manifest marks.toml --encoding windows-1252").scores(3.0, 3.0);
    place.write("cases/1.args", b"\xe9");
    assert_eq!(with("-j1").says("1.args:1: this file is not UTF-8").code, 2);
}

#[test]
fn a_checker_that_was_denied_something_gives_no_verdict() {
    let place = Place::new();
    place.write("cases/1.in", "").write("cases/1.ans", "yes\n").write("a.sh", "echo YES");
    let check = |script: &str, options: &str| {
        place.write("check", format!("#!/bin/sh\n{script}")).chmod("check", 0o755);
        grade(&place, WARM, &[], &format!("--json --checker check --cases cases {options}a.sh"))
    };
    check(r#"diff -i - "$2" && exit 42; exit 43"#, "").is(0, "1=passed");
    check("exec python3 -c 'import json, re; exit(42)'", "").is(0, "1=passed");
    check("exec perl -e 'use strict; use List::Util; exit 42'", "").is(0, "1=passed");
    check("exec node -e 'process.exit(42)'", "").is(0, "1=passed");
    // Compilers look for the second of these by themselves, and the third is in the host's /tmp.
    place.write("words", "a");
    for words in ["/etc/shells", "/etc/debian_version", &place.at("words")] {
        for (found, otherwise, verdict) in [(42, 43, "1=passed"), (43, 42, "1=failed")] {
            let script = format!("grep -q . {words} && exit {found}; exit {otherwise}");
            let denied = check(&script, "");
            denied.is(2, "1=error").says(&format!("the validator was denied: read {words}"));
            assert!(denied.submission(0)["score"].is_null());
            check(&script, &format!("--read {words} ")).is(found - 42, verdict);
        }
    }
}

#[test]
fn a_case_has_files_and_expects_files_and_an_exit_code() {
    let place = Place::new();
    place.write("a.py", "import os, sys\nos.mkdir('out')\nopen(sys.argv[1], 'w').write(open('data/in.txt').read().upper())\nsys.exit(int(sys.argv[2]))");
    for (name, args, expected) in [
        ("code", "out/a 0", "AB\n"),
        ("missing", "out/b 2", "AB\n"),
        ("right", "out/a 2", "AB\r\n"),
        ("wrong", "out/a 2", "ab\n"),
    ] {
        let write = |end: &str, text| _ = place.write(&format!("cases/{name}.{end}"), text);
        [
            ("args", args),
            ("files/data/in.txt", "ab\n"),
            ("expected/out/a", expected),
            ("exit", "2\r\n"),
        ]
        .into_iter()
        .for_each(|(end, text)| write(end, text));
    }
    place.write("cases/input5.txt", "");
    let graded = grade(&place, WARM, &[], "--json --cases cases a.py");
    graded.is(1, "code=exit missing=failed right=passed wrong=failed");
    graded
        .says("code 0, and not with 2")
        .says("did not write")
        .says("no case uses \"cases/input5.txt\"");
}

#[test]
fn any_language_is_graded_with_its_usage() {
    let place = Place::new();
    place.write("cases/1.in", "21").write("cases/1.out", "42");
    place.write("in/a.py", "x = bytes(range(256)) * 200_000\nprint(2 * int(input()))");
    place
        .write("in/b/hw/twice.h", "int twice(int n) { return 2 * n; }")
        .write("in/b/hw/build.sh", "");
    let main =
        "#include <stdio.h>\n#include \"twice.h\"\nint main() { printf(\"%d\", twice(21)); }";
    place.write("in/b/hw/main.c", main).write("in/c.c", "int main(");
    let graded = grade(&place, WARM, &[], "--json --cases cases --each in");
    let statuses = [0, 1, 2].map(|index| graded.submission(index)["status"].clone());
    assert_eq!(statuses, ["passed", "passed", "compile-error"], "{graded:#?}");
    let test = graded.test("1");
    assert!(
        test["cpu_ms"].as_f64() > Some(1.0)
            && test["peak_memory_bytes"].as_u64() > Some(50_000_000)
    );
    grade(&place, WARM, &[], "--json --cases cases --language c in/a.py").is(1, "1=compile-error");
}

#[test]
fn fail_fast_stops_at_the_same_case_however_many_run_at_once() {
    let place = Place::new();
    place.write("a.sh", "read n; [ $n = 2 ] && sleep 0.3; echo ok");
    for (name, expected) in [("1", "ok"), ("2", "no"), ("3", "no"), ("4", "ok")] {
        place.write(&format!("cases/{name}.in"), format!("{name}\n"));
        place.write(&format!("cases/{name}.out"), expected);
    }
    let with = |options| {
        grade(&place, WARM, &[], &format!("--json --fail-fast {options} --cases cases a.sh"))
    };
    for jobs in ["-j1", "-j4"] {
        with(jobs).is(1, "1=passed 2=failed 3=not-run 4=not-run").scores(1.0, 4.0);
    }
    place.write("cases/grading.toml", "[[test]]\nmatch = '2'\nhidden = true");
    with("--student-view").is(1, "1=passed 3=failed 4=not-run");
}

#[test]
fn large_cases_take_little_of_the_graders_memory() {
    const MEGABYTES: usize = 96;
    let place = Place::new();
    let text = format!("{}\n", "x".repeat(1023)).repeat(MEGABYTES << 10);
    place.write("cases/1.in", &text).write("cases/1.out", &text).write("a.sh", "cat");
    place.write("check.sh", r#"cmp - "$2" && cmp "$1" "$2" && exit 42; exit 43"#);
    for judge in ["--compare=exact", "--checker=check.sh"] {
        let mut command = crate::command(&place, WARM, "test", &[]);
        let mut child =
            command.args([judge, "--cases=cases", "a.sh"]).stdout(Stdio::null()).spawn().unwrap();
        let (path, mut peak) = (format!("/proc/{}/status", child.id()), 0);
        while child.try_wait().unwrap().is_none() {
            let status = std::fs::read_to_string(&path).unwrap_or_default();
            let line = status.lines().find_map(|line| line.strip_prefix("RssAnon:"));
            peak = peak.max(line.map_or(0, |it| it.trim_end_matches("kB").trim().parse().unwrap()));
            std::thread::sleep(std::time::Duration::from_millis(2));
        }
        assert!(
            child.wait().unwrap().success() && (1..MEGABYTES << 8).contains(&peak),
            "{peak} KiB"
        );
    }
}
