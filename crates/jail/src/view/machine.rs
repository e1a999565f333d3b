//! What makes a cell look like a small Linux machine, while it shows nothing of the host.

use std::path::{Path, PathBuf};

use super::resolve::HostPaths;
use super::{Area, Content, HOME, Node, View};
use crate::{Isolation, Plan, Rights};

/// A program's variables, unless its job sets them.
pub const ENVIRONMENT: [(&str, &str); 6] = [
    ("PATH", "/usr/local/bin:/usr/bin:/bin"),
    ("HOME", HOME),
    ("USER", "guest"),
    ("LOGNAME", "guest"),
    ("GIT_CONFIG_SYSTEM", GIT_CONFIG),
    // AddressSanitizer's last step looks for leaks by `ptrace`, and fails the program if it cannot.
    ("LSAN_OPTIONS", "detect_leaks=0"),
];

const GIT_CONFIG: &str = "/skep/gitconfig";
/// git refuses another user's repository because its hooks could act as you. In a cell they cannot.
const GIT_SETTINGS: &str = "[safe]\n\tdirectory = *\n[include]\n\tpath = /etc/gitconfig\n";

impl View {
    /// Sends look-ups of hosts to the gate.
    pub(super) fn add_name_service(&mut self, plan: &Plan, granted: &HostPaths) {
        // The gate must hear a name in order to know its address, so the host's own list comes last.
        let hosts = if self.is_from_host("/etc/hosts") { "dns files" } else { "files dns" };
        // DNS knows no users. With it the C library opens no file, and so is refused none.
        let has_users = self.may_exec() || self.is_from_host("/etc/passwd") && !plan.gate.learns;
        let users = if has_users { "files" } else { "dns" };
        let services = format!("hosts: {hosts}\npasswd: {users}\ngroup: {users}\n");
        self.add_file("/etc/nsswitch.conf", Content::Bytes(services.into()), granted);
        self.add_file("/etc/resolv.conf", Content::Bytes("nameserver 127.0.0.1\n".into()), granted);
    }

    /// Adds a user, a home and terminals. Java alone needs none of them, and starts sooner without.
    pub(super) fn add_machine(&mut self, plan: &Plan, granted: &HostPaths, hidden: &HostPaths) {
        self.add_file("/etc/passwd", Content::Users, granted);
        self.add_file("/etc/group", Content::Groups, granted);
        self.add_file(GIT_CONFIG, Content::Bytes(GIT_SETTINGS.into()), granted);
        self.nodes.insert(HOME.into(), Node::Private { area: Area::Home, rights: Rights::WRITE });
        for target in
            plan.caller_home.iter().flat_map(|home| granted_dot_files(home, granted, hidden))
        {
            let link = Path::new(HOME).join(target.file_name().unwrap_or_default());
            self.nodes.insert(link, Node::Link(target));
        }
        if plan.isolation == Isolation::Namespaces {
            self.nodes.insert("/dev".into(), Node::Listing(Vec::new()));
            self.nodes.insert("/dev/pts".into(), Node::Terminals);
            self.nodes.insert("/dev/ptmx".into(), Node::Link("pts/ptmx".into()));
        }
    }

    /// The cell has its own, also where the folder is granted, unless this very file is.
    fn add_file(&mut self, path: &str, content: Content, granted: &HostPaths) {
        let can_be_mounted = !self.is_from_host(path) || Path::new(path).symlink_metadata().is_ok();
        if can_be_mounted && !granted.paths.contains_key(Path::new(path)) {
            self.nodes.entry(path.into()).or_insert(Node::File(content));
        }
    }

    fn is_from_host(&self, path: &str) -> bool {
        matches!(self.covering(path.as_ref()), Some((_, Node::Host { .. })))
    }
}

/// The entries of `home`, such as `.m2`, that are granted or hold a grant.
fn granted_dot_files(home: &Path, granted: &HostPaths, hidden: &HostPaths) -> Vec<PathBuf> {
    let Ok(home) = home.canonicalize() else { return Vec::new() };
    // The keeper must not list for the guest what the guest could not.
    let is_open = hidden.above(&home).is_none()
        && (granted.paths.contains_key(&home) || !super::id_map::is_private_under_root(&home));
    let mut entries: Vec<_> = match granted.above(&home).filter(|_| is_open) {
        Some(_) => {
            home.read_dir().into_iter().flatten().flatten().map(|it| it.file_name()).collect()
        }
        None => (granted.paths.keys().chain(granted.links.keys()))
            .filter_map(|path| Some(path.strip_prefix(&home).ok()?.iter().next()?.to_owned()))
            .collect(),
    };
    entries.retain(|name| name.as_encoded_bytes().starts_with(b"."));
    entries.into_iter().map(|name| home.join(name)).collect()
}
