//! Messages as frames. `Format.java` in the host API describes the format.

use skep_channel::Error as Lost;

use crate::value::{Array, Element, Object, Service, Value};

pub const FRAME_BYTES: usize = 32 << 10;

pub const CALL: u8 = 0;
pub const RETURN: u8 = 1;
pub const THROW: u8 = 2;
pub const RELEASE: u8 = 3;

const MORE: u8 = 0;
const LAST: u8 = 1;
const ABANDONED: u8 = 2;

const NULL: u8 = 0;
const FALSE: u8 = 1;
const TRUE: u8 = 2;
const INT: u8 = 3;
const FLOAT: u8 = 4;
const TEXT: u8 = 5;
const LIST: u8 = 6;
const MAP: u8 = 7;
const SENDERS_HANDLE: u8 = 8;
const RECEIVERS_HANDLE: u8 = 9;
const ARRAY: u8 = 10;
const SHORT_TEXT: u8 = 17;
const TYPED: u8 = 18;

/// What each value adds to the size of a message besides its elements, as in a heap.
const VALUE_BYTES: usize = 32;
const MAX_DEPTH: usize = 100;

/// Carries frames of at most [`FRAME_BYTES`].
pub trait Transport {
    fn send(&mut self, frame: &[u8]) -> Result<(), Lost>;
    fn receive(&mut self) -> Result<&[u8], Lost>;
}

/// Why some values cannot cross. Later calls still work.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum BadValue {
    #[error("the values are over the size limit")]
    TooLarge,
    #[error("the values nest more than {MAX_DEPTH} deep")]
    TooDeep,
    #[error("the message is malformed")]
    Malformed,
}

#[derive(Debug, PartialEq)]
pub struct Message {
    pub kind: u8,
    /// Of the call that this is, or answers; or the handle that it releases.
    pub id: i64,
    pub values: Result<Vec<Value>, BadValue>,
}

pub struct Wire<T> {
    pub transport: T,
    size_limit: usize,
    buffer: Vec<u8>,
}

/// What is left of one message's size.
struct Budget(usize);

impl<T: Transport> Wire<T> {
    pub fn new(transport: T, size_limit: usize) -> Self {
        Self { transport, size_limit, buffer: Vec::new() }
    }

    /// Sends nothing if the values cannot cross.
    pub fn send(
        &mut self,
        kind: u8,
        id: i64,
        values: &[Value],
    ) -> Result<Result<(), BadValue>, Lost> {
        let mut budget = Budget(self.size_limit);
        if let Err(bad) = values.iter().try_for_each(|value| budget.measure(value, 0)) {
            return Ok(Err(bad));
        }
        self.buffer.clear();
        self.buffer.extend([MORE, kind]);
        self.buffer.extend(id.to_le_bytes());
        values.iter().try_for_each(|value| self.write(value))?;
        self.buffer[0] = LAST;
        self.transport.send(&self.buffer).map(Ok)
    }

    /// The next message that its sender finished.
    pub fn receive(&mut self) -> Result<Message, Lost> {
        self.buffer.clear();
        let mut is_too_large = false;
        loop {
            let (&sequel, bytes) = self.transport.receive()?.split_first().ok_or(Lost::Broken)?;
            // No value takes more room in a frame than it counts for.
            is_too_large |= self.buffer.len() > self.size_limit;
            self.buffer.extend_from_slice(if is_too_large { &[] } else { bytes });
            match sequel {
                MORE => {}
                LAST => break,
                ABANDONED => (self.buffer, is_too_large) = (Vec::new(), false),
                _ => return Err(Lost::Broken),
            }
        }
        let (&kind, rest) = self.buffer.split_first().ok_or(Lost::Broken)?;
        let (&id, rest) = rest.split_first_chunk().ok_or(Lost::Broken)?;
        let values =
            if is_too_large { Err(BadValue::TooLarge) } else { decode(rest, self.size_limit) };
        Ok(Message { kind, id: i64::from_le_bytes(id), values })
    }

    fn write(&mut self, value: &Value) -> Result<(), Lost> {
        let count = |count: usize| (count as u32).to_le_bytes();
        match value {
            Value::Null => self.head(NULL, &[]),
            Value::Bool(is_true) => self.head(if *is_true { TRUE } else { FALSE }, &[]),
            Value::Int(number) => self.head(INT, &number.to_le_bytes()),
            Value::Float(number) => self.head(FLOAT, &number.to_le_bytes()),
            Value::Service(service) => self.head(SENDERS_HANDLE, &service.0.to_le_bytes()),
            Value::Object(object) => self.head(RECEIVERS_HANDLE, &object.0.to_le_bytes()),
            Value::Text(text) => {
                let units = Vec::from_iter(text.encode_utf16().map(u16::to_le_bytes));
                self.head(TEXT, &count(units.len()))?;
                self.elements(units.as_flattened(), Element::Char)
            }
            Value::Array(Array { element, bytes }) => {
                self.head(ARRAY + *element as u8, &count(bytes.len() / element.size()))?;
                self.elements(bytes, *element)
            }
            Value::List(items) => {
                self.head(LIST, &count(items.len()))?;
                items.iter().try_for_each(|item| self.write(item))
            }
            Value::Map(entries) => {
                self.head(MAP, &count(entries.len()))?;
                entries
                    .iter()
                    .flat_map(|(key, value)| [key, value])
                    .try_for_each(|part| self.write(part))
            }
        }
    }

    fn head(&mut self, tag: u8, number: &[u8]) -> Result<(), Lost> {
        self.room(1 + number.len())?;
        self.buffer.push(tag);
        self.buffer.extend_from_slice(number);
        Ok(())
    }

    fn elements(&mut self, mut bytes: &[u8], element: Element) -> Result<(), Lost> {
        while !bytes.is_empty() {
            let room = self.room(element.size())?;
            let (now, later) = bytes.split_at(bytes.len().min(room - room % element.size()));
            self.buffer.extend_from_slice(now);
            bytes = later;
        }
        Ok(())
    }

    /// Makes room for at least so many bytes, and returns how much there is.
    fn room(&mut self, bytes: usize) -> Result<usize, Lost> {
        if self.buffer.len() + bytes > FRAME_BYTES {
            self.transport.send(&self.buffer)?;
            self.buffer.truncate(1);
        }
        Ok(FRAME_BYTES - self.buffer.len())
    }
}

impl Budget {
    fn spend(&mut self, bytes: usize) -> Result<(), BadValue> {
        self.0 = self.0.checked_sub(bytes).ok_or(BadValue::TooLarge)?;
        Ok(())
    }

    fn enter(&mut self, depth: usize) -> Result<(), BadValue> {
        if depth > MAX_DEPTH { Err(BadValue::TooDeep) } else { self.spend(VALUE_BYTES) }
    }

    fn measure(&mut self, value: &Value, depth: usize) -> Result<(), BadValue> {
        self.enter(depth)?;
        match value {
            Value::Text(text) => self.spend(2 * text.encode_utf16().count()),
            Value::Array(array) => self.spend(array.bytes.len()),
            Value::List(items) => items.iter().try_for_each(|item| self.measure(item, depth + 1)),
            Value::Map(entries) => {
                let mut parts = entries.iter().flat_map(|(key, value)| [key, value]);
                parts.try_for_each(|part| self.measure(part, depth + 1))
            }
            _ => Ok(()),
        }
    }
}

fn decode(rest: &[u8], size_limit: usize) -> Result<Vec<Value>, BadValue> {
    let (mut decoder, mut values) = (Decoder { rest, budget: Budget(size_limit) }, Vec::new());
    while !decoder.rest.is_empty() {
        values.push(decoder.value(0)?);
    }
    Ok(values)
}

struct Decoder<'m> {
    rest: &'m [u8],
    budget: Budget,
}

impl<'m> Decoder<'m> {
    /// A count is only a claim, so no room is set aside for it.
    fn value(&mut self, depth: usize) -> Result<Value, BadValue> {
        self.budget.enter(depth)?;
        let [mut tag] = self.take()?;
        // It says which Java class the value is of.
        while tag == TYPED {
            self.count()?;
            [tag] = self.take()?;
        }
        Ok(match tag {
            NULL => Value::Null,
            FALSE | TRUE => Value::Bool(tag == TRUE),
            INT => Value::Int(i64::from_le_bytes(self.take()?)),
            FLOAT => Value::Float(f64::from_le_bytes(self.take()?)),
            SENDERS_HANDLE => Value::Object(Object(i64::from_le_bytes(self.take()?))),
            RECEIVERS_HANDLE => Value::Service(Service(i64::from_le_bytes(self.take()?))),
            TEXT => {
                let units = self.elements(Element::Char)?.as_chunks().0.iter();
                let chars = char::decode_utf16(units.map(|&unit| u16::from_le_bytes(unit)));
                Value::Text(chars.map(|c| c.unwrap_or(char::REPLACEMENT_CHARACTER)).collect())
            }
            SHORT_TEXT => {
                let length = usize::from(u8::from_le_bytes(self.take()?));
                self.budget.spend(2 * length)?;
                let bytes = self.rest.split_off(..length).ok_or(BadValue::Malformed)?;
                Value::Text(bytes.iter().copied().map(char::from).collect())
            }
            LIST => {
                let items = (0..self.count()?).map(|_| self.value(depth + 1));
                Value::List(items.collect::<Result<_, _>>()?)
            }
            MAP => {
                let entries = (0..self.count()?)
                    .map(|_| Ok((self.value(depth + 1)?, self.value(depth + 1)?)));
                Value::Map(entries.collect::<Result<_, _>>()?)
            }
            ARRAY.. => {
                let element =
                    *Element::ALL.get(usize::from(tag - ARRAY)).ok_or(BadValue::Malformed)?;
                Value::Array(Array { element, bytes: self.elements(element)?.to_vec() })
            }
        })
    }

    fn elements(&mut self, element: Element) -> Result<&'m [u8], BadValue> {
        let length = self.count()?.saturating_mul(element.size());
        self.budget.spend(length)?;
        self.rest.split_off(..length).ok_or(BadValue::Malformed)
    }

    fn count(&mut self) -> Result<usize, BadValue> {
        Ok(u32::from_le_bytes(self.take()?) as usize)
    }

    fn take<const N: usize>(&mut self) -> Result<[u8; N], BadValue> {
        let (&bytes, rest) = self.rest.split_first_chunk().ok_or(BadValue::Malformed)?;
        self.rest = rest;
        Ok(bytes)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::VecDeque;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[derive(Default)]
    struct Loop(VecDeque<Vec<u8>>, Vec<u8>);

    impl Transport for Loop {
        fn send(&mut self, frame: &[u8]) -> Result<(), Lost> {
            assert!(frame.len() <= FRAME_BYTES);
            self.0.push_back(frame.into());
            Ok(())
        }

        fn receive(&mut self) -> Result<&[u8], Lost> {
            self.1 = self.0.pop_front().ok_or(Lost::Closed)?;
            Ok(&self.1)
        }
    }

    fn answer(values: Result<Vec<Value>, BadValue>) -> Message {
        Message { kind: RETURN, id: 7, values }
    }

    fn values() -> impl Strategy<Value = Value> {
        let leaf = prop_oneof![
            any::<Option<bool>>().prop_map(Value::from),
            any::<i64>().prop_map(Value::from),
            any::<i64>().prop_map(|number| Value::Float(number as f64)),
            any::<String>().prop_map(Value::from),
            (0..9000usize).prop_map(|length| vec![0.5; length].as_slice().into()),
        ];
        leaf.prop_recursive(4, 24, 4, |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..4).prop_map(Value::List),
                prop::collection::vec((inner.clone(), inner), 0..3).prop_map(Value::Map),
            ]
        })
    }

    #[test]
    fn a_message_past_a_limit_is_refused_and_the_next_is_heard() {
        let deep = |depth| (0..depth).fold(Value::Null, |inner, _| Value::List(vec![inner]));
        let mut wire = Wire::new(Loop::default(), usize::MAX);
        assert_eq!(wire.send(RETURN, 7, &[deep(101)]), Ok(Err(BadValue::TooDeep)));
        wire.transport.0.push_back(
            [&[LAST, RETURN], &7i64.to_le_bytes()[..], &*[LIST, 1, 0, 0, 0].repeat(5000)].concat(),
        );
        for value in [vec![0u8; 1 << 20].as_slice().into(), vec![(); 400].into(), deep(100)] {
            assert_eq!(wire.send(RETURN, 7, &[value]), Ok(Ok(())));
        }
        wire.size_limit = 10_000;
        for bad in [BadValue::TooDeep, BadValue::TooLarge, BadValue::TooLarge] {
            assert_eq!(wire.receive(), Ok(answer(Err(bad))));
        }
        assert!(wire.buffer.capacity() < 1 << 18);
        assert_eq!(wire.receive(), Ok(answer(Ok(vec![deep(100)]))));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(8), cases: 1000, ..Default::default() })]

        #[test]
        fn a_value_comes_back_as_it_was_sent(value in values()) {
            let (mut wire, sent) = (Wire::new(Loop::default(), usize::MAX), vec![value]);
            wire.send(RETURN, 7, &sent).unwrap().unwrap();
            prop_assert_eq!(wire.receive(), Ok(answer(Ok(sent))));
        }

        #[test]
        fn a_damaged_message_gives_an_error_or_values_within_the_limits(
            value in values(),
            damage in prop::collection::vec((0..64usize, prop_oneof![0..22u8, any::<u8>()]), 1..4),
        ) {
            let mut wire = Wire::new(Loop::default(), usize::MAX);
            wire.send(RETURN, 7, &[value]).unwrap().unwrap();
            let first = &mut wire.transport.0[0];
            let length = first.len();
            damage.into_iter().for_each(|(at, byte)| first[at % length] = byte);
            wire.size_limit = 50_000;
            if let Ok(Message { values: Ok(values), .. }) = wire.receive() {
                let mut budget = Budget(wire.size_limit);
                prop_assert!(values.iter().all(|value| budget.measure(value, 0).is_ok()));
            }
        }
    }
}
