//! The small files that `skep monitor` reads and writes.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use skep_logic::Error;
use skep_text::decode::{Encoding, ReadError, StrayBytes, read_bytes};

const LARGEST_SOURCE: u64 = 16 << 20;
const LARGEST_TABLE: u64 = 1 << 30;

/// Reads a signature or a formula. Stray bytes in a comment change nothing.
pub fn read_source(file: &Path, encoding: Encoding) -> Result<String, String> {
    let bytes = read_bytes(file, LARGEST_SOURCE).map_err(|error| error.in_file(file))?;
    let decoded = encoding.decode_with_strays(&bytes);
    let comments = skep_logic::comments(&decoded.text);
    let is_in_comment = |at: &usize| {
        comments
            .get(comments.partition_point(|own| own.end <= *at))
            .is_some_and(|own| own.contains(at))
    };
    match decoded.strays.iter().find(|at| !is_in_comment(at)) {
        Some(&at) => Err(wrongly_encoded(file, decoded.error_at(at))),
        None => Ok(decoded.text),
    }
}

pub fn read_table(file: &Path, encoding: Encoding) -> Result<String, String> {
    let bytes = read_bytes(file, LARGEST_TABLE).map_err(|error| error.in_file(file))?;
    encoding.decode(&bytes).map(Into::into).map_err(|stray| wrongly_encoded(file, stray))
}

fn wrongly_encoded(file: &Path, stray: StrayBytes) -> String {
    format!("{}, or name its encoding with --encoding", ReadError::from(stray).in_file(file))
}

pub fn located(file: &Path, error: &Error) -> String {
    format!("{}:{}: {}", file.display(), error.line, error.message)
}

pub fn unreadable(file: &Path, error: &io::Error) -> String {
    format!("cannot read {}: {error}", file.display())
}

pub fn unwritable(file: &Path, error: &io::Error) -> String {
    format!("cannot write {}: {error}", file.display())
}

/// What tells a file from every other.
pub fn identity(meta: &fs::Metadata) -> (u64, u64) {
    (meta.dev(), meta.ino())
}

/// Refuses to let `option` write over one of the inputs.
pub fn check_is_no_input(option: &str, file: &Path, inputs: &[PathBuf]) -> Result<(), String> {
    let of = |file: &Path| {
        file.metadata().ok().filter(fs::Metadata::is_file).map(|meta| identity(&meta))
    };
    if of(file).is_some_and(|own| inputs.iter().any(|input| of(input) == Some(own))) {
        return Err(format!("{option} would overwrite {}, which is an input", file.display()));
    }
    Ok(())
}

/// A file that takes another's place only once it is whole.
pub struct Replacement {
    pub file: File,
    temporary: PathBuf,
    target: PathBuf,
}

impl Replacement {
    /// It gets the permissions of the file that it replaces, or else `mode`.
    pub fn create(target: &Path, mode: u32) -> io::Result<Self> {
        let target = target.canonicalize().unwrap_or_else(|_| target.into());
        let name = target.file_name().ok_or(io::ErrorKind::IsADirectory)?;
        // The name is fixed, so that runs which are killed leave one such file at most.
        let temporary = target.with_file_name(format!(".{}.new", name.display()));
        let _ = fs::remove_file(&temporary);
        let file = File::options().write(true).create_new(true).mode(mode).open(&temporary)?;
        if let Ok(old) = target.metadata() {
            file.set_permissions(old.permissions())?;
        }
        Ok(Self { file, temporary, target })
    }

    pub fn finish(self, parts: &[&[u8]]) -> io::Result<File> {
        parts.iter().try_for_each(|part| (&self.file).write_all(part))?;
        self.file.sync_data()?;
        fs::rename(&self.temporary, &self.target)?;
        self.file.try_clone()
    }
}

impl Drop for Replacement {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.temporary);
    }
}
