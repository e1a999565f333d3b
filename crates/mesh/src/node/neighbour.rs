//! What a node keeps for each neighbour.

use std::cell::{Cell, RefCell};

use quinn::Connection;
use tokio::sync::{Mutex, Notify};

use crate::bucket::Bucket;
use crate::config::Neighbour;
use crate::{Name, PublicKey, limits, status};

/// A neighbour that gets another name or key, or becomes a border, is a new one.
pub struct Link {
    /// By which protocols know it.
    pub index: usize,
    pub name: Name,
    pub key: PublicKey,
    pub border: bool,
    pub(super) address: RefCell<Option<String>>,
    pub(super) removed: Cell<bool>,
    pub downloader: Downloader,
    pub(super) connection: RefCell<Option<Connection>>,
    /// Held from a proposal until its answer.
    pub(super) proposing: Mutex<()>,
    /// Rung when it goes down or is removed, and when its address may have changed.
    pub(super) changed: Notify,
    pub(super) connections: Cell<u64>,
    pub(super) error: RefCell<Option<String>>,
}

impl Link {
    pub fn new(index: usize, Neighbour { name, key, address, border }: Neighbour) -> Self {
        Self {
            index,
            name,
            key,
            border,
            address: address.into(),
            removed: Cell::default(),
            downloader: Downloader::new(),
            connection: RefCell::default(),
            proposing: Mutex::default(),
            changed: Notify::new(),
            connections: Cell::default(),
            error: RefCell::default(),
        }
    }

    pub fn leads_to(&self, neighbour: &Neighbour) -> bool {
        (self.key, &self.name, self.border) == (neighbour.key, &neighbour.name, neighbour.border)
    }

    pub fn connection(&self) -> Option<Connection> {
        self.connection.borrow().clone()
    }

    pub fn is_up(&self) -> bool {
        self.connection.borrow().is_some()
    }

    pub fn is_removed(&self) -> bool {
        self.removed.get()
    }

    pub fn status(&self) -> status::Link {
        status::Link {
            name: self.name.clone(),
            border: self.border,
            up: self.is_up(),
            rtt_ms: self.connection().map(|connection| connection.rtt().as_secs_f64() * 1e3),
            connections: self.connections.get(),
            error: self.error.borrow().clone().filter(|_| !self.is_up()),
        }
    }
}

/// The downloader's state for one neighbour.
pub struct Downloader {
    pub(super) requests: RefCell<Bucket>,
    pub(super) answers: RefCell<Bucket>,
    /// One jar at a time.
    pub(super) fetching: Mutex<()>,
}

impl Downloader {
    pub fn new() -> Self {
        let counter = || {
            Bucket::new(
                limits::DOWNLOAD_BURST,
                limits::DOWNLOAD_BURST,
                limits::DOWNLOADS_PER_SECOND,
            )
        };
        Self { requests: counter().into(), answers: counter().into(), fetching: Mutex::new(()) }
    }
}
