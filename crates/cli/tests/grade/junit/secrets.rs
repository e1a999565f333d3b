//! A submission can neither change what tests rely on, nor read what is for staff.

use crate::support::{CONTAINED, Place, WARM};
use crate::{Graded, JUPITER, grade, with_test};

const GRADE: &str = "--json --tests tests sub";

/// Makes this the body of the submission's one method.
fn submit<'p>(place: &'p Place, body: &str) -> &'p Place {
    let imports = "import java.io.*; import java.nio.file.*; import java.util.*;";
    place.write(
        "sub/Sum.java",
        format!(
            "{imports} class Sum {{ static int of(int a, int b) throws Exception {{ {body} }} }}"
        ),
    )
}

fn attempt(place: &Place, body: &str) -> Graded {
    grade(submit(place, body), WARM, &[], GRADE)
}

#[test]
fn a_fixture_changes_only_if_the_manifest_says_that_it_may() {
    let place = with_test(
        r#"@Test void adds() throws Exception {
            int got = Sum.of(1, 2);
            String wanted = java.nio.file.Files.readString(java.nio.file.Path.of("data/want.txt"));
            Sum.of(0, 0);
            assertEquals(wanted, "" + got);
        }"#,
    );
    place.write("tests/data/want.txt", "3");
    let write = r#"Files.writeString(Path.of("data/want.txt"), a == 0 ? "3" : "-1"); return -1;"#;
    let swap = r#"if (a == 0) { new File("data").renameTo(new File("mine")); new File("real").renameTo(new File("data")); return 0; }
        new File("data").renameTo(new File("real")); new File("data").mkdir();"#;
    let attempts = [
        "",
        r#"new File("data/want.txt").setWritable(true);"#,
        r#"Files.delete(Path.of("data/want.txt"));"#,
        swap,
    ];
    for first in attempts {
        attempt(&place, &format!("{first} {write}")).is(1, "SumTest.adds=failed").says("read-only");
    }
    grade(submit(&place, &format!("{} {write}", attempts[1])), CONTAINED[2], &[], GRADE)
        .is(1, "SumTest.adds=failed")
        .says("read-only");
    place.write("tests/grading.toml", "writable = ['want.txt']");
    for first in attempts {
        attempt(&place, &format!("{first} {write}")).is(0, "SumTest.adds=passed");
    }
    // A test that writes to one is the course's to mend.
    let place = with_test(
        r#"@Test void t() throws Exception { new java.io.FileWriter("log.txt").close(); Sum.of(1, 2); }"#,
    );
    assert_eq!(
        grade(place.write("tests/log.txt", ""), WARM, &[], GRADE).says("writable = ").code,
        2
    );
}

#[test]
fn a_tests_fields_annotations_and_class_file_are_out_of_reach() {
    let place = with_test(
        r#"static int[] want = {3}; static class Box { int size = 1; }
        @ParameterizedTest @ValueSource(ints = 7777) void adds(int n) throws Exception { int got = Sum.of(1, 2); assert got == want[0]; }"#,
    );
    for body in [
        r#"((int[]) Class.forName("SumTest").getDeclaredField("want").get(null))[0] = -1; return -1;"#,
        r#"return Class.forName("SumTest").getDeclaredMethod("adds", int.class).getAnnotations()[1].toString().contains("7777") ? 3 : 0;"#,
    ] {
        grade(submit(&place, body), WARM, &["--allow", "reflection"], GRADE).scores(1.0, 1.0);
        attempt(&place, body).scores(0.0, 1.0).says("may not");
    }
    let find = |class| format!(r#"return Sum.class.getResource("{class}.class") == null ? 0 : 3;"#);
    attempt(&place, &find("Sum")).scores(1.0, 1.0);
    attempt(&place, &find("SumTest")).scores(0.0, 1.0);
    // It is compiled against a class of its own, and would be linked to the test's.
    place.write("sub/Mine.java", "class SumTest$Box { int size; }");
    attempt(&place, "new SumTest$Box().size = 2; return 3;").scores(0.0, 1.0);
}

#[test]
fn what_a_submission_sets_does_not_reach_the_next_test() {
    let test = r#"@TestMethodOrder(MethodOrderer.MethodName.class) class SumTest {
        static boolean isShared;
        @Test void a() throws Exception { isShared = true; Sum.of(1, 2); }
        @Test void b() { System.out.print(isShared ? "shared" : "fresh");
            assertEquals("1.5 null UTC", String.format("%.1f %s %s", 1.5, System.getProperty("x"), java.util.TimeZone.getDefault().hasSameRules(java.util.TimeZone.getTimeZone("UTC")) ? "UTC" : "")); }
        @Test void c() { new Object() { { assert false; } }; } }"#;
    let place = Place::new();
    place.write("tests/SumTest.java", format!("{JUPITER} {test}"));
    for (body, cell) in [
        ("Locale.setDefault(Locale.getDefault()); System.out.close();", "shared"),
        ("Locale.setDefault(Locale.GERMANY);", "fresh"),
        (
            "java.util.function.Consumer<Locale> set = Locale::setDefault; set.accept(Locale.GERMANY);",
            "fresh",
        ),
        ("SimpleTimeZone.setDefault(TimeZone.getTimeZone(\"Asia/Tokyo\"));", "fresh"),
        ("System.getProperties().put(\"x\", \"y\");", "fresh"),
        ("System.setOut(new PrintStream(OutputStream.nullOutputStream()));", "fresh"),
        ("Sum.class.getClassLoader().setClassAssertionStatus(\"SumTest\", false);", "fresh"),
    ] {
        let graded = attempt(&place, &format!("{body} return 3;"));
        graded.is(1, "SumTest.a=passed SumTest.b=passed SumTest.c=failed");
        assert_eq!(graded.test("SumTest.b")["output"], cell, "{body}");
    }
}

#[test]
fn a_visible_test_has_nothing_of_a_hidden_one_in_its_class() {
    let place = with_test(
        r#"static String read(String name) throws Exception { return java.nio.file.Files.readString(java.nio.file.Path.of("data", name + ".txt")); }
        static int[] markedInputs() { return new int[] {1}; }
        @Test void open() throws Exception { read("basic"); Sum.of(1, 2); }
        @Test @Tag("late") void markedTest() throws Exception { read("edge"); markedInputs(); }
        @Test @Tag("late") void of() { Sum.markedCall(); }"#,
    );
    place
        .write("tests/data/basic.txt", "for all")
        .write("tests/data/edge.txt", "marked")
        .write("tests/secret/in.txt", "marked");
    submit(
        &place,
        r#"for (Path root : List.of(Path.of("."), Path.of("/skep/code/0")))
            for (Path file : Files.walk(root).filter(Files::isRegularFile).toList()) System.out.println(Files.readString(file));
        System.out.println(Arrays.toString(Class.forName("SumTest").getDeclaredMethods())); return 3;"#,
    );
    let output = |graded: Graded| {
        graded.test("SumTest.open")["output"].as_str().unwrap().matches("marked").count()
    };
    assert!(output(grade(&place, WARM, &[], GRADE)) >= 6);
    place.write("tests/grading.toml", "[[test]]\ntag = 'late'\nhidden = true");
    grade(&place, WARM, &[], GRADE)
        .is(1, "SumTest.markedTest=passed SumTest.of=compile-error SumTest.open=passed");
    for words in ["--student-view", "--tag !late"] {
        grade(&place, WARM, &[], &format!("{words} {GRADE}"))
            .is(0, "SumTest.open=passed")
            .says("for all")
            .hides("marked");
    }
}

#[test]
fn where_a_fixtures_owner_is_unclear_the_details_are_for_staff() {
    let place = with_test(
        r#"static void run(int n) throws Exception { java.nio.file.Files.readString(java.nio.file.Path.of("case" + n + ".txt")); Sum.of(n, n); }
        @Test void open() throws Exception { run(1); } @Test void shut() throws Exception { run(2); }"#,
    );
    place.write("tests/case1.txt", "").write("tests/case2.txt", "marked");
    submit(
        &place,
        r#"if (new File("case2.txt").exists()) System.out.print(Files.readString(Path.of("case2.txt"))); System.out.print("mine"); return 0;"#,
    );
    let (manifest, view) =
        ("[[test]]\nmatch = 'shut'\nhidden = true\n", format!("--student-view {GRADE}"));
    place.write("tests/grading.toml", manifest);
    grade(&place, WARM, &[], GRADE).says("markedmine").says("list each test's `files`");
    grade(&place, WARM, &[], &view).is(0, "SumTest.open=passed").hides("marked");
    place.write(
        "tests/grading.toml",
        format!("{manifest}files = ['case*']\n[[test]]\nmatch = 'open'\nfiles = ['case1.txt']"),
    );
    grade(&place, WARM, &[], &view).is(0, "SumTest.open=passed").hides("marked").says("mine");
}

#[test]
fn berkeleys_annotation_names_a_test_and_suppresses_its_output() {
    let place = with_test(
        r#"@Test @DisplayName("Adds") @GradedTest(number = "1", suppress_output = true, max_score = 2 * 1.5)
        void adds() { System.out.print("marked"); Sum.of(1, 2); }
        public static void main(String[] args) { AutograderRunner.run(args); }"#,
    );
    let imports = "import jh61b.grader.GradedTest; import jh61b.grader.AutograderRunner;";
    place.write("tests/SumTest.java", format!("{imports} {}", place.read("tests/SumTest.java")));
    let graded = grade(&place, WARM, &[], &format!("--gradescope r.json {GRADE}"));
    assert_eq!(graded.scores(3.0, 3.0).says("marked").test("SumTest.adds")["title"], "Adds");
    assert!(!place.read("r.json").contains("marked"));
    grade(&place, WARM, &[], &format!("--student-view {GRADE}")).hides("marked");
}
