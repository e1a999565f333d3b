//! `--sarif`, as GitHub's code scanning needs it.

use crate::check;
use crate::support::{Place, jdk};

#[test]
fn paths_start_at_the_repositorys_root_and_rules_are_described() {
    let place = Place::new();
    let text = "package app;\npublic class Main { public static void main(String[] a) {\nSystem.exit(1); } }";
    for module in ["one", "two x"] {
        place.write(&format!("repo/{module}/src/main/java/app/Main.java"), text);
    }
    for out in ["repo/two x/target/classes", "repo/out"] {
        place.tool(jdk(17).join("bin/javac"), &["-d", out, "repo/one/src/main/java/app/Main.java"]);
    }
    let run =
        |args: &[&str]| check(&place, 17, &[&["--sarif"], args].concat()).report["runs"][0].take();
    let at = |args: &[&str]| {
        let location = run(args)["results"][0]["locations"][0]["physicalLocation"].take();
        format!(
            "{}:{}",
            location["artifactLocation"]["uri"].as_str().unwrap(),
            location["region"]["startLine"]
        )
    };
    assert_eq!(at(&["repo/out"]), "app/Main.java:3");
    assert_eq!(
        at(&["--source-root", "repo/one", "repo/out"]),
        "repo/one/src/main/java/app/Main.java:3"
    );
    place.folder("repo/.git");
    assert_eq!(at(&["repo/two x/target/classes"]), "two%20x/src/main/java/app/Main.java:3");
    assert_eq!(
        at(&["--source-root", "repo/one/src/main/java", "repo/out"]),
        "one/src/main/java/app/Main.java:3"
    );
    // Either module's source could be this class's, and neither is guessed.
    assert_eq!(at(&["repo/out"]), "out/app/Main.class:1");
    let unsure = run(&["repo/out"]);
    assert!(unsure["invocations"][0].to_string().contains("--source-root"));
    for field in ["shortDescription", "fullDescription", "help"] {
        assert!(
            unsure["tool"]["driver"]["rules"][0][field]["text"].as_str().unwrap().ends_with('.')
        );
    }
}
