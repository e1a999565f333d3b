//! The CPU time of a cell, with that which its gate has spent on it.

use std::collections::HashMap;
use std::os::fd::OwnedFd;
use std::sync::LazyLock;
use std::time::Duration;

use skep_jail::Isolation;
use skep_jail::files::{number_after, numbered, read_small};

use super::processes::{KEEPER, Processes, folder};
use crate::keeper::cell::LiveCell;

pub struct CpuMeter<'c> {
    cell: &'c LiveCell,
    /// What the cell had used before the job, which is not the guest's doing.
    before: Duration,
    /// The last reading, without the gate's time.
    used: Duration,
    gate: Duration,
    children: Children,
}

/// The time that the guest's other processes have been seen to use. The kernel forgets that of a
/// child whose parent does not wait for it.
#[derive(Default)]
struct Children {
    /// Nanoseconds, by the id of each thread that was there at the last look.
    last_seen: HashMap<String, u64>,
    total: Duration,
}

impl<'c> CpuMeter<'c> {
    pub fn start(cell: &'c LiveCell) -> Self {
        let (before, used, gate, children) = Default::default();
        let mut meter = Self { cell, before, used, gate, children };
        meter.before = meter.total();
        meter
    }

    pub fn read(&mut self) -> Duration {
        self.used = self.total().saturating_sub(self.before).max(self.used);
        self.used + self.gate
    }

    pub fn set_gate_time(&mut self, total: Duration) {
        self.gate = total;
    }

    /// The least wall time in which the cell can go from its last reading to `cpu`.
    pub fn time_to_reach(&self, cpu: Duration) -> Duration {
        static PROCESSORS: LazyLock<u32> = LazyLock::new(|| {
            rustix::thread::sched_getaffinity(None).map_or(1024, |set| set.count())
        });
        cpu.saturating_sub(self.used + self.gate) / *PROCESSORS
    }

    /// Whether the guest has been seen to start processes whose time only looking can count.
    pub fn has_seen_children(&self) -> bool {
        !self.children.total.is_zero()
    }

    fn total(&mut self) -> Duration {
        self.cell.cgroup.cpu().unwrap_or_else(|| self.of_processes())
    }

    /// The times in `/proc` are in ticks, so the guest's own, which is most, comes from its clock.
    fn of_processes(&mut self) -> Duration {
        let guest = self.cell.guest.pid.to_string();
        let ticks = |pid: &str| -> Option<(bool, u64)> {
            let stat = read_small(&self.cell.proc, &format!("{pid}/stat")).ok()?;
            let fields: Vec<_> = stat.rsplit_once(") ")?.1.split(' ').collect();
            // In a pid namespace, init and the guest have a parent outside.
            let is_first = match self.cell.plan.isolation {
                Isolation::Landlock => pid == guest || pid == KEEPER,
                Isolation::Namespaces => *fields.get(1)? == "0",
            };
            // The fields are utime, stime, cutime and cstime.
            let times = fields.get(if is_first { 13..15 } else { 11..15 });
            Some((is_first, times?.iter().filter_map(|field| field.parse::<u64>().ok()).sum()))
        };
        let processes = Processes::of(self.cell).list();
        let pids = processes.iter().map(String::as_str).chain(Processes::of(self.cell).reaper());
        let found: Vec<_> = pids.filter_map(|pid| Some((pid, ticks(pid)?))).collect();
        let all = Duration::from_secs(found.iter().map(|(_, (_, ticks))| ticks).sum());
        let counted = all / rustix::param::clock_ticks_per_second() as u32;
        let children = found.iter().filter(|(_, (is_first, _))| !is_first).map(|(pid, _)| *pid);
        let seen = self.children.look(&self.cell.proc, children);
        counted.max(seen) + self.cell.guest.cpu_time().unwrap_or_default()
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

#[cfg(test)]
mod tests {
    use rustix::process::{Pid, WaitId, WaitIdOptions};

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
