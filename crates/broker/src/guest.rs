//! Looking into a thread that waits in a notification: its memory, folders and descriptors.
//!
//! A thread's id may pass to another process once it dies, so nothing found by id is acted on
//! until the notification has been seen to be still waiting.

use std::ffi::OsString;
use std::fs::{self, File};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use rustix::io::Errno;
use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags};

use crate::call::PathArg;
use crate::context::Context;
use crate::notify::{Notification, errno};

/// A file that a thread holds.
#[derive(Clone, Copy, PartialEq)]
pub enum OpenFile {
    /// A descriptor, or the working directory for `AT_FDCWD`.
    Descriptor(i32),
    Program,
}

pub const WORKING_DIRECTORY: OpenFile = OpenFile::Descriptor(libc::AT_FDCWD);

/// The two ways to see a guest's arguments.
pub trait GuestReader {
    /// Copies up to `buffer.len()` bytes.
    fn read(
        &mut self,
        waiting: &Notification,
        address: u64,
        buffer: &mut [u8],
    ) -> Result<usize, Errno>;

    fn path_of(&mut self, waiting: &Notification, held: OpenFile) -> Result<PathBuf, Errno>;

    /// Runs `look` on a thread that may inspect the guest.
    fn inspect<T: Send + 'static>(
        &mut self,
        context: &Context,
        waiting: &Notification,
        look: impl FnOnce(&Context, &Notification) -> Result<T, Errno> + Send + 'static,
    ) -> Result<T, Errno>;

    fn string(&mut self, waiting: &Notification, address: u64) -> Result<OsString, Errno> {
        const CHUNK: u64 = 256;
        let mut text = Vec::new();
        while text.len() < libc::PATH_MAX as usize {
            // An aligned chunk lies within one page, and the next may not be mapped.
            let (mut chunk, from) = ([0; CHUNK as usize], address.wrapping_add(text.len() as u64));
            let length = self.read(waiting, from, &mut chunk[..(CHUNK - from % CHUNK) as usize])?;
            let end = chunk[..length].iter().position(|&byte| byte == 0);
            text.extend(&chunk[..end.unwrap_or(length)]);
            if end.is_some() {
                return Ok(OsString::from_vec(text));
            }
        }
        Err(Errno::NAMETOOLONG)
    }

    /// The absolute path that `name` spells.
    fn path(&mut self, waiting: &Notification, name: PathArg) -> Result<PathBuf, Errno> {
        let is_null = name.address == 0 && name.may_be_empty;
        match PathBuf::from(if is_null {
            OsString::new()
        } else {
            self.string(waiting, name.address)?
        }) {
            path if path.as_os_str().is_empty() && name.may_be_empty => self
                .path_of(waiting, OpenFile::Descriptor(name.folder))
                .ok()
                .filter(|path| path.is_absolute())
                .ok_or(Errno::BADF),
            path if path.as_os_str().is_empty() => Err(Errno::NOENT),
            path if path.is_absolute() => Ok(path),
            path => match self.path_of(waiting, OpenFile::Descriptor(name.folder))? {
                folder if folder.is_absolute() => Ok(folder.join(path)),
                _ => Err(Errno::NOTDIR),
            },
        }
    }
}

/// For a thread that may inspect the guest.
pub struct DirectReader;

impl GuestReader for DirectReader {
    fn read(
        &mut self,
        waiting: &Notification,
        address: u64,
        buffer: &mut [u8],
    ) -> Result<usize, Errno> {
        let local = libc::iovec { iov_base: buffer.as_mut_ptr().cast(), iov_len: buffer.len() };
        let remote = libc::iovec { iov_base: address as *mut _, iov_len: buffer.len() };
        // SAFETY: the kernel writes only to `buffer`; the other address is in another process.
        let length =
            unsafe { libc::process_vm_readv(waiting.thread as i32, &local, 1, &remote, 1, 0) };
        if length > 0 { Ok(length as usize) } else { Err(Errno::FAULT) }
    }

    fn path_of(&mut self, waiting: &Notification, held: OpenFile) -> Result<PathBuf, Errno> {
        let link = match held {
            WORKING_DIRECTORY => "cwd".into(),
            OpenFile::Descriptor(fd) => format!("fd/{fd}"),
            OpenFile::Program => "exe".into(),
        };
        fs::read_link(format!("/proc/{}/{link}", waiting.thread)).map_err(|_| Errno::BADF)
    }

    fn inspect<T: Send + 'static>(
        &mut self,
        context: &Context,
        waiting: &Notification,
        look: impl FnOnce(&Context, &Notification) -> Result<T, Errno> + Send + 'static,
    ) -> Result<T, Errno> {
        look(context, waiting)
    }
}

/// A copy of one of the guest's descriptors, which shares its flags, offset and locks.
pub fn descriptor(context: &Context, waiting: &Notification, fd: i32) -> Result<OwnedFd, Errno> {
    const PIDFD_THREAD: PidfdFlags = PidfdFlags::from_bits_retain(libc::O_EXCL as u32);
    let open = |id, flags| {
        rustix::process::pidfd_open(Pid::from_raw(id as i32).ok_or(Errno::SRCH)?, flags)
    };
    if fd < 0 {
        return Err(Errno::BADF);
    }
    // Before Linux 6.9 only a whole process has a pidfd.
    let task = open(waiting.thread, PIDFD_THREAD)
        .or_else(|_| open(process(waiting)?, PidfdFlags::empty()))?;
    still_waiting(context, waiting)?;
    rustix::process::pidfd_getfd(task, fd, PidfdGetfdFlags::empty())
}

/// The id of the thread's process.
pub fn process(waiting: &Notification) -> Result<u32, Errno> {
    status(waiting, "Tgid:", 10)
}

/// The memory of the thread's process. It stays that memory, whatever becomes of the thread.
pub fn memory(context: &Context, waiting: &Notification) -> Result<File, Errno> {
    let file = File::options().read(true).write(true).open(format!("/proc/{}/mem", waiting.thread));
    still_waiting(context, waiting).and(file.map_err(errno))
}

/// How the kernel would end the thread's wait for a signal that it has not been able to take.
pub fn interruption(waiting: &Notification, may_restart: bool) -> Option<Errno> {
    /// On its way to a handler the kernel makes this a restart or `EINTR`. With no signal to take
    /// it would reach the program, so it is only for a signal that no other thread can have.
    const RESTART: Errno = Errno::from_raw_os_error(512);
    let status = read_status(waiting).ok()?;
    let number = |key, radix| field(&status, key, radix).unwrap_or(0);
    let has = |set| number(set, 16) & !number("SigBlk:", 16) != 0;
    if has("SigPnd:") || has("ShdPnd:") && number("Threads:", 10) == 1 {
        return Some(if may_restart { RESTART } else { Errno::INTR });
    }
    // A process's first thread is the first to be offered its signals.
    (has("ShdPnd:") && number("Tgid:", 10) == waiting.thread.into()).then_some(Errno::INTR)
}

pub fn still_waiting(context: &Context, waiting: &Notification) -> Result<(), Errno> {
    if context.listener.is_waiting(waiting) { Ok(()) } else { Err(Errno::SRCH) }
}

pub fn status(waiting: &Notification, key: &str, radix: u32) -> Result<u32, Errno> {
    field(&read_status(waiting)?, key, radix).map(|value| value as u32).ok_or(Errno::SRCH)
}

pub fn read_status(waiting: &Notification) -> Result<Vec<u8>, Errno> {
    fs::read(format!("/proc/{}/status", waiting.thread)).map_err(errno)
}

fn field(status: &[u8], key: &str, radix: u32) -> Option<u64> {
    // The first line holds the thread's name, which the guest chooses and the kernel escapes.
    let value =
        status.split(|&byte| byte == b'\n').find_map(|line| line.strip_prefix(key.as_bytes()))?;
    u64::from_str_radix(str::from_utf8(value).ok()?.trim(), radix).ok()
}
