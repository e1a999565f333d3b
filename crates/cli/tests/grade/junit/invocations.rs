//! A submission gains nothing by giving a test fewer invocations.

use crate::support::{JDKS, Place, WARM};
use crate::{JUPITER, grade, with_test};

const GRADE: &str = "--json --tests tests sub";
const COIN: &str = "enum Coin { HEADS, TAILS, EDGE; boolean isFair() { return true; } }";

/// Each has a test called `t`. A submission could shorten these.
const DECIDED: [&str; 12] = [
    "@ParameterizedTest @EnumSource(Coin.class) void t(Object coin) {}",
    "@ParameterizedTest @EnumSource void t(Coin coin) {}",
    "static Stream<Coin> t() { return Stream.of(Coin.values()); } @ParameterizedTest @MethodSource void t(Coin coin) {}",
    r#"static IntStream all() { return IntStream.range(0, Sum.of(1, 2)); } @ParameterizedTest @MethodSource("all") void t(int n) {}"#,
    "@RepeatedTest(Sum.ROUNDS) void t() {}",
    "@TestFactory Stream<DynamicTest> t() { return Stream.of(1, 2).filter(n -> Sum.of(n, n) > 0).map(n -> TEST); }",
    "@TestFactory Stream<DynamicTest> t() { return Stream.iterate(1, n -> n < 9, n -> Sum.of(n, 1)).map(n -> TEST); }",
    "Bag bag; @BeforeEach void fill() { bag = new Bag(1, 2); }
     @TestFactory List<DynamicTest> t() { var all = new ArrayList<DynamicTest>(); for (int n : bag) all.add(TEST); return all; }",
    "@TestFactory List<DynamicTest> t() { var all = new ArrayList<DynamicTest>(); add(all, Sum.of(1, 2)); return all; }
     void add(List<DynamicTest> to, int count) { while (count-- > 0) to.add(TEST); }",
    "@TestFactory List<DynamicTest> t() { var all = new ArrayList<DynamicTest>();
        for (int n = 0; n < 3; n++) { try { Sum.of(n, n); all.add(TEST); } catch (Exception e) {} } return all; }",
    r#"@TestFactory Stream<DynamicNode> t() { return Stream.of(1, 2).map(this::group); }
     DynamicNode group(int n) { return DynamicContainer.dynamicContainer("g", Sum.upTo(n).map(it -> TEST)); }"#,
    "@TestFactory Stream<DynamicTest> t() { return upTo(3).map(n -> TEST); }",
];

/// It only has a part in what the invocations of these are given.
const FIXED: [&str; 8] = [
    r#"@ParameterizedTest @EnumSource(value = Coin.class, names = {"HEADS", "EDGE"}) void t(Coin coin) {}"#,
    "static Stream<Arguments> t() { return Stream.of(Arguments.of(new Sum(), Sum.of(1, 2))); } @ParameterizedTest @MethodSource void t(Sum sum, int n) {}",
    "static List<Sum> t() { return List.of(new Sum(), Sum.zero()); } @ParameterizedTest @MethodSource void t(Sum sum) {}",
    "@TestFactory Stream<DynamicTest> t() { return Stream.of(1, 2).map(n -> { if (Sum.of(n, n) > 0) n++; return TEST; }); }",
    "@TestFactory Stream<DynamicTest> t() { return IntStream.rangeClosed(1, 9).filter(n -> n % 2 == 0).mapToObj(n -> TEST); }",
    "Object[][] table = {{new Sum(), 1}};
     @TestFactory List<DynamicTest> t() { var all = new ArrayList<DynamicTest>(); for (int n = 0; n < table.length; n++) all.add(TEST); return all; }",
    "@TestFactory List<DynamicTest> t() { List<Sum> sums = new ArrayList<>(); sums.add(new Sum()); var all = new ArrayList<DynamicTest>();
        sums.forEach(sum -> all.add(TEST)); return all; }",
    r#"@TestFactory Stream<DynamicTest> t() throws Exception { return java.nio.file.Files.readAllLines(java.nio.file.Path.of("a")).stream().map(line -> TEST); }"#,
];

#[test]
fn a_course_must_say_how_many_there_are_where_a_submission_could_decide() {
    let place = with_test("");
    for (name, members) in [("Decided", &DECIDED[..]), ("Fixed", &FIXED)] {
        for (number, members) in members.iter().enumerate() {
            let members =
                members.replace("TEST", r#"DynamicTest.dynamicTest("", () -> Sum.of(1, 2))"#);
            let imports = format!("{JUPITER} import java.util.*; import static sums.Sums.upTo;");
            place.write(
                &format!("tests/{name}{number}.java"),
                format!("{imports} class {name}{number} {{ {members} }}"),
            );
        }
    }
    let old = "@org.junit.runner.RunWith(org.junit.runners.Parameterized.class) public class DecidedOld {
        @org.junit.runners.Parameterized.Parameters public static Object[] data() { return Coin.values(); }
        @org.junit.Test public void t() {} }";
    place.write("tests/DecidedOld.java", old);
    for way in [JDKS[1], JDKS[5]] {
        let graded = grade(&place, way, &[], GRADE);
        assert_eq!(
            graded
                .says("invocations = ")
                .says("--solution")
                .says("DecidedOld.t")
                .hides("Fixed")
                .code,
            2
        );
        (0..DECIDED.len()).for_each(|number| _ = graded.says(&format!("Decided{number}.t")));
    }
}

#[test]
fn fewer_than_the_solution_or_the_manifest_has_earn_nothing() {
    let test = "@Test void plain() {} @ParameterizedTest @EnumSource void each(Coin coin) { assertTrue(coin.isFair()); }
        @TestFactory Stream<DynamicTest> made() { return Stream.of(Coin.values()).skip(2).map(it -> DynamicTest.dynamicTest(\"a\", () -> {})); }";
    let manifest =
        "[[test]]\nmatch = 'CoinTest'\ninvocations = 3\n[[test]]\nmatch = 'made'\ninvocations = 1";
    for (name, text) in [("tests/solution/Coin.java", COIN), ("tests/grading.toml", manifest)] {
        let place = Place::new();
        place
            .write("tests/CoinTest.java", format!("{JUPITER} class CoinTest {{ {test} }}"))
            .write(name, text);
        grade(place.write("sub/Coin.java", COIN), WARM, &[], GRADE).scores(3.0, 3.0);
        grade(place.write("sub/Coin.java", COIN.replace(", EDGE", "")), WARM, &[], GRADE)
            .is(1, "CoinTest.each(Coin)=failed CoinTest.each(Coin)[1]=passed CoinTest.each(Coin)[2]=passed CoinTest.made=failed CoinTest.plain=passed")
            .says("2 of its 3 invocations")
            .scores(1.0, 3.0);
    }
}
