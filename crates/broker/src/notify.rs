//! The supervisor's end of seccomp's notifications.

use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::time::Duration;

use rustix::io::Errno;

pub struct Listener(OwnedFd);

/// A call in which a thread of the guest waits. Only a fatal signal takes it out.
#[derive(Clone, Copy)]
pub struct Notification {
    id: u64,
    /// The thread's id, in the supervisor's pid namespace.
    pub thread: u32,
    pub call: libc::c_long,
    pub args: [u64; 6],
}

pub enum Reply {
    /// Let the kernel run the call, on whatever the guest's memory holds by then.
    Continue,
    Done,
    /// Done, with this result.
    Count(usize),
    Fail(Errno),
    Open {
        file: OwnedFd,
        close_on_exec: bool,
    },
}

impl Listener {
    pub fn new(fd: OwnedFd) -> Self {
        const SET_FLAGS: libc::Ioctl = 0x4008_2104;
        const SYNC_WAKE_UP: u64 = 1;
        // Since Linux 6.6 the two sides can take turns on one processor, which saves waking
        // another. Before, this fails and the answers are merely slower.
        // SAFETY: this request takes its flags by value.
        unsafe { libc::ioctl(fd.as_raw_fd(), SET_FLAGS, SYNC_WAKE_UP) };
        Self(fd)
    }

    /// Call it when there is input. It gives `None` if the thread has left its call meanwhile.
    pub fn receive(&self) -> Option<Notification> {
        // SAFETY: `seccomp_notif` is plain data, and the kernel wants it zeroed.
        let mut raw: libc::seccomp_notif = unsafe { std::mem::zeroed() };
        // SAFETY: this request writes one `seccomp_notif`.
        unsafe { self.request(libc::SECCOMP_IOCTL_NOTIF_RECV, &mut raw) }.ok()?;
        Some(Notification {
            id: raw.id,
            thread: raw.pid,
            call: raw.data.nr.into(),
            args: raw.data.args,
        })
    }

    /// Whether the thread still waits, and so whether its id has meant that thread until now.
    pub fn is_waiting(&self, notification: &Notification) -> bool {
        let mut id = notification.id;
        // SAFETY: this request reads one `u64`.
        unsafe { self.request(libc::SECCOMP_IOCTL_NOTIF_ID_VALID, &mut id) }.is_ok()
    }

    /// Answers, and says whether the thread was still waiting.
    pub fn reply(&self, notification: &Notification, reply: Reply) -> bool {
        let mut response =
            libc::seccomp_notif_resp { id: notification.id, val: 0, error: 0, flags: 0 };
        match reply {
            Reply::Continue => response.flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32,
            Reply::Done => {}
            Reply::Count(count) => response.val = count as i64,
            Reply::Fail(errno) => response.error = -errno.raw_os_error(),
            Reply::Open { file, close_on_exec } => {
                match self.hand_in(notification, &file, close_on_exec) {
                    Ok(fd) => response.val = fd.into(),
                    Err(errno) => response.error = -errno.raw_os_error(),
                }
            }
        }
        // SAFETY: this request reads one `seccomp_notif_resp`.
        unsafe { self.request(libc::SECCOMP_IOCTL_NOTIF_SEND, &mut response) }.is_ok()
    }

    /// The kernel could answer in the same step, but then the two sides run on two processors
    /// and wake each other, which takes five times as long.
    fn hand_in(
        &self,
        notification: &Notification,
        file: &OwnedFd,
        close_on_exec: bool,
    ) -> Result<i32, Errno> {
        let mut addition = libc::seccomp_notif_addfd {
            id: notification.id,
            flags: 0,
            srcfd: file.as_raw_fd() as u32,
            newfd: 0,
            newfd_flags: if close_on_exec { libc::O_CLOEXEC as u32 } else { 0 },
        };
        // SAFETY: this request reads one `seccomp_notif_addfd`.
        unsafe { self.request(libc::SECCOMP_IOCTL_NOTIF_ADDFD, &mut addition) }
    }

    /// # Safety
    ///
    /// `T` must be the type that `request` takes.
    unsafe fn request<T>(&self, request: libc::Ioctl, argument: &mut T) -> Result<i32, Errno> {
        rustix::io::retry_on_intr(|| {
            // SAFETY: the caller has matched the argument to the request.
            checked(unsafe { libc::ioctl(self.0.as_raw_fd(), request, &raw mut *argument) })
        })
    }
}

impl AsFd for Listener {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl From<Result<(), Errno>> for Reply {
    fn from(result: Result<(), Errno>) -> Self {
        result.map_or_else(Self::Fail, |()| Self::Done)
    }
}

/// Lets every call continue until `until` has input. It is for a cell that still runs only skep's
/// own code, whose walls are up all the same.
pub fn allow_until_ready(
    listener: &OwnedFd,
    until: impl AsFd,
    patience: Duration,
) -> std::io::Result<()> {
    let listener = Listener::new(listener.try_clone()?);
    loop {
        match skep_jail::sys::wait_for_input(
            [Some(listener.as_fd()), Some(until.as_fd())],
            Some(patience),
        ) {
            [calls, done] if done.is_empty() && calls.contains(rustix::event::PollFlags::IN) => {
                if let Some(waiting) = listener.receive() {
                    listener.reply(&waiting, Reply::Continue);
                }
            }
            _ => return Ok(()),
        }
    }
}

/// Turns the result of a call to the C library into one like `rustix`'s.
pub fn checked(result: i32) -> Result<i32, Errno> {
    skep_jail::sys::check(result.into()).map_err(errno)
}

pub fn errno(error: std::io::Error) -> Errno {
    Errno::from_io_error(&error).unwrap_or(Errno::IO)
}
