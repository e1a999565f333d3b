//! What admission refuses, and what it must not.

use skep_class::Capability;
use skep_class::admit::{AdmitError, Denials, Guest, Rejection};

use super::*;

fn verdict(
    admitter: &Admitter,
    guest: Guest,
    deny: &[&str],
    allow: &[&str],
) -> Result<(), Rejection> {
    match admitter.admit(guest, &Denials::new(deny, allow).unwrap()) {
        Ok(_) => Ok(()),
        Err(AdmitError::Refused(refusal)) => Err(refusal),
        Err(failure) => panic!("{failure}"),
    }
}

#[test]
fn ordinary_code_passes_with_everything_denied() {
    let patterns = "class Patterns { enum E { A } record P(int x) {}
        static Object f(Object o) { return switch (o) { case E.A -> 1; case P(int x) when x > 1 -> 2; default -> \"\" + o; }; } }";
    let mut everything: Vec<_> = Capability::all().map(Capability::name).collect();
    everything.extend([
        "org.junit.*",
        "java.lang.invoke.MethodHandles",
        "java.lang.invoke.*Factory",
        "java.lang.runtime.*",
    ]);
    for (version, classes) in [(17, &*STUDENT), (25, &javac(25, &[("Patterns", patterns)]))] {
        assert_eq!(
            verdict(&admitter(version), Guest::new(None).with(classes.code()), &everything, &[]),
            Ok(())
        );
    }
}

/// A denial, and the members of a class that must be refused under it.
const CASES: &[(&str, &str)] = &[
    ("files", r#"Object f() throws Exception { return new java.util.Scanner(new File("a")); }"#),
    ("files", r#"Object f() throws Exception { return new PrintWriter("a"); }"#),
    (
        "files",
        r#"interface D { boolean delete(); } static class F extends File implements D { F() { super(""); } }"#,
    ),
    (
        "network",
        r#"Object f() throws Exception { return javax.net.ssl.SSLSocketFactory.getDefault().createSocket(); }"#,
    ),
    ("processes", r#"Callable<Process> f() { return new ProcessBuilder()::start; }"#),
    (
        "processes",
        r#"Object f() throws Exception { return Runtime.class.getMethod("exec", String.class); }"#,
    ),
    ("native", "native void f();"),
    ("unsafe", "long f(sun.misc.Unsafe u) { return u.allocateMemory(1); }"),
    (
        "reflection",
        "Object f(java.lang.reflect.Method m) throws Exception { return m.invoke(null); }",
    ),
    ("reflection", "void f(java.lang.reflect.Field f) { f.setAccessible(true); }"),
    ("deep-reflection", "void f(java.lang.reflect.Method m) { m.setAccessible(true); }"),
    ("class-loaders", "static class L extends java.net.URLClassLoader { L() { super(null); } }"),
    ("deserialisation", "Object f() throws Exception { return new ObjectInputStream(System.in); }"),
    ("exit", "java.util.function.IntConsumer f() { return System::exit; }"),
    (
        "exit",
        r#"Object f() throws Exception { return MethodHandles.lookup().findStatic(Class.forName("java.lang.System"), "exit", null); }"#,
    ),
    (
        "exit",
        "Object f() throws Exception { return MethodHandles.lookup().defineClass(new byte[0]); }",
    ),
    ("threads", "Object f() { return java.util.stream.IntStream.of(1).parallel(); }"),
    ("java.util.*", "Object f() { return java.util.List.class; }"),
    ("java.lang.System.out", "Object f() { return System.out; }"),
    (
        "java.lang.Thread.sleep(long)",
        "static class T extends Thread { void f() throws Exception { sleep(1); } }",
    ),
    ("java.util.List#add", "void f(java.util.ArrayList<String> list) { list.add(null); }"),
    ("java.util.ArrayList::add", "void f(java.util.List<String> list) { list.add(null); }"),
];

#[test]
fn each_denial_refuses_its_own_and_only_in_untrusted_code() {
    let imports = "import java.io.*; import java.lang.invoke.*; import java.util.concurrent.*;";
    let cases = CASES
        .iter()
        .enumerate()
        .map(|(number, (_, members))| format!("class C{number} {{ {members} }}\n"));
    let all = javac(17, &[("Cases", &(imports.to_owned() + &cases.collect::<String>()))]);
    let admitter = admitter(17);
    for (number, &(denial, members)) in CASES.iter().enumerate() {
        let classes = all.only(&format!("C{number}"));
        let guest = Guest::new(None).with(classes.code());
        let refusal = verdict(&admitter, guest.clone(), &[denial], &[]);
        assert!(matches!(refusal, Err(Rejection::Denied { .. })), "{denial} admits {members}");
        assert_eq!(
            verdict(&admitter, guest, &["java.awt.*"], &["class-loaders"]),
            Ok(()),
            "{members}"
        );
        assert_eq!(
            verdict(&admitter, Guest::new(None).with_trusted(classes.code()), &[denial], &[]),
            Ok(())
        );
    }
}

#[test]
fn an_exception_holds_for_what_is_called_and_not_for_its_name() {
    let source = "class Fine extends Thread { static void f(Fine fine) { fine.start(); } }";
    let (classes, admitter) = (javac(17, &[("Fine", source)]), admitter(17));
    let allowing = |allow: &[&str]| {
        verdict(&admitter, Guest::new(None).with(classes.code()), &["threads"], allow)
    };
    assert!(allowing(&["Fine.*", "java.lang.Thread.new"]).is_err());
    assert_eq!(allowing(&["java.lang.Thread.start", "java.lang.Thread.new"]), Ok(()));
}

#[test]
fn a_verdict_is_kept_by_content_and_by_denials() {
    let (cache, jar) =
        (tempfile::tempdir().unwrap(), fs::read("/usr/share/java/scalap.jar").unwrap());
    let judge = |bytes: &[u8], deny| {
        let admitter = Admitter::new(&jdk(17), Vec::new(), Some(cache.path().into()));
        verdict(
            &admitter,
            Guest::new(None).with(Code::Jar { name: "a.jar", bytes }),
            &[deny],
            &["class-loaders"],
        )
    };
    let first = judge(&jar, "java.lang.String").unwrap_err();
    assert_eq!(judge(&jar, "java.lang.String"), Err(first));

    // Only what is read from the cache can show this mark.
    let file = fs::read_dir(&cache).unwrap().next().unwrap().unwrap().path();
    let record = fs::read_to_string(&file).unwrap();
    fs::write(&file, record.replace(r#""denial":""#, r#""denial":"mark "#)).unwrap();
    let is_marked =
        |bytes| judge(bytes, "java.lang.String").unwrap_err().to_string().starts_with("mark ");
    assert!(is_marked(&jar));
    fs::write(&file, &record[..record.len() / 2]).unwrap();
    assert!(!is_marked(&jar));
    fs::write(&file, record.replace(r#""denial":""#, r#""denial":"mark "#)).unwrap();
    let longer = [b"#!/bin/sh\n", &jar[..]].concat();
    assert!(!is_marked(&longer));
    assert_eq!(judge(&jar, "native"), Ok(()));
}

#[test]
fn a_decoy_of_the_same_name_does_not_hide_what_a_class_inherits() {
    let class =
        |members| format!("class F extends java.io.File {{ F() {{ super(\"\"); }} {members} }}");
    let decoy = javac(17, &[("F", &class("public boolean delete() { return false; }"))]);
    let (real, admitter) = (javac(17, &[("F", &class(""))]), admitter(17));
    let alone = Guest::new(None).with(decoy.code());
    assert_eq!(verdict(&admitter, alone.clone().with(decoy.code()), &["files"], &[]), Ok(()));
    assert!(verdict(&admitter, alone.with(real.code()), &["files"], &[]).is_err());
}
