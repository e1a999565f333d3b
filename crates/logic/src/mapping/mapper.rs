//! Reads lines by a mapping.

use std::borrow::Cow;

use super::compile::{Format, MappedColumn, MappedEvent, Mapping};
use super::fields::{Field, Fields, LINE, Names, unescaped};
use super::splitter::starts_with;
use crate::clock::Timestamp;
use crate::dates::TimeReader;
use crate::error::{NOT_UTF8, excerpt};
use crate::event::header;
use crate::input::Input;
use crate::limits;
use crate::outline::Outline;
use crate::value::{Type, Value, decimal};

pub(crate) struct Mapper {
    mapping: Mapping,
    pub times: TimeReader,
    fields: Fields,
    outline: Outline,
}

/// The fields of one line.
struct Line<'a> {
    text: &'a [u8],
    fields: &'a Fields,
    names: &'a Names,
    escapes: bool,
}

impl Mapper {
    pub fn new(mapping: Mapping, written: u64) -> Self {
        let mut times = TimeReader::new(mapping.time_format.clone(), mapping.zone.clone(), written);
        times.first_year = mapping.year;
        let fields = Fields { spans: vec![None; mapping.names.0.len()], decoded: Vec::new() };
        Self { mapping, times, fields, outline: Outline::default() }
    }

    /// Puts the line's events into the input. Returns its time, if it has one, and the number of
    /// time points that it stands for, which is zero if it has no event.
    #[inline]
    pub fn read(
        &mut self,
        line: &[u8],
        input: &mut Input,
    ) -> Result<(Option<Timestamp>, u64), String> {
        self.read_strictly(line, input).or_else(|reason| {
            input.clear();
            let is_ignored = self.mapping.ignore.iter().any(|pattern| pattern.is_match(line));
            if is_ignored { Ok((None, 0)) } else { Err(reason) }
        })
    }

    fn read_strictly(
        &mut self,
        text: &[u8],
        input: &mut Input,
    ) -> Result<(Option<Timestamp>, u64), String> {
        self.cut(text)?;
        let Self { mapping, fields, times, .. } = self;
        let (names, escapes, mut has_events) = (&mapping.names, mapping.escapes, false);
        for event in &mut mapping.events {
            let has = |(field, values): &(Field, Vec<String>)| {
                fields.get(*field, text).is_some_and(|own| {
                    values.iter().any(|v| v.len() == own.len() && starts_with(own, v.as_bytes()))
                })
            };
            if event.when.iter().all(has)
                && event.split.as_mut().is_none_or(|split| split.apply(text, fields) == Some(true))
            {
                Line { text, fields, names, escapes }.add(event, input)?;
                has_events = true;
            }
        }
        let line = Line { text, fields, names, escapes };
        // If only the events cut the line, one that is no event has no time either.
        let is_cut = !mapping.splits.is_empty() || !matches!(mapping.format, Format::Text);
        let time = match line.first(&mapping.time) {
            Some(time) => Some(times.read(time)?),
            None if has_events || is_cut => return Err(line.lacks(mapping.time[0])),
            None => None,
        };
        if let Some(field) = mapping.event_field.filter(|&field| line.first(&[field]).is_none()) {
            return Err(line.lacks(field));
        }
        let count = match line.first(mapping.repeat.as_slice()).filter(|_| has_events) {
            Some(count) => {
                decimal(count).filter(|&count| count <= limits::REPEATS).ok_or_else(|| {
                    format!(
                        "a line can be repeated {} times, not {}",
                        limits::REPEATS,
                        excerpt(count)
                    )
                })?
            }
            None => has_events.into(),
        };
        input.words.truncate(if count == 0 { 0 } else { usize::MAX });
        Ok((time, count))
    }

    /// Finds the fields that every line has.
    #[inline]
    fn cut(&mut self, line: &[u8]) -> Result<(), String> {
        let Self { mapping, fields, outline, .. } = self;
        fields.start(line);
        match &mapping.format {
            Format::Text => {}
            Format::Json(paths) => paths.fill(outline.read(line)?, fields),
            Format::Pairs(pairs) => pairs.fill(line, fields),
        }
        for split in &mut mapping.splits {
            if split.apply(line, fields) == Some(false) {
                let text = excerpt(fields.get(split.from, line).unwrap_or_default());
                return Err(match split.from {
                    LINE => format!("{text} does not fit the log's layout"),
                    field => {
                        format!("its {}, {text}, does not fit the layout", mapping.names.0[field])
                    }
                });
            }
        }
        Ok(())
    }
}

impl<'a> Line<'a> {
    #[inline]
    fn first(&self, fields: &[Field]) -> Option<&'a [u8]> {
        fields.iter().find_map(|&field| self.fields.get(field, self.text))
    }

    #[cold]
    fn lacks(&self, field: Field) -> String {
        format!("it has no field {:?}", self.names.0[field])
    }

    fn add(&self, event: &MappedEvent, input: &mut Input) -> Result<(), String> {
        let Input { signature, heap, words, wanted, .. } = input;
        let (declared, is_wanted) =
            (&signature.predicates()[event.predicate], wanted[event.predicate]);
        words.extend(is_wanted.then(|| header(event.predicate, event.columns.len())));
        for (column, kind) in event.columns.iter().zip(declared.columns.iter().map(|own| own.kind))
        {
            let text = self.column(column, kind).ok_or_else(|| {
                format!(
                    "{}, which {} needs; give it a `default`",
                    self.lacks(column.fields[0]),
                    declared.name
                )
            })?;
            let mut add = |value: Value| words.extend(is_wanted.then(|| heap.word(&value)));
            match kind {
                Type::Text if is_plain(text) => add(Value::Text(text.into())),
                Type::Text => add(Value::text(&self.decoded(column, text)?)),
                _ => add(Value::parse(kind, text).ok_or_else(|| declared.mismatch(kind, text))?),
            }
        }
        Ok(())
    }

    /// In place of a number, `-` or nothing means that there is none.
    #[inline]
    fn column<'b>(&self, column: &'b MappedColumn, kind: Type) -> Option<&'b [u8]>
    where
        'a: 'b,
    {
        match (self.first(&column.fields), &column.default) {
            (Some(b"-" | b""), Some(default)) if kind != Type::Text => Some(default.as_bytes()),
            (found, default) => found.or(default.as_deref().map(str::as_bytes)),
        }
    }

    /// Bytes that the log itself escaped may be anything. Others must be UTF-8.
    fn decoded<'b>(&self, column: &MappedColumn, text: &'b [u8]) -> Result<Cow<'b, [u8]>, String> {
        let span = column.fields.iter().find_map(|&field| self.fields.spans[field]);
        if span.is_none_or(|span| span.is_decoded) {
            return Ok(text.into());
        }
        str::from_utf8(text).map_err(|_| NOT_UTF8)?;
        Ok(if self.escapes { unescaped(text) } else { text.into() })
    }
}

/// Whether the text needs neither decoding nor escaping. With no early exit, this is vectorised.
#[inline]
fn is_plain(text: &[u8]) -> bool {
    text.iter().fold(true, |all, &byte| {
        all & matches!(byte, b' '..=b'~') & (byte != b'"') & (byte != b'\\')
    })
}
