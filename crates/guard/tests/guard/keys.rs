//! Sessions that are known by the application's own cookie or token.

use std::time::Duration;

use skep_guard::{Guard, SessionKey, Settings};

use crate::{Client, LOG_IN, SHOP, model};

pub const API: &str = "<flow><view-state id='out'><transition on='password' to='code'>
      <skep:request method='POST' path='/login'/><skep:response status='200' token='token'/></transition></view-state>
    <view-state id='code'><transition on='code' to='in'>
      <skep:request method='POST' path='/code'/><skep:response json='ok=true'/></transition></view-state>
    <view-state id='in'><skep:page path='/data'/></view-state></flow>";

pub fn keyed_by(key: &str) -> Settings {
    Settings { session: key.parse().unwrap(), ..Settings::default() }
}

/// A client with the cookie `SID=one`, which has logged in.
async fn member() -> Client {
    let mut client = Client::with(SHOP, keyed_by("cookie:SID"));
    client.run(&["+ GET /login.php", &format!("{LOG_IN} | reply-set-cookie: SID=one")]).await;
    assert_eq!(client.cookie, "skep-flow=");
    client.cookie = "theme=dark; SID=one".to_owned();
    client
}

#[tokio::test]
async fn the_position_follows_the_applications_cookie() {
    let mut client = member().await;
    client.run(&["+ GET /members.php"]).await;
    assert_eq!(client.forwarded("cookie").unwrap(), "theme=dark; SID=one");
    assert!(!client.last.contains_key("set-cookie"));

    client.run(&["+ GET /static/a | reply-set-cookie: SID=two", "expired GET /members.php"]).await;
    client.cookie.clear();
    client.run(&["not-yet GET /members.php | cookie: SID=three"]).await;
    client.run(&["+ GET /members.php | cookie: SID=two"]).await;
    client.run(&["+ GET /static/a | cookie: SID=two | reply-set-cookie: SID=; Max-Age=0"]).await;
    client.run(&["- GET /members.php | cookie: SID=two"]).await;
}

#[tokio::test]
async fn a_second_cookie_cannot_ride_on_the_first_ones_position() {
    let mut client = member().await;
    for second in ["SID=x", "sid=x", "a=b,SID=x", "a=b SID=x", "%53ID=x", "SID =x", "SID[]=x"] {
        client.run(&[&format!("unclear GET /members.php | cookie: {second}")]).await;
    }
    client
        .run(&["+ GET /members.php | cookie: OLD_SID=x; a=SID", "+ GET /static/a | cookie: SID=x"])
        .await;
}

#[tokio::test]
async fn all_spellings_of_a_cookie_share_one_position() {
    let mut client = member().await;
    client.cookie.clear();
    client.run(&["+ GET /pay.php | cookie: SID=%6fne"]).await;
    client
        .run(&[r#"+ POST /pay.php | cookie: SID="one""#, "+ POST /pay.php | cookie: SID=one"])
        .await;
    client.run(&[r#"unclear POST /pay.php | cookie: SID="\157ne""#]).await;
}

#[tokio::test]
async fn a_repeat_of_a_login_gets_the_cookie_that_was_lost() {
    let mut client = Client::with(SHOP, keyed_by("cookie:SID"));
    client.cookie = "SID=before".to_owned();
    let log_in = format!("{} | reply-set-cookie: SID=after", &LOG_IN[2..]);
    client
        .run(&["+ GET /login.php", &format!("+ {log_in}"), &format!("already-done {log_in}")])
        .await;
    assert_eq!(client.last["set-cookie"], "SID=after");
    client.run(&[&format!("- {log_in} | another: header"), "- GET /members.php"]).await;
    assert!(!client.last.contains_key("set-cookie"));
}

#[tokio::test]
async fn starting_again_removes_the_applications_cookie() {
    let mut client = member().await;
    client.run(&["- POST /.skep/restart | sec-fetch-site: cross-site", "+ GET /members.php"]).await;
    client.run(&["- POST /.skep/restart"]).await;
    assert!(client.last["set-cookie"].to_str().unwrap().starts_with("SID=; Max-Age=0"));
    client.run(&["not-yet GET /members.php"]).await;
}

#[tokio::test]
async fn a_token_from_a_response_carries_the_position_without_cookies() {
    let mut client = Client::with(API, keyed_by("bearer"));
    client.run(&[r#"+ POST /login | authorization: Basic eDp5 | answer: {"token": "t"}"#]).await;
    assert!(!client.last.contains_key("set-cookie"));
    let code = r#"POST /code | answer: {"ok": true} | cookie: other=user | authorization: Bearer"#;
    client.run(&[&format!("not-yet {code} u"), &format!("+ {code} t")]).await;
    assert_eq!(client.forwarded("cookie"), None);
    client
        .run(&[
            "+ GET /data | authorization: bearer t",
            "not-yet GET /data | authorization: Bearer T",
            "not-yet GET /data",
            "unclear GET /data | authorization: Bearer t | authorization: Bearer u",
            "unclear GET /data | authorization: Bearer t, Bearer u",
            "unclear GET /data?access_token=u | authorization: Bearer t",
        ])
        .await;

    let error = Guard::new(model(API), Settings::default()).err().unwrap();
    assert!(error.to_string().contains("needs --session bearer"));
    assert!("cookie".parse::<SessionKey>().is_err());
}

#[tokio::test]
async fn the_first_requests_with_a_new_token_take_turns() {
    let flow = "<flow><view-state id='a'><transition on='pay' to='b'><skep:request method='POST' path='/pay'/>
        <skep:response status='200'/></transition></view-state><end-state id='b'/></flow>";
    let client = Client::with(flow, keyed_by("bearer"));
    let pay = "POST /pay | authorization: Bearer t | wait: yes | idempotency-key: 1";
    let (_first, second) = (client.begin(pay).await, client.begin(pay).await);
    client.application.gate.add_permits(2);
    let mut second = second.await.unwrap();
    assert_eq!(
        (client.reached(), second.last["skep-refusal"].as_bytes()),
        (1, &b"already-done"[..])
    );
    second.run(&[&format!("+ {}", pay.replace("key: 1", "key: 2"))]).await;
}

#[tokio::test]
async fn an_idle_token_has_expired_and_an_unknown_one_has_not() {
    let mut client = Client::with(API, Settings { idle: Duration::ZERO, ..keyed_by("bearer") });
    client.run(&[r#"+ POST /login | answer: {"token": "t"}"#]).await;
    client.run(&["expired POST /code | authorization: Bearer t"]).await;
    client.run(&["not-yet POST /code | authorization: Bearer u"]).await;
}

#[tokio::test]
async fn a_flood_of_invented_tokens_evicts_only_its_own_kind() {
    let mut client = Client::with(API, Settings { max_sessions: 20, ..keyed_by("bearer") });
    client.run(&[r#"+ POST /login | answer: {"token": "t"}"#]).await;
    client.run(&[r#"+ POST /code | answer: {"ok": true} | authorization: Bearer t"#]).await;
    for invented in 0..200 {
        client.run(&[&format!("- GET /data | authorization: Bearer {}", invented / 2)]).await;
    }
    client.run(&["+ GET /data | authorization: Bearer t"]).await;
}
