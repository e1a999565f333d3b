//! The manifest's keys, coverage, a student's tests as the work, and commands.

use crate::support::{JDKS, Place, WARM};
use crate::{JUPITER, SUM, grade, with_test};

const GRADE: &str = "--json --tests tests sub";
const SIGN: &str =
    "class Sign {\nstatic int of(int n) {\nif (n < 0)\nreturn -1;\nreturn n == 0 ? 0 : 1;\n} }";

#[test]
fn a_manifest_gives_a_time_a_fresh_cell_a_name_extra_credit_and_groups() {
    let place = with_test(
        r#"static int count;
        @Test void slow() throws Exception { Thread.sleep(100_000); }
        @Test void first() { assertEquals(1, ++count); } @RepeatedTest(2) void firstAgain() { assertEquals(1, ++count); }
        @Test void bonus() {} @Test void partOne() {} @Test void partTwo() { fail(); }"#,
    );
    let entries = [
        "match = 'slow'\ntime = '200ms'",
        "match = 'first*'\nfresh = true",
        "match = 'bonus'\nname = 'A bonus'\nextra_credit = true\npoints = 0.5",
        "match = 'part*'\ngroup = 'parts'",
    ];
    place.write("tests/grading.toml", entries.map(|entry| format!("[[test]]\n{entry}\n")).concat());
    let graded = grade(&place, WARM, &[], GRADE);
    graded.scores(2.5, 5.0).says("time limit of 200ms");
    assert_eq!(graded.test("SumTest.bonus")["title"], "A bonus");
    let part = graded.test("SumTest.partOne");
    assert_eq!((&part["status"], &part["score"]), (&"passed".into(), &0.0.into()));
}

#[test]
fn coverage_adds_up_over_cells() {
    let place =
        with_test("@Test void zero() { Sign.of(0); } @Test void exits() { System.exit(0); }");
    place.write(
        "tests/More.java",
        format!("{JUPITER} class More {{ @Test void one() {{ Sign.of(1); }} }}"),
    );
    place.write("sub/Sum.java", "").write("sub/Sign.java", SIGN);
    for way in [JDKS[1], JDKS[5]] {
        let graded = grade(&place, way, &[], &format!("--coverage {GRADE}"));
        let file = &graded.says("cover 2 of 4 lines and 3 of 4 branches").submission(0)["coverage"]
            ["files"][0];
        assert_eq!((&file["path"], &file["missed_lines"]), (&"Sign.java".into(), &[1, 4].into()));
    }
}

#[test]
fn a_students_tests_are_graded_by_the_faults_that_they_catch() {
    let place = Place::new();
    place
        .write("tests/solution/Sign.java", SIGN)
        .write("tests/faulty/negative/Sign.java", SIGN.replace("-1", "1"))
        .write("tests/faulty/zero.java", SIGN.replace("? 0", "? 1"))
        .write("tests/grading.toml", "[student_tests]\nfaulty = 'faulty'");
    let with = |members: &str| {
        place.write("sub/MyTest.java", format!("{JUPITER} class MyTest {{ {members} }}"));
        grade(&place, WARM, &[], GRADE)
    };
    let verdicts = |negative, zero, pass| {
        format!(
            "student-tests/catch/negative={negative} student-tests/catch/zero={zero} student-tests/pass={pass}"
        )
    };
    let zero = "@Test void zero() { assertEquals(0, Sign.of(0)); }";
    with(&format!("{zero} @ParameterizedTest @ValueSource(ints = -5) void less(int n) {{ assertEquals(-1, Sign.of(n)); }}"))
        .is(0, &verdicts("passed", "passed", "passed"))
        .scores(2.0, 2.0);
    // What fails on the solution too catches nothing, and no class file gives a fault away.
    with(&format!("{zero} @Test void always() {{ fail(); }} @Test void peeks() {{ assertNull(Sign.class.getResource(\"Sign.class\")); }}"))
        .is(1, &verdicts("failed", "passed", "failed"))
        .says("MyTest.always")
        .hides("MyTest.peeks");
    with("@Test void pries() throws Exception { Sign.class.getDeclaredConstructor().setAccessible(true); }")
        .is(1, &verdicts("rejected", "rejected", "rejected"));
    place.write(
        "tests/grading.toml",
        "[student_tests]\nfaulty = 'faulty'\nlines = 0.5\nbranches = 0.75",
    );
    place.write("sub/MyTest.java", format!("{JUPITER} class MyTest {{ {zero} }}"));
    let graded = grade(&place, JDKS[1], &[], GRADE);
    let statuses = ["lines", "branches"]
        .map(|name| graded.test(&format!("student-tests/{name}"))["status"].clone());
    assert_eq!(statuses, ["passed", "failed"]);
}

#[test]
fn a_command_is_a_part_of_the_mark() {
    let place = with_test("@Test void adds() { Sum.of(1, 2); }");
    let doctype = r#"<!DOCTYPE module PUBLIC "-//Checkstyle//DTD Checkstyle Configuration 1.3//EN" "https://checkstyle.org/dtds/configuration_1_3.dtd">"#;
    place.write("tests/style.xml", format!(r#"{doctype}<module name="Checker"><module name="TreeWalker"><module name="NeedBraces"/></module></module>"#));
    let manifest = r#"[[command]]
        name = "style"
        run = ["java", "-cp", "JARS", "com.puppycrawl.tools.checkstyle.Main", "-c", "style.xml", "{sources}"]
        files = ["style.xml"]
        points = 2
        [[command]]
        name = "author"
        run = ["grep", "-q", "@author", "{sources}"]"#;
    let jars = "checkstyle antlr4-runtime commons-lang3 commons-collections3 commons-logging picocli Saxon-HE";
    let jars: Vec<_> = jars.split(' ').map(|jar| format!("/usr/share/java/{jar}.jar")).collect();
    let manifest = manifest.replace("JARS", &jars.join(":"));
    place
        .write("tests/grading.toml", manifest)
        .write("sub/Sum.java", format!("/** @author Ada */ {SUM}"));
    grade(&place, WARM, &[], GRADE)
        .is(0, "SumTest.adds=passed author=passed style=passed")
        .scores(4.0, 4.0);
    place.write("sub/Sum.java", SUM.replace("return", "if (a < 0) return 0; return"));
    grade(&place, WARM, &[], GRADE)
        .is(1, "SumTest.adds=passed author=failed style=failed")
        .says("NeedBraces");
    place.write("tests/style.xml", "<module");
    assert_eq!(grade(&place, WARM, &[], GRADE).says("for any submission").code, 2);
    place.write("tests/grading.toml", "[[command]]\nname = 'script'\nrun = ['sh', '-c', 'wc -l']");
    assert_eq!(grade(&place, WARM, &[], GRADE).says("`exec`").code, 2);
    let banning = "[[command]]\nname = 'words'\nrun = ['grep', '-qf', '/etc/shells', '{sources}']";
    place.write("tests/grading.toml", banning);
    assert_eq!(grade(&place, WARM, &[], GRADE).says("was denied: read /etc/shells").code, 2);
    place.write("tests/grading.toml", format!("{banning}\nread = ['/etc/shells']"));
    grade(&place, WARM, &[], GRADE).is(1, "SumTest.adds=passed words=failed");
}

#[test]
fn mockitos_inline_mocks_need_no_option_and_are_warm() {
    let place = with_test(
        "@Test void mocks() { assertEquals(0, org.mockito.Mockito.mock(Port.class).get()); }",
    );
    place.write("sub/Port.java", "public final class Port { public int get() { return 1; } }");
    place.write("tests/mockito-extensions/org.mockito.plugins.MockMaker", "mock-maker-inline");
    let libs = ["mockito-core", "byte-buddy", "byte-buddy-agent", "objenesis"]
        .map(|jar| format!("/usr/share/java/{jar}.jar"));
    let graded = grade(&place, WARM, &["--lib", &libs.join(":"), "--time", "120s"], GRADE);
    assert_eq!(graded.is(0, "SumTest.mocks=passed").submission(0)["warm"], true);
}
