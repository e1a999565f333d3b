//! Waits for another of skep's processes, and never for ever.
//!
//! A process that a signal has stopped is told to continue. One that is frozen, or held by a
//! debugger, is given up. A slow one is not: it shows life by using a processor or waiting for one.
//! So that this holds, no wait in a keeper that has a caller is longer than [`STEP`].

use std::io;
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use rustix::fs::CWD;
use rustix::process::{Pid, Signal};
use skep_jail::files::{numbered, read_small};
use skep_jail::sys;

pub const STEP: Duration = Duration::from_millis(250);
/// Steps are counted, and not time, so that a pause of the waiting process is only one of them.
const LIFELESS_STEPS: u32 = 24;
/// A process that waits inside the kernel, as for a disk, gets this many times as long.
const KERNEL_WAIT_FACTOR: u32 = 3;

/// Follows whether one process shows life.
pub struct Liveness {
    pid: Pid,
    checked: Instant,
    cpu: Option<Duration>,
    lifeless_steps: u32,
    /// When the process was last found stopped.
    pub last_stopped: Option<Instant>,
}

impl Liveness {
    /// The process must be a child, or hold open the socket that is being waited for. Then its id
    /// is not another's.
    pub fn of(pid: Pid) -> Self {
        Self { pid, checked: Instant::now(), cpu: None, lifeless_steps: 0, last_stopped: None }
    }

    /// Call it at least once a [`STEP`] while waiting.
    pub fn check(&mut self) -> io::Result<()> {
        if self.checked.elapsed() < STEP {
            return Ok(());
        }
        let cpu = sys::cpu_time(self.pid);
        let has_run = std::mem::replace(&mut self.cpu, cpu).is_some_and(|old| Some(old) != cpu);
        let states = if has_run { Vec::new() } else { thread_states(self.pid) };
        if states.contains(&'T') {
            let _ = rustix::process::kill_process(self.pid, Signal::CONT);
            self.last_stopped = Some(Instant::now());
        }
        let is_alive = has_run || states.contains(&'R');
        self.lifeless_steps = if is_alive { 0 } else { self.lifeless_steps + 1 };
        self.checked = Instant::now();
        let factor = if states.contains(&'D') { KERNEL_WAIT_FACTOR } else { 1 };
        match self.lifeless_steps < LIFELESS_STEPS * factor {
            true => Ok(()),
            false => Err(rustix::io::Errno::TIMEDOUT.into()),
        }
    }

    /// Returns once `socket` has input or is closed.
    pub fn await_input(&mut self, socket: impl AsFd) -> io::Result<()> {
        while !sys::readable(&socket, Some(STEP)) {
            self.check()?;
        }
        Ok(())
    }
}

pub fn is_stopped(pid: u32) -> bool {
    Pid::from_raw(pid as i32).is_some_and(|pid| thread_states(pid).contains(&'T'))
}

fn thread_states(pid: Pid) -> Vec<char> {
    let Ok(threads) = std::fs::File::open(format!("/proc/{pid}/task")) else { return Vec::new() };
    let state = |id| {
        let stat = read_small(CWD, &format!("/proc/{pid}/task/{id}/stat")).ok()?;
        stat.rsplit_once(") ")?.1.chars().next()
    };
    numbered(&threads).filter_map(state).collect()
}
