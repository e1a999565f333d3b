//! Finds a solution that lies beside the tests under a name which does not give it away.

use std::collections::{BTreeSet, HashSet};

use skep_run::Error;

use super::owed;
use crate::manifest::Manifest;
use crate::source::members::{MemberId, Members};
use crate::source::outline::{Kind, simple_name};
use crate::source::project::Project;
use crate::source::unit::{Unit, is_in};

/// The ways to reach a submission without naming its classes.
const INDIRECT: [&str; 6] =
    ["forName", "loadClass", "ProcessBuilder", "exec", "ServiceLoader", "walk"];

/// The places among the tests' units of those that are only taken for helpers.
#[derive(Default)]
pub struct Presumed(Vec<usize>);

impl Presumed {
    /// Refuses a course in which a test uses one of them and nothing of a submission, since an
    /// empty submission would pass it.
    pub fn new(
        units: &[Unit],
        manifest: &Manifest,
        owed: &BTreeSet<String>,
    ) -> Result<Self, Error> {
        let is_presumed = |unit: &Unit| {
            !unit.has_tests()
                && owed::is_plain(unit)
                && !unit.outline.top_level().all(|class| class.is_abstract)
                && !unit.class_names().any(|name| owed::is_listed(&manifest.helpers, &name))
        };
        let presumed = Vec::from_iter((0..units.len()).filter(|&at| is_presumed(&units[at])));
        if presumed.is_empty() {
            return Ok(Self::default());
        }
        let members = Members::of(units);
        let of_submission = owed::simple_names(units.iter(), owed);
        let reaches_submission = |&(unit, at): &MemberId| {
            let (member, imports) = (members.at((unit, at)), &units[unit].outline.imports);
            let is_way = |word: &str| of_submission.contains(word) || INDIRECT.contains(&word);
            member.bare.iter().chain(&member.selected).any(|word| is_way(word))
                || member.literals.iter().any(|text| text.contains(".java"))
                || imports.iter().any(|it| it.is_static && it.name.split('.').any(is_way))
        };
        for (at, unit) in units.iter().enumerate() {
            let tests = unit.outline.test_classes.iter().flat_map(|class| &class.tests);
            let starts: HashSet<_> = tests.filter_map(|test| test.start).collect();
            let is_test = |member: usize| starts.contains(&unit.outline.members[member].start);
            let (tests, others): (Vec<_>, Vec<_>) =
                (0..unit.outline.members.len()).partition(|&it| is_test(it));
            let is_hook = |&&it: &&usize| {
                let member = &unit.outline.members[it];
                member.kind == Kind::Initializer
                    || member.kind != Kind::Class && !member.annotations.is_empty()
            };
            let hooks =
                members.used_by(&others.iter().filter(is_hook).map(|&it| (at, it)).collect());
            for test in tests.into_iter().filter(|_| !hooks.iter().any(reaches_submission)) {
                let used = members.used_by(&HashSet::from([(at, test)]));
                // A constructor has no name by which it would be among those.
                let is_way = |&(unit, _): &MemberId| {
                    unit != at
                        && units[unit].words.iter().any(|it| of_submission.contains(it.as_str()))
                };
                let alone = presumed
                    .iter()
                    .find(|&&it| used.iter().chain(&hooks).any(|(unit, _)| *unit == it));
                match alone {
                    Some(&unit) if !used.iter().any(|it| reaches_submission(it) || is_way(it)) => {
                        return Err(owed::doubt(&units[unit]));
                    }
                    _ => {}
                }
            }
        }
        Ok(Self(presumed))
    }

    /// Refuses a submission that has a version of its own of one of them, which would be left out.
    pub fn check(&self, units: &[Unit], own: &Project) -> Result<(), Error> {
        for theirs in self.0.iter().map(|&at| &units[at]) {
            let is_version = |unit: &&Unit| {
                unit.simple_names()
                    .any(|name| theirs.class_names().any(|it| simple_name(&it) == name))
                    && unit.outline.package == theirs.outline.package
                    && !is_in(&unit.path, "src/test")
            };
            if own.units.iter().filter(is_version).any(|unit| !owed::is_copy(unit, theirs)) {
                return Err(owed::doubt(theirs));
            }
        }
        Ok(())
    }
}
