//! Calls in the guest's code as events.
//!
//! Admission makes each call site ask `skep.guest.Events` first, which sends the event here and
//! waits for the gate's answer. The wait is what orders these events with the kernel's.

mod overlay;

use std::sync::Arc;

use skep_channel::{Channel, End};
use skep_class::admit::{Admitted, Admitter};
use skep_class::rewrite::{self, Rewriter};
use skep_gate::{Event, Gate, Source, SubmitError, Value};
use skep_policy::rule::{Call, Rules, Type};

use crate::{Code, Error};

/// Room for sixteen strings of the length to which the guest's side cuts them.
const LONGEST_FRAME: usize = 4 << 20;

/// The guest's code with its calls announced. `notes` hears of each method that it never calls.
pub(crate) fn rewrite(
    code: &Code,
    admitter: &Admitter,
    admitted: &Admitted,
    rules: &Rules,
    notes: &mut Vec<String>,
) -> Result<Code, Error> {
    let event = |(number, call): (usize, &Call)| {
        let unfit =
            |error| Error::Usage(format!("the method of the event {}: {error}", call.event));
        let method = call.method.parse().map_err(unfit)?;
        Ok(rewrite::Event { name: label(number, call), method, with_receiver: has_receiver(call) })
    };
    let events: Vec<_> = rules.calls.iter().enumerate().map(event).collect::<Result<_, Error>>()?;
    let classes =
        Rewriter::new("skep.guest.Events", "announce", events.clone()).guest(admitter, admitted)?;
    for (event, call) in events.iter().zip(&rules.calls) {
        // Nothing else would give a misspelt method away.
        if !classes
            .iter()
            .any(|class| memchr::memmem::find(&class.bytes, event.name.as_bytes()).is_some())
        {
            notes.push(format!(
                "the guest's code has no call of {:?}, so none will be an event",
                call.method
            ));
        }
    }
    overlay::overlay(code, &classes)
}

/// Answers the guest's events until the returned end is dropped.
pub(crate) fn listen(gate: &Arc<Gate>, rules: &Rules) -> Result<End, Error> {
    let (Channel { mut sender, mut receiver }, end) =
        Channel::pair(LONGEST_FRAME).map_err(Error::doing("make a channel"))?;
    let (gate, calls) = (gate.clone(), rules.calls.clone());
    let mut answer = move || {
        let answer = match gate.submit(&[decode(receiver.receive(None).ok()?, &calls)?]) {
            Ok(()) => String::new(),
            Err(SubmitError::Rule(rule)) => format!("the call would break the rule {rule}"),
            Err(SubmitError::Closed) => return None,
        };
        sender.send(answer.as_bytes(), None).ok()
    };
    // Stopping closes the channel, after which the guest's side refuses every call.
    let thread = std::thread::Builder::new().name("skep-calls".into());
    thread.spawn(move || while answer().is_some() {}).map_err(Error::doing("start a thread"))?;
    Ok(end)
}

fn has_receiver(call: &Call) -> bool {
    call.args.iter().any(|&(place, _)| place == 0)
}

/// What a call site passes to `Events.announce`, such as `skep:3 s0 i2.`: the number of the call,
/// and for each column its type and its place among the values passed.
fn label(number: usize, call: &Call) -> String {
    let column = |&(place, kind): &(u8, Type)| {
        let letter = match kind {
            Type::Int => 'i',
            Type::Float => 'f',
            Type::Text | Type::Regex => 's',
        };
        format!(" {letter}{}", place - u8::from(!has_receiver(call)))
    };
    format!("skep:{number}{}.", call.args.iter().map(column).collect::<String>())
}

/// A frame is the number of the call and then its values. A number takes eight bytes, most
/// significant first, and text follows its length. `None` if the frame is anything else.
fn decode<'a>(mut frame: &'a [u8], calls: &'a [Call]) -> Option<Event<'a>> {
    let number =
        |frame: &mut &[u8]| Some(i64::from_be_bytes(frame.split_off(..8)?.try_into().ok()?));
    let call = calls.get(usize::try_from(number(&mut frame)?).ok()?)?;
    let value = |&(_, kind): &(u8, Type)| {
        let number = number(&mut frame)?;
        Some(match kind {
            Type::Int => Value::Int(number),
            Type::Float => Value::Float(f64::from_bits(number as u64)),
            Type::Text | Type::Regex => {
                Value::text(frame.split_off(..usize::try_from(number).ok()?)?)
            }
        })
    };
    let args = call.args.iter().map(value).collect::<Option<Vec<_>>>()?;
    frame.is_empty().then(|| Event::new(Source::Guest, &call.event, args))
}

/// A target of `fuzz/`.
#[cfg(any(feature = "fuzzing", clippy))]
pub fn fuzz(frame: &[u8]) {
    let call = |args| Call { event: "call".into(), method: String::new(), args };
    let args = [(0, Type::Text), (1, Type::Int), (2, Type::Float), (3, Type::Text)];
    decode(frame, &[call(Vec::new()), call(args[..1].into()), call(args.into())]);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_frame_gives_a_declared_event_of_the_guests_or_nothing() {
        let calls =
            [Call { event: "sms".into(), method: String::new(), args: vec![(1, Type::Text)] }];
        let frame = |call: i64, length: i64| {
            [&call.to_be_bytes()[..], &length.to_be_bytes(), b"1\n"].concat()
        };
        let whole = frame(0, 2);
        assert_eq!(
            decode(&whole, &calls),
            Some(Event::new(Source::Guest, "sms", [Value::text(b"1\n")]))
        );
        assert!((0..whole.len()).all(|length| decode(&whole[..length], &calls).is_none()));
        for (call, length) in [(1, 2), (-1, 2), (0, 1), (0, 3), (0, -1)] {
            assert_eq!(decode(&frame(call, length), &calls), None);
        }
    }
}
