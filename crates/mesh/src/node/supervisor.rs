//! Keeps a protocol's cell running, and carries frames to and from it.

use std::rc::Rc;
use std::time::{Duration, Instant};

use tokio::task::spawn_local;
use tokio::time::timeout;

use super::cell::Cell;
use super::ending;
use super::mailbox::Record;
use super::mailbox::{Event, Mailbox};
use super::orders::Orders;
use super::protocol::Protocol;
use super::state::Node;
use crate::bucket::BackOff;
use crate::text::printable;
use crate::{Error, limits};

/// How long the last capsules of a protocol that ends itself may wait for their links.
const FLUSH_TIME: Duration = Duration::from_secs(1);

/// Until the protocol is installed, its capsules wait, it has no session, and it is not restarted.
pub fn start(node: &Rc<Node>, protocol: &Rc<Protocol>, cell: Result<Cell, Error>) {
    let supervisor = Supervisor { node: node.clone(), protocol: protocol.clone() };
    cell.iter().for_each(|cell| supervisor.greet(cell));
    spawn_local(
        async move { supervisor.protocol.while_it_lives(supervisor.keep_running(cell)).await },
    );
}

/// Tells a protocol of the sessions that are open for it.
pub fn open_sessions(node: &Node, protocol: &Protocol) {
    for (&id, session) in node.sessions.borrow().iter() {
        if session.protocol == protocol.claims.name {
            protocol.post(Event::Opened, Record::about(id, &session.greeting));
        }
    }
}

struct Supervisor {
    node: Rc<Node>,
    protocol: Rc<Protocol>,
}

/// Why the supervisor has stopped listening to a cell.
enum Stop {
    /// It has ended, for a reason that its report has.
    Closed,
    Fault(&'static str),
    /// The protocol has ended itself.
    Finished,
}

impl Supervisor {
    async fn keep_running(&self, mut started: Result<Cell, Error>) {
        let (Self { node, protocol }, mut back_off) = (self, BackOff::new(limits::RESTART));
        loop {
            let began = Instant::now();
            let failure = match started {
                Ok(cell) => self.attend(cell).await,
                Err(error) => Some(error),
            };
            let why = failure.as_ref().map_or("it has finished".into(), Error::to_string);
            let why = printable(why.as_bytes());
            protocol.last_failure.replace(Some(why.clone()));
            protocol.emptied.notify_waiters();
            if !node.is_installed(protocol) {
                return;
            }
            if failure.is_none() || protocol.claims.grants.once {
                return ending::end_for_good(node, protocol, &why);
            }
            let wait = back_off.after(began.elapsed());
            node.log.say(format!("{protocol} stopped: {why}; it restarts in {wait:.1?}"));
            tokio::time::sleep(wait).await;
            protocol.restarts.set(protocol.restarts.get() + 1);
            started = Cell::start(node, protocol).await.inspect(|cell| self.greet(cell));
        }
    }

    /// Tells a new cell how things stand.
    fn greet(&self, cell: &Cell) {
        let Self { node, protocol } = self;
        protocol.mailbox.replace(Some(Mailbox::default()));
        protocol.control.replace(Some(cell.control.clone()));
        for link in node.links().iter().filter(|link| protocol.capabilities.has_link(link)) {
            protocol.introduce(link);
        }
        protocol.post(Event::Start, Record::default());
        if node.is_installed(protocol) {
            open_sessions(node, protocol);
        }
    }

    /// Returns why the cell failed, or `None` if the protocol has ended itself.
    async fn attend(&self, mut cell: Cell) -> Option<Error> {
        let Self { node, protocol } = self;
        let orders = Orders::new(node, protocol);
        let stop = tokio::select! {
            stop = self.converse(&mut cell, &orders) => stop,
            never = orders.work.serve(node, protocol) => match never {},
        };
        protocol.mailbox.take();
        protocol.control.take();
        match stop {
            Stop::Closed => Some(cell.failure().await),
            Stop::Fault(fault) => Some(Error::Refused(fault.into())),
            Stop::Finished => {
                let routes: Vec<_> = protocol.routes.borrow().values().cloned().collect();
                let flushed = async {
                    for route in routes {
                        route.outbox.emptied().await;
                    }
                };
                let _ = timeout(FLUSH_TIME, flushed).await;
                None
            }
        }
    }

    async fn converse(&self, cell: &mut Cell, orders: &Orders<'_>) -> Stop {
        loop {
            if let Some(mailbox) = &mut *self.protocol.mailbox.borrow_mut() {
                let is_sent =
                    std::iter::from_fn(|| mailbox.next_frame()).all(|frame| cell.send(&frame));
                if !is_sent || mailbox.is_overrun() {
                    return Stop::Fault("it does not take its events");
                }
            }
            self.protocol.emptied.notify_waiters();
            tokio::select! {
                () = self.protocol.posted.notified() => {}
                frame = cell.receive() => {
                    let Some(frame) = frame else { return Stop::Closed };
                    if orders.obey_all(&frame).is_none() {
                        return Stop::Fault("it sent a malformed order");
                    }
                    if orders.has_finished.get() {
                        return Stop::Finished;
                    }
                    // Meanwhile the cell's channel fills, and then the protocol waits too.
                    for session in orders.behind.take() {
                        session.hold().await;
                    }
                    // Or a cell that is never quiet would keep the links waiting.
                    tokio::task::yield_now().await;
                }
            }
        }
    }
}
