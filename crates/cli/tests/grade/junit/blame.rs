//! What is the course's fault is an error, and never a mark.

use serde_json::Value;

use crate::support::{Place, WARM};
use crate::{Graded, JUPITER, SUM, command, grade, with_test};

const GRADE: &str = "--json --tests tests sub";
const ADDS: &str = "@Test void adds() throws Exception { assertEquals(3, Sum.of(1, 2)); }";

/// Asserts that the first submission has no mark, by the course's fault.
#[track_caller]
fn has_no_mark(graded: &Graded, cause: &str) {
    let submission = graded.says(cause).submission(0);
    let found = (graded.code, &submission["status"], &submission["blame"], &submission["score"]);
    assert_eq!(found, (2, &"error".into(), &"caller".into(), &Value::Null), "{submission:#}");
    assert!(submission["tests"].as_array().unwrap().iter().all(|test| test["score"].is_null()));
}

#[test]
fn a_test_that_no_submission_could_pass_is_an_error() {
    for (members, cause) in [
        ("@Test void t() { org.nosuch.Lib.check(Sum.of(1, 2)); }", "org.nosuch.Lib"),
        ("@Test void t() { assertEqualz(3, Sum.of(1, 2)); }", "assertEqualz"),
        ("@Test void t() { int n = \"3\"; Sum.of(1, 2); }", "incompatible types"),
        ("@Test void t(int n) { Sum.of(n, n); }", "No ParameterResolver"),
        ("@ParameterizedTest @MethodSource(\"none\") void t(int n) {}", "factory method"),
    ] {
        has_no_mark(&grade(&with_test(&format!("{ADDS} {members}")), WARM, &[], GRADE), cause);
    }
    let place = with_test(ADDS);
    place.write("tests/Old.java", "public class Old { @org.junit.Test void unseen() {} }");
    has_no_mark(&grade(&place, WARM, &[], GRADE), "should be public");
    for (source, cause) in [
        ("class Old { @Test void t() {} }", "needs Test to mark its tests"),
        ("import net.jqwik.api.*; class Old { @Property void t() {} }", "needs net.jqwik.api.*"),
        ("class Old { @org.junit.jupiter.api.Test void t() { int } }", "tests/Old.java:1: error"),
    ] {
        place.write("tests/Old.java", source);
        assert_eq!(grade(&place, WARM, &[], GRADE).says(cause).code, 2);
    }
}

#[test]
fn a_package_that_students_write_is_no_missing_library() {
    let place = Place::new();
    let test = format!("import com.shop.Sum; {JUPITER} class SumTest {{ {ADDS} }}");
    place.write("tests/SumTest.java", test).write("sub/notes.txt", "");
    has_no_mark(&grade(&place, WARM, &[], GRADE), "com.shop.Sum");
    place.write("tests/grading.toml", "submit = ['com.shop.Sum']");
    grade(&place, WARM, &[], GRADE).is(1, "SumTest.adds=compile-error").scores(0.0, 1.0);
}

#[test]
fn a_library_that_lacks_a_class_is_an_error() {
    let place = with_test("@Test void t() { assertEquals(Oracle.three(), Sum.of(1, 2)); }");
    place.write("lib/Oracle.java", "public class Oracle { public static int three() { return Gone.N; } } class Gone { static int N = 3; }");
    place.tool("javac", &["lib/Oracle.java"]);
    place.tool("jar", &["cf", "oracle.jar", "-C", "lib", "Oracle.class"]);
    // The path has a step back, too.
    let mut command =
        command(&place, crate::support::COLD, "test", &["--lib", "lib/../oracle.jar"]);
    has_no_mark(&Graded::of(command.args(GRADE.split(' '))), "NoClassDefFoundError: Gone");

    place.folder("junit");
    for jar in [
        "jupiter-api",
        "jupiter-engine",
        "platform-commons",
        "platform-engine",
        "platform-launcher",
    ] {
        let copy = format!("junit/junit-{jar}.jar");
        place.write(&copy, std::fs::read(format!("/usr/share/java/junit-{jar}.jar")).unwrap());
        place.tool("zip", &["-qd", &copy, "META-INF/MANIFEST.MF"]);
    }
    let mut command = crate::command(&place, crate::support::COLD, "test", &[]);
    let graded = Graded::of(command.env("SKEP_JUNIT", place.at("junit")).args(GRADE.split(' ')));
    assert_eq!(graded.says("found no opentest4j.jar").code, 2);
}

#[test]
fn the_courses_code_never_stands_in_for_the_students() {
    let wrong = SUM.replace('+', "-");
    for (solution, words) in [
        ("tests/solution/Sum.java", GRADE),
        ("tests/Sum.java", GRADE),
        ("tests/starter/Sum.java", GRADE),
        ("starter/Sum.java", "--provided starter --json --tests tests sub"),
    ] {
        let place = with_test(ADDS);
        place.write(solution, SUM);
        grade(&place, WARM, &[], words).is(0, "SumTest.adds=passed").says("students write");
        place.write("sub/Sum.java", &wrong);
        grade(&place, WARM, &[], words).is(1, "SumTest.adds=failed");
        std::fs::remove_file(place.at("sub/Sum.java")).unwrap();
        grade(&place, WARM, &[], words).is(1, "SumTest.adds=compile-error").scores(0.0, 1.0);
    }
    // No name says what this is.
    let place = Place::new();
    place.write("tests/Checks.java", format!("{JUPITER} class Checks {{ {ADDS} }}"));
    place.write("tests/Sum.java", SUM).write("sub/Sum.java", &wrong);
    assert_eq!(grade(&place, WARM, &[], GRADE).says("may be a solution").code, 2);
    place.write("tests/grading.toml", "submit = ['Sum.java']");
    grade(&place, WARM, &[], GRADE).is(1, "Checks.adds=failed");
}

#[test]
fn the_jdks_class_does_not_stand_in_for_one_that_is_owed() {
    let place = Place::new();
    let test = "@Test void empty() { assertTrue(new Stack<String>().isEmpty()); }";
    place.write(
        "tests/StackTest.java",
        format!("{JUPITER} import java.util.*; class StackTest {{ {test} }}"),
    );
    place.write("solution/Stack.java", "class Stack<T> { boolean isEmpty() { return true; } }");
    place.write("sub/Sum.java", SUM);
    grade(&place, WARM, &[], GRADE).is(0, "StackTest.empty=passed");
    grade(&place, WARM, &[], &format!("--solution solution {GRADE}"))
        .is(1, "StackTest.empty=compile-error")
        .says("has no class Stack");
}

#[test]
fn what_the_solution_would_fail_by_too_is_the_courses() {
    let place = with_test(&format!("{ADDS} @Test void slip() {{ Sum.plus(1, 2); }}"));
    grade(&place, WARM, &[], GRADE).is(1, "SumTest.adds=passed SumTest.slip=compile-error");
    place.write("tests/solution/Sum.java", SUM);
    has_no_mark(&grade(&place, WARM, &[], GRADE), "method plus(int,int)");

    let (place, source) = (with_test(ADDS), format!("import com.google.gson.Gson; {SUM}"));
    grade(place.write("sub/Sum.java", &source), WARM, &[], GRADE).is(1, "SumTest.adds=passed");
    place.write("tests/solution/Sum.java", &source);
    has_no_mark(&grade(&place, WARM, &[], GRADE), "com.google.gson.Gson");
}

#[test]
fn provided_code_that_lacks_a_library_is_an_error_with_cases_too() {
    let place = Place::new();
    let main =
        "class Main { public static void main(String[] args) { System.out.print(Sum.of(1, 2)); } }";
    place.write("cases/1.in", "").write("cases/1.out", "3").write("sub/Sum.java", SUM);
    let words = "--json --provided starter --cases cases sub";
    grade(place.write("starter/Main.java", main), WARM, &[], words).is(0, "1=passed");
    // A jar is given the provided code as well.
    place.tool("javac", &["sub/Sum.java"]);
    place.tool("jar", &["cf", "sum.jar", "-C", "sub", "Sum.class"]);
    grade(&place, WARM, &[], &words.replace("sub", "sum.jar")).is(0, "1=passed");
    place.write("starter/Main.java", format!("import org.nosuch.Lib; {main}"));
    has_no_mark(&grade(&place, WARM, &[], words), "org.nosuch.Lib");
}

#[test]
fn a_base_class_and_a_helper_may_name_the_students_types() {
    let place = with_test("");
    let base = "abstract class Base<T extends Sum> { @Test void testIt() {} }";
    place.write("tests/Base.java", format!("{JUPITER} {base}"));
    place.write("tests/SumTest.java", "class SumTest extends Base<Sum> { Marked marked; }");
    place.write("tests/Marked.java", "class Marked { @Mine void method() {} }");
    place.write("sub/Mine.java", "@interface Mine {}");
    grade(&place, WARM, &[], GRADE).is(0, "SumTest.testIt=passed");
}

#[test]
fn a_name_that_the_tests_misspell_is_an_error_without_a_solution_too() {
    // The tests spell it in both ways.
    let place = with_test(&format!("{ADDS} @Test void slip() {{ Sum.off(1, 2); }}"));
    has_no_mark(&grade(&place, WARM, &[], GRADE), "may misspell off");
    place.write("tests/grading.toml", "names = ['off']");
    grade(&place, WARM, &[], GRADE).is(1, "SumTest.adds=passed SumTest.slip=compile-error");
    let place = with_test(&format!("{ADDS} @Test void slip() {{ Summ.of(1, 2); }}"));
    has_no_mark(&grade(&place, WARM, &[], GRADE), "may misspell Summ");

    // Only the class as a whole shows it.
    let place = with_test("@Test void t() { assertEquals(6, Calc.mutliply(2, 3)); }");
    let calc = "class Calc { static int multiply(int a, int b) { return a * b; } }";
    for student in ["a", "b", "c"] {
        place.write(&format!("all/{student}/Calc.java"), calc);
    }
    let each = "--json --tests tests --each all";
    has_no_mark(&grade(&place, WARM, &[], each), "no submission has it");
    place.write("all/c/Calc.java", calc.replace("multiply", "mutliply"));
    grade(&place, WARM, &[], each).is(1, "SumTest.t=compile-error");
}

#[test]
fn a_solution_of_any_name_passes_for_no_helper() {
    let utils = "class TextUtils { static String twice(String s) { return s + s; } }";
    let twice = "assertEquals(\"aa\", TextUtils.twice(\"a\"));";
    // A submission without it would pass this test.
    let place = with_test(&format!("{ADDS} @Test void doubles() {{ {twice} }}"));
    place.write("tests/TextUtils.java", utils);
    assert_eq!(grade(&place, WARM, &[], GRADE).says("may be a solution").code, 2);
    place.write("tests/grading.toml", "submit = ['Sum', 'TextUtils']");
    grade(&place, WARM, &[], GRADE).is(1, "SumTest.adds=passed SumTest.doubles=compile-error");

    // Here only a student's own version shows it.
    let place = with_test(&format!("@Test void both() {{ Sum.of(1, 2); {twice} }}"));
    place.write("tests/TextUtils.java", utils).write("sub/TextUtils.java", format!("{utils}\r\n"));
    grade(&place, WARM, &[], GRADE).is(0, "SumTest.both=passed");
    place.write("sub/TextUtils.java", utils.replace("s + s", "s"));
    has_no_mark(&grade(&place, WARM, &[], GRADE), "may be a solution");
    place.write("tests/grading.toml", "helpers = ['TextUtils']");
    grade(&place, WARM, &[], GRADE).is(0, "SumTest.both=passed");
}
