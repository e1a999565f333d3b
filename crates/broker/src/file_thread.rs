//! The thread that opens files for a guest whose own Landlock rules cover only its runtime.
//!
//! A descriptor that is handed in passes the guest's walls, so this thread stands behind walls of
//! its own: the guest's ids, the cell's mounts, and the Landlock rules of the whole view. It alone
//! renames and links in the cell, so a path cannot change between the decision and the act.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::mpsc;
use std::thread::JoinHandle;

use rustix::event::{PollFd, PollFlags};
use rustix::fs::{Gid, Mode, Uid};
use rustix::thread::{self, CapabilitySet};
use skep_jail::seccomp::trusted::{self, Role};
use skep_jail::{landlock, sys};

use crate::call::{Call, FileCall};
use crate::context::Context;
use crate::files::open::FileBroker;
use crate::files::watch;
use crate::mailbox::Message;
use crate::notify::{Notification, Reply};

/// The broker's thread, which ends when this is dropped.
pub struct FileThread {
    stop: Option<io::PipeWriter>,
    thread: Option<JoinHandle<()>>,
}

impl FileThread {
    pub fn start(broker: FileBroker, ruleset: OwnedFd) -> io::Result<Self> {
        let (stopped, stop) = io::pipe()?;
        let (report, confined) = mpsc::sync_channel(1);
        let thread = std::thread::Builder::new().name("skep-broker".into()).spawn(move || {
            let result = confine(&broker.context, &ruleset);
            let is_confined = result.is_ok();
            if report.send(result).is_ok() && is_confined {
                broker.run(&stopped);
            }
        })?;
        let running = Self { stop: Some(stop), thread: Some(thread) };
        confined.recv().map_err(io::Error::other)?.map(|()| running)
    }
}

impl FileBroker {
    fn run(mut self, stopped: &io::PipeReader) {
        let context = self.context.clone();
        loop {
            let mut fds = [context.listener.as_fd(), stopped.as_fd()]
                .map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN));
            sys::poll(&mut fds, None);
            let [listener, stop] = fds.map(|fd| fd.revents());
            if !stop.is_empty() || listener.contains(PollFlags::HUP) {
                return;
            }
            if let Some(waiting) =
                listener.contains(PollFlags::IN).then(|| context.listener.receive()).flatten()
            {
                self.reader.begin_call(&waiting);
                self.answer(waiting);
            }
            for attempt in self.attempts.drain(..) {
                let decide = context.policy.decide.clone();
                self.mailbox.run(move || decide.tried(attempt));
            }
            context.cpu.add_this_thread();
        }
    }

    fn answer(&mut self, waiting: Notification) {
        if let Some(reply) =
            self.context.is_container().then(|| self.answer_for_container(&waiting)).flatten()
        {
            self.context.listener.reply(&waiting, reply.unwrap_or_else(Reply::Fail));
            return;
        }
        let reply = match Call::of(&waiting) {
            Some(Call::File(FileCall::Open { name, flags, mode })) => {
                let place = self.locate(&waiting, name);
                match place
                    .and_then(|place| self.open_resolved(&waiting, place, flags, mode))
                    .transpose()
                {
                    Some(reply) => reply.unwrap_or_else(Reply::Fail),
                    None => return,
                }
            }
            Some(Call::File(FileCall::Change(name, change))) => {
                self.change(&waiting, name, change).into()
            }
            Some(Call::File(FileCall::Rename { from, to, flags })) => {
                self.rename(&waiting, from, to, flags).into()
            }
            Some(Call::File(FileCall::Link { from, to })) => self.link(&waiting, from, to).into(),
            Some(Call::File(call)) => return self.watch(&waiting, call),
            Some(Call::SetDirectoryOrUmask(name)) => {
                self.reader.expect_change(&waiting);
                match name {
                    Some(name) => return self.watch(&waiting, FileCall::Look(name)),
                    None => Reply::Continue,
                }
            }
            Some(Call::Bind { fd, address }) => {
                self.bind(&waiting, fd, address).unwrap_or_else(Reply::Fail)
            }
            Some(Call::Connect { fd, address })
                if self.context.brokers_unix_sockets && self.connect(&waiting, fd, address) =>
            {
                return;
            }
            _ => {
                // What the guest sent before a `connect` is judged before it, as for files.
                self.relay.as_deref().inspect(|relay| relay.flush());
                return self.mailbox.post(Message::Answer(waiting));
            }
        };
        self.context.listener.reply(&waiting, reply);
    }

    fn watch(&mut self, waiting: &Notification, call: FileCall) {
        self.attempts =
            watch::watch(&self.context, waiting, call, &mut self.reader, self.relay.as_deref());
        if let FileCall::Exec(_) = call {
            self.reader.forget();
        }
    }
}

impl Drop for FileThread {
    fn drop(&mut self) {
        self.stop = None;
        // A panic there has been printed, and has left the guest without answers.
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

/// Leaves this thread, and no other, with what the guest may do to files.
fn confine(context: &Context, ruleset: &OwnedFd) -> io::Result<()> {
    // The umask is to be the guest's. A container forbids this call, so there the caller's holds too.
    if !context.is_container() {
        sys::unshare(libc::CLONE_FS)?;
        rustix::process::umask(Mode::empty());
    }
    if let Some(id) = context.id {
        // The real id stays, since the guest's limit on threads counts by it.
        thread::set_thread_groups(&[])?;
        thread::set_thread_res_gid(None, Gid::from_raw(id), None)?;
        thread::set_thread_res_uid(None, Uid::from_raw(id), None)?;
    }
    // Where no mount can lend it the rights of a grant's owner, it takes that owner's ids.
    let lends = context.id.is_some() && context.is_container();
    let kept =
        if lends { CapabilitySet::SETUID | CapabilitySet::SETGID } else { CapabilitySet::empty() };
    sys::keep_capabilities(kept)?;
    if lends {
        // Taking other ids has closed this process's /proc, which its keepers must inspect.
        rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::Dumpable)?;
    }
    thread::set_no_new_privs(true)?;
    landlock::restrict(ruleset)?;
    trusted::confine(Role::FileBroker)
}
