//! One mistake costs only the tests that meet it, and is explained in a student's words.

use crate::support::{JDKS, Place, WARM};
use crate::{JUPITER, SUM, grade, with_test};

const GRADE: &str = "--json --tests tests sub";
const ADDS: &str = "@Test void adds() { assertEquals(3, Sum.of(1, 2)); }";

#[test]
fn a_missing_or_mistyped_method_fails_only_the_tests_that_use_it() {
    let place = with_test(&format!(
        "{ADDS} Cart cart = new Cart(); int helper() {{ return Sum.multiply(2, 3); }}
        @Test void spelt() {{ helper(); }}
        @Test void caught() {{ assertThrows(Throwable.class, this::helper); }}
        @Test void parameters() {{ Sum.half(1, 2); }}
        @Test void unfinished() {{ Sum.twice(1); }}
        @Test void sized() {{ new Sum().size(); }} @Test void cleared() {{ new Sum().clear(); }}
        @Test void field() {{ cart.toString(); }}
        @ParameterizedTest @EnumSource(Colour.class) void each(Colour colour) {{}}"
    ));
    place.write("tests/grading.toml", "[[test]]\nmatch = 'each'\ninvocations = 3");
    place.write("starter/Bag.java", "interface Bag<T> { int size(); java.util.List<T> clear(); }");
    let members = "implements Bag<String> { static int mulitply(int a, int b) { return 6; } static void half(int a) {}
        static int twice(int a) {} public int size() { return 0; } @Override public void claer() {} static";
    place.write("sub/Sum.java", SUM.replace("{ static", members));
    for way in JDKS.into_iter().filter(|way| way.warm) {
        grade(&place, way, &[], &format!("--provided starter {GRADE}"))
            .is(
                1,
                "SumTest.adds=passed SumTest.caught=compile-error SumTest.cleared=compile-error
                SumTest.each(Colour)=compile-error SumTest.field=compile-error SumTest.parameters=compile-error
                SumTest.sized=passed SumTest.spelt=compile-error SumTest.unfinished=compile-error",
            )
            .scores(2.0, 9.0)
            .says("has no method multiply. It has mulitply")
            .says("has half(int), but the tests call it with other parameters")
            .says("has no class Cart")
            .says("missing return statement");
    }
}

#[test]
fn says_where_a_class_or_its_file_went_wrong() {
    for (file, source, advice) in [
        (
            "Sum.java",
            format!("package hw1; {SUM}"),
            "Sum is in the package hw1, and the tests look for it in none",
        ),
        ("sum.java", SUM.replace("Sum", "sum"), "no class Sum. It has sum"),
        ("Sum.java.txt", SUM.into(), "must be called Sum.java"),
        ("Sum.java", SUM.replace("static", ""), "Make it static"),
        ("Sum.java", SUM.replace("static", "private static"), "Make it public"),
    ] {
        let place = with_test(ADDS);
        std::fs::remove_file(place.at("sub/Sum.java")).unwrap();
        place.write(&format!("sub/{file}"), source);
        grade(&place, WARM, &[], GRADE).is(1, "SumTest.adds=compile-error").says(advice);
    }
}

#[test]
fn what_nothing_uses_costs_nothing() {
    let place = with_test(ADDS);
    let own = "{ @Test void mine() { check(); } void check() { assertEquals(3, of(1, 2)); } Node node; static";
    place
        .write("sub/Sum.java", format!("{JUPITER} {} class Node {{}}", SUM.replace("{ static", own)))
        .write("sub/Play.java", "class Play { void f() throws Exception { Play.class.getDeclaredField(\"x\").setAccessible(true); } }")
        .write("sub/Draft.java", "class Draft { int f() { return \"\"; } }")
        .write("sub/Broken.java", "class {")
        .write("sub/Old.java", "class Old {} class Node {}")
        .write("sub/Latin.java", b"class Latin { char c = '\xe9'; }");
    let graded = grade(&place, WARM, &[], GRADE);
    for file in ["Sum", "Play", "Draft", "Broken", "Old", "Latin"] {
        graded.is(0, "SumTest.adds=passed").says(&format!("{file}.java"));
    }
}

#[test]
fn a_static_scanner_gets_each_tests_input() {
    let place = with_test(
        r#"void run(int n) { System.setIn(new java.io.ByteArrayInputStream((n + "\n").getBytes())); assertEquals(n, Sum.read()); }
        @Test void five() { run(5); } @ParameterizedTest @ValueSource(ints = {6, 7}) void each(int n) { run(n); }"#,
    );
    place.write("sub/Sum.java", "class Sum { static java.util.Scanner in = new java.util.Scanner(System.in); static int read() { return in.nextInt(); } }");
    grade(&place, WARM, &[], GRADE).scores(2.0, 2.0);
}

#[test]
fn tests_find_files_and_sources_by_the_usual_paths() {
    let place = Place::new();
    let paths = r#""data/a.txt", "tests/data/a.txt", "src/test/resources/data/a.txt", "work/Sum.java", "src/main/java/Sum.java""#;
    let test = format!(
        "@ParameterizedTest @ValueSource(strings = {{{paths}}}) void finds(String path) {{ assertTrue(new java.io.File(path).isFile()); }}"
    );
    place.write("tests/SumTest.java", format!("{JUPITER} class SumTest {{ {ADDS} {test} }}"));
    place.write("tests/data/a.txt", "").write("sub/work/Sum.java", SUM);
    grade(&place, WARM, &[], GRADE).scores(2.0, 2.0);
    // A granted folder lies over the copy, and the host's file keeps its mode.
    place.folder("data").write("data/a.txt", "");
    for grant in ["--read", "--write"] {
        grade(&place, WARM, &[grant, "data"], GRADE).scores(2.0, 2.0);
        assert!(!std::fs::metadata(place.at("data/a.txt")).unwrap().permissions().readonly());
    }
}
