//! The folder that holds a cell's own files where nothing can be mounted.
//!
//! A keeper and a supervisor each hold a shared lock on it, and whoever lets go last removes it.
//! If both are killed, the next keeper removes it.

use std::fs::{DirBuilder, File, Metadata};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, chown, symlink};
use std::path::{Path, PathBuf};

use rustix::fs::{self, AtFlags, Mode, OFlags};
use rustix::io::Errno;
use rustix::process::geteuid;
use rustix::rand::{GetRandomFlags, getrandom};

use crate::view::Area;
use crate::{Error, Step};

pub struct CellFolder {
    pub path: PathBuf,
    lock: File,
}

/// The names in a cell folder, besides those of the [`Area`]s.
pub const CODE: &str = "code";
/// The broker shows these in place of the view's folders and links that exist on no file system.
pub const EMPTY_FOLDER: &str = "empty";
pub const ANY_LINK: &str = "link";

const FOLDER: OFlags = OFlags::DIRECTORY.union(OFlags::NOFOLLOW).union(OFlags::CLOEXEC);

/// Where this user's cell folders are. It does not depend on the environment, so every job can hide it.
pub fn parent() -> PathBuf {
    let tmp = Path::new("/tmp").canonicalize().unwrap_or_else(|_| "/tmp".into());
    tmp.join(format!("skep-cells-{}", geteuid().as_raw()))
}

/// Makes the [`parent`]. A cell with a user id of its own must be able to pass through it.
pub fn make_parent() -> Result<PathBuf, Error> {
    let parent = parent();
    let folder = DirBuilder::new().recursive(true).mode(0o711).create(&parent);
    let status = folder.and_then(|()| parent.symlink_metadata());
    let status = status.step_on("make the folder for cells,", parent.display())?;
    if !is_ours_alone(&status) {
        return Err(Error::Refused(format!("{parent:?} is not this user's alone\nremove it")));
    }
    if status.mode() & 0o011 != 0o011 {
        fs::chmod(&parent, Mode::from(0o711)).step_on("open a way through", parent.display())?;
    }
    Ok(parent)
}

/// Removes the cell folders that nobody holds.
pub fn sweep() {
    sweep_in(&parent());
}

fn sweep_in(parent: &Path) {
    // Anyone can make a folder of this name, and choose what is in it.
    if !parent.symlink_metadata().is_ok_and(|status| is_ours_alone(&status)) {
        return;
    }
    // A cell folder is made, and then locked, under a shared lock on the parent.
    let Ok(_alone) = File::open(parent).and_then(|all| all.lock().map(|()| all)) else { return };
    for entry in parent.read_dir().into_iter().flatten().flatten() {
        drop(CellFolder::join(entry.path()));
    }
}

fn is_ours_alone(status: &Metadata) -> bool {
    status.is_dir() && status.uid() == geteuid().as_raw() && status.mode() & 0o066 == 0
}

impl CellFolder {
    /// `owner` is the cell's user id, if it has its own.
    pub fn create(owner: Option<u32>) -> Result<Self, Error> {
        let parent = make_parent()?;
        let made = (|| {
            let all = File::open(&parent)?;
            all.lock_shared()?;
            let mut name = [0; 8];
            getrandom(&mut name, GetRandomFlags::empty())?;
            let path = parent.join(format!("{:016x}", u64::from_ne_bytes(name)));
            DirBuilder::new().mode(0o711).create(&path)?;
            let own = Self::join(path)?;
            for name in Area::ALL.map(Area::name).into_iter().chain([CODE]) {
                DirBuilder::new().mode(0o700).create(own.path.join(name))?;
                chown(own.path.join(name), owner, owner)?;
            }
            DirBuilder::new().mode(0o555).create(own.path.join(EMPTY_FOLDER))?;
            symlink(".", own.path.join(ANY_LINK)).map(|()| own)
        })();
        made.step_on("make a cell's folder in", parent.display())
    }

    pub fn join(path: PathBuf) -> io::Result<Self> {
        let lock = File::from(fs::open(&path, FOLDER, Mode::empty())?);
        lock.lock_shared().map(|()| Self { path, lock })
    }

    pub fn open(&self, name: &str) -> io::Result<OwnedFd> {
        Ok(File::open(self.path.join(name))?.into())
    }

    /// A guest can nest folders deeper than any recursion, so each is moved to the top in turn.
    /// No process of the cell is left, so nothing changes meanwhile.
    fn empty(&self) -> io::Result<()> {
        let (top, mut moved) = (&self.lock, 0u64);
        let mut pending = vec![PathBuf::from(".")];
        while let Some(name) = pending.pop() {
            let folder = fs::openat(top, &name, FOLDER, Mode::empty())?;
            let entries: Vec<_> = fs::Dir::read_from(&folder)?.collect::<Result<_, _>>()?;
            for entry in entries.iter().map(|entry| entry.file_name()) {
                if entry == c"."
                    || entry == c".."
                    || fs::unlinkat(&folder, entry, AtFlags::empty()) != Err(Errno::ISDIR)
                    || fs::unlinkat(&folder, entry, AtFlags::REMOVEDIR).is_ok()
                {
                    continue;
                }
                fs::chmodat(&folder, entry, Mode::RWXU, AtFlags::empty())?;
                // A process that was killed while removing this folder may have left such names.
                while fs::statat(top, moved.to_string(), AtFlags::empty()).is_ok() {
                    moved += 1;
                }
                fs::renameat(&folder, entry, top, moved.to_string())?;
                pending.push(moved.to_string().into());
            }
            if name != Path::new(".") {
                fs::unlinkat(top, name, AtFlags::REMOVEDIR)?;
            }
        }
        std::fs::remove_dir(&self.path)
    }
}

impl Drop for CellFolder {
    fn drop(&mut self) {
        if self.lock.unlock().is_ok() && self.lock.try_lock().is_ok() {
            // If this fails, the next keeper tries again.
            let _ = self.empty();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sweep_follows_no_link_and_leaves_a_folder_that_others_could_have_filled() {
        let top = tempfile::tempdir().unwrap();
        let at = |name| top.path().join(name);
        for folder in ["cells/left/work", "precious/data"] {
            std::fs::create_dir_all(at(folder)).unwrap();
        }
        symlink(at("precious"), at("cells/link")).unwrap();
        symlink(at("cells"), at("alias")).unwrap();
        for (parent, mode, stays) in
            [("cells", 0o777, true), ("alias", 0o711, true), ("cells", 0o711, false)]
        {
            fs::chmod(at("cells"), Mode::from(mode)).unwrap();
            sweep_in(&at(parent));
            assert_eq!((at("cells/left").exists(), at("precious/data").exists()), (stays, true));
        }
    }

    #[test]
    fn the_last_holder_removes_a_cell_folder_however_deep_and_locked_its_folders() {
        let own = CellFolder::create(None).unwrap();
        let (path, other) = (own.path.clone(), CellFolder::join(own.path.clone()).unwrap());
        let mut folder = own.open(Area::Work.name()).unwrap();
        for _ in 0..5000 {
            fs::mkdirat(&folder, "a", Mode::RWXU).unwrap();
            fs::symlinkat("/", &folder, "root").unwrap();
            let inner = fs::openat(&folder, "a", OFlags::CLOEXEC, Mode::empty()).unwrap();
            fs::fchmod(std::mem::replace(&mut folder, inner), Mode::empty()).unwrap();
        }
        drop(own);
        sweep();
        assert!(path.join(CODE).exists());
        drop(other);
        // Another process's sweep may be the last holder, and then has the parent locked.
        sweep();
        assert!(!path.exists());
    }
}
