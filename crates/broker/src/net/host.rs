//! The host's side of the connections that a guest may have.

use std::collections::HashMap;
use std::io;
use std::net::SocketAddr;
use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::Arc;
use std::time::Duration;

use rustix::buffer::spare_capacity;
use rustix::event::epoll::{self, EventData, EventFlags};
use rustix::io::Errno;
use rustix::net::{self, SocketFlags, sockopt};
use rustix::process::{Resource, Rlimit};
use skep_jail::network::Request;

use crate::context::Context;
use crate::decide::{Act, Peer};
use crate::net::address::canonical_address;
use crate::net::handshake::{self, Handshake};
use crate::net::relay::Relay;
use crate::notify::Reply;

/// What only a cell with network grants has.
pub struct HostNetwork {
    pub relay: Arc<Relay>,
    sockets: Sockets,
    /// Watches the host's sockets in `dials` and `listeners`, which are keyed by their numbers.
    pub epoll: OwnedFd,
    dials: HashMap<i32, (OwnedFd, Peer, Handshake)>,
    listeners: HashMap<i32, OwnedFd>,
}

/// The supply of unconnected TCP sockets in the cell, which its init makes.
struct Sockets {
    context: Arc<Context>,
    /// For IPv4, and for IPv6.
    spare: [Vec<OwnedFd>; 2],
}

/// Each holds two descriptors, and at worst two chunks.
const MOST_CONNECTIONS: usize = 2048;
const MOST_LISTENERS: usize = 256;
/// A dial that fails this soon gives the guest its true error. A later failure reads "refused".
const PROMPT: Duration = Duration::from_millis(2);

impl HostNetwork {
    pub fn new(context: &Arc<Context>) -> io::Result<Self> {
        // The usual soft limit of 1024 descriptors would hold only 500 connections.
        let maximum = rustix::process::getrlimit(Resource::Nofile).maximum;
        rustix::process::setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum })?;
        Ok(Self {
            relay: Arc::new(Relay::new(context.policy.decide.clone(), context.policy.bandwidth)?),
            sockets: Sockets { context: context.clone(), spare: Default::default() },
            epoll: epoll::create(epoll::CreateFlags::CLOEXEC)?,
            dials: HashMap::new(),
            listeners: HashMap::new(),
        })
    }

    pub fn dial(&mut self, guest: OwnedFd, asked: SocketAddr, peer: Peer) -> Result<Reply, Errno> {
        if self.is_full() {
            return Err(Errno::NOBUFS);
        }
        let address = canonical_address(asked);
        let on_host = skep_jail::network::tcp_socket(address.is_ipv6())?;
        // The guest's own keep-alive would reach no further than the relay.
        sockopt::set_socket_keepalive(&on_host, true)?;
        handshake::start_connecting(&on_host, address)?;
        let is_connected = handshake::outcome(&on_host, PROMPT).transpose()?.is_some();
        let own = self.sockets.take(address.is_ipv6())?;
        let handshake = Handshake::begin(&self.sockets.context, guest, own, asked)?;
        // On a socket that is connecting, the guest's own call waits for the outcome and reads no address.
        let reply =
            if handshake.guest_blocks() { Reply::Continue } else { Reply::Fail(Errno::INPROGRESS) };
        if is_connected {
            self.relay.add(peer, handshake.complete()?, on_host);
        } else {
            let key = self.watch(&on_host, EventFlags::OUT)?;
            self.dials.insert(key, (on_host, peer, handshake));
        }
        Ok(reply)
    }

    pub fn listen_on_host(&mut self, address: SocketAddr) -> Result<(), Errno> {
        if self.listeners.len() == MOST_LISTENERS {
            return Err(Errno::NOBUFS);
        }
        let listener = skep_jail::network::tcp_socket(address.is_ipv6())?;
        sockopt::set_socket_reuseaddr(&listener, true)?;
        net::bind(&listener, &address)?;
        net::listen(&listener, libc::SOMAXCONN)?;
        self.listeners.insert(self.watch(&listener, EventFlags::IN)?, listener);
        Ok(())
    }

    /// Completes the dials that have ended, and accepts clients.
    pub fn poll_host_sockets(&mut self, context: &Context) {
        let mut events = Vec::with_capacity(64);
        // After a failure there are no events, and the caller waits again.
        let _ = epoll::wait(&self.epoll, spare_capacity(&mut events), Some(&Default::default()));
        for key in events.iter().map(|event| event.data.u64() as i32) {
            // After an error the socket is closed, and so its peer sees the connection fail.
            let _ = match self.dials.remove(&key) {
                Some((on_host, peer, handshake)) => {
                    epoll::delete(&self.epoll, &on_host).and_then(|()| {
                        sockopt::socket_error(&on_host)??;
                        self.relay.add(peer, handshake.complete()?, on_host);
                        Ok(())
                    })
                }
                None => self.admit(context, key),
            };
        }
    }

    fn admit(&mut self, context: &Context, listener: i32) -> Result<(), Errno> {
        let listener = self.listeners.get(&listener).ok_or(Errno::BADF)?;
        let accepted = net::acceptfrom_with(listener, SocketFlags::CLOEXEC | SocketFlags::NONBLOCK);
        if let Err(Errno::MFILE | Errno::NFILE) = accepted {
            // The client stays in the backlog, which would keep this thread spinning.
            std::thread::sleep(PROMPT);
        }
        let (on_host, client) = accepted?;
        let client = canonical_address(client.ok_or(Errno::NOTCONN)?.try_into()?).ip();
        let called = canonical_address(net::getsockname(&on_host)?.try_into()?);
        let peer = Peer { host: client.to_string(), port: called.port() };
        if self.is_full() || !context.policy.decide.allows(&[Act::Accept(&peer)]) {
            return sockopt::set_socket_linger(&on_host, Some(Duration::ZERO));
        }
        let in_cell = handshake::call_guest(|is_ipv6| self.sockets.take(is_ipv6), client, called)?;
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

impl Sockets {
    fn take(&mut self, is_ipv6: bool) -> Result<OwnedFd, Errno> {
        let spare = &mut self.spare[usize::from(is_ipv6)];
        if spare.is_empty() {
            spare.extend(self.context.ask_init(&Request::TcpSockets { is_ipv6 }, &[])?);
        }
        spare.pop().ok_or(Errno::NOBUFS)
    }
}
