//! What a node keeps for each neighbour.

use crate::bucket::Bucket;
use crate::{limits, status};
use quinn::Connection;
use std::cell::{Cell, RefCell};
use tokio::sync::{Mutex, Notify};

pub struct Link {
    pub downloader: Downloader,
    pub(super) connection: RefCell<Option<Connection>>,
    /// Held from a proposal until its answer.
    pub(super) proposing: Mutex<()>,
    pub(super) went_down: Notify,
    pub(super) connections: Cell<u64>,
    pub(super) error: RefCell<Option<String>>,
}

impl Link {
    pub fn new() -> Self {
        let (connection, proposing, went_down, connections, error) = Default::default();
        Self { downloader: Downloader::new(), connection, proposing, went_down, connections, error }
    }

    pub fn connection(&self) -> Option<Connection> {
        self.connection.borrow().clone()
    }

    pub fn is_up(&self) -> bool {
        self.connection.borrow().is_some()
    }

    pub fn status(&self, neighbour: &crate::config::Neighbour) -> status::Link {
        status::Link {
            name: neighbour.name.clone(),
            border: neighbour.border,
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
