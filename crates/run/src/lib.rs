//! The one path of every job: compile, admit, claim a cell, supervise, report.

#![forbid(unsafe_code)]

mod admit;
mod calls;
pub mod code;
mod compile;
pub mod doctor;
mod error;
mod gated;
mod java;
mod job;
mod learn;
mod plan;
mod report;
mod run;
mod session;
mod tenant;
mod work;

use std::env;
use std::path::{Path, PathBuf};

use skep_keeper::Keepers;

#[cfg(any(feature = "fuzzing", clippy))]
pub use calls::fuzz as fuzz_calls;
pub use code::{Code, Part, Source};
pub use compile::Compiled;
pub use error::Error;
pub use job::{Io, JavaOptions, Job, Options, Target};
pub use learn::Learnt;
pub use report::{Blame, Report, Status, milliseconds};
pub use run::Finished;
pub use session::Session;
pub use skep_channel as channel;
pub use skep_gate as gate;
pub use skep_gate::Denial;
pub use skep_jail::{Isolation, files};
pub use skep_jvm::{Jdk, Main, Role};
pub use skep_keeper::{Budget, Control, Input, Limit};
pub use skep_policy as policy;
pub use tenant::serve_if_helper;

/// The way to cells. It holds no process or connection, and any number of threads may share it.
#[derive(Clone, Debug)]
pub struct Runner {
    keepers: Keepers,
    hidden: Vec<PathBuf>,
}

impl Runner {
    /// Uses the `skep` program that `SKEP_BINARY` names, or else the one on `PATH`, for templates.
    /// It must be of the same version as this library.
    pub fn new() -> Result<Self, Error> {
        let binary = env::var_os("SKEP_BINARY")
            .map(PathBuf::from)
            .or_else(|| plan::on_path("skep".as_ref()));
        let missing = || {
            Error::Failed("found no `skep` program\ninstall it, or name it with SKEP_BINARY".into())
        };
        binary.map(Self::with_binary).ok_or_else(missing)
    }

    pub fn with_binary(binary: PathBuf) -> Self {
        Self { keepers: Keepers::new(binary), hidden: Vec::new() }
    }

    /// Keeps a file or folder from every guest, whatever it is granted. It must exist.
    pub fn hide(&mut self, path: PathBuf) {
        self.hidden.push(path);
    }

    /// The folder in which templates listen. No guest sees it.
    pub fn runtime_folder(&self) -> Result<&Path, Error> {
        Ok(self.keepers.folder()?)
    }

    /// Stops this user's templates, and says how many there were. Jobs that are running finish.
    pub fn stop(&self) -> usize {
        self.keepers.stop()
    }

    /// What is never copied into a cell as part of a folder.
    fn withheld_paths(&self, options: &Options) -> Vec<PathBuf> {
        let denied = options.policy.deny.read.iter().map(|path| options.absolute(path));
        denied.chain(self.private_paths()).collect()
    }

    /// skep's own sockets, caches, tokens and keys.
    fn private_paths(&self) -> Vec<PathBuf> {
        let folders = [cache_folder(), data_folder()].into_iter().flatten();
        // What is made after a cell is, that cell could not hide.
        let folders = folders.inspect(|folder| drop(make_private(folder)));
        self.keepers
            .folders()
            .into_iter()
            .chain(folders)
            .chain(self.hidden.iter().cloned())
            .collect()
    }
}

/// Where skep keeps what it can make again. No guest sees it.
pub fn cache_folder() -> Option<PathBuf> {
    user_folder("XDG_CACHE_HOME", ".cache")
}

/// Where skep keeps stores, tokens and keys by default. No guest sees it.
pub fn data_folder() -> Option<PathBuf> {
    user_folder("XDG_DATA_HOME", ".local/share")
}

/// Makes a folder that only this user can enter, and those above it.
pub fn make_private(folder: &Path) -> std::io::Result<()> {
    std::os::unix::fs::DirBuilderExt::mode(std::fs::DirBuilder::new().recursive(true), 0o700)
        .create(folder)
}

fn user_folder(variable: &str, in_home: &str) -> Option<PathBuf> {
    let absolute = |name| env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    Some(absolute(variable).or_else(|| Some(absolute("HOME")?.join(in_home)))?.join("skep"))
}
