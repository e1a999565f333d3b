//! Signals for a job, from another thread or from the terminal.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags};
use rustix::net::{AddressFamily, SendFlags, SocketFlags, SocketType, send, socketpair};
use rustix::pipe::{PipeFlags, pipe_with};
use skep_jail::sys;

use crate::{Budget, Usage};

/// Reaches whichever cell a job is in, or comes to next. Use one for each job.
///
/// It has a pipe to the keeper and, for a job with a share of CPU, a socket for its answers.
#[derive(Clone, Debug)]
pub struct Control(Arc<(OwnedFd, OwnedFd)>, Arc<OnceLock<OwnedFd>>, Arc<AtomicBool>);

static FROM_TERMINAL: OnceLock<Control> = OnceLock::new();

impl Control {
    /// The number of no signal.
    pub(crate) const RENEW: u8 = 0;
    /// Nor is this one: it asks what the cell has used.
    pub(crate) const MEASURE: u8 = 255;

    pub fn new() -> io::Result<Self> {
        Ok(Self(
            Arc::new(pipe_with(PipeFlags::CLOEXEC | PipeFlags::NONBLOCK)?),
            Arc::default(),
            Arc::default(),
        ))
    }

    /// What a cell with a share of CPU has used so far, if its keeper answers within a second.
    pub fn usage(&self) -> Option<Usage> {
        let (gauge, mut answer) = (self.1.get()?, [0; 64]);
        // One that came too late for an earlier question.
        while matches!(rustix::io::read(gauge, &mut answer), Ok(1..)) {}
        rustix::io::write(&self.0.1, &[Self::MEASURE]).ok()?;
        sys::poll(&mut [PollFd::new(gauge, PollFlags::IN)], Some(Duration::from_secs(1)));
        let length = rustix::io::read(gauge, &mut answer).ok()?;
        postcard::from_bytes(&answer[..length]).ok()
    }

    /// The keeper's end of the socket for [`usage`](Self::usage).
    pub(super) fn gauge(&self) -> Option<OwnedFd> {
        let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
        let (near, far) =
            socketpair(AddressFamily::UNIX, SocketType::SEQPACKET, flags, None).ok()?;
        self.1.set(near).ok().and(Some(far))
    }

    pub(crate) fn answer(gauge: &OwnedFd, usage: Usage) {
        let _ = send(gauge, &postcard::to_stdvec(&usage).unwrap_or_default(), SendFlags::NOSIGNAL);
    }

    /// Sends the guest a signal. It is killed if it is still there 5 seconds later, or at the next.
    pub fn signal(&self, number: i32) {
        // A full pipe holds enough signals to end any guest.
        let _ = rustix::io::write(&self.0.1, &[number as u8]);
    }

    pub fn kill(&self) {
        self.2.store(true, Ordering::SeqCst);
        self.signal(libc::SIGKILL);
    }

    /// A kill ends one cell, so a job of several asks here before each.
    pub fn is_killed(&self) -> bool {
        self.2.load(Ordering::SeqCst)
    }

    /// Gives the running guest a new budget, which counts from now.
    pub fn renew(&self, budget: Budget) {
        let nanoseconds =
            |limit: Option<Duration>| limit.and_then(|limit| limit.as_nanos().try_into().ok());
        let limits = [budget.time, budget.cpu]
            .map(|limit| nanoseconds(limit).unwrap_or(u64::MAX).to_ne_bytes());
        // So short a write is whole or nothing, and a keeper empties the pipe at once.
        let _ = rustix::io::write(&self.0.1, &[&[Self::RENEW], limits.as_flattened()].concat());
    }

    /// The budget that follows [`RENEW`](Self::RENEW) in a control's pipe.
    pub(crate) fn read_budget(pipe: &OwnedFd) -> Option<Budget> {
        let mut limits = [[0; 8]; 2];
        rustix::io::read(pipe, limits.as_flattened_mut()).ok()?;
        let limit =
            |nanoseconds| (nanoseconds < u64::MAX).then(|| Duration::from_nanos(nanoseconds));
        let [time, cpu] = limits.map(u64::from_ne_bytes).map(limit);
        Some(Budget { time, cpu })
    }

    /// Passes on this process's interrupt, quit, terminate and hang-up, unless it ignores them.
    pub fn forward_signals(&self) {
        extern "C" fn forward(number: i32) {
            /// If the supervisor is stuck on its own output after the guest's grace, this ends it.
            const LAST_RESORT_SECONDS: u32 = 15;
            FROM_TERMINAL.get().into_iter().for_each(|control| control.signal(number));
            if number != libc::SIGQUIT {
                // SAFETY: `alarm` may be called in a signal handler.
                unsafe { libc::alarm(LAST_RESORT_SECONDS) };
            }
        }
        FROM_TERMINAL.get_or_init(|| self.clone());
        for number in [libc::SIGINT, libc::SIGQUIT, libc::SIGTERM, libc::SIGHUP] {
            // SAFETY: the handler reads an initialised static, and makes two system calls.
            unsafe {
                if libc::signal(number, forward as extern "C" fn(i32) as libc::sighandler_t)
                    == libc::SIG_IGN
                {
                    libc::signal(number, libc::SIG_IGN);
                }
            }
        }
    }

    pub(super) fn reader(&self) -> BorrowedFd<'_> {
        self.0.0.as_fd()
    }
}
