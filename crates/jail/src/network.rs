//! What a cell's init does for the gate, since only it is in the cell's network namespace.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};
use std::os::fd::{AsFd, FromRawFd, OwnedFd};

use rustix::net::{self, AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType};
use skep_channel::Socket;

use crate::sys;

/// Where the C library looks for a name server when no file names one.
pub const RESOLVER: SocketAddr = SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::LOCALHOST), 53);

/// Sockets are sent several at a time, which spares most connections the round trip.
const BATCH: usize = 16;

pub fn resolver() -> io::Result<OwnedFd> {
    let socket = UdpSocket::bind(RESOLVER)?;
    socket.set_nonblocking(true)?;
    Ok(socket.into())
}

/// Makes every address one of the loopback's, so that the relay can stand at the address that the
/// guest dialled, and call from a client's own. No packet leaves the namespace by it.
pub fn claim_all_addresses() -> io::Result<()> {
    add_local_route(libc::AF_INET, &Ipv4Addr::LOCALHOST.octets())?;
    // Where the kernel has no IPv6, or /proc/sys is read-only, the guest finds out by its own calls.
    let _ = add_local_route(libc::AF_INET6, &Ipv6Addr::LOCALHOST.octets());
    let _ = std::fs::write("/proc/sys/net/ipv4/ip_unprivileged_port_start", "0");
    Ok(())
}

/// Answers requests for sockets until the supervisor is gone, and calls `on_signal` after any of `signals`.
pub fn make_sockets(supervisor: Socket, signals: &libc::sigset_t, on_signal: fn()) {
    // SAFETY: the kernel reads only the set.
    let Ok(fd) = sys::check(
        unsafe { libc::signalfd(-1, signals, libc::SFD_CLOEXEC | libc::SFD_NONBLOCK) }.into(),
    ) else {
        return;
    };
    // SAFETY: the descriptor is new, and nothing else owns it.
    let signalled = unsafe { OwnedFd::from_raw_fd(fd) };
    loop {
        let [asked, _] =
            sys::wait_for_input([Some(supervisor.as_fd()), Some(signalled.as_fd())], None);
        if rustix::io::read(&signalled, &mut [0; size_of::<libc::signalfd_siginfo>()]).is_ok() {
            on_signal();
        }
        if !asked.is_empty() && send_batch(&supervisor).is_err() {
            return;
        }
    }
}

fn send_batch(supervisor: &Socket) -> io::Result<()> {
    let (wide, _) = supervisor.receive::<bool>()?;
    let sockets: Vec<_> = (0..BATCH).map_while(|_| tcp_socket(wide).ok()).collect();
    supervisor.send(&(), &sockets.iter().map(AsFd::as_fd).collect::<Vec<_>>())
}

/// A TCP socket that does not block, in this thread's network namespace.
pub fn tcp_socket(wide: bool) -> rustix::io::Result<OwnedFd> {
    let family = if wide { AddressFamily::INET6 } else { AddressFamily::INET };
    let socket = net::socket_with(
        family,
        SocketType::STREAM,
        SocketFlags::CLOEXEC | SocketFlags::NONBLOCK,
        None,
    )?;
    // Whoever wrote the bytes has already chosen whether to gather them.
    net::sockopt::set_tcp_nodelay(&socket, true)?;
    Ok(socket)
}

/// `ip route add local default dev lo src SOURCE`
fn add_local_route(family: i32, source: &[u8]) -> io::Result<()> {
    const LOOPBACK_INDEX: u32 = 1;
    let attribute = |kind: u16, value: &[u8]| {
        [&(4 + value.len() as u16).to_ne_bytes(), &kind.to_ne_bytes(), value].concat()
    };
    // `rtmsg`: no prefixes, no type of service and no flags.
    let route = [
        family as u8,
        0,
        0,
        0,
        libc::RT_TABLE_LOCAL,
        libc::RTPROT_STATIC,
        libc::RT_SCOPE_HOST,
        libc::RTN_LOCAL,
        0,
        0,
        0,
        0,
    ];
    let body = [
        route.into(),
        attribute(libc::RTA_OIF, &LOOPBACK_INDEX.to_ne_bytes()),
        attribute(libc::RTA_PREFSRC, source),
    ]
    .concat();
    let flags = (libc::NLM_F_REQUEST | libc::NLM_F_ACK | libc::NLM_F_CREATE) as u16;
    let length = (size_of::<libc::nlmsghdr>() + body.len()) as u32;
    let message = [
        &length.to_ne_bytes()[..],
        &libc::RTM_NEWROUTE.to_ne_bytes(),
        &flags.to_ne_bytes(),
        &[0; 8],
        &body,
    ]
    .concat();

    let socket =
        net::socket_with(AddressFamily::NETLINK, SocketType::RAW, SocketFlags::CLOEXEC, None)?;
    net::send(&socket, &message, SendFlags::empty())?;
    // The acknowledgement is a header and then a negated errno.
    let mut answer = [0; size_of::<libc::nlmsghdr>() + 4];
    net::recv(&socket, &mut answer, RecvFlags::empty())?;
    match answer.last_chunk().map_or(0, |errno| i32::from_ne_bytes(*errno)) {
        0 => Ok(()),
        errno => Err(io::Error::from_raw_os_error(-errno)),
    }
}
