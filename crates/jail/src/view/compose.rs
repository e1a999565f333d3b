//! Works out a cell's view from what its tenant needs and what its plan grants.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::resolve::HostPaths;
use super::{
    Area, CODE, Content, Node, OWN_TMP, TMP, View, WORK, is_private_under_root, is_reserved, loader,
};
use crate::{Error, Identity, Plan, Rights, Step, cell_folder};

/// What every cell of one tenant needs from the host. A path that is not there is left out.
#[derive(Default)]
pub struct Base {
    pub read: Vec<PathBuf>,
    /// Readable, and loadable as native libraries.
    pub load: Vec<PathBuf>,
    /// Small files of which the cell gets a copy.
    pub copy: Vec<PathBuf>,
    /// Read-only under any grant.
    pub protected: Vec<PathBuf>,
}

/// A [`Base`] with its paths resolved, which is done once for all of a keeper's cells.
pub struct ResolvedBase {
    needed: HostPaths,
    protected: HostPaths,
    files: Vec<(PathBuf, Vec<u8>)>,
}

const DEVICES: [&str; 5] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"];
const LINKS: [(&str, &str); 4] = [
    ("/dev/fd", "/proc/self/fd"),
    ("/dev/stdin", "/proc/self/fd/0"),
    ("/dev/stdout", "/proc/self/fd/1"),
    ("/dev/stderr", "/proc/self/fd/2"),
];
const FILES: [(&str, &str); 1] = [("/etc/hosts", "127.0.0.1 localhost skep\n::1 localhost\n")];
const COPIED: [&str; 2] = ["/sys/devices/system/cpu/online", "/sys/devices/system/cpu/possible"];
const NEEDED: [&str; 3] = ["/etc/localtime", "/etc/timezone", "/usr/lib/locale/C.utf8"];
/// `ldconfig` replaces it whenever any package is installed, so it is found anew for each cell.
const LOADER_CACHE: &str = "/etc/ld.so.cache";

impl ResolvedBase {
    pub fn new(base: &Base) -> Self {
        let mut needed = HostPaths::default();
        needed.add_present(base.read.iter().map(AsRef::as_ref), Rights::READ);
        needed.add_present(NEEDED.map(Path::new), Rights::READ);
        needed.add_present(base.load.iter().map(AsRef::as_ref), Rights::LOAD);
        // Where /usr is merged, a program may be named by either path.
        for alias in ["/bin", "/sbin", "/lib", "/lib64"] {
            let _ = needed.resolve(alias.as_ref());
        }
        let mut protected = HostPaths::default();
        protected.add_present(base.protected.iter().map(AsRef::as_ref), Rights::READ);
        let copies = base.copy.iter().cloned().chain(COPIED.map(PathBuf::from));
        let copies = copies.filter_map(|path| Some((path.clone(), std::fs::read(path).ok()?)));
        let files = FILES.into_iter().map(|(path, text)| (path.into(), text.into()));
        Self { needed, protected, files: files.chain(copies).collect() }
    }

    /// Whether each needed file is still the one that was found.
    pub fn is_current(&self) -> bool {
        self.needed.paths.iter().all(|(path, (_, identity))| {
            rustix::fs::stat(path).is_ok_and(|status| Identity::of(&status) == *identity)
        })
    }

    /// `home` is the folder of a cell that has no mounts.
    pub fn view(&self, plan: &Plan, home: Option<&Path>) -> Result<View, Error> {
        let (mut needed, mut granted) = (self.needed.clone(), HostPaths::default());
        let (mut protected, mut hidden) = (self.protected.clone(), HostPaths::default());
        needed.add_present([Path::new(LOADER_CACHE)], Rights::READ);
        protected.add_present(plan.protected.iter().map(AsRef::as_ref), Rights::READ);
        if plan.grants_host_tmp() {
            // It must exist in order to be hidden. If it cannot be made, it holds no cell.
            let _ = cell_folder::make_parent();
        }
        hidden.add_present(plan.hidden.iter().map(AsRef::as_ref), Rights::READ);
        for grant in plan.grants.iter().filter(|grant| grant.identity.is_some()) {
            let path = granted.add_grant(grant)?;
            // A cell that learns has everything, and must not confuse what a program uses with what it brings.
            for (path, rights) in
                loader::needs(&path, grant.rights).into_iter().filter(|_| !plan.gate.learns)
            {
                // The program's author chose these names, so they open nothing hidden or private.
                if let Ok((path, identity)) = needed.resolve(&path)
                    && hidden.above(&path).is_none()
                    && !is_private_under_root(&path)
                {
                    needed.insert(path, rights, identity);
                }
            }
        }
        if let Some(path) = granted.paths.keys().find(|path| hidden.above(path).is_some()) {
            return Err(Error::Refused(format!(
                "cannot grant {path:?}: it holds skep's own state, or files that are kept from this guest"
            )));
        }

        let mut view = View::default();
        view.add_host(&granted, &needed, &protected);
        view.add_guards(&protected, &hidden)?;
        for listing in &plan.listings {
            let (path, _) =
                granted.resolve(&listing.path).step_on("find", listing.path.display())?;
            let is_free =
                view.covering(&path).is_none_or(|(_, node)| matches!(node, Node::Listing(_)));
            if is_free
                && path.parent().is_some()
                && !is_reserved(&path)
                && hidden.above(&path).is_none()
            {
                view.nodes.insert(path, Node::Listing(listing.names.clone()));
            }
        }
        view.add_own(plan, &granted)?;
        let links = needed.links.into_iter().chain(granted.links.clone());
        let links = links.chain([("/etc/mtab".into(), "/proc/mounts".into())]);
        let links = links.map(|(path, target)| (path, Node::Link(target)));
        let files = self
            .files
            .iter()
            .map(|(path, text)| (path.clone(), Node::File(Content::Bytes(text.clone()))));
        for (path, node) in links.chain(files) {
            if !matches!(view.covering(&path), Some((_, Node::Host { .. } | Node::Pinned))) {
                view.nodes.entry(path).or_insert(node);
            }
        }
        for folder in granted.passed.iter().filter(|folder| !is_reserved(folder)) {
            let exists = matches!(view.covering(folder), Some((_, Node::Host { .. })))
                || view.nodes.keys().any(|path| path.starts_with(folder));
            if !exists {
                view.nodes.insert(folder.clone(), Node::Blank { is_directory: true });
            }
        }
        view.add_name_service(plan, &granted);
        if view.may_exec() {
            view.add_machine(plan, &granted, &hidden);
        }
        home.into_iter().for_each(|home| view.add_home(plan, home));
        view.seal_mount_points();
        Ok(view)
    }
}

impl View {
    fn add_host(&mut self, granted: &HostPaths, needed: &HostPaths, protected: &HostPaths) {
        let covered = protected.paths.iter().filter(|(path, _)| granted.above(path).is_some());
        let all: BTreeMap<_, _> =
            needed.paths.iter().chain(covered).chain(&granted.paths).collect();
        for (path, &(_, identity)) in all {
            let (by_user, by_tenant) = (granted.above(path), needed.above(path));
            let mut rights = by_user.unwrap_or_default();
            // A write grant must not let the guest change a library that the runtime loads.
            if protected.above(path).is_some() || needed.paths.get(path).is_some_and(|n| n.0.load) {
                rights.write = false;
            }
            if !rights.write {
                rights = rights | by_tenant.unwrap_or_default();
            }
            let is_granted = by_user.is_some();
            let repeats_parent = matches!(self.covering(path), Some((_, Node::Host { rights: above, granted, needed, .. }))
                if (*above, *granted, *needed) == (rights, is_granted, by_tenant.is_some()));
            // A grant beneath a grant is still mounted, for it may have another owner.
            if !repeats_parent || granted.paths.contains_key(path) {
                self.nodes.insert(
                    path.clone(),
                    Node::Host {
                        rights,
                        identity,
                        granted: is_granted,
                        needed: by_tenant.is_some(),
                    },
                );
            }
        }
    }

    /// Hides skep's state, and pins each folder and link on the way to it or to a protected file:
    /// a mount point cannot be renamed, so the guest cannot put something else in its place.
    fn add_guards(&mut self, protected: &HostPaths, hidden: &HostPaths) -> Result<(), Error> {
        for (path, (_, identity)) in &hidden.paths {
            if matches!(self.covering(path), Some((_, Node::Host { .. }))) {
                self.nodes.retain(|other, _| !other.starts_with(path));
                self.nodes
                    .insert(path.clone(), Node::Blank { is_directory: identity.is_directory });
            }
        }
        let links = || protected.links.keys().chain(hidden.links.keys());
        let guarded = protected.paths.keys().chain(hidden.paths.keys()).chain(links());
        for folder in guarded.flat_map(|path| path.ancestors().skip(1)) {
            if let Some(rights) = self.writable_from_above(folder) {
                let status = rustix::fs::lstat(folder).step_on("look at", folder.display())?;
                let node = Node::Host {
                    rights,
                    identity: Identity::of(&status),
                    granted: true,
                    needed: false,
                };
                self.nodes.insert(folder.into(), node);
            }
        }
        for link in links() {
            if self.writable_from_above(link).is_some() {
                self.nodes.insert(link.clone(), Node::Pinned);
            }
        }
        Ok(())
    }

    fn writable_from_above(&self, path: &Path) -> Option<Rights> {
        match self.covering(path)? {
            (at, Node::Host { rights, .. }) if rights.write && at != path => Some(*rights),
            _ => None,
        }
    }

    /// Adds what belongs to the cell alone, and chooses where the guest starts.
    fn add_own(&mut self, plan: &Plan, granted: &HostPaths) -> Result<(), Error> {
        let private = |area, path: &str| {
            let grants =
                plan.grants.iter().filter(|g| g.identity.is_none() && g.path == Path::new(path));
            Node::Private { area, rights: grants.fold(Rights::WRITE, |all, g| all | g.rights) }
        };
        let tmp = if plan.grants_host_tmp() { OWN_TMP } else { TMP };
        self.nodes.insert(tmp.into(), private(Area::Tmp, TMP));
        self.nodes.insert(WORK.into(), private(Area::Work, WORK));
        self.nodes
            .insert("/dev/shm".into(), Node::Private { area: Area::Shm, rights: Rights::WRITE });
        self.nodes.insert(CODE.into(), Node::Code);
        self.nodes.insert("/proc".into(), Node::Proc);
        self.nodes.extend(DEVICES.map(|path| (path.into(), Node::Device)));
        self.nodes.extend(LINKS.map(|(path, target)| (path.into(), Node::Link(target.into()))));

        self.start = WORK.into();
        let Some(start) = &plan.start else { return Ok(()) };
        let start = start.canonicalize().step_on("find the launch directory", start.display())?;
        if start.parent().is_none() {
            // The root cannot be the work directory, but links can lead from there to the grants.
            let paths = granted.paths.keys().chain(granted.links.keys());
            for top in paths.filter_map(|path| path.iter().nth(1)) {
                self.nodes.insert(Path::new(WORK).join(top), Node::Link(start.join(top)));
            }
            return Ok(());
        }
        match self.covering(&start) {
            Some((_, Node::Host { .. })) if plan.start_private => {}
            Some((_, Node::Host { .. })) => self.start = start,
            Some((at, Node::Listing(_))) if at == start && plan.start_private => {}
            Some((at, Node::Listing(_))) if at == start => self.start = start,
            Some((_, Node::Blank { .. })) => {}
            _ if is_reserved(&start) => {}
            _ => {
                self.nodes.insert(start.clone(), private(Area::Work, WORK));
                self.start = start;
            }
        }
        Ok(())
    }

    /// Makes the folders that only lead to a mount read-only. In a private directory they would
    /// look like the host's, and what was written there would be lost.
    fn seal_mount_points(&mut self) {
        let tops = self.nodes.keys().filter_map(|path| match self.covering(path.parent()?)? {
            (at, Node::Private { .. }) => path.ancestors().skip(1).find(|p| p.parent() == Some(at)),
            _ => None,
        });
        let tops: Vec<_> =
            tops.map(|top| (top.into(), Node::Blank { is_directory: true })).collect();
        self.nodes.extend(tops);
    }
}
