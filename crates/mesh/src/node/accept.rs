//! Takes calls: from neighbours, and from nodes that have a ticket.

use std::rc::Rc;
use std::sync::Arc;

use quinn::{ConnectionError, Incoming};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::spawn_local;
use tokio::time::timeout;

use super::state::Node;
use super::{join, link, tls};
use crate::limits;

pub async fn serve(node: Rc<Node>) {
    let handshakes = Arc::new(Semaphore::new(limits::HANDSHAKES));
    while let Some(incoming) = node.endpoint.accept().await {
        // Under a flood, a caller must first show that the address is its own.
        if handshakes.available_permits() < limits::HANDSHAKES / 2
            && !incoming.remote_address_validated()
        {
            let _ = incoming.retry();
        } else if let Ok(permit) = handshakes.clone().try_acquire_owned() {
            spawn_local(answer(node.clone(), incoming, permit));
        }
    }
}

/// The permit is held until the caller is known to be a neighbour.
async fn answer(node: Rc<Node>, incoming: Incoming, permit: OwnedSemaphorePermit) -> Option<()> {
    let subject = format!("a call from {}", incoming.remote_address().ip());
    let call = match node.invitations.is_any_open() {
        true => {
            let open = tls::server(&node.settings(), &node.secret, tls::Callers::Anyone).ok()?;
            incoming.accept_with(Arc::new(open))
        }
        false => incoming.accept(),
    };
    let connection = match timeout(limits::CALL_TIME, async { call?.await }).await.ok()? {
        Ok(connection) => connection,
        Err(error) => {
            if matches!(error, ConnectionError::TransportError(_)) {
                node.log.refuse(&subject, &link::describe(&error));
            }
            return None;
        }
    };
    if tls::is_for_joining(&connection) {
        return timeout(limits::CALL_TIME, join::answer(&node, connection)).await.ok()?;
    }
    let key = tls::peer(&connection)?;
    let Some(link) = node.links().into_iter().find(|link| link.key == key) else {
        node.log.refuse(&subject, link::UNKNOWN_TO_US);
        connection.close(0u8.into(), link::UNKNOWN_TO_THEM.as_bytes());
        return None;
    };
    drop(permit);
    link::agree(&node, &link, connection).await.ok()
}
