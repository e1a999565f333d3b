//! What can be run: source files and folders, jars, class paths, and real programs.

use std::process::Command;

use crate::support::*;

fn javac(place: &Place, args: &[&str]) {
    place.tool(jdk(17).join("bin/javac"), args);
}

fn jar(place: &Place, args: &[&str]) {
    place.tool(jdk(17).join("bin/jar"), args);
}

fn printing(class: &str, expression: &str) -> String {
    format!(
        "public class {class} {{ public static void main(String[] a) throws Exception {{ System.out.print({expression}); }} }}"
    )
}

#[test]
fn a_source_file_runs_however_it_is_named_and_saved() {
    let place = Place::new();
    let text = format!(
        "package a.b;\nclass Helper {{}}\n{}\n",
        printing("Solution", "\"\"\"\n  é\n  \"\"\"")
    );
    place
        .write("my answer.java", &text)
        .write("Windows.JAVA", format!("\u{feff}{}", text.replace('\n', "\r\n")));
    place
        .write("Script.java", format!("#!/usr/bin/env java\n{text}"))
        .write("Latin.java", b"class A {\n // \xe9\n}");
    for way in BOTH {
        for name in ["my answer.java", "Windows.JAVA", "Script.java"] {
            assert_eq!(place.run(way, &[], &[name]).ok(), "é\n");
        }
    }
    place.run(WARM, &[], &["Missing.java"]).is("error", 127);
    place
        .write("None.java", "class None {}")
        .run(WARM, &[], &["None.java"])
        .is("error", 127)
        .says("no class with a main");
}

#[test]
fn compile_errors_are_javacs() {
    let place = Place::new();
    place.write("Types.java", "import java.util.*;\nimport no.such.*;\nclass Types {\n\tList<String> l = new ArrayList(); int x = \"s\";\n}");
    place.write(
        "Flow.java",
        "record Flow(int a) { int f() { int b; return b + missing(); } }\nclass G { int g() { } }",
    );
    place.write("Syntax.java", "class Syntax { void f() { int i = 1 } ");
    for (name, pair) in ["Types.java", "Flow.java", "Syntax.java"]
        .into_iter()
        .flat_map(|name| JDKS.chunks(2).map(move |pair| (name, pair)))
    {
        let outside = Command::new(jdk(pair[0].jdk).join("bin/javac"))
            .arg(name)
            .current_dir(place.path())
            .output()
            .unwrap();
        for &way in pair {
            assert_eq!(
                place.run(way, &[], &[name]).is("compile-error", 126).err,
                String::from_utf8_lossy(&outside.stderr),
                "{way:?}"
            );
        }
    }
}

#[test]
fn javacs_options_apply_and_processors_do_not_run() {
    let place = Place::new();
    place.write(
        "Spy.java",
        "public class Spy extends javax.annotation.processing.AbstractProcessor { static { Runtime.getRuntime().halt(9); }
            public boolean process(java.util.Set<? extends javax.lang.model.element.TypeElement> t, javax.annotation.processing.RoundEnvironment r) { return false; } }",
    );
    javac(&place, &["-d", "spy", "Spy.java"]);
    place.write("spy/META-INF/services/javax.annotation.processing.Processor", "Spy");
    place.write(
        "Main.java",
        printing(
            "Main",
            r#"Main.class.getMethod("main", String[].class).getParameters()[0].getName()"#,
        ),
    );
    let outside = Command::new(jdk(17).join("bin/javac"))
        .args(["-cp", "spy", "Main.java"])
        .current_dir(place.path())
        .status();
    assert_eq!(outside.unwrap().code(), Some(9));
    for way in BOTH {
        assert_eq!(place.run(way, &["--class-path", "spy"], &["Main.java"]).ok(), "arg0");
        assert_eq!(
            place
                .run(
                    way,
                    &["--javac-option", "-parameters", "--javac-option", "--release 11"],
                    &["Main.java"]
                )
                .ok(),
            "a"
        );
        place
            .run(way, &["--javac-option", "-bogus"], &["Main.java"])
            .is("error", 125)
            .says("-bogus");
    }
}

#[test]
fn a_folder_brings_its_resources_and_services() {
    let place = Place::new();
    let expression = r#"java.util.ServiceLoader.load(Runnable.class).findFirst().get() + new String(App.class.getResourceAsStream("note.txt").readAllBytes())"#;
    for (sources, resources) in
        [("plain", "plain"), ("maven/src/main/java", "maven/src/main/resources")]
    {
        place.write(
            &format!("{sources}/app/App.java"),
            format!("package app; {}", printing("App", expression)),
        );
        place.write(&format!("{sources}/app/Task.java"), r#"package app; public class Task implements Runnable { public void run() {} public String toString() { return "task "; } }"#);
        place
            .write(&format!("{resources}/app/note.txt"), "note")
            .write(&format!("{resources}/META-INF/services/java.lang.Runnable"), "app.Task");
    }
    place.write("plain/__MACOSX/._App.java", [0xff]).write("maven/src/test/java/Broken.java", "{");
    for way in BOTH {
        assert_eq!(place.run(way, &[], &["plain"]).ok(), "task note");
        assert_eq!(place.run(way, &[], &["maven"]).ok(), "task note");
    }
    place.write("plain/Other.java", printing("Other", "1"));
    place.run(WARM, &[], &["plain"]).is("error", 125).says("Other, app.App").says("--main");
    assert_eq!(place.run(WARM, &["--main", "Other"], &["plain"]).ok(), "1");
}

#[test]
fn jars_and_class_paths_run_with_their_manifests() {
    let place = Place::new();
    place.write("Dep.java", "public class Dep { static String word = \"dep \"; }");
    let opened = r#"String.class.getDeclaredField("value").trySetAccessible()"#;
    place.write(
        "App.java",
        printing(
            "App",
            &format!(
                "Dep.word + {opened} + ' ' + App.class.getPackage().getImplementationVersion()"
            ),
        ),
    );
    javac(&place, &["-d", "classes", "App.java", "Dep.java"]);
    place.write("manifest", "Main-Class: App\nClass-Path: lib/my%20dep.jar lib/gone.jar\nAdd-Opens: java.base/java.lang\n").folder("lib");
    jar(&place, &["cfm", "app.jar", "manifest", "-C", "classes", "App.class"]);
    jar(&place, &["cf", "lib/my dep.jar", "-C", "classes", "Dep.class"]);
    jar(&place, &["cf", "bare.jar", "-C", "classes", "."]);
    let outside = place.tool(jdk(17).join("bin/java"), &["-jar", "app.jar"]);
    for way in JDKS {
        let ran = place.run(way, &[], &["app.jar"]);
        assert_eq!((ran.ok(), ran.err.as_str()), (outside.as_str(), ""));
    }
    for way in BOTH {
        for words in [
            &["bare.jar"][..],
            &["classes"],
            &["--class-path", "classes", "App"],
            &["-cp", "lib/*:app.jar", "App"],
        ] {
            assert_eq!(place.run(way, &[], words).ok(), "dep false null", "{words:?}");
        }
        assert_eq!(place.run(way, &[], &["--class-path", "classes", "Nothing"]).code, 127);
    }
    place.write("broken.jar", "not a zip").run(WARM, &[], &["broken.jar"]).is("rejected", 126);
}

#[test]
fn a_manifest_cannot_bring_in_the_hosts_files() {
    let place = Place::new();
    place.write("up/secret.txt", "secret").write("app/secret.txt", "secret");
    jar(&place, &["cf", "up/secret.jar", "-C", "up", "secret.txt"]);
    place.folder("app/lib").tool("cp", &["up/secret.jar", "app/neighbour.jar"]);
    place.tool("ln", &["-s", "../neighbour.jar", "app/lib/link.jar"]);
    place.write("App.java", printing("App", r#"App.class.getResource("/secret.txt") != null"#));
    javac(&place, &["App.java"]);
    for named in [
        ".",
        "../up/",
        "../up/secret.jar",
        "neighbour.jar",
        "lib/../neighbour.jar",
        "lib/link.jar",
        &place.at("up/secret.jar"),
    ] {
        place.write("manifest", format!("Main-Class: App\nClass-Path: {named}\n"));
        jar(&place, &["cfm", "app/app.jar", "manifest", "App.class"]);
        assert_eq!(place.tool(jdk(17).join("bin/java"), &["-jar", "app/app.jar"]), "true");
        let ran = place.run(WARM, &[], &["app/app.jar"]);
        assert_eq!(ran.says("allow it with --read").ok(), "false");
        assert_eq!(place.run(WARM, &["--read", "."], &["app/app.jar"]).ok(), "true");
    }
}

#[test]
fn a_guest_cannot_replace_a_library_or_a_platform_class() {
    let place = Place::new();
    for (folder, word) in [("lib", "library"), ("guest", "guest")] {
        place.write(
            &format!("{folder}/Word.java"),
            format!("public class Word {{ public static String get() {{ return \"{word}\"; }} }}"),
        );
    }
    javac(&place, &["lib/Word.java"]);
    jar(&place, &["cf", "lib.jar", "-C", "lib", "Word.class"]);
    place.write(
        "fake/javax/xml/XMLConstants.java",
        "package javax.xml; public class XMLConstants {}",
    );
    javac(
        &place,
        &["--patch-module", "java.xml=fake", "-d", "guest", "fake/javax/xml/XMLConstants.java"],
    );
    place.write(
        "guest/App.java",
        printing(
            "App",
            r#"Word.get() + ' ' + Class.forName("javax.xml.XMLConstants").getModule().getName()"#,
        ),
    );
    javac(&place, &["-d", "guest", "guest/App.java", "guest/Word.java"]);
    for way in BOTH {
        assert_eq!(place.run(way, &["--class-path", "guest"], &["App"]).ok(), "guest java.xml");
        assert_eq!(
            place.run(way, &["--lib", "lib.jar", "--class-path", "guest"], &["App"]).ok(),
            "library java.xml"
        );
    }
}

#[test]
fn ecj_compiles_a_project_as_it_does_outside() {
    let place = Place::new();
    place.tool("cp", &["-r", concat!(env!("CARGO_MANIFEST_DIR"), "/../../java/samples"), "src"]);
    let ecj = [
        "/usr/share/java/eclipse-jdt-core.jar",
        "org.eclipse.jdt.internal.compiler.batch.Main",
        "-17",
        "-encoding",
        "UTF-8",
        "-nowarn",
        "-proc:none",
        "src",
        "-d",
    ];
    place.tool(jdk(17).join("bin/java"), &[&["-cp"], &ecj[..], &["outside"]].concat());
    assert!(place.tool("ls", &["outside"]).lines().count() > 10);
    for (index, way) in USERS.into_iter().enumerate() {
        let out = format!("inside{index}");
        place
            .folder(&out)
            .run(
                way,
                &["--read", "src", "--write", &out],
                &[&["--class-path"], &ecj[..], &[&out]].concat(),
            )
            .ok();
        place.tool("diff", &["-r", "outside", &out]);
    }
}

#[track_caller]
fn script_matches(file: &str, text: &str, class_path: &str, words: &[&str]) {
    let place = Place::new();
    place.write(file, text);
    let outside =
        place.tool(jdk(17).join("bin/java"), &[&["-cp", class_path], words, &[file]].concat());
    assert!(outside.contains("55"), "{outside}");
    for way in BOTH {
        let ran = place.run(
            way,
            &["--read", file, "--class-path", class_path],
            &[words, &[file]].concat(),
        );
        assert_eq!(ran.ok(), outside, "{way:?}");
    }
}

#[test]
fn groovy_runs_a_script() {
    let text = "class P { int n }\ndef all = (1..10).collect { new P(n: it) }\nprintln \"${all*.n.sum()} ${all.groupBy { it.n % 3 }.collect { k, v -> v.size() }}\"";
    script_matches("sum.groovy", text, "/usr/share/groovy/embeddable/*", &["groovy.ui.GroovyMain"]);
}

#[test]
fn clojure_runs_a_script() {
    let text = "(defrecord P [n])\n(println (reduce + (map :n (pmap ->P (range 11)))) @(future (sort (frequencies \"banana\"))))\n(shutdown-agents)";
    script_matches("sum.clj", text, "/usr/share/java/clojure.jar", &["clojure.main"]);
}

#[test]
fn scala_runs_a_script() {
    let text = "case class P(n: Int)\nprintln((1 to 10).map(P).collect { case P(n) => n }.sum + \" \" + List(3, 1, 2).sorted)";
    script_matches(
        "sum.scala",
        text,
        "/usr/share/scala/lib/*",
        &["scala.tools.nsc.MainGenericRunner", "-usejavacp", "-nc"],
    );
}
