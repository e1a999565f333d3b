//! Fields of a JSON body, read so that no other parser would find another value in them.

use std::fmt;

use serde::de::{Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::data::Value;

/// The longest array that is a list of values, or that a field's name can lead into.
const MOST_ITEMS: usize = 10_000;

#[derive(Clone, Copy)]
pub struct Json<'a>(&'a str);

/// The JSON is ill-formed, or a member is repeated or has a twin in another letter case.
#[derive(Debug, PartialEq, Eq)]
pub struct Unclear;

impl<'a> Json<'a> {
    /// An object is found to be ill-formed only when it is read, which saves a pass over it.
    pub fn parse(body: &'a [u8]) -> Option<Self> {
        let text = std::str::from_utf8(body).ok()?;
        let text = text.strip_prefix('\u{feff}').unwrap_or(text).trim_ascii();
        let is_sound = text.starts_with('{') || Self(text).read::<IgnoredAny>().is_ok();
        is_sound.then_some(Self(text))
    }

    /// The value at a name such as `order.items.0.id`. A number keeps its digits as written.
    pub fn field(self, name: &str) -> Result<Option<Value>, Unclear> {
        let mut at = self;
        for step in name.split('.') {
            let Some(next) = at.child(step)? else { return Ok(None) };
            at = next;
        }
        at.value().map(Some)
    }

    /// Calls `each` with every member, if this is an object, until it returns false.
    pub fn members(self, each: impl FnMut(&str, Json<'a>) -> bool) -> Result<(), Unclear> {
        if !self.0.starts_with('{') {
            return Ok(());
        }
        let mut reader = serde_json::Deserializer::from_str(self.0);
        reader.deserialize_map(Members(each)).and_then(|()| reader.end()).map_err(|_| Unclear)
    }

    fn child(self, step: &str) -> Result<Option<Self>, Unclear> {
        if self.0.starts_with('[') {
            let items = self.items()?;
            return Ok(step.parse().ok().and_then(|index: usize| items.get(index).copied()));
        }
        let mut found = None;
        self.members(|name, value| {
            !is_like(name, step) || (name == step && found.replace(value).is_none())
        })?;
        Ok(found)
    }

    fn items(self) -> Result<Vec<Self>, Unclear> {
        // A unit takes no memory, so counting is safe however long the array is.
        let counted: Vec<IgnoredAny> = self.read()?;
        if counted.len() > MOST_ITEMS {
            return Err(Unclear);
        }
        Ok(self.read::<Vec<&RawValue>>()?.into_iter().map(|item| Self(item.get())).collect())
    }

    fn value(self) -> Result<Value, Unclear> {
        if self.0.starts_with('[') {
            let items = self.items()?.into_iter().map(Self::plain);
            return Ok(items.collect::<Result<Option<_>, _>>()?.map_or(Value::Nested, Value::List));
        }
        let other = if self.0 == "null" { Value::Null } else { Value::Nested };
        Ok(self.plain()?.map_or(other, Value::One))
    }

    /// The text of a string, a number or a Boolean.
    fn plain(self) -> Result<Option<String>, Unclear> {
        match self.0.as_bytes().first() {
            Some(b'"') => self.read().map(Some),
            Some(b'{' | b'[' | b'n') => Ok(None),
            _ => Ok(Some(self.0.to_owned())),
        }
    }

    fn read<T: serde::Deserialize<'a>>(self) -> Result<T, Unclear> {
        serde_json::from_str(self.0).map_err(|_| Unclear)
    }
}

fn is_like(one: &str, other: &str) -> bool {
    let is_plain = |name: &str| name.bytes().all(|byte| (1..0x80).contains(&byte));
    if is_plain(one) && is_plain(other) {
        return one.eq_ignore_ascii_case(other);
    }
    folded(one).eq(folded(other))
}

/// A name without case, as Go and ASP.NET match it, and up to a NUL, as C reads it.
fn folded(name: &str) -> impl Iterator<Item = char> {
    let kept = name.chars().take_while(|&c| c != '\0');
    kept.flat_map(char::to_uppercase).flat_map(char::to_lowercase)
}

struct Members<F>(F);

impl<'a, F: FnMut(&str, Json<'a>) -> bool> Visitor<'a> for Members<F> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut map: A) -> Result<(), A::Error> {
        while let Some((name, value)) = map.next_entry::<String, &RawValue>()? {
            if !(self.0)(&name, Json(value.get())) {
                return Err(serde::de::Error::custom("an unclear member"));
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_field_has_one_value_or_is_unclear() {
        let one = |text: &str| Ok(Some(Value::One(text.to_owned())));
        for (body, expected) in [
            (r#" {"a": {"id": 10000000000000000000001}} "#, one("10000000000000000000001")),
            ("\u{feff}{\"a\": {\"\\u0069d\": \"\\u0031\"}}", one("1")),
            (r#"{"a": {"id": [2, "b"]}}"#, Ok(Some(Value::List(vec!["2".into(), "b".into()])))),
            (r#"{"a": {"id": [[2]]}}"#, Ok(Some(Value::Nested))),
            (r#"{"a": {"id": null}}"#, Ok(Some(Value::Null))),
            (r#"{"a": 1, "id": 2, "b": 1, "b": 2}"#, Ok(None)),
            (r#"{"a": {"id": 1, "id": 2}}"#, Err(Unclear)),
            (r#"{"a": {"id": 1}, "A": {"id": 2}}"#, Err(Unclear)),
            (r#"{"a": {"ıd": 2}}"#, Err(Unclear)),
            (r#"{"a": {"id": "\ud800"}}"#, Err(Unclear)),
        ] {
            assert_eq!(Json::parse(body.as_bytes()).unwrap().field("a.id"), expected, "{body}");
        }
        assert_eq!(Json::parse(b"[{\"id\": 7}]").unwrap().field("0.id"), one("7"));
        assert!(Json::parse(b"[] {}").is_none());
        assert_eq!(Json::parse(b"{} {}").unwrap().field("a"), Err(Unclear));
    }
}
