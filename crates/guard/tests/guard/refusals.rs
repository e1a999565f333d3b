//! A refusal tells the truth.

use std::time::Duration;

use serde_json::{Value, json};
use skep_guard::Settings;

use crate::{Client, FORM, LOG_IN, PAY, SHOP, at_the_till};

#[tokio::test]
async fn the_second_click_on_a_slow_payment_is_told_that_the_first_paid() {
    let client = at_the_till(Settings::default()).await;
    let before = client.reached();
    let click = |boundary| {
        let part = "Content-Disposition: form-data; name=\"jars\"\r\n\r\n1";
        format!(
            "{PAY} | accept: text/html | content-type: multipart/form-data; boundary={boundary}\n\n\
             --{boundary}\r\n{part}\r\n--{boundary}--\r\n"
        )
    };
    let (_first, second) = (client.begin(&click("AAA")).await, client.begin(&click("BBB")).await);
    client.application.gate.add_permits(2);
    let second = second.await.unwrap();
    assert_eq!(client.reached(), before + 1);
    assert!(second.body.contains("<h1>Already done</h1>"), "{}", second.body);
    assert!(second.body.contains("<a href=\"/members.php\">Continue</a>"));
}

#[tokio::test]
async fn only_the_same_request_of_the_same_round_is_already_done() {
    let mut client = at_the_till(Settings::default()).await;
    client.application.gate.add_permits(1);
    let pay = |jars| format!("{PAY} | {FORM}jars={jars}");
    client.run(&[&format!("+ {}", pay(1)), &format!("not-yet {}", pay(2))]).await;
    client.run(&[&format!("already-done {}", pay(1))]).await;
    assert_eq!(client.last["content-type"], "application/json");
    let message =
        "This request was not sent again: the application has already handled the same request.";
    assert_eq!(
        serde_json::from_str::<Value>(&client.body).unwrap(),
        json!({"version": 1, "reason": "already-done", "message": message, "page": "/members.php"})
    );
    client.run(&["+ GET /pay.php", "+ GET /members.php", &format!("not-yet {}", pay(1))]).await;
}

#[tokio::test]
async fn a_click_that_waited_for_a_failure_is_held_back_but_a_retry_is_not() {
    let mut client = at_the_till(Settings::default()).await;
    let (before, failing) = (client.reached(), "POST /pay.php | reply: 502 | wait: yes");
    let (_first, second) = (client.begin(failing).await, client.begin(failing).await);
    client.application.gate.add_permits(2);
    assert_eq!(second.await.unwrap().last["skep-refusal"], "outcome-unknown");
    assert_eq!(client.reached(), before + 1);
    client
        .run(&[&format!("+ {failing}"), "+ GET /members.php", "outcome-unknown POST /pay.php"])
        .await;
}

#[tokio::test]
async fn early_late_and_expired_are_told_apart() {
    let mut client = Client::new(SHOP);
    client
        .run(&["not-yet POST /pay.php", "not-in-flow PUT /pay.php", "not-in-flow GET /none"])
        .await;
    client.run(&["+ GET /login.php", LOG_IN, "no-longer GET /login.php"]).await;
    client.run(&["- POST /.skep/restart", "not-yet POST /pay.php"]).await;

    let mut brief = Client::with(SHOP, Settings { idle: Duration::ZERO, ..Settings::default() });
    brief.run(&["+ GET /login.php", "expired POST /login.php"]).await;
}

#[tokio::test]
async fn a_bound_value_stays_text_in_the_page() {
    let flow = "<flow><view-state id='a'><transition on='go' to='b'><skep:request path='/b' params='q={q}' bind='q'/>
        </transition></view-state><view-state id='b'><skep:page path='/b' params='q={q}'/></view-state></flow>";
    let mut client = Client::new(flow);
    client.run(&["+ GET /b?q=%22%3E%3Cb%3E", "other-value GET /b?q=x | accept: text/html"]).await;
    assert!(client.body.contains(r#"<a href="/b?q=%22%3E%3Cb%3E">"#), "{}", client.body);
}
