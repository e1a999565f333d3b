//! What the guest's filters in both tiers share.

use libc::*;

use super::bpf::Rule;
use crate::{GateMode, Isolation};

/// What depends on the cell.
#[derive(Clone, Copy, Default)]
pub struct Options {
    pub exec: bool,
    /// Whether Landlock keeps a Unix socket from reaching the host's.
    pub unix_sockets: bool,
    pub gate: GateMode,
    pub isolation: Isolation,
    /// Whether the keeper will add the filter of a rewound cell, before any of the guest's code runs.
    pub rewinds: bool,
}

impl Options {
    /// As [`landlock::brokers_unix_sockets`](crate::landlock::brokers_unix_sockets).
    pub fn brokers_unix_sockets(self) -> bool {
        self.gate.brokers && self.isolation == Isolation::Namespaces && !self.unix_sockets
    }

    /// Whether the broker takes the place of namespaces. A warm-up has no broker.
    pub fn emulates_namespaces(self) -> bool {
        self.isolation == Isolation::Landlock && self.gate.notifies
    }
}

/// The call succeeds, and does nothing.
pub const IGNORE: Rule = Rule::Fail(0);

#[rustfmt::skip]
pub const IOCTLS: [c_ulong; 14] = [
    FIONREAD, FIONBIO, FIOCLEX, FIONCLEX, SIOCATMARK, SIOCGIFCONF, SIOCGIFFLAGS, SIOCGIFADDR,
    SIOCGIFBRDADDR, SIOCGIFNETMASK, SIOCGIFMTU, SIOCGIFHWADDR, SIOCGIFINDEX, SIOCGIFNAME,
];
/// So many of them concern only the descriptor. The rest ask about the network's interfaces.
pub const OWN_IOCTLS: usize = 5;
const SIOCATMARK: c_ulong = 0x8905;
/// The bits of a socket's type that are not flags.
pub const SOCKET_TYPE: u32 = 0xf;
