//! A warm keeper's life: take the address, warm up, serve callers, retire.

use std::fs::{self, File};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Mutex, OnceLock, PoisonError};
use std::thread::{self, Scope};
use std::time::{Duration, Instant};

use rustix::event::{EventfdFlags, PollFd, PollFlags};
use rustix::fs::{AtFlags, CWD, Timespec, Timestamps};
use rustix::process::{Resource, Rlimit, Signal};
use skep_channel::Socket;
use skep_jail::sys::{self, CloneArgs};
use skep_jail::{Error, Plan, Step};

use super::factory::{Built, Factory};
use super::pool::Pool;
use super::{Describe, hand_over};
use crate::protocol::{KeeperConfig, Reply, Request};
use crate::standing::{self, Secret};
use crate::supervisor;

/// A keeper leaves after this long without a job.
const IDLE: Duration = Duration::from_secs(15 * 60);
/// One whose template failed stays this long, so that not every run pays for another try.
const AFTER_FAILURE: Duration = Duration::from_secs(5 * 60);
/// Threads that wait for a caller, so that none has to be started before answering.
const READY_THREADS: usize = 2;

struct Keeper<'f> {
    listener: UnixListener,
    address: PathBuf,
    standing: Vec<u8>,
    secret: Secret,
    factory: OnceLock<Result<&'f Factory, Error>>,
    pool: Pool,
    waiting_threads: AtomicUsize,
    jobs: AtomicUsize,
    last_used: Mutex<Instant>,
    /// Written to in order to make the keeper retire.
    dismissal: OwnedFd,
    /// Those who asked it to, and who learn from the closing of their socket that it has.
    stoppers: Mutex<Vec<Socket>>,
}

/// `starter` is closed once the address is taken, by this keeper or another.
pub fn run(
    config: &KeeperConfig,
    address: &Path,
    describe: Describe,
    starter: Socket,
    terminated: OwnedFd,
) -> Result<(), Error> {
    // SAFETY: no memory is shared, and there is no other thread.
    if unsafe { sys::fork(&CloneArgs { exit_signal: libc::SIGCHLD as u64, ..Default::default() }) }
        .step("detach")?
        != 0
    {
        return Ok(());
    }
    rustix::process::setsid().step("detach")?;
    let most = rustix::process::getrlimit(Resource::Nofile).maximum;
    rustix::process::setrlimit(Resource::Nofile, Rlimit { current: most, maximum: most })
        .step("raise a limit")?;
    let Some(lock) = take_lock(&address.with_extension("lock")) else { return Ok(()) };
    let _ = fs::remove_file(address);
    let processors = thread::available_parallelism().map_or(1, usize::from);
    let mut warmed = None;
    let keeper = Keeper {
        standing: standing::standing("self").step("look at the keeper")?,
        secret: Secret::new().step("make the keeper's secret")?,
        listener: supervisor::by_short_path(address, UnixListener::bind).step("listen")?,
        address: address.into(),
        factory: OnceLock::new(),
        pool: Pool::new(processors.clamp(2, 8)),
        waiting_threads: AtomicUsize::new(0),
        jobs: AtomicUsize::new(0),
        last_used: Mutex::new(Instant::now()),
        dismissal: rustix::event::eventfd(0, EventfdFlags::CLOEXEC).step("make an eventfd")?,
        stoppers: Mutex::default(),
    };
    drop(starter);
    let started = Factory::start(config, describe);
    let helpers =
        started.iter().flat_map(|factory| [&factory.helpers.template, &factory.helpers.maker]);
    let helpers: Vec<_> =
        helpers.filter_map(|helper| helper.process.as_fd().try_clone_to_owned().ok()).collect();
    thread::scope(|scope| {
        let (keeper, warmed) = (&keeper, &mut warmed);
        keeper.add_thread(scope);
        scope.spawn(move || {
            supervisor::evict_beyond_limit(address);
            let ready = started.and_then(|mut factory| {
                factory.await_template()?;
                factory.rehearse()?;
                Ok(&*warmed.insert(factory))
            });
            if let Ok(factory) = keeper.factory.get_or_init(|| ready) {
                for _ in 0..processors.min(4) {
                    scope.spawn(|| keeper.pool.fill(|plan| keeper.build(factory, plan).ok()));
                }
            }
        });
        keeper.await_retirement(&helpers, &terminated);
        for path in [address, &address.with_extension("lock")] {
            let _ = fs::remove_file(path);
        }
        drop(lock);
        let _ = rustix::net::shutdown(&keeper.listener, rustix::net::Shutdown::Both);
        keeper.pool.close();
        for helper in &helpers {
            let _ = rustix::process::pidfd_send_signal(helper, Signal::KILL);
            sys::readable(helper, None);
        }
        // Running jobs finish in their own time. Without any, stopping lasts to the keeper's end.
        let deadline = Instant::now() + Duration::from_millis(200);
        while keeper.jobs.load(SeqCst) > 0 && Instant::now() < deadline {
            thread::sleep(Duration::from_millis(1));
        }
        if keeper.jobs.load(SeqCst) > 0 {
            keeper.stoppers.lock().unwrap_or_else(PoisonError::into_inner).clear();
        }
    });
    std::mem::forget(keeper);
    Ok(())
}

impl<'f> Keeper<'f> {
    fn await_retirement(&self, helpers: &[OwnedFd], terminated: &OwnedFd) {
        let (started, mounts) = (Instant::now(), File::open("/proc/self/mountinfo"));
        let mut helpers = helpers;
        loop {
            let ends = [&self.dismissal, terminated].into_iter().chain(helpers);
            let mut fds: Vec<_> = ends.map(|fd| PollFd::new(fd, PollFlags::IN)).collect();
            fds.extend(mounts.iter().map(|mounts| PollFd::new(mounts, PollFlags::PRI)));
            sys::poll(&mut fds, Some(Duration::from_secs(30)));
            match fds.iter().position(|fd| !fd.revents().is_empty()) {
                Some(0 | 1) => return,
                Some(at) if at < 2 + helpers.len() => match self.factory.wait() {
                    Err(Error::Refused(_)) => helpers = &[],
                    _ => return,
                },
                // A spare has the mounts that were there when it was made.
                Some(_) => self.pool.clear(),
                None => {}
            }
            let idle = self.last_used.lock().unwrap_or_else(PoisonError::into_inner).elapsed();
            let has_failed =
                matches!(self.factory.get(), Some(Err(_))) && started.elapsed() > AFTER_FAILURE;
            if has_failed || !self.address.exists() || idle > IDLE && self.jobs.load(SeqCst) == 0 {
                return;
            }
        }
    }

    fn add_thread<'s>(&'s self, scope: &'s Scope<'s, '_>) {
        // If no thread can be had, callers wait for one of those that exist.
        let _ = thread::Builder::new().spawn_scoped(scope, move || {
            while self.waiting_threads.fetch_add(1, SeqCst) < 2 * READY_THREADS {
                let accepted = self.listener.accept();
                let others = self.waiting_threads.fetch_sub(1, SeqCst) - 1;
                match accepted {
                    Ok((caller, _)) => {
                        if others == 0 {
                            (0..READY_THREADS).for_each(|_| self.add_thread(scope));
                        }
                        self.serve(OwnedFd::from(caller).into());
                    }
                    Err(error) if error.kind() == std::io::ErrorKind::InvalidInput => return,
                    Err(_) => thread::sleep(Duration::from_millis(10)),
                }
            }
            self.waiting_threads.fetch_sub(1, SeqCst);
        });
    }

    fn serve(&self, caller: Socket) {
        let reply = |reply: Reply| drop(caller.send(&reply, &[]));
        // A caller's /proc closes for a moment whenever one of its threads changes ids.
        let look = || standing::peer(&caller).and_then(|pid| standing::standing(&pid));
        let standing = (0..20).fold(look(), |found, _| {
            found.or_else(|_| {
                thread::sleep(Duration::from_micros(500));
                look()
            })
        });
        let Ok((request, mut fds)) = caller.receive() else { return };
        let (Request::Claim { proof, .. } | Request::Warm { proof, .. } | Request::Stop { proof }) =
            &request;
        let is_equal = standing.is_ok_and(|standing| standing == self.standing);
        if *proof != self.secret.proof || !(is_equal || matches!(request, Request::Stop { .. })) {
            return reply(Reply::Unavailable(
                "the caller is more confined than the template".into(),
            ));
        }
        match request {
            Request::Stop { .. } => {
                self.stoppers.lock().unwrap_or_else(PoisonError::into_inner).push(caller);
                self.dismiss();
            }
            Request::Warm { plan, .. } => {
                self.touch();
                match self.factory.wait().clone().and_then(|factory| self.build(factory, &plan)) {
                    Ok(trial) => {
                        drop(trial);
                        self.pool.restock(&plan);
                        self.pool.await_stock(&plan);
                        reply(Reply::Ready);
                    }
                    Err(error) => reply(Reply::Failed(error)),
                }
            }
            Request::Claim { plan, thorough, .. } => {
                self.jobs.fetch_add(1, SeqCst);
                match self.claim(&plan).zip(fds.next()) {
                    Some((cell, control)) => {
                        hand_over(&caller, cell, control, thorough, || self.pool.restock(&plan));
                    }
                    // If the plan is at fault, the cold start says how.
                    None => reply(Reply::Unavailable("the template is not ready".into())),
                }
                self.touch();
                self.jobs.fetch_sub(1, SeqCst);
            }
        }
    }

    fn claim(&self, plan: &Plan) -> Option<Built> {
        let factory = self.factory.get().filter(|_| !plan.must_be_cold())?.as_ref().ok()?;
        let spare =
            std::iter::from_fn(|| self.pool.take(plan)).find(|spare| factory.is_fresh(spare));
        spare.or_else(|| self.build(factory, plan).ok())
    }

    fn build(&self, factory: &Factory, plan: &Plan) -> Result<Built, Error> {
        factory.build(plan).inspect_err(|_| {
            if !factory.base.is_current() {
                self.dismiss();
            }
        })
    }

    fn dismiss(&self) {
        let _ = rustix::io::write(&self.dismissal, &1u64.to_ne_bytes());
    }

    /// The socket's time of change tells other keepers which one to evict.
    fn touch(&self) {
        let mut last_used = self.last_used.lock().unwrap_or_else(PoisonError::into_inner);
        *last_used = Instant::now();
        let now = Timespec { tv_sec: 0, tv_nsec: rustix::fs::UTIME_NOW };
        let times = Timestamps { last_access: now, last_modification: now };
        let _ = rustix::fs::utimensat(CWD, &self.address, &times, AtFlags::empty());
    }
}

/// The right to an address. A keeper that retires removes the file, so the lock must be on the
/// file that has the name now.
fn take_lock(path: &Path) -> Option<File> {
    loop {
        let file = File::options().create(true).append(true).open(path).ok()?;
        file.try_lock().ok()?;
        if fs::metadata(path).ok().map(|named| named.ino()) == Some(file.metadata().ok()?.ino()) {
            return Some(file);
        }
    }
}
