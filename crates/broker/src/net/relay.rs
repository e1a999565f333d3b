//! Copies bytes between sockets in the cell and sockets on the host.
//!
//! It copies, and does not splice: a spliced page could still be changed after its `send` was allowed.

use std::collections::HashMap;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use rustix::buffer::spare_capacity;
use rustix::event::epoll::{self, EventData, EventFlags};
use rustix::io::Errno;
use rustix::net::{self, SendFlags, Shutdown};
use skep_jail::sys;

use crate::decide::{Act, Decide, Peer};

pub struct Relay {
    epoll: OwnedFd,
    decide: Arc<dyn Decide>,
    /// Bytes a second, for all links and both directions together.
    bandwidth: Option<u64>,
    state: Mutex<State>,
}

struct State {
    links: HashMap<u64, Link>,
    next_key: u64,
    buffer: Vec<u8>,
    /// The time by which the rate limit allows all the bytes carried so far.
    paid_until: Instant,
    /// The guest is gone, so what arrives for it is dropped.
    draining: bool,
}

/// One connection. Each array has the cell's side and then the host's.
struct Link {
    peer: Peer,
    sockets: [OwnedFd; 2],
    /// What is read from each socket, for the other.
    flows: [Flow; 2],
    interests: [EventFlags; 2],
    /// It is to end with a reset, so that neither side takes a cut stream for a complete one.
    broken: bool,
}

#[derive(Default)]
struct Flow {
    unwritten: Vec<u8>,
    carried: u64,
    ended: bool,
}

const CELL: usize = 0;
const HOST: usize = 1;
const LARGEST_CHUNK: usize = 128 << 10;
/// Chunks shrink as connections are added, so all waiting chunks together stay near this size.
const MOST_BUFFERED: usize = 8 << 20;
/// Under a bandwidth limit, a chunk and a burst each take this long.
const TICK: Duration = Duration::from_millis(20);
/// How long a peer may read nothing, once the guest is gone, before what is left is dropped.
const LONGEST_STALL: Duration = Duration::from_secs(10);

impl Relay {
    pub fn new(decide: Arc<dyn Decide>, bandwidth: Option<u64>) -> Result<Self, Errno> {
        let per_tick = |rate| (rate as f64 * TICK.as_secs_f64()) as usize;
        let buffer = vec![0; bandwidth.map_or(LARGEST_CHUNK, per_tick).clamp(1, LARGEST_CHUNK)];
        let state = State {
            links: HashMap::new(),
            next_key: 0,
            buffer,
            paid_until: Instant::now(),
            draining: false,
        };
        Ok(Self {
            epoll: epoll::create(epoll::CreateFlags::CLOEXEC)?,
            decide,
            bandwidth,
            state: Mutex::new(state),
        })
    }

    pub fn links(&self) -> usize {
        self.state().links.len()
    }

    pub fn add(&self, peer: Peer, in_cell: OwnedFd, on_host: OwnedFd) {
        let interests = [EventFlags::empty(); 2];
        let link = Link {
            peer,
            sockets: [in_cell, on_host],
            flows: Default::default(),
            interests,
            broken: false,
        };
        let mut state = self.state();
        let key = state.next_key;
        state.next_key += 1;
        state.links.insert(key, link);
        self.settle(&mut state, key);
    }

    /// What to wait for before the next [`turn`](Self::turn): input on this, or else that long.
    pub fn waits_for(&self) -> (Option<BorrowedFd<'_>>, Option<Duration>) {
        match self.state().paid_until.checked_duration_since(Instant::now()) {
            Some(pause) => (None, Some(pause)),
            None => (Some(self.epoll.as_fd()), None),
        }
    }

    /// Moves one chunk for each socket that is ready, and says whether the guest had sent any.
    pub fn turn(&self) -> bool {
        let mut state = self.state();
        if state.links.is_empty() || state.paid_until > Instant::now() {
            return false;
        }
        // The kernel offers ready sockets in turn, so taking one at a time shares a limit fairly.
        let mut events = Vec::with_capacity(if self.bandwidth.is_some() { 1 } else { 64 });
        // After a failure there are no events, and the caller waits again.
        let _ = epoll::wait(&self.epoll, spare_capacity(&mut events), Some(&Default::default()));
        let mut sent = false;
        for event in events {
            let (key, side, flags) =
                (event.data.u64() >> 1, (event.data.u64() & 1) as usize, event.flags);
            if flags != EventFlags::IN {
                state.links.entry(key).and_modify(|link| link.write(1 - side, &[]));
            }
            if flags != EventFlags::OUT {
                sent |= self.read(&mut state, key, side) && side == CELL;
            }
            self.settle(&mut state, key);
        }
        sent
    }

    /// Has the gate judge the bytes that the guest has sent, until a peer accepts no more.
    pub fn flush(&self) {
        // More than the kernel buffers, so only a guest that goes on sending reaches it.
        const MOST_TURNS: usize = 128;
        (0..MOST_TURNS).all(|_| self.turn());
    }

    /// Passes on what a guest that has ended had sent, as its kernel would have.
    pub fn drain(&self, patience: Duration) {
        self.state().draining = true;
        let (began, mut moved) = (Instant::now(), Instant::now());
        while self.state().links.values().any(|link| !link.flows[CELL].ended) {
            let left = patience
                .saturating_sub(began.elapsed())
                .min(LONGEST_STALL.saturating_sub(moved.elapsed()));
            if left.is_zero() {
                break;
            }
            match self.waits_for() {
                (Some(epoll), _) => drop(sys::readable(epoll, Some(left))),
                (None, pause) => std::thread::sleep(pause.map_or(left, |pause| pause.min(left))),
            }
            if self.turn() {
                moved = Instant::now();
            }
        }
        for (_, mut link) in self.state().links.drain() {
            link.broken |= !link.flows[CELL].ended;
            link.close(&*self.decide);
        }
    }

    /// Reads a chunk from one side, and starts writing it to the other.
    fn read(&self, state: &mut State, key: u64, side: usize) -> bool {
        let links = state.links.len();
        let Some(link) = state.links.get_mut(&key).filter(|link| link.flows[side].wants_more())
        else {
            return false;
        };
        // What the other side does not take at once stays in this process.
        let most = (MOST_BUFFERED / (2 * links)).min(state.buffer.len());
        let read = rustix::io::read(&link.sockets[side], &mut state.buffer[..most]);
        let chunk = &state.buffer[..read.unwrap_or(0)];
        match read {
            Err(Errno::AGAIN | Errno::INTR) => return false,
            Ok(0) => {
                link.flows[side].ended = true;
                // If the other side is gone, its own flow finds out.
                let _ = net::shutdown(&link.sockets[1 - side], Shutdown::Write);
            }
            Ok(_) if side == HOST && state.draining => {}
            Ok(length) if side == HOST || self.decide.allows(&[Act::Send(&link.peer, length)]) => {
                link.write(side, chunk)
            }
            Ok(_) | Err(_) => link.abort(),
        }
        if let Some(rate) = self.bandwidth {
            let cost = Duration::from_secs_f64(chunk.len() as f64 / rate as f64);
            state.paid_until = state.paid_until.max(Instant::now() - TICK) + cost;
        }
        !chunk.is_empty()
    }

    /// Tells epoll what a link now waits for, or closes it.
    fn settle(&self, state: &mut State, key: u64) {
        let Some(link) = state.links.get_mut(&key) else { return };
        for side in [CELL, HOST] {
            let mut wanted = EventFlags::empty();
            wanted.set(EventFlags::IN, link.flows[side].wants_more());
            wanted.set(EventFlags::OUT, !link.flows[1 - side].unwritten.is_empty());
            let (socket, data) = (&link.sockets[side], EventData::new_u64(key << 1 | side as u64));
            // With no interest a socket must leave, for its hang-up would still be reported.
            let changed = match std::mem::replace(&mut link.interests[side], wanted) {
                before if before == wanted => Ok(()),
                before if before.is_empty() => epoll::add(&self.epoll, socket, data, wanted),
                _ if wanted.is_empty() => epoll::delete(&self.epoll, socket),
                _ => epoll::modify(&self.epoll, socket, data, wanted),
            };
            if changed.is_err() {
                link.abort();
            }
        }
        if link.flows.iter().all(|flow| flow.ended) {
            state.links.remove(&key).into_iter().for_each(|link| link.close(&*self.decide));
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Link {
    /// Writes what is left of the flow from `side`, or else `fresh`.
    fn write(&mut self, side: usize, fresh: &[u8]) {
        let flow = &mut self.flows[side];
        let left = std::mem::take(&mut flow.unwritten);
        let bytes = if left.is_empty() { fresh } else { &left };
        if bytes.is_empty() {
            return;
        }
        let written = match net::send(&self.sockets[1 - side], bytes, SendFlags::NOSIGNAL) {
            Ok(written) => written,
            Err(Errno::AGAIN | Errno::INTR) => 0,
            // The other flow may still hold an answer, and ends when that has been read.
            Err(_) => return (flow.ended, self.broken) = (true, true),
        };
        flow.carried += written as u64;
        flow.unwritten = bytes[written..].into();
    }

    fn abort(&mut self) {
        self.broken = true;
        self.flows.iter_mut().for_each(|flow| (flow.ended, flow.unwritten) = (true, Vec::new()));
    }

    fn close(self, decide: &dyn Decide) {
        for socket in self.sockets.iter().filter(|_| self.broken) {
            // If this fails, the peer sees an ordinary close in place of a reset.
            let _ = net::sockopt::set_socket_linger(socket, Some(Duration::ZERO));
        }
        decide.carried(&self.peer, self.flows[CELL].carried, self.flows[HOST].carried);
    }
}

impl Flow {
    fn wants_more(&self) -> bool {
        !self.ended && self.unwritten.is_empty()
    }
}
