//! The part of the gate that has the supervisor's own rights: it can inspect the guest and reach
//! the host's network. It opens no file for the guest.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::time::Duration;

use rustix::event::{EventfdFlags, PollFlags};
use rustix::io::Errno;

use super::call::{Call, FileCall};
use super::listener::{Notification, Reply};
use super::net::{Network, Relay};
use super::task::Direct;
use super::{Shared, apart, files, locks};
use skep_jail::sys;

pub struct Desk {
    shared: Arc<Shared>,
    pub network: Network,
    /// False where the broker receives the notifications, and once the guest is gone.
    receives: bool,
    inbox: Option<(Mailbox, Receiver<Errand>)>,
    /// How long to go on relaying, once the job has ended.
    closing: Option<Duration>,
    /// Held from the guest's first record lock on.
    devices: Option<Vec<std::fs::File>>,
}

/// How other threads get the desk to do something. A sender waits while it is full.
#[derive(Clone)]
pub struct Mailbox {
    sender: SyncSender<Errand>,
    bell: Arc<OwnedFd>,
}

type Errand = Box<dyn FnOnce(&mut Desk) + Send>;

const MOST_ERRANDS: usize = 256;

impl Desk {
    pub fn new(
        shared: Arc<Shared>,
        resolver: Option<OwnedFd>,
        maker: Option<OwnedFd>,
    ) -> io::Result<Self> {
        let network = Network::new(shared.clone(), resolver, maker)?;
        Ok(Self {
            receives: !shared.gate.brokers,
            shared,
            network,
            inbox: None,
            closing: None,
            devices: None,
        })
    }

    pub fn relay(&self) -> Option<Arc<Relay>> {
        self.network.relay().cloned()
    }

    pub fn open_mailbox(&mut self) -> io::Result<Mailbox> {
        let (sender, receiver) = mpsc::sync_channel(MOST_ERRANDS);
        let bell = rustix::event::eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?;
        let mailbox = Mailbox { sender, bell: Arc::new(bell) };
        self.inbox = Some((mailbox.clone(), receiver));
        Ok(mailbox)
    }

    pub fn sources(&self) -> [Option<BorrowedFd<'_>>; 2] {
        [self.receives.then(|| self.shared.listener.as_fd()), self.network.resolver()]
    }

    pub fn serve(&mut self, [listener, resolver]: [PollFlags; 2]) {
        if listener.contains(PollFlags::IN) {
            if let Some(waiting) = self.shared.listener.receive() {
                self.answer(waiting);
            }
        } else if listener.contains(PollFlags::HUP) {
            self.receives = false;
        }
        if !resolver.is_empty() {
            self.network.answer_query(self.inbox.as_ref().map(|(mailbox, _)| mailbox));
        }
    }

    /// Serves on a thread of its own until it is closed.
    pub fn run(mut self) {
        while self.closing.is_none() {
            let (links, timeout) = self.network.waits_for();
            let bell = self.inbox.as_ref().map(|(mailbox, _)| mailbox.bell.as_fd());
            let [listener, resolver] = self.sources();
            let [listener, resolver, bell, dials, streams] =
                sys::wait_for_input([listener, resolver, bell, links[0], links[1]], timeout);
            self.serve([listener, resolver]);
            if !bell.is_empty() {
                self.run_errands();
            }
            self.network.turn(!dials.is_empty(), !streams.is_empty());
        }
        if let (Some(relay), Some(patience)) = (self.network.relay(), self.closing) {
            relay.drain(patience);
        }
    }

    pub fn close(&mut self, patience: Duration) {
        self.closing = Some(patience);
    }

    pub fn answer(&mut self, waiting: Notification) {
        let shared = &self.shared;
        let watch = |call| {
            files::watch(shared, &waiting, call, &mut Direct, None)
                .into_iter()
                .for_each(|tried| shared.terms.decide.tried(tried))
        };
        match Call::of(&waiting) {
            Some(Call::File(call)) => watch(call),
            Some(Call::Settle(Some(name))) => watch(FileCall::Look(name)),
            Some(Call::Load { fd }) => files::watch_load(shared, &waiting, fd),
            Some(Call::Connect { fd, address }) => self.network.connect(waiting, fd, address),
            Some(Call::SendTo { address }) => self.network.send_to(&waiting, address),
            Some(Call::Listen { fd, backlog }) => self.network.listen(&waiting, fd, backlog),
            Some(Call::Linger { fd, value }) => self.network.linger(&waiting, fd, value),
            Some(Call::Flock { fd, operation }) => locks::flock(shared, waiting, fd, operation),
            Some(Call::TestLock { fd, command, lock }) => {
                locks::test(shared, &waiting, fd, command, lock)
            }
            Some(Call::SetLock) => {
                self.devices = self.devices.take().or_else(|| apart::occupy_devices(shared).ok());
                let refusal = Reply::Fail(Errno::NOLCK);
                shared
                    .listener
                    .reply(&waiting, self.devices.as_ref().map_or(refusal, |_| Reply::Continue));
            }
            Some(Call::Wait(wait)) => apart::wait(shared, waiting, wait),
            Some(Call::Watch { fd, name, mask }) => {
                let reply = apart::watch(shared, &waiting, fd, name, mask);
                shared.listener.reply(&waiting, reply.unwrap_or_else(Reply::Fail));
            }
            Some(Call::Settle(None)) | None => {
                shared.listener.reply(&waiting, Reply::Fail(Errno::NOSYS));
            }
        }
    }

    fn run_errands(&mut self) {
        let Some((mailbox, receiver)) = &self.inbox else { return };
        // Silenced first, the bell rings again for whatever comes from here on.
        let _ = rustix::io::read(&*mailbox.bell, &mut [0; 8]);
        let errands: Vec<_> = receiver.try_iter().take(MOST_ERRANDS).collect();
        errands.into_iter().for_each(|errand| errand(self));
    }
}

impl Mailbox {
    /// Does nothing once the desk has closed.
    pub fn post(&self, errand: impl FnOnce(&mut Desk) + Send + 'static) {
        if self.sender.send(Box::new(errand)).is_ok() {
            // It fails only when the count is full, and then the bell is ringing.
            let _ = rustix::io::write(&*self.bell, &1u64.to_ne_bytes());
        }
    }

    pub fn ask<T: Send + 'static>(
        &self,
        question: impl FnOnce() -> T + Send + 'static,
    ) -> Option<T> {
        let (sender, receiver) = mpsc::sync_channel(1);
        self.post(move |_| drop(sender.send(question())));
        receiver.recv().ok()
    }
}
