//! Rules on real guests, through `skep run`.

use std::io::{BufRead, BufReader, ErrorKind, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::sync::mpsc::{self, Receiver};

use serde_json::json;

use crate::support::{self, BOTH, Place, Ran, USERS, WARM, Way};

/// A folder with the gate's `Act`, which does what its arguments say, and with `guests/`.
pub fn guests() -> &'static str {
    static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
        let folder = support::shared_folder().join(format!("rule-guests-{}", std::process::id()));
        let mut javac = Command::new(support::jdk(17).join("bin/javac"));
        javac.current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests"));
        javac.args([
            "-Xlint:all",
            "-Werror",
            "gate/guests/Act.java",
            "monitor/guests/App.java",
            "-d",
        ]);
        assert!(javac.arg(&folder).status().unwrap().success());
        folder
    });
    FOLDER.to_str().unwrap()
}

/// A launch directory with a policy, and a server that tells how many bytes each client sent.
pub struct Stage {
    pub place: Place,
    server: String,
    received: Receiver<usize>,
}

impl Stage {
    pub fn new(grants: &str, rules: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = listener.local_addr().unwrap().to_string();
        let (sender, received) = mpsc::channel();
        std::thread::spawn(move || {
            for mut client in listener.incoming().flatten() {
                let mut bytes = Vec::new();
                let _ = client.read_to_end(&mut bytes);
                let _ = (sender.send(bytes.len()), client.write_all(b"pong"));
            }
        });
        let place = Place::new();
        place.write("policy.toml", format!("[grants]\nnet = ['{server}']\n{grants}\n{rules}"));
        place.write("data/secret/key", "hush").write("data/public", "hello").folder("out");
        Self { place, server, received }
    }

    /// Runs a main class and its words, in which `SERVER` stands for the server's address.
    #[track_caller]
    pub fn run(&self, way: Way, words: &str) -> Ran {
        let options = [
            "--policy",
            "policy.toml",
            "--class-path",
            guests(),
            "--trace",
            &format!("trace-{}", way.unprivileged),
        ];
        let words = words.replace("SERVER", &self.server);
        self.place.run(way, &options, &words.split_whitespace().collect::<Vec<_>>())
    }

    /// Checks that the guest printed `expected`, a word for each act and `!` for one that failed,
    /// and that `rule` is what refused those.
    #[track_caller]
    pub fn expect(&self, way: Way, words: &str, expected: &str, rule: Option<&str>) -> Ran {
        let ran = self.run(way, words);
        let results: Vec<_> =
            ran.ok().lines().map(|line| line.split(' ').next().unwrap()).collect();
        assert_eq!(results.join(" "), expected, "{ran:#?}");
        let denials = ran.report["denials"].as_array().unwrap();
        let mut rules: Vec<_> =
            denials.iter().filter_map(|denial| denial["rule"].as_str()).collect();
        rules.dedup();
        assert_eq!(rules, Vec::from_iter(rule), "{ran:#?}");
        ran
    }

    /// What `skep monitor` makes of the last run's trace.
    fn replay(&self) -> std::process::Output {
        let words = ["monitor", "--policy", "policy.toml", "--log", "trace-false"];
        WARM.skep().current_dir(self.place.path()).args(words).output().unwrap()
    }
}

const NO_LEAK: &str = "[[rule]]\nuse = 'no-leak'\nsecrets = 'data/secret'";

#[test]
fn no_leak_refuses_a_connection_after_a_secret() {
    let stage = Stage::new("read = 'data'", NO_LEAK);
    for way in USERS {
        stage.expect(
            way,
            "Act read data/public call SERVER read data/secret/key",
            "hello pong hush",
            None,
        );
        let ran =
            stage.expect(way, "Act read data/secret/key call SERVER", "hush !", Some("no-leak"));
        ran.says("it would break the rule no-leak")
            .says(&format!("because of read({:?})", stage.place.at("data/secret/key")));
        assert_eq!(
            ran.report["rules"],
            json!([{"name": "no-leak", "enforcement": "full", "sources": ["kernel"]}])
        );
        assert_eq!(stage.received.try_iter().collect::<Vec<_>>(), [4]);
    }
    assert!(stage.replay().status.success());
}

#[test]
fn no_leak_covers_an_open_connection_and_another_name() {
    let stage = Stage::new("read = 'data'", NO_LEAK);
    for way in BOTH {
        for (file, arrives) in [("public", 9), ("secret/key", 0)] {
            let ran = stage.run(way, &format!("Act dial SERVER 0 read data/{file} send 9"));
            assert_eq!(stage.received.recv().unwrap(), arrives, "{ran:#?}");
        }
        let by_link = format!(
            "Act symlink {} /tmp/k read /tmp/k call SERVER",
            stage.place.at("data/secret/key")
        );
        stage.expect(way, &by_link, "ok hush !", Some("no-leak"));
    }
}

#[test]
fn no_leak_turns_a_client_away() {
    for (file, answer) in [("public", "hi from 127.0.0.1"), ("secret/key", "")] {
        // Below the ports that the kernel hands out, so that it stays free.
        let is_free = |port: &u16| TcpListener::bind(("127.0.0.1", *port)).is_ok();
        let port = (30_000 + (std::process::id() % 2000) as u16..).find(is_free).unwrap();
        let stage = Stage::new(&format!("read = 'data'\nlisten = {port}"), NO_LEAK);
        let mut command = stage.place.command(
            WARM,
            "run",
            &["--policy", "policy.toml", "--class-path", guests()],
        );
        command.args(["Act", "read", &format!("data/{file}"), "serve", &port.to_string()]);
        let mut guest = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let mut lines = BufReader::new(guest.stdout.take().unwrap()).lines();
        assert!(lines.any(|line| line.unwrap() == "listening"));

        let mut heard = String::new();
        match TcpStream::connect(("127.0.0.1", port)) {
            Ok(mut client) => {
                let _ = client.write_all(b"hi").and_then(|()| client.shutdown(Shutdown::Write));
                let _ = client.read_to_string(&mut heard);
            }
            // The reset that turns a client away can come before its `connect` has returned.
            Err(error) => assert_eq!(error.kind(), ErrorKind::ConnectionReset),
        }
        let _ = (guest.kill(), guest.wait());
        assert_eq!(heard, answer);
    }
}

#[test]
fn a_rename_or_a_link_does_not_launder_a_secret() {
    let stage = Stage::new("write = 'data/secret'", NO_LEAK);
    stage.expect(
        WARM,
        "Act link data/secret/key data/secret/other call SERVER",
        "ok !",
        Some("no-leak"),
    );
    stage.expect(
        WARM,
        "Act rename data/secret/other /tmp/k read /tmp/k call SERVER",
        "ok hush !",
        Some("no-leak"),
    );
    for grants in ["write = 'data'", "read = 'data'\nwrite = 'out'"] {
        Stage::new(grants, NO_LEAK)
            .run(WARM, "Act")
            .is("error", 125)
            .says("take away that write grant");
    }
    let copying = ["--policy", "policy.toml", "--copy-in", "data", "--class-path", guests()];
    stage.place.run(WARM, &copying, &["Act"]).is("error", 125).says("no read event");
}

#[test]
fn rate_limit() {
    let stage = Stage::new("", "[[rule]]\nuse = 'rate-limit'\ncount = 2\nper = '1h'");
    for way in BOTH {
        stage.expect(way, "Act call SERVER call SERVER", "pong pong", None);
        stage.expect(
            way,
            "Act call SERVER call SERVER call SERVER",
            "pong pong !",
            Some("rate-limit"),
        );
        assert_eq!(stage.received.try_iter().count(), 4);
    }
}

#[test]
fn mass_deletion() {
    let stage = Stage::new(
        "write = 'out'",
        "[[rule]]\nuse = 'mass-deletion'\ncount = 2\nper = '1h'\npaths = 'out'",
    );
    for way in BOTH {
        stage
            .place
            .write("out/a", "")
            .write("out/b", "")
            .write("out/c", "")
            .write("out/d", "")
            .write("out/e", "kept");
        stage.expect(
            way,
            "Act delete out/a write /tmp/t delete /tmp/t delete out/b",
            "ok ok ok ok",
            None,
        );
        stage.expect(
            way,
            "Act delete out/c delete out/d delete out/e",
            "ok ok !",
            Some("mass-deletion"),
        );
        assert_eq!(stage.place.read("out/e"), "kept");
    }
}

#[test]
fn no_exec_after_connect() {
    let stage = Stage::new("exec = '/bin/uname'", "[[rule]]\nuse = 'no-exec-after-connect'");
    for way in BOTH {
        stage.expect(way, "Act exec /bin/uname call SERVER", "Linux pong", None);
        stage.expect(
            way,
            "Act call SERVER exec /bin/uname",
            "pong !",
            Some("no-exec-after-connect"),
        );
    }
}

#[test]
fn spyware() {
    let stage = Stage::new("write = 'out'", "[[rule]]\nuse = 'spyware'");
    for way in BOTH {
        stage.expect(way, "Act write out/a.txt call SERVER write out/a.amr", "ok pong ok", None);
        stage.expect(way, "Act write out/a.amr call SERVER", "ok !", Some("spyware"));
    }
}

#[test]
fn a_refused_act_has_no_effect_and_is_not_remembered() {
    let rules = "[[rule]]\nname = 'keep'\nnever = 'write(f) AND glob(f, \"*/precious\")'\n\
                 [[rule]]\nname = 'quiet'\nholds = 'G forall f:write. G not exists h:connect'";
    let stage = Stage::new("write = 'out'", rules);
    stage.place.write("out/precious", "kept");
    stage.expect(WARM, "Act write out/precious call SERVER", "! pong", Some("keep"));
    assert_eq!(stage.place.read("out/precious"), "kept");
    stage.expect(WARM, "Act write out/other call SERVER", "ok !", Some("quiet"));
}

#[test]
fn a_rule_may_end_the_job_or_only_report() {
    let stage = |action| Stage::new("read = 'data'", &format!("{NO_LEAK}\naction = '{action}'"));
    let acts = "Act read data/secret/key call SERVER";

    let killing = stage("kill");
    killing.run(WARM, acts).is("rule-violation", 126).says("ended by the rule \"no-leak\"");
    assert_eq!(killing.received.try_iter().count(), 0);

    let reporting = stage("report");
    let ran = reporting.expect(WARM, acts, "hush pong", None);
    assert_eq!(
        ran.says("the rule no-leak was violated").report["violations"][0]["effect"],
        "report"
    );
    // A replay finds the same causes at the same times.
    let replayed = String::from_utf8(reporting.replay().stdout).unwrap();
    let detail = ran.report["violations"][0]["detail"].as_str().unwrap();
    assert!(
        detail.lines().count() == 2 && detail.lines().all(|line| replayed.contains(line)),
        "{detail}\n{replayed}"
    );
}

#[test]
fn eventually_is_judged_at_exit() {
    let stage = Stage::new(
        "",
        "[[rule]]\nname = 'tidy'\nuse = 'must-follow'\nevent = 'write(f)'\nresponse = 'delete(f)'",
    );
    for way in BOTH {
        let ran = stage.expect(way, "Act write /tmp/a delete /tmp/a", "ok ok", None);
        assert_eq!(ran.report["rules"][0]["enforcement"], "judged");
        let ran = stage.run(way, "Act write /tmp/a write /tmp/b delete /tmp/a");
        ran.is("rule-violation", 126).says("with f = \"/tmp/b\"").says("broke the rule \"tidy\"");
        assert_eq!((&*ran.out, &ran.report["exit_code"]), ("ok\nok\nok\n", &json!(0)));
    }
}

#[test]
fn a_missed_deadline_can_end_a_guest_that_does_nothing() {
    let rule = "[[rule]]\nuse = 'must-follow'\nevent = 'write(f)'\nresponse = 'delete(f)'\nwithin = '100ms'\naction = 'kill'";
    let stage = Stage::new("[limits]\ntime = '60s'", rule);
    let ran = stage.run(WARM, "Act write /tmp/a serve 80");
    assert_eq!(ran.is("rule-violation", 126).report["signal"], 9);
    assert!(ran.report["wall_ms"].as_f64().unwrap() < 60_000.0);
}

#[test]
fn at_the_memory_cap_acts_are_refused() {
    let rule = "[[rule]]\nname = 'own'\nnever = 'delete(f) AND NOT ONCE write(f)'";
    let acts: String = (0..30).map(|n| format!("write /tmp/{n} ")).collect();
    let acts = format!("Act {acts} delete /tmp/0");
    Stage::new("", rule).expect(WARM, &acts, &["ok"; 31].join(" "), None);
    let ran = Stage::new("", &format!("{rule}\n[monitor]\nmemory = '2K'")).run(WARM, &acts);
    assert!(
        ran.ok().starts_with("ok\n") && ran.out.ends_with("! FileNotFoundException\nok\n"),
        "{ran:#?}"
    );
    ran.says("memory cap of 2048 bytes");
}
