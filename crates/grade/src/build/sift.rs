//! Sets aside what a submission holds besides the student's work: copies of the course's files,
//! spare copies of its own, its own tests, and files that nothing uses.

use std::collections::{HashMap, HashSet};

use crate::source::members::{self, Members};
use crate::source::outline::{Kind, Member, simple_name};
use crate::source::project::Project;
use crate::source::unit::{Unit, is_in};
use crate::source::usage::Usage;

pub const DOES_NOT_COMPILE: &str = "nothing uses it, and it does not compile";
/// The annotations by which JUnit runs a member. A student's class may have one of these names too.
const JUNITS: [&str; 16] = [
    "Test",
    "ParameterizedTest",
    "RepeatedTest",
    "TestFactory",
    "TestTemplate",
    "Theory",
    "Nested",
    "Rule",
    "Before",
    "After",
    "BeforeEach",
    "AfterEach",
    "BeforeAll",
    "AfterAll",
    "BeforeClass",
    "AfterClass",
];

/// Leaves out a submission's copies of the course's classes, and its spare copies of its own.
/// Gives each source that remains a name by which javac accepts it and which no other has.
pub fn drop_copies(own: &mut Project, staff: &[&Unit], notes: &mut Vec<String>) {
    let theirs: HashSet<_> = staff.iter().flat_map(|unit| unit.class_names()).collect();
    own.leave_out(notes, |unit| {
        let name = unit.class_names().next()?;
        let is_copy = unit.class_names().all(|name| theirs.contains(&name));
        is_copy.then(|| format!("the course has its own {name}"))
    });
    for unit in &mut own.units {
        let name = |class: &Member| unit.outline.qualified(class.name());
        let classes = unit.outline.members.iter().enumerate();
        let copies: HashSet<_> = classes
            .filter(|(_, class)| class.parent.is_none() && theirs.contains(&name(class)))
            .inspect(|(_, class)| {
                let (name, path) = (name(class), &unit.path);
                notes.push(format!("left out {name} of {path:?}: the course has its own"))
            })
            .map(|(at, _)| at)
            .collect();
        if !copies.is_empty() {
            unit.cut(&copies, &HashSet::new());
        }
    }
    own.units.sort_by_cached_key(|unit| {
        let is_spare = (unit.proper_path() != unit.path, is_in(&unit.path, "src/test"));
        (is_spare, unit.project_root().len(), unit.path.len())
    });
    let mut first = HashMap::new();
    own.leave_out(notes, |unit| {
        let main =
            unit.outline.top_level().min_by_key(|it| (!it.is_public, it.name() != unit.stem()))?;
        let name = unit.outline.qualified(main.name());
        let first = first.entry(name.clone()).or_insert(unit.path.clone());
        (*first != unit.path).then(|| format!("{first:?} declares {name} too"))
    });
    // A class's author is told by its source's name.
    let mut names: HashSet<_> = staff.iter().map(|unit| unit.source.name.clone()).collect();
    let mut folders = (1..).map(|number| format!("submission-{number}/"));
    for unit in &mut own.units {
        let name = unit.proper_path();
        let mut spellings =
            [String::new()].into_iter().chain(&mut folders).map(|folder| folder + &name);
        unit.source.name = spellings.find(|name| names.insert(name.clone())).unwrap_or_default();
    }
}

/// Leaves out what is not used and would do harm, and returns the paths of what else is not used.
/// Reflection may yet find those, so they stay as long as they compile.
///
/// `roots` picks the units that are used in any case, and `staff` lead to more.
pub fn drop_unused(
    own: &mut Project,
    staff: &[&Unit],
    roots: impl Fn(&Unit) -> bool,
    notes: &mut Vec<String>,
) -> HashSet<String> {
    cut_own_tests(own, staff, &roots, notes);
    let used = used(own, staff, &roots);
    let (mut needed, mut spare) = (Vec::new(), Vec::new());
    for (unit, is_used) in own.units.iter().zip(used) {
        if is_used { &mut needed } else { &mut spare }.push(unit);
    }
    let mut taken: HashSet<_> = needed.iter().flat_map(|unit| unit.class_names()).collect();
    let mut reasons = HashMap::new();
    for unit in &spare {
        let reason = if unit.uses_junit() || is_in(&unit.path, "src/test") {
            "a submission's own tests are not run".into()
        } else if unit.defect.is_some() {
            DOES_NOT_COMPILE.into()
        } else if let Some(name) = unit.class_names().find(|name| !taken.insert(name.clone())) {
            format!("nothing uses it, and another file declares {name} too")
        } else {
            continue;
        };
        reasons.insert(unit.path.clone(), reason);
    }
    let spare = spare.iter().map(|unit| unit.path.clone()).collect();
    own.leave_out(notes, |unit| reasons.remove(&unit.path));
    spare
}

fn used(own: &Project, staff: &[&Unit], roots: impl Fn(&Unit) -> bool) -> Vec<bool> {
    let usage = Usage::of(&own.units);
    let reached = usage.reached_from(staff.iter().copied());
    usage.closure((0..own.units.len()).filter(|&at| reached[at] || roots(&own.units[at])).collect())
}

/// Takes a student's own tests out of the classes that are graded, with what only they use.
fn cut_own_tests(
    own: &mut Project,
    staff: &[&Unit],
    roots: impl Fn(&Unit) -> bool,
    notes: &mut Vec<String>,
) {
    if !own.units.iter().any(Unit::uses_junit) {
        return;
    }
    let (used, members) = (used(own, staff, roots), Members::of(&own.units));
    let is_test = |&place: &(usize, usize)| {
        let (unit, member) = (&own.units[place.0], members.at(place));
        let is_junits = |written: &String| {
            let name = unit.import_of(written).unwrap_or(written);
            JUNITS.contains(&simple_name(name)) && (name.contains("junit.") || !name.contains('.'))
        };
        used[place.0]
            && unit.defect.is_none()
            && unit.uses_junit()
            && member.parent.is_some()
            && member.annotations.iter().any(is_junits)
    };
    let tests: HashSet<_> = members.all().into_iter().filter(is_test).collect();
    let tested: HashSet<_> = tests.iter().map(|&(unit, _)| unit).collect();
    // What the course might call stays, so only a helper that uses JUnit itself can go.
    let is_wanted = |place: (usize, usize)| {
        let member = members.at(place);
        let is_helper = member.kind != Kind::Class
            && member.bare.iter().chain(&member.selected).any(|word| is_assertion(word));
        let is_named = staff.iter().any(|unit| unit.words.contains(member.name()));
        !tested.contains(&place.0) || member.parent.is_none() || !is_helper || is_named
    };
    let is_within_test = |(unit, mut at): (usize, usize)| loop {
        match members.at((unit, at)).parent {
            Some(parent) if tests.contains(&(unit, parent)) => return true,
            Some(parent) => at = parent,
            None => return false,
        }
    };
    let needless =
        members.needless_without(&tests, |place| is_wanted(place) && !is_within_test(place));
    members::cut(&mut own.units, &needless);
    for (_, unit) in own.units.iter_mut().enumerate().filter(|(at, _)| tested.contains(at)) {
        notes
            .push(format!("left out the tests in {:?}: a submission's own are not run", unit.path));
        if !unit
            .outline
            .members
            .iter()
            .flat_map(|member| &member.bare)
            .any(|word| is_assertion(word))
        {
            let imports = unit.outline.imports.iter().enumerate();
            let junits =
                imports.filter(|(_, it)| it.name.contains("junit.") && it.name.ends_with('*'));
            let junits = junits.map(|(at, _)| at).collect();
            unit.cut(&HashSet::new(), &junits);
        }
    }
}

fn is_assertion(word: &str) -> bool {
    word.starts_with("assert") || word == "fail"
}

#[cfg(test)]
mod tests {
    use skep_run::Options;

    use super::*;

    #[test]
    fn many_files_of_one_name_get_short_names_of_their_own() {
        let files = vec![("A.java".into(), Vec::new()); 1000];
        let mut project = Project::new(files, &Options::default()).unwrap();
        drop_copies(&mut project, &[], &mut Vec::new());
        let names: HashSet<_> = project.units.iter().map(|unit| &unit.source.name).collect();
        assert_eq!(names.len(), 1000);
        assert!(names.iter().all(|name| name.len() < 30 && name.ends_with("A.java")));
    }
}
