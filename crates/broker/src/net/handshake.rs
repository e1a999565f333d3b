//! Joins a guest's socket to one of the relay's, inside the cell.
//!
//! The guest's `connect` must stay in progress for as long as the real one does, or its time-outs
//! would mean nothing. So nothing listens: the guest's socket is told to ignore the reset that its
//! first packet gets. Later the relay's socket connects to it, which TCP takes as a simultaneous
//! open. No other socket can take the place of either.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags};
use rustix::fs::OFlags;
use rustix::io::Errno;
use rustix::net::{self, sockopt};
use skep_jail::network::Request;
use skep_jail::sys;

use crate::context::Context;
use crate::net::address::canonical_address;
use crate::notify::checked;

/// A guest's socket that is connecting to the relay's, and has had no answer yet.
pub struct Handshake {
    guest: OwnedFd,
    own: OwnedFd,
    is_ipv6: bool,
}

/// The kernel's own resets have a lower TTL than this, so a socket with this minimum drops them.
const MOST_HOPS: u8 = 255;
/// Far longer than a handshake on the loopback takes, unless the guest obstructs it.
const PATIENCE: Duration = Duration::from_secs(1);

impl Handshake {
    /// `own` is a new socket in the cell, and `asked` the address as the guest spelt it.
    pub fn begin(
        context: &Context,
        guest: OwnedFd,
        own: OwnedFd,
        asked: SocketAddr,
    ) -> Result<Self, Errno> {
        let address = canonical_address(asked);
        let port = bind_at(&own, address)?;
        let handshake = Self { guest, own, is_ipv6: address.is_ipv6() };
        handshake.set_min_hops(MOST_HOPS)?;
        let target = SocketAddr::new(asked.ip(), port);
        match context.ask_init(&Request::Connect(Some(target)), &[handshake.guest.as_fd()]) {
            Ok(_) | Err(Errno::INPROGRESS) => Ok(handshake),
            Err(errno) => Err(errno),
        }
    }

    pub fn guest_blocks(&self) -> bool {
        rustix::fs::fcntl_getfl(&self.guest).is_ok_and(|flags| !flags.contains(OFlags::NONBLOCK))
    }

    /// Completes the guest's `connect`, and gives the relay's end.
    pub fn complete(self) -> Result<OwnedFd, Errno> {
        let guest = canonical_address(net::getsockname(&self.guest)?.try_into()?);
        match self.is_ipv6 {
            true => sockopt::set_ipv6_unicast_hops(&self.own, Some(MOST_HOPS))?,
            false => sockopt::set_ip_ttl(&self.own, MOST_HOPS.into())?,
        }
        connect_inside(&self.own, guest)?;
        rustix::io::fcntl_dupfd_cloexec(&self.own, 0)
    }

    fn set_min_hops(&self, hops: u8) -> Result<(), Errno> {
        let (level, name) = if self.is_ipv6 {
            (libc::SOL_IPV6, libc::IPV6_MINHOPCOUNT)
        } else {
            (libc::SOL_IP, libc::IP_MINTTL)
        };
        let hops = libc::c_int::from(hops);
        // SAFETY: the kernel reads one `int`.
        checked(unsafe {
            libc::setsockopt(
                self.guest.as_raw_fd(),
                level,
                name,
                (&raw const hops).cast(),
                size_of_val(&hops) as u32,
            )
        })
        .map(drop)
    }
}

/// Unless the handshake was completed, the guest's next packet now gets "connection refused".
impl Drop for Handshake {
    fn drop(&mut self) {
        // It worked on this socket before, and if it fails now the guest only waits longer.
        let _ = self.set_min_hops(0);
    }
}

/// Connects to what the guest has listening on `port`, as if from `client`.
pub fn call_guest(
    mut socket: impl FnMut(bool) -> Result<OwnedFd, Errno>,
    client: IpAddr,
    called: SocketAddr,
) -> Result<OwnedFd, Errno> {
    let mut result = Err(Errno::CONNREFUSED);
    for address in [called.ip(), Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()] {
        // A client from outside must not look like one on the loopback, which servers trust more.
        let is_same_family = address.is_ipv6() == client.is_ipv6();
        if result.is_err() && (is_same_family || client.is_loopback()) {
            result = socket(address.is_ipv6()).and_then(|own| {
                if is_same_family {
                    bind_at(&own, SocketAddr::new(client, 0))?;
                }
                start_connecting(&own, SocketAddr::new(address, called.port()))?;
                // While the guest's backlog is full this stays in progress, and the relay waits.
                sockopt::socket_error(&own)?.map(|()| own)
            });
        }
    }
    result
}

pub fn start_connecting(socket: &OwnedFd, address: SocketAddr) -> Result<(), Errno> {
    match net::connect(socket, &address) {
        Err(Errno::INPROGRESS) => Ok(()),
        other => other,
    }
}

/// How a `connect` in progress has ended, if it has within `patience`.
pub fn outcome(socket: &OwnedFd, patience: Duration) -> Option<Result<(), Errno>> {
    let mut fds = [PollFd::new(socket, PollFlags::OUT)];
    sys::poll(&mut fds, Some(patience));
    (!fds[0].revents().is_empty()).then(|| sockopt::socket_error(socket)?)
}

fn connect_inside(socket: &OwnedFd, address: SocketAddr) -> Result<(), Errno> {
    start_connecting(socket, address)?;
    outcome(socket, PATIENCE).unwrap_or(Err(Errno::TIMEDOUT))
}

/// Binds to `address`, or to another port there if the guest itself listens on that one.
fn bind_at(socket: &OwnedFd, address: SocketAddr) -> Result<u16, Errno> {
    sockopt::set_socket_reuseaddr(socket, true)?;
    sockopt::set_ip_freebind(socket, true)?;
    net::bind(socket, &address)
        .or_else(|_| net::bind(socket, &SocketAddr::new(address.ip(), 0)))?;
    Ok(SocketAddr::try_from(net::getsockname(socket)?)?.port())
}
