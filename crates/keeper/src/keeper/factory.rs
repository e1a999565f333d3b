//! Makes cells: confined, prepared, and waiting for a job.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use skep_channel::Socket;
use skep_jail::cell_folder::CellFolder;
use skep_jail::cgroup::Hierarchies;
use skep_jail::files::numbered;
use skep_jail::protocol::{Account, Fork, Order, Prime, Setup, TemplateSetup};
use skep_jail::seccomp::trusted::{self, Role};
use skep_jail::sys::{self, Child};
use skep_jail::view::{Area, Base, ResolvedBase, View};
use skep_jail::walls::Wall;
use skep_jail::{Error, Failure, GateMode, Isolation, Plan, Step, landlock, seccomp};

use super::cell::{LiveCell, Resident, unshared_memory};
use super::handles::{self, Handles};
use super::helpers::{Helper, Helpers};
use crate::liveness::{Liveness, STEP};
use crate::protocol::KeeperConfig;

const LONGEST_WARM_UP: Duration = Duration::from_secs(600);
/// Far less than a spare may wait, so a view that is used again is no staler than a spare's.
const VIEW_LIFE: Duration = Duration::from_millis(100);

/// Describes a tenant, from what the supervisor said of it.
pub type Describe = fn(&[u8]) -> Result<Description, Error>;

pub struct Description {
    /// What each of its cells needs.
    pub base: Base,
    /// Whether its guests start another program, which replaces the template's memory.
    pub execs: bool,
}

pub struct Factory {
    pub helpers: Helpers,
    /// Copies of the template, which take turns with it, since each makes one fork at a time.
    twins: Vec<Helper>,
    turn: AtomicUsize,
    pub base: ResolvedBase,
    execs: bool,
    /// The last view without grants, with its plan and when it was worked out.
    last_view: Mutex<Option<(Plan, View, Instant)>>,
    hierarchies: Hierarchies,
    landlock: i32,
    /// What the tenant's rehearsal gave.
    primer: Vec<u8>,
    /// What the template has resident, and so each of its forks.
    pub inherited: Resident,
    prepared_memory: OnceLock<u64>,
    isolation: Isolation,
    /// Where a template without mounts writes.
    _scratch: Option<CellFolder>,
}

impl Factory {
    /// See [`Helpers::start`]. Afterwards the keeper can start no process, and bind no socket.
    pub fn start(config: &KeeperConfig, describe: Describe) -> Result<Self, Error> {
        let landlock = landlock::version()?;
        let hierarchies = Hierarchies::find(&config.session);
        let isolation = config.isolation;
        if isolation == Isolation::Landlock {
            handles::prepare_host()?;
        }
        let mut helpers = Helpers::start(isolation)?;
        trusted::confine(Role::Keeper).step("filter the keeper's system calls")?;
        let Description { base, execs } = describe(&config.tenant)?;
        let base = ResolvedBase::new(&base);
        let mut scratch = None;
        let setup = match (&config.warm, isolation) {
            (None, _) => TemplateSetup::Cold,
            (_, Isolation::Namespaces) => TemplateSetup::View(base.view(&Plan::default(), None)?),
            (_, Isolation::Landlock) => TemplateSetup::Folder(
                scratch.insert(CellFolder::create(None)?).path.join(Area::Work.name()),
            ),
        };
        let socket = helpers.template.socket.get_mut().unwrap_or_else(PoisonError::into_inner);
        // If the template has failed already, its answer says why.
        let _ = socket.send(&(&config.tenant, setup), &[]);
        Ok(Self {
            helpers,
            twins: Vec::new(),
            turn: AtomicUsize::new(0),
            base,
            execs,
            last_view: Mutex::default(),
            hierarchies,
            landlock,
            primer: Vec::new(),
            inherited: Resident::default(),
            prepared_memory: OnceLock::new(),
            isolation,
            _scratch: scratch,
        })
    }

    /// Waits until the template can be forked.
    pub fn await_template(&mut self) -> Result<(), Error> {
        let socket = self.helpers.template.socket.get_mut().unwrap_or_else(PoisonError::into_inner);
        let (template, started) = (self.helpers.template.process.pid, Instant::now());
        let (mut liveness, mut waited) = (Liveness::of(template), Ok(()));
        while waited.is_ok() && !sys::readable(&*socket, Some(STEP)) {
            waited = match started.elapsed() < LONGEST_WARM_UP {
                true => liveness.check(),
                false => Err(io::ErrorKind::TimedOut.into()),
            };
        }
        let ready = waited.and_then(|()| socket.receive::<Result<(), Error>>());
        self.inherited = Resident::of(template);
        let with_log = |why: &str| {
            let mut log = vec![0; 2000];
            let length = self.helpers.log.read_at(&mut log, 0).unwrap_or(0);
            format!("{why}\n{}", String::from_utf8_lossy(&log[..length])).trim_end().to_owned()
        };
        match ready {
            Ok((Err(Error::Refused(why)), _)) => Err(Error::Refused(with_log(&why))),
            Ok((ready, _)) => ready,
            Err(_) => Err(Error::Failed(with_log("the template did not start"))),
        }
    }

    /// Lets so many processes fork guests at once.
    pub fn multiply_template(&mut self, count: usize) -> Result<(), Error> {
        self.twins = (1..count).map(|_| self.helpers.template.twin()).collect::<Result<_, _>>()?;
        Ok(())
    }

    /// Whether a twin has died, after which the keeper leaves as it does without its template.
    pub fn has_lost_twin(&self) -> bool {
        self.twins.iter().any(|twin| twin.process.has_ended())
    }

    /// Lets the tenant learn, in a cell that is then thrown away, how to prepare the others.
    pub fn rehearse(&mut self) -> Result<(), Error> {
        self.primer = self.make(&Plan::default(), Prime::Rehearse)?.1;
        Ok(())
    }

    pub fn build(&self, plan: &Plan) -> Result<LiveCell, Error> {
        let make = || self.make(plan, Prime::Prepare(&self.primer)).map(|(cell, _)| cell);
        match make() {
            Err(Error::Changed(_)) if self.last_view().take().is_some() => make(),
            made => made,
        }
    }

    /// Whether a spare is still what [`build`](Self::build) would make.
    pub fn is_fresh(&self, spare: &LiveCell) -> bool {
        // Only beneath a granted folder can something appear that should be hidden or protected.
        let cannot_change = spare.view.granted_folders().next().is_none();
        !spare.guest.has_ended()
            && (cannot_change
                || self
                    .base
                    .view(&spare.plan, spare.view.home.as_deref())
                    .is_ok_and(|view| view == spare.view))
    }

    fn make(&self, plan: &Plan, prime: Prime) -> Result<(LiveCell, Vec<u8>), Error> {
        let (socket, far_end) = Socket::pair().step("connect to init")?;
        let init = self.helpers.maker.fork(&(), &[far_end.as_fd()])?;
        drop(far_end);
        let account = self.helpers.account(&init);
        let id = if let Account::Own(id) = account { Some(id) } else { None };
        let home =
            (self.isolation == Isolation::Landlock).then(|| CellFolder::create(id)).transpose()?;
        let gate = self.gate(plan, &prime)?;
        let view = self.view(plan, home.as_ref())?;
        let setup = Setup { view, disk: plan.disk, account, gate };
        let has_namespaces = self.isolation == Isolation::Namespaces;
        if has_namespaces {
            // If init has failed already, its answer says why.
            let _ = socket.send(&setup, &[]);
        }
        let Setup { view, .. } = setup;
        let cgroup = self.hierarchies.create(init.pid.as_raw_pid(), plan.memory)?;
        let unix_sockets = has_namespaces && landlock::confines_unix_sockets(&view, self.landlock);
        let filter = seccomp::filter(
            seccomp::Options {
                exec: view.may_exec(),
                unix_sockets,
                gate,
                isolation: self.isolation,
                rewinds: plan.rewinds,
            },
            skep_broker::trap,
        );
        let (built, fds) = answer(&socket, &init)
            .and_then(Socket::receive::<Result<(), Error>>)
            .step("hear from init")?;
        built?;
        let handles = match &home {
            Some(home) => Handles::without_namespaces(&view, home, gate),
            None => Handles::receive(fds),
        }?;

        let (socket, far_end) = Socket::pair().step("connect to the guest")?;
        let job_socket = rustix::fs::fstat(&far_end).step("connect to the guest")?;
        let entrances = cgroup.entrances(has_namespaces).step("open a cell's cgroups")?;
        let fds = [far_end.as_fd(), init.as_fd(), handles.ruleset.as_fd()];
        let fds: Vec<_> = fds.into_iter().chain(entrances.iter().map(AsFd::as_fd)).collect();
        let start = view.start.as_os_str().as_bytes();
        let fork = Fork {
            account,
            group: (!has_namespaces).then_some(init.pid.as_raw_pid()),
            unified: cgroup.is_unified() && has_namespaces,
            notifies: gate.notifies,
            start,
            filter: &filter,
            disk: plan.disk,
            threads: plan.threads,
        };
        let turn = self.turn.fetch_add(1, Relaxed) % (self.twins.len() + 1);
        let template = self.twins.get(turn).unwrap_or(&self.helpers.template);
        let guest = template.fork(&Order::Guest(fork), &fds);
        let guest = guest.inspect_err(|_| remove_unreported_fork(&template.process, &init))?;
        drop(far_end);
        // If the fork has failed already, its answer says why.
        let _ = socket.send(&prime, &[]);
        let mut buffer = [0; 256];
        let confined = answer(&socket, &guest)
            .and_then(|socket| socket.receive_into::<Result<(), Failure>>(&mut buffer));
        let (confined, stdio) = confined.step("hear from a new cell")?;
        confined?;
        let inherited = Resident { anonymous: Resident::of(guest.pid).anonymous, ..self.inherited };
        // Every fork of a template has copied the same pages by now, so one is measured for all.
        let prepared_memory = match prime {
            Prime::Prepare(primer) if self.execs || !primer.is_empty() => {
                *self.prepared_memory.get_or_init(|| unshared_memory(guest.pid, id))
            }
            _ => 0,
        };
        let stdio: Vec<_> = stdio.collect();
        let prepared = await_preparation(&socket, &guest, stdio.get(3));
        let (primer, _) = prepared.and_then(|()| socket.receive()).step("prepare a cell")?;

        let Handles { proc, code, work, for_gate, .. } = handles;
        let ends = [socket.into()].into_iter().chain(stdio).chain(for_gate).collect();
        let (plan, enforced) = (plan.clone(), self.enforced(&view, id));
        Ok((
            LiveCell {
                guest,
                init,
                cgroup,
                home,
                plan,
                view,
                id,
                enforced,
                inherited,
                prepared_memory,
                execs: self.execs,
                proc,
                code,
                work,
                gate,
                job_socket: (job_socket.st_dev, job_socket.st_ino),
                ends,
            },
            primer,
        ))
    }

    /// A view with no grant or home is used again while jobs follow each other closely.
    fn view(&self, plan: &Plan, home: Option<&CellFolder>) -> Result<View, Error> {
        if home.is_some() || !plan.grants.is_empty() {
            return self.base.view(plan, home.map(|home| &*home.path));
        }
        if let Some((known, view, made)) = &*self.last_view()
            && known == plan
            && made.elapsed() < VIEW_LIFE
        {
            return Ok(view.clone());
        }
        let view = self.base.view(plan, None)?;
        *self.last_view() = Some((plan.clone(), view.clone(), Instant::now()));
        Ok(view)
    }

    fn last_view(&self) -> MutexGuard<'_, Option<(Plan, View, Instant)>> {
        self.last_view.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn gate(&self, plan: &Plan, prime: &Prime) -> Result<GateMode, Error> {
        // The gate is safe only with the other walls up, and a rehearsal has no supervisor to run one.
        if !self.walls().all(Wall::is_up) || matches!(prime, Prime::Rehearse) {
            return Ok(GateMode::default());
        }
        match self.isolation {
            Isolation::Namespaces => Ok(plan.gate),
            Isolation::Landlock if plan.gate.relays => Err(Error::Refused(
                "--net, --listen and `skep learn` need a network namespace, which `--isolation landlock` lacks\n\
                 leave them out, or run skep where it may make namespaces"
                    .into(),
            )),
            Isolation::Landlock => {
                Ok(GateMode { notifies: true, brokers: true, ..plan.gate })
            }
        }
    }

    fn walls(&self) -> impl Iterator<Item = Wall> {
        let namespaces = (self.isolation == Isolation::Namespaces).then_some(Wall::Namespaces);
        namespaces.into_iter().chain([Wall::Landlock, Wall::Seccomp])
    }

    fn enforced(&self, view: &View, id: Option<u32>) -> Vec<String> {
        let walls = self.walls().filter(|wall| wall.is_up());
        let mut enforced: Vec<_> = walls.map(|wall| wall.name().to_owned()).collect();
        enforced.push(format!("landlock-abi:{}", self.landlock));
        let (user, threads, disk) = match self.isolation {
            Isolation::Namespaces => ("user:namespace", "threads:rlimit", "disk:tmpfs"),
            Isolation::Landlock => ("user:caller", "threads:gate", "disk:polling"),
        };
        enforced.push(if id.is_some() { "user:own-id" } else { user }.into());
        enforced.extend(self.hierarchies.describe());
        enforced.extend([threads.into(), disk.into()]);
        enforced.extend(
            view.granted_folders().any(|(_, rights)| rights.write).then(|| "disk:polling".into()),
        );
        enforced.dedup();
        enforced
    }
}

/// Waits for a message from a child of the keeper.
fn answer<'s>(socket: &'s Socket, from: &Child) -> io::Result<&'s Socket> {
    Liveness::of(from.pid).await_input(socket).map(|()| socket)
}

/// Lets a new guest's calls through its gate until it says that it is prepared.
fn await_preparation(socket: &Socket, guest: &Child, listener: Option<&OwnedFd>) -> io::Result<()> {
    let mut liveness = Liveness::of(guest.pid);
    let Some(listener) = listener else { return liveness.await_input(socket) };
    loop {
        skep_broker::allow_until_ready(listener, socket, STEP)?;
        if sys::readable(socket, Some(Duration::ZERO)) {
            return Ok(());
        }
        liveness.check()?;
    }
}

/// A template that dies just after a fork leaves the keeper a child that it has not heard of.
/// Until that child has been waited for, the init of its pid namespace cannot end.
fn remove_unreported_fork(template: &Child, init: &Child) {
    sys::readable(template, Some(STEP));
    let namespace = |pid: &str| std::fs::read_link(format!("/proc/{pid}/ns/pid")).ok();
    let (Ok(proc), init) = (std::fs::File::open("/proc"), init.pid.to_string()) else { return };
    let Some(wanted) = namespace(&init).filter(|cells| Some(cells) != namespace("self").as_ref())
    else {
        return;
    };
    let forks =
        numbered(&proc).filter(|pid| *pid != init && namespace(pid).as_ref() == Some(&wanted));
    for pid in forks.filter_map(|pid| pid.parse().ok()) {
        drop(Child::adopt(pid));
    }
}
