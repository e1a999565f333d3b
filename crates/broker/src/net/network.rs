//! Answers the guest's calls on sockets.

use std::collections::HashSet;
use std::io;
use std::net::SocketAddr;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::time::Duration;

use rustix::io::Errno;
use rustix::net::{self, SocketType, sockopt};
use skep_jail::network::Request;

use crate::call::Buffer;
use crate::context::Context;
use crate::guest::{self, DirectReader, GuestReader};
use crate::mailbox::Mailbox;
use crate::net::address::{canonical_address, read_address, read_raw};
use crate::net::connect::blocking_connect;
use crate::net::dns::NameServer;
use crate::net::host::HostNetwork;
use crate::net::relay::Relay;
use crate::notify::{Notification, Reply, checked};

pub struct Network {
    context: Arc<Context>,
    /// A cell without a network namespace has none.
    pub names: Option<NameServer>,
    /// The ports on which the guest has listened, whose connections stay in the cell.
    own_ports: HashSet<u16>,
    outside: Option<HostNetwork>,
}

impl Network {
    pub fn new(context: Arc<Context>, resolver: Option<OwnedFd>) -> io::Result<Self> {
        let decide = &context.policy.decide;
        let outside = context.gate.relays.then(|| HostNetwork::new(&context));
        Ok(Self {
            names: resolver.map(|socket| NameServer::new(socket, decide.clone())),
            own_ports: HashSet::new(),
            outside: outside.transpose()?,
            context,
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
            outside.poll_host_sockets(&self.context);
        }
        if streams {
            outside.relay.turn();
        }
    }

    pub fn connect(&mut self, waiting: Notification, fd: i32, address: Buffer) {
        let reply = match read_address(&mut DirectReader, &waiting, address) {
            Some(asked) if !self.is_own(canonical_address(asked)) => {
                self.connect_outside(&waiting, fd, asked)
            }
            _ => Ok(Reply::Continue),
        };
        match reply.unwrap_or_else(Reply::Fail) {
            // By the time that the kernel read it, the address could be the path of a host's socket.
            Reply::Continue if self.context.brokers_unix_sockets => {
                self.connect_for_guest(waiting, fd, address)
            }
            reply => _ = self.context.listener.reply(&waiting, reply),
        }
    }

    /// The socket is in the cell's network namespace, so any address is safe.
    fn connect_for_guest(&self, waiting: Notification, fd: i32, address: Buffer) {
        let family = read_raw(&mut DirectReader, &waiting, address).map(|(family, _)| family);
        let address = read_address(&mut DirectReader, &waiting, address);
        let socket = guest::descriptor(&self.context, &waiting, fd);
        let context = self.context.clone();
        blocking_connect(&self.context, waiting, socket, move |socket| {
            if address.is_none() && family? != libc::AF_UNSPEC {
                return Err(Errno::AFNOSUPPORT);
            }
            context.ask_init(&Request::Connect(address), &[socket.as_fd()]).map(drop)
        });
    }

    pub fn send_to(&self, waiting: &Notification, address: Buffer) {
        let address = read_address(&mut DirectReader, waiting, address)
            .map(canonical_address)
            .filter(|address| !address.ip().is_loopback());
        let reply = if address.is_some() { Reply::Fail(Errno::PERM) } else { Reply::Continue };
        if let (true, Some(address)) = (self.context.listener.reply(waiting, reply), address) {
            self.context.policy.decide.tried_datagram(address, true);
        }
    }

    pub fn listen(&mut self, waiting: &Notification, fd: i32, backlog: i32) {
        let reply = guest::descriptor(&self.context, waiting, fd).and_then(|socket| {
            // A Unix socket remembers who made it listen, so that is left to the guest.
            if SocketAddr::try_from(net::getsockname(&socket)?).is_err() {
                return Ok(Reply::Continue);
            }
            net::listen(&socket, backlog)?;
            let address = SocketAddr::try_from(net::getsockname(&socket)?)?;
            if !self.own_ports.contains(&address.port()) {
                for listener in self.context.policy.decide.publishes(address) {
                    self.outside.as_mut().ok_or(Errno::PERM)?.listen_on_host(listener)?;
                }
                self.own_ports.insert(address.port());
            }
            Ok(Reply::Done)
        });
        self.context.listener.reply(waiting, reply.unwrap_or_else(Reply::Fail));
    }

    /// Lets a socket be closed with a reset, but never with a wait, which could fall to this process.
    pub fn linger(&self, waiting: &Notification, fd: i32, value: Buffer) {
        let mut raw = [[0; 4]; 2];
        let read = DirectReader.read(waiting, value.address, raw.as_flattened_mut());
        let result = guest::descriptor(&self.context, waiting, fd).and_then(|socket| {
            if read?.min(value.length) < size_of::<libc::linger>() {
                return Err(Errno::INVAL);
            }
            let [is_on, seconds] = raw.map(i32::from_ne_bytes);
            sockopt::set_socket_linger(
                socket,
                (is_on != 0 && seconds == 0).then_some(Duration::ZERO),
            )
        });
        self.context.listener.reply(waiting, result.into());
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
        let (decide, address) = (&self.context.policy.decide, canonical_address(asked));
        let socket = guest::descriptor(&self.context, waiting, fd)?;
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
            // Nothing in the cell listens on this port of its loopback.
            _ if address.ip().is_loopback() => Ok(Reply::Continue),
            _ => Err(Errno::PERM),
        }
    }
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
