//! What all requests to one guard share.

use std::hash::RandomState;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use crate::flows::Flows;
use crate::lock;
use crate::metrics::Metrics;
use crate::settings::Settings;
use crate::table::Sessions;

pub struct Shared {
    /// A reload replaces these. A request keeps those that it began with.
    pub flows: Mutex<Arc<Flows>>,
    pub sessions: Arc<Sessions>,
    pub settings: Settings,
    pub metrics: Metrics,
    /// What follows the id in `Set-Cookie`: for a plain request, and for a secure one.
    pub cookie_attributes: [String; 2],
    pub digests: RandomState,
    pub traffic: Traffic,
}

/// Counts the requests that a stop must wait for.
#[derive(Default)]
pub struct Traffic {
    in_flight: AtomicUsize,
    is_closed: AtomicBool,
}

/// Counts as one request until it is dropped.
pub struct InFlight<'a>(&'a Traffic);

impl Shared {
    pub fn flows(&self) -> Arc<Flows> {
        lock(&self.flows).clone()
    }
}

impl Traffic {
    /// Gives `None` once the guard is stopping.
    pub fn enter(&self) -> Option<InFlight<'_>> {
        self.in_flight.fetch_add(1, SeqCst);
        Some(InFlight(self)).filter(|_| !self.is_closed.load(SeqCst))
    }

    pub fn close(&self) {
        self.is_closed.store(true, SeqCst);
    }

    pub fn is_idle(&self) -> bool {
        self.in_flight.load(SeqCst) == 0
    }
}

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        self.0.in_flight.fetch_sub(1, SeqCst);
    }
}
