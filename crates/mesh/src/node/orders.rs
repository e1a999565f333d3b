//! Carries out those of a cell's orders that are allowed and paid for.
//!
//! The cell may run any code, so nothing in an order is taken on trust.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::{Duration, Instant};

use tokio::task::spawn_local;

use super::capsules;
use super::mailbox::{Event, Order, Record};
use super::protocol::{Protocol, Route};
use super::session::Session;
use super::state::Node;
use super::wait::until;
use super::work::{Queue, Request};
use crate::counters::Operation;
use crate::limits;
use crate::status::Branch;
use crate::text::printable;

/// What lasts as long as one cell.
pub struct Orders<'n> {
    node: &'n Rc<Node>,
    protocol: &'n Rc<Protocol>,
    pub work: Queue,
    /// The sessions whose outboxes the latest frame has filled.
    pub behind: RefCell<Vec<Rc<Session>>>,
    pub has_finished: Cell<bool>,
}

/// A signature takes the node's time, and is charged to the protocol's bandwidth as this many bytes.
const SIGNATURE_COST: usize = 1024;

impl<'n> Orders<'n> {
    pub fn new(node: &'n Rc<Node>, protocol: &'n Rc<Protocol>) -> Self {
        let (work, behind, has_finished) = Default::default();
        Self { node, protocol, work, behind, has_finished }
    }

    /// Here and below, `None` means that an order is one that the API cannot give.
    pub fn obey_all(&self, mut frame: &[u8]) -> Option<()> {
        let now = Instant::now();
        while !frame.is_empty() && !self.has_finished.get() {
            let (order, record) = Record::take(&mut frame)?;
            match order {
                Order::Ready | Order::Failing => return None,
                Order::Started => self.protocol.has_started.set(true),
                Order::Done => self.protocol.mailbox.borrow_mut().as_mut()?.finish_one(),
                Order::End => self.has_finished.set(true),
                Order::Fact | Order::Run => {
                    let text = String::from_utf8_lossy(record.body).into();
                    let request = match order {
                        Order::Fact => Request::Fact(text),
                        _ => Request::Run(text, Duration::from_millis(record.peer.max(1).into())),
                    };
                    self.work.add(self.protocol, record.number, request);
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
        let (protocol, routes, kind) =
            (self.protocol, self.protocol.routes.borrow(), capsule.kind.into());
        let is_allowed = capsule.body.len() <= limits::MESSAGE_BYTES
            && protocol.counters.borrow().has_type(kind)
            && links.iter().all(|link| routes.contains_key(link));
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
        for route in links.iter().map(|link| &routes[link]) {
            let name = &route.link.name;
            // A link that has been removed is down for good.
            if !route.link.is_up() {
                self.refuse(&format!("the link to {name} is down"));
            } else if route.outbox.is_full() {
                self.refuse(&format!("the queue to {name} is full"));
            } else {
                route.outbox.put(&[&header, capsule.body]);
                self.serve(route);
                protocol.outflow.borrow_mut().owe(size as f64, now);
                let mut usage = protocol.usage.borrow_mut();
                usage.capsules_out += 1;
                usage.bytes_out += size as u64;
            }
        }
        Some(())
    }

    /// Sees to it that a task sends what is in the route's outbox.
    fn serve(&self, route: &Rc<Route>) {
        if route.is_served.replace(true) {
            return;
        }
        let (node, protocol, route) = (self.node.clone(), self.protocol.clone(), route.clone());
        spawn_local(async move {
            let send = async {
                until(&node.changed, || node.is_installed(&protocol).then_some(())).await;
                capsules::send(&route.link, protocol.id(), &route.outbox).await;
            };
            protocol.while_it_lives(send).await
        });
    }

    fn tell(&self, Record { peer, body, .. }: Record) -> Option<()> {
        (body.len() <= limits::MESSAGE_BYTES).then_some(())?;
        // The session may have closed a moment ago.
        let sessions = self.node.sessions.borrow();
        let own =
            sessions.get(&peer).filter(|session| session.protocol == self.protocol.claims.name);
        if let Some(session) = own.filter(|_| self.node.is_installed(self.protocol)) {
            if !session.send(body) {
                self.refuse("the queue to a session is full");
            } else if session.is_behind() {
                self.behind.borrow_mut().push(session.clone());
            }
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
