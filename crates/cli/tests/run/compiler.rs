//! A compilation's limits and options, and whose fault it is when one fails.

use crate::support::*;

const HELLO: &str = r#"System.out.print("ran");"#;

/// Each variable's type is twice as large as the one before it.
fn exponential() -> String {
    let steps: String = (1..=40).map(|n| format!("var x{n} = twice(x{});\n", n - 1)).collect();
    format!(
        "class Main {{ static class Pair<A, B> {{}} static <T> Pair<T, T> twice(T t) {{ return null; }}
           public static void main(String[] a) {{ var x0 = 1; {steps} }} }}"
    )
}

/// Makes `lib/u.jar`, whose class `u.U` extends `v.V`, and `lib/v.jar`.
fn libraries(place: &Place) {
    place.write("U.java", "package u; public class U extends v.V { public static int one = 1; }");
    place.write("V.java", "package v; public class V {}").folder("lib");
    place.tool(jdk(17).join("bin/javac"), &["-d", "classes", "U.java", "V.java"]);
    for name in ["u", "v"] {
        let jar = format!("lib/{name}.jar");
        place.tool(jdk(17).join("bin/jar"), &["cf", &jar, "-C", "classes", name]);
    }
    place.main("System.out.print(new u.U().toString().length() > 0);");
}

#[track_caller]
fn is_one_line(ran: &Ran, text: &str) {
    ran.is("compile-error", 126).says(text);
    assert!(ran.err.lines().count() < 5, "{ran:?}");
    assert_eq!(ran.err.lines().filter(|line| line.contains("error: ")).count(), 1, "{ran:?}");
}

#[test]
fn a_source_that_exhausts_the_compiler_is_one_line_and_the_next_compiles() {
    let place = Place::new();
    place.main(HELLO).write("Slow.java", exponential());
    let (open, close) = ("(".repeat(200_000), ")".repeat(200_000));
    place.write("Deep.java", format!("class Deep {{ int x = {open}1{close}; }}"));
    place.write("Large.java", format!("class Large {{ int[] x = {{{}}}; }}", "1,".repeat(3 << 20)));
    for way in BOTH {
        let slow = place.run(way, &["--compile-time", "2s"], &["Slow.java"]);
        is_one_line(&slow, "ran out of time, at its limit of 2s\nraise it with --compile-time");
        is_one_line(&place.run(way, &[], &["Deep.java"]), "nested too deeply");
        assert_eq!(place.run(way, &[], &["Main.java"]).ok(), "ran");
        let small = ["--compile-memory", "128M"];
        is_one_line(
            &place.run(way, &small, &["Large.java"]),
            "128M\nraise it with --compile-memory",
        );
        assert_eq!(place.run(way, &small, &["Main.java"]).ok(), "ran");
    }
    place.run(COLD, &["--compile-memory", "1M"], &["Main.java"]).is("error", 125).says("128M");
}

#[test]
fn an_option_is_obeyed_or_refused() {
    let place = Place::new();
    place.main(r#"new ArrayList().add(1); System.out.print(Main.class.getMethod("main", String[].class).getParameters()[0].getName());"#);
    let run = |way, option| place.run(way, &["--javac-option", option], &["Main.java"]);
    for way in BOTH {
        assert_eq!(run(way, "-parameters -g").ok(), "args");
        assert_eq!(run(way, "--release 11").ok(), "arg0");
        run(way, "-Xlint:all -Werror").is("compile-error", 126).says("[unchecked]");
        // Any source would fail with these, so they are no fault of this one.
        for option in ["--release 99", "-Xlint:nosuch", "--enable-preview", "-source 8 -Werror"] {
            run(way, option).is("error", 125).says("cannot work with these options");
        }
    }
    for option in ["-d out", "-cp x.jar", "-processor P", "-J-Xmx1g", "@options", "Other.java"] {
        run(COLD, option).is("error", 125).says("cannot pass the option");
    }
}

#[test]
fn a_library_is_found_through_links_and_parent_folders() {
    let place = Place::new();
    libraries(&place);
    place.folder("elsewhere/deep");
    std::os::unix::fs::symlink("../lib", place.at("elsewhere/link")).unwrap();
    let libs = ["--lib", "elsewhere/deep/../link/u.jar", "--lib", "elsewhere/link/../lib/v.jar"];
    for way in BOTH {
        assert_eq!(place.run(way, &libs, &["Main.java"]).ok(), "true");
    }
}

#[test]
fn a_faulty_library_is_no_compile_error() {
    let place = Place::new();
    libraries(&place);
    place.write("lib/cut.jar", "PK\x03\x04").write("Wrong.java", "class Wrong { u.U u = 1; }");
    place.write("newer/u/U.class", b"\xca\xfe\xba\xbe\0\0\0\xff\0\x01");
    let whole = ["--lib", "lib/u.jar", "--lib", "lib/v.jar"];
    for way in BOTH {
        place.run(way, &whole, &["Wrong.java"]).is("compile-error", 126);
        place.run(way, &whole[..2], &["Main.java"]).is("error", 125).says("v.V not found");
    }
    let cut = [&whole[..], &["--lib", "lib/cut.jar"]].concat();
    place.run(COLD, &cut, &["Main.java"]).is("error", 125).says("cut.jar");
    place.run(COLD, &["--lib", "newer"], &["Main.java"]).is("error", 125).says("U.class");
    place.chmod("classes", 0o000);
    for way in [COLD, Way { unprivileged: true, ..COLD }] {
        place.run(way, &["--lib", "classes"], &["Main.java"]).is("error", 125).says("classes");
    }
    place.chmod("classes", 0o755);
    // The guest's own class path is its own affair.
    place.run(COLD, &["--class-path", "lib/u.jar"], &["Main.java"]).is("compile-error", 126);
}

#[test]
fn messages_cannot_steer_a_terminal() {
    let place = Place::new();
    let steering = ['\u{202e}', '\u{2066}', '\u{1b}', '\u{9b}', '\u{7}'];
    let text: String = steering.iter().collect();
    let name = format!("A{text}.java");
    place.write(&name, format!("class A {{ int x = y; /* {text} */ }}"));
    place.write("Warns.java", format!("class Warns {{ java.util.List raw; /* {text} */ public static void main(String[] a) {{}} }}"));
    let failed = place.run(COLD, &[], &[&name]);
    let warned = place.run(COLD, &["--javac-option", "-Xlint:all"], &["Warns.java"]);
    for ran in [failed.says("cannot find symbol"), warned.says("raw type")] {
        assert!(!ran.err.contains(steering), "{ran:?}");
    }
}

#[test]
fn a_cold_compiler_uses_the_archive_that_warming_left() {
    // The archives that a running compiler has mapped.
    let maps_archive = |cache: &str| {
        let processes = std::fs::read_dir("/proc").unwrap().flatten();
        let mut maps =
            processes.filter_map(|it| std::fs::read_to_string(it.path().join("maps")).ok());
        maps.any(|maps| maps.contains(&format!("{cache}/skep/archives/")))
    };
    for way in [COLD, Way { jdk: 25, ..CONTAINED[1] }] {
        let place = Place::new();
        place.main(HELLO).write("Slow.java", exponential());
        let cache = place.at("cache");
        let skep = |words: &[&str]| {
            let mut command = way.skep();
            command.current_dir(place.path()).env("XDG_CACHE_HOME", &cache).args(words);
            command
        };
        // Such a JVM is never forked, so this makes the archive and no template for guests.
        skep(&["warm", "--jvm-option", "-Xlog:gc"]).output().unwrap();
        let mut slow =
            skep(&["run", "--cold", "--compile-time", "10s", "Slow.java"]).spawn().unwrap();
        eventually("the compiler maps the archive", || maps_archive(&cache));
        slow.kill().and_then(|()| slow.wait()).unwrap();
        let run = || place.job(way, skep(&["run", "--cold"]), &["Main.java"], b"");
        assert_eq!(run().ok(), "ran");
        place.tool("find", &[&cache, "-size", "+1M", "-exec", "truncate", "-s", "1M", "{}", "+"]);
        assert_eq!(run().ok(), "ran");
    }
}
