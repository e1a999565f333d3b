//! Frames over two rings of shared memory. Each is its length, in 32 bits, and then its bytes.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Instant;

use crate::bell::Bell;
use crate::error::Error;
use crate::memory::{self, Counter, RING_BYTES, Ring};

const LENGTH_BYTES: usize = 4;
/// A long frame goes in pieces, so that both ends copy at once.
const PIECE: usize = RING_BYTES / 4;

/// One end of a channel. Its halves may be used by different threads.
pub struct Channel {
    pub sender: Sender,
    pub receiver: Receiver,
}

/// The guest's end, on its way into a cell. Dropping it closes the channel.
#[derive(Debug)]
pub struct End {
    memory: OwnedFd,
    bells: [OwnedFd; 2],
}

pub struct Sender {
    ring: Ring,
    bell: Bell,
    written: u64,
    /// How far the ring is known to be free.
    room_until: u64,
    is_broken: bool,
}

pub struct Receiver {
    ring: Ring,
    bell: Bell,
    read: u64,
    /// The frame that is arriving, with its length in front.
    frame: Vec<u8>,
    is_delivered: bool,
    limit: usize,
}

impl Channel {
    /// The supervisor's end, which takes no frame longer than `limit`, and the guest's.
    pub fn pair(limit: usize) -> io::Result<(Self, End)> {
        let (down, up) = (UnixStream::pair()?, UnixStream::pair()?);
        let end = End::new([down.1.into(), up.1.into()])?;
        let [to_guest, from_guest] = memory::map(&end.memory)?;
        Ok((Self::new((to_guest, down.0.into()), (from_guest, up.0.into()), limit), end))
    }

    /// The guest's end, from [`End::descriptors`]. The memory's is closed, so that the guest has no
    /// file that it can both write and load as a library.
    pub fn join([memory, down, up]: [OwnedFd; 3]) -> io::Result<Self> {
        let [to_guest, from_guest] = memory::map(memory)?;
        Ok(Self::new((from_guest, up), (to_guest, down), i32::MAX as usize))
    }

    fn new(outward: (Ring, OwnedFd), inward: (Ring, OwnedFd), limit: usize) -> Self {
        let (ring, bell) = (outward.0, Bell::new(outward.1));
        let sender =
            Sender { ring, bell, written: 0, room_until: RING_BYTES as u64, is_broken: false };
        let (ring, bell, frame) = (inward.0, Bell::new(inward.1), Vec::new());
        Self {
            sender,
            receiver: Receiver { ring, bell, read: 0, frame, is_delivered: false, limit },
        }
    }
}

impl End {
    /// For a supervisor's end in another process, which maps the memory itself. `bells` are stream
    /// sockets to that process: for the ring to the guest, and for the ring from it.
    pub fn new(bells: [OwnedFd; 2]) -> io::Result<Self> {
        Ok(Self { memory: memory::create()?, bells })
    }

    /// The memory, and the two bells.
    pub fn descriptors(&self) -> [BorrowedFd<'_>; 3] {
        [self.memory.as_fd(), self.bells[0].as_fd(), self.bells[1].as_fd()]
    }
}

impl Drop for End {
    fn drop(&mut self) {
        // The guest's copies may stay open until its cell is torn down.
        for bell in &self.bells {
            let _ = rustix::net::shutdown(bell, rustix::net::Shutdown::Both);
        }
    }
}

impl Sender {
    /// Waits while the ring is full. A frame of up to 64 KiB is sent whole or not at all; if a
    /// longer one times out halfway, the channel is broken. Success does not mean that it is read.
    pub fn send(&mut self, frame: &[u8], deadline: Option<Instant>) -> Result<(), Error> {
        if self.is_broken {
            return Err(Error::Broken);
        }
        let length = u32::try_from(frame.len()).map_err(|_| Error::TooLong(frame.len()))?;
        let (first, rest) = frame.split_at(frame.len().min(PIECE));
        self.put(&[&length.to_le_bytes(), first], deadline)?;
        let sent = rest.chunks(PIECE).try_for_each(|piece| self.put(&[piece], deadline));
        sent.inspect_err(|_| self.is_broken = true)
    }

    fn put(&mut self, parts: &[&[u8]], deadline: Option<Instant>) -> Result<(), Error> {
        let end = self.written + parts.iter().map(|part| part.len() as u64).sum::<u64>();
        if end > self.room_until {
            // A reader that writes a false counter corrupts only the bytes that it reads.
            let read = self.ring.counter(Counter::Read);
            let room_until = || read.load(SeqCst).min(self.written) + RING_BYTES as u64;
            let sleeps = self.ring.counter(Counter::WriterSleeps);
            self.bell.wait(sleeps, deadline, || room_until() >= end)?;
            self.room_until = room_until();
        }
        for mut part in parts.iter().copied() {
            while !part.is_empty() {
                let length = self.ring.write(self.written, part);
                self.written += length as u64;
                part = &part[length..];
            }
        }
        self.ring.counter(Counter::Written).store(self.written, SeqCst);
        self.bell.ring(self.ring.counter(Counter::ReaderSleeps));
        Ok(())
    }
}

impl Receiver {
    /// A private copy of the next frame. After a timeout nothing is lost, and it may be called
    /// again. A frame that is already there is returned even if the deadline has passed.
    pub fn receive(&mut self, deadline: Option<Instant>) -> Result<&[u8], Error> {
        if std::mem::take(&mut self.is_delivered) {
            self.frame.clear();
        }
        self.fill(LENGTH_BYTES, deadline)?;
        let length =
            self.frame.first_chunk().map_or(0, |&bytes| u32::from_le_bytes(bytes)) as usize;
        if length > self.limit {
            return Err(Error::TooLong(length));
        }
        self.fill(LENGTH_BYTES + length, deadline)?;
        self.release();
        self.is_delivered = true;
        Ok(&self.frame[LENGTH_BYTES..])
    }

    fn fill(&mut self, wanted: usize, deadline: Option<Instant>) -> Result<(), Error> {
        while self.frame.len() < wanted {
            let (written, read) = (self.ring.counter(Counter::Written), self.read);
            let sleeps = self.ring.counter(Counter::ReaderSleeps);
            self.bell.wait(sleeps, deadline, || written.load(SeqCst) != read)?;
            let ready = written.load(SeqCst).wrapping_sub(read);
            if !(1..=RING_BYTES as u64).contains(&ready) {
                return Err(Error::Broken);
            }
            let length = (ready as usize).min(wanted - self.frame.len()).min(PIECE);
            self.read += self.ring.read(self.read, length, &mut self.frame) as u64;
            if self.frame.len() < wanted {
                self.release();
            }
        }
        Ok(())
    }

    fn release(&self) {
        self.ring.counter(Counter::Read).store(self.read, SeqCst);
        self.bell.ring(self.ring.counter(Counter::WriterSleeps));
    }
}
