//! The course's tests, each with its points, before any submission is looked at.

use std::collections::HashSet;

use skep_run::{Error, Remedy};

use crate::results::{Outcome, Test, Verdict, Visibility};
use crate::scheme::Scheme;
use crate::source::outline::TestMethod;
use crate::source::unit::Unit;

/// A top-level class, whose tests share a cell.
#[derive(Clone)]
pub struct Class {
    /// Its place among the tests' units.
    pub unit: usize,
    pub name: String,
    /// The classes in which JUnit is to look.
    pub selected: Vec<String>,
    pub methods: Vec<Method>,
}

#[derive(Clone)]
pub struct Method {
    pub source: TestMethod,
    /// Its result, which is already settled if it is not to be run.
    pub test: Test,
    pub state: State,
    /// Whether it gets a cell to itself, and so does each of its invocations.
    pub is_fresh: bool,
    /// With fewer, it earns nothing.
    pub invocations: Option<usize>,
    /// Whether what it prints is for staff alone.
    pub suppresses_output: bool,
    pub max_output: Option<usize>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum State {
    Due,
    /// It has its result without being run.
    Settled,
    /// It gets no result.
    Unselected,
}

/// The test classes of these units.
pub fn classes(units: &[Unit], scheme: &Scheme) -> Result<Vec<Class>, Error> {
    let mut classes = Vec::new();
    for (at, unit) in units.iter().enumerate() {
        for class in &unit.outline.test_classes {
            let mut methods: Vec<Method> = Vec::new();
            let mut keys = HashSet::new();
            for source in &class.tests {
                if let Some(what) = &source.unreadable {
                    let TestMethod { class, method, .. } = source;
                    return Err(Error::Unmet(
                        format!(
                            "{class}.{method}: {what} is not known without a submission\n\
                         make it a constant among the tests, unless a library has it"
                        ),
                        Remedy::GiveLibrary,
                    ));
                }
                let method = Method::new(source.clone(), scheme);
                methods.extend(keys.insert(method.key()).then_some(method));
            }
            let (name, selected) = (class.name.clone(), class.selected.clone());
            classes.push(Class { unit: at, name, selected, methods });
        }
    }
    Ok(classes)
}

impl Method {
    pub fn new(source: TestMethod, scheme: &Scheme) -> Self {
        let name = format!("{}.{}", source.shown_class, source.signature.replace("()", ""));
        let mut test = Test::new(name, source.shown_class.clone());
        let element = |name: &str| source.graded.get(name).map_or("", String::as_str);
        // The libraries spell their defaults in several ways, such as `UNNAMED_JH61B_TEST`.
        let given = |name| {
            let lower = element(name).to_lowercase();
            let is_default =
                ["unnamed test", "unnamed_", "unnumbered"].iter().any(|it| lower.starts_with(it));
            (!lower.is_empty() && !is_default).then(|| element(name).to_owned())
        };
        let points =
            ["max_score", "points"].into_iter().find_map(|name| element(name).parse().ok());
        test.max_score = points.filter(|points| (0.0..=1e9).contains(points)).unwrap_or(1.0);
        (test.title, test.number) = (given("name").or(source.title.clone()), given("number"));
        test.visibility = Visibility::named(element("visibility"));
        test.tags.clone_from(&source.tags);
        let mut state = if scheme.apply(&mut test) { State::Due } else { State::Unselected };
        let entries = scheme.entries_for(&test);
        let is_fresh = entries.iter().rev().find_map(|entry| entry.fresh);
        let invocations = entries.iter().rev().find_map(|entry| entry.invocations);
        let disabled = source.disabled.as_ref().filter(|_| !scheme.selection.run_disabled);
        let reason = source.passed_over.as_ref().or(disabled).or(source.unmet.as_ref());
        if let Some(reason) = reason.filter(|_| state == State::Due) {
            (state, test.max_score, test.extra_credit) = (State::Settled, 0.0, 0.0);
            test.settle(Outcome::new(Verdict::Skipped, reason));
        }
        Self {
            suppresses_output: element("suppress_output") == "true",
            max_output: element("max_output_length").parse().ok().filter(|&length| length > 0),
            is_fresh: is_fresh.unwrap_or_default(),
            invocations,
            source,
            test,
            state,
        }
    }

    /// As the tester spells it: `shop.SumTest#adds(int)`.
    pub fn key(&self) -> String {
        format!("{}#{}", self.source.class, self.source.signature)
    }

    pub fn is_hidden(&self) -> bool {
        self.test.visibility != Visibility::Visible
    }

    /// Gives it its result, if it is due.
    pub fn settle(&mut self, outcome: &Outcome) {
        if self.state == State::Due {
            self.state = State::Settled;
            self.test.settle(outcome.clone());
        }
    }
}
