//! Bounds what a cell adds to the host's folders that it may write, which no mount can do.
//!
//! The kernel stops any one file at the limit. For the total, the cheap sign is that the file
//! systems have filled by more than the limit. As others write there too, the cell is then ended
//! only if it has written that much, or if that much is in new files, beneath its grants or
//! removed and still open.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rustix::fs::{CWD, Statx, StatxFlags};
use rustix::time::{ClockId, clock_gettime};
use skep_jail::files::{Folder, Unlocked, read_small};
use skep_jail::view::mount::BYTES_PER_FILE;
use skep_jail::view::{Area, View};

use super::meter::Processes;

pub struct DiskWatch {
    folders: Vec<PathBuf>,
    limit: u64,
    /// For each file system, a folder on it, and the least that has been in use there.
    lowest: BTreeMap<u64, (PathBuf, u64)>,
    /// By the coarse clock, which is the one that stamps files.
    started: (i64, u32),
    next_walk: Instant,
    /// Whether the folders are all the cell's own, and so began empty and are cheap to walk.
    are_private: bool,
    must_walk: bool,
}

impl DiskWatch {
    pub fn new(view: &View, limit: u64) -> Option<Self> {
        let writable = view.granted_folders().filter(|(_, rights)| rights.write);
        let mut folders: Vec<PathBuf> = writable.map(|(path, _)| path.into()).collect();
        let are_private = folders.is_empty();
        folders
            .extend(view.home.iter().flat_map(|home| Area::ALL.map(|area| home.join(area.name()))));
        let on = |path: &PathBuf| {
            Some((rustix::fs::stat(path).ok()?.st_dev, (path.clone(), in_use(path))))
        };
        let lowest = mounts_beneath(&folders).iter().chain(&folders).filter_map(on).collect();
        folders.dedup_by(|inner, outer| inner.starts_with(outer));
        let now = clock_gettime(ClockId::RealtimeCoarse);
        let started = (now.tv_sec, now.tv_nsec as u32);
        (!folders.is_empty()).then(|| Self {
            folders,
            limit,
            lowest,
            started,
            next_walk: Instant::now(),
            are_private,
            must_walk: false,
        })
    }

    pub fn is_exceeded(&mut self, processes: &Processes) -> bool {
        let mut growth = 0;
        for (path, lowest) in self.lowest.values_mut() {
            let now = in_use(path);
            *lowest = now.min(*lowest);
            growth += now - *lowest;
        }
        let (has_filled, must_walk) = (growth > self.limit, std::mem::take(&mut self.must_walk));
        if has_filled && processes.bytes_written() > self.limit {
            return true;
        }
        // A tree that cannot be measured takes the blame, if the file system has filled.
        (has_filled || must_walk) && self.new_files_exceed(processes).unwrap_or(has_filled)
    }

    /// Makes the next look a full one.
    pub fn look_at_once(&mut self) {
        self.next_walk = Instant::now();
        // What others delete meanwhile hides the growth of the file system.
        self.must_walk = self.are_private;
    }

    /// Gives `None` if they could not all be measured. Walking takes at most a tenth of the time.
    fn new_files_exceed(&mut self, processes: &Processes) -> Option<bool> {
        let began = Instant::now();
        if began < self.next_walk {
            return Some(false);
        }
        // A file system in memory adds nothing to the bytes written, so only this finds these.
        let removed = processes.removed_files().into_iter().filter_map(|file| {
            let device = rustix::fs::makedev(file.stx_dev_major, file.stx_dev_minor);
            Some(((device, file.stx_ino), self.size_if_new(&file)?))
        });
        let mut total: u64 = BTreeMap::from_iter(removed).values().sum();
        // A guest may take its own rights from a folder, and under an ordinary user they are ours too.
        let mut is_whole = true;
        for path in &self.folders {
            // One for the folder, and one for each step of the path that the walk is at.
            let mut unlocked = vec![Unlocked::new(CWD, path)];
            let Ok(folder) = Folder::open(path) else { continue };
            let walked = folder.walk(|entry| {
                unlocked.truncate(entry.path.components().count());
                let Ok(details) = entry.details(StatxFlags::BASIC_STATS | StatxFlags::BTIME) else {
                    return Ok(false);
                };
                let size = self.size_if_new(&details);
                total += size.unwrap_or(0);
                unlocked.push(size.and_then(|_| entry.unlock_for_now()));
                // What the guest made must be looked into. What was there may be closed to us.
                Ok(total <= self.limit && (size.is_some() || entry.is_readable()))
            });
            is_whole &= walked.is_ok();
        }
        self.next_walk = Instant::now() + (began.elapsed() * 9).min(Duration::from_secs(5));
        (is_whole || total > self.limit).then_some(total > self.limit)
    }

    fn size_if_new(&self, file: &Statx) -> Option<u64> {
        let has_birth = file.stx_mask & StatxFlags::BTIME.bits() != 0;
        let born = if has_birth { file.stx_btime } else { file.stx_ctime };
        let is_new = (born.tv_sec, born.tv_nsec) >= self.started;
        is_new.then(|| (file.stx_blocks * 512).max(BYTES_PER_FILE))
    }
}

/// The writable mounts that come with a grant of these folders.
fn mounts_beneath(folders: &[PathBuf]) -> Vec<PathBuf> {
    let table = folders.first().and_then(|_| read_small(CWD, "/proc/self/mounts").ok());
    let writable = |line: &str| {
        let [_, path, _, options, ..] = line.split(' ').collect::<Vec<_>>()[..] else {
            return None;
        };
        let escapes = [(r"\040", " "), (r"\011", "\t"), (r"\012", "\n"), (r"\134", r"\")];
        let path = escapes.iter().fold(path.to_owned(), |path, (from, to)| path.replace(from, to));
        options.starts_with("rw").then(|| PathBuf::from(path))
    };
    let mounts = table.iter().flat_map(|table| table.lines()).filter_map(writable);
    mounts.filter(|path| folders.iter().any(|folder| path.starts_with(folder))).collect()
}

fn in_use(path: &Path) -> u64 {
    rustix::fs::statvfs(path).map_or(0, |fs| {
        fs.f_blocks.saturating_sub(fs.f_bfree) * fs.f_frsize
            + fs.f_files.saturating_sub(fs.f_ffree) * BYTES_PER_FILE
    })
}
