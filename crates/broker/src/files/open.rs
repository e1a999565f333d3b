//! Opens files for the guest, and holds the checks that all brokered calls share.

use std::os::fd::OwnedFd;
use std::path::Path;
use std::sync::Arc;

use rustix::fs::{self, FileType, Mode, OFlags};
use rustix::io::Errno;
use rustix::pipe::{PipeFlags, SpliceFlags};
use skep_jail::files::path_of;
use skep_jail::sys;
use skep_jail::view::Node;

use crate::cached::CachedReader;
use crate::call::PathArg;
use crate::container::proc;
use crate::context::{Context, LONG_PAUSE, retry};
use crate::decide::{Act, Attempt, NOT_A_FILE, Need, Obstacle};
use crate::files::resolve::ResolvedPath;
use crate::files::rights::need_of_open;
use crate::files::root::reopen;
use crate::files::watch;
use crate::guest::GuestReader;
use crate::mailbox::Mailbox;
use crate::net::relay::Relay;
use crate::notify::{Notification, Reply, errno};
use crate::thread_count::ThreadCount;

pub struct FileBroker {
    pub context: Arc<Context>,
    pub reader: CachedReader,
    pub mailbox: Mailbox,
    pub threads: ThreadCount,
    pub relay: Option<Arc<Relay>>,
    /// What the gate is to hear once the guest has its answer.
    pub attempts: Vec<Attempt>,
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
    pub fn new(context: Arc<Context>, mailbox: Mailbox, relay: Option<Arc<Relay>>) -> Self {
        let reader = CachedReader::new(context.clone(), mailbox.clone());
        Self {
            context,
            reader,
            mailbox,
            threads: ThreadCount::default(),
            relay,
            attempts: Vec::new(),
        }
    }

    /// Gives `None` if the answer comes later.
    pub fn open_resolved(
        &mut self,
        waiting: &Notification,
        place: ResolvedPath,
        flags: OFlags,
        mode: u32,
    ) -> Result<Option<Reply>, Errno> {
        if let (Err(Errno::NOENT), Some(fd)) = (place.found, place.descriptor)
            && let Some((place, held)) = self.removed_file(waiting, fd)?
        {
            return self.open_removed(&place, &held, flags).map(Some);
        }
        let need = need_of_open(flags, &place);
        let Some(node) = self
            .context
            .view
            .covering(&place.path)
            .map(|(_, node)| node)
            .filter(|node| node.is_brokered())
        else {
            if self.context.is_container() {
                return self.open_runtime(waiting, need, place, flags).map(Some);
            }
            // The guest's own walls will answer the call. This check only explains a refusal.
            let _ = self.check(need, &place);
            return Ok(Some(watch::leave_to_guest(
                &self.context,
                waiting,
                &mut self.reader,
                &place,
                flags,
            )));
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
                drop(place.entry(&self.context.root)?)
            }
            None => drop(place.found?),
        }

        let path = self.context.name(&place);
        let acts = acts_of_open(&path, need, flags);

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
        let file = self.context.root.open(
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

    /// The file at `fd` and the place where it was, if it has no name any more.
    pub fn removed_file(
        &mut self,
        waiting: &Notification,
        fd: i32,
    ) -> Result<Option<(ResolvedPath, OwnedFd)>, Errno> {
        let held = self.reader.ask(waiting, move |_, waiting| proc::held(waiting, fd))?;
        if fs::fstat(&held)?.st_nlink > 0 {
            return Ok(None);
        }
        let path = std::fs::read_link(path_of(&held)).map_err(errno)?;
        Ok(Some((ResolvedPath::of_open_file(path), held)))
    }

    /// Opens a removed file again through `/dev/fd`, as for a shell's here-document.
    fn open_removed(
        &mut self,
        place: &ResolvedPath,
        held: &OwnedFd,
        flags: OFlags,
    ) -> Result<Reply, Errno> {
        let Some((_, Node::Private { .. })) = self.context.view.covering(&place.path) else {
            return Err(Errno::NOENT);
        };
        let need = need_of_open(flags, place);
        self.check(need, place)?;
        self.check_kind(need, place, fs::fstat(held)?.st_mode)?;
        self.decide(&acts_of_open(&self.context.name(place), need, flags))?;
        // Under root and without mounts, resolving a path also switches the thread to the guest's ids.
        let _ = self.context.root.look(&place.path, false);
        let file = reopen(held, flags & KNOWN_FLAGS)?;
        Ok(Reply::Open { file, close_on_exec: flags.contains(OFlags::CLOEXEC) })
    }

    /// Opens one of the guest's own FIFOs, which waits for the other end.
    fn open_fifo(
        &self,
        waiting: &Notification,
        place: ResolvedPath,
        flags: OFlags,
    ) -> Result<(), Errno> {
        let (context, passed) = (self.context.clone(), flags & KNOWN_FLAGS & !OFlags::CREATE);
        let blocks = !flags.contains(OFlags::NONBLOCK);
        let scratch = rustix::pipe::pipe_with(PipeFlags::CLOEXEC)?;
        let mut opened = None;
        retry(&self.context, *waiting, LONG_PAUSE, move || {
            let open = || context.root.open(&place.path, passed | OFlags::NONBLOCK, Mode::empty());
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

    pub fn locate(&mut self, waiting: &Notification, name: PathArg) -> Result<ResolvedPath, Errno> {
        let path = self.reader.path(waiting, name)?;
        Ok(watch::locate(&self.context, waiting, &mut self.reader, path, name.follow))
    }

    /// Fails as the walls would, so that the gate is not asked about what cannot happen.
    pub fn check(&mut self, need: Need, place: &ResolvedPath) -> Result<(), Errno> {
        let obstacle = self.context.obstacle(need, place);
        self.attempts.extend(self.context.attempt(need, place, obstacle));
        match obstacle {
            None => Ok(()),
            Some(Obstacle::Denied) => Err(Errno::ACCESS),
            Some(_) if matches!(need, Need::Create | Need::Make) => {
                place.entry(&self.context.root).and(Err(Errno::ROFS))
            }
            Some(_) if need == Need::Read => place.found.and(Err(Errno::ACCESS)),
            Some(_) => place.found.and(Err(Errno::ROFS)),
        }
    }

    pub fn check_kind(&mut self, need: Need, place: &ResolvedPath, mode: u32) -> Result<(), Errno> {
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

    pub fn refuse(&mut self, need: Need, place: &ResolvedPath, obstacle: Obstacle) -> Errno {
        self.attempts.extend(self.context.attempt(need, place, Some(obstacle)));
        Errno::ACCESS
    }

    pub fn decide(&self, acts: &[Act]) -> Result<(), Errno> {
        if watch::allows(&self.context, self.relay.as_deref(), acts) {
            Ok(())
        } else {
            Err(Errno::ACCESS)
        }
    }

    /// The mode to make a file with, under the guest's umask.
    pub fn mode(&mut self, waiting: &Notification, mode: u32) -> Result<Mode, Errno> {
        Ok(Mode::from(mode & 0o1777 & !self.reader.umask(waiting)?))
    }

    /// Under root, a grant of a public folder does not open a private file in it. A grant of that
    /// file would, so the refusal is told.
    fn explain_mode(&mut self, need: Need, place: &ResolvedPath, errno: Errno) {
        let covering = self.context.view.covering(&place.path);
        let is_beneath_grant =
            matches!(covering, Some((at, Node::Host { .. })) if at != place.path);
        if errno == Errno::ACCESS
            && self.context.id.is_some()
            && is_beneath_grant
            && need == Need::Read
        {
            self.refuse(need, place, Obstacle::NotGranted);
        }
    }
}

fn acts_of_open(path: &Path, need: Need, flags: OFlags) -> Vec<Act<'_>> {
    let reads = flags & OFlags::ACCMODE != OFlags::WRONLY;
    let acts = [(need != Need::Read).then_some(Act::Write(path)), reads.then_some(Act::Read(path))];
    acts.into_iter().flatten().collect()
}
