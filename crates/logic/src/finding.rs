//! Why a formula held: the events behind it, and what was missing.

use std::fmt;

use serde::ser::{Serialize, SerializeMap, Serializer};
use skep_text::terminal;

use crate::clock::Time;
use crate::event::{Event, separated};
use crate::signature::Source;
use crate::value::Value;

/// One satisfaction of a formula, or one violation of a rule, with its reasons.
#[derive(Debug, Clone, Default, PartialEq, serde::Serialize)]
pub struct Finding {
    /// The number of the time point, from 0.
    pub point: u64,
    pub time: Time,
    /// The name and value of each variable.
    #[serde(serialize_with = "as_object")]
    pub values: Vec<(String, Value<'static>)>,
    /// The events that made it so, oldest first. A count or sum names only its last few.
    pub causes: Vec<Cause>,
    /// Parts of the formula that would have prevented it, had they held.
    pub missing: Vec<String>,
    /// How many more events a count or sum took in.
    #[serde(skip_serializing_if = "is_default")]
    pub causes_omitted: u64,
    /// Whether there were too many causes to keep.
    #[serde(skip_serializing_if = "is_default")]
    pub causes_cut_short: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub limits: Vec<Limit>,
    /// Set if `time` is that of a deadline.
    #[serde(skip_serializing_if = "is_default")]
    pub deadline: Option<Deadline>,
    /// The rule's message, with the values filled in.
    #[serde(skip_serializing_if = "is_default")]
    pub message: Option<String>,
}

/// A count or sum, beside the constant that the formula compares it with.
#[derive(Debug, Clone, PartialEq, serde::Serialize)]
pub struct Limit {
    pub name: String,
    pub value: Value<'static>,
    pub limit: Value<'static>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Deadline {
    Missed,
    /// The run ended first, and so what was awaited never came.
    AfterTheEnd,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[derive(Debug, Clone, PartialEq)]
pub struct Cause {
    pub point: u64,
    pub time: Time,
    pub event: Event,
}

impl Serialize for Cause {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let mut object = out.serialize_map(None)?;
        object.serialize_entry("point", &self.point)?;
        object.serialize_entry("time", &self.time)?;
        object.serialize_entry("event", &self.event.name)?;
        object.serialize_entry("args", &self.event.args)?;
        object.serialize_entry("source", self.event.source.name())?;
        object.end()
    }
}

fn as_object<S: Serializer>(values: &[(String, Value)], out: S) -> Result<S::Ok, S::Error> {
    out.collect_map(values.iter().map(|(name, value)| (name, value)))
}

/// One line of an explanation.
pub enum Reason<'a> {
    Values(&'a [(String, Value<'static>)]),
    Message(&'a str),
    Limit(&'a Limit),
    Cause(&'a Cause),
    /// So many causes are not named, and perhaps more.
    Omitted {
        count: u64,
        is_exact: bool,
    },
    EndedEarly,
    Missing(&'a str),
}

impl Finding {
    /// The reasons, one to a line.
    pub fn reasons(&self) -> Vec<String> {
        self.each_reason().map(|reason| reason.to_string()).collect()
    }

    pub fn each_reason(&self) -> impl Iterator<Item = Reason<'_>> {
        let values = (!self.values.is_empty()).then_some(Reason::Values(&self.values));
        let missing = self.missing.iter().map(|text| Reason::Missing(text));
        let (count, is_exact) = (self.causes_omitted, !self.causes_cut_short);
        let omitted = (count > 0 || !is_exact).then_some(Reason::Omitted { count, is_exact });
        let ended = (self.deadline == Some(Deadline::AfterTheEnd)).then_some(Reason::EndedEarly);
        (self.message.as_deref().map(Reason::Message).into_iter().chain(values))
            .chain(self.limits.iter().map(Reason::Limit))
            .chain(self.causes.iter().map(Reason::Cause))
            .chain(omitted)
            .chain(missing)
            .chain(ended)
    }
}

impl fmt::Display for Reason<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Values(values) => {
                f.write_str("with ")?;
                separated(f, values, |f, (name, value)| write!(f, "{name} = {value}"))
            }
            Self::Cause(Cause { point, time, event }) => {
                let doubt =
                    if event.source == Source::Guest { ", as the guest reports" } else { "" };
                write!(f, "because of {event} at {time} (time point {point}){doubt}")
            }
            Self::Message(message) => f.write_str(&terminal::line(message)),
            Self::Limit(Limit { name, value, limit }) => {
                write!(f, "{name} is {value}, against a limit of {limit}")
            }
            Self::Omitted { count: 0, .. } => f.write_str("and of more events, too many to keep"),
            Self::Omitted { count, is_exact } => {
                let least = if *is_exact { "" } else { "at least " };
                write!(f, "and of {least}{count} more event{}", if *count == 1 { "" } else { "s" })
            }
            Self::EndedEarly => f.write_str("the run ended before the deadline"),
            Self::Missing(text) => write!(f, "without {text}"),
        }
    }
}
