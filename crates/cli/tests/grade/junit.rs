//! What JUnit can express, and tests that do not end by themselves.

mod beginners;
mod blame;
mod invocations;
mod listing;
mod marks;
mod secrets;

use crate::support::{COLD, CONTAINED, JDKS, WARM};
use crate::{JUPITER, grade, with_test};

const GRADE: &str = "--json --tests tests sub";

#[test]
fn runs_every_kind_of_test_on_every_jdk() {
    let place = with_test(
        r#"static int opened; int ready;
        @BeforeAll static void open() { opened++; }
        @BeforeEach void prepare() { ready = opened; }
        @Test void adds() { System.out.println("hello"); assertEquals(3, Sum.of(ready, 2)); }
        @Test void fails() { assertEquals(4, Sum.of(1, 2)); }
        @Test void asserts() { assert Sum.of(1, 2) == 4; }
        @Test void assumes() { Assumptions.assumeTrue(false); }
        @Test @Disabled("later") void waits() {}
        @ParameterizedTest @ValueSource(ints = {0, 1}) void each(int n) { assertEquals(0, n); }
        @TestFactory Stream<DynamicTest> made() { return Stream.of(DynamicTest.dynamicTest("one", () -> {})); }
        @Nested class Inner { @Test void deep() {} }
        static class Apart { @Test void alone() {} }"#,
    );
    place.write(
        "tests/old/Checks.java",
        r#"package old; import org.junit.*; import org.junit.runner.RunWith; import org.junit.runners.Parameterized;
        @RunWith(Parameterized.class) public class Checks {
            @Parameterized.Parameters public static Object[] data() { return new Object[] {1, 2}; }
            @Parameterized.Parameter public int n;
            @Test public void odd() { Assert.assertEquals(1, n); }
        }"#,
    );
    for way in JDKS.into_iter().chain([CONTAINED[2]]) {
        let graded = grade(&place, way, &[], GRADE);
        graded.is(
            1,
            "SumTest$Apart.alone=passed SumTest$Inner.deep=passed SumTest.adds=passed SumTest.asserts=failed
            SumTest.assumes=skipped SumTest.each(int)[1]=passed SumTest.each(int)[2]=failed SumTest.fails=failed
            SumTest.made[1]=passed SumTest.waits=skipped old.Checks.odd[0]=passed old.Checks.odd[1]=failed",
        );
        graded.scores(5.0, 9.0);
        assert_eq!(graded.submission(0)["warm"], way.warm, "{way:?}");
        assert_eq!(graded.test("SumTest.adds")["output"], "hello\n");
        assert_eq!(graded.test("SumTest.fails")["message"], "expected: <4> but was: <3>");
        assert_eq!(graded.test("SumTest.fails")["trace"], "at SumTest.fails(SumTest.java:8)\n");
    }
}

#[test]
fn a_test_that_loops_exits_floods_or_fills_memory_fails_alone() {
    let place = with_test(
        r#"@Test void a() {}
        @Test void loops() { for (;;) {} }
        @Test void exits() { System.exit(0); }
        @Test void halts() { Runtime.getRuntime().halt(3); }
        @Test void floods() { for (;;) System.out.println("x".repeat(1000)); }
        @Test void floodsRaw() throws Exception {
            for (var out = new java.io.FileOutputStream(java.io.FileDescriptor.out); ; ) out.write(new byte[9000]);
        }
        @Test void fills() { for (var all = new java.util.ArrayList<long[]>(); ; ) all.add(new long[1 << 20]); }
        @Test void recurses() { recurses(); }
        @Test void z() {}"#,
    );
    // Only the loop has a short limit, so that a busy machine does not end the others by time.
    place.write(
        "tests/grading.toml",
        "version = 1\n[[test]]\nmatch = 'SumTest.loops'\ntime = '2s'\n",
    );
    for way in [WARM, COLD, CONTAINED[2]] {
        grade(&place, way, &["--time", "60s", "--memory", "128M"], GRADE)
            .is(
                1,
                "SumTest.a=passed SumTest.exits=exit SumTest.fills=memory-limit SumTest.floods=output-limit
                SumTest.floodsRaw=output-limit SumTest.halts=exit SumTest.loops=time-limit SumTest.recurses=failed
                SumTest.z=passed",
            )
            .says("the test reached its time limit of 2s")
            .says("exited with code 3");
    }
}

#[test]
fn limits_are_each_tests_own() {
    let place = with_test(
        r#"static long used() { return java.lang.management.ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime(); }
        @RepeatedTest(6) void works() { System.out.print("x".repeat(600)); for (long end = used() + 200_000_000; used() < end; ) {} }
        @Test void loops() { for (;;) {} }"#,
    );
    let graded = grade(&place, WARM, &["--cpu", "1s", "--time", "60s", "--output", "1000"], GRADE);
    graded.scores(1.0, 2.0);
    assert_eq!(graded.test("SumTest.loops")["status"], "cpu-limit");
}

#[test]
fn resumes_amid_parameterised_and_dynamic_tests() {
    let place = with_test(
        r#"static void run(int n) { if (n == 2) System.exit(1); }
        @ParameterizedTest @ValueSource(ints = {1, 2, 3}) void each(int n) { run(n); }
        @TestFactory Stream<DynamicTest> made() { return Stream.of(1, 2, 3).map(n -> DynamicTest.dynamicTest("n", () -> run(n))); }
        @TestFactory Stream<DynamicTest> broken() { return Stream.of(1, 2).peek(SumTest::run).map(n -> DynamicTest.dynamicTest("n", () -> {})); }"#,
    );
    grade(&place, WARM, &[], GRADE).is(
        1,
        "SumTest.broken=exit SumTest.broken[1]=passed SumTest.each(int)[1]=passed SumTest.each(int)[2]=exit
        SumTest.each(int)[3]=passed SumTest.made[1]=passed SumTest.made[2]=exit SumTest.made[3]=passed",
    );
}

#[test]
fn a_class_passes_its_failure_to_its_tests() {
    let place = with_test(
        "@BeforeAll static void open() { fail(\"shut\"); } @Test void a() {} @Test void b() {}",
    );
    place.write("tests/Made.java", format!("{JUPITER} class Made {{ {{ System.exit(2); }} @Test void a() {{}} @Test void b() {{}} }}"));
    place.write("tests/Ends.java", format!("{JUPITER} class Ends {{ @AfterAll static void end() {{ fail(); }} @Test void a() {{}} }}"));
    grade(&place, WARM, &[], GRADE)
        .is(
            1,
            "Ends.a=passed Ends=failed Made.a=exit Made.b=exit SumTest.a=failed SumTest.b=failed",
        )
        .scores(1.0, 5.0);
}

#[test]
fn each_test_counts_once_and_each_class_has_its_own_cell() {
    let place = with_test("@Test void first() { assertNull(System.setProperty(\"seen\", \"\")); }");
    let old =
        "import org.junit.*; import org.junit.runner.RunWith; import org.junit.runners.Suite;";
    let first =
        "@Test public void first() { Assert.assertNull(System.setProperty(\"seen\", \"\")); }";
    place.write("tests/Base.java", format!("{old} public abstract class Base {{ {first} }}"));
    place.write("tests/Heir.java", "public class Heir extends Base {}");
    place.write(
        "tests/All.java",
        format!(
            "{old} @RunWith(Suite.class) @Suite.SuiteClasses(Heir.class) public class All {{}}"
        ),
    );
    let enclosed = "@RunWith(org.junit.experimental.runners.Enclosed.class)";
    place.write(
        "tests/Outer.java",
        format!("{old} {enclosed} public class Outer {{ public static class In {{ {first} }} }}"),
    );
    place.write(
        "tests/Three.java",
        "public class Three extends junit.framework.TestCase { public void testIt() {} }",
    );
    grade(&place, WARM, &[], GRADE)
        .is(0, "Heir.first=passed Outer$In.first=passed SumTest.first=passed Three.testIt=passed");
}

#[test]
fn the_total_time_bounds_a_submission() {
    let place =
        with_test("@RepeatedTest(1000) void sleeps() throws Exception { Thread.sleep(100_000); }");
    grade(&place, WARM, &["--time", "3s"], &format!("--total-time 8s {GRADE}"))
        .says("total time of 8s")
        .scores(0.0, 1.0);
}

#[test]
fn no_library_but_junit_runs_in_the_template() {
    let place = with_test("@Test void draws() { System.out.print(Dice.ROLL); }");
    place.write(
        "lib/Dice.java",
        "public class Dice { public static final double ROLL = Math.random(); }",
    );
    place.tool("javac", &["lib/Dice.java"]);
    place.tool("jar", &["cf", "dice.jar", "-C", "lib", "Dice.class"]);
    let draw = || {
        let graded = grade(&place, WARM, &["--lib", "dice.jar"], GRADE);
        assert_eq!(graded.is(0, "SumTest.draws=passed").submission(0)["warm"], true);
        graded.test("SumTest.draws")["output"].clone()
    };
    assert_ne!(draw(), draw());
}
