//! The state that all threads of one cell's broker share.

use std::os::fd::BorrowedFd;
use std::path::PathBuf;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use rustix::io::Errno;
use rustix::time::{ClockId, clock_gettime};
use skep_channel::{Descriptors, Socket};
use skep_jail::network::Request;
use skep_jail::view::View;
use skep_jail::{GateMode, Isolation, sys};

use crate::copies::Copies;
use crate::decide::{AllowAll, Decide};
use crate::files::root::Root;
use crate::notify::{Listener, Notification, Reply, errno};

/// What the supervisor asks the broker of one cell to enforce.
pub struct GatePolicy {
    pub decide: Arc<dyn Decide>,
    /// Canonical paths that are refused, whether or not they exist yet.
    pub deny_read: Vec<PathBuf>,
    pub deny_write: Vec<PathBuf>,
    /// Bytes a second through the relay.
    pub bandwidth: Option<u64>,
    /// The memory limit, for `/proc/meminfo`.
    pub memory: u64,
}

/// The walls alone decide, and nobody is told.
impl Default for GatePolicy {
    fn default() -> Self {
        let (deny_read, deny_write, bandwidth, memory) = Default::default();
        Self { decide: Arc::new(AllowAll), deny_read, deny_write, bandwidth, memory }
    }
}

pub struct Context {
    pub listener: Listener,
    pub root: Root,
    pub view: Arc<View>,
    pub gate: GateMode,
    /// The cell's own user id, if it has one.
    pub id: Option<u32>,
    pub largest_file: u64,
    pub policy: GatePolicy,
    pub cpu: CpuTotal,
    /// See [`skep_jail::landlock::brokers_unix_sockets`].
    pub brokers_unix_sockets: bool,
    /// The socket to the cell's init, if init binds and connects sockets for the guest.
    pub init: Option<Mutex<Socket>>,
    /// When the job began, as the time since the machine booted.
    pub started: Duration,
    pub copies: Copies,
}

/// The CPU time that the broker's own threads have used.
#[derive(Default)]
pub struct CpuTotal(AtomicU64);

impl Context {
    /// Whether the broker takes the place of namespaces.
    pub fn is_container(&self) -> bool {
        self.view.isolation() == Isolation::Landlock
    }

    pub fn ask_init(&self, request: &Request, fds: &[BorrowedFd]) -> Result<Descriptors, Errno> {
        let init =
            self.init.as_ref().ok_or(Errno::PERM)?.lock().unwrap_or_else(PoisonError::into_inner);
        let answer = init.send(request, fds).and_then(|()| init.receive::<Result<(), i32>>());
        let (result, fds) = answer.map_err(errno)?;
        result.map(|()| fds).map_err(Errno::from_raw_os_error)
    }

    /// Runs `look` with the right to read the guest's `/proc`.
    pub fn inspect<T>(&self, look: impl FnOnce() -> T) -> T {
        sys::as_guest(self.id.filter(|_| self.is_container()), look)
    }
}

pub fn uptime() -> Duration {
    Duration::try_from(clock_gettime(ClockId::Boottime)).unwrap_or_default()
}

impl CpuTotal {
    /// Adds what the calling thread has used since its last call. A thread serves one broker.
    pub fn add_this_thread(&self) {
        thread_local!(static COUNTED: std::cell::Cell<u64> = const { std::cell::Cell::new(0) });
        let used = Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap_or_default();
        let used = used.as_nanos() as u64;
        self.0.fetch_add(used - COUNTED.replace(used), Relaxed);
    }

    pub fn get(&self) -> Duration {
        Duration::from_nanos(self.0.load(Relaxed))
    }
}

/// For a call whose wait is mostly long.
pub const LONG_PAUSE: Duration = Duration::from_millis(50);

/// Answers a call that blocks, such as `flock`, by trying it until it no longer would.
///
/// The thread that does so ends with the guest's, so the limit on those bounds these too.
pub fn retry(
    context: &Arc<Context>,
    notification: Notification,
    longest_pause: Duration,
    mut attempt: impl FnMut() -> Option<Reply> + Send + 'static,
) {
    if let Some(reply) = attempt() {
        context.listener.reply(&notification, reply);
        return;
    }
    let theirs = context.clone();
    let started = std::thread::Builder::new().name("skep-wait".into()).spawn(move || {
        let mut pause = Duration::from_micros(100);
        while theirs.listener.is_waiting(&notification) {
            theirs.cpu.add_this_thread();
            if let Some(reply) = attempt() {
                theirs.listener.reply(&notification, reply);
                return;
            }
            std::thread::sleep(pause);
            pause = longest_pause.min(pause * 2);
        }
    });
    if started.is_err() {
        context.listener.reply(&notification, Reply::Fail(Errno::NOMEM));
    }
}
