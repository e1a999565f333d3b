//! What a trusted run used.

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;
use std::path::PathBuf;

use skep_broker::{Attempt, Need};
use skep_jail::files::Kind;
use skep_policy::Grants;
use skep_policy::net::{ALL_PORTS, Host, Listen, NetGrant};

#[derive(Debug, Default)]
pub struct Observed {
    pub(super) files: BTreeMap<PathBuf, Use>,
    pub(super) links: BTreeSet<PathBuf>,
    names: BTreeSet<String>,
    connections: BTreeMap<String, NetGrant>,
    ports: BTreeSet<u16>,
}

#[derive(Debug)]
pub(super) struct Use {
    /// What was there before the run touched it.
    pub first_found: Option<Kind>,
    pub needs: Vec<Need>,
}

/// From here up the kernel chooses ports, and would choose another next time.
const EPHEMERAL_PORTS: u16 = 32_768;

impl Observed {
    /// The grants for the connections that it made and took.
    pub(super) fn network_grants(&self) -> Grants {
        let is_connected = |name: &&String| {
            self.connections
                .values()
                .any(|grant| matches!(&grant.host, Host::Name(own) if own == *name))
        };
        let only_resolved = self.names.iter().filter(|name| !is_connected(name));
        let only_resolved =
            only_resolved.map(|name| NetGrant { host: Host::Name(name.clone()), ports: ALL_PORTS });
        Grants {
            net: self.connections.values().cloned().chain(only_resolved).collect(),
            listen: self
                .ports
                .iter()
                .map(|&port| Listen((std::net::Ipv4Addr::LOCALHOST, port).into()))
                .collect(),
            ..Grants::default()
        }
    }

    pub(crate) fn used(&mut self, attempt: Attempt) {
        let Attempt { need, path, links, found, .. } = attempt;
        if found.is_none() && !matches!(need, Need::Create | Need::Make) {
            return;
        }
        self.links.extend(links);
        if found == Some(Kind::Other) && need == Need::Look {
            self.links.insert(path);
            return;
        }
        let needs = &mut self
            .files
            .entry(path)
            .or_insert(Use { first_found: found, needs: Vec::new() })
            .needs;
        if !needs.contains(&need) {
            needs.push(need);
        }
    }

    pub(crate) fn resolved(&mut self, name: &str) {
        self.names.insert(name.into());
    }

    pub(crate) fn connected(&mut self, grant: NetGrant) {
        self.connections.insert(grant.to_string(), grant);
    }

    /// A server on the loopback alone may be only for the guest itself, unless a client comes.
    pub(crate) fn listened(&mut self, address: SocketAddr) {
        if !address.ip().to_canonical().is_loopback() && address.port() < EPHEMERAL_PORTS {
            self.ports.insert(address.port());
        }
    }

    pub(crate) fn accepted(&mut self, port: u16) {
        self.ports.insert(port);
    }
}
