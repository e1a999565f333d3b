//! Reads the guest for the file broker. Landlock keeps that thread from inspecting the guest, so it
//! asks the dispatcher, and remembers the answers for a moment.
//!
//! A stale answer could at worst make it open another path for the guest, which is then the path
//! that the gate is asked about.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::io::Errno;

use crate::context::Context;
use crate::guest::{self, DirectReader, GuestReader, OpenFile, WORKING_DIRECTORY};
use crate::mailbox::Mailbox;
use crate::notify::Notification;

pub struct CachedReader {
    context: Arc<Context>,
    mailbox: Mailbox,
    threads: HashMap<u32, Thread>,
    since: Instant,
    /// Threads in a `chdir` or `umask`, which takes effect some time after it is answered.
    changing: HashSet<u32>,
}

#[derive(Default)]
struct Thread {
    memory: Option<File>,
    folder: Option<PathBuf>,
    umask: Option<u32>,
}

impl CachedReader {
    /// Far less time than the kernel takes to reuse a thread's id.
    const LIFETIME: Duration = Duration::from_millis(100);
    const MOST_THREADS: usize = 64;

    pub fn new(context: Arc<Context>, mailbox: Mailbox) -> Self {
        Self {
            context,
            mailbox,
            threads: HashMap::new(),
            since: Instant::now(),
            changing: HashSet::new(),
        }
    }

    /// Call it first for each notification.
    pub fn begin_call(&mut self, waiting: &Notification) {
        let has_changed = self.changing.remove(&waiting.thread);
        if has_changed
            || self.since.elapsed() > Self::LIFETIME
            || self.threads.len() > Self::MOST_THREADS
        {
            self.forget();
        } else if !self.changing.is_empty() {
            self.forget_folders();
        }
    }

    pub fn expect_change(&mut self, waiting: &Notification) {
        self.changing.insert(waiting.thread);
    }

    /// After `execve` a thread has other memory.
    pub fn forget(&mut self) {
        self.threads.clear();
        self.since = Instant::now();
    }

    /// A rename may have moved a working directory.
    pub fn forget_folders(&mut self) {
        self.threads.values_mut().for_each(|thread| (thread.folder, thread.umask) = (None, None));
    }

    pub fn umask(&mut self, waiting: &Notification) -> Result<u32, Errno> {
        self.recall(
            waiting,
            |thread| &mut thread.umask,
            |_, waiting| guest::status(waiting, "Umask:", 8),
        )
        .copied()
    }

    pub fn write(
        &mut self,
        waiting: &Notification,
        address: u64,
        bytes: &[u8],
    ) -> Result<(), Errno> {
        let memory = self.recall(waiting, |thread| &mut thread.memory, guest::memory)?;
        memory.write_all_at(bytes, address).map_err(|_| Errno::FAULT)
    }

    fn recall<T: Send + 'static>(
        &mut self,
        waiting: &Notification,
        field: fn(&mut Thread) -> &mut Option<T>,
        find: fn(&Context, &Notification) -> Result<T, Errno>,
    ) -> Result<&T, Errno> {
        let known = field(self.threads.entry(waiting.thread).or_default()).take();
        let value = known.map_or_else(|| self.ask(waiting, find), Ok)?;
        Ok(field(self.threads.entry(waiting.thread).or_default()).insert(value))
    }

    /// Has the dispatcher look at the guest.
    pub fn ask<T: Send + 'static>(
        &self,
        waiting: &Notification,
        find: impl FnOnce(&Context, &Notification) -> Result<T, Errno> + Send + 'static,
    ) -> Result<T, Errno> {
        let (context, waiting) = (self.context.clone(), *waiting);
        let found = self.mailbox.ask(move || context.inspect(|| find(&context, &waiting)));
        let found = found.ok_or(Errno::SRCH)?;
        guest::still_waiting(&self.context, &waiting).and(found)
    }
}

impl GuestReader for CachedReader {
    fn read(
        &mut self,
        waiting: &Notification,
        address: u64,
        buffer: &mut [u8],
    ) -> Result<usize, Errno> {
        for _ in 0..2 {
            match self
                .recall(waiting, |thread| &mut thread.memory, guest::memory)?
                .read_at(buffer, address)
            {
                // That memory is gone: another thread's `execve` has taken over this id.
                Ok(0) => self.forget(),
                other => return other.map_err(|_| Errno::FAULT),
            }
        }
        Err(Errno::FAULT)
    }

    fn path_of(&mut self, waiting: &Notification, held: OpenFile) -> Result<PathBuf, Errno> {
        if held != WORKING_DIRECTORY {
            return self.ask(waiting, move |_, waiting| DirectReader.path_of(waiting, held));
        }
        self.recall(
            waiting,
            |thread| &mut thread.folder,
            |_, waiting| DirectReader.path_of(waiting, WORKING_DIRECTORY),
        )
        .cloned()
    }

    fn inspect<T: Send + 'static>(
        &mut self,
        _: &Context,
        waiting: &Notification,
        look: impl FnOnce(&Context, &Notification) -> Result<T, Errno> + Send + 'static,
    ) -> Result<T, Errno> {
        self.ask(waiting, look)
    }
}
