//! Makes a submission ready for the tests: sifts it, compiles it with them, and admits it.

use std::collections::HashSet;

use skep_run::Error;

use super::fixtures::{self, Literals};
use super::honesty::Honesty;
use super::libraries;
use super::shadows::Shadows;
use crate::build::compile::{self, Author, Built, Sources};
use crate::build::sift;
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
        libraries::check_needs(&staff, &own, self.shadows.owed.iter())?;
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
            return Err(Error::Usage(format!(
                "the submission needs its own class {name}, and the tests' folder has one too\n\
                 rename that, move it to --provided, or list it in grading.toml as submit = [\"{name}\"]"
            )));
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
