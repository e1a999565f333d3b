//! The downloader: the system protocol that moves tokens, code and revocations between neighbours.
//!
//! It is part of every node, since it cannot fetch itself. Like any protocol it has streams of its
//! own and counters, and it sends only when solicited: a request for each unknown protocol that a
//! neighbour offers, an answer to each request, and each revocation and renewal once to each neighbour.

use std::collections::BTreeMap;
use std::rc::Rc;

use quinn::{Connection, RecvStream, SendStream};
use tokio::time::{sleep, timeout};

use super::capsules::{self, across_border};
use super::id::Id;
use super::mailbox::{Event, Record};
use super::neighbour::Link;
use super::protocol::Protocol;
use super::request::{self, Request};
use super::state::Node;
use super::wait::until;
use super::{agent, survey};
use crate::bucket::pace;
use crate::text::printable;
use crate::{Error, Token, limits};

const REVOCATIONS_AT_ONCE: usize = 200;

/// Brings in the protocol of an unknown capsule from the neighbour that sent it: the token first,
/// and the code only if the agent accepts that.
pub async fn migrate(
    node: &Rc<Node>,
    link: &Link,
    connection: &Connection,
    id: Id,
) -> Result<Rc<Protocol>, Error> {
    let downloader = &link.downloader;
    pace(&downloader.requests, 1).await;
    let token = ask(connection, &Request::Token(id), limits::TOKEN_BYTES).await?;
    node.downloads.borrow_mut().tokens_fetched += 1;
    let authorised = agent::authorise(node, Token(String::from_utf8_lossy(&token).into()))?;
    if Id::of(authorised.claims()) != id {
        return Error::refused("the token is for another protocol than the capsule");
    }
    if !authorised.may_use(link) {
        return Err(across_border(authorised.claims()));
    }
    let size = authorised.claims().size as usize;
    let fetch = async {
        let _alone = downloader.fetching.lock().await;
        let jar = ask(connection, &Request::Code(id), size).await?;
        node.downloads.borrow_mut().jars_fetched += 1;
        Ok(jar)
    };
    agent::create(node, authorised, fetch).await
}

/// Keeps a neighbour up to date until the link is down.
pub async fn spread(node: Rc<Node>, link: Rc<Link>, connection: Connection) {
    tokio::select! {
        _ = connection.closed() => {}
        () = spread_revocations(&node, &connection) => {}
        () = spread_renewals(&node, &link, &connection) => {}
    }
}

async fn spread_revocations(node: &Node, connection: &Connection) {
    let mut told = 0;
    loop {
        let next = || {
            Some(node.store.revocations(told, REVOCATIONS_AT_ONCE)).filter(|new| !new.is_empty())
        };
        let revocations = until(&node.changed, next).await;
        let count = revocations.len();
        match ask(connection, &Request::Revoke(revocations), 0).await {
            Ok(_) => told += count,
            Err(_) => sleep(limits::REDIAL[1]).await,
        }
    }
}

/// A protocol may have nothing to send when it is renewed. What runs when the link comes up may have
/// been renewed while that was down.
async fn spread_renewals(node: &Node, link: &Link, connection: &Connection) {
    let shared = || -> BTreeMap<_, _> {
        let running = node.protocols.borrow();
        let shared = running.iter().filter(|(_, protocol)| protocol.capabilities.has_link(link));
        shared.map(|(name, protocol)| (name.clone(), protocol.id())).collect()
    };
    let mut known = shared();
    let mut news: Vec<_> = known.values().copied().collect();
    loop {
        for id in news.drain(..) {
            let _ = ask(connection, &Request::Renew(id), 0).await;
        }
        let now = until(&node.changed, || Some(shared()).filter(|now| *now != known)).await;
        news.extend(now.values().filter(|id| known.values().any(|old| id.renews(*old))));
        known = now;
    }
}

async fn renew(node: &Rc<Node>, link: &Link, id: Id) {
    node.find_once_settled(id).await;
    let is_stale = node.protocols.borrow().values().any(|running| id.renews(running.id()));
    if let Some(connection) = link.connection().filter(|_| is_stale)
        && let Err(error) = migrate(node, link, &connection, id).await
    {
        capsules::refuse(node, link, id, &error);
    }
}

pub async fn answer(
    node: Rc<Node>,
    link: Rc<Link>,
    (mut reply, mut asked): (SendStream, RecvStream),
) {
    let neighbour = link.name.as_str();
    // Nothing of a protocol leaves by a link that it may not use.
    let shared = |id| node.find(id).filter(|protocol| protocol.capabilities.has_link(&link));
    let answered = async {
        pace(&link.downloader.answers, 1).await;
        match postcard::from_bytes(&asked.read_to_end(request::BYTES).await.ok()?).ok()? {
            Request::Token(id) => reply.write_all(shared(id)?.token.0.as_bytes()).await.ok()?,
            Request::Code(id) => {
                reply.write_all(shared(id)?.jar()).await.ok()?;
                node.downloads.borrow_mut().jars_served += 1;
            }
            Request::Revoke(revocations) => {
                let taken = agent::revoke(&node, revocations);
                taken.unwrap_or_else(|error| node.log.refuse(neighbour, &error.to_string()));
            }
            Request::Renew(id) => renew(&node, &link, id).await,
            Request::Decline(id, reason) => {
                let (protocol, reason) = (shared(id)?, printable(reason.as_bytes()));
                protocol.while_it_lives(protocol.room()).await.filter(|()| !link.is_removed())?;
                protocol.post(Event::Declined, Record::about(link.index as u32, reason.as_bytes()));
            }
            Request::Survey { id, time } => {
                reply.write_all(&survey::gather(&node, Some(&link), id, time).await?).await.ok()?;
            }
        }
        Some(())
    };
    if timeout(limits::DOWNLOAD_TIME, answered).await != Ok(Some(())) {
        let _ = reply.reset(0u8.into());
    }
}

async fn ask(connection: &Connection, request: &Request, limit: usize) -> Result<Vec<u8>, Error> {
    let answer = request.ask(connection, limit, limits::DOWNLOAD_TIME).await;
    answer.ok_or_else(|| match connection.close_reason() {
        Some(_) => Error::Failed("the link went down before the protocol was handed over".into()),
        None => Error::Failed("the neighbour did not hand over the protocol".into()),
    })
}
