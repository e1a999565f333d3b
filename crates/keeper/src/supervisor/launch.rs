//! Starts keepers, and decides whether another template may be started.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use skep_channel::Socket;
use skep_jail::cgroup::Hierarchies;
use skep_jail::{Error, Isolation, Step, sys, walls};

use super::folder;
use crate::cold::ColdReason;
use crate::connection::Connection;
use crate::protocol::{KeeperConfig, WarmConfig};
use crate::status::{self, Demand, State};
use crate::{address, credentials, keeper};

/// Jobs start no template while so many are warming up. One job may need a compiler, a JVM and a
/// starter of programs.
const MAX_WARMING: usize = 3;
/// A fork is about a twentieth of the shortest job, so one process keeps up with this many.
const PROCESSORS_PER_FORKER: usize = 8;
const BUDGET_VARIABLE: &str = "SKEP_TEMPLATE_MEMORY";
const SMALLEST_DEFAULT_BUDGET: u64 = 768 << 20;
/// How many milliseconds a job waits for its turn to start a template.
const TURN_ATTEMPTS: usize = 100;
const LONGEST_START: Duration = Duration::from_secs(20);

/// What is to live in a template.
pub struct Tenant {
    /// For people to read.
    pub name: String,
    /// For the tenant's own code in the keeper and the template.
    pub description: Vec<u8>,
    /// Describes a template that is ready sooner, and serves until this one is.
    pub interim: Option<Vec<u8>>,
    /// A change to any of these calls for a new template.
    pub files: Vec<PathBuf>,
}

/// The keepers of one tenant, in one tier.
pub struct Launcher<'a> {
    pub binary: &'a Path,
    pub folder: &'a Path,
    pub tenant: &'a Tenant,
    pub isolation: Isolation,
}

impl Launcher<'_> {
    /// Callers that differ in anything that a cell inherits get different keepers.
    pub fn address(&self, description: &[u8]) -> Result<PathBuf, Error> {
        let mut key = DefaultHasher::new();
        let credentials = credentials::describe("self").step("look at this process")?;
        (description, credentials, walls::taken_down(), self.isolation).hash(&mut key);
        for file in self.tenant.files.iter().map(PathBuf::as_path).chain([self.binary]) {
            let status = fs::metadata(file).ok();
            status.map(|s| (s.dev(), s.ino(), s.size(), s.mtime(), s.mtime_nsec())).hash(&mut key);
        }
        Ok(address::for_key(self.folder, key.finish()))
    }

    pub fn start_cold(&self) -> Result<Connection, Error> {
        self.spawn(&self.tenant.description, None, &[])
    }

    /// Starts the template for later jobs, if it may be, and says why this job has none.
    pub fn start_for_job(&self) -> Result<ColdReason, Error> {
        folder::make(self.folder)?;
        // Each new keeper holds this lock until it is listed, so no two jobs count the same room.
        let turn = File::open(self.folder).step_on("open", self.folder.display())?;
        let take_turn = |_| {
            turn.try_lock().inspect_err(|_| std::thread::sleep(Duration::from_millis(1))).is_ok()
        };
        if !(0..TURN_ATTEMPTS).any(take_turn) {
            return Ok(ColdReason::OthersWarming);
        }
        let (mut config, others) = (self.config(Demand::Job)?, status::list(self.folder));
        if others.iter().any(|(address, _)| *address == config.address) {
            return Ok(ColdReason::Warming);
        }
        let warming = others.iter().filter(|(_, it)| it.state == State::Warming && !it.is_interim);
        if warming.count() >= MAX_WARMING {
            return Ok(ColdReason::OthersWarming);
        }
        if status::to_evict(others, status::USUAL_MEMORY, config.memory_budget, Demand::Job)
            .is_none()
        {
            return Ok(ColdReason::NoRoom);
        }
        if let Some(description) = &self.tenant.interim {
            let (address, name) =
                (self.address(description)?, format!("{} (interim)", config.name));
            config.replaces = Some(address.clone());
            let interim =
                WarmConfig { address, name, is_interim: true, ..self.config(Demand::Job)? };
            self.spawn(description, Some(interim), &[turn.as_fd()])?;
        }
        self.spawn(&self.tenant.description, Some(config), &[turn.as_fd()])?;
        Ok(ColdReason::Warming)
    }

    /// Starts the template, and returns once its keeper listens or has failed.
    pub fn start_for_user(&self) -> Result<(), Error> {
        folder::make(self.folder)?;
        let config = self.config(Demand::User)?;
        let keeper = self.spawn(&self.tenant.description, Some(config), &[])?;
        // It sends nothing, and closes the socket once it listens.
        sys::readable(&keeper.socket, Some(LONGEST_START));
        Ok(())
    }

    fn config(&self, demand: Demand) -> Result<WarmConfig, Error> {
        Ok(WarmConfig {
            address: self.address(&self.tenant.description)?,
            name: self.tenant.name.clone(),
            demand,
            memory_budget: memory_budget()?,
            replaces: None,
            is_interim: false,
            forkers: forkers(),
        })
    }

    fn spawn(
        &self,
        description: &[u8],
        warm: Option<WarmConfig>,
        fds: &[BorrowedFd],
    ) -> Result<Connection, Error> {
        let (socket, far_end) = Socket::pair().step("connect to a keeper")?;
        let process = Command::new(self.binary)
            .arg(keeper::ARGUMENT)
            .env_clear()
            .envs(walls::taken_down().map(|walls| (walls::VARIABLE, walls)))
            .stdin(OwnedFd::from(far_end))
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .step_on("run", self.binary.display())?;
        let connection = Connection::to_child(socket, process);
        let session = ["XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS"];
        let session = session
            .iter()
            .filter_map(|&name| Some((name.into(), std::env::var(name).ok()?)))
            .collect();
        let config =
            KeeperConfig { tenant: description.into(), warm, session, isolation: self.isolation };
        connection.socket.send(&config, fds).step("start a keeper")?;
        Ok(connection)
    }
}

/// How many processes fork a template's guests. A test can ask for more than its machine would get.
fn forkers() -> usize {
    let asked =
        cfg!(debug_assertions).then(|| std::env::var("SKEP_TEST_FORKERS").ok()?.parse().ok());
    let processors = std::thread::available_parallelism().map_or(1, usize::from);
    asked.flatten().unwrap_or(processors.div_ceil(PROCESSORS_PER_FORKER))
}

/// How much memory this user's templates may have together.
pub fn memory_budget() -> Result<u64, Error> {
    if let Some(text) = std::env::var_os(BUDGET_VARIABLE).filter(|text| !text.is_empty()) {
        let size = skep_text::units::size(&text.to_string_lossy());
        return size.map_err(|error| Error::Refused(format!("{BUDGET_VARIABLE}: {error}")));
    }
    let system = rustix::system::sysinfo();
    let total = system.totalram * u64::from(system.mem_unit);
    let available = Hierarchies::own_memory_limit().map_or(total, |limit| limit.min(total));
    Ok((available / 4).max(SMALLEST_DEFAULT_BUDGET))
}
