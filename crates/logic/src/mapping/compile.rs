//! Checks a mapping, and turns its names into numbers.

use jiff::tz::TimeZone;
use regex::bytes::Regex;

use super::fields::{Field, Names};
use super::json_paths::Paths;
use super::pairs::Pairs;
use super::spec::{EventSpec, MappingSpec, Texts};
use super::splitter::{Splitter, regex};
use crate::dates::TimeFormat;
use crate::signature::{Predicate, Signature, Source};
use crate::value::{Type, Value};

/// A mapping that is ready to read lines.
#[derive(Clone)]
pub struct Mapping {
    pub(super) names: Names,
    pub(super) format: Format,
    /// A line that has the field of one of these must fit it.
    pub(super) splits: Vec<Splitter>,
    pub(super) ignore: Vec<Regex>,
    pub(super) escapes: bool,
    pub(super) time: Vec<Field>,
    pub(super) time_format: TimeFormat,
    pub(super) zone: TimeZone,
    pub(super) year: Option<i16>,
    /// The field that names the event. Every line must have it.
    pub(super) event_field: Option<Field>,
    pub(super) repeat: Option<Field>,
    pub(super) events: Vec<MappedEvent>,
}

#[derive(Clone)]
pub(super) enum Format {
    Text,
    Json(Paths),
    Pairs(Pairs),
}

#[derive(Clone)]
pub(super) struct MappedEvent {
    pub predicate: usize,
    /// Each of these fields must have one of its values.
    pub when: Vec<(Field, Vec<String>)>,
    pub split: Option<Splitter>,
    pub columns: Vec<MappedColumn>,
}

#[derive(Clone)]
pub(super) struct MappedColumn {
    /// The first of them that the line has is taken.
    pub fields: Vec<Field>,
    pub default: Option<String>,
}

impl Mapping {
    /// The signature must declare the mapping's events. `zone` is that of dates which name none.
    pub fn new(spec: &MappingSpec, signature: &Signature, zone: TimeZone) -> Result<Self, String> {
        let has_layout = spec.layout.0.len() + spec.pattern.0.len() > 0;
        let format = spec.format.as_deref().or(has_layout.then_some("text"));
        let format = format.ok_or("this log needs a `format`, or a `use`")?.to_lowercase();
        let (mut names, escapes) = (Names::new(), spec.escapes.unwrap_or(format == "logfmt"));
        let mut splits = Vec::from_iter(Splitter::new(
            "line",
            [&spec.layout, &spec.pattern],
            escapes,
            &mut names,
        )?);
        for split in &spec.split {
            let splitter =
                Splitter::new(&split.from, [&split.layout, &split.pattern], escapes, &mut names);
            splits.push(splitter?.ok_or("a split needs a `layout` or a `pattern`")?);
        }
        let mut time: Vec<Field> = spec.time.0.iter().map(|name| names.field(name)).collect();
        time.extend(time.is_empty().then(|| names.field("time")));
        let event_field = spec.event_field.as_ref().map(|name| names.field(name));
        let repeat = spec.repeat.as_ref().map(|name| names.field(name));
        let event = |event: &EventSpec| {
            let mapped = MappedEvent::new(event, event_field, escapes, signature, &mut names);
            mapped.map_err(|reason| format!("event {:?}: {reason}", event.name))
        };
        let events = spec.event.iter().map(event).collect::<Result<Vec<_>, _>>()?;
        if events.is_empty() {
            return Err("this log has no [[log.event]], so no line would be an event".into());
        }
        let mapping = Self {
            format: match format.as_str() {
                "text" => Format::Text,
                "json" => Format::Json(Paths::new(&names)?),
                "logfmt" | "auditd" => Format::Pairs(Pairs::new(&names, format == "auditd")),
                _ => {
                    return Err(format!(
                        "`format` is json, text, logfmt or auditd, not {format:?}"
                    ));
                }
            },
            ignore: spec.ignore.0.iter().map(|text| regex(text)).collect::<Result<_, _>>()?,
            time_format: spec.time_format.as_deref().map_or(Ok(TimeFormat::Usual), str::parse)?,
            year: spec.year,
            names,
            splits,
            escapes,
            time,
            zone,
            event_field,
            repeat,
            events,
        };
        mapping.check_text_fields().map(|()| mapping)
    }

    /// A line of text has only the fields that are cut from it, so any other name is a mistake.
    fn check_text_fields(&self) -> Result<(), String> {
        let Format::Text = self.format else { return Ok(()) };
        let splits = self.splits.iter().chain(self.events.iter().flat_map(|event| &event.split));
        let given: Vec<Field> = splits.flat_map(|split| split.gives.clone()).chain([0]).collect();
        let mut needs: Vec<&[Field]> = vec![&self.time];
        for MappedEvent { when, split, columns, .. } in &self.events {
            needs.extend(when.iter().map(|(field, _)| std::slice::from_ref(field)));
            needs.extend(split.iter().map(|split| std::slice::from_ref(&split.from)));
            needs.extend(
                columns.iter().filter(|own| own.default.is_none()).map(|own| &own.fields[..]),
            );
        }
        match needs.into_iter().find(|any| !any.iter().any(|field| given.contains(field))) {
            Some(any) => {
                Err(format!("no layout or pattern gives the field {:?}", self.names.0[any[0]]))
            }
            None => Ok(()),
        }
    }
}

impl MappedEvent {
    fn new(
        spec: &EventSpec,
        event_field: Option<Field>,
        escapes: bool,
        signature: &Signature,
        names: &mut Names,
    ) -> Result<Self, String> {
        let own = Predicate::parse(&spec.name, Source::Host)?;
        let predicate = signature.find(&own.name).ok_or("it is not declared")?;
        let is_label = |name: &&String| own.columns.iter().any(|c| c.label.as_ref() == Some(name));
        if let Some(name) = spec.fields.keys().chain(spec.default.keys()).find(|n| !is_label(n)) {
            return Err(format!("it has no column called {name:?}"));
        }
        let condition =
            |(name, Texts(values)): (&String, &Texts)| (names.field(name), values.clone());
        let mut when: Vec<_> = spec.when.iter().map(condition).collect();
        if let Some(field) = event_field.filter(|field| when.iter().all(|own| own.0 != *field)) {
            when.insert(0, (field, vec![own.name.clone()]));
        }
        let from = spec.from.as_deref().unwrap_or("line");
        let split = Splitter::new(from, [&spec.layout, &spec.pattern], escapes, names)?;
        if split.is_none() && spec.from.is_some() {
            return Err("`from` needs a `layout` or a `pattern`".into());
        }
        let mut columns = Vec::new();
        for column in &own.columns {
            let label =
                column.label.as_ref().ok_or("each column needs a label, as in user:string")?;
            let fields = spec.fields.get(label).map_or(std::slice::from_ref(label), |own| &own.0);
            let default = spec.default.get(label).and_then(|values| values.0.first().cloned());
            let is_number = matches!(column.kind, Type::Int | Type::Float);
            let is_wrong =
                |text: &String| is_number && Value::parse(column.kind, text.as_bytes()).is_none();
            if fields.is_empty() || default.as_ref().is_some_and(is_wrong) {
                return Err(format!(
                    "{label} needs a field, and any default of type {}",
                    column.kind
                ));
            }
            columns.push(MappedColumn {
                fields: fields.iter().map(|n| names.field(n)).collect(),
                default,
            });
        }
        Ok(Self { predicate, when, split, columns })
    }
}
