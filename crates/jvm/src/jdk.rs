//! Finds a JDK, and the files outside it that it needs.

use std::env;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use skep_jail::Error;
use skep_jail::view::{Base, loader};

use crate::configuration;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Jdk {
    /// Canonical.
    pub home: PathBuf,
    /// The feature release, such as 21.
    pub version: u16,
}

const OLDEST: u16 = 17;
const LIBJVM: &str = "lib/server/libjvm.so";
/// Libraries for a screen, sound or a smart card, which a cell does not have.
const UNUSED: [&str; 6] =
    ["libawt_xawt", "libjawt", "libsplashscreen", "libjsound", "libatk", "libj2pcsc"];
const DRAWING: [&str; 4] = ["libfontmanager", "libfreetype", "liblcms", "libjavajpeg"];
const FONTS: [&str; 4] = ["etc/fonts", "share/fonts", "share/fontconfig", "var/cache/fontconfig"];
/// What HotSpot reads in order to use huge pages.
const HUGE_PAGES: [&str; 2] = [
    "/sys/kernel/mm/transparent_hugepage/enabled",
    "/sys/kernel/mm/transparent_hugepage/hpage_pmd_size",
];

impl Jdk {
    /// The JDK at `home`; else at `JAVA_HOME`; else the one whose `java` is on `PATH`.
    pub fn find(home: Option<&Path>) -> Result<Self, Error> {
        let from_variable =
            || env::var_os("JAVA_HOME").filter(|home| !home.is_empty()).map(PathBuf::from);
        let on_path = || {
            let path = env::var_os("PATH")?;
            env::split_paths(&path).map(|folder| folder.join("java")).find(|java| java.is_file())
        };
        let Some(named) = home.map(Path::to_owned).or_else(from_variable).or_else(on_path) else {
            return Err(Error::Refused(format!(
                "found no JDK\ninstall one, {OLDEST} or later, or name it with --java HOME"
            )));
        };
        let refuse = |why: &str| Error::Refused(format!("cannot use the JDK at {named:?}: {why}"));
        // A prefix such as /usr or a conda environment has a link to the real `java`.
        let java = if named.is_dir() { named.join("bin/java") } else { named.clone() };
        let java = java.canonicalize().map_err(|_| refuse("it has no bin/java"))?;
        let home = java.ancestors().nth(2).unwrap_or(&java).to_owned();
        let release = std::fs::read_to_string(home.join("release"))
            .map_err(|_| refuse("it has no `release` file"))?;
        match version_in(&release) {
            Some(version @ OLDEST..) if home.join(LIBJVM).exists() => Ok(Self { home, version }),
            Some(OLDEST..) => Err(refuse("it has no HotSpot JVM")),
            _ => Err(refuse(&format!("skep needs version {OLDEST} or later"))),
        }
    }

    pub(crate) fn libjvm(&self) -> PathBuf {
        self.home.join(LIBJVM)
    }

    /// The files whose change means that this is no longer the same JDK.
    pub fn landmarks(&self) -> [PathBuf; 3] {
        [LIBJVM, "lib/modules", "conf/security/java.security"].map(|file| self.home.join(file))
    }

    pub fn has_compiler(&self) -> bool {
        self.home.join("bin/javac").exists()
    }

    /// What a cell needs for this JDK to work. Of the system's libraries that is only those that
    /// the JDK links, so that a guest can load no other. Fonts come only if it `draws`.
    pub fn base(&self, draws: bool) -> Base {
        let lib = self.home.join("lib");
        let unused = || UNUSED.iter().chain(DRAWING.iter().filter(|_| !draws));
        let is_used = |path: &PathBuf| !unused().any(|name| path.to_string_lossy().contains(name));
        let fontconfig =
            loader::find(&lib.join("libfontmanager.so"), "libfontconfig.so.1").filter(|_| draws);
        let own = loader::shared_objects(&lib).filter(is_used).chain([self.libjvm()]);
        let mut load = Vec::from_iter(loader::libraries(own.chain(fontconfig.clone())));
        load.extend(fontconfig.clone());
        load.push(self.home.clone());

        let mut read = configuration::outside(&self.home);
        let protected = read.iter().chain([&self.home]).cloned().collect();
        // A JDK that brings its own fontconfig has its fonts beside that.
        let beside = fontconfig
            .as_deref()
            .and_then(|library| library.parent()?.join("..").canonicalize().ok());
        let prefixes =
            ["/".into(), "/usr".into(), "/usr/local".into()].into_iter().chain(beside.clone());
        read.extend(
            prefixes
                .filter(|_| draws)
                .flat_map(|prefix: PathBuf| FONTS.map(|folder| prefix.join(folder))),
        );
        read.extend(beside.map(|prefix| prefix.join("fonts")));
        Base { read, load, copy: HUGE_PAGES.map(PathBuf::from).into(), protected }
    }
}

fn version_in(release: &str) -> Option<u16> {
    let version = release.lines().find_map(|line| line.strip_prefix("JAVA_VERSION=\""))?;
    version.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_feature_release_is_read_from_any_version_string() {
        for (text, version) in [("17.0.15", 17), ("25", 25), ("26-ea", 26), ("1.8.0_392", 1)] {
            assert_eq!(
                version_in(&format!("JAVA_VERSION_DATE=\"2025\"\nJAVA_VERSION=\"{text}\"\n")),
                Some(version)
            );
        }
    }
}
