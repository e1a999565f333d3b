//! What a protocol is given: only what both its token and the node's policy allow.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use skep_run::Options;

use super::granted::{Capabilities, Keys};
use super::state::Node;
use crate::config::{Config, Limits, Signer};
use crate::{Error, Grants, Name, PublicKey, SecretKey};

impl Capabilities {
    pub fn new(node: &Node, policy: &Signer, token: &Grants) -> Self {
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
        let links = node.config.neighbours.iter().map(|neighbour| {
            let is_asked = neighbour.border && token.borders.contains(&neighbour.name);
            let is_granted = is_asked && policy.borders.contains(&neighbour.name);
            if is_asked {
                note(is_granted, format!("border {}", neighbour.name));
            }
            is_granted || !neighbour.border
        });
        let links = links.collect();
        let least =
            |token: Option<u64>, policy: u64| token.map_or(policy, |token| token.min(policy));
        let limits = Limits {
            cpu: least(token.cpu, policy.limits.cpu),
            memory: least(token.memory, policy.limits.memory),
            bandwidth: least(token.bandwidth, policy.limits.bandwidth),
            ..policy.limits
        };
        Self { read, write, keys, links, limits, granted, withheld }
    }

    /// The cell that holds a protocol to these.
    pub fn options(&self, node: &Node) -> Options {
        let mut options = Options { cold: node.cold, ..Options::default() };
        options.java.home.clone_from(&node.config.java);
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

/// The grants of a token that asks for all that the policy has.
pub fn all_of(policy: &Signer) -> Grants {
    let names = |files: &BTreeMap<Name, PathBuf>| files.keys().cloned().collect();
    Grants { read: names(&policy.read), write: names(&policy.write), ..Grants::default() }
}

pub fn check_files(config: &Config, folder: &Path) -> Result<(), Error> {
    let mut files =
        config.signers.iter().flat_map(|signer| signer.read.iter().chain(&signer.write));
    match files.find(|(_, path)| path.canonicalize().is_ok_and(|path| path.starts_with(folder))) {
        None => Ok(()),
        Some((name, path)) => Err(Error::Invalid(format!(
            "{name} is {path:?}, in the node's folder, which no protocol can see\nmove it elsewhere"
        ))),
    }
}

pub fn load_keys(config: &Config, own: PublicKey) -> Result<Keys, Error> {
    let load = |path: &PathBuf| match SecretKey::load(path)? {
        // A protocol chooses what is signed, so it could pass for the node, or for a signer.
        key if key.public() == own || config.signer(&key.public()).is_some() => {
            Err(Error::Invalid(format!(
                "{path:?} is the node's key or a signer's, which no protocol may use\n\
             make another with `skep protocol key FILE`"
            )))
        }
        key => Ok((path.clone(), Rc::new(key))),
    };
    config.signers.iter().flat_map(|signer| signer.keys.values()).map(load).collect()
}
