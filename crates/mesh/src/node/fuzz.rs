//! Targets of `fuzz/`.

use std::path::Path;

use super::capsules;
use super::join::Application;
use super::mailbox::Record;
use super::request::Request;
use super::survey;
use crate::config::Config;
use crate::manifest::Manifest;
use crate::{Fleet, SecretKey, Ticket, Token, frame, limits};

/// A stream of frames, each read as a neighbour's capsule and as a cell's orders.
pub fn frames(mut stream: &[u8]) {
    while let Ok(Some(frame)) = frame::read(&mut stream, limits::MESSAGE_BYTES) {
        if let Some((kind, wave, body)) = capsules::parse(&frame) {
            assert_eq!([&capsules::header(kind, wave), body].concat(), frame);
        }
        let mut orders = &frame[..];
        while Record::take(&mut orders).is_some() {}
    }
}

/// What else comes from other nodes: a request, a survey's answer, and the stream of an answer.
pub fn messages(bytes: &[u8]) {
    _ = (postcard::from_bytes::<Request>(bytes), postcard::from_bytes::<Application>(bytes));
    let fleet = Fleet { format: 1, nodes: survey::members(bytes).collect(), unreached: Vec::new() };
    assert!(!fleet.to_string().contains(|c: char| c.is_control() && c != '\n'));
    crate::ask::fuzz(bytes);
}

/// As a ticket's text, and as its content under a check that is right.
pub fn ticket(bytes: &[u8]) {
    for text in [String::from_utf8_lossy(bytes).into(), crate::ticket::with_check(bytes)] {
        if let Ok(ticket) = text.parse::<Ticket>() {
            assert!(!ticket.address.contains(['"', '\\', '\n']));
            assert_eq!(ticket.to_string().parse(), Ok(ticket));
        }
    }
}

pub fn manifest(json: &[u8]) {
    let Ok(manifest) = serde_json::from_slice::<Manifest>(json) else { return };
    if manifest.check(|_| true).is_ok() {
        let written = serde_json::to_vec(&manifest).expect("plain data");
        let read: Manifest = serde_json::from_slice(&written).expect("what was written");
        assert_eq!(read.check(|_| true), Ok(()));
    }
}

/// Signs the facts in `datalog`, so that they reach the reader of claims.
pub fn token(datalog: &str, key: &SecretKey) {
    use biscuit_auth::builder::Algorithm;
    use biscuit_auth::{Biscuit, KeyPair, PrivateKey};

    let private = PrivateKey::from_bytes(key.seed(), Algorithm::Ed25519).expect("a key");
    let built = Biscuit::builder().code(datalog).and_then(|b| b.build(&KeyPair::from(&private)));
    if let Ok(text) = built.and_then(|biscuit| biscuit.to_base64()) {
        _ = Token(text).verify([key.public()]);
    }
}

/// The node's configuration in `folder`. Its paths no longer depend on the current folder.
pub fn config(folder: &Path) {
    let Ok(config) = Config::load(folder) else { return };
    let tables =
        config.signers.iter().flat_map(|signer| [&signer.read, &signer.write, &signer.keys]);
    assert!(tables.flat_map(|table| table.values()).all(|path| path.is_absolute()));
}
