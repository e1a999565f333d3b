//! Selection, points, hidden tests, starter files, and what students hand in.

use serde_json::Value;

use crate::support::{Place, WARM};
use crate::{Graded, JUPITER, SUM, command, grade, with_test};

const GRADE: &str = "--json --tests tests sub";
const ADDS: &str = "@Test void adds() { assertEquals(3, Sum.of(1, 2)); }";

#[test]
fn selects_by_name_and_tag() {
    let place = with_test(
        "@Test @Tag(\"slow\") void big() {} @Test void small() {} @Test @Disabled void off() {}",
    );
    place.write(
        "tests/Old.java",
        "public class Old { @org.junit.Test @org.junit.Ignore public void off() {} }",
    );
    let select = |words| grade(&place, WARM, &[], &format!("{words} {GRADE}"));
    select("--include SumTest --exclude s*ll").is(0, "SumTest.big=passed SumTest.off=skipped");
    select("--tag slow").is(0, "SumTest.big=passed");
    select("--tag !slow --exclude off").is(0, "SumTest.small=passed");
    select("--include off").is(0, "Old.off=skipped SumTest.off=skipped");
    select("--include off --run-disabled").is(0, "Old.off=passed SumTest.off=passed");
    select("--include nothing").is(2, "").says("found no tests");
}

#[test]
fn bad_input_is_named() {
    let place = with_test("void forgotten() {}");
    let fails = |words, text| assert_eq!(grade(&place, WARM, &[], words).says(text).code, 2);
    fails("--tests tests sub", "found no tests");
    fails("--tests absent sub", "\"absent\" does not exist");
    fails("--tests tests absent", "\"absent\" does not exist");
    place.write(
        "ares/A.java",
        "import de.tum.in.test.api.jupiter.PublicTest; class A { @PublicTest void a() {} }",
    );
    fails("--tests ares sub", "Replace @PublicTest");
    place.write("tests/A.java", format!("{JUPITER} class A {{ {ADDS} }}"));
    place.write("tests/grading.toml", "[[test]]\nmatch = 'ads'\nhidden = true\n");
    fails("--tests tests sub", "\"ads\" matches no test");
    let without =
        Graded::of(command(&place, WARM, "test", &[]).env("SKEP_JUNIT", "").args(GRADE.split(' ')));
    assert_eq!(without.says("--lib").code, 2);
}

#[test]
fn the_students_view_hides_what_is_hidden() {
    let place = with_test(
        r#"@Test @GradedTest(name = "Adds", number = "1.1", max_score = 2.5) void b() { Sum.of(1, 2); }
        @Test @GradedTest(max_score = 4, visibility = "after_published") void a() { assertEquals(0, Sum.of(777777777, 1)); }
        @Test @Tag("late") void c() { Sum.of(777777777, 1); }
        @Test void d() { assertNull(getClass().getResource("Secret.class")); Sum.of(1, 2); }"#,
    );
    place.write(
        "tests/SumTest.java",
        format!(
            "import com.gradescope.jh61b.grader.*; {}",
            place.read("tests/SumTest.java").replace("Secret.", "Sec\" + \"ret.")
        ),
    );
    place.write("tests/Secret.java", format!("{JUPITER} class Secret {{ {ADDS} }}"));
    place.write("tests/grading.toml", "[[test]]\ntag = 'late'\nhidden = true\npoints = 3\n[[test]]\nmatch = 'Secret'\nvisibility = 'hidden'");
    // It tries to tell a visible test what the hidden ones asked.
    place.write("sub/Sum.java", "class Sum { static String all = \"\"; static int of(int a, int b) { System.out.print(all += a); return a + b; } }");
    grade(&place, WARM, &[], GRADE).scores(7.5, 11.5).says("777777777");
    grade(
        &place,
        WARM,
        &[],
        &format!("--student-view --gradescope r.json --junit-xml r.xml {GRADE}"),
    )
    .is(0, "SumTest.b=passed SumTest.d=passed")
    .scores(3.5, 3.5)
    .hides("777777777");
    assert!(!place.read("r.xml").contains("777777777"));
    let results: Value = serde_json::from_str(&place.read("r.json")).unwrap();
    let test = |name: &str| {
        results["tests"].as_array().unwrap().iter().find(|test| test["name"] == name).unwrap()
    };
    assert_eq!((&test("Adds")["number"], &test("Adds")["score"]), (&"1.1".into(), &2.5.into()));
    assert_eq!(
        (&test("SumTest.a")["visibility"], &test("SumTest.a")["score"]),
        (&"after_published".into(), &0.0.into())
    );

    // The points and the hiding hold when nothing compiles, too.
    place.write("sub/Sum.java", "class Sum {}");
    grade(&place, WARM, &[], GRADE).scores(0.0, 11.5).says("cannot find symbol").hides("777777777");
    grade(&place, WARM, &[], &format!("--student-view {GRADE}"))
        .is(1, "SumTest.b=compile-error SumTest.d=compile-error");
}

#[test]
fn a_manifest_counts_wherever_it_is_among_the_tests() {
    let place = with_test(
        r#"@Test void open() { assertFalse(new java.io.File("Grading.TOML").exists()); } @Test void shut() {}"#,
    );
    place.write("tests/Grading.TOML", "[[test]]\nmatch = 'shut'\nhidden = true");
    place.tool("jar", &["cMf", "tests.zip", "tests"]);
    for tests in ["tests", "tests.zip"] {
        grade(&place, WARM, &[], &format!("--student-view --json --tests {tests} sub"))
            .is(0, "SumTest.open=passed");
    }
    place.write("none.toml", "");
    grade(&place, WARM, &[], &format!("--student-view --manifest none.toml {GRADE}"))
        .is(0, "SumTest.open=passed SumTest.shut=passed");
}

#[test]
fn a_compile_error_fails_only_the_classes_that_depend_on_it() {
    let place = with_test(ADDS);
    // Without the submission's Stack, this would compile against the JDK's, and pass.
    place.write("tests/StackTest.java", format!("{JUPITER} import java.util.*; class StackTest {{ @Test void makes() {{ new Stack<String>(); }} }}"));
    place.write("tests/Heir.java", "class Heir extends StackTest {}");
    place.write(
        "tests/Api.java",
        format!("{JUPITER} class Api {{ @Test void lacks() {{ Sum.minus(\"secret\"); }} }}"),
    );
    place.write("sub/Stack.java", "class Stack<T> { int size() { return mine } }");
    grade(&place, WARM, &[], GRADE)
        .is(1, "Api.lacks=compile-error Heir.makes=compile-error StackTest.makes=compile-error SumTest.adds=passed")
        .says("Stack.java:1: error: ';' expected")
        .says("return mine")
        .says("method minus(String)")
        .hides("secret");
}

#[test]
fn takes_submissions_as_they_are_handed_in() {
    let place = Place::new();
    let test = r#"@Test void adds() throws Exception {
        assertEquals(3, Sum.of(1, 2));
        assertEquals("mine", new String(Sum.class.getResourceAsStream("/own.txt").readAllBytes()));
    }"#;
    place.write("tests/SumTest.java", format!("package a; {JUPITER} class SumTest {{ {test} }}"));
    let source = format!("\u{feff}package a;\r\n{SUM}\r\n");
    place
        .write("hw/top/src/main/java/a/Sum.java", &source)
        .write("hw/top/src/main/resources/own.txt", "mine");
    place
        .write("hw/top/src/test/java/a/MyTest.java", "broken")
        .write("hw/top/target/classes/a/Sum.class", "stale");
    place.write("hw/top/src/main/java/a/Sum copy.java", "package a; public class Sum {}");
    place.write("hw/__MACOSX/top/._Sum.java", b"\0\x05\x16\x07\xff");
    place.tool("jar", &["cMf", "hw.zip", "-C", "hw", "."]);
    place.write("smith_17_Sum-1.java", &source).write("own.txt", "mine");
    place.write("wrapped/upload.ZIP", std::fs::read(place.at("hw.zip")).unwrap());
    for submission in ["hw", "hw/top/src/main", "hw.zip", "wrapped", "smith_17_Sum-1.java own.txt"]
    {
        grade(&place, WARM, &[], &format!("--json --tests tests {submission}"))
            .is(0, "a.SumTest.adds=passed");
    }
    grade(&place, WARM, &[], "--tests tests hw")
        .says("MyTest.java\": a submission's own tests are not run")
        .says("Sum copy.java");
    // The tests may lie inside the folder that is graded.
    place.write("hw/staff/SumTest.java", place.read("tests/SumTest.java"));
    grade(&place, WARM, &[], "--json --tests hw/staff hw")
        .is(0, "a.SumTest.adds=passed")
        .hides("staff");
}

#[test]
fn provided_files_and_fixtures_are_the_courses() {
    let place = with_test(
        r#"@Test void reads() throws Exception {
            assertEquals("staff", java.nio.file.Files.readString(java.nio.file.Path.of("data/in.txt")));
            assertEquals(10, Limit.MAX);
        }
        @ParameterizedTest @CsvFileSource(resources = "/sums.csv") void sums(int a, int b) { assertEquals(b, Sum.of(a, a)); }"#,
    );
    place.write("tests/data/in.txt", "staff").write("sub/data/in.txt", "mine");
    place.write("tests/sums.csv", "2,4\n").write("sub/sums.csv", "2,5\n");
    place.write("starter/Limit.java", "class Limit { static int MAX = 10; Sum sum; }");
    place.write("sub/Limit.java", "class Limit { static int MAX = 99; }");
    let verdicts = |status| format!("SumTest.reads={status} SumTest.sums(int, int)[1]=passed");
    grade(&place, WARM, &[], GRADE).is(1, &verdicts("failed"));
    grade(&place, WARM, &[], &format!("--provided starter {GRADE}"))
        .is(0, &verdicts("passed"))
        .says("the course has its own Limit");
}

#[test]
fn tests_may_be_part_of_a_maven_project() {
    let place = Place::new();
    let test = r#"@Test void reads() {
        assertTrue(new java.io.File("src/test/resources/in.txt").exists());
        assertNotNull(getClass().getResource("/in.txt"));
    }"#;
    place.write(
        "p/src/test/java/SumTest.java",
        format!("{JUPITER} class SumTest {{ {ADDS} {test} }}"),
    );
    place.write("p/src/test/resources/in.txt", "").write("p/src/main/java/Sum.java", SUM);
    place.write("sub/Sum.java", SUM.replace('+', "-"));
    for tests in ["p", "p/src/test", "p/src/test/java"] {
        grade(&place, WARM, &[], &format!("--json --tests {tests} sub"))
            .is(1, "SumTest.adds=failed SumTest.reads=passed");
    }
}

#[test]
fn a_maven_projects_solution_and_copies_of_sources_stay_out_of_the_cell() {
    let place = Place::new();
    let test = r#"@Test void own() throws Exception {
        assertEquals("mine", new String(Sum.class.getResourceAsStream("/own.txt").readAllBytes()));
        for (String name : "target/sources.jar src/main/java/Sum.java.bak src/test/java/SumTest.java~".split(" "))
            assertFalse(new java.io.File(name).exists(), name);
        assertTrue(new java.io.File("data/build/in.txt").exists());
    }"#;
    place.write("p/src/test/java/SumTest.java", format!("{JUPITER} class SumTest {{ {test} }}"));
    let others = "src/main/resources/own.txt target/sources.jar src/main/java/Sum.java.bak \
                  src/test/java/SumTest.java~ data/build/in.txt";
    others.split(' ').for_each(|name| _ = place.write(&format!("p/{name}"), "staff"));
    place.write("p/target/generated/Sum.java", "public class Sum { broken }");
    place.write("sub/Sum.java", SUM).write("sub/own.txt", "mine");
    grade(&place, WARM, &[], "--json --tests p sub").is(0, "SumTest.own=passed");
}

#[test]
fn leftovers_of_a_students_own_testing_cost_no_point() {
    let place = Place::new();
    let test = "import org.junit.jupiter.api.Test; class SumTest { @Test void adds() { assert Sum.of(1, 2) == 3; } }";
    place.write("tests/SumTest.java", test);
    place
        .write("sub/src/main/java/Sum.java", SUM)
        .write("sub/old/Sum.java", SUM.replace('+', "-"))
        .write("sub/Helper.java", format!("{JUPITER} class Helper {{ void f() {{ fail(); }} }}"))
        .write("sub/MyTest.java", format!("{JUPITER} class MyTest {{ @Test void t() {{}} }}"))
        .write("sub/AllTests.java", "class AllTests { MyTest one; }");
    grade(&place, WARM, &[], GRADE).is(0, "SumTest.adds=passed").says("Helper.java");
    place.write("sub/Test.java", "class Test { broken }");
    grade(&place, WARM, &[], GRADE).is(0, "SumTest.adds=passed");
    // What the tests lead to is still judged.
    place.write("sub/src/main/java/Sum.java", SUM.replace("{ static", "{ Helper helper; static"));
    grade(&place, WARM, &[], GRADE).is(1, "SumTest.adds=rejected");
}

#[test]
fn a_compile_error_changes_neither_points_nor_what_is_hidden() {
    let place = with_test(
        r#"static final String SECRET = "secret";
        @Test @com.gradescope.jh61b.grader.GradedTest(max_score = .5) void half() { Sum.of(1, 2); }
        @Test @Tags({@Tag("slow"), @Tag("secret")}) void listed() {}
        @Test @Tag(SECRET) void constant() {}
        @Test @Secret void composed() {}
        @Test private void unseen() {}"#,
    );
    let retained = "@java.lang.annotation.Retention(java.lang.annotation.RetentionPolicy.RUNTIME)";
    let old = "import com.gradescope.jh61b.grader.*; import org.junit.experimental.categories.Category;
        public class OldTest { @org.junit.Test @Category(Late.class) public void old() { Sum.of(1, 2); } }";
    place
        .write(
            "tests/Secret.java",
            format!("{JUPITER} {retained} @Tag(\"secret\") @interface Secret {{}}"),
        )
        .write("tests/Late.java", "public interface Late {}")
        .write("tests/OldTest.java", old)
        .write(
            "tests/grading.toml",
            "[[test]]\ntag = 'secret'\nhidden = true\n[[test]]\ntag = 'Late'\nhidden = true",
        );
    let view = format!("--student-view {GRADE}");
    grade(&place, WARM, &[], &view)
        .is(0, "SumTest.half=passed SumTest.unseen=skipped")
        .scores(0.5, 0.5);
    place.write("sub/Sum.java", "class Sum { broken }");
    grade(&place, WARM, &[], &view)
        .is(1, "SumTest.half=compile-error SumTest.unseen=skipped")
        .scores(0.0, 0.5);
    grade(&place, WARM, &[], GRADE).scores(3.0, 4.5);
}

#[test]
fn hundreds_of_errors_in_other_tests_fail_only_those() {
    let place = with_test(ADDS);
    for number in 0..14 {
        let calls = "Sum.later();\n".repeat(101);
        let test = format!("{JUPITER} class T{number} {{ @Test void t() {{\n{calls}}} }}");
        place.write(&format!("tests/T{number}.java"), test);
    }
    grade(&place, WARM, &[], GRADE).scores(1.0, 15.0);
}
