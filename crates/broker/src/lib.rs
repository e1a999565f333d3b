//! The cell's side of the gate: it hears what a guest attempts, asks a [`Decide`], and acts.
//!
//! Seccomp stops the guest in each call that names a file or an address. A call is let continue
//! only where the guest's own walls make that safe whatever its memory holds by then. All else is
//! done for the guest, from a copy of the arguments:
//!
//! ```text
//! guest ── notification ─┬─ desk ····· explains, answers DNS, dials, relays; the supervisor's own
//!                        │             thread, unless there is a broker or a relay
//!                        └─ broker ··· a confined thread that opens and changes files
//! ```

#![allow(unsafe_code)]

mod apart;
mod bare;
mod call;
mod decide;
mod desk;
mod files;
mod listener;
mod locks;
mod net;
mod task;

use std::io;
use std::os::fd::BorrowedFd;
use std::path::PathBuf;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use skep_channel::Descriptors;
use skep_jail::view::View;
use skep_jail::{Error, GateMode, Isolation, Step};

pub use call::trap;
use decide::Walls;
pub use decide::{Act, Attempt, Decide, NOT_A_FILE, Need, Obstacle, Peer};
use desk::{Desk, Mailbox};
use files::{FileBroker, Root};
use listener::Listener;
pub use listener::wave_through;
#[cfg(any(feature = "fuzzing", clippy))]
pub use net::dns::fuzz as fuzz_dns;

/// What a supervisor brings to the gate of one cell.
pub struct GatePolicy {
    pub decide: Arc<dyn Decide>,
    /// Canonical paths that are refused, whether or not they exist yet.
    pub deny_read: Vec<PathBuf>,
    pub deny_write: Vec<PathBuf>,
    /// Bytes a second through the relay.
    pub bandwidth: Option<u64>,
}

/// The walls alone decide, and nobody is told.
impl Default for GatePolicy {
    fn default() -> Self {
        let (deny_read, deny_write, bandwidth) = Default::default();
        Self { decide: Arc::new(Walls), deny_read, deny_write, bandwidth }
    }
}

/// What a cell brings.
pub struct CellHandles {
    pub gate: GateMode,
    pub view: Arc<View>,
    /// The cell's own user id, if it has one.
    pub id: Option<u32>,
    pub largest_file: u64,
    /// The seccomp listener, and the cell's root; then its DNS socket, the broker's Landlock
    /// ruleset and the line to the socket maker, each if the gate has one.
    pub fds: Descriptors,
}

/// Answers one cell's notifications until it is finished or dropped.
pub struct Broker(Staff);

enum Staff {
    Inline(Box<Desk>),
    Threads { desk: Option<(Mailbox, JoinHandle<()>)>, broker: Option<files::Running> },
}

/// What the desk and the broker both work from.
pub(crate) struct Shared {
    listener: Listener,
    root: Root,
    view: Arc<View>,
    gate: GateMode,
    id: Option<u32>,
    largest_file: u64,
    terms: GatePolicy,
}

impl Shared {
    /// Runs `look` with the right to read the guest's `/proc`.
    fn inspect<T>(&self, look: impl FnOnce() -> T) -> T {
        skep_jail::sys::as_guest(
            self.id.filter(|_| self.view.isolation() == Isolation::Landlock),
            look,
        )
    }
}

impl Broker {
    pub fn start(handles: CellHandles, terms: GatePolicy) -> Result<Self, Error> {
        const STEP: &str = "set up the gate";
        let CellHandles { gate, view, id, largest_file, mut fds } = handles;
        let listener = Listener::new(fds.expect().step(STEP)?);
        let root = Root::new(fds.expect().step(STEP)?, &view, id)?;
        let shared = Shared { listener, root, view, gate, id, largest_file, terms };
        Ok(Self::staff(Arc::new(shared), fds).step(STEP)?)
    }

    fn staff(shared: Arc<Shared>, mut fds: Descriptors) -> io::Result<Self> {
        let gate = shared.gate;
        let mut next = |is_there: bool| is_there.then(|| fds.expect()).transpose();
        let (resolver, ruleset, maker) = (
            next(shared.view.isolation() == Isolation::Namespaces)?,
            next(gate.brokers)?,
            next(gate.relays)?,
        );
        let mut desk = Desk::new(shared.clone(), resolver, maker)?;
        if !gate.brokers && !gate.relays {
            return Ok(Self(Staff::Inline(Box::new(desk))));
        }
        let (relay, mailbox) = (desk.relay(), desk.open_mailbox()?);
        let thread = std::thread::Builder::new().name("skep-desk".into()).spawn(|| desk.run())?;
        let mut sentry =
            Self(Staff::Threads { desk: Some((mailbox.clone(), thread)), broker: None });
        if let (Some(ruleset), Staff::Threads { broker, .. }) = (ruleset, &mut sentry.0) {
            *broker = Some(FileBroker::start(shared, ruleset, mailbox, relay)?);
        }
        Ok(sentry)
    }

    /// What the supervisor must wait on for input, and then call [`serve`](Self::serve).
    pub fn sources(&self) -> [Option<BorrowedFd<'_>>; 2] {
        match &self.0 {
            Staff::Inline(desk) => desk.sources(),
            Staff::Threads { .. } => [None, None],
        }
    }

    /// Takes what `poll` said of each source.
    pub fn serve(&mut self, ready: [rustix::event::PollFlags; 2]) {
        if let Staff::Inline(desk) = &mut self.0 {
            desk.serve(ready);
        }
    }

    /// Stops answering, and passes on what the guest had sent, for at most `patience`.
    pub fn finish(&mut self, patience: Duration) {
        if let Staff::Threads { desk, broker } = &mut self.0 {
            drop(broker.take());
            if let Some((mailbox, thread)) = desk.take() {
                mailbox.post(move |desk| desk.close(patience));
                // A panic there has been printed, and has left the guest without answers.
                let _ = thread.join();
            }
        }
    }
}

impl Drop for Broker {
    fn drop(&mut self) {
        self.finish(Duration::ZERO);
    }
}
