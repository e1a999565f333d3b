//! Tells the tests in a course's folder from its solution, which must never stand in for a
//! student's classes.

use std::collections::{BTreeSet, HashSet};

use skep_run::{Error, Remedy};

use super::folders::Folder;
use super::owed;
use crate::manifest::Manifest;
use crate::source::members::{self, Members};
use crate::source::outline::{Kind, simple_name};
use crate::source::project::Project;
use crate::source::unit::Unit;
use crate::source::usage::Usage;

const TEST_ANNOTATIONS: [&str; 6] =
    ["Test", "ParameterizedTest", "RepeatedTest", "TestFactory", "TestTemplate", "Theory"];

#[derive(Default)]
pub struct Layout {
    /// The binary names of the classes that a student owes, as far as they are known.
    pub owed: BTreeSet<String>,
    /// The course's own version of them.
    pub solution: Project,
    /// Whether that is meant to be complete, and not only something to start from.
    pub is_complete: bool,
    /// Whether it is, besides, all that the tests need: the course says so, or they name nothing else.
    pub is_whole: bool,
    /// For staff.
    pub notes: Vec<String>,
}

/// Takes the solution out of the tests and the provided code, and moves to the provided code what
/// the solution needs of the rest. All the units have their outlines.
pub fn sort(
    tests: &mut Project,
    provided: &mut Project,
    manifest: &Manifest,
    folder_of: impl Fn(&str) -> Folder,
) -> Result<Layout, Error> {
    let folder = |unit: &Unit| match folder_of(&unit.path) {
        Folder::Named => Folder::Named,
        _ => folder_of(unit.source_root()),
    };
    let owed = owed::classes(tests, provided, manifest, &folder)?;
    let is_owed =
        |unit: &Unit| !unit.has_tests() && unit.class_names().any(|it| owed.contains(&it));
    let given: HashSet<_> =
        provided.units.iter().filter(|it| !is_owed(it)).flat_map(Unit::class_names).collect();
    let mut aside: Vec<_> = tests.units.extract_if(.., |unit| is_owed(unit)).collect();
    let is_apart =
        aside.iter().any(|unit| matches!(folder(unit), Folder::Named | Folder::Solution));
    aside.sort_by_key(|unit| (folder(unit) == Folder::Tests, folder(unit)));
    aside.extend(provided.units.extract_if(.., |unit| is_owed(unit)));

    let lacks_nothing = |unit: &Unit| !unit.has_tests() || unit.outline.missing.is_empty();
    let is_named = aside.iter().any(|unit| folder(unit) == Folder::Named);
    let is_whole = is_named || is_apart && tests.units.iter().all(lacks_nothing);
    let mut layout = Layout { is_complete: is_apart, is_whole, ..Layout::default() };
    let used = Usage::of(&tests.units).reached_from(&aside);
    let named =
        Usage::of(&tests.units).reached_from(tests.units.iter().filter(|it| it.has_tests()));
    let mut declared = given;
    let mut units: Vec<_> =
        std::mem::take(&mut tests.units).into_iter().zip(used.into_iter().zip(named)).collect();
    units.sort_by_key(|(unit, _)| (!unit.has_tests(), folder(unit)));
    for (unit, (is_used, is_named)) in units {
        let again = unit.class_names().find(|name| !declared.insert(name.clone()));
        match again {
            Some(name)
                if folder(&unit) == Folder::Tests
                    && !provided.units.iter().any(|it| it.class_names().any(|own| own == name)) =>
            {
                return Err(Error::Usage(format!(
                    "{:?} declares {name}, and so does another of the course's files",
                    unit.path
                )));
            }
            Some(_) => {}
            // Such as the interface that a student's class implements.
            None if is_used && !unit.has_tests() && (is_apart || is_named) => {
                provided.units.push(unit)
            }
            None if is_used && !unit.has_tests() => aside.push(unit),
            None if folder(&unit) != Folder::Tests && !unit.has_tests() && !is_named => {}
            None => tests.units.push(unit),
        }
    }
    let is_guess = |unit: &&Unit| {
        manifest.submit.is_empty() && !matches!(folder(unit), Folder::Named | Folder::Main)
    };
    let guessed: Vec<_> =
        aside.iter().filter(is_guess).map(|unit| format!("{:?}", unit.source.name)).collect();
    if !guessed.is_empty() {
        layout.notes.push(format!(
            "left out {}: students write these classes themselves",
            guessed.join(", ")
        ));
    }
    let mut seen = HashSet::new();
    aside.retain(|unit| unit.class_names().all(|name| seen.insert(name)));
    let places: HashSet<_> =
        aside.iter().map(&folder).chain([Folder::Named, Folder::Main]).collect();
    let is_solutions = |(path, _): &mut (String, _)| {
        let place = folder_of(path);
        place != Folder::Tests
            && places.contains(&place)
            && !tests.units.iter().any(|unit| folder(unit) == place)
    };
    let resources = tests.resources.extract_if(.., is_solutions).collect();
    layout.solution = Project { units: aside, resources, root: String::new() };
    layout.solution.find_root();
    layout.owed = owed;
    drop_launchers(&mut tests.units);
    check(tests.units.iter().chain(&provided.units)).map(|()| layout)
}

/// Drops the classes and the main methods by which a course starts its tests elsewhere. They may
/// need a library that the tests do not.
fn drop_launchers(units: &mut Vec<Unit>) {
    let usage = Usage::of(units.iter());
    let needed = usage.reached_from(units.iter().filter(|unit| unit.has_tests()));
    let is_launcher = |unit: &Unit| {
        unit.outline.package.contains("jh61b")
            || !unit.outline.missing.is_empty()
                && unit.outline.members.iter().all(|it| {
                    it.kind != Kind::Method
                        || it.annotations.is_empty() && !it.name().starts_with("test")
                })
            || usage.used_by(unit).into_iter().any(|at| units[at].has_tests())
                && unit.outline.missing.is_empty()
    };
    let kept: Vec<_> = (0..units.len())
        .map(|at| needed[at] || units[at].has_tests() || !is_launcher(&units[at]))
        .collect();
    let mut kept = kept.into_iter();
    units.retain(|_| kept.next() == Some(true));

    let lacks_launcher =
        |unit: &Unit| unit.outline.missing.iter().any(|name| name.contains("jh61b"));
    if units.iter().any(lacks_launcher) {
        let members = Members::of(units);
        let is_main = |&place: &(usize, usize)| {
            lacks_launcher(&units[place.0]) && members.at(place).name() == "main"
        };
        let mains = members.all().into_iter().filter(is_main).collect();
        members::cut(units, &mains);
        for unit in units {
            let (words, missing) = (&unit.words, &mut unit.outline.missing);
            missing.retain(|name| name.ends_with('*') || words.contains(simple_name(name)));
        }
    }
}

/// Refuses what would make tests vanish, or fail for every submission.
fn check<'u>(units: impl Iterator<Item = &'u Unit>) -> Result<(), Error> {
    for unit in units {
        let file = &unit.source.name;
        if let Some(defect) = &unit.defect {
            return Err(
                Error::Usage(defect.lines().next().unwrap_or_default().into()).advised(unit.remedy)
            );
        }
        let is_missing = |name: &&String| {
            unit.outline.missing.iter().any(|it| simple_name(it) == simple_name(name))
        };
        let methods = || unit.outline.members.iter().filter(|it| it.kind == Kind::Method);
        let annotations = methods().flat_map(|method| &method.annotations);
        let annotations = annotations.filter(|name| TEST_ANNOTATIONS.contains(&simple_name(name)));
        // As in JUnit 3, where only its superclass makes a class a test.
        let is_unmarked = !unit.has_tests()
            && methods().any(|it| it.name().starts_with("test") && it.annotations.is_empty());
        let headers = unit.outline.top_level().flat_map(|it| it.bare.iter().chain(&it.selected));
        let parents = headers.filter(|name| is_unmarked && name.contains("Test"));
        if let Some(name) = annotations.chain(parents).find(is_missing) {
            let name = unit.import_of(name).unwrap_or(name);
            return Err(Error::Unmet(
                format!(
                    "{file:?} needs {name} to mark its tests; it is not imported, or no library has it"
                ),
                Remedy::GiveLibrary,
            ));
        }
    }
    Ok(())
}
