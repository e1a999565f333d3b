//! One assignment's JUnit tests, and the grading of a submission by them.

use std::collections::HashSet;
use std::time::Instant;

use skep_run::{Blame, Error};

use super::cells::{self, Probes};
use super::fixtures::{Fixtures, Literals};
use super::plan::{self, Class, Method, State};
use super::setup::Origin;
use super::shadows::Shadows;
use super::stand_ins::Presumed;
use super::student_tests::StudentTests;
use super::submission::Intake;
use super::test_set::{Part, Placed, Results, TestSet, removal};
use super::{coverage, hidden, invocations, libraries, owed, reading};
use crate::cancel::Cancel;
use crate::course::{Course, Grading};
use crate::files::Files;
use crate::parallel;
use crate::results::{Graded, Outcome};
use crate::source::project::Project;
use crate::source::unit::Unit;

pub struct Suite {
    tests: TestSet,
    /// If any test is hidden: the same units without those tests, and without what only they use.
    visible: Option<Vec<Unit>>,
    intake: Intake,
    presumed_helpers: Presumed,
    student_tests: Option<StudentTests>,
    /// Whether some entry of the manifest can only be for a test that JUnit alone knows of.
    has_unchecked_entry: bool,
    /// A class under test that is among the tests, and the error for a submission that has it too.
    subject: Option<(String, Error)>,
    /// For staff.
    notes: Vec<String>,
}

impl Suite {
    pub fn new(course: &mut Course, files: Files) -> Result<Self, Error> {
        let reading::Read { tests, mut layout, faulty, honesty } = reading::read(course, files)?;
        let (scheme, mut notes) = (&course.scheme, std::mem::take(&mut layout.notes));
        let classes = plan::classes(&tests.units, scheme)?;
        let methods = || classes.iter().flat_map(|class| &class.methods);
        let student_tests = StudentTests::new(course, &layout, faulty)?;
        let others: Vec<_> = student_tests
            .iter()
            .flat_map(StudentTests::rows)
            .chain(course.commands.rows())
            .collect();
        let may_have_more = classes.iter().any(|class| class.methods.is_empty());
        let checked = scheme.check(methods().map(|method| &method.test).chain(others));
        let has_unchecked_entry = checked.clone().is_err();
        if !may_have_more {
            checked?;
        }
        for method in methods().filter(|method| method.state == State::Settled) {
            let why = method.source.passed_over.iter();
            notes.extend(why.map(|why| format!("{} is not run: {why}", method.test.name)));
        }
        if methods().all(|it| it.source.passed_over.is_some())
            && !may_have_more
            && student_tests.is_none()
        {
            return Err(Error::Usage(
                ["found no tests".into()].into_iter().chain(notes).collect::<Vec<_>>().join("\n"),
            ));
        }

        // A request may send a program with its tests as one source, and no submission.
        let subject =
            owed::subject_among(&tests.units, &scheme.manifest.helpers).map(|(unit, class)| {
                let file = &unit.source.name;
                let problem = format!(
                    "{file:?} has the class {class} itself, which would stand in for the student's"
                );
                (class, Error::Usage(problem + "\ntake it out of that file"))
            });
        if let (Some((_, error)), Some(_)) = (&subject, &course.tests_folder) {
            return Err(error.clone());
        }

        let staff = || tests.units.iter().chain(&course.provided.units);
        let is_sure = layout.is_complete || !scheme.manifest.submit.is_empty();
        let presumed_helpers = match is_sure || course.tests_are_program {
            true => Presumed::default(),
            false => Presumed::new(&tests.units, &scheme.manifest, &layout.owed)?,
        };
        let uncounted =
            invocations::uncounted(&classes, &owed::simple_names(staff(), &layout.owed));
        let solution = (!uncounted.is_empty()).then(|| layout.solution.clone());
        let literals = Literals::new(staff().flat_map(|unit| unit.outline.literals()));
        let folder = course.tests_folder.as_deref().and_then(|path| path.file_name()?.to_str());
        let mut fixtures = Fixtures::new(
            [&tests, &course.provided],
            folder,
            &literals,
            &scheme.manifest.writable,
        )?;
        fixtures.check(scheme.manifest.test.iter().flat_map(|entry| &entry.files))?;
        let visible = hidden::set_apart(course, &tests.units, &classes, &mut fixtures);
        notes.extend(fixtures.unsure().map(|path| format!(
            "students see no details of visible tests, since {path:?} may be a hidden test's; list each test's `files` in grading.toml"
        )));
        let room = usize::try_from(course.options.policy.limits.disk() / 2).unwrap_or(usize::MAX);
        let shadows = Shadows {
            owed: layout.owed,
            staff: staff().flat_map(Unit::class_names).collect(),
            allowed: honesty.allowed.clone(),
        };
        let intake = Intake {
            honesty,
            shadows,
            solution: layout.solution.units,
            tests_own_errors: layout.is_whole.then(Default::default),
            literals,
            room: room.saturating_sub(fixtures.size()).max(1 << 20),
        };
        let has_agent = intake.honesty.library_classes.contains(libraries::AGENT);
        let mut suite = Self {
            tests: TestSet::new(tests.units, classes, fixtures, has_agent),
            visible,
            intake,
            presumed_helpers,
            student_tests,
            has_unchecked_entry,
            subject,
            notes,
        };
        if let Some(solution) = solution.filter(|_| !course.tests_are_program) {
            let results = suite.try_on(course, solution, &uncounted)?;
            invocations::count(&mut suite.tests.classes, &uncounted, &results)?;
        }
        Ok(suite)
    }

    /// The results of the methods at these places, with the course's own classes as the submission.
    fn try_on(
        &mut self,
        course: &Course,
        solution: Project,
        places: &[(usize, usize)],
    ) -> Result<Vec<Placed>, Error> {
        if solution.units.is_empty() {
            return Ok(Vec::new());
        }
        let planned = self.tests.classes.clone();
        for (class, Class { methods, .. }) in self.tests.classes.iter_mut().enumerate() {
            for (_, method) in
                methods.iter_mut().enumerate().filter(|(at, _)| !places.contains(&(class, *at)))
            {
                method.state = State::Unselected;
            }
        }
        let (cancel, deadline) = (&Cancel::default(), Instant::now() + course.total_time);
        let grading = Grading { course, cancel, deadline, jobs: course.jobs, class: None };
        let results = self.test(&grading, solution, &mut Graded::new(String::new(), Vec::new()));
        self.tests.classes = planned;
        results.or_else(
            |error| if error.blame() == Blame::Guest { Ok(Vec::new()) } else { Err(error) },
        )
    }

    pub fn cells(&self) -> usize {
        self.tests.classes.len() + self.student_tests.as_ref().map_or(0, |it| it.rows().count())
    }

    pub fn grade(&self, grading: &Grading, files: Result<Files, Error>, graded: &mut Graded) {
        graded.staff_notes.extend_from_slice(&self.notes);
        let own = files.and_then(|files| {
            let mut own = Project::new(files, &grading.course.options)?;
            graded.warm &= grading.javac().outline(&["parse".into()], &mut own.units)?;
            Ok(own)
        });
        let of_tests = self
            .student_tests
            .as_ref()
            .map(|it| it.grade(grading, &self.intake, own.clone(), graded));
        let tested = match self.tests.classes.is_empty() {
            true => Ok(Vec::new()),
            false => own.and_then(|own| self.test(grading, own, graded)),
        };
        let mut tests = tested.unwrap_or_else(|error| {
            let outcome = Outcome::from(error);
            graded.fail(outcome.clone());
            self.without_running(|_| Some(outcome.clone()))
        });
        tests.sort_by_key(|&(place, _)| place);
        graded.tests =
            tests.into_iter().map(|(_, test)| test).chain(of_tests.into_iter().flatten()).collect();
        if graded.tests.is_empty() && graded.passed() && grading.course.commands.is_empty() {
            graded.fail(Error::Usage("found no tests, or none that is selected".into()));
        }
    }

    /// The results of the methods that are not run: those of the plan, and those that `instead` has one for.
    fn without_running(&self, instead: impl Fn(&Method) -> Option<Outcome>) -> Vec<Placed> {
        let mut tests = Vec::new();
        for (class, methods) in self.tests.classes.iter().map(|class| &class.methods).enumerate() {
            for (at, mut method) in methods.iter().cloned().enumerate() {
                instead(&method).iter().for_each(|outcome| method.settle(outcome));
                tests
                    .extend((method.state == State::Settled).then_some(((class, at), method.test)));
            }
        }
        tests
    }

    fn test(
        &self,
        grading: &Grading,
        own: Project,
        graded: &mut Graded,
    ) -> Result<Vec<Placed>, Error> {
        if let Some((class, error)) = &self.subject
            && own.units.iter().flat_map(Unit::class_names).any(|name| name == *class)
        {
            return Err(error.clone());
        }
        self.presumed_helpers.check(&self.tests.units, &own)?;
        let sifted = self.intake.sift(grading, own, &self.tests.units, &mut graded.notes)?;
        let has_due = |class: &Class, is_hidden| {
            class.methods.iter().any(|it| it.state == State::Due && it.is_hidden() == is_hidden)
        };
        let build = |units| {
            let mut built = self.intake.build(grading, &sifted, units)?;
            self.intake.blame_course(grading, &self.tests.units, &mut built).map(|()| built)
        };
        let mut open = build(self.visible.as_ref().unwrap_or(&self.tests.units))?;
        let is_apart =
            self.visible.is_some() && self.tests.classes.iter().any(|class| has_due(class, true));
        let whole = is_apart.then(|| build(&self.tests.units)).transpose()?;
        let built = |is_hidden| whole.as_ref().filter(|_| is_hidden).unwrap_or(&open);
        let part = |class, is_hidden| Part { class, is_hidden, built: built(is_hidden) };

        // The visible ones are first, so that no hidden one uses up their time.
        let mut parts = Vec::new();
        for is_hidden in [false, true] {
            let has_work =
                |class: &Class| has_due(class, is_hidden) || !is_hidden && class.methods.is_empty();
            parts.extend(
                (0..self.tests.classes.len())
                    .filter(|&at| has_work(&self.tests.classes[at]))
                    .map(|at| part(at, is_hidden)),
            );
        }
        let run = |part: &Part| self.tests.run(grading, &sifted, part);
        let mut results = parallel::map(&parts, grading.jobs, run);
        let hidden = results
            .iter()
            .flat_map(|it| &it.unplanned)
            .filter(|(_, it)| it.is_hidden() && it.state == State::Due);
        let more: HashSet<_> = hidden
            .map(|&(class, _)| class)
            .filter(|&at| !has_due(&self.tests.classes[at], true))
            .collect();
        results.extend(more.into_iter().map(|class| run(&part(class, true))));

        if results.iter().any(|it| it.ran.was_paused) && Instant::now() >= grading.deadline {
            return Err(Error::Failed(
                "skep was paused, and the submission's total time ran out".into(),
            ));
        }
        if self.has_unchecked_entry && open.problems.is_empty() {
            let planned = self.tests.classes.iter().flat_map(|class| &class.methods);
            let unplanned = results.iter().flat_map(|it| &it.unplanned).map(|(_, method)| method);
            grading.course.scheme.check(planned.chain(unplanned).map(|method| &method.test))?;
        }
        let mut tests = self.without_running(|method| removal(built(method.is_hidden()), method));
        let mut probes = Probes::new();
        graded.warm &= !open.is_cold && !built(true).is_cold;
        for Results { tests: more, ran, .. } in results {
            tests.extend(more);
            graded.warm &= !ran.is_cold;
            ran.probes.iter().for_each(|(class, (id, reached))| {
                cells::merge_probes(&mut probes, class, id, reached)
            });
        }
        if grading.course.coverage && self.student_tests.is_none() {
            let coverage = coverage::analyse(
                grading,
                Origin::Guest,
                &open.classes[..sifted.own.units.len()],
                &probes,
            )?;
            // It shows which lines the hidden tests reach.
            if is_apart { &mut graded.staff_notes } else { &mut graded.notes }
                .push(coverage.to_string());
            graded.coverage = Some(coverage);
        }
        graded.notes.append(&mut open.notes);
        if let Some(error) = open.own_error() {
            graded.fail(error);
        }
        Ok(tests)
    }
}
