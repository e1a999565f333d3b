//! What a cell has used: from its cgroups, or without them from its `/proc`.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::os::fd::OwnedFd;
use std::sync::LazyLock;
use std::time::Duration;

use rustix::fs::{self, AtFlags, CWD, Mode, OFlags, Statx, StatxFlags};
use rustix::process::{Pid, WaitOptions};
use skep_jail::files::{number_after, numbered, read_small};
use skep_jail::group;
use skep_jail::sys::{self, Child};

use super::factory::Built;
use crate::Usage;

/// The keeper's name in the host's `/proc`.
const KEEPER: &str = "self";

pub struct Meter<'c> {
    cell: &'c Built,
    /// What making the cell and waiting for a job took, which is not the guest's doing.
    cpu_before: Duration,
    cpu: Cell<Duration>,
    /// The highest sample, if no cgroup counts memory.
    sampled_peak: Option<Cell<u64>>,
    children: RefCell<Children>,
}

/// The time that the guest's other processes have been seen to use. The kernel forgets that of a
/// child whose parent does not wait for it.
#[derive(Default)]
struct Children {
    /// Nanoseconds, by the id of each thread that was there at the last look.
    last_seen: HashMap<String, u64>,
    total: Duration,
}

/// A process's resident memory.
#[derive(Clone, Copy, Default)]
pub struct Resident {
    anonymous: u64,
    all: u64,
}

impl Resident {
    pub fn of(process: &Child) -> Self {
        let status = read_small(CWD, &format!("/proc/{}/status", process.pid)).unwrap_or_default();
        Self { anonymous: kilobytes(&status, &["RssAnon:"]), all: kilobytes(&status, &["VmRSS:"]) }
    }
}

impl Children {
    fn look<'p>(&mut self, proc: &OwnedFd, pids: impl Iterator<Item = &'p str>) -> Duration {
        let mut before = std::mem::take(&mut self.last_seen);
        for threads in pids.filter_map(|pid| folder(proc, &format!("{pid}/task"))) {
            for thread in numbered(&threads) {
                let text = read_small(&threads, &format!("{thread}/schedstat")).unwrap_or_default();
                let Some(used) = number_after(&text, "") else { continue };
                let earlier = before.remove(&thread).or(self.last_seen.get(&thread).copied());
                let new = used.checked_sub(earlier.unwrap_or(0));
                self.total += Duration::from_nanos(new.unwrap_or(used));
                self.last_seen.insert(thread, used);
            }
        }
        // While some threads end, a listing can miss others. Those must not count as new next time.
        before.retain(|thread, _| folder(proc, thread).is_some());
        self.last_seen.extend(before);
        self.total
    }
}

impl<'c> Meter<'c> {
    pub fn new(cell: &'c Built) -> Self {
        let sampled_peak = (!cell.cgroup.limits_memory()).then(Cell::default);
        let mut meter = Self {
            cell,
            cpu_before: Duration::ZERO,
            cpu: Cell::default(),
            sampled_peak,
            children: RefCell::default(),
        };
        meter.cpu_before = meter.cpu();
        meter.cpu.take();
        meter
    }

    pub fn is_polled(&self) -> bool {
        self.sampled_peak.is_some()
    }

    pub fn usage(&self) -> Usage {
        Usage { cpu: self.cpu(), peak_memory: self.peak_given(0) }
    }

    pub fn cpu(&self) -> Duration {
        let total = self.cell.cgroup.cpu().unwrap_or_else(|| self.cpu_of_processes());
        self.cpu.set(self.cpu.get().max(total.saturating_sub(self.cpu_before)));
        self.cpu.get()
    }

    /// The least wall time in which the cell can go from its last reading to `cpu`.
    pub fn time_to_use(&self, cpu: Duration) -> Duration {
        static PROCESSORS: LazyLock<u32> = LazyLock::new(|| {
            rustix::thread::sched_getaffinity(None).map_or(1024, |set| set.count())
        });
        cpu.saturating_sub(self.cpu.get()) / *PROCESSORS
    }

    /// The peak, given the most that the guest's first process had resident.
    pub fn peak_given(&self, resident: u64) -> u64 {
        match &self.sampled_peak {
            None => self.cell.cgroup.peak_memory().unwrap_or(0),
            Some(peak) => peak.get().max(resident.saturating_sub(self.cell.inherited.all)),
        }
    }

    /// The memory of all processes, less the template's, and that of the private directories.
    pub fn sample_memory(&self) -> u64 {
        let processes = self.processes();
        let total = |file, keys: &[&str]| -> Option<u64> {
            let of = |pid: &String| {
                self.read_live(pid, file, keys[0]).map(|text| kilobytes(&text, keys))
            };
            processes.iter().filter_map(of).reduce(|a, b| a + b)
        };
        let in_memory = fs::fstatvfs(&self.cell.work).ok().filter(|_| self.cell.home.is_none());
        let files = in_memory.map_or(0, |fs| (fs.f_blocks - fs.f_bfree) * fs.f_frsize);
        let own = |total: u64| files + total.saturating_sub(self.cell.inherited.anonymous);
        let mut used =
            own(total("status", &["RssAnon:", "RssShmem:", "VmPTE:", "VmSwap:"]).unwrap_or(0));
        // That counts a page once for each process that shares it. The exact figure is slow to get.
        if used > self.cell.plan.memory && processes.len() > 1 {
            let exact = || total("smaps_rollup", &["Pss_Anon:", "Pss_Shmem:", "SwapPss:"]);
            used = self.inspect(exact).map_or(used, own);
        }
        self.sampled_peak.iter().for_each(|peak| peak.set(peak.get().max(used)));
        used
    }

    /// The pages that a fork has to itself. Samples miss those that replaced one of the template's,
    /// and this is too slow for each of them.
    pub fn unshared_memory(&self) -> u64 {
        if !self.is_polled() {
            return 0;
        }
        let path = format!("/proc/{}/smaps_rollup", self.cell.guest.pid);
        let text = self.inspect(|| read_small(CWD, &path)).unwrap_or_default();
        kilobytes(&text, &["Private_Dirty:"]).min(self.cell.plan.memory)
    }

    /// The bytes that the cell has given to file systems on disk, less those taken back unwritten.
    pub fn bytes_written(&self) -> u64 {
        let read = |pid: &str| read_small(&self.cell.proc, &format!("{pid}/io")).ok();
        let processes = self.processes();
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
        let processes = self.processes();
        self.inspect(|| processes.into_iter().filter_map(held_by).flatten().collect())
    }

    /// Without a pid namespace, the guest's orphans are the keeper's children.
    pub fn reap_orphans(&self) {
        if self.reaper() == Some(KEEPER) {
            let pids =
                self.processes().into_iter().filter_map(|pid| Pid::from_raw(pid.parse().ok()?));
            for pid in pids.filter(|&pid| pid != self.cell.guest.pid) {
                // It fails for those that still have their parent.
                let _ = rustix::process::waitpid(Some(pid), WaitOptions::NOHANG);
            }
        }
    }

    /// Whether the guest has been seen to start processes whose time only looking can count.
    pub fn has_unmetered_children(&self) -> bool {
        !self.children.borrow().total.is_zero()
    }

    /// The times in `/proc` are in ticks, so the guest's own, which is most, comes from its clock.
    fn cpu_of_processes(&self) -> Duration {
        let guest = self.cell.guest.pid.to_string();
        let ticks = |pid: &str| -> Option<(bool, u64)> {
            let stat = read_small(&self.cell.proc, &format!("{pid}/stat")).ok()?;
            let fields: Vec<_> = stat.rsplit_once(") ")?.1.split(' ').collect();
            // In a pid namespace, init and the guest have a parent outside.
            let is_first = match self.cell.home {
                Some(_) => pid == guest || pid == KEEPER,
                None => *fields.get(1)? == "0",
            };
            // The fields are utime, stime, cutime and cstime.
            let times = fields.get(if is_first { 13..15 } else { 11..15 });
            Some((is_first, times?.iter().filter_map(|field| field.parse::<u64>().ok()).sum()))
        };
        let processes = self.processes();
        let pids = processes.iter().map(String::as_str).chain(self.reaper());
        let found: Vec<_> = pids.filter_map(|pid| Some((pid, ticks(pid)?))).collect();
        let all = Duration::from_secs(found.iter().map(|(_, (_, ticks))| ticks).sum());
        let counted = all / rustix::param::clock_ticks_per_second() as u32;
        let children = found.iter().filter(|(_, (is_first, _))| !is_first).map(|(pid, _)| *pid);
        let seen = self.children.borrow_mut().look(&self.cell.proc, children);
        counted.max(seen) + self.cell.guest.cpu_time().unwrap_or_default()
    }

    /// The pids in the cell, but for init's.
    fn processes(&self) -> Vec<String> {
        match self.cell.home {
            Some(_) => group::members(self.cell.init.pid, &self.cell.proc),
            None => numbered(&self.cell.proc).filter(|pid| pid != "1").collect(),
        }
    }

    /// The process that has what the guest's orphans used. A keeper of many cells without namespaces
    /// could not tell whose that was, and so leaves orphans unreaped until their cell ends.
    fn reaper(&self) -> Option<&'static str> {
        match self.cell.home {
            Some(_) => self.cell.plan.must_be_cold().then_some(KEEPER),
            None => Some("1"),
        }
    }

    fn inspect<T>(&self, look: impl FnOnce() -> T) -> T {
        sys::as_guest(self.cell.id.filter(|_| self.cell.home.is_some()), look)
    }

    /// A process whose first thread has ended shows its memory only through its other threads.
    fn read_live(&self, pid: &str, file: &str, key: &str) -> Option<String> {
        let read = |at: &OwnedFd, id: &str| {
            read_small(at, &format!("{id}/{file}")).ok().filter(|text| text.contains(key))
        };
        read(&self.cell.proc, pid).or_else(|| {
            let threads = folder(&self.cell.proc, &format!("{pid}/task"))?;
            numbered(&threads).find_map(|thread| read(&threads, &thread))
        })
    }
}

fn folder(proc: &OwnedFd, path: &str) -> Option<OwnedFd> {
    fs::openat(proc, path, OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty()).ok()
}

fn kilobytes(text: &str, keys: &[&str]) -> u64 {
    keys.iter().filter_map(|key| number_after(text, key)).sum::<u64>() << 10
}

#[cfg(test)]
mod tests {
    use rustix::process::{WaitId, WaitIdOptions};

    use super::*;

    #[test]
    fn a_thread_that_one_look_misses_is_not_counted_twice() {
        let proc = std::fs::File::open("/proc").unwrap().into();
        let mut ended = std::process::Command::new("sleep").arg("0.01").spawn().unwrap();
        let (id, options) =
            (Pid::from_child(&ended), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT);
        rustix::process::waitid(WaitId::Pid(id), options).unwrap();
        let (pid, mut children) = (id.to_string(), Children::default());
        children.look(&proc, [&*pid].into_iter());
        children.look(&proc, [].into_iter());
        let counted = children.look(&proc, [&*pid].into_iter());
        let used = Children::default().look(&proc, [&*pid].into_iter());
        assert!(!counted.is_zero() && counted <= used, "{counted:?} of {used:?}");
        ended.wait().unwrap();
    }
}
