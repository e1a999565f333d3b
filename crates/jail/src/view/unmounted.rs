//! A view where nothing can be mounted. Each node stays where it really is, and the gate shows it
//! to the guest under the view's name.

use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use rustix::fs::CWD;

use super::{Area, Node, View, WORK};
use crate::files::open_path;
use crate::{Error, Identity, Plan, cell_folder};

impl View {
    /// Adds the cell's own folders under their real names too. The kernel reports those, and knows
    /// no others when it changes a directory or starts a program.
    pub(super) fn add_home(&mut self, plan: &Plan, home: &Path) {
        let own: Vec<_> =
            self.nodes.values().filter_map(|node| Some((in_home(node)?, node.clone()))).collect();
        self.nodes.extend(own.into_iter().map(|(name, node)| (home.join(name), node)));
        let launch = plan.start.as_deref().unwrap_or(&self.start);
        let paths = plan.grants.iter().map(|grant| &grant.path);
        let leads_to_grants = paths
            .chain(plan.listings.iter().map(|listing| &listing.path))
            .any(|path| path.starts_with(launch) || path.starts_with(&self.start));
        let is_private = matches!(self.nodes.get(&self.start), Some(Node::Private { .. }));
        if self.start == Path::new(WORK) || is_private && !leads_to_grants {
            self.start = home.join(Area::Work.name());
        }
        self.home = Some(home.into());
    }

    /// The name by which the kernel knows a path of the cell's.
    pub fn real_path(&self, path: &Path) -> PathBuf {
        let moved = || {
            let (at, node) = self.covering(path)?;
            let folder = self.home.as_ref()?.join(in_home(node)?);
            Some(folder.join(path.strip_prefix(at).ok()?).components().collect())
        };
        moved().unwrap_or_else(|| path.into())
    }

    /// Takes hold of each node that is a real file or folder.
    pub fn real_nodes(&self) -> impl Iterator<Item = Result<(&Path, &Node, OwnedFd), Error>> {
        let is_real = |node: &Node| {
            in_home(node).is_some()
                || matches!(node, Node::Host { .. } | Node::Listing(_) | Node::Device)
        };
        self.nodes.iter().filter(move |(_, node)| is_real(node)).map(|(path, node)| {
            let is_same = |held: &OwnedFd| match node {
                Node::Host { identity, .. } => {
                    rustix::fs::fstat(held).is_ok_and(|status| Identity::of(&status) == *identity)
                }
                _ => true,
            };
            let held = open_path(CWD, &self.real_path(path)).ok().filter(is_same);
            Ok((&**path, node, held.ok_or_else(|| Error::Changed(path.display().to_string()))?))
        })
    }
}

fn in_home(node: &Node) -> Option<&'static str> {
    match node {
        Node::Private { area, .. } => Some(area.name()),
        Node::Code => Some(cell_folder::CODE),
        _ => None,
    }
}
