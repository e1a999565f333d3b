//! Runs `skep` in a folder of files.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

/// A folder of files in which to run `skep`.
pub struct Folder(tempfile::TempDir);

#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Folder {
    pub fn with(files: &[(&str, &str)]) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        files.iter().for_each(|(name, text)| folder.write(name, text));
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, text: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), text).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    /// `skep` with these words as its arguments.
    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_skep"));
        command.env("TZ", "UTC").args(line.split_whitespace()).current_dir(self.0.path());
        command
    }

    pub fn skep(&self, line: &str) -> Ran {
        run(&mut self.command(line))
    }

    pub fn append(&self, name: &str, text: &str) {
        self.open_to_append(name).write_all(text.as_bytes()).unwrap();
    }

    /// Starts `skep`, which adds what it prints to the files `out` and `err`.
    pub fn start(&self, line: &str) -> Running {
        let mut command = self.command(line);
        command
            .stdin(Stdio::piped())
            .stdout(self.open_to_append("out"))
            .stderr(self.open_to_append("err"));
        Running(command.spawn().unwrap())
    }

    /// Waits until a file has this text in it.
    #[track_caller]
    pub fn expect(&self, name: &str, text: &str) {
        let (start, read) = (Instant::now(), || std::fs::read(self.path(name)).unwrap_or_default());
        while !String::from_utf8_lossy(&read()).contains(text) {
            assert!(
                start.elapsed().as_secs() < 60,
                "no {text:?} in {name}\n{}{}",
                self.read("out"),
                self.read("err")
            );
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    fn open_to_append(&self, name: &str) -> File {
        File::options().append(true).create(true).open(self.path(name)).unwrap()
    }

    /// `skep monitor` on the files `sig`, `formula` and `log`.
    pub fn monitor(&self, options: &str) -> Ran {
        self.skep(&format!("monitor --sig sig --formula formula --log log {options}"))
    }
}

pub fn run(command: &mut Command) -> Ran {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ran {
        code: output.status.code().unwrap(),
        stdout: text(output.stdout),
        stderr: text(output.stderr),
    }
}

pub fn case(signature: &str, formula: &str, log: &str) -> Folder {
    Folder::with(&[("sig", signature), ("formula", formula), ("log", log)])
}

/// Where `tools/setup/monitor.sh` unpacks the programs that write logs.
pub fn log_writers() -> PathBuf {
    PathBuf::from(std::env::var_os("SKEP_TOOLS").unwrap_or("/opt/skep".into())).join("log-writers")
}

/// It is killed when it is dropped.
pub struct Running(Child);

impl Running {
    pub fn send(&self, text: &str) {
        self.0.stdin.as_ref().unwrap().write_all(text.as_bytes()).unwrap();
    }

    pub fn has_ended(&mut self) -> bool {
        self.0.try_wait().unwrap().is_some()
    }

    /// Closes its input, and returns its exit code.
    pub fn wait(mut self) -> i32 {
        self.0.wait().unwrap().code().unwrap()
    }

    /// Sends Ctrl-C, and returns its exit code.
    pub fn interrupt(mut self) -> i32 {
        let _input = self.0.stdin.take();
        kill_process(Pid::from_child(&self.0), Signal::INT).unwrap();
        self.wait()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
