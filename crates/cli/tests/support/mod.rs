//! What the end-to-end tests share: the binary, the JDKs, and running a job both warm and cold.
//!
//! Tests share templates, which `tools/test.sh` stops at the end.

#![allow(dead_code)]

use std::ffi::OsStr;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use serde_json::Value;

/// The ordinary user whom tests become when they run as root.
pub const NOBODY: u32 = 65534;
/// Leads an ordinary user to the systemd that delegates cgroups.
const SESSION: &str = "XDG_RUNTIME_DIR";

/// One way of starting a job. Behaviour must be the same in all.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Way {
    pub warm: bool,
    pub jdk: u16,
    /// Run as an ordinary user with no session, and so with no cgroup.
    pub unprivileged: bool,
    /// Under `--isolation landlock`, with only what a container allows.
    pub contained: bool,
}

pub const WARM: Way = Way { warm: true, jdk: 17, unprivileged: false, contained: false };
pub const COLD: Way = Way { warm: false, ..WARM };
pub const BOTH: [Way; 2] = [WARM, COLD];
/// Warm and cold, for both kinds of user.
pub const USERS: [Way; 4] =
    [WARM, COLD, Way { unprivileged: true, ..WARM }, Way { unprivileged: true, ..COLD }];
/// The same, as in a container.
pub const CONTAINED: [Way; 4] = [
    Way { contained: true, ..USERS[0] },
    Way { contained: true, ..USERS[1] },
    Way { contained: true, ..USERS[2] },
    Way { contained: true, ..USERS[3] },
];
/// Each of [`USERS`] and [`CONTAINED`].
pub const TIERS: [Way; 8] = [
    USERS[0],
    USERS[1],
    USERS[2],
    USERS[3],
    CONTAINED[0],
    CONTAINED[1],
    CONTAINED[2],
    CONTAINED[3],
];
/// Warm and cold, in each tier.
pub const BOTH_TIERS: [Way; 4] = [WARM, COLD, CONTAINED[0], CONTAINED[1]];
/// Warm and cold, on each JDK.
pub const JDKS: [Way; 6] = [
    WARM,
    COLD,
    Way { jdk: 21, ..WARM },
    Way { jdk: 21, ..COLD },
    Way { jdk: 25, ..WARM },
    Way { jdk: 25, ..COLD },
];

/// A launch directory that any user can enter.
pub struct Place(tempfile::TempDir);

#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub out: String,
    pub err: String,
    pub report: Value,
}

/// The program to test in place of the one that was built with the tests.
pub fn release_build() -> Option<PathBuf> {
    std::env::var_os("SKEP_TEST_RELEASE").map(PathBuf::from)
}

/// Holds the runtime folders, and a copy of the binary that an ordinary user can reach.
pub fn shared_folder() -> &'static Path {
    static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
        let built = release_build().unwrap_or(env!("CARGO_BIN_EXE_skep").into());
        let mut key = DefaultHasher::new();
        built.hash(&mut key);
        let folder = std::env::temp_dir().join(format!("skep-tests-{:x}", key.finish()));
        fs::create_dir_all(&folder).unwrap();
        fs::set_permissions(&folder, fs::Permissions::from_mode(0o1777)).unwrap();
        let lock = fs::File::create(folder.join("lock")).unwrap();
        lock.lock().unwrap();
        let modified = |path: &Path| path.metadata().and_then(|status| status.modified()).ok();
        if modified(&folder.join("skep")) < modified(&built) {
            // A child process makes the copy: one that another test forks could hold ours open.
            let copied = Command::new("cp")
                .arg("--remove-destination")
                .args([built, folder.join("skep")])
                .status();
            assert!(copied.unwrap().success());
        }
        folder
    });
    &FOLDER
}

pub fn binary() -> PathBuf {
    shared_folder().join("skep")
}

/// A program that runs its arguments with a container's filter and capabilities.
pub fn container() -> &'static Path {
    static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| {
        let (place, program) = (Place::new(), shared_folder().join("container"));
        let new = format!("{}.{}", program.display(), std::process::id());
        place.write("container.c", include_str!("container.c"));
        place.tool("cc", &["-Wall", "-Werror", "-o", &new, "container.c"]);
        fs::rename(new, &program).unwrap();
        program
    });
    &PROGRAM
}

pub fn is_root() -> bool {
    std::os::unix::fs::MetadataExt::uid(&fs::metadata("/proc/self").unwrap()) == 0
}

/// Whether the tests' own user can have cgroups.
pub fn has_cgroups() -> bool {
    is_root() || std::env::var_os(SESSION).is_some()
}

/// The home of a JDK that `tools/setup.sh` installed.
pub fn jdk(version: u16) -> PathBuf {
    let tools = std::env::var_os("SKEP_TOOLS").unwrap_or("/opt/skep".into());
    let home = Path::new(&tools).join(format!("jdk-{version}"));
    home.canonicalize().unwrap_or_else(|_| panic!("{home:?} is missing; run tools/setup.sh"))
}

/// Waits for something that happens in the background.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !holds() {
        assert!(Instant::now() < deadline, "never happened: {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

impl Way {
    /// The `skep` command, with nothing of the caller's environment.
    pub fn skep(self) -> Command {
        let is_nobody = self.unprivileged && is_root();
        let user = if self.unprivileged { "nobody" } else { "own" };
        // Each has its own bound on the number of templates.
        let home = shared_folder()
            .join(format!("{user}{}", if self.contained { "-contained" } else { "" }));
        let mut command = Command::new(if self.contained { container().into() } else { binary() });
        command.env_clear();
        if self.contained {
            command
                .arg(binary())
                .env("SKEP_ISOLATION", "landlock")
                .env("SKEP_TEST_WITHOUT", "cgroups");
        }
        command.env("PATH", "/usr/bin:/bin").env("JAVA_HOME", jdk(self.jdk));
        command.env("HOME", &home).env("SKEP_RUNTIME_DIR", home.join("run")).stdin(Stdio::null());
        // Only the tests that need JUnit wait for its templates.
        command.env("SKEP_JUNIT", "");
        if is_nobody {
            command.uid(NOBODY).gid(NOBODY);
        }
        if !self.unprivileged {
            command.envs(std::env::var_os(SESSION).map(|folder| (SESSION, folder)));
        }
        command
    }
}

impl Place {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::set_permissions(folder.path(), fs::Permissions::from_mode(0o777)).unwrap();
        Self(folder)
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// The absolute path of `name`, as text.
    pub fn at(&self, name: &str) -> String {
        self.path().join(name).to_str().unwrap().to_owned()
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        let path = self.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        self
    }

    /// Makes a folder that any user can write in.
    pub fn folder(&self, name: &str) -> &Self {
        fs::create_dir_all(self.at(name)).unwrap();
        self.chmod(name, 0o777)
    }

    pub fn chmod(&self, name: &str, mode: u32) -> &Self {
        fs::set_permissions(self.at(name), fs::Permissions::from_mode(mode)).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.at(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    /// Writes `Main.java`, whose main method has `args` and this body.
    pub fn main(&self, body: &str) -> &Self {
        let imports =
            "import java.io.*; import java.net.*; import java.nio.file.*; import java.util.*;";
        self.write("Main.java", format!("{imports}\npublic class Main {{ public static void main(String[] args) throws Exception {{\n{body}\n}} }}\n"))
    }

    /// As [`main`](Self::main), and makes `Main.class`, so that no cold job waits for the compiler.
    #[track_caller]
    pub fn class(&self, body: &str) -> &Self {
        self.main(body)
            .tool(jdk(17).join("bin/javac"), &["-J-XX:TieredStopAtLevel=1", "Main.java"]);
        self
    }

    /// Runs a tool of the host's here, which must succeed, and returns what it printed.
    #[track_caller]
    pub fn tool(&self, program: impl AsRef<OsStr>, args: &[&str]) -> String {
        let output = Command::new(program)
            .args(args)
            .current_dir(self.path())
            .env("LC_ALL", "C.UTF-8")
            .output()
            .unwrap();
        assert!(output.status.success(), "{args:?}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    /// `skep VERB`, here and in the given way, ready for the target and its arguments.
    #[track_caller]
    pub fn command(&self, way: Way, verb: &str, options: &[&str]) -> Command {
        if way.warm {
            // `warm` takes what decides a template, which is all but a job's own files and checks.
            let with_value =
                ["--copy-in", "--copy-out", "--class-path", "--main", "--report", "--trace"];
            let is_dropped = |at: usize| {
                with_value.contains(&options[at])
                    || options[at] == "--require-return"
                    || at > 0 && with_value.contains(&options[at - 1])
            };
            let kept = (0..options.len()).filter(|&at| !is_dropped(at)).map(|at| options[at]);
            // If the options are wrong, the job says so.
            way.skep().current_dir(self.path()).arg("warm").args(kept).output().unwrap();
        }
        let mut command = way.skep();
        command
            .current_dir(self.path())
            .arg(verb)
            .args((!way.warm).then_some("--cold"))
            .args(options);
        command
    }

    /// `skep run OPTIONS WORDS`.
    #[track_caller]
    pub fn run(&self, way: Way, options: &[&str], words: &[&str]) -> Ran {
        self.job(way, self.command(way, "run", options), words, b"")
    }

    /// `skep exec OPTIONS WORDS`.
    #[track_caller]
    pub fn exec(&self, way: Way, options: &[&str], words: &[&str]) -> Ran {
        self.job(way, self.command(way, "exec", options), words, b"")
    }

    /// A script, which may start the system's programs.
    #[track_caller]
    pub fn shell(&self, way: Way, options: &[&str], script: &str) -> Ran {
        self.exec(way, &[&["--exec", "/usr/bin"], options].concat(), &["sh", "-c", script])
    }

    /// Runs a command with a report, and checks that a guest which ran did so in the way asked.
    #[track_caller]
    pub fn job(&self, way: Way, mut command: Command, words: &[&str], input: &[u8]) -> Ran {
        let reports = Place::new();
        command.args(["--report", &reports.at("report.json")]).args(words);
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let mut stdin = child.stdin.take().unwrap();
        let Output { status, stdout, stderr } = std::thread::scope(|scope| {
            scope.spawn(move || drop(stdin.write_all(input)));
            child.wait_with_output().unwrap()
        });
        let text = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).into_owned();
        let report = fs::read_to_string(reports.at("report.json"))
            .ok()
            .and_then(|json| serde_json::from_str(&json).ok());
        let ran = Ran {
            code: status.code().unwrap_or(-1),
            out: text(stdout),
            err: text(stderr),
            report: report.unwrap_or_default(),
        };
        if ran.report["enforced"].as_array().is_some_and(|walls| !walls.is_empty()) {
            let starts_programs = command.get_args().take(2).any(|word| word == "exec")
                || command.get_args().any(|word| word == "--exec");
            let is_warm = way.warm && !(way.contained && starts_programs);
            assert_eq!(ran.report["warm"], is_warm, "{way:?} {ran:#?}");
        }
        ran
    }
}

impl Ran {
    /// The output of a job that must have succeeded.
    #[track_caller]
    pub fn ok(&self) -> &str {
        self.is("ok", 0);
        &self.out
    }

    #[track_caller]
    pub fn is(&self, status: &str, code: i32) -> &Self {
        assert_eq!((self.report["status"].as_str(), self.code), (Some(status), code), "{self:#?}");
        self
    }

    #[track_caller]
    pub fn says(&self, text: &str) -> &Self {
        assert!(self.err.contains(text), "{text:?} is not in {self:#?}");
        self
    }
}
