//! The authorisation agent, which alone creates and ends protocols.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use tokio::task::spawn_local;

use super::cell::Cell;
use super::granted::Capabilities;
use super::id::Id;
use super::protocol::Protocol;
use super::state::Node;
use super::supervisor;
use super::wait::until;
use crate::manifest::Manifest;
use crate::{Claims, Error, Name, Revocation, Token, limits};

/// A token that has passed every check. No code is fetched or run without one.
pub struct Authorised {
    token: Token,
    claims: Claims,
    capabilities: Capabilities,
    /// It ran until the node stopped, so a cell that fails to start is a crash like any other.
    has_run: bool,
}

/// While it lives, no other version of the protocol is being created, and there is room for this one.
struct Turn<'n> {
    node: &'n Node,
    name: Name,
}

pub fn authorise(node: &Node, token: Token) -> Result<Authorised, Error> {
    if node.config.signers.is_empty() {
        return Error::refused("this node trusts no signer");
    }
    let claims = token.verify(node.config.signers.iter().map(|signer| signer.key))?;
    let signer = node.config.signer(&claims.signer).expect("it was among them");
    if signer.protocols.as_ref().is_some_and(|names| !names.contains(&claims.name)) {
        return Error::refused(format!("this node does not take {} from its signer", claims.name));
    }
    check_standing(node, &claims)?;
    let capabilities = Capabilities::new(node, signer, &claims.grants);
    Ok(Authorised { token, claims, capabilities, has_run: false })
}

/// Runs a protocol, in place of an earlier version if its cell starts. `fetch` is awaited only if
/// the protocol is not running by then and there is room for it.
pub async fn create(
    node: &Rc<Node>,
    Authorised { token, claims, capabilities, has_run }: Authorised,
    fetch: impl Future<Output = Result<Vec<u8>, Error>>,
) -> Result<Rc<Protocol>, Error> {
    until(&node.changed, || (!node.arriving.borrow().contains_key(&claims.name)).then_some(()))
        .await;
    check_standing(node, &claims)?;
    let earlier = node.protocol(&claims.name);
    if let Some(same) = earlier.as_ref().filter(|earlier| earlier.id() == Id::of(&claims)) {
        return Ok(same.clone());
    }
    let _turn = Turn::take(node, &claims)?;
    let jar = match earlier.as_ref().filter(|earlier| earlier.claims.code == claims.code) {
        Some(renewed) => renewed.jar().into(),
        None => fetch.await?,
    };
    claims.check_jar(&jar)?;
    let manifest = Manifest::of_jar(&jar)?;
    if (&manifest.name, manifest.version) != (&claims.name, claims.version) {
        return Error::refused("the jar's name or version is not the token's");
    }
    check_standing(node, &claims)?;
    let protocol = Rc::new(Protocol::new(token, claims, manifest, jar, capabilities));
    let cell = match Cell::start(node, &protocol).await {
        Err(error) if !has_run => return Err(error),
        cell => cell,
    };
    if let Some(earlier) = &earlier {
        earlier.drain().await;
    }
    if let Err(error) = check_standing(node, &protocol.claims) {
        earlier.iter().for_each(|earlier| earlier.resume());
        return Err(error);
    }
    earlier.iter().for_each(|earlier| end(node, earlier, "it was replaced"));
    node.store.keep(&protocol);
    node.protocols.borrow_mut().insert(protocol.claims.name.clone(), protocol.clone());
    node.log.say(format!("started {protocol}"));
    supervisor::start(node, &protocol, cell);
    spawn_local(expire(node.clone(), protocol.clone()));
    Ok(protocol)
}

/// Takes on the revocations that are new, and ends what they name. They are not yet on disk.
pub fn revoke(node: &Node, revocations: Vec<Revocation>) -> Result<(), Error> {
    let take = |revocation: Revocation| {
        if node.store.is_revoked(revocation.signer, revocation.code) {
            return Ok(false);
        }
        if node.config.signer(&revocation.signer).is_none() || !revocation.is_genuine() {
            return Error::refused("the revocation is not from a signer that this node trusts");
        }
        let is_named = |protocol: &&Rc<Protocol>| {
            (protocol.claims.signer, protocol.claims.code) == (revocation.signer, revocation.code)
        };
        let named = node.protocols.borrow().values().find(is_named).cloned();
        named.iter().for_each(|protocol| end(node, protocol, "it was revoked"));
        node.store.revoke(revocation).map(|()| true)
    };
    let outcomes: Vec<_> = revocations.into_iter().map(take).collect();
    if outcomes.contains(&Ok(true)) {
        node.store.save_later();
        node.changed.notify_waiters();
    }
    outcomes.into_iter().try_for_each(|outcome| outcome.map(drop))
}

/// Starts what ran when the node stopped, if today's policy still allows it.
pub async fn restore(node: &Rc<Node>) {
    let start = async |token, code| {
        let authorised = Authorised { has_run: true, ..authorise(node, token)? };
        create(node, authorised, async { node.store.jar(code) }).await
    };
    for (name, token, code) in node.store.kept() {
        if let Err(error) = start(token, code).await {
            node.log.refuse(name.as_str(), &error.to_string());
            if !matches!(error, Error::Failed(_)) {
                node.store.discard(code);
            }
        }
    }
}

impl Authorised {
    pub fn claims(&self) -> &Claims {
        &self.claims
    }

    pub fn may_use(&self, link: usize) -> bool {
        self.capabilities.links[link]
    }
}

/// The checks whose answers change with time, and so are made again after each wait.
fn check_standing(node: &Node, claims: &Claims) -> Result<(), Error> {
    let Claims { name, version, .. } = claims;
    if claims.time_left().is_zero() {
        return Error::refused("the token has expired");
    }
    if node.store.is_revoked(claims.signer, claims.code) {
        return Error::refused(format!("{name} {version} is revoked"));
    }
    if node.protocol(name).is_some_and(|running| running.claims.signer != claims.signer) {
        return Error::refused(format!("another signer's protocol has the name {name}"));
    }
    node.store.check_is_latest(claims)
}

fn end(node: &Node, protocol: &Protocol, why: &str) {
    if protocol.end() {
        node.protocols.borrow_mut().remove(&protocol.claims.name);
        node.store.discard(protocol.claims.code);
        node.log.say(format!("ended {protocol}: {why}"));
        node.changed.notify_waiters();
    }
}

async fn expire(node: Rc<Node>, protocol: Rc<Protocol>) {
    /// The clock may be set, or the machine suspended, meanwhile.
    const LONGEST_SLEEP: Duration = Duration::from_secs(10);
    let expiry = async {
        while !protocol.claims.time_left().is_zero() {
            tokio::time::sleep(protocol.claims.time_left().min(LONGEST_SLEEP)).await;
        }
    };
    protocol.while_it_lives(expiry).await;
    end(&node, &protocol, "its token has expired");
}

impl<'n> Turn<'n> {
    fn take(node: &'n Node, claims: &Claims) -> Result<Self, Error> {
        let running = node.protocols.borrow();
        let mut sizes: BTreeMap<_, _> =
            running.iter().map(|(name, p)| (name.clone(), p.claims.size)).collect();
        for (name, &(_, size)) in node.arriving.borrow().iter() {
            let counted = sizes.entry(name.clone()).or_default();
            *counted = size.max(*counted);
        }
        sizes.insert(claims.name.clone(), claims.size);
        if sizes.len() > node.config.protocols {
            return Error::refused(format!(
                "this node runs at most {} protocols",
                node.config.protocols
            ));
        }
        if claims.size > limits::JAR_BYTES as u64 || sizes.values().sum::<u64>() > node.config.store
        {
            return Error::refused(format!("the code store has no room for {} bytes", claims.size));
        }
        node.arriving.borrow_mut().insert(claims.name.clone(), (Id::of(claims), claims.size));
        Ok(Self { node, name: claims.name.clone() })
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.node.arriving.borrow_mut().remove(&self.name);
        self.node.changed.notify_waiters();
    }
}
