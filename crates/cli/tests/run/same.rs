//! A job gives the same result warm and cold, on every JDK.

use crate::support::*;

/// Every JDK that `tools/setup.sh` installs.
pub const VERSIONS: [u16; 5] = [17, 21, 25, 26, 27];

#[test]
fn hashes_names_and_orders_do_not_depend_on_the_start() {
    let place = Place::new();
    place.write("Observe.java", include_str!("guests/Observe.java"));
    for jdk in VERSIONS {
        let run = |way| place.run(Way { jdk, ..way }, &[], &["Observe.java"]).ok().to_owned();
        let (warm, cold) = (run(WARM), run(COLD));
        assert_eq!(warm.lines().count(), cold.lines().count());
        for (warm, cold) in warm.lines().zip(cold.lines()) {
            assert_eq!(warm, cold, "JDK {jdk}");
        }
        assert!(warm.contains("\nAsia/Tokyo\n") && warm.ends_with("buckets true\n"), "{warm}");
    }
}

#[test]
fn an_interim_template_serves_until_the_full_one_does_and_both_agree() {
    let place = Place::new();
    place.write("Observe.java", include_str!("guests/Observe.java"));
    let skep = |words: &[&str]| {
        let mut command = WARM.skep();
        command.current_dir(place.path()).env("SKEP_RUNTIME_DIR", place.at("run"));
        let output = command.env("SKEP_TEST_FULL_WARM_UP", "1").args(words).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    };
    place.tool(jdk(17).join("bin/javac"), &["-d", "classes", "Observe.java"]);
    let run = || skep(&["run", "--report", "report", "classes"]);
    let is_warm = || place.read("report").replace(' ', "").contains(r#""warm":true"#);
    let cold = run();
    assert!(!is_warm());
    eventually("a template serves", || {
        assert_eq!(run(), cold);
        is_warm()
    });
    assert!(skep(&["status"]).contains("(interim)"));
    skep(&["warm"]);
    eventually("the interim template leaves", || !skep(&["status"]).contains("(interim)"));
    assert!(run() == cold && is_warm());
    assert!(skep(&["run", "--report", "report", "Observe.java"]).ends_with("true\n") && is_warm());
    skep(&["stop"]);
}

#[test]
fn hashes_are_stable_in_optimised_code_and_across_collections() {
    let place = Place::new();
    place.class(
        r#"Object[] all = new Object[300_000];
        int[] first = new int[all.length];
        for (int i = 0; i < all.length; i++) first[i] = (all[i] = i % 2 == 0 ? new Object() : new int[0]).hashCode();
        System.gc();
        long sum = 0;
        for (int i = 0; i < all.length; i++) {
            if (System.identityHashCode(all[i]) != first[i] || first[i] <= 0) throw new AssertionError(i);
            sum += first[i];
        }
        System.out.print((Arrays.stream(first).distinct().count() > 299_900) + " " + sum);"#,
    );
    let [warm, cold] =
        BOTH.map(|way| place.run(way, &["--class-path", "."], &["Main"]).ok().to_owned());
    assert!(warm == cold && warm.starts_with("true "), "{warm} {cold}");
}

#[test]
fn the_stack_is_as_deep() {
    let place = Place::new();
    place.write(
        "Main.java",
        "public class Main { static int depth; static void down() { depth++; down(); }
           public static void main(String[] a) { try { down(); } catch (StackOverflowError e) { System.out.print(depth); } } }",
    );
    // Compiled frames are smaller, and when the JIT gets to a method is a matter of timing.
    let [warm, cold] = BOTH.map(|way| place.run(way, &["-Xint"], &["Main.java"]).ok().to_owned());
    assert_eq!(warm, cold);
}

#[test]
fn a_program_that_sets_a_property_which_a_template_has_read_starts_cold() {
    let older_sort = r#"System.setProperty("java.util.Arrays.useLegacyMergeSort", "true");
        Integer[] numbers = {2, 1};
        Arrays.sort(numbers, (a, b) -> { System.out.print(new Throwable().getStackTrace()[1].getMethodName()); return a - b; });"#;
    let larger_pool = r#"System.setProperty("java.util.concurrent.ForkJoinPool.common.parallelism", "77");
        System.out.print(java.util.concurrent.ForkJoinPool.getCommonPoolParallelism());"#;
    let place = Place::new();
    for (body, expected) in [(older_sort, "mergeSort"), (larger_pool, "77")] {
        let command = place.main(body).command(Way { jdk: 25, ..WARM }, "run", &[]);
        assert_eq!(place.job(COLD, command, &["Main.java"], b"").ok(), expected);
    }
    // The verdict on a large jar is cached, and the second run has it from there.
    let mut random = fastrand::Rng::with_seed(1);
    place.class(older_sort).write("data", Vec::from_iter((0..40_000).map(|_| random.u8(..))));
    place.tool(jdk(17).join("bin/jar"), &["cfe", "small.jar", "Main", "Main.class"]);
    place.tool(jdk(17).join("bin/jar"), &["cfe", "large.jar", "Main", "Main.class", "data"]);
    for jar in ["small.jar", "large.jar", "large.jar"] {
        let command = place.command(WARM, "run", &[]);
        assert_eq!(place.job(COLD, command, &[jar], b"").ok(), "mergeSort");
    }
}

#[test]
fn the_jvms_warnings_go_to_standard_error() {
    let place = Place::new();
    place.main(
        r#"try {
            for (int i = 0; i < 9; i++) { Thread t = new Thread(java.util.concurrent.locks.LockSupport::park); t.setDaemon(true); t.start(); }
        } catch (OutOfMemoryError refused) {}
        System.out.print("done");"#,
    );
    for way in JDKS {
        let ran = place.run(way, &["--threads", "4"], &["Main.java"]);
        assert_eq!(ran.says("Failed to start").ok(), "done");
    }
    // This one does not pass through the JVM's logging.
    let ran = place.run(COLD, &["--jvm-option", "-Xverify:none"], &["Main.java"]);
    assert_eq!(ran.says("deprecated").ok(), "done");
}

#[test]
fn the_locale_is_american_unless_the_environment_or_a_property_names_another() {
    let place = Place::new();
    place.main(
        r#"System.out.printf("%s %s %s %.1f %s", Locale.getDefault(), System.getProperty("user.country"),
            Currency.getInstance(Locale.getDefault(Locale.Category.FORMAT)), 1.5, "i".toUpperCase());"#,
    );
    let cases: [(&[&str], &str); 5] = [
        (&[], "en_US US USD 1.5 I"),
        (&["--env", "LANG=tr_TR.UTF-8"], "tr_TR TR TRY 1,5 İ"),
        (&["--env", "LANG=tr_TR", "--env", "LC_ALL=en_GB.ISO-8859-1"], "en_GB GB GBP 1.5 I"),
        (&["--env", "LC_CTYPE=de_DE"], "en_US US EUR 1,5 I"),
        (&["--env", "LANG=tr_TR", "-Duser.language=fr", "-Duser.country=CA"], "fr_CA CA CAD 1,5 I"),
    ];
    for way in BOTH {
        for (options, expected) in cases {
            assert_eq!(place.run(way, options, &["Main.java"]).ok(), expected);
        }
    }
}
