//! Tells and changes a file's details for the guest, and opens what it would have opened itself.

use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use rustix::fs::{self, Access, AtFlags, CWD, FileType, Mode, OFlags, Timespec, Timestamps};
use rustix::io::Errno;
use skep_jail::files::path_of;
use skep_jail::view::Node;

use crate::call::PathArg;
use crate::container::call::{Attribute, Query};
use crate::container::proc;
use crate::decide::{Act, Need};
use crate::files::open::FileBroker;
use crate::files::resolve::ResolvedPath;
use crate::files::{rights, watch};
use crate::guest::{GuestReader, OpenFile};
use crate::notify::{Notification, Reply};

impl FileBroker {
    pub fn answer_query(
        &mut self,
        waiting: &Notification,
        name: PathArg,
        query: Query,
    ) -> Result<Reply, Errno> {
        let place = match (self.subject(waiting, name)?, query) {
            (Err(fd), Query::Stat(_) | Query::Statx { .. }) => {
                let held = self.reader.ask(waiting, move |_, waiting| proc::held(waiting, fd))?;
                return self.describe(waiting, &held, query);
            }
            (subject, _) => subject.or_else(|fd| self.resolve_descriptor(waiting, fd))?,
        };
        if let Some(reply) =
            watch::query_system_file(&self.context, waiting, &mut self.reader, &place.path, query)
        {
            return reply;
        }
        if place.path.starts_with("/proc") && place.path.parent() != Some("/".as_ref()) {
            return self.query_process(waiting, place.path, name.follow, query);
        }
        let need = rights::need_of_query(Some(query), &place);
        self.check(need, &place)
            .map_err(|errno| if need == Need::Look { errno } else { Errno::ACCESS })?;
        place.found?;
        let held = self.context.root.look(&place.as_asked(&place.path), false)?;
        match query {
            Query::Link(_) if place.kind() != Some(FileType::Symlink) => Err(Errno::INVAL),
            Query::Link(_) => {
                let text = self.context.root.read_link(&place.path)?;
                self.give_text(waiting, text, query)
            }
            Query::Access(mode) => {
                let access = Access::from_bits(mode).ok_or(Errno::INVAL)?;
                let lacks = |need| self.context.obstacle(need, &place).is_some();
                if access.contains(Access::WRITE_OK) && lacks(Need::Write) {
                    return Err(Errno::ROFS);
                }
                fs::accessat(CWD, path_of(&held), access, AtFlags::EACCESS).map(|()| Reply::Done)
            }
            // Seccomp cannot give the guest an `O_PATH` descriptor, so it gets one that is open for reading.
            Query::Handle { flags } => {
                let kept = OFlags::DIRECTORY | OFlags::CLOEXEC | OFlags::NOFOLLOW;
                let flags = OFlags::from_bits_retain(flags as u32) & kept;
                match place.kind() {
                    Some(FileType::RegularFile | FileType::Directory) => {}
                    _ if flags.contains(OFlags::DIRECTORY) => return Err(Errno::NOTDIR),
                    Some(FileType::Fifo) => return self.fifo_handle(&place, flags),
                    // The C library's `lchmod` passes this on, and its callers know it.
                    _ => return Err(Errno::OPNOTSUPP),
                }
                self.open_resolved(waiting, place, flags, 0)?.ok_or(Errno::ACCESS)
            }
            _ => self.describe(waiting, &held, query),
        }
    }

    pub fn set(
        &mut self,
        waiting: &Notification,
        name: PathArg,
        attribute: Attribute,
    ) -> Result<Reply, Errno> {
        let (place, removed) = match self.subject(waiting, name)? {
            Ok(place) => (place, None),
            Err(fd) => match self.removed_file(waiting, fd)? {
                Some((place, held)) => (place, Some(held)),
                None => (self.resolve_descriptor(waiting, fd)?, None),
            },
        };
        self.check(Need::Write, &place)?;
        // Landlock allows writing a device, so its mode and dates need this check.
        let covering = self.context.view.covering(&place.path).map(|(_, node)| node);
        if !matches!(covering, Some(Node::Host { .. } | Node::Private { .. })) {
            return Err(Errno::ROFS);
        }
        // Resolving the path switches this thread to the guest's ids, even if it finds nothing.
        let named = place.found.and_then(|_| self.context.root.look(&place.path, false));
        let held = removed.map_or(named, Ok)?;
        // Such a path leads to the very file that is held, even if that is a link.
        let (path, status) = (path_of(&held), fs::fstat(&held)?);
        match attribute {
            Attribute::Mode(_) if place.kind() == Some(FileType::Symlink) => Err(Errno::OPNOTSUPP),
            Attribute::Mode(mode) => fs::chmod(path, Mode::from(mode & 0o1777)),
            Attribute::Owner(user, group) => {
                let keeps =
                    |asked, has| [u32::MAX, has].contains(&asked) || self.context.id == Some(asked);
                (keeps(user, status.st_uid) && keeps(group, status.st_gid))
                    .then_some(())
                    .ok_or(Errno::PERM)
            }
            Attribute::Times(address) => {
                fs::utimensat(CWD, path, &self.read_times(waiting, address)?, AtFlags::empty())
            }
        }
        .map(|()| Reply::Done)
    }

    /// Opens a part of the runtime, a device or a file in `/proc`. None of these is an event.
    pub fn open_runtime(
        &mut self,
        waiting: &Notification,
        need: Need,
        place: ResolvedPath,
        flags: OFlags,
    ) -> Result<Reply, Errno> {
        let close_on_exec = flags.contains(OFlags::CLOEXEC);
        let passed = flags & (OFlags::ACCMODE | OFlags::DIRECTORY | OFlags::NONBLOCK);
        let context = self.context.clone();
        let covering = context.view.covering(&place.path).map(|(_, node)| node);
        let file = if let Some(Node::Proc) = covering {
            match watch::leave_to_guest(&context, waiting, &mut self.reader, &place, flags) {
                Reply::Continue => {}
                made_up => return Ok(made_up),
            }
            self.reader.ask(waiting, move |_, waiting| proc::open(waiting, &place.path, passed))?
        } else {
            self.check(need, &place)?;
            place.found.and(if need == Need::Look { Err(Errno::EXIST) } else { Ok(()) })?;
            let is_device = matches!(covering, Some(Node::Device));
            if !is_device && place.kind() != Some(FileType::Symlink) {
                self.check_kind(need, &place, place.found?)?;
            }
            context.root.open(&place.as_asked(&place.path), passed, Mode::empty())?
        };
        Ok(Reply::Open { file, close_on_exec })
    }

    /// For `mkfifo -m`. Until it is closed, the FIFO has one more reader.
    fn fifo_handle(&mut self, place: &ResolvedPath, flags: OFlags) -> Result<Reply, Errno> {
        let Some((_, Node::Private { .. })) = self.context.view.covering(&place.path) else {
            return Err(Errno::OPNOTSUPP);
        };
        self.decide(&[Act::Read(&self.context.name(place))])?;
        let file = self.context.root.open(&place.path, OFlags::NONBLOCK, Mode::empty())?;
        Ok(Reply::Open { file, close_on_exec: flags.contains(OFlags::CLOEXEC) })
    }

    /// Where `name` leads, or else the descriptor that it stands for.
    fn subject(
        &mut self,
        waiting: &Notification,
        name: PathArg,
    ) -> Result<Result<ResolvedPath, i32>, Errno> {
        let is_empty = name.may_be_empty
            && (name.address == 0 || self.reader.string(waiting, name.address)?.is_empty());
        Ok(if is_empty { Err(name.folder) } else { Ok(self.locate(waiting, name)?) })
    }

    fn resolve_descriptor(
        &mut self,
        waiting: &Notification,
        fd: i32,
    ) -> Result<ResolvedPath, Errno> {
        let path = self.reader.path_of(waiting, OpenFile::Descriptor(fd))?;
        let path = Some(path).filter(|path| path.is_absolute()).ok_or(Errno::PERM)?;
        Ok(ResolvedPath::find(&self.context.root, path, false, |_| None))
    }

    fn query_process(
        &mut self,
        waiting: &Notification,
        path: PathBuf,
        follow: bool,
        query: Query,
    ) -> Result<Reply, Errno> {
        if let Query::Link(_) = query {
            let text =
                self.reader.ask(waiting, move |_, waiting| proc::read_link(waiting, &path))?;
            return self.give_text(waiting, text, query);
        }
        let held =
            self.reader.ask(waiting, move |_, waiting| proc::look(waiting, &path, follow))?;
        match query {
            Query::Access(_) => Ok(Reply::Done),
            _ => self.describe(waiting, &held, query),
        }
    }

    fn describe(
        &mut self,
        waiting: &Notification,
        held: &OwnedFd,
        query: Query,
    ) -> Result<Reply, Errno> {
        let (address, answer) = query.describe(held)?;
        self.reader.write(waiting, address, &answer).map(|()| Reply::Done)
    }

    fn give_text(
        &mut self,
        waiting: &Notification,
        text: PathBuf,
        query: Query,
    ) -> Result<Reply, Errno> {
        let Query::Link(buffer) = query else { return Err(Errno::INVAL) };
        let text = text.as_os_str().as_bytes();
        let text = &text[..text.len().min(buffer.length)];
        self.reader.write(waiting, buffer.address, text).map(|()| Reply::Count(text.len()))
    }

    fn read_times(&mut self, waiting: &Notification, address: u64) -> Result<Timestamps, Errno> {
        let now = [0, fs::UTIME_NOW].map(i64::to_ne_bytes);
        let mut raw = [now; 2];
        let bytes = raw.as_flattened_mut().as_flattened_mut();
        if address != 0 && self.reader.read(waiting, address, bytes)? < bytes.len() {
            return Err(Errno::FAULT);
        }
        let [last_access, last_modification] = raw.map(|time| {
            let [tv_sec, tv_nsec] = time.map(i64::from_ne_bytes);
            Timespec { tv_sec, tv_nsec }
        });
        Ok(Timestamps { last_access, last_modification })
    }
}
