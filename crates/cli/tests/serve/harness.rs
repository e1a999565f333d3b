//! Servers, workers and NATS as child processes, and a JSON client.

use std::fs::File;
use std::io::{BufRead, BufReader, Lines};
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Command, ExitStatus, Stdio};

use serde_json::{Value, json};

use crate::support::{Place, WARM, Way};
use crate::web::{self, eventually};

pub const TOKEN: &str = "first-secret-token";
/// A program that holds its slot until it is cancelled.
pub const SLEEPER: &str = "echo started; sleep 600";

/// A program that is ended with this value.
pub struct Daemon {
    child: Child,
    logs: Place,
}

pub struct Server {
    pub daemon: Daemon,
    pub client: Client,
}

#[derive(Clone)]
pub struct Client {
    pub address: String,
    pub token: String,
}

/// A job's server-sent events, through curl.
pub struct Events(Child, Lines<BufReader<ChildStdout>>);

impl Daemon {
    pub fn spawn(command: &mut Command) -> Self {
        let logs = Place::new();
        let log = File::create(logs.at("log")).unwrap();
        let child = command.stdout(log.try_clone().unwrap()).stderr(log).spawn();
        Self {
            child: child.unwrap_or_else(|error| panic!("cannot start {command:?}: {error}")),
            logs,
        }
    }

    /// Waits for `marker` in the log, and gives the digits after it.
    #[track_caller]
    pub fn expect(&mut self, marker: &str) -> String {
        eventually(|| {
            assert!(self.child.try_wait().unwrap().is_none(), "{}", self.log());
            let log = self.log();
            let rest = log.split_once(marker)?.1;
            Some(rest[..rest.find(|c: char| !c.is_ascii_digit())?].to_owned())
        })
    }

    pub fn log(&self) -> String {
        self.logs.read("log")
    }

    pub fn id(&self) -> String {
        self.child.id().to_string()
    }

    pub fn signal(&self, name: &str) {
        self.logs.tool("kill", &[name, &self.id()]);
    }

    pub fn wait(&mut self) -> ExitStatus {
        eventually(|| self.child.try_wait().unwrap())
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
        if std::thread::panicking() {
            eprintln!("{}", self.log());
        }
    }
}

/// `skep serve` in `place`, on a free port.
pub fn serve(place: &Place, options: &[&str]) -> Command {
    serve_as(WARM, place, options)
}

pub fn serve_as(way: Way, place: &Place, options: &[&str]) -> Command {
    let mut command = way.skep();
    command.current_dir(place.path()).env("SKEP_TOKEN", TOKEN);
    command.envs(std::env::var_os("SKEP_TOOLS").map(|tools| ("SKEP_TOOLS", tools)));
    command.args(["serve", "--data", "data"]).args(options);
    if !options.contains(&"--listen") {
        command.args(["--listen", "127.0.0.1:0"]);
    }
    command
}

/// Gives the server and its `HOST:PORT`. The port `-1` is any free one.
pub fn nats(place: &Place, port: &str, options: &str) -> (Daemon, String) {
    let mut command = Command::new("/usr/sbin/nats-server");
    command
        .current_dir(place.path())
        .args(["-a", "127.0.0.1", "-p", port])
        .args(options.split(' '));
    let mut daemon = Daemon::spawn(&mut command);
    let address = format!("127.0.0.1:{}", daemon.expect("client connections on 127.0.0.1:"));
    daemon.expect("Server is ready");
    (daemon, address)
}

pub fn worker(place: &Place, options: &[&str]) -> Daemon {
    let mut daemon = Daemon::spawn(
        WARM.skep().current_dir(place.path()).args(["worker", "--slots", "1"]).args(options),
    );
    daemon.expect(r#""event":"ready""#);
    daemon
}

/// What a command that must refuse to start says.
#[track_caller]
pub fn refusal(command: &mut Command) -> String {
    let mut daemon = Daemon::spawn(command);
    assert_eq!(daemon.wait().code(), Some(125), "{}", daemon.log());
    daemon.log()
}

impl Server {
    pub fn start(place: &Place, options: &[&str]) -> Self {
        Self::of(&mut serve(place, options))
    }

    /// Waits until it has its templates, or its connection to NATS.
    pub fn of(command: &mut Command) -> Self {
        let mut server = Self::listening(command);
        server.daemon.expect(r#""event":"ready""#);
        server
    }

    pub fn listening(command: &mut Command) -> Self {
        let mut daemon = Daemon::spawn(command);
        let address = format!("127.0.0.1:{}", daemon.expect("http://127.0.0.1:"));
        Self { daemon, client: Client { address, token: TOKEN.into() } }
    }
}

impl std::ops::Deref for Server {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

impl Client {
    pub fn with_token(&self, token: &str) -> Self {
        Self { token: token.into(), ..self.clone() }
    }

    /// `head` is `METHOD TARGET`, then any header lines.
    pub fn raw(&self, head: &str, body: &str) -> web::Reply {
        send(&self.address, &format!("{head}\r\nAuthorization: Bearer {}", self.token), body)
    }

    pub fn ask(&self, head: &str, body: Value) -> (u16, Value) {
        let reply = self.raw(head, &if body.is_null() { String::new() } else { body.to_string() });
        (reply.status, serde_json::from_str(&reply.body).unwrap_or(reply.body.into()))
    }

    #[track_caller]
    pub fn expect(&self, status: u16, head: &str, body: Value) -> Value {
        let (found, answer) = self.ask(head, body);
        assert_eq!(found, status, "{head}: {answer:#}");
        answer
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.expect(200, &format!("GET {path}"), Value::Null)
    }

    /// Runs a job, which must end with this status.
    #[track_caller]
    pub fn run(&self, status: &str, request: Value) -> Value {
        let job = self.expect(200, "POST /v1/run", request);
        assert_eq!(job["report"]["status"], status, "{job:#}");
        job
    }

    /// Submits a Bash script, and gives the job's id.
    #[track_caller]
    pub fn submit(&self, script: &str) -> String {
        text(&self.expect(202, "POST /v1/run?wait=false", bash(script))["id"]).into()
    }

    #[track_caller]
    pub fn result(&self, id: &str) -> Value {
        self.get(&format!("/v1/jobs/{id}?wait=100s"))
    }

    #[track_caller]
    pub fn cancel(&self, id: &str) -> Value {
        self.expect(200, &format!("POST /v1/jobs/{id}/cancel"), Value::Null)
    }

    /// Waits until `/health` says this.
    #[track_caller]
    pub fn await_health(&self, status: &str) {
        let code = if status == "ok" { 200 } else { 503 };
        eventually(|| {
            let (found, body) = self.ask("GET /health", Value::Null);
            (body["status"] == status).then(|| assert_eq!(found, code))
        });
    }

    /// Submits a script that prints a line first, and waits for that.
    pub fn occupy(&self, script: &str) -> String {
        let id = self.submit(script);
        self.events(&id).find(|(name, _)| name == "stdout").unwrap();
        id
    }

    pub fn events(&self, id: &str) -> Events {
        let url = format!("http://{}/{}/v1/jobs/{id}/events", self.address, self.token);
        Events::from(&url, &[])
    }

    /// Runs one of the Python programs beside this file against the server.
    #[track_caller]
    pub fn python(&self, script: &str) {
        let tools = PathBuf::from(std::env::var_os("SKEP_TOOLS").unwrap_or("/opt/skep".into()));
        let python = tools.join("judge0-clients/bin/python");
        let script = format!("{}/tests/serve/{script}", env!("CARGO_MANIFEST_DIR"));
        let url = format!("http://{}", self.address);
        // With no environment, a client finds neither a proxy nor the key of a public service.
        Place::new()
            .tool("env", &["-i", python.to_str().unwrap(), "-B", &script, &url, &self.token]);
    }
}

impl Events {
    pub fn from(url: &str, options: &[&str]) -> Self {
        let mut curl = Command::new("curl");
        curl.args(["-sN", "--noproxy", "*", "-m", "120", url]).args(options);
        let mut curl = curl.stdout(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(curl.stdout.take().unwrap()).lines();
        Self(curl, lines)
    }
}

impl Iterator for Events {
    type Item = (String, Value);

    fn next(&mut self) -> Option<Self::Item> {
        let mut field =
            |prefix| self.1.find_map(|line| line.unwrap().strip_prefix(prefix).map(String::from));
        Some((field("event: ")?, serde_json::from_str(&field("data: ")?).unwrap()))
    }
}

impl Drop for Events {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// As [`web::send`]. If the machine stalls while a job runs to its time limit, the job has no
/// verdict, and its client is told to send it again. This does so.
pub fn send(address: &str, head: &str, body: &str) -> web::Reply {
    eventually(|| {
        let reply = web::send(address, head, body);
        let was_paused = head.starts_with("POST") && reply.body.contains("skep was paused");
        (!was_paused).then_some(reply)
    })
}

/// The source of a class `Main` whose main method has this body.
pub fn java(body: &str) -> String {
    format!(
        "import java.nio.file.*; import java.util.*;\n\
         public class Main {{ public static void main(String[] args) throws Exception {{ {body} }} }}"
    )
}

pub fn bash(script: &str) -> Value {
    json!({"language": "bash", "source": script})
}

#[track_caller]
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value:#} is not text"))
}

#[track_caller]
pub fn says(value: &Value, part: &str) {
    assert!(value.to_string().contains(part), "{part:?} is not in {value:#}");
}

/// A file of `place`, in base64 with line breaks.
pub fn base64(place: &Place, name: &str) -> String {
    place.tool("base64", &[name])
}

/// A certificate for 127.0.0.1 in `cert.pem` and `key.pem`, and its authority in `ca.pem`.
pub fn certify(place: &Place) {
    let new = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2";
    let leaf = "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE -CA ca.pem -CAkey ca.key";
    for words in [
        format!("{new} -subj /CN=authority -keyout ca.key -out ca.pem"),
        format!("{new} -subj /CN=host -keyout key.pem -out cert.pem {leaf}"),
    ] {
        place.tool("openssl", &Vec::from_iter(words.split(' ')));
    }
}

/// Whether any file beneath a folder holds this text.
pub fn is_on_disk(place: &Place, folder: &str, text: &str) -> bool {
    // grep gives 2 if a file is removed between its listing and its reading.
    let code = eventually(|| {
        let status = Command::new("grep").args(["-rqF", text, &place.at(folder)]).status();
        status.unwrap().code().filter(|&code| code < 2)
    });
    code == 0
}
