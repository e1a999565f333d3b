//! Keeps a submission's names from changing what the course's code means.
//!
//! A class in a test's package comes before one that the test imports with a star. So a student's
//! `Math` or `Assertions`, by chance or by design, would take the place of the real one.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashSet};

use skep_run::Error;

use crate::source::edit::{self, Edit};
use crate::source::outline::{Kind, Starred, simple_name};
use crate::source::project::Project;
use crate::source::unit::Unit;

/// Classes that no assignment asks for, however the tests use them.
const NEVER_OWED: [&str; 14] = [
    "java.lang.Object",
    "java.lang.String",
    "java.lang.StringBuilder",
    "java.lang.Integer",
    "java.lang.Long",
    "java.lang.Double",
    "java.lang.Boolean",
    "java.lang.Throwable",
    "java.lang.Exception",
    "java.lang.RuntimeException",
    "java.lang.AssertionError",
    "java.io.ByteArrayOutputStream",
    "java.io.ByteArrayInputStream",
    "java.io.PrintStream",
];
/// A class is preferred to a package of the same name.
const PACKAGE_ROOTS: [&str; 6] = ["java", "javax", "org", "com", "net", "junit"];
const ASSERTIONS: [&str; 17] = [
    "assertEquals",
    "assertNotEquals",
    "assertArrayEquals",
    "assertIterableEquals",
    "assertLinesMatch",
    "assertTrue",
    "assertFalse",
    "assertNull",
    "assertNotNull",
    "assertSame",
    "assertNotSame",
    "assertThrows",
    "assertDoesNotThrow",
    "assertInstanceOf",
    "assertAll",
    "assertThat",
    "fail",
];

pub struct Shadows {
    /// The classes that a student owes. Empty if they are not known.
    pub owed: BTreeSet<String>,
    /// The course's own classes.
    pub staff: HashSet<String>,
    /// What `--allow` names.
    pub allowed: Vec<String>,
}

impl Shadows {
    /// A unit of the course's, with an import by name for each class that the submission would hide.
    pub fn pin<'u>(
        &self,
        unit: &'u Unit,
        own: &HashSet<&str>,
        notes: &mut Vec<String>,
    ) -> Cow<'u, Unit> {
        let hidden = self.pinned(unit).filter(|name| own.contains(simple_name(name)));
        let mut text = String::new();
        for name in hidden {
            text += &format!("import {name};");
            let note = format!(
                "the course's code means {name}, and not the submission's {}",
                simple_name(name)
            );
            notes.extend((!notes.contains(&note)).then_some(note));
        }
        if text.is_empty() {
            return Cow::Borrowed(unit);
        }
        let (mut unit, at) = (unit.clone(), unit.outline.body);
        unit.source.text = edit::apply(&unit.source.text, vec![Edit { start: at, end: at, text }]);
        Cow::Owned(unit)
    }

    /// The owed classes that the submission lacks, and for which a star would bring another.
    pub fn lacking(&self, staff: &[&Unit], own: &Project) -> Vec<String> {
        let has: HashSet<_> = own.units.iter().flat_map(Unit::class_names).collect();
        let stand_in = |unit: &&Unit| {
            let names =
                unit.outline.starred.iter().map(|it| unit.outline.qualified(simple_name(&it.name)));
            names.filter(|name| self.owed.contains(name) && !has.contains(name)).collect::<Vec<_>>()
        };
        Vec::from_iter(staff.iter().flat_map(stand_in).collect::<BTreeSet<_>>())
    }

    /// Why a unit of the submission's must be left out, if it must.
    pub fn hides_package(unit: &Unit) -> Option<String> {
        let name = unit.simple_names().find(|name| PACKAGE_ROOTS.contains(name))?;
        Some(format!("its class would hide the package {name}"))
    }

    /// No import helps against the members of a class that a test extends, or imports statically.
    pub fn check_members(&self, tests: &[Unit], own: &Project) -> Result<(), Error> {
        let classes: HashSet<_> = own.units.iter().flat_map(Unit::simple_names).collect();
        for test in tests {
            let imported =
                test.outline.imports.iter().filter(|it| it.is_static && it.name.ends_with('*'));
            let headers = test.outline.members.iter().filter(|member| member.kind == Kind::Class);
            let mut open = imported.flat_map(|import| import.name.split('.')).chain(
                headers
                    .flat_map(|class| class.bare.iter().chain(&class.selected))
                    .map(String::as_str),
            );
            if !open.any(|name| classes.contains(name)) {
                continue;
            }
            let bare: HashSet<_> = test.outline.members.iter().flat_map(|it| &it.bare).collect();
            let pinned: HashSet<_> = self.pinned(test).map(simple_name).collect();
            let is_taken = |name: &&String| {
                let is_imported = test
                    .import_of(name)
                    .is_some_and(|it| it.starts_with("java.") || it.starts_with("org.junit."));
                bare.contains(name)
                    && (ASSERTIONS.contains(&name.as_str())
                        || PACKAGE_ROOTS.contains(&name.as_str())
                        || is_imported
                        || pinned.contains(name.as_str()))
            };
            for unit in &own.units {
                let members = unit.outline.members.iter().filter(|member| member.parent.is_some());
                if let Some(name) = members.flat_map(|member| &member.names).find(is_taken) {
                    let path = &unit.path;
                    return Err(Error::Rejected(format!(
                        "{name} in {path:?} would hide the one that the tests use\nrename it"
                    )));
                }
            }
        }
        Ok(())
    }

    /// The classes that a unit imports with a star, and is sure to mean.
    fn pinned<'u>(&self, unit: &'u Unit) -> impl Iterator<Item = &'u str> {
        let is_meant = move |it: &&Starred| {
            let simple = simple_name(&it.name);
            let is_owed = self.owed.iter().any(|name| simple_name(name) == simple);
            let is_beside = self.staff.contains(&unit.outline.qualified(simple));
            let is_sure = it.is_certain
                || !self.owed.is_empty()
                || NEVER_OWED.contains(&&*it.name)
                || self.staff.contains(&it.name);
            is_sure && !is_owed && !is_beside && !self.allowed.contains(&it.name)
        };
        unit.outline.starred.iter().filter(is_meant).map(|it| it.name.as_str())
    }
}
