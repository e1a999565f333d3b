//! Finds the source file of a class, which names only its package and its file.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use skep_text::sarif::repository_of;
use walkdir::WalkDir;

pub struct Sources {
    /// Where the log's paths start.
    pub root: PathBuf,
    /// The files that were found, by their last names. `None` if there was nowhere to search.
    files: Option<HashMap<OsString, Vec<PathBuf>>>,
    /// The sources that were asked for, and could not be told.
    pub unknown: BTreeSet<PathBuf>,
}

impl Sources {
    /// Searches the `named` folders, or else the repository of `input`.
    pub fn new(input: &Path, named: Vec<PathBuf>) -> Result<Self, String> {
        let real = |path: &Path| path.canonicalize().map_err(|error| format!("{path:?}: {error}"));
        let named = named.iter().map(|path| real(path)).collect::<Result<Vec<_>, _>>()?;
        let here = real(".".as_ref())?;
        let repository = repository_of(named.first().map_or(input, PathBuf::as_path));
        let repository = repository.or_else(|| repository_of(&here).filter(|_| named.is_empty()));
        let outside = named.first().filter(|folder| !folder.starts_with(&here)).cloned();
        let root = repository.clone().or(outside).unwrap_or(here);

        let folders = if named.is_empty() { Vec::from_iter(repository) } else { named };
        let mut files = HashMap::<_, Vec<_>>::new();
        for folder in &folders {
            let is_shown = |entry: &walkdir::DirEntry| {
                entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
            };
            let entries = WalkDir::new(folder).into_iter().filter_entry(is_shown).flatten();
            for file in entries.filter(|entry| entry.file_type().is_file()) {
                files.entry(file.file_name().into()).or_default().push(file.into_path());
            }
        }
        Ok(Self { root, files: (!folders.is_empty()).then_some(files), unknown: BTreeSet::new() })
    }

    /// The file whose path ends in `source`. Of several, it is the one nearest to `input`.
    pub fn find(&mut self, source: &Path, input: &Path) -> Option<PathBuf> {
        let Some(files) = &self.files else { return Some(source.into()) };
        let input = input.canonicalize().unwrap_or_default();
        let nearness = |file: &Path| file.iter().zip(&input).take_while(|(a, b)| a == b).count();
        // A build may copy sources beside its classes. The original is in `src`.
        let rank = |file: &Path| (file.iter().any(|step| step == "src"), nearness(file));
        let all = files.get(source.file_name()?).into_iter().flatten();
        let mut found: Vec<_> = all.filter(|file| file.ends_with(source)).collect();
        found.sort_by_cached_key(|file| std::cmp::Reverse(rank(file)));
        found.dedup();
        match found[..] {
            [only] => Some(only.clone()),
            [first, second, ..] if rank(first) != rank(second) => Some(first.clone()),
            _ => {
                self.unknown.insert(source.into());
                None
            }
        }
    }
}
