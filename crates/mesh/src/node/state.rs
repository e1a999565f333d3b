//! All that a running node knows. Every task of the node's has it.

use super::granted::Keys;
use super::id::Id;
use super::log::Log;
use super::neighbour::Link;
use super::protocol::Protocol;
use super::session::Session;
use super::store::Store;
use super::wait::until;
use crate::config::Config;
use crate::status::Downloads;
use crate::{Name, PublicKey};
use skep_run::Runner;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use tokio::sync::{Notify, mpsc};

pub(super) struct Node {
    pub(super) config: Config,
    pub(super) key: PublicKey,
    pub(super) skep: Runner,
    pub(super) cold: bool,
    pub(super) keys: Keys,
    /// One for each neighbour, in the configuration's order.
    pub(super) links: Vec<Link>,
    /// Only the agent changes these two. The second has each jar on its way in, and its size.
    pub(super) protocols: RefCell<BTreeMap<Name, Rc<Protocol>>>,
    pub(super) arriving: RefCell<BTreeMap<Name, (Id, u64)>>,
    /// Rung when either of those changes, or there is a new revocation.
    pub(super) changed: Notify,
    pub(super) sessions: RefCell<BTreeMap<u32, Rc<Session>>>,
    pub(super) store: Store,
    pub(super) downloads: RefCell<Downloads>,
    pub(super) log: Log,
    /// For what a cell's gate refuses, which it tells on a thread of its own.
    pub(super) denials: mpsc::Sender<(Name, String)>,
}

impl Node {
    pub(super) fn protocol(&self, name: &Name) -> Option<Rc<Protocol>> {
        self.protocols.borrow().get(name).cloned()
    }

    /// A protocol comes by several links at once, and one fetch and check of it serves them all.
    pub(super) async fn find_once_settled(&self, id: Id) -> Option<Rc<Protocol>> {
        let is_arriving = || self.arriving.borrow().values().any(|(other, _)| *other == id);
        until(&self.changed, || (!is_arriving()).then(|| self.find(id))).await
    }

    pub(super) fn find(&self, id: Id) -> Option<Rc<Protocol>> {
        self.protocols.borrow().values().find(|protocol| protocol.id() == id).cloned()
    }
}
