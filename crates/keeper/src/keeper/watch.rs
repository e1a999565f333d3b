//! Follows one running cell, and ends it when it is over a budget.
//!
//! This is the keeper's work so that a supervisor that is blocked on its own output, or stopped,
//! does not suspend the limits.

use std::os::fd::OwnedFd;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags};
use rustix::process::Signal;
use skep_channel::Socket;
use skep_jail::{Exit, sys};

use super::disk::DiskWatch;
use super::factory::Built;
use super::meter::Meter;
use crate::protocol::Order;
use crate::{Budget, Control, Ending, Limit};

/// How often what no cgroup or mount bounds is looked at.
const TICK: Duration = Duration::from_millis(10);
const QUICK_TICK: Duration = Duration::from_millis(1);
/// How long a guest may take to end after a signal, as for its shutdown hooks.
const GRACE: Duration = Duration::from_secs(5);
/// A job shorter than this has the processors to itself: the next spare is made after it.
const SHORT_JOB: Duration = Duration::from_millis(50);
/// A job with a share of CPU runs for long and seldom has a successor, but its start is urgent.
const LONG_START: Duration = Duration::from_secs(1);
/// Teardown waits this long for the supervisor to deliver its result.
const DELIVERY: Duration = Duration::from_millis(3);
/// Or this long, for a short job's next cell.
const NEXT_CELL: Duration = Duration::from_millis(20);

pub struct Watch<'c> {
    cell: &'c Built,
    supervisor: &'c Socket,
    control: Option<OwnedFd>,
    thorough: bool,
    meter: Meter<'c>,
    disk: Option<DiskWatch>,
    budget: Budget,
    share: Option<Share>,
    started: Instant,
    /// What the cell had used when its budget was last renewed.
    spent: Duration,
    signalled: Option<Instant>,
}

/// A CPU budget that time renews.
struct Share {
    processors: f64,
    renewed: Instant,
    /// Where to tell what the cell has used.
    gauge: Option<OwnedFd>,
}

enum Cause {
    /// The supervisor says that the guest is done.
    Told(Exit),
    Exited,
    Over(Limit),
    Abandoned,
}

impl<'c> Watch<'c> {
    pub fn new(cell: &'c Built, supervisor: &'c Socket, control: OwnedFd, thorough: bool) -> Self {
        let (meter, disk) = (Meter::new(cell), DiskWatch::new(&cell.view, cell.plan.disk));
        let (budget, started) = (Budget::default(), Instant::now());
        Self {
            cell,
            supervisor,
            control: Some(control),
            thorough,
            meter,
            disk,
            budget,
            share: None,
            started,
            spent: Duration::ZERO,
            signalled: None,
        }
    }

    /// Returns when the cell is killed, and `restock` has been called.
    pub fn run(mut self, restock: impl FnOnce()) {
        let (mut restock, claimed) = (Some(restock), Instant::now());
        let cause = loop {
            if let Some(cause) = self.wait(restock.is_some().then_some(SHORT_JOB)) {
                break cause;
            }
            let head_start = if self.share.is_some() { LONG_START } else { SHORT_JOB };
            if let Some(restock) = restock.take_if(|_| claimed.elapsed() >= head_start) {
                restock();
            }
        };
        if let Some(ending) = self.ending(cause) {
            let _ = self.supervisor.send(&ending, &[]);
            // Its hanging up is no sign: it has yet to exit, and its caller to wake.
            let pause = if self.cell.plan.is_followed { NEXT_CELL } else { DELIVERY };
            std::thread::sleep(if self.thorough { Duration::ZERO } else { pause });
        }
        self.cell.kill();
        restock.into_iter().for_each(|restock| restock());
    }

    fn wait(&mut self, at_most: Option<Duration>) -> Option<Cause> {
        let mut fds = vec![
            PollFd::new(self.supervisor, PollFlags::IN),
            PollFd::new(&self.cell.guest, PollFlags::IN),
        ];
        fds.extend(self.control.iter().map(|control| PollFd::new(control, PollFlags::IN)));
        sys::poll(&mut fds, self.next_look().into_iter().chain(at_most).min());
        match fds.iter().position(|fd| !fd.revents().is_empty()) {
            Some(0) => match self.supervisor.receive() {
                Ok((Order::Start(budget), _)) => {
                    (self.budget, self.started) = (budget, Instant::now())
                }
                Ok((Order::Share(processors), mut fds)) => {
                    let gauge = fds.expect().ok();
                    self.share = Some(Share { processors, renewed: Instant::now(), gauge });
                }
                Ok((Order::End(exit), _)) => return Some(Cause::Told(exit)),
                Err(_) => return Some(Cause::Abandoned),
            },
            Some(1) => return Some(Cause::Exited),
            Some(_) => self.pass_on_signal(),
            None => {}
        }
        if self.signalled.is_some_and(|at| at.elapsed() >= GRACE) {
            self.cell.kill();
        }
        self.meter.reap_orphans();
        self.exceeded().map(Cause::Over)
    }

    /// How long it will be before a limit can have been reached.
    fn next_look(&self) -> Option<Duration> {
        let time = self.budget.time.map(|time| time.saturating_sub(self.started.elapsed()));
        let cpu = self.budget.cpu.map(|cpu| {
            let soonest = self.meter.time_to_use(cpu.saturating_add(self.spent));
            match self.cell.cgroup.counts_cpu() {
                true => soonest.max(QUICK_TICK),
                false if self.meter.has_unmetered_children() => QUICK_TICK,
                false => soonest.clamp(QUICK_TICK, TICK),
            }
        });
        let tick = (self.meter.is_polled() || self.disk.is_some() || self.signalled.is_some())
            .then_some(TICK);
        [time, cpu, tick].into_iter().flatten().min()
    }

    fn exceeded(&mut self) -> Option<Limit> {
        if let Some(share) = &mut self.share {
            let passed = std::mem::replace(&mut share.renewed, Instant::now()).elapsed();
            let earned = Duration::try_from_secs_f64(passed.as_secs_f64() * share.processors);
            self.spent = self.meter.cpu().min(self.spent + earned.unwrap_or_default());
        }
        if self.budget.cpu.is_some_and(|cpu| self.meter.cpu() - self.spent > cpu) {
            Some(Limit::Cpu)
        } else if self.budget.time.is_some_and(|time| self.started.elapsed() >= time) {
            Some(Limit::Time)
        } else if self.meter.is_polled() && self.meter.sample_memory() > self.cell.plan.memory {
            Some(Limit::Memory)
        } else if self.disk.as_mut().is_some_and(|disk| disk.is_exceeded(&self.meter)) {
            Some(Limit::Disk)
        } else {
            None
        }
    }

    /// The first signal goes to the guest. A second one kills it.
    fn pass_on_signal(&mut self) {
        let mut number = [0];
        match self.control.as_ref().map(|control| rustix::io::read(control, &mut number)) {
            Some(Ok(1)) if number == [Control::RENEW] => {
                self.budget =
                    self.control.as_ref().and_then(Control::read_budget).unwrap_or(self.budget);
                self.spent = self.budget.cpu.map(|_| self.meter.cpu()).unwrap_or_default();
                self.started = Instant::now();
            }
            Some(Ok(1)) if number == [Control::MEASURE] => {
                let gauge = self.share.iter().flat_map(|share| &share.gauge);
                gauge.for_each(|gauge| Control::answer(gauge, self.meter.usage()));
            }
            Some(Ok(1)) => match (Signal::from_named_raw(number[0].into()), self.signalled) {
                (Some(Signal::QUIT), _) => self.cell.guest.signal(Signal::QUIT),
                (Some(signal), None) => {
                    self.signalled = Some(Instant::now());
                    self.cell.guest.signal(signal);
                }
                _ => self.cell.kill(),
            },
            Some(Err(rustix::io::Errno::AGAIN)) => {}
            _ => self.control = None,
        }
    }

    /// Limits are checked once more, since the guest may have passed one between two looks.
    fn ending(&mut self, cause: Cause) -> Option<Ending> {
        const KILLED: Exit = Exit::Signal(libc::SIGKILL as u8);
        if let Some(disk) = &mut self.disk {
            disk.look_at_once();
        }
        let limit = match cause {
            Cause::Abandoned => return None,
            Cause::Over(limit) => Some(limit),
            Cause::Told(_) | Cause::Exited => self.exceeded(),
        };
        let mut usage = self.meter.usage();
        usage.peak_memory = usage.peak_memory.max(self.meter.unshared_memory());
        let mut exit = if let Cause::Told(exit) = cause { exit } else { KILLED };
        if let Cause::Exited = cause {
            let (own_exit, resident) = self.cell.guest.wait().unwrap_or((KILLED, 0));
            (exit, usage.peak_memory) = (own_exit, self.meter.peak_given(resident));
        }
        // A guest that is being stopped must not live to see its pipes closed.
        if self.thorough || matches!(cause, Cause::Over(_) | Cause::Told(Exit::Signal(_))) {
            self.cell.end();
        }
        let is_over = self.meter.is_polled() && usage.peak_memory > self.cell.plan.memory;
        let out_of_memory = is_over || self.cell.cgroup.ran_out_of_memory();
        Some(Ending { exit, limit: out_of_memory.then_some(Limit::Memory).or(limit), usage })
    }
}
