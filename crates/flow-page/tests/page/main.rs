//! The page in Chromium and Firefox, and its endpoint, on a server that has a token.

mod browsing;
#[path = "../../../cli/tests/support/web/mod.rs"]
mod web;

use axum::extract::Request;
use axum::http::StatusCode;
use axum::middleware::{Next, from_fn};
use serde_json::{Value, json};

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
