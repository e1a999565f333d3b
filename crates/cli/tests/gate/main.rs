//! The gate, as users meet it: explanations, events, the network, policy files and learning.

mod broker;
mod builds;
mod events;
mod explain;
mod learn;
mod library;
mod machine;
mod network;
mod policy;
mod races;
mod real;
mod site;
#[path = "../support/mod.rs"]
mod support;

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::sync::mpsc::{self, Receiver};

use support::{Place, Ran, Way};

/// A folder with `Act.class` and the program `race`.
fn guests() -> &'static str {
    static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
        let sources = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/gate/guests");
        let folder = support::shared_folder().join(format!("gate-guests-{}", std::process::id()));
        let build = |command: &mut Command| {
            assert!(command.current_dir(&sources).status().unwrap().success())
        };
        let javac = support::jdk(17).join("bin/javac");
        build(Command::new(javac).args(["-Xlint:all", "-Werror", "Act.java", "-d"]).arg(&folder));
        build(
            Command::new("cc")
                .args(["-Wall", "-Werror", "-pthread", "race.c", "-o"])
                .arg(folder.join("race")),
        );
        folder
    });
    FOLDER.to_str().unwrap()
}

/// Runs `Act` on the words of `acts`.
#[track_caller]
fn act(place: &Place, way: Way, options: &[&str], acts: &str) -> Ran {
    let words: Vec<_> = ["Act"].into_iter().chain(acts.split_whitespace()).collect();
    place.run(way, &[options, &["--class-path", guests()]].concat(), &words)
}

/// Each denial as `action target [grant]`, with `$` for the place's path.
fn denials(place: &Place, ran: &Ran) -> Vec<String> {
    let spell = |denial: &serde_json::Value| {
        let text = |key: &str| {
            denial[key].as_str().unwrap_or_default().replace(place.path().to_str().unwrap(), "$")
        };
        format!("{} {} [{}]", text("action"), text("target"), text("grant"))
    };
    ran.report["denials"]
        .as_array()
        .unwrap_or_else(|| panic!("{ran:#?}"))
        .iter()
        .map(spell)
        .collect()
}

fn lines(ran: &Ran) -> Vec<&str> {
    ran.ok().lines().collect()
}

/// A server that answers `pong` once a client has finished sending, and tells how much each sent.
fn server(address: &str) -> (SocketAddr, Receiver<usize>) {
    let listener = TcpListener::bind(address).unwrap();
    let (address, (sender, received)) = (listener.local_addr().unwrap(), mpsc::channel());
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let mut bytes = Vec::new();
            let _ = client.read_to_end(&mut bytes);
            let _ = sender.send(bytes.len());
            let _ = client.write_all(b"pong");
        }
    });
    (address, received)
}

/// A port that nobody has. It is below those that the kernel hands out, so it stays free.
fn free_port() -> u16 {
    static NEXT: std::sync::atomic::AtomicU32 = std::sync::atomic::AtomicU32::new(0);
    let next = || {
        20_000
            + ((std::process::id() * 50 + NEXT.fetch_add(1, std::sync::atomic::Ordering::SeqCst))
                % 10_000) as u16
    };
    std::iter::repeat_with(next)
        .find(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok())
        .unwrap()
}

/// A process that is killed when the test ends, however that is.
struct Background(Child);

impl Background {
    /// Returns once the command has printed a line that holds `sign`.
    fn until(command: &mut Command, sign: &str) -> Self {
        let mut started = Self(command.stdout(Stdio::piped()).spawn().unwrap());
        let mut output = BufReader::new(started.0.stdout.take().unwrap());
        assert!(
            output.by_ref().lines().any(|line| line.unwrap().contains(sign)),
            "never printed {sign:?}"
        );
        std::thread::spawn(move || std::io::copy(&mut output, &mut std::io::sink()));
        started
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
