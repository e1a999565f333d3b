//! The gate's answers to its cell.

use std::any::Any;
use std::net::{IpAddr, Ipv4Addr, SocketAddr, ToSocketAddrs};
use std::path::Path;
use std::sync::Arc;

use skep_broker::{Act, Attempt, Decide, Peer};
use skep_logic::{Source, Value};
use skep_policy::net::{ALL_PORTS, Host, NetDecision, NetGrant, host_name};

use crate::explain::Intent;
use crate::lock::lock;
use crate::{Denial, Event, Gate, Grant, Observed};

impl Decide for Gate {
    fn allows(&self, acts: &[Act]) -> bool {
        match acts {
            [Act::Accept(peer)] => self.learn(|observed| observed.accepted(peer.port)),
            [Act::Exec(program)] => self.explainer.started(program),
            _ => {}
        }
        !self.is_watched()
            || self.submit(&Vec::from_iter(acts.iter().map(|&act| Event::from(act)))).is_ok()
    }

    fn tried(&self, attempt: Attempt) {
        match attempt.obstacle {
            None if self.explainer.intent(&attempt) == Intent::Harmless => {}
            None => self.learn(|observed| observed.used(attempt)),
            Some(obstacle) => self.explainer.tried(attempt, obstacle),
        }
    }

    fn expect_attempt(&self) -> Arc<dyn Any + Send + Sync> {
        Arc::new(self.explainer.expect())
    }

    fn loaded(&self, library: &Path) {
        self.explainer.loaded(library);
    }

    fn admits_name(&self, spelt: &[u8]) -> bool {
        let Some(name) = name_of(spelt) else {
            self.explainer.refused(Denial::new("resolve", spelt).because("it is not a host name"));
            return false;
        };
        match self.network.reach.resolve(&name) {
            standing if standing == NetDecision::Granted || self.observed.is_some() => {
                self.learn(|observed| observed.resolved(&name));
                self.submit(&[Event::new(
                    Source::Kernel,
                    "resolve",
                    [Value::text(name.as_bytes())],
                )])
                .is_ok()
            }
            standing => {
                self.explainer.refused(Denial::of_name(name, standing));
                false
            }
        }
    }

    fn look_up(&self, spelt: &[u8]) -> Vec<IpAddr> {
        let Some(name) = name_of(spelt) else { return Vec::new() };
        let found = (&*name, 0).to_socket_addrs().into_iter().flatten();
        let (addresses, withheld): (Vec<_>, Vec<_>) =
            (found.map(|address| address.ip().to_canonical())).partition(|&address| {
                self.observed.is_some() || self.network.reach.reveals(&name, address)
            });
        self.network.remember(&name, &addresses);
        // That the name exists is knowledge of the host.
        if addresses.is_empty() && !withheld.is_empty() && self.explainer.may_look() {
            let denial = Denial::of_name(name, NetDecision::NotGranted);
            self.explainer.refused(
                denial.because(
                    "a wildcard does not lead to a loopback, link-local or private address",
                ),
            );
        }
        addresses
    }

    fn connects(&self, address: SocketAddr) -> Option<Peer> {
        let (name, standing) = self.network.standing(address);
        let port = address.port();
        let peer = Peer { host: name.clone().unwrap_or_else(|| address.ip().to_string()), port };
        let grant = NetGrant {
            host: name.map_or_else(|| Host::of_address(address.ip()), Host::Name),
            ports: port..=port,
        };
        if standing != NetDecision::Granted && self.observed.is_none() {
            self.explainer.refused(Denial::of_host("connect", &grant, standing));
            return None;
        }
        self.learn(|observed| observed.connected(grant));
        self.submit(&[Event::of_peer("connect", &peer)]).ok().map(|()| peer)
    }

    fn tried_datagram(&self, address: SocketAddr, sent: bool) {
        let (name, _) = self.network.standing(address);
        // The C library connects to each address of a name, only to sort them.
        if sent || name.is_none() {
            let host = name.map_or_else(|| Host::of_address(address.ip()), Host::Name);
            let target = NetGrant { host, ports: address.port()..=address.port() }.to_string();
            self.explainer.refused(
                Denial::new("send", target.as_bytes()).because("only TCP leaves a cell, not UDP"),
            );
        }
    }

    fn publishes(&self, address: SocketAddr) -> Vec<SocketAddr> {
        let port = address.port();
        // A guest may call its own server before that is up.
        self.explainer.withdraw(
            "connect",
            &NetGrant { host: Host::Localhost, ports: port..=port }.to_string(),
        );
        self.learn(|observed| observed.listened(address));
        let listeners = self.network.listeners(port);
        if listeners.is_empty() && self.observed.is_some() {
            vec![(Ipv4Addr::LOCALHOST, port).into()]
        } else {
            listeners
        }
    }

    fn carried(&self, peer: &Peer, sent: u64, received: u64) {
        self.network.count(&peer.host, sent, received);
    }
}

impl Gate {
    fn learn(&self, note: impl FnOnce(&mut Observed)) {
        if let Some(observed) = &self.observed {
            note(&mut lock(observed));
        }
    }
}

impl Denial {
    fn of_name(name: String, standing: NetDecision) -> Self {
        Self::of_host("resolve", &NetGrant { host: Host::Name(name), ports: ALL_PORTS }, standing)
    }

    fn of_host(action: &str, grant: &NetGrant, standing: NetDecision) -> Self {
        let target = grant.to_string();
        match standing {
            NetDecision::Denied => Self::new(action, target.as_bytes()).by_deny_entry(),
            _ => Self::new(action, target.as_bytes()).allowed_by([Grant::Net(target)]),
        }
    }
}

fn name_of(spelt: &[u8]) -> Option<String> {
    host_name(str::from_utf8(spelt).ok()?)
}
