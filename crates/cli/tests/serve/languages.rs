//! The languages of the table.

use serde_json::{Value, json};

use crate::fusion::run_code;
use crate::harness::{Server, says, text};
use crate::support::Place;

/// Judge0's ids for a language, a program that doubles its input, and one that does not compile.
const COMPILED: [(&[u32], &str, &str); 4] = [
    (
        &[60, 95, 106, 107],
        "package main\nimport \"fmt\"\nfunc main() { var n int; fmt.Scan(&n); fmt.Println(2 * n) }",
        "package main\nfunc main() { x }",
    ),
    (
        &[73, 108],
        r#"fn main() { let mut s = String::new(); std::io::stdin().read_line(&mut s).unwrap();
           println!("{}", 2 * s.trim().parse::<i32>().unwrap()) }"#,
        "fn main() { x }",
    ),
    (
        &[74, 94, 101],
        "declare const require: any; const n: number = +require('fs').readFileSync(0); console.log(2 * n)",
        "const n: number = 'text'",
    ),
    (
        &[78, 111],
        // It makes far more garbage than its memory limit would hold.
        "var kept: Any? = null\nfun main() { repeat(5000) { kept = ByteArray(99_999) }; println(2 * readLine()!!.toInt()) }",
        "fun main() { x }",
    ),
];

#[test]
fn go_rust_typescript_and_kotlin_run_within_judge0s_defaults() {
    let place = Place::new();
    let kotlin = std::env::var("SKEP_TOOLS").unwrap_or("/opt/skep".into()) + "/conda-kotlin";
    let server = Server::of(crate::harness::serve(&place, &[]).env("KOTLIN_HOME", kotlin));
    let judge = |id: u32, source: &str, status: u32| {
        let request = json!({"language_id": id, "source_code": source, "stdin": "21", "expected_output": "42"});
        let answer = server.expect(201, "POST /submissions?wait=true", request);
        assert_eq!(answer["status"]["id"], status, "{id}: {answer:#}");
        answer
    };
    for (ids, good, broken) in COMPILED {
        for &id in ids {
            assert_eq!(judge(id, good, 3)["compile_output"], Value::Null);
        }
        says(
            &judge(ids[0], broken, 6)["compile_output"],
            if ids[0] == 74 { "TS2322" } else { "x" },
        );
    }
    for id in [48, 49, 75, 104, 110, 76] {
        judge(id, "#include <stdio.h>\nint main() { puts(\"42\"); }", 3);
    }
}

#[test]
fn pytest_runs_the_entry_or_finds_the_tests() {
    let place = Place::new();
    let server = Server::start(&place, &[]);
    let files = json!({"main.py": "n = 1", "test_a.py": "from main import n\ndef test_a(): assert n == 1", "test_b.py": "def test_b(): assert 0"});
    says(
        &server.run("exit", json!({"language": "pytest", "files": files}))["stdout"],
        "1 failed, 1 passed",
    );
    server.run("ok", json!({"language": "pytest", "files": files, "entry": "test_a.py"}));
    let ask = |code: &str| run_code(&server, json!({"language": "pytest", "code": code})).1;
    assert_eq!(
        [ask("def test_a(): pass"), ask("def test_a(): assert 0")].map(|it| it["status"].clone()),
        ["Success", "Failed"]
    );
}

#[test]
fn output_appears_as_it_is_printed_and_outlasts_a_limit() {
    let place = Place::new();
    let server = Server::start(&place, &[]);
    for (language, source) in [
        ("python", "import time\nprint('a\\nb', end='')\ntime.sleep(600)"),
        (
            "c",
            "#include <stdio.h>\n#include <unistd.h>\nint main() { printf(\"a\\nb\"); pause(); }",
        ),
        (
            "cpp",
            "#include <iostream>\n#include <unistd.h>\nint main() { std::cout << \"a\\n\" << 'b'; pause(); }",
        ),
    ] {
        let mut request = json!({"language": language, "source": source});
        let id = server.expect(202, "POST /v1/run?wait=false", request.clone())["id"].take();
        let last = server
            .events(text(&id))
            .find(|(_, data)| data["text"].as_str().is_some_and(|it| it.ends_with('b')));
        assert!(last.is_some());
        assert_eq!(server.cancel(text(&id))["stdout"], "a\nb");
        request["limits"] = json!({"time": 3});
        assert_eq!(server.run("time-limit", request)["stdout"], "a\nb");
    }
}

#[test]
fn a_job_that_fails_is_not_told_of_its_runtimes_search_for_a_project() {
    let place = Place::new();
    let server = Server::start(&place, &[]);
    let denied = |language: &str, source: &str| {
        let job = server.run("exit", json!({"language": language, "source": source}));
        let denials = job["report"]["denials"].as_array().unwrap();
        Vec::from_iter(denials.iter().map(|denial| text(&denial["target"]).to_owned()))
    };
    assert_eq!(denied("python", "open('/data.ini')"), ["/data.ini"]);
    assert_eq!(denied("javascript", "throw 1"), [""; 0]);
}

#[test]
fn a_compiler_that_is_missing_is_no_compile_error() {
    let place = Place::new();
    let row = "[[language]]\nname = 'odd'\nids = [900]\nsource = 'a.odd'\ncompile = 'oddc'\nrun = 'true'\n";
    let server = Server::start(place.write("skep.toml", row), &["--cold", "--config", "skep.toml"]);
    let answer = server.expect(
        201,
        "POST /submissions?wait=true",
        json!({"language_id": 900, "source_code": "a"}),
    );
    assert_eq!(answer["status"]["description"], "Internal Error");
    assert_eq!(
        run_code(&server, json!({"language": "odd", "code": ""})).1["status"],
        "SandboxError"
    );
}

/// Each prints its input, and then never ends unless that is 1.
const STUCK: [(&str, u32, &str); 3] = [
    ("python", 71, "n = int(input())\nprint(n)\nwhile n != 1: pass"),
    (
        "c",
        50,
        "#include <stdio.h>\nint signal, raise;\nint main() { scanf(\"%d\", &signal); printf(\"%d\\n\", signal); if (signal != 1) for (;;) {} }",
    ),
    (
        "cpp",
        54,
        "#include <iostream>\n#include <unistd.h>\nint main() { std::ios::sync_with_stdio(false); int n; std::cin >> n; std::cout << n << '\\n'; if (n != 1) pause(); }",
    ),
];

#[test]
fn compared_output_outlasts_a_kill_for_memory() {
    let place = Place::new();
    let server = Server::start(&place, &[]);
    let fill = "for (;;) *(volatile char *) malloc(4000) = 1;";
    for (language, id, source) in [
        ("python", 71, "print(2)\nkept = []\nwhile True: kept.append(b'a' * (1 << 20))".into()),
        (
            "c",
            50,
            format!(
                "#include <stdio.h>\n#include <stdlib.h>\nint main() {{ puts(\"2\"); {fill} }}"
            ),
        ),
        ("cpp", 54, format!("#include <iostream>\nint main() {{ std::cout << \"2\\n\"; {fill} }}")),
    ] {
        let request = json!({"language": language, "source": source, "cases": [{"stdin": "", "expected": "2"}], "limits": {"memory": "64M"}});
        let test = server.expect(200, "POST /v1/test", request)["tests"]["tests"][0].take();
        assert_eq!(
            (text(&test["status"]), text(&test["output"])),
            ("memory-limit", "2\n"),
            "{test:#}"
        );

        let request = json!({"language_id": id, "source_code": source, "expected_output": "2", "memory_limit": 64000});
        let answer = server.expect(201, "POST /submissions?wait=true", request);
        assert!(answer["status"]["id"] != 3 && answer["stdout"] == "2\n", "{answer:#}");
    }
}

#[test]
fn cases_take_any_language_and_keep_what_was_printed_before_a_limit() {
    let place = Place::new();
    let server = Server::start(&place, &[]);
    for (language, id, source) in STUCK {
        let cases = [(1, 1), (1, 5), (2, 2)]
            .map(|(given, expected)| json!({"stdin": given.to_string(), "expected": expected.to_string()}));
        let request =
            json!({"language": language, "source": source, "cases": cases, "limits": {"time": 3}});
        let graded = server.expect(200, "POST /v1/test", request)["tests"].take();
        let tests = graded["tests"].as_array().unwrap();
        let found =
            Vec::from_iter(tests.iter().map(|it| (text(&it["status"]), text(&it["output"]))));
        assert_eq!(found, [("passed", ""), ("failed", "1\n"), ("time-limit", "2\n")], "{graded:#}");
        assert!(
            graded["score"] == 1.0 && tests[0]["peak_memory_bytes"].as_u64() > Some(0),
            "{graded:#}"
        );

        let request = json!({"language_id": id, "source_code": source, "stdin": "2", "expected_output": "2", "wall_time_limit": 3});
        let answer = server.expect(201, "POST /submissions?wait=true", request);
        assert_eq!((&answer["status"]["id"], text(&answer["stdout"])), (&json!(5), "2\n"));
    }

    let source =
        "import sys, time\nprint(1)\nprint('ready', file=sys.stderr, flush=True)\ntime.sleep(600)";
    let request = json!({"language_id": 71, "source_code": source, "expected_output": "1"});
    let id = server.expect(201, "POST /submissions", request)["token"].take();
    assert!(server.events(text(&id)).any(|(name, _)| name == "stderr"));
    assert_eq!(server.cancel(text(&id))["stdout"], "1\n");
}
