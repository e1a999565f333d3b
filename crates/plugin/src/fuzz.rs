//! Targets of `fuzz/`.

use std::collections::VecDeque;

use skep_channel::Error as Lost;

use super::wire::{Transport, Wire};
use super::{Thrown, Value};

/// What is sent is received.
struct Loop(VecDeque<Vec<u8>>, Vec<u8>);

/// Whatever is received can be sent on, and comes back the same.
pub fn messages<'f>(frames: impl Iterator<Item = &'f [u8]>) {
    let wire = |frames| Wire::new(Loop(frames, Vec::new()), 1 << 20);
    let mut from_plugin = wire(frames.map(Vec::from).collect());
    while let Ok((kind, values)) = from_plugin.receive() {
        let Ok(values) = values else { continue };
        let mut onward = wire(VecDeque::new());
        // A handle changes sides each time that it crosses.
        assert_eq!(onward.send(kind, &values), Ok(Ok(())));
        let Ok((kind, Ok(crossed))) = onward.receive() else { panic!("{values:?} were lost") };
        assert_eq!(onward.send(kind, &crossed), Ok(Ok(())));
        // Compared as text, since NaN is not equal to itself.
        let expected = Ok::<_, Lost>((kind, Ok::<_, ()>(&values)));
        assert_eq!(format!("{:?}", onward.receive()), format!("{expected:?}"));
        Value::List(values.clone()).to::<(i64, String, Vec<Value>)>();
        Thrown::from_values(values);
    }
}

/// The text of an event reaches a host as it was.
pub fn spelling(raw: &[u8]) {
    let skep_gate::Value::Text(spelt) = skep_gate::Value::text(raw) else { unreachable!() };
    assert_eq!(super::java::unspell(&spelt), String::from_utf8_lossy(raw));
    super::java::unspell(raw);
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
