//! What the guard remembers of one client.

use std::sync::{Arc, Mutex};

use http::HeaderValue;
use smallvec::SmallVec;

use crate::cookies::Jar;
use crate::key::Key;
use crate::rules::Position;
use crate::version::FlowVersion;

/// How many requests a session can recognise as repeats.
const MOST_SENT: usize = 16;

#[derive(Default)]
pub struct Session {
    /// Held from the check of a request to the commit of its outcome.
    pub turn: tokio::sync::Mutex<()>,
    pub state: Mutex<State>,
}

#[derive(Default)]
pub struct State {
    /// `None` until there is something to remember, and while it is `sealed`.
    pub key: Option<Key>,
    /// Names the session in logs, also after its key has changed.
    pub label: Option<u64>,
    /// Where the client is in each flow in which it has moved.
    pub positions: SmallVec<[(FlowVersion, Arc<Position>); 1]>,
    pub jar: Jar,
    /// The latest requests that the application did or may have acted on, oldest first.
    pub sent: Vec<Sent>,
    /// How many requests have had no known outcome.
    pub failures: u32,
    /// The client had a session that is lost, and has taken no step since.
    pub expired: bool,
    pub former: Option<Box<Former>>,
    /// All of the above as it was read from disk. Only the client's key opens it.
    pub sealed: Option<Box<[u8]>>,
    /// When it was last written to disk, by the table's clock.
    pub saved: u64,
}

#[derive(Clone, Copy)]
pub struct Sent {
    pub digest: u64,
    /// The flow, and the location in it from which the request was sent.
    pub flow: u64,
    pub from: usize,
    /// If its outcome is unknown: the session's `failures`, with this one.
    pub failure: Option<u32>,
}

/// The key before this one, until the client shows the new one. The old key then serves for
/// nothing but to repeat the request that changed it.
pub struct Former {
    pub index: u128,
    /// The digest of that request, with its headers.
    pub cause: Option<u64>,
    /// The cookies that its response set.
    pub cookies: Vec<HeaderValue>,
}

impl State {
    pub fn index(&self) -> Option<u128> {
        self.key.map(|key| key.index)
    }

    pub fn is_empty(&self) -> bool {
        self.positions.is_empty() && self.jar.is_empty() && self.sent.is_empty()
    }

    pub fn position(&self, version: FlowVersion) -> Option<&Arc<Position>> {
        self.positions.iter().find(|(own, _)| *own == version).map(|(_, at)| at)
    }

    /// Whether the client's place in this flow was lost, to time or to a change of the flow.
    pub fn has_lost(&self, version: FlowVersion) -> bool {
        let own = self.positions.iter().find(|(own, _)| own.flow == version.flow);
        own.map_or(self.expired, |(own, _)| *own != version)
    }

    pub fn move_to(&mut self, version: FlowVersion, position: Position) {
        // Once the client is back where it sent a request, the same request is a new one.
        self.sent.retain(|sent| (sent.flow, sent.from) != (version.flow, position.location));
        self.positions.retain(|(own, _)| own.flow != version.flow);
        self.positions.push((version, Arc::new(position)));
        self.expired = false;
    }

    pub fn remember(&mut self, sent: Sent) {
        self.sent.retain(|old| (old.flow, old.digest) != (sent.flow, sent.digest));
        if self.sent.len() == MOST_SENT {
            self.sent.remove(0);
        }
        self.sent.push(sent);
    }
}
