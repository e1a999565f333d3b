//! Starting, and what `/health` says.

use serde_json::{Value, json};

use crate::harness::{SLEEPER, Server, bash, java, nats, serve, text, worker};
use crate::support::{Place, WARM, jdk};
use crate::web::eventually;

#[test]
fn a_server_answers_and_runs_jobs_before_it_has_templates() {
    // A slow disk can hold up the first requests until the templates are ready. That shows nothing,
    // so another server is started. One that waits for its templates is never seen without them.
    eventually(|| {
        let place = Place::new();
        let runtime = ("SKEP_RUNTIME_DIR", place.at("run"));
        let mut server = Server::listening(serve(&place, &[]).envs([runtime.clone()]));
        let health = server.get("/health");
        let request = json!({"source": java("System.out.print(7);")});
        let first = server.expect(202, "POST /v1/run?wait=false", request.clone());
        let first = server.result(text(&first["id"]));
        assert_eq!(first["stdout"], "7", "{first:#}");
        server.daemon.expect(r#""event":"ready""#);
        assert_eq!(server.get("/health"), json!({"status": "ok"}));
        assert_eq!(server.run("ok", request)["report"]["warm"], true);
        assert!(WARM.skep().envs([runtime]).arg("stop").status().unwrap().success());
        let was_warming = health == json!({"status": "ok", "warming": true});
        (was_warming && first["report"]["warm"] == false).then_some(())
    });
}

#[test]
fn a_server_and_a_worker_go_on_cold_if_their_jvm_cannot_be_forked() {
    let (place, other) = (Place::new(), Place::new());
    let (_nats, url) = nats(&place, "-1", "-js -sd store");
    // This JVM makes identity hashes in a way that skep does not know.
    let hashes = "--add-options=-XX:+UnlockExperimentalVMOptions -XX:hashCode=3";
    let modules = "--add-modules=jdk.compiler,jdk.zipfs";
    place.tool(jdk(17).join("bin/jlink"), &[hashes, modules, "--output=jdk"]);
    let options = ["--java", &place.at("jdk")];
    let (alone, served) =
        (Server::start(&other, &options), Server::start(&place, &["--nats", &url]));
    let worker = worker(&place, &[&["--nats", &url], &options[..]].concat());
    for (server, log) in [(&alone, alone.daemon.log()), (&served, worker.log())] {
        assert!(log.contains("jobs start cold") && log.contains("identity hashes"), "{log}");
        server.await_health("ok");
        let job = server.run("ok", json!({"source": java("System.out.print(7);")}));
        assert_eq!((&job["stdout"], &job["report"]["warm"]), (&json!("7"), &json!(false)));
        assert!(job["report"].to_string().contains("identity hashes"), "{job:#}");
    }
}

#[test]
fn a_full_queue_is_not_healthy() {
    let place = Place::new();
    let server = Server::start(&place, &["--cold", "--queue", "1"]);
    let id = server.occupy(SLEEPER);
    assert_eq!(server.expect(503, "GET /health", Value::Null)["status"], "queue-full");
    server.cancel(&id);
    server.await_health("ok");
}

#[test]
fn a_machine_that_fails_its_jobs_says_so_and_its_worker_takes_none_until_it_is_mended() {
    let (place, other) = (Place::new(), Place::new());
    let (_nats, url) = nats(&place, "-1", "-js -sd store");
    let options = ["--cold", "--java", &place.at("jdk")];
    let (alone, served) =
        (Server::start(&other, &options), Server::start(&place, &["--nats", &url]));
    let _worker = worker(&place, &[&["--nats", &url], &options[..]].concat());
    let request = json!({"source": java("")});
    alone.run("error", request.clone());
    served.run("error", request.clone());
    alone.await_health("jobs-failing");
    served.await_health("no-workers");

    std::os::unix::fs::symlink(jdk(17), place.at("jdk")).unwrap();
    for server in [alone, served] {
        server.await_health("ok");
        server.run("ok", request.clone());
    }
}

#[test]
fn jobs_that_outlast_all_their_limits_are_stuck() {
    let place = Place::new();
    place.write("policy.toml", "[limits]\ntime = '5s'\n");
    let (_nats, url) = nats(&place, "-1", "-js -sd store");
    // The worker lets a job run for longer than its server believes that any can.
    let server = Server::start(&place, &["--nats", &url, "--policy", "policy.toml"]);
    place.write("long.toml", "[limits]\ntime = '10m'\n");
    let _worker = worker(&place, &["--nats", &url, "--cold", "--policy", "long.toml"]);
    server.await_health("ok");
    let id = server.occupy(SLEEPER);
    server.get("/health");
    server.await_health("stuck");
    server.cancel(&id);
    server.await_health("ok");
    server.run("ok", bash("true"));
}
