//! Turns a policy's tables into rules, and checks that each can be monitored.

use std::path::{Path, PathBuf};

use skep_logic::{Action, Alert, Claim, Once, Predicate, Rule, Severity, Source, Texts, Type};
use skep_text::decode::{Encoding, ReadError, read_bytes};

use super::rules::{Call, Log, Rules};
use super::tables::{EventTable, LogTable, LookupTable, Placed, RuleTable, Tables, at_line};
use super::{collection, shipped};
use crate::files::locate;

const LARGEST_TABLE: u64 = 256 << 20;

/// How long a run of violations may pause, unless its rule has a period of its own.
const USUAL_GAP: &str = "1m";

impl Rules {
    /// Fills these rules from the tables. Adds to `files` those of the `[[table]]`s, which the guest
    /// must not be able to change.
    pub(crate) fn resolve(
        mut self,
        mut tables: Tables,
        folder: &Path,
        files: &mut Vec<PathBuf>,
    ) -> Result<Self, String> {
        self.memory = tables.monitor.memory;
        if tables.rule.len() + tables.event.len() + tables.table.len() + tables.log.len() == 0 {
            return Ok(self);
        }
        for event in tables.event {
            event.read(|event| event.resolve(&mut self.calls).and_then(|own| self.declare(own)))?;
        }
        for table in tables.table {
            table.read(|table| self.declare(table.resolve(folder, files)?))?;
        }
        for log in tables.log {
            log.read(|log| self.add_log(log))?;
        }
        if tables.rule.is_empty() && self.are_for_logs {
            let formats = self.logs.iter().filter_map(|log| log.spec.r#use.as_deref());
            tables.rule = shipped::rules_of(formats).into_iter().map(Placed::new).collect();
        }
        let lines: Vec<usize> = tables.rule.iter().map(|rule| rule.line).collect();
        for rule in tables.rule {
            rule.read(|rule| self.add_rule(rule, folder))?;
        }
        self.compile(self.signature()?).map_err(|error| at_line(lines[error.index], error))?;
        Ok(self)
    }

    fn declare(&mut self, predicate: Predicate) -> Result<(), String> {
        if !self.predicates.contains(&predicate) {
            self.predicates.push(predicate);
        }
        self.signature().map(drop)
    }

    fn add_log(&mut self, table: LogTable) -> Result<(), String> {
        let spec = shipped::completed(table)?;
        let name = spec.name.clone().unwrap_or_else(|| "log".into());
        if self.logs.iter().any(|log| log.name == name) {
            return Err(format!("there is already a log called {name:?}; give this one a `name`"));
        }
        for event in &spec.event {
            self.declare(Predicate::parse(&event.name, Source::Host)?)?;
        }
        let log = Log { name, spec };
        log.mapping(&self.signature()?)?;
        self.logs.push(log);
        Ok(())
    }

    fn add_rule(&mut self, mut table: RuleTable, folder: &Path) -> Result<(), String> {
        if table.never.is_none()
            && table.holds.is_none()
            && let Some(base) = table.r#use.as_deref().and_then(shipped::rule)
        {
            table = table.over(base);
        }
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
        let (mut secrets, mut paths) = (Vec::new(), Vec::new());
        let claim = match (table.never.take(), table.holds.take(), table.r#use.take()) {
            (Some(formula), None, None) => Claim::Never(formula),
            (None, Some(formula), None) => Claim::Holds(formula),
            (None, None, Some(used)) => collection::claim(
                &used.to_lowercase(),
                &mut table,
                folder,
                &mut secrets,
                &mut paths,
            )?,
            _ => return Err(format!("rule {name:?} needs just one of `never`, `holds` and `use`")),
        };
        if let Some(key) = table.leftover() {
            return Err(format!("`{key}` has no meaning in rule {name:?}"));
        }
        self.secrets.extend((!secrets.is_empty()).then(|| (name.clone(), secrets)));
        self.paths.extend(paths.into_iter().map(|path| (name.clone(), path)));
        self.rules.push(Rule { name, alert: alert(table, &claim)?, claim, action });
        Ok(())
    }
}

fn alert(table: RuleTable, claim: &Claim) -> Result<Alert, String> {
    let severity = table.severity.map(|name| {
        let known = Severity::ALL.into_iter().find(|own| own.name().eq_ignore_ascii_case(&name));
        known.ok_or(format!("`severity` is info, low, medium, high or critical, not {name:?}"))
    });
    let (period, groups) = match claim {
        Claim::AtMost { per, by, .. } => (per.as_deref(), Some(by.clone())),
        _ => (None, None),
    };
    let given = table.once.as_ref().map(|Texts(words)| words.join(" "));
    let gap =
        match given.as_deref().unwrap_or(if table.once_by.is_some() { "true" } else { "false" }) {
            "false" => None,
            "true" => Some(period.unwrap_or(USUAL_GAP).to_owned()),
            gap => Some(gap.to_owned()),
        };
    let once = gap.map(|gap| Once { gap, by: table.once_by.map(|names| names.0).or(groups) });
    Ok(Alert {
        severity: severity.transpose()?,
        message: table.message,
        description: table.description,
        once,
    })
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
        let encoding = self.encoding.map_or(Ok(Encoding::default()), |name| name.parse());
        let encoding = encoding.map_err(|unknown| unknown.to_string())?;
        let bytes = read_bytes(&file, LARGEST_TABLE).map_err(|error| error.in_file(&file))?;
        let text = encoding.decode(&bytes).map_err(|stray| {
            format!("{}, or give the table's `encoding`", ReadError::from(stray).in_file(&file))
        })?;
        table
            .fill(&text)
            .map_err(|error| format!("{}:{}: {}", file.display(), error.line, error.message))?;
        files.push(file);
        Ok(table)
    }
}
