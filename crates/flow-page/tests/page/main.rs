//! The page in Chromium, and its endpoint, on a server that has a token.

#[path = "../../../cli/tests/support/web/mod.rs"]
mod web;

use axum::extract::Request;
use axum::http::StatusCode;
use axum::middleware::{Next, from_fn};
use serde_json::{Value, json};
use web::Browser;

const SHOP: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/shop/shop.xml");

/// Returns the server's address.
fn serve() -> String {
    let authorise =
        async |request: Request, next: Next| match request.headers().get("authorization") {
            Some(token) if token == "Bearer secret" => Ok(next.run(request).await),
            _ => Err(StatusCode::UNAUTHORIZED),
        };
    let router = skep_flow_page::page().merge(skep_flow_page::api().layer(from_fn(authorise)));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || runtime.block_on(async { axum::serve(listener, router).await }));
    address
}

fn post(name: &str, text: &str) -> (u16, Value) {
    let head = "POST /flow/check\r\nAuthorization: Bearer secret\r\nContent-Type: application/json";
    let reply =
        web::send(&serve(), head, &json!({"files": [{"name": name, "text": text}]}).to_string());
    (reply.status, serde_json::from_str(&reply.body).unwrap())
}

#[test]
fn a_user_steps_through_a_counterexample() {
    let browser = Browser::start();
    browser.open(&serve(), "/flow");
    browser.click("#check");
    for (prompt, token) in [("needs its token", "wrong"), ("was refused", "secret")] {
        browser.expect("#ask", prompt);
        browser.fill("#token", token);
        browser.click("#use-token");
    }
    browser.expect("#verdicts", "Fails: AG (state = pay -> member)");
    let stored = json!({"script": "return sessionStorage.getItem('skep-token')", "args": []});
    assert_eq!(browser.command("/execute/sync", stored).unwrap(), "secret");

    browser.expect("[data-state].current", "cart");
    browser.click("#next");
    browser.click("#next");
    browser.expect("[data-state].current", "pay");
    browser.expect("[data-from=login][data-to=pay].current", "skip");
    browser.expect("#values", "member = false");
    browser.click("#previous");
    browser.expect("[data-state].current", "login");

    browser.fill("#formula", "AG state != paid");
    browser.click("#check");
    browser.expect("#error", "has no state `paid`");

    browser.fill("#formula", "AG (state = pay -> loggedIn)");
    browser.upload("#upload", &[std::fs::canonicalize(SHOP).unwrap().display().to_string()]);
    browser.expect("#verdicts", "Holds: AG (state = pay -> loggedIn)");
    browser.expect("[data-state=authenticate]", "authenticate");

    browser.fill("#formula", "");
    browser.fill(
        "#text",
        "<flow><view-state id='&lt;img src=x>'><transition to='gone'/></view-state></flow>",
    );
    browser.click("#check");
    browser.expect("#findings", "shop.xml:1: error: `<img src=x>` leads to `gone`");
    browser.expect("[data-state]", "<img src=x>");
}

#[test]
fn the_servers_files_are_out_of_reach() {
    let folder = std::fs::canonicalize(SHOP).unwrap().with_file_name("");
    let flow =
        format!("<flow parent='shop, {}shop'><end-state id='end'/></flow>", folder.display());
    let (status, answer) = post(folder.join("beside.xml").to_str().unwrap(), &flow);
    assert_eq!(status, 200);
    let rules = answer["findings"].as_array().unwrap().iter().map(|finding| &finding["rule"]);
    assert_eq!(Vec::from_iter(rules), ["missing-parent"; 2]);
}

#[test]
fn too_much_is_refused() {
    assert_eq!(post("f.xml", &" ".repeat(2 << 20)).0, 413);
    let calls =
        String::from_iter((0..1000).map(|n| format!("<subflow-state id='s{n}' subflow='f'/>")));
    let (status, answer) = post("f.xml", &format!("<flow>{calls}</flow>"));
    assert_eq!(status, 422);
    assert!(answer["error"].as_str().unwrap().contains("more than 500000 parts"), "{answer}");
}
