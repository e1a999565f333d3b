//! `flock` and `F_GETLK`, for files on the guest's writable mounts.
//!
//! Elsewhere they would show one cell the locks of another on files that both may read.

use std::fs::File;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use rustix::fs::{FileType, StatVfsMountFlags};
use rustix::io::Errno;

use crate::context::{Context, LONG_PAUSE, retry};
use crate::guest;
use crate::notify::{Notification, Reply, checked};

pub fn flock(context: &Arc<Context>, waiting: Notification, fd: i32, operation: i32) {
    let file = own_file(context, &waiting, fd);
    retry(context, waiting, LONG_PAUSE, move || {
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

pub fn test(context: &Context, waiting: &Notification, fd: i32, command: i32, address: u64) {
    let result = own_file(context, waiting, fd).and_then(|file| {
        let asker = (command == libc::F_GETLK).then(|| guest::process(waiting)).transpose()?;
        find_conflict(&file, &guest::memory(context, waiting)?, address, asker)
    });
    context.listener.reply(waiting, Reply::from(result));
}

fn own_file(context: &Context, waiting: &Notification, fd: i32) -> Result<OwnedFd, Errno> {
    let file = guest::descriptor(context, waiting, fd)?;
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
