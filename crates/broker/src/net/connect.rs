//! Waits in a `connect` that is made for the guest.

use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::fs::OFlags;
use rustix::io::Errno;
use rustix::net::sockopt::{self, Timeout};

use crate::context::{Context, retry};
use crate::guest;
use crate::notify::{Notification, Reply};

/// Repeats `attempt`, which must not block, for as long as the guest's own call would have waited.
pub fn blocking_connect(
    context: &Arc<Context>,
    waiting: Notification,
    socket: Result<OwnedFd, Errno>,
    attempt: impl Fn(&OwnedFd) -> Result<(), Errno> + Send + 'static,
) {
    let socket = match socket {
        Ok(socket) => socket,
        Err(errno) => {
            context.listener.reply(&waiting, Reply::Fail(errno));
            return;
        }
    };
    let blocks = rustix::fs::fcntl_getfl(&socket).is_ok_and(|it| !it.contains(OFlags::NONBLOCK));
    let timeout = sockopt::socket_timeout(&socket, Timeout::Send).unwrap_or_default();
    let started = Instant::now();
    retry(context, waiting, Duration::from_millis(2), move || match attempt(&socket) {
        Err(Errno::INPROGRESS | Errno::ALREADY | Errno::AGAIN)
            if blocks && timeout.is_none_or(|timeout| started.elapsed() < timeout) =>
        {
            guest::interruption(&waiting, timeout.is_none()).map(Reply::Fail)
        }
        Err(Errno::ALREADY) if blocks => Some(Reply::Fail(Errno::INPROGRESS)),
        result => Some(result.into()),
    });
}
