//! The course's test classes, and the running of one of them on a submission that has been built.

use skep_run::Blame;

use super::cells::{self, Circumstances};
use super::fixtures::Fixtures;
use super::plan::{Class, Method, State};
use super::setup::{Origin, Setup};
use super::submission::Sifted;
use super::tree::Tree;
use crate::build::compile::Built;
use crate::course::Grading;
use crate::results::{Outcome, Test, Verdict};
use crate::source::outline::Kind;
use crate::source::project::Project;
use crate::source::unit::Unit;
use crate::source::usage::Usage;

const UNSURE: &str =
    "the details are for staff, since this test can read files that may be a hidden test's";

pub struct TestSet {
    pub units: Vec<Unit>,
    pub classes: Vec<Class>,
    /// For each class, the units whose classes go into its cells.
    needs: Vec<Vec<usize>>,
    fixtures: Fixtures,
    /// Whether the libraries have the agent that Mockito needs.
    has_agent: bool,
}

/// The tests that share a class and are all hidden or all visible.
pub struct Part<'p> {
    pub class: usize,
    pub is_hidden: bool,
    pub built: &'p Built,
}

/// A result, with the place of its class and of its method in that.
pub type Placed = ((usize, usize), Test);

#[derive(Default)]
pub struct Results {
    pub tests: Vec<Placed>,
    /// The methods that were not in the plan.
    pub unplanned: Vec<(usize, Method)>,
    pub ran: cells::Ran,
}

impl TestSet {
    pub fn new(units: Vec<Unit>, classes: Vec<Class>, fixtures: Fixtures, has_agent: bool) -> Self {
        Self { needs: needs(&units, &classes), units, classes, fixtures, has_agent }
    }

    pub fn run(&self, grading: &Grading, sifted: &Sifted, part: &Part) -> Results {
        let (course, class, built) = (grading.course, &self.classes[part.class], part.built);
        let mut methods = class.methods.clone();
        let needs_fresh = self.keeps_a_stream(&sifted.own, part.class);
        for method in &mut methods {
            removal(built, method).iter().for_each(|outcome| method.settle(outcome));
            method.is_fresh |= needs_fresh;
        }
        let (own, staff) = built.classes.split_at(sifted.own.units.len());
        let (provided, tests) = staff.split_at(course.provided.units.len());
        let is_compiled = |name: &&String| {
            let path = format!("{}.class", name.replace('.', "/"));
            tests[class.unit].iter().any(|(own, _)| *own == path)
        };
        let selected: Vec<_> = class.selected.iter().filter(is_compiled).collect();
        if !methods.is_empty()
            && !methods.iter().any(|it| it.state == State::Due && it.is_hidden() == part.is_hidden)
            && selected.len() < class.selected.len()
        {
            return Results::default();
        } else if let Some(problem) =
            built.removal(&class.name, None).filter(|_| methods.is_empty())
        {
            // How many tests it has is known only to its runner, so there can be no maximum.
            let mut test = Test::new(class.name.clone(), class.name.clone());
            test.settle(Outcome::error(
                Blame::Caller,
                format!(
                    "its tests cannot be counted, since it does not compile\n{}",
                    problem.message
                ),
            ));
            return Results { tests: vec![((part.class, 0), test)], ..Results::default() };
        }

        let laid =
            self.fixtures.lay(part.is_hidden, &sifted.own.work_files().collect(), &sifted.sources);
        let mut setup = Setup::new(&course.options, laid, sifted.own.class_path().collect());
        let needs = || self.needs[part.class].iter();
        setup.add(Origin::Course, needs().map(|&unit| &tests[unit]));
        setup.add(Origin::Provided, provided);
        setup.add(Origin::Guest, own);
        setup.measure(if course.coverage { own } else { &[] });
        selected.iter().for_each(|name| setup.select(name));
        let uses = |words: &[&str]| {
            needs().any(|&unit| words.iter().any(|word| self.units[unit].words.contains(*word)))
        };
        if self.has_agent && uses(&["mockito"]) {
            setup.start_agent();
        }
        let course_moves_files = uses(&[
            "delete",
            "deleteIfExists",
            "move",
            "renameTo",
            "REPLACE_EXISTING",
            "setWritable",
        ]);
        let circumstances = Circumstances {
            problems: &built.problems,
            course_moves_files,
            stops_at_failure: false,
        };
        let mut tree = Tree::new(&course.scheme, class, methods, part.is_hidden);
        let ran = if selected.is_empty() {
            cells::Ran::default()
        } else {
            cells::run(grading, setup, circumstances, &mut tree)
        };

        let mut tests: Vec<_> = tree
            .results()
            .into_iter()
            .map(|(at, test)| ((part.class, at.unwrap_or(usize::MAX)), test))
            .collect();
        tests.iter_mut().filter(|_| !part.is_hidden).for_each(|(_, test)| self.mind_fixtures(test));
        let unplanned =
            tree.unplanned().iter().map(|method| (part.class, method.clone())).collect();
        Results { tests, unplanned, ran }
    }

    /// A guess at whose a fixture is must neither cost a mark nor show a hidden input.
    fn mind_fixtures(&self, test: &mut Test) {
        let message = test.message.as_deref().filter(|_| test.status == Verdict::Failed);
        if let Some(path) = message.and_then(|message| self.fixtures.missed_in(message)) {
            test.diagnosis = Some(format!(
                "{path:?} was taken for a hidden test's; if it is not, list it in this test's `files` in grading.toml"
            ));
            test.settle(Outcome::error(Blame::Caller, "it asked for a file that it was not given"));
        } else if self.fixtures.unsure().is_some() {
            let texts = [
                test.message.take(),
                test.trace.take(),
                Some(std::mem::take(&mut test.output)),
                test.diagnosis.take(),
            ];
            test.diagnosis = Some(texts.into_iter().flatten().collect::<Vec<_>>().join("\n"));
            test.message = test.status.is_failure().then(|| UNSURE.into());
            // A submission could put what it has read into the name of a test, or of a file.
            (test.denials, test.title) =
                (Vec::new(), test.title.take().filter(|_| !test.name.ends_with(']')));
        }
    }

    /// Whether the submission keeps a standard stream in a static field, as `static Scanner in`
    /// does, while the tests replace it. It is right as a program, so each test gets a fresh cell.
    fn keeps_a_stream(&self, own: &Project, class: usize) -> bool {
        let kept = |stream: &str| {
            let mut members = own.units.iter().flat_map(|unit| &unit.outline.members);
            members.any(|it| {
                it.is_static
                    && matches!(it.kind, Kind::Field | Kind::Initializer)
                    && it.bare.iter().any(|word| word == "System")
                    && it.selected.iter().any(|word| word == stream)
            })
        };
        let replaces = |setter: &str| {
            self.needs[class].iter().any(|&unit| self.units[unit].words.contains(setter))
        };
        [("in", "setIn"), ("out", "setOut"), ("err", "setErr")]
            .into_iter()
            .any(|(stream, setter)| replaces(setter) && kept(stream))
    }
}

/// The outcome of a test method that had to be removed for the rest to compile.
pub fn removal(built: &Built, method: &Method) -> Option<Outcome> {
    let source = &method.source;
    let classes = [&source.class, &source.shown_class]
        .into_iter()
        .find_map(|class| built.removal(class, None));
    built.removal(&source.declared_in, Some(&source.signature)).or(classes).map(cells::outcome_of)
}

/// For each class, its own unit, those that have no tests, and all that these lead to.
fn needs(units: &[Unit], classes: &[Class]) -> Vec<Vec<usize>> {
    let usage = Usage::of(units);
    let helpers = || units.iter().filter(|unit| !unit.has_tests());
    let for_all = usage.reached_from(helpers());
    let of = |class: &Class| {
        let reached = usage.reached_from([&units[class.unit]]);
        let is_needed =
            |&at: &usize| at == class.unit || reached[at] || for_all[at] || !units[at].has_tests();
        (0..units.len()).filter(is_needed).collect()
    };
    classes.iter().map(of).collect()
}
