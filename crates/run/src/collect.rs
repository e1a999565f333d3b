//! Reads files out of a cell whose guest is gone. No link is followed.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use skep_jail::files::{Folder, Kind};
use skep_jail::view::{Area, TMP};

use crate::project::Files;

/// The files that leave a cell, for the caller or for the next cell.
pub const MAX_FILES: usize = 4096;
pub const MAX_BYTES: u64 = 64 << 20;

/// Adds the files at or beneath the `wanted` paths, of which the empty one is the whole work
/// directory.
pub fn files(work: &Folder, wanted: &[String], files: &mut Files) -> io::Result<()> {
    let (in_tmp, in_work): (Vec<_>, Vec<_>) =
        wanted.iter().map(PathBuf::from).partition(|path| path.is_absolute());
    beneath(work, Path::new(""), &in_work, files)?;
    if in_tmp.is_empty() {
        return Ok(());
    }
    beneath(&work.beside(Area::Tmp.name())?, Path::new(TMP), &in_tmp, files)
}

/// `root` is the folder's own path, in `wanted` and in `files`.
fn beneath(folder: &Folder, root: &Path, wanted: &[PathBuf], files: &mut Files) -> io::Result<()> {
    let mut room = MAX_BYTES - files.values().map(|it| it.len() as u64).sum::<u64>();
    folder.unlock()?;
    folder.walk(|entry| {
        let own = root.join(entry.path);
        let is_wanted = wanted.iter().any(|path| own.starts_with(path));
        if !is_wanted && !wanted.iter().any(|path| path.starts_with(&own)) {
            return Ok(false);
        }
        entry.unlock()?;
        if is_wanted && entry.kind() == Kind::File {
            // Holes and hard links take no room in the cell, and would here.
            if entry.size() > room || files.len() == MAX_FILES {
                let (count, size) = (MAX_FILES, MAX_BYTES >> 20);
                let why = format!("they are over {count} files or {size} MiB");
                return Err(io::Error::other(why));
            }
            room -= entry.size();
            let mut bytes = Vec::with_capacity(entry.size() as usize);
            entry.open()?.take(entry.size()).read_to_end(&mut bytes)?;
            files.insert(own.to_string_lossy().into_owned(), bytes);
        }
        Ok(true)
    })
}

pub fn everything(work: &Folder) -> io::Result<Vec<(String, Vec<u8>)>> {
    let mut found = Files::new();
    files(work, &[String::new()], &mut found)?;
    Ok(found.into_iter().collect())
}

/// Whether collecting failed for what the guest left, such as too many files, and not for the host.
pub(crate) fn is_guests_fault(error: &io::Error) -> bool {
    error.raw_os_error().is_none() || error.kind() == io::ErrorKind::PermissionDenied
}
