//! Grading by JUnit: compile, admit, and a cell for each test class.

mod cells;
pub(super) mod frame;
mod honesty;
mod libraries;
pub(super) mod tree;

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use super::build::{self, Built, Project, Unit};
use super::source::{Class, Tag};
use super::{Files, Graded, Submission, Test, Verdict, Visibility, parallel};
use crate::course::{Course, Grading};
use crate::results::Outcome;
use honesty::Honesty;
pub(crate) use libraries::with_junit;
use skep_run::{Code, Error, Job, Part, Status, Target};
use tree::Tree;

const ARES: &str = "de.tum.in.test.api.";
const GRADED_TEST: &str = "com.gradescope.jh61b.grader.GradedTest";
/// For tests that use Gradescope's annotation, and do not bring it.
const GRADED_TEST_SOURCE: &str = r#"package com.gradescope.jh61b.grader;
@java.lang.annotation.Retention(java.lang.annotation.RetentionPolicy.RUNTIME)
public @interface GradedTest {
    String name() default ""; String number() default ""; double max_score() default 1;
    String visibility() default "visible";
    int max_output_length() default 0; boolean suppress_output() default false;
}"#;

pub struct Suite {
    tests: Project,
    /// The classes that may have tests: each one's unit, and its place in that unit's outline.
    candidates: Vec<(usize, usize)>,
    honesty: Honesty,
}

/// What came of one class.
#[derive(Default)]
struct Ran {
    results: Vec<Test>,
    /// Its test methods, selected or not, if JUnit described them.
    methods: Option<Vec<Test>>,
    is_cold: bool,
}

impl Suite {
    pub fn new(course: &mut Course, files: Files) -> Result<Self, Error> {
        let mut files = Submission::new("", files).files?;
        course.scheme.manifest.take_from(&mut files)?;
        build::keep_only_tests(&mut files);
        let mut tests = Project::of_staff(files, "tests")?;
        let imports = |wanted: &str| {
            let has =
                |unit: &&Unit| unit.outline.imports.iter().any(|name| name.starts_with(wanted));
            tests.units.iter().find(has).map(|unit| unit.source.name.clone())
        };
        if let Some(file) = imports(ARES) {
            return Err(Error::Usage(format!("{file:?} {}", include_str!("ares.txt"))));
        }
        let (options, library_classes) = with_junit(&course.options)?;
        let staff: Vec<_> =
            tests.units.iter().chain(&course.provided.units).flat_map(Unit::class_names).collect();
        let is_at_hand =
            library_classes.contains(GRADED_TEST) || staff.iter().any(|name| name == GRADED_TEST);
        if !is_at_hand && imports(GRADED_TEST.trim_end_matches("GradedTest")).is_some() {
            tests.units.push(Unit::new("skep/GradedTest.java".into(), GRADED_TEST_SOURCE.into()));
        }
        let mut candidates = Vec::new();
        for (at, unit) in tests.units.iter().enumerate() {
            let outline = &unit.outline;
            let inherits =
                ["extends", "implements"].iter().any(|word| outline.words.contains(*word));
            let is_candidate = |class: &Class| {
                class.is_top_level && family(unit, class).any(|member| !member.is_abstract)
            };
            let classes =
                (0..outline.classes.len()).filter(|&class| is_candidate(&outline.classes[class]));
            candidates.extend(
                classes.filter(|_| outline.is_annotated || inherits).map(|class| (at, class)),
            );
        }
        if candidates.is_empty() {
            return Err(Error::Usage("found no tests".into()));
        }
        let honesty = Honesty::new(&course.options, library_classes)?;
        course.options = options;
        // Admission has then been done, and for the submission's code alone.
        course.options.policy.deny_code.clear();
        Ok(Self { tests, candidates, honesty })
    }

    pub fn cells(&self) -> usize {
        self.candidates.len()
    }

    pub fn grade(&self, grading: &Grading, files: Result<Files, Error>, graded: &mut Graded) {
        let prepared = files.and_then(|files| self.prepare(grading, files, graded));
        let ran = match &prepared {
            Ok((own, built)) => {
                let run = |&candidate: &_| self.run(grading, own, built, candidate);
                parallel::map(&self.candidates, grading.jobs, run)
            }
            Err(error) => {
                graded.fail(error.clone());
                let outcome = Outcome::from(error.clone());
                let (verdict, message) = (outcome.verdict(), outcome.message);
                let unrun = |&candidate: &_| self.unrun(grading, candidate, verdict, &message);
                self.candidates.iter().map(unrun).collect()
            }
        };
        let methods: Option<Vec<_>> = ran.iter().map(|ran| ran.methods.as_ref()).collect();
        let checked = methods.map(|all| grading.course.scheme.check(all.iter().copied().flatten()));
        graded.warm &= !ran.iter().any(|ran| ran.is_cold);
        graded.tests = ran.into_iter().flat_map(|ran| ran.results).collect();
        if let Some(Err(error)) = checked {
            graded.tests.clear();
            graded.fail(error);
        } else if graded.tests.is_empty() && graded.passed() {
            graded.fail(Error::Usage("found no tests, or none that is selected".into()));
        }
    }

    fn prepare(
        &self,
        grading: &Grading,
        files: Files,
        graded: &mut Graded,
    ) -> Result<(Project, Built), Error> {
        let (course, mut own) = (grading.course, Project::new(files));
        if own.units.is_empty() {
            graded.notes.push("the submission has no Java source".into());
        }
        own.leave_out_own_tests(&[&self.tests, &course.provided], &mut graded.notes);
        self.honesty.sift(&mut own, &self.tests, &mut graded.notes);
        own.defer_to(&[&self.tests, &course.provided], &mut graded.notes);
        let mut built = build::build(grading, &own.units, &self.tests.units)?;
        graded.warm = built.warm;
        if !built.own_errors.is_empty() {
            graded.fail(Error::Compile(built.own_errors.clone()));
        }
        let (classes, staff) = built.classes.split_at_mut(own.units.len());
        self.honesty.admit(classes, staff, &self.tests)?;
        if course.scheme.selection.run_disabled {
            staff.iter_mut().flatten().for_each(|(_, class)| enable(class));
        }
        Ok((own, built))
    }

    fn run(
        &self,
        grading: &Grading,
        own: &Project,
        built: &Built,
        candidate: (usize, usize),
    ) -> Ran {
        let (course, unit) = (grading.course, &self.tests.units[candidate.0]);
        let first_test = built.classes.len() - self.tests.units.len();
        if let Some(errors) = &built.errors[first_test + candidate.0] {
            return self.unrun(grading, candidate, Verdict::Ended(Status::CompileError), errors);
        }
        let class = &unit.outline.classes[candidate.1];
        // In this order, and after the libraries, so that a submission's class hides none of theirs.
        let authors = [
            (
                &self.tests,
                self.needed_by(candidate.0).into_iter().map(|at| first_test + at).collect(),
            ),
            (&course.provided, Vec::from_iter(own.units.len()..first_test)),
            (own, Vec::from_iter(0..own.units.len())),
        ];
        let parts = authors.each_ref().map(|(project, units)| {
            let classes = units.iter().flat_map(|&at| built.classes[at].iter().cloned());
            Part::Files(build::last_of_each(project.class_path().chain(classes)))
        });
        let job = Job {
            args: family(unit, class)
                .map(|member| unit.outline.qualified(&member.name).into())
                .collect(),
            options: course.options.clone(),
            files: build::work_files(&[own, &course.provided, &self.tests]),
            ..Job::new(Target::Code(Arc::new(Code { parts: parts.into() })))
        };
        let name = unit.outline.qualified(&class.name);
        let mut tree = Tree::new(&course.scheme, &name);
        match cells::run(grading, job, &mut tree) {
            Ok(warm) => {
                let (results, methods) = tree.results();
                Ran { results, methods: Some(methods), is_cold: !warm }
            }
            Err((verdict, message)) => self.unrun(grading, candidate, verdict, &message),
        }
    }

    /// The units whose classes go into a unit's cell. Other tests, which may be hidden, stay out.
    fn needed_by(&self, unit: usize) -> Vec<usize> {
        let units = &self.tests.units;
        let (mut needed, mut others): (Vec<_>, Vec<_>) =
            (0..units.len()).partition(|&at| at == unit || !units[at].outline.has_tests());
        let mut open = vec![unit];
        let mut seen = HashSet::from([unit]);
        while let Some(user) = open.pop().map(|at| &units[at]) {
            open.extend((0..units.len()).filter(|&at| {
                (user.uses(&units[at]) || user.quotes(&units[at])) && seen.insert(at)
            }));
        }
        others.retain(|at| seen.contains(at));
        needed.append(&mut others);
        needed
    }

    /// The results of a class that JUnit did not get to see. Its tests are read from its source.
    fn unrun(
        &self,
        grading: &Grading,
        (unit, class): (usize, usize),
        verdict: Verdict,
        message: &str,
    ) -> Ran {
        let (scheme, unit) = (&grading.course.scheme, &self.tests.units[unit]);
        let top = &unit.outline.classes[class];
        let (mut results, mut has_tests) = (Vec::new(), false);
        for class in family(unit, top).filter(|class| !class.is_abstract) {
            let (name, mut seen) = (unit.outline.qualified(&class.name), HashSet::new());
            for (owner, method) in self
                .ancestry(class)
                .into_iter()
                .flat_map(|owner| owner.tests.iter().map(move |method| (owner, method)))
            {
                let mut test = Test::new(format!("{name}.{}", method.name), name.clone());
                let element = |keys: &[&str]| {
                    method
                        .graded
                        .iter()
                        .find(|(key, _)| keys.contains(&&**key))
                        .map_or("", |(_, value)| value)
                };
                annotate(
                    &mut test,
                    [&["max_score", "points"][..], &["name"], &["number"], &["visibility"]]
                        .map(element),
                );
                let tags =
                    [&top.tags, &class.tags, &owner.tags, &method.tags].into_iter().flatten();
                let (mut names, mut may_have_more) = (BTreeSet::new(), false);
                for tag in tags.flat_map(|tag| self.meaning_of(tag)) {
                    match tag {
                        Tag::Named(name) => drop(names.insert(name.clone())),
                        Tag::Unreadable => may_have_more = true,
                        Tag::Annotation(_) => {}
                    }
                }
                test.tags = names.into_iter().collect();
                if may_have_more && scheme.hides_by_tag() {
                    test.visibility = Visibility::Hidden;
                }
                has_tests = true;
                let is_overridden = !seen.insert(&method.name) && !std::ptr::eq(owner, class);
                if !is_overridden && scheme.apply(&mut test) {
                    match method.is_disabled && !scheme.selection.run_disabled {
                        true => test.settle(Outcome::new(Verdict::Skipped, "")),
                        false => test.settle(Outcome::new(verdict, message)),
                    }
                    results.push(test);
                }
            }
        }
        // Its tests may be marked by an annotation of the course's own.
        if !has_tests && unit.outline.is_annotated && !unit.outline.has_tests() {
            let name = unit.outline.qualified(&top.name);
            let mut test = Test::new(name.clone(), name);
            scheme.apply(&mut test);
            test.max_score = 0.0;
            test.settle(Outcome::new(verdict, message));
            results.push(test);
        }
        Ran { results, ..Ran::default() }
    }

    /// An annotation of the course's own stands for the tags that it bears.
    fn meaning_of<'s>(&'s self, tag: &'s Tag) -> Vec<&'s Tag> {
        let Tag::Annotation(name) = tag else { return vec![tag] };
        let classes = self.tests.units.iter().flat_map(|unit| &unit.outline.classes);
        let named = classes.filter(|class| class.name.rsplit('$').next() == Some(name));
        named.flat_map(|class| &class.tags).collect()
    }

    /// A class, and those of the tests that it inherits from.
    fn ancestry<'s>(&'s self, class: &'s Class) -> Vec<&'s Class> {
        let (mut found, mut next) = (vec![class], 0);
        while let Some(&class) = found.get(next) {
            next += 1;
            let supertypes =
                class.above.iter().skip_while(|word| !matches!(&***word, "extends" | "implements"));
            for other in self.tests.units.iter().flat_map(|unit| &unit.outline.classes) {
                let is_above =
                    supertypes.clone().any(|name| other.name.rsplit('$').next() == Some(name));
                if is_above && !found.iter().any(|known| std::ptr::eq(*known, other)) {
                    found.push(other);
                }
            }
        }
        found
    }
}

/// A top-level class, and those nested in it.
fn family<'u>(unit: &'u Unit, top: &'u Class) -> impl Iterator<Item = &'u Class> {
    let from_top = unit.outline.classes.iter().skip_while(move |class| !std::ptr::eq(*class, top));
    from_top.take_while(move |class| std::ptr::eq(*class, top) || !class.is_top_level)
}

/// Renames `@Disabled` and `@Ignore` in a class file. The JVM passes over an annotation that is missing.
fn enable(class: &mut [u8]) {
    // Each is a whole constant: its tag, its length and its text.
    for mark in
        [&b"\x01\0\x20Lorg/junit/jupiter/api/Disabled;"[..], b"\x01\0\x12Lorg/junit/Ignore;"]
    {
        if let Some(at) = class.windows(mark.len()).position(|bytes| bytes == mark) {
            class[at + mark.len() - 2] = b'_';
        }
    }
}

/// Takes on the elements of a `@GradedTest`, which are empty if there is none.
fn annotate(test: &mut Test, [points, title, number, visibility]: [&str; 4]) {
    let given = |text: &str| {
        let is_default =
            text.is_empty() || ["Unnamed", "Unnumbered"].iter().any(|word| text.starts_with(word));
        (!is_default).then(|| text.to_owned())
    };
    let points = points.trim_end_matches(['d', 'D', 'f', 'F']).parse().ok();
    test.max_score = points.filter(|points| (0.0..=1e9).contains(points)).unwrap_or(test.max_score);
    (test.title, test.number) = (given(title).or(test.title.take()), given(number));
    test.visibility = Visibility::named(visibility);
}
