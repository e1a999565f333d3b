//! Chooses the answer to each such call.

use rustix::io::Errno;

use crate::call::{Call, FileCall};
use crate::container::call::ContainerCall;
use crate::container::processes;
use crate::decide::Need;
use crate::files::open::FileBroker;
use crate::files::resolve::ResolvedPath;
use crate::guest::{GuestReader, OpenFile};
use crate::net::address::{canonical_address, read_address};
use crate::notify::{Notification, Reply};

impl FileBroker {
    /// The answer to a call that namespaces would have made safe, or `None` for any other.
    pub fn answer_for_container(&mut self, waiting: &Notification) -> Option<Result<Reply, Errno>> {
        self.threads.saw(waiting);
        Some(match (ContainerCall::of(waiting), Call::of(waiting)) {
            (Some(ContainerCall::Ask(name, query)), _) => self.answer_query(waiting, name, query),
            (Some(ContainerCall::Set(name, attribute)), _) => self.set(waiting, name, attribute),
            (Some(ContainerCall::Process(id)), _) => processes::reach(waiting, id),
            (Some(ContainerCall::Start), _) => self.threads.admit(&self.reader, waiting),
            (Some(ContainerCall::SetChildHandler(action)), _) => {
                // If the address is bad, the kernel says so.
                let _ = self.restart_after_handler(waiting, action);
                Ok(Reply::Continue)
            }
            (_, Some(Call::Load { fd })) => self.load(waiting, fd),
            (_, Some(Call::Connect { address, .. })) => {
                // No policy of such a cell grants an address, so this only explains.
                let address = read_address(&mut self.reader, waiting, address);
                address
                    .map(|address| self.context.policy.decide.connects(canonical_address(address)));
                Err(Errno::PERM)
            }
            (_, Some(Call::SetDirectoryOrUmask(Some(name)))) => {
                self.locate(waiting, name).and_then(|place| {
                    self.check(Need::Look, &place)?;
                    self.reader.expect_change(waiting);
                    place.found.map(|_| Reply::Continue)
                })
            }
            // Each has been decoded above, and none may be left to the guest.
            (_, Some(Call::File(FileCall::Look(_) | FileCall::Touch(_)))) => Err(Errno::NOSYS),
            _ => return None,
        })
    }

    /// In place of a `noexec` mount. Another thread can put a different file at `fd` meanwhile,
    /// but a guest that can do so already runs machine code.
    fn load(&mut self, waiting: &Notification, fd: i32) -> Result<Reply, Errno> {
        let place =
            ResolvedPath::of_open_file(self.reader.path_of(waiting, OpenFile::Descriptor(fd))?);
        self.check(Need::Load, &place).map_err(|_| Errno::PERM)?;
        let decide = self.context.policy.decide.clone();
        self.mailbox.run(move || decide.loaded(&place.path));
        Ok(Reply::Continue)
    }
}
