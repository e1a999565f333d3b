//! The runtime folder, in which this user's keepers listen.

use std::fs;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use rustix::process::geteuid;
use skep_jail::{Error, Step, cell_folder};

pub fn choose() -> PathBuf {
    let named = std::env::var_os("SKEP_RUNTIME_DIR").filter(|folder| !folder.is_empty());
    let is_usable = |folder: &PathBuf| {
        let parent = folder.parent().and_then(|parent| parent.metadata().ok());
        parent.is_some_and(|parent| parent.uid() == geteuid().as_raw())
    };
    let [session, system, fallback] = defaults();
    let default = || [session, system].into_iter().find(is_usable).unwrap_or(fallback);
    named.and_then(|folder| std::path::absolute(folder).ok()).unwrap_or_else(default)
}

/// Where this user's keepers may listen or keep files, unless `SKEP_RUNTIME_DIR` is set.
pub fn all_defaults() -> impl Iterator<Item = PathBuf> {
    let of_login = PathBuf::from(format!("/run/user/{}/skep", geteuid().as_raw()));
    defaults().into_iter().chain([of_login, cell_folder::parent()])
}

/// Makes the folder, so that only its owner can reach a socket in it.
pub fn make(folder: &Path) -> Result<(), Error> {
    let made = fs::DirBuilder::new().recursive(true).mode(0o700).create(folder);
    made.step_on("make", folder.display())?;
    let status = fs::symlink_metadata(folder).step_on("look at", folder.display())?;
    if status.uid() != geteuid().as_raw() || !status.is_dir() {
        let remedy = "name another with SKEP_RUNTIME_DIR";
        return Err(Error::Refused(format!("{folder:?} is not a folder of this user's\n{remedy}")));
    }
    if status.mode() & 0o077 != 0 {
        rustix::fs::chmod(folder, rustix::fs::Mode::RWXU)
            .step_on("make private", folder.display())?;
    }
    Ok(())
}

fn defaults() -> [PathBuf; 3] {
    let session =
        std::env::var_os("XDG_RUNTIME_DIR").map(PathBuf::from).filter(|path| path.is_absolute());
    let system = PathBuf::from("/run/skep");
    [
        session.map_or(system.clone(), |session| session.join("skep")),
        system,
        format!("/tmp/skep-{}", geteuid().as_raw()).into(),
    ]
}
