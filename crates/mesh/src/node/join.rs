//! Makes a link from a ticket, in the files of both ends.
//!
//! The ticket has the inviting node's key, so its secret is shown to that node alone. The new node
//! proves its own key in the same handshake. A ticket makes no node trust any signer.

use std::net::{SocketAddr, UdpSocket};
use std::path::Path;
use std::rc::Rc;
use std::time::{Duration, Instant};

use quinn::{Connection, ConnectionError};
use serde::{Deserialize, Serialize};
use tokio::time::timeout;

use super::invitations::NOT_VALID;
use super::state::Node;
use super::{link, reload, tls};
use crate::config::{self, Config, Neighbour};
use crate::config_edit::Addition;
use crate::text::printable;
use crate::ticket::Secret;
use crate::{Client, Error, Invite, Name, PublicKey, SecretKey, Ticket, frame, limits};

/// How things stand after [`join`].
pub struct Joined {
    /// If not, the link comes up when it starts.
    pub is_running: bool,
    pub trusts_a_signer: bool,
}

/// The new node's one request. The answer is [`frame::DONE`], or [`frame::REFUSED`] and a reason.
#[derive(Serialize, Deserialize)]
pub(super) struct Application {
    secret: Secret,
    name: Name,
}

const MESSAGE_BYTES: usize = 4096;

/// Makes the node in `folder`, which may be running, a neighbour of the one that gave the ticket.
pub fn join(folder: &Path, ticket: &Ticket, border: bool) -> Result<Joined, Error> {
    let folder = config::find(folder)?;
    let (config, key) = (Config::load(&folder)?, SecretKey::load(&folder.join(config::KEY))?);
    let Ticket { key: inviter, name, address, .. } = ticket.clone();
    if inviter == key.public() {
        return Err(Error::Invalid("the ticket is this node's own; use it on the other".into()));
    }
    if config.neighbours.iter().any(|neighbour| neighbour.key == inviter) {
        return Error::refused(format!("{name} is a neighbour of this node already"));
    }
    // The ticket is not used up if this end could not keep the link.
    let neighbour = Neighbour { name, key: inviter, address: Some(address), border };
    let addition = Addition::prepare(&folder, &neighbour)?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    runtime.map_err(Error::doing("start"))?.block_on(apply(&config, &key, ticket))?;
    addition.write()?;
    let node = Client::new(&folder);
    let is_running = node.is_running();
    if is_running {
        node.reload().map_err(Error::doing("start the link, which is now in node.toml"))?;
        await_link(&node, &neighbour.name)?;
    }
    Ok(Joined { is_running, trusts_a_signer: !config.signers.is_empty() })
}

/// So that the next command finds the link up. One that is slow to come is left to the node.
fn await_link(node: &Client, name: &Name) -> Result<(), Error> {
    const PATIENCE: Duration = Duration::from_secs(10);
    let started = Instant::now();
    while !node.status()?.links.iter().any(|link| link.name == *name && link.up)
        && started.elapsed() < PATIENCE
    {
        std::thread::sleep(Duration::from_millis(10));
    }
    Ok(())
}

pub(super) fn invite(node: &Node, invite: &Invite) -> Result<Ticket, Error> {
    let settings = node.settings();
    let own = || match settings.listen.ip().is_unspecified() {
        true => {
            let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
            format!("{host}:{}", settings.listen.port())
        }
        false => settings.listen.to_string(),
    };
    let address = config::parse_address(&invite.address.clone().unwrap_or_else(own))?;
    // Better to learn now that the file cannot take a neighbour.
    let key = SecretKey::generate().public();
    let sample = Neighbour { name: key.id().parse()?, key, address: None, border: false };
    Addition::prepare(&node.folder, &sample)?;
    let secret = node.invitations.add(invite.lifetime, invite.border)?;
    Ok(Ticket { key: node.key(), secret, name: settings.name.clone(), address })
}

/// Hears a caller that says that it has a ticket.
pub(super) async fn answer(node: &Rc<Node>, connection: Connection) -> Option<()> {
    let (mut reply, mut request) = connection.accept_bi().await.ok()?;
    let request = request.read_to_end(MESSAGE_BYTES).await.ok()?;
    let (Application { secret, name }, key) =
        (postcard::from_bytes(&request).ok()?, tls::peer(&connection)?);
    let is_neighbour = node.links().iter().any(|link| link.key == key);
    let answer = match node
        .invitations
        .redeem(&secret, key, is_neighbour, |border| admit(node, name, key, border))
    {
        Ok(()) => vec![frame::DONE],
        Err(error) => {
            let subject = format!("a call from {}", connection.remote_address().ip());
            node.log.refuse(&subject, &error.to_string());
            // The caller is not told what is in this node's file.
            let why = match &error {
                Error::Refused(why) => why,
                _ => "it cannot add a neighbour; see its log",
            };
            [&[frame::REFUSED], why.as_bytes()].concat()
        }
    };
    reply.write_all(&answer).await.ok()?;
    reply.finish().ok()?;
    connection.closed().await;
    Some(())
}

/// Only the new neighbour is taken on, and no other change that the owner is making to the file.
fn admit(node: &Rc<Node>, name: Name, key: PublicKey, border: bool) -> Result<(), Error> {
    let mut config = Config::clone(&node.settings());
    match config.neighbours.iter().find(|neighbour| neighbour.key == key) {
        Some(known) if border && !known.border => {
            return Error::refused("it has this node as a neighbour already, and not as a border");
        }
        Some(_) => return Ok(()),
        None => {}
    }
    if key == node.key() || config.neighbours.iter().any(|neighbour| neighbour.name == name) {
        let why = format!("it knows another node as {name}; change this one's name in node.toml");
        return Error::refused(why);
    }
    let neighbour = Neighbour { name, key, address: None, border };
    let (addition, before) = (Addition::prepare(&node.folder, &neighbour)?, config.clone());
    config.neighbours.push(neighbour.clone());
    config.check().map_err(Error::Refused)?;
    reload::apply(node, config)?;
    addition.write().inspect_err(|_| drop(reload::apply(node, before)))?;
    node.log.say(format!("{} has joined, with the key {key}", neighbour.name));
    Ok(())
}

/// Calls from the address that the node listens on, so that what works here works for the link.
async fn apply(config: &Config, key: &SecretKey, ticket: &Ticket) -> Result<(), Error> {
    let Ticket { name, address, .. } = ticket;
    let unreachable = |why| Error::Failed(format!("cannot reach {name} at {address}: {why}"));
    let own = SocketAddr::new(config.listen.ip(), 0);
    let endpoint = UdpSocket::bind(own).and_then(tls::calling_endpoint);
    let endpoint = endpoint.map_err(Error::doing(&format!("call from {}", own.ip())))?;
    let application = Application { secret: ticket.secret, name: config.name.clone() };
    let application = postcard::to_stdvec(&application).map_err(Error::doing("write a request"))?;
    let mut failure = String::new();
    for far in link::resolve(address, own).await.map_err(unreachable)? {
        if own.ip().is_loopback() && !far.ip().is_loopback() {
            failure = "this node listens only on loopback; change `listen` in node.toml".into();
            continue;
        }
        let caller = tls::caller(config, key, ticket.key, tls::JOIN)?;
        let call = endpoint.connect_with(caller, far, "skep").map_err(Error::doing("call"))?;
        let exchanged = timeout(limits::JOIN_TIME, exchange(call, &application)).await;
        let answer = match exchanged.unwrap_or(Err(ConnectionError::TimedOut)) {
            Ok(answer) => answer,
            Err(error) if link::is_turned_away(&error) => {
                [&[frame::REFUSED], NOT_VALID.as_bytes()].concat()
            }
            Err(error) => {
                failure = link::describe(&error);
                continue;
            }
        };
        let _ = timeout(limits::CLOSE_TIME, endpoint.wait_idle()).await;
        return match &answer[..] {
            [frame::DONE] => Ok(()),
            [] => Err(unreachable("it hung up".into())),
            [_, why @ ..] => Error::refused(format!("{name} refuses: {}", printable(why))),
        };
    }
    Err(unreachable(failure))
}

async fn exchange(call: quinn::Connecting, request: &[u8]) -> Result<Vec<u8>, ConnectionError> {
    let connection = call.await?;
    let (mut send, mut receive) = connection.open_bi().await?;
    let asked = async {
        send.write_all(request).await.ok()?;
        send.finish().ok()?;
        receive.read_to_end(MESSAGE_BYTES).await.ok()
    };
    match asked.await {
        Some(answer) => Ok(answer),
        None => connection.close_reason().map_or(Ok(Vec::new()), Err),
    }
}
