//! The second wall: a Landlock ruleset that allows what the view holds, and nothing else.

use std::os::fd::{AsRawFd, OwnedFd};
use std::path::Path;

use landlock::{
    ABI, Access, AccessFs, BitFlags, CompatLevel, Compatible, PathBeneath, Ruleset, RulesetAttr,
    RulesetCreated, RulesetCreatedAttr, Scope, make_bitflags,
};

use crate::view::{Node, View};
use crate::{Error, GateMode, Isolation, Rights, sys};

/// Linux 6.1 has this version. The first cannot move a file between folders.
const OLDEST: i32 = 2;
/// From here on, Landlock decides who may connect to a Unix socket by path.
const WITH_UNIX_SOCKETS: i32 = 9;

/// The kernel's Landlock version, or why it is of no use.
pub fn version() -> Result<i32, Error> {
    const ASK_VERSION: u32 = 1;
    // SAFETY: with this flag the kernel reads no memory.
    let version =
        sys::check(unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0, 0, ASK_VERSION) });
    version.ok().filter(|&version| version >= OLDEST).ok_or_else(|| {
        let system = rustix::system::uname();
        let remedy =
            remedy(&system.release().to_string_lossy(), &system.version().to_string_lossy());
        Error::Failed(format!("Landlock is not available\n{remedy}"))
    })
}

/// What to do where Landlock is missing, by what `uname` says.
fn remedy(release: &str, version: &str) -> &'static str {
    // gVisor reports this same date on every machine.
    if release.contains("gvisor") || version == "#1 SMP Sun Jan 10 15:06:54 PST 2016" {
        "this is gVisor, whose kernel lacks what a cell needs; run skep under another runtime, such as runc, or in a virtual machine"
    } else {
        "use Linux 6.1 or later, and list `landlock` in the `lsm=` boot parameter; a container's seccomp profile must allow its calls too"
    }
}

/// Whether a guest in `view` that could make Unix sockets would be kept from the host's.
pub fn confines_unix_sockets(view: &View, version: i32) -> bool {
    // A right given on a private directory holds for the grants that are mounted beneath it.
    let is_private = |path: &Path| matches!(view.nodes.get(path), Some(Node::Private { .. }));
    view.granted_folders()
        .all(|(path, _)| version >= WITH_UNIX_SOCKETS && !path.ancestors().any(is_private))
}

/// Whether the cell's init binds and connects Unix sockets for the guest, since Landlock cannot
/// keep the guest's own calls away from its grants.
pub fn brokers_unix_sockets(view: &View, gate: GateMode) -> bool {
    gate.brokers
        && view.isolation() == Isolation::Namespaces
        && !confines_unix_sockets(view, version().unwrap_or(OLDEST))
}

/// The guest's rules, and those of its broker if it has one.
pub struct Rulesets {
    guest: Rules,
    broker: Option<Rules>,
    /// What a guest with a broker may do with Unix sockets by itself.
    sockets: BitFlags<AccessFs>,
}

struct Rules {
    ruleset: RulesetCreated,
    abi: ABI,
}

impl Rulesets {
    pub fn new(brokers: bool) -> Result<Self, Error> {
        let sockets = make_bitflags!(AccessFs::{MakeSock | ResolveUnix});
        Ok(Self { guest: Rules::new()?, broker: brokers.then(Rules::new).transpose()?, sockets })
    }

    /// See [`brokers_unix_sockets`].
    pub fn withhold_unix_sockets(&mut self) {
        self.sockets = BitFlags::empty();
    }

    pub fn allow(&mut self, node: &Node, mount: &OwnedFd) -> Result<(), Error> {
        match &mut self.broker {
            Some(broker) => broker
                .allow(node, mount)
                .and_then(|()| self.guest.allow_unbrokered(node, mount, self.sockets)),
            None => self.guest.allow(node, mount),
        }
    }

    pub fn finish(self) -> Result<(OwnedFd, Option<OwnedFd>), Error> {
        Ok((self.guest.finish()?, self.broker.map(Rules::finish).transpose()?))
    }
}

impl Rules {
    /// Denies everything that this kernel's Landlock knows of files and of other processes.
    fn new() -> Result<Self, Error> {
        let abi = ABI::from(version()?);
        let mut ruleset = Ruleset::default()
            .set_compatibility(CompatLevel::HardRequirement)
            .handle_access(AccessFs::from_all(abi))
            .map_err(failed)?;
        if !Scope::from_all(abi).is_empty() {
            ruleset = ruleset.scope(Scope::from_all(abi)).map_err(failed)?;
        }
        Ok(Self { ruleset: ruleset.create().map_err(failed)?, abi })
    }

    fn allow(&mut self, node: &Node, mount: &OwnedFd) -> Result<(), Error> {
        self.allow_at_most(node, mount, BitFlags::all())
    }

    /// Allows only what a guest cannot leave to its broker. To start a program is also to read it.
    fn allow_unbrokered(
        &mut self,
        node: &Node,
        mount: &OwnedFd,
        sockets: BitFlags<AccessFs>,
    ) -> Result<(), Error> {
        let most = match node {
            _ if !node.is_brokered() => BitFlags::all(),
            Node::Host { rights, .. } | Node::Private { rights, .. } if rights.exec => {
                sockets | AccessFs::Execute | AccessFs::ReadFile
            }
            _ => sockets,
        };
        self.allow_at_most(node, mount, most)
    }

    fn allow_at_most(
        &mut self,
        node: &Node,
        mount: &OwnedFd,
        most: BitFlags<AccessFs>,
    ) -> Result<(), Error> {
        let (access, is_directory) = match node {
            Node::Host { rights, identity, .. } => (access(*rights), identity.is_directory),
            Node::Private { rights, .. } => (
                access(*rights) | make_bitflags!(AccessFs::{MakeFifo | MakeSock | ResolveUnix}),
                true,
            ),
            // The filter chooses the requests. Landlock's refusal would have an unusual errno.
            Node::Device => (access(Rights::WRITE) | AccessFs::IoctlDev, false),
            Node::Terminals => (access(Rights::WRITE) | AccessFs::IoctlDev, true),
            Node::Code | Node::Proc => (access(Rights::READ), true),
            Node::File(_) => (access(Rights::READ), false),
            Node::Listing(_) => (AccessFs::ReadDir.into(), true),
            Node::Blank { .. } | Node::Pinned | Node::Link(_) => return Ok(()),
        };
        let known =
            if is_directory { AccessFs::from_all(self.abi) } else { AccessFs::from_file(self.abi) };
        let access = access & known & most;
        if access.is_empty() {
            return Ok(());
        }
        (&mut self.ruleset).add_rule(PathBeneath::new(mount, access)).map(drop).map_err(failed)
    }

    fn finish(self) -> Result<OwnedFd, Error> {
        Option::from(self.ruleset).ok_or_else(|| failed("the kernel made no ruleset"))
    }
}

/// Binds this thread, and those that it starts, to a ruleset. It does not allocate.
pub fn restrict(ruleset: &OwnedFd) -> std::io::Result<()> {
    // SAFETY: the call takes a descriptor and flags, and touches no memory.
    sys::check(unsafe { libc::syscall(libc::SYS_landlock_restrict_self, ruleset.as_raw_fd(), 0) })
        .map(drop)
}

fn access(rights: Rights) -> BitFlags<AccessFs> {
    let mut access = make_bitflags!(AccessFs::{ReadFile | ReadDir});
    if rights.write {
        access |= make_bitflags!(AccessFs::{
            WriteFile | Truncate | RemoveFile | RemoveDir | MakeReg | MakeDir | MakeSym | Refer
        });
    }
    if rights.exec {
        access |= AccessFs::Execute;
    }
    access
}

fn failed(error: impl std::fmt::Display) -> Error {
    Error::Failed(format!("cannot make the Landlock ruleset: {error}"))
}

#[cfg(test)]
mod tests {
    #[test]
    fn gvisor_is_named() {
        assert!(super::remedy("4.4.0", "#1 SMP Sun Jan 10 15:06:54 PST 2016").contains("gVisor"));
        assert!(super::remedy("5.10.0-28-amd64", "#1 SMP Debian 5.10.209-2").contains("lsm="));
    }
}
