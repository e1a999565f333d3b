//! Follows one running cell, and ends it when it is over a budget.
//!
//! This is the keeper's work so that a supervisor that is blocked on its own output, or stopped,
//! does not suspend the limits. A pause never extends a budget. It is told to the supervisor, which
//! then gives an error in place of a time limit.

use std::os::fd::OwnedFd;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags};
use rustix::net::SendFlags;
use rustix::process::{Pid, Signal};
use skep_channel::Socket;
use skep_jail::{Error, Exit, sys};

use super::cell::LiveCell;
use super::disk::DiskWatch;
use super::meter::{CpuMeter, MemoryMeter, Processes};
use super::share::FairShare;
use crate::control::{Command, Control};
use crate::pause::PauseWatch;
use crate::protocol::{Budget, Ending, Limit, Order, Timestamp, Usage};

/// How often what no cgroup or mount bounds is looked at.
const TICK: Duration = Duration::from_millis(10);
const QUICK_TICK: Duration = Duration::from_millis(1);
/// Other looks become rarer as a job goes on, down to this.
const SLOW_TICK: Duration = Duration::from_millis(100);
/// How long a guest may take to end after a signal, as for its shutdown hooks.
const GRACE: Duration = Duration::from_secs(5);
/// How long a guest that is interrupted before it is killed may take to write out its buffers.
const FLUSH_TIME: Duration = Duration::from_millis(500);
/// A job shorter than this has the processors to itself: the next spare is made after it.
const SHORT_JOB: Duration = Duration::from_millis(50);
/// A job whose CPU budget is renewed runs for long and seldom has a successor, but its start is urgent.
const LONG_START: Duration = Duration::from_secs(1);
/// A cold JVM's start is not held to a shorter limit of time or CPU time than this.
const LONGEST_BOOT: Duration = Duration::from_secs(20);
const KILLED: Exit = Exit::Signal(libc::SIGKILL as u8);

pub struct Watch<'c> {
    cell: &'c LiveCell,
    supervisor: &'c Socket,
    control: Option<OwnedFd>,
    thorough: bool,
    processes: Processes<'c>,
    cpu: CpuMeter<'c>,
    memory: MemoryMeter<'c>,
    disk: Option<DiskWatch>,
    share: Option<FairShare>,
    pauses: Option<PauseWatch>,
    budget: Budget,
    is_booting: bool,
    refill: Option<Refill>,
    claimed: Instant,
    looked: Instant,
    /// When the job started or its budget was last renewed, and the CPU time used by then.
    started: Timestamp,
    spent: Duration,
    /// When the guest was sent a signal that the caller asked for.
    signalled: Option<Instant>,
    interrupts_first: bool,
    /// Whether the caller has killed it, even if it then ended by itself in its time to flush.
    is_killed: bool,
}

/// Renews the CPU budget as time passes.
struct Refill {
    processors: f64,
    renewed: Instant,
    /// Where to tell what the cell has used.
    answers: Option<OwnedFd>,
}

enum Cause {
    /// The supervisor says that the guest was done at this time.
    Told(Exit, Timestamp),
    Exited,
    Over(Limit),
    /// The supervisor has gone.
    Abandoned,
}

impl<'c> Watch<'c> {
    pub fn new(
        cell: &'c LiveCell,
        supervisor: &'c Socket,
        control: OwnedFd,
        thorough: bool,
    ) -> Self {
        Self {
            cell,
            supervisor,
            control: Some(control),
            thorough,
            processes: Processes::of(cell),
            cpu: CpuMeter::start(cell),
            memory: MemoryMeter::start(cell),
            disk: DiskWatch::new(&cell.view, cell.plan.disk),
            share: (!cell.cgroup.shares_cpu()).then(|| FairShare::new(cell.id)),
            pauses: None,
            budget: Budget::default(),
            is_booting: false,
            refill: None,
            claimed: Instant::now(),
            looked: Instant::now(),
            started: Timestamp::now(),
            spent: Duration::ZERO,
            signalled: None,
            interrupts_first: false,
            is_killed: false,
        }
    }

    /// Returns how the job ended, unless the supervisor has gone. `restock` is called at each look
    /// once making another cell would no longer delay this one much.
    pub fn run(&mut self, mut restock: impl FnMut()) -> Option<Result<Ending, Error>> {
        loop {
            match self.wait() {
                Some(Cause::Abandoned) => return None,
                Some(cause) => return Some(self.ending(cause)),
                None => {}
            }
            let head_start = if self.refill.is_some() { LONG_START } else { SHORT_JOB };
            if self.claimed.elapsed() >= head_start {
                restock();
            }
        }
    }

    /// Until when to make no other cell, even if the job has ended. A mesh's nodes start such jobs
    /// together, and on one machine their spares would delay the nodes that come last.
    pub fn quiet_until(&self) -> Option<Instant> {
        self.refill.is_some().then(|| self.claimed + LONG_START)
    }

    fn wait(&mut self) -> Option<Cause> {
        let mut fds = vec![
            PollFd::new(self.supervisor, PollFlags::IN),
            PollFd::new(&self.cell.guest, PollFlags::IN),
        ];
        fds.extend(self.control.iter().map(|control| PollFd::new(control, PollFlags::IN)));
        sys::poll(&mut fds, Some(self.next_look()));
        let ready = fds.iter().position(|fd| !fd.revents().is_empty());
        match ready {
            Some(0) => match self.take_order() {
                None if !sys::readable(self.supervisor, Some(Duration::ZERO)) => {}
                // The next order may say that the guest was done in time.
                cause => return cause,
            },
            Some(1) => return Some(Cause::Exited),
            Some(_) => self.take_command(),
            None => {}
        }
        if ready.is_some() && self.looked.elapsed() < TICK {
            return None;
        }
        self.looked = Instant::now();
        if self.signalled.is_some_and(|at| at.elapsed() >= GRACE) {
            self.cell.kill();
        }
        self.continue_if_stopped();
        self.processes.reap_orphans();
        if let Some(share) = &mut self.share {
            share.adjust(|| self.cpu.read(), || self.processes.on_host());
        }
        self.exceeded(Timestamp::now()).map(Cause::Over)
    }

    fn budget(&self) -> Budget {
        let least = if self.is_booting { LONGEST_BOOT } else { Duration::ZERO };
        let [time, cpu] = [self.budget.time, self.budget.cpu].map(|it| it.map(|it| it.max(least)));
        Budget { time, cpu }
    }

    /// At the latest, when a limit can first have been reached.
    fn next_look(&self) -> Duration {
        let time = self.budget().time.map(|time| time.saturating_sub(self.started.elapsed()));
        let cpu = self.budget().cpu.map(|cpu| {
            let soonest = self.cpu.time_to_reach(cpu.saturating_add(self.spent));
            match self.cell.cgroup.counts_cpu() {
                true => soonest.max(QUICK_TICK),
                false if self.cpu.has_seen_children() => QUICK_TICK,
                false => soonest.clamp(QUICK_TICK, TICK),
            }
        });
        let is_polled = self.memory.is_polled() || self.disk.is_some() || self.signalled.is_some();
        let tick =
            if is_polled { TICK } else { (self.claimed.elapsed() / 8).clamp(TICK, SLOW_TICK) };
        [time, cpu].into_iter().flatten().fold(tick, Duration::min)
    }

    fn exceeded(&mut self, now: Timestamp) -> Option<Limit> {
        if let Some(refill) = &mut self.refill {
            let passed = std::mem::replace(&mut refill.renewed, Instant::now()).elapsed();
            let earned = Duration::try_from_secs_f64(passed.as_secs_f64() * refill.processors);
            self.spent = self.cpu.read().min(self.spent + earned.unwrap_or_default());
        }
        self.memory.sample();
        if self.budget().cpu.is_some_and(|cpu| self.cpu.read().saturating_sub(self.spent) > cpu) {
            Some(Limit::Cpu)
        } else if self.budget().time.is_some_and(|time| now.since(self.started) >= time) {
            Some(Limit::Time)
        } else if self.memory.is_over_polled_limit() {
            Some(Limit::Memory)
        } else if self.disk.as_mut().is_some_and(|disk| disk.is_exceeded(&self.processes)) {
            Some(Limit::Disk)
        } else {
            None
        }
    }

    fn take_order(&mut self) -> Option<Cause> {
        let Ok((order, mut fds)) = self.supervisor.receive() else { return Some(Cause::Abandoned) };
        match order {
            Order::Start(budget, at) => self.set_budget(budget, at),
            Order::Booting => self.is_booting = true,
            Order::Restart => {
                self.is_booting = false;
                (self.cpu, self.spent) = (CpuMeter::start(self.cell), Duration::ZERO);
                self.memory.count_from_now();
                self.started = Timestamp::now();
                let flags = SendFlags::NOSIGNAL | SendFlags::DONTWAIT;
                // If the guest has died, the next look finds that.
                let _ = fds.next().map(|guest| rustix::net::send(guest, &[0], flags));
            }
            Order::GateTime(total) => self.cpu.set_gate_time(total),
            Order::Share(processors) => {
                let (renewed, answers) = (Instant::now(), fds.next());
                self.refill = Some(Refill { processors, renewed, answers });
            }
            Order::End(exit, at) => return Some(Cause::Told(exit, at)),
            Order::InterruptFirst => self.interrupts_first = true,
            Order::Keep => return Some(Cause::Abandoned),
        }
        None
    }

    fn take_command(&mut self) {
        match self.control.as_ref().map(Control::read) {
            Some(Ok(Some(Command::Renew(budget)))) => {
                self.spent = budget.cpu.map(|_| self.cpu.read()).unwrap_or_default();
                self.set_budget(budget, Timestamp::now());
            }
            Some(Ok(Some(Command::Measure))) => {
                let usage = self.usage();
                if let Some(Refill { answers: Some(answers), .. }) = &self.refill {
                    Control::answer(answers, usage);
                }
            }
            Some(Ok(Some(Command::Signal(number)))) => self.pass_on_signal(number),
            Some(Err(rustix::io::Errno::AGAIN)) => {}
            _ => self.control = None,
        }
    }

    fn set_budget(&mut self, budget: Budget, started: Timestamp) {
        (self.budget, self.started) = (budget, started);
        if budget.time.is_some() {
            self.pauses.get_or_insert_with(PauseWatch::start);
        }
    }

    /// The first signal goes to the guest. A second one kills it.
    fn pass_on_signal(&mut self, number: u8) {
        match Signal::from_named_raw(number.into()) {
            Some(Signal::KILL) if self.interrupts_first => {
                self.is_killed = !self.cell.guest.has_ended();
                self.let_flush();
                self.cell.kill();
            }
            Some(Signal::QUIT) => return self.cell.guest.signal(Signal::QUIT),
            Some(signal) if self.signalled.is_none() => self.cell.guest.signal(signal),
            _ => self.cell.kill(),
        }
        self.signalled.get_or_insert_with(Instant::now);
    }

    /// The limits that only looking can keep hold meanwhile.
    fn let_flush(&mut self) {
        self.cell.guest.signal(Signal::INT);
        let began = Instant::now();
        while began.elapsed() < FLUSH_TIME && !sys::readable(&self.cell.guest, Some(TICK)) {
            self.memory.sample();
            let is_full = self.disk.as_mut().is_some_and(|disk| disk.is_exceeded(&self.processes));
            if is_full || self.memory.is_over_polled_limit() {
                return;
            }
        }
    }
    /// The kernel does not say who stopped the guest. It is continued at once, so that neither it
    /// nor anyone else can change its time by a stop signal.
    fn continue_if_stopped(&self) {
        if self.cell.has_been_stopped() {
            let pids = self.processes.on_host();
            for pid in pids.iter().filter_map(|pid| Pid::from_raw(pid.parse().ok()?)) {
                let _ = rustix::process::kill_process(pid, Signal::CONT);
            }
        }
    }

    fn usage(&mut self) -> Usage {
        Usage { cpu: self.cpu.read(), peak_memory: self.memory.peak() }
    }

    fn ending(&mut self, cause: Cause) -> Result<Ending, Error> {
        if let Some(disk) = &mut self.disk {
            disk.look_at_once();
        }
        // Limits are checked once more, since the guest may have passed one between two looks.
        let (mut exit, mut limit) = match cause {
            Cause::Told(exit, at) => (exit, self.exceeded(at)),
            Cause::Over(limit) => (KILLED, Some(limit)),
            Cause::Exited | Cause::Abandoned => (KILLED, self.exceeded(Timestamp::now())),
        };
        let cpu = self.cpu.read();
        if let Cause::Exited = cause {
            let most_resident;
            (exit, most_resident) = self.cell.guest.wait().unwrap_or((KILLED, 0));
            self.memory.add_final(most_resident);
        }
        if self.is_killed {
            exit = KILLED;
        }
        let usage = Usage { cpu, peak_memory: self.memory.peak() };
        let is_out_of_memory = self.memory.is_exceeded();
        let outside_cause = match cause {
            Cause::Exited if is_out_of_memory == Ok(false) => self.outside_cause(exit),
            _ => None,
        };
        let mut paused =
            self.pauses.as_ref().map(|pauses| pauses.paused_since(self.started.instant()));
        if limit == Some(Limit::Time) {
            paused = paused.max(Some(self.cell.cgroup.frozen_time(self.started.elapsed())));
        }
        if self.interrupts_first && matches!(cause, Cause::Over(Limit::Time | Limit::Cpu)) {
            self.let_flush();
        }
        // A guest that is being stopped must not live to see its pipes closed.
        if self.thorough || matches!(cause, Cause::Over(_) | Cause::Told(Exit::Signal(_), _)) {
            self.cell.end();
        }
        if is_out_of_memory.map_err(|why| Error::Failed(why.into()))? {
            limit = Some(Limit::Memory);
        }
        match outside_cause {
            Some(why) => Err(Error::Failed(why.into())),
            None => Ok(Ending {
                exit,
                limit,
                usage,
                paused: paused.unwrap_or_default(),
                budget_started: self.started,
                can_run_again: false,
            }),
        }
    }

    /// Why the guest's process has ended, if that was neither its own doing nor its caller's.
    fn outside_cause(&self, exit: Exit) -> Option<&'static str> {
        // A JVM answers a hang-up, an interrupt or a request to terminate with these codes.
        let is_signalled = matches!(exit, Exit::Signal(_) | Exit::Code(129 | 130 | 143));
        if self.signalled.is_some() || !is_signalled {
            None
        } else if is_termination_pending() {
            Some("skep's processes were told to terminate while the job ran")
        } else if exit == KILLED && self.cell.has_lost_init() {
            Some("the cell's init was killed while the job ran")
        } else {
            None
        }
    }
}

/// A keeper blocks these signals and never takes them. One that has come is likely to have gone to
/// all its processes, as when a service or the machine is shut down.
fn is_termination_pending() -> bool {
    // SAFETY: `sigset_t` is plain data, and the calls touch only the set.
    unsafe {
        let mut pending = std::mem::zeroed();
        libc::sigpending(&mut pending);
        let signals = [libc::SIGTERM, libc::SIGINT, libc::SIGHUP];
        signals.into_iter().any(|signal| libc::sigismember(&pending, signal) == 1)
    }
}
