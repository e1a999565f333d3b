//! Workers, through a real NATS server.

use serde_json::{Value, json};

use crate::harness::{
    SLEEPER, Server, bash, certify, is_on_disk, java, nats, refusal, serve, text, worker,
};
use crate::support::Place;
use crate::web::eventually;

#[test]
fn a_worker_runs_streams_and_cancels_under_its_own_ceiling() {
    let place = Place::new();
    let (_nats, url) = nats(&place, "-1", "-js -sd store");
    let server = Server::start(&place, &["--nats", &url]);
    assert_eq!(server.expect(503, "GET /health", Value::Null)["status"], "no-workers");
    place.write("policy.toml", "[limits]\noutput = '4M'\n");
    let mut worker = worker(&place, &["--nats", &url, "--policy", "policy.toml"]);
    assert_eq!(server.run("ok", json!({"source": java("System.out.print(7);")}))["stdout"], "7");
    eventually(|| (server.get("/workers")[0]["available"] == 1).then_some(()));

    // Each way, it is more than NATS carries in a message.
    let large = "0123456789".repeat(300_000);
    assert!(
        server.run("ok", json!({"language": "bash", "source": "cat", "stdin": large}))["stdout"]
            == large
    );
    assert_eq!(text(&server.run("output-limit", bash("yes"))["stdout"]).len(), 4 << 20);

    server.run("error", json!({"language": "bash", "source": "yes", "limits": {"output": "5M"}}));

    let (running, waiting) = (server.occupy(SLEEPER), server.submit(SLEEPER));
    let [waiting, running] = [waiting, running].map(|id| server.cancel(&id));
    assert_eq!([&waiting["state"], &running["state"]], ["cancelled"; 2]);
    assert_eq!(running["stdout"], "started\n");
    let last = server.occupy("echo a; sleep 1; echo b");
    worker.signal("-TERM");
    assert!(worker.wait().success());
    assert_eq!(server.result(&last)["stdout"], "a\nb\n");
}

#[test]
fn a_job_outlives_a_killed_worker_and_a_stalled_one_and_has_one_result() {
    let place = Place::new();
    let (_nats, url) = nats(&place, "-1", "-js -sd store");
    let (server, options) = (Server::start(&place, &["--nats", &url]), ["--nats", &url]);
    let (mut stalled, script) = (worker(&place, &options), "date +%N; sleep 4");
    let first = server.occupy(script);
    stalled.signal("-STOP");
    let killed = worker(&place, &options);
    let ids = [first, server.occupy(script)];
    drop(killed);
    let _heir = worker(&place, &options);
    let results = ids.each_ref().map(|id| server.result(id));
    assert!(results.iter().all(|job| job["report"]["status"] == "ok"), "{results:#?}");

    // It wakes, and hands in a second result.
    stalled.signal("-CONT");
    stalled.expect(r#""event":"job""#);
    server.run("ok", bash("true"));
    assert_eq!(ids.map(|id| server.result(&id)), results);
    assert_eq!(server.daemon.log().matches(r#""event":"job""#).count(), 3);
}

#[test]
fn jobs_outlive_the_server_and_the_loss_of_all_that_nats_held() {
    let place = Place::new();
    let (first, url) = nats(&place, "-1", "-js -sd store");
    let server = Server::start(&place, &["--nats", &url]);
    let ids = [1, 2, 3].map(|number| server.submit(&format!("echo {number}")));
    drop(server);
    let server = Server::start(&place, &["--nats", &url]);
    server.get(&format!("/v1/jobs/{}?wait=1s", ids[0]));
    drop(first);
    let late = server.submit("echo 4");
    let _second = nats(&place, url.rsplit(':').next().unwrap(), "-js -sd empty");
    let _worker = worker(&place, &["--nats", &url]);
    assert_eq!(ids.map(|id| server.result(&id)["stdout"].take()), ["1\n", "2\n", "3\n"]);
    assert_eq!(server.result(&late)["stdout"], "4\n");
}

#[test]
fn credentials_and_tls_are_used_and_needed() {
    let place = Place::new();
    certify(&place);
    let secure = "-js -sd store --user u --pass p@ss-word --tlsverify --tlscert cert.pem --tlskey key.pem --tlscacert ca.pem";
    let (_nats, address) = nats(&place, "-1", secure);
    let tls = "[nats]\nca = 'ca.pem'\ncertificate = 'cert.pem'\nkey = 'key.pem'\n";
    place
        .write("tls.toml", tls)
        .write("all.toml", format!("{tls}user = 'u'\npassword = 'p@ss-word'\n"));
    let (bare, with_password) =
        (format!("tls://{address}"), format!("tls://u:p%40ss-word@{address}"));
    assert!(
        refusal(&mut serve(&place, &["--nats", &bare, "--config", "tls.toml"]))
            .contains("authorization")
    );
    let said = refusal(&mut serve(&place, &["--nats", &with_password]));
    assert!(said.contains("certificate") && !said.contains("ss-word"), "{said}");

    let server = Server::start(&place, &["--nats", &with_password, "--config", "tls.toml"]);
    let _worker = worker(&place, &["--nats", &bare, "--config", "all.toml"]);
    server.run("ok", bash("true"));
    assert!(!server.daemon.log().contains("ss-word"));
}

#[test]
fn cancelling_one_job_leaves_the_others_in_the_queue() {
    let place = Place::new();
    let (mut traced, url) = nats(&place, "-1", "-js -sd store -V");
    let server = Server::start(&place, &["--nats", &url]);
    let _worker = worker(&place, &["--nats", &url]);
    let running = server.occupy(SLEEPER);
    let [unwanted, wanted] = ["true", "echo ran"].map(|script| server.submit(script));
    traced.expect(&format!("PUB skep.jobs.{wanted}"));
    server.cancel(&unwanted);
    traced.expect(&format!("PUB skep.cancel.{unwanted}"));
    server.cancel(&running);
    assert_eq!(server.result(&wanted)["stdout"], "ran\n");
}

#[test]
fn a_worker_that_takes_a_cancelled_job_is_told_to_stop() {
    let place = Place::new();
    let (mut traced, url) = nats(&place, "-1", "-js -sd store -V");
    let server = Server::start(&place, &["--nats", &url]);
    let mut worker = worker(&place, &["--nats", &url]);
    traced.expect("PUB $JS.API.CONSUMER.MSG.NEXT.SKEP_JOBS");
    // The job reaches the worker's socket, and is cancelled before the worker listens for that.
    worker.signal("-STOP");
    let id = server.submit(SLEEPER);
    traced.expect(&format!("PUB skep.jobs.{id}"));
    server.cancel(&id);
    traced.expect(&format!("PUB skep.cancel.{id}"));
    worker.signal("-CONT");
    let next = server.submit("true");
    assert_eq!(server.result(&next)["report"]["status"], "ok");
    worker.expect(&next);
    assert!(!worker.log().contains("time-limit"), "{}", worker.log());
}

#[test]
fn nats_has_no_job_on_its_disk() {
    let place = Place::new();
    let (_nats, url) = nats(&place, "-1", "-js -sd store");
    let server = Server::start(&place, &["--nats", &url]);
    let _worker = worker(&place, &["--nats", &url]);
    server.occupy(&format!("{SLEEPER} # CONFIDENTIAL"));
    assert!(
        is_on_disk(&place, "data", "CONFIDENTIAL") && !is_on_disk(&place, "store", "CONFIDENTIAL")
    );
}
