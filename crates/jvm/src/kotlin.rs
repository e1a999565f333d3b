//! Finds a Kotlin compiler.

use std::env;
use std::path::{Path, PathBuf};

const COMPILER: &str = "lib/kotlin-compiler.jar";
const LIBRARY: &str = "lib/kotlin-stdlib.jar";
/// Where it is beneath the prefix of `bin/kotlinc`: in JetBrains' archive, conda, Homebrew and Arch.
const LAYOUTS: [&str; 4] = ["", "libexec/kotlin", "libexec", "share/kotlin"];

#[derive(Clone, Debug)]
pub struct Kotlin {
    home: PathBuf,
}

impl Kotlin {
    /// The one at `KOTLIN_HOME`; else the one whose `kotlinc` is on `PATH`.
    pub fn find() -> Option<Self> {
        let on_path = || {
            let path = env::var_os("PATH")?;
            let mut programs = env::split_paths(&path).map(|folder| folder.join("kotlinc"));
            let program = programs.find_map(|program| program.canonicalize().ok())?;
            program.ancestors().nth(2).map(Path::to_owned)
        };
        let named = env::var_os("KOTLIN_HOME").filter(|home| !home.is_empty()).map(PathBuf::from);
        let prefix = named.or_else(on_path)?;
        let mut homes = LAYOUTS.into_iter().filter_map(|at| prefix.join(at).canonicalize().ok());
        homes.find(|home| home.join(COMPILER).is_file()).map(|home| Self { home })
    }

    pub fn compiler(&self) -> PathBuf {
        self.home.join(COMPILER)
    }

    /// Libraries that the compiler needs. Debian has only links to them, so the compiler's manifest
    /// does not lead there.
    pub fn dependencies(&self) -> Vec<PathBuf> {
        let annotations =
            Some(self.home.join("lib/annotations-13.0.jar")).filter(|it| it.is_symlink());
        let jars = [self.home.join("lib/trove4j.jar")].into_iter().chain(annotations);
        jars.filter_map(|jar| jar.canonicalize().ok()).collect()
    }

    /// What compiled code needs on its class path.
    pub fn library(&self) -> PathBuf {
        self.home.join(LIBRARY)
    }
}
