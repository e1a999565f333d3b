//! Mounts a view, and makes it the root of this process's mount namespace.
//!
//! Every step goes through a descriptor and follows no link, because another cell may be
//! rearranging a granted folder meanwhile.

use std::cell::RefCell;
use std::ffi::OsString;
use std::io::{self, Write};
use std::ops::Bound::{Excluded, Unbounded};
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use libc::{MOUNT_ATTR_NODEV, MOUNT_ATTR_NOEXEC, MOUNT_ATTR_NOSUID, MOUNT_ATTR_RDONLY};
use rustix::fs::{self, AtFlags, CWD, Gid, Mode, OFlags, Uid};
use rustix::mount::{self, FsMountFlags, FsOpenFlags, MountAttrFlags, MountPropagationFlags};
use rustix::mount::{MoveMountFlags, OpenTreeFlags, UnmountFlags};

use super::{Area, Content, Node, View, id_map};
use crate::files::{make_folders, open_path};
use crate::sys::set_mount_attributes;
use crate::walls::Wall;
use crate::{Error, Identity, Need, Rights, Step};

/// Handles for the keeper and the supervisor. Through `code` they can write what the guest only reads.
pub struct Handles {
    pub code: OwnedFd,
    pub work: OwnedFd,
    pub proc: OwnedFd,
    /// The root, as the guest has it.
    pub root: OwnedFd,
}

/// Whom the view is mounted for.
#[derive(Clone, Copy)]
pub enum Owner {
    /// A cell, with its own user id if it has one.
    Cell(Option<u32>),
    /// A template, which has no pid namespace and so borrows the host's `/proc`.
    Template,
}

const SEALED: u64 = MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV | MOUNT_ATTR_NOEXEC;
/// Each costs the kernel a buffer, and all cells share the host's `kernel.pty.max`.
const MOST_TERMINALS: &str = "16";
/// A file costs the kernel memory even when it is empty, so each counts as a block of `--disk`.
pub const BYTES_PER_FILE: u64 = 4096;

/// Builds `view` and enters it. `each` sees every node but the links, with its descriptor.
pub fn enter(
    view: &View,
    disk: u64,
    occupant: Owner,
    mut each: impl FnMut(&Node, &OwnedFd) -> Result<(), Error>,
) -> Result<Handles, Error> {
    let private = MountPropagationFlags::PRIVATE | MountPropagationFlags::REC;
    mount::mount_change("/", private)
        .step_needing(Need::Namespaces, "keep mounts inside the mount namespace")?;
    let mut builder = Builder::new(view, disk, occupant)?;
    for (path, node) in &view.nodes {
        if let Some(mount) = builder.add(path, node)? {
            each(node, &mount)?;
            if matches!(node, Node::Blank { .. } | Node::Listing(_)) {
                builder.to_seal.push(mount);
            }
        }
    }
    builder.finish()
}

struct Builder<'v> {
    view: &'v View,
    id: Option<u32>,
    /// A file system outside the view. It holds the root, the code and the blanks.
    stage: OwnedFd,
    /// The file system of all private directories, whose size is the disk limit.
    scratch: OwnedFd,
    root: OwnedFd,
    proc: OwnedFd,
    /// The folder of the last node, since the next is often beside it.
    last_parent: RefCell<Option<(PathBuf, Rc<OwnedFd>)>>,
    /// Mounts that become read-only once the mount points in them are made.
    to_seal: Vec<OwnedFd>,
}

impl<'v> Builder<'v> {
    fn new(view: &'v View, disk: u64, occupant: Owner) -> Result<Self, Error> {
        let stage = file_system("tmpfs", &[("mode", "0755")])
            .step_needing(Need::Namespaces, "mount in the mount namespace")?;
        let host_proc = || open_path(CWD, "/proc".as_ref());
        let (id, proc) = match occupant {
            // Only the cell's processes, and none of the files that describe the host.
            Owner::Cell(id) => {
                (id, file_system("proc", &[("subset", "pid"), ("hidepid", "ptraceable")]))
            }
            Owner::Template => (None, host_proc().and_then(copy_of)),
        };
        // The stage must be attached somewhere. /proc always exists, and is not needed again.
        host_proc().and_then(|proc| attach(&stage, proc)).step("mount the stage")?;
        for folder in ["root", "code", "scratch"] {
            fs::mkdirat(&stage, folder, Mode::from(0o755)).step("make a folder on the stage")?;
        }
        let on_stage = |name: &str| open_path(&stage, name.as_ref()).step("open the stage");
        let root = copy_of(on_stage("root")?).step("bind the root")?;
        attach(&root, on_stage("root")?).step("bind the root")?;

        // A size of 0 would mean no limit.
        let files = disk / BYTES_PER_FILE + view.nodes.len() as u64;
        let options = [("size", &*disk.max(1).to_string()), ("nr_inodes", &*files.to_string())];
        let scratch = file_system("tmpfs", &options).step("mount the private directories")?;
        attach(&scratch, on_stage("scratch")?).step("mount the private directories")?;
        for name in Area::ALL.map(Area::name) {
            fs::mkdirat(&scratch, name, Mode::from(0o755)).step("make a private directory")?;
            if let Some(id) = id {
                let (uid, gid) = (Uid::from_raw(id), Gid::from_raw(id));
                fs::chownat(&scratch, name, Some(uid), Some(gid), AtFlags::empty())
                    .step("give a private directory to the cell")?;
            }
        }
        Ok(Self {
            view,
            id,
            stage,
            scratch,
            root,
            proc: proc.step_needing(Need::WholeProc, "mount /proc")?,
            last_parent: RefCell::default(),
            to_seal: Vec::new(),
        })
    }

    fn add(&self, path: &Path, node: &Node) -> Result<Option<OwnedFd>, Error> {
        let inside = path.strip_prefix("/").unwrap_or(path);
        let bind = |from: &OwnedFd, name: &str, attributes| {
            let mount = copy_of(open_path(from, name.as_ref())?)?;
            set_mount_attributes(&mount, attributes, false, None).map(|()| mount)
        };
        let above = path.parent().and_then(|parent| self.view.covering(parent));
        let (mount, is_directory) = match node {
            Node::Host { rights, identity, granted, .. } => {
                (Ok(self.host(path, *rights, *identity, *granted)?), identity.is_directory)
            }
            Node::Device | Node::Pinned => {
                let mount = open_path(CWD, path).and_then(copy_of).and_then(|mount| {
                    set_mount_attributes(&mount, SEALED & !MOUNT_ATTR_NODEV, false, None)?;
                    Ok(mount)
                });
                (mount, false)
            }
            Node::Private { area, rights } => {
                (bind(&self.scratch, area.name(), attributes(*rights)), true)
            }
            Node::Blank { is_directory } => {
                let name = format!("blank{}", self.to_seal.len());
                let made = make(&self.stage, name.as_ref(), *is_directory);
                (made.and_then(|()| bind(&self.stage, &name, MOUNT_ATTR_NODEV)), *is_directory)
            }
            Node::Listing(names) => {
                let name = format!("blank{}", self.to_seal.len());
                (
                    self.list(path, names, &name)
                        .and_then(|()| bind(&self.stage, &name, MOUNT_ATTR_NODEV)),
                    true,
                )
            }
            Node::Code => (bind(&self.stage, "code", SEALED), true),
            Node::Proc => (self.proc.try_clone(), true),
            Node::Terminals => {
                (file_system("devpts", &[("ptmxmode", "0666"), ("max", MOST_TERMINALS)]), true)
            }
            Node::Link(target) => {
                let made =
                    self.parent(inside).and_then(|(at, name)| Ok(fs::symlinkat(target, at, name)?));
                return made.map(|()| None).step_on("make the link", path.display());
            }
            // The root becomes read-only as a whole, so a file that lies on it needs no mount.
            Node::File(content) if above.is_none() => {
                let made =
                    self.parent(inside).and_then(|(at, name)| self.write(&at, name, content));
                return made.map(Some).step_on("write", path.display());
            }
            Node::File(content) => {
                // As a mount it is read-only even in a private directory, and can cover a file of the host's.
                let name = format!(
                    "file{}",
                    self.view.nodes.range::<Path, _>((Unbounded, Excluded(path))).count()
                );
                let written = self.write(&self.stage, name.as_ref(), content);
                (written.and_then(|_| bind(&self.stage, &name, SEALED)), false)
            }
        };
        let attached = mount.and_then(|mount| {
            let target = if let Some((_, Node::Host { .. })) = above {
                open_path(&self.root, inside)?
            } else {
                let (at, name) = self.parent(inside)?;
                make(&at, name, is_directory).and_then(|()| open_path(&at, name))?
            };
            attach(&mount, target).map(|()| Some(mount))
        });
        attached.step_on("mount", path.display())
    }

    fn host(
        &self,
        path: &Path,
        rights: Rights,
        identity: Identity,
        granted: bool,
    ) -> Result<OwnedFd, Error> {
        let changed = || Error::Changed(path.display().to_string());
        let source = open_path(CWD, path).map_err(|_| changed())?;
        let status = fs::fstat(&source).step("look at a grant")?;
        if Identity::of(&status) != identity {
            return Err(changed());
        }
        let mount = copy_of(source).step_on("bind", path.display())?;
        set_mount_attributes(&mount, attributes(rights), true, None)
            .step_on("restrict", path.display())?;
        let Some(id) = self.id.filter(|_| id_map::lends_owner(&status, rights.write && granted))
        else {
            return Ok(mount);
        };
        let namespace = id_map::namespace(&status, id, &self.proc).step("make an id map")?;
        let map = |recursive| set_mount_attributes(&mount, 0, recursive, Some(namespace.as_fd()));
        match map(true).or_else(|_| map(false)) {
            // Without the map the guest counts as "other", which is enough to read this.
            Err(_) if !rights.write && status.st_mode & 0o004 != 0 => Ok(mount),
            Err(error) => Err(Error::Refused(format!(
                "cannot grant {path:?} as root: its file system has no id-mapped mounts ({error})\n\
                 run skep as the owner of that path, or use --copy-in and --copy-out"
            ))),
            Ok(()) => Ok(mount),
        }
    }

    /// Makes the folder for a listing on the stage. A name that leads to a node is left to that node.
    fn list(&self, path: &Path, names: &[(OsString, bool)], on_stage: &str) -> io::Result<()> {
        let folder = make_folders(&self.stage, on_stage.as_ref(), None)?;
        for (name, is_directory) in names {
            if self.view.beneath(&path.join(name)).next().is_none() {
                make(&folder, name.as_ref(), *is_directory)?;
            }
        }
        Ok(())
    }

    fn write(&self, at: &OwnedFd, name: &Path, content: &Content) -> io::Result<OwnedFd> {
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        let mut file = std::fs::File::from(fs::openat(at, name, flags, Mode::from(0o444))?);
        file.write_all(&content.bytes(self.id)).map(|()| file.into())
    }

    /// Makes the folders above `inside`, and returns the last with the name that is left.
    fn parent<'p>(&self, inside: &'p Path) -> io::Result<(Rc<OwnedFd>, &'p Path)> {
        let name = inside.file_name().ok_or(io::ErrorKind::InvalidInput)?;
        let path = inside.parent().unwrap_or(inside);
        let folder = match self.last_parent.take() {
            Some((last, folder)) if last.as_os_str() == path.as_os_str() => folder,
            _ => Rc::new(make_folders(&self.root, path, None)?),
        };
        self.last_parent.replace(Some((path.into(), folder.clone())));
        Ok((folder, name.as_ref()))
    }

    fn finish(self) -> Result<Handles, Error> {
        if !Wall::Namespaces.is_up() {
            let host = open_path(CWD, "/".as_ref()).and_then(copy_of).step("show the host")?;
            let target =
                make_folders(&self.root, "skep/host".as_ref(), None).step("show the host")?;
            attach(&host, target).step("show the host")?;
        }
        for mount in self.to_seal.iter().chain([&self.root]) {
            set_mount_attributes(mount, SEALED, false, None).step("make the root read-only")?;
        }
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
        let open = |at: &OwnedFd, name| {
            fs::openat(at, name, flags, Mode::empty()).step("open the cell's files")
        };
        let handles = Handles {
            code: open(&self.stage, "code")?,
            work: open(&self.scratch, "work")?,
            proc: open(&self.proc, ".")?,
            root: open(&self.root, ".")?,
        };
        rustix::process::fchdir(&self.root).step("enter the new root")?;
        rustix::process::pivot_root(".", ".").step("switch to the new root")?;
        // The old root now lies on the new one.
        mount::unmount(".", UnmountFlags::DETACH).step("drop the host's mounts")?;
        rustix::process::chdir(&self.view.start).step_on("enter", self.view.start.display())?;
        Ok(handles)
    }
}

fn attributes(rights: Rights) -> u64 {
    let lifted = |right, attribute| if right { attribute } else { 0 };
    SEALED & !lifted(rights.write, MOUNT_ATTR_RDONLY) & !lifted(rights.load, MOUNT_ATTR_NOEXEC)
}

fn file_system(kind: &str, options: &[(&str, &str)]) -> io::Result<OwnedFd> {
    let context = mount::fsopen(kind, FsOpenFlags::FSOPEN_CLOEXEC)?;
    for (key, value) in options {
        mount::fsconfig_set_string(&context, *key, *value)?;
    }
    mount::fsconfig_create(&context)?;
    let mut attributes = MountAttrFlags::MOUNT_ATTR_NOSUID;
    attributes.set(MountAttrFlags::MOUNT_ATTR_NODEV, kind != "devpts");
    Ok(mount::fsmount(&context, FsMountFlags::FSMOUNT_CLOEXEC, attributes)?)
}

/// A detached bind mount of `source`, with the mounts beneath it.
pub fn copy_of(source: OwnedFd) -> io::Result<OwnedFd> {
    let flags = OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::OPEN_TREE_CLOEXEC;
    Ok(mount::open_tree(
        source,
        "",
        flags | OpenTreeFlags::AT_EMPTY_PATH | OpenTreeFlags::AT_RECURSIVE,
    )?)
}

fn attach(mount: &OwnedFd, target: OwnedFd) -> io::Result<()> {
    let flags = MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH | MoveMountFlags::MOVE_MOUNT_T_EMPTY_PATH;
    Ok(mount::move_mount(mount, "", target, "", flags)?)
}

fn make(at: impl AsFd, name: &Path, is_directory: bool) -> io::Result<()> {
    Ok(match is_directory {
        true => fs::mkdirat(at, name, Mode::from(0o755)),
        false => fs::mknodat(at, name, fs::FileType::RegularFile, Mode::empty(), 0),
    }?)
}
