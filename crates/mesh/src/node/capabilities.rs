//! What a protocol is given: only what both its token and the node's policy allow.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::rc::Rc;

use skep_run::Options;

use super::neighbour::Link;
use super::settings::Settings;
use crate::config::{Limits, Signer};
use crate::host::Fact;
use crate::{Grants, Name, SecretKey};

/// All that a protocol's cell takes from the node's file. If it changes, the cell is replaced.
#[derive(PartialEq)]
pub struct Capabilities {
    pub read: Vec<(Name, PathBuf)>,
    pub write: Vec<(Name, PathBuf)>,
    pub keys: Vec<(Name, Rc<SecretKey>)>,
    pub facts: Vec<(Name, Fact)>,
    borders: BTreeSet<Name>,
    pub limits: Limits,
    pub granted: Vec<String>,
    pub withheld: Vec<String>,
    pub node_name: Name,
    java: Option<PathBuf>,
    /// The keys' files, if it has a grant that they must be hidden from.
    hidden: Vec<PathBuf>,
}

impl Capabilities {
    pub fn new(node: &Settings, policy: &Signer, token: &Grants) -> Self {
        let (mut granted, mut withheld) = (Vec::new(), Vec::new());
        let mut note =
            |is_granted, what| if is_granted { granted.push(what) } else { withheld.push(what) };
        let mut both = |kind, asked: &BTreeSet<Name>, allowed: &BTreeMap<Name, PathBuf>| {
            let look_up = |name: &Name| {
                let path = allowed.get(name).filter(|path| path.exists());
                note(path.is_some(), format!("{kind} {name}"));
                Some((name.clone(), path?.clone()))
            };
            asked.iter().filter_map(look_up).collect::<Vec<_>>()
        };
        let (read, write) =
            (both("read", &token.read, &policy.read), both("write", &token.write, &policy.write));
        let keys = both("key", &token.keys, &policy.keys);
        let keys = keys.into_iter().map(|(name, path)| (name, node.keys[&path].clone())).collect();
        let mut facts = Vec::new();
        for name in &token.facts {
            note(policy.facts.contains_key(name), format!("fact {name}"));
            facts.extend(policy.facts.get(name).map(|fact| (name.clone(), fact.clone())));
        }
        let mut borders = BTreeSet::new();
        for name in node.neighbours.iter().filter(|it| it.border).map(|border| &border.name) {
            if token.borders.contains(name) {
                note(policy.borders.contains(name), format!("border {name}"));
                borders.extend(policy.borders.get(name).cloned());
            }
        }
        let least =
            |token: Option<u64>, policy: u64| token.map_or(policy, |token| token.min(policy));
        let limits = Limits {
            cpu: least(token.cpu, policy.limits.cpu),
            memory: least(token.memory, policy.limits.memory),
            bandwidth: least(token.bandwidth, policy.limits.bandwidth),
            ..policy.limits
        };
        let has_files = !read.is_empty() || !write.is_empty();
        let hidden = node.keys.keys().filter(|_| has_files).cloned().collect();
        let (node_name, java) = (node.name.clone(), node.java.clone());
        Self {
            read,
            write,
            keys,
            facts,
            borders,
            limits,
            granted,
            withheld,
            node_name,
            java,
            hidden,
        }
    }

    /// Whether the protocol may use a link, in either direction.
    pub fn has_link(&self, link: &Link) -> bool {
        !link.is_removed() && (!link.border || self.borders.contains(&link.name))
    }

    /// The cell that holds a protocol to these.
    pub fn options(&self, cold: bool) -> Options {
        let mut options = Options { cold, ..Options::default() };
        options.java.home.clone_from(&self.java);
        // A file that has gone since would keep the cell from starting.
        let paths = |files: &[(Name, PathBuf)]| {
            files.iter().map(|(_, path)| path.clone()).filter(|path| path.exists()).collect()
        };
        let policy = &mut options.policy;
        (policy.grants.read, policy.grants.write) = (paths(&self.read), paths(&self.write));
        policy.limits.memory = Some(self.limits.memory);
        policy.limits.disk = Some(self.limits.disk);
        policy.limits.threads = Some(self.limits.threads);
        options
    }
}

/// The grants of a token that asks for every file that the policy has.
pub fn all_of(policy: &Signer) -> Grants {
    let names = |files: &BTreeMap<Name, PathBuf>| files.keys().cloned().collect();
    Grants { read: names(&policy.read), write: names(&policy.write), ..Grants::default() }
}
