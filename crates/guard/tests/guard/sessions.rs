//! State stays on the server, one request at a time.

use std::time::Duration;

use skep_guard::Settings;

use crate::{Client, LOG_IN, PAY, SHOP, at_the_till};

#[tokio::test]
async fn a_step_is_committed_after_the_client_hangs_up() {
    let mut client = at_the_till(Settings::default()).await;
    let paying = client.begin(PAY).await;
    assert!(client.forwarded("wait").is_some());
    paying.abort();
    assert!(paying.await.err().unwrap().is_cancelled());
    client.application.gate.add_permits(2);
    assert!(!client.send(PAY).await);
}

#[tokio::test]
async fn the_application_sees_only_the_cookies_that_it_gave_this_session() {
    let mut client =
        Client::new(&SHOP.replace("<skep:pass", "<skep:client-cookie name='theme'/><skep:pass"));
    client.run(&["+ GET / | cookie: SID=other"]).await;
    assert_eq!(client.forwarded("cookie"), None);
    client
        .run(&[
            "+ GET / | reply-set-cookie: SID=own; HttpOnly",
            "+ GET /static/a | cookie: SID=other; theme=dark",
        ])
        .await;
    assert_eq!(client.forwarded("cookie").unwrap(), "SID=own; theme=dark");
    client
        .run(&[
            "+ GET / | reply-set-cookie: SID=x; expires=Thu, 01-Jan-1970 00:00:01 GMT",
            "+ GET /",
        ])
        .await;
    assert_eq!(client.forwarded("cookie"), None);
}

#[tokio::test]
async fn the_id_changes_when_the_applications_does() {
    let mut client = Client::new(SHOP);
    client.run(&["+ GET /login.php | x-forwarded-proto: https"]).await;
    assert!(
        client.last["set-cookie"]
            .to_str()
            .unwrap()
            .ends_with("; HttpOnly; SameSite=Lax; Secure; Path=/")
    );
    let mut fixer = client.clone();
    client.run(&[&format!("{LOG_IN} | reply-set-cookie: SID=new"), "+ GET /members.php"]).await;
    fixer.run(&["- GET /members.php"]).await;
}

#[tokio::test]
async fn only_an_exact_repeat_recovers_a_lost_id() {
    let mut first = Client::new(SHOP);
    first.run(&["+ GET /login.php"]).await;
    let [mut second, mut fixer, mut late] = [(); 3].map(|()| first.clone());
    let log_in = |password| {
        let kind = "accept: text/html | content-type: application/x-www-form-urlencoded";
        format!("{} | reply-set-cookie: SID=new | {kind}\n\npassword={password}", &LOG_IN[2..])
    };
    assert!(first.send(&log_in("right")).await);
    fixer.send(&log_in("wrong").replace("reply: 303", "reply: 200")).await;
    fixer.run(&["- GET /members.php"]).await;
    assert!(!second.send(&log_in("right")).await);
    assert_eq!(
        (&second.last["location"], &second.cookie),
        (&"/members.php".parse::<http::HeaderValue>().unwrap(), &first.cookie)
    );
    second.run(&["+ GET /members.php"]).await;
    late.send(&log_in("right")).await;
    assert_ne!(late.cookie, first.cookie);
}

#[test]
fn a_step_that_no_response_could_commit_is_refused() {
    let flow = |response| {
        crate::model(&format!(
            "<flow><view-state id='pay'><skep:page path='/pay'/><transition on='go' to='done'>
            <skep:request method='POST' path='/pay'/>{response}</transition></view-state><end-state id='done'/></flow>"
        ))
    };
    let refusal = |response| skep_guard::Guard::new(flow(response), Settings::default()).err();
    assert!(refusal("").unwrap().to_string().contains("could repeat it"));
    assert!(refusal("<skep:response status='200'/>").is_none());
}

#[tokio::test]
async fn a_session_ends_when_idle_or_restarted() {
    let brief = Settings { idle: Duration::ZERO, ..Settings::default() };
    Client::with(SHOP, brief).run(&["+ GET /login.php", "- POST /login.php"]).await;
    at_the_till(Settings::default())
        .await
        .run(&["- POST /.skep/restart", "- GET /pay.php", "+ GET /"])
        .await;
}

#[tokio::test]
async fn a_flood_of_new_clients_evicts_only_its_own_kind() {
    let mut member = Client::with(SHOP, Settings { max_sessions: 20, ..Settings::default() });
    let stranger = member.clone();
    let mut early = stranger.clone();
    member.run(&["+ GET /login.php", LOG_IN]).await;
    early.run(&["+ GET /login.php"]).await;
    for _ in 0..100 {
        stranger.clone().run(&["+ GET /login.php"]).await;
    }
    member.run(&["+ GET /members.php"]).await;
    early.run(&["- POST /login.php"]).await;
}

#[tokio::test]
async fn no_session_is_evicted_below_the_limit() {
    // A table of this size is full just before the limit.
    let stranger = Client::with(SHOP, Settings { max_sessions: 60, ..Settings::default() });
    for _ in 0..60 {
        stranger.clone().run(&["+ GET /login.php"]).await;
    }
    assert!(stranger.guard.metrics().contains("\nskep_guard_sessions 60\n"));
}
