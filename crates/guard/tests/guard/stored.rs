//! Sessions on disk.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;

use skep_guard::{Guard, Settings};

use crate::keys::{API, keyed_by};
use crate::{Client, LOG_IN, PAY, SHOP, at_the_till, model};

fn stored_in(folder: &Path, settings: Settings) -> Settings {
    Settings { state: Some(folder.join("state")), ..settings }
}

/// The same client, before a new guard. Unless it was stopped, the old one ends as in a crash.
fn restart(client: Client, flow: &str, settings: Settings) -> Client {
    let cookie = client.cookie.clone();
    drop(client);
    Client { cookie, ..Client::with(flow, settings) }
}

#[tokio::test]
async fn a_step_survives_a_crash_and_a_stop() {
    let folder = tempfile::tempdir().unwrap();
    let settings = || stored_in(folder.path(), Settings::default());
    let mut client = at_the_till(settings()).await;
    client.run(&["+ GET /pay.php | reply-set-cookie: SID=secret-value"]).await;
    let busy = Guard::new(model(SHOP), settings()).err().unwrap().to_string();
    assert!(busy.contains("another guard is using it"), "{busy}");

    // A session that is not used between two restarts is kept too.
    client = restart(restart(client, SHOP, settings()), SHOP, settings());
    client.application.gate.add_permits(1);
    client.run(&[&format!("+ {PAY}")]).await;
    assert_eq!(client.forwarded("cookie").unwrap(), "SID=secret-value");
    client = restart(client, SHOP, settings());
    client.run(&[&format!("already-done {PAY}")]).await;
    client.guard.stop().unwrap();
    client.run(&["unavailable GET /members.php"]).await;
    client = restart(client, SHOP, settings());
    client.run(&["+ GET /members.php"]).await;

    client = restart(client, &SHOP.replace("/logout.php", "/bye.php"), settings());
    client.run(&["expired GET /members.php"]).await;
    let mut in_memory = restart(at_the_till(Settings::default()).await, SHOP, Settings::default());
    in_memory.run(&["expired GET /pay.php"]).await;
}

#[tokio::test]
async fn a_key_that_was_given_up_does_not_come_back() {
    let folder = tempfile::tempdir().unwrap();
    let settings = || stored_in(folder.path(), Settings::default());
    let mut client = Client::with(SHOP, settings());
    client.run(&["+ GET /login.php"]).await;
    let before_login = client.cookie.clone();
    client.run(&[&format!("{LOG_IN} | reply-set-cookie: SID=new")]).await;
    let before_restart = client.cookie.clone();
    client.run(&["- POST /.skep/restart"]).await;
    client = restart(client, SHOP, settings());
    for cookie in [before_login, before_restart] {
        client.cookie = cookie;
        client.run(&["expired POST /login.php", "expired GET /members.php"]).await;
    }
}

#[tokio::test]
async fn the_file_has_no_cookie_or_token_and_is_private() {
    for (flow, key, step) in [
        (SHOP, "guard", "+ GET /login.php | reply-set-cookie: SID=secret-value"),
        (SHOP, "cookie:SID", "+ GET /login.php | reply-set-cookie: SID=secret-value"),
        (API, "bearer", r#"+ POST /login | answer: {"token": "secret-value"}"#),
    ] {
        let folder = tempfile::tempdir().unwrap();
        let mut client = Client::with(flow, stored_in(folder.path(), keyed_by(key)));
        let file = folder.path().join("state/sessions");
        let empty = std::fs::read(&file).unwrap();
        client.run(&[step]).await;
        let bytes = std::fs::read(&file).unwrap();
        assert!(bytes.len() > empty.len());
        let own = client.cookie.strip_prefix("skep-flow=").unwrap_or("1234567890abcdef");
        let id = u128::from_str_radix(own, 16).unwrap();
        for secret in [b"secret-value", own.as_bytes(), &id.to_le_bytes(), &id.to_be_bytes()] {
            assert!(!bytes.windows(secret.len()).any(|window| window == secret), "{key}");
        }
        assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    }
}

#[tokio::test]
async fn a_file_that_cannot_be_read_is_named_and_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    let settings = || stored_in(folder.path(), Settings::default());
    drop(at_the_till(settings()).await);
    let file = folder.path().join("state/sessions");
    let mut damaged = std::fs::read(&file).unwrap();
    *damaged.last_mut().unwrap() ^= 1;
    for (bytes, expected) in [
        (&damaged[..], "`sessions` is damaged at byte"),
        (b"skep guard sessions 2\n", "a later version"),
        (b"notes", "is not a file of sessions"),
    ] {
        std::fs::write(&file, bytes).unwrap();
        let error = Guard::new(model(SHOP), settings()).err().unwrap().to_string();
        assert!(error.contains(expected), "{error}");
        assert_eq!(std::fs::read(&file).unwrap(), bytes);
    }
}

/// The file has the session of the token `t`, after `POST /login` and `POST /code`.
#[tokio::test]
async fn version_1_still_opens() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir(folder.path().join("state")).unwrap();
    std::fs::write(folder.path().join("state/sessions"), include_bytes!("golden/sessions-1"))
        .unwrap();
    let settings = Settings { idle: Duration::MAX, ..keyed_by("bearer") };
    let mut client = Client::with(API, stored_in(folder.path(), settings));
    client.run(&["+ GET /data | authorization: Bearer t"]).await;
    client.run(&["already-done POST /code | authorization: Bearer t"]).await;
}
