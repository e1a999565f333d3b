//! All that a running node knows. Every task of the node's has it.

use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};
use std::path::PathBuf;
use std::rc::Rc;

use quinn::Endpoint;
use skep_run::Runner;
use tokio::sync::{Notify, Semaphore, mpsc};

use super::id::Id;
use super::invitations::Invitations;
use super::log::Log;
use super::neighbour::Link;
use super::protocol::Protocol;
use super::session::Session;
use super::settings::Settings;
use super::store::Store;
use super::wait::until;
use crate::status::Downloads;
use crate::{Name, PublicKey, SecretKey};

pub(super) struct Node {
    pub(super) folder: PathBuf,
    /// Replaced whole when the file is read again.
    pub(super) settings: RefCell<Rc<Settings>>,
    pub(super) secret: SecretKey,
    pub(super) endpoint: Endpoint,
    /// As the node was given it. Cells are made with the one in the settings.
    pub(super) skep: Runner,
    pub(super) cold: bool,
    /// One for each neighbour that the node has had, so an index never comes to mean another.
    pub(super) links: RefCell<Vec<Rc<Link>>>,
    pub(super) invitations: Invitations,
    pub(super) protocols: RefCell<BTreeMap<Name, Rc<Protocol>>>,
    pub(super) arriving: RefCell<BTreeMap<Name, Arriving>>,
    /// Rung when either of those changes, or there is a new revocation.
    pub(super) changed: Notify,
    pub(super) sessions: RefCell<BTreeMap<u32, Rc<Session>>>,
    pub(super) store: Store,
    pub(super) downloads: RefCell<Downloads>,
    /// The latest surveys that have come by, and room for those under way.
    pub(super) surveys: RefCell<VecDeque<u64>>,
    pub(super) surveying: Semaphore,
    pub(super) log: Log,
    /// For what a cell's gate refuses, which it tells on a thread of its own.
    pub(super) denials: mpsc::Sender<(Name, String)>,
}

/// A jar on its way in.
pub(super) struct Arriving {
    pub(super) id: Id,
    pub(super) size: u64,
    /// There while an upgrade runs its `start`, beside the version that it is to replace.
    pub(super) on_trial: Option<Rc<Protocol>>,
}

impl Node {
    pub(super) fn settings(&self) -> Rc<Settings> {
        self.settings.borrow().clone()
    }

    pub(super) fn key(&self) -> PublicKey {
        self.secret.public()
    }

    /// Those of the present neighbours.
    pub(super) fn links(&self) -> Vec<Rc<Link>> {
        self.links.borrow().iter().filter(|link| !link.is_removed()).cloned().collect()
    }

    pub(super) fn protocol(&self, name: &Name) -> Option<Rc<Protocol>> {
        self.protocols.borrow().get(name).cloned()
    }

    /// The protocols that may use a link, and so must hear of it.
    pub(super) fn users_of(&self, link: &Link) -> Vec<Rc<Protocol>> {
        let (running, arriving) = (self.protocols.borrow(), self.arriving.borrow());
        let all = running.values().chain(arriving.values().flat_map(|jar| &jar.on_trial));
        all.filter(|protocol| protocol.capabilities.has_link(link)).cloned().collect()
    }

    /// A protocol comes by several links at once, and one fetch and check of it serves them all.
    pub(super) async fn find_once_settled(&self, id: Id) -> Option<Rc<Protocol>> {
        let is_arriving = || self.arriving.borrow().values().any(|other| other.id == id);
        until(&self.changed, || (!is_arriving()).then(|| self.find(id))).await
    }

    pub(super) fn find(&self, id: Id) -> Option<Rc<Protocol>> {
        self.protocols.borrow().values().find(|protocol| protocol.id() == id).cloned()
    }

    /// Whether it is the version that runs here, and so may be heard by neighbours and sessions.
    pub(super) fn is_installed(&self, protocol: &Protocol) -> bool {
        self.protocol(&protocol.claims.name).is_some_and(|own| std::ptr::eq(&*own, protocol))
    }
}
