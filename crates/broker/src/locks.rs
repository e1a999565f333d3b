//! `flock` and `F_GETLK`, for files on the guest's writable mounts.
//!
//! Elsewhere they would show one cell the locks of another on files that both may read.

use std::fs::File;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use rustix::fs::{FileType, StatVfsMountFlags};
use rustix::io::Errno;

use super::listener::{Notification, Reply, UNHURRIED, checked, keep_trying};
use super::{Shared, task};

pub fn flock(shared: &Arc<Shared>, waiting: Notification, fd: i32, operation: i32) {
    let file = own_file(shared, &waiting, fd);
    keep_trying(shared, waiting, UNHURRIED, move || {
        // The lock belongs to the open file, which is the guest's too.
        let lock = |file: &OwnedFd| {
            // SAFETY: the call takes a descriptor and flags, and touches no memory.
            checked(unsafe { libc::flock(file.as_raw_fd(), operation | libc::LOCK_NB) })
        };
        match file.as_ref().map_err(|errno| *errno).and_then(lock) {
            Err(Errno::WOULDBLOCK) if operation & libc::LOCK_NB == 0 => None,
            result => Some(result.map(drop).into()),
        }
    });
}

pub fn test(shared: &Shared, waiting: &Notification, fd: i32, command: i32, address: u64) {
    let result = own_file(shared, waiting, fd).and_then(|file| {
        let asker = (command == libc::F_GETLK).then(|| task::process(waiting)).transpose()?;
        find_conflict(&file, &task::memory(shared, waiting)?, address, asker)
    });
    shared.listener.reply(waiting, Reply::from(result));
}

fn own_file(shared: &Shared, waiting: &Notification, fd: i32) -> Result<OwnedFd, Errno> {
    let file = task::descriptor(shared, waiting, fd)?;
    let kind = FileType::from_raw_mode(rustix::fs::fstat(&file)?.st_mode);
    let is_writable = !rustix::fs::fstatvfs(&file)?.f_flag.contains(StatVfsMountFlags::RDONLY);
    if is_writable && matches!(kind, FileType::RegularFile | FileType::Directory) {
        Ok(file)
    } else {
        Err(Errno::NOLCK)
    }
}

/// Answers the `struct flock` at `address`. The locks of process `asker` are no conflict.
fn find_conflict(
    file: &OwnedFd,
    memory: &File,
    address: u64,
    asker: Option<u32>,
) -> Result<(), Errno> {
    const SIZE: usize = size_of::<libc::flock>();
    const PID: std::ops::Range<usize> =
        std::mem::offset_of!(libc::flock, l_pid)..std::mem::offset_of!(libc::flock, l_pid) + 4;
    let mut lock = [0; SIZE];
    memory.read_exact_at(&mut lock, address).map_err(|_| Errno::FAULT)?;
    lock[PID].fill(0);
    // SAFETY: this command reads and writes one `struct flock`, at any alignment.
    checked(unsafe { libc::fcntl(file.as_raw_fd(), libc::F_OFD_GETLK, lock.as_mut_ptr()) })?;
    if asker.is_some_and(|asker| lock[PID] == asker.to_ne_bytes()) {
        lock[..2].copy_from_slice(&(libc::F_UNLCK as i16).to_ne_bytes());
    }
    // The holder's id is one of the host's, which means nothing in the cell.
    lock[PID].fill(0);
    memory.write_all_at(&lock, address).map_err(|_| Errno::FAULT)
}
