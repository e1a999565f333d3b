//! Capsules on a link. Each protocol has a QUIC stream of its own in each direction, which begins
//! with its [`Id`]. So one that is slow, or still being fetched, holds up no other, and what waits
//! for it is bounded by the stream's window.

use std::time::Instant;

use quinn::Connection;

use super::id::Id;
use super::neighbour::Link;
use super::outbox::Outbox;
use super::state::Node;
use crate::bucket::BackOff;
use crate::waves::Wave;
use crate::{Claims, Error, limits};

/// A capsule's type, its wave's origin and number, and its hops.
pub const HEADER_BYTES: usize = 2 + 8 + 8 + 1;

pub fn header(kind: u16, wave: Wave) -> [u8; HEADER_BYTES] {
    let mut header = [wave.hops; HEADER_BYTES];
    header[..2].copy_from_slice(&kind.to_be_bytes());
    header[2..10].copy_from_slice(&wave.origin.to_be_bytes());
    header[10..18].copy_from_slice(&wave.number.to_be_bytes());
    header
}

pub fn parse(capsule: &[u8]) -> Option<(u16, Wave, &[u8])> {
    let (kind, rest) = capsule.split_first_chunk()?;
    let (origin, rest) = rest.split_first_chunk()?;
    let (number, rest) = rest.split_first_chunk()?;
    let (&hops, content) = rest.split_first()?;
    let wave =
        Wave { origin: u64::from_be_bytes(*origin), number: u64::from_be_bytes(*number), hops };
    Some((u16::from_be_bytes(*kind), wave, content))
}

/// Sends what a protocol has for one neighbour, over whichever connection is up.
pub async fn send(link: &Link, id: Id, outbox: &Outbox) {
    let mut back_off = BackOff::new(limits::REOFFER);
    loop {
        outbox.filled().await;
        let Some(connection) = link.connection() else {
            outbox.take();
            continue;
        };
        let began = Instant::now();
        write(&connection, id, outbox).await;
        // The neighbour has refused the protocol, or else the link is down and this ends at once.
        let _ = tokio::time::timeout(back_off.after(began.elapsed()), connection.closed()).await;
    }
}

async fn write(connection: &Connection, id: Id, outbox: &Outbox) -> Option<()> {
    let mut stream = connection.open_uni().await.ok()?;
    let mut bytes = [&id.code.0[..], &id.issued.to_be_bytes(), &outbox.take()].concat();
    let mut stopped = std::pin::pin!(stream.stopped());
    loop {
        stream.write_chunk(bytes.into()).await.ok()?;
        tokio::select! {
            biased;
            _ = &mut stopped => return None,
            () = outbox.filled() => bytes = outbox.take(),
        }
    }
}

pub fn refuse(node: &Node, link: &Link, id: Id, error: &Error) {
    let subject = format!("{} from {}", id.code.short(), link.name);
    node.log.refuse(&subject, &error.to_string());
}

pub fn across_border(claims: &Claims) -> Error {
    Error::Refused(format!("{} is not granted this border", claims.name))
}
