//! The thread that opens files for a guest whose own Landlock rules cover only its runtime.
//!
//! A descriptor that is handed in passes the guest's walls, so this thread stands behind walls of
//! its own: the guest's ids, the cell's mounts, and the Landlock rules of the whole view. It alone
//! renames and links in the cell, so a path cannot change between the decision and the act.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;

use rustix::event::{PollFd, PollFlags};
use rustix::fs::{self, FileType, Gid, Mode, OFlags, Uid};
use rustix::io::Errno;
use rustix::pipe::{PipeFlags, SpliceFlags};
use rustix::thread::{self, CapabilitySet};
use skep_jail::view::Node;
use skep_jail::{Isolation, landlock, sys};

use super::place::Place;
use super::rights::need_of_open;
use crate::bare::Census;
use crate::call::{Call, FileCall, Name};
use crate::desk::Mailbox;
use crate::listener::{Notification, Reply, UNHURRIED, keep_trying};
use crate::net::Relay;
use crate::task::{Remembered, Sight};
use crate::{Act, Attempt, NOT_A_FILE, Need, Obstacle, Shared};

pub struct FileBroker {
    pub(crate) shared: Arc<Shared>,
    pub(crate) sight: Remembered,
    pub(crate) desk: Mailbox,
    pub(crate) census: Census,
    relay: Option<Arc<Relay>>,
    /// What the gate is to hear once the guest has its answer.
    attempts: Vec<Attempt>,
}

/// The broker's thread, which ends when this is dropped.
pub struct Running {
    stop: Option<io::PipeWriter>,
    thread: Option<JoinHandle<()>>,
}

const SETUID: Obstacle = Obstacle::Never("a setuid or setgid file cannot be written");

/// The flags of `open` that are passed on. It ignores unknown ones, which `openat2` refuses.
const KNOWN_FLAGS: OFlags = OFlags::from_bits_retain(
    (libc::O_ACCMODE
        | libc::O_APPEND
        | libc::O_CREAT
        | libc::O_EXCL
        | libc::O_TRUNC
        | libc::O_DIRECTORY
        | libc::O_NOFOLLOW
        | libc::O_NONBLOCK
        | libc::O_SYNC
        | libc::O_DSYNC
        | libc::O_DIRECT
        | libc::O_NOATIME) as u32,
);

impl FileBroker {
    pub fn start(
        shared: Arc<Shared>,
        ruleset: OwnedFd,
        desk: Mailbox,
        relay: Option<Arc<Relay>>,
    ) -> io::Result<Running> {
        let (stopped, stop) = io::pipe()?;
        let (report, confined) = mpsc::sync_channel(1);
        let sight = Remembered::new(shared.clone(), desk.clone());
        let broker =
            Self { shared, sight, desk, census: Census::default(), relay, attempts: Vec::new() };
        let thread = std::thread::Builder::new().name("skep-broker".into()).spawn(move || {
            let result = confine(&broker.shared, &ruleset);
            let is_confined = result.is_ok();
            if report.send(result).is_ok() && is_confined {
                broker.run(&stopped);
            }
        })?;
        let running = Running { stop: Some(stop), thread: Some(thread) };
        confined.recv().map_err(io::Error::other)?.map(|()| running)
    }

    fn run(mut self, stopped: &io::PipeReader) {
        let shared = self.shared.clone();
        loop {
            let mut fds = [shared.listener.as_fd(), stopped.as_fd()]
                .map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN));
            sys::poll(&mut fds, None);
            let [listener, stop] = fds.map(|fd| fd.revents());
            if !stop.is_empty() || listener.contains(PollFlags::HUP) {
                return;
            }
            if let Some(waiting) =
                listener.contains(PollFlags::IN).then(|| shared.listener.receive()).flatten()
            {
                self.sight.meet(&waiting);
                self.answer(waiting);
            }
            for attempt in self.attempts.drain(..) {
                let decide = shared.terms.decide.clone();
                self.desk.post(move |_| decide.tried(attempt));
            }
        }
    }

    fn answer(&mut self, waiting: Notification) {
        if let Some(reply) = (self.shared.view.isolation() == Isolation::Landlock)
            .then(|| self.answer_bare(&waiting))
            .flatten()
        {
            self.shared.listener.reply(&waiting, reply.unwrap_or_else(Reply::Fail));
            return;
        }
        let reply = match Call::of(&waiting) {
            Some(Call::File(FileCall::Open { name, flags, mode })) => {
                let place = self.locate(&waiting, name);
                match place
                    .and_then(|place| self.open_place(&waiting, place, flags, mode))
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
            Some(Call::Settle(name)) => {
                self.sight.settle(&waiting);
                match name {
                    Some(name) => return self.watch(&waiting, FileCall::Look(name)),
                    None => Reply::Continue,
                }
            }
            _ => {
                // What the guest sent before a `connect` is judged before it, as for files.
                self.relay.as_deref().inspect(|relay| relay.flush());
                return self.desk.post(move |desk| desk.answer(waiting));
            }
        };
        self.shared.listener.reply(&waiting, reply);
    }

    fn watch(&mut self, waiting: &Notification, call: FileCall) {
        self.attempts =
            super::watch(&self.shared, waiting, call, &mut self.sight, self.relay.as_deref());
        if let FileCall::Exec(_) = call {
            self.sight.forget();
        }
    }

    /// Gives `None` if the answer comes later.
    pub(crate) fn open_place(
        &mut self,
        waiting: &Notification,
        place: Place,
        flags: OFlags,
        mode: u32,
    ) -> Result<Option<Reply>, Errno> {
        let need = need_of_open(flags, &place);
        let Some(node) = self
            .shared
            .view
            .covering(&place.path)
            .map(|(_, node)| node)
            .filter(|node| node.is_brokered())
        else {
            if self.shared.view.isolation() == Isolation::Landlock {
                return self.open_runtime(waiting, need, place, flags).map(Some);
            }
            // The guest's own walls give the answer, and this its explanation.
            let _ = self.check(need, &place);
            return Ok(Some(super::leave_to_guest(waiting, &mut self.sight, &place, flags)));
        };
        let is_private = matches!(node, Node::Private { .. });
        self.check(need, &place)?;
        match place.kind() {
            // A file with no name would have no event. Programs know this answer, and take a name.
            _ if flags.contains(OFlags::TMPFILE) => return Err(Errno::OPNOTSUPP),
            _ if need == Need::Look => return Err(Errno::EXIST),
            Some(FileType::Symlink) => return Err(Errno::LOOP),
            Some(FileType::Fifo | FileType::Socket) if is_private => {}
            Some(_) => self.check_kind(need, &place, place.found?)?,
            None if need == Need::Create && place.found == Err(Errno::NOENT) => {
                drop(place.entry(&self.shared.root)?)
            }
            None => drop(place.found?),
        }

        let reads = flags & OFlags::ACCMODE != OFlags::WRONLY;
        let path = self.shared.name(&place);
        let acts =
            [(need != Need::Read).then_some(Act::Write(&path)), reads.then_some(Act::Read(&path))];
        let acts: Vec<_> = acts.into_iter().flatten().collect();

        let has_effect = need == Need::Create
            || flags.contains(OFlags::TRUNC)
            || place.kind() == Some(FileType::Fifo);
        if has_effect {
            self.decide(&acts)?;
        }
        if place.kind() == Some(FileType::Fifo) {
            return self.open_fifo(waiting, place, flags).map(|()| None);
        }
        let mut passed = flags & KNOWN_FLAGS;
        // Otherwise a file that the host removed just now would be made without a `write`.
        passed.set(OFlags::CREATE, need != Need::Read && flags.contains(OFlags::CREATE));
        let mode =
            if passed.contains(OFlags::CREATE) { self.mode(waiting, mode)? } else { Mode::empty() };
        // The host may have put a FIFO there since, or hold a lease, and neither may block the gate.
        let file = self.shared.root.open(
            &place.as_asked(&place.path),
            passed | OFlags::NONBLOCK | OFlags::NOCTTY,
            mode,
        );
        let file = file.inspect_err(|&errno| self.explain_mode(need, &place, errno))?;
        self.check_kind(need, &place, fs::fstat(&file)?.st_mode)?;
        fs::fcntl_setfl(&file, passed)?;
        if !has_effect {
            self.decide(&acts)?;
        }
        Ok(Some(Reply::Open { file, close_on_exec: flags.contains(OFlags::CLOEXEC) }))
    }

    /// Opens one of the guest's own FIFOs, which waits for the other end.
    fn open_fifo(&self, waiting: &Notification, place: Place, flags: OFlags) -> Result<(), Errno> {
        let (shared, passed) = (self.shared.clone(), flags & KNOWN_FLAGS & !OFlags::CREATE);
        let blocks = !flags.contains(OFlags::NONBLOCK);
        let scratch = rustix::pipe::pipe_with(PipeFlags::CLOEXEC)?;
        let mut opened = None;
        keep_trying(&self.shared, *waiting, UNHURRIED, move || {
            let open = || shared.root.open(&place.path, passed | OFlags::NONBLOCK, Mode::empty());
            let file = match opened.take().map_or_else(open, Ok) {
                Err(Errno::NXIO) if blocks => return None,
                Err(errno) => return Some(Reply::Fail(errno)),
                Ok(file) => file,
            };
            // The name may have been given to another file while this waited.
            if !fs::fstat(&file)
                .is_ok_and(|status| FileType::from_raw_mode(status.st_mode) == FileType::Fifo)
            {
                return Some(Reply::Fail(Errno::NOENT));
            }
            // `tee` takes nothing out, and gives 0 only while there is neither data nor a writer.
            let (_, sink) = &scratch;
            let is_alone = || {
                rustix::pipe::tee(&file, sink, 1, SpliceFlags::NONBLOCK) == Ok(0)
                    && !sys::readable(&file, Some(Default::default()))
            };
            if blocks && !flags.intersects(OFlags::ACCMODE) && is_alone() {
                opened = Some(file);
                return None;
            }
            let close_on_exec = flags.contains(OFlags::CLOEXEC);
            Some(
                fs::fcntl_setfl(&file, passed)
                    .map_or_else(Reply::Fail, |()| Reply::Open { file, close_on_exec }),
            )
        });
        Ok(())
    }

    pub(crate) fn locate(&mut self, waiting: &Notification, name: Name) -> Result<Place, Errno> {
        let path = self.sight.path(waiting, name)?;
        Ok(super::locate(&self.shared, waiting, &mut self.sight, path, name.follow))
    }

    /// Fails as the walls would, so that the gate is not asked about what cannot happen.
    pub(crate) fn check(&mut self, need: Need, place: &Place) -> Result<(), Errno> {
        let obstacle = self.shared.obstacle(need, place);
        self.attempts.extend(self.shared.attempt(need, place, obstacle));
        match obstacle {
            None => Ok(()),
            Some(Obstacle::Denied) => Err(Errno::ACCESS),
            Some(_) if matches!(need, Need::Create | Need::Make) => {
                place.entry(&self.shared.root).and(Err(Errno::ROFS))
            }
            Some(_) if need == Need::Read => place.found.and(Err(Errno::ACCESS)),
            Some(_) => place.found.and(Err(Errno::ROFS)),
        }
    }

    pub(crate) fn check_kind(&mut self, need: Need, place: &Place, mode: u32) -> Result<(), Errno> {
        let obstacle = match FileType::from_raw_mode(mode) {
            FileType::RegularFile
                if need != Need::Read && mode & (libc::S_ISUID | libc::S_ISGID) != 0 =>
            {
                SETUID
            }
            FileType::RegularFile | FileType::Directory => return Ok(()),
            _ => Obstacle::Never(NOT_A_FILE),
        };
        Err(self.refuse(need, place, obstacle))
    }

    pub(super) fn refuse(&mut self, need: Need, place: &Place, obstacle: Obstacle) -> Errno {
        self.attempts.extend(self.shared.attempt(need, place, Some(obstacle)));
        Errno::ACCESS
    }

    pub(crate) fn decide(&self, acts: &[Act]) -> Result<(), Errno> {
        if super::allows(&self.shared, self.relay.as_deref(), acts) {
            Ok(())
        } else {
            Err(Errno::ACCESS)
        }
    }

    /// The mode to make a file with, under the guest's umask.
    pub(super) fn mode(&mut self, waiting: &Notification, mode: u32) -> Result<Mode, Errno> {
        Ok(Mode::from(mode & 0o1777 & !self.sight.umask(waiting)?))
    }

    /// Under root, a folder's grant lends no owner's rights over its private files; their own does.
    fn explain_mode(&mut self, need: Need, place: &Place, errno: Errno) {
        let covering = self.shared.view.covering(&place.path);
        let is_beneath_grant =
            matches!(covering, Some((at, Node::Host { .. })) if at != place.path);
        if errno == Errno::ACCESS
            && self.shared.id.is_some()
            && is_beneath_grant
            && need == Need::Read
        {
            self.refuse(need, place, Obstacle::NotGranted);
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.stop = None;
        // A panic there has been printed, and has left the guest without answers.
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

/// Leaves this thread, and no other, with what the guest may do to files.
fn confine(shared: &Shared, ruleset: &OwnedFd) -> io::Result<()> {
    // The umask is to be the guest's. A container forbids this call, so there the caller's holds too.
    if shared.view.isolation() == Isolation::Namespaces {
        sys::unshare(libc::CLONE_FS)?;
        rustix::process::umask(Mode::empty());
    }
    if let Some(id) = shared.id {
        // The real id stays, since the guest's limit on threads counts by it.
        thread::set_thread_groups(&[])?;
        thread::set_thread_res_gid(None, Gid::from_raw(id), None)?;
        thread::set_thread_res_uid(None, Uid::from_raw(id), None)?;
    }
    // Where no mount can lend it the rights of a grant's owner, it takes that owner's ids.
    let lends = shared.id.is_some() && shared.view.isolation() == Isolation::Landlock;
    let kept =
        if lends { CapabilitySet::SETUID | CapabilitySet::SETGID } else { CapabilitySet::empty() };
    sys::keep_capabilities(kept)?;
    if lends {
        // Taking other ids has closed this process's /proc, which its keepers must inspect.
        rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::Dumpable)?;
    }
    thread::set_no_new_privs(true)?;
    landlock::restrict(ruleset)
}
