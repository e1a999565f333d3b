//! The guard as a service: signals, failures, its log and its metrics.

use std::net::TcpListener;
use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};

use crate::proxy::Peer;
use crate::web::{self, Server, eventually};
use crate::{READY, signal, skep};

const FLOW: &str = "<flow xmlns:skep='urn:skep:flow:1'><skep:ctl formula='AG EF state = paid'/>
    <view-state id='till'><skep:page path='/till'/><transition on='pay' to='paid'>
      <skep:request method='POST' path='/pay'/><skep:response json='ok=true'/></transition></view-state>
    <end-state id='paid'><skep:page path='/receipt'/></end-state></flow>";
const PAY: &str = "POST /pay?card=secret\r\nAuthorization: Bearer secret";
const PAID: &str = "HTTP/1.1 200 OK\nConnection: close\nTransfer-Encoding: chunked\n\n\
    6\n{\"ok\":\n5\ntrue}\n0\n\n";

/// The test plays the application.
struct Service {
    application: TcpListener,
    folder: tempfile::TempDir,
}

impl Service {
    fn new() -> Self {
        let application = TcpListener::bind("127.0.0.1:0").unwrap();
        application.set_nonblocking(true).unwrap();
        let service = Self { application, folder: tempfile::tempdir().unwrap() };
        service.write_flow(FLOW);
        service
    }

    fn write_flow(&self, text: &str) {
        std::fs::write(self.folder.path().join("till.xml"), text).unwrap();
    }

    fn guard(&self, options: &[&str]) -> Server {
        let upstream = format!("--upstream={}", self.application.local_addr().unwrap());
        let mut command = skep("guard");
        command.args(["till.xml", "--listen=127.0.0.1:0", "--session=bearer", &upstream]);
        Server::start(command.args(options).current_dir(&self.folder), READY)
    }

    /// Sends the payment, and calls `answer` once the application has it.
    fn pay(&self, guard: &Server, answer: impl FnOnce(Peer)) -> web::Reply {
        std::thread::scope(|scope| {
            let reply = scope.spawn(|| web::send(&guard.address, PAY, ""));
            let mut application = Peer::new(eventually(|| self.application.accept().ok()).0);
            application.head();
            answer(application);
            reply.join().unwrap()
        })
    }
}

fn reason(guard: &Server, head: &str) -> Value {
    serde_json::from_str::<Value>(&web::send(&guard.address, head, "").body).unwrap()["reason"]
        .take()
}

fn wait_for_log(guard: &Server, text: &str, times: usize) {
    eventually(|| (guard.log().matches(text).count() == times).then_some(()));
}

#[test]
fn a_stop_waits_for_a_slow_payment_and_the_next_guard_knows_of_it() {
    let service = Service::new();
    let mut guard = service.guard(&["--state=state"]);
    let reply = service.pay(&guard, |mut application| {
        signal(&guard, "TERM");
        eventually(|| (reason(&guard, "GET /receipt") == "unavailable").then_some(()));
        application.write(PAID);
    });
    assert_eq!((reply.status, reply.body.as_str()), (200, r#"{"ok":true}"#));
    assert!(guard.wait().success());
    assert_eq!(reason(&service.guard(&["--state=state"]), PAY), "already-done");
}

#[test]
fn a_hangup_reloads_the_flows_unless_they_fail_their_check() {
    let service = Service::new();
    let guard = service.guard(&[]);
    service.pay(&guard, |mut application| application.write(PAID));
    for (flow, logged, times, expected) in [
        (FLOW.replace("><", ">\n<"), "reloaded the flows", 1, "already-done"),
        (FLOW.replace("AG EF", "AG"), "kept the flows", 1, "already-done"),
        (FLOW.replace("</flow>", ""), "kept the flows", 2, "already-done"),
        (FLOW.replace("/pay", "/buy"), "reloaded the flows", 2, "not-in-flow"),
    ] {
        service.write_flow(&flow);
        signal(&guard, "HUP");
        wait_for_log(&guard, logged, times);
        assert_eq!(reason(&guard, PAY), expected);
    }
    assert_eq!(reason(&guard, "GET /receipt\r\nAuthorization: Bearer secret"), "expired");
}

#[test]
fn a_502_says_whether_the_request_was_sent_and_leads_back() {
    let service = Service::new();
    let guard = service.guard(&[]);
    let cut = "HTTP/1.1 200 OK\nContent-Length: 11\n\n{\"ok\"";
    for answer in ["", cut] {
        let reply = service.pay(&guard, |mut application| application.write(answer));
        let body: Value = serde_json::from_str(&reply.body).unwrap();
        assert_eq!(
            json!([reply.status, body["reason"], body["page"]]),
            json!([502, "outcome-unknown", "/till"])
        );
    }
    assert_eq!(service.pay(&guard, |mut application| application.write(PAID)).status, 200);

    let closed = crate::ReservedPort::new();
    let guard = crate::guard(&closed.address, &[]);
    let reply = web::send(&guard.address, "GET /login.php\r\nAccept: text/html", "");
    assert_eq!(reply.status, 502);
    for text in
        ["It is safe to send it again", "<a href=\"/\">Return to where you were", "Try again"]
    {
        assert!(reply.body.contains(text), "{}", reply.body);
    }
}

#[test]
fn the_log_names_the_client_and_no_secret() {
    let service = Service::new();
    let early = "GET /receipt\r\nAuthorization: Bearer secret\r\nX-Request-Id: 7\r\n\
        X-Forwarded-For: 192.0.2.1, 198.51.100.2, 10.1.1.1";
    let trusting = ["--trusted-proxy=127.0.0.1", "--trusted-proxy=10.0.0.0/8"];
    for (options, client) in [(&[][..], "127.0.0.1"), (&trusting, "198.51.100.2")] {
        let guard = service.guard(&[options, &["--log-format=json", "--log-steps"]].concat());
        reason(&guard, early);
        service.pay(&guard, |mut application| application.write(PAID));
        let log = guard.log();
        let events =
            Vec::from_iter(log.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()));
        let [.., refused, step] = &events[..] else { panic!("{log}") };
        let expected = json!({
            "version": 1, "time": refused["time"], "event": "refused", "client": client,
            "session": step["session"].as_str().unwrap(), "request_id": "7", "method": "GET",
            "path": "/receipt", "flow": "till", "state": "till", "to": null, "reason": "not-yet",
            "status": 403, "message": "another step must come first",
        });
        assert_eq!(*refused, expected);
        assert_eq!(json!([step["event"], step["to"]]), json!(["step", "paid"]));
        assert!(!log.contains("secret"));
    }
}

#[test]
fn prometheus_reads_the_metrics() {
    const PARSE: &str = "import sys
from prometheus_client.parser import text_string_to_metric_families as parse
for family in parse(sys.argv[1]):
    for sample in family.samples:
        print(sample.name, *sample.labels.values(), int(sample.value))";
    let service = Service::new();
    service.write_flow(&FLOW.replace("'paid'", "'p\"d'").replace("state = paid", "TRUE"));
    let guard = service.guard(&["--metrics=127.0.0.1:0"]);
    service.pay(&guard, |mut application| application.write(PAID));
    reason(&guard, PAY);
    let log = guard.log();
    let address = log.split_once("metrics on http://").unwrap().1.split_once('/').unwrap().0;
    let text = web::send(address, "GET /metrics", "").body;
    assert_eq!(reason(&guard, "GET /metrics"), "not-in-flow");

    let tools = PathBuf::from(std::env::var_os("SKEP_TOOLS").unwrap_or("/opt/skep".into()));
    let parsed =
        Command::new(tools.join("judge0-clients/bin/python")).args(["-c", PARSE, &text]).output();
    let parsed = String::from_utf8(parsed.unwrap().stdout).unwrap();
    for sample in [
        "requests_total step 1",
        "requests_total refused 1",
        "refusals_total already-done 1",
        "steps_total till p\"d 1",
        "sessions 1",
        "upstream_seconds_bucket +Inf 1",
    ] {
        assert!(
            parsed.lines().any(|line| line == format!("skep_guard_{sample}")),
            "{sample}: {text}"
        );
    }
}
