//! The server behind nginx, with TLS.

use std::process::Command;

use serde_json::json;

use crate::harness::{Client, Daemon, Events, Server, certify};
use crate::support::Place;
use crate::web::eventually;

/// Gives nginx and its `HOST:PORT`. It has only the settings that the manual shows.
pub fn nginx(place: &Place, upstream: &Client) -> (Daemon, String) {
    certify(place);
    let address = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let folders = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"];
    let folders = folders.map(|name| format!("{name}_temp_path {name};")).concat();
    let settings = format!(
        "daemon off; master_process off; pid nginx.pid; error_log stderr; events {{}}
        http {{ access_log off; {folders} server {{
            listen {address} ssl http2; ssl_certificate cert.pem; ssl_certificate_key key.pem;
            location / {{ proxy_pass http://{}; client_max_body_size 32m; proxy_read_timeout 610s; }}
        }} }}",
        upstream.address
    );
    place.write("nginx.conf", settings);
    let words = ["-e", "stderr", "-p", &place.at(""), "-c", "nginx.conf"];
    let daemon = Daemon::spawn(Command::new("/usr/sbin/nginx").args(words));
    eventually(|| std::net::TcpStream::connect(address).ok());
    (daemon, address.to_string())
}

#[test]
fn output_comes_through_as_it_is_written() {
    let place = Place::new();
    let server = Server::start(&place, &["--cold"]);
    let (_nginx, address) = nginx(&place, &server);
    for version in ["--http1.1", "--http2"] {
        let id = server.submit("echo one; sleep 0.2; echo two >&2; sleep 600");
        let url = format!("https://{address}/{}/v1/jobs/{id}/events", server.token);
        let mut events = Events::from(&url, &[version, "--cacert", &place.at("ca.pem")]);
        assert_eq!(events.next().unwrap().0, "start");
        assert_eq!(events.next().unwrap(), ("stdout".into(), json!({"text": "one\n"})));
        assert_eq!(events.next().unwrap(), ("stderr".into(), json!({"text": "two\n"})));
        assert_eq!(server.get(&format!("/v1/jobs/{id}"))["state"], "running");
        server.cancel(&id);
        assert_eq!(events.next().unwrap().1["state"], "cancelled");
        assert!(events.next().is_none());
    }
}
