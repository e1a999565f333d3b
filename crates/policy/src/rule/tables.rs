//! The `[[rule]]`, `[[event]]`, `[[table]]`, `[[log]]` and `[monitor]` tables of a policy file.

use serde::Deserialize;
use skep_logic::{MappingSpec, Texts};
use skep_text::decode::line_at;
use toml::Spanned;

use crate::values::{count, list, size};

/// All the tables that rules are made from.
#[derive(Default)]
pub(crate) struct Tables {
    pub rule: Vec<Placed<RuleTable>>,
    pub event: Vec<Placed<EventTable>>,
    pub table: Vec<Placed<LookupTable>>,
    pub log: Vec<Placed<LogTable>>,
    pub monitor: MonitorTable,
}

pub type LogTable = MappingSpec;

/// A table, and the line on which it starts.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(transparent)]
pub struct Placed<T> {
    table: Spanned<T>,
    #[serde(skip)]
    pub(super) line: usize,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table under [[rule]]")]
pub struct RuleTable {
    pub(super) name: Option<String>,
    pub(super) action: Option<String>,
    pub(super) severity: Option<String>,
    pub(super) message: Option<String>,
    pub(super) description: Option<String>,
    pub(super) once: Option<Texts>,
    pub(super) once_by: Option<Texts>,
    pub(super) never: Option<String>,
    pub(super) holds: Option<String>,
    pub(super) r#use: Option<String>,
    pub(super) event: Option<String>,
    pub(super) after: Option<String>,
    pub(super) response: Option<String>,
    pub(super) within: Option<String>,
    pub(super) per: Option<String>,
    #[serde(deserialize_with = "count")]
    pub(super) count: Option<u32>,
    #[serde(deserialize_with = "list")]
    pub(super) by: Vec<String>,
    #[serde(deserialize_with = "list")]
    pub(super) secrets: Vec<String>,
    #[serde(deserialize_with = "list")]
    pub(super) paths: Vec<String>,
    #[serde(deserialize_with = "list")]
    pub(super) files: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table under [[event]]")]
pub struct EventTable {
    pub(super) name: String,
    #[serde(default, deserialize_with = "list")]
    pub(super) method: Vec<String>,
    #[serde(default, deserialize_with = "list")]
    pub(super) args: Vec<String>,
    pub(super) source: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table under [[table]]")]
pub struct LookupTable {
    pub(super) name: String,
    pub(super) file: String,
    pub(super) encoding: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table such as [monitor] memory = \"64M\"")]
pub struct MonitorTable {
    #[serde(deserialize_with = "size")]
    pub(super) memory: Option<u64>,
}

impl<T> Placed<T> {
    pub(crate) fn locate_all(tables: &mut [Self], text: &str) {
        let (mut offset, mut line) = (0, 1);
        for placed in tables {
            let start = placed.table.span().start.max(offset);
            line += line_at(&text[offset..], start - offset) - 1;
            (offset, placed.line) = (start, line);
        }
    }

    /// A table that is in no file.
    pub(super) fn new(table: T) -> Self {
        Self { table: Spanned::new(0..0, table), line: 0 }
    }

    pub(super) fn read<R>(self, read: impl FnOnce(T) -> Result<R, String>) -> Result<R, String> {
        read(self.table.into_inner()).map_err(|message| at_line(self.line, message))
    }
}

pub(super) fn at_line(line: usize, message: impl std::fmt::Display) -> String {
    if line == 0 { message.to_string() } else { format!("line {line}: {message}") }
}

impl RuleTable {
    /// The shipped rule `base`, with each key that this table gives in place of its own.
    pub(super) fn over(self, base: Self) -> Self {
        Self {
            name: self.name.or(base.name),
            r#use: base.r#use,
            never: base.never,
            holds: base.holds,
            severity: self.severity.or(base.severity),
            message: self.message.or(base.message),
            description: self.description.or(base.description),
            once: self.once.or(base.once),
            once_by: self.once_by.or(base.once_by),
            event: self.event.or(base.event),
            after: self.after.or(base.after),
            response: self.response.or(base.response),
            within: self.within.or(base.within),
            per: self.per.or(base.per),
            count: self.count.or(base.count),
            by: if self.by.is_empty() { base.by } else { self.by },
            ..self
        }
    }

    /// A parameter that the rule did not take.
    pub(super) fn leftover(&self) -> Option<&'static str> {
        let present = [
            ("event", self.event.is_some()),
            ("after", self.after.is_some()),
            ("response", self.response.is_some()),
            ("within", self.within.is_some()),
            ("per", self.per.is_some()),
            ("count", self.count.is_some()),
            ("by", !self.by.is_empty()),
            ("secrets", !self.secrets.is_empty()),
            ("paths", !self.paths.is_empty()),
            ("files", !self.files.is_empty()),
        ];
        present.into_iter().find(|(_, present)| *present).map(|(key, _)| key)
    }
}
