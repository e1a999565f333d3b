//! Targets of `fuzz/`.

use std::collections::VecDeque;

use skep_channel::Error as Lost;

use crate::error::Thrown;
use crate::java::listener::unescape;
use crate::value::Value;
use crate::wire::{Message, Transport, Wire};

/// What is sent is received.
struct Loop(VecDeque<Vec<u8>>, Vec<u8>);

/// Whatever is received can be sent on, and comes back the same.
pub fn messages<'f>(frames: impl Iterator<Item = &'f [u8]>) {
    let wire = |frames| Wire::new(Loop(frames, Vec::new()), 1 << 20);
    let mut from_plugin = wire(frames.map(Vec::from).collect());
    while let Ok(Message { kind, id, values }) = from_plugin.receive() {
        let Ok(values) = values else { continue };
        let mut onward = wire(VecDeque::new());
        // A handle changes sides each time that it crosses.
        assert_eq!(onward.send(kind, id, &values), Ok(Ok(())));
        let Ok(Message { values: Ok(crossed), .. }) = onward.receive() else {
            panic!("{values:?} were lost")
        };
        assert_eq!(onward.send(kind, id, &crossed), Ok(Ok(())));
        // Compared as text, since NaN is not equal to itself.
        let expected = Ok::<_, Lost>(Message { kind, id, values: Ok(values.clone()) });
        assert_eq!(format!("{:?}", onward.receive()), format!("{expected:?}"));
        Value::List(values.clone()).to::<(i64, i64, String, Vec<Value>)>();
        Thrown::from_values(values);
    }
}

/// The text of an event reaches a host as it was.
pub fn spelling(raw: &[u8]) {
    let skep_gate::Value::Text(escaped) = skep_gate::Value::text(raw) else { unreachable!() };
    assert_eq!(unescape(&escaped), String::from_utf8_lossy(raw));
    unescape(raw);
}

impl Transport for Loop {
    fn send(&mut self, frame: &[u8]) -> Result<(), Lost> {
        self.0.push_back(frame.into());
        Ok(())
    }

    fn receive(&mut self) -> Result<&[u8], Lost> {
        self.1 = self.0.pop_front().ok_or(Lost::Closed)?;
        Ok(&self.1)
    }
}
