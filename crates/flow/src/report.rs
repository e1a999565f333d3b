//! What a check found, as text, JSON and SARIF.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;

use crate::formula::Logic;
use crate::{Printable, SourceLine};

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
        // A defect may be seen from several flows. The gravest sighting stands.
        findings.sort();
        findings.dedup_by(|a, b| (&a.place, a.rule, &a.message) == (&b.place, b.rule, &b.message));
        Self { version: 1, findings, specs }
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
            | Rule::MissingParent => Severity::Error,
            Rule::RecursionBound => Severity::Note,
            _ => Severity::Warning,
        };
        Self { place: place.clone(), rule, message, severity }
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
        for Finding { place, rule, message, severity } in &self.findings {
            let (severity, rule): (&str, &str) = ((*severity).into(), (*rule).into());
            writeln!(f, "{place}: {severity}: {} [{rule}]", Printable(message))?;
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
