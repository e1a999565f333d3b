//! A raw HTTP client.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use super::process::PATIENCE;

pub struct Reply {
    pub status: u16,
    /// With names in lower case.
    pub headers: Vec<(String, String)>,
    pub body: String,
}

/// `head` is `METHOD TARGET`, then any header lines, each after a CRLF.
pub fn send(address: &str, head: &str, body: &str) -> Reply {
    let (request, headers) = head.split_at(head.find('\r').unwrap_or(head.len()));
    let mut stream = TcpStream::connect(address).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    let framing = format!("Host: {address}\r\nConnection: close\r\nContent-Length: {}", body.len());
    // A server may refuse, and close, before it has read the whole body.
    let _ = stream
        .write_all(format!("{request} HTTP/1.1{headers}\r\n{framing}\r\n\r\n{body}").as_bytes());
    let mut reader = BufReader::new(stream);
    let lines = read_head(&mut reader);
    let fields = lines[1..].iter().filter_map(|line| line.split_once(':'));
    let headers =
        fields.map(|(name, value)| (name.to_lowercase(), value.trim().to_owned())).collect();
    let mut reply =
        Reply { status: lines[0][9..12].parse().unwrap(), headers, body: String::new() };
    let length = reply.all("content-length").next().map_or(u64::MAX, |n| n.parse().unwrap());
    reader.take(length).read_to_string(&mut reply.body).unwrap();
    reply
}

/// The lines of a message up to the blank one.
pub fn read_head(reader: &mut impl BufRead) -> Vec<String> {
    reader.lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect()
}

impl Reply {
    pub fn all(&self, name: &str) -> impl Iterator<Item = &str> {
        self.headers.iter().filter(move |(key, _)| key == name).map(|(_, value)| value.as_str())
    }
}
