//! The processes of a cell, and what their `/proc` shows.

use std::os::fd::OwnedFd;

use rustix::fs::{self, AtFlags, CWD, Mode, OFlags, Statx, StatxFlags};
use rustix::process::{Pid, WaitOptions};
use skep_jail::files::{number_after, numbered, read_small};
use skep_jail::{Isolation, group, sys};

use crate::keeper::cell::LiveCell;

/// The keeper's name in the host's `/proc`.
pub const KEEPER: &str = "self";

#[derive(Clone, Copy)]
pub struct Processes<'c> {
    cell: &'c LiveCell,
}

impl<'c> Processes<'c> {
    pub fn of(cell: &'c LiveCell) -> Self {
        Self { cell }
    }

    /// Their names in the cell's `/proc`, but for init's.
    pub fn list(&self) -> Vec<String> {
        match self.cell.plan.isolation {
            Isolation::Landlock => group::members(self.cell.init.pid, &self.cell.proc),
            Isolation::Namespaces => numbered(&self.cell.proc).filter(|pid| pid != "1").collect(),
        }
    }

    /// Their names in the host's `/proc`, but for init's.
    pub fn on_host(&self) -> Vec<String> {
        if self.cell.plan.isolation == Isolation::Landlock {
            return self.list();
        }
        let mut found = children(&self.cell.init.pid.to_string());
        found.push(self.cell.guest.pid.to_string());
        let mut visited = 0;
        while let Some(parent) = found.get(visited) {
            found.extend(children(parent));
            visited += 1;
        }
        found
    }

    /// The bytes that the cell has given to file systems on disk, less those taken back unwritten.
    pub fn bytes_written(&self) -> u64 {
        let read = |pid: &str| read_small(&self.cell.proc, &format!("{pid}/io")).ok();
        let processes = self.list();
        let mut counts: Vec<_> = self.inspect(|| processes.iter().map(|pid| read(pid)).collect());
        counts.extend(self.reaper().map(read));
        let count = |text: &str, key| number_after(text, key).unwrap_or(0);
        let kept = |io: &String| {
            count(io, "write_bytes:").saturating_sub(count(io, "cancelled_write_bytes:"))
        };
        counts.iter().flatten().map(kept).sum()
    }

    /// The files that the guest's processes have open, and that have no name any more.
    pub fn removed_files(&self) -> Vec<Statx> {
        let wanted = StatxFlags::BASIC_STATS | StatxFlags::BTIME;
        let held_by = |pid: String| {
            let fds = folder(&self.cell.proc, &format!("{pid}/fd"))?;
            let details = |fd| fs::statx(&fds, fd, AtFlags::empty(), wanted).ok();
            Some(Vec::from_iter(
                numbered(&fds).filter_map(details).filter(|file| file.stx_nlink == 0),
            ))
        };
        let processes = self.list();
        self.inspect(|| processes.into_iter().filter_map(held_by).flatten().collect())
    }

    /// Without a pid namespace, the guest's orphans are the keeper's children.
    pub fn reap_orphans(&self) {
        if self.reaper() == Some(KEEPER) {
            let pids = self.list().into_iter().filter_map(|pid| Pid::from_raw(pid.parse().ok()?));
            for pid in pids.filter(|&pid| pid != self.cell.guest.pid) {
                // It fails for those that still have their parent.
                let _ = rustix::process::waitpid(Some(pid), WaitOptions::NOHANG);
            }
        }
    }

    /// The process that has what the guest's orphans used. A keeper of many cells without namespaces
    /// could not tell whose that was, and so leaves orphans unreaped until their cell ends.
    pub fn reaper(&self) -> Option<&'static str> {
        match self.cell.plan.isolation {
            Isolation::Landlock => self.cell.plan.must_be_cold().then_some(KEEPER),
            Isolation::Namespaces => Some("1"),
        }
    }

    /// Runs `look` with the right to read all of the guest's `/proc`.
    pub fn inspect<T>(&self, look: impl FnOnce() -> T) -> T {
        sys::as_guest(
            self.cell.id.filter(|_| self.cell.plan.isolation == Isolation::Landlock),
            look,
        )
    }

    /// A process whose first thread has ended shows its memory only through its other threads.
    pub fn read_live(&self, pid: &str, file: &str, key: &str) -> Option<String> {
        let read = |at: &OwnedFd, id: &str| {
            read_small(at, &format!("{id}/{file}")).ok().filter(|text| text.contains(key))
        };
        read(&self.cell.proc, pid).or_else(|| {
            let threads = folder(&self.cell.proc, &format!("{pid}/task"))?;
            numbered(&threads).find_map(|thread| read(&threads, &thread))
        })
    }
}

pub fn folder(proc: &OwnedFd, path: &str) -> Option<OwnedFd> {
    fs::openat(proc, path, OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty()).ok()
}

fn children(pid: &str) -> Vec<String> {
    let Ok(threads) = std::fs::File::open(format!("/proc/{pid}/task")) else { return Vec::new() };
    let of_thread = |id| read_small(CWD, &format!("/proc/{pid}/task/{id}/children")).ok();
    let lists: Vec<_> = numbered(&threads).filter_map(of_thread).collect();
    lists.iter().flat_map(|list| list.split_whitespace()).map(String::from).collect()
}
