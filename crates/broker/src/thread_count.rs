//! Keeps a guest without namespaces to its number of threads. `RLIMIT_NPROC` cannot, since it would
//! count all of the user's processes.

use std::collections::HashSet;
use std::time::Duration;

use rustix::fs::{self, CWD};
use rustix::io::Errno;
use skep_jail::files::{number_after, read_small};
use skep_jail::group;

use crate::cached::CachedReader;
use crate::container;
use crate::container::call::ContainerCall;
use crate::notify::{Notification, Reply, errno};

#[derive(Default)]
pub struct ThreadCount {
    /// How many threads may still start before all must be counted again.
    room: u64,
    /// The threads whose `clone` was allowed, and may not have made its thread yet.
    starting: HashSet<u32>,
}

/// How many milliseconds a `clone` is given to finish, when it may be taking the last place.
const PATIENCE_MS: usize = 20;

impl ThreadCount {
    /// Call it for each notification: a thread that is in another call has left its `clone`.
    pub fn saw(&mut self, waiting: &Notification) {
        self.starting.remove(&waiting.thread);
    }

    pub fn admit(&mut self, reader: &CachedReader, waiting: &Notification) -> Result<Reply, Errno> {
        for _ in 0..PATIENCE_MS {
            if self.room > 0 {
                break;
            }
            let mut starting = self.starting.clone();
            // A thread that starts between these two looks is counted twice, and never missed.
            let (free, starting) = reader.ask(waiting, move |_, waiting| {
                starting.retain(|&thread| may_be_cloning(thread));
                Ok((free_places(waiting)?, starting))
            })?;
            let Some(free) = free else { return Ok(Reply::Continue) };
            (self.room, self.starting) = (free.saturating_sub(starting.len() as u64), starting);
            if free == 0 || self.room > 0 {
                break;
            }
            std::thread::sleep(Duration::from_millis(1));
        }
        self.room = self.room.checked_sub(1).ok_or(Errno::AGAIN)?;
        self.starting.insert(waiting.thread);
        Ok(Reply::Continue)
    }
}

/// The kernel tells which call a thread is in only while it sleeps.
fn may_be_cloning(thread: u32) -> bool {
    let Ok(text) = read_small(CWD, &format!("/proc/{thread}/syscall")) else { return false };
    let call = text.split(' ').next().and_then(|number| number.trim().parse().ok());
    call.is_none_or(|call| {
        matches!(container::call::decode(call, [0; 6]), Some(ContainerCall::Start))
    })
}

/// `Inside::limit_threads` says why the limit is in that line.
fn free_places(waiting: &Notification) -> Result<Option<u64>, Errno> {
    let limits = read_small(CWD, &format!("/proc/{}/limits", waiting.thread)).map_err(errno)?;
    // Until there is a limit the tenant is starting its own threads.
    let Some(limit) = number_after(&limits, "Max file locks") else { return Ok(None) };
    let group = group::of(waiting.thread).ok_or(Errno::SRCH)?;
    let proc = std::fs::File::open("/proc").map_err(errno)?;
    // A folder has two links of its own.
    let threads =
        |pid| Some((fs::stat(format!("/proc/{pid}/task")).ok()?.st_nlink as u64).max(3) - 2);
    Ok(Some(
        limit.saturating_sub(group::members(group, proc).into_iter().filter_map(threads).sum()),
    ))
}
