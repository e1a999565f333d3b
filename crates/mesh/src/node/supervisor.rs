//! Keeps a protocol's cell running, and carries out those of its orders that are allowed and paid for.
//!
//! The cell may run any code, so nothing in an order is taken on trust.

use std::rc::Rc;
use std::time::Instant;

use tokio::task::spawn_local;

use super::capsules;
use super::cell::Cell;
use super::mailbox::{Event, Mailbox, Order, Record};
use super::protocol::Protocol;
use super::state::Node;
use crate::bucket::BackOff;
use crate::counters::Operation;
use crate::status::Branch;
use crate::text::printable;
use crate::{Error, limits};

/// A signature takes the node's time, and is charged to the protocol's bandwidth as this many bytes.
const SIGNATURE_COST: usize = 1024;

pub fn start(node: &Rc<Node>, protocol: &Rc<Protocol>, cell: Result<Cell, Error>) {
    for link in (0..node.links.len()).filter(|&link| protocol.capabilities.links[link]) {
        let (node, protocol) = (node.clone(), protocol.clone());
        spawn_local(async move {
            let send = capsules::send(&node, link, protocol.id(), &protocol.outboxes[link]);
            protocol.while_it_lives(send).await
        });
    }
    let (node, protocol) = (node.clone(), protocol.clone());
    cell.iter().for_each(|cell| Supervisor { node: &node, protocol: &protocol }.greet(cell));
    spawn_local(async move {
        protocol
            .while_it_lives(Supervisor { node: &node, protocol: &protocol }.keep_running(cell))
            .await
    });
}

struct Supervisor<'n> {
    node: &'n Node,
    protocol: &'n Protocol,
}

impl Supervisor<'_> {
    async fn keep_running(&self, mut started: Result<Cell, Error>) {
        let (protocol, mut back_off) = (self.protocol, BackOff::new(limits::RESTART));
        loop {
            let began = Instant::now();
            let failure = match started {
                Ok(mut cell) => {
                    let fault = self.converse(&mut cell).await;
                    protocol.mailbox.take();
                    protocol.control.take();
                    match fault {
                        Some(fault) => Error::Refused(fault.into()),
                        None => cell.failure().await,
                    }
                }
                Err(error) => error,
            };
            let wait = back_off.after(began.elapsed());
            self.node.log.say(format!("{protocol} stopped: {failure}; it restarts in {wait:.1?}"));
            protocol.last_failure.replace(Some(printable(failure.to_string().as_bytes())));
            protocol.emptied.notify_waiters();
            tokio::time::sleep(wait).await;
            protocol.restarts.set(protocol.restarts.get() + 1);
            started = Cell::start(self.node, protocol).await.inspect(|cell| self.greet(cell));
        }
    }

    /// Tells a new cell how things stand.
    fn greet(&self, cell: &Cell) {
        let Self { node, protocol } = self;
        protocol.mailbox.replace(Some(Mailbox::default()));
        protocol.control.replace(Some(cell.control.clone()));
        for (link, state) in node.links.iter().enumerate() {
            if state.is_up() && protocol.capabilities.links[link] {
                protocol.post(Event::LinkUp, Record::about(link as u32, &[]));
            }
        }
        protocol.post(Event::Start, Record::default());
        for (&id, session) in node.sessions.borrow().iter() {
            if session.protocol == protocol.claims.name {
                protocol.post(Event::Opened, Record::about(id, &session.greeting));
            }
        }
    }

    /// Returns what the cell did wrong, or `None` if it has ended by itself.
    async fn converse(&self, cell: &mut Cell) -> Option<&'static str> {
        loop {
            if let Some(mailbox) = &mut *self.protocol.mailbox.borrow_mut() {
                let is_sent =
                    std::iter::from_fn(|| mailbox.next_frame()).all(|frame| cell.send(&frame));
                if !is_sent || mailbox.is_overrun() {
                    return Some("it does not take its events");
                }
            }
            self.protocol.emptied.notify_waiters();
            tokio::select! {
                () = self.protocol.posted.notified() => {}
                frame = cell.receive() => {
                    if self.obey_all(&frame?).is_none() {
                        return Some("it sent a malformed order");
                    }
                    // Or a cell that is never quiet would keep the links waiting.
                    tokio::task::yield_now().await;
                }
            }
        }
    }

    /// Here and below, `None` means that an order is one that the API cannot give.
    fn obey_all(&self, mut frame: &[u8]) -> Option<()> {
        let now = Instant::now();
        while !frame.is_empty() {
            let (order, record) = Record::take(&mut frame)?;
            match order {
                Order::Ready => return None,
                Order::Done => {
                    self.protocol.has_started.set(true);
                    self.protocol.mailbox.borrow_mut().as_mut()?.finish_one()
                }
                Order::Forward => {
                    self.send(Operation::Forward, &[record.peer as usize], record, now)?
                }
                Order::Return => {
                    let source = self.protocol.counters.borrow().source(record.number);
                    match source {
                        Some(link) => self.send(Operation::Return, &[link], record, now)?,
                        None => self.refuse("a capsule to be returned arrived too long ago"),
                    }
                }
                Order::Multicast => {
                    let (links, body) = record.body.split_at_checked(2 * record.peer as usize)?;
                    let links: Vec<usize> = links
                        .as_chunks()
                        .0
                        .iter()
                        .map(|&link| u16::from_be_bytes(link).into())
                        .collect();
                    links.is_sorted_by(|a, b| a < b).then_some(())?;
                    self.send(Operation::Multicast, &links, Record { body, ..record }, now)?;
                }
                Order::Tell => self.tell(record)?,
                Order::Sign => self.sign(record, now)?,
                Order::Branch => self.note_branch(record.body)?,
            }
        }
        Some(())
    }

    fn send(
        &self,
        operation: Operation,
        links: &[usize],
        capsule: Record,
        now: Instant,
    ) -> Option<()> {
        let Self { node, protocol } = self;
        let kind = capsule.kind.into();
        let is_allowed = capsule.body.len() <= limits::MESSAGE_BYTES
            && protocol.counters.borrow().has_type(kind)
            && links.iter().all(|&link| protocol.capabilities.links.get(link) == Some(&true));
        is_allowed.then_some(())?;
        if !self.has_bandwidth(now) {
            return Some(());
        }
        let paid = protocol.counters.borrow_mut().pay((kind, operation), capsule.number, now);
        let header = match paid {
            Ok(wave) => capsules::header(capsule.kind, wave),
            Err((kind, counter)) => {
                let class = &protocol.manifest.capsules().nth(kind)?.class.0;
                self.refuse(&format!("the {} counter of {class} is at zero", counter.name()));
                return Some(());
            }
        };
        let size = header.len() + capsule.body.len();
        for &link in links {
            let name = &node.config.neighbours[link].name;
            if !node.links[link].is_up() {
                self.refuse(&format!("the link to {name} is down"));
            } else if !protocol.outboxes[link].put(&[&header, capsule.body]) {
                self.refuse(&format!("the queue to {name} is full"));
            } else {
                protocol.outflow.borrow_mut().owe(size as f64, now);
                let mut usage = protocol.usage.borrow_mut();
                usage.capsules_out += 1;
                usage.bytes_out += size as u64;
            }
        }
        Some(())
    }

    fn tell(&self, Record { peer, body, .. }: Record) -> Option<()> {
        (body.len() <= limits::MESSAGE_BYTES).then_some(())?;
        // The session may have closed a moment ago.
        let sessions = self.node.sessions.borrow();
        let own =
            sessions.get(&peer).filter(|session| session.protocol == self.protocol.claims.name);
        if own.is_some_and(|session| !session.outbox.put(&[body])) {
            self.refuse("the queue to a session is full");
        }
        Some(())
    }

    /// An empty signature tells the cell that there will be none.
    fn sign(&self, request: Record, now: Instant) -> Option<()> {
        let (_, key) = self.protocol.capabilities.keys.get(usize::from(request.kind))?;
        let mut signature = Vec::new();
        if self.has_bandwidth(now) {
            self.protocol
                .outflow
                .borrow_mut()
                .owe((SIGNATURE_COST + request.body.len()) as f64, now);
            signature = key.sign(request.body);
        }
        self.protocol.post(Event::Signed, Record { body: &signature, ..request });
        Some(())
    }

    fn note_branch(&self, body: &[u8]) -> Option<()> {
        let mut fields = body
            .splitn(3, |&byte| byte == 0)
            .map(|field| printable(&field[..field.len().min(128)]));
        let branch = Branch { id: fields.next()?, parent: fields.next()?, label: fields.next()? };
        if let Some(branches) = &mut *self.protocol.branches.borrow_mut() {
            branches.extend((branches.len() < limits::TREE_NODES).then_some(branch));
        }
        Some(())
    }

    fn has_bandwidth(&self, now: Instant) -> bool {
        let has_some = self.protocol.outflow.borrow_mut().level(now) > 0.0;
        if !has_some {
            self.refuse("its bandwidth is used up");
        }
        has_some
    }

    fn refuse(&self, reason: &str) {
        self.protocol.usage.borrow_mut().refused += 1;
        self.node.log.refuse(self.protocol.claims.name.as_str(), reason);
        if self.protocol.has_room() {
            self.protocol.post(Event::Refused, Record::about(0, reason.as_bytes()));
        }
    }
}
