//! Kattis's problem packages.

use crate::support::{Place, WARM};
use crate::{Graded, grade};

/// Doubles its input, but for the numbers in `$WRONG`, on which it prints 0.
fn doubler(wrong: &str) -> String {
    format!("read n; case $n in {wrong}) echo 0;; *) echo $((2 * n));; esac")
}

/// A package whose cases ask for twice the number that their names end with.
fn package(metadata: &str, cases: &[&str]) -> Place {
    let place = Place::new();
    place.write("p/problem.yaml", metadata);
    for name in cases {
        let number: u32 = name.rsplit('/').next().unwrap().parse().unwrap();
        place.write(&format!("p/data/{name}.in"), format!("{number}\n"));
        place.write(&format!("p/data/{name}.ans"), format!("{}\n", 2 * number));
    }
    place
}

/// `VERDICT SCORE/MAXIMUM` for each script.
fn judge(place: &Place, scripts: &[&str]) -> Vec<String> {
    let names = Vec::from_iter((0..scripts.len()).map(|number| format!("{number}.sh")));
    names.iter().zip(scripts).for_each(|(name, script)| _ = place.write(name, script));
    let graded =
        grade(place, WARM, &[], &format!("--json --cpu 1s --problem p {}", names.join(" ")));
    let result = |index| {
        let it = graded.submission(index);
        format!("{} {}/{}", it["verdict"], it["score"], it["max_score"]).replace('"', "")
    };
    (0..scripts.len()).map(result).collect()
}

fn check(place: &Place) -> Graded {
    grade(place, WARM, &[], "--problem p")
}

#[test]
fn each_submission_gets_one_verdict_within_the_problems_limits() {
    let place =
        package("limits: {memory: 64, output: 1, code: 1}", &["sample/1", "secret/2", "secret/3"]);
    let long = format!("{}\n#{}", doubler("x"), "x".repeat(1024));
    let scripts = [
        &doubler("x"),
        &doubler("2"),
        "while :; do :; done",
        "exit 1",
        "yes",
        "tail /dev/zero",
        &long,
    ];
    let verdicts = ["AC 1", "WA 0", "TLE 0", "RTE 0", "OLE 0", "RTE 0", "CE 0"];
    assert_eq!(judge(&place, &scripts), verdicts.map(|verdict| format!("{verdict}.0/1.0")));
    let words = "--json --cpu 1s --problem p 1.sh";
    grade(&place, WARM, &[], words).is(1, "sample/1=passed secret/2=failed secret/3=not-run");
    grade(&place, WARM, &[], &format!("--student-view {words}"))
        .is(1, "sample/1=passed")
        .hides("secret");
}

#[test]
fn the_default_validator_takes_the_packages_flags() {
    let place = package("validator_flags: float_tolerance 1e-3", &["secret/1"]);
    place.write("p/data/secret/1.ans", "Yes 2 inf\n");
    assert_eq!(
        judge(&place, &["echo YES 2.0001 INF", "echo yes 2.1 inf"]),
        ["AC 1.0/1.0", "WA 0.0/1.0"]
    );
    place.write("p/data/testdata.yaml", "\u{feff}output_validator_flags: case_sensitive\r\n");
    assert_eq!(
        judge(&place, &["echo YES 2 inf", "echo Yes 2.0001 inf"]),
        ["WA 0.0/1.0", "AC 1.0/1.0"]
    );
    for (file, text, problem) in [
        ("data/testdata.yaml", "output_validator_flags: loose", "no flag \"loose\""),
        ("data/testdata.yaml", "\non_rejct: break", "line 2"),
        ("problem.yaml", "limts: {}", "unknown key \"limts\""),
        ("problem.yaml", "type: submit-answer", "does not judge"),
    ] {
        assert_eq!(check(place.write(&format!("p/{file}"), text)).says(problem).code, 2);
    }
}

#[test]
fn legacy_groups_score_by_their_graders() {
    let place = package("type: scoring", &["sample/1", "secret/a/2", "secret/a/3", "secret/b/4"]);
    place.write("p/data/testdata.yaml", "on_reject: continue\ngrader_flags: ignore_sample");
    place.write("p/data/secret/testdata.yaml", "grader_flags: first_error accept_if_any_accepted");
    for (group, score) in [("a", 30), ("b", 70)] {
        let settings = format!("on_reject: break\ngrader_flags: min\naccept_score: {score}");
        place.write(&format!("p/data/secret/{group}/testdata.yaml"), settings);
    }
    let scripts = ["1", "3", "4", "2|4"].map(doubler);
    let scripts = scripts.each_ref().map(String::as_str);
    assert_eq!(
        judge(&place, &scripts),
        ["AC 100.0/100.0", "AC 70.0/100.0", "AC 30.0/100.0", "WA 0.0/100.0"]
    );

    place.write("p/data/secret/a/testdata.yaml", "grading: custom\ngrader_flags: '5'\nrange: 0 10");
    place.write(
        "p/graders/count.py",
        "import sys\nprint('AC', int(sys.argv[1]) * sys.stdin.read().count('AC'))",
    );
    assert_eq!(judge(&place, &scripts[..2]), ["AC 80.0/80.0", "AC 75.0/80.0"]);
    place.write("p/graders/count.py", "print('AC 11')");
    assert_eq!(judge(&place, &scripts[..1]), ["JE null/80.0"]);
}

#[test]
fn current_groups_score_and_depend_on_each_other() {
    let metadata = "problem_format_version: 2025-09\ntype: scoring\nconstants: {half: 0.5}";
    let place = package(metadata, &["secret/a/1", "secret/b/2", "secret/b/deep/3", "secret/c/4"]);
    place.write("p/data/secret/a/test_group.yaml", "max_score: 20");
    place.write("p/data/secret/b/test_group.yaml", "max_score: 50\nscore_aggregation: sum");
    let last = "max_score: 30\nscore_aggregation: min\nrequire_pass: secret/a";
    place.write("p/data/secret/c/test_group.yaml", last);
    let scripts = ["x", "1", "3", "*"].map(doubler);
    let scripts = scripts.each_ref().map(String::as_str);
    assert_eq!(
        judge(&place, &scripts),
        ["AC 100.0/100.0", "AC 50.0/100.0", "AC 75.0/100.0", "WA 0.0/100.0"]
    );

    place.write("p/data/secret/c/4.yaml", "output_validator_args: [share]");
    let validator = r#"#include <stdio.h>
        int main(int count, char **args) {
            if (count > 4) fputs("{{half}}", fopen("feedback/score_multiplier.txt", "w"));
            return 42;
        }"#;
    place.write("p/output_validator/v.c", validator);
    place.write("p/output_validator/build", "#!/bin/sh\ncc -o run v.c");
    assert_eq!(judge(&place, &scripts[..1]), ["AC 85.0/100.0"]);
}

#[test]
fn a_validator_may_ask_for_a_second_pass() {
    let place = package("problem_format_version: 2025-09\ntype: multi-pass", &["secret/3"]);
    let validator = r#"read got
        if [ -e "$3seen" ]; then [ "$got" = 12 ] && exit 42; exit 43; fi
        touch "$3seen"; echo "$got" > "$3nextpass.in"; exit 42"#;
    place.write("p/output_validator/v.sh", validator);
    assert_eq!(judge(&place, &[&doubler("x"), &doubler("6")]), ["AC 1.0/1.0", "WA 0.0/1.0"]);
}

#[test]
fn a_packages_own_submissions_must_get_what_it_expects() {
    let place = package("name: Double", &["secret/1", "secret/2"]);
    assert_eq!(check(&place).says("no submission of its own").code, 2);
    place.write("p/submissions/wrong_answer/a.sh", doubler("2"));
    assert_eq!(check(&place).says("give a limit with --cpu").code, 2);
    place.write("p/include/python3/twice.py", "def twice(n): return 2 * n");
    let program = "from twice import twice\nprint(twice(int(input())))";
    place.write("p/submissions/accepted/a/main.py", program).write("p/submissions/odd/a.sh", "");
    assert_eq!(check(&place).says("the time limit is 1s").says("2 of 2").says("odd/a.sh").code, 0);
    place.write("p/submissions/run_time_error/b.sh", format!("{}; [ $n = 1 ]", doubler("1")));
    assert_eq!(check(&place).says("it should get RTE").code, 1);

    place.write("p/problem.yaml", "problem_format_version: 2025-09\nlimits: {time_limit: 2}");
    assert_eq!(check(&place).says("secret/1 should get AC or RTE").hides("time limit").code, 1);
    let own =
        "run_time_error:\n  permitted: [WA, RTE]\n'*/{b,c}.sh':\n  secret/2: {required: [RTE]}";
    assert_eq!(check(place.write("p/submissions/submissions.yaml", own)).says("3 of 3").code, 0);
}
