//! Finds, starts and stops this user's keepers.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Read};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use rustix::process::geteuid;
use skep_channel::Socket;
use skep_jail::{Error, Plan, Step, home, walls};

use super::{Cell, Control};
use crate::protocol::{KeeperConfig, Reply, Request};
use crate::{keeper, standing};

/// A new keeper stops the one used longest ago if there would be more than these.
const MAX_KEEPERS: usize = 20;

/// This user's keepers.
#[derive(Clone, Debug)]
pub struct Keepers {
    binary: PathBuf,
    folder: PathBuf,
}

/// What is to live in a template.
pub struct Tenant {
    /// For the tenant's own code in the keeper and the template.
    pub description: Vec<u8>,
    /// A change to any of these calls for a new template.
    pub files: Vec<PathBuf>,
}

/// A line to a keeper. A cold one has removed its cell, and ended, once this is dropped.
pub(super) struct Connection {
    pub socket: Socket,
    process: Option<std::process::Child>,
}

impl Keepers {
    /// `binary` is the `skep` program, which keepers and templates are run from.
    pub fn new(binary: PathBuf) -> Self {
        let named = std::env::var_os("SKEP_RUNTIME_DIR").filter(|folder| !folder.is_empty());
        let is_usable = |folder: &PathBuf| {
            folder
                .parent()
                .and_then(|p| p.metadata().ok())
                .is_some_and(|p| p.uid() == geteuid().as_raw())
        };
        let [session, system, fallback] = usual_folders();
        let usual = || [session, system].into_iter().find(is_usable).unwrap_or(fallback);
        Self {
            binary,
            folder: named.and_then(|folder| std::path::absolute(folder).ok()).unwrap_or_else(usual),
        }
    }

    pub fn binary(&self) -> &Path {
        &self.binary
    }

    /// Where they listen. Only this user can enter it, and no guest sees it.
    pub fn folder(&self) -> Result<&Path, Error> {
        self.make_folder().map(|()| &*self.folder)
    }

    /// Where this user's keepers may listen or keep files, whatever the environment of the run that started them.
    pub fn folders(&self) -> Vec<PathBuf> {
        // It must exist in order to be hidden.
        let _ = self.make_folder();
        let of_login = PathBuf::from(format!("/run/user/{}/skep", geteuid().as_raw()));
        usual_folders().into_iter().chain([of_login, home::parent(), self.folder.clone()]).collect()
    }

    /// A cell from the tenant's template. If that is not ready, it is started for the next time
    /// and this cell is cold. With `thorough`, the cell's processes are gone when its run returns.
    pub fn claim(
        &self,
        tenant: &Tenant,
        plan: &Plan,
        control: &Control,
        thorough: bool,
    ) -> Result<Cell, Error> {
        let warm = || {
            let address = self.address(tenant, plan).ok().filter(|_| !plan.must_be_cold())?;
            let Ok(socket) = connect(&address) else {
                return self.start(tenant, plan, Some(address)).ok().and(None);
            };
            let request = Request::Claim {
                proof: standing::prove(&socket).ok()?,
                plan: plan.clone(),
                thorough,
            };
            socket.send(&request, &[control.reader()]).ok()?;
            let (Reply::Cell(offer), fds) = socket.receive().ok()? else { return None };
            Cell::new(Connection { socket, process: None }, offer, fds, true).ok()
        };
        warm().map_or_else(|| self.claim_cold(tenant, plan, control), Ok)
    }

    /// A cell that uses no template, and leaves no process behind.
    pub fn claim_cold(
        &self,
        tenant: &Tenant,
        plan: &Plan,
        control: &Control,
    ) -> Result<Cell, Error> {
        let keeper = self.start(tenant, plan, None)?;
        let request = Request::Claim { proof: String::new(), plan: plan.clone(), thorough: true };
        keeper.socket.send(&request, &[control.reader()]).step("ask for a cell")?;
        match keeper.socket.receive().step("hear from the keeper")? {
            (Reply::Cell(offer), fds) => Cell::new(keeper, offer, fds, false),
            (Reply::Failed(error), _) => Err(error),
            _ => Err(Error::Failed("the keeper made no cell".into())),
        }
    }

    /// Returns once the tenant's template is ready, with a spare cell for `plan`.
    pub fn warm(&self, tenant: &Tenant, plan: &Plan) -> Result<(), Error> {
        if plan.must_be_cold() {
            return Ok(());
        }
        let address = self.address(tenant, plan).step("look at this process")?;
        let ask = || {
            let socket = connect(&address).or_else(|_| {
                let starting = self.start(tenant, plan, Some(address.clone()))?;
                // It closes the socket once it listens.
                let _ = starting.socket.receive::<()>();
                connect(&address).step_on("reach the keeper at", address.display())
            })?;
            let proof = standing::prove(&socket).unwrap_or_default();
            socket
                .send(&Request::Warm { proof, plan: plan.clone() }, &[])
                .step("ask for a template")?;
            match socket.receive().step("hear from the keeper")?.0 {
                Reply::Failed(error) => Err(error),
                Reply::Unavailable(reason) => Err(Error::Refused(reason)),
                Reply::Ready | Reply::Cell(_) => Ok(()),
            }
        };
        // The keeper that was reached may have been one that was stale, dying or just starting.
        (0..2).fold(ask(), |result, _| match result {
            Err(Error::Changed(_) | Error::Failed(_)) => {
                std::thread::sleep(Duration::from_millis(100));
                ask()
            }
            other => other,
        })
    }

    /// Stops every keeper, and says how many there were. Jobs that are running finish.
    pub fn stop(&self) -> usize {
        let stopped =
            addresses(&self.folder).iter().filter(|address| stop(address).is_ok()).count();
        home::sweep();
        // It stays if a keeper has started meanwhile.
        let _ = fs::remove_dir(&self.folder);
        stopped
    }

    /// How many keepers listen.
    pub fn count(&self) -> usize {
        addresses(&self.folder).iter().filter(|address| connect(address).is_ok()).count()
    }

    /// Callers that differ in anything that a cell inherits get different keepers.
    fn address(&self, tenant: &Tenant, plan: &Plan) -> io::Result<PathBuf> {
        let mut key = DefaultHasher::new();
        (&tenant.description, standing::standing("self")?, walls::taken_down()).hash(&mut key);
        plan.isolation.hash(&mut key);
        for file in tenant.files.iter().chain([&self.binary]) {
            let status = fs::metadata(file).ok();
            status.map(|s| (s.dev(), s.ino(), s.size(), s.mtime(), s.mtime_nsec())).hash(&mut key);
        }
        Ok(self.folder.join(format!("{:016x}.{EXTENSION}", key.finish())))
    }

    fn start(
        &self,
        tenant: &Tenant,
        plan: &Plan,
        address: Option<PathBuf>,
    ) -> Result<Connection, Error> {
        if address.is_some() {
            self.make_folder()?;
        }
        let (socket, far_end) = Socket::pair().step("connect to a keeper")?;
        let process = Command::new(&self.binary)
            .arg(keeper::ARGUMENT)
            .env_clear()
            .envs(walls::taken_down().map(|walls| (walls::VARIABLE, walls)))
            .stdin(OwnedFd::from(far_end))
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .step_on("run", self.binary.display())?;
        let connection = Connection { socket, process: Some(process) };
        let session = ["XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS"];
        let session = session
            .iter()
            .filter_map(|&name| Some((name.into(), std::env::var(name).ok()?)))
            .collect();
        let config = KeeperConfig {
            tenant: tenant.description.clone(),
            address,
            session,
            isolation: plan.isolation,
        };
        connection.socket.send(&config, &[]).step("start a keeper")?;
        Ok(connection)
    }

    /// Only the owner can reach a socket in it.
    fn make_folder(&self) -> Result<(), Error> {
        let folder = &self.folder;
        fs::DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(folder)
            .step_on("make", folder.display())?;
        let status = fs::symlink_metadata(folder).step_on("look at", folder.display())?;
        if status.uid() != geteuid().as_raw() || !status.is_dir() {
            let remedy = "name another with SKEP_RUNTIME_DIR";
            return Err(Error::Refused(format!(
                "{folder:?} is not a folder of this user's\n{remedy}"
            )));
        }
        if status.mode() & 0o077 != 0 {
            rustix::fs::chmod(folder, rustix::fs::Mode::RWXU)
                .step_on("make private", folder.display())?;
        }
        Ok(())
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        if let Some(process) = &mut self.process {
            let _ = rustix::net::shutdown(&self.socket, rustix::net::Shutdown::Write);
            let _ = process.wait();
        }
    }
}

/// Stops the keepers beside the one at `own` that were used longest ago.
pub(crate) fn evict_beyond_limit(own: &Path) {
    let mut others = addresses(own.parent().unwrap_or(own));
    others.retain(|address| address != own);
    others.sort_by_cached_key(|address| {
        std::cmp::Reverse(address.metadata().and_then(|s| s.modified()).ok())
    });
    for address in others.iter().skip(MAX_KEEPERS - 1) {
        let _ = stop(address);
    }
}

/// Calls `act` with a path to `address` that fits in a socket address, as `address` may not.
pub(crate) fn by_short_path<T>(address: &Path, act: fn(PathBuf) -> io::Result<T>) -> io::Result<T> {
    let (folder, name) =
        address.parent().zip(address.file_name()).ok_or(io::ErrorKind::InvalidInput)?;
    let folder = fs::File::open(folder)?;
    act(Path::new(&format!("/proc/self/fd/{}", folder.as_raw_fd())).join(name))
}

const EXTENSION: &str = "keeper";

fn usual_folders() -> [PathBuf; 3] {
    let session =
        std::env::var_os("XDG_RUNTIME_DIR").map(PathBuf::from).filter(|path| path.is_absolute());
    let system = PathBuf::from("/run/skep");
    [
        session.map_or(system.clone(), |session| session.join("skep")),
        system,
        format!("/tmp/skep-{}", geteuid().as_raw()).into(),
    ]
}

fn addresses(folder: &Path) -> Vec<PathBuf> {
    let paths = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    paths.filter(|path| path.extension().is_some_and(|extension| extension == EXTENSION)).collect()
}

fn connect(address: &Path) -> io::Result<Socket> {
    Ok(OwnedFd::from(by_short_path(address, UnixStream::connect)?).into())
}

fn stop(address: &Path) -> io::Result<()> {
    let socket = connect(address).inspect_err(|error| {
        // The keeper was killed, and left its files.
        if error.kind() == io::ErrorKind::ConnectionRefused {
            let _ = (fs::remove_file(address), fs::remove_file(address.with_extension("lock")));
            skep_jail::cgroup::Hierarchies::sweep();
        }
    })?;
    socket.send(&Request::Stop { proof: standing::prove(&socket)? }, &[])?;
    match UnixStream::from(OwnedFd::from(socket)).read(&mut [0])? {
        0 => Ok(()),
        _ => Err(io::ErrorKind::PermissionDenied.into()),
    }
}
