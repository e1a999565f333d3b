//! A cell without a pid namespace is a process group, which its guest cannot leave. Its init
//! leads it, so the group's id is the cell's for as long as init has not been reaped.

use std::os::fd::AsFd;

use rustix::process::{Pid, getpgid};

use crate::files::numbered;

/// Whether this process or thread is the guest's.
pub fn holds(group: Pid, id: i32) -> bool {
    let pid = Pid::from_raw(id.max(0)).filter(|&pid| pid != group);
    // The group of a kernel thread, or of one in an outer pid namespace, is 0.
    // SAFETY: the call touches no memory.
    pid.is_some_and(|pid| unsafe { libc::getpgid(pid.as_raw_pid()) } == group.as_raw_pid())
}

/// The group of a thread that is known to be a guest's.
pub fn of(thread: u32) -> Option<Pid> {
    getpgid(Some(Pid::from_raw(thread as i32)?)).ok()
}

/// The guest's processes, by their names in `proc`.
pub fn members(group: Pid, proc: impl AsFd) -> Vec<String> {
    numbered(proc).filter(|name| name.parse().is_ok_and(|id| holds(group, id))).collect()
}
