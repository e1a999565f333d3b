//! Carries bytes between a guest's pipes and the caller's streams.

use std::io::{IsTerminal, Write};
use std::os::fd::{BorrowedFd, OwnedFd};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags};
use rustix::fs::SeekFrom;
use rustix::io::Errno;

/// What a pipe holds by default.
const CHUNK: usize = 64 << 10;

/// Where a guest's standard input comes from.
#[derive(Clone, Copy, Default)]
pub enum Input<'a> {
    #[default]
    Empty,
    Bytes(&'a [u8]),
    /// Streamed through a pipe: the guest never gets this descriptor.
    From(BorrowedFd<'a>),
}

pub struct Inflow<'a> {
    source: Option<BorrowedFd<'a>>,
    is_terminal: bool,
    /// Read from the source, or given, and not yet written from `sent` on.
    pending: std::borrow::Cow<'a, [u8]>,
    sent: usize,
    pipe: Option<OwnedFd>,
    /// For a source that can seek, a second handle on the pipe, which tells what was left unread,
    /// and the offset at which the job began.
    unread_input: Option<(BorrowedFd<'a>, OwnedFd, u64)>,
}

pub struct Outflow<'a> {
    pipe: Option<OwnedFd>,
    sink: &'a mut dyn Write,
    buffer: Vec<u8>,
}

/// The guest wrote more than it may.
pub struct Flooded;

impl<'a> Inflow<'a> {
    pub fn new(input: Input<'a>, pipe: Option<OwnedFd>) -> Self {
        let (source, pending) = match input {
            Input::Empty => (None, &[][..]),
            Input::Bytes(bytes) => (None, bytes),
            Input::From(source) => (Some(source), &[][..]),
        };
        let is_terminal = source.is_some_and(|source| source.is_terminal());
        let is_file =
            |source: &BorrowedFd| rustix::fs::fstat(source).is_ok_and(|status| status.st_size > 0);
        let unread_input = source.filter(is_file).and_then(|source| {
            let path = format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(pipe.as_ref()?));
            Some((source, std::fs::File::open(path).ok()?.into(), rustix::fs::tell(source).ok()?))
        });
        let mut inflow =
            Self { source, is_terminal, pending: pending.into(), sent: 0, pipe, unread_input };
        inflow.write();
        inflow
    }

    pub fn awaited(&self) -> Option<PollFd<'_>> {
        let pipe = self.pipe.as_ref()?;
        match self.sent < self.pending.len() {
            true => Some(PollFd::new(pipe, PollFlags::OUT)),
            false => self
                .source
                .as_ref()
                .filter(|_| !self.is_in_background())
                .map(|source| PollFd::new(source, PollFlags::IN)),
        }
    }

    /// How soon to look again whether the terminal is ours. No event announces that.
    pub fn timeout(&self) -> Option<Duration> {
        self.is_in_background().then_some(Duration::from_millis(200))
    }

    pub fn carry(&mut self) {
        if let Some(source) = self.source.filter(|_| self.sent == self.pending.len()) {
            let buffer = self.pending.to_mut();
            buffer.clear();
            buffer.reserve(CHUNK);
            self.sent = 0;
            match rustix::io::read(source, rustix::buffer::spare_capacity(buffer)) {
                Ok(1..) | Err(Errno::AGAIN | Errno::INTR) => {}
                Ok(0) | Err(_) => self.source = None,
            }
        }
        self.write();
    }

    fn write(&mut self) {
        let Some(pipe) = &self.pipe else { return };
        if self.sent < self.pending.len() {
            match rustix::io::write(pipe, &self.pending[self.sent..]) {
                Ok(length) => self.sent += length,
                Err(Errno::AGAIN | Errno::INTR) => {}
                Err(_) => self.pipe = None,
            }
        }
        if self.source.is_none() && self.sent == self.pending.len() {
            self.pipe = None;
        }
    }

    /// Reading the terminal from the background would stop the supervisor, wanted or not.
    fn is_in_background(&self) -> bool {
        let owner = self
            .source
            .filter(|_| self.is_terminal)
            .and_then(|tty| rustix::termios::tcgetpgrp(tty).ok());
        owner.is_some_and(|owner| owner != rustix::process::getpgrp())
    }
}

/// Gives back what the guest did not read, for whoever reads that file next.
impl Drop for Inflow<'_> {
    fn drop(&mut self) {
        if let Some((source, pipe, began)) = &self.unread_input {
            let unread = rustix::io::ioctl_fionread(pipe).unwrap_or(0)
                + (self.pending.len() - self.sent) as u64;
            // The guest can add to its own pipe.
            let taken = rustix::fs::tell(source).map_or(0, |now| now.saturating_sub(*began));
            let _ = rustix::fs::seek(source, SeekFrom::Current(-(unread.min(taken) as i64)));
        }
    }
}

impl<'a> Outflow<'a> {
    pub fn new(pipe: OwnedFd, sink: &'a mut dyn Write) -> Self {
        Self { pipe: Some(pipe), sink, buffer: Vec::new() }
    }

    pub fn awaited(&self) -> Option<PollFd<'_>> {
        self.pipe.as_ref().map(|pipe| PollFd::new(pipe, PollFlags::IN))
    }

    /// Carries what one read gives, as far as `allowance` goes, and returns how much that was.
    pub fn carry(&mut self, allowance: &mut u64) -> Result<usize, Flooded> {
        let Some(pipe) = &self.pipe else { return Ok(0) };
        self.buffer.clear();
        self.buffer.reserve(CHUNK);
        let length = match rustix::io::read(pipe, rustix::buffer::spare_capacity(&mut self.buffer))
        {
            Err(Errno::AGAIN | Errno::INTR) => return Ok(0),
            result => result.unwrap_or(0),
        };
        let allowed = (length as u64).min(*allowance);
        *allowance -= allowed;
        let written =
            self.sink.write_all(&self.buffer[..allowed as usize]).and_then(|()| self.sink.flush());
        // When the reader has gone, the guest finds its own pipe broken, as it would outside.
        if length == 0 || written.is_err() {
            self.pipe = None;
        }
        if allowed < length as u64 { Err(Flooded) } else { Ok(length) }
    }

    /// Carries what is in the pipe now, and no more: a guest may write until it is killed.
    pub fn drain(&mut self, allowance: &mut u64) -> Result<(), Flooded> {
        let mut left =
            self.pipe.as_ref().and_then(|pipe| rustix::io::ioctl_fionread(pipe).ok()).unwrap_or(0);
        while left > 0 {
            left = match self.carry(allowance)? {
                0 => 0,
                length => left.saturating_sub(length as u64),
            };
        }
        Ok(())
    }
}
