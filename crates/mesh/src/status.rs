//! What a node tells its owner, as JSON and as text.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Display};
use std::net::SocketAddr;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use skep_text::units::{rough_duration, show_size};

use crate::config::Limits;
use crate::{Hash, Name, PublicKey};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Status {
    pub format: u32,
    pub name: Name,
    pub key: PublicKey,
    pub listen: SocketAddr,
    pub signers: usize,
    pub revocations: usize,
    pub links: Vec<Link>,
    pub downloader: Downloads,
    pub protocols: Vec<Protocol>,
    pub refusals: Vec<RefusalCount>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Link {
    pub name: Name,
    pub border: bool,
    pub up: bool,
    pub rtt_ms: Option<f64>,
    /// How often it has come up.
    pub connections: u64,
    /// Why it is down.
    pub error: Option<String>,
}

/// What the downloader has done.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Downloads {
    pub tokens_fetched: u64,
    pub jars_fetched: u64,
    pub jars_served: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Protocol {
    pub name: Name,
    pub version: u32,
    pub hash: Hash,
    pub signer: PublicKey,
    pub expires_in_s: u64,
    pub running: bool,
    pub restarts: u64,
    /// Why its last cell ended.
    pub last_failure: Option<String>,
    pub companions: Vec<Name>,
    pub granted: Vec<String>,
    /// What the token allows and this node does not.
    pub withheld: Vec<String>,
    pub limits: Limits,
    pub usage: Usage,
    pub sessions: usize,
    /// For each capsule class, each counter's stock.
    pub counters: BTreeMap<String, BTreeMap<String, u32>>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Usage {
    /// Of the present cell. Both are absent if it could not be measured.
    pub cpu_ms: Option<u64>,
    pub peak_memory_bytes: Option<u64>,
    pub capsules_in: u64,
    pub capsules_out: u64,
    pub bytes_in: u64,
    pub bytes_out: u64,
    pub refused: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RefusalCount {
    pub subject: String,
    pub reason: String,
    pub count: u64,
}

/// A tree as a protocol reports it, which is not to be trusted to be one.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Tree(pub Vec<Branch>);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Branch {
    pub id: String,
    pub parent: String,
    pub label: String,
}

impl Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "node {} on {}\n  key {}", self.name, self.listen, self.key)?;
        match self.signers {
            0 => writeln!(f, "  trusts no signer, so runs nothing")?,
            signers => writeln!(f, "  signers {signers}, revocations {}", self.revocations)?,
        }
        writeln!(f, "links")?;
        for link in &self.links {
            let state = match (link.rtt_ms, &link.error) {
                (Some(rtt), _) => format!("up, {rtt:.1} ms"),
                (None, Some(error)) => format!("down: {error}"),
                (None, None) => "down".into(),
            };
            writeln!(f, "  {:16} {}{state}", link.name, if link.border { "border, " } else { "" })?;
        }
        let Downloads { tokens_fetched, jars_fetched, jars_served } = self.downloader;
        writeln!(f, "protocols\n  downloader (system)")?;
        writeln!(
            f,
            "    tokens fetched {tokens_fetched}, jars fetched {jars_fetched}, served {jars_served}"
        )?;
        self.protocols.iter().try_for_each(|protocol| protocol.fmt(f))?;
        if !self.refusals.is_empty() {
            writeln!(f, "refusals")?;
        }
        self.refusals.iter().try_for_each(|RefusalCount { subject, reason, count }| {
            writeln!(f, "  {count:6} × {subject}: {reason}")
        })
    }
}

impl Display for Protocol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, version, usage, limits, restarts, sessions, .. } = self;
        let state = if self.running { "running" } else { "waiting to restart" };
        let left = rough_duration(Duration::from_secs(self.expires_in_s));
        writeln!(f, "  {name} {version} ({}), {state}, expires in {left}", self.hash.short())?;
        let companions: Vec<_> = self.companions.iter().map(Name::to_string).collect();
        let lists =
            [("with", &companions), ("granted", &self.granted), ("withheld", &self.withheld)];
        for (title, list) in lists.iter().filter(|(_, list)| !list.is_empty()) {
            writeln!(f, "    {title} {}", list.join(", "))?;
        }
        let cpu = usage.cpu_ms.map(|millis| format!("{millis} ms"));
        let memory = usage.peak_memory_bytes.map(|it| format!("{:.1}M", it as f64 / 1048576.0));
        let [cpu, memory] = [cpu, memory].map(|figure| figure.unwrap_or("unknown".into()));
        writeln!(
            f,
            "    cpu {cpu} (limit {}%), peak memory {memory} of {}, sessions {sessions}",
            limits.cpu,
            show_size(limits.memory)
        )?;
        let Usage { capsules_in, capsules_out, bytes_in, bytes_out, refused, .. } = usage;
        writeln!(
            f,
            "    capsules in {capsules_in} ({bytes_in} bytes), out {capsules_out} ({bytes_out} bytes), \
             refused {refused}"
        )?;
        self.last_failure
            .iter()
            .try_for_each(|why| writeln!(f, "    restarts {restarts}, last: {why}"))
    }
}

impl Display for Tree {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        /// Deeper nodes are drawn at this depth, so that a long chain is not quadratic.
        const DEEPEST: usize = 128;
        let ids: BTreeSet<_> = self.0.iter().map(|branch| &branch.id).collect();
        let mut children = BTreeMap::<_, Vec<_>>::new();
        for branch in &self.0 {
            let has_parent = branch.parent != branch.id && ids.contains(&branch.parent);
            children.entry(has_parent.then_some(&branch.parent)).or_default().push(branch);
        }
        children.values_mut().for_each(|all| all.sort_by(|a, b| b.label.cmp(&a.label)));
        // Each list is taken once. What is left after the roots' is in a cycle.
        while let Some((_, roots)) = children.pop_first() {
            let mut stack: Vec<_> =
                roots.into_iter().map(|root| (root, String::new(), ["", ""])).collect();
            while let Some((branch, mut indent, [joint, beneath])) = stack.pop() {
                writeln!(f, "{indent}{joint}{}", branch.label)?;
                indent.extend((indent.chars().count() < 3 * DEEPEST).then_some(beneath));
                let below = children.remove(&Some(&branch.id)).unwrap_or_default();
                stack.extend(below.into_iter().enumerate().map(|(at, child)| {
                    (child, indent.clone(), if at == 0 { ["└─ ", "   "] } else { ["├─ ", "│  "] })
                }));
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_node_is_drawn_once_even_in_a_cycle() {
        let branch = |pair: &str| Branch {
            id: pair[..1].into(),
            parent: pair[1..].into(),
            label: pair[..1].into(),
        };
        let tree = Tree(["a-", "ca", "ba", "db", "xy", "yx"].map(branch).into());
        assert_eq!(tree.to_string(), "a\n├─ b\n│  └─ d\n└─ c\ny\n└─ x\n");
    }
}
