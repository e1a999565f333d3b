//! What the gate knows of a job's network: its grants, the names it looked up, and its traffic.

use std::collections::{BTreeMap, HashMap};
use std::net::{IpAddr, SocketAddr};
use std::sync::Mutex;

use serde::{Deserialize, Serialize};
use skep_policy::Policy;
use skep_policy::net::{Listen, NetDecision, Reach};

use crate::lock::lock;

/// The bytes that a guest exchanged with one host.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Traffic {
    pub host: String,
    pub connections: u64,
    pub sent_bytes: u64,
    pub received_bytes: u64,
}

pub(crate) struct Network {
    pub reach: Reach,
    listen: Vec<Listen>,
    /// For each address that the guest was told, the names that gave it, the latest first.
    names: Mutex<HashMap<IpAddr, Vec<String>>>,
    traffic: Mutex<BTreeMap<String, Traffic>>,
}

/// Past this, the guest must look its names up again.
const MOST_ADDRESSES: usize = 16_384;
const MOST_NAMES_OF_AN_ADDRESS: usize = 16;
/// Further hosts are counted together.
const MOST_HOSTS: usize = 1000;
const OTHER_HOSTS: &str = "(others)";

impl Network {
    pub fn new(policy: &Policy) -> Self {
        let reach = Reach { grants: policy.grants.net.clone(), deny: policy.deny.net.clone() };
        Self {
            reach,
            listen: policy.grants.listen.clone(),
            names: Mutex::default(),
            traffic: Mutex::default(),
        }
    }

    pub fn remember(&self, name: &str, addresses: &[IpAddr]) {
        let mut table = lock(&self.names);
        if table.len() >= MOST_ADDRESSES {
            table.clear();
        }
        for address in addresses {
            let names = table.entry(*address).or_default();
            names.retain(|known| known != name);
            names.insert(0, name.into());
            names.truncate(MOST_NAMES_OF_AN_ADDRESS);
        }
    }

    /// What the policy says of an address, and the name by which the guest knows it.
    pub fn standing(&self, address: SocketAddr) -> (Option<String>, NetDecision) {
        let table = lock(&self.names);
        let names = table.get(&address.ip()).into_iter().flatten().map(|name| Some(name.as_str()));
        let standings = names.chain([None]).map(|name| (name, self.reach.connect(name, address)));
        let precedence = [NetDecision::Denied, NetDecision::Granted, NetDecision::NotGranted];
        let decisive = standings
            .min_by_key(|(_, standing)| precedence.iter().position(|first| first == standing));
        decisive.map_or((None, NetDecision::NotGranted), |(name, standing)| {
            (name.map(Into::into), standing)
        })
    }

    /// The host's addresses at which the guest's `port` is to be reached.
    pub fn listeners(&self, port: u16) -> Vec<SocketAddr> {
        let mut listeners: Vec<_> = self
            .listen
            .iter()
            .map(|listen| listen.0)
            .filter(|listener| listener.port() == port)
            .collect();
        listeners.sort();
        listeners.dedup();
        // The kernel refuses a second listener where one on all addresses is.
        let covers = |wide: &SocketAddr, listener: &SocketAddr| {
            wide != listener && wide.ip().is_unspecified() && (wide.is_ipv6() || listener.is_ipv4())
        };
        listeners
            .iter()
            .copied()
            .filter(|listener| !listeners.iter().any(|wide| covers(wide, listener)))
            .collect()
    }

    pub fn count(&self, host: &str, sent: u64, received: u64) {
        let mut table = lock(&self.traffic);
        let host =
            if table.len() < MOST_HOSTS || table.contains_key(host) { host } else { OTHER_HOSTS };
        let traffic = table
            .entry(host.into())
            .or_insert_with(|| Traffic { host: host.into(), ..Traffic::default() });
        traffic.connections += 1;
        traffic.sent_bytes += sent;
        traffic.received_bytes += received;
    }

    pub fn traffic(&self) -> Vec<Traffic> {
        lock(&self.traffic).values().cloned().collect()
    }
}
