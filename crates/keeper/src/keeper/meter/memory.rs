//! A cell's memory: the figure for its report, and the limit where no cgroup keeps it.
//!
//! The figure is what any job needs, and what the guest added to that. A cgroup's own peak would not do. It
//! holds the page cache, and each of the template's pages that the spare happened to copy.

use super::processes::Processes;
use crate::keeper::cell::{LiveCell, Resident, bytes};

/// A cell that was killed with this much of its limit to spare was not killed for its limit.
const SPARE_ROOM: u64 = 16 << 20;

pub struct MemoryMeter<'c> {
    cell: &'c LiveCell,
    processes: Processes<'c>,
    peak: u64,
    /// How much of the first process's anonymous memory is the template's.
    inherited: u64,
    /// What a cold tenant needed in order to start.
    start_up: u64,
    /// The most that a process has had mapped from files, which the kernel's peak includes.
    mapped_files: Option<u64>,
    /// The kernel's peak before the job. It holds pages of files that may have been evicted since.
    earlier_peak: u64,
    /// The most that the cgroup has held besides the guest's own memory.
    cached: u64,
}

impl<'c> MemoryMeter<'c> {
    pub fn start(cell: &'c LiveCell) -> Self {
        Self {
            cell,
            processes: Processes::of(cell),
            peak: 0,
            inherited: cell.inherited.anonymous,
            start_up: 0,
            mapped_files: None,
            earlier_peak: Resident::of(cell.guest.pid).peak,
            cached: 0,
        }
    }

    pub fn is_polled(&self) -> bool {
        !self.cell.cgroup.limits_memory()
    }

    pub fn count_from_now(&mut self) {
        self.sample();
        self.start_up = self.peak;
    }

    pub fn peak(&self) -> u64 {
        match self.cell.execs {
            true => self.cell.prepared_memory.max(self.peak),
            false => self.cell.prepared_memory + self.peak - self.start_up,
        }
    }

    pub fn sample(&mut self) {
        let first = Resident::of(self.cell.guest.pid);
        let files = self.files_in_memory();
        if first.peak > 0 {
            if self.cell.execs && first.code != self.cell.inherited.code {
                self.inherited = 0;
            }
            self.mapped_files = self.mapped_files.max(Some(first.files));
            let now = files + first.anonymous.saturating_sub(self.inherited);
            self.peak = self.peak.max(now).max(self.beyond_template(first.peak));
        }
        let of_all = if self.is_polled() { self.of_processes(files) } else { self.of_cgroup() };
        self.peak = self.peak.max(of_all);
    }

    /// Takes the most that the guest's first process, or a child of it, had resident.
    pub fn add_final(&mut self, most_resident: u64) {
        if self.is_polled() {
            self.peak = self.peak.max(self.beyond_template(most_resident));
        }
    }

    pub fn is_over_polled_limit(&self) -> bool {
        self.is_polled() && self.peak > self.cell.plan.memory
    }

    /// Fails if the kernel killed a process of the cell because the host had no memory.
    pub fn is_exceeded(&self) -> Result<bool, &'static str> {
        if !self.cell.cgroup.ran_out_of_memory() {
            return Ok(self.is_over_polled_limit());
        }
        match self.cell.cgroup.peak_memory() {
            Some(peak) if peak + SPARE_ROOM < self.cell.plan.memory => Err(
                "the guest was killed within its memory limit, because the host ran out of memory",
            ),
            _ => Ok(true),
        }
    }

    fn beyond_template(&self, resident: u64) -> u64 {
        if resident <= self.earlier_peak {
            return 0;
        }
        let mapped_files = self.mapped_files.unwrap_or(self.cell.inherited.files);
        resident.saturating_sub(mapped_files + self.inherited)
    }

    /// At most all of the template's pages are copies, so this is never too high.
    fn of_cgroup(&mut self) -> u64 {
        let copies = if self.cell.execs { 0 } else { self.inherited };
        let beyond_copies = |bytes: u64| bytes.saturating_sub(copies);
        let peak = self.cell.cgroup.peak_memory().unwrap_or(0);
        if beyond_copies(peak) <= self.peak {
            return 0;
        }
        let Some(now) = self.cell.cgroup.memory() else { return 0 };
        self.cached = self.cached.max(now.other);
        beyond_copies(now.own.max(peak.saturating_sub(self.cached)))
    }

    /// The memory of all processes, less the template's, and that of the private directories.
    fn of_processes(&mut self, files: u64) -> u64 {
        let pids = self.processes.list();
        let read = |file, key| -> Vec<_> {
            pids.iter().filter_map(|pid| self.processes.read_live(pid, file, key)).collect()
        };
        let own = |texts: &[String], keys: &[&str]| {
            let total: u64 = texts.iter().map(|text| bytes(text, keys)).sum();
            files + total.saturating_sub(self.inherited)
        };
        let statuses = read("status", "RssAnon:");
        let mut used = own(&statuses, &["RssAnon:", "RssShmem:", "VmPTE:", "VmSwap:"]);
        // That counts a page once for each process that shares it. The exact figure is slow to get.
        if used > self.cell.plan.memory && pids.len() > 1 {
            let exact = self.processes.inspect(|| read("smaps_rollup", "Pss_Anon:"));
            if !exact.is_empty() {
                used = own(&exact, &["Pss_Anon:", "Pss_Shmem:", "SwapPss:"]);
            }
        }
        let mapped = statuses.iter().map(|status| bytes(status, &["RssFile:"]));
        self.mapped_files = self.mapped_files.max(mapped.filter(|&bytes| bytes > 0).max());
        used
    }

    /// With namespaces, the private directories are in memory.
    fn files_in_memory(&self) -> u64 {
        let has_mount = self.cell.plan.isolation == skep_jail::Isolation::Namespaces;
        let mount = has_mount.then(|| rustix::fs::fstatvfs(&self.cell.work).ok()).flatten();
        mount.map_or(0, |fs| (fs.f_blocks - fs.f_bfree) * fs.f_frsize)
    }
}
