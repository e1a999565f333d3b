//! A cell's root, beneath which the gate finds every path. Nothing here follows a link.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::fs::{self, FileType, Mode, OFlags, ResolveFlags};
use rustix::io::Errno;
use skep_jail::files::path_of;
use skep_jail::view::{Node, View, lends_owner};
use skep_jail::{Error, Step, cell_folder, sys};

use crate::copies::sealed;

pub enum Root {
    /// The root of the cell's mounts.
    Mounted(OwnedFd),
    Unmounted(Box<VirtualRoot>),
}

/// Does for a cell without mounts what they would: it leads each path to the node that covers it.
pub struct VirtualRoot {
    view: Arc<View>,
    home: OwnedFd,
    /// Each real node, and under root the user and group whose rights the guest has there.
    real: HashMap<PathBuf, (OwnedFd, Option<(u32, u32)>)>,
}

impl Root {
    /// `folder` is the root of the mounts, or else the cell's home.
    pub fn new(folder: OwnedFd, view: &Arc<View>, id: Option<u32>) -> Result<Self, Error> {
        if view.home.is_none() {
            return Ok(Self::Mounted(folder));
        }
        let mut real = HashMap::new();
        for found in view.real_nodes() {
            let (path, node, held) = found?;
            let mut ids = id.map(|id| (id, id));
            if let (Some(ids), Node::Host { rights, granted, .. }) = (&mut ids, node) {
                let status = fs::fstat(&held).step("look at a grant")?;
                if lends_owner(&status, rights.write && *granted) {
                    *ids = (status.st_uid, status.st_gid);
                }
            }
            real.insert(path.into(), (held, ids));
        }
        for (path, node) in &view.nodes {
            if let Node::File(content) = node {
                real.insert(path.clone(), (sealed(&content.bytes(id)).step("copy a file")?, None));
            }
        }
        Ok(Self::Unmounted(Box::new(VirtualRoot { view: view.clone(), home: folder, real })))
    }

    /// Opens an absolute path, and fails if there is any link on the way.
    ///
    /// Under root and without mounts, this thread is left with the rights that the guest has there.
    pub fn open(&self, path: &Path, flags: OFlags, mode: Mode) -> Result<OwnedFd, Errno> {
        match self {
            Self::Mounted(root) => beneath(root, path, flags, mode),
            Self::Unmounted(root) => root.open(path, flags, mode),
        }
    }

    /// Takes hold of what is at `path` without opening it. A final link that is to be followed fails.
    pub fn look(&self, path: &Path, follow: bool) -> Result<OwnedFd, Errno> {
        let flags = if follow { OFlags::PATH } else { OFlags::PATH | OFlags::NOFOLLOW };
        self.open(path, flags, Mode::empty())
    }

    /// The text of the link at `path`.
    pub fn read_link(&self, path: &Path) -> Result<PathBuf, Errno> {
        if let Self::Unmounted(root) = self
            && let Some(Node::Link(target)) = root.view.nodes.get(path)
        {
            return Ok(target.clone());
        }
        let text = fs::readlinkat(self.look(path, false)?, "", Vec::new())?;
        Ok(OsStr::from_bytes(text.as_bytes()).into())
    }
}

impl VirtualRoot {
    fn open(&self, path: &Path, mut flags: OFlags, mode: Mode) -> Result<OwnedFd, Errno> {
        if path.as_os_str().as_bytes().ends_with(b"/") {
            if flags.contains(OFlags::CREATE) {
                return Err(Errno::ISDIR);
            }
            flags |= OFlags::DIRECTORY;
        }
        let placeholder = |name: &str| match flags.contains(OFlags::PATH) {
            true => beneath(&self.home, name.as_ref(), flags, mode),
            false => Err(Errno::ACCESS),
        };
        let covering = match self.view.covering(path) {
            Some((at, Node::Pinned)) => self.view.covering(at.parent().unwrap_or(at)),
            other => other,
        };
        let is_on_the_way = || self.view.beneath(path).next().is_some();
        match covering {
            Some((at, Node::Link(_))) if at == path => placeholder(cell_folder::ANY_LINK),
            Some((_, Node::Link(_))) => Err(Errno::LOOP),
            Some((at, Node::File(_))) if at != path || flags.contains(OFlags::DIRECTORY) => {
                Err(Errno::NOTDIR)
            }
            Some((at, Node::File(_))) => reopen(&self.real[at].0, flags),
            Some((at, Node::Blank { is_directory: false })) if at == path => empty_file(flags),
            Some((at, Node::Listing(names))) if at != path && !is_on_the_way() => {
                match names.iter().find(|(name, _)| at.join(name) == path) {
                    Some((_, true)) => placeholder(cell_folder::EMPTY_FOLDER),
                    Some((_, false)) => empty_file(flags),
                    None => Err(Errno::NOENT),
                }
            }
            Some((at, Node::Listing(_))) if at != path => placeholder(cell_folder::EMPTY_FOLDER),
            Some((at, _)) if self.real.contains_key(at) => {
                let (held, ids) = &self.real[at];
                ids.iter().for_each(|&(user, group)| sys::use_files_as(user, group));
                match path.strip_prefix(at).unwrap_or(path) {
                    inside if inside == Path::new("") => reopen(held, flags),
                    inside => beneath(held, inside, flags, mode),
                }
            }
            _ if is_on_the_way() => placeholder(cell_folder::EMPTY_FOLDER),
            _ => Err(Errno::NOENT),
        }
    }
}

/// Opens the very file that `held` is a handle on.
pub fn reopen(held: &OwnedFd, flags: OFlags) -> Result<OwnedFd, Errno> {
    let is_link = FileType::from_raw_mode(fs::fstat(held)?.st_mode) == FileType::Symlink;
    if is_link {
        return Err(Errno::LOOP);
    }
    let flags = flags & !(OFlags::NOFOLLOW | OFlags::CREATE) | OFlags::CLOEXEC;
    fs::open(path_of(held), flags, Mode::empty())
}

fn empty_file(flags: OFlags) -> Result<OwnedFd, Errno> {
    match flags {
        _ if flags.contains(OFlags::DIRECTORY) => Err(Errno::NOTDIR),
        _ if flags.contains(OFlags::PATH) => sealed(&[]),
        _ => Err(Errno::ACCESS),
    }
}

fn beneath(folder: impl AsFd, path: &Path, flags: OFlags, mode: Mode) -> Result<OwnedFd, Errno> {
    let resolve = ResolveFlags::IN_ROOT | ResolveFlags::NO_SYMLINKS;
    fs::openat2(folder, path, flags | OFlags::CLOEXEC, mode, resolve)
}
