//! Frames that wait for a neighbour or a session to take them.

use std::cell::RefCell;

use tokio::sync::Notify;

use super::wait::until;
use crate::{frame, limits};

#[derive(Default)]
pub struct Outbox {
    frames: RefCell<Vec<u8>>,
    bell: Notify,
}

impl Outbox {
    /// Returns false, and drops the frame, if the outbox is full.
    pub fn put(&self, parts: &[&[u8]]) -> bool {
        let mut frames = self.frames.borrow_mut();
        if frames.is_empty() {
            self.bell.notify_waiters();
        }
        let has_room = frames.len() < limits::OUTGOING_BYTES;
        if has_room {
            frame::put(&mut frames, parts);
        }
        has_room
    }

    pub async fn filled(&self) {
        until(&self.bell, || (!self.frames.borrow().is_empty()).then_some(())).await;
    }

    pub fn take(&self) -> Vec<u8> {
        self.frames.take()
    }
}
