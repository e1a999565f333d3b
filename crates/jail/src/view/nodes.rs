//! The files of a cell, as a map from paths to nodes.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::ops::Bound;
use std::path::{Path, PathBuf};

use rustix::process::{getegid, geteuid};
use serde::{Deserialize, Deserializer, Serialize};

use crate::{Identity, Isolation, Rights};

/// The guest's code, which only the supervisor can write.
pub const CODE: &str = "/skep/code";
/// The name in [`CODE`] of the file that holds a job's input, if that is at hand.
pub const INPUT_FILE: &str = "stdin";
/// The private work directory.
pub const WORK: &str = "/skep/work";
/// The private temporary directory, unless the host's is granted.
pub const TMP: &str = "/tmp";
/// The private temporary directory when the host's is granted.
pub const OWN_TMP: &str = "/skep/tmp";

/// The guest's private home, in a cell that may start programs.
pub const HOME: &str = "/skep/home";

/// Everything that exists in a cell. Paths are canonical, and a host path keeps its name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct View {
    /// In order of their components, so a folder comes before what is beneath it.
    #[serde(deserialize_with = "in_order")]
    pub nodes: BTreeMap<PathBuf, Node>,
    /// The guest's first working directory.
    pub start: PathBuf,
    /// Where the cell's own files really are, if it has no mounts.
    pub home: Option<PathBuf>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Node {
    /// A file or folder of the host. It is `granted` by the user, `needed` by the tenant, or both.
    Host {
        rights: Rights,
        identity: Identity,
        granted: bool,
        needed: bool,
    },
    /// A read-only folder with an empty, unreadable file or folder for each of these names.
    Listing(Vec<(OsString, bool)>),
    /// One of the host's harmless devices.
    Device,
    /// A link of the host, mounted on itself so that a write grant cannot replace it.
    Pinned,
    /// A writable directory that lives and dies with the cell.
    Private {
        area: Area,
        rights: Rights,
    },
    /// An empty, read-only folder or file. It hides something, or holds mount points.
    Blank {
        is_directory: bool,
    },
    Code,
    Proc,
    Link(PathBuf),
    File(Content),
    /// The cell's own pseudo-terminals.
    Terminals,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Content {
    Bytes(Vec<u8>),
    /// `/etc/passwd`. It depends on the guest's id, which a view does not.
    Users,
    /// `/etc/group`.
    Groups,
}

impl Content {
    /// `id` is the cell's own user and group id. Without one, the guest has this process's.
    pub fn bytes(&self, id: Option<u32>) -> Cow<'_, [u8]> {
        let user = id.unwrap_or_else(|| geteuid().as_raw());
        let group = id.unwrap_or_else(|| getegid().as_raw());
        let text = match self {
            Self::Bytes(bytes) => return bytes.into(),
            Self::Users => format!(
                "guest:x:{user}:{group}:guest:{HOME}:/bin/sh\n\
                 root:x:0:0:root:/:/bin/false\nnobody:x:65534:65534:nobody:/:/bin/false\n"
            ),
            Self::Groups => format!("guest:x:{group}:\nroot:x:0:\nnogroup:x:65534:\n"),
        };
        text.into_bytes().into()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Area {
    Work,
    Tmp,
    Shm,
    Home,
}

impl Area {
    pub const ALL: [Self; 4] = [Self::Work, Self::Tmp, Self::Shm, Self::Home];

    /// Its folder's name, beside the others.
    pub fn name(self) -> &'static str {
        match self {
            Self::Work => "work",
            Self::Tmp => "tmp",
            Self::Shm => "shm",
            Self::Home => "home",
        }
    }
}

impl Node {
    /// Whether a guest with a broker opens this only through it. The rest is the guest's runtime.
    pub fn is_brokered(&self) -> bool {
        match self {
            Self::Host { rights, needed, .. } => !needed || rights.write,
            other => matches!(other, Self::Private { .. } | Self::Listing(_)),
        }
    }
}

impl View {
    pub fn isolation(&self) -> Isolation {
        if self.home.is_some() { Isolation::Landlock } else { Isolation::Namespaces }
    }

    /// The node at `path`, or else the nearest above it.
    pub fn covering(&self, path: &Path) -> Option<(&Path, &Node)> {
        // The gate asks this of every open, and the node just before a path is mostly the answer.
        let (before, node) =
            self.nodes.range::<Path, _>((Bound::Unbounded, Bound::Included(path))).next_back()?;
        if path.starts_with(before) {
            return Some((before, node));
        }
        let found = path.ancestors().skip(1).find_map(|path| self.nodes.get_key_value(path));
        found.map(|(path, node)| (path.as_path(), node))
    }

    /// The nodes at and beneath `path`.
    pub fn beneath(&self, path: &Path) -> impl Iterator<Item = &Node> {
        let onwards = self.nodes.range::<Path, _>((Bound::Included(path), Bound::Unbounded));
        onwards.take_while(move |(at, _)| at.starts_with(path)).map(|(_, node)| node)
    }

    /// The names in the work directory that lead to grants, and are not the guest's files.
    pub fn mount_points_in_work(&self) -> impl Iterator<Item = &Path> {
        self.nodes.keys().filter_map(|path| {
            let in_work =
                matches!(self.nodes.get(path.parent()?)?, Node::Private { area: Area::Work, .. });
            in_work.then_some(Path::new(path.file_name()?))
        })
    }

    /// The granted host folders, beneath which there may be anything.
    pub fn granted_folders(&self) -> impl Iterator<Item = (&Path, Rights)> {
        self.nodes.iter().filter_map(|(path, node)| match node {
            Node::Host { rights, identity, granted: true, .. } if identity.is_directory => {
                Some((path.as_path(), *rights))
            }
            _ => None,
        })
    }

    pub fn may_exec(&self) -> bool {
        self.nodes.values().any(|node| match node {
            Node::Host { rights, .. } | Node::Private { rights, .. } => rights.exec,
            _ => false,
        })
    }
}

/// Paths are slow to compare, and collecting sorted ones compares each only with its neighbour.
fn in_order<'d, D: Deserializer<'d>>(from: D) -> Result<BTreeMap<PathBuf, Node>, D::Error> {
    Ok(Vec::deserialize(from)?.into_iter().collect())
}
