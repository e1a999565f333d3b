//! What a cell's init does for the broker, which is outside the cell's namespaces.

use std::ffi::OsString;
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};
use std::os::fd::{AsFd, FromRawFd, OwnedFd};
use std::path::PathBuf;

use rustix::fs::OFlags;
use rustix::net::{
    self, AddressFamily, RecvFlags, SendFlags, SocketAddrUnix, SocketFlags, SocketType,
};
use serde::{Deserialize, Serialize};
use skep_channel::Socket;

use crate::{files, sys};

/// Where the C library looks for a name server when no file names one.
pub const RESOLVER: SocketAddr = SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::LOCALHOST), 53);

/// Sockets are sent several at a time, which spares most connections the round trip.
const BATCH: usize = 16;

/// What the broker asks of init. The answer is a `Result<(), i32>`, with an errno.
#[derive(Serialize, Deserialize)]
pub enum Request {
    /// Make some. They come with the answer.
    TcpSockets { is_ipv6: bool },
    /// Bind the Unix socket that comes with this. A relative name starts in `folder`.
    Bind { folder: PathBuf, name: OsString },
    /// Connect the Unix socket that comes with this: to the file that follows it, or else to the name.
    ConnectUnix { abstract_name: Vec<u8> },
    /// Connect the guest's socket that comes with this, or with no address undo its connection.
    /// A guest can make that call block. Init dies with the cell, so the broker is never left waiting.
    Connect(Option<SocketAddr>),
}

pub fn resolver() -> io::Result<OwnedFd> {
    let socket = UdpSocket::bind(RESOLVER)?;
    socket.set_nonblocking(true)?;
    Ok(socket.into())
}

/// Makes every address one of the loopback's, so that the relay can bind to the address that the
/// guest connects to, and to a client's own. No packet leaves the namespace by it.
pub fn claim_all_addresses() -> io::Result<()> {
    add_local_route(libc::AF_INET, &Ipv4Addr::LOCALHOST.octets())?;
    // Where the kernel has no IPv6, or /proc/sys is read-only, the guest finds out by its own calls.
    let _ = add_local_route(libc::AF_INET6, &Ipv6Addr::LOCALHOST.octets());
    let _ = std::fs::write("/proc/sys/net/ipv4/ip_unprivileged_port_start", "0");
    Ok(())
}

/// Answers each [`Request`] until the supervisor is gone, and calls `on_signal` after any of `signals`.
pub fn serve(supervisor: Socket, signals: &libc::sigset_t, on_signal: fn()) {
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
        if !asked.is_empty() && answer(&supervisor).is_err() {
            return;
        }
    }
}

fn answer(supervisor: &Socket) -> io::Result<()> {
    let (request, mut fds) = supervisor.receive()?;
    let mut sockets = Vec::new();
    let result = match request {
        Request::TcpSockets { is_ipv6 } => {
            sockets.extend((0..BATCH).map_while(|_| tcp_socket(is_ipv6).ok()));
            Ok(())
        }
        Request::Bind { folder, name } => {
            let socket = fds.expect()?;
            let address = rustix::process::chdir(folder).and(SocketAddrUnix::new(name));
            address.and_then(|address| net::bind(socket, &address))
        }
        Request::Connect(address) => {
            let socket = fds.expect()?;
            match address {
                Some(address) => without_blocking(&socket, || net::connect(&socket, &address)),
                None => net::connect_unspec(&socket),
            }
        }
        Request::ConnectUnix { abstract_name } => {
            let (socket, file) = (fds.expect()?, fds.next());
            let address = match &file {
                Some(file) => SocketAddrUnix::new(files::path_of(file)),
                None => SocketAddrUnix::new_abstract_name(&abstract_name),
            };
            address
                .and_then(|address| without_blocking(&socket, || net::connect(&socket, &address)))
        }
    };
    let result = result.map_err(|errno| errno.raw_os_error());
    supervisor.send(&result, &sockets.iter().map(AsFd::as_fd).collect::<Vec<_>>())
}

/// Runs `call` with a guest's socket set not to block.
fn without_blocking(
    socket: &OwnedFd,
    call: impl FnOnce() -> rustix::io::Result<()>,
) -> rustix::io::Result<()> {
    let flags = rustix::fs::fcntl_getfl(socket)?;
    rustix::fs::fcntl_setfl(socket, flags | OFlags::NONBLOCK)?;
    let result = call();
    rustix::fs::fcntl_setfl(socket, flags).and(result)
}

/// A TCP socket that does not block, in this thread's network namespace.
pub fn tcp_socket(is_ipv6: bool) -> rustix::io::Result<OwnedFd> {
    let family = if is_ipv6 { AddressFamily::INET6 } else { AddressFamily::INET };
    let socket = net::socket_with(
        family,
        SocketType::STREAM,
        SocketFlags::CLOEXEC | SocketFlags::NONBLOCK,
        None,
    )?;
    // The sender's own socket has applied Nagle's algorithm already, if it wanted to.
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
