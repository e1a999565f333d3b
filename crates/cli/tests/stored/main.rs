//! What users stored with an earlier release still opens.
//!
//! The files in `v1` were made by commit 87e5f09, and must never be made again. Their keys were
//! made for this test alone. The server's store and a batch's results are tested with those.

#[path = "../support/mod.rs"]
mod support;

use std::process::{Child, Stdio};

use serde_json::Value;
use skep::{Blame, Report, Status};
use support::{COLD, Place, eventually};

/// A copy of one folder of golden files.
fn golden(name: &str) -> Place {
    let place = Place::new();
    place.tool(
        "cp",
        &["-r", &format!("{}/tests/stored/v1/{name}/.", env!("CARGO_MANIFEST_DIR")), "."],
    );
    place
}

/// Whether `new` has all that `old` has, with the same values.
fn keeps(new: &Value, old: &Value) -> bool {
    match (new, old) {
        (_, Value::Object(fields)) => fields.iter().all(|(name, old)| keeps(&new[name], old)),
        (Value::Array(new), Value::Array(old)) => {
            new.len() == old.len() && new.iter().zip(old).all(|(new, old)| keeps(new, old))
        }
        _ => new == old,
    }
}

#[test]
fn policies_grant_and_deny_what_they_did() {
    let place = golden("policy");
    for policy in ["typed.toml", "learnt.toml"] {
        let words = ["Main.java", "data/open.txt", "data/secret/key"];
        assert_eq!(place.run(COLD, &["--policy", policy], &words).ok(), "open\nrefused\n");
    }
}

#[test]
fn reports_are_read_whole() {
    let place = golden("policy");
    for (file, status, blame) in
        [("report.json", Status::Ok, Blame::Guest), ("error.json", Status::Error, Blame::Skep)]
    {
        let report: Report = serde_json::from_str(&place.read(file)).unwrap();
        assert_eq!((report.status, report.blame()), (status, blame));
        let [new, old] = [report.to_json(), place.read(file)].map(|text| text.parse().unwrap());
        assert!(keeps(&new, &old), "{new}\n{old}");
    }
}

#[test]
fn a_grading_manifest_gives_the_marks_that_it_did() {
    let place = golden("grading");
    let mut command = place.command(COLD, "test", &["--tests", "tests", "--json", "Sum.java"]);
    let output = command.env_remove("SKEP_JUNIT").output().unwrap();
    let marks = |text: &[u8]| {
        let results: Value = serde_json::from_slice(text).unwrap();
        let tests = results["submissions"][0]["tests"].as_array().unwrap().iter();
        let fields = ["name", "status", "score", "max_score", "visibility"];
        tests.map(|test| fields.map(|name| test[name].clone())).collect::<Vec<_>>()
    };
    assert_eq!(marks(&output.stdout), marks(place.read("results.json").as_bytes()));
}

struct Node(Child);

impl Drop for Node {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

#[test]
fn a_node_runs_what_it_had_and_remembers_what_was_revoked() {
    let place = golden("mesh");
    // Git keeps no file's rights, and the port must be one that is free.
    place.chmod("node/node.key", 0o600).chmod("signer.key", 0o600);
    place.write("node/node.toml", place.read("node/node.toml").replace(":27911", ":0"));
    let command = |words: &str| {
        let mut command = COLD.skep();
        command.current_dir(place.path()).env("SKEP_NODE", "node").args(words.split(' '));
        command
    };
    let said = |words: &str| {
        let output = command(words).output().unwrap();
        (
            output.status.success(),
            String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
        )
    };
    let _node = Node(command("node run --cold").stderr(Stdio::null()).spawn().unwrap());
    eventually("the stored protocol runs", || {
        said("node status").1.contains("(86fedc695315), running")
    });
    place.write("question", "who\n");
    let question = std::fs::File::open(place.at("question")).unwrap();
    let answer = command("node session census --count 1").stdin(question).output().unwrap();
    assert_eq!(answer.stdout, b"golden\n");

    let (is_taken, why) = said("protocol inject banned.jar");
    assert!(!is_taken && why.contains("revoked"), "{why}");
    // The token, the protocol's sources and manifest, and the signer's key all still serve.
    assert!(said("protocol inject census.jar").0);
    place.write(
        "census/protocol.toml",
        place.read("census/protocol.toml").replace("version = 1", "version = 2"),
    );
    for words in ["pack census", "sign census.jar --key signer.key", "inject census.jar"] {
        let (is_done, why) = said(&format!("protocol {words}"));
        assert!(is_done, "{why}");
    }
}
