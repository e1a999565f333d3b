//! Keeps cells from signalling to each other through the files that all of them have.
//!
//! The kernel ties a shared futex, a record lock and a watch to the file itself, whichever cell
//! names it. Any cell can map the JDK, and write `/dev/null`.

use std::fs::File;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::fs::inotify::{self, WatchFlags};
use rustix::io::Errno;
use rustix::time::{ClockId, clock_gettime};
use skep_jail::files::path_of;
use skep_jail::view::Node;
use skep_jail::{seccomp, sys};

use crate::call::{PathArg, Wait};
use crate::context::{Context, retry};
use crate::files::resolve::ResolvedPath;
use crate::guest::{self, DirectReader, GuestReader};
use crate::notify::{Notification, Reply, checked, errno};

/// A waiter is woken this often, so that it can take signals. A futex allows spurious wake-ups.
const LONGEST_WAIT: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_millis(1);

/// Waits on a futex that is not private by watching its word, so no other cell can end the wait.
pub fn wait(context: &Arc<Context>, waiting: Notification, wait: Wait) {
    let started = Instant::now();
    let found = context.inspect(|| guest::memory(context, &waiting)).and_then(|memory| {
        let timeout = (wait.timeout != 0).then(|| time_left(&memory, wait)).transpose()?;
        Ok((memory, timeout))
    });
    retry(context, waiting, LONGEST_PAUSE, move || {
        let mut word = [0; 4];
        Some(match &found {
            Err(errno) => Reply::Fail(*errno),
            Ok((memory, _)) if memory.read_exact_at(&mut word, wait.address).is_err() => {
                Reply::Fail(Errno::FAULT)
            }
            Ok(_) if u32::from_ne_bytes(word) != wait.expected => Reply::Fail(Errno::AGAIN),
            Ok((_, Some(timeout))) if started.elapsed() >= *timeout => Reply::Fail(Errno::TIMEDOUT),
            Ok((_, timeout)) if started.elapsed() >= LONGEST_WAIT => {
                guest::interruption(&waiting, timeout.is_none()).map_or(Reply::Done, Reply::Fail)
            }
            Ok(_) => return None,
        })
    });
}

/// Read locks on the cell's devices. While they are held, a guest's read lock there always
/// succeeds and its write lock never does, which tells it nothing.
///
/// The gate cannot lock for the guest, nor be sure which file a call that continues will find.
pub fn occupy_devices(context: &Context) -> Result<Vec<File>, Errno> {
    let devices = context.view.nodes.iter().filter(|(_, node)| **node == Node::Device);
    let occupy = |(path, _)| {
        let device = File::open(path).map_err(errno)?;
        // SAFETY: `flock` is plain data. Zeros are a read lock on all of a file.
        let whole: libc::flock = unsafe { std::mem::zeroed() };
        // SAFETY: this command reads one `struct flock`.
        checked(unsafe { libc::fcntl(device.as_raw_fd(), libc::F_OFD_SETLK, &whole) })
            .map(|_| device)
    };
    devices.map(occupy).collect()
}

/// Adds a watch for the guest, on anything but a device.
pub fn watch(
    context: &Context,
    waiting: &Notification,
    fd: i32,
    name: PathArg,
    mask: u32,
) -> Result<Reply, Errno> {
    let watches = guest::descriptor(context, waiting, fd)?;
    let path = DirectReader.path(waiting, name)?;
    let place = ResolvedPath::find(&context.root, path, name.follow, |held| {
        DirectReader.path_of(waiting, held).ok()
    });
    if let Some((_, Node::Device)) = context.view.covering(&place.path) {
        return Err(Errno::ACCESS);
    }
    let flags = WatchFlags::from_bits_retain(mask) & !WatchFlags::DONT_FOLLOW;
    let add = |held: OwnedFd| inotify::add_watch(&watches, path_of(&held), flags);
    let added = sys::as_guest(context.id, || {
        place.found.and(context.root.look(&place.path, false)).and_then(add)
    });
    added.map(|number| Reply::Count(number as usize))
}

fn time_left(memory: &File, wait: Wait) -> Result<Duration, Errno> {
    let mut raw = [[0; 8]; 2];
    memory.read_exact_at(raw.as_flattened_mut(), wait.timeout).map_err(|_| Errno::FAULT)?;
    let [tv_sec, tv_nsec] = raw.map(i64::from_ne_bytes);
    let duration = |time| Duration::try_from(time).map_err(|_| Errno::INVAL);
    let time = duration(rustix::time::Timespec { tv_sec, tv_nsec })?;
    let clock = match wait.operation & libc::FUTEX_CLOCK_REALTIME {
        _ if wait.operation & seccomp::FUTEX_COMMAND == libc::FUTEX_WAIT => return Ok(time),
        0 => ClockId::Monotonic,
        _ => ClockId::Realtime,
    };
    Ok(time.saturating_sub(duration(clock_gettime(clock))?))
}
