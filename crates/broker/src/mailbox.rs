//! How the broker's other threads have the dispatcher do something.

use std::io;
use std::net::IpAddr;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::time::Duration;

use rustix::event::EventfdFlags;

use crate::notify::Notification;

pub enum Message {
    /// Do something that needs the supervisor's own rights.
    Run(Box<dyn FnOnce() + Send>),
    /// Answer a call that is not about a file.
    Answer(Notification),
    /// A name has been looked up.
    Resolved(Vec<u8>, Vec<IpAddr>),
    /// Stop, after relaying for at most this long what the guest had sent.
    Close(Duration),
}

/// The sending end. A sender waits while it is full.
#[derive(Clone)]
pub struct Mailbox {
    sender: SyncSender<Message>,
    /// An eventfd, by which the dispatcher can `poll` for messages.
    event: Arc<OwnedFd>,
}

/// The receiving end.
pub struct Inbox {
    pub mailbox: Mailbox,
    receiver: Receiver<Message>,
}

const CAPACITY: usize = 256;

impl Mailbox {
    /// Does nothing once the dispatcher has stopped.
    pub fn post(&self, message: Message) {
        if self.sender.send(message).is_ok() {
            // It fails only when the count is full, and then the eventfd is readable already.
            let _ = rustix::io::write(&*self.event, &1u64.to_ne_bytes());
        }
    }

    pub fn run(&self, work: impl FnOnce() + Send + 'static) {
        self.post(Message::Run(Box::new(work)));
    }

    /// As [`run`](Self::run), and waits for the result.
    pub fn ask<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> Option<T> {
        let (sender, receiver) = mpsc::sync_channel(1);
        self.run(move || drop(sender.send(work())));
        receiver.recv().ok()
    }
}

impl Inbox {
    pub fn new() -> io::Result<Self> {
        let (sender, receiver) = mpsc::sync_channel(CAPACITY);
        let event = rustix::event::eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?;
        Ok(Self { mailbox: Mailbox { sender, event: Arc::new(event) }, receiver })
    }

    pub fn take(&self) -> Vec<Message> {
        // The eventfd is reset first, so that a message posted from now on sets it again.
        let _ = rustix::io::read(self, &mut [0; 8]);
        self.receiver.try_iter().take(CAPACITY).collect()
    }
}

impl AsFd for Inbox {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.mailbox.event.as_fd()
    }
}
