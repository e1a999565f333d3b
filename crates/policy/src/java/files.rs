//! `java.io.FilePermission` as grants.

use std::collections::HashSet;
use std::path::{Component, Path, PathBuf};

use super::entry::{Entry, Fate, Outcome, combine, lost};
use crate::document::GrantTable;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reach {
    /// `dir`
    Itself,
    /// `dir/*`
    Children,
    /// `dir/-`
    Tree,
}

/// Every action that some permission allows, by path and reach.
pub struct Actions(HashSet<(PathBuf, Reach, String)>);

pub fn translate(entry: &Entry, held: &Actions, grants: &mut GrantTable) -> Outcome {
    let (path, reach) = target(entry);
    // Java takes "" for no file at all, and a grant would read a final `*` as a pattern.
    let Some(text) = path.to_str().filter(|_| !entry.name.is_empty() && !path.ends_with("*"))
    else {
        return lost("a grant cannot spell this path");
    };
    if !path.exists() {
        return (Fate::Narrowed, format!("left out, since {text} does not exist"));
    }
    if reach != Reach::Itself && !path.is_dir() {
        return (Fate::Narrowed, format!("left out, since {text} is not a folder"));
    }
    let only_the_folder = reach == Reach::Itself && path.is_dir();
    let grant = |list: &mut Vec<String>| match reach {
        Reach::Children => {
            list.push(format!("{}/*", text.trim_end_matches('/')));
            (Fate::Narrowed, "only the files that are there when a job starts".to_string())
        }
        Reach::Itself | Reach::Tree => {
            list.push(text.into());
            (Fate::Kept, String::new())
        }
    };
    let holds = |action| held.imply(&path, reach, action);
    // A granted file cannot be deleted, since it is a mount point; a file in a granted folder can.
    let writable = !only_the_folder
        && holds("read")
        && holds("write")
        && (reach != Reach::Tree || holds("delete"));

    let mut outcomes = Vec::new();
    for action in &entry.actions {
        outcomes.push(match action.as_str() {
            "read" if only_the_folder => {
                grants.list.push(text.into());
                (Fate::Kept, String::new())
            }
            "read" => grant(&mut grants.read),
            "write" | "delete" | "execute" if only_the_folder => {
                lost(format!("{action} on a folder would cover what it holds"))
            }
            "write" if writable => grant(&mut grants.write),
            "delete" if writable && reach == Reach::Tree => grant(&mut grants.write),
            "delete" if reach != Reach::Tree => {
                lost("only files beneath a granted folder can be deleted")
            }
            "write" | "delete" if reach == Reach::Tree => {
                lost("a write grant includes read, write and delete")
            }
            "write" => lost("a write grant includes read"),
            "execute" if reach == Reach::Itself || holds("read") => {
                grant(&mut grants.exec);
                (Fate::Narrowed, "the program stays in the cell".into())
            }
            "execute" => lost("an exec grant on a folder includes read"),
            "readlink" if holds("read") => (Fate::Kept, String::new()),
            "readlink" => lost("reading links comes only with read"),
            other => lost(format!("{other:?} is not an action on files")),
        });
    }
    combine(outcomes)
}

impl Actions {
    pub fn new<'a>(entries: impl Iterator<Item = &'a Entry>) -> Self {
        let mut actions = HashSet::new();
        for entry in entries.filter(|entry| !entry.name.is_empty()) {
            let (path, reach) = target(entry);
            actions
                .extend(entry.actions.iter().map(|action| (path.clone(), reach, action.clone())));
        }
        Self(actions)
    }

    /// `FilePermissionCollection.implies` for one action.
    fn imply(&self, path: &Path, reach: Reach, action: &str) -> bool {
        let has = |path: &Path, reach| self.0.contains(&(path.into(), reach, action.into()));
        let is_one_file = reach == Reach::Itself;
        has(path, reach)
            || path.ancestors().skip(is_one_file.into()).any(|folder| has(folder, Reach::Tree))
            || (is_one_file && path.parent().is_some_and(|folder| has(folder, Reach::Children)))
    }
}

pub fn split_pattern(name: &str) -> (&str, Reach) {
    let folder =
        |end| name.strip_suffix(end).filter(|folder| folder.is_empty() || folder.ends_with('/'));
    match (folder('-'), folder('*')) {
        _ if name == "<<ALL FILES>>" => ("/", Reach::Tree),
        (Some(folder), _) => (folder, Reach::Tree),
        (_, Some(folder)) => (folder, Reach::Children),
        (None, None) => (name, Reach::Itself),
    }
}

/// The absolute path without `.` and `..`. As in Java, a relative one starts at the current folder.
pub fn normalize(path: &str) -> PathBuf {
    let mut normal = std::env::current_dir().unwrap_or_default();
    for component in Path::new(path).components() {
        match component {
            Component::ParentDir => drop(normal.pop()),
            Component::CurDir => {}
            other => normal.push(other),
        }
    }
    normal
}

fn target(entry: &Entry) -> (PathBuf, Reach) {
    let (path, reach) = split_pattern(&entry.name);
    (normalize(path), reach)
}
