//! A warm keeper's life: take the address, warm up, serve callers, leave.

use std::fs::File;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixListener;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::thread::{self, Scope};
use std::time::{Duration, Instant, SystemTime};

use rustix::event::{EventfdFlags, PollFd, PollFlags};
use rustix::process::{Resource, Rlimit, Signal};
use skep_channel::{Descriptors, Socket};
use skep_jail::sys::{self, CloneArgs};
use skep_jail::{Error, Plan, Step};

use super::cell::{LiveCell, Resident, unshared_memory};
use super::factory::{Describe, Factory};
use super::job;
use super::listing::Listing;
use super::pool::Pool;
use crate::address;
use crate::cold::ColdReason;
use crate::credentials::{self, Secret};
use crate::log::{self, log};
use crate::protocol::{KeeperConfig, Reply, Request, WarmConfig};
use crate::status::{Demand, State};

/// A keeper leaves after this long without a job.
const IDLE: Duration = Duration::from_secs(15 * 60);
/// One whose template failed stays this long, so that not every run pays for another try.
const AFTER_FAILURE: Duration = Duration::from_secs(5 * 60);
/// How often it looks whether it should leave and, after jobs, measures its memory.
const UPKEEP: Duration = Duration::from_secs(5);
/// Threads that wait for a caller, so that none has to be started before answering.
const READY_THREADS: usize = 2;

struct Keeper<'k> {
    config: &'k WarmConfig,
    listing: Listing<'k>,
    listener: UnixListener,
    credentials: Vec<u8>,
    secret: Secret,
    factory: OnceLock<Result<&'k Factory, Error>>,
    pool: Pool,
    waiting_threads: AtomicUsize,
    /// Written to in order to make the keeper leave.
    leave: OwnedFd,
    /// Those who asked it to, and who learn from the closing of their socket that it has.
    stoppers: Mutex<Vec<Socket>>,
}

/// `starter` is closed once the address is taken, by this keeper or another.
pub fn run(
    config: &KeeperConfig,
    warm: &WarmConfig,
    describe: Describe,
    starter: (Socket, Descriptors),
    terminated: OwnedFd,
) -> Result<(), Error> {
    let args = CloneArgs { exit_signal: libc::SIGCHLD as u64, ..Default::default() };
    // SAFETY: no memory is shared, and there is no other thread.
    if unsafe { sys::fork(&args) }.step("detach")? != 0 {
        return Ok(());
    }
    rustix::process::setsid().step("detach")?;
    let most = rustix::process::getrlimit(Resource::Nofile).maximum;
    rustix::process::setrlimit(Resource::Nofile, Rlimit { current: most, maximum: most })
        .step("raise a limit")?;
    let Some(listing) = Listing::take(warm) else { return Ok(()) };
    log::open(listing.folder());
    log(format!("started for {} at {:?}", warm.name, warm.address));
    let processors = thread::available_parallelism().map_or(1, usize::from);
    let mut warmed = None;
    let keeper = Keeper {
        config: warm,
        listing,
        credentials: credentials::describe("self").step("look at the keeper")?,
        secret: Secret::new().step("make the keeper's secret")?,
        listener: address::listen(&warm.address).step("listen")?,
        factory: OnceLock::new(),
        pool: Pool::new(processors.max(2)),
        waiting_threads: AtomicUsize::new(0),
        leave: rustix::event::eventfd(0, EventfdFlags::CLOEXEC).step("make an eventfd")?,
        stoppers: Mutex::default(),
    };
    drop(starter);
    keeper.listing.await_interim();
    let started = Factory::start(config, describe);
    let helpers =
        started.iter().flat_map(|factory| [&factory.helpers.template, &factory.helpers.maker]);
    let helpers: Vec<_> =
        helpers.filter_map(|helper| helper.process.as_fd().try_clone_to_owned().ok()).collect();
    thread::scope(|scope| {
        let (keeper, warmed) = (&keeper, &mut warmed);
        keeper.add_thread(scope);
        scope.spawn(move || {
            let ready = keeper.warm_up(started).map(|factory| &*warmed.insert(factory));
            if let Ok(factory) = keeper.factory.get_or_init(|| ready) {
                for _ in 0..processors {
                    scope.spawn(|| keeper.pool.fill(|plan| keeper.build(factory, plan).ok()));
                }
            }
            keeper.listing.stop_interim();
        });
        let reason = keeper.await_reason_to_leave(&helpers, &terminated);
        log(format!("leaving after {} jobs: {reason}", keeper.listing.status().finished_jobs));
        keeper.shut_down(&helpers);
    });
    std::mem::forget(keeper);
    Ok(())
}

impl<'k> Keeper<'k> {
    fn warm_up(&self, started: Result<Factory, Error>) -> Result<Factory, Error> {
        let began = Instant::now();
        let ready = started.and_then(|mut factory| {
            let pid = factory.helpers.template.process.pid.as_raw_pid() as u32;
            self.listing.update(|status| status.template_pid = Some(pid));
            self.listing.make_room(self.config.demand)?;
            factory.await_template()?;
            factory.multiply_template(self.config.forkers)?;
            factory.rehearse()?;
            self.measure(&factory);
            self.listing.make_room(self.config.demand).map(|()| factory)
        });
        self.listing.update(|status| {
            status.last_used = SystemTime::now();
            status.state = match &ready {
                Ok(_) => State::Ready,
                Err(error) => State::Failed(error.to_string()),
            };
            if ready.is_err() {
                (status.memory, status.template_pid) = (0, None);
            }
        });
        match &ready {
            Ok(_) => log(format!("ready after {} ms", began.elapsed().as_millis())),
            Err(error) => log(format!("has no template: {error}")),
        }
        ready
    }

    /// Records the memory of the keeper, the template and the spares.
    fn measure(&self, factory: &Factory) {
        let (spares, own) = (self.pool.guests(), Resident::of(rustix::process::getpid()));
        let unshared = |&(pid, id): &(_, _)| unshared_memory(pid, id);
        let memory =
            own.anonymous + factory.inherited.anonymous + spares.iter().map(unshared).sum::<u64>();
        self.listing.update(|status| (status.memory, status.spares) = (memory, spares.len()));
    }

    fn await_reason_to_leave(&self, mut helpers: &[OwnedFd], terminated: &OwnedFd) -> &'static str {
        let (started, mounts) = (Instant::now(), File::open("/proc/self/mountinfo"));
        loop {
            let ends = [&self.leave, terminated].into_iter().chain(helpers);
            let mut fds: Vec<_> = ends.map(|fd| PollFd::new(fd, PollFlags::IN)).collect();
            fds.extend(mounts.iter().map(|mounts| PollFd::new(mounts, PollFlags::PRI)));
            sys::poll(&mut fds, Some(UPKEEP));
            match fds.iter().position(|fd| !fd.revents().is_empty()) {
                Some(0) => return "it was asked to, or a file of its template has changed",
                Some(1) => return "it got a signal to terminate",
                Some(at) if at < 2 + helpers.len() => match self.factory.wait() {
                    Err(Error::Refused(_)) => helpers = &[],
                    _ => return "its template or its maker has died",
                },
                // A spare has the mounts that were there when it was made.
                Some(_) => self.pool.clear(),
                None => {}
            }
            let status = self.listing.status();
            match self.factory.get() {
                _ if !self.config.address.exists() => return "its socket was removed",
                _ if status.idle() > IDLE && status.running_jobs == 0 => return "it was idle",
                Some(Err(_)) if started.elapsed() > AFTER_FAILURE => return "it has no template",
                Some(Ok(factory)) if status.idle() < UPKEEP * 2 => self.keep_within_budget(factory),
                _ => {}
            }
        }
    }

    fn keep_within_budget(&self, factory: &Factory) {
        self.measure(factory);
        if self.listing.make_room(Demand::Job).is_err() {
            log("templates are over their memory budget, so this one drops its spares");
            self.pool.clear();
            self.measure(factory);
        }
    }

    fn shut_down(&self, helpers: &[OwnedFd]) {
        self.listing.withdraw();
        let _ = rustix::net::shutdown(&self.listener, rustix::net::Shutdown::Both);
        self.pool.close();
        for helper in helpers {
            let _ = rustix::process::pidfd_send_signal(helper, Signal::KILL);
            sys::readable(helper, None);
        }
        // Running jobs finish in their own time. Without any, `skep stop` waits for the keeper's end.
        let has_jobs = || self.listing.status().running_jobs > 0;
        let deadline = Instant::now() + Duration::from_millis(200);
        while has_jobs() && Instant::now() < deadline {
            thread::sleep(Duration::from_millis(1));
        }
        if has_jobs() {
            self.stoppers.lock().unwrap_or_else(PoisonError::into_inner).clear();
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
        let look = || credentials::describe(&credentials::peer(&caller)?.to_string());
        let credentials = (0..20).fold(look(), |found, _| {
            found.or_else(|_| {
                thread::sleep(Duration::from_micros(500));
                look()
            })
        });
        let Ok((request, mut fds)) = caller.receive() else { return };
        let (Request::Claim { proof, .. } | Request::Warm { proof, .. } | Request::Stop { proof }) =
            &request;
        let is_equal = credentials.is_ok_and(|credentials| credentials == self.credentials);
        if *proof != self.secret.proof || !(is_equal || matches!(request, Request::Stop { .. })) {
            return reply(Reply::Unavailable(ColdReason::CallerMoreConfined));
        }
        match request {
            Request::Stop { .. } => {
                self.stoppers.lock().unwrap_or_else(PoisonError::into_inner).push(caller);
                self.ask_to_leave();
            }
            Request::Warm { plan, .. } => {
                reply(self.stock(&plan).map_or_else(Reply::Failed, |()| Reply::Ready))
            }
            Request::Claim { plan, thorough, .. } => match (self.claim(&plan), fds.next()) {
                (Ok(cell), Some(control)) => {
                    self.listing.record_use(|status| status.running_jobs += 1);
                    job::serve(&caller, cell, control, thorough, Some(&self.pool));
                    self.listing.record_use(|status| {
                        status.running_jobs -= 1;
                        status.finished_jobs += 1;
                    });
                }
                (Err(reason), _) => reply(Reply::Unavailable(reason)),
                (Ok(_), None) => {}
            },
        }
    }

    /// Returns once there is a spare for `plan`.
    fn stock(&self, plan: &Plan) -> Result<(), Error> {
        self.listing.record_use(|_| ());
        let factory = self.factory.wait().clone()?;
        // The pool keeps no error, so a trial shows what is wrong with the plan.
        drop(self.build(factory, plan)?);
        self.pool.restock(plan);
        self.pool.await_stock(plan);
        self.measure(factory);
        Ok(())
    }

    fn claim(&self, plan: &Plan) -> Result<LiveCell, ColdReason> {
        if plan.must_be_cold() {
            return Err(ColdReason::ProgramsWithoutNamespaces);
        }
        let failed = |error: &Error| ColdReason::Failed(error.to_string());
        let factory = self.factory.get().ok_or(ColdReason::Warming)?.as_ref().map_err(failed)?;
        let spare =
            std::iter::from_fn(|| self.pool.take(plan)).find(|spare| factory.is_fresh(spare));
        // If the plan is at fault, the cold start says how.
        spare.map_or_else(|| self.build(factory, plan).map_err(|error| failed(&error)), Ok)
    }

    fn build(&self, factory: &Factory, plan: &Plan) -> Result<LiveCell, Error> {
        factory.build(plan).inspect_err(|error| {
            log(format!("cannot make a cell: {error}"));
            if !factory.base.is_current() || factory.has_lost_twin() {
                self.ask_to_leave();
            }
        })
    }

    fn ask_to_leave(&self) {
        let _ = rustix::io::write(&self.leave, &1u64.to_ne_bytes());
    }
}
