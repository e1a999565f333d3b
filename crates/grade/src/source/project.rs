//! The files of one author: a submission, the provided code or the tests.

use std::collections::BTreeMap;

use skep_run::{Error, Options, has_extension};

use super::unit::{ROOTS, Unit};
use crate::files::Files;

#[derive(Clone, Default)]
pub struct Project {
    pub units: Vec<Unit>,
    /// The files that are not sources, by their paths as they were given.
    pub resources: Files,
    /// The folder, with a final slash, that would be current if its author ran it.
    pub root: String,
}

impl Project {
    /// Its units have no outlines yet.
    pub fn new(files: Files, options: &Options) -> Result<Self, Error> {
        let (mut project, encoding) = (Self::default(), options.source_encoding()?);
        for (name, bytes) in files {
            if !has_extension(&name, "java") {
                project.resources.push((name, bytes));
            // Tests run on the class path, where a module's declaration has no effect.
            } else if !name.ends_with("module-info.java") && !name.ends_with("package-info.java") {
                project.units.push(Unit::new(name, &bytes, encoding));
            }
        }
        Ok(project)
    }

    /// Messages name its files as beneath `folder`.
    pub fn of_staff(files: Files, options: &Options, folder: &str) -> Result<Self, Error> {
        let mut project = Self::new(files, options)?;
        for unit in &mut project.units {
            unit.source.name = format!("{folder}/{}", unit.path);
        }
        Ok(project)
    }

    /// Once its units have outlines.
    pub fn find_root(&mut self) {
        let root = self.units.iter().map(Unit::project_root).min_by_key(|root| root.len());
        self.root = root.unwrap_or_default().into();
    }

    /// A path of the project's, as seen from its root.
    pub fn relative<'p>(&self, path: &'p str) -> &'p str {
        path.strip_prefix(&self.root).unwrap_or(path)
    }

    /// Where a resource is on the class path.
    pub fn on_class_path<'p>(&self, path: &'p str) -> &'p str {
        let path = self.relative(path);
        ROOTS.iter().find_map(|root| path.strip_prefix(root)).unwrap_or(path)
    }

    /// The resources, by their paths on the class path.
    pub fn class_path(&self) -> impl Iterator<Item = (String, Vec<u8>)> {
        self.resources.iter().map(|(name, bytes)| (self.on_class_path(name).into(), bytes.clone()))
    }

    /// The resources, by their paths in a work directory.
    pub fn work_files(&self) -> impl Iterator<Item = (String, Vec<u8>)> {
        self.resources.iter().map(|(name, bytes)| (self.relative(name).into(), bytes.clone()))
    }

    /// Leaves out the units for which `reason` gives one.
    pub fn leave_out(
        &mut self,
        notes: &mut Vec<String>,
        mut reason: impl FnMut(&Unit) -> Option<String>,
    ) {
        self.units.retain(|unit| {
            let note = reason(unit).map(|why| format!("left out {:?}: {why}", unit.path));
            let is_kept = note.is_none();
            notes.extend(note);
            is_kept
        });
    }
}

/// One tree of files. A later file replaces an earlier one of its path, and whatever is in its way.
pub fn merge(files: impl IntoIterator<Item = (String, Vec<u8>)>) -> Files {
    let mut tree = BTreeMap::<String, _>::new();
    for (path, bytes) in files {
        path.match_indices('/').for_each(|(end, _)| drop(tree.remove(&path[..end])));
        // `0` follows the slash.
        let beneath = tree.range(format!("{path}/")..format!("{path}0"));
        for name in beneath.map(|(name, _)| name.clone()).collect::<Vec<_>>() {
            tree.remove(&name);
        }
        tree.insert(path, bytes);
    }
    tree.into_iter().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_later_file_takes_the_place_of_a_file_or_a_folder() {
        let files =
            ["data", "out/a", "out.txt", "data/in", "out"].map(|it| (it.into(), Vec::new()));
        let paths: Vec<_> = merge(files).into_iter().map(|(path, _)| path).collect();
        assert_eq!(paths, ["data/in", "out", "out.txt"]);
    }
}
