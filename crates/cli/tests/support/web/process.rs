//! A server as a child process, and waiting for what it does.

use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

pub const PATIENCE: Duration = Duration::from_secs(120);

/// A program that listens on loopback, and is ended with this value.
pub struct Server {
    child: Child,
    output: tempfile::NamedTempFile,
    pub address: String,
}

impl Server {
    /// Waits for the port that the program prints after `marker`.
    pub fn start(command: &mut Command, marker: &str) -> Self {
        let output = tempfile::NamedTempFile::new().unwrap();
        let sink = || output.as_file().try_clone().unwrap();
        let child = command.stdin(Stdio::null()).stdout(sink()).stderr(sink()).spawn();
        let child = child.unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
        let mut server = Self { child, output, address: String::new() };
        let port = eventually(|| {
            let log = server.log();
            assert!(server.child.try_wait().unwrap().is_none(), "{log}");
            let rest = log.split_once(marker)?.1;
            Some(rest[..rest.find(|c: char| !c.is_ascii_digit())?].to_owned())
        });
        server.address = format!("127.0.0.1:{port}");
        server
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Waits for it to end.
    pub fn wait(&mut self) -> ExitStatus {
        eventually(|| self.child.try_wait().unwrap())
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(self.output.path()).unwrap()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

#[track_caller]
pub fn eventually<T>(mut attempt: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(done) = attempt() {
            return done;
        }
        assert!(start.elapsed() < PATIENCE, "waited in vain");
        std::thread::sleep(Duration::from_millis(50));
    }
}
