//! Sockets in the cell's network namespace, which its init makes on request.

use std::os::fd::OwnedFd;

use skep_channel::Socket;

use crate::notify::errno;

/// The supervisor's supply of unconnected TCP sockets in the cell.
pub struct Sockets {
    init: Socket,
    /// For IPv4, and for IPv6.
    spare: [Vec<OwnedFd>; 2],
}

impl Sockets {
    pub fn new(init: OwnedFd) -> Self {
        Self { init: init.into(), spare: Default::default() }
    }

    pub fn take(&mut self, is_ipv6: bool) -> rustix::io::Result<OwnedFd> {
        let spare = &mut self.spare[usize::from(is_ipv6)];
        if spare.is_empty() {
            let batch = self.init.send(&is_ipv6, &[]).and_then(|()| self.init.receive::<()>());
            spare.extend(batch.map_err(errno)?.1);
        }
        spare.pop().ok_or(rustix::io::Errno::NOBUFS)
    }
}
