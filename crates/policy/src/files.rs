//! Reads and finds the files that make up a policy.

use crate::error::PolicyError;
use std::path::{Path, PathBuf};

const LARGEST_FILE: u64 = 4 << 20;

pub(crate) fn read_text(file: &Path) -> Result<String, PolicyError> {
    let read = skep_text::decode::read(file, LARGEST_FILE);
    read.map_err(|error| PolicyError { line: error.line(), ..PolicyError::new(file, error) })
}

pub(crate) fn locate(entry: &str, folder: &Path) -> Result<PathBuf, String> {
    let path = match Path::new(entry).strip_prefix("~") {
        Ok(rest) => std::env::home_dir()
            .ok_or(format!("{entry:?} needs a home folder; set HOME"))?
            .join(rest),
        Err(_) => folder.join(entry),
    };
    Ok(path.components().collect())
}
