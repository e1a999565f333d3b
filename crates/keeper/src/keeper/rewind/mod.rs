//! Runs many jobs in one cell, and puts the cell back from outside between them.
//!
//! The cell's first job only loads the guest's code. The keeper then stops every thread, has the
//! guest fork a copy that never runs, and gives it a filter under which it can change nothing but
//! its memory, its registers and its threads' state for signals. After each further job those are written back.
//!
//! A job that needs more than the filter allows, or that reaches any limit, gets no result here. The
//! cell is removed, and the supervisor runs that job in a fresh one.

mod arch;
mod descriptors;
mod memory;
mod ptrace;
mod threads;

use std::io;
use std::os::fd::OwnedFd;
use std::time::{Duration, Instant};

use skep_channel::Socket;
use skep_jail::seccomp::rewound;
use skep_jail::{Error, Exit, sys};

use crate::keeper::cell::{LiveCell, Resident};
use crate::keeper::meter::Processes;
use crate::log::log;
use crate::protocol::{Budget, Ending, Order, Timestamp, Usage};
use memory::Memory;
use threads::Threads;

/// How often a running job is looked at, and so how long a thread may wait for a signal.
const TICK: Duration = Duration::from_millis(1);
/// After a signal, the thread soon stops again to return from it.
const QUICK_TICK: Duration = Duration::from_micros(50);
/// A JVM's own threads stay stopped for this long. Most short jobs need none of them, and stopping
/// them again, or undoing what the JIT has begun, costs more than such a job.
const ALONE: Duration = Duration::from_millis(2);
/// A job that took longer may have waited for one, so this many of the next get them at once.
const JOBS_NOT_ALONE: u8 = 4;
/// A longer job gains little from rewinding, and would lose much if it had to be run again.
const LONGEST_CPU: Duration = Duration::from_millis(250);
const LONGEST_TIME: Duration = Duration::from_secs(2);

/// A guest that is stopped at the start of a job. Dropping this kills it.
struct Snapshot<'c> {
    cell: &'c LiveCell,
    threads: Threads<'c>,
    memory: Memory,
    /// What the guest had added to its template's memory by then.
    base_memory: u64,
    /// How many more jobs get all threads at once.
    not_alone: u8,
}

/// Sends the ending of the cell's first job, and then serves further ones for as long as it can.
/// `outputs` are the pipes that the supervisor empties.
pub fn serve(supervisor: &Socket, cell: &LiveCell, outputs: &[OwnedFd], first: Ending) {
    let is_loaded = first.limit.is_none() && first.exit == Exit::Code(0);
    let snapshot = match is_loaded {
        true => Snapshot::take(cell, outputs),
        false => Err(io::Error::other("its code did not load")),
    };
    let first = Ending { can_run_again: snapshot.is_ok(), ..first };
    let _ = supervisor.send(&Ok::<_, Error>(first), &[]);
    let mut finished = 0;
    let served = snapshot.and_then(|mut snapshot| {
        while let Ok((Order::Start(budget, started), _)) = supervisor.receive() {
            let ending = snapshot.run(supervisor, budget, started)?;
            supervisor.send(&Ok::<_, Error>(ending), &[])?;
            finished += 1;
            snapshot.rewind()?;
        }
        Ok(())
    });
    match served {
        Ok(()) => log(format!("a rewound cell served {finished} jobs")),
        Err(why) => {
            let _ = supervisor.send(&Err::<Ending, _>(Error::Failed(why.to_string())), &[]);
            log(format!("a rewound cell served {finished} jobs, and was given up: {why}"));
        }
    }
}

impl<'c> Snapshot<'c> {
    fn take(cell: &'c LiveCell, outputs: &[OwnedFd]) -> io::Result<Self> {
        let mut threads = Threads::stop_all(&cell.guest)?;
        if Processes::of(cell).list().len() != 1 {
            return Err(io::Error::other("it has started a process"));
        }
        let job_socket = descriptors::check(cell, outputs)?;
        // The kernel can make a huge page of small ones at any time, and without a fault.
        threads.call(libc::SYS_prctl, [libc::PR_SET_THP_DISABLE as u64, 1, 0])?;
        let copy = threads.fork()?;
        threads.add_filter(&rewound::filter(job_socket))?;
        let memory = Memory::save(cell.guest.pid.as_raw_pid(), copy)?;
        let resident = Resident::of(cell.guest.pid).anonymous;
        let base_memory = cell.prepared_memory + resident.saturating_sub(cell.inherited.anonymous);
        let mut snapshot = Self { cell, threads, memory, base_memory, not_alone: 0 };
        snapshot.rewind().map(|()| snapshot)
    }

    fn run(
        &mut self,
        supervisor: &Socket,
        budget: Budget,
        started: Timestamp,
    ) -> io::Result<Ending> {
        let guest = &self.cell.guest;
        let cpu_time = || guest.cpu_time().ok_or_else(|| io::Error::other("it was killed"));
        let before = cpu_time()?;
        let within_budget = |now: Timestamp| {
            let cpu = cpu_time()?.saturating_sub(before);
            let is_within = cpu < budget.cpu.unwrap_or(LONGEST_CPU).min(LONGEST_CPU)
                && now.since(started) < budget.time.unwrap_or(LONGEST_TIME).min(LONGEST_TIME);
            if is_within { Ok(cpu) } else { Err(io::Error::other("a job took too long")) }
        };
        self.threads.resume_busy()?;
        let (mut tick, mut alone_since) = (TICK, (self.not_alone == 0).then(Instant::now));
        if alone_since.is_none() {
            self.not_alone -= 1;
            self.threads.resume_rest()?;
        }
        while !sys::readable(supervisor, Some(tick)) {
            if alone_since.take_if(|since| since.elapsed() >= ALONE).is_some() {
                self.not_alone = JOBS_NOT_ALONE;
                self.threads.resume_rest()?;
            }
            tick = if self.threads.attend()? { QUICK_TICK } else { TICK.min(tick * 2) };
            within_budget(Timestamp::now())?;
        }
        let (Order::End(exit @ Exit::Code(_), at), _) = supervisor.receive()? else {
            return Err(io::Error::other("a job wrote too much"));
        };
        self.threads.stop()?;
        let cpu = within_budget(at)?;
        self.memory.find_written()?;
        let peak_memory = self.base_memory + self.memory.added_bytes()?;
        // Without a cgroup nothing else keeps the limit, and a job may be near it.
        if peak_memory > self.cell.plan.memory / 2 {
            return Err(io::Error::other("a job came near its memory limit"));
        }
        let (usage, paused) = (Usage { cpu, peak_memory }, Duration::ZERO);
        Ok(Ending {
            exit,
            limit: None,
            usage,
            paused,
            budget_started: started,
            can_run_again: true,
        })
    }

    fn rewind(&mut self) -> io::Result<()> {
        self.memory.restore()?;
        self.threads.call(libc::SYS_lseek, [0, 0, libc::SEEK_SET as u64])
    }
}
