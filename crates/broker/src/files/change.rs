//! The broker's calls that make, remove and move names. Each is decided, and then done.

use std::path::Path;

use rustix::fs::{self, AtFlags, FileType, Mode, OFlags, RenameFlags};
use rustix::io::Errno;
use skep_jail::view::Node;

use crate::call::{Change, PathArg};
use crate::decide::{Act, NOT_A_FILE, Need, Obstacle};
use crate::files::open::FileBroker;
use crate::files::resolve::ResolvedPath;
use crate::files::rights::need_of_new_name;
use crate::guest::GuestReader;
use crate::notify::Notification;

impl FileBroker {
    pub fn change(
        &mut self,
        waiting: &Notification,
        name: PathArg,
        change: Change,
    ) -> Result<(), Errno> {
        let place = self.locate(waiting, name)?;
        match change {
            Change::Truncate(length) => self.truncate(&place, length),
            Change::Remove { folder } => self.remove(&place, folder),
            Change::MakeFolder(mode) => {
                let mode = self.mode(waiting, mode)?;
                self.make(&place, |folder, name| fs::mkdirat(folder, name, mode))
            }
            Change::MakeNode(mode) => {
                // The filter lets only these two kinds through.
                let kind = if mode & libc::S_IFMT == libc::S_IFIFO {
                    FileType::Fifo
                } else {
                    FileType::RegularFile
                };
                // Landlock's right on a private directory holds for the grants beneath it too.
                let covering = self.context.view.covering(&place.path);
                if kind == FileType::Fifo && matches!(covering, Some((_, Node::Host { .. }))) {
                    return Err(self.refuse(Need::Make, &place, Obstacle::Never(NOT_A_FILE)));
                }
                let mode = self.mode(waiting, mode)?;
                self.make(&place, |folder, name| fs::mknodat(folder, name, kind, mode, 0))
            }
            Change::MakeLink(text) => {
                let text = self.reader.string(waiting, text)?;
                self.keep_clear_of_denied(&place)?;
                self.make(&place, |folder, name| fs::symlinkat(&text, folder, name))
            }
        }
    }

    pub fn rename(
        &mut self,
        waiting: &Notification,
        from: PathArg,
        to: PathArg,
        flags: u32,
    ) -> Result<(), Errno> {
        let flags = RenameFlags::from_bits(flags).ok_or(Errno::INVAL)?;
        let (from, to) = (self.locate(waiting, from)?, self.locate(waiting, to)?);
        if from.ends_in_dots || to.ends_in_dots {
            return Err(Errno::BUSY);
        }
        let need = need_of_new_name(&to, !flags.contains(RenameFlags::NOREPLACE));
        self.check_pair((Need::Remove, &from), (need, &to))?;
        let (source, target) = (from.entry(&self.context.root)?, to.entry(&self.context.root)?);
        if self.context.holds_mount(&from) || self.context.holds_mount(&to) {
            return Err(Errno::BUSY);
        }
        let (old, new) = (self.context.name(&from), self.context.name(&to));
        let mut acts = vec![Act::Rename(&old, &new)];
        if flags.contains(RenameFlags::EXCHANGE) {
            acts.push(Act::Rename(&new, &old));
        } else if to.found.is_ok() && to.path != from.path {
            acts.push(Act::Delete(&new));
        }
        self.decide(&acts)?;
        self.reader.forget_folders();
        fs::renameat_with(source.0, source.1, target.0, target.1, flags)
    }

    pub fn link(
        &mut self,
        waiting: &Notification,
        from: PathArg,
        to: PathArg,
    ) -> Result<(), Errno> {
        let (from, to) = (self.locate(waiting, from)?, self.locate(waiting, to)?);
        self.check_pair((Need::Write, &from), (need_of_new_name(&to, false), &to))?;
        // The kernel would follow a link before a final `/`, and would do so from the host's root.
        if from.wants_folder {
            let is_folder = from.kind() == Some(FileType::Directory);
            return Err(if is_folder { Errno::PERM } else { Errno::NOTDIR });
        }
        let (source, target) = (from.entry(&self.context.root)?, to.entry(&self.context.root)?);
        self.decide(&[Act::Link(&self.context.name(&from), &self.context.name(&to))])?;
        fs::linkat(source.0, source.1, target.0, target.1, AtFlags::empty())
    }

    fn truncate(&mut self, place: &ResolvedPath, length: u64) -> Result<(), Errno> {
        self.check(Need::Write, place)?;
        self.check_kind(Need::Write, place, place.found?)?;
        if length > self.context.largest_file {
            return Err(Errno::FBIG);
        }
        let file = self.context.root.open(
            &place.path,
            OFlags::WRONLY | OFlags::NONBLOCK,
            Mode::empty(),
        )?;
        self.decide(&[Act::Write(&self.context.name(place))])?;
        fs::ftruncate(file, length)
    }

    fn remove(&mut self, place: &ResolvedPath, folder: bool) -> Result<(), Errno> {
        self.check(Need::Remove, place)?;
        // `remove` in the C library tries one kind and then the other, which is one deletion.
        match (FileType::from_raw_mode(place.found?) == FileType::Directory, folder) {
            (true, false) => return Err(Errno::ISDIR),
            (false, true) => return Err(Errno::NOTDIR),
            _ if place.ends_in_dots => return Err(Errno::INVAL),
            _ if self.context.holds_mount(place) => return Err(Errno::BUSY),
            _ => {}
        }
        let (parent, name) = place.entry(&self.context.root)?;
        self.decide(&[Act::Delete(&self.context.name(place))])?;
        fs::unlinkat(parent, name, if folder { AtFlags::REMOVEDIR } else { AtFlags::empty() })
    }

    fn make(
        &mut self,
        place: &ResolvedPath,
        make: impl FnOnce(std::os::fd::OwnedFd, &Path) -> Result<(), Errno>,
    ) -> Result<(), Errno> {
        let need = need_of_new_name(place, false);
        let checked = self.check(need, place);
        is_free(need, place)?;
        checked?;
        let (folder, name) = place.entry(&self.context.root)?;
        self.decide(&[Act::Write(&self.context.name(place))])?;
        make(folder, &name)
    }

    /// Checks both ends of a rename or link, so that both are explained.
    fn check_pair(
        &mut self,
        from: (Need, &ResolvedPath),
        to: (Need, &ResolvedPath),
    ) -> Result<(), Errno> {
        let checked = self.check(from.0, from.1).and(self.check(to.0, to.1));
        from.1.found?;
        is_free(to.0, to.1)?;
        checked?;
        self.keep_clear_of_denied(from.1)?;
        self.keep_clear_of_denied(to.1)?;
        let mount = |place: &ResolvedPath| {
            self.context.view.covering(place.path.parent()?).map(|(at, _)| at)
        };
        if mount(from.1) == mount(to.1) { Ok(()) } else { Err(Errno::XDEV) }
    }

    /// Moving a folder, or putting a link in its place, would change what a denied path beneath means.
    fn keep_clear_of_denied(&mut self, place: &ResolvedPath) -> Result<(), Errno> {
        let policy = &self.context.policy;
        match policy
            .deny_read
            .iter()
            .chain(&policy.deny_write)
            .any(|denied| denied.starts_with(&place.path))
        {
            true => Err(self.refuse(need_of_new_name(place, true), place, Obstacle::Denied)),
            false => Ok(()),
        }
    }
}

/// Fails unless a call with this need can put something at `place`.
fn is_free(need: Need, place: &ResolvedPath) -> Result<(), Errno> {
    match place.found {
        Ok(_) if need == Need::Look => Err(Errno::EXIST),
        Err(errno) if errno != Errno::NOENT => Err(errno),
        _ => Ok(()),
    }
}
