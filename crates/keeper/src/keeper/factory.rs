//! Makes cells: confined, prepared, and waiting for a job.

use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::sync::PoisonError;
use std::time::Duration;

use rustix::process::{Signal, WaitId, WaitIdOptions};
use skep_channel::Socket;
use skep_jail::cgroup::{Cgroup, Hierarchies};
use skep_jail::home::Home;
use skep_jail::protocol::{Account, Fork, Prime, Setup, TemplateSetup};
use skep_jail::sys::{self, Child};
use skep_jail::view::{Area, ResolvedBase, View};
use skep_jail::walls::Wall;
use skep_jail::{Error, Failure, GateMode, Isolation, Plan, Step, landlock, seccomp};

use super::helpers::Helpers;
use super::site::{self, Site};
use super::{Describe, meter};
use crate::protocol::KeeperConfig;

/// A step that takes milliseconds has hung if it takes this long, even on a loaded machine.
const PATIENCE: Duration = Duration::from_secs(60);
const WARM_UP_PATIENCE: Duration = Duration::from_secs(600);

pub struct Factory {
    pub helpers: Helpers,
    pub base: ResolvedBase,
    hierarchies: Hierarchies,
    landlock: i32,
    /// What the tenant's rehearsal gave.
    primer: Vec<u8>,
    isolation: Isolation,
    /// Where a template without mounts writes.
    _scratch: Option<Home>,
}

/// A cell. Dropping it removes all of it, in the order of these fields.
pub struct Built {
    pub guest: Child,
    pub init: Child,
    pub cgroup: Cgroup,
    /// Its own folder, if it has no namespaces.
    pub home: Option<Home>,
    pub plan: Plan,
    pub view: View,
    pub id: Option<u32>,
    pub enforced: Vec<String>,
    /// The template's memory, which the guest has resident but did not ask for.
    pub inherited: meter::Resident,
    pub proc: OwnedFd,
    pub code: OwnedFd,
    pub work: OwnedFd,
    pub gate: GateMode,
    /// The job socket, the guest's standard streams, and then what the gate needs.
    pub ends: Vec<OwnedFd>,
}

impl Factory {
    /// See [`Helpers::start`].
    pub fn start(config: &KeeperConfig, describe: Describe) -> Result<Self, Error> {
        let landlock = landlock::version()?;
        let hierarchies = Hierarchies::find(&config.session);
        let isolation = config.isolation;
        if isolation == Isolation::Landlock {
            site::prepare_host()?;
        }
        let mut helpers = Helpers::start(isolation)?;
        let base = ResolvedBase::new(&describe(&config.tenant)?);
        let mut scratch = None;
        let setup = match (&config.address, isolation) {
            (None, _) => TemplateSetup::Cold,
            (_, Isolation::Namespaces) => TemplateSetup::View(base.view(&Plan::default(), None)?),
            (_, Isolation::Landlock) => TemplateSetup::Folder(
                scratch.insert(Home::create(None)?).path.join(Area::Work.name()),
            ),
        };
        let socket = helpers.template.socket.get_mut().unwrap_or_else(PoisonError::into_inner);
        // If the template has failed already, its answer says why.
        let _ = socket.send(&(&config.tenant, setup), &[]);
        Ok(Self {
            helpers,
            base,
            hierarchies,
            landlock,
            primer: Vec::new(),
            isolation,
            _scratch: scratch,
        })
    }

    /// Waits until the template can be forked.
    pub fn await_template(&mut self) -> Result<(), Error> {
        let socket = self.helpers.template.socket.get_mut().unwrap_or_else(PoisonError::into_inner);
        let ready = answer(socket, WARM_UP_PATIENCE).and_then(Socket::receive::<Result<(), Error>>);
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

    /// Lets the tenant learn, in a cell that is then thrown away, how to prepare the others.
    pub fn rehearse(&mut self) -> Result<(), Error> {
        self.primer = self.make(&Plan::default(), Prime::Rehearse)?.1;
        Ok(())
    }

    pub fn build(&self, plan: &Plan) -> Result<Built, Error> {
        Ok(self.make(plan, Prime::Prepare(&self.primer))?.0)
    }

    /// Whether a spare is still what [`build`](Self::build) would make.
    pub fn is_fresh(&self, spare: &Built) -> bool {
        // Only beneath a granted folder can something appear that should be hidden or protected.
        let is_settled = spare.view.granted_folders().next().is_none();
        !spare.guest.has_ended()
            && (is_settled
                || self
                    .base
                    .view(&spare.plan, spare.view.home.as_deref())
                    .is_ok_and(|view| view == spare.view))
    }

    fn make(&self, plan: &Plan, prime: Prime) -> Result<(Built, Vec<u8>), Error> {
        let (socket, far_end) = Socket::pair().step("connect to init")?;
        let init = self.helpers.maker.fork(&(), &[far_end.as_fd()])?;
        drop(far_end);
        let account = self.helpers.account(&init);
        let id = if let Account::Own(id) = account { Some(id) } else { None };
        let home = (self.isolation == Isolation::Landlock).then(|| Home::create(id)).transpose()?;
        let gate = self.gate(plan, &prime)?;
        let view = self.base.view(plan, home.as_ref().map(|home| &*home.path))?;
        let setup = Setup { view, disk: plan.disk, account, gate };
        if home.is_none() {
            // If init has failed already, its answer says why.
            let _ = socket.send(&setup, &[]);
        }
        let Setup { view, .. } = setup;
        let cgroup = self.hierarchies.create(init.pid.as_raw_pid(), plan.memory)?;
        let unix_sockets = home.is_none() && landlock::confines_unix_sockets(&view, self.landlock);
        let filter = seccomp::filter(
            seccomp::Options {
                exec: view.may_exec(),
                unix_sockets,
                gate,
                isolation: self.isolation,
            },
            skep_broker::trap,
        );
        let (built, fds) = answer(&socket, PATIENCE)
            .and_then(Socket::receive::<Result<(), Error>>)
            .step("hear from init")?;
        built?;
        let site = match &home {
            Some(home) => Site::among_host(&view, home, gate),
            None => Site::receive(fds),
        }?;

        let (socket, far_end) = Socket::pair().step("connect to the guest")?;
        let entrances = cgroup.entrances(home.is_none()).step("open a cell's cgroups")?;
        let fds = [far_end.as_fd(), init.as_fd(), site.ruleset.as_fd()];
        let fds: Vec<_> = fds.into_iter().chain(entrances.iter().map(AsFd::as_fd)).collect();
        let start = view.start.as_os_str().as_bytes();
        let fork = Fork {
            account,
            group: home.is_some().then_some(init.pid.as_raw_pid()),
            unified: cgroup.is_unified() && home.is_none(),
            notifies: gate.notifies,
            start,
            filter: &filter,
            disk: plan.disk,
            threads: plan.threads,
        };
        let guest = self.helpers.template.fork(&fork, &fds)?;
        drop(far_end);
        // If the fork has failed already, its answer says why.
        let _ = socket.send(&prime, &[]);
        let mut buffer = [0; 256];
        let confined = answer(&socket, PATIENCE)
            .and_then(|socket| socket.receive_into::<Result<(), Failure>>(&mut buffer));
        let (confined, stdio) = confined.step("hear from a new cell")?;
        confined?;
        let inherited = match self.hierarchies.limits_memory() {
            true => meter::Resident::default(),
            false => meter::Resident::of(&guest),
        };
        let stdio: Vec<_> = stdio.collect();
        if let Some(listener) = stdio.get(3) {
            skep_broker::wave_through(listener, &socket, PATIENCE).step("prepare a cell")?;
        }
        let (primer, _) =
            answer(&socket, PATIENCE).and_then(Socket::receive).step("prepare a cell")?;

        let Site { proc, code, work, for_gate, .. } = site;
        let ends = [socket.into()].into_iter().chain(stdio).chain(for_gate).collect();
        let (plan, enforced) = (plan.clone(), self.enforced(&view, id));
        Ok((
            Built {
                guest,
                init,
                cgroup,
                home,
                plan,
                view,
                id,
                enforced,
                inherited,
                proc,
                code,
                work,
                gate,
                ends,
            },
            primer,
        ))
    }

    fn gate(&self, plan: &Plan, prime: &Prime) -> Result<GateMode, Error> {
        // The gate leans on the other walls, and a rehearsal has no supervisor to keep one.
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

impl Built {
    /// Ends every process of the cell. Init does not finish dying until the guest is reaped.
    pub fn kill(&self) {
        if self.home.is_some() && self.init.is_unreaped() {
            // It fails only if all have ended already.
            let _ = rustix::process::kill_process_group(self.init.pid, Signal::KILL);
        }
        self.guest.signal(Signal::KILL);
        self.init.signal(Signal::KILL);
    }

    /// Returns once no process of the cell is left.
    pub fn end(&self) {
        self.kill();
        self.guest.wait();
        if self.home.is_some() && self.init.is_unreaped() {
            let reap = || {
                rustix::process::waitid(WaitId::Pgid(Some(self.init.pid)), WaitIdOptions::EXITED)
            };
            while rustix::io::retry_on_intr(reap).is_ok() {}
        }
        self.init.wait();
    }
}

impl Drop for Built {
    fn drop(&mut self) {
        self.end();
    }
}

fn answer(socket: &Socket, patience: Duration) -> std::io::Result<&Socket> {
    match sys::readable(socket, Some(patience)) {
        true => Ok(socket),
        false => Err(rustix::io::Errno::TIMEDOUT.into()),
    }
}
