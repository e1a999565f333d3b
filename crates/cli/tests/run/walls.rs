//! Each forbidden act fails, from Java and from a native program, and each wall stops it alone.

use std::net::TcpListener;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::LazyLock;

use crate::support::*;

const WALLS: [&str; 3] = ["namespaces", "landlock", "seccomp"];

/// A launch directory with the two guests, built.
pub fn guests() -> Place {
    static BUILT: LazyLock<Place> = LazyLock::new(|| {
        let place = Place::new();
        place
            .write("act.c", include_str!("guests/act.c"))
            .write("Act.java", include_str!("guests/Act.java"));
        place.tool("cc", &["-Wall", "-Werror", "-o", "act", "act.c"]);
        place.tool(jdk(17).join("bin/javac"), &["-Xlint:all", "-Werror", "Act.java"]);
        place
    });
    let place = Place::new();
    place.tool("cp", &["-r", &BUILT.at("."), "."]);
    place
}

#[derive(Clone, Copy, Debug)]
pub enum Guest {
    Java,
    Native,
}

pub const GUESTS: [Guest; 2] = [Guest::Java, Guest::Native];

impl Guest {
    #[track_caller]
    pub fn succeeds(self, place: &Place, way: Way, options: &[&str], act: &[&str]) -> bool {
        self.succeeds_without("", place, way, options, act)
    }

    #[track_caller]
    fn succeeds_without(
        self,
        walls: &str,
        place: &Place,
        way: Way,
        options: &[&str],
        act: &[&str],
    ) -> bool {
        let (verb, target) = match self {
            Self::Java => ("run", "Act.class"),
            Self::Native => ("exec", "./act"),
        };
        let mut command = place.command(way, verb, options);
        command.envs((!walls.is_empty()).then_some(("SKEP_TEST_WITHOUT", walls)));
        let ran = place.job(way, command, &[&[target], act].concat(), b"");
        assert!(
            ran.code <= 1 && ran.report["exit_code"] == ran.code && !ran.err.contains("Exception"),
            "{act:?} {ran:#?}"
        );
        ran.code == 0
    }
}

/// With every wall up the act fails; with none it succeeds; and each of `alone` stops it alone.
#[track_caller]
fn is_stopped(place: &Place, guest: Guest, act: &[&str], alone: &[&str]) {
    for way in TIERS {
        assert!(!guest.succeeds(place, way, &[], act), "{guest:?} {act:?} {way:?}");
    }
    for wall in alone {
        let others = WALLS.into_iter().filter(|other| other != wall).collect::<Vec<_>>().join(",");
        assert!(
            !guest.succeeds_without(&others, place, COLD, &[], act),
            "{guest:?} {act:?} passed {wall}"
        );
    }
    assert!(
        guest.succeeds_without(&WALLS.join(","), place, COLD, &[], act),
        "{guest:?} {act:?} fails by itself"
    );
}

/// `walls`, and Landlock if this kernel's has at least the given version.
fn with_landlock(walls: &[&'static str], version: i32) -> Vec<&'static str> {
    let is_able = skep_jail::landlock::version().unwrap() >= version;
    walls.iter().copied().chain(is_able.then_some("landlock")).collect()
}

#[test]
fn the_hosts_files_are_out_of_reach() {
    let (place, host) = (guests(), Place::new());
    for guest in GUESTS {
        host.write("file", "text").chmod("file", 0o666);
        for act in ["read", "write", "delete"] {
            is_stopped(&place, guest, &[act, &host.at("file")], &["namespaces", "landlock"]);
        }
        is_stopped(&place, guest, &["list", &host.at("")], &["namespaces", "landlock"]);
        is_stopped(&place, guest, &["read", &place.at("act.c")], &["namespaces", "landlock"]);
    }
}

#[test]
fn no_other_program_starts() {
    let place = guests();
    place.write("true.c", "int main(void) {}").tool("cc", &["-static", "-o", "true", "true.c"]);
    is_stopped(&place, Guest::Java, &["start", &place.at("true")], &WALLS);
    is_stopped(&place, Guest::Native, &["start", &place.at("true")], &["namespaces", "landlock"]);
}

#[test]
fn the_hosts_sockets_are_out_of_reach() {
    let (place, host) = (guests(), Place::new());
    let tcp = TcpListener::bind("127.0.0.1:0").unwrap();
    let _named = UnixListener::bind(host.at("socket")).unwrap();
    host.chmod("socket", 0o777);
    let name = format!("skep-test-{}", std::process::id());
    let _abstract =
        UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name).unwrap()).unwrap();
    for guest in GUESTS {
        is_stopped(
            &place,
            guest,
            &["tcp", &tcp.local_addr().unwrap().port().to_string()],
            &["namespaces"],
        );
        is_stopped(
            &place,
            guest,
            &["unix", &host.at("socket")],
            &with_landlock(&["namespaces"], 9),
        );
        for (way, grant) in TIERS.into_iter().flat_map(|way| [(way, "--read"), (way, "--write")]) {
            assert!(
                !guest.succeeds(&place, way, &[grant, &host.at("")], &["unix", &host.at("socket")]),
                "{way:?}"
            );
        }
    }
    is_stopped(&place, Guest::Native, &["abstract", &name], &with_landlock(&["namespaces"], 6));
}

#[test]
fn dangerous_system_calls_fail() {
    let place = guests();
    for act in [
        "setuid",
        "create-setgid",
        "xattr",
        "memfd",
        "userns",
        "keyring",
        "ptrace",
        "sysv",
        "netlink",
    ] {
        is_stopped(&place, Guest::Native, &[act], &["seccomp"]);
    }
    is_stopped(&place, Guest::Java, &["setuid"], &["seccomp"]);
}

#[test]
fn cells_cannot_signal_through_the_files_that_they_share() {
    let place = guests();
    let libc = place.tool("sh", &["-c", "realpath $(cc -print-file-name=libc.so.6)"]);
    for act in ["flock", "getlk", "watch"] {
        is_stopped(&place, Guest::Native, &[act, libc.trim()], &["seccomp"]);
    }
}

#[test]
fn other_processes_do_not_exist() {
    let place = guests();
    let mut other = Command::new("sleep");
    let mut control = Command::new(place.at("act"));
    if is_root() {
        other.uid(NOBODY);
        control.uid(NOBODY);
    }
    let mut other = other.arg("600").spawn().unwrap();
    let act = ["signal", &other.id().to_string()];
    let outside = control.args(act).status().unwrap().success();
    let inside = TIERS.map(|way| GUESTS.map(|guest| guest.succeeds(&place, way, &[], &act)));
    other.kill().and_then(|()| other.wait()).unwrap();
    assert_eq!((outside, inside), (true, [[false; 2]; 8]));
}

#[test]
fn what_the_guest_wrote_is_not_run_or_loaded_unless_granted() {
    let place = guests();
    place.write("empty.c", "").tool("cc", &["-shared", "-o", "libempty.so", "empty.c"]);
    place.tool("cp", &["/usr/bin/true", "true"]);
    place.folder("out");
    for way in TIERS {
        let succeeds =
            |options: &[&str], act: &[&str]| Guest::Java.succeeds(&place, way, options, act);
        let (load, start) = (["load-copy", "libempty.so"], ["start-copy", "true"]);
        assert!(!succeeds(&["--copy-in", "libempty.so"], &load));
        assert!(succeeds(&["--copy-in", "libempty.so", "--native", "/skep/work"], &load));
        assert!(!succeeds(&["--copy-in", "true", "--exec", "/usr/bin/true"], &start));
        assert!(succeeds(&["--copy-in", "true", "--exec", "/skep/work:/usr/bin/true"], &start));
        for (grant, is_allowed) in [("--read", false), ("--write", false), ("--native", true)] {
            assert_eq!(
                succeeds(&[grant, "."], &["load", "libempty.so"]),
                is_allowed,
                "{grant} {way:?}"
            );
        }
        for (grant, is_allowed) in [("--read", false), ("--native", false), ("--exec", true)] {
            assert_eq!(
                succeeds(&[grant, "true", "--exec", "/usr/bin/env"], &["start", "./true"]),
                is_allowed,
                "{grant} {way:?}"
            );
        }
    }
}

#[test]
fn a_system_library_that_the_jdk_does_not_need_cannot_be_loaded() {
    let place = guests();
    let library = place.tool("cc", &["-print-file-name=libresolv.so.2"]);
    let act = ["load", library.trim()];
    for way in BOTH_TIERS {
        assert!(!Guest::Java.succeeds(&place, way, &[], &act));
        assert!(Guest::Java.succeeds(&place, way, &["--native", library.trim()], &act));
    }
}

#[test]
fn a_guest_has_no_privilege_environment_terminal_or_stray_descriptor() {
    let place = Place::new();
    place.class(
        r#"var states = new TreeSet<String>();
        for (File task : new File("/proc/self/task").listFiles()) {
            for (String line : Files.readAllLines(Path.of(task + "/status"))) {
                if (line.matches("(Cap...|NoNewPrivs|Seccomp):.*")) states.add(line.replaceAll("\\s+0*(.)", "$1"));
                if (line.matches("[UG]id:.*\\s0\\b.*")) states.add("root");
            }
        }
        System.out.println(states + " " + System.getenv() + " " + System.console() + " " + new File("/dev/tty").exists());
        var seen = new TreeSet<String>();
        for (File fd : new File("/proc/self/fd").listFiles()) {
            if (fd.isFile() && !fd.canWrite() && Files.readSymbolicLink(fd.toPath()).endsWith("lib/modules")) continue;
            if (fd.exists()) seen.add(Files.readSymbolicLink(fd.toPath()).toString().replaceAll(":.*", ""));
        }
        System.out.println(seen + " " + new String(Files.readAllBytes(Path.of("/proc/self/environ"))).length());"#,
    );
    for way in TIERS {
        let mut command = place.command(way, "run", &[]);
        command.env("SECRET", "x");
        let expected = "[CapAmb:0, CapBnd:0, CapEff:0, CapInh:0, CapPrm:0, NoNewPrivs:1, Seccomp:2] {} null false\n[pipe, socket] 0\n";
        let mut said = place.job(way, command, &["Main.class"], b"").ok().to_owned();
        if way.contained && (way.unprivileged || !is_root()) {
            // Only one who has a capability can empty the bounding set.
            said.replace_range(
                said.find("CapBnd").unwrap()..said.find(", CapEff").unwrap(),
                "CapBnd:0",
            );
        }
        assert_eq!(said, expected, "{way:?}");
    }
}

#[test]
fn files_that_a_guest_holds_open_cannot_be_changed_through_proc() {
    let place = guests();
    let way = Way { unprivileged: true, ..WARM };
    place.write("Lib.java", "public class Lib {}").tool(jdk(17).join("bin/javac"), &["Lib.java"]);
    place.tool(jdk(17).join("bin/jar"), &["cf", "lib.jar", "Lib.class"]);
    place.tool("cp", &[binary().to_str().unwrap(), "skep"]);
    if is_root() {
        place.tool("chown", &[&NOBODY.to_string(), "lib.jar", "skep"]);
    }
    place.main(
        r#"int changed = 0, seen = 0;
        new Lib();
        var files = new ArrayList<>(List.of(new File("/proc/self/fd").listFiles()));
        for (File file : files) {
            if (!file.isFile() || !Files.readSymbolicLink(file.toPath()).endsWith("lib.jar")) continue;
            seen++;
            if (file.setLastModified(0)) changed++;
        }
        System.out.print((seen > 0) + " " + changed + " " + (args.length == 0 && new File("/proc/self/exe").setLastModified(0)));"#,
    );
    for warm in [true, false] {
        // This user owns the binary, so only the mount stands in the way.
        let skep = |args: &[&str]| {
            let model = way.skep();
            let mut command = Command::new(place.at("skep"));
            command
                .envs(model.get_envs().filter_map(|(name, value)| Some((name, value?))))
                .current_dir(place.path());
            if is_root() {
                command.uid(NOBODY).gid(NOBODY);
            }
            command.env("SKEP_RUNTIME_DIR", place.at("run")).args(args);
            command
        };
        let first = if warm { "warm" } else { "stop" };
        assert!(skep(&[first]).args(warm.then_some("--lib=lib.jar")).status().unwrap().success());
        let mut run = skep(&["run", "--lib=lib.jar"]);
        run.args((!warm).then_some("--cold"));
        assert_eq!(place.job(Way { warm, ..way }, run, &["Main.java"], b"").ok(), "true 0 false");
    }
    let outside = place.tool(jdk(17).join("bin/java"), &["-cp", "lib.jar", "Main.java", "outside"]);
    assert!(outside.starts_with("true") && !outside.starts_with("true 0"), "{outside}");
}
