//! What a check found, as text, JSON and SARIF.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use serde::Serialize;

use crate::formula::Logic;
use crate::{Error, Printable, Result, SourceLine};

#[derive(Debug, Serialize)]
pub struct Report {
    /// Of this format.
    pub version: u32,
    pub findings: Vec<Finding>,
    pub specs: Vec<Verdict>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Finding {
    #[serde(flatten)]
    pub place: SourceLine,
    pub rule: Rule,
    pub message: String,
    pub severity: Severity,
    /// For a finding in a parent, the flows for which it holds.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub children: Vec<Child>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Child {
    pub flow: String,
    pub file: Arc<str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(into = "&str")]
pub enum Rule {
    DanglingTarget,
    UnreachableState,
    UnhandledOutcome,
    ShadowedTransition,
    CannotEnd,
    NoMatch,
    InheritanceCycle,
    MissingParent,
    MissingSubflow,
    RecursionBound,
    ExceptionLoop,
    AmbiguousId,
    BadInput,
}

/// Gravest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(into = "&str")]
pub enum Severity {
    Error,
    Warning,
    Note,
}

#[derive(Debug, Serialize)]
pub struct Verdict {
    pub formula: String,
    pub logic: Logic,
    pub flow: String,
    pub holds: bool,
    pub counterexample: Option<Vec<Step>>,
    /// Of the flow.
    #[serde(skip)]
    pub place: SourceLine,
}

/// One position of a counterexample.
#[derive(Debug, Serialize)]
pub struct Step {
    pub state: String,
    /// The event that led here.
    pub event: Option<String>,
    /// No transition was taken: it was vetoed, or there is none.
    pub stays: bool,
    /// The variables that changed on the way. In the first step, all of them.
    pub set: BTreeMap<String, bool>,
    /// Of the transition that led here.
    #[serde(flatten)]
    pub place: SourceLine,
    /// The last step is this one again, and the steps between them repeat for ever.
    #[serde(rename = "loop")]
    pub starts_loop: bool,
}

impl Report {
    pub(crate) fn new(mut findings: Vec<Finding>, specs: Vec<Verdict>) -> Self {
        // A defect may be seen several times. For each flow, the gravest sighting stands.
        findings.sort();
        let mut merged: Vec<Finding> = Vec::new();
        let is_same = |a: &Finding, b: &Finding| {
            (&a.place, a.rule, &a.message) == (&b.place, b.rule, &b.message)
        };
        for sightings in findings.chunk_by(is_same) {
            let mut seen = BTreeSet::new();
            for alike in sightings.chunk_by(|a, b| a.severity == b.severity) {
                let first = &alike[0];
                let mut flows =
                    Vec::from_iter(alike.iter().map(|finding| finding.children.first()));
                flows.retain(|&flow| seen.insert(flow));
                let is_inherited = flows.iter().flatten().any(|flow| flow.file != first.place.file);
                let children =
                    flows.iter().flatten().filter(|_| is_inherited).map(|&it| it.clone());
                let finding = Finding { children: children.collect(), ..first.clone() };
                merged.extend((!flows.is_empty()).then_some(finding));
            }
        }
        let findings = merged;
        Self { version: 1, findings, specs }
    }

    /// Whether some file or formula could not be checked.
    pub fn has_bad_input(&self) -> bool {
        self.findings.iter().any(|it| it.rule == Rule::BadInput && it.severity == Severity::Error)
    }

    /// Whether every formula holds, and no finding is as grave as `threshold`.
    pub fn passes(&self, threshold: Severity) -> bool {
        self.specs.iter().all(|spec| spec.holds)
            && self.findings.iter().all(|finding| finding.severity > threshold)
    }
}

impl Finding {
    pub(crate) fn new(rule: Rule, place: &SourceLine, message: String) -> Self {
        let severity = match rule {
            Rule::DanglingTarget
            | Rule::UnhandledOutcome
            | Rule::InheritanceCycle
            | Rule::MissingParent
            | Rule::AmbiguousId
            | Rule::BadInput => Severity::Error,
            Rule::RecursionBound => Severity::Note,
            _ => Severity::Warning,
        };
        Self { place: place.clone(), rule, message, severity, children: Vec::new() }
    }

    /// Makes a finding of an error in one file. Any other error is passed on.
    pub(crate) fn bad_input(error: Error) -> Result<Self> {
        match &error.place {
            Some(place) => Ok(Self::new(Rule::BadInput, place, error.message)),
            None => Err(error),
        }
    }

    /// The reverse, for a finding that is an error.
    pub(crate) fn as_error(&self) -> Option<Error> {
        (self.severity == Severity::Error).then(|| self.place.error(&self.message))
    }

    /// Records the flow in which it was seen, with what that flow inherits.
    pub(crate) fn within(self, flow: impl Into<Child>) -> Self {
        Self { children: vec![flow.into()], ..self }
    }

    /// The children for which it holds, in words.
    pub(crate) fn holds_for(&self) -> Option<String> {
        match self.children.as_slice() {
            [] => None,
            [Child { flow, file }] => Some(format!("holds for {flow} ({file})")),
            all => Some(format!(
                "holds for {}",
                Vec::from_iter(all.iter().map(|it| &*it.flow)).join(", ")
            )),
        }
    }

    pub(crate) fn dangling(source: &str, target: &str, place: &SourceLine) -> Self {
        Self::new(
            Rule::DanglingTarget,
            place,
            format!("{source} leads to `{target}`, which is not a state"),
        )
    }

    /// For a transition of `state`, or a global one.
    pub(crate) fn dangling_from(state: Option<&String>, target: &str, place: &SourceLine) -> Self {
        let source = state.map_or("a global transition".to_owned(), |id| format!("`{id}`"));
        Self::dangling(&source, target, place)
    }

    pub(crate) fn into_warning(self) -> Self {
        Self { severity: self.severity.max(Severity::Warning), ..self }
    }
}

impl From<Rule> for &str {
    fn from(rule: Rule) -> Self {
        match rule {
            Rule::DanglingTarget => "dangling-target",
            Rule::UnreachableState => "unreachable-state",
            Rule::UnhandledOutcome => "unhandled-subflow-outcome",
            Rule::ShadowedTransition => "shadowed-transition",
            Rule::CannotEnd => "cannot-end",
            Rule::NoMatch => "no-matching-transition",
            Rule::InheritanceCycle => "inheritance-cycle",
            Rule::MissingParent => "missing-parent",
            Rule::MissingSubflow => "missing-subflow",
            Rule::RecursionBound => "recursion-bound",
            Rule::ExceptionLoop => "exception-loop",
            Rule::AmbiguousId => "ambiguous-id",
            Rule::BadInput => "bad-input",
        }
    }
}

impl From<Severity> for &str {
    fn from(severity: Severity) -> Self {
        match severity {
            Severity::Error => "error",
            Severity::Warning => "warning",
            Severity::Note => "note",
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for finding @ Finding { place, rule, message, severity, .. } in &self.findings {
            let (severity, rule): (&str, &str) = ((*severity).into(), (*rule).into());
            writeln!(f, "{place}: {severity}: {} [{rule}]", Printable(message))?;
            if let Some(children) = finding.holds_for() {
                writeln!(f, "    {}", Printable(&children))?;
            }
        }
        for spec in &self.specs {
            let verdict = if spec.holds { "holds" } else { "fails" };
            writeln!(f, "{}: {verdict}: {}", Printable(&spec.flow), Printable(&spec.formula))?;
            for (step, number) in spec.counterexample.iter().flatten().zip(1..) {
                if step.starts_loop {
                    writeln!(f, "       and then for ever:")?;
                }
                writeln!(f, "{number:>5}. {}  ({})", Printable(&step.to_string()), step.place)?;
            }
        }
        let count = |severity| self.findings.iter().filter(|f| f.severity == severity).count();
        write!(f, "errors: {}, warnings: {}", count(Severity::Error), count(Severity::Warning))?;
        if !self.specs.is_empty() {
            let held = self.specs.iter().filter(|spec| spec.holds).count();
            write!(f, ", formulas that hold: {held} of {}", self.specs.len())?;
        }
        writeln!(f)
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(event) = &self.event {
            write!(f, "{event} -> ")?;
        }
        write!(f, "{}{}", if self.stays { "stays at " } else { "" }, self.state)?;
        self.set.iter().try_for_each(|(name, value)| write!(f, ", {name} = {value}"))
    }
}
