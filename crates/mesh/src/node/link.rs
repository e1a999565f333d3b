//! Links to neighbours: one QUIC connection each, which either end brings back when it is lost.
//!
//! Both ends may call, and a call may get through long after it was made. So a connection carries
//! nothing until the two have agreed that it is the link.

use std::net::SocketAddr;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Instant;

use quinn::{ClientConfig, Connection, ConnectionError, Endpoint, Side, TransportErrorCode};
use tokio::sync::Semaphore;
use tokio::task::spawn_local;
use tokio::time::timeout;

use super::downloader;
use super::mailbox::{Event, Record};
use super::state::Node;
use super::wait::until;
use super::{inbound, tls};
use crate::bucket::BackOff;
use crate::text::printable;
use crate::{Error, SecretKey, limits};

/// The TLS alert with which either end turns down a key.
const UNKNOWN_CA: u8 = 48;
/// The one for an end that speaks another version.
const NO_APPLICATION_PROTOCOL: u8 = 120;

pub fn start(node: &Rc<Node>, endpoint: &Endpoint, key: &SecretKey) -> Result<(), Error> {
    for (link, neighbour) in node.config.neighbours.iter().enumerate() {
        if let Some(address) = neighbour.address.clone() {
            let caller = tls::caller(&node.config, key, neighbour.key)?;
            spawn_local(keep_calling(node.clone(), link, endpoint.clone(), caller, address));
        }
    }
    spawn_local(accept(node.clone(), endpoint.clone()));
    Ok(())
}

async fn keep_calling(
    node: Rc<Node>,
    link: usize,
    endpoint: Endpoint,
    caller: ClientConfig,
    address: String,
) {
    let (state, mut back_off) = (&node.links[link], BackOff::new(limits::REDIAL));
    for attempt in 0.. {
        let called = async {
            let address = resolve(&address, node.config.listen, attempt).await?;
            let call = endpoint.connect_with(caller.clone(), address, "skep");
            let call = call.map_err(|error| error.to_string())?;
            // QUIC would go on until the link's timeout, with a wait that doubles without bound.
            let shaken = timeout(limits::CALL_TIME, call).await;
            let agreed = async {
                agree(&node, link, shaken.unwrap_or(Err(ConnectionError::TimedOut))?).await
            };
            agreed.await.map_err(|error| describe(&error))
        };
        if let Err(why) = called.await {
            state.error.replace(Some(why));
        }
        let began = Instant::now();
        until(&state.went_down, || (!state.is_up()).then_some(())).await;
        tokio::time::sleep(back_off.after(began.elapsed())).await;
        until(&state.went_down, || (!state.is_up()).then_some(())).await;
    }
}

/// A name may have several addresses, which are tried in turn.
async fn resolve(name: &str, own: SocketAddr, attempt: usize) -> Result<SocketAddr, String> {
    let all = tokio::net::lookup_host(name).await.map_err(|error| error.to_string())?;
    let is_dual = own.is_ipv6() && own.ip().is_unspecified();
    let usable: Vec<_> =
        all.filter(|address| is_dual || address.is_ipv4() == own.is_ipv4()).collect();
    let chosen = attempt.checked_rem(usable.len()).map(|at| usable[at]);
    chosen.ok_or_else(|| format!("it has no address that can be reached from {}", own.ip()))
}

async fn accept(node: Rc<Node>, endpoint: Endpoint) {
    let handshakes = Arc::new(Semaphore::new(limits::HANDSHAKES));
    while let Some(incoming) = endpoint.accept().await {
        // Under a flood, a caller must first show that the address is its own.
        if handshakes.available_permits() < limits::HANDSHAKES / 2
            && !incoming.remote_address_validated()
        {
            let _ = incoming.retry();
            continue;
        }
        let Ok(permit) = handshakes.clone().try_acquire_owned() else { continue };
        let (node, from) = (node.clone(), incoming.remote_address().ip());
        spawn_local(async move {
            let shaken = timeout(limits::CALL_TIME, incoming).await;
            drop(permit);
            match shaken {
                Ok(Ok(connection)) => {
                    let key = tls::peer(&connection);
                    let link = node
                        .config
                        .neighbours
                        .iter()
                        .position(|neighbour| Some(neighbour.key) == key);
                    if let Some(link) = link {
                        let _ = agree(&node, link, connection).await;
                    }
                }
                Ok(Err(error @ ConnectionError::TransportError(_))) => {
                    node.log.refuse(&format!("a call from {from}"), &describe(&error));
                }
                _ => {}
            }
        });
    }
}

/// The end with the higher key proposes its connections, one at a time, each with an empty stream,
/// and the other accepts by ending that stream. Neither goes on with a call of its own once it has
/// a link. So a link is replaced only at the call of an end that has lost it.
///
/// It also tells the caller that its key was taken, which the end of its handshake does not.
async fn agree(
    node: &Rc<Node>,
    link: usize,
    connection: Connection,
) -> Result<(), ConnectionError> {
    let state = &node.links[link];
    let is_spare = || connection.side() == Side::Client && state.is_up();
    let agreed = async {
        if node.key > node.config.neighbours[link].key {
            let _alone = state.proposing.lock().await;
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

fn adopt(node: &Rc<Node>, link: usize, connection: Connection) {
    let (state, neighbour) = (&node.links[link], &node.config.neighbours[link]);
    if let Some(present) = state.connection() {
        node.log.say(format!("the link to {} was lost at its end, and is up", neighbour.name));
        present.close(0u8.into(), b"there is a newer link");
        announce(node, link, Event::LinkDown);
    } else {
        node.log.say(format!("the link to {} is up", neighbour.name));
    }
    state.connection.replace(Some(connection.clone()));
    state.connections.set(state.connections.get() + 1);
    announce(node, link, Event::LinkUp);
    spawn_local(downloader::spread(node.clone(), link, connection.clone()));
    spawn_local(carry(node.clone(), link, connection));
}

async fn carry(node: Rc<Node>, link: usize, connection: Connection) {
    let error = loop {
        let task = tokio::select! {
            stream = connection.accept_uni() => stream.map(|stream| {
                spawn_local(inbound::receive(node.clone(), link, connection.clone(), stream))
            }),
            streams = connection.accept_bi() => streams.map(|streams| {
                spawn_local(downloader::answer(node.clone(), link, streams))
            }),
        };
        if let Err(error) = task {
            break describe(&error);
        }
    };
    let state = &node.links[link];
    let is_present = |present: &mut Connection| present.stable_id() == connection.stable_id();
    let lost = state.connection.borrow_mut().take_if(is_present);
    if lost.is_some() {
        node.log.say(format!("the link to {} is down: {error}", node.config.neighbours[link].name));
        state.error.replace(Some(error));
        state.went_down.notify_waiters();
        announce(&node, link, Event::LinkDown);
    }
}

fn announce(node: &Node, link: usize, event: Event) {
    for protocol in
        node.protocols.borrow().values().filter(|protocol| protocol.capabilities.links[link])
    {
        protocol.post(event, Record::about(link as u32, &[]));
    }
}

fn describe(error: &ConnectionError) -> String {
    let unknown_key = TransportErrorCode::crypto(UNKNOWN_CA);
    match error {
        ConnectionError::TimedOut => "it does not answer".into(),
        ConnectionError::Reset => "it has restarted, or has given up the link".into(),
        ConnectionError::TransportError(own) if own.code == unknown_key => {
            "its key is not the one in this node's configuration".into()
        }
        ConnectionError::ConnectionClosed(theirs) if theirs.error_code == unknown_key => {
            "this node's key is not in its configuration".into()
        }
        ConnectionError::ConnectionClosed(theirs)
            if theirs.error_code == TransportErrorCode::crypto(NO_APPLICATION_PROTOCOL) =>
        {
            "it runs a version of skep that cannot link with this one".into()
        }
        ConnectionError::ApplicationClosed(theirs) => printable(&theirs.reason),
        other => printable(other.to_string().as_bytes()),
    }
}
