//! Grades a student's own tests, by the faulty solutions that they catch and by what they cover.
//!
//! Here the tests are the guest, and the solutions are the course's. A solution's classes are in no
//! file, so a test can tell one from another only by what it does.

use std::collections::{BTreeMap, HashSet};

use skep_run::{Blame, Error};

use super::cells::{self, Circumstances, Probes};
use super::fixtures::Laid;
use super::layout::Layout;
use super::plan::{self, Class, State};
use super::setup::{Origin, Setup};
use super::submission::Intake;
use super::tree::Tree;
use super::{coverage, reading};
use crate::build::compile::{self, Author, Built, Sources};
use crate::build::sift;
use crate::cancel::Cancel;
use crate::course::{Course, Grading};
use crate::coverage::Counter;
use crate::files::Files;
use crate::parallel;
use crate::results::{Graded, Outcome, Test, Verdict};
use crate::scheme::Scheme;
use crate::source::project::{self, Project};
use crate::source::unit::{Javac, Unit};
use crate::source::usage::Usage;

/// How often a test that caught a fault must do so again, and pass on the solution again. One that
/// fails at random then rarely counts.
const CONFIRMATIONS: usize = 3;

pub struct StudentTests {
    solution: Project,
    /// The solution's classes, and then the provided ones.
    right: Vec<Files>,
    checks: Vec<(Test, Check, bool)>,
}

enum Check {
    /// They all pass on the solution.
    Pass,
    /// One of those fails on these classes.
    Catch(Vec<Files>),
    Lines(f64),
    Branches(f64),
}

/// A student's tests, compiled.
struct Tests {
    own: Project,
    built: Built,
    classes: Vec<Class>,
}

impl StudentTests {
    pub fn new(course: &Course, layout: &Layout, faulty: Files) -> Result<Option<Self>, Error> {
        let Some(settings) = &course.scheme.manifest.student_tests else { return Ok(None) };
        if !layout.is_complete {
            let remedy = "name it with --solution, or in grading.toml as solution = \"FOLDER\"";
            return Err(Error::Usage(format!(
                "[student_tests] needs the reference solution\n{remedy}"
            )));
        }
        let javac =
            Javac { skep: &course.skep, options: &course.options, cancel: &Cancel::default() };
        let compile = |name: &str, changed: &[Unit]| {
            let replaced: HashSet<_> = changed.iter().flat_map(Unit::class_names).collect();
            let rest = layout
                .solution
                .units
                .iter()
                .filter(|it| !it.class_names().any(|name| replaced.contains(&name)));
            let units = changed
                .iter()
                .chain(rest)
                .chain(&course.provided.units)
                .map(|unit| (Author::Own, unit));
            let built =
                compile::build(javac, &Sources { units: units.collect(), ..Sources::default() })?;
            match built.own_errors.is_empty() {
                true => Ok(built.classes),
                false => {
                    Err(Error::Usage(format!("{name} does not compile\n{}", built.own_errors)))
                }
            }
        };
        let mut faults = BTreeMap::<_, Files>::new();
        for (path, bytes) in faulty {
            let name = path.split('/').next().unwrap_or_default().trim_end_matches(".java");
            faults.entry(name.to_owned()).or_default().push((path, bytes));
        }
        let mut checks = vec![("pass".to_owned(), Check::Pass)];
        for (name, files) in faults {
            let mut project = Project::new(files, &course.options)?;
            javac.outline(&["parse".into()], &mut project.units)?;
            if !project
                .units
                .iter()
                .flat_map(Unit::class_names)
                .any(|class| layout.owed.contains(&class))
            {
                return Err(Error::Usage(format!(
                    "the faulty solution {name:?} has no class of the solution's"
                )));
            }
            sift::drop_copies(&mut project, &[], &mut Vec::new());
            let classes = compile(&format!("the faulty solution {name:?}"), &project.units)?;
            checks.push((format!("catch/{name}"), Check::Catch(classes)));
        }
        checks.extend(settings.lines.map(|share| ("lines".into(), Check::Lines(share))));
        checks.extend(settings.branches.map(|share| ("branches".into(), Check::Branches(share))));
        let with_test = |(name, check): (String, Check)| {
            let mut test = Test::new(format!("student-tests/{name}"), "student-tests".into());
            // Any empty test passes.
            test.max_score = if matches!(check, Check::Pass) { 0.0 } else { 1.0 };
            let is_selected = course.scheme.apply(&mut test);
            (test, check, is_selected)
        };
        let (solution, right) = (layout.solution.clone(), compile("the solution", &[])?);
        Ok(Some(Self { solution, right, checks: checks.into_iter().map(with_test).collect() }))
    }

    /// Its results, as they are before any is run.
    pub fn rows(&self) -> impl Iterator<Item = &Test> {
        self.checks.iter().map(|(test, ..)| test)
    }

    pub fn grade(
        &self,
        grading: &Grading,
        intake: &Intake,
        own: Result<Project, Error>,
        graded: &mut Graded,
    ) -> Vec<Test> {
        let checks: Vec<_> = self.checks.iter().filter(|(.., is_selected)| *is_selected).collect();
        let outcomes =
            own.and_then(|own| self.prepare(grading, intake, own, graded)).and_then(|tests| {
                let measures = grading.course.coverage
                    || checks
                        .iter()
                        .any(|(_, check, _)| matches!(check, Check::Lines(_) | Check::Branches(_)));
                let (valid, pass) = self.validate(grading, &tests);
                let mut probes = Probes::new();
                if measures {
                    valid.iter().for_each(|class| {
                        drop(self.run(grading, &tests, class, &self.right, Some(&mut probes)))
                    });
                    let solution = &self.right[..self.solution.units.len()];
                    let coverage = coverage::analyse(grading, Origin::Course, solution, &probes)?;
                    graded.notes.push(format!("{coverage} of the solution"));
                    graded.coverage = Some(coverage);
                }
                let coverage = graded.coverage.clone().unwrap_or_default();
                Ok(parallel::map(&checks, grading.jobs, |(_, check, _)| match check {
                    _ if pass.verdict() == Verdict::ERROR => pass.clone(),
                    Check::Pass => pass.clone(),
                    Check::Catch(faulty) => self.catch(grading, &tests, &valid, faulty),
                    Check::Lines(share) => reaches(coverage.lines, *share, "lines"),
                    Check::Branches(share) => reaches(coverage.branches, *share, "branches"),
                }))
            });
        let outcomes = outcomes.unwrap_or_else(|error| {
            graded.fail(error.clone());
            vec![error.into(); checks.len()]
        });
        let settled = |((test, ..), outcome): (&(Test, Check, bool), Outcome)| {
            let mut test = test.clone();
            test.settle(outcome);
            test
        };
        checks.into_iter().zip(outcomes).map(settled).collect()
    }

    /// Compiles the submission's tests, and what they use of it, against the solution.
    fn prepare(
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
        if !built.own_errors.is_empty() {
            graded.fail(Error::Compile(built.own_errors.clone()));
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
    fn validate(&self, grading: &Grading, tests: &Tests) -> (Vec<Class>, Outcome) {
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

    fn catch(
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
    fn run(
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

fn reaches(Counter { covered, total }: Counter, share: f64, what: &str) -> Outcome {
    let needed = (f64::from(total) * share - 1e-9).ceil().max(0.0);
    let verdict = if f64::from(covered) >= needed { Verdict::Passed } else { Verdict::Failed };
    Outcome::new(
        verdict,
        format!(
            "the tests cover {covered} of the solution's {total} {what}, and must cover {needed}"
        ),
    )
}
