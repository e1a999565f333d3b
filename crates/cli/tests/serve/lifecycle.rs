//! Waiting, crashing, stopping and forgetting.

use std::process::Command;

use serde_json::{Value, json};

use crate::harness::{SLEEPER, Server, bash, is_on_disk, serve, text};
use crate::support::Place;
use crate::web::eventually;

#[test]
fn acknowledged_jobs_survive_a_kill_and_run() {
    let place = Place::new();
    let server = Server::start(&place, &["--slots", "1"]);
    let finished = server.run("ok", bash("date +%N"));
    let running = server.occupy(SLEEPER);
    let waiting = [1, 2, 3].map(|number| server.submit(&format!("echo {number}")));
    drop(server);

    let server = Server::start(&place, &[]);
    assert_eq!(server.result(text(&finished["id"])), finished);
    assert_eq!(waiting.map(|id| server.result(&id)["stdout"].take()), ["1\n", "2\n", "3\n"]);
    assert!(server.events(&running).any(|(_, data)| data["text"] == "started\n"));
}

#[test]
fn sigterm_refuses_new_jobs_and_finishes_the_others() {
    let place = Place::new();
    let mut server = Server::start(&place, &["--slots", "1"]);
    let (running, waiting) = (server.occupy(SLEEPER), server.submit("echo last"));
    server.daemon.signal("-TERM");
    eventually(|| {
        (server.ask("GET /health", Value::Null) == (503, json!({"status": "draining"})))
            .then_some(())
    });
    server.expect(503, "POST /v1/run", bash("true"));
    assert_eq!(server.cancel(&running)["state"], "cancelled");
    assert!(server.daemon.wait().success());
    assert!(server.daemon.log().contains(r#""jobs_left":0"#));
    assert_eq!(Server::start(&place, &[]).get(&format!("/v1/jobs/{waiting}"))["stdout"], "last\n");
}

#[test]
fn time_in_the_queue_is_not_the_jobs() {
    let place = Place::new();
    let server = Server::start(&place, &["--slots", "1"]);
    server.submit("sleep 5");
    server.run("ok", json!({"language": "bash", "source": "true", "limits": {"time": "4s"}}));
}

#[test]
fn results_expire() {
    let place = Place::new();
    let server = Server::start(&place, &["--keep", "500ms"]);
    let (running, finished) = (server.occupy(SLEEPER), server.run("ok", bash("true")));
    eventually(|| (server.get("/v1/jobs")["jobs"].as_array().unwrap().len() == 1).then_some(()));
    server.expect(404, &format!("GET /v1/jobs/{}", text(&finished["id"])), Value::Null);
    assert_eq!(server.get(&format!("/v1/jobs/{running}"))["state"], "running");
}

#[test]
fn a_deleted_or_expired_job_is_gone_from_the_disk() {
    let place = Place::new();
    let server = Server::start(&place, &["--cold"]);
    let is_stored = |mark: &str| is_on_disk(&place, "data", mark);
    let script = |mark: &str| format!("echo {mark}-OUT''PUT # {mark}-SOURCE");
    server.run("ok", bash(&script("KEPT")));
    let job = server.run("ok", bash(&script("JOB")));
    let request = json!({"language_id": 46, "source_code": script("JUDGE0"), "expected_output": "JUDGE0-KEY"});
    let submission = server.expect(201, "POST /submissions?wait=true", request);
    for (mark, path, status) in [
        ("JOB-", format!("/v1/jobs/{}", text(&job["id"])), 204),
        ("JUDGE0-", format!("/submissions/{}", text(&submission["token"])), 200),
    ] {
        assert!(is_stored(&format!("{mark}SOURCE")) && is_stored(&format!("{mark}OUTPUT")));
        server.expect(status, &format!("DELETE {path}"), Value::Null);
        assert!(!is_stored(mark));
    }
    drop(server);
    assert!(is_stored("KEPT-SOURCE"));
    let _server = Server::start(&place, &["--cold", "--keep", "1ms"]);
    eventually(|| (!is_stored("KEPT-")).then_some(()));
}

#[test]
fn a_result_that_finds_the_disk_full_is_served_and_stored_later() {
    let place = Place::new();
    let plain = serve(&place, &["--cold"]);
    let mut command = Command::new("env");
    command.arg("--ignore-signal=XFSZ").arg(plain.get_program()).args(plain.get_args());
    command.envs(plain.get_envs().filter_map(|(name, value)| Some((name, value?))));
    let mut server = Server::of(command.current_dir(place.path()));
    let limit = |size: &str| {
        place.tool("prlimit", &["--pid", &server.daemon.id(), &format!("--fsize={size}:")])
    };
    limit("1000000");
    let job = server.run("ok", bash("printf %2000000s"));
    let path = format!("/v1/jobs/{}", text(&job["id"]));
    assert!(server.daemon.log().contains("cannot store a result"));
    assert!(server.get(&path) == job);
    server.await_health("store-failing");
    limit("unlimited");
    server.await_health("ok");
    // With no job to show it, and with room for the log.
    limit("50000");
    server.await_health("store-failing");
    limit("unlimited");
    // Just after a probe that succeeded.
    server.await_health("ok");
    limit("50000");
    server.expect(503, "POST /v1/run", bash("true"));
    server.expect(503, "GET /health", Value::Null);
    limit("unlimited");
    server.daemon.signal("-TERM");
    assert!(server.daemon.wait().success());
    assert!(Server::start(&place, &[]).get(&path) == job);
}
