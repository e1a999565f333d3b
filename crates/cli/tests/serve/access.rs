//! Tokens: who gets in, what they see, and their share.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::harness::{SLEEPER, Server, TOKEN, bash, java, refusal, says, serve, text};
use crate::support::Place;
use crate::web;

const OTHER: &str = "second-secret-token";

fn with_other(quota: &str, options: &[&str]) -> (Place, Server) {
    let place = Place::new();
    place.write(
        "skep.toml",
        format!("\u{feff}[[token]]\r\nname = 'other'\r\nsecret = '{OTHER}'\r\n{quota}"),
    );
    let server = Server::start(&place, &[&["--config", "skep.toml"], options].concat());
    (place, server)
}

#[test]
fn a_token_is_made_kept_required_and_never_logged() {
    let place = Place::new();
    let start = || Server::of(serve(&place, &[]).env_remove("SKEP_TOKEN"));
    drop(start());
    let token = place.read("data/token").trim().to_owned();
    place.write("data/token", format!("\u{feff}{token}\r\n"));
    for private in ["data", "data/token", "data/jobs.sqlite", "data/jobs.sqlite-wal"] {
        assert_eq!(
            std::fs::metadata(place.at(private)).unwrap().permissions().mode() & 0o077,
            0,
            "{private}"
        );
    }
    let server = start();
    let status = |head: &str| web::send(&server.address, head, "").status;
    for head in [
        "POST /v1/run",
        "GET /v1/jobs",
        "POST /submissions",
        "GET /about",
        "POST /run_code",
        "GET /metrics",
        "POST /flow/check",
    ] {
        assert_eq!(
            (status(head), status(&format!("{head}\r\nX-Auth-Token: {TOKEN}"))),
            (401, 401),
            "{head}"
        );
    }
    for head in [
        format!("GET /v1/jobs\r\nAuthorization: bearer {token}"),
        format!("GET /v1/jobs\r\nx-auth-token: {token}"),
        format!("POST /authenticate?X-Auth-Token={token}"),
        format!("GET /{token}/languages/"),
        "GET /health".into(),
        "GET /flow".into(),
    ] {
        assert_eq!(status(&head), 200, "{head}");
    }
    assert_eq!(
        [status(&format!("POST /{token}x/run_code")), status(&format!("GET /submissions/{token}"))],
        [404, 401]
    );
    let log = server.daemon.log();
    assert!(log.contains(r#""route":"/languages""#) && !log.contains(&token), "{log}");
    log.lines().for_each(|line| {
        assert!(serde_json::from_str::<Value>(line).unwrap()["event"].is_string())
    });
}

#[test]
fn a_wrong_set_up_is_refused_without_showing_a_secret() {
    let place = Place::new();
    assert!(refusal(serve(&place, &[]).env("SKEP_TOKEN", "")).contains("at least 12"));
    assert!(refusal(&mut serve(&place, &["--callback-host", "http://x/"])).contains("HOST:PORT"));
    place.write("skep.toml", format!("[[token]]\nname = 'a'\nsecret = '{OTHER}\n"));
    let said = refusal(&mut serve(&place, &["--config", "skep.toml"]));
    assert!(said.contains("skep.toml:3") && !said.contains(OTHER), "{said}");
    let row = "[[language]]\nname = 'a'\nids = [7]\nrun = 'true'\n";
    for (file, why) in [
        (row.replace("true", ""), "has no command to run"),
        (format!("{row}{}", row.replace("'a'", "'A'").replace('7', "8")), "of an earlier one"),
        (format!("{row}{}", row.replace("'a'", "'b'")), "of an earlier one"),
        ("[[token]]\nname = 'a'\nsecret = 123456789012345".into(), "a number, expected a string"),
    ] {
        place.write("skep.toml", file);
        let said = refusal(&mut serve(&place, &["--config", "skep.toml"]));
        assert!(said.contains(why) && !said.contains("123456789"), "{said}");
    }
    place.write("policy.toml", "[grants]\nread = ['absent']\n");
    assert!(refusal(&mut serve(&place, &["--policy", "policy.toml"])).contains("absent"));
    let _server = Server::start(&place, &[]);
    assert!(refusal(&mut serve(&place, &[])).contains("another server"));
}

#[test]
fn a_token_sees_only_its_own_jobs() {
    let (_place, server) = with_other("", &[]);
    let (other, keyed) = (server.with_token(OTHER), "POST /v1/run\r\nIdempotency-Key: k");
    let finished = server.expect(200, keyed, bash("true"));
    for id in [text(&finished["id"]), &server.occupy(SLEEPER)] {
        for head in [
            "GET /v1/jobs/ID",
            "GET /v1/jobs/ID/events",
            "GET /v1/jobs/ID/request",
            "POST /v1/jobs/ID/cancel",
            "DELETE /v1/jobs/ID",
        ] {
            other.expect(404, &head.replace("ID", id), Value::Null);
        }
        server.get(&format!("/v1/jobs/{id}"));
    }
    assert_eq!(other.get("/v1/jobs"), json!({"jobs": [], "total": 0}));
    assert_ne!(other.expect(200, keyed, bash("true"))["id"], finished["id"]);
}

#[test]
fn no_grant_shows_a_guest_the_store_or_the_tokens() {
    let place = Place::new();
    place.write("skep.toml", format!("[[token]]\nname = 'other'\nsecret = '{OTHER}'\n"));
    place.write("policy.toml", "[grants]\nread = ['.']\n").write("open.txt", "granted\n");
    let server = Server::start(&place, &["--config", "skep.toml", "--policy", "policy.toml"]);
    let script =
        format!("cd {}; cat open.txt skep.toml data/*; env | grep -i token; true", place.at(""));
    assert_eq!(server.run("ok", bash(&script))["stdout"], "granted\n");
}

#[test]
fn the_policys_rules_denials_and_hosts_bind_every_api() {
    let (place, listener) = (Place::new(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let port = listener.local_addr().unwrap().port();
    let rule = r#"[[rule]]
        name = "no-notes"
        never = 'write("/skep/work/notes")'"#;
    place.write(
        "policy.toml",
        format!("[grants]\nnet = ['localhost:{port}']\n[deny]\ncode = ['java.lang.Math']\n{rule}"),
    );
    let server = Server::start(&place, &["--policy", "policy.toml"]);
    server.run("rejected", json!({"source": java("Math.abs(1);")}));
    says(&server.expect(422, "POST /v1/test", json!({"source": "", "tests": {}})), "denies code");
    let write = |name| json!({"source": java(&format!(r#"Files.writeString(Path.of("{name}"), "");"#)), "timeline": true});
    server.run("ok", write("other"));
    says(
        &server.expect(200, "POST /v1/run", write("notes"))["timeline"],
        r#""refused_by":"no-notes""#,
    );
    for (enable_network, status) in [(true, 3), (false, 11)] {
        let source = java(&format!(r#"new java.net.Socket("localhost", {port}).close();"#));
        let request =
            json!({"language_id": 62, "source_code": source, "enable_network": enable_network});
        let answer = server.expect(201, "POST /submissions?wait=true", request);
        assert_eq!(answer["status"]["id"], status, "{answer:#}");
    }
}

#[test]
fn a_full_queue_refuses_and_a_newcomer_is_not_kept_behind_it() {
    let (_place, server) =
        with_other("queue = 9\njobs_per_minute = 4", &["--slots", "1", "--queue", "8"]);
    let (other, post) = (server.with_token(OTHER), "POST /v1/run?wait=false");
    let sleepers = [
        server.occupy(SLEEPER),
        server.submit(SLEEPER),
        server.submit(SLEEPER),
        server.submit(SLEEPER),
    ];
    says(&server.expect(429, post, bash("true")), "part of the queue");
    let quick = [(); 4].map(|()| other.submit("true"));
    assert_eq!(other.raw(post, &bash("true").to_string()).all("retry-after").next(), Some("1"));
    let submission = json!({"language_id": 46, "source_code": "true"});
    assert_eq!(
        other.expect(503, "POST /submissions", submission.clone()),
        json!({"error": "queue is full"})
    );

    // Three sleepers came first, and would hold the only slot for minutes.
    server.cancel(&sleepers[0]);
    assert_eq!(other.result(&quick[0])["report"]["status"], "ok");
    sleepers.iter().rev().for_each(|id| drop(server.cancel(id)));
    other.result(&quick[3]);
    let batch = |size| json!({"submissions": vec![&submission; size]});
    says(&other.expect(429, "POST /submissions/batch", batch(4)), "minute");
    says(&other.expect(422, "POST /submissions/batch", batch(5)), "at most 4");
}
