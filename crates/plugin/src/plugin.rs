//! An open plugin, as a host in Rust has it.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use skep_channel::{Channel, Error as Lost};
use skep_run::{Denial, Report};

use crate::error::{Error, Thrown, reply};
use crate::services::Services;
use crate::supervised::{self, Supervised};
use crate::value::{FromValue, Object, Service, Value};
use crate::wire::{BadValue, CALL, Message, RELEASE, RETURN, THROW, Transport, Wire};

/// The object that a cell starts with, which makes the plugin's.
const OPENER: Object = Object(0);
/// Calls back and forth that are all under way.
const MAX_CALL_DEPTH: usize = 32;
/// How long a cell may take to end once its channel is closed, as for its shutdown hooks.
const GRACE: Duration = Duration::from_secs(1);

pub type Answer = Arc<dyn Fn(&mut Plugin, &str, Value) -> Result<Value, Thrown> + Send + Sync>;

/// An object in a cell. Dropping this kills the cell.
pub struct Plugin {
    /// `None` once the cell has ended.
    wire: Option<Wire<TimedChannel>>,
    cell: Supervised,
    services: Services<Answer>,
    object: Object,
    time_limit: Duration,
    /// This side's calls that are under way, innermost last. The plugin's threads may answer them
    /// in any order, so each has room for its answer.
    calls: Vec<(i64, Option<Message>)>,
    last_id: i64,
    /// The id of the plugin's call that is being answered, or 0.
    serving: i64,
    timed_out: bool,
}

struct TimedChannel {
    channel: Channel,
    deadline: Option<Instant>,
    /// A frame that has been waited for, and not yet taken.
    waiting: Option<Vec<u8>>,
    taken: Vec<u8>,
}

impl Plugin {
    /// Calls a method of the plugin's object. `arguments` is a tuple, or `()`. If the name is
    /// overloaded, add the parameters, as in `add(int,java.lang.String)`.
    pub fn call<R: FromValue>(
        &mut self,
        method: &str,
        arguments: impl Into<Value>,
    ) -> Result<R, Error> {
        self.call_on(self.object, method, arguments)
    }

    /// Calls a method of an object that the plugin has passed or returned.
    pub fn call_on<R: FromValue>(
        &mut self,
        object: Object,
        method: &str,
        arguments: impl Into<Value>,
    ) -> Result<R, Error> {
        if self.calls.len() >= MAX_CALL_DEPTH {
            return Err(Error::BadValue(format!("calls nest more than {MAX_CALL_DEPTH} deep")));
        }
        let began = Instant::now();
        if let (0, Some(wire)) = (self.calls.len(), &mut self.wire) {
            wire.transport.deadline = began.checked_add(self.time_limit);
        }
        let request =
            [self.serving.into(), object.0.into(), method.into(), Value::List(list(arguments))];
        self.last_id += 1;
        self.calls.push((self.last_id, None));
        let outcome = self.exchange(self.last_id, &request);
        self.calls.pop();
        match outcome.map_err(|lost| self.end(lost))? {
            Ok(value) => value.to().ok_or_else(|| {
                Error::BadValue(format!(
                    "the result of {method} is not a {}",
                    std::any::type_name::<R>()
                ))
            }),
            Err(Error::Thrown(thrown)) => {
                let denials = self.cell.denials_since(SystemTime::now() - began.elapsed());
                Err(if denials.is_empty() {
                    Error::Thrown(thrown)
                } else {
                    Error::Denied(denials, thrown)
                })
            }
            Err(other) => Err(other),
        }
    }

    /// Makes a service, to be passed where the plugin expects `interface`. Each call is an event at
    /// the gate first. `answer` gets the method's name and the list of its arguments, both of which
    /// the plugin chose.
    pub fn offer(
        &mut self,
        interface: &str,
        answer: impl Fn(&mut Plugin, &str, Value) -> Result<Value, Thrown> + Send + Sync + 'static,
    ) -> Service {
        self.services.add(interface, Arc::new(answer))
    }

    /// Waits up to `patience` for one of the plugin's own threads to call a service, and answers it.
    /// Returns whether one did. Otherwise such a call is answered during the host's next call.
    pub fn serve(&mut self, patience: Duration) -> Result<bool, Error> {
        self.serve_one(Instant::now().checked_add(patience)).map_err(|lost| self.end(lost))
    }

    /// From now on, the plugin gets a `SecurityException` if it calls this service.
    pub fn revoke(&mut self, service: Service) {
        self.services.remove(service);
    }

    /// Lets the plugin forget one of its objects.
    pub fn release(&mut self, object: Object) {
        if let Some(wire) = self.wire.as_mut().filter(|_| object != self.object) {
            wire.transport.deadline = wire
                .transport
                .deadline
                .filter(|_| !self.calls.is_empty())
                .or(Instant::now().checked_add(self.time_limit));
            // If the cell is gone, the next call says so.
            let _ = wire.send(RELEASE, object.0, &[i64::MAX.into()]);
        }
    }

    /// Puts an event of the host's own before the rules. Act on it only if this succeeds.
    pub fn emit(&mut self, name: &str, arguments: impl Into<Value>) -> Result<(), Error> {
        supervised::check_event_name(name)?;
        self.cell.submit(name, &list(arguments)).map_err(Error::Refused)
    }

    /// All that the plugin has been refused, whether or not it threw.
    pub fn denials(&self) -> Vec<Denial> {
        self.cell.denials()
    }

    /// For the calls from now on.
    pub fn set_time_limit(&mut self, time_limit: Duration) {
        self.time_limit = time_limit;
    }

    /// Ends the cell, after its shutdown hooks or a second.
    pub fn close(mut self) -> Report {
        self.wire = None;
        self.cell.finish(GRACE).clone()
    }

    pub(crate) fn new(
        channel: Channel,
        cell: Supervised,
        services: Services<Answer>,
        time_limit: Duration,
        size_limit: usize,
    ) -> Self {
        let transport = TimedChannel { channel, deadline: None, waiting: None, taken: Vec::new() };
        let (wire, calls) = (Some(Wire::new(transport, size_limit)), Vec::new());
        Self {
            wire,
            cell,
            services,
            object: OPENER,
            time_limit,
            calls,
            last_id: 0,
            serving: 0,
            timed_out: false,
        }
    }

    pub(crate) fn open(mut self, request: Value) -> Result<Self, Error> {
        // The first frame says that the JVM is up. No code of the plugin's has run by then.
        let is_up = self.wire().and_then(|wire| wire.transport.receive().map(drop));
        is_up.map_err(|lost| self.end(lost))?;
        self.object = Object(self.call("open", request)?);
        Ok(self)
    }

    /// Sends a call, and answers the plugin's own until its result comes.
    fn exchange(&mut self, id: i64, request: &[Value]) -> Result<Result<Value, Error>, Lost> {
        let refused = |bad: BadValue| Ok(Err(Error::BadValue(bad.to_string())));
        if let Err(bad) = self.wire()?.send(CALL, id, request)? {
            return refused(bad);
        }
        let answer = loop {
            match self.calls.last_mut().and_then(|(_, answer)| answer.take()) {
                Some(answer) => break answer,
                None => self.receive()?,
            };
        };
        match (answer.kind, answer.values) {
            (_, Err(bad)) => refused(bad),
            (RETURN, Ok(mut values)) => values.pop().map(Ok).ok_or(Lost::Broken),
            (_, Ok(values)) => {
                let thrown = Thrown::from_values(values).ok_or(Lost::Broken)?;
                Ok(Err(Error::Thrown(thrown.into())))
            }
        }
    }

    fn serve_one(&mut self, until: Option<Instant>) -> Result<bool, Lost> {
        let (time_limit, is_outermost) = (self.time_limit, self.calls.is_empty());
        loop {
            let transport = &mut self.wire()?.transport;
            match transport.channel.receiver.receive(until) {
                Err(Lost::TimedOut) => return Ok(false),
                frame => transport.waiting = Some(frame?.into()),
            }
            if is_outermost {
                transport.deadline = Instant::now().checked_add(time_limit);
            }
            let was_call = self.receive()?;
            if was_call || until.is_some_and(|until| Instant::now() > until) {
                return Ok(was_call);
            }
        }
    }

    /// Deals with the next message, and returns whether it was a call.
    fn receive(&mut self) -> Result<bool, Lost> {
        let message = self.wire()?.receive()?;
        match message.kind {
            RELEASE => {}
            RETURN | THROW => match self.calls.iter_mut().find(|(id, _)| *id == message.id) {
                Some((_, answer @ None)) => *answer = Some(message),
                _ => return Err(Lost::Broken),
            },
            CALL => {
                let outer = std::mem::replace(&mut self.serving, message.id);
                let call = message.values.map_err(Thrown::failure);
                let answer = call.and_then(|call| self.answer(call));
                self.serving = outer;
                return reply(self.wire()?, message.id, answer).map(|()| true);
            }
            _ => return Err(Lost::Broken),
        }
        Ok(false)
    }

    fn answer(&mut self, call: Vec<Value>) -> Result<Value, Thrown> {
        let call = Value::List(call).to::<(i64, i64, String, Vec<Value>)>();
        let (_parent, number, selector, arguments) =
            call.ok_or_else(|| Thrown::failure(BadValue::Malformed))?;
        let (event, answer) = self.services.find(Service(number), &selector)?;
        self.cell.submit(&event, &arguments).map_err(Thrown::refusal)?;
        answer(self, &selector, Value::List(arguments))
    }

    fn wire(&mut self) -> Result<&mut Wire<TimedChannel>, Lost> {
        self.wire.as_mut().ok_or(Lost::Closed)
    }

    fn end(&mut self, lost: Lost) -> Error {
        self.timed_out |= lost == Lost::TimedOut;
        let report = self.cell.finish(if lost == Lost::Closed { GRACE } else { Duration::ZERO });
        self.wire = None;
        if self.timed_out {
            Error::TimedOut(self.time_limit)
        } else {
            Error::Ended(report.clone().into())
        }
    }
}

fn list(arguments: impl Into<Value>) -> Vec<Value> {
    match arguments.into() {
        Value::List(arguments) => arguments,
        Value::Null => Vec::new(),
        only => vec![only],
    }
}

impl Transport for TimedChannel {
    fn send(&mut self, frame: &[u8]) -> Result<(), Lost> {
        self.channel.sender.send(frame, self.deadline)
    }

    fn receive(&mut self) -> Result<&[u8], Lost> {
        if let Some(frame) = self.waiting.take() {
            self.taken = frame;
            return Ok(&self.taken);
        }
        // The channel checks the deadline only when it waits, and a plugin may send without pause.
        if self.deadline.is_some_and(|deadline| Instant::now() > deadline) {
            return Err(Lost::TimedOut);
        }
        self.channel.receiver.receive(self.deadline)
    }
}
