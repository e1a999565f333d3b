//! JSON Lines in, JSON Lines out.

use serde_json::{Value, json};

use crate::support::{Place, WARM};
use crate::{Graded, JUPITER, SUM, command};

const ECHO: &str = "public class Echo { public static void main(String[] a) throws Exception { System.in.transferTo(System.out); } }";

fn batch(place: &Place, words: &str) -> Graded {
    Graded::of(command(place, WARM, "batch", &[]).args(words.split(' ')))
}

fn results(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn every_line_gets_its_result_in_order() {
    let test =
        format!("{JUPITER} class T {{ @Test void adds() {{ assertEquals(3, Sum.of(1, 2)); }} }}");
    let looping = "class Main { public static void main(String[] a) { for (;;) {} } }";
    let jobs = [
        json!({"id": "slow", "source": looping, "limits": {"time": "500ms"}}),
        json!({"id": 2, "source": ECHO, "stdin": "é"}),
        json!({"source": ECHO, "stdin": "a", "expected": "a\n"}),
        json!({"source": ECHO, "cases": [{"stdin": "a", "expected": "a"}, {"expected": "b"}]}),
        json!({"files": {"Sum.java": SUM}, "tests": {"T.java": test}}),
        json!({"source": "class {"}),
        json!({"id": "typo", "sorce": ECHO}),
        json!({"source": ECHO, "limits": {"time": "1h"}}),
        json!([]),
    ];
    let place = Place::new();
    place.write(
        "jobs.jsonl",
        format!("\u{feff}{}\r\n{{", jobs.map(|job| job.to_string()).join("\r\n\r\n")),
    );
    let ran = batch(&place, "jobs.jsonl");
    let results = results(&ran.out);
    let statuses: Vec<_> =
        results.iter().map(|result| result["status"].as_str().unwrap()).collect();
    assert_eq!(
        statuses.join(" "),
        "time-limit ok passed failed passed compile-error error error error error",
        "{ran:#?}"
    );
    assert_eq!(
        (&results[1]["id"], &results[1]["stdout"], &results[3]["score"]),
        (&json!(2), &json!("é"), &json!(1.0))
    );
    assert_eq!((&results[6]["id"], &results[6]["line"]), (&json!("typo"), &json!(13)));
    assert_eq!(ran.says("line 13: unknown field `sorce`").says("4 of the jobs").code, 1);
}

#[test]
fn resumes_where_it_stopped() {
    let place = Place::new();
    let jobs: String =
        (0..6).map(|id| format!("{}\n", json!({"id": id, "source": ECHO}))).collect();
    place.write("jobs.jsonl", &jobs);
    assert_eq!(batch(&place, "jobs.jsonl --out out.jsonl").code, 0);
    let whole = place.read("out.jsonl");
    let kept: String = whole.split_inclusive('\n').take(3).collect();
    place.write("out.jsonl", &whole[..kept.len() + 40]);
    assert_eq!(batch(&place, "jobs.jsonl --out out.jsonl").says("resuming after 3 jobs").code, 0);
    let resumed = place.read("out.jsonl");
    assert!(resumed.starts_with(&kept));
    assert_eq!(
        results(&resumed).iter().map(|result| result["id"].as_u64().unwrap()).collect::<Vec<_>>(),
        [0, 1, 2, 3, 4, 5]
    );

    // Neither other jobs' results nor any other file is written over.
    place.write("jobs.jsonl", jobs.replace("\"id\":1", "\"id\":9")).write("notes.txt", "mine");
    assert_eq!(
        batch(&place, "jobs.jsonl --out out.jsonl")
            .says("out.jsonl\":2: this is not the result")
            .code,
        2
    );
    assert_eq!(batch(&place, "jobs.jsonl --out notes.txt").code, 2);
    assert_eq!((place.read("out.jsonl"), place.read("notes.txt")), (resumed, "mine".into()));
}

#[test]
fn only_skeps_own_errors_fail_a_batch_and_wrong_options_write_nothing() {
    let place = Place::new();
    place.write("jobs.jsonl", json!({"source": "class NoMain {}"}).to_string());
    assert_eq!(batch(&place, "jobs.jsonl --out out --lib no.jar").says("no.jar").code, 2);
    assert!(!place.path().join("out").exists());
    assert_eq!(batch(&place, "jobs.jsonl").says(r#""status":"rejected""#).code, 0);
    place.write("jobs.jsonl", "{}");
    assert_eq!([(); 2].map(|()| batch(&place, "jobs.jsonl --out out").code), [1, 1]);
}

#[test]
fn an_id_comes_back_byte_for_byte() {
    let place = Place::new();
    let ids =
        ["12345678901234567890123", "1.50e0", r#""half \ud83d \u00e9""#, r#"{"b": 1, "a": 2}"#];
    let job = |id| format!(r#"{{"id": {id}, "language": "bash", "source": ":"}}"#) + "\n";
    let wrong = [&b"{\"id\": 1.0, \"sorce\": 1}\n"[..], b"{\"id\": \"caf\xe9\", \"source\": \"\"}"];
    place.write("jobs.jsonl", [ids.map(job).concat().as_bytes(), wrong[0], wrong[1]].concat());
    let ran = batch(&place, "jobs.jsonl");
    for id in ids {
        ran.says(&format!(r#""id":{id},"status":"ok""#));
    }
    ran.says(r#""id":1.0,"status":"error""#).says(r#""id":null,"status":"error""#);
    assert_eq!(ran.says("in UTF-8").code, 1);
}

#[test]
fn a_plain_run_has_assertions_on_and_cases_take_any_language() {
    let place = Place::new();
    let source = "class Main { public static void main(String[] a) { assert false; } }";
    let cases = json!([{"expected": "0"}, {"expected": "1"}]);
    let jobs = [
        json!({"source": source}),
        json!({"language": "python", "source": "print(1)", "cases": cases}),
    ];
    place.write("jobs.jsonl", jobs.map(|job| job.to_string()).join("\n"));
    let found = results(&batch(&place, "jobs.jsonl").says("AssertionError").out);
    assert_eq!((&found[0]["status"], &found[1]["score"]), (&json!("exit"), &json!(1.0)));
    batch(&place, "jobs.jsonl --fail-fast").says("not-run");
    assert_eq!(batch(&place, "jobs.jsonl --encoding GBK").says("takes no encoding").code, 2);
}

#[test]
fn resuming_runs_errors_again_and_mixes_no_options() {
    let place = Place::new();
    let script = format!("cat {} {}", place.at("out"), place.at("jobs"));
    let job = json!({"language": "bash", "source": script}).to_string();
    let with = |options: &str| batch(&place, &format!("jobs --out out --read . {options}"));
    place.write("jobs", format!("{job}\n{{\"mend\": 1}}\n{job}\n{{\n"));
    assert_eq!(with("--time 60s").code, 1);
    let before = place.read("out");
    for (options, name) in [
        ("--time 20s", "--time"),
        ("--time 60s --compare exact", "--compare"),
        ("--time 60s --env A=b", "--env"),
    ] {
        assert_eq!(with(options).says(&format!("other options: {name}\n")).code, 2);
    }
    assert_eq!(place.chmod("out", 0o640).read("out"), before);

    place.write("jobs", format!("{job}\n").repeat(9));
    assert_eq!(with("--time 1m -j1").says("after 2 jobs").says("running 2 jobs again").code, 0);
    let after = place.read("out");
    assert!([0, 2].iter().all(|&at| after.lines().nth(at) == before.lines().nth(at)));
    assert_eq!(place.tool("stat", &["-c%a", "out"]), "640\n");
    for (line, result) in (1..).zip(results(&after)) {
        // The file that took the old one's place is as hidden from guests as that was.
        assert_eq!((&result["line"], &result["stdout"]), (&json!(line), &json!("")), "{after}");
    }
    assert_eq!(after.lines().count(), 9);
}

/// The first release wrote `golden/results.jsonl`, and had its keeper killed in one job.
#[test]
fn results_of_the_first_release_resume() {
    let (place, old) = (Place::new(), include_str!("golden/results.jsonl"));
    let more = json!({"id": "new", "source": ECHO});
    place.write("jobs", format!("{}{more}", include_str!("golden/jobs.jsonl"))).write("out", old);
    assert_eq!(results(old)[4]["status"], "failed");
    assert_eq!(batch(&place, "jobs --out out").says("after 4 jobs").says("running 2 jobs").code, 1);
    let new = place.read("out");
    assert!([0, 1, 3, 5].iter().all(|&at| new.lines().nth(at) == old.lines().nth(at)));
    let statuses = Vec::from_iter(results(&new).into_iter().map(|it| it["status"].clone()));
    assert_eq!(statuses, ["ok", "failed", "error", "compile-error", "passed", "passed", "ok"]);
}
