//! Grades a student's own tests, by the faulty solutions that they catch and by what they cover.
//!
//! Here the tests are the guest, and the solutions are the course's. A solution's classes are in no
//! file, so a test can tell one from another only by what it does.

use std::collections::{BTreeMap, HashSet};

use skep_run::{Error, Remedy};

use super::cells::Probes;
use super::coverage;
use super::layout::Layout;
use super::reference::Reference;
use super::setup::Origin;
use super::submission::Intake;
use crate::build::compile::{self, Author, Sources};
use crate::build::sift;
use crate::cancel::Cancel;
use crate::course::{Course, Grading};
use crate::coverage::Counter;
use crate::files::Files;
use crate::parallel;
use crate::results::{Graded, Outcome, Test, Verdict};
use crate::source::project::Project;
use crate::source::unit::{Javac, Unit};

pub struct StudentTests {
    reference: Reference,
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

impl StudentTests {
    pub fn new(course: &Course, layout: &Layout, faulty: Files) -> Result<Option<Self>, Error> {
        let Some(settings) = &course.scheme.manifest.student_tests else { return Ok(None) };
        if !layout.is_complete {
            let problem = "[student_tests] needs the reference solution, as by solution = \"FOLDER\" in grading.toml";
            return Err(Error::Unmet(problem.into(), Remedy::GiveSolution));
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
        Ok(Some(Self {
            reference: Reference { solution, right },
            checks: checks.into_iter().map(with_test).collect(),
        }))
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
        let outcomes = own
            .and_then(|own| self.reference.prepare(grading, intake, own, graded))
            .and_then(|tests| {
                let measures = grading.course.coverage
                    || checks
                        .iter()
                        .any(|(_, check, _)| matches!(check, Check::Lines(_) | Check::Branches(_)));
                let (valid, pass) = self.reference.validate(grading, &tests);
                let mut probes = Probes::new();
                if measures {
                    valid.iter().for_each(|class| {
                        drop(self.reference.run(
                            grading,
                            &tests,
                            class,
                            &self.reference.right,
                            Some(&mut probes),
                        ))
                    });
                    let solution = &self.reference.right[..self.reference.solution.units.len()];
                    let coverage = coverage::analyse(grading, Origin::Course, solution, &probes)?;
                    graded.notes.push(format!("{coverage} of the solution"));
                    graded.coverage = Some(coverage);
                }
                let coverage = graded.coverage.clone().unwrap_or_default();
                Ok(parallel::map(&checks, grading.jobs, |(_, check, _)| match check {
                    _ if pass.verdict() == Verdict::ERROR => pass.clone(),
                    Check::Pass => pass.clone(),
                    Check::Catch(faulty) => self.reference.catch(grading, &tests, &valid, faulty),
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
