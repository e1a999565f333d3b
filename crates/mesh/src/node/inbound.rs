//! Takes the capsules of a neighbour's stream, and fetches their protocol if it is new.

use super::capsules::{HEADER_BYTES, across_border, parse, refuse};
use super::downloader;
use super::id::Id;
use super::mailbox::{Event, Record};
use super::neighbour::Link;
use super::protocol::Protocol;
use super::request::Request;
use super::state::Node;
use crate::bucket::pace;
use crate::text::printable;
use crate::{Error, Hash, frame, limits};
use quinn::{Connection, RecvStream};
use std::rc::Rc;
use tokio::io::BufReader;

/// Delivers the capsules of one stream, once their protocol runs here.
pub async fn receive(
    node: Rc<Node>,
    link: Rc<Link>,
    connection: Connection,
    mut stream: RecvStream,
) {
    let (mut code, mut issued) = ([0; 32], [0; 8]);
    if stream.read_exact(&mut code).await.is_err() || stream.read_exact(&mut issued).await.is_err()
    {
        return;
    }
    let id = Id { code: Hash(code), issued: u64::from_be_bytes(issued) };
    let delivered = async {
        let protocol = match node.find_once_settled(id).await {
            Some(protocol) => protocol,
            None => {
                node.store.check_is_unspent(id)?;
                downloader::migrate(&node, &link, &connection, id).await?
            }
        };
        if !protocol.capabilities.has_link(&link) {
            return Err(across_border(&protocol.claims));
        }
        protocol.while_it_lives(deliver(&protocol, &link, stream)).await.unwrap_or(Ok(()))
    };
    if let Err(error) = delivered.await {
        // Capsules that are under way when a protocol ends are nothing for the owner to look into.
        if node.store.check_is_unspent(id).is_ok() {
            refuse(&node, &link, id, &error);
        }
        let reason = match link.border || !node.settings().share_status {
            true => "it does not say why".into(),
            false => printable(error.to_string().as_bytes()),
        };
        pace(&link.downloader.requests, 1).await;
        Request::Decline(id, reason).ask(&connection, 0, limits::DOWNLOAD_TIME).await;
    }
}

async fn deliver(protocol: &Protocol, link: &Link, stream: RecvStream) -> Result<(), Error> {
    let (mut stream, mut capsule) = (BufReader::new(stream), Vec::new());
    while frame::receive(&mut stream, HEADER_BYTES + limits::MESSAGE_BYTES, &mut capsule)
        .await
        .is_ok()
    {
        let is_known =
            |(kind, ..): &(u16, _, _)| protocol.counters.borrow().has_type((*kind).into());
        let Some((kind, wave, body)) = parse(&capsule).filter(is_known) else {
            return Error::refused("a capsule is malformed");
        };
        pace(&protocol.inflow, capsule.len()).await;
        protocol.room().await;
        if link.is_removed() {
            break;
        }
        let number = protocol.counters.borrow_mut().receive(kind.into(), link.index, wave);
        protocol.post(Event::Capsule, Record { kind, peer: link.index as u32, number, body });
        let mut usage = protocol.usage.borrow_mut();
        usage.capsules_in += 1;
        usage.bytes_in += capsule.len() as u64;
    }
    Ok(())
}
