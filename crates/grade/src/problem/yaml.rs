//! Reads a package's YAML files and folders.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::DeserializeOwned;
use skep_run::Error;
use skep_text::terminal;

use crate::cases::folder::{entries_at, text};
use crate::cases::program::Constants;
use crate::files::file_name;

/// A key that takes one text or several.
#[derive(Clone, Deserialize)]
#[serde(untagged)]
pub enum Words {
    One(String),
    Many(Vec<String>),
}

impl Words {
    pub fn into_vec(self) -> Vec<String> {
        match self {
            Self::One(word) => vec![word],
            Self::Many(words) => words,
        }
    }
}

/// A file that is missing or empty gives the default.
pub fn read<T: DeserializeOwned + Default>(path: &Path, constants: &Constants) -> Result<T, Error> {
    if !path.exists() {
        return Ok(T::default());
    }
    let text = constants.replace(&text(path, Default::default())?);
    let is_empty =
        |line: &str| line.trim() == "---" || line.trim().chars().next().is_none_or(|c| c == '#');
    if text.lines().all(is_empty) {
        return Ok(T::default());
    }
    serde_saphyr::from_str(&text).map_err(|error| invalid(path, error.without_snippet()))
}

pub fn invalid(path: &Path, problem: impl ToString) -> Error {
    Error::Usage(format!("{path:?}: {}", terminal::lines(&problem.to_string())))
}

/// What is in a folder, in order of name, without what the format says to pass over. `prefix` is
/// the folder's path from `data`.
pub fn entries(folder: &Path, prefix: &str) -> Result<Vec<PathBuf>, Error> {
    let mut paths = if folder.is_dir() { entries_at(folder, prefix)? } else { Vec::new() };
    paths.retain(|path| !file_name(path).starts_with(['.', '-']));
    Ok(paths)
}
