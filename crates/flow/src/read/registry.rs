//! The files that a user gave, and those of the project around them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::files::{self, Content};
use crate::limits::LOCATION_BYTES;
use crate::{Error, Result};

/// The flows that a user gave, in any order. Only one that is on disk leads to other files.
///
/// A file that is not a valid flow is no error here. It becomes a finding of the check.
#[derive(Default)]
pub struct Registry {
    /// By absolute path, or by the name that came with the text.
    pub(super) sources: BTreeMap<PathBuf, Source>,
    /// The files that were given an id.
    pub(super) aliases: BTreeMap<String, PathBuf>,
    /// Whether messages name the files that skep found by their absolute paths.
    pub(super) has_absolute_paths: bool,
    pub(super) choice: Option<Choice>,
}

pub(super) struct Source {
    pub name: Arc<str>,
    pub origin: Origin,
    /// It is to be checked, and not only used as a parent or a subflow.
    pub is_given: bool,
    /// It was named itself, and so has to be a flow or to declare a registry.
    pub is_named: bool,
    /// The outermost of the given folders that hold it.
    pub folder: Option<PathBuf>,
}

pub(super) enum Origin {
    Disk,
    Text(String),
    Unreadable(String),
}

/// The flow that formulas and drawings are about.
#[derive(Clone)]
pub(crate) struct Choice {
    /// Its id, or its file.
    pub name: String,
    /// The other flows are not checked for defects either.
    pub is_alone: bool,
}

impl Registry {
    /// Makes a file known by `id`, as a parent or a subflow.
    pub fn name_file(&mut self, id: &str, path: &Path) -> Result<()> {
        let key = locate(path)?;
        self.insert(key.clone(), path).is_named = true;
        match self.aliases.insert(id.to_owned(), key.clone()) {
            Some(other) if other != key => {
                let [one, other] =
                    [(&key).min(&other), (&key).max(&other)].map(|it| &self.sources[it].name);
                Err(Error::new(format!("the id `{id}` is given to both {one} and {other}")))
            }
            _ => Ok(()),
        }
    }

    /// Adds a flow to be checked, or a folder with all the flows under it.
    pub fn add_file(&mut self, path: &Path) -> Result<()> {
        let key = locate(path)?;
        self.has_absolute_paths |= path.is_absolute();
        if !path.is_dir() {
            let source = self.insert(key, path);
            (source.is_given, source.is_named) = (true, true);
            return Ok(());
        }
        for (file, problem) in files::xml_files(path)? {
            let below = file.strip_prefix(path).unwrap_or(&file);
            let source = self.insert(key.join(below), file.strip_prefix(".").unwrap_or(&file));
            source.is_given = true;
            source.folder = source.folder.take().into_iter().chain([key.clone()]).min();
            source.origin = problem.map_or(Origin::Disk, Origin::Unreadable);
        }
        Ok(())
    }

    /// Adds a flow to be checked, or Spring's configuration, from text. `name` stands for its
    /// file. With folders in it, the text is passed over if it is neither, as in a folder on disk.
    pub fn add_text(&mut self, name: &str, text: &str) -> Result<()> {
        if name.len() > LOCATION_BYTES {
            return Err(Error::new(format!("a file's name is longer than {LOCATION_BYTES} bytes")));
        }
        let folder = name.split_once('/').map(|(top, _)| PathBuf::from(top));
        let (origin, is_named) = (Origin::Text(text.to_owned()), folder.is_none());
        let source = Source { name: name.into(), origin, is_given: true, is_named, folder };
        match self.sources.insert(name.into(), source) {
            Some(_) => Err(Error::new(format!("two files are named {name}"))),
            None => Ok(()),
        }
    }

    /// Makes one flow, named by its id or its file, the one that formulas and drawings are about.
    pub fn choose(&mut self, name: &str) {
        self.choice = Some(Choice { name: name.to_owned(), is_alone: false });
    }

    /// As [`choose`](Self::choose), and the other flows serve only as its parents and subflows.
    pub fn choose_only(&mut self, name: &str) {
        self.choice = Some(Choice { name: name.to_owned(), is_alone: true });
    }

    /// Adds the other files of the projects that the given ones lie in, not to be checked.
    pub(super) fn add_surroundings(&mut self) -> Result<()> {
        let on_disk =
            self.sources.iter().filter(|(_, it)| it.is_given && matches!(it.origin, Origin::Disk));
        let starts: BTreeSet<_> =
            on_disk.filter_map(|(path, it)| it.folder.as_deref().or(path.parent())).collect();
        let projects: BTreeSet<_> =
            starts.into_iter().filter_map(files::project_of).map(Path::to_owned).collect();
        for project in projects {
            if self.sources.values().any(|source| source.folder.as_ref() == Some(&project)) {
                continue;
            }
            for (path, problem) in files::xml_files(&project)? {
                if problem.is_none() && !self.sources.contains_key(&path) {
                    let name = shown(&path, self.has_absolute_paths);
                    self.insert(path, Path::new(&*name));
                }
            }
        }
        Ok(())
    }

    fn insert(&mut self, key: PathBuf, written: &Path) -> &mut Source {
        let name: Arc<str> = written.to_string_lossy().into();
        let source = self.sources.entry(key).or_insert_with(|| Source {
            name: name.clone(),
            origin: Origin::Disk,
            is_given: false,
            is_named: false,
            folder: None,
        });
        // Of two spellings the same one is kept, whichever came first.
        if (name.len(), &name) < (source.name.len(), &source.name) {
            source.name = name;
        }
        source
    }
}

impl Source {
    pub fn read(&self, path: &Path) -> Content {
        match &self.origin {
            Origin::Disk => Content::read(&self.name, path, self.is_named),
            Origin::Text(text) => Content::parse(&self.name, text, self.is_named),
            Origin::Unreadable(problem) => Content::unreadable(&self.name, problem),
        }
    }
}

/// How messages name a file that skep found by itself.
pub(super) fn shown(path: &Path, is_absolute: bool) -> Arc<str> {
    let here = std::env::current_dir().ok().filter(|_| !is_absolute);
    here.map_or(path.to_owned(), |here| files::relative(path, &here)).to_string_lossy().into()
}

fn locate(path: &Path) -> Result<PathBuf> {
    let failed = |error| Error::new(format!("cannot read {}: {error}", path.display()));
    path.metadata().map_err(failed)?;
    // A pipe has no canonical path.
    Ok(path.canonicalize().unwrap_or_else(|_| path.to_owned()))
}
