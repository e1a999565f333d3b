//! What version 1 stored and sent, and rows that cannot be read.
//!
//! `golden/make.py` made `golden/v1` with the release binary of commit 87e5f09.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::process::Command;

use serde_json::{Value, json};

use crate::harness::{Server, bash, is_on_disk, nats, refusal, says, serve, text, worker};
use crate::support::Place;

const GOLDEN: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/serve/golden/v1");
/// The golden jobs grow older each day, and must not expire.
const KEEP: [&str; 2] = ["--keep", "10000d"];

/// A copy of the golden files, and what they hold.
fn golden() -> (Place, Value) {
    let place = Place::new();
    place.tool("cp", &["-r", &format!("{GOLDEN}/."), "."]);
    let contents = serde_json::from_str(&place.read("contents.json")).unwrap();
    (place, contents)
}

/// A server that takes the token in the golden folder.
fn start(place: &Place, command: &mut Command) -> Server {
    command.args(KEEP).env_remove("SKEP_TOKEN").env_remove("SKEP_JUNIT");
    let mut server = Server::of(command);
    server.client.token = place.read("data/token").trim().into();
    server
}

/// A later release may add fields, and must change none.
#[track_caller]
fn assert_keeps(now: &Value, then: &Value) {
    match (now, then) {
        (Value::Object(_), Value::Object(then)) => {
            then.iter().for_each(|(name, then)| assert_keeps(&now[name], then));
        }
        (Value::Array(now), Value::Array(then)) if now.len() == then.len() => {
            now.iter().zip(then).for_each(|(now, then)| assert_keeps(now, then));
        }
        _ => assert_eq!(now, then),
    }
}

fn sql(place: &Place, statements: &str) {
    let script =
        "import sqlite3, sys; sqlite3.connect('data/jobs.sqlite').executescript(sys.argv[1])";
    place.tool("/usr/bin/python3", &["-c", script, statements]);
}

#[test]
fn finished_jobs_are_whole_and_queued_ones_run_as_they_would_have() {
    let (place, contents) = golden();
    assert!(is_on_disk(&place, "data", "DELETED-BEFORE"));
    // As if an earlier migration had been interrupted.
    place.write("data/jobs.migrating", "half");
    for _ in ["migrated", "opened again"] {
        let server = start(&place, &mut serve(&place, &[]));
        for then in contents["finished"].as_object().unwrap().values() {
            let id = text(&then["job"]["id"]);
            assert_keeps(&server.get(&format!("/v1/jobs/{id}")), &then["job"]);
            if let Some(submission) = then.get("submission") {
                assert_keeps(&server.get(&format!("/submissions/{id}?fields=*")), submission);
            }
        }
        for (name, id) in contents["queued"].as_object().unwrap() {
            let (now, then) = (server.result(text(id)), &contents["finished"][name]);
            let verdicts = |job: &Value| {
                let tests = job["tests"]["tests"].as_array().into_iter().flatten();
                let tests = Vec::from_iter(tests.map(|test| [&test["name"], &test["status"]]));
                let output = Some(&job["stdout"]).filter(|_| tests.is_empty());
                let has_timeline = job["timeline"].is_array();
                json!([job["report"]["status"], output, job["files"], tests, has_timeline])
            };
            assert_eq!(verdicts(&now), verdicts(&then["job"]), "{name}: {now:#}");
            let request = &contents["requests"][name];
            if let Some(submission) = then.get("submission") {
                let now = server.get(&format!("/submissions/{}", text(id)));
                assert_eq!(now["status"], submission["status"]);
            } else {
                let head =
                    format!("POST {}\r\nIdempotency-Key: queued-{name}", text(&request["path"]));
                assert_eq!(server.expect(200, &head, request["body"].clone())["id"], *id, "{name}");
            }
        }
        server.expect(422, "POST /v1/run\r\nIdempotency-Key: finished-bash", bash("other"));
        assert_eq!(server.get("/v1/jobs")["total"], 20);
        assert!(!server.daemon.log().contains("failure"));
        assert!(!is_on_disk(&place, "data", "DELETED-BEFORE"));
    }
    let server = Server::start(&place, &["--cold", "--config", "tokens.toml", KEEP[0], KEEP[1]]);
    let course = server.with_token("a-secret-made-for-this-test");
    assert_eq!(course.result(text(&contents["other_token"]))["stdout"], "a\nb\n");
}

/// Puts messages in JetStream, in the streams that version 1 made.
fn publish(place: &Place, address: &str, messages: &Value) {
    let mut stream = TcpStream::connect(address).unwrap();
    let mut lines = BufReader::new(stream.try_clone().unwrap()).lines();
    stream.write_all(b"CONNECT {\"verbose\":false}\r\nSUB reply 1\r\n").unwrap();
    let mut request = |subject: &str, bytes: &[u8]| {
        write!(stream, "PUB {subject} reply {}\r\n", bytes.len()).unwrap();
        stream.write_all(&[bytes, b"\r\n"].concat()).unwrap();
        let reply = lines.find_map(|line| line.ok().filter(|line| line.starts_with('{'))).unwrap();
        assert!(!reply.contains("\"error\""), "{reply}");
    };
    for (family, retention) in
        [("jobs", "workqueue"), ("results", "workqueue"), ("parts", "limits")]
    {
        let name = format!("SKEP_{}", family.to_uppercase());
        let subjects = [format!("skep.{family}.>")];
        let config =
            json!({"name": name, "subjects": subjects, "retention": retention, "storage": "file"});
        request(&format!("$JS.API.STREAM.CREATE.{name}"), config.to_string().as_bytes());
    }
    for message in messages.as_array().unwrap() {
        place
            .write("message", text(&message["base64"]))
            .tool("sh", &["-c", "base64 -d message >bytes"]);
        request(text(&message["subject"]), &std::fs::read(place.at("bytes")).unwrap());
    }
}

#[test]
fn a_job_that_waits_in_nats_is_run_and_its_streams_then_leave_the_disk() {
    let (place, contents) = golden();
    let (_nats, url) = nats(&place, "-1", "-js -sd store");
    publish(&place, &url, &contents["nats"]["order"]);
    let (mut worker, id) =
        (worker(&place, &["--cold", "--nats", &url]), text(&contents["nats"]["job"]));
    worker.expect(id);
    worker.signal("-TERM");
    assert!(worker.wait().success());
    assert!(is_on_disk(&place, "store", "SKEP_JOBS"));
    let server = start(&place, &mut serve(&place, &["--nats", &url]));
    assert_eq!(text(&server.result(id)["stdout"]).len(), 815);
    assert!(!is_on_disk(&place, "store", "SKEP_JOBS"));
}

#[test]
fn a_result_that_waits_in_nats_is_collected() {
    let (place, contents) = golden();
    let (_nats, url) = nats(&place, "-1", "-js -sd store");
    publish(&place, &url, &contents["nats"]["result"]);
    let server = start(&place, &mut serve(&place, &["--nats", &url]));
    let job = server.result(text(&contents["nats"]["job"]));
    assert_eq!(text(&job["stdout"]).trim_start(), contents["nats"]["printed"]);
}

#[test]
fn an_unreadable_row_is_set_aside_before_or_after_the_migration() {
    for is_migrated in [false, true] {
        let (place, contents) = golden();
        // With no worker, the queued jobs stay so.
        let (_nats, url) = nats(&place, "-1", "-js -sd store");
        let start = || start(&place, &mut serve(&place, &["--nats", &url]));
        drop(is_migrated.then(start));
        let queued = |name: &str| text(&contents["queued"][name]);
        let finished = |name: &str| text(&contents["finished"][name]["job"]["id"]);
        let damages = [
            (queued("accepted"), "UPDATE requests SET data = substr(data, 1, 20)"),
            (queued("java"), "DELETE FROM requests"),
            (queued("cases"), "UPDATE jobs SET created = 'never'"),
            (finished("wrong"), "UPDATE outcomes SET data = x'09ff'"),
            (finished("java"), "DELETE FROM outcomes"),
        ];
        for (id, change) in damages {
            sql(
                &place,
                &format!("{change} WHERE number = (SELECT number FROM jobs WHERE id = '{id}')"),
            );
        }
        let server = start();
        for (id, _) in damages {
            let report = server.result(id)["report"].take();
            assert_eq!(report["status"], "error");
            says(&report["message"], "cannot read this stored job");
            assert_eq!(
                server.daemon.log().matches(&format!("{id}, which is set aside")).count(),
                1
            );
        }
        for id in [queued("accepted"), finished("wrong")] {
            assert_eq!(server.get(&format!("/submissions/{id}"))["status"]["id"], 13);
        }
        assert_eq!(server.get(&format!("/v1/jobs/{}", queued("bash")))["state"], "queued");
        assert_eq!(server.result(finished("bash"))["stdout"], "a\nb\n");
        assert_eq!(server.get("/v1/jobs")["jobs"].as_array().unwrap().len(), 20);
        says(&server.get("/metrics"), "skep_jobs_set_aside 5");
        server.expect(204, &format!("DELETE /v1/jobs/{}", queued("java")), Value::Null);
    }
}

#[test]
fn a_store_of_a_later_release_is_refused() {
    let (place, _) = golden();
    sql(&place, "PRAGMA user_version = 3");
    assert!(refusal(&mut serve(&place, &["--cold"])).contains("a later release"));
}
