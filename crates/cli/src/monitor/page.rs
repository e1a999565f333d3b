//! The file of `--html`. It is never seen half written.

use std::fs;
use std::path::{Path, PathBuf};

use super::files::{Replacement, check_is_no_input, unwritable};

const MODE: u32 = 0o666;

/// Tried before the log is read, so that a wrong path does not cost a long run.
pub fn check(path: &Path, inputs: &[PathBuf]) -> Result<(), String> {
    check_is_no_input("--html", path, inputs)?;
    let tried = match path.metadata() {
        Ok(meta) if meta.is_dir() => Err(std::io::ErrorKind::IsADirectory.into()),
        _ if is_special(path) => Ok(()),
        _ => Replacement::create(path, MODE).map(drop),
    };
    tried.map_err(|error| unwritable(path, &error))
}

pub fn write(path: &Path, html: &str) -> Result<(), String> {
    let written = match is_special(path) {
        true => fs::write(path, html),
        false => {
            Replacement::create(path, MODE).and_then(|new| new.finish(&[html.as_bytes()])).map(drop)
        }
    };
    written.map_err(|error| unwritable(path, &error))
}

/// A pipe or a device, which cannot be replaced.
pub fn is_special(path: &Path) -> bool {
    path.metadata().is_ok_and(|meta| !meta.is_file())
}
