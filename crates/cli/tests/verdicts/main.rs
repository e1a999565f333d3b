//! A verdict is right or it is an error, and one job has one verdict.
//!
//! Generated courses are graded in every way that skep offers, and then while skep's own processes
//! are killed and paused. `SKEP_SEED` chooses other courses.

mod generate;
#[allow(dead_code)]
#[path = "../serve/harness.rs"]
mod harness;
#[path = "../support/mod.rs"]
mod support;
#[path = "../support/web/mod.rs"]
mod web;

use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use generate::{Course, Fault, Kind};
use serde_json::{Value, json};
use support::{Place, WARM};

/// Far above what any generated program needs, even on a loaded machine.
const TIME: &str = "--time=60s";

/// The courses, with templates of their own, since these get killed.
struct School {
    place: Place,
    /// Each with the option that names its tests.
    courses: Vec<(Course, String)>,
}

impl School {
    fn skep(&self, words: &[&str]) -> Command {
        let mut command = WARM.skep();
        self.own(&mut command).args(words).stdout(Stdio::piped());
        command
    }

    fn own<'c>(&self, command: &'c mut Command) -> &'c mut Command {
        let runtime = self.place.at("run");
        command
            .env_remove("SKEP_JUNIT")
            .env("SKEP_RUNTIME_DIR", runtime)
            .current_dir(self.place.path())
    }

    /// Starts `skep test` on one submission of a course, or on all.
    fn test(&self, course: usize, submission: Option<usize>, options: &[&str]) -> Child {
        let what = match submission {
            Some(number) => format!("{course}/class/{number}"),
            None => format!("--each={course}/class"),
        };
        self.skep(&["test", "--json", &self.courses[course].1, &what])
            .args(options)
            .spawn()
            .unwrap()
    }

    fn jobs(&self) -> impl Iterator<Item = Value> {
        self.courses.iter().flat_map(|(it, _)| it.submissions.iter().map(|own| it.job(own)))
    }

    /// Waits for a batch of all jobs, and gives its results.
    fn results(&self, mut batch: Child, file: &str) -> Vec<Value> {
        let code = batch.wait().unwrap().code();
        let text = self.place.read(file);
        let results = Vec::from_iter(text.lines().map(|line| serde_json::from_str(line).unwrap()));
        assert_eq!(code, Some(results.iter().any(is_error).into()), "{text}");
        results
    }

    /// Does `harm` to a template that is running a job of `child`'s. Says whether there was one.
    fn strike(&self, child: &mut Child, harm: impl Fn(&Value, u32)) -> bool {
        while child.try_wait().unwrap().is_none() {
            let status = self.skep(&["status", "--json"]).output().unwrap().stdout;
            let status: Value = serde_json::from_slice(&status).unwrap();
            let mut templates = status["templates"].as_array().unwrap().iter();
            if let Some(busy) = templates.find(|it| it["running_jobs"].as_u64() > Some(0)) {
                harm(busy, child.id());
                return true;
            }
        }
        false
    }
}

impl Drop for School {
    fn drop(&mut self) {
        let _ = self.skep(&["stop"]).output();
    }
}

/// Waits for `skep test`, whose exit code must fit its results.
fn submissions(test: Child) -> Vec<Value> {
    let output = test.wait_with_output().unwrap();
    let json: Value =
        serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
    let all = json["submissions"].as_array().unwrap().clone();
    let code = |it: &Value| if is_error(it) { 2 } else { i32::from(it["status"] != "passed") };
    assert_eq!(output.status.code(), all.iter().map(code).max(), "{json:#}");
    all
}

fn is_error(result: &Value) -> bool {
    result["status"] == "error"
}

/// All of a result that must not depend on how it was made.
fn verdict(result: &Value) -> Value {
    let test = |it: &Value| json!([it["name"], it["status"], it["score"], it["visibility"]]);
    let tests = Vec::from_iter(result["tests"].as_array().into_iter().flatten().map(test));
    json!([result["status"], result["score"], result["max_score"], tests])
}

#[track_caller]
fn assert_same(way: &str, found: &[Value], expected: &[Value]) {
    assert_eq!(found.len(), expected.len(), "{way}");
    for (found, expected) in found.iter().zip(expected) {
        assert_eq!(verdict(found), verdict(expected), "{way}: {found:#}");
    }
}

/// After a fault in skep, a result may instead be an error of skep's, with a cause and no score.
#[track_caller]
fn assert_same_or_error(way: &str, found: &[Value], expected: &[Value]) {
    assert_eq!(found.len(), expected.len(), "{way}");
    for (found, expected) in found.iter().zip(expected) {
        let is_honest =
            found["blame"] == "skep" && found["score"].is_null() && found["message"].is_string();
        assert!(
            verdict(found) == verdict(expected) || is_error(found) && is_honest,
            "{way}: {found:#}"
        );
    }
}

fn assert_marks_are_right(course: &Course, results: &[Value]) {
    let points = |number: usize, key: &str| {
        results[number][key].as_f64().unwrap_or_else(|| panic!("no mark: {:#}", results[number]))
    };
    let full = points(0, "max_score");
    for (number, own) in course.submissions.iter().enumerate() {
        let (score, about) = (points(number, "score"), format!("{own:#?}\n{:#}", results[number]));
        assert_eq!(points(number, "max_score"), full, "the maximum moved: {about}");
        assert_eq!(score == full, own.misses.is_empty(), "{about}");
        assert!((0.0..=full).contains(&score), "{about}");
        if course.kind != Kind::Junit {
            let hits = course.inputs.iter().filter(|n| !own.misses.contains(n));
            assert_eq!(score, hits.count() as f64, "{about}");
        }
        // To miss more, or to crash in place of answering, never earns more.
        for (other, theirs) in course.submissions.iter().enumerate() {
            if theirs.fault == Fault::WrongAnswer
                && theirs.misses.iter().all(|n| own.misses.contains(n))
            {
                assert!(score <= points(other, "score"), "it outscores {theirs:#?}: {about}");
            }
        }
    }
}

fn signal(name: &str, pid: impl ToString) {
    // The process may have ended by itself.
    let _ = Command::new("kill").args([name, &pid.to_string()]).status().unwrap();
}

#[test]
fn a_wrong_submission_never_outscores_a_right_one_and_each_has_one_verdict() {
    let seed = std::env::var("SKEP_SEED").map_or(14, |seed| seed.parse().unwrap());
    let (mut rng, place) = (fastrand::Rng::with_seed(seed), Place::new());
    let kinds = [Kind::Junit, Kind::Junit, Kind::JavaCases, Kind::PythonCases];
    let courses = kinds.iter().enumerate().map(|(number, &kind)| {
        let course = Course::new(&mut rng, kind);
        let option = course.write(&place, &number.to_string());
        (course, option)
    });
    let school = School { courses: courses.collect(), place };
    let jobs: String = school.jobs().map(|job| format!("{job}\n")).collect();
    school.place.write("jobs.jsonl", jobs).write("policy.toml", "[limits]\ntime = '60s'\n");
    assert!(school.skep(&["warm"]).status().unwrap().success());

    let mut marks = Vec::new();
    for (number, (course, _)) in school.courses.iter().enumerate() {
        let results = submissions(school.test(number, None, &[TIME]));
        assert!(results[0]["warm"] == true, "{:#}", results[0]);
        assert_marks_are_right(course, &results);
        for (way, option, is_warm) in [("alone", "--jobs=1", true), ("cold", "--cold", false)] {
            let one = rng.usize(..results.len() - 1);
            let found = submissions(school.test(number, Some(one), &[TIME, option]));
            assert_same(way, &found, &results[one..=one]);
            assert_eq!(found[0]["warm"], is_warm);
        }
        marks.push(results);
    }
    let all = marks.concat();

    let is_loaded = AtomicBool::new(true);
    let batch = |file: &str, jobs| {
        school.skep(&["batch", "jobs.jsonl", TIME, jobs, "--out", file]).spawn().unwrap()
    };
    let loaded = std::thread::scope(|scope| {
        scope.spawn(|| {
            while is_loaded.load(Relaxed) {
                std::hint::spin_loop()
            }
        });
        let mut batch = batch("loaded.jsonl", "--jobs=12");
        let _ = batch.wait();
        is_loaded.store(false, Relaxed);
        batch
    });
    assert_same("in a batch under load", &school.results(loaded, "loaded.jsonl"), &all);

    let mut serve = harness::serve(&school.place, &["--policy", "policy.toml"]);
    let server = harness::Server::of(school.own(&mut serve));
    let served = school.jobs().map(|job| server.expect(200, "POST /v1/test", job)["tests"].clone());
    assert_same("through the server", &served.collect::<Vec<_>>(), &all);
    drop(server);

    // The pause is longer than the time limit of the cases that it interrupts.
    let python = kinds.len() - 1;
    let mut paused = school.test(python, None, &["--time=10s"]);
    assert!(school.strike(&mut paused, |_, skep| {
        signal("-STOP", skep);
        std::thread::sleep(Duration::from_millis(10_200));
        signal("-CONT", skep);
    }));
    assert_same_or_error("after a pause", &submissions(paused), &marks[python]);

    let course = rng.usize(..kinds.len());
    let mut struck = school.test(course, None, &[TIME]);
    assert!(school.strike(&mut struck, |template, _| signal("-KILL", &template["template_pid"])));
    assert_same_or_error("after a template died", &submissions(struck), &marks[course]);

    assert!(school.skep(&["warm"]).status().unwrap().success());
    let mut struck = batch("struck.jsonl", "--jobs=2");
    let kill_keeper = |template: &Value, _| signal("-KILL", &template["keeper_pid"]);
    assert!(school.strike(&mut struck, kill_keeper));
    school.strike(&mut struck, kill_keeper);
    assert_same_or_error("after keepers died", &school.results(struck, "struck.jsonl"), &all);
    assert_same(
        "resumed",
        &school.results(batch("struck.jsonl", "--jobs=2"), "struck.jsonl"),
        &all,
    );
}
