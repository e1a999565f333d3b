//! The `[[rule]]`, `[[event]]`, `[[table]]` and `[monitor]` tables of a policy file.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use skep_logic::{Action, Claim, Predicate, Rule, Source, Type};
use toml::Spanned;

use super::{Call, Rules, collection};
use crate::files::{locate, read_text};
use crate::values::{count, list, size};
use skep_text::decode::line_at;

/// A table, and the line on which it starts.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(transparent)]
pub struct Placed<T> {
    table: Spanned<T>,
    #[serde(skip)]
    line: usize,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table under [[rule]]")]
pub struct RuleTable {
    name: Option<String>,
    action: Option<String>,
    never: Option<String>,
    holds: Option<String>,
    r#use: Option<String>,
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
    name: String,
    #[serde(default, deserialize_with = "list")]
    method: Vec<String>,
    #[serde(default, deserialize_with = "list")]
    args: Vec<String>,
    source: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table under [[table]]")]
pub struct LookupTable {
    name: String,
    file: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table such as [monitor] memory = \"64M\"")]
pub struct MonitorTable {
    #[serde(deserialize_with = "size")]
    memory: Option<u64>,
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

    fn read<R>(self, read: impl FnOnce(T) -> Result<R, String>) -> Result<R, String> {
        read(self.table.into_inner()).map_err(|message| at_line(self.line, message))
    }
}

fn at_line(line: usize, message: impl std::fmt::Display) -> String {
    format!("line {line}: {message}")
}

impl Rules {
    /// Reads the tables, and checks that every rule can be monitored. Adds to `files` those of the
    /// `[[table]]`s, which the guest must not be able to change.
    pub(crate) fn resolve(
        rules: Vec<Placed<RuleTable>>,
        events: Vec<Placed<EventTable>>,
        tables: Vec<Placed<LookupTable>>,
        monitor: MonitorTable,
        folder: &Path,
        files: &mut Vec<PathBuf>,
    ) -> Result<Self, String> {
        let mut all = Self { memory: monitor.memory, ..Self::default() };
        if rules.len() + events.len() + tables.len() == 0 {
            return Ok(all);
        }
        let mut signature = all.signature()?;
        let mut declare = |all: &mut Self, predicate: Predicate| {
            signature.declare(predicate.clone())?;
            all.predicates.push(predicate);
            Ok(())
        };
        for event in events {
            event.read(|event| {
                event.resolve(&mut all.calls).and_then(|event| declare(&mut all, event))
            })?;
        }
        for table in tables {
            table.read(|table| declare(&mut all, table.resolve(folder, files)?))?;
        }
        let lines: Vec<usize> = rules.iter().map(|rule| rule.line).collect();
        for rule in rules {
            rule.read(|rule| all.add(rule, folder))?;
        }
        all.compile(signature).map_err(|error| at_line(lines[error.index], error))?;
        Ok(all)
    }

    fn add(&mut self, mut table: RuleTable, folder: &Path) -> Result<(), String> {
        let name = table.name.take().or(table.r#use.clone()).ok_or("this rule needs a `name`")?;
        if self.rules.iter().any(|rule| rule.name == name) {
            return Err(format!(
                "there is already a rule called {name:?}; give this one a `name` of its own"
            ));
        }
        let action = match table.action.take().map(|action| action.to_lowercase()).as_deref() {
            None | Some("deny") => Action::Deny,
            Some("kill") => Action::Kill,
            Some("report") => Action::Report,
            Some(other) => {
                return Err(format!("`action` is \"deny\", \"kill\" or \"report\", not {other:?}"));
            }
        };
        let mut secrets = Vec::new();
        let claim = match (table.never.take(), table.holds.take(), table.r#use.take()) {
            (Some(formula), None, None) => Claim::Never(formula),
            (None, Some(formula), None) => Claim::Holds(formula),
            (None, None, Some(used)) => {
                collection::claim(&used.to_lowercase(), &mut table, folder, &mut secrets)?
            }
            _ => return Err(format!("rule {name:?} needs just one of `never`, `holds` and `use`")),
        };
        if let Some(key) = table.leftover() {
            return Err(format!("`{key}` has no meaning in rule {name:?}"));
        }
        self.secrets.extend((!secrets.is_empty()).then(|| (name.clone(), secrets)));
        self.rules.push(Rule { name, claim, action });
        Ok(())
    }
}

impl RuleTable {
    /// A parameter that the rule did not take.
    fn leftover(&self) -> Option<&'static str> {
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

impl EventTable {
    fn resolve(self, calls: &mut Vec<Call>) -> Result<Predicate, String> {
        let source =
            match (self.source.map(|own| own.to_lowercase()).as_deref(), self.method.is_empty()) {
                (None | Some("guest"), false) => Source::Guest,
                (Some("host"), true) if self.args.is_empty() => Source::Host,
                _ => return Err("an event needs either `method`, or source = \"host\"".into()),
            };
        let event = Predicate::parse(&self.name, source)?;
        let place = |arg: &String| match arg.as_str() {
            "this" => Ok(0),
            _ => arg.parse().ok().filter(|&place| place > 0).ok_or(format!(
                "each of `args` is \"this\" or an argument's number, from 1, not {arg:?}"
            )),
        };
        let args: Vec<u8> = match &self.args[..] {
            [] => (1..=u8::MAX).take(event.columns.len()).collect(),
            args => args.iter().map(place).collect::<Result<_, _>>()?,
        };
        if args.len() != event.columns.len() {
            return Err(format!("`args` needs one entry for each column of {event}"));
        }
        let args: Vec<_> =
            args.into_iter().zip(event.columns.iter().map(|column| column.kind)).collect();
        if source == Source::Guest && args.iter().any(|&(_, kind)| kind == Type::Regex) {
            return Err(format!("a call cannot give {event} a regexp; use a string"));
        }
        let call = |method| Call { event: event.name.clone(), method, args: args.clone() };
        calls.extend(self.method.into_iter().map(call));
        Ok(event)
    }
}

impl LookupTable {
    fn resolve(self, folder: &Path, files: &mut Vec<PathBuf>) -> Result<Predicate, String> {
        let mut table = Predicate::parse(&self.name, Source::Host)?;
        let file = locate(&self.file, folder)?;
        let text = read_text(&file).map_err(|error| error.to_string())?;
        table
            .fill(&text)
            .map_err(|error| format!("{}:{}: {}", file.display(), error.line, error.message))?;
        files.push(file);
        Ok(table)
    }
}
