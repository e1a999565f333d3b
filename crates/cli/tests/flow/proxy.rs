//! What the proxy does on the wire. Each test plays the application, on a socket.

use std::io::{BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};

use crate::web::{self, Server};

struct Rig {
    application: TcpListener,
    guard: Server,
}

pub struct Peer(BufReader<TcpStream>);

impl Rig {
    fn new(options: &[&str]) -> Self {
        let application = TcpListener::bind("127.0.0.1:0").unwrap();
        application.set_nonblocking(true).unwrap();
        Self {
            guard: crate::guard(&application.local_addr().unwrap().to_string(), options),
            application,
        }
    }

    /// Sends a request. Returns the client, and the application that it reached.
    fn connect(&self, request: &str) -> (Peer, Peer) {
        let mut client = Peer::new(TcpStream::connect(&self.guard.address).unwrap());
        client.write(request);
        (client, Peer::new(web::eventually(|| self.application.accept().ok()).0))
    }
}

impl Peer {
    pub fn new(stream: TcpStream) -> Self {
        stream.set_read_timeout(Some(std::time::Duration::from_secs(120))).unwrap();
        Self(BufReader::new(stream))
    }

    pub fn write(&mut self, text: &str) {
        self.0.get_mut().write_all(text.replace('\n', "\r\n").as_bytes()).unwrap();
    }

    /// Its lines, sorted, without the date.
    pub fn head(&mut self) -> Vec<String> {
        let mut lines = web::read_head(&mut self.0);
        lines.retain(|line| !line.starts_with("date"));
        lines.sort();
        lines
    }

    fn read(&mut self, bytes: u64) -> String {
        std::io::read_to_string((&mut self.0).take(bytes)).unwrap()
    }
}

#[test]
fn hop_by_hop_headers_stay_behind_and_bodies_stream() {
    let rig = Rig::new(&[]);
    let (mut client, mut application) =
        rig.connect("GET /static/a?b HTTP/1.1\nHost: shop\nConnection: upgrade, x-hop\nX-Hop: 1\nUpgrade: h2c\nX-Kept: 2\n\n");
    assert_eq!(
        application.head(),
        ["GET /static/a?b HTTP/1.1", "host: shop", "x-forwarded-for: 127.0.0.1", "x-kept: 2"]
    );
    application.write("HTTP/1.1 200 OK\nKeep-Alive: timeout=5\nContent-Length: 4\n\nab");
    assert_eq!(client.head(), ["HTTP/1.1 200 OK", "content-length: 4"]);
    assert_eq!(client.read(2), "ab");
}

#[test]
fn a_websocket_on_a_passed_path_is_tunnelled() {
    let rig = Rig::new(&[]);
    let upgrade = "Connection: Upgrade\nUpgrade: websocket\n\n";
    let (mut client, mut application) =
        rig.connect(&format!("GET /static/live HTTP/1.1\nHost: shop\n{upgrade}"));
    assert!(application.head().contains(&"upgrade: websocket".to_owned()));
    application.write(&format!("HTTP/1.1 101 Switching Protocols\n{upgrade}ping"));
    assert_eq!(client.head()[0], "HTTP/1.1 101 Switching Protocols");
    assert_eq!(client.read(4), "ping");
    client.write("pong");
    assert_eq!(application.read(4), "pong");
}

#[test]
fn an_application_that_fails_is_not_asked_again_and_nothing_advances() {
    let request = "GET /login.php HTTP/1.1\nHost: shop\n\n";
    for (options, hangs_up, status) in [(&[][..], true, "502"), (&["--timeout=2s"], false, "504")] {
        let rig = Rig::new(options);
        let (mut client, mut application) = rig.connect(request);
        application.head();
        let _open = (!hangs_up).then_some(application);
        let head = client.head();
        assert!(head[0].contains(status) && !head.concat().contains("set-cookie"), "{head:?}");
        assert!(rig.application.accept().is_err());
    }
}

#[test]
fn a_chunked_form_is_read_before_it_is_sent_on() {
    let rig = Rig::new(&[]);
    let (mut client, mut application) = rig.connect("GET /login.php HTTP/1.1\nHost: shop\n\n");
    application.head();
    application.write("HTTP/1.1 200 OK\nConnection: close\nContent-Length: 0\n\n");
    let head = client.head();
    let cookie =
        head.iter().find_map(|line| line.strip_prefix("set-cookie: ")?.split(';').next()).unwrap();
    let post = |body: &str| {
        let form = "Content-Type: application/x-www-form-urlencoded\nTransfer-Encoding: chunked";
        format!("POST /login.php HTTP/1.1\nHost: shop\nCookie: {cookie}\n{form}\n\n{body}0\n\n")
    };
    client.write(&post("4\n_met\n7\nhod=PUT\n"));
    assert_eq!(client.head()[0], "HTTP/1.1 400 Bad Request");
    let (_client, mut application) = rig.connect(&post("2\na=\n1\nb\n"));
    assert!(application.head().contains(&"content-length: 3".to_owned()));
    assert_eq!(application.read(3), "a=b");
}
