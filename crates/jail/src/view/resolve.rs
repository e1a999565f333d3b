//! Follows the host's paths that are to be in a view.

use std::collections::BTreeMap;
use std::io;
use std::path::{Component, Path, PathBuf};

use rustix::fs::FileType;

use super::is_private_under_root;
use crate::{Error, Grant, Identity, Rights, Step};

/// Canonical host paths, and the links that led to them.
#[derive(Clone, Default)]
pub struct HostPaths {
    pub paths: BTreeMap<PathBuf, (Rights, Identity)>,
    pub links: BTreeMap<PathBuf, PathBuf>,
    /// Folders that a path entered and left again by `..`.
    pub passed: Vec<PathBuf>,
}

/// The cell has its own of these, whatever is granted.
const RESERVED: [&str; 3] = ["/proc", "/dev", "/skep"];
/// The kernel's own bound on links in one path.
const MAX_LINKS: usize = 40;

impl HostPaths {
    /// The rights of all paths at or above `path`, if there are any.
    pub fn above(&self, path: &Path) -> Option<Rights> {
        path.ancestors().filter_map(|path| Some(self.paths.get(path)?.0)).reduce(|a, b| a | b)
    }

    pub fn add_present<'p>(&mut self, paths: impl IntoIterator<Item = &'p Path>, rights: Rights) {
        for path in paths {
            if let Ok((path, identity)) = self.resolve(path) {
                self.insert(path, rights, identity);
            }
        }
    }

    pub fn add_grant(&mut self, grant: &Grant) -> Result<PathBuf, Error> {
        let (path, identity) = self.resolve(&grant.path).step_on("find", grant.path.display())?;
        if Some(identity) != grant.identity {
            return Err(Error::Changed(grant.path.display().to_string()));
        }
        if is_reserved(&path) {
            let why = "a cell has its own /proc, /dev and /skep";
            return Err(Error::Refused(format!("cannot grant {:?}: {why}", grant.path)));
        }
        if path.parent().is_some() {
            self.insert(path.clone(), grant.rights, identity);
            return Ok(path);
        }
        // The root must hold the cell's own folders too, so its entries are granted one by one.
        for entry in std::fs::read_dir(&path).step("list the root")?.flatten() {
            match entry.file_type().step("list the root")? {
                _ if is_reserved(&entry.path()) || entry.file_name() == "sys" => {}
                kind if kind.is_symlink() => drop(self.resolve(&entry.path())),
                // A grant of its own would lend the guest its owner's rights.
                _ if !grant.rights.write && is_private_under_root(&entry.path()) => {}
                _ => self.add_present([entry.path().as_path()], grant.rights),
            }
        }
        Ok(path)
    }

    pub fn insert(&mut self, path: PathBuf, rights: Rights, identity: Identity) {
        let (all, _) = self.paths.entry(path).or_insert((rights, identity));
        *all = *all | rights;
    }

    /// Follows `path` to a file or folder, and remembers the links on the way.
    pub fn resolve(&mut self, path: &Path) -> io::Result<(PathBuf, Identity)> {
        let (mut done, mut rest) = (PathBuf::new(), path.to_owned());
        let mut links = Vec::new();
        while let Some(component) = rest.components().next() {
            let mut after: PathBuf = rest.components().skip(1).collect();
            match component {
                Component::ParentDir => {
                    self.passed.push(done.clone());
                    done.pop();
                }
                Component::CurDir => {}
                _ => done.push(component),
            }
            if let Ok(target) = done.read_link() {
                if links.len() == MAX_LINKS {
                    return Err(rustix::io::Errno::LOOP.into());
                }
                after = target.join(after);
                links.push((done.clone(), target));
                done.pop();
            }
            rest = after;
        }
        let status = rustix::fs::lstat(&done)?;
        let kind = FileType::from_raw_mode(status.st_mode);
        if !matches!(kind, FileType::RegularFile | FileType::Directory) {
            return Err(io::ErrorKind::InvalidInput.into());
        }
        self.links.extend(links.into_iter().filter(|(link, _)| !is_reserved(link)));
        Ok((done, Identity::of(&status)))
    }
}

/// Whether the cell has its own of this path, so that it cannot be granted.
pub fn is_reserved(path: &Path) -> bool {
    // Folders in /dev/shm are ordinary ones, which people use for speed.
    RESERVED.iter().any(|reserved| path.starts_with(reserved))
        && !path.parent().is_some_and(|parent| parent.starts_with("/dev/shm"))
}
