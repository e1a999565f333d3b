//! A cell's network beyond its loopback.
//!
//! The cell's namespace has no way out, so a call that is let continue reaches nobody. A connection
//! exists only where the gate allowed the address that was copied, and the desk dialled that copy.

pub(crate) mod dns;
mod meeting;
mod relay;
mod sockets;

use std::collections::{HashMap, HashSet};
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::time::Duration;

use rustix::buffer::spare_capacity;
use rustix::event::epoll::{self, EventData, EventFlags};
use rustix::io::Errno;
use rustix::net::{self, SocketFlags, SocketType, sockopt};
use rustix::process::{Resource, Rlimit};

use super::call::Buffer;
use super::desk::Mailbox;
use super::listener::{Notification, Reply, checked};
use super::task::{self, Direct, Sight};
use super::{Act, Peer, Shared};
use dns::NameServer;
use meeting::Meeting;
pub use relay::Relay;

pub struct Network {
    shared: Arc<Shared>,
    /// A cell without a network namespace has none.
    names: Option<NameServer>,
    /// The ports on which the guest has listened, whose connections stay in the cell.
    own_ports: HashSet<u16>,
    outside: Option<Outside>,
}

/// What only a cell with network grants has.
struct Outside {
    relay: Arc<Relay>,
    sockets: sockets::Sockets,
    /// Watches the host's sockets in `dials` and `doors`, which are keyed by their numbers.
    epoll: OwnedFd,
    dials: HashMap<i32, (OwnedFd, Peer, Meeting)>,
    doors: HashMap<i32, OwnedFd>,
}

/// Each holds two descriptors, and at worst two chunks.
const MOST_CONNECTIONS: usize = 2048;
const MOST_DOORS: usize = 256;
/// A dial that fails this soon gives the guest its true error. A later failure reads "refused".
const PROMPT: Duration = Duration::from_millis(2);

impl Network {
    pub fn new(
        shared: Arc<Shared>,
        resolver: Option<OwnedFd>,
        maker: Option<OwnedFd>,
    ) -> io::Result<Self> {
        let decide = &shared.terms.decide;
        let outside = maker.map(|maker| -> io::Result<_> {
            // The usual soft limit of 1024 descriptors would hold only 500 connections.
            let maximum = rustix::process::getrlimit(Resource::Nofile).maximum;
            rustix::process::setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum })?;
            Ok(Outside {
                relay: Arc::new(Relay::new(decide.clone(), shared.terms.bandwidth)?),
                sockets: sockets::Sockets::new(maker),
                epoll: epoll::create(epoll::CreateFlags::CLOEXEC)?,
                dials: HashMap::new(),
                doors: HashMap::new(),
            })
        });
        Ok(Self {
            names: resolver.map(|socket| NameServer::new(socket, decide.clone())),
            own_ports: HashSet::new(),
            outside: outside.transpose()?,
            shared,
        })
    }

    pub fn relay(&self) -> Option<&Arc<Relay>> {
        self.outside.as_ref().map(|outside| &outside.relay)
    }

    pub fn resolver(&self) -> Option<BorrowedFd<'_>> {
        self.names.as_ref().map(AsFd::as_fd)
    }

    pub fn answer_query(&mut self, desk: Option<&Mailbox>) {
        self.names.iter_mut().for_each(|names| names.serve(desk));
    }

    /// The sources for the two arguments of [`turn`](Self::turn), and the longest time to wait.
    pub fn waits_for(&self) -> ([Option<BorrowedFd<'_>>; 2], Option<Duration>) {
        let Some(outside) = &self.outside else { return ([None, None], None) };
        let (streams, timeout) = outside.relay.waits_for();
        ([Some(outside.epoll.as_fd()), streams], timeout)
    }

    pub fn turn(&mut self, callers: bool, streams: bool) {
        let Some(outside) = &mut self.outside else { return };
        if callers {
            outside.meet_callers(&self.shared);
        }
        if streams {
            outside.relay.turn();
        }
    }

    pub fn connect(&mut self, waiting: Notification, fd: i32, address: Buffer) {
        let reply = match read_address(&mut Direct, &waiting, address) {
            Some(asked) if !self.is_own(plain(asked)) => self.connect_outside(&waiting, fd, asked),
            _ => Ok(Reply::Continue),
        };
        self.shared.listener.reply(&waiting, reply.unwrap_or_else(Reply::Fail));
    }

    pub fn send_to(&self, waiting: &Notification, address: Buffer) {
        let address = read_address(&mut Direct, waiting, address)
            .map(plain)
            .filter(|address| !address.ip().is_loopback());
        let reply = if address.is_some() { Reply::Fail(Errno::PERM) } else { Reply::Continue };
        if let (true, Some(address)) = (self.shared.listener.reply(waiting, reply), address) {
            self.shared.terms.decide.tried_datagram(address, true);
        }
    }

    pub fn listen(&mut self, waiting: &Notification, fd: i32, backlog: i32) {
        let reply = task::descriptor(&self.shared, waiting, fd).and_then(|socket| {
            // A Unix socket remembers who made it listen, so that is left to the guest.
            if SocketAddr::try_from(net::getsockname(&socket)?).is_err() {
                return Ok(Reply::Continue);
            }
            net::listen(&socket, backlog)?;
            let address = SocketAddr::try_from(net::getsockname(&socket)?)?;
            if !self.own_ports.contains(&address.port()) {
                for door in self.shared.terms.decide.publishes(address) {
                    self.outside.as_mut().ok_or(Errno::PERM)?.open_door(door)?;
                }
                self.own_ports.insert(address.port());
            }
            Ok(Reply::Done)
        });
        self.shared.listener.reply(waiting, reply.unwrap_or_else(Reply::Fail));
    }

    /// Lets a socket be closed with a reset, but never with a wait, which could fall to this process.
    pub fn linger(&self, waiting: &Notification, fd: i32, value: Buffer) {
        let mut raw = [[0; 4]; 2];
        let read = Direct.read(waiting, value.address, raw.as_flattened_mut());
        let result = task::descriptor(&self.shared, waiting, fd).and_then(|socket| {
            if read?.min(value.length) < size_of::<libc::linger>() {
                return Err(Errno::INVAL);
            }
            let [is_on, seconds] = raw.map(i32::from_ne_bytes);
            sockopt::set_socket_linger(
                socket,
                (is_on != 0 && seconds == 0).then_some(Duration::ZERO),
            )
        });
        self.shared.listener.reply(waiting, result.into());
    }

    fn is_own(&self, address: SocketAddr) -> bool {
        address.ip().is_loopback() && self.own_ports.contains(&address.port())
    }

    fn connect_outside(
        &mut self,
        waiting: &Notification,
        fd: i32,
        asked: SocketAddr,
    ) -> Result<Reply, Errno> {
        let (decide, address) = (&self.shared.terms.decide, plain(asked));
        let socket = task::descriptor(&self.shared, waiting, fd)?;
        if sockopt::socket_type(&socket)? != SocketType::STREAM {
            if !address.ip().is_loopback() {
                decide.tried_datagram(address, false);
            }
            return Ok(Reply::Continue);
        }
        // A second `connect` asks how the first is going, and the kernel knows.
        if !is_unconnected_tcp(&socket) || address.port() == 0 {
            return Ok(Reply::Continue);
        }
        self.relay().inspect(|relay| relay.flush());
        match (decide.connects(address), &mut self.outside) {
            (Some(peer), Some(outside)) => outside.dial(socket, asked, peer),
            // The cell's own loopback has nobody there.
            _ if address.ip().is_loopback() => Ok(Reply::Continue),
            _ => Err(Errno::PERM),
        }
    }
}

impl Outside {
    fn dial(&mut self, guest: OwnedFd, asked: SocketAddr, peer: Peer) -> Result<Reply, Errno> {
        if self.is_full() {
            return Err(Errno::NOBUFS);
        }
        let address = plain(asked);
        let on_host = skep_jail::network::tcp_socket(address.is_ipv6())?;
        // The guest's own keep-alive would reach no further than the relay.
        sockopt::set_socket_keepalive(&on_host, true)?;
        meeting::start_connecting(&on_host, address)?;
        let is_connected = meeting::outcome(&on_host, PROMPT).transpose()?.is_some();
        let meeting = Meeting::begin(guest, self.sockets.take(address.is_ipv6())?, asked)?;
        // On a socket that is connecting, the guest's own call waits for the outcome and reads no address.
        let reply =
            if meeting.guest_blocks() { Reply::Continue } else { Reply::Fail(Errno::INPROGRESS) };
        if is_connected {
            self.relay.add(peer, meeting.complete()?, on_host);
        } else {
            let key = self.watch(&on_host, EventFlags::OUT)?;
            self.dials.insert(key, (on_host, peer, meeting));
        }
        Ok(reply)
    }

    fn open_door(&mut self, address: SocketAddr) -> Result<(), Errno> {
        if self.doors.len() == MOST_DOORS {
            return Err(Errno::NOBUFS);
        }
        let door = skep_jail::network::tcp_socket(address.is_ipv6())?;
        sockopt::set_socket_reuseaddr(&door, true)?;
        net::bind(&door, &address)?;
        net::listen(&door, libc::SOMAXCONN)?;
        self.doors.insert(self.watch(&door, EventFlags::IN)?, door);
        Ok(())
    }

    /// Completes the dials that have ended, and lets in clients who wait at a door.
    fn meet_callers(&mut self, shared: &Shared) {
        let mut events = Vec::with_capacity(64);
        // After a failure there are no events, and the caller waits again.
        let _ = epoll::wait(&self.epoll, spare_capacity(&mut events), Some(&Default::default()));
        for key in events.iter().map(|event| event.data.u64() as i32) {
            // Whoever is dropped here sees the connection fail, which is all there is to tell.
            let _ = match self.dials.remove(&key) {
                Some((on_host, peer, meeting)) => {
                    epoll::delete(&self.epoll, &on_host).and_then(|()| {
                        sockopt::socket_error(&on_host)??;
                        self.relay.add(peer, meeting.complete()?, on_host);
                        Ok(())
                    })
                }
                None => self.admit(shared, key),
            };
        }
    }

    fn admit(&mut self, shared: &Shared, door: i32) -> Result<(), Errno> {
        let door = self.doors.get(&door).ok_or(Errno::BADF)?;
        let accepted = net::acceptfrom_with(door, SocketFlags::CLOEXEC | SocketFlags::NONBLOCK);
        if let Err(Errno::MFILE | Errno::NFILE) = accepted {
            // The client stays at the door, which would keep this thread spinning.
            std::thread::sleep(PROMPT);
        }
        let (on_host, client) = accepted?;
        let client = plain(client.ok_or(Errno::NOTCONN)?.try_into()?).ip();
        let called = plain(net::getsockname(&on_host)?.try_into()?);
        let peer = Peer { host: client.to_string(), port: called.port() };
        if self.is_full() || !shared.terms.decide.allows(&[Act::Accept(&peer)]) {
            return sockopt::set_socket_linger(&on_host, Some(Duration::ZERO));
        }
        let in_cell = meeting::call_guest(|wide| self.sockets.take(wide), client, called)?;
        self.relay.add(peer, in_cell, on_host);
        Ok(())
    }

    fn is_full(&self) -> bool {
        self.relay.links() + self.dials.len() >= MOST_CONNECTIONS
    }

    fn watch(&self, socket: &OwnedFd, interest: EventFlags) -> Result<i32, Errno> {
        let key = socket.as_raw_fd();
        epoll::add(&self.epoll, socket, EventData::new_u64(key as u64), interest).map(|()| key)
    }
}

/// The address that the kernel would take `address` to mean.
pub(super) fn plain(address: SocketAddr) -> SocketAddr {
    let ip = match address.ip().to_canonical() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => Ipv4Addr::LOCALHOST.into(),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => Ipv6Addr::LOCALHOST.into(),
        ip => ip,
    };
    SocketAddr::new(ip, address.port())
}

/// Copies a `sockaddr_in` or `sockaddr_in6` out of the guest.
pub(super) fn read_address(
    sight: &mut impl Sight,
    waiting: &Notification,
    buffer: Buffer,
) -> Option<SocketAddr> {
    let mut raw = [0; size_of::<libc::sockaddr_in6>()];
    let wanted = buffer.length.min(raw.len());
    let length = sight.read(waiting, buffer.address, &mut raw[..wanted]).ok()?;
    let (&[f0, f1, p0, p1], rest) = raw[..length].split_first_chunk()?;
    let ip = match i32::from(u16::from_ne_bytes([f0, f1])) {
        libc::AF_INET => IpAddr::from(*rest.first_chunk::<4>()?),
        libc::AF_INET6 => IpAddr::from(*rest.get(4..)?.first_chunk::<16>()?),
        _ => return None,
    };
    Some(SocketAddr::new(ip, u16::from_be_bytes([p0, p1])))
}

fn is_unconnected_tcp(socket: &OwnedFd) -> bool {
    const TCP_CLOSE: u8 = 7;
    let (mut state, mut length) = (0u8, 1);
    // SAFETY: the kernel writes at most `length` bytes: the first of `tcp_info`, which is the state.
    let result = unsafe {
        libc::getsockopt(
            socket.as_raw_fd(),
            libc::SOL_TCP,
            libc::TCP_INFO,
            (&raw mut state).cast(),
            &mut length,
        )
    };
    checked(result).is_ok() && state == TCP_CLOSE
}
