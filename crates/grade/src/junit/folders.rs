//! What the folders of a course's project hold, going by their names.

use std::collections::HashSet;

use skep_run::has_extension;

use crate::files::Files;
use crate::source::unit::is_in;

/// Parts of the names of folders that hold a solution, and whole names.
const SOLUTION: (&[&str], &[&str]) = (
    &["solution", "loesung", "lösung"],
    &["sol", "sols", "soln", "ref", "reference", "model", "answer", "answers", "key"],
);
/// The same for what students start from.
const SKELETON: (&[&str], &[&str]) = (&["skeleton", "starter", "handout"], &["template", "stubs"]);

/// What a unit of the course's folder is, going by where it lies.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Folder {
    Tests,
    /// One that the caller or the manifest names as the solution's.
    Named,
    Solution,
    /// `src/main`, beside a `src/test`.
    Main,
    Skeleton,
}

/// Drops what a Maven or Gradle build has left, and returns whether it is such a project.
pub fn drop_built(files: &mut Files) -> bool {
    if !files.iter().any(|(name, _)| has_extension(name, "java") && is_in(name, "src/test")) {
        return false;
    }
    let above_src = |name: &String| Some(name[..format!("/{name}").find("/src/")?].to_owned());
    let modules: HashSet<_> = files.iter().filter_map(|(name, _)| above_src(name)).collect();
    files.retain(|(name, _)| {
        let mut starts = ["target/", "build/"].into_iter().flat_map(|it| name.match_indices(it));
        !starts.any(|(at, _)| modules.contains(&name[..at]))
    });
    true
}

/// `folders` is the part of a path that is above any package's folders. `named` ends in a slash.
pub fn folder_of(folders: &str, named: Option<&str>, is_maven: bool) -> Folder {
    let has = |(parts, names): (&[&str], &[&str])| {
        let mut steps = folders.split('/').rev().skip(1).map(str::to_lowercase);
        steps.any(|step| names.contains(&&*step) || parts.iter().any(|part| step.contains(part)))
    };
    match named {
        Some(named) if folders.starts_with(named) => Folder::Named,
        _ if is_in(folders, "src/test") => Folder::Tests,
        _ if has(SOLUTION) => Folder::Solution,
        _ if has(SKELETON) => Folder::Skeleton,
        _ if is_maven && is_in(folders, "src/main") => Folder::Main,
        _ => Folder::Tests,
    }
}
