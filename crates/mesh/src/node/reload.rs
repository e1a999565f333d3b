//! Takes on a new configuration while the node runs. What has not changed is left alone.

use std::net::UdpSocket;
use std::rc::Rc;

use tokio::task::{spawn_blocking, spawn_local};

use super::capabilities::{self, Capabilities};
use super::settings::Settings;
use super::state::Node;
use super::{agent, link, tls};
use crate::config::Config;
use crate::{Error, limits};

/// If the file is wrong, nothing changes.
pub fn reload(node: &Rc<Node>) -> Result<(), Error> {
    let reloaded = Config::load(&node.folder).and_then(|config| apply(node, config));
    reloaded.map_err(|error| Error::Refused(format!("{error}\nthe node goes on as it was")))?;
    node.log.say("read node.toml again".into());
    Ok(())
}

pub fn apply(node: &Rc<Node>, config: Config) -> Result<(), Error> {
    let new = Settings::new(config, &node.folder, node.key(), node.skep.clone())?;
    if node.links.borrow().len() + new.neighbours.len() > limits::LINKS {
        return Error::refused("the node has had too many different neighbours; restart it");
    }
    let server = tls::server(&new, &node.secret, tls::Callers::Neighbours)?;
    if new.listen != node.settings().listen {
        let moved = UdpSocket::bind(new.listen).and_then(|socket| node.endpoint.rebind(socket));
        moved.map_err(Error::doing(&format!("listen on {} without a restart", new.listen)))?;
    }
    node.endpoint.set_server_config(Some(server));
    let new = Rc::new(new);
    node.settings.replace(new.clone());
    agent::review(node);
    link::update(node);
    for session in node.sessions.borrow().values() {
        if !new.may_talk(session.user, &session.protocol) {
            session.forbidden.notify_one();
        }
    }
    let node = node.clone();
    spawn_local(async move { warm(&node).await });
    Ok(())
}

/// Has a cell waiting for each signer's next protocol, on the guess that it is granted all.
pub async fn warm(node: &Node) {
    let settings = node.settings();
    for signer in settings.signers.iter().filter(|_| !node.cold) {
        let all = Capabilities::new(&settings, signer, &capabilities::all_of(signer));
        let (skep, options) = (settings.skep.clone(), all.options(false));
        let warmed = spawn_blocking(move || skep.warm_as(&options, skep_run::Role::Protocol));
        if let Ok(Err(error)) = warmed.await {
            node.log.say(format!("no cell can be made ahead of a protocol: {error}"));
        }
    }
}
