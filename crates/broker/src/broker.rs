//! Starts and stops the broker of one cell.

use std::io;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::sync::{Arc, Mutex, mpsc};
use std::thread::JoinHandle;
use std::time::Duration;

use rustix::event::PollFlags;
use skep_channel::Descriptors;
use skep_jail::seccomp::trusted::{self, Role};
use skep_jail::view::View;
use skep_jail::{Error, GateMode, Isolation, Step, landlock};

use crate::context::{self, Context, CpuTotal, GatePolicy};
use crate::copies::Copies;
use crate::dispatcher::Dispatcher;
use crate::file_thread::FileThread;
use crate::files::open::FileBroker;
use crate::files::root::Root;
use crate::mailbox::{Inbox, Mailbox, Message};
use crate::net::network::Network;
use crate::notify::Listener;

/// What the keeper hands over with a cell, for its broker.
pub struct CellHandles {
    pub gate: GateMode,
    pub view: Arc<View>,
    /// The cell's own user id, if it has one.
    pub id: Option<u32>,
    pub largest_file: u64,
    /// The seccomp listener, and the cell's root; then its DNS socket, the file broker's Landlock
    /// ruleset and the line to its init, each if the cell has one.
    pub fds: Descriptors,
}

/// Answers one cell's notifications until it is finished or dropped.
pub struct Broker {
    context: Arc<Context>,
    /// The dispatcher, if it runs on the supervisor's thread.
    inline: Option<Dispatcher>,
    /// Its thread otherwise.
    thread: Option<(Mailbox, JoinHandle<()>)>,
    files: Option<FileThread>,
}

const STEP: &str = "set up the gate";

impl Broker {
    pub fn start(handles: CellHandles, policy: GatePolicy) -> Result<Self, Error> {
        let CellHandles { gate, view, id, largest_file, mut fds } = handles;
        let listener = Listener::new(fds.expect().step(STEP)?);
        let root = Root::new(fds.expect().step(STEP)?, &view, id)?;
        let brokers_unix_sockets = landlock::brokers_unix_sockets(&view, gate);
        let mut next = |is_there: bool| is_there.then(|| fds.expect()).transpose().step(STEP);
        let resolver = next(view.isolation() == Isolation::Namespaces)?;
        let ruleset = next(gate.brokers)?;
        let init = next(gate.relays || brokers_unix_sockets)?.map(|fd| Mutex::new(fd.into()));
        let context = Arc::new(Context {
            listener,
            root,
            view,
            gate,
            id,
            largest_file,
            policy,
            brokers_unix_sockets,
            init,
            cpu: CpuTotal::default(),
            started: context::uptime(),
            copies: Copies::default(),
        });
        let mut broker = Self { context, inline: None, thread: None, files: None };
        broker.start_threads(resolver, ruleset).step(STEP)?;
        Ok(broker)
    }

    /// What the supervisor must wait on for input, and then call [`serve`](Self::serve).
    pub fn sources(&self) -> [Option<BorrowedFd<'_>>; 2] {
        self.inline.as_ref().map_or([None, None], Dispatcher::sources)
    }

    /// Takes what `poll` said of each source.
    pub fn serve(&mut self, ready: [PollFlags; 2]) {
        if let Some(dispatcher) = &mut self.inline {
            dispatcher.serve(ready, None);
        }
    }

    /// What the broker's own threads have used so far. The time in [`serve`](Self::serve) is the
    /// caller's to count.
    pub fn cpu_time(&self) -> Duration {
        self.context.cpu.get()
    }

    /// Stops answering, and passes on what the guest had sent, for at most `patience`.
    pub fn finish(&mut self, patience: Duration) {
        self.files = None;
        if let Some((mailbox, thread)) = self.thread.take() {
            mailbox.post(Message::Close(patience));
            // A panic there has been printed, and has left the guest without answers.
            let _ = thread.join();
        }
    }

    fn start_threads(
        &mut self,
        resolver: Option<OwnedFd>,
        ruleset: Option<OwnedFd>,
    ) -> io::Result<()> {
        let (context, gate) = (self.context.clone(), self.context.gate);
        let network = Network::new(context.clone(), resolver)?;
        let relay = network.relay().cloned();
        let dispatcher = Dispatcher::new(context.clone(), network);
        if !gate.brokers && !gate.relays {
            self.inline = Some(dispatcher);
            return Ok(());
        }
        let inbox = Inbox::new()?;
        let mailbox = inbox.mailbox.clone();
        let thread = std::thread::Builder::new().name("skep-relay".into());
        let (report, confined) = mpsc::sync_channel(1);
        let thread = thread.spawn(move || {
            let result = trusted::confine(Role::Relay);
            let is_confined = result.is_ok();
            if report.send(result).is_ok() && is_confined {
                dispatcher.run(inbox);
            }
        })?;
        self.thread = Some((mailbox.clone(), thread));
        if let Some(ruleset) = ruleset {
            self.files =
                Some(FileThread::start(FileBroker::new(context, mailbox, relay), ruleset)?);
        }
        confined.recv().map_err(io::Error::other)?
    }
}

impl Drop for Broker {
    fn drop(&mut self) {
        self.finish(Duration::ZERO);
    }
}
