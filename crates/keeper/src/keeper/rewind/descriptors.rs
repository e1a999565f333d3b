//! Checks that the four descriptors which a rewound guest may use are what its supervisor resets.

use std::io;
use std::os::fd::OwnedFd;

use rustix::fs::{AtFlags, PROC_SUPER_MAGIC, Stat, fstat, statat, statfs};
use skep_jail::files::numbered;
use skep_jail::view::INPUT_FILE;

use crate::keeper::cell::LiveCell;

/// Gives the number of the job socket. The guest's threads must be stopped.
pub fn check(cell: &LiveCell, outputs: &[OwnedFd]) -> io::Result<i32> {
    let path = format!("/proc/{}/fd", cell.guest.pid);
    let folder = std::fs::File::open(&path)?;
    // A case may read any file that is open, and one of these would tell what earlier cases did.
    let is_in_proc =
        |fd| statfs(format!("{path}/{fd}")).is_ok_and(|it| it.f_type == PROC_SUPER_MAGIC);
    if numbered(&folder).any(is_in_proc) {
        return Err(io::Error::other("it has a file of /proc open"));
    }
    let identity = |status: Stat| (status.st_dev, status.st_ino);
    let held = |fd: &str| statat(&folder, fd, AtFlags::empty()).map(identity);
    let input = statat(&cell.code, INPUT_FILE, AtFlags::SYMLINK_NOFOLLOW).map(identity)?;
    // Both ends of a pipe are one file.
    let pipes =
        outputs.iter().map(|pipe| fstat(pipe).map(identity)).collect::<Result<Vec<_>, _>>()?;
    let is_output = |fd| held(fd).is_ok_and(|file| pipes.contains(&file));
    let job_socket = numbered(&folder).find(|fd| held(fd) == Ok(cell.job_socket));
    match job_socket.and_then(|fd| fd.parse().ok()) {
        Some(fd) if held("0")? == input && is_output("1") && is_output("2") => Ok(fd),
        _ => Err(io::Error::other("its standard streams have been replaced")),
    }
}
