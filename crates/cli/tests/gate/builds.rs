//! Real builds run after one `skep learn`, and after three rounds of the denials' advice.

use crate::support::{COLD, Place};

/// `sign` is in the output of a run that did its work. `clean` undoes that work.
fn runs_both_ways(place: &Place, home: &Place, words: &[&str], sign: &str, clean: &str) {
    let run = |verb: &str, options: &[String]| {
        place.tool("sh", &["-c", clean]);
        let mut command = place.command(COLD, verb, &["--memory", "1G"]);
        command.args(options).env("HOME", home.path());
        place.job(COLD, command, words, b"")
    };
    let policy = Place::new();
    let learnt = run("learn", &["--out".into(), policy.at("p.toml")]);
    assert!(learnt.ok().contains(sign), "{learnt:#?}");
    let confined = run("exec", &["--policy".into(), policy.at("p.toml")]);
    assert!(
        confined.code == 0 && confined.out.contains(sign),
        "{}{confined:#?}",
        policy.read("p.toml")
    );

    let (mut options, mut ran) = (Vec::new(), run("exec", &[]));
    assert_ne!(ran.code, 0);
    for _ in 0..3 {
        if ran.code != 0 {
            let advice = ran.report["denials"]
                .as_array()
                .unwrap()
                .iter()
                .filter_map(|it| it["grant"].as_str());
            options.extend(advice.flat_map(|grant| shlex::split(grant).unwrap()));
            ran = run("exec", &options);
        }
    }
    assert!(ran.code == 0 && ran.out.contains(sign), "{options:?} {ran:#?}");
}

#[test]
fn make_with_gcc() {
    let place = Place::new();
    place.write("main.c", "#include <stdio.h>\nint main(void) { puts(\"built and run\"); }");
    place.write("Makefile", "check: main\n\t./main\nmain: main.o\n");
    runs_both_ways(&place, &Place::new(), &["make"], "built and run", "rm -f main main.o");
}

#[test]
fn a_virtual_environment_with_numpy() {
    let place = Place::new();
    place.tool("/usr/bin/python3", &["-m", "venv", "--without-pip", "env"]);
    place.tool("sh", &["-c", "cp -r /usr/lib/python3/dist-packages/numpy env/lib/*/site-packages"]);
    place.write("sum.py", "import numpy; print(numpy.__file__, numpy.ones((7, 6)).sum())");
    runs_both_ways(
        &place,
        &Place::new(),
        &["env/bin/python", "sum.py"],
        "site-packages/numpy/__init__.py 42.0",
        ":",
    );
}

#[test]
fn maven_offline() {
    let (place, home) = (Place::new(), Place::new());
    home.folder(".m2")
        .tool("cp", &["-r", "--dereference", "/usr/share/maven-repo", ".m2/repository"]);
    let version = |path: &str| {
        let versions =
            home.tool("ls", &[&format!(".m2/repository/org/apache/maven/plugins/{path}")]);
        versions.lines().next().unwrap().to_owned()
    };
    let plugins = ["resources", "compiler", "surefire"].map(|name| {
        let name = format!("maven-{name}-plugin");
        format!(
            "<plugin><artifactId>{name}</artifactId><version>{}</version></plugin>",
            version(&name)
        )
    });
    place.write("pom.xml", format!(
        "<project><modelVersion>4.0.0</modelVersion><groupId>a</groupId><artifactId>a</artifactId><version>1</version>
        <properties><maven.compiler.release>17</maven.compiler.release></properties>
        <dependencies><dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version></dependency></dependencies>
        <build><plugins>{}</plugins></build></project>", plugins.concat()));
    place.write("src/main/java/A.java", "class A {}");
    place.write(
        "src/test/java/ATest.java",
        "public class ATest { @org.junit.Test public void makes() { new A(); } }",
    );
    runs_both_ways(
        &place,
        &home,
        &["mvn", "-B", "-o", "test"],
        "Tests run: 1, Failures: 0, Errors: 0",
        "rm -rf target",
    );
}
