//! Works out which classes a student owes, and refuses to guess where that could change a mark.

use std::collections::{BTreeSet, HashSet};

use skep_run::Error;
use skep_text::glob;

use super::folders::Folder;
use crate::manifest::Manifest;
use crate::source::outline::simple_name;
use crate::source::project::Project;
use crate::source::unit::{Unit, is_in};
use crate::source::usage::Usage;

/// What the names of tests' helpers begin or end with.
const HELPERS: [&str; 17] = [
    "Ref",
    "Reference",
    "Oracle",
    "Solution",
    "Helper",
    "Helpers",
    "Util",
    "Utils",
    "Utilities",
    "Fake",
    "Mock",
    "Stub",
    "Test",
    "Tests",
    "Fixture",
    "Fixtures",
    "Support",
];
const REMEDY: &str = "in grading.toml, list the classes that students write as submit = [\"Name\"], \
                      and the tests' own as helpers = [\"Name\"]";

/// The classes that a student owes. If the course has one of them, that must be certain.
pub fn classes(
    tests: &Project,
    provided: &Project,
    manifest: &Manifest,
    folder: &impl Fn(&Unit) -> Folder,
) -> Result<BTreeSet<String>, Error> {
    let listed = |patterns: &[String], unit: &Unit| {
        unit.class_names().any(|name| is_listed(patterns, &name))
    };
    let (testing, others): (Vec<_>, Vec<_>) = tests.units.iter().partition(|unit| unit.has_tests());
    let others: Vec<_> =
        others.into_iter().filter(|unit| !listed(&manifest.helpers, unit)).collect();
    let subjects: HashSet<_> =
        testing.iter().flat_map(|unit| unit.simple_names()).flat_map(subjects).collect();
    let is_subject = |unit: &Unit| unit.simple_names().any(|name| subjects.contains(name));
    let staff = || {
        tests
            .units
            .iter()
            .filter(|it| it.has_tests() || folder(it) == Folder::Tests)
            .chain(&provided.units)
    };
    let lacks_something =
        staff().flat_map(|unit| &unit.outline.missing).any(|name| !name.contains("jh61b"));

    let mut owed = BTreeSet::new();
    for unit in &others {
        let copy = provided.units.iter().find(|it| it.class_names().eq(unit.class_names()));
        let is_owed = match (folder(unit), copy) {
            (Folder::Tests, _) => false,
            // A second copy of a test, as in the folder that students get.
            _ if testing.iter().any(|test| test.class_names().eq(unit.class_names())) => false,
            (_, Some(copy)) => is_subject(unit) && !is_copy(copy, unit),
            (Folder::Named | Folder::Main, None) => true,
            // Otherwise the tests may be comparing the student's class with this one.
            (Folder::Solution | Folder::Skeleton, None) => !lacks_something || is_subject(unit),
        };
        let is_named = |name| testing.iter().any(|test| test.words.contains(name));
        let is_apart =
            matches!(folder(unit), Folder::Solution | Folder::Skeleton) && copy.is_none();
        if is_apart
            && !is_owed
            && manifest.submit.is_empty()
            && unit.simple_names().any(|it| {
                is_named(it)
                    && !is_helpers_name(it)
                    && !testing.iter().any(|test| test.simple_names().any(|own| own == it))
            })
        {
            return Err(doubt(unit));
        }
        owed.extend(unit.class_names().filter(|_| is_owed));
    }
    let all = || others.iter().copied().chain(&provided.units);
    if !manifest.submit.is_empty() {
        // What else is in the solution is its own business, unless a test names it.
        owed.retain(|name| !testing.iter().any(|unit| unit.words.contains(simple_name(name))));
        owed.extend(
            all().flat_map(Unit::class_names).filter(|name| is_listed(&manifest.submit, name)),
        );
        for name in
            manifest.submit.iter().filter(|name| !name.contains('*')).map(|name| class_name(name))
        {
            let packages = testing.iter().filter(|unit| {
                !name.contains('.') && unit.words.contains(&name) && unit.import_of(&name).is_none()
            });
            let names: Vec<_> = packages.map(|unit| unit.outline.qualified(&name)).collect();
            if !owed.iter().any(|known| is_listed(std::slice::from_ref(&name), known)) {
                owed.extend(if names.is_empty() { vec![name] } else { names });
            }
        }
    }
    if !owed.is_empty() {
        return Ok(owed);
    }

    let beside: Vec<_> = others.iter().copied().filter(|unit| is_plain(unit)).collect();
    let given =
        provided.units.iter().filter(|unit| !lacks_something && !listed(&manifest.helpers, unit));
    let candidates: Vec<_> = beside.iter().copied().chain(given).collect();
    let is_abstract = |unit: &Unit| unit.outline.top_level().all(|class| class.is_abstract);
    let usage = Usage::of(candidates.iter().copied());
    let named: BTreeSet<_> = testing.iter().flat_map(|unit| usage.used_by(unit)).collect();
    let quotes = |unit: &Unit| {
        let mut literals = testing.iter().flat_map(|test| test.outline.literals());
        literals.any(|text| unit.class_names().any(|name| name == text))
    };
    let in_use = (0..candidates.len()).filter(|&at| named.contains(&at) || quotes(candidates[at]));
    let in_use = in_use.map(|at| candidates[at]).filter(|unit| !is_abstract(unit));
    let (solved, unsure): (Vec<_>, Vec<_>) = in_use.partition(|unit| is_subject(unit));
    let looks_further = testing.iter().chain(&others).any(|unit| {
        ["forName", "loadClass"].iter().any(|word| unit.words.contains(*word))
            || unit.outline.literals().any(|text| text.contains(".java"))
    });
    let is_helper = |unit: &Unit| {
        unit.simple_names().all(is_helpers_name)
            || !solved.is_empty() && !beside.iter().any(|it| it.path == unit.path)
    };
    let doubtful = match (lacks_something, solved.is_empty()) {
        (true, _) => solved.iter().find(|unit| !is_helper(unit)),
        (false, true) if looks_further => unsure.iter().find(|unit| quotes(unit)),
        (false, true) => unsure.first(),
        (false, false) => unsure.iter().find(|unit| !is_helper(unit)),
    };
    if let Some(unit) = doubtful {
        return Err(doubt(unit));
    }
    Ok(solved.iter().filter(|_| !lacks_something).flat_map(|unit| unit.class_names()).collect())
}

/// A class that is in the very file of the tests that are named after it.
pub fn subject_among<'u>(units: &'u [Unit], helpers: &[String]) -> Option<(&'u Unit, String)> {
    units.iter().find_map(|unit| {
        let tested =
            unit.outline.test_classes.iter().flat_map(|it| subjects(simple_name(&it.name)));
        let mut names = tested
            .filter(|name| unit.simple_names().any(|own| own == *name))
            .map(|name| unit.outline.qualified(name));
        let is_test = |name: &str| unit.outline.test_classes.iter().any(|class| class.name == name);
        Some((unit, names.find(|name| !is_test(name) && !is_listed(helpers, name))?))
    })
}

/// The simple names of the classes that are owed, or that the course's code names and nobody has.
pub fn simple_names<'u>(
    staff: impl Iterator<Item = &'u Unit>,
    owed: &'u BTreeSet<String>,
) -> HashSet<&'u str> {
    staff.flat_map(|unit| &unit.outline.missing).chain(owed).map(|name| simple_name(name)).collect()
}

/// Whether nothing in it, or in where it lies, shows that it belongs to the tests.
pub fn is_plain(unit: &Unit) -> bool {
    !unit.uses_junit() && !is_in(&unit.path, "src/test") && !unit.outline.package.contains("jh61b")
}

/// Whether they differ only in white space.
pub fn is_copy(one: &Unit, other: &Unit) -> bool {
    let squeezed = |unit: &Unit| unit.source.text.split_whitespace().collect::<String>();
    squeezed(one) == squeezed(other)
}

pub fn doubt(unit: &Unit) -> Error {
    let file = &unit.source.name;
    Error::Usage(format!(
        "{file:?} may be a solution, which would stand in for every student's\n{REMEDY}"
    ))
}

/// The classes that a test class of this name may be about.
fn subjects(test: &str) -> Vec<&str> {
    let mut names = Vec::new();
    for rest in [Some(test), test.strip_prefix("AG")].into_iter().flatten() {
        names.extend(rest.strip_prefix("Test").map(|name| name.trim_start_matches('_')));
        names.extend(rest.find("Test").map(|end| rest[..end].trim_end_matches('_')));
    }
    let plain = |name: &'_ str| {
        ["Hidden", "Visible", "Public", "Private", "Secret"]
            .iter()
            .find_map(|it| name.strip_suffix(it))
            .map(str::len)
    };
    let shorter: Vec<_> = names.iter().filter_map(|name| Some(&name[..plain(name)?])).collect();
    [names, shorter].concat()
}

fn is_helpers_name(name: &str) -> bool {
    let begins = |word: &str| {
        name.strip_prefix(word).is_some_and(|rest| rest.starts_with(char::is_uppercase))
    };
    HELPERS.iter().any(|word| begins(word) || name.ends_with(word))
}

/// A class, as a manifest may write it: also as its file.
fn class_name(written: &str) -> String {
    written.trim().trim_end_matches(".java").replace('/', ".")
}

pub fn is_listed(patterns: &[String], class: &str) -> bool {
    let matches = |pattern: &str, name: &str| glob::matches(pattern.as_bytes(), name.as_bytes());
    let mut patterns = patterns.iter().map(|pattern| class_name(pattern));
    patterns.any(|it| {
        matches(&it, class)
            || matches(&it, simple_name(class))
            || it.ends_with(&format!(".{class}"))
    })
}
