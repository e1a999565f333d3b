//! Runs a student's own tests on the reference solution, and on faulty ones.

use skep_run::{Blame, Error};

use super::cells::{self, Circumstances, Probes};
use super::fixtures::Laid;
use super::plan::{self, Class, State};
use super::reading;
use super::setup::{Origin, Setup};
use super::submission::Intake;
use super::tree::Tree;
use crate::build::compile::{self, Author, Built, Sources};
use crate::build::sift;
use crate::course::Grading;
use crate::files::Files;
use crate::results::{Graded, Outcome, Test, Verdict};
use crate::scheme::Scheme;
use crate::source::project::{self, Project};
use crate::source::usage::Usage;

/// How often a test that caught a fault must do so again, and pass on the solution again. One that
/// fails at random then rarely counts.
const CONFIRMATIONS: usize = 3;

pub struct Reference {
    pub solution: Project,
    /// The solution's classes, and then the provided ones.
    pub right: Vec<Files>,
}

/// A student's tests, compiled.
pub struct Tests {
    own: Project,
    built: Built,
    classes: Vec<Class>,
}

impl Reference {
    /// Compiles the submission's tests, and what they use of it, against the solution.
    pub fn prepare(
        &self,
        grading: &Grading,
        intake: &Intake,
        mut own: Project,
        graded: &mut Graded,
    ) -> Result<Tests, Error> {
        let staff: Vec<_> =
            self.solution.units.iter().chain(&grading.course.provided.units).collect();
        own.find_root();
        intake.honesty.sift(&mut own, &mut Vec::new());
        own.units
            .retain(|unit| !unit.class_names().any(|name| intake.shadows.staff.contains(&name)));
        sift::drop_copies(&mut own, &staff, &mut Vec::new());
        let roots = (0..own.units.len()).filter(|&at| own.units[at].uses_junit()).collect();
        let mut used = Usage::of(&own.units).closure(roots).into_iter();
        own.units.retain(|_| used.next() == Some(true));
        let mut all: Vec<_> = own.units.drain(..).chain(staff.iter().copied().cloned()).collect();
        graded.warm &=
            grading.javac().outline(&reading::question(&grading.course.options), &mut all)?;
        all.truncate(all.len() - staff.len());
        own.units = all;

        // Both are compiled at once, so that the student gets javac's own messages.
        let units = own.units.iter().map(|unit| (Author::Own, unit));
        let units = units.chain(staff.iter().map(|&unit| (Author::Provided, unit))).collect();
        let mut built = compile::build(grading.javac(), &Sources { units, ..Sources::default() })?;
        built.classes.truncate(own.units.len());
        intake.honesty.admit(&mut built.classes, &self.right, true)?;
        if let Some(error) = built.own_error() {
            graded.fail(error);
        }
        for method in own
            .units
            .iter_mut()
            .flat_map(|unit| &mut unit.outline.test_classes)
            .flat_map(|class| &mut class.tests)
        {
            (method.graded, method.unreadable) = Default::default();
        }
        let mut classes = plan::classes(&own.units, &Scheme::default())?;
        classes.retain(|class| {
            built.removal(&class.name, None).is_none() && own.units[class.unit].defect.is_none()
        });
        Ok(Tests { own, built, classes })
    }

    /// The classes with only those methods due that pass on the solution, and whether all did.
    pub fn validate(&self, grading: &Grading, tests: &Tests) -> (Vec<Class>, Outcome) {
        let (mut valid, mut failures) = (tests.classes.clone(), Vec::new());
        for class in &mut valid {
            let results = self.results(grading, tests, class, &self.right, None, false);
            for (at, test) in results.into_iter().filter(|(_, test)| test.status != Verdict::Passed)
            {
                if test.blame == Some(Blame::Skep) {
                    return (
                        Vec::new(),
                        Outcome::error(Blame::Skep, test.message.unwrap_or_default()),
                    );
                }
                // A class that fails as a whole would seem to catch every fault.
                let known = at.filter(|&at| at < class.methods.len());
                let methods = known.map_or(0..class.methods.len(), |at| at..at + 1);
                class.methods[methods]
                    .iter_mut()
                    .for_each(|method| method.state = State::Unselected);
                let message = test.message.unwrap_or_default();
                failures
                    .extend(test.status.is_failure().then(|| format!("{}: {message}", test.name)));
            }
        }
        valid.retain(|class| class.methods.iter().any(|method| method.state == State::Due));
        failures.truncate(20);
        let outcome = match (failures.is_empty(), valid.is_empty()) {
            (true, false) => Outcome::new(Verdict::Passed, ""),
            (true, true) => {
                Outcome::new(Verdict::Failed, "the submission has no test that JUnit runs")
            }
            (false, _) => Outcome::new(
                Verdict::Failed,
                format!(
                    "these fail on a right solution, and so do not count:\n{}",
                    failures.join("\n")
                ),
            ),
        };
        (valid, outcome)
    }

    pub fn catch(
        &self,
        grading: &Grading,
        tests: &Tests,
        valid: &[Class],
        faulty: &[Files],
    ) -> Outcome {
        let caught = || {
            for class in valid {
                let Some(failure) = self.run(grading, tests, class, faulty, None)? else {
                    continue;
                };
                for _ in 0..CONFIRMATIONS {
                    let is_steady = self.run(grading, tests, class, &self.right, None)?.is_none()
                        && (failure.status != Verdict::Failed
                            || self
                                .run(grading, tests, class, faulty, None)?
                                .is_some_and(|it| it.name == failure.name));
                    if !is_steady {
                        return Ok(Outcome::new(
                            Verdict::Failed,
                            format!("the tests in {} do not always end the same way", class.name),
                        ));
                    }
                }
                return Ok(Outcome::new(Verdict::Passed, ""));
            }
            Ok(Outcome::new(Verdict::Failed, "no test fails on this faulty solution"))
        };
        caught().unwrap_or_else(|outcome| outcome)
    }

    /// The first test that fails. An error is the outcome of the check as a whole.
    pub fn run(
        &self,
        grading: &Grading,
        tests: &Tests,
        class: &Class,
        solution: &[Files],
        probes: Option<&mut Probes>,
    ) -> Result<Option<Test>, Outcome> {
        let results = self.results(grading, tests, class, solution, probes, true);
        if let Some((status, message)) = grading.interruption() {
            return Err(Outcome::new(Verdict::Ended(status), message));
        }
        match results.into_iter().map(|(_, test)| test).find(|test| test.status.is_failure()) {
            Some(test) if test.blame == Some(Blame::Skep) => {
                Err(Outcome::error(Blame::Skep, test.message.unwrap_or_default()))
            }
            failure => Ok(failure),
        }
    }

    fn results(
        &self,
        grading: &Grading,
        tests: &Tests,
        class: &Class,
        solution: &[Files],
        probes: Option<&mut Probes>,
        stops_at_failure: bool,
    ) -> Vec<(Option<usize>, Test)> {
        let (course, scheme) = (grading.course, Scheme::default());
        let work = project::merge(tests.own.work_files().chain(course.provided.work_files()));
        let class_path =
            [self.solution.class_path().collect(), course.provided.class_path().collect()];
        let laid = Laid { class_path, work, protected: Vec::new() };
        let mut setup = Setup::new(&course.options, laid, tests.own.class_path().collect());
        setup.add(Origin::Course, solution);
        setup.add(Origin::Guest, &tests.built.classes);
        setup.measure(if probes.is_some() { &solution[..self.solution.units.len()] } else { &[] });
        class.selected.iter().for_each(|name| setup.select(name));
        let circumstances = Circumstances {
            problems: &tests.built.problems,
            stops_at_failure,
            ..Circumstances::default()
        };
        let mut tree = Tree::new(&scheme, class, class.methods.clone(), false);
        if !class.selected.is_empty() {
            let ran = cells::run(grading, setup, circumstances, &mut tree);
            if let Some(probes) = probes {
                ran.probes.iter().for_each(|(class, (id, reached))| {
                    cells::merge_probes(probes, class, id, reached)
                });
            }
        }
        tree.results()
    }
}
