//! Links to neighbours: one QUIC connection each, which either end brings back when it is lost.
//!
//! Both ends may call, and a call may get through long after it was made. So a connection carries
//! nothing until the two have agreed that it is the link.

use std::net::SocketAddr;
use std::rc::Rc;
use std::time::Instant;

use quinn::{Connection, ConnectionError, Side, TransportErrorCode, VarInt};
use tokio::task::spawn_local;
use tokio::time::timeout;

use super::downloader;
use super::mailbox::{Event, Record};
use super::neighbour::Link;
use super::state::Node;
use super::wait::until;
use super::{inbound, tls};
use crate::bucket::BackOff;
use crate::limits;
use crate::text::printable;

pub const UNKNOWN_TO_US: &str = "its key is not the one in this node's configuration";
pub const UNKNOWN_TO_THEM: &str = "this node's key is not in its configuration";
/// The TLS alert with which either end turns down a key.
const UNKNOWN_CA: u8 = 48;
/// The one for an end that speaks another version.
const NO_APPLICATION_PROTOCOL: u8 = 120;

/// Makes the node's links those of its settings.
pub fn update(node: &Rc<Node>) {
    let (settings, present) = (node.settings(), node.links());
    for link in &present {
        match settings.neighbours.iter().find(|neighbour| link.leads_to(neighbour)) {
            Some(same) => drop(link.address.replace(same.address.clone())),
            None => remove(node, link),
        }
        link.changed.notify_waiters();
    }
    for new in settings.neighbours.iter().filter(|it| !present.iter().any(|link| link.leads_to(it)))
    {
        let link = Rc::new(Link::new(node.links.borrow().len(), new.clone()));
        node.links.borrow_mut().push(link.clone());
        node.users_of(&link).iter().for_each(|protocol| protocol.introduce(&link));
        spawn_local(keep_calling(node.clone(), link));
    }
}

fn remove(node: &Node, link: &Link) {
    if let Some(connection) = link.connection.take() {
        connection.close(0u8.into(), b"the link was taken out of its configuration");
        announce(node, link, Event::LinkDown);
    }
    announce(node, link, Event::Forgotten);
    link.removed.set(true);
    node.log.say(format!("the link to {} is removed", link.name));
}

async fn keep_calling(node: Rc<Node>, link: Rc<Link>) {
    let mut back_off = BackOff::new(limits::REDIAL);
    for attempt in 0.. {
        let next = || match link.is_removed() {
            true => Some(None),
            false => link.address.borrow().clone().filter(|_| !link.is_up()).map(Some),
        };
        let Some(address) = until(&link.changed, next).await else { return };
        if let Err(why) = call(&node, &link, &address, attempt).await {
            link.error.replace(Some(why));
        }
        let began = Instant::now();
        until(&link.changed, || (!link.is_up()).then_some(())).await;
        tokio::time::sleep(back_off.after(began.elapsed())).await;
    }
}

/// A name may have several addresses, which are tried in turn.
async fn call(node: &Rc<Node>, link: &Rc<Link>, name: &str, attempt: usize) -> Result<(), String> {
    let settings = node.settings();
    let addresses = resolve(name, settings.listen).await?;
    let caller = tls::caller(&settings, &node.secret, link.key, tls::LINK);
    let (caller, address) =
        (caller.map_err(|it| it.to_string())?, addresses[attempt % addresses.len()]);
    let call = node.endpoint.connect_with(caller, address, "skep").map_err(|it| it.to_string())?;
    // QUIC would go on until the link's timeout, with a wait that doubles without bound.
    let shaken = timeout(limits::CALL_TIME, call).await;
    let agreed =
        async { agree(node, link, shaken.unwrap_or(Err(ConnectionError::TimedOut))?).await };
    agreed.await.map_err(|error| describe(&error))
}

/// The addresses of a name that can be called from `own`. There is at least one.
pub async fn resolve(name: &str, own: SocketAddr) -> Result<Vec<SocketAddr>, String> {
    let all = tokio::net::lookup_host(name).await.map_err(|error| error.to_string())?;
    let is_dual = own.is_ipv6() && own.ip().is_unspecified();
    let usable: Vec<_> =
        all.filter(|address| is_dual || address.is_ipv4() == own.is_ipv4()).collect();
    match usable.is_empty() {
        true => Err(format!("it has no address that can be reached from {}", own.ip())),
        false => Ok(usable),
    }
}

/// The end with the higher key proposes its connections, one at a time, each with an empty stream,
/// and the other accepts by ending that stream. Neither goes on with a call of its own once it has
/// a link. So a link is replaced only at the call of an end that has lost it.
///
/// It also tells the caller that its key was taken, which the end of its handshake does not.
pub async fn agree(
    node: &Rc<Node>,
    link: &Rc<Link>,
    connection: Connection,
) -> Result<(), ConnectionError> {
    let is_spare = || connection.side() == Side::Client && link.is_up();
    let agreed = async {
        if node.key() > link.key {
            let _alone = link.proposing.lock().await;
            (!is_spare()).then_some(())?;
            let (mut proposal, mut answer) = connection.open_bi().await.ok()?;
            proposal.finish().ok()?;
            answer.read_to_end(0).await.ok()?;
        } else {
            let (mut answer, _) = connection.accept_bi().await.ok()?;
            if is_spare() {
                // To drop the stream would be to end it.
                answer.reset(0u8.into()).ok()?;
                return None;
            }
            answer.finish().ok()?;
        }
        Some(())
    };
    match timeout(limits::CALL_TIME, agreed).await {
        Ok(Some(())) => adopt(node, link, connection),
        Ok(None) => return connection.close_reason().map_or(Ok(()), Err),
        Err(_) => return Err(ConnectionError::TimedOut),
    }
    Ok(())
}

fn adopt(node: &Rc<Node>, link: &Rc<Link>, connection: Connection) {
    if link.is_removed() {
        return connection.close(0u8.into(), UNKNOWN_TO_THEM.as_bytes());
    }
    if let Some(present) = link.connection() {
        node.log.say(format!("the link to {} was lost at its end, and is up", link.name));
        present.close(0u8.into(), b"there is a newer link");
        announce(node, link, Event::LinkDown);
    } else {
        node.log.say(format!("the link to {} is up", link.name));
    }
    // It may have been taken as a stranger's. From now on only each stream has a window.
    connection.set_receive_window(VarInt::MAX);
    link.connection.replace(Some(connection.clone()));
    link.connections.set(link.connections.get() + 1);
    announce(node, link, Event::LinkUp);
    spawn_local(downloader::spread(node.clone(), link.clone(), connection.clone()));
    spawn_local(carry(node.clone(), link.clone(), connection));
}

async fn carry(node: Rc<Node>, link: Rc<Link>, connection: Connection) {
    let error = loop {
        let task = tokio::select! {
            stream = connection.accept_uni() => stream.map(|stream| {
                spawn_local(inbound::receive(node.clone(), link.clone(), connection.clone(), stream))
            }),
            streams = connection.accept_bi() => streams.map(|streams| {
                spawn_local(downloader::answer(node.clone(), link.clone(), streams))
            }),
        };
        if let Err(error) = task {
            break describe(&error);
        }
    };
    let is_present = |present: &mut Connection| present.stable_id() == connection.stable_id();
    let lost = link.connection.borrow_mut().take_if(is_present);
    if lost.is_some() {
        node.log.say(format!("the link to {} is down: {error}", link.name));
        link.error.replace(Some(error));
        link.changed.notify_waiters();
        announce(&node, &link, Event::LinkDown);
    }
}

fn announce(node: &Node, link: &Link, event: Event) {
    for protocol in node.users_of(link) {
        protocol.post(event, Record::about(link.index as u32, &[]));
    }
}

/// Whether the other end did not take this node's key.
pub fn is_turned_away(error: &ConnectionError) -> bool {
    matches!(error, ConnectionError::ConnectionClosed(theirs)
        if theirs.error_code == TransportErrorCode::crypto(UNKNOWN_CA))
}

pub fn describe(error: &ConnectionError) -> String {
    let unknown_key = TransportErrorCode::crypto(UNKNOWN_CA);
    match error {
        ConnectionError::TimedOut => "it does not answer".into(),
        ConnectionError::Reset => "it has restarted, or has given up the link".into(),
        ConnectionError::TransportError(own) if own.code == unknown_key => UNKNOWN_TO_US.into(),
        _ if is_turned_away(error) => UNKNOWN_TO_THEM.into(),
        ConnectionError::ConnectionClosed(theirs)
            if theirs.error_code == TransportErrorCode::crypto(NO_APPLICATION_PROTOCOL) =>
        {
            "it runs a version of skep that cannot link with this one".into()
        }
        ConnectionError::ApplicationClosed(theirs) => printable(&theirs.reason),
        other => printable(other.to_string().as_bytes()),
    }
}
