//! What checking an input finds.

use serde::Serialize;

use crate::capability::Capability;
use crate::error::{CodeLocation, Error, ErrorKind};
use crate::link::Start;

/// A class's name, as its path gives it, and what the JVM would throw on linking it.
pub type Verdict = (String, Option<ErrorKind>);

#[derive(Debug, Serialize)]
pub struct Report {
    pub input: String,
    /// How many classes were judged.
    pub classes: usize,
    pub entry_points: Start,
    /// Errors first.
    pub findings: Vec<Finding>,
    pub capabilities: Vec<Use>,
    /// What this analysis cannot see in this input.
    pub blind_spots: Vec<String>,
}

/// One thing that is wrong, at the place nearest to an entry point.
#[derive(Debug, Serialize)]
pub struct Finding {
    pub severity: Severity,
    pub category: Category,
    #[serde(flatten)]
    pub error: Error,
    /// The file or the jar entry that holds the place.
    pub file: String,
    pub reachable: bool,
    /// Whether every way here passes through code that catches a failure to link.
    pub guarded: bool,
    /// The calls that lead to the place, outermost first.
    pub path: Vec<CodeLocation>,
    /// In how many places the same is wrong.
    pub count: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Severity {
    Error,
    Warning,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Category {
    /// A name that could leave the namespace. Always an error.
    Name,
    /// A class that is malformed or does not verify. Always an error.
    Verify,
    /// Version skew. An error where it is reachable and not guarded.
    Link,
    /// A jar holds a class twice. Never an error.
    Duplicate,
}

/// A capability that the code has.
#[derive(Debug, Serialize)]
pub struct Use {
    #[serde(rename = "name")]
    pub capability: Capability,
    pub reachable: bool,
    /// The method that gives it at the end of `path`.
    pub method: String,
    /// A shortest path from an entry point; if there is none, just the place of the call.
    pub path: Vec<CodeLocation>,
    /// The file or the jar entry that holds the end of `path`.
    pub file: String,
    /// In how many places the code has it.
    pub count: usize,
    /// Every method that gives it.
    pub methods: Vec<String>,
}

impl Report {
    pub fn count(&self, severity: Severity) -> usize {
        self.findings.iter().filter(|finding| finding.severity == severity).count()
    }
}
