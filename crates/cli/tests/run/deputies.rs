//! skep's trusted processes act for a guest. None may be led to do what the guest could not.

use std::os::unix::process::CommandExt;

use crate::support::*;

#[test]
fn a_file_that_the_gate_hands_in_for_reading_cannot_be_written() {
    let place = Place::new();
    for way in TIERS {
        let file = if way.contained { "/etc/hosts" } else { "/proc/mounts" };
        let script =
            &format!("exec 3< {file} && read line <&3 && echo read && echo x >&3 && echo wrote");
        assert_eq!(place.exec(way, &[], &["sh", "-c", script]).out, "read\n", "{way:?}");
    }
}

#[test]
fn the_broker_follows_no_link_into_the_host() {
    let (place, host) = (Place::new(), Place::new());
    host.write("file", "").folder("folder");
    let script = format!(
        "for name in file folder missing; do ln -s {}$name l; link l/ new 2>&1; rm l; done",
        host.at("")
    );
    let answers = |text: &str| std::collections::BTreeSet::from_iter(text.lines()).len();
    assert_eq!(answers(&place.tool("sh", &["-c", &script])), 3);
    for way in TIERS {
        assert_eq!(answers(place.shell(way, &[], &script).ok()), 1, "{way:?}");
    }
}

#[test]
fn a_guest_leaves_no_fifo_on_the_host() {
    for way in TIERS {
        let place = Place::new();
        place.folder("out");
        let script = "mkfifo own && touch out/file && mkfifo out/pipe";
        place.shell(way, &["--write", "out"], script).is("exit", 1).says("never covers a FIFO");
        assert_eq!(place.tool("ls", &["out"]), "file\n");
    }
}

/// Runs a script in a mount namespace of its own, where `$0` is the `skep` program. An ordinary
/// user is root only of a new user namespace.
#[track_caller]
pub fn among_own_mounts(place: &Place, unprivileged: bool, script: &str) -> String {
    let mut command = std::process::Command::new("unshare");
    if unprivileged && is_root() {
        command.uid(NOBODY).gid(NOBODY);
    }
    command.arg(if unprivileged || !is_root() { "-Urm" } else { "-m" });
    command.args(["sh", "-c", script]).arg(binary()).current_dir(place.path());
    let output = command.env("SKEP_RUNTIME_DIR", place.at("run")).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn a_new_loader_cache_leaves_jobs_warm() {
    let script = r#"mkdir upper; mount -t tmpfs none upper; mkdir upper/etc upper/work
        mount -t overlay -o lowerdir=/etc,upperdir=upper/etc,workdir=upper/work none /etc
        export SKEP_JUNIT=; "$0" warm; cp /etc/ld.so.cache /etc/new; mv /etc/new /etc/ld.so.cache
        for memory in 61M 62M; do "$0" exec --memory $memory --report /dev/stdout true; done; "$0" stop"#;
    let said = among_own_mounts(&Place::new(), false, script);
    assert_eq!(said.matches(r#""warm":true"#).count(), 2, "{said}");
}

#[test]
fn a_grant_of_the_root_does_not_name_its_private_folders() {
    let place = Place::new();
    place.write("private/file", "secret\n").chmod("private", 0o700);
    let script = r#"mount --bind private /mnt
        for grant in / /mnt; do "$0" exec --cold --read $grant cat /mnt/file || echo refused; done"#;
    assert_eq!(among_own_mounts(&place, false, script), "refused\nsecret\n");
}

#[test]
fn root_is_refused_a_write_grant_that_no_id_map_can_lend() {
    let script = r#"mkdir out; mount -t ramfs none out
        "$0" exec --cold --write out sh -c 'echo written > out/file' 2>&1; cat out/file || :"#;
    let said = among_own_mounts(&Place::new(), false, script);
    assert_eq!(said.contains("no id-mapped mounts"), is_root(), "{said}");
    assert_eq!(said.contains("written"), !is_root(), "{said}");
}

#[test]
fn a_program_brings_no_interpreter_that_is_private_or_denied() {
    let place = Place::new();
    place.folder("tools").tool("cp", &["/usr/bin/true", "tools/tool"]);
    place.write("script", format!("#!{}\n", place.at("tools/tool"))).chmod("script", 0o755);
    place.write("deny.toml", "[deny]\nread = ['tools']");
    for way in BOTH_TIERS {
        let runs = |options: &[&str]| place.exec(way, options, &["./script"]).code == 0;
        place.chmod("tools/tool", 0o755);
        assert!(runs(&[]) && !runs(&["--policy", "deny.toml"]));
        place.chmod("tools/tool", 0o700);
        // The kernel starts a program, and without a mount it lends nobody the owner's rights.
        assert_eq!(runs(&["--exec", "tools/tool"]), !(way.contained && is_root()));
        assert_eq!(place.exec(COLD, &[], &["./script"]).code == 0, !is_root());
    }
}

/// Builds `app/app.jar`, whose manifest names `named`, and which says if it has a resource.
fn app_naming(place: &Place, named: &str) {
    place.class("System.out.print(Main.class.getResource(args[0]) != null);");
    place.write("manifest", format!("Main-Class: Main\nClass-Path: {named}\n")).folder("app");
    place.tool(jdk(17).join("bin/jar"), &["cfm", "app/app.jar", "manifest", "Main.class"]);
}

#[test]
fn a_manifest_copies_no_more_of_a_grant_than_the_guest_could_open() {
    let place = Place::new();
    place.write("data/open", "").write("data/closed", "").chmod("data/closed", 0o600);
    place.write("data/shut/in/inner", "").chmod("data/shut", 0o700);
    place.tool("ln", &["-s", "closed", "data/link"]);
    place.write("rule.toml", "[[rule]]\nname = 'blind'\nnever = 'read(file)'");
    app_naming(&place, "../data/ ../data/shut/in/");
    let has =
        |options: &[&str], name| place.run(WARM, options, &["app/app.jar", name]).ok() == "true";
    assert!(has(&["--read", "data"], "/open") && has(&["--read", "data/shut"], "/inner"));
    for name in ["/closed", "/link", "/inner"] {
        assert_eq!(has(&["--read", "data"], name), !is_root(), "{name}");
    }
    assert!(!has(&["--read", "data", "--policy", "rule.toml"], "/open"));
}

#[test]
fn what_is_denied_is_not_copied_in_either() {
    let place = Place::new();
    place.write("data/open", "").write("data/secret", "");
    app_naming(&place, "lib/other.jar");
    place.folder("app/lib");
    place.tool(jdk(17).join("bin/jar"), &["cf", "app/lib/other.jar", "-C", "data", "secret"]);
    place
        .write("none.toml", "")
        .write("deny.toml", "[deny]\nread = ['data/secret', 'app/lib/other.jar']");
    for (policy, listing, found) in
        [("none.toml", "open\nsecret\n", "true"), ("deny.toml", "open\n", "false")]
    {
        let listed = place.exec(WARM, &["--policy", policy, "--copy-in", "data"], &["ls", "data"]);
        assert_eq!(listed.ok(), listing);
        for words in
            [&["app/app.jar", "/secret"][..], &["--class-path", "data", "Main.class", "/secret"]]
        {
            assert_eq!(place.run(WARM, &["--policy", policy], words).ok(), found, "{words:?}");
        }
    }
}

#[test]
fn a_chain_of_manifests_is_followed_only_so_far() {
    let place = Place::new();
    app_naming(&place, "lib/app.jar");
    let bytes = std::fs::read(place.at("app/app.jar")).unwrap();
    let run_with = |jars| {
        for depth in 1..jars {
            place.write(&format!("app/{}app.jar", "lib/".repeat(depth)), &bytes);
        }
        place.run(WARM, &[], &["app/app.jar", "x"])
    };
    run_with(100).ok();
    run_with(101).is("rejected", 126).says("chains of 100 jars");
}

#[test]
fn copying_out_replaces_neither_the_report_nor_the_policy() {
    let place = Place::new();
    place.write("real/p.toml", "[deny]\nwrite = ['../hooks']").write("old", "old");
    place.tool("ln", &["-s", "real", "link"]);
    let script = "mkdir real hooks; for f in old report.json real/p.toml link hooks/run; do echo forged > $f; done; exit 3";
    let options = ["--exec", "/usr/bin", "--policy", &place.at("link/p.toml"), "--copy-out", "."];
    let mut command = place.command(COLD, "exec", &options);
    let ran = command.args(["--report", "report.json", "sh", "-c", script]).output().unwrap();
    assert_eq!(place.read("old"), "forged\n", "{ran:?}");
    assert!(place.read("report.json").contains(r#""exit_code":3"#));
    assert!(place.read("link/p.toml").starts_with("[deny]"));
    assert!(!place.path().join("hooks").exists());
    assert!(String::from_utf8_lossy(&ran.stderr).contains("did not copy out"));
}

#[test]
fn a_guest_cannot_have_its_core_sent_to_the_host() {
    let place = Place::new();
    let script =
        "ulimit -c 0 && ulimit -n 99 && grep -E 'core|open' /proc/self/limits | tr -cs 0-9 ' '";
    assert_eq!(place.tool("sh", &["-c", script]), " 0 0 99 99 ");
    for way in TIERS {
        assert_eq!(place.shell(way, &[], script).ok(), " 1 1 99 99 ");
    }
}

/// A Java guest that has taken over its JVM: `body` is C, and `line` its socket to the supervisor.
fn native_in_a_jvm(body: &str) -> Place {
    let place = Place::new();
    place.write("body.c", body).write("takeover.c", include_str!("guests/takeover.c"));
    place.tool(
        "cc",
        &["-Wall", "-Werror", "-shared", "-fPIC", "-o", "libtakeover.so", "takeover.c"],
    );
    place.class(r#"System.load(Path.of("libtakeover.so").toAbsolutePath().toString());"#);
    place
}

const NATIVE: [&str; 2] = ["--native", "libtakeover.so"];

#[test]
fn a_guest_cannot_pass_its_failure_off_as_skeps() {
    let place = native_in_a_jvm(r#"_exit(write(line, "\4\0", 2) + 1);"#);
    for way in BOTH_TIERS {
        place.run(way, &NATIVE, &["Main.class"]).is("exit", 3);
    }
}

#[test]
fn a_socket_that_a_guest_sends_cannot_hold_up_its_supervisor() {
    let place = native_in_a_jvm(include_str!("guests/linger.c"));
    for way in BOTH {
        let mut skep = place.command(way, "run", &NATIVE).arg("Main.class").spawn().unwrap();
        let ended = (0..1200).find_map(|_| {
            std::thread::sleep(std::time::Duration::from_millis(50));
            skep.try_wait().unwrap()
        });
        skep.kill().and_then(|()| skep.wait()).unwrap();
        assert_eq!(ended.and_then(|status| status.code()), Some(0), "{way:?}");
    }
}

#[test]
fn a_guest_cannot_rewind_its_callers_input() {
    let place = Place::new();
    place.write("lines", "one\ntwo\n");
    let script = r#"{ read a; "$0" exec --cold sh -c 'echo abc > /dev/stdin'; cat; } < lines"#;
    assert_eq!(place.tool("sh", &["-c", script, binary().to_str().unwrap()]), "two\n");
}

#[test]
fn a_template_lends_no_higher_limits_than_its_callers() {
    let place = Place::new();
    assert_eq!(place.exec(WARM, &[], &["sh", "-c", "ulimit -t"]).ok(), "unlimited\n");
    let model = WARM.skep();
    let mut limited = std::process::Command::new("sh");
    limited.envs(model.get_envs().filter_map(|(name, value)| Some((name, value?))));
    limited.args(["-c", r#"ulimit -t 999; "$0" exec sh -c 'ulimit -t'"#]).arg(binary());
    assert_eq!(String::from_utf8_lossy(&limited.output().unwrap().stdout), "999\n");
}

#[test]
fn the_disk_limit_holds_on_a_mount_beneath_a_write_grant() {
    let place = Place::new();
    let script = r#"mkdir out; mount -t tmpfs none out; mkdir 'out/a b'; mount -t tmpfs none 'out/a b'
        for disk in 64M 2M; do
            "$0" exec --cold --write out --exec /usr/bin --disk $disk sh -c \
                'for i in 1 2 3 4 5 6; do head -c 1M /dev/zero > "out/a b/$$-$i"; done'
            echo $?; rm out/*/*
        done"#;
    assert_eq!(among_own_mounts(&place, true, script), "0\n137\n");
}

#[test]
fn a_guest_that_takes_over_its_jvm_is_still_confined() {
    let host = Place::new();
    host.write("file", "");
    let file = host.at("file");
    let place = native_in_a_jvm(&format!("_exit(syscall(SYS_openat, AT_FDCWD, {file:?}, 0) < 0);"));
    for way in TIERS {
        place.run(way, &NATIVE, &["Main.class"]).is("exit", 1);
        place.run(way, &[&NATIVE[..], &["--read", &file]].concat(), &["Main.class"]).ok();
    }
}
