//! What a supervisor asks for. Equal plans make interchangeable cells, so spares are kept by plan.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use rustix::fs::FileType;
use serde::{Deserialize, Serialize};

use crate::view::{TMP, WORK};
use crate::{Error, Identity, Isolation, Rights};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    pub grants: Vec<Grant>,
    pub listings: Vec<Listing>,
    /// Paths that stay read-only under any grant.
    pub protected: Vec<PathBuf>,
    /// Paths that stay hidden under any grant.
    pub hidden: Vec<PathBuf>,
    /// Where the guest starts, so that relative paths lead to grants as they do outside. Unless
    /// a grant covers it, the private work directory is what the guest finds there.
    pub start: Option<PathBuf>,
    /// Start in the private work directory even if a grant covers `start`.
    pub start_private: bool,
    /// The caller's home. Where a grant holds one of its dot files, the guest's home links to that.
    pub caller_home: Option<PathBuf>,
    pub memory: u64,
    pub disk: u64,
    pub threads: u32,
    pub gate: GateMode,
    pub isolation: Isolation,
    /// The job goes on in another cell, which should not have to compete with the removal of this.
    pub is_followed: bool,
    /// For a cell that runs no guest's code, and so may serve job after job: whose jobs.
    pub resident: Option<String>,
    /// The cell's first job only loads the guest's code. Its keeper puts it back to that point
    /// after each further one.
    pub rewinds: bool,
}

/// How much of the gate a cell has. Each part needs `notifies`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct GateMode {
    pub notifies: bool,
    /// The guest's own Landlock rules cover only its runtime, and a broker opens the rest for it.
    pub brokers: bool,
    /// The guest may have connections beyond its own loopback.
    pub relays: bool,
    /// Attempts that succeed are told too.
    pub learns: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Grant {
    /// Absolute, and as the user gave it: the links on the way appear in the cell too.
    pub path: PathBuf,
    pub rights: Rights,
    /// What the supervisor found there, or `None` for one of the cell's private directories.
    pub identity: Option<Identity>,
}

/// A folder of which the guest gets only the names, as the supervisor found them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Listing {
    pub path: PathBuf,
    /// Each name, and whether it is a folder's.
    pub names: Vec<(OsString, bool)>,
}

/// For skep's own code, as in a warm-up: no grant, and room enough.
impl Default for Plan {
    fn default() -> Self {
        Self {
            grants: Vec::new(),
            listings: Vec::new(),
            protected: Vec::new(),
            hidden: Vec::new(),
            start: None,
            start_private: false,
            caller_home: None,
            memory: 2 << 30,
            disk: 64 << 20,
            threads: 64,
            gate: GateMode::default(),
            isolation: Isolation::default(),
            is_followed: false,
            resident: None,
            rewinds: false,
        }
    }
}

impl Plan {
    /// Whether no template can serve it. Without namespaces, a guest's further processes can be
    /// inspected, and their time told apart, only by ancestors that serve no other cell.
    pub fn must_be_cold(&self) -> bool {
        self.isolation == Isolation::Landlock && self.grants.iter().any(|grant| grant.rights.exec)
    }

    pub fn may_write(&self) -> bool {
        self.grants.iter().any(|grant| grant.rights.write)
    }

    /// Whether the host's `/tmp` is granted, in which case the private one is at
    /// [`OWN_TMP`](crate::view::OWN_TMP).
    pub fn grants_host_tmp(&self) -> bool {
        let folders = self.grants.iter().filter(|g| g.identity.is_some_and(|i| i.is_directory));
        let mut paths = folders.filter_map(|grant| grant.path.canonicalize().ok());
        paths.any(|path| Path::new(TMP).starts_with(path))
    }
}

impl Grant {
    /// Looks at an absolute path with the caller's own authority.
    pub fn new(path: PathBuf, rights: Rights) -> Result<Self, Error> {
        if !rights.write && rights.load && (path == Path::new(TMP) || path == Path::new(WORK)) {
            return Ok(Self { path, rights, identity: None });
        }
        let refuse = |why: &str| Err(Error::Refused(format!("cannot grant {path:?}: {why}")));
        if path.to_str().is_none() {
            return refuse("its name is not UTF-8");
        }
        let status = match rustix::fs::stat(&path) {
            Ok(status) => status,
            Err(rustix::io::Errno::NOENT) if rights.write => {
                return refuse("it does not exist; make it first, or grant its folder");
            }
            Err(rustix::io::Errno::NOENT) => return refuse("it does not exist"),
            Err(errno) => return refuse(&errno.to_string()),
        };
        match FileType::from_raw_mode(status.st_mode) {
            FileType::RegularFile | FileType::Directory => {
                Ok(Self { path, rights, identity: Some(Identity::of(&status)) })
            }
            _ => refuse("only files and folders can be granted, not sockets, FIFOs or devices"),
        }
    }
}

impl Listing {
    /// Each name costs the cell an empty file.
    const MOST_NAMES: usize = 50_000;

    /// Lists an absolute path with the caller's own authority.
    pub fn new(path: PathBuf) -> Result<Self, Error> {
        let refuse = |why: String| Error::Refused(format!("cannot list {path:?}: {why}"));
        let entries = path.read_dir().map_err(|error| refuse(error.to_string()))?.flatten();
        let named = |entry: std::fs::DirEntry| {
            (entry.file_name(), entry.file_type().is_ok_and(|kind| kind.is_dir()))
        };
        let mut names: Vec<_> = entries.take(Self::MOST_NAMES + 1).map(named).collect();
        if names.len() > Self::MOST_NAMES {
            return Err(refuse(format!(
                "it has more than {} entries; grant it with read",
                Self::MOST_NAMES
            )));
        }
        names.sort();
        Ok(Self { path, names })
    }
}
