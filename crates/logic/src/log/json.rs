//! JSON Lines: one time point to a line.
//!
//! `{"time": 10, "event": "send", "args": ["example.com", 443]}` holds one event. Labels from the
//! signature may stand in for `args`, and `"events": [{…}, {…}]` holds any number.

use jiff::tz::TimeZone;

use crate::clock::Timestamp;
use crate::dates::{TimeFormat, TimeReader};
use crate::error::excerpt;
use crate::event::header;
use crate::heap::Word;
use crate::input::Input;
use crate::outline::{Json, Outline};
use crate::signature::Column;
use crate::value::{Type, Value, decimal};

pub(super) struct JsonLines {
    outline: Outline,
    times: TimeReader,
}

impl JsonLines {
    pub fn new(zone: TimeZone) -> Self {
        Self { outline: Outline::default(), times: TimeReader::new(TimeFormat::Usual, zone, 0) }
    }

    #[inline]
    pub fn read(&mut self, line: &[u8], input: &mut Input) -> Result<Timestamp, String> {
        point(self.outline.read(line)?, &mut self.times, input)
    }
}

/// The fields that have a meaning of their own. Of several of a name, the last counts.
struct Object<'a> {
    whole: Json<'a>,
    time: Option<Json<'a>>,
    event: Option<Json<'a>>,
    events: Option<Json<'a>>,
    args: Option<Json<'a>>,
}

impl<'a> Object<'a> {
    #[inline(always)]
    fn of(whole: Json<'a>) -> Option<Self> {
        let mut object = Self { whole, time: None, event: None, events: None, args: None };
        for (name, value) in whole.fields()? {
            match name.plain() {
                Some(name) => object.take(name, value),
                None => object.take(&name.text().unwrap_or_default(), value),
            }
        }
        Some(object)
    }

    #[inline(always)]
    fn take(&mut self, name: &[u8], value: Json<'a>) {
        match name {
            b"time" => self.time = Some(value),
            b"event" => self.event = Some(value),
            b"events" => self.events = Some(value),
            b"args" => self.args = Some(value),
            _ => {}
        }
    }

    fn labelled(&self, column: &Column) -> Option<Json<'a>> {
        at_path(self.whole, column.label.as_ref()?.as_bytes())
    }
}

/// The field called `path`, in which a full stop may also lead into a nested object.
fn at_path<'a>(object: Json<'a>, path: &[u8]) -> Option<Json<'a>> {
    let found =
        object.fields()?.filter_map(|(name, value)| match path.strip_prefix(&*name.text()?)? {
            [] => Some(value),
            [b'.', inner @ ..] => at_path(value, inner),
            _ => None,
        });
    found.last()
}

#[inline]
fn point(line: Json, times: &mut TimeReader, input: &mut Input) -> Result<Timestamp, String> {
    const NO_LIST: &str = "\"events\" must be a list of objects";
    let no_object = || format!("expected an object, found {}", excerpt(line.written()));
    let object = Object::of(line).ok_or_else(no_object)?;
    let time = object.time.ok_or("this line has no \"time\"")?;
    let time =
        time.plain().map_or_else(|| Timestamp::parse(time.written()), |text| times.read(text))?;
    match (object.events, object.event) {
        (Some(_), Some(_)) => return Err("give \"event\" or \"events\", not both".into()),
        (Some(list), None) => {
            for item in list.list().ok_or(NO_LIST)? {
                event(&Object::of(item).ok_or(NO_LIST)?, input)?;
            }
        }
        (None, _) => event(&object, input)?,
    }
    Ok(time)
}

#[inline(always)]
fn event(object: &Object, input: &mut Input) -> Result<(), String> {
    let name = object.event.ok_or("expected \"event\" or \"events\"")?;
    let predicate = input.event(&name.text().ok_or("\"event\" must be a string")?)?;
    let start = input.words.len();
    let read = arguments(object, predicate, input);
    if read.is_err() || !input.wanted[predicate] {
        input.words.truncate(start);
    }
    read
}

#[inline(always)]
fn arguments(object: &Object, predicate: usize, input: &mut Input) -> Result<(), String> {
    let declared = &input.signature.predicates()[predicate];
    let list = object.args.map(|args| args.list().ok_or("\"args\" must be a list"));
    let mut list = list.transpose()?;
    if let Some(count) = list.clone().map(Iterator::count).filter(|&n| n != declared.columns.len())
    {
        return Err(declared.arity(count));
    }
    input.words.push(header(predicate, declared.columns.len()));
    for column in &declared.columns {
        let arg = list.as_mut().map_or_else(|| object.labelled(column), Iterator::next);
        let arg =
            arg.ok_or_else(|| format!("{declared} needs \"args\", or a field for each label; a label such as src.ip leads into an object"))?;
        if column.kind == Type::Int
            && let Some(number) = decimal(arg.written())
        {
            input.words.push(Word::natural(number));
            continue;
        }
        let value = value(column.kind, arg);
        let value = value.ok_or_else(|| declared.mismatch(column.kind, arg.written()))?;
        if input.wanted[predicate] {
            input.words.push(input.heap.word(&value));
        }
    }
    Ok(())
}

fn value(kind: Type, json: Json<'_>) -> Option<Value<'_>> {
    match (kind, json.plain()) {
        (Type::Int | Type::Float, _) => Value::parse(kind, json.written()),
        (Type::Regex, _) => json.text().map(Value::Regex),
        (Type::Text, Some(plain)) => Some(Value::Text(plain.into())),
        (Type::Text, None) => Some(Value::text(&json.text()?).into_owned()),
    }
}
