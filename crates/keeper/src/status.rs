//! What each keeper says of its template, and which templates make way for a new one.
//!
//! A keeper writes its status into its lock file. So a keeper that is stopped delays no reader.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::address;

/// What a template is taken to need until it has been measured.
pub const USUAL_MEMORY: u64 = 128 << 20;
const MAX_TEMPLATES: usize = 20;
/// A template counts as in use for this long after a job.
const IN_USE: Duration = Duration::from_secs(5 * 60);
/// One that has served no job yet gets this long to do so.
const ON_TRIAL: Duration = Duration::from_secs(60);
/// The first byte of a status. Keepers of several versions of skep may share a folder.
const FORMAT: u8 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Status {
    /// What lives in the template, for people to read.
    pub name: String,
    pub state: State,
    pub keeper_pid: u32,
    pub template_pid: Option<u32>,
    /// Bytes, with those of the spares.
    pub memory: u64,
    pub spares: usize,
    pub running_jobs: usize,
    pub finished_jobs: u64,
    pub last_used: SystemTime,
    /// Whether a job, or `skep warm`, has used it.
    pub(crate) was_used: bool,
    /// Whether it serves only until a better one is ready.
    pub(crate) is_interim: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum State {
    Warming,
    Ready,
    /// There is no template, for this reason.
    Failed(String),
    /// A signal has stopped the keeper.
    Stopped,
    /// The keeper belongs to another version of skep.
    Unknown,
}

/// Who wants room for a template.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Demand {
    /// A job that found none. It displaces no template that is in use.
    Job,
    /// `skep warm`, which displaces any that has no job running.
    User,
}

impl Status {
    pub(crate) fn new(name: String, keeper_pid: u32) -> Self {
        Self {
            name,
            state: State::Warming,
            keeper_pid,
            template_pid: None,
            memory: USUAL_MEMORY,
            spares: 0,
            running_jobs: 0,
            finished_jobs: 0,
            last_used: SystemTime::now(),
            was_used: false,
            is_interim: false,
        }
    }

    /// A clock that was set back gives zero.
    pub fn idle(&self) -> Duration {
        self.last_used.elapsed().unwrap_or_default()
    }

    pub(crate) fn write(&self, lock: &File) {
        if let Ok(bytes) = postcard::to_stdvec(&(FORMAT, self)) {
            // On a full disk the keeper still serves, and is listed as unknown.
            let _ = lock.write_all_at(&bytes, 0);
        }
    }

    /// The status of the keeper at `address`, if one listens there.
    pub(crate) fn read(address: &Path) -> Option<Self> {
        let pid = address::listener_pid(address)?;
        let bytes = fs::read(address::lock_file(address)).unwrap_or_default();
        let mut status = match postcard::from_bytes(&bytes) {
            Ok((FORMAT, status)) => status,
            _ => Self {
                state: State::Unknown,
                last_used: address.metadata().and_then(|socket| socket.modified()).ok()?,
                was_used: true,
                ..Self::new(String::new(), pid)
            },
        };
        if crate::liveness::is_stopped(pid) {
            status.state = State::Stopped;
        }
        Some(status)
    }

    fn gives_way_to(&self, demand: Demand) -> bool {
        let protected_for = match (&self.state, demand) {
            (State::Warming, _) => Duration::MAX,
            (State::Failed(_), _) | (_, Demand::User) => Duration::ZERO,
            _ if self.was_used => IN_USE,
            _ => ON_TRIAL,
        };
        self.running_jobs == 0 && self.idle() >= protected_for
    }
}

/// The keepers that listen in `folder`, by their addresses.
pub fn list(folder: &Path) -> Vec<(PathBuf, Status)> {
    let read = |address: PathBuf| Status::read(&address).map(|status| (address, status));
    address::all(folder).into_iter().filter_map(read).collect()
}

/// Those of `others` that must go so that a template of `memory` bytes fits in `budget`, or `None`
/// if too few may.
pub fn to_evict(
    mut others: Vec<(PathBuf, Status)>,
    memory: u64,
    budget: u64,
    demand: Demand,
) -> Option<Vec<PathBuf>> {
    let mut total = others.iter().fold(memory, |sum, (_, status)| sum + status.memory);
    let mut count = others.len() + 1;
    others.sort_by_key(|(_, status)| (status.was_used, status.last_used));
    let mut candidates = others.into_iter().filter(|(_, status)| status.gives_way_to(demand));
    let mut evicted = Vec::new();
    while total > budget || count > MAX_TEMPLATES {
        let (address, status) = candidates.next()?;
        (total, count) = (total - status.memory, count - 1);
        evicted.push(address);
    }
    Some(evicted)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn template(name: &str, idle_seconds: u64, was_used: bool) -> (PathBuf, Status) {
        let last_used = SystemTime::now() - Duration::from_secs(idle_seconds);
        let new = Status::new(name.into(), 1);
        (name.into(), Status { state: State::Ready, memory: 100, last_used, was_used, ..new })
    }

    #[test]
    fn a_job_displaces_only_templates_that_are_not_in_use() {
        let mut running = template("running", 9000, true);
        running.1.running_jobs = 1;
        let others = vec![
            running,
            template("recent", 200, true),
            template("old", 400, true),
            template("never used", 100, false),
            template("new", 10, false),
        ];
        let evicted = |budget, demand| {
            let paths = to_evict(others.clone(), 100, budget, demand)?;
            Some(paths.iter().map(|path| path.to_str().unwrap()).collect::<Vec<_>>().join(", "))
        };
        assert_eq!(evicted(600, Demand::Job).unwrap(), "");
        assert_eq!(evicted(500, Demand::Job).unwrap(), "never used");
        assert_eq!(evicted(400, Demand::Job).unwrap(), "never used, old");
        assert_eq!(evicted(300, Demand::Job), None);
        assert_eq!(evicted(200, Demand::User).unwrap(), "never used, new, old, recent");
        assert_eq!(evicted(100, Demand::User), None);
    }

    #[test]
    fn the_number_of_templates_is_bounded_too() {
        let others = |count, idle| vec![template("any", idle, true); count];
        let evicted = |others| to_evict(others, 100, u64::MAX, Demand::Job).map(|all| all.len());
        assert_eq!(evicted(others(MAX_TEMPLATES - 1, 0)), Some(0));
        assert_eq!(evicted(others(MAX_TEMPLATES, 0)), None);
        assert_eq!(evicted(others(MAX_TEMPLATES, 400)), Some(1));
    }
}
