//! Every test is run or named, and the maximum is the same for every submission.

use crate::support::{COLD, Place, WARM};
use crate::{Graded, JUPITER, SUM, command, grade, with_test};

const GRADE: &str = "--json --tests tests sub";

#[test]
fn what_junit_passes_over_is_named_and_counts_in_no_maximum() {
    let place = with_test(
        r#"@Test void runs() { Sum.of(1, 2); }
        @Test private void hidden() {} @Test static void shared() {} @Test int valued() { return 1; }
        @Test @Disabled void off() {}
        @Test @org.junit.jupiter.api.condition.EnabledOnOs(org.junit.jupiter.api.condition.OS.WINDOWS) void elsewhere() {}
        @Test void assumes() { Assumptions.assumeTrue(Sum.of(1, 2) == 0); }
        class Forgotten { @Test void inner() {} }"#,
    );
    let base = "abstract class Base { @Nested class In { @Test void deep() { Sum.of(1, 2); } } }
        class One extends Base {} class Two extends Base {} abstract class Unused { @Test void never() {} }";
    place.write("tests/Base.java", format!("{JUPITER} {base}"));
    place.write("tests/Shy.java", "class Shy { @org.junit.Test public void old() {} }");
    let verdicts = |ran: &str, assumed: &str| {
        format!(
            "One$In.deep={ran} Shy.old=skipped SumTest$Forgotten.inner=skipped SumTest.assumes={assumed}
            SumTest.elsewhere=skipped SumTest.hidden=skipped SumTest.off=skipped SumTest.runs={ran}
            SumTest.shared=skipped SumTest.valued=skipped Two$In.deep={ran} Unused.never=skipped"
        )
    };
    grade(&place, WARM, &[], GRADE)
        .is(0, &verdicts("passed", "skipped"))
        .scores(3.0, 4.0)
        .says("a private method");
    place.write("sub/Sum.java", "class Sum { broken }");
    grade(&place, WARM, &[], GRADE)
        .is(1, &verdicts("compile-error", "compile-error"))
        .scores(0.0, 4.0);
    place.write("sub/Sum.java", SUM.replace("return", "new ClassLoader() {}; return"));
    grade(&place, WARM, &[], GRADE).is(1, &verdicts("rejected", "rejected")).scores(0.0, 4.0);
}

#[test]
fn ending_a_stream_early_earns_nothing() {
    let place = with_test(
        r#"@TestFactory Stream<DynamicTest> made() { return Stream.of(0, 1, 2, 3).map(n -> { int got = Sum.of(n, n); return DynamicTest.dynamicTest("n", () -> assertEquals(2 * n, got)); }); }
        static Stream<Integer> sums() { return Stream.of(0, 1, 2, 3).map(n -> Sum.of(n, n) - 2 * n); }
        @ParameterizedTest @MethodSource("sums") void each(int off) { assertEquals(0, off); }"#,
    );
    for (otherwise, score) in [
        ("return -1;", 0.5),
        ("throw new IllegalStateException();", 0.0),
        ("System.exit(0); return 0;", 0.0),
    ] {
        place.write("sub/Sum.java", format!("class Sum {{ static int of(int a, int b) {{ if (a == 0) return 0; {otherwise} }} }}"));
        grade(&place, WARM, &[], GRADE).scores(score, 2.0);
    }
}

#[test]
fn runs_the_class_templates_of_a_new_junit() {
    let place = Place::new();
    let test = r#"@ParameterizedClass @ValueSource(ints = {1, 2, 3, 4}) class SumTest {
        @Parameter int n;
        @Test void adds() { assertEquals(n + 1, Sum.of(n, 1)); }
        @Test @Tag("late") void secret() { System.out.print("unseen"); }
        @Nested class In { @RepeatedTest(2) void deep() {} } }"#;
    place.write("tests/SumTest.java", format!("{JUPITER} {test}"));
    place.write("tests/grading.toml", "[[test]]\ntag = 'late'\nhidden = true");
    place.write("sub/Sum.java", "class Sum { static int of(int a, int b) { if (a == 2) System.exit(1); return a == 3 ? 0 : a + b; } }");
    let tools = std::env::var("SKEP_TOOLS").unwrap_or("/opt/skep".into());
    let mut command = command(&place, COLD, "test", &[]);
    let graded = Graded::of(
        command
            .env("SKEP_JUNIT", format!("{tools}/junit-new:/usr/share/java"))
            .args(GRADE.split(' ')),
    );
    let tests = graded.scores(2.5, 3.0).submission(0)["tests"].as_array().unwrap().clone();
    let adds =
        tests.iter().filter(|test| test["name"].as_str().unwrap().starts_with("SumTest.adds"));
    assert!(
        adds.map(|test| &test["status"]).eq(["passed", "exit", "failed", "passed"].iter()),
        "{tests:#?}"
    );
    let names: std::collections::HashSet<_> = tests.iter().map(|test| &test["name"]).collect();
    assert_eq!((tests.len(), names.len()), (16, 16), "{tests:#?}");
    assert!(
        tests.iter().all(|test| (test["output"] == "unseen") == (test["visibility"] == "hidden"))
    );
}

#[test]
fn reports_what_the_cells_used() {
    let place = with_test(
        "@Test void works() { byte[] all = new byte[30 << 20]; var clock = java.lang.management.ManagementFactory.getThreadMXBean();
            java.util.Arrays.fill(all, (byte) 1); while (clock.getCurrentThreadCpuTime() < 3e8) all[0]++; }",
    );
    let submission = grade(&place, WARM, &[], GRADE).submission(0);
    assert!(submission["cpu_ms"].as_f64().unwrap() > 250.0, "{submission}");
    assert!(submission["peak_memory_bytes"].as_u64().unwrap() > 30 << 20, "{submission}");
}
