//! Files in memory that are handed to the guest. They are the supervisor's memory, so it bounds them.

use std::collections::VecDeque;
use std::os::fd::OwnedFd;
use std::os::unix::fs::FileExt;
use std::sync::{Mutex, PoisonError};

use rustix::fs::{self, MemfdFlags, Mode, SealFlags};
use rustix::io::Errno;

use crate::notify::errno;

/// The latest copies. An older one is emptied, however long the guest keeps it open.
#[derive(Default)]
pub struct Copies(Mutex<VecDeque<OwnedFd>>);

/// Programs read such a file as soon as they have opened it.
const KEPT: usize = 32;

impl Copies {
    pub fn make(&self, content: &[u8]) -> Result<OwnedFd, Errno> {
        let file = sealed(content)?;
        let mut latest = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        latest.push_back(file.try_clone().map_err(errno)?);
        if let Some(oldest) = (latest.len() > KEPT).then(|| latest.pop_front()).flatten() {
            fs::ftruncate(oldest, 0)?;
        }
        Ok(file)
    }
}

/// A file in memory that can only be read. No wall covers such a file, so the guest could run
/// whatever it wrote there.
pub fn sealed(content: &[u8]) -> Result<OwnedFd, Errno> {
    let kind = MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING;
    let file = std::fs::File::from(fs::memfd_create("skep", kind)?);
    file.write_all_at(content, 0).map_err(errno)?;
    fs::fchmod(&file, Mode::from(0o444))?;
    fs::fcntl_add_seals(&file, SealFlags::WRITE | SealFlags::GROW | SealFlags::SEAL)?;
    Ok(file.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn copies_that_a_guest_hoards_hold_no_memory() {
        let copies = Copies::default();
        let held: Vec<_> = (0..3 * KEPT).map(|_| copies.make(b"text").unwrap()).collect();
        assert_eq!(held.iter().filter(|file| fs::fstat(file).unwrap().st_size > 0).count(), KEPT);
    }
}
