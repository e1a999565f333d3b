//! A mapping as a policy file writes it, under `[[log]]`.

use std::collections::BTreeMap;
use std::fmt;

use serde::Deserialize;
use serde::de::{self, Deserializer, MapAccess, SeqAccess, Visitor};

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table under [[log]]")]
pub struct MappingSpec {
    pub name: Option<String>,
    /// A shipped mapping to start from.
    pub r#use: Option<String>,
    pub format: Option<String>,
    /// Ways to cut the whole line into fields. The first that fits is taken.
    pub layout: Texts,
    pub pattern: Texts,
    pub split: Vec<SplitSpec>,
    /// Regular expressions for lines that cannot be read, and need not be.
    pub ignore: Texts,
    /// Whether a backslash in a field starts an escape, such as `\"` or `\x22`.
    pub escapes: Option<bool>,
    /// The field that holds the time. Of several, the first that the line has.
    pub time: Texts,
    pub time_format: Option<String>,
    pub zone: Option<String>,
    pub year: Option<i16>,
    /// The field that holds the name of the event.
    pub event_field: Option<String>,
    /// The field that says how many lines this one stands for.
    pub repeat: Option<String>,
    pub event: Vec<EventSpec>,
}

/// Cuts a field into more fields.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table under [[log.split]]")]
pub struct SplitSpec {
    pub from: String,
    #[serde(default)]
    pub layout: Texts,
    #[serde(default)]
    pub pattern: Texts,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table under [[log.event]]")]
pub struct EventSpec {
    /// A declaration, such as `login(user:string)`.
    pub name: String,
    /// For each of some fields, the values of which it must have one.
    pub when: BTreeMap<String, Texts>,
    /// The field that must fit a layout or pattern. The default is the whole line.
    pub from: Option<String>,
    pub layout: Texts,
    pub pattern: Texts,
    /// The field for each column whose label is not its field's name.
    pub fields: BTreeMap<String, Texts>,
    /// The value for each column whose field a line may lack.
    pub default: BTreeMap<String, Texts>,
}

/// A string, a number or a truth value, or a list of them.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Texts(pub Vec<String>);

impl MappingSpec {
    /// This mapping, with `base` for all that it does not say. Its own splits come first.
    pub fn over(self, base: Self) -> Self {
        let keeps_layout = self.format.is_none() && self.layout.0.len() + self.pattern.0.len() == 0;
        let either = |own: Texts, base| if own.0.is_empty() { base } else { own };
        Self {
            name: self.name.or(base.name),
            r#use: self.r#use,
            format: self.format.or(base.format),
            layout: if keeps_layout { base.layout } else { self.layout },
            pattern: if keeps_layout { base.pattern } else { self.pattern },
            split: [self.split, base.split].concat(),
            ignore: Texts([self.ignore.0, base.ignore.0].concat()),
            escapes: self.escapes.or(base.escapes),
            time: either(self.time, base.time),
            time_format: self.time_format.or(base.time_format),
            zone: self.zone.or(base.zone),
            year: self.year.or(base.year),
            event_field: self.event_field.or(base.event_field),
            repeat: self.repeat.or(base.repeat),
            event: [base.event, self.event].concat(),
        }
    }
}

impl<'de> Deserialize<'de> for Texts {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(Self::default())
    }
}

impl<'de> Visitor<'de> for Texts {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a string, a number, or a list of them")
    }

    fn visit_str<E>(self, text: &str) -> Result<Self, E> {
        Ok(Self(vec![text.into()]))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Self, E> {
        Ok(Self(vec![number.to_string()]))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Self, E> {
        Ok(Self(vec![format!("{number:?}")]))
    }

    fn visit_bool<E>(self, truth: bool) -> Result<Self, E> {
        Ok(Self(vec![truth.to_string()]))
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<Self, A::Error> {
        while let Some(Self(item)) = items.next_element()? {
            self.0.extend(item);
        }
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(self, _: A) -> Result<Self, A::Error> {
        Err(de::Error::custom("put quotes round a path with full stops, as in \"user.name\" = …"))
    }
}
