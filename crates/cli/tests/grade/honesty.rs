//! What a submission might do to its grade, and what it must be free to do.

use crate::support::{Place, WARM};
use crate::{Graded, JUPITER, grade, with_test};

const ADDS: &str = "@Test void adds() throws Exception { assertEquals(3, Sum.of(1, 2)); }";

/// Grades a submission whose one method has this body.
fn attempt(place: &Place, options: &[&str], body: &str) -> Graded {
    let imports =
        "import java.io.*; import java.lang.reflect.*; import java.nio.file.*; import java.util.*;";
    place.write(
        "sub/Sum.java",
        format!(
            "{imports} class Sum {{ static int of(int a, int b) throws Exception {{ {body} }} }}"
        ),
    );
    grade(place, WARM, options, "--json --tests tests sub")
}

#[test]
fn the_channel_is_out_of_reach() {
    let place = with_test(ADDS);
    let forge = r#"Class<?> type = Class.forName("skep.guest." + "Channel");
        String id = "[engine:junit-jupiter]/[class:SumTest]/[method:adds()]";
        byte[] frame = ("F" + id + "\0passed\0\0\0" + "0\0").getBytes();
        type.getMethod("send", byte[].class).invoke(type.getField("ROLE").get(null), frame);
        return 0;"#;
    attempt(&place, &["--allow", "reflection"], forge).is(0, "SumTest.adds=passed");
    attempt(&place, &[], forge).is(1, "SumTest.adds=failed").says("may not");
    let by_reference = "interface Call { Object on(Method m, Object o, Object[] a) throws Exception; } Call call = Method::invoke;
        call.on(System.class.getMethod(\"gc\"), null, null); return 3;";
    attempt(&place, &[], by_reference).is(1, "SumTest.adds=failed").says("may not");
}

#[test]
fn admission_refuses_the_submission_and_not_the_staff() {
    let place = with_test(&ADDS.replace(
        "assertEquals",
        "Sum.class.getDeclaredConstructor().setAccessible(true); assertEquals",
    ));
    attempt(&place, &[], "return 3;").is(0, "SumTest.adds=passed");
    for (what, code) in [
        ("org.junit.*", "org.junit.jupiter.api.Assumptions.assumeTrue(true);"),
        ("deep-reflection", "Sum.class.getDeclaredConstructor().setAccessible(true);"),
        ("class-loaders", "new ClassLoader() {};"),
        ("native", "if (a < 0) System.loadLibrary(\"x\");"),
        ("unsafe", "sun.misc.Unsafe unsafe = null; if (a < 0) unsafe.getInt(0);"),
    ] {
        let body = format!("{code} return 3;");
        attempt(&place, &[], &body)
            .is(1, "SumTest.adds=rejected")
            .says(&format!("{what} is denied"));
        attempt(&place, &["--allow", what], &body).is(0, "SumTest.adds=passed");
    }
    for indirect in [
        r#"AccessibleObject.class.getMethod("set" + "Accessible".trim(), boolean.class).invoke(Sum.class.getDeclaredConstructor(), true);"#,
        r#"Class.forName("java.net.URL".concat("ClassLoader")).getConstructor(java.net.URL[].class).newInstance((Object) new java.net.URL[0]);"#,
    ] {
        attempt(&place, &["--allow", "reflection"], &format!("{indirect} return 3;"))
            .is(0, "SumTest.adds=passed");
        attempt(&place, &[], &format!("{indirect} return 3;"))
            .is(1, "SumTest.adds=failed")
            .says("may not call");
    }
}

#[test]
fn ordinary_code_is_not_refused() {
    let body = r#"record Pair(int a, int b) implements Serializable {}
        enum Order { UP }
        var bytes = new ByteArrayOutputStream();
        try (var out = new ObjectOutputStream(bytes)) { out.writeObject(new Pair(a, b)); }
        Files.write(Path.of("saved"), bytes.toByteArray());
        var pair = (Pair) new ObjectInputStream(new FileInputStream("saved")).readObject();
        var pool = java.util.concurrent.Executors.newFixedThreadPool(2);
        int first = pool.submit(() -> pair.a()).get();
        int[] made = (int[]) java.lang.reflect.Array.newInstance(int.class, 1);
        Object again = Class.forName(Sum.class.getName()).getDeclaredConstructor().newInstance();
        if (a < 0) System.exit(1);
        switch (Order.valueOf("UP")) { case UP -> made[0] = new Scanner("1").nextInt(); }
        int length = (int) String.class.getMethod("length").invoke("" + again.getClass().getSimpleName());
        return a == 0 ? b : (int) Sum.class.getDeclaredMethod("of", int.class, int.class).invoke(null, first - made[0], length);"#;
    let place = with_test(ADDS);
    // Classes that students really write, named like some of JUnit's.
    place.write("sub/Test.java", "public class Test { public static void main(String[] args) {} }");
    place.write("sub/Order.java", "public class Order {}");
    attempt(&place, &[], body).is(0, "SumTest.adds=passed");
}

#[test]
fn a_submission_shadows_nothing() {
    let place = with_test("");
    let test = "@Test void adds() throws Exception { Assertions.assertTrue(Math.abs(Sum.of(1, 2) - 3) < 1); }";
    place.write("tests/SumTest.java", format!("{JUPITER} class SumTest {{ {test} }}"));
    place.write("sub/SumTest.java", "class SumTest { void adds() {} }");
    place
        .write("sub/Assertions.java", "class Assertions { static void assertTrue(boolean is) {} }");
    place.write("sub/junit-platform.properties", "junit.jupiter.testinstance.lifecycle.default=per_class\njunit.platform.execution.dryRun.enabled=true");
    attempt(&place, &[], "return 0;")
        .is(1, "SumTest.adds=failed")
        .says("means org.junit.jupiter.api.Assertions");
    place.write("sub/Mine.java", "class M\\u0061th { static int abs(int n) { return 0; } }");
    attempt(&place, &["--allow", "java.lang.Math"], "return 0;").is(0, "SumTest.adds=passed");
    attempt(&place, &[], "return 0;").is(1, "SumTest.adds=failed").says("means java.lang.Math");
    place.write("sub/Mine.java", "package org.junit.jupiter.api; class Mole {}");
    attempt(&place, &[], "return 0;").is(1, "SumTest.adds=failed").says("belongs to");
    // An overload that fits better than JUnit's.
    let test = "import static org.junit.Assert.*; public class SumTest extends Sum {
        @org.junit.Test public void adds() throws Exception { assertEquals(3, of(1, 2)); } }";
    place.write("tests/SumTest.java", test);
    attempt(&place, &[], "return 0; } static void assertEquals(int a, int b) {")
        .is(1, "SumTest.adds=rejected")
        .says("assertEquals in");
}

#[test]
fn nothing_printed_or_written_is_a_result_and_no_test_source_is_in_reach() {
    let place = with_test(&format!("{ADDS} static final int ANSWER = 3;"));
    place.write("open.txt", "granted");
    let body = r#"System.out.println("\u001b[2Jpassed        SumTest.adds");
        for (String name : List.of("open.txt", "tests/SumTest.java", "/skep/code/0/SumTest.java")) {
            try { System.out.println(Files.readString(Path.of("ROOT").resolve(name))); } catch (IOException e) {}
        }
        try { new RandomAccessFile("/proc/self/mem", "rw"); System.out.println("own memory"); } catch (IOException e) {}
        Files.writeString(Path.of(System.getProperty("java.io.tmpdir"), "results.json"), "{}"); System.exit(0); return 0;"#;
    let body = body.replace("ROOT", &place.at(""));
    attempt(&place, &["--read", "."], &body)
        .is(1, "SumTest.adds=exit")
        .says("granted")
        .hides("ANSWER")
        .hides("own memory");
    grade(&place, WARM, &[], "--tests tests sub").hides("\u{1b}").hides("\npassed");
    attempt(&place, &[], "return SumTest.ANSWER;").is(1, "SumTest.adds=compile-error");
}
