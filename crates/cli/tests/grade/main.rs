//! `skep test` and `skep batch`, end to end.

mod batch;
mod cases;
mod class;
mod contests;
mod course;
mod hand_ins;
mod honesty;
mod junit;
#[path = "../support/mod.rs"]
mod support;

use std::process::Command;

use serde_json::Value;
use support::{Place, Way};

const JUPITER: &str = "import org.junit.jupiter.api.*; import static org.junit.jupiter.api.Assertions.*;
    import org.junit.jupiter.params.*; import org.junit.jupiter.params.provider.*; import java.util.stream.*;";
const SUM: &str = "public class Sum { static int of(int a, int b) { return a + b; } }";

/// What `skep test` or `skep batch` did.
#[derive(Debug)]
struct Graded {
    code: i32,
    out: String,
    err: String,
}

/// `skep VERB`, with the system's JUnit. `options` are those that decide a template.
fn command(place: &Place, way: Way, verb: &str, options: &[&str]) -> Command {
    let skep = |verb| {
        let mut command = way.skep();
        command.env_remove("SKEP_JUNIT").current_dir(place.path()).arg(verb).args(options);
        command
    };
    if way.warm {
        let warmed = skep("warm").output().unwrap();
        assert!(warmed.status.success(), "{}", String::from_utf8_lossy(&warmed.stderr));
    }
    let mut command = skep(verb);
    command.args((!way.warm).then_some("--cold"));
    command
}

/// `skep test OPTIONS WORDS`, where `words` are divided at spaces.
fn grade(place: &Place, way: Way, options: &[&str], words: &str) -> Graded {
    Graded::of(command(place, way, "test", options).args(words.split(' ')))
}

/// A place with a correct submission in `sub`, and `tests/SumTest.java` with these members.
fn with_test(members: &str) -> Place {
    let place = Place::new();
    place.write("sub/Sum.java", SUM);
    place.write("tests/SumTest.java", format!("{JUPITER}\nclass SumTest {{\n{members}\n}}"));
    place
}

impl Graded {
    fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let [out, err] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { code: output.status.code().unwrap(), out, err }
    }

    #[track_caller]
    fn submission(&self, index: usize) -> Value {
        let json = serde_json::from_str::<Value>(&self.out).unwrap_or_else(|_| panic!("{self:#?}"));
        json["submissions"][index].clone()
    }

    /// The first submission's test of this name.
    #[track_caller]
    fn test(&self, name: &str) -> Value {
        let tests = self.submission(0)["tests"].as_array().unwrap().clone();
        tests
            .into_iter()
            .find(|test| test["name"] == name)
            .unwrap_or_else(|| panic!("{name}: {self:#?}"))
    }

    /// Asserts the exit code, and the first submission's tests, as `name=status` in order of name.
    #[track_caller]
    fn is(&self, code: i32, verdicts: &str) -> &Self {
        let submission = self.submission(0);
        let verdict =
            |test: &Value| format!("{}={}", test["name"], test["status"]).replace('"', "");
        let mut found: Vec<_> =
            submission["tests"].as_array().unwrap().iter().map(verdict).collect();
        found.sort();
        let expected = verdicts.split_whitespace().collect::<Vec<_>>().join(" ");
        assert_eq!((self.code, found.join(" ")), (code, expected), "{submission:#}\n{}", self.err);
        self
    }

    #[track_caller]
    fn scores(&self, score: f64, max_score: f64) -> &Self {
        let submission = self.submission(0);
        let found = ["score", "max_score"].map(|key| submission[key].as_f64().unwrap());
        assert_eq!(found, [score, max_score], "{submission:#}");
        self
    }

    #[track_caller]
    fn says(&self, text: &str) -> &Self {
        assert!(self.out.contains(text) || self.err.contains(text), "{text:?} is not in {self:#?}");
        self
    }

    #[track_caller]
    fn hides(&self, text: &str) -> &Self {
        assert!(!self.out.contains(text) && !self.err.contains(text), "{text:?} is in {self:#?}");
        self
    }
}
