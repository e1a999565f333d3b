//! Finds this user's keepers, claims cells from them, and stops them.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use skep_jail::{Error, Plan, Step, cell_folder};

use super::cell::Cell;
use super::folder;
use super::launch::{self, Launcher, Tenant};
use crate::cold::ColdReason;
use crate::connection::{self, Connection};
use crate::control::Control;
use crate::protocol::{Reply, Request};
use crate::status::{self, Status};
use crate::{address, credentials, log};

/// A keeper that showed no life is not asked again for this long, so that only one job waits for it.
const AVOID_FOR: Duration = Duration::from_secs(60);

/// This user's keepers.
#[derive(Clone, Debug)]
pub struct Keepers {
    binary: PathBuf,
    folder: PathBuf,
    /// The addresses of those that showed no life, and when.
    lifeless: Arc<Mutex<Vec<(PathBuf, Instant)>>>,
}

impl Keepers {
    /// `binary` is the `skep` program, which keepers and templates are run from.
    pub fn new(binary: PathBuf) -> Self {
        Self { binary, folder: folder::choose(), lifeless: Arc::default() }
    }

    pub fn binary(&self) -> &Path {
        &self.binary
    }

    /// Where they listen. Only this user can enter it, and no guest sees it.
    pub fn folder(&self) -> Result<&Path, Error> {
        folder::make(&self.folder).map(|()| &*self.folder)
    }

    /// Where this user's keepers may listen or keep files, whatever the environment of the run that started them.
    pub fn folders(&self) -> Vec<PathBuf> {
        // It must exist in order to be hidden.
        let _ = folder::make(&self.folder);
        folder::all_defaults().chain([self.folder.clone()]).collect()
    }

    pub fn log_file(&self) -> PathBuf {
        self.folder.join(log::FILE_NAME)
    }

    /// How much memory their templates may have together.
    pub fn memory_budget(&self) -> Result<u64, Error> {
        launch::memory_budget()
    }

    /// Their templates, the one used last first.
    pub fn status(&self) -> Vec<Status> {
        let mut all: Vec<_> = status::list(&self.folder).into_iter().map(|(_, it)| it).collect();
        all.sort_by_key(|status| std::cmp::Reverse(status.last_used));
        all
    }

    /// A cell from the tenant's template. If there is none, it is started for the next time and
    /// this cell is cold. With `thorough`, the cell's processes are gone when its run returns.
    pub fn claim(
        &self,
        tenant: &Tenant,
        plan: &Plan,
        control: &Control,
        thorough: bool,
    ) -> Result<Cell, Error> {
        self.claim_warm(tenant, plan, control, thorough)
            .or_else(|reason| self.claim_cold(tenant, plan, control, reason))
    }

    /// As [`claim`](Self::claim), but makes no cold cell.
    pub fn claim_warm(
        &self,
        tenant: &Tenant,
        plan: &Plan,
        control: &Control,
        thorough: bool,
    ) -> Result<Cell, ColdReason> {
        if plan.must_be_cold() {
            return Err(ColdReason::ProgramsWithoutNamespaces);
        }
        let launcher = self.launcher(tenant, plan);
        let failed = |error: Error| ColdReason::Failed(error.to_string());
        let ask = |description: &[u8]| {
            let address = launcher.address(description).map_err(failed)?;
            self.ask_for_cell(&address, plan, control, thorough)
        };
        let reason = match ask(&tenant.description) {
            Ok(Some(cell)) => return Ok(cell),
            Ok(None) => launcher.start_for_job().unwrap_or_else(failed),
            Err(reason) => reason,
        };
        let interim = tenant.interim.as_ref().filter(|_| reason == ColdReason::Warming);
        interim.and_then(|description| ask(description).ok()?).ok_or(reason)
    }

    /// A cell that uses no template, and leaves no process behind.
    pub fn claim_cold(
        &self,
        tenant: &Tenant,
        plan: &Plan,
        control: &Control,
        reason: ColdReason,
    ) -> Result<Cell, Error> {
        let mut keeper = self.launcher(tenant, plan).start_cold()?;
        let request = Request::Claim { proof: String::new(), plan: plan.clone(), thorough: true };
        keeper.socket.send(&request, &[control.reader()]).step("ask for a cell")?;
        match keeper.receive().step("hear from the keeper")? {
            (Reply::Cell(offer), fds) => Cell::new(keeper, offer, fds, Some(reason)),
            (Reply::Failed(error), _) => Err(error),
            _ => Err(Error::Failed("the keeper made no cell".into())),
        }
    }

    /// Returns once the tenant's template is ready, with a spare cell for `plan`.
    pub fn warm(&self, tenant: &Tenant, plan: &Plan) -> Result<(), Error> {
        if plan.must_be_cold() {
            return Ok(());
        }
        let launcher = self.launcher(tenant, plan);
        let address = launcher.address(&tenant.description)?;
        let ask = || {
            let mut keeper = Connection::to(&address).or_else(|_| {
                launcher.start_for_user()?;
                Connection::to(&address).step_on("reach the keeper at", address.display())
            })?;
            let proof = credentials::prove(&keeper.socket).unwrap_or_default();
            let request = Request::Warm { proof, plan: plan.clone() };
            keeper.socket.send(&request, &[]).step("ask for a template")?;
            match keeper.receive().step("hear from the keeper")?.0 {
                Reply::Failed(error) => Err(error),
                Reply::Unavailable(reason) => Err(Error::Refused(reason.to_string())),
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
        let addresses = address::all(&self.folder);
        // All at once, so that several that show no life take no longer than one.
        let stopped = std::thread::scope(|scope| {
            let threads: Vec<_> =
                addresses.iter().map(|address| scope.spawn(|| connection::stop(address))).collect();
            threads.into_iter().filter_map(|thread| thread.join().ok()?.ok()).count()
        });
        cell_folder::sweep();
        stopped
    }

    fn launcher<'a>(&'a self, tenant: &'a Tenant, plan: &Plan) -> Launcher<'a> {
        Launcher { binary: &self.binary, folder: &self.folder, tenant, isolation: plan.isolation }
    }

    /// Gives `None` if no keeper listens at `address`.
    fn ask_for_cell(
        &self,
        address: &Path,
        plan: &Plan,
        control: &Control,
        thorough: bool,
    ) -> Result<Option<Cell>, ColdReason> {
        let lifeless = || self.lifeless.lock().unwrap_or_else(PoisonError::into_inner);
        lifeless().retain(|(_, found)| found.elapsed() < AVOID_FOR);
        if lifeless().iter().any(|(avoided, _)| avoided == address) {
            return Err(ColdReason::NoAnswer);
        }
        let Ok(mut keeper) = Connection::to(address) else { return Ok(None) };
        let proof = credentials::prove(&keeper.socket).map_err(|error| match error.kind() {
            ErrorKind::PermissionDenied => ColdReason::CallerMoreConfined,
            _ => ColdReason::NoAnswer,
        })?;
        let request = Request::Claim { proof, plan: plan.clone(), thorough };
        match keeper.socket.send(&request, &[control.reader()]).and_then(|()| keeper.receive()) {
            Ok((Reply::Cell(offer), fds)) => Cell::new(keeper, offer, fds, None)
                .map(Some)
                .map_err(|error| ColdReason::Failed(error.to_string())),
            Ok((Reply::Unavailable(reason), _)) => Err(reason),
            Err(error) if error.kind() == ErrorKind::TimedOut => {
                lifeless().push((address.into(), Instant::now()));
                Err(ColdReason::NoAnswer)
            }
            _ => Err(ColdReason::NoAnswer),
        }
    }
}
