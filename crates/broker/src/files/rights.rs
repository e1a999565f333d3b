//! Predicts whether a cell's walls will allow an access. The walls still enforce it.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use rustix::fs::{FileType, OFlags};
use skep_jail::Rights;
use skep_jail::view::{Area, Node, TMP, View, WORK};

use crate::container::call::Query;
use crate::context::Context;
use crate::decide::{Attempt, Need, Obstacle};
use crate::files::resolve::ResolvedPath;

const PROTECTED: Obstacle =
    Obstacle::Never("the JDK, libraries and the policy stay read-only under any grant");
const HIDDEN: Obstacle = Obstacle::Never("skep's own state stays hidden under any grant");

pub fn need_of_open(flags: OFlags, place: &ResolvedPath) -> Need {
    match place.found {
        Err(_) if flags.contains(OFlags::CREATE) => Need::Create,
        Ok(_) if flags.contains(OFlags::CREATE | OFlags::EXCL) => Need::Look,
        _ if flags.intersects(OFlags::ACCMODE | OFlags::TRUNC) => Need::Write,
        _ => Need::Read,
    }
}

/// The need of a call that only asks about a file.
pub fn need_of_query(query: Option<Query>, place: &ResolvedPath) -> Need {
    let is_program = place.found.is_ok_and(|mode| mode & 0o111 != 0)
        && place.kind() == Some(FileType::RegularFile);
    match query {
        Some(Query::Access(mode)) if mode & libc::X_OK as u32 != 0 && is_program => Need::TestExec,
        _ => Need::Look,
    }
}

/// The need of a call that puts something at `place`, where `replaces` what is there or fails.
pub fn need_of_new_name(place: &ResolvedPath, replaces: bool) -> Need {
    match place.found {
        Err(_) => Need::Make,
        Ok(_) if replaces => Need::Remove,
        Ok(_) => Need::Look,
    }
}

impl Context {
    /// What stands in the way. `None` also where the call fails as it would outside.
    pub fn obstacle(&self, need: Need, place: &ResolvedPath) -> Option<Obstacle> {
        let path = &*place.path;
        let changes = matches!(need, Need::Write | Need::Create | Need::Make | Need::Remove);
        let is_under = |denied: &[PathBuf]| denied.iter().any(|denied| path.starts_with(denied));
        if is_under(&self.policy.deny_read) || (changes && is_under(&self.policy.deny_write)) {
            return Some(Obstacle::Denied);
        }
        let (exists, creates) = (place.found.is_ok(), matches!(need, Need::Create | Need::Make));
        let has_folder = || place.entry(&self.root).is_ok();
        // A name belongs to its folder: a file that is granted alone cannot be removed.
        let subject =
            if need == Need::Remove && exists { path.parent().unwrap_or(path) } else { path };
        match self.view.covering(subject) {
            Some((_, Node::Proc | Node::Device | Node::Terminals)) => None,
            Some((_, Node::Private { .. })) if !(exists || creates && has_folder()) => {
                Some(Obstacle::Private)
            }
            Some((_, Node::Host { .. } | Node::Code)) if !exists && !creates => None,
            Some((_, Node::Host { rights, .. } | Node::Private { rights, .. }))
                if meets(*rights, need) =>
            {
                None
            }
            Some((_, Node::Private { area, .. })) => Some(match area {
                Area::Work => Obstacle::OwnFile { area: WORK },
                Area::Tmp => Obstacle::OwnFile { area: TMP },
                Area::Shm => Obstacle::Never("nothing in /dev/shm can be started or loaded"),
                Area::Home => {
                    Obstacle::Never("nothing in the guest's home can be started or loaded")
                }
            }),
            Some((at, Node::Host { .. })) if changes && is_in_write_grant(&self.view, at) => {
                Some(PROTECTED)
            }

            Some((at, Node::Blank { .. })) if hides(&self.view, at) => Some(HIDDEN),
            Some((_, Node::Code | Node::File(_))) if need == Need::Read => None,
            Some((at, Node::Listing(_))) if need == Need::Read && at == path => None,
            _ if need == Need::Look && exists => None,
            _ => Some(Obstacle::NotGranted),
        }
    }

    /// The path in events. A private directory may be in several places, but has one name there.
    pub fn name<'p>(&self, place: &'p ResolvedPath) -> Cow<'p, Path> {
        let Some((at, node @ Node::Private { area, .. })) = self.view.covering(&place.path) else {
            return Cow::Borrowed(&place.path);
        };
        let is_real = |path: &Path| self.view.home.as_deref() == path.parent();
        let twin = || self.view.nodes.iter().find(|(path, other)| *other == node && !is_real(path));
        let usual = match area {
            Area::Work => Path::new(WORK),
            _ if is_real(at) => twin().map_or(at, |(path, _)| path),
            _ => return Cow::Borrowed(&place.path),
        };
        let inside = place.path.strip_prefix(at).unwrap_or(&place.path);
        usual.join(inside).components().collect::<PathBuf>().into()
    }

    /// Whether one of the cell's mounts is at or beneath `place`.
    ///
    /// The kernel keeps a mount point from being removed or renamed only by those who are in its
    /// mount namespace, and the broker is not.
    pub fn holds_mount(&self, place: &ResolvedPath) -> bool {
        let twins = self
            .in_work(place)
            .into_iter()
            .flat_map(|inside| [Path::new(WORK).join(inside), self.view.start.join(inside)]);
        twins.chain([place.path.clone()]).any(|path| self.view.beneath(&path).next().is_some())
    }

    fn in_work<'p>(&self, place: &'p ResolvedPath) -> Option<&'p Path> {
        match self.view.covering(&place.path)? {
            (at, Node::Private { area: Area::Work, .. }) => place.path.strip_prefix(at).ok(),
            _ => None,
        }
    }

    /// The attempt as the gate should hear of it, if it should.
    pub fn attempt(
        &self,
        need: Need,
        place: &ResolvedPath,
        obstacle: Option<Obstacle>,
    ) -> Option<Attempt> {
        let is_runtime = |link: &PathBuf| {
            matches!(self.view.covering(link), Some((_, Node::Host { needed: true, .. })))
        };
        let is_learnt = self.gate.learns
            && self.view.covering(&place.path).is_some_and(|(_, node)| is_learnable(node, need))
            && !(need == Need::Look
                && self
                    .view
                    .beneath(&place.path)
                    .any(|node| matches!(node, Node::Host { needed: true, .. })));
        (obstacle.is_some() || is_learnt).then(|| Attempt {
            need,
            path: place.path.clone(),
            links: place.links.clone(),
            is_linked_from_runtime: place.links.iter().any(is_runtime),
            expected: obstacle.is_some().then(|| self.policy.decide.expect_attempt()),
            found: place.simple_kind(),
            obstacle,
        })
    }
}

fn meets(rights: Rights, need: Need) -> bool {
    match need {
        Need::Look | Need::Read => true,
        Need::Write | Need::Create | Need::Make | Need::Remove => rights.write,
        Need::Exec => rights.exec,
        Need::Load | Need::TestExec => rights.load,
    }
}

/// Whether a cell with no grants would lack this.
fn is_learnable(node: &Node, need: Need) -> bool {
    match node {
        Node::Host { needed, .. } => {
            !needed || need == Need::TestExec || !meets(Rights::LOAD, need)
        }
        Node::Private { .. } => !meets(Rights::WRITE, need),
        _ => false,
    }
}

fn is_in_write_grant(view: &View, mount: &Path) -> bool {
    let mut above = mount.ancestors().filter_map(|path| view.nodes.get(path));
    above.any(|node| matches!(node, Node::Host { rights, .. } if rights.write))
}

/// An empty mount over a host's file hides that file. Any other only holds mount points.
fn hides(view: &View, blank: &Path) -> bool {
    matches!(blank.parent().and_then(|parent| view.covering(parent)), Some((_, Node::Host { .. })))
}
