//! From inside, a cell is a small ordinary Linux machine.

use std::os::unix::net::UnixListener;

use crate::denials;
use crate::support::{BOTH, COLD, CONTAINED, Place, USERS, WARM, Way};

const NOBODY: Way = Way { unprivileged: true, ..COLD };

fn python(place: &Place, way: Way, options: &[&str], program: &str) -> crate::Ran {
    place.exec(way, options, &["/usr/bin/python3", "-c", program])
}

#[test]
fn the_guest_has_a_user_a_home_and_a_path() {
    let place = Place::new();
    let script = "whoami; id -gn; echo kept > ~/.note; cat $HOME/.note; ls -A; wc -l < /etc/passwd; echo $PATH";
    for way in USERS.into_iter().chain([CONTAINED[1], CONTAINED[3]]) {
        for grants in [&[][..], &["--read", "/etc"]] {
            let ran = place.shell(way, grants, script);
            let expected = "guest\nguest\nkept\n3\n/usr/local/bin:/usr/bin:/bin\n";
            assert_eq!((ran.ok(), &*ran.err), (expected, ""), "{way:?}");
        }
    }
    let ran = place.exec(COLD, &["--read", "/etc/passwd"], &["cat", "/etc/passwd"]);
    assert_eq!(ran.ok(), std::fs::read_to_string("/etc/passwd").unwrap());
}

#[test]
fn the_home_has_only_those_of_the_callers_dot_files_that_are_granted() {
    let (place, home) = (Place::new(), Place::new());
    home.write(".tool/settings", "set\n").write(".key", "secret\n");
    let run = |options: &[&str]| {
        let mut command = place.command(COLD, "exec", options);
        command.env("HOME", home.path());
        place.job(COLD, command, &["cat", "/skep/home/.tool/settings", "/skep/home/.key"], b"")
    };
    let ran = run(&["--read", &home.at(".tool")]);
    assert_eq!(
        (&*ran.out, denials(&home, &ran)),
        ("set\n", vec!["read $/.key [--read $/.key]".into()])
    );
}

#[test]
fn the_home_names_nothing_of_a_home_that_the_guest_cannot_list() {
    let (place, homes) = (Place::new(), Place::new());
    homes.write("ada/.secret-name", "");
    place.write("policy.toml", format!("[deny]\nread = [{:?}]", homes.at("ada")));
    let list = |options: &[&str]| {
        let mut command = place.command(COLD, "exec", options);
        command.args(["--read", &homes.at("")]).env("HOME", homes.at("ada"));
        place.job(COLD, command, &["ls", "-A", "/skep/home"], b"").ok().to_owned()
    };
    assert!(list(&[]).contains(".secret-name"));
    assert_eq!(list(&["--policy", "policy.toml"]), "");
    homes.chmod("ada", 0o700);
    assert_eq!(list(&[]), "");
}

#[test]
fn proc_describes_the_cell() {
    let place = Place::new();
    let script = "free -m | awk '/Mem:/ { print $2 }'; test -r /proc/cpuinfo && test -f /proc/stat &&
        test $(grep -c ^processor /proc/cpuinfo) = $(nproc) && test $(grep -c '^cpu[0-9]' /proc/stat) = $(nproc) &&
        uptime > /dev/null && echo counted; test -e /proc/1/stat || test -e /proc/cmdline || echo hidden";
    for way in [WARM, NOBODY, CONTAINED[1]] {
        for grants in [&["--memory", "96M"][..], &["--memory", "96M", "--read", "."]] {
            let ran = place.shell(way, grants, script);
            assert_eq!((ran.ok(), &*ran.err), ("96\ncounted\nhidden\n", ""), "{way:?}");
        }
    }
    assert_eq!(
        place
            .shell(COLD, &[], "exec ps -eo user=,comm=")
            .ok()
            .split_whitespace()
            .collect::<Vec<_>>(),
        ["guest", "ps"]
    );
}

#[test]
fn a_process_from_a_spare_cell_starts_with_its_job() {
    let place = Place::new();
    place.class(
        "System.out.print(ProcessHandle.current().info().startInstant().get().getEpochSecond());",
    );
    for way in BOTH {
        let command = place.command(way, "run", &[]);
        std::thread::sleep(std::time::Duration::from_secs(if way.warm { 3 } else { 0 }));
        let now = || std::time::UNIX_EPOCH.elapsed().unwrap().as_secs();
        let before = now();
        let started: u64 = place.job(way, command, &["Main.class"], b"").ok().parse().unwrap();
        // The time of boot is cut to whole seconds, and the time since then to ticks.
        assert!((before - 2..=now()).contains(&started), "{way:?} {before} {started}");
    }
}

#[test]
fn unix_sockets_work_beside_a_grant_and_do_not_reach_into_it() {
    let place = Place::new();
    place.folder("out");
    let _hosts = UnixListener::bind(place.at("out/host")).unwrap();
    place.chmod("out/host", 0o777);
    let program = r#"
import os, socket, struct
def attempt(call, name):
    try: call(socket.socket(socket.AF_UNIX), name); return "reached"
    except OSError as error: return type(error).__name__
for name in "/tmp/s", "here", "\0abstract":
    server = socket.create_server(name, family=socket.AF_UNIX)
    client = socket.socket(socket.AF_UNIX); client.connect(name); client.send(b"x")
    end = server.accept()[0]
    user = struct.unpack("3i", end.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[1]
    assert (end.recv(1), os.fsdecode(server.getsockname()), user) == (b"x", name, os.getuid())
server = socket.create_server(("127.0.0.1", 0)); socket.create_connection(server.getsockname())
os.symlink("out/host", "link")
print([attempt(socket.socket.connect, name) for name in ("out/host", "link")], attempt(socket.socket.bind, "out/new"))
"#;
    for way in USERS {
        let ran = python(&place, way, &["--write", "out"], program);
        assert_eq!(ran.ok(), "['PermissionError', 'PermissionError'] PermissionError\n", "{way:?}");
        ran.says("never covers a FIFO, socket or device");
    }
    let outside = place.tool(
        "/usr/bin/python3",
        &["-c", &program.replace("/tmp/s", "s").replace("abstract", &place.at(""))],
    );
    assert_eq!(outside, "['reached', 'reached'] reached\n");
}

#[test]
fn a_connection_that_waits_can_be_interrupted_and_does_not_outlast_its_job() {
    let place = Place::new();
    let program = "
import signal, socket
server = socket.create_server(('127.0.0.1', 0), backlog=0)
first = socket.create_connection(server.getsockname())
signal.signal(signal.SIGALRM, signal.default_int_handler); signal.setitimer(0, 0.2)
try: socket.socket().connect(server.getsockname())
except KeyboardInterrupt: print('interrupted', flush=True)
signal.signal(signal.SIGALRM, signal.SIG_DFL); signal.setitimer(0, 0.2)
socket.socket().connect(server.getsockname())";
    place.folder("out");
    let ran = python(&place, COLD, &["--write", "out"], program);
    assert_eq!((&*ran.out, &ran.report["signal"]), ("interrupted\n", &14.into()), "{ran:#?}");
}

#[test]
fn a_cell_has_terminals_of_its_own_and_cannot_type_into_one() {
    let place = Place::new();
    let program = "
import fcntl, os, pty, termios
near, far = pty.openpty()
os.write(near, b'line\\n')
print(os.ttyname(far), os.read(far, 9), sorted(os.listdir('/dev/pts')), 'null' in os.listdir('/dev'))
try: fcntl.ioctl(far, termios.TIOCSTI, b'x')
except OSError as error: print(error.strerror)";
    for way in [WARM, NOBODY] {
        for grants in [&[][..], &["--read", "."]] {
            let expected =
                "/dev/pts/0 b'line\\n' ['0', 'ptmx'] True\nInappropriate ioctl for device\n";
            assert_eq!(python(&place, way, grants, program).ok(), expected);
        }
        assert_eq!(place.shell(way, &[], "script -qc tty /dev/null").ok(), "/dev/pts/0\r\n");
    }
}

#[test]
fn dev_fd_opens_a_file_that_has_been_removed() {
    let place = Place::new();
    let script =
        "echo kept > a; exec 3< a; rm a; cat /dev/fd/3; cat /dev/stdin <<< $(seq 30000) | wc -w";
    for way in [COLD, NOBODY, CONTAINED[1]] {
        let ran = place.exec(way, &["--exec", "/usr/bin"], &["bash", "-c", script]);
        assert_eq!(ran.ok(), "kept\n30000\n", "{way:?}");
    }
}

#[test]
fn a_program_built_with_address_sanitizer_runs() {
    let place = Place::new();
    place.write("main.c", "#include <stdlib.h>\nint main(int n, char **a) { return n > 1 && ((char *) malloc(1))[n]; }");
    place.tool("gcc", &["-fsanitize=address", "main.c", "-o", "main"]);
    for way in BOTH {
        place.exec(way, &[], &["./main"]).ok();
    }
    place.exec(COLD, &[], &["./main", "fault"]).is("exit", 1).says("heap-buffer-overflow");
}

#[test]
fn a_programs_stack_can_be_set() {
    let place = Place::new();
    place.write("deep.c", "int f(int n) { volatile char b[100] = {0}; return n ? f(n - 1) + b[0] : 0; }\nint main(void) { return f(300000); }");
    place.tool("cc", &["deep.c", "-o", "deep"]);
    for way in BOTH {
        place.exec(way, &[], &["--stack", "8M", "./deep"]).is("signal", 139);
        place.exec(way, &[], &["--stack", "64M", "./deep"]).ok();
    }
}

#[test]
fn git_reads_a_repository_under_a_read_grant() {
    let place = Place::new();
    place.tool("sh", &["-c", "git init -q; git -c user.name=a -c user.email=a@b.invalid commit -q --allow-empty -m first"]);
    for way in [COLD, NOBODY] {
        let ran = place.exec(way, &["--read", "."], &["git", "log", "--format=%s"]);
        assert_eq!((ran.ok(), &*ran.err), ("first\n", ""));
    }
}

#[test]
fn git_neither_commits_nor_deletes_what_is_denied() {
    const GIT: &str = "/usr/bin/git -c user.name=a -c user.email=a@b.invalid -c gc.auto=0 -c maintenance.auto=false -C repo";
    for way in [WARM, COLD, CONTAINED[1]] {
        let place = Place::new();
        place.write("repo/a", "1").write("repo/.env", "key").write("repo/keys/one", "key");
        place.tool("sh", &["-ec", &format!("{GIT} init -q; {GIT} add .; {GIT} commit -qm first")]);
        place.write("repo/a", "changed").write(
            "policy.toml",
            "[grants]\nwrite = ['repo']\nexec = ['/usr/lib/git-core']\n[deny]\nread = ['repo/.env', 'repo/keys']",
        );
        let git = GIT.replace("repo", &place.at("repo"));
        let script = format!("{git} status --short && {git} commit -qam second");
        assert_eq!(place.shell(way, &["--policy", "policy.toml"], &script).ok(), " M a\n");
        let committed = place.tool("sh", &["-c", &format!("{GIT} show --name-status --format=")]);
        assert_eq!(committed, "M\ta\n", "{way:?}");
    }
}

#[test]
fn a_library_that_cannot_be_mapped_and_a_program_that_make_cannot_start_are_told() {
    let place = Place::new();
    place.write("lib/x.c", "int f(void) { return 1; }").write("Makefile", "all:\n\t./prog\n");
    place.tool("sh", &["-c", "cc -shared -fPIC lib/x.c -o lib/libx.so; cp /usr/bin/true prog"]);
    for way in [WARM, CONTAINED[1]] {
        let ran =
            python(&place, way, &["--read", "lib"], "import ctypes; ctypes.CDLL('./lib/libx.so')");
        assert_eq!(denials(&place, &ran), ["load $/lib/libx.so [--native $/lib/libx.so]"]);
        let ran = place.exec(way, &["--write", ".", "--exec", "/usr/bin"], &["make"]);
        assert!(denials(&place, &ran).contains(&"exec $/prog [--exec $/prog]".into()), "{ran:#?}");
    }
}

#[test]
fn no_runtime_has_its_own_probes_told() {
    let place = Place::new();
    place.write("a.c", "int main(void) { return 0; }");
    let tools = ["--copy-in", "a.c", "--exec", "/usr/bin:/usr/lib"];
    for (options, words, code) in [
        (&[][..], &["/usr/bin/python3", "-c", "import json, ssl"][..], 0),
        (&[], &["/usr/bin/python3", "-c", "1 / 0"], 1),
        (&[], &["node", "-e", "os.userInfo(); os.cpus()"], 0),
        (&[], &["node", "-e", "throw 1"], 1),
        (&[], &["perl", "-e", "use POSIX; die"], 255),
        (&[], &["ruby", "-e", "require 'json'"], 0),
        (&tools, &["gcc", "-c", "a.c", "-o", "/tmp/a.o"], 0),
        (&tools, &["clang", "-c", "a.c", "-o", "/tmp/a.o"], 0),
    ] {
        for way in BOTH {
            let ran = place.exec(way, options, words);
            assert_eq!((ran.code, denials(&place, &ran)), (code, vec![]), "{words:?} {ran:#?}");
        }
    }
    let caught = "try: open('/etc/fstab')\nexcept OSError: pass";
    assert_eq!(denials(&place, &python(&place, COLD, &[], caught)).len(), 1);
}

#[test]
fn many_denials_beneath_one_folder_are_one() {
    let (place, data) = (Place::new(), Place::new());
    let files: Vec<_> = (0..40).map(|number| format!("set/{}/{number}", number % 3)).collect();
    files.iter().for_each(|file| _ = data.write(file, ""));
    let files: Vec<_> = files.iter().map(|file| data.at(file)).collect();
    let words: Vec<_> = ["cat"].into_iter().chain(files.iter().map(|it| &**it)).collect();
    let ran = place.exec(COLD, &[], &words);
    let told = denials(&data, &ran);
    assert!(told.len() < 10 && told.last().unwrap().starts_with("read $/set"), "{told:?}");
}
