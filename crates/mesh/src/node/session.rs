//! An application's session with a protocol.

use std::cell::Cell;

use tokio::sync::Notify;
use tokio::time::timeout;

use super::outbox::Outbox;
use crate::config::User;
use crate::{Name, frame, limits};

pub struct Session {
    pub protocol: Name,
    pub greeting: Vec<u8>,
    pub user: User,
    /// Rung once its user may no longer have it.
    pub forbidden: Notify,
    outbox: Outbox,
    /// There from when the application has held the protocol back for too long, until it takes
    /// what waits for it: how many messages have been dropped since.
    lost: Cell<Option<u32>>,
}

impl Session {
    pub fn new(protocol: Name, greeting: Vec<u8>, user: User) -> Self {
        let (forbidden, outbox, lost) = Default::default();
        Self { protocol, greeting, user, forbidden, outbox, lost }
    }

    /// Returns false if the message is dropped. Whoever fills the outbox then calls [`Self::hold`].
    pub fn send(&self, message: &[u8]) -> bool {
        match self.lost.get() {
            None => self.outbox.put(&[message]),
            Some(count) => self.lost.set(Some((count + 1).min(frame::LOST - 1))),
        }
        self.lost.get().is_none()
    }

    pub fn is_behind(&self) -> bool {
        self.lost.get().is_none() && self.outbox.is_full()
    }

    /// Waits for an application that is behind, and after that drops its messages.
    pub async fn hold(&self) {
        if self.is_behind() {
            let _ = timeout(limits::HOLD_TIME, self.outbox.emptied()).await;
        }
        if self.is_behind() {
            self.lost.set(Some(0));
        }
    }

    /// The next bytes for the application: messages, and then the count of those that it lost.
    pub async fn next(&self) -> Vec<u8> {
        self.outbox.filled().await;
        let mut frames = self.outbox.take();
        if let Some(count @ 1..) = self.lost.take() {
            frames.extend((frame::LOST | count).to_be_bytes());
        }
        frames
    }
}
