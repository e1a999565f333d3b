//! Calls from this process to a Java host. `Listener.java` declares them.

use std::io::{self, Write};
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex, PoisonError};

use skep_gate::{self as gate, Event};

use super::socket::Socket;
use crate::value::Value;
use crate::wire::{CALL, Message, RETURN, Wire};

/// The host's object that takes the plugin's output, and has the veto.
#[derive(Clone)]
pub struct Listener(Arc<Mutex<Wire<Socket>>>);

impl Listener {
    pub fn new(stream: UnixStream) -> Self {
        Self(Arc::new(Mutex::new(Socket::wire(stream))))
    }

    /// Writers for the plugin's output and for its errors.
    pub fn streams(&self) -> [Box<dyn Write + Send>; 2] {
        ["output", "errors"].map(|method| Box::new(Stream(self.clone(), method)) as _)
    }

    fn call(&self, method: &str, arguments: Value) -> Option<Value> {
        let mut wire = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        send(&mut wire, method, arguments)?;
        let Message { kind: RETURN, values: Ok(mut values), .. } = wire.receive().ok()? else {
            return None;
        };
        values.pop()
    }

    /// A veto that throws, or cannot be reached, refuses.
    pub fn vetoes(&self, event: &Event) -> bool {
        let arguments = event.args.iter().map(|argument| match argument {
            gate::Value::Int(number) => Value::Int(*number),
            gate::Value::Float(number) => Value::Float(*number),
            gate::Value::Text(escaped) => Value::Text(unescape(escaped)),
            other => Value::Text(other.to_string()),
        });
        let event = (&*event.name, Vec::from_iter(arguments), event.source.name());
        self.call("vetoes", event.into()) != Some(Value::Bool(false))
    }
}

/// Undoes [`gate::Value::text`], so that a veto can compare a path with one of its own.
pub fn unescape(mut escaped: &[u8]) -> String {
    let mut raw = Vec::new();
    loop {
        let (byte, rest) = match escaped {
            [b'\\', b'x', high, low, rest @ ..] => {
                let digit = |digit: &u8| char::from(*digit).to_digit(16).unwrap_or(0) as u8;
                (digit(high) << 4 | digit(low), rest)
            }
            [b'\\', byte, rest @ ..] | [byte, rest @ ..] => (*byte, rest),
            [] => return String::from_utf8_lossy(&raw).into_owned(),
        };
        raw.push(byte);
        escaped = rest;
    }
}

/// Calls are made one at a time, and to one object, so their id and handle never change.
fn send(wire: &mut Wire<Socket>, method: &str, arguments: Value) -> Option<()> {
    wire.send(CALL, 1, &[0.into(), 0.into(), method.into(), arguments]).ok()?.ok()
}

/// Passes bytes to one of the listener's methods.
struct Stream(Listener, &'static str);

impl Drop for Stream {
    /// The streams are dropped when the job has ended. The host may not be listening by then, so
    /// this does not wait for it.
    fn drop(&mut self) {
        if let ("output", Ok(mut wire)) = (self.1, self.0.0.try_lock()) {
            send(&mut wire, "ended", Value::List(Vec::new()));
        }
    }
}

impl Write for Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0
            .call(self.1, (bytes,).into())
            .map(|_| bytes.len())
            .ok_or(io::ErrorKind::BrokenPipe.into())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
