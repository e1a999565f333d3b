//! A cell as its supervisor has it: sends it a job, and carries its streams until it has ended.

use std::io::{self, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags};
use rustix::net::RecvFlags;
use rustix::process::Signal;
use rustix::time::{ClockId, clock_gettime};
use serde::Serialize;
use skep_broker::{Broker, CellHandles, GatePolicy};
use skep_channel::{Descriptors, Socket};
use skep_jail::cell_folder::CellFolder;
use skep_jail::files::Folder;
use skep_jail::view::View;
use skep_jail::{Error, Exit, Note, Step, sys};

use super::pump::{Inflow, Input, Outflow};
use crate::cold::ColdReason;
use crate::connection::Connection;
use crate::control::Control;
use crate::liveness::STEP;
use crate::pause::PauseWatch;
use crate::protocol::{Budget, Ending, Limit, Offer, Order, Timestamp};

/// The keeper hears of the gate's CPU time whenever that has grown by this much.
const GATE_TIME_STEP: Duration = Duration::from_millis(5);
/// More notes than a tenant sends. After these, a guest that floods the socket is not heard.
const MAX_NOTES: usize = 64;

/// A confined process that waits for its job. Dropping this ends it.
pub struct Cell {
    /// Where the guest's code goes. The cell sees it, read-only, at [`CODE`](skep_jail::view::CODE).
    pub code: Folder,
    /// The private work directory. It outlives the cell's processes.
    pub work: Folder,
    pub view: Arc<View>,
    /// The walls that are up, and how each limit is kept.
    pub enforced: Vec<String>,
    pub is_warm: bool,
    /// Why it is not.
    pub cold_reason: Option<ColdReason>,
    guest: Socket,
    guest_process: OwnedFd,
    input: Option<OwnedFd>,
    outputs: Option<[OwnedFd; 2]>,
    rewinds: bool,
    /// For the gate, until it is posted.
    handles: Option<CellHandles>,
    broker: Option<Broker>,
    // Last, so that the keeper holds the last reference to the cell's files and frees them.
    keeper: Connection,
}

pub struct Streams<'a> {
    pub input: Input<'a>,
    pub output: &'a mut dyn Write,
    pub errors: &'a mut dyn Write,
    /// How many bytes the two outputs may carry together.
    pub limit: Option<u64>,
}

pub struct Outcome {
    pub ending: Ending,
    pub wall: Duration,
    /// For how long skep was paused during the job, as far as it noticed.
    pub paused: Duration,
    /// In the order sent. They come from inside the cell.
    pub notes: Vec<Note>,
}

impl Cell {
    pub(super) fn new(
        keeper: Connection,
        offer: Offer,
        mut fds: Descriptors,
        cold_reason: Option<ColdReason>,
    ) -> Result<Self, Error> {
        let view = Arc::new(offer.view);
        let home =
            view.home.clone().map(CellFolder::join).transpose().step("hold a cell's folder")?;
        let mut next = || fds.expect().step("receive a cell");
        Ok(Self {
            code: Folder::new(next()?, offer.id),
            work: Folder::new(next()?, offer.id).within(home),
            guest_process: next()?,
            guest: next()?.into(),
            input: Some(next()?),
            outputs: Some([next()?, next()?]),
            rewinds: offer.rewinds,
            handles: offer.gate.notifies.then(|| CellHandles {
                gate: offer.gate,
                view: view.clone(),
                id: offer.id,
                largest_file: offer.disk,
                fds,
            }),
            broker: None,
            view,
            enforced: offer.enforced,
            is_warm: cold_reason.is_none(),
            cold_reason,
            keeper,
        })
    }

    /// Puts a gate before the job. Without one, the walls alone decide.
    pub fn post(&mut self, policy: GatePolicy) -> Result<(), Error> {
        let broker = self.handles.take().map(|handles| Broker::start(handles, policy));
        self.broker = broker.transpose()?;
        Ok(())
    }

    /// Sends the tenant its job, with `fds`, and carries the streams until the cell has ended.
    pub fn run(
        &mut self,
        job: &impl Serialize,
        fds: &[BorrowedFd],
        budget: Budget,
        streams: Streams,
    ) -> Result<Outcome, Error> {
        // If the guest is dead already, its keeper says how.
        self.start(|guest| drop(guest.send(job, fds)), budget, streams)
    }

    /// Runs the job again, in a cell whose last ending said that it can. The input is the file
    /// that the first job named. An error says only that this job needs a fresh cell.
    pub fn run_again(&mut self, budget: Budget, streams: Streams) -> Result<Outcome, Error> {
        let outputs = self.outputs.iter().flatten().map(AsFd::as_fd);
        if outputs.chain([self.guest.as_fd()]).any(|end| rustix::io::ioctl_fionread(end) != Ok(0)) {
            return Err(Error::Failed("the last job has left bytes in the cell".into()));
        }
        self.start(|_| (), budget, streams)
    }

    fn start(
        &mut self,
        send_job: impl FnOnce(&Socket),
        budget: Budget,
        streams: Streams,
    ) -> Result<Outcome, Error> {
        let Some([output, errors]) = self.outputs.take() else {
            return Err(Error::Failed("a cell runs one job".into()));
        };
        if self.rewinds {
            let copy = |pipe: &OwnedFd| pipe.try_clone().step("hold a cell's output");
            self.outputs = Some([copy(&output)?, copy(&errors)?]);
        }
        if self.handles.is_some() {
            self.post(GatePolicy::default())?;
        }
        let mut running = Running {
            broker: self.broker.take(),
            inflow: Inflow::new(streams.input, self.input.take()),
            outflows: [Outflow::new(output, streams.output), Outflow::new(errors, streams.errors)],
            allowance: streams.limit.unwrap_or(u64::MAX),
            is_flooded: false,
            notes: Vec::new(),
            gate_time: Duration::ZERO,
            gate_threads_time: Duration::ZERO,
            gate_time_told: Duration::ZERO,
            pauses: budget.time.map(|_| PauseWatch::start()),
            started: Timestamp::now(),
        };
        self.order(Order::Start(budget, running.started));
        send_job(&self.guest);
        let followed = self.follow(&mut running).inspect_err(|_| {
            // A keeper that is frozen enforces no limit.
            let _ = rustix::process::pidfd_send_signal(&self.guest_process, Signal::KILL);
        });
        let (wall, ending) = followed.step("hear from the cell's keeper")?;
        let mut ending = ending?;
        for outflow in &mut running.outflows {
            running.is_flooded |= outflow.drain(&mut running.allowance).is_err();
        }
        ending.limit = ending.limit.or(running.is_flooded.then_some(Limit::Output));
        ending.usage.cpu += running.gate_time - running.gate_time_told;
        // What the guest sent is still delivered, within its time. After a signal nobody waits long.
        let owed = match (ending.limit, ending.exit) {
            (None, Exit::Code(_)) => Duration::MAX,
            (None, Exit::Signal(_)) => Duration::from_secs(1),
            (Some(_), _) => Duration::ZERO,
        };
        let time_left = budget
            .time
            .map_or(Duration::MAX, |time| time.saturating_sub(running.started.elapsed()));
        if let Some(broker) = &mut running.broker {
            broker.finish(owed.min(time_left));
        }
        let paused = self.paused(&running, &ending);
        if ending.limit == Some(Limit::Time) && !paused.is_zero() {
            return Err(Error::Failed(format!(
                "skep was paused for {:.1} s, so it cannot tell whether the guest kept its time limit\n\
                 run the job again",
                paused.as_secs_f64()
            )));
        }
        Ok(Outcome { ending, wall, paused, notes: running.notes })
    }

    /// Has the CPU budget renewed, never beyond its first amount, at a rate of so many processors.
    pub fn share_cpu(&self, share: f64, control: &Control) {
        let answers = control.usage_socket();
        let fds: Vec<_> = answers.iter().map(AsFd::as_fd).collect();
        // A keeper that has died is noticed when the ending is read.
        let _ = self.keeper.socket.send(&Order::Share(share), &fds);
    }

    /// Has the guest interrupted before a limit of time, or a kill, ends it.
    pub fn interrupt_first(&self) {
        self.order(Order::InterruptFirst);
    }

    /// After a job that went well, hands a resident cell back for its owner's next job.
    pub fn keep(self) {
        self.order(Order::Keep);
    }

    /// Returns how long the guest ran, and what its keeper says of it.
    fn follow(&mut self, running: &mut Running) -> io::Result<(Duration, Result<Ending, Error>)> {
        let (mut is_listening, mut is_booting) = (true, !self.is_warm);
        loop {
            let [calls, queries] = running.broker.as_ref().map_or([None, None], Broker::sources);
            let sources = [
                Some(PollFd::new(&self.keeper.socket, PollFlags::IN)),
                is_listening.then(|| PollFd::new(&self.guest, PollFlags::IN)),
                running.outflows[0].awaited(),
                running.outflows[1].awaited(),
                running.inflow.awaited(),
                calls.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)),
                queries.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)),
            ];
            let [ended, noted, output, errors, input, calls, queries] =
                sys::ready(sources, Some(running.inflow.timeout().unwrap_or(STEP)));
            if !noted.is_empty() {
                let is_first = running.notes.is_empty();
                is_listening = self.read_notes(&mut running.notes);
                if is_booting && is_first && running.notes.first() == Some(&Note::BOOTING) {
                    self.order(Order::Booting);
                }
            }
            if is_booting && running.notes.contains(&Note::BOOTED) {
                (is_booting, running.started) = (false, Timestamp::now());
                (running.gate_time, running.gate_time_told) = Default::default();
                let _ = self.keeper.socket.send(&Order::Restart, &[self.guest.as_fd()]);
            }
            running.serve_gate([calls, queries]);
            running.carry([output, errors, input].map(|events| !events.is_empty()));
            if running.gate_time - running.gate_time_told >= GATE_TIME_STEP {
                running.gate_time_told = running.gate_time;
                self.order(Order::GateTime(running.gate_time));
            }
            let (exit, now) = (running.exit(), Timestamp::now());
            if let Some(exit) = exit {
                self.order(Order::End(exit, now));
            }
            if exit.is_some() || !ended.is_empty() {
                return Ok((now.since(running.started), self.keeper.receive()?.0));
            }
            self.keeper.liveness.check()?;
            // A job that lasts may be given a time limit later.
            if running.pauses.is_none() && now.since(running.started) >= STEP {
                running.pauses = Some(PauseWatch::start());
            }
        }
    }

    /// For how long this process, the keeper or the cell was paused under the job's last budget.
    fn paused(&self, running: &Running, ending: &Ending) -> Duration {
        let start = ending.budget_started.instant();
        let own = running.pauses.as_ref().map(|pauses| pauses.paused_since(start));
        let keepers =
            self.keeper.liveness.last_stopped.filter(|&found| found > start).map(|_| STEP);
        own.max(keepers).unwrap_or_default().max(ending.paused)
    }

    fn order(&self, order: Order) {
        // A keeper that has sent the ending, or died, is noticed when the ending is read.
        let _ = self.keeper.socket.send(&order, &[]);
    }

    /// Returns whether there may be more. A note is sent whole, so half of one is the guest's doing.
    fn read_notes(&self, notes: &mut Vec<Note>) -> bool {
        let mut bytes = [0; 2 * MAX_NOTES];
        let length = rustix::net::recv(&self.guest, &mut bytes, RecvFlags::DONTWAIT)
            .map_or(0, |read| read.0);
        notes.extend(
            bytes[..length].chunks_exact(2).map(|note| Note { kind: note[0], value: note[1] }),
        );
        length > 0 && notes.len() < MAX_NOTES
    }
}

/// The state of one job in a cell.
struct Running<'a> {
    broker: Option<Broker>,
    inflow: Inflow<'a>,
    outflows: [Outflow<'a>; 2],
    /// How many more bytes the outputs may carry.
    allowance: u64,
    is_flooded: bool,
    notes: Vec<Note>,
    /// The CPU time that the gate has spent on the guest, which counts as the guest's own.
    gate_time: Duration,
    /// What the gate's own threads had used at the last look.
    gate_threads_time: Duration,
    gate_time_told: Duration,
    pauses: Option<PauseWatch>,
    started: Timestamp,
}

impl Running<'_> {
    fn serve_gate(&mut self, ready: [PollFlags; 2]) {
        let Some(broker) = &mut self.broker else { return };
        let total = broker.cpu_time();
        self.gate_time +=
            total.saturating_sub(std::mem::replace(&mut self.gate_threads_time, total));
        if ready.iter().any(|events| !events.is_empty()) {
            let used = || Duration::try_from(clock_gettime(ClockId::ThreadCPUTime));
            let before = used().unwrap_or_default();
            broker.serve(ready);
            self.gate_time += used().unwrap_or(before) - before;
        }
    }

    fn carry(&mut self, [output, errors, input]: [bool; 3]) {
        for (outflow, is_ready) in self.outflows.iter_mut().zip([output, errors]) {
            self.is_flooded |= is_ready && outflow.carry(&mut self.allowance).is_err();
        }
        if input {
            self.inflow.carry();
        }
    }

    /// How the job has ended, if the supervisor knows that before the keeper does.
    fn exit(&self) -> Option<Exit> {
        let finished = self.notes.iter().find(|note| note.kind == Note::FINISHED);
        let killed = self.is_flooded.then_some(Exit::Signal(libc::SIGKILL as u8));
        killed.or(finished.map(|note| Exit::Code(note.value)))
    }
}
