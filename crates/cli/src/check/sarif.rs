//! Reports as the findings of a SARIF log.

use std::path::Path;

use serde_json::{Value, json};
use skep_class::check::{Category, Finding, Report, Severity, Use};
use skep_class::{CodeLocation, InputError};
use skep_text::sarif::{self, Location, Log, Rule};

use super::sources::Sources;

pub fn log(reports: &[Report], unread: &[InputError], sources: &mut Sources) -> Value {
    let mut log = Log::new(&sources.root);
    unread.iter().for_each(|error| log.fail(&error.to_string()));
    for report in reports {
        let mut writer = Writer { sources, input: report.input.as_ref() };
        report.findings.iter().for_each(|finding| log.add(writer.finding(finding)));
        report.capabilities.iter().for_each(|used| log.add(writer.capability(used)));
        report.blind_spots.iter().for_each(|spot| log.note(&format!("{}: {spot}", report.input)));
    }
    if let Some(first) = sources.unknown.first() {
        let count = sources.unknown.len();
        log.note(&format!(
            "cannot tell where {count} sources are, such as {first:?}; name their folder with --source-root"
        ));
    }
    log.into_json()
}

struct Writer<'a> {
    sources: &'a mut Sources,
    input: &'a Path,
}

impl Writer<'_> {
    fn finding(&mut self, finding: &Finding) -> sarif::Finding {
        let error = &finding.error;
        let rule = match finding.category {
            Category::Duplicate => Rule {
                id: "DuplicateEntry".into(),
                description: "A class is there more than once.",
                help: "Remove all but one copy, since tools differ in which they take.",
            },
            _ => {
                let (description, help) = error.kind.explanation();
                Rule { id: error.kind.to_string(), description, help }
            }
        };
        let path: Vec<_> = finding.path.iter().chain([&error.place]).collect();
        sarif::Finding {
            level: if finding.severity == Severity::Error { "error" } else { "warning" },
            count: finding.count,
            properties: json!({"reachable": finding.reachable, "category": finding.category}),
            ..self.note(rule, format!("{}: {}", error.place, error.message), &finding.file, &path)
        }
    }

    fn capability(&mut self, used: &Use) -> sarif::Finding {
        let rule = Rule {
            id: format!("capability/{}", used.capability),
            description: used.capability.description(),
            help: "If the code should not do this, remove the call, or refuse it with `skep run --deny`.",
        };
        let message = format!("{}: uses {}", used.capability, used.method);
        sarif::Finding {
            count: used.count,
            properties: json!({"reachable": used.reachable}),
            ..self.note(rule, message, &used.file, &Vec::from_iter(&used.path))
        }
    }

    /// The last place of `path` is in `file`, a class file or an entry of a jar.
    fn note(
        &mut self,
        rule: Rule,
        message: String,
        file: &str,
        path: &[&CodeLocation],
    ) -> sarif::Finding {
        let mut steps: Vec<_> = path.iter().map(|place| self.location(place)).collect();
        let mut location = steps.last().cloned().unwrap_or_default();
        let holder = Location { file: Some(file.into()), ..Location::default() };
        let related = location.file.is_some().then_some(holder);
        // Only the jar is a file that a repository can have.
        location.file.get_or_insert_with(|| file.split("!/").next().unwrap_or(file).into());
        steps.retain(|_| path.len() > 1);
        let (level, properties) = ("note", json!({}));
        sarif::Finding { rule, level, message, location, related, steps, count: 1, properties }
    }

    /// Points at the source, where the class says what that is.
    fn location(&mut self, place: &CodeLocation) -> Location {
        let name = match &place.method {
            Some(method) => (format!("{}.{method}", place.class), "function"),
            None => (place.class.clone(), "type"),
        };
        let package = &place.class[..place.class.rfind('.').map_or(0, |dot| dot + 1)];
        let source = place.source.as_ref().filter(|name| !name.contains('/'));
        let source = source.map(|name| package.replace('.', "/") + name);
        let file = source.and_then(|source| self.sources.find(source.as_ref(), self.input));
        let line = place.line.filter(|_| file.is_some()).map(usize::from);
        Location { file, line, name: Some(name), message: None }
    }
}
