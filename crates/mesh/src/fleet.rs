//! What the nodes of a fleet say of themselves, as JSON and as text.
//!
//! It has come through other nodes, so its text is made safe where it is printed.

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

use crate::status::RefusalCount;
use crate::text::printable;
use crate::{Hash, Name, PublicKey};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Fleet {
    pub format: u32,
    /// By name.
    pub nodes: Vec<Member>,
    /// The nodes that are known of, and that did not answer.
    pub unreached: Vec<Unreached>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Member {
    pub name: Name,
    pub key: PublicKey,
    /// But for borders.
    pub neighbours: Vec<Peer>,
    /// Absent if its owner does not share it.
    pub status: Option<Summary>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Peer {
    pub name: Name,
    pub key: PublicKey,
    pub up: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Summary {
    /// The version of skep.
    pub skep: String,
    pub protocols: Vec<Running>,
    /// The latest first.
    pub refusals: Vec<RefusalCount>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Running {
    pub name: Name,
    pub version: u32,
    pub hash: Hash,
    pub running: bool,
    pub restarts: u64,
    pub last_failure: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Unreached {
    pub name: Name,
    pub key: PublicKey,
    pub reason: String,
}

impl Display for Fleet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.nodes.iter().try_for_each(|node| node.fmt(f))?;
        for Unreached { name, reason, .. } in &self.unreached {
            writeln!(f, "{name}: not reached: {reason}")?;
        }
        writeln!(f, "\nnodes: {} reached, {} not", self.nodes.len(), self.unreached.len())?;
        let mut keys = BTreeMap::<_, Vec<_>>::new();
        self.names().for_each(|(key, name)| keys.entry(name).or_default().push(key.short()));
        for (name, keys) in keys.iter().filter(|(_, keys)| keys.len() > 1) {
            writeln!(
                f,
                "{} nodes are called {name}, with the keys {}",
                keys.len(),
                keys.join(", ")
            )?;
        }
        self.write_versions(f)
    }
}

impl Fleet {
    /// Of every node, whether it was reached or not.
    pub(crate) fn names(&self) -> impl Iterator<Item = (PublicKey, Name)> {
        let reached = self.nodes.iter().map(|node| (node.key, node.name.clone()));
        reached.chain(self.unreached.iter().map(|node| (node.key, node.name.clone())))
    }

    /// A line for each protocol. Where nodes differ, all but the largest group are named.
    fn write_versions(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shared = || self.nodes.iter().filter_map(|node| Some((node, node.status.as_ref()?)));
        let mut protocols = BTreeMap::<_, BTreeMap<_, Vec<_>>>::new();
        for (node, status) in shared() {
            for Running { name, version, hash, .. } in &status.protocols {
                let versions = protocols.entry(name).or_default();
                versions.entry(Some((version, hash))).or_default().push(node.name.as_str());
            }
        }
        for (name, mut versions) in protocols {
            let without = shared().filter(|(_, has)| has.protocols.iter().all(|p| p.name != *name));
            for (node, _) in without {
                versions.entry(None).or_default().push(node.name.as_str());
            }
            let largest = versions.iter().max_by_key(|(_, nodes)| nodes.len()).map(|(key, _)| *key);
            let groups = versions.iter().rev().map(|(version, nodes)| {
                let what = version.map_or("absent".into(), |(version, hash)| {
                    format!("version {version} ({})", hash.short())
                });
                match Some(*version) == largest && nodes.len() > 1 {
                    true => format!("{what} on {} nodes", nodes.len()),
                    false => format!("{what} on {}", nodes.join(", ")),
                }
            });
            writeln!(f, "{name}: {}", groups.collect::<Vec<_>>().join("; "))?;
        }
        Ok(())
    }
}

impl Display for Member {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let safe = |text: &str| printable(text.as_bytes());
        let Some(Summary { skep, protocols, refusals }) = &self.status else {
            return writeln!(f, "{}: does not share its status", self.name);
        };
        writeln!(f, "{}: skep {}", self.name, safe(skep))?;
        for Running { name, version, running, restarts, last_failure, .. } in protocols {
            let state = if *running { "running" } else { "waiting to restart" };
            let last = last_failure.as_ref().map(|why| format!(", last: {}", safe(why)));
            let last = last.unwrap_or_default();
            writeln!(f, "  {name} {version}, {state}, restarts {restarts}{last}")?;
        }
        refusals.iter().try_for_each(|RefusalCount { subject, reason, count }| {
            writeln!(f, "  refused {count} × {}: {}", safe(subject), safe(reason))
        })
    }
}
