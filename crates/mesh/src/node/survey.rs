//! A survey of the fleet. It is the node's own, so it also reaches nodes that run no protocol.
//!
//! A node that hears of a survey for the first time asks its other neighbours, and answers with
//! what they said and with what it says of itself. So each link is asked at most once each way.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use tokio::task::JoinSet;

use super::neighbour::Link;
use super::request::Request;
use super::state::Node;
use super::store::Roster;
use crate::fleet::{Fleet, Member, Peer, Running, Summary, Unreached};
use crate::key::random;
use crate::{Error, PublicKey, frame, limits};

/// Surveys the fleet for the node's owner.
pub async fn fleet(node: &Node) -> Result<Fleet, Error> {
    let Some(frames) = gather(node, None, u64::from_ne_bytes(random()), limits::SURVEY_TIME).await
    else {
        return Error::refused("the fleet's status is too large");
    };
    let mut members: BTreeMap<_, _> = members(&frames).map(|member| (member.key, member)).collect();
    members.insert(node.key(), describe(node, true));
    let (earlier, mut unreached) = (node.store.roster(), Vec::new());
    let roster = follow_links(node.key(), &members, &earlier, &mut unreached);
    if roster != earlier {
        node.store.keep_roster(roster).await;
    }
    unreached.sort_by(|a, b| a.name.cmp(&b.name));
    let mut nodes: Vec<_> = members.into_values().collect();
    nodes.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(Fleet { format: 1, nodes, unreached })
}

/// Answers a neighbour, or the owner. Returns `None` rather than leave out a node that answered.
pub async fn gather(node: &Node, from: Option<&Link>, id: u64, time: Duration) -> Option<Vec<u8>> {
    if from.is_some_and(|link| link.border) {
        return None;
    }
    if node.surveys.borrow().contains(&id) {
        return Some(Vec::new());
    }
    // Only the owner waits for a place. Two nodes that waited could each hold up the other.
    let _place = match from {
        None => node.surveying.acquire().await.ok()?,
        Some(_) => node.surveying.try_acquire().ok()?,
    };
    node.surveys.borrow_mut().push_front(id);
    node.surveys.borrow_mut().truncate(limits::REMEMBERED_SURVEYS);
    // Each node gives up before the one that asked it does, so a silent node costs only its own part.
    let time = time.min(limits::SURVEY_TIME).saturating_sub(limits::SURVEY_HOP_TIME);
    let mut asked = JoinSet::new();
    for link in node.links() {
        let is_onward = !link.border && from.is_none_or(|from| from.index != link.index);
        if let Some(connection) = link.connection().filter(|_| is_onward && !time.is_zero()) {
            let request = Request::Survey { id, time };
            asked.spawn_local(
                async move { request.ask(&connection, limits::SURVEY_BYTES, time).await },
            );
        }
    }
    let mut frames = Vec::new();
    while let Some(answer) = asked.join_next().await {
        let answer = answer.ok().flatten().unwrap_or_default();
        frames.extend(Some(answer).filter(|answer| is_whole(answer)).unwrap_or_default());
        (frames.len() <= limits::SURVEY_BYTES).then_some(())?;
    }
    let own = describe(node, node.settings().share_status);
    frame::put(&mut frames, &[&serde_json::to_vec(&own).ok()?]);
    Some(frames)
}

/// What cannot be read is passed over, and its node is then among those that were not reached.
pub fn members(mut frames: &[u8]) -> impl Iterator<Item = Member> {
    let json = std::iter::from_fn(move || frame::split(&mut frames));
    json.filter_map(|json| serde_json::from_slice(json).ok()).take(limits::TREE_NODES)
}

fn is_whole(mut frames: &[u8]) -> bool {
    while frame::split(&mut frames).is_some() {}
    frames.is_empty()
}

fn describe(node: &Node, with_status: bool) -> Member {
    let protocols = node.protocols.borrow();
    let protocols = protocols.values().map(|protocol| Running {
        name: protocol.claims.name.clone(),
        version: protocol.claims.version,
        hash: protocol.claims.code,
        running: protocol.control.borrow().is_some(),
        restarts: protocol.restarts.get(),
        last_failure: protocol.last_failure.borrow().clone(),
    });
    let status = with_status.then(|| Summary {
        skep: env!("CARGO_PKG_VERSION").into(),
        protocols: protocols.collect(),
        refusals: node.log.refusals().into_iter().take(limits::SURVEY_REFUSALS).collect(),
    });
    let inside = node.links().into_iter().filter(|link| !link.border);
    let peers =
        inside.map(|link| Peer { name: link.name.clone(), key: link.key, up: link.is_up() });
    Member {
        name: node.settings().name.clone(),
        key: node.key(),
        neighbours: peers.collect(),
        status,
    }
}

/// Follows the links from this node. Past a node that did not answer, it follows those that the
/// node had when it last did. So a node is forgotten once no link leads to it.
fn follow_links(
    root: PublicKey,
    members: &BTreeMap<PublicKey, Member>,
    earlier: &Roster,
    unreached: &mut Vec<Unreached>,
) -> Roster {
    let (mut roster, mut next, mut seen) =
        (Roster::new(), VecDeque::from([root]), BTreeSet::from([root]));
    while let Some(key) = next.pop_front().filter(|_| roster.len() < limits::TREE_NODES) {
        let member = members.get(&key);
        let peers = member.map(|member| &member.neighbours).or(earlier.get(&key));
        for peer in peers.into_iter().flatten().filter(|peer| seen.insert(peer.key)) {
            next.push_back(peer.key);
            let reason = match member {
                _ if members.contains_key(&peer.key) => continue,
                None => "it lies beyond a node that was not reached".into(),
                Some(member) if !peer.up => format!("its link to {} is down", member.name),
                Some(member) => {
                    format!("it is silent, has an older skep, or {} is its border", member.name)
                }
            };
            unreached.push(Unreached { name: peer.name.clone(), key: peer.key, reason });
        }
        roster.insert(key, peers.cloned().unwrap_or_default());
    }
    roster
}
