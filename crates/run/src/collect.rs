//! Reads files out of a work directory whose guest is gone. No link is followed.

use std::io::{self, Read};
use std::path::Path;

use skep_jail::files::{Folder, Kind};

use crate::project::Files;

/// The files that leave a cell, for the caller or for the next cell.
pub const MAX_FILES: usize = 4096;
pub const MAX_BYTES: u64 = 64 << 20;

/// Adds the files at or beneath the `wanted` paths, of which the empty one is the whole directory.
pub fn files(work: &Folder, wanted: &[String], files: &mut Files) -> io::Result<()> {
    let mut room = MAX_BYTES - files.values().map(|it| it.len() as u64).sum::<u64>();
    work.unlock()?;
    work.walk(|entry| {
        let is_wanted = wanted.iter().any(|path| entry.path.starts_with(path));
        if !is_wanted && !wanted.iter().any(|path| Path::new(path).starts_with(entry.path)) {
            return Ok(false);
        }
        entry.unlock()?;
        if is_wanted && entry.kind() == Kind::File {
            // Holes and hard links take no room in the cell, and would here.
            if entry.size() > room || files.len() == MAX_FILES {
                let (count, size) = (MAX_FILES, MAX_BYTES >> 20);
                return Err(io::Error::other(format!("they are over {count} files or {size} MiB")));
            }
            room -= entry.size();
            let mut bytes = Vec::with_capacity(entry.size() as usize);
            entry.open()?.take(entry.size()).read_to_end(&mut bytes)?;
            files.insert(entry.path.to_string_lossy().into_owned(), bytes);
        }
        Ok(true)
    })
}

pub fn everything(work: &Folder) -> io::Result<Vec<(String, Vec<u8>)>> {
    let mut found = Files::new();
    files(work, &[String::new()], &mut found)?;
    Ok(found.into_iter().collect())
}
