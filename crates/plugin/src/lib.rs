//! Calls untrusted Java as an object, many times, and offers it a few services in return.
//!
//! Start with [`Runner::plugin`](skep_run::Runner::plugin). The [guide](skep_run::guide) has examples.

mod builder;
mod error;
#[cfg(any(feature = "fuzzing", clippy))]
pub mod fuzz;
pub mod java;
mod services;
mod supervised;
mod value;
mod wire;

use std::time::{Duration, Instant, SystemTime};

use skep_channel::{Channel, Error as Lost};

pub use builder::Builder;
pub use error::{Error, Thrown};
use services::Services;
use skep_run::{Denial, Report};
use supervised::Supervised;
pub use value::{Array, FromValue, Object, Service, Value};
use wire::{CALL, RELEASE, RETURN, THROW, Transport, Wire};

/// The object that a cell starts with, which makes the plugin's.
const OPENER: Object = Object(0);
/// Calls back and forth that are all under way.
const MAX_CALL_DEPTH: usize = 32;
/// How long a cell may take to end once its channel is closed, as for its shutdown hooks.
const GRACE: Duration = Duration::from_secs(1);

/// An object in a cell. Dropping this kills the cell.
pub struct Plugin {
    /// `None` once the cell has ended.
    wire: Option<Wire<Timed>>,
    cell: Supervised,
    services: Services,
    object: Object,
    time_limit: Duration,
    depth: usize,
    timed_out: bool,
}

struct Timed {
    channel: Channel,
    deadline: Option<Instant>,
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
        if self.depth >= MAX_CALL_DEPTH {
            return Err(Error::BadValue(format!("calls nest more than {MAX_CALL_DEPTH} deep")));
        }
        let began = Instant::now();
        if let (0, Some(wire)) = (self.depth, &mut self.wire) {
            wire.transport.deadline = began.checked_add(self.time_limit);
        }
        let request = [object.0.into(), method.into(), Value::List(list(arguments))];
        self.depth += 1;
        let outcome = self.exchange(&request);
        self.depth -= 1;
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
        self.services.add(interface, answer)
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
                .filter(|_| self.depth > 0)
                .or(Instant::now().checked_add(self.time_limit));
            // If the cell is gone, the next call says so.
            let _ = wire.send(RELEASE, &[object.0.into()]);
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

    fn new(
        channel: Channel,
        cell: Supervised,
        services: Services,
        time_limit: Duration,
        size_limit: usize,
    ) -> Self {
        let wire = Some(Wire::new(Timed { channel, deadline: None }, size_limit));
        Self { wire, cell, services, object: OPENER, time_limit, depth: 0, timed_out: false }
    }

    fn open(mut self, request: Value) -> Result<Self, Error> {
        // The first frame says that the JVM is up. No code of the plugin's has run by then.
        let is_up = self.wire().and_then(|wire| wire.transport.receive().map(drop));
        is_up.map_err(|lost| self.end(lost))?;
        self.object = Object(self.call("open", request)?);
        Ok(self)
    }

    /// Sends a call, and answers the plugin's own until its result comes.
    fn exchange(&mut self, request: &[Value]) -> Result<Result<Value, Error>, Lost> {
        let bad = |unfit: wire::Unfit| Ok(Err(Error::BadValue(unfit.to_string())));
        if let Err(unfit) = self.wire()?.send(CALL, request)? {
            return bad(unfit);
        }
        loop {
            match self.wire()?.receive()? {
                (RELEASE, _) => {}
                (CALL, call) => {
                    let answer = call.map_err(Thrown::failure).and_then(|call| self.answer(call));
                    reply(self.wire()?, answer)?;
                }
                (RETURN | THROW, Err(unfit)) => return bad(unfit),
                (RETURN, Ok(mut values)) => return values.pop().map(Ok).ok_or(Lost::Broken),
                (THROW, Ok(values)) => {
                    let thrown = Thrown::from_values(values).ok_or(Lost::Broken)?;
                    return Ok(Err(Error::Thrown(thrown.into())));
                }
                _ => return Err(Lost::Broken),
            }
        }
    }

    fn answer(&mut self, call: Vec<Value>) -> Result<Value, Thrown> {
        let call = Value::List(call).to::<(i64, String, Vec<Value>)>();
        let (number, selector, arguments) =
            call.ok_or_else(|| Thrown::failure(wire::Unfit::Malformed))?;
        let (event, answer) = self.services.find(Service(number), &selector)?;
        self.cell.submit(&event, &arguments).map_err(Thrown::refusal)?;
        answer(self, &selector, Value::List(arguments))
    }

    fn wire(&mut self) -> Result<&mut Wire<Timed>, Lost> {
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

fn reply(wire: &mut Wire<impl Transport>, answer: Result<Value, Thrown>) -> Result<(), Lost> {
    let sent = match answer {
        Ok(value) => wire.send(RETURN, &[value])?,
        Err(thrown) => wire.send(THROW, &thrown.into_values())?,
    };
    sent.or_else(|unfit| {
        wire.send(THROW, &Thrown::failure(unfit).into_values())?.map_err(|_| Lost::Broken)
    })
}

impl Transport for Timed {
    fn send(&mut self, frame: &[u8]) -> Result<(), Lost> {
        self.channel.sender.send(frame, self.deadline)
    }

    fn receive(&mut self) -> Result<&[u8], Lost> {
        // A plugin that never stops talking is never waited for.
        if self.deadline.is_some_and(|deadline| Instant::now() > deadline) {
            return Err(Lost::TimedOut);
        }
        self.channel.receiver.receive(self.deadline)
    }
}
