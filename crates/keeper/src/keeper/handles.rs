//! The descriptors of a cell that exist before its guest is forked.

use std::fs::File;
use std::os::fd::OwnedFd;

use rustix::fs::CWD;
use skep_channel::Descriptors;
use skep_jail::cell_folder::{self, CellFolder};
use skep_jail::files::read_small;
use skep_jail::landlock::Rulesets;
use skep_jail::view::{Area, Node, View};
use skep_jail::{Error, GateMode, Step};

pub struct Handles {
    pub ruleset: OwnedFd,
    pub proc: OwnedFd,
    pub code: OwnedFd,
    pub work: OwnedFd,
    /// See [`CellHandles::fds`](skep_broker::CellHandles::fds), but for the listener.
    pub for_gate: Vec<OwnedFd>,
}

impl Handles {
    /// As an init that has built namespaces sends it.
    pub fn receive(mut fds: Descriptors) -> Result<Self, Error> {
        let mut next = || fds.expect().step("hear from init");
        let (ruleset, proc, code, work) = (next()?, next()?, next()?, next()?);
        Ok(Self { ruleset, proc, code, work, for_gate: fds.collect() })
    }

    /// For a cell without namespaces.
    pub fn without_namespaces(
        view: &View,
        home: &CellFolder,
        gate: GateMode,
    ) -> Result<Self, Error> {
        let open = |name| home.open(name).step("open a cell's folder");
        let proc = File::open("/proc").step("open /proc")?.into();
        let mut rules = Rulesets::new(gate.brokers)?;
        for found in view.real_nodes() {
            found.and_then(|(_, node, held)| rules.allow(node, &held))?;
        }
        // Only a rehearsal has no gate, and it looks at its own pages.
        if !gate.notifies {
            rules.allow(&Node::Proc, &proc)?;
        }
        let (ruleset, for_broker) = rules.finish()?;
        let for_gate =
            for_broker.map(|rules| open(".").map(|root| vec![root, rules])).transpose()?;
        let (code, work) = (open(cell_folder::CODE)?, open(Area::Work.name())?);
        Ok(Self { ruleset, proc, code, work, for_gate: for_gate.unwrap_or_default() })
    }
}

/// Readies a keeper for cells without namespaces.
pub fn prepare_host() -> Result<(), Error> {
    let scope = read_small(CWD, "/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default();
    if matches!(scope.trim(), "2" | "3") {
        return Err(Error::Failed(
            "the gate cannot read a guest's arguments, so `--isolation landlock` cannot work\n\
             set kernel.yama.ptrace_scope to 0 or 1"
                .into(),
        ));
    }
    cell_folder::sweep();
    let own = Some(rustix::process::getpid());
    Ok(rustix::process::set_child_subreaper(own).step("adopt a cell's orphans")?)
}
