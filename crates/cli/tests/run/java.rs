//! A guest behaves as it does under `java`.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Command, Stdio};

use crate::support::*;

/// Runs `Main.java` under each JDK's own `java` and under skep, and compares all that they give.
#[track_caller]
fn same_as_java(place: &Place, options: &[&str], args: &[&str], input: &[u8]) -> Ran {
    place.tool(jdk(17).join("bin/javac"), &["-encoding", "UTF-8", "-d", "classes", "Main.java"]);
    place.write("input", input);
    let mut last = None;
    for pair in JDKS.chunks(2) {
        let mut java = Command::new(jdk(pair[0].jdk).join("bin/java"));
        java.current_dir(place.path()).env_clear().env("LC_ALL", "C.UTF-8").args(options);
        let java = java
            .args(["-cp", "classes", "Main"])
            .args(args)
            .stdin(std::fs::File::open(place.at("input")).unwrap());
        let outside = java.output().unwrap();
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        let expected =
            (outside.status.code().unwrap(), text(&outside.stdout), text(&outside.stderr));
        for &way in pair {
            let ran = place.job(
                way,
                place.command(way, "run", options),
                &[&["Main.java"], args].concat(),
                input,
            );
            assert_eq!((ran.code, ran.out.clone(), ran.err.clone()), expected, "{way:?}");
            last = Some(ran);
        }
    }
    last.unwrap()
}

#[test]
fn arguments_input_and_file_names_are_utf8() {
    let place = Place::new();
    place.main(
        r#"System.out.println(List.of(args) + " π " + new String(System.in.readAllBytes()));
        Path file = Files.createTempDirectory("é").resolve("日本語");
        System.err.println(Files.writeString(file, "😀").getFileName() + " " + Files.size(file));
        Files.delete(file); Files.delete(file.getParent());"#,
    );
    let ran = same_as_java(&place, &[], &["--read", "", "ü 😀", "-cp"], "naïve".as_bytes());
    assert_eq!(ran.ok(), "[--read, , ü 😀, -cp] π naïve\n");
}

#[test]
fn an_uncaught_exception_has_the_same_trace_and_code() {
    let place = Place::new();
    place.main(
        r#"Thread other = new Thread(() -> { throw new IllegalStateException("there"); });
        other.start(); other.join();
        try { String s = null; s.length(); } catch (NullPointerException e) { throw new IOException("here", e); }"#,
    );
    let ran = same_as_java(&place, &[], &[], b"");
    assert_eq!(ran.is("exit", 1).says("Exception in thread \"Thread-0\"").report["main"], "threw");
}

#[test]
fn a_failing_initialiser_is_reported_as_java_does() {
    let place = Place::new();
    place.write("Main.java", "public class Main { static int x = 1 / Integer.parseInt(\"0\"); public static void main(String[] a) {} }");
    same_as_java(&place, &[], &[], b"").is("exit", 1).says("ExceptionInInitializerError");
}

#[test]
fn other_threads_and_hooks_run_after_main_returns() {
    let place = Place::new();
    place.main(
        r#"Thread main = Thread.currentThread();
        Runtime.getRuntime().addShutdownHook(new Thread(() -> System.out.println("hook")));
        Thread daemon = new Thread(() -> { while (true); }); daemon.setDaemon(true); daemon.start();
        var pool = java.util.concurrent.Executors.newSingleThreadExecutor();
        pool.submit(() -> { main.join(); System.out.println(Thread.currentThread().getName()); return 0; });
        pool.shutdown();
        System.out.println(main.getName() + " " + main.getThreadGroup().getName());"#,
    );
    let ran = same_as_java(&place, &[], &[], b"");
    assert_eq!(ran.ok(), "main main\npool-1-thread-1\nhook\n");
    assert_eq!(ran.report["main"], "returned");
}

#[test]
fn exit_runs_hooks_and_halt_does_not() {
    let place = Place::new();
    place.main(
        r#"Runtime.getRuntime().addShutdownHook(new Thread(() -> System.out.println("hook")));
        if (args.length > 0) Runtime.getRuntime().halt(300);
        System.exit(42);"#,
    );
    assert_eq!(same_as_java(&place, &[], &[], b"").is("exit", 42).report["main"], "exited");
    assert_eq!(same_as_java(&place, &[], &["halt"], b"").is("exit", 44).out, "");
}

#[test]
fn require_return_fails_only_a_main_that_exits() {
    let place = Place::new();
    place.main("if (args.length > 0) System.exit(0);");
    for way in BOTH {
        assert_eq!(
            place.run(way, &[], &["Main.java", "exit"]).is("ok", 0).report["main"],
            "exited"
        );
        place.run(way, &["--require-return"], &["Main.java"]).ok();
        place
            .run(way, &["--require-return"], &["Main.java", "exit"])
            .is("exit", 1)
            .says("before its main");
    }
}

#[test]
fn assertions_and_properties_are_honoured() {
    let place = Place::new();
    place.main(
        r#"System.out.printf("%s %s %.1f%n", System.getProperty("colour"), System.getProperty("flag"), 1.5);
        assert args.length > 0 : "on";"#,
    );
    let ran =
        same_as_java(&place, &["-ea", "-Dcolour=a=b", "-Dflag", "-Duser.language=de"], &[], b"");
    assert_eq!(ran.is("exit", 1).says("AssertionError: on").out, "a=b  1,5\n");
    for way in BOTH {
        assert_eq!(place.run(way, &[], &["Main.java"]).ok(), "null null 1.5\n");
    }
}

#[test]
fn the_stack_and_the_collector_can_be_chosen() {
    let place = Place::new();
    place.write(
        "Main.java",
        r#"public class Main {
            static int depth(int n) { return n == 0 ? 0 : depth(n - 1) + 1; }
            public static void main(String[] a) {
                System.gc();
                System.out.print(depth(400_000) + java.lang.management.ManagementFactory.getGarbageCollectorMXBeans().get(0).getName());
            }
        }"#,
    );
    for way in BOTH {
        place.run(way, &[], &["Main.java"]).is("exit", 1).says("StackOverflowError");
        let options = ["--stack", "128M", "--jvm-option", "-XX:+UseG1GC"];
        assert_eq!(place.run(way, &options, &["Main.java"]).ok(), "400000G1 Young Generation");
    }
}

#[test]
fn a_jvm_that_cannot_be_forked_starts_cold() {
    let place = Place::new();
    place.main(r#"System.out.print("ran");"#);
    let warmed = WARM.skep().args(["warm", "--jvm-option", "-Xlog:gc"]).output().unwrap();
    assert!(String::from_utf8_lossy(&warmed.stderr).contains("start cold"), "{warmed:?}");
    let ran = place.job(
        COLD,
        place.command(WARM, "run", &["--jvm-option", "-Xlog:gc"]),
        &["Main.java"],
        b"",
    );
    assert!(ran.ok().contains("Using Serial") && ran.out.ends_with("ran"), "{ran:?}");
    place
        .run(COLD, &["--jvm-option", "-XX:+NoSuchThing"], &["Main.java"])
        .is("error", 125)
        .says("NoSuchThing");
}

#[test]
fn the_jit_the_collector_and_thread_clocks_work_in_a_fork() {
    let place = Place::new();
    place.main(
        r#"var threads = java.lang.management.ManagementFactory.getThreadMXBean();
        var runtime = java.lang.management.ManagementFactory.getRuntimeMXBean();
        long age = Math.abs(System.currentTimeMillis() - runtime.getStartTime() - runtime.getUptime());
        long sum = java.util.stream.LongStream.range(0, 3_000_000).parallel().mapToObj(i -> new long[] {i, 0, 0, 0}).mapToLong(a -> a[0]).sum();
        var weak = new java.lang.ref.WeakReference<>(new Object());
        System.gc();
        var vm = java.lang.management.ManagementFactory.getPlatformMXBean(com.sun.management.HotSpotDiagnosticMXBean.class);
        System.out.println(sum + " " + weak.get() + " " + (threads.getCurrentThreadCpuTime() > 0) + " " + (age < 5000)
            + " " + vm.getVMOption("TieredStopAtLevel").getValue() + " " + ProcessHandle.current().isAlive());"#,
    );
    assert_eq!(same_as_java(&place, &[], &[], b"").ok(), "4499998500000 null true true 4 true\n");
}

#[test]
fn a_fork_has_the_jits_usual_thresholds() {
    let place = Place::new();
    place.main(
        r#"var flags = java.lang.management.ManagementFactory.getPlatformMXBean(com.sun.management.HotSpotDiagnosticMXBean.class);
        for (String name : List.of("Invocation", "MinInvocation", "Compile", "BackEdge")) {
            // A fork keeps the optimising compiler out of reach for its first milliseconds.
            String flag = "Tier4" + name + "Threshold";
            for (int i = 0; i < 2000 && flags.getVMOption(flag).getValue().equals("1073741824"); i++) Thread.sleep(10);
            System.out.println(flags.getVMOption(flag).getValue());
        }"#,
    );
    same_as_java(&place, &[], &[], b"");
}

#[test]
fn loopback_cryptography_and_the_jdks_configuration_work() {
    let place = Place::new();
    place.main(
        r#"try (var server = new ServerSocket(0); var client = new Socket("localhost", server.getLocalPort())) {
            client.getOutputStream().write(7);
            System.out.println(server.accept().getInputStream().read() + " " + (InetAddress.getLocalHost() != null));
        }
        var trust = javax.net.ssl.TrustManagerFactory.getInstance("PKIX");
        trust.init((java.security.KeyStore) null);
        System.out.println(((javax.net.ssl.X509TrustManager) trust.getTrustManagers()[0]).getAcceptedIssuers().length);
        System.out.println(javax.crypto.Cipher.getMaxAllowedKeyLength("AES") + " " + java.time.ZoneId.systemDefault().getRules());
        System.out.println(java.util.logging.Logger.getLogger("").getHandlers().length);
        Path file = Files.createTempFile("lock", "");
        try (var channel = java.nio.channels.FileChannel.open(file, StandardOpenOption.WRITE, StandardOpenOption.DELETE_ON_CLOSE)) {
            System.out.println(channel.lock().isValid());
        }"#,
    );
    assert!(same_as_java(&place, &[], &[], b"").ok().starts_with("7 true\n"));
}

#[test]
fn images_and_text_are_drawn_off_screen() {
    let place = Place::new();
    place.main(
        r#"var image = new java.awt.image.BufferedImage(120, 40, java.awt.image.BufferedImage.TYPE_INT_RGB);
        var pen = image.createGraphics();
        pen.setFont(new java.awt.Font("SansSerif", 0, 20));
        pen.drawString("skep", 5, 25);
        var png = new ByteArrayOutputStream();
        javax.imageio.ImageIO.write(image, "png", png);
        javax.imageio.ImageIO.write(image, "jpg", png);
        System.out.println((Arrays.stream(image.getRGB(0, 0, 120, 40, null, 0, 120)).distinct().count() > 1) + " " + Arrays.hashCode(png.toByteArray()));"#,
    );
    assert!(same_as_java(&place, &[], &[], b"").ok().starts_with("true "));
}

#[test]
fn virtual_threads_and_the_newer_main_methods_run() {
    let place = Place::new();
    place.main(
        r#"var sum = new java.util.concurrent.atomic.AtomicInteger();
        try (var pool = java.util.concurrent.Executors.newVirtualThreadPerTaskExecutor()) {
            for (int i = 0; i < 5000; i++) pool.submit(() -> { Thread.sleep(1); return sum.incrementAndGet(); });
        }
        System.out.print(sum);"#,
    );
    place.write("Brief.java", r#"String word = "short"; void main() { IO.print(word); }"#);
    for way in JDKS.into_iter().filter(|way| way.jdk >= 21) {
        assert_eq!(place.run(way, &[], &["Main.java"]).ok(), "5000");
        if way.jdk == 25 {
            assert_eq!(place.run(way, &[], &["Brief.java"]).is("ok", 0).out, "short");
        }
    }
}

#[test]
fn streams_flow_while_the_guest_runs_and_an_interrupt_runs_its_hooks() {
    let place = Place::new();
    place.main(
        r#"Runtime.getRuntime().addShutdownHook(new Thread(() -> System.out.println("hook")));
        for (var lines = new Scanner(System.in); lines.hasNextLine(); ) System.out.println(lines.nextLine().toUpperCase());"#,
    );
    for way in BOTH {
        let mut command = place.command(way, "run", &[]);
        let mut child =
            command.arg("Main.java").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (mut input, mut output) =
            (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()));
        let mut heard = String::new();
        for word in ["one", "two"] {
            writeln!(input, "{word}").unwrap();
            output.read_line(&mut heard).unwrap();
        }
        place.tool("kill", &["-TERM", &child.id().to_string()]);
        output.read_to_string(&mut heard).unwrap();
        assert_eq!((heard.as_str(), child.wait().unwrap().code()), ("ONE\nTWO\nhook\n", Some(143)));
    }
}

#[test]
fn large_streams_arrive_whole_and_in_order() {
    let place = Place::new();
    place.main(r#"System.in.transferTo(System.out); for (int i = 0; i < 500; i++) (i % 2 == 0 ? System.out : System.err).println(i);"#);
    let input: String = (0..400_000).map(|line| format!("{line}\n")).collect();
    place.write("input", &input);
    for way in BOTH {
        let both = std::fs::File::create(place.at("both")).unwrap();
        let mut command = place.command(way, "run", &[]);
        command.arg("Main.java").stdin(std::fs::File::open(place.at("input")).unwrap());
        assert!(command.stdout(both.try_clone().unwrap()).stderr(both).status().unwrap().success());
        assert!(
            place.read("both")
                == input.clone() + &(0..500).map(|line| format!("{line}\n")).collect::<String>()
        );
    }
}

#[test]
fn the_report_says_why_a_jvm_did_not_start() {
    let place = Place::new();
    let ran = place.class("").run(COLD, &["--jvm-option=-XX:+NoSuchFlag"], &["Main.class"]);
    let message = ran.is("error", 125).report["message"].as_str().unwrap();
    assert!(
        message.starts_with("the JVM did not start\n") && message.contains("NoSuchFlag"),
        "{message}"
    );
}
