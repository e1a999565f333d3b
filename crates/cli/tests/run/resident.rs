//! A compiler that has served other jobs gives the classes and messages of a fresh javac.

use std::collections::BTreeMap;
use std::path::Path;

use skep_run::{Code, Control, Error, Options, Runner, Source};

use crate::same::VERSIONS;
use crate::support::*;

/// Jobs declare and use the same few names, the platform's among them.
const NAMES: [&str; 6] = ["A", "B", "Shape", "Main", "List", "Integer"];
const HEADERS: [&str; 14] = [
    "",
    "",
    "",
    "import java.util.*;",
    "package p;",
    "package p.q; import p.*;",
    "package Main;",
    "",
    "package p;",
    "package p.q;",
    "package p.q;",
    "import p.q.*; import static java.lang.Math.*;",
    "package java.util;",
    "package java.own; import sun.nio.ch.*;",
];
/// `#` is the declared name, and `@1` and `@2` are two others.
const DECLARATIONS: [&str; 26] = [
    "class # { static final int K = 7; static class Inner {} }",
    "class # { static final long K = 1L << 40; Object o = new Object() { }; }",
    "interface # { }",
    "interface # { int f(int x); # F = x -> x + 1; }",
    "enum # { X, Y { }; int f() { switch (this) { case X: return 1; default: return 2; } } }",
    "record #(int x, String y) { # { assert x > 0; } }",
    "@interface # { int value() default 1; }",
    "@Deprecated class # { @Deprecated(forRemoval = true) static int K; }",
    "sealed interface # { record One() implements # {} record Two() implements # {} }",
    "class #<T extends Comparable<T>> { T max(T a, T b) { return a.compareTo(b) > 0 ? a : b; } }",
    "class # { void f() { new java.util.ArrayList().add(new java.util.Date(1, 2, 3)); } }",
    "class # { Object o = java.util.List.of(1, \"s\").get(0); int n = java.util.stream.Stream.of(1, 2.0).mapToInt(x -> x.intValue()).sum(); }",
    "class # { String f(Object o) { class Local {} return o instanceof String s ? s + new Local() : \"\"; } }",
    "interface # { interface @1 {} interface @2 {} class X implements @1, @2 {} class Y implements @2, @1 {} static Object f() { return java.util.Arrays.asList(new X(), new Y()); } }",
    "class # { double k = @1.K; }",
    "class # { @1 field; @2.Inner inner; }",
    "class # extends @1 { }",
    "class # implements @1, @2 { }",
    "class # { p.@1 a; p.q.@2 b; Main.@1 c; }",
    "class # { @@1 void f() { } }",
    "class # { int f() { int i; return i; } void g() { throw new Exception(); } }",
    "class # { void f() { Math.abs(\"\"); \"\".charAt(1.5); } }",
    "class # { void f( { }",
    "class # { char c = ''; String s = \"open; }",
    "class # implements java.lang.constant.ConstantDesc { sun.misc.Unsafe u; jdk.internal.misc.VM v; }",
    "class # extends # { }",
];
const OPTIONS: [&str; 7] = ["", "", "", "", "-g -parameters", "-Xlint:all", "--release 17"];

struct Job {
    options: &'static str,
    sources: Vec<Source>,
}

/// Whether it compiled, the messages, and the classes.
type Outcome = (bool, String, BTreeMap<String, Vec<u8>>);

struct Random(u64);

impl Random {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as usize % bound
    }

    fn pick(&mut self, choices: &[&'static str]) -> &'static str {
        choices[self.below(choices.len())]
    }

    fn job(&mut self, number: usize) -> Job {
        let mut file = |at: usize| {
            let mut text = self.pick(&HEADERS).to_owned();
            for _ in 0..=self.below(3) / 2 {
                // The first declarations compile on their own, and come more often.
                let choices = &DECLARATIONS[..[14, 14, DECLARATIONS.len()][self.below(3)]];
                let first = self.below(NAMES.len());
                let name = |step| NAMES[(first + step) % NAMES.len()];
                let (one, two) = [(1, 2), (2, 1), (4, 3)][self.below(3)];
                let declaration = self.pick(choices).replace('#', name(0));
                text +=
                    &format!("\n{}", declaration.replace("@1", name(one)).replace("@2", name(two)));
            }
            Source::new(format!("in/{number}/File{at}.java"), text)
        };
        let sources = (0..=usize::from(number.is_multiple_of(3))).map(&mut file).collect();
        Job { options: self.pick(&OPTIONS), sources }
    }
}

fn by_fresh_javac(place: &Place, version: u16, jobs: &[Job]) -> Vec<Outcome> {
    let mut lines = String::new();
    for (number, job) in jobs.iter().enumerate() {
        let names: Vec<_> = job.sources.iter().map(|source| source.name.as_str()).collect();
        lines += &format!("out/{number} {} {}\n", job.options, names.join(" "));
        for source in &job.sources {
            place.write(&source.name, &source.text);
        }
    }
    place.write("jobs", lines).write("FreshJavac.java", include_str!("guests/FreshJavac.java"));
    let opens = "--add-opens=jdk.compiler/com.sun.tools.javac.util=ALL-UNNAMED";
    let options =
        ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xss8m", opens, "FreshJavac.java", "jobs"];
    place.tool(jdk(version).join("bin/java"), &options);
    let outcome = |number| {
        let compiled = place.read(&format!("out/{number}/code")) == "0";
        let mut classes = BTreeMap::new();
        if compiled {
            read_files(place.at(&format!("out/{number}/classes")).as_ref(), "", &mut classes);
        }
        (compiled, place.read(&format!("out/{number}/messages")), classes)
    };
    (0..jobs.len()).map(outcome).collect()
}

fn read_files(folder: &Path, prefix: &str, files: &mut BTreeMap<String, Vec<u8>>) {
    for entry in folder.read_dir().unwrap().flatten() {
        let name = format!("{prefix}{}", entry.file_name().display());
        match entry.path() {
            path if path.is_dir() => read_files(&path, &format!("{name}/"), files),
            path => drop(files.insert(name, std::fs::read(path).unwrap())),
        }
    }
}

/// Compiles the jobs in a shuffled order, and returns how many compiled.
fn compare(version: u16, jobs: &[Job], random: &mut Random) -> usize {
    let expected = by_fresh_javac(&Place::new(), version, jobs);
    let (runner, mut options) = (Runner::with_binary(binary()), Options::default());
    options.java.home = Some(jdk(version));
    runner.warm(&options).unwrap();
    let mut left: Vec<_> = jobs.iter().zip(&expected).collect();
    while !left.is_empty() {
        let (job, expected) = left.swap_remove(random.below(left.len()));
        options.java.javac_options = vec![job.options.into()];
        let control = Control::new().unwrap();
        let got: Outcome = match runner.compile(&job.sources, &Code::default(), &options, &control)
        {
            Ok(compiled) => {
                assert!(compiled.warm);
                (true, compiled.messages, compiled.classes.into_iter().collect())
            }
            Err(Error::Compile(messages)) => (false, messages, BTreeMap::new()),
            Err(other) => panic!("JDK {version}: {other}\n{:?}", job.sources),
        };
        let context =
            || format!("JDK {version} {}: {:.3000}", job.options, format!("{:?}", job.sources));
        assert!(
            (got.0, &got.1) == (expected.0, &expected.1),
            "{}\n{}\njavac:\n{}",
            context(),
            got.1,
            expected.1
        );
        assert!(got.2 == expected.2, "other classes on {}", context());
    }
    expected.iter().filter(|(compiled, ..)| *compiled).count()
}

fn compare_generated(version: u16, count: usize) {
    let mut random = Random(u64::from(version));
    let jobs: Vec<_> = (0..count).map(|number| random.job(number)).collect();
    let compiled = compare(version, &jobs, &mut random);
    assert!((count / 5..count * 4 / 5).contains(&compiled), "{compiled} of {count} compiled");
}

#[test]
fn jobs_that_declare_each_others_names_compile_as_in_a_fresh_javac() {
    for version in VERSIONS {
        compare_generated(version, 40);
    }
}

#[test]
fn an_earlier_job_does_not_change_what_javac_says_of_a_hidden_class() {
    let class = "jdk.internal.module.ServicesCatalog";
    let job = |number| {
        let name = if number % 2 == 0 { class.into() } else { format!("{class}.ServiceProvider") };
        let text = format!(
            "import {class}; import {name}; class A {{ ServicesCatalog c; Module m = String.class.getModule(); }}"
        );
        Job { options: "", sources: vec![Source::new(format!("in/{number}/A.java"), text)] }
    };
    assert_eq!(compare(17, &Vec::from_iter((0..6).map(job)), &mut Random(1)), 0);
}

#[test]
#[ignore = "takes minutes"]
fn thousands_of_generated_jobs_compile_as_in_a_fresh_javac() {
    for version in VERSIONS {
        compare_generated(version, 600);
    }
}

/// Each file is moved out of its package, so some compile and many do not.
#[test]
#[ignore = "takes minutes"]
fn the_jdks_own_sources_compile_as_in_a_fresh_javac() {
    let place = Place::new();
    let packages = ["java/util", "java/time", "java/text", "java/io"];
    let zip = jdk(21).join("lib/src.zip");
    let folders = packages.map(|package| format!("java.base/{package}"));
    let arguments = ["xf", zip.to_str().unwrap()].into_iter().chain(folders.iter().map(|it| &**it));
    place.tool(jdk(21).join("bin/jar"), &arguments.collect::<Vec<_>>());
    let mut files = BTreeMap::new();
    read_files(place.at("java.base").as_ref(), "", &mut files);
    let job = |(number, (path, bytes)): (usize, (String, Vec<u8>))| {
        let (folder, name) = path.rsplit_once('/').unwrap();
        let package = folder.replace('/', ".");
        let moved = format!("package moved; import {package}.*;");
        let text =
            String::from_utf8(bytes).unwrap().replace(&format!("package {package};"), &moved);
        Job { options: "", sources: vec![Source::new(format!("in/{number}/{name}"), text)] }
    };
    let jobs: Vec<_> = files.into_iter().enumerate().map(job).collect();
    for version in [17, 25] {
        let compiled = compare(version, &jobs, &mut Random(1));
        assert!(compiled > 100 && jobs.len() - compiled > 100, "{compiled} of {}", jobs.len());
    }
}

#[test]
fn the_names_in_earlier_sources_do_not_fill_the_compilers_memory() {
    let (runner, mut options) = (Runner::with_binary(binary()), Options::default());
    (options.java.home, options.owner) = (Some(jdk(17)), "long names".into());
    options.policy.limits.compile_memory = Some(128 << 20);
    runner.warm(&options).unwrap();
    let padding = "x".repeat(10_000);
    for job in 0..50 {
        let uses: String = (0..300).map(|it| format!("{padding}_{job}_{it}++;")).collect();
        let source = Source::new("A.java", format!("class A {{ void m() {{ {uses} }} }}"));
        runner.outline(&[&source], &["parse".into()], &options, &Control::new().unwrap()).unwrap();
    }
}

/// These compilers are known by a library that only they have open.
#[test]
fn a_compiler_stays_for_its_owner_and_is_replaced_after_a_limit() {
    let place = Place::new();
    place.write("empty/file", "").tool(jdk(17).join("bin/jar"), &["cf", "own.jar", "empty"]);
    let (runner, mut options) = (Runner::with_binary(binary()), Options::default());
    (options.java.home, options.java.libs) = (Some(jdk(17)), vec![place.at("own.jar").into()]);
    runner.warm(&options).unwrap();
    // The cells that have written a reply, with how many each has written.
    let replies = || -> BTreeMap<_, u64> {
        let is_ours = |process: &Path| {
            let mut files = process.join("fd").read_dir().into_iter().flatten().flatten();
            files.any(|fd| fd.path().read_link().is_ok_and(|to| to == place.path().join("own.jar")))
        };
        let written = |process: std::path::PathBuf| {
            let counts = std::fs::read_to_string(process.join("io")).ok()?;
            let bytes =
                counts.lines().find_map(|line| line.strip_prefix("wchar: "))?.parse::<u64>();
            let is_cell = std::fs::read_to_string(process.join("comm")).ok()? == "guest\n";
            Some((process, bytes.ok()? / REPLY)).filter(|(_, count)| is_cell && *count > 0)
        };
        let processes = Path::new("/proc").read_dir().unwrap().flatten().map(|it| it.path());
        processes.filter(|process| is_ours(process)).filter_map(written).collect()
    };
    const REPLY: u64 = 60_000;
    let mut compile = |owner: &str, text: String| {
        options.owner = owner.into();
        let (sources, control) = ([Source::new("A.java", text)], Control::new().unwrap());
        runner.compile(&sources, &Code::default(), &options, &control).is_ok()
    };
    let large = || format!("class A {{ String s = \"{}\"; }}", "x".repeat(REPLY as usize));
    let has_counts = |expected: &[u64]| {
        let mut counts: Vec<_> = replies().into_values().collect();
        counts.sort();
        counts == expected
    };
    for owner in ["one", "two", "one", "one"] {
        assert!(compile(owner, large()));
        // The keeper takes the cell back just after the reply.
        eventually("the cell is back", || {
            let templates = runner.templates();
            templates.iter().all(|it| it.running_jobs == 0 || !it.name.contains("libraries"))
        });
    }
    assert!(has_counts(&[1, 3]), "{:?}", replies());
    assert!(!compile("one", format!("class A {{ int x = {}", "(".repeat(200_000))));
    eventually("the first owner's compiler is gone", || has_counts(&[1]));
}
