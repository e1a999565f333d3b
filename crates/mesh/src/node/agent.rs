//! The authorisation agent, which alone creates protocols.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use tokio::task::spawn_local;

use super::capabilities::Capabilities;
use super::cell::Cell;
use super::ending::end;
use super::id::Id;
use super::neighbour::Link;
use super::protocol::Protocol;
use super::settings::Settings;
use super::state::{Arriving, Node};
use super::supervisor;
use super::wait::until;
use crate::manifest::Manifest;
use crate::{Claims, Error, Name, Revocation, Token, limits};

/// A token that has passed every check. No code is fetched or run without one.
pub struct Authorised {
    token: Token,
    claims: Claims,
    capabilities: Capabilities,
    /// Those under which it passed.
    settings: Rc<Settings>,
    /// It ran until the node stopped, so a cell that fails to start is a crash like any other.
    has_run: bool,
}

/// While it lives, no other version of the protocol is being created, and there is room for this one.
struct Turn<'n> {
    node: &'n Node,
    name: Name,
}

/// While it lives, the earlier version takes nothing new, so the upgrade's `start` finds all that
/// it has done. If the upgrade is not installed by the end, that ends, and the earlier one goes on.
struct Trial<'t> {
    node: &'t Node,
    earlier: &'t Protocol,
    upgrade: &'t Protocol,
}

pub fn authorise(node: &Node, token: Token) -> Result<Authorised, Error> {
    let settings = node.settings();
    if settings.signers.is_empty() {
        return Error::refused("this node trusts no signer");
    }
    let claims = token.verify(settings.signers.iter().map(|signer| signer.key))?;
    let capabilities = permit(&settings, &claims)?;
    check_standing(node, &claims)?;
    Ok(Authorised { token, claims, capabilities, settings, has_run: false })
}

/// Runs a protocol, in place of an earlier version if it gets through its `start`. `fetch` is
/// awaited only if the protocol is not running by then and there is room for it.
pub async fn create(
    node: &Rc<Node>,
    Authorised { token, claims, capabilities, settings, has_run }: Authorised,
    fetch: impl Future<Output = Result<Vec<u8>, Error>>,
) -> Result<Rc<Protocol>, Error> {
    until(&node.changed, || (!node.arriving.borrow().contains_key(&claims.name)).then_some(()))
        .await;
    let earlier = node.protocol(&claims.name);
    if let Some(same) = earlier.as_ref().filter(|earlier| earlier.id() == Id::of(&claims)) {
        return Ok(same.clone());
    }
    check_standing(node, &claims)?;
    let turn = Turn::take(node, &claims)?;
    let jar = match earlier.as_ref().filter(|earlier| earlier.claims.code == claims.code) {
        Some(renewed) => renewed.jar().into(),
        None => fetch.await?,
    };
    claims.check_jar(&jar)?;
    let manifest = Manifest::of_jar(&jar)?;
    if (&manifest.name, manifest.version) != (&claims.name, claims.version) {
        return Error::refused("the jar's name or version is not the token's");
    }
    let protocol = Rc::new(Protocol::new(token, claims, manifest, jar, capabilities));
    let check_again = || {
        check_standing(node, &protocol.claims)?;
        match Rc::ptr_eq(&settings, &node.settings()) || is_unchanged(node, &protocol)? {
            true => Ok(()),
            false => Err(Error::Failed("the node's policy changed while it was starting".into())),
        }
    };
    check_again()?;
    let cell = match Cell::start(node, &protocol).await {
        Err(error) if !has_run => return Err(error),
        cell => cell,
    };
    match earlier.filter(|earlier| node.is_installed(earlier)) {
        None => {
            check_again()?;
            install(node, &protocol);
            supervisor::start(node, &protocol, cell);
        }
        Some(earlier) => {
            let _trial = Trial::begin(&turn, &earlier, &protocol).await;
            check_again()?;
            supervisor::start(node, &protocol, cell);
            protocol.passed_trial().await.map_err(|why| {
                Error::Refused(format!("{protocol} does not start, so {earlier} runs on: {why}"))
            })?;
            check_again()?;
            end(node, &earlier, "it was replaced");
            install(node, &protocol);
            supervisor::open_sessions(node, &protocol);
        }
    }
    Ok(protocol)
}

/// After the settings have changed: ends each protocol that they no longer allow, and restarts
/// each to which they give other capabilities.
pub fn review(node: &Rc<Node>) {
    let running: Vec<_> = node.protocols.borrow().values().cloned().collect();
    for protocol in running {
        match is_unchanged(node, &protocol) {
            Ok(true) => continue,
            Ok(false) => end(node, &protocol, "the node's policy for it has changed"),
            Err(error) => {
                end(node, &protocol, &error.to_string());
                continue;
            }
        }
        let node = node.clone();
        spawn_local(async move {
            if let Err(error) = resume(&node, protocol.token.clone(), protocol.jar()).await {
                node.log.refuse(protocol.claims.name.as_str(), &error.to_string());
            }
        });
    }
}

/// Takes on the revocations that are new, and ends what they name. They are not yet on disk.
pub fn revoke(node: &Node, revocations: Vec<Revocation>) -> Result<(), Error> {
    let take = |revocation: Revocation| {
        if node.store.is_revoked(revocation.signer, revocation.code) {
            return Ok(false);
        }
        if node.settings().signer(&revocation.signer).is_none() || !revocation.is_genuine() {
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
    for (name, token, code) in node.store.kept() {
        if let Err(error) = async { resume(node, token, &node.store.jar(code)?).await }.await {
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

    pub fn may_use(&self, link: &Link) -> bool {
        self.capabilities.has_link(link)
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
    match node.protocol(name) {
        Some(running) if running.id() == Id::of(claims) => return Ok(()),
        // It would be gone, and the version before it too, without a record of either.
        Some(_) if claims.grants.once => {
            return Error::refused(format!("a protocol with the name {name} is running"));
        }
        _ => {}
    }
    node.store.check_is_unspent(Id::of(claims))?;
    node.store.check_is_latest(claims)
}

/// What the settings give a protocol, if they allow it at all.
fn permit(settings: &Settings, claims: &Claims) -> Result<Capabilities, Error> {
    match settings.signer(&claims.signer) {
        None => Error::refused("this node no longer trusts its signer"),
        Some(signer) if !signer.takes(&claims.name, claims.grants.once) => {
            Error::refused(format!("this node does not take {} from its signer", claims.name))
        }
        Some(signer) => Ok(Capabilities::new(settings, signer, &claims.grants)),
    }
}

fn is_unchanged(node: &Node, protocol: &Protocol) -> Result<bool, Error> {
    Ok(permit(&node.settings(), &protocol.claims)? == protocol.capabilities)
}

/// Starts a protocol that has run here before.
async fn resume(node: &Rc<Node>, token: Token, jar: &[u8]) -> Result<(), Error> {
    loop {
        let authorised = Authorised { has_run: true, ..authorise(node, token.clone())? };
        let settings = authorised.settings.clone();
        let created = create(node, authorised, async { Ok(jar.into()) }).await;
        // If the settings have changed meanwhile, it starts under the new ones.
        if created.is_ok() || Rc::ptr_eq(&settings, &node.settings()) {
            return created.map(drop);
        }
    }
}

fn install(node: &Rc<Node>, protocol: &Rc<Protocol>) {
    match protocol.claims.grants.once {
        true => node.store.spend(&protocol.claims, "it runs only once"),
        false => node.store.keep(protocol),
    }
    node.protocols.borrow_mut().insert(protocol.claims.name.clone(), protocol.clone());
    node.log.say(format!("started {protocol}"));
    spawn_local(expire(node.clone(), protocol.clone()));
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
        for (name, &Arriving { size, .. }) in node.arriving.borrow().iter() {
            let counted = sizes.entry(name.clone()).or_default();
            *counted = size.max(*counted);
        }
        sizes.insert(claims.name.clone(), claims.size);
        if sizes.len() > node.settings().protocols {
            return Error::refused(format!(
                "this node runs at most {} protocols",
                node.settings().protocols
            ));
        }
        if claims.size > limits::JAR_BYTES as u64
            || sizes.values().sum::<u64>() > node.settings().store
        {
            return Error::refused(format!("the code store has no room for {} bytes", claims.size));
        }
        let arriving = Arriving { id: Id::of(claims), size: claims.size, on_trial: None };
        node.arriving.borrow_mut().insert(claims.name.clone(), arriving);
        Ok(Self { node, name: claims.name.clone() })
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.node.arriving.borrow_mut().remove(&self.name);
        self.node.changed.notify_waiters();
    }
}

impl<'t> Trial<'t> {
    async fn begin(turn: &Turn<'t>, earlier: &'t Protocol, upgrade: &'t Rc<Protocol>) -> Self {
        let trial = Self { node: turn.node, earlier, upgrade };
        earlier.drain().await;
        if let Some(arriving) = turn.node.arriving.borrow_mut().get_mut(&turn.name) {
            arriving.on_trial = Some(upgrade.clone());
        }
        trial
    }
}

impl Drop for Trial<'_> {
    fn drop(&mut self) {
        if !self.node.is_installed(self.upgrade) {
            self.upgrade.end();
            self.earlier.resume();
        }
    }
}
