//! Signing in and out.

use crate::harness::{Server, TOKEN};
use crate::support::Place;
use crate::web::key::ESCAPE;
use crate::web::{Browser, in_each_browser};

in_each_browser!(a_bad_token_is_asked_for_again_and_signing_out_forgets_all);

fn a_bad_token_is_asked_for_again_and_signing_out_forgets_all(browser: &Browser) {
    let place = Place::new();
    let server = Server::start(&place, &["--cold"]);
    browser.open(&server.address, "/");
    browser.fill("#token", &format!("“{TOKEN}”\n"));
    browser.expect("#refused", "curly quotes");
    browser.screenshot("sign-in");
    browser.fill("#token", "not-the-right-token\n");
    browser.expect("#refused", "not accepted");
    browser.press("#token", ESCAPE);
    browser.click("#session");
    browser.fill("#token", &format!(" {TOKEN} \n"));
    browser.expect("#ceiling", "60s");
    browser.fill("#source", "private");

    browser.click("a[href=flow]");
    browser.expect("h1", "flow");
    assert_eq!(browser.evaluate("sessionStorage['skep-token']"), TOKEN);
    // As an earlier release stored it.
    browser.evaluate("sessionStorage['skep-token'] = '“'");
    browser.open(&server.address, "/");
    browser.fill("#token", &format!("{TOKEN}\n"));
    browser.expect_value("document.getElementById('source').value", "private");
    browser.click("#session");
    browser.expect("#login", "token");
    assert_eq!(
        browser.evaluate("sessionStorage.length + document.getElementById('source').value"),
        "0"
    );
}
