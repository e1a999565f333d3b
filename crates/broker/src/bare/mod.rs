//! What the gate does in place of namespaces.
//!
//! Landlock says nothing of a file's details, of its mode and dates, of sockets or of other
//! processes, and by its answers tells what exists. So in a cell without namespaces every call that
//! names a file is done by the broker, within the view, and none that names a process or an
//! address is let through unseen.

mod call;
mod details;
mod proc;
mod processes;

use rustix::io::Errno;

use super::call::{Call, FileCall};
use super::files::{FileBroker, Place};
use super::listener::{Notification, Reply};
use super::task::{Held, Sight};
use super::{Need, net};
use call::Extra;
pub use call::trap;
pub use processes::Census;

impl FileBroker {
    /// The answer to a call that namespaces would have made safe, or `None` for any other.
    pub(super) fn answer_bare(&mut self, waiting: &Notification) -> Option<Result<Reply, Errno>> {
        Some(match (Extra::of(waiting), Call::of(waiting)) {
            (Some(Extra::Ask(name, question)), _) => self.tell(waiting, name, question),
            (Some(Extra::Set(name, detail)), _) => self.set(waiting, name, detail),
            (Some(Extra::Process(id)), _) => processes::reach(waiting, id),
            (Some(Extra::Start), _) => self.admit_thread(waiting),
            (Some(Extra::HearChildren(action)), _) => {
                // If the address is bad, the kernel says so.
                let _ = self.restart_after_handler(waiting, action);
                Ok(Reply::Continue)
            }
            (_, Some(Call::Load { fd })) => self.load(waiting, fd),
            (_, Some(Call::Connect { address, .. })) => {
                // No policy of such a cell grants an address, so this only explains.
                let address = net::read_address(&mut self.sight, waiting, address);
                address.map(|address| self.shared.terms.decide.connects(net::plain(address)));
                Err(Errno::PERM)
            }
            (_, Some(Call::Settle(Some(name)))) => self.locate(waiting, name).and_then(|place| {
                self.check(Need::Look, &place)?;
                self.sight.settle(waiting);
                place.found.map(|_| Reply::Continue)
            }),
            // Each has been decoded above, and none may be left to the guest.
            (_, Some(Call::File(FileCall::Look(_) | FileCall::Touch(_)))) => Err(Errno::NOSYS),
            _ => return None,
        })
    }

    /// In place of a `noexec` mount. Another thread can put a different file at `fd` meanwhile,
    /// which gains a guest that runs machine code nothing.
    fn load(&mut self, waiting: &Notification, fd: i32) -> Result<Reply, Errno> {
        let place = Place::of_open_file(self.sight.path_of(waiting, Held::Descriptor(fd))?);
        self.check(Need::Load, &place).map_err(|_| Errno::PERM)?;
        let decide = self.shared.terms.decide.clone();
        self.desk.post(move |_| decide.loaded(&place.path));
        Ok(Reply::Continue)
    }
}
