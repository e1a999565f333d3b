//! How the two ends of a ring wait for each other: spin briefly, then block on a socket.

use std::os::fd::OwnedFd;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::io::Errno;
use rustix::net::{RecvFlags, SendFlags};

use crate::error::Error;

/// Longer than a sleeping peer takes to wake, or two busy ends would never both be awake.
const SPIN: Duration = Duration::from_micros(100);
/// After this long, the other end may be waiting for this very processor.
const YIELD_AFTER: Duration = Duration::from_micros(2);
/// On a busy machine another program may take the processor instead, for milliseconds. Yielding
/// then pauses for a multiple of the time that was lost.
const SLOW_YIELD: Duration = Duration::from_micros(500);
const PAUSE_FACTOR: u32 = 30;
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
const LOOKS_PER_CLOCK_READING: usize = 16;
/// While spinning does not pay, as when the other end is long at work, it is tried ever more rarely.
const MAX_WAITS_PER_SPIN: u32 = 64;

/// One end of a stream socket. Its bytes mean "look again", and its end means that the peer is gone.
pub struct Bell {
    socket: OwnedFd,
    waits_per_spin: u32,
    waits: u32,
    yields_again: Option<Instant>,
}

impl Bell {
    pub fn new(socket: OwnedFd) -> Self {
        Self { socket, waits_per_spin: 1, waits: 0, yields_again: None }
    }

    /// Wakes the peer if it `sleeps`. Call it after a `SeqCst` store to what the peer waits for.
    pub fn ring(&self, sleeps: &AtomicU64) {
        if sleeps.load(SeqCst) != 0 && sleeps.swap(0, SeqCst) != 0 {
            // A full socket wakes the peer as well, and a closed one is noticed at the next wait.
            let _ =
                rustix::net::send(&self.socket, &[0], SendFlags::DONTWAIT | SendFlags::NOSIGNAL);
        }
    }

    /// Returns once `is_ready`, which must load with `SeqCst`.
    pub fn wait(
        &mut self,
        sleeps: &AtomicU64,
        deadline: Option<Instant>,
        is_ready: impl Fn() -> bool,
    ) -> Result<(), Error> {
        if is_ready() || self.spin(deadline, &is_ready) {
            return Ok(());
        }
        let mut slept = Ok(());
        loop {
            sleeps.store(1, SeqCst);
            // What the peer wrote before it left still counts.
            if is_ready() {
                sleeps.store(0, SeqCst);
                return Ok(());
            }
            slept?;
            slept = self.sleep(deadline);
        }
    }

    fn spin(&mut self, deadline: Option<Instant>, is_ready: &impl Fn() -> bool) -> bool {
        self.waits += 1;
        if self.waits < self.waits_per_spin {
            return false;
        }
        self.waits = 0;
        let began = Instant::now();
        let limit = began + SPIN;
        let until = deadline.map_or(limit, |deadline| deadline.min(limit));
        loop {
            for _ in 0..LOOKS_PER_CLOCK_READING {
                if is_ready() {
                    self.waits_per_spin = 1;
                    return true;
                }
                std::hint::spin_loop();
            }
            let now = Instant::now();
            if now >= until {
                self.waits_per_spin = (self.waits_per_spin * 2).min(MAX_WAITS_PER_SPIN);
                return false;
            }
            if now - began > YIELD_AFTER {
                self.try_yield(now);
            }
        }
    }

    fn try_yield(&mut self, now: Instant) {
        if self.yields_again.is_some_and(|then| now < then) {
            return;
        }
        std::thread::yield_now();
        let lost = now.elapsed();
        self.yields_again =
            (lost > SLOW_YIELD).then(|| now + LONGEST_PAUSE.min(lost * PAUSE_FACTOR));
    }

    fn sleep(&self, deadline: Option<Instant>) -> Result<(), Error> {
        let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        let timeout = left.and_then(|left| Timespec::try_from(left).ok());
        let _ =
            rustix::event::poll(&mut [PollFd::new(&self.socket, PollFlags::IN)], timeout.as_ref());
        match rustix::net::recv(&self.socket, &mut [0; 256], RecvFlags::DONTWAIT) {
            Ok((1.., _)) | Err(Errno::AGAIN | Errno::INTR) => match left {
                Some(Duration::ZERO) => Err(Error::TimedOut),
                _ => Ok(()),
            },
            _ => Err(Error::Closed),
        }
    }
}
