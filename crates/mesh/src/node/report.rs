//! Gathers a node's status, and a protocol's tree.

use std::rc::Rc;
use std::time::Duration;

use tokio::task::spawn_blocking;

use super::mailbox::{Event, Record};
use super::protocol::Protocol;
use super::state::Node;
use crate::counters::Operation;
use crate::status::{self, Status, Tree};
use crate::{Error, Name};

/// A tree is taken to be whole when no node has been added for so long.
const QUIET: Duration = Duration::from_millis(750);
const MAX_WAITS: usize = 40;

pub async fn status(node: &Node) -> Status {
    let running: Vec<Rc<Protocol>> = node.protocols.borrow().values().cloned().collect();
    let mut protocols = Vec::new();
    for protocol in &running {
        protocols.push(describe(node, protocol).await);
    }
    let settings = node.settings();
    Status {
        format: 1,
        name: settings.name.clone(),
        key: node.key(),
        listen: settings.listen,
        signers: settings.signers.len(),
        revocations: node.store.revocation_count(),
        links: node.links().iter().map(|link| link.status()).collect(),
        downloader: *node.downloads.borrow(),
        protocols,
        refusals: node.log.refusals(),
    }
}

pub async fn tree(node: &Node, name: &Name) -> Result<Tree, Error> {
    let Some(protocol) = node.protocol(name) else {
        return Error::refused(format!("{name} does not run on this node"));
    };
    if protocol.branches.borrow().is_some() {
        return Error::refused("its tree is being drawn for someone else; try again");
    }
    protocol.branches.replace(Some(Vec::new()));
    protocol.post(Event::Survey, Record::default());
    let count = || protocol.branches.borrow().as_ref().map(Vec::len);
    let is_behind = || protocol.mailbox.borrow().as_ref().is_some_and(|mail| !mail.is_drained());
    for _ in 0..MAX_WAITS {
        let before = count();
        tokio::time::sleep(QUIET).await;
        // A busy cell may not have heard the question yet.
        if count() == before && (before != Some(0) || !is_behind()) {
            break;
        }
    }
    let branches = protocol.branches.take().filter(|branches| !branches.is_empty());
    branches.map(Tree).ok_or_else(|| Error::Refused(format!("{name} reports no tree")))
}

async fn describe(node: &Node, protocol: &Protocol) -> status::Protocol {
    let Protocol { claims, manifest, capabilities, .. } = protocol;
    let control = protocol.control.borrow().clone();
    let measured = match control {
        Some(control) => spawn_blocking(move || control.usage()).await.ok().flatten(),
        // It has no cell while it waits to restart.
        None => Some(Default::default()),
    };
    let (cpu_ms, peak_memory_bytes) =
        measured.map(|usage| (usage.cpu.as_millis() as u64, usage.peak_memory)).unzip();
    let named = |stocks: [u32; 4]| {
        Operation::ALL.map(|counter| counter.name().into()).into_iter().zip(stocks).collect()
    };
    let classes = manifest.capsules().map(|capsule| capsule.class.0.clone());
    status::Protocol {
        name: claims.name.clone(),
        version: claims.version,
        hash: claims.code,
        signer: claims.signer,
        expires_in_s: claims.time_left().as_secs(),
        running: protocol.control.borrow().is_some(),
        restarts: protocol.restarts.get(),
        last_failure: protocol.last_failure.borrow().clone(),
        companions: manifest.parts.iter().rev().skip(1).map(|part| part.name.clone()).collect(),
        granted: capabilities.granted.clone(),
        withheld: capabilities.withheld.clone(),
        limits: capabilities.limits,
        usage: status::Usage { cpu_ms, peak_memory_bytes, ..*protocol.usage.borrow() },
        sessions: node
            .sessions
            .borrow()
            .values()
            .filter(|session| session.protocol == claims.name)
            .count(),
        counters: classes.zip(protocol.counters.borrow_mut().stocks().map(named)).collect(),
    }
}
