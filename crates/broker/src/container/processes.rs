//! Keeps a guest to its own processes.

use rustix::io::Errno;
use skep_jail::group;

use crate::files::open::FileBroker;
use crate::guest::GuestReader;
use crate::notify::{Notification, Reply};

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
    /// A signal ends a call that the gate has not yet taken up, unless its handler has `SA_RESTART`.
    /// No shell expects `fork` or `stat` to fail because a child has ended, so this adds that flag.
    pub fn restart_after_handler(
        &mut self,
        waiting: &Notification,
        action: u64,
    ) -> Result<(), Errno> {
        let mut words = [[0; 8]; 2];
        self.reader.read(waiting, action, words.as_flattened_mut())?;
        let [handler, flags] = words.map(usize::from_ne_bytes);
        if matches!(handler, libc::SIG_DFL | libc::SIG_IGN) {
            return Ok(());
        }
        let flags = flags | libc::SA_RESTART as usize;
        self.reader.write(waiting, action.wrapping_add(8), &flags.to_ne_bytes())
    }
}
