//! Kotlin takes the same warm path as Java.

use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::*;

const SUM: &str = r#"data class Pair2(val a: Int, val b: Int)
fun main() { val (a, b) = readln().split(" ").map { it.toInt() }.let { Pair2(it[0], it[1]) }; println(a + b) }"#;

fn home() -> PathBuf {
    PathBuf::from(std::env::var_os("SKEP_TOOLS").unwrap_or("/opt/skep".into())).join("conda-kotlin")
}

fn skep(place: &Place, words: &[&str]) -> Command {
    let mut command = WARM.skep();
    command.current_dir(place.path()).env("KOTLIN_HOME", home()).args(words);
    command
}

fn warmed() -> Place {
    let place = Place::new();
    let output = skep(&place, &["warm", "--kotlin"]).output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    place
}

#[test]
fn a_source_runs_warm_and_cold_and_leaves_nothing_in_the_compiler() {
    let place = warmed();
    let run = |name| place.job(WARM, skep(&place, &["run"]), &[name], b"3 4\n");
    place.write("sum.kt", SUM).write("Uses.kt", "fun main() {\n  println(Pair2(1, 2))\n}");
    assert_eq!(run("sum.kt").ok(), "7\n");
    run("Uses.kt").is("compile-error", 126).says("Uses.kt:2:11: error: unresolved reference");
    place.write("sum.kt", SUM.replace("a + b", "a * b"));
    assert_eq!(run("sum.kt").ok(), "12\n");
    assert_eq!(
        place.job(COLD, skep(&place, &["run", "--cold"]), &["sum.kt"], b"3 4\n").ok(),
        "12\n"
    );
    let mut without = skep(&place, &["run"]);
    without.env("KOTLIN_HOME", place.path());
    place.job(COLD, without, &["sum.kt"], b"").is("error", 125).says("kotlinc");
}

#[test]
fn kotlin_and_java_sources_use_each_other() {
    let place = warmed();
    place.write(
        "app/Main.kt",
        "package p\nfun twice(n: Int) = 2 * n\nfun main() = print(Helper.four())",
    );
    place.write(
        "app/Helper.java",
        "package p; class Helper { static int four() { return MainKt.twice(2); } }",
    );
    let ran = skep(&place, &["run", "app"]).output().unwrap();
    assert!(ran.status.success() && ran.stdout == b"4", "{ran:?}");
}

#[test]
fn a_batch_takes_kotlin_and_obeys_or_refuses_its_options() {
    let place = warmed();
    let job = |option| json!({"language": "kotlin", "source": SUM, "stdin": "5 6\n", "compiler_options": [option]});
    let jobs =
        ["-Werror", "-Xplugin=x.jar", "-jvm-target=99"].map(|option| format!("{}\n", job(option)));
    place.write("jobs.jsonl", jobs.concat());
    let batch = skep(&place, &["batch", "--jobs", "1", "jobs.jsonl"]).output().unwrap();
    let text = String::from_utf8_lossy(&batch.stdout);
    let rows: Vec<Value> = text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let statuses: Vec<_> = rows.iter().map(|row| row["status"].as_str().unwrap()).collect();
    assert_eq!(statuses, ["ok", "error", "error"], "{batch:?}");
    assert_eq!(rows[0]["stdout"], "11\n");
}
