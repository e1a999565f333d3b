//! Reads files out of a work directory whose guest is gone. No link is followed.

use std::io::{self, Read};
use std::path::Path;

use skep_run::Status;
use skep_run::files::{Folder, Kind};

use crate::limits;
use crate::task::{Files, Outcome};

/// Adds the files at or beneath the `wanted` paths, of which the empty one is the whole directory.
pub fn files(work: &Folder, wanted: &[String], files: &mut Files) -> io::Result<()> {
    let mut room = limits::COLLECTED_BYTES - files.values().map(|it| it.len() as u64).sum::<u64>();
    work.unlock()?;
    work.walk(|entry| {
        let is_wanted = wanted.iter().any(|path| entry.path.starts_with(path));
        if !is_wanted && !wanted.iter().any(|path| Path::new(path).starts_with(entry.path)) {
            return Ok(false);
        }
        entry.unlock()?;
        if is_wanted && entry.kind() == Kind::File {
            // Holes and hard links take no room in the cell, and would here.
            if entry.size() > room || files.len() == limits::FILES {
                let (count, size) = (limits::FILES, limits::COLLECTED_BYTES >> 20);
                return Err(io::Error::other(format!("they are over {count} files or {size} MiB")));
            }
            room -= entry.size();
            let mut bytes = Vec::with_capacity(entry.size() as usize);
            entry.open()?.take(entry.size()).read_to_end(&mut bytes)?;
            files.insert(entry.path.to_string_lossy().into_owned(), bytes.into());
        }
        Ok(true)
    })
}

pub fn everything(work: &Folder) -> io::Result<Vec<(String, Vec<u8>)>> {
    let mut found = Files::new();
    files(work, &[String::new()], &mut found)?;
    Ok(found.into_iter().map(|(path, bytes)| (path, bytes.into_vec())).collect())
}

pub fn attach(outcome: &mut Outcome, collected: io::Result<Files>) {
    match collected {
        Ok(files) => outcome.files = files,
        Err(error) => {
            outcome.report.status = Status::OutputLimit;
            outcome.report.message = Some(format!("cannot collect the guest's files: {error}"));
        }
    }
}
