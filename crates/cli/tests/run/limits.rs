//! Each limit ends a guest with its own status, or fails cleanly inside it.
//!
//! Root, and a user with a session, have cgroups. The `unprivileged` ways show the other method.

use crate::support::*;

#[test]
fn wall_time_ends_a_sleeper_and_cpu_time_does_not() {
    let place = Place::new();
    place.class("Thread.sleep(Long.parseLong(args[0]));");
    for way in TIERS {
        let ran = place.run(way, &["--time", "300ms"], &["Main.class", "600000"]);
        assert!(ran.is("time-limit", 124).says("--time").report["wall_ms"].as_f64() >= Some(290.0));
        place.shell(way, &["--cpu", "300ms"], "sleep 0.5").ok();
    }
}

#[test]
fn cpu_time_counts_every_thread_and_process() {
    let place = Place::new();
    place.class("for (int i = 0; i < 3; i++) new Thread(() -> { while (true); }).start(); Thread.sleep(600000);");
    for way in TIERS {
        let ran = place.run(way, &["--cpu", "400ms"], &["Main.class"]);
        assert!(ran.is("cpu-limit", 124).report["cpu_ms"].as_f64() >= Some(400.0));
        place
            .shell(way, &["--cpu", "200ms"], "(while :; do :; done &); sleep 600")
            .is("cpu-limit", 124);
        place
            .shell(
                way,
                &["--cpu", "200ms"],
                "while :; do head -c 1M /dev/zero | sha1sum; done > /dev/null",
            )
            .is("cpu-limit", 124);
    }
}

#[test]
fn cpu_time_counts_children_that_nobody_waits_for() {
    let place = Place::new();
    place.write(
        "unwaited.c",
        "#include <signal.h>\n#include <sys/wait.h>\n#include <time.h>\n#include <unistd.h>
        int main(void) {
            signal(SIGCHLD, SIG_IGN);
            for (int child = 0; child < 400; child++, wait(0)) {
                if (fork()) continue;
                while (clock() < CLOCKS_PER_SEC / 20) {}
                _exit(0);
            }
        }",
    );
    place.tool("cc", &["-o", "unwaited", "unwaited.c"]);
    for way in TIERS.into_iter().filter(|way| !way.warm) {
        place.exec(way, &["--cpu", "200ms"], &["./unwaited"]).is("cpu-limit", 124);
    }
}

#[test]
fn limits_hold_while_nobody_reads_the_output() {
    let place = Place::new();
    let mut command = place.command(COLD, "exec", &["--time", "1s", "--report", "report.json"]);
    let marker = format!("unread-{}", std::process::id());
    let mut skep =
        command.args(["yes", &marker]).stdout(std::process::Stdio::piped()).spawn().unwrap();
    std::io::Read::read_exact(skep.stdout.as_mut().unwrap(), &mut [0]).unwrap();
    eventually("the guest is killed", || {
        !place.tool("ps", &["-eo", "args"]).lines().any(|line| line == format!("yes {marker}"))
    });
    assert_eq!(skep.wait_with_output().unwrap().status.code(), Some(124));
}

#[test]
fn the_heap_follows_the_memory_limit() {
    let place = Place::new();
    place.class(
        r#"var kept = new ArrayList<byte[]>();
        Runnable fill = () -> { for (int i = 0; i < Integer.parseInt(args[1]); i++) kept.add(new byte[1 << 16]); };
        switch (args[0]) {
            case "main" -> fill.run();
            case "other" -> new Thread(fill).start();
            default -> { try { fill.run(); } catch (OutOfMemoryError e) { kept.clear(); System.out.print("caught"); } }
        }"#,
    );
    for way in TIERS {
        let run =
            |args: &[&str]| place.run(way, &["--memory", "64M"], &[&["Main.class"], args].concat());
        let peak = run(&["main", "320"]).is("ok", 0).report["peak_memory_bytes"].as_u64().unwrap();
        assert!((10 << 20..=64 << 20).contains(&peak), "{peak} {way:?}");
        run(&["main", "2000"]).is("memory-limit", 137).says("--memory");
        run(&["other", "2000"]).is("memory-limit", 137);
        assert_eq!(run(&["caught", "2000"]).ok(), "caught");
    }
    place
        .run(COLD, &["--memory", "20M"], &["Main.class"])
        .is("error", 125)
        .says("at least --memory 48M");
    place.run(WARM, &["--memory", "48M"], &["Main.class", "main", "10"]).ok();
    place.run(WARM, &[], &["Main.class", "main", "1000000"]).is("memory-limit", 137);
}

#[test]
fn memory_outside_the_heap_counts() {
    let place = Place::new();
    place.class(
        r#"var field = sun.misc.Unsafe.class.getDeclaredField("theUnsafe");
        field.setAccessible(true);
        var unsafe = (sun.misc.Unsafe) field.get(null);
        for (int i = 0; i < 200; i++) unsafe.setMemory(unsafe.allocateMemory(1 << 20), 1 << 20, (byte) 1);"#,
    );
    let hog = "head -c 200M /dev/zero | tail -n 1 | (sleep 0.3; wc -c)";
    for way in TIERS {
        place.run(way, &["--memory", "64M"], &["Main.class"]).is("memory-limit", 137);
        place.shell(way, &["--memory", "32M"], hog).is("memory-limit", 137);
    }
    place.run(WARM, &[], &["Main.class"]).ok();
    place.shell(WARM, &[], hog).ok();
}

fn peak_megabytes(ran: &Ran) -> f64 {
    ran.is("ok", 0).report["peak_memory_bytes"].as_f64().unwrap() / f64::from(1 << 20)
}

#[test]
fn peak_memory_is_the_same_whatever_a_spare_had_copied() {
    let place = Place::new();
    place.class("byte[] kept = new byte[Integer.parseInt(args[0]) << 20];");
    for way in [WARM, USERS[2]] {
        let peak = |megabytes, pause| {
            let command = place.command(way, "run", &[]);
            std::thread::sleep(std::time::Duration::from_millis(pause));
            peak_megabytes(&place.job(way, command, &["Main.class", megabytes], b""))
        };
        // The kernel may give any one run a huge page or two, and never takes one away.
        let least =
            |megabytes, pause| (0..3).map(|_| peak(megabytes, pause)).fold(f64::MAX, f64::min);
        let (quick, rested) = (least("0", 0), least("0", 500));
        assert!((0.5..6.0).contains(&quick) && (rested - quick).abs() <= 2.5, "{quick} {rested}");
        let added = least("40", 0) - quick;
        assert!((37.0..44.0).contains(&added), "{added} {way:?}");
    }
    let cold = peak_megabytes(&place.run(COLD, &[], &["Main.class", "40"]));
    assert!((38.0..50.0).contains(&cold), "{cold}");
}

#[test]
fn a_small_programs_peak_memory_is_all_of_its_own() {
    let place = Place::new();
    let source = "#include <stdlib.h>\n#include <string.h>\n#include <unistd.h>
        int main(int count, char **args) {
            if (count > 1) { memset(malloc(8 << 20), 1, 8 << 20); sleep(1); }
        }";
    place.write("hold.c", source).tool("gcc", &["-O0", "hold.c", "-o", "hold"]);
    for way in TIERS {
        let peak = |command: &[&str]| peak_megabytes(&place.exec(way, &[], command));
        let (empty, holding) = (peak(&["./hold"]), peak(&["./hold", "some"]));
        assert!(empty > 0.0 && (8.0..16.0).contains(&holding), "{empty} {holding} {way:?}");
    }
}

#[test]
fn peak_memory_leaves_out_the_page_cache() {
    // The folder for temporary files may be in memory.
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let (place, file) = (Place::new(), folder.path().join("file").to_str().unwrap().to_owned());
    place.tool("dd", &["if=/dev/zero", &format!("of={file}"), "bs=1M", "count=60", "conv=fsync"]);
    for way in BOTH {
        place.tool("dd", &[&format!("if={file}"), "iflag=nocache", "count=0"]);
        let peak = peak_megabytes(&place.exec(way, &["--read", &file], &["wc", "-l", &file]));
        assert!(peak < 5.0, "{peak}");
        let held =
            peak_megabytes(&place.shell(way, &[], "head -c 30M /dev/zero | tail -n 1 | wc -c"));
        assert!((27.0..40.0).contains(&held), "{held}");
    }
}

#[test]
fn many_threads_get_no_more_of_the_processors_than_one() {
    let place = Place::new();
    place.write(
        "busy.c",
        "#include <pthread.h>\n#include <stdio.h>\n#include <stdlib.h>\n#include <time.h>\n#include <unistd.h>
        static void *spin(void *unused) { for (;;) {} }
        int main(int count, char **args) {
            pthread_t thread;
            for (int i = atoi(args[1]); i > 0; i--) pthread_create(&thread, 0, spin, 0);
            sleep(2);
            clock_t before = clock();
            sleep(2);
            printf(\"%ld\", (long) (clock() - before));
        }",
    );
    place.tool("cc", &["-pthread", "-o", "busy", "busy.c"]);
    let processor =
        place.tool("awk", &["-F[\t,-]", "/Cpus_allowed_list/ { printf $2 }", "/proc/self/status"]);
    for way in [COLD, USERS[3], CONTAINED[1], CONTAINED[3]] {
        // Both cells have one and the same processor.
        let start = |threads: &str| {
            let mut command = place.command(way, "exec", &[]);
            let mut set = rustix::thread::CpuSet::new();
            set.set(processor.parse().unwrap());
            rustix::thread::sched_setaffinity(None, &set).unwrap();
            command.args(["./busy", threads]).stdout(std::process::Stdio::piped()).spawn().unwrap()
        };
        let [one, many] = ["1", "40"].map(start).map(|job| {
            String::from_utf8(job.wait_with_output().unwrap().stdout)
                .unwrap()
                .parse::<f64>()
                .unwrap()
        });
        assert!(many < one * 8.0, "{one} and {many} microseconds, {way:?}");
    }
}

#[test]
fn the_gates_time_counts_as_the_guests() {
    let place = Place::new();
    place.write(
        "look.c",
        "#include <stdio.h>\n#include <time.h>\n#include <unistd.h>
        int main(void) {
            for (int i = 0; i < 3000; i++) access(\"/no/such/file\", F_OK);
            printf(\"%ld\", (long) clock() / 1000);
        }",
    );
    place.tool("cc", &["-o", "look", "look.c"]);
    let ran = place.exec(COLD, &[], &["./look"]);
    let own: f64 = ran.ok().parse().unwrap();
    assert!(ran.report["cpu_ms"].as_f64().unwrap() > own * 1.3, "{ran:#?}");
}

#[test]
fn the_report_says_how_memory_was_limited() {
    let place = Place::new();
    let mut command = place.command(COLD, "exec", &["--memory", "32M"]);
    command.env("SKEP_TEST_WITHOUT", "cgroups");
    let ran = place.job(COLD, command, &["tail", "/dev/zero"], b"");
    assert!(ran.is("memory-limit", 137).report["enforced"].to_string().contains("memory:polling"));
    if has_cgroups() {
        assert!(
            place.exec(COLD, &[], &["true"]).report["enforced"]
                .to_string()
                .contains("memory:cgroup")
        );
    }
}

#[test]
fn only_the_guests_own_threads_count() {
    let place = Place::new();
    place.class(
        r#"int count = 1;
        try {
            for (; count < 5000; count++) {
                Thread thread = new Thread(() -> { while (true) java.util.concurrent.locks.LockSupport.park(); });
                thread.setDaemon(true);
                thread.start();
            }
        } catch (OutOfMemoryError refused) {
            System.out.print(count);
            if (args.length > 0) throw refused;
        }"#,
    );
    for way in TIERS.into_iter().chain(JDKS) {
        assert_eq!(place.run(way, &["--threads", "5"], &["Main.class"]).ok(), "5", "{way:?}");
    }
    assert_eq!(place.run(WARM, &[], &["Main.class"]).ok(), "512");
    place.run(WARM, &["--threads", "1"], &["Main.class", "throw"]).is("exit", 1);
    for way in TIERS {
        let script = "for i in 1 2 3 4 5; do sleep 600 & echo $i; done";
        assert_eq!(place.shell(way, &["--threads", "4"], script).is("exit", 2).out, "1\n2\n3\n");
    }
}

#[test]
fn the_private_directories_share_the_disk_limit() {
    let place = Place::new();
    let bytes = "head -c 600K /dev/zero > a && head -c 600K /dev/zero > /tmp/b";
    let files = "for i in $(seq 600); do : > /dev/shm/$i; done";
    for (way, script) in TIERS.into_iter().flat_map(|way| [(way, bytes), (way, files)]) {
        let why = if way.contained { "disk limit" } else { "No space left" };
        assert_ne!(place.shell(way, &["--disk", "1M"], script).says(why).code, 0);
        place.shell(way, &["--disk", "4M"], script).ok();
    }
    place.shell(WARM, &[], "head -c 200M /dev/zero > a; head -c 200M /dev/zero > b").is("exit", 1);
    place.write("large", vec![1; 2 << 20]);
    place
        .shell(WARM, &["--disk", "1M", "--copy-in", "large"], "true")
        .is("error", 125)
        .says("--disk");
}

#[test]
fn a_locked_or_deep_folder_counts_for_what_it_holds() {
    let place = Place::new();
    let deep = "mkdir -p $(printf 'd/%.0s' $(seq 200))";
    let locked = |size| {
        format!("mkdir d; for f in 1 2 3; do head -c {size} /dev/zero > d/$f; done; chmod 0 d .")
    };
    for way in [CONTAINED[1], CONTAINED[3]] {
        place.shell(way, &["--disk", "1M"], &locked("1K")).ok();
        place.shell(way, &["--disk", "1M"], &locked("500K")).says("disk limit");
        // Others fill the file system too, though not by this much.
        place.shell(way, &["--disk", "50G"], deep).ok();
    }
}

#[test]
fn the_disk_limit_holds_under_a_write_grant() {
    for way in TIERS {
        let place = Place::new();
        let options = ["--write", ".", "--disk", "4M"];
        place.shell(way, &options, "head -c 3M /dev/zero > fits; rm fits").ok();
        let ran = place.exec(way, &options, &["dd", "if=/dev/zero", "of=one"]);
        ran.is("output-limit", 137).says("disk limit");
        // The keeper counts a file's metadata too, and may end the guest just before the kernel does.
        let size = std::fs::metadata(place.at("one")).unwrap().len();
        assert!((3 << 20..=4 << 20).contains(&size), "{size} {way:?}");
        for script in [
            "for i in $(seq 300); do head -c 1M /dev/zero > $i; done",
            "for i in $(seq 300000); do : > e$i; done",
        ] {
            place.shell(way, &options, script).is("output-limit", 137).says("disk limit");
        }
    }
}

#[test]
fn output_is_cut_at_its_limit() {
    let place = Place::new();
    place.class(r#"for (int i = 0; i < Integer.parseInt(args[0]); i++) { System.out.print("o"); System.err.print("e"); }"#);
    for way in BOTH_TIERS {
        assert_eq!(place.run(way, &["--output", "1000"], &["Main.class", "500"]).ok().len(), 500);
        place.run(way, &["--output", "1000"], &["Main.class", "501"]).is("output-limit", 137);
        assert_eq!(
            place.exec(way, &["--output", "1M"], &["yes"]).is("output-limit", 137).out.len(),
            1 << 20
        );
    }
}

#[test]
fn the_compiler_is_not_held_to_the_guests_limits() {
    let place = Place::new();
    place.main("");
    place
        .run(
            COLD,
            &["--memory", "64M", "--threads", "1", "--disk", "0", "--output", "0"],
            &["Main.java"],
        )
        .ok();
}

#[test]
fn a_killed_program_may_flush_but_cannot_change_its_verdict() {
    use skep_run::{Control, Io, Job, Runner, Status, Target};

    /// Kills the job once it has printed something.
    struct Killer(Control, Vec<u8>);
    impl std::io::Write for Killer {
        fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
            self.0.kill();
            self.1.write(bytes)
        }
        fn flush(&mut self) -> std::io::Result<()> {
            Ok(())
        }
    }

    let script = "trap 'echo flushed; exit 0' INT; echo ready; while :; do :; done";
    let run = |interrupts_first| {
        let mut output = Killer(Control::new().unwrap(), Vec::new());
        let mut job = Job::new(Target::Program("sh".into()));
        job.args = vec!["-c".into(), script.into()];
        (job.control, job.interrupts_first, job.options.cold) =
            (Some(output.0.clone()), interrupts_first, true);
        let report =
            Runner::with_binary(binary()).run(&job, Io::new(&mut output, &mut Vec::new())).report;
        (report.status, String::from_utf8(output.1).unwrap())
    };
    assert_eq!(run(false), (Status::Signal, "ready\n".into()));
    assert_eq!(run(true), (Status::Signal, "ready\nflushed\n".into()));
}
