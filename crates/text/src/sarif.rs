//! Findings as a SARIF 2.1.0 log, with all that GitHub's code scanning requires.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use serde_json::{Value, json};

const NOT_IN_PATH: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'!').remove(b'$');

pub struct Log {
    root: PathBuf,
    rules: BTreeMap<String, Value>,
    results: Vec<Value>,
    notifications: Vec<Value>,
    is_complete: bool,
}

pub struct Rule {
    pub id: String,
    /// What is found, as a sentence.
    pub description: &'static str,
    /// What to do about it.
    pub help: &'static str,
}

pub struct Finding {
    pub rule: Rule,
    /// `error`, `warning` or `note`.
    pub level: &'static str,
    pub message: String,
    pub location: Location,
    pub related: Option<Location>,
    /// The way that leads to the finding.
    pub steps: Vec<Location>,
    pub count: usize,
    pub properties: Value,
}

#[derive(Clone, Default, PartialEq)]
pub struct Location {
    /// A relative path starts in the current folder.
    pub file: Option<PathBuf>,
    pub line: Option<usize>,
    /// A name in the code, and its kind: `type` or `function`.
    pub name: Option<(String, &'static str)>,
    pub message: Option<String>,
}

/// The root of the git repository that holds `path`.
pub fn repository_of(path: &Path) -> Option<PathBuf> {
    let path = path.canonicalize().ok()?;
    path.ancestors().find(|folder| folder.join(".git").exists()).map(Path::to_owned)
}

impl Log {
    /// The files beneath `root` are named by their paths from there.
    pub fn new(root: &Path) -> Self {
        let (rules, results, notifications) = Default::default();
        Self { root: real(root), rules, results, notifications, is_complete: true }
    }

    pub fn add(&mut self, finding: Finding) {
        let Rule { id, description, help } = finding.rule;
        let related = Vec::from_iter(finding.related.map(|related| self.location(&related)));
        let mut result = json!({
            "ruleId": id, "level": finding.level, "message": message(&finding.message),
            "locations": [self.location(&finding.location)], "relatedLocations": related,
            "occurrenceCount": finding.count, "properties": finding.properties,
        });
        if !finding.steps.is_empty() {
            let steps = finding.steps.iter().map(|step| json!({"location": self.location(step)}));
            result["codeFlows"] = json!([{"threadFlows": [{"locations": Vec::from_iter(steps)}]}]);
        }
        self.results.push(result);
        self.rules.entry(id.clone()).or_insert_with(|| {
            json!({
                "id": id, "shortDescription": {"text": description},
                "fullDescription": {"text": format!("{description} {help}")}, "help": {"text": help},
            })
        });
    }

    /// Says that some input was not analysed.
    pub fn fail(&mut self, why: &str) {
        self.is_complete = false;
        self.notifications.push(json!({"level": "error", "message": message(why)}));
    }

    pub fn note(&mut self, text: &str) {
        self.notifications.push(json!({"level": "note", "message": message(text)}));
    }

    pub fn into_json(self) -> Value {
        let rules = Vec::from_iter(self.rules.into_values());
        let driver = json!({"name": "skep", "version": env!("CARGO_PKG_VERSION"), "rules": rules});
        let invocation = json!({
            "executionSuccessful": self.is_complete, "toolExecutionNotifications": self.notifications,
        });
        json!({
            "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
            "version": "2.1.0",
            "runs": [{"tool": {"driver": driver}, "invocations": [invocation], "results": self.results}],
        })
    }

    fn location(&self, location: &Location) -> Value {
        let mut json = json!({});
        if let Some(file) = &location.file {
            let file = real(file);
            let (scheme, path) =
                file.strip_prefix(&self.root).map_or(("file://", &*file), |it| ("", it));
            let uri =
                format!("{scheme}{}", percent_encode(path.as_os_str().as_bytes(), NOT_IN_PATH));
            // GitHub takes no location without a region.
            let region = json!({"startLine": location.line.unwrap_or(1).max(1)});
            json["physicalLocation"] = json!({"artifactLocation": {"uri": uri}, "region": region});
        }
        if let Some((name, kind)) = &location.name {
            json["logicalLocations"] = json!([{"fullyQualifiedName": name, "kind": kind}]);
        }
        if let Some(text) = &location.message {
            json["message"] = message(text);
        }
        json
    }
}

/// The absolute path, with no link in the part that exists. A jar's entry does not.
fn real(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or(path.into());
    let resolve = |above: &Path| {
        let mut real = above.canonicalize().ok()?;
        real.extend(path.strip_prefix(above).ok()?);
        Some(real)
    };
    path.ancestors().find_map(resolve).unwrap_or(path.clone())
}

/// In a SARIF message, `[text](target)` is a link.
fn message(text: &str) -> Value {
    json!({"text": text.replace("](", "] (")})
}
