//! A mesh of a few nodes, named `n0`, `n1`…, on loopback addresses that no other test has.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::Path;
use std::process::{Child, Command};
use std::sync::atomic::{AtomicU8, Ordering};
use std::sync::{Arc, LazyLock, Mutex, mpsc};
use std::time::Duration;

use serde_json::Value;
use skep_mesh::status::{Protocol, Status};
use skep_mesh::{Client, Session};

use crate::support::{Place, WARM, Way, eventually};

pub const PROBE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/mesh/probe");
pub const CHAT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/mesh/chat");
pub const ASK: &str = "protocol ask --node n0 --key signer.key --time 2m";

pub struct Mesh {
    pub place: Place,
    pub way: Way,
    pub keys: Vec<String>,
    pub signer: String,
    network: String,
    running: Vec<Option<Child>>,
}

/// A session whose messages are text, and which a test does not wait on for ever.
pub struct Talk {
    session: Arc<Session>,
    heard: mpsc::Receiver<String>,
}

impl Mesh {
    /// Nodes that trust `signer.key`, and are not started. Each file ends in the signer's table.
    pub fn new(count: usize) -> Self {
        static MESHES: AtomicU8 = AtomicU8::new(0);
        let (process, nth) = (std::process::id(), MESHES.fetch_add(1, Ordering::Relaxed));
        let network = format!("127.{}.{nth}", 1 + process % 250);
        let (place, running) = (Place::new(), (0..count).map(|_| None).collect());
        let mut mesh =
            Self { place, way: WARM, keys: Vec::new(), signer: String::new(), network, running };
        mesh.signer = mesh.ok("protocol key signer.key");
        for node in 0..count {
            let (address, signer) = (mesh.address(node), &mesh.signer);
            let key = mesh.ok(&format!(
                "node init --node n{node} --name n{node} --listen {address} --trust {signer}"
            ));
            mesh.keys.push(key);
            // A busy machine must not take links down.
            mesh.edit(node, "format = 1", "link_timeout = \"20s\"");
        }
        mesh
    }

    /// Nodes with these links, started.
    pub fn linked(count: usize, links: &[(usize, usize)]) -> Self {
        let mut mesh = Self::new(count);
        links.iter().for_each(|&(a, b)| mesh.link(a, b, ""));
        mesh.start_all();
        mesh
    }

    pub fn address(&self, node: usize) -> String {
        format!("{}.{}:{}", self.network, node + 1, 20_000 + std::process::id() % 10_000)
    }

    pub fn add(&self, node: usize, text: &str) {
        let file = format!("n{node}/node.toml");
        self.place.write(&file, format!("{}{text}\n", self.place.read(&file)));
    }

    #[track_caller]
    pub fn edit(&self, node: usize, old: &str, new: &str) {
        let file = format!("n{node}/node.toml");
        let text = self.place.read(&file);
        assert!(text.contains(old), "{old} is not in {text}");
        self.place.write(&file, text.replace(old, new));
    }

    /// Both ends call. `more` goes into `a`'s table for `b`.
    pub fn link(&self, a: usize, b: usize, more: &str) {
        for (from, to, more) in [(a, b, more), (b, a, "")] {
            let (key, address) = (&self.keys[to], self.address(to));
            self.add(
                from,
                &format!(
                    "[[neighbour]]\nname = 'n{to}'\nkey = '{key}'\naddress = '{address}'\n{more}"
                ),
            );
        }
    }

    pub fn start(&mut self, node: usize) {
        let log = fs::File::create(self.place.at(&format!("n{node}.log"))).unwrap();
        let mut command = self.command(&format!("node run --node n{node}"));
        let mut child =
            command.args((!self.way.warm).then_some("--cold")).stderr(log).spawn().unwrap();
        let is_up = || child.try_wait().unwrap().is_some() || self.client(node).status().is_ok();
        eventually("the node starts", is_up);
        self.running[node] = Some(child);
    }

    pub fn start_all(&mut self) {
        (0..self.running.len()).for_each(|node| self.start(node));
        self.await_links();
    }

    pub fn await_links(&self) {
        for node in 0..self.running.len() {
            eventually("the links come up", || self.status(node).links.iter().all(|link| link.up));
        }
    }

    /// Without warning, to it or its neighbours.
    pub fn kill(&mut self, node: usize) {
        if let Some(mut child) = self.running[node].take() {
            child.kill().and_then(|()| child.wait()).unwrap();
        }
    }

    pub fn stop(&mut self, node: usize) {
        self.signal(node, "TERM");
        assert!(self.running[node].take().unwrap().wait().unwrap().success());
    }

    pub fn signal(&self, node: usize, signal: &str) {
        let process = self.running[node].as_ref().unwrap().id().to_string();
        self.place.tool("kill", &["-s", signal, &process]);
    }

    /// Asks from `n0`, with limits that a busy machine does not reach. Returns each node's line.
    #[track_caller]
    pub fn ask(&self, words: &str) -> BTreeMap<String, Value> {
        let output = self.command(&format!("{ASK} --json {words}")).output().unwrap();
        let lines = output.stdout.split_inclusive(|&byte| byte == b'\n');
        let lines: Vec<Value> = lines.map(|line| serde_json::from_slice(line).unwrap()).collect();
        let code = i32::from(lines.iter().any(|line| line["status"] != "ok"));
        assert_eq!(output.status.code(), Some(code), "{}", String::from_utf8_lossy(&output.stderr));
        let named = |line: &Value| (line["node"].as_str().unwrap().into(), line.clone());
        let answers: BTreeMap<_, _> = lines.iter().map(named).collect();
        assert_eq!(answers.len(), lines.len(), "a node has two lines");
        answers
    }

    pub fn threads(&self, node: usize) -> usize {
        fs::read_dir(format!("/proc/{}/task", self.running[node].as_ref().unwrap().id()))
            .unwrap()
            .count()
    }

    pub fn command(&self, words: &str) -> Command {
        let mut command = self.way.skep();
        command.current_dir(self.place.path()).args(words.split_whitespace());
        command
    }

    #[track_caller]
    pub fn ok(&self, words: &str) -> String {
        let output = self.command(words).output().unwrap();
        assert!(output.status.success(), "{words}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().trim_end().into()
    }

    #[track_caller]
    pub fn fails(&self, words: &str, code: i32, message: &str) {
        let output = self.command(words).output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.code() == Some(code) && said.contains(message),
            "{words}: {output:?}"
        );
    }

    /// Packs a copy of `source` under another name and version as `NAME-VERSION.jar`, and signs it.
    #[track_caller]
    pub fn release(&self, source: &str, name: &str, version: u32, grants: &str) -> String {
        static JARS: LazyLock<Mutex<HashMap<String, Vec<u8>>>> = LazyLock::new(Mutex::default);
        let jar = format!("{name}-{version}.jar");
        let mut jars = JARS.lock().unwrap();
        let bytes = jars.entry(jar.clone()).or_insert_with(|| {
            let copy = format!("{name}-{version}");
            self.place.tool("cp", &["-r", source, &copy]);
            let manifest = fs::read_to_string(Path::new(source).join("protocol.toml")).unwrap();
            let rest = &manifest[manifest.find("main =").unwrap()..];
            self.place.write(
                &format!("{copy}/protocol.toml"),
                format!("name = '{name}'\nversion = {version}\n{rest}"),
            );
            self.ok(&format!("protocol pack {copy} --out {jar}"));
            fs::read(self.place.at(&jar)).unwrap()
        });
        self.place.write(&jar, bytes);
        drop(jars);
        self.ok(&format!("protocol sign {jar} --key signer.key {grants}"));
        jar
    }

    /// Releases the probe, and injects it at `n0`.
    #[track_caller]
    pub fn probe(&self, version: u32, grants: &str) -> String {
        let jar = self.release(PROBE, "probe", version, grants);
        self.ok(&format!("protocol inject {jar} --node n0"));
        jar
    }

    /// Packs and signs `plain.jar`, whose one class `P` has these members and sends nothing.
    #[track_caller]
    pub fn plain(&self, version: u32, members: &str) {
        self.place
            .write(
                "plain/protocol.toml",
                format!("name = 'plain'\nversion = {version}\nmain = 'P'"),
            )
            .write(
                "plain/P.java",
                format!("class P extends skep.protocol.Protocol {{ {members} }}"),
            );
        self.ok("protocol pack plain");
        self.ok("protocol sign plain.jar --key signer.key");
    }

    pub fn client(&self, node: usize) -> Client {
        Client::new(self.place.at(&format!("n{node}")))
    }

    #[track_caller]
    pub fn status(&self, node: usize) -> Status {
        self.client(node).status().unwrap()
    }

    pub fn protocol(&self, node: usize, name: &str) -> Option<Protocol> {
        self.status(node).protocols.into_iter().find(|protocol| protocol.name.as_str() == name)
    }

    #[track_caller]
    pub fn await_version(&self, node: usize, name: &str, version: Option<u32>) {
        let is_there = || self.protocol(node, name).map(|protocol| protocol.version) == version;
        eventually(&format!("n{node} has {name} {version:?}"), is_there);
    }

    #[track_caller]
    pub fn await_refusal(&self, node: usize, reason: &str) {
        eventually(reason, || {
            self.status(node).refusals.iter().any(|refusal| refusal.reason.contains(reason))
        });
    }

    pub fn talk(&self, node: usize, protocol: &str, greeting: &str) -> Talk {
        let session = self.client(node).session(&protocol.parse().unwrap(), greeting.as_bytes());
        let (session, (hear, heard)) = (Arc::new(session.unwrap()), mpsc::channel());
        let reader = session.clone();
        std::thread::spawn(move || {
            while let Ok(Some(message)) = reader.receive() {
                let _ = hear.send(String::from_utf8(message).unwrap());
            }
        });
        Talk { session, heard }
    }
}

impl Drop for Mesh {
    fn drop(&mut self) {
        for node in 0..self.running.len() {
            self.kill(node);
            if std::thread::panicking() {
                let log = fs::read_to_string(self.place.at(&format!("n{node}.log")));
                eprintln!("n{node}:\n{}", log.unwrap_or_default());
            }
        }
    }
}

impl Talk {
    pub fn say(&self, text: &str) {
        self.session.send(text.as_bytes()).unwrap();
    }

    #[track_caller]
    pub fn hear(&self) -> String {
        self.heard.recv_timeout(Duration::from_secs(60)).unwrap()
    }

    /// Passes over other messages.
    pub fn soon_hears(&self, text: &str) -> bool {
        let next = || self.heard.recv_timeout(Duration::from_secs(2)).ok();
        std::iter::from_fn(next).any(|heard| heard == text)
    }

    #[track_caller]
    pub fn ask(&self, text: &str) -> String {
        self.say(text);
        self.hear()
    }
}
