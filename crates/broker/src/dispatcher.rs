//! The part of the broker that has the supervisor's own rights: it can inspect the guest and reach
//! the host's network. It opens no file for the guest.

use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;

use rustix::event::PollFlags;
use rustix::io::Errno;
use skep_jail::sys;

use crate::call::{Call, FileCall};
use crate::context::Context;
use crate::files::watch;
use crate::guest::DirectReader;
use crate::mailbox::{Inbox, Mailbox, Message};
use crate::net::network::Network;
use crate::notify::{Notification, Reply};
use crate::{locks, shared_files};

pub struct Dispatcher {
    context: Arc<Context>,
    pub network: Network,
    /// False where the file broker receives the notifications, and once the guest is gone.
    receives: bool,
    /// Held from the guest's first record lock on.
    devices: Option<Vec<std::fs::File>>,
}

impl Dispatcher {
    pub fn new(context: Arc<Context>, network: Network) -> Self {
        Self { receives: !context.gate.brokers, context, network, devices: None }
    }

    pub fn sources(&self) -> [Option<BorrowedFd<'_>>; 2] {
        [self.receives.then(|| self.context.listener.as_fd()), self.network.resolver()]
    }

    pub fn serve(&mut self, [listener, resolver]: [PollFlags; 2], mailbox: Option<&Mailbox>) {
        if listener.contains(PollFlags::IN) {
            if let Some(waiting) = self.context.listener.receive() {
                self.answer(waiting);
            }
        } else if listener.contains(PollFlags::HUP) {
            self.receives = false;
        }
        if !resolver.is_empty() {
            self.network.answer_query(mailbox);
        }
    }

    /// Serves on a thread of its own, until it is told to close.
    pub fn run(mut self, inbox: Inbox) {
        let mut closing = None;
        while closing.is_none() {
            let ([dials, streams], timeout) = self.network.waits_for();
            let [listener, resolver] = self.sources();
            let sources = [listener, resolver, Some(inbox.as_fd()), dials, streams];
            let [listener, resolver, mail, dials, streams] = sys::wait_for_input(sources, timeout);
            self.serve([listener, resolver], Some(&inbox.mailbox));
            for message in if mail.is_empty() { Vec::new() } else { inbox.take() } {
                match message {
                    Message::Run(work) => work(),
                    Message::Answer(waiting) => self.answer(waiting),
                    Message::Resolved(name, addresses) => {
                        if let Some(names) = &mut self.network.names {
                            names.finish(name, addresses);
                        }
                    }
                    Message::Close(patience) => closing = Some(patience),
                }
            }
            self.network.turn(!dials.is_empty(), !streams.is_empty());
            self.context.cpu.add_this_thread();
        }
        if let (Some(relay), Some(patience)) = (self.network.relay(), closing) {
            relay.drain(patience);
        }
    }

    pub fn answer(&mut self, waiting: Notification) {
        let context = &self.context;
        let watch = |call| {
            for attempt in watch::watch(context, &waiting, call, &mut DirectReader, None) {
                context.policy.decide.tried(attempt);
            }
        };
        match Call::of(&waiting) {
            Some(Call::File(call)) => watch(call),
            Some(Call::SetDirectoryOrUmask(Some(name))) => watch(FileCall::Look(name)),
            Some(Call::Load { fd }) => watch::watch_load(context, &waiting, fd),
            Some(Call::Connect { fd, address }) => self.network.connect(waiting, fd, address),
            Some(Call::SendTo { address }) => self.network.send_to(&waiting, address),
            Some(Call::Listen { fd, backlog }) => self.network.listen(&waiting, fd, backlog),
            Some(Call::Linger { fd, value }) => self.network.linger(&waiting, fd, value),
            Some(Call::Flock { fd, operation }) => locks::flock(context, waiting, fd, operation),
            Some(Call::TestLock { fd, command, lock }) => {
                locks::test(context, &waiting, fd, command, lock)
            }
            Some(Call::SetLock) => {
                self.devices =
                    self.devices.take().or_else(|| shared_files::occupy_devices(context).ok());
                let refusal = Reply::Fail(Errno::NOLCK);
                context
                    .listener
                    .reply(&waiting, self.devices.as_ref().map_or(refusal, |_| Reply::Continue));
            }
            Some(Call::Wait(wait)) => shared_files::wait(context, waiting, wait),
            Some(Call::Watch { fd, name, mask }) => {
                let reply = shared_files::watch(context, &waiting, fd, name, mask);
                context.listener.reply(&waiting, reply.unwrap_or_else(Reply::Fail));
            }
            Some(Call::SetDirectoryOrUmask(None) | Call::Bind { .. }) | None => {
                context.listener.reply(&waiting, Reply::Fail(Errno::NOSYS));
            }
        }
    }
}
