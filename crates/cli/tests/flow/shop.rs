//! The PHP shop, with and without the guard.

use std::process::Command;

use serde_json::json;

use crate::web::{self, Browser, Server};
use crate::{SHOP, guard};

struct Shop {
    server: Server,
    _sessions: tempfile::TempDir,
}

impl Shop {
    fn start() -> Self {
        let sessions = tempfile::tempdir().unwrap();
        let mut php = Command::new("php");
        php.arg(format!("-dsession.save_path={}", sessions.path().display()));
        php.args(["-S", "127.0.0.1:0", "-t", &SHOP.replace("shop.xml", "www")]);
        Self { server: Server::start(&mut php, "http://127.0.0.1:"), _sessions: sessions }
    }

    fn shipped(&self) -> usize {
        self.server.log().matches("shipped a jar").count()
    }
}

/// Sends requests, each `METHOD TARGET BODY`, keeping cookies. Returns their statuses.
fn visit(server: &Server, requests: &[&str]) -> Vec<u16> {
    let mut cookies = String::new();
    let send = |request: &&str| {
        let (request, body) = request.rsplit_once(' ').unwrap();
        let head = format!(
            "{request}\r\nCookie: {cookies}\r\nContent-Type: application/x-www-form-urlencoded"
        );
        let reply = web::send(&server.address, &head, body);
        reply
            .all("set-cookie")
            .for_each(|line| cookies = format!("{}; {cookies}", line.split(';').next().unwrap()));
        reply.status
    };
    requests.iter().map(send).collect()
}

#[test]
fn raw_requests_can_pay_without_login_only_without_the_guard() {
    let shop = Shop::start();
    let guard = guard(&shop.server.address, &[]);
    let ways = [
        "POST /pay.php ",
        "POST /pay.php/x ",
        "POST /static/../pay.php ",
        "POST /%70ay.php ",
        "POST //pay.php ",
    ];
    assert_eq!(visit(&guard, &ways), [403, 403, 400, 403, 400]);
    let failed =
        ["GET /login.php ", "POST /login.php password=guess", "GET /pay.php ", "POST /pay.php "];
    assert_eq!(visit(&guard, &failed), [200, 200, 403, 403]);
    assert!(!shop.server.log().contains("pay.php"));

    let honest = [
        "GET /login.php ",
        "POST /login.php password=clover",
        "GET /pay.php ",
        "POST /pay.php ",
        "POST /pay.php ",
    ];
    assert_eq!(visit(&guard, &honest), [200, 303, 200, 303, 403]);
    assert_eq!(shop.shipped(), 1);

    assert_eq!(visit(&shop.server, &ways), [303; 5]);
    assert_eq!(shop.shipped(), 6);
}

#[test]
fn report_only_tells_of_the_stray_request_alone() {
    let shop = Shop::start();
    let guard = guard(&shop.server.address, &["--report-only"]);
    assert_eq!(visit(&guard, &["GET /pay.php ", "POST /pay.php "]), [200, 303]);
    assert_eq!(shop.shipped(), 1);
    let log = guard.log();
    let reports = Vec::from_iter(log.lines().filter(|line| line.contains("refuse")));
    let expected = "skep: would-refuse GET /pay.php from 127.0.0.1 in shop at index: \
        not-yet: another step must come first";
    assert_eq!(reports, [expected]);
}

#[test]
fn chromium_can_pay_without_login_only_without_the_guard() {
    let (shop, browser) = (Shop::start(), Browser::start());
    browser.open(&shop.server.address, "/pay.php");
    browser.click("button");
    browser.expect("h1", "Log in");
    assert_eq!(shop.shipped(), 1);

    let guard = guard(&shop.server.address, &[]);
    let assert_refused = || {
        browser.open(&guard.address, "/pay.php");
        browser.expect("h1", "Not yet");
        browser.click("a");
    };
    let log_in = |password| {
        browser.fill("input", password);
        browser.click("button");
    };
    assert_refused();
    browser.click("a[href='/login.php']");
    log_in("guess");
    browser.expect("[role=alert]", "Wrong password");
    assert_refused();
    log_in("clover");
    browser.click("a[href='/pay.php']");
    browser.expect("h1", "Pay");
    browser.click("button");
    browser.expect("p", "Jars ordered: 1");
    browser.click("button");
    browser.expect("h1", "Honey shop");
    browser.command("/back", json!({})).unwrap();
    browser.expect("h1", "Not yet");
    assert_refused();
    assert_eq!(shop.shipped(), 2);
}
