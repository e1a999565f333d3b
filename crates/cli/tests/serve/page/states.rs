//! The page shows the true state of a job.

use serde_json::Value;

use super::steps::Page;
use crate::harness::{SLEEPER, Server, nats, serve, text, worker};
use crate::proxy::nginx;
use crate::support::Place;
use crate::web::key::{CONTROL, ENTER};
use crate::web::{Browser, in_each_browser};

in_each_browser!(
    a_double_click_makes_one_job,
    a_refusal_or_a_deleted_job_leaves_no_earlier_result,
    a_job_is_followed_across_a_restart,
    the_page_works_behind_nginx_and_in_front_of_workers,
);

fn a_double_click_makes_one_job(browser: &Browser) {
    let page = Page::open(browser);
    page.write_script(SLEEPER);
    page.double_click("#run");
    page.expect("#stdout", "started");
    page.press("#source", &format!("{CONTROL}{ENTER}"));
    page.click("#cancel");
    page.expect("#status", "Cancelled");
    page.expect("#recent", "Cancelled");
    page.expect_focus("run");
    assert_eq!(page.jobs().len(), 1);

    page.fill("#source", "true");
    page.evaluate("void (window.clicks = [])");
    page.evaluate(
        "document.addEventListener('click', event => window.clicks.push(event.detail), true)",
    );
    page.double_click("#run");
    page.expect("#status", "OK");
    // On a busy machine the second click can be so late that the browser takes each as a single one.
    let singles =
        page.evaluate("window.clicks.filter(count => count < 2).length").as_u64().unwrap();
    let made = page.jobs().len() as u64 - 1;
    assert!((1..=singles).contains(&made), "{made} jobs for {singles} single clicks");

    // Cancel is pressed before the server has answered.
    page.fill("#source", SLEEPER);
    page.evaluate("['run', 'cancel'].forEach(id => document.getElementById(id).click())");
    page.expect("#status", "Cancelled");
    assert_eq!(page.jobs()[0]["state"], "cancelled");
}

fn a_refusal_or_a_deleted_job_leaves_no_earlier_result(browser: &Browser) {
    let page = Page::open(browser);
    page.write_script("echo fine");
    page.run("OK");
    page.fill("#time", "1h");
    page.run("Not run");
    page.expect("#error", "Time limit must be above 0, and no more than 60s");
    page.expect_hidden("stdout");
    page.expect_value("document.getElementById('time').ariaInvalid", "true");
    page.fill("#time", "");
    page.fill("#args", "'open");
    page.run("Not run");
    page.expect("#error", "quote that is not closed");

    // The job must stay in the page's list, so no request for that list may still be on its way.
    page.reload();
    page.expect("#range", "1–1 of 1");
    let id = page.jobs()[0]["id"].take();
    page.server.expect(204, &format!("DELETE /v1/jobs/{}", text(&id)), Value::Null);
    page.click("#recent button");
    page.expect("#status", "was deleted, or has expired");
    page.expect("#range", "none yet");
    page.expect_hidden("cancel");
    page.expect_focus("history");
}

fn a_job_is_followed_across_a_restart(browser: &Browser) {
    let mut page = Page::open(browser);
    page.write_script("date +run-%N; sleep 600");
    page.click("#run");
    page.expect("#stdout", "run-");
    let output = "document.getElementById('stdout').textContent";
    let first = page.evaluate(output);
    let restart = |page: &mut Page, data: &str| {
        page.server.daemon.signal("-KILL");
        page.server.daemon.wait();
        page.expect("#status", "Lost the server");
        page.place.tool("sh", &["-c", data]);
        page.server = Server::of(&mut serve(&page.place, &["--listen", &page.server.address]));
    };
    restart(&mut page, "true");
    page.expect("#status", "Running");
    page.expect_value(&format!("{output}.length == 14 && {output} != {first}"), true);
    restart(&mut page, "rm -r data");
    page.expect("#status", "was deleted, or has expired");
}

fn the_page_works_behind_nginx_and_in_front_of_workers(browser: &Browser) {
    let place = Place::new();
    let (_nats, url) = nats(&place, "-1", "-js -sd store");
    let server = Server::start(&place, &["--nats", &url]);
    let (_nginx, address) = nginx(&place, &server);
    let page = Page::at(browser, &format!("https://{address}/"), server, place);
    page.write_script(SLEEPER);
    page.run("Queued");
    let _worker = worker(&page.place, &["--nats", &url]);
    page.expect("#stdout", "started");
    page.expect("#status", "Running");
    page.click("#cancel");
    page.expect("#status", "Cancelled");
    page.expect("#stdout", "started");
    page.click("#clear");
    page.choose("language", "java");
    page.run("OK");
    page.expect("#denials", "/etc/shadow");
    page.server.daemon.signal("-KILL");
    page.run("No answer");
}
