//! What all of one caller's jobs share.

use std::env;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use serde::Serialize;
use skep_keeper::Keepers;

use crate::cache::{Cache, Output};
use crate::error::Error;
use crate::folders::{cache_folder, data_folder, make_private};
use crate::job::Options;
use crate::language::Languages;
use crate::programs::on_path;

/// The way to cells. It holds no process or connection, and any number of threads may share it.
#[derive(Clone, Debug)]
pub struct Runner {
    pub(crate) keepers: Keepers,
    hidden: Vec<PathBuf>,
    /// The built-in table is read only if a job needs it.
    languages: Arc<OnceLock<Languages>>,
    builds: Option<Arc<Cache>>,
}

impl Runner {
    /// Uses the `skep` program that `SKEP_BINARY` names, or else the one on `PATH`, for templates.
    /// It must be of the same version as this library.
    pub fn new() -> Result<Self, Error> {
        let binary =
            env::var_os("SKEP_BINARY").map(PathBuf::from).or_else(|| on_path("skep".as_ref()));
        let missing = || {
            Error::Failed("found no `skep` program\ninstall it, or name it with SKEP_BINARY".into())
        };
        binary.map(Self::with_binary).ok_or_else(missing)
    }

    pub fn with_binary(binary: PathBuf) -> Self {
        Self {
            keepers: Keepers::new(binary),
            hidden: Vec::new(),
            languages: Arc::default(),
            builds: None,
        }
    }

    /// Keeps a file or folder from every guest, whatever it is granted. It must exist.
    pub fn hide(&mut self, path: PathBuf) {
        self.hidden.push(path);
    }

    /// The `skep` program that serves the templates.
    pub fn binary(&self) -> &Path {
        self.keepers.binary()
    }

    pub fn languages(&self) -> &Languages {
        self.languages.get_or_init(|| Languages::new(Vec::new(), true))
    }

    pub fn set_languages(&mut self, languages: Languages) {
        self.languages = Arc::new(languages.into());
    }

    /// Keeps recent compilations, for callers that send one source again with each case. The JDK,
    /// the compilers and the libraries are then taken not to change.
    pub fn remember_builds(&mut self) {
        self.builds = Some(Arc::default());
    }

    /// The owner is part of the key, so that nobody learns from a reply's speed what another sent.
    pub(crate) fn build_once(
        &self,
        options: &Options,
        inputs: &impl Serialize,
        build: impl FnOnce() -> Result<Output, Error>,
    ) -> Result<Output, Error> {
        let Some(cache) = &self.builds else { return build() };
        let (java, limits) = (&options.java, &options.policy.limits);
        let tools =
            format!("{:?}", (&java.home, &java.libs, &java.javac_options, options.encoding));
        cache.get_or_build(&(&options.owner, tools, limits.compile_memory(), inputs), build)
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
    pub(crate) fn withheld_paths(&self, options: &Options) -> Vec<PathBuf> {
        let denied = options.policy.deny.read.iter().map(|path| options.absolute(path));
        denied.chain(self.private_paths()).collect()
    }

    /// skep's own sockets, caches, tokens and keys.
    pub(crate) fn private_paths(&self) -> Vec<PathBuf> {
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
