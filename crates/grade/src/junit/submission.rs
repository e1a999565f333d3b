//! Makes a submission ready for the tests: sifts it, compiles it with them, and admits it.

use std::collections::HashSet;
use std::sync::OnceLock;

use skep_run::{Error, Remedy};

use super::fixtures::{self, Literals};
use super::honesty::Honesty;
use super::shadows::Shadows;
use super::slips;
use crate::build::compile::{self, Author, Built, Problem, Sources};
use crate::build::{needs, sift};
use crate::course::Grading;
use crate::files::Files;
use crate::source::project::Project;
use crate::source::unit::Unit;
use crate::source::usage::Usage;

/// A submission, without what is not to be graded.
pub struct Sifted {
    pub own: Project,
    /// The paths of the units that nothing uses.
    spare: HashSet<String>,
    /// Its sources as they were handed in, for tests that read them.
    pub sources: Files,
}

/// What the course needs to make any submission ready.
pub struct Intake {
    pub honesty: Honesty,
    pub shadows: Shadows,
    /// The course's own version of the classes that a student owes, if it has one.
    pub solution: Vec<Unit>,
    /// If that is whole: the errors that the tests have with it too, once they were needed.
    pub tests_own_errors: Option<OnceLock<Vec<String>>>,
    /// The strings in the course's code.
    pub literals: Literals,
    /// How much of the disk limit a submission's own files may take.
    pub room: usize,
}

impl Intake {
    /// `own` has its outlines.
    pub fn sift(
        &self,
        grading: &Grading,
        mut own: Project,
        tests: &[Unit],
        notes: &mut Vec<String>,
    ) -> Result<Sifted, Error> {
        own.find_root();
        let provided = &grading.course.provided.units;
        let staff: Vec<_> = tests.iter().chain(provided).collect();
        needs::check(&staff, &own, self.shadows.owed.iter())?;
        // A library that the solution imports is one that students may import too.
        let imports = |name: &String| {
            let package = name.rsplit_once('.').map_or("", |(package, _)| package);
            let mut imports = own.units.iter().flat_map(|unit| &unit.outline.imports);
            !package.is_empty() && imports.any(|import| import.name.starts_with(package))
        };
        let sharing = self.solution.iter().filter(|unit| unit.outline.missing.iter().any(imports));
        needs::check(&sharing.collect::<Vec<_>>(), &own, self.shadows.owed.iter())?;
        note_lookalikes(&own, notes);
        let helpers: HashSet<_> = tests.iter().flat_map(Unit::class_names).collect();
        let clashes: Vec<_> = own
            .units
            .iter()
            .flat_map(Unit::class_names)
            .filter(|it| helpers.contains(it))
            .collect();
        let sources = fixtures::sources(&own, &self.literals);
        self.honesty.sift(&mut own, notes);
        own.leave_out(notes, Shadows::hides_package);
        sift::drop_copies(&mut own, &staff, notes);
        let spare = sift::drop_unused(&mut own, &staff, |_| false, notes);
        // The submission cannot see the tests' class, and the two cannot be in one JVM.
        let usage = Usage::of(tests);
        let used = own.units.iter().filter(|unit| !spare.contains(&unit.path));
        let mut needed =
            used.flat_map(|unit| usage.used_by(unit)).flat_map(|at| tests[at].class_names());
        if let Some(name) = needed.find(|name| clashes.contains(name)) {
            return Err(Error::Unmet(
                format!(
                    "the submission needs its own class {name}, and the tests' folder has one too\n\
                 rename that, or list it in grading.toml as submit = [\"{name}\"]"
                ),
                Remedy::ProvideClass,
            ));
        }
        self.shadows.check_members(tests, &own)?;
        self.fit(&mut own.resources, notes);
        Ok(Sifted { own, spare, sources })
    }

    /// The classes are the submission's, then the provided ones, and then those of `tests`.
    pub fn build(
        &self,
        grading: &Grading,
        sifted: &Sifted,
        tests: &[Unit],
    ) -> Result<Built, Error> {
        let (own, provided) = (&sifted.own, &grading.course.provided.units);
        let (names, mut notes) =
            (own.units.iter().flat_map(Unit::simple_names).collect(), Vec::new());
        let staff: Vec<_> = provided.iter().chain(tests).collect();
        let pinned: Vec<_> =
            staff.iter().map(|unit| self.shadows.pin(unit, &names, &mut notes)).collect();
        let author = |at| if at < provided.len() { Author::Provided } else { Author::Test };
        let units = own.units.iter().map(|unit| (Author::Own, unit));
        let units = units.chain(pinned.iter().enumerate().map(|(at, unit)| (author(at), &**unit)));
        let lacking = self.shadows.lacking(&staff, own);
        let sources = Sources { units: units.collect(), spare: sifted.spare.clone(), lacking };
        let mut built = compile::build(grading.javac(), &sources)?;
        built.notes.append(&mut notes);

        let (classes, staff) = built.classes.split_at_mut(own.units.len());
        match self.honesty.admit(classes, staff, false) {
            Err(Error::Rejected(_)) if !sifted.spare.is_empty() => {
                for (at, unit) in
                    own.units.iter().enumerate().filter(|(_, it)| sifted.spare.contains(&it.path))
                {
                    if let Err(Error::Rejected(why)) =
                        self.honesty.admit(&mut [classes[at].clone()], staff, false)
                    {
                        let why = why.lines().next().unwrap_or_default();
                        built
                            .notes
                            .push(format!("left out {:?}: nothing uses it, and {why}", unit.path));
                        classes[at].clear();
                    }
                }
                self.honesty.admit(classes, staff, false)?;
            }
            admitted => admitted?,
        }
        if grading.course.scheme.selection.run_disabled {
            staff.iter_mut().flatten().for_each(|(_, class)| enable(class));
        }
        Ok(built)
    }

    /// An error that the tests have with the solution too, such as a misspelt call, is the course's.
    pub fn blame_course(
        &self,
        grading: &Grading,
        tests: &[Unit],
        built: &mut Built,
    ) -> Result<(), Error> {
        let in_tests = |problem: &Problem| problem.author == Author::Test;
        if !built.problems.iter().any(in_tests) {
            return Ok(());
        }
        let Some(known) = &self.tests_own_errors else {
            let staff = tests.iter().chain(&grading.course.provided.units).chain(&self.solution);
            slips::blame_course(grading, staff, &mut built.problems);
            return Ok(());
        };
        if known.get().is_none() {
            let staff = [
                (Author::Own, &self.solution[..]),
                (Author::Provided, &grading.course.provided.units),
                (Author::Test, tests),
            ];
            let units = staff
                .into_iter()
                .flat_map(|(author, units)| units.iter().map(move |it| (author, it)));
            let right = compile::build(
                grading.javac(),
                &Sources { units: units.collect(), ..Sources::default() },
            )?;
            let problems =
                right.problems.iter().filter(|it| in_tests(it) && right.own_errors.is_empty());
            known.get_or_init(|| problems.map(|problem| problem.without_advice().into()).collect());
        }
        for problem in built.problems.iter_mut().filter(|problem| in_tests(problem)) {
            problem.is_courses |=
                known.get().into_iter().flatten().any(|it| it == problem.without_advice());
        }
        Ok(())
    }

    /// Leaves out the largest of a submission's files, such as a video, until the rest fit in a cell.
    fn fit(&self, files: &mut Files, notes: &mut Vec<String>) {
        let size = |(_, bytes): &(String, Vec<u8>)| bytes.len().next_multiple_of(4096) + 4096;
        let mut total: usize = files.iter().map(size).sum();
        if total > self.room {
            files.sort_by_key(size);
            let mut paths = Vec::new();
            while let Some(file) = files.pop_if(|_| total > self.room) {
                total -= size(&file);
                paths.push(file.0.into());
            }
            let listed = skep_run::code::tree::list(&paths, paths.len());
            notes.push(format!(
                "left out {listed}: the submission's files are too large for the disk limit"
            ));
        }
    }
}

/// Tells a student of a file that was meant as a source, and is not taken for one.
fn note_lookalikes(own: &Project, notes: &mut Vec<String>) {
    if own.units.is_empty() {
        notes.push("the submission has no Java source".into());
    }
    for (path, bytes) in &own.resources {
        let name = path.rsplit('/').next().unwrap_or(path);
        let stem = name.split('.').next().unwrap_or_default();
        let declares = || {
            memchr::memmem::find(
                &bytes[..bytes.len().min(64 << 10)],
                format!("class {stem}").as_bytes(),
            )
            .is_some()
        };
        if !own.units.iter().any(|unit| unit.simple_names().any(|own| own == stem)) && declares() {
            notes.push(format!("{path:?} is not compiled: the file must be called {stem}.java"));
        }
    }
}

/// Renames `@Disabled` and `@Ignore` in a class file. The JVM passes over an annotation that is missing.
fn enable(class: &mut [u8]) {
    // Each is a whole constant: its tag, its length and its text.
    for mark in
        [&b"\x01\0\x20Lorg/junit/jupiter/api/Disabled;"[..], b"\x01\0\x12Lorg/junit/Ignore;"]
    {
        if let Some(at) = memchr::memmem::find(class, mark) {
            class[at + mark.len() - 2] = b'_';
        }
    }
}
