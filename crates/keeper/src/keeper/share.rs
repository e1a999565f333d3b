//! Gives cells equal shares of the processors where no cgroup does.
//!
//! The kernel shares them among threads. So a cell with many busy threads has their priority
//! lowered until together they weigh as much as one. That takes nothing from it while a processor
//! is free.

use std::time::{Duration, Instant};

use rustix::fs::CWD;
use rustix::io::Errno;
use rustix::process::{DumpableBehavior, Pid, Uid};
use skep_jail::files::{numbered, read_small};

const PERIOD: Duration = Duration::from_millis(40);
/// A JVM with one thread of the guest's may also have two compilers at work.
const FEWEST_BUSY_THREADS: usize = 4;
/// Each step of niceness divides a thread's weight by this.
const WEIGHT_PER_STEP: f64 = 1.25;
const NICEST: i32 = 19;
/// The idle policy has a fifth of the nicest weight, which is about this many steps more.
const IDLE_STEPS: i32 = 7;

pub struct FairShare {
    /// The cell's own user id, if it has one.
    user: Option<u32>,
    looked: Instant,
    cpu: Duration,
    busy_threads: usize,
}

struct Thread {
    id: Pid,
    is_busy: bool,
    niceness: i32,
}

impl FairShare {
    pub fn new(user: Option<u32>) -> Self {
        Self { user, looked: Instant::now(), cpu: Duration::ZERO, busy_threads: 0 }
    }

    /// `cpu` gives the time that the cell has used, and `processes` their ids on the host.
    pub fn adjust(&mut self, cpu: impl FnOnce() -> Duration, processes: impl Fn() -> Vec<String>) {
        if self.looked.elapsed() < PERIOD {
            return;
        }
        let used = cpu();
        let is_idle = used.saturating_sub(self.cpu) < self.looked.elapsed() / 20;
        (self.looked, self.cpu) = (Instant::now(), used);
        let threads: Vec<_> =
            if is_idle { Vec::new() } else { processes().iter().flat_map(threads_of).collect() };
        let busy = threads.iter().filter(|thread| thread.is_busy).count();
        // Only a privileged process could undo it, so one busy moment is not enough.
        let busy = busy.min(std::mem::replace(&mut self.busy_threads, busy));
        if busy < FEWEST_BUSY_THREADS {
            return;
        }
        let usual = rustix::process::getpriority_process(None).unwrap_or(0);
        let niceness = usual + (busy as f64).log(WEIGHT_PER_STEP).round() as i32;
        let wants_idle = niceness > NICEST + IDLE_STEPS / 2;
        let lower_all = || {
            let too_high =
                threads.iter().filter(|t| wants_idle || t.niceness < niceness.min(NICEST));
            // A thread may have ended meanwhile.
            too_high
                .filter(|thread| lower(thread.id, niceness, wants_idle) == Err(Errno::PERM))
                .count()
        };
        // A container's root may change only the priorities of its own user.
        if lower_all() > 0
            && let Some(user) = self.user
        {
            as_user(Uid::from_raw(user), lower_all);
        }
    }
}

fn threads_of(process: &String) -> Vec<Thread> {
    let Ok(folder) = std::fs::File::open(format!("/proc/{process}/task")) else {
        return Vec::new();
    };
    let read = |id: String| {
        let stat = read_small(CWD, &format!("/proc/{process}/task/{id}/stat")).ok()?;
        let fields: Vec<_> = stat.rsplit_once(") ")?.1.split(' ').collect();
        let (id, niceness) = (Pid::from_raw(id.parse().ok()?)?, fields.get(16)?.parse().ok()?);
        Some(Thread { id, is_busy: fields[0] == "R", niceness })
    };
    numbered(&folder).filter_map(read).collect()
}

fn lower(thread: Pid, niceness: i32, to_idle: bool) -> Result<(), Errno> {
    if to_idle {
        let parameters = libc::sched_param { sched_priority: 0 };
        // SAFETY: the kernel reads only `parameters`.
        unsafe { libc::sched_setscheduler(thread.as_raw_pid(), libc::SCHED_IDLE, &parameters) };
    }
    rustix::process::setpriority_process(Some(thread), niceness.min(NICEST))
}

/// Changes the effective user of this thread alone, for the length of `act`.
fn as_user<T>(user: Uid, act: impl FnOnce() -> T) {
    let own = rustix::process::geteuid();
    if rustix::thread::set_thread_res_uid(None, user, None).is_ok() {
        act();
        rustix::thread::set_thread_res_uid(None, own, None).expect("the real user is unchanged");
        // The change has closed this process's /proc, which its callers must inspect.
        let _ = rustix::process::set_dumpable_behavior(DumpableBehavior::Dumpable);
    }
}
