//! The supervisor's side: finding a keeper, claiming a cell, and following it to its end.

mod control;
mod keepers;
mod pump;

use std::io::Write;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags};
use rustix::net::RecvFlags;
use serde::Serialize;
use skep_broker::{Broker, CellHandles, GatePolicy};
use skep_channel::{Descriptors, Socket};
use skep_jail::files::Folder;
use skep_jail::home::Home;
use skep_jail::view::View;
use skep_jail::{Error, Exit, Note, Step, sys};

use crate::protocol::{Offer, Order};
use crate::{Budget, Ending, Limit};
pub use control::Control;
pub use keepers::{Keepers, Tenant};
pub(crate) use keepers::{by_short_path, evict_beyond_limit};
use pump::{Inflow, Outflow};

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
    guest: Socket,
    stdio: Option<[OwnedFd; 3]>,
    /// For the gate, until it is posted.
    handles: Option<CellHandles>,
    broker: Option<Broker>,
    // Last, so that the keeper holds the last reference to the cell's files and frees them.
    keeper: keepers::Connection,
}

/// Where a guest's standard input comes from.
#[derive(Clone, Copy, Default)]
pub enum Input<'a> {
    #[default]
    Empty,
    Bytes(&'a [u8]),
    /// Streamed through a pipe: the guest never gets this descriptor.
    From(BorrowedFd<'a>),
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
    /// In the order sent. They come from inside the cell.
    pub notes: Vec<Note>,
}

impl Cell {
    fn new(
        keeper: keepers::Connection,
        offer: Offer,
        mut fds: Descriptors,
        is_warm: bool,
    ) -> Result<Self, Error> {
        let view = Arc::new(offer.view);
        let home = view.home.clone().map(Home::join).transpose().step("hold a cell's folder")?;
        let mut next = || fds.expect().step("receive a cell");
        Ok(Self {
            code: Folder::new(next()?, offer.id),
            work: Folder::new(next()?, offer.id).within(home),
            guest: next()?.into(),
            stdio: Some([next()?, next()?, next()?]),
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
            is_warm,
            keeper,
        })
    }

    /// Puts a gate before the job. Without one, the walls alone decide.
    pub fn post(&mut self, terms: GatePolicy) -> Result<(), Error> {
        let broker = self.handles.take().map(|handles| Broker::start(handles, terms));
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
        let Some([input, output, errors]) = self.stdio.take() else {
            return Err(Error::Failed("a cell runs one job".into()));
        };
        if self.handles.is_some() {
            self.post(GatePolicy::default())?;
        }
        let mut broker = self.broker.take();
        let mut inflow = Inflow::new(streams.input, input);
        let mut outflows =
            [Outflow::new(output, streams.output), Outflow::new(errors, streams.errors)];
        let mut allowance = streams.limit.unwrap_or(u64::MAX);
        if budget.time.or(budget.cpu).is_some() {
            self.order(Order::Start(budget));
        }
        let started = Instant::now();
        // If the guest is dead already, its keeper says how.
        let _ = self.guest.send(job, fds);

        let (mut notes, mut is_listening) = (Vec::new(), true);
        let (mut finished, mut flooded) = (None, false);
        while finished.is_none() {
            let [calls, queries] = broker.as_ref().map_or([None, None], Broker::sources);
            let sources = [
                Some(PollFd::new(&self.keeper.socket, PollFlags::IN)),
                is_listening.then(|| PollFd::new(&self.guest, PollFlags::IN)),
                outflows[0].awaited(),
                outflows[1].awaited(),
                inflow.awaited(),
                calls.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)),
                queries.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)),
            ];
            let [ended, noted, output, errors, input, calls, queries] =
                sys::ready(sources, inflow.patience());
            broker.iter_mut().for_each(|broker| broker.serve([calls, queries]));
            let [ended, noted, output, errors, input] =
                [ended, noted, output, errors, input].map(|events| !events.is_empty());
            for (outflow, _) in
                outflows.iter_mut().zip([output, errors]).filter(|(_, ready)| *ready)
            {
                flooded |= outflow.carry(&mut allowance).is_err();
            }
            if input {
                inflow.carry();
            }
            if noted {
                is_listening = self.read_notes(&mut notes);
            }
            let done = notes
                .iter()
                .find(|note| note.kind == Note::FINISHED)
                .map(|note| Exit::Code(note.value));
            let end = flooded.then_some(Exit::Signal(libc::SIGKILL as u8)).or(done);
            end.into_iter().for_each(|exit| self.order(Order::End(exit)));
            finished = (ended || end.is_some()).then(|| started.elapsed());
        }
        let (mut ending, _) =
            self.keeper.socket.receive::<Ending>().step("hear from the cell's keeper")?;
        for outflow in &mut outflows {
            flooded |= outflow.drain(&mut allowance).is_err();
        }
        ending.limit = ending.limit.or(flooded.then_some(Limit::Output));
        // What the guest sent is still delivered, within its time. After a signal nobody waits long.
        let owed = match (ending.limit, ending.exit) {
            (None, Exit::Code(_)) => Duration::MAX,
            (None, Exit::Signal(_)) => Duration::from_secs(1),
            (Some(_), _) => Duration::ZERO,
        };
        let time_left =
            budget.time.map_or(Duration::MAX, |time| time.saturating_sub(started.elapsed()));
        broker.iter_mut().for_each(|broker| broker.finish(owed.min(time_left)));
        Ok(Outcome { ending, wall: finished.unwrap_or_default(), notes })
    }

    /// Has the CPU budget renewed, never beyond its first amount, at a rate of so many processors.
    pub fn share_cpu(&self, share: f64, control: &Control) {
        let gauge = control.gauge();
        let fds: Vec<_> = gauge.iter().map(std::os::fd::AsFd::as_fd).collect();
        // A keeper that has died is noticed when the ending is read.
        let _ = self.keeper.socket.send(&Order::Share(share), &fds);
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
