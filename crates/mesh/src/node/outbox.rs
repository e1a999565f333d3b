//! Frames that wait for a neighbour or a session to take them.

use std::cell::RefCell;

use tokio::sync::Notify;

use super::wait::until;
use crate::{frame, limits};

#[derive(Default)]
pub struct Outbox {
    frames: RefCell<Vec<u8>>,
    bell: Notify,
    taken: Notify,
}

impl Outbox {
    /// The caller sees to it that a full outbox does not go on growing.
    pub fn put(&self, parts: &[&[u8]]) {
        let mut frames = self.frames.borrow_mut();
        if frames.is_empty() {
            self.bell.notify_waiters();
        }
        frame::put(&mut frames, parts);
    }

    pub fn is_full(&self) -> bool {
        self.frames.borrow().len() >= limits::OUTGOING_BYTES
    }

    pub async fn emptied(&self) {
        until(&self.taken, || self.frames.borrow().is_empty().then_some(())).await;
    }

    pub async fn filled(&self) {
        until(&self.bell, || (!self.frames.borrow().is_empty()).then_some(())).await;
    }

    pub fn take(&self) -> Vec<u8> {
        self.taken.notify_waiters();
        self.frames.take()
    }
}
