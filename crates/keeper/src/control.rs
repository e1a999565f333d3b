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

use crate::protocol::{Budget, Usage};

/// Reaches whichever cell a job is in, or comes to next. Use one for each job.
///
/// It has a pipe to the keeper and, for a job with a share of CPU, a socket for its answers.
#[derive(Clone, Debug)]
pub struct Control(Arc<Ends>);

#[derive(Debug)]
struct Ends {
    reader: OwnedFd,
    writer: OwnedFd,
    answers: OnceLock<OwnedFd>,
    is_killed: AtomicBool,
}

/// What a keeper reads from a control's pipe.
pub(crate) enum Command {
    Signal(u8),
    Renew(Budget),
    Measure,
}

static FROM_TERMINAL: OnceLock<Control> = OnceLock::new();

impl Control {
    // Any other byte in the pipe is the number of a signal.
    const RENEW: u8 = 0;
    const MEASURE: u8 = 255;

    pub fn new() -> io::Result<Self> {
        let (reader, writer) = pipe_with(PipeFlags::CLOEXEC | PipeFlags::NONBLOCK)?;
        Ok(Self(Arc::new(Ends {
            reader,
            writer,
            answers: OnceLock::new(),
            is_killed: false.into(),
        })))
    }

    /// What a cell with a share of CPU has used so far, if its keeper answers within a second.
    pub fn usage(&self) -> Option<Usage> {
        let (socket, mut answer) = (self.0.answers.get()?, [0; 64]);
        // Drop any answer that came too late for an earlier question.
        while matches!(rustix::io::read(socket, &mut answer), Ok(1..)) {}
        rustix::io::write(&self.0.writer, &[Self::MEASURE]).ok()?;
        sys::poll(&mut [PollFd::new(socket, PollFlags::IN)], Some(Duration::from_secs(1)));
        let length = rustix::io::read(socket, &mut answer).ok()?;
        postcard::from_bytes(&answer[..length]).ok()
    }

    /// The keeper's end of the socket for [`usage`](Self::usage).
    pub(crate) fn usage_socket(&self) -> Option<OwnedFd> {
        let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
        let (near, far) =
            socketpair(AddressFamily::UNIX, SocketType::SEQPACKET, flags, None).ok()?;
        self.0.answers.set(near).ok().and(Some(far))
    }

    pub(crate) fn answer(socket: &OwnedFd, usage: Usage) {
        let _ = send(socket, &postcard::to_stdvec(&usage).unwrap_or_default(), SendFlags::NOSIGNAL);
    }

    /// Sends the guest a signal. It is killed if it is still there 5 seconds later, or at the next.
    pub fn signal(&self, number: i32) {
        // A full pipe holds enough signals to end any guest.
        let _ = rustix::io::write(&self.0.writer, &[number as u8]);
    }

    pub fn kill(&self) {
        self.0.is_killed.store(true, Ordering::SeqCst);
        self.signal(libc::SIGKILL);
    }

    /// A kill ends one cell, so a job of several asks here before each.
    pub fn is_killed(&self) -> bool {
        self.0.is_killed.load(Ordering::SeqCst)
    }

    /// Whether a signal has been sent that no cell has had yet, or the job has been killed.
    pub fn is_signalled(&self) -> bool {
        self.is_killed() || rustix::io::ioctl_fionread(&self.0.reader) != Ok(0)
    }

    /// Gives the running guest a new budget, which counts from now.
    pub fn renew(&self, budget: Budget) {
        let nanoseconds =
            |limit: Option<Duration>| limit.and_then(|limit| limit.as_nanos().try_into().ok());
        let limits = [budget.time, budget.cpu]
            .map(|limit| nanoseconds(limit).unwrap_or(u64::MAX).to_ne_bytes());
        // So short a write is whole or nothing, and a keeper empties the pipe at once.
        let _ =
            rustix::io::write(&self.0.writer, &[&[Self::RENEW], limits.as_flattened()].concat());
    }

    /// The next command in a control's pipe, or `None` once the control has been dropped.
    pub(crate) fn read(pipe: &OwnedFd) -> rustix::io::Result<Option<Command>> {
        let mut byte = [0];
        Ok(match (rustix::io::read(pipe, &mut byte)?, byte) {
            (0, _) => None,
            (_, [Self::RENEW]) => Some(Command::Renew(Self::read_budget(pipe)?)),
            (_, [Self::MEASURE]) => Some(Command::Measure),
            (_, [signal]) => Some(Command::Signal(signal)),
        })
    }

    fn read_budget(pipe: &OwnedFd) -> rustix::io::Result<Budget> {
        let mut limits = [[0; 8]; 2];
        rustix::io::read(pipe, limits.as_flattened_mut())?;
        let limit =
            |nanoseconds| (nanoseconds < u64::MAX).then(|| Duration::from_nanos(nanoseconds));
        let [time, cpu] = limits.map(u64::from_ne_bytes).map(limit);
        Ok(Budget { time, cpu })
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

    pub(crate) fn reader(&self) -> BorrowedFd<'_> {
        self.0.reader.as_fd()
    }
}
