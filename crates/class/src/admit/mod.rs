//! Admission: the check that stands between a guest's code and its cell.
//!
//! ```no_run
//! use skep_class::admit::{Admitter, Code, Denials, Guest};
//!
//! let jar = std::fs::read("app.jar")?;
//! let guest = Guest::new(Some("app.Main")).with(Code::Jar { name: "app.jar", bytes: &jar });
//! let denials = Denials::new(&["processes", "java.net.*"], &[])?;
//! let admitter = Admitter::new("/usr/lib/jvm/default-java".as_ref(), Vec::new(), None);
//! let admitted = admitter.admit(guest, &denials)?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod cache;
mod denials;
mod guest;
mod links;
mod rejection;
mod search;

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use crate::capability::Capability;
use crate::classes::{ClassSet, InputError, View};
use crate::file::Dialect;
use crate::namespace::{ClassId, INPUT_LAST, Layer, Namespace};
use crate::platform::Platform;
use crate::text;
use cache::Cache;
pub use denials::Denials;
pub use guest::{Code, Guest};
pub use rejection::Rejection;

/// Less code than this is checked faster than its verdict is stored.
const CACHED_FROM_BYTES: usize = 32 << 10;

/// A guest that passed. Only [`Admitter::admit`] makes one.
#[derive(Debug)]
pub struct Admitted<'a>(Guest<'a>, Option<usize>);

#[derive(Debug, thiserror::Error)]
pub enum AdmitError {
    /// The guest's fault.
    #[error(transparent)]
    Refused(#[from] Rejection),
    /// The JDK or a library cannot be read.
    #[error(transparent)]
    Failed(#[from] InputError),
}

/// Admits guests for one JDK and one set of libraries, each opened only if a guest needs it.
pub struct Admitter {
    java_home: PathBuf,
    library_paths: Vec<PathBuf>,
    cache: Option<Cache>,
    platform: OnceLock<Platform>,
    libraries: OnceLock<ClassSet<'static>>,
}

impl<'a> Admitted<'a> {
    /// The bytes that were checked, in class path order.
    pub fn code(&self) -> impl Iterator<Item = &Code<'a>> {
        self.0.code.iter().map(|(code, _)| code)
    }

    /// One of the properties given to [`Guest::watching`] that the code may set.
    pub fn watched_property(&self) -> Option<&'a str> {
        self.0.watched.get(self.1?).copied()
    }

    pub(crate) fn guest(&self) -> &Guest<'a> {
        &self.0
    }
}

impl Admitter {
    /// `libraries` are trusted jars or folders, which come before the guest's code on the class
    /// path. Verdicts are kept in `cache`, which no guest may be able to write.
    pub fn new(java_home: &Path, libraries: Vec<PathBuf>, cache: Option<PathBuf>) -> Self {
        Admitter {
            java_home: java_home.into(),
            library_paths: libraries,
            cache: cache.map(Cache::new),
            platform: OnceLock::new(),
            libraries: OnceLock::new(),
        }
    }

    /// Refuses an unsafe archive, a main class that cannot load, and any use of what is denied.
    pub fn admit<'a>(
        &self,
        guest: Guest<'a>,
        denials: &Denials,
    ) -> Result<Admitted<'a>, AdmitError> {
        let (has_libraries, is_small) =
            (!self.library_paths.is_empty(), guest.size() < CACHED_FROM_BYTES);
        // With nothing denied only the main class matters, and that seldom needs the libraries.
        if denials.is_empty() && is_small {
            match self.judge(&guest, denials, false) {
                Err(AdmitError::Refused(Rejection::NoMainClass(_) | Rejection::MainClass(_)))
                    if has_libraries => {}
                verdict => {
                    let found = verdict.map(|()| guest.find_watched())?;
                    return Ok(Admitted(guest, found));
                }
            }
        }
        let cache = self.cache.as_ref().filter(|_| (has_libraries || !is_small) && !guest.is_whole);
        let slot = cache
            .and_then(|cache| cache.slot(&self.java_home, &self.library_paths, &guest, denials));
        if let Some(verdict) = slot.as_ref().and_then(|slot| slot.read()) {
            return Ok(Admitted(guest, verdict?));
        }
        let verdict = match self.judge(&guest, denials, true) {
            Ok(()) => Ok(guest.find_watched()),
            Err(AdmitError::Refused(refusal)) => Err(refusal),
            Err(failure) => return Err(failure),
        };
        // What the main class lacks may be in a file that the hash does not cover.
        let lasting = !matches!(verdict, Err(Rejection::NoMainClass(_) | Rejection::MainClass(_)));
        if let Some(slot) = slot.filter(|_| lasting) {
            slot.write(&verdict);
        }
        Ok(Admitted(guest, verdict?))
    }

    /// The denied patterns that name nothing in the JDK, the libraries or the guest, as written.
    pub fn idle_patterns(
        &self,
        admitted: &Admitted,
        denials: &Denials,
    ) -> Result<Vec<String>, AdmitError> {
        if denials.patterns.is_empty() {
            return Ok(Vec::new());
        }
        self.with_namespace(admitted.guest(), View::Exhaustive, true, |namespace| {
            let readings = denials.patterns.chunk_by(|a, b| a.to_string() == b.to_string());
            let idle = readings.filter(|all| all.iter().all(|one| one.names_nothing(namespace)));
            Ok(idle.map(|all| all[0].to_string()).collect())
        })
    }

    /// Lends the namespace in which a guest will run.
    pub(crate) fn with_namespace<T>(
        &self,
        guest: &Guest,
        view: View,
        with_libraries: bool,
        work: impl FnOnce(&Namespace) -> Result<T, Rejection>,
    ) -> Result<T, AdmitError> {
        let platform = self.platform()?;
        // JVM options can open modules and enable previews, and the JVM itself knows if they do.
        let dialect = Dialect { release: platform.release(), lenient: true };
        let none = ClassSet::new(dialect, View::Loadable);
        let libraries = match with_libraries {
            true => once(&self.libraries, || {
                ClassSet::class_path(&self.library_paths, dialect, View::Loadable, &[])
            })?,
            false => &none,
        };
        let input = guest.open(dialect, view)?;
        Ok(work(&Namespace::new(platform, libraries, &input, INPUT_LAST))?)
    }

    fn platform(&self) -> Result<&Platform, InputError> {
        once(&self.platform, || Platform::open(&self.java_home))
    }

    fn judge(
        &self,
        guest: &Guest,
        denials: &Denials,
        with_libraries: bool,
    ) -> Result<(), AdmitError> {
        // Without the JDK's classes nothing can be denied or verified. But a job that asks for
        // neither still runs, and the JVM itself says whether its main class loads.
        if denials.is_empty() && !guest.is_whole && self.platform().is_err() {
            return Ok(guest.open(Dialect::ANY, View::Loadable).map(drop)?);
        }
        let view = if denials.is_empty() { View::Loadable } else { View::Exhaustive };
        self.with_namespace(guest, view, with_libraries, |namespace| {
            let main = guest.main_class.map(|name| link_main(namespace, name)).transpose()?;
            if guest.is_whole {
                let verify = |id| namespace.link(id).map_err(Rejection::Unverified);
                namespace.own_classes().try_for_each(verify)?;
            }
            if denials.is_empty() {
                return Ok(());
            }
            search::denied(namespace, main, denials)?;
            if denials.capabilities.has(Capability::ClassLoaders) {
                guest.refuse_links(denials)
            } else {
                Ok(())
            }
        })
    }
}

fn link_main(namespace: &Namespace, name: &str) -> Result<ClassId, Rejection> {
    let name = text::internal(name);
    let id = namespace.find(Layer::Input, &name).map_err(Rejection::MainClass)?;
    let id = id.ok_or_else(|| Rejection::NoMainClass(text::class(&name)))?;
    namespace.link(id).map(|()| id).map_err(Rejection::MainClass)
}

fn once<T>(
    cell: &OnceLock<T>,
    open: impl FnOnce() -> Result<T, InputError>,
) -> Result<&T, InputError> {
    match cell.get() {
        Some(opened) => Ok(opened),
        None => open().map(|opened| cell.get_or_init(|| opened)),
    }
}
