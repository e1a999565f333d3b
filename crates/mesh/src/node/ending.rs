//! Takes protocols off a node.

use super::protocol::Protocol;
use super::state::Node;

/// Ends a protocol, which a neighbour may bring again if it is still allowed.
pub fn end(node: &Node, protocol: &Protocol, why: &str) {
    if protocol.end() {
        node.protocols.borrow_mut().remove(&protocol.claims.name);
        if !protocol.claims.grants.once {
            node.store.discard(protocol.claims.code);
        }
        node.log.say(format!("ended {protocol}: {why}"));
        node.changed.notify_waiters();
    }
}

/// Ends it for as long as its token lasts.
pub fn end_for_good(node: &Node, protocol: &Protocol, why: &str) {
    node.store.spend(&protocol.claims, why);
    end(node, protocol, why);
}
