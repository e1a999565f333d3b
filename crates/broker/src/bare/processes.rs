//! Keeps a guest to its own processes, and to its number of threads.

use rustix::fs::{self, CWD};
use rustix::io::Errno;
use skep_jail::files::{number_after, read_small};
use skep_jail::group;

use crate::files::FileBroker;
use crate::listener::{Notification, Reply, errno};
use crate::task::Sight;

/// How many threads the guest may still start before they must be counted again.
#[derive(Default)]
pub struct Census {
    room: u64,
}

/// The id is in a register, so the guest cannot change it after this.
pub fn reach(waiting: &Notification, id: i32) -> Result<Reply, Errno> {
    match group::of(waiting.thread) {
        Some(group) if group::holds(group, id) => Ok(Reply::Continue),
        // A whole group would include init.
        _ if id <= 0 => Err(Errno::PERM),
        _ => Err(Errno::SRCH),
    }
}

impl FileBroker {
    /// In place of `RLIMIT_NPROC`, which would count all of the user's processes.
    pub(super) fn admit_thread(&mut self, waiting: &Notification) -> Result<Reply, Errno> {
        if self.census.room == 0 {
            self.census.room = self.sight.ask(waiting, |_, waiting| room(waiting))?;
        }
        self.census.room = self.census.room.checked_sub(1).ok_or(Errno::AGAIN)?;
        Ok(Reply::Continue)
    }

    /// A signal ends a call that the gate has not yet taken up, unless its handler has `SA_RESTART`.
    /// No shell expects `fork` or `stat` to fail because a child has ended, so this adds that flag.
    pub(super) fn restart_after_handler(
        &mut self,
        waiting: &Notification,
        action: u64,
    ) -> Result<(), Errno> {
        let mut words = [[0; 8]; 2];
        self.sight.read(waiting, action, words.as_flattened_mut())?;
        let [handler, flags] = words.map(usize::from_ne_bytes);
        if matches!(handler, libc::SIG_DFL | libc::SIG_IGN) {
            return Ok(());
        }
        let flags = flags | libc::SA_RESTART as usize;
        self.sight.write(waiting, action.wrapping_add(8), &flags.to_ne_bytes())
    }
}

/// See [`Inside::limit_threads`](skep_jail::template::Inside::limit_threads) for where the limit is.
fn room(waiting: &Notification) -> Result<u64, Errno> {
    let limits = read_small(CWD, &format!("/proc/{}/limits", waiting.thread)).map_err(errno)?;
    // Until there is a limit the tenant is starting its own threads.
    let Some(limit) = number_after(&limits, "Max file locks") else { return Ok(1) };
    let group = group::of(waiting.thread).ok_or(Errno::SRCH)?;
    let proc = std::fs::File::open("/proc").map_err(errno)?;
    // A folder has two links of its own.
    let threads =
        |pid| Some((fs::stat(format!("/proc/{pid}/task")).ok()?.st_nlink as u64).max(3) - 2);
    Ok(limit.saturating_sub(group::members(group, proc).into_iter().filter_map(threads).sum()))
}
