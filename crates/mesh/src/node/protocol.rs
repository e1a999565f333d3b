//! One protocol on one node: all that outlasts its cells.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use skep_run::{Code, Control, Part};
use tokio::sync::Notify;

use super::capabilities::Capabilities;
use super::id::Id;
use super::mailbox::{Event, Mailbox, Record};
use super::neighbour::Link;
use super::outbox::Outbox;
use super::wait::until;
use crate::bucket::Bucket;
use crate::counters::Counters;
use crate::manifest::Manifest;
use crate::status::{Branch, Usage};
use crate::{Claims, Error, Token, limits, package};

pub struct Protocol {
    pub token: Token,
    pub claims: Claims,
    pub manifest: Manifest,
    pub code: Arc<Code>,
    pub capabilities: Capabilities,
    /// A crash does not refill these.
    pub counters: RefCell<Counters>,
    pub inflow: RefCell<Bucket>,
    pub outflow: RefCell<Bucket>,
    /// The seconds that the node may spend on its facts and programs.
    pub work: RefCell<Bucket>,
    /// The links that it has been told of, by their indexes.
    pub routes: RefCell<BTreeMap<usize, Rc<Route>>>,
    /// These two are there while a cell runs.
    pub mailbox: RefCell<Option<Mailbox>>,
    pub control: RefCell<Option<Control>>,
    /// Tells the supervisor that there is mail.
    pub posted: Notify,
    /// Rung when the mailbox may have room or be drained, and when a cell fails.
    pub emptied: Notify,
    pub usage: RefCell<Usage>,
    pub restarts: Cell<u64>,
    pub last_failure: RefCell<Option<String>>,
    /// There while the owner asks for the protocol's tree.
    pub branches: RefCell<Option<Vec<Branch>>>,
    /// Whether a cell has ever got through its `start`.
    pub has_started: Cell<bool>,
    is_draining: Cell<bool>,
    has_ended: Cell<bool>,
    ended: Notify,
}

/// A protocol's way to one neighbour.
pub struct Route {
    pub link: Rc<Link>,
    pub outbox: Outbox,
    /// Whether a task sends from the outbox. There is none until the first capsule.
    pub is_served: Cell<bool>,
}

/// How long anyone waits for a cell to handle what it was given.
const DRAIN_TIME: Duration = Duration::from_secs(10);

impl Protocol {
    pub fn new(
        token: Token,
        claims: Claims,
        manifest: Manifest,
        jar: Vec<u8>,
        capabilities: Capabilities,
    ) -> Self {
        let bandwidth = Bucket::per_second(capabilities.limits.bandwidth as f64);
        let (burst, share) =
            (limits::CPU_BURST.as_secs_f64(), capabilities.limits.cpu as f64 / 100.0);
        Self {
            counters: Counters::new(manifest.capsules(), &capabilities.limits).into(),
            inflow: bandwidth.clone().into(),
            outflow: bandwidth.into(),
            work: Bucket::new(burst, burst, share).into(),
            routes: RefCell::default(),
            code: package::code(claims.name.as_str(), jar),
            token,
            claims,
            manifest,
            capabilities,
            mailbox: RefCell::default(),
            control: RefCell::default(),
            posted: Notify::new(),
            emptied: Notify::new(),
            usage: RefCell::default(),
            restarts: Cell::default(),
            last_failure: RefCell::default(),
            branches: RefCell::default(),
            has_started: Cell::default(),
            is_draining: Cell::default(),
            has_ended: Cell::default(),
            ended: Notify::new(),
        }
    }

    pub fn id(&self) -> Id {
        Id::of(&self.claims)
    }

    pub fn jar(&self) -> &[u8] {
        match &self.code.parts[..] {
            [Part::Jar { bytes, .. }] => bytes,
            _ => unreachable!("a protocol is one jar"),
        }
    }

    /// Without a cell the event is dropped: the next cell is told how things stand when it starts.
    pub fn post(&self, event: Event, record: Record) {
        if let Some(mailbox) = &mut *self.mailbox.borrow_mut() {
            mailbox.put(event, record);
            self.posted.notify_one();
        }
    }

    /// Tells the cell of a link that it may use.
    pub fn introduce(&self, link: &Rc<Link>) {
        let (outbox, is_served) = Default::default();
        let route = || Rc::new(Route { link: link.clone(), outbox, is_served });
        self.routes.borrow_mut().entry(link.index).or_insert_with(route);
        let text = format!("{} {}", link.key.id(), link.name);
        self.post(Event::Neighbour, Record::about(link.index as u32, text.as_bytes()));
        if link.is_up() {
            self.post(Event::LinkUp, Record::about(link.index as u32, &[]));
        }
    }

    pub fn has_room(&self) -> bool {
        !self.is_draining.get() && self.mailbox.borrow().as_ref().is_some_and(Mailbox::has_room)
    }

    /// Capsules and messages wait for this, and so hold up their senders.
    pub async fn room(&self) {
        until(&self.emptied, || self.has_room().then_some(())).await;
    }

    /// Takes no more capsules or messages, and waits until those that it took are handled.
    pub async fn drain(&self) {
        self.is_draining.set(true);
        let drained =
            || self.mailbox.borrow().as_ref().is_none_or(Mailbox::is_drained).then_some(());
        let _ = tokio::time::timeout(DRAIN_TIME, until(&self.emptied, drained)).await;
    }

    /// Waits for the protocol's `start`, but not for one that is slow.
    pub async fn started(&self) -> Result<(), Error> {
        let outcome = || match self.has_started.get() {
            true => Some(Ok(())),
            false => self.last_failure.borrow().as_ref().map(|failure| {
                Error::refused(format!("{self} is installed, but does not start: {failure}"))
            }),
        };
        tokio::time::timeout(DRAIN_TIME, until(&self.emptied, outcome)).await.unwrap_or(Ok(()))
    }

    /// Waits until the first cell is through its `start` and still runs, or says why it is not.
    pub async fn passed_trial(&self) -> Result<(), String> {
        let outcome = || match self.last_failure.borrow().clone() {
            Some(failure) => Some(Err(failure)),
            None => self.has_started.get().then_some(Ok(())),
        };
        let in_time = tokio::time::timeout(limits::START_TIME, until(&self.emptied, outcome)).await;
        in_time.unwrap_or_else(|_| Err("its start does not return".into()))
    }

    pub fn resume(&self) {
        self.is_draining.set(false);
        self.emptied.notify_waiters();
    }

    /// Stops every task of the protocol's, which frees all that it has. Returns false if it had ended.
    pub fn end(&self) -> bool {
        self.mailbox.take();
        self.ended.notify_waiters();
        !self.has_ended.replace(true)
    }

    /// Returns `None` if the protocol ends first.
    pub async fn while_it_lives<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            () = until(&self.ended, || self.has_ended.get().then_some(())) => None,
            result = work => Some(result),
        }
    }
}

impl Display for Protocol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} ({})", self.claims.name, self.claims.version, self.claims.code.short())
    }
}
