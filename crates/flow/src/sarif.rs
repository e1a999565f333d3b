//! A report as a SARIF log.

use std::path::Path;

use serde_json::{Value, json};
use skep_text::sarif::{self, Location, Log};

use crate::SourceLine;
use crate::report::{Report, Rule, Severity};

impl Report {
    /// A counterexample is a code flow. Files are named by their paths from `root`.
    pub fn sarif(&self, root: &Path) -> Value {
        let mut log = Log::new(root);
        for found in &self.findings {
            let children = found.holds_for().map(|it| format!("; {it}")).unwrap_or_default();
            log.add(finding(
                describe(found.rule),
                found.severity,
                format!("{}{children}", found.message),
                &found.place,
            ));
        }
        for spec in &self.specs {
            let Some(steps) = &spec.counterexample else { continue };
            let rule = sarif::Rule {
                id: "formula-fails".into(),
                description: "Some run of the flow breaks a formula.",
                help: "Follow the code flow, which is such a run, to the transition that should not be possible.",
            };
            let steps = steps
                .iter()
                .map(|step| Location { message: Some(step.to_string()), ..location(&step.place) });
            let message = format!("`{}` fails", spec.formula);
            log.add(sarif::Finding {
                steps: steps.collect(),
                ..finding(rule, Severity::Error, message, &spec.place)
            });
        }
        log.into_json()
    }
}

fn finding(
    rule: sarif::Rule,
    severity: Severity,
    message: String,
    place: &SourceLine,
) -> sarif::Finding {
    let (level, location) = (severity.into(), location(place));
    sarif::Finding {
        rule,
        level,
        message,
        location,
        related: None,
        steps: Vec::new(),
        count: 1,
        properties: json!({}),
    }
}

fn location(place: &SourceLine) -> Location {
    Location {
        file: Some((*place.file).into()),
        line: Some(place.line as usize),
        ..Location::default()
    }
}

fn describe(rule: Rule) -> sarif::Rule {
    let (description, help) = match rule {
        Rule::DanglingTarget => {
            ("A transition or the start names no state.", "Correct the name, or add the state.")
        }
        Rule::UnreachableState => {
            ("No run enters this state.", "Add a transition to it, or remove it.")
        }
        Rule::UnhandledOutcome => (
            "A subflow can end in a state for which its caller has no transition.",
            "Give the subflow state a transition on that end state's id.",
        ),
        Rule::ShadowedTransition => (
            "An earlier transition always matches first.",
            "Change the order of the transitions, or remove this one.",
        ),
        Rule::CannotEnd => (
            "Some run enters this state, and can then reach no end state.",
            "Add a way from here to an end state.",
        ),
        Rule::NoMatch => (
            "A decision or an action state can be left with no matching transition.",
            "Add an else, or a transition for the remaining results.",
        ),
        Rule::InheritanceCycle => {
            ("A flow or a state inherits from itself.", "Remove one of the parents.")
        }
        Rule::MissingParent => (
            "The parent of a flow or of a state was not found.",
            "Correct its name, or give its file to the check.",
        ),
        Rule::MissingSubflow => (
            "A subflow was not found, so its call is taken to have any outcome.",
            "Correct its name, or give its file to the check.",
        ),
        Rule::ExceptionLoop => (
            "An exception handler leads to code that can throw into the same handler, without end.",
            "Move that code, or give its state a handler that leads elsewhere.",
        ),
        Rule::AmbiguousId => (
            "One id may mean several flows.",
            "Give the flows ids of their own, or name the one that is meant with --flow.",
        ),
        Rule::BadInput => {
            ("A file or a formula could not be checked.", "Correct it as the message says.")
        }
        Rule::RecursionBound => (
            "A subflow's call lies deeper than the check follows.",
            "Raise the depth with --recursion.",
        ),
    };
    sarif::Rule { id: <&str>::from(rule).into(), description, help }
}
