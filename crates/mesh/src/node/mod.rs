//! A running node. All its state lives on one thread; each cell has two more that wait on it.

mod agent;
mod capabilities;
mod capsules;
mod cell;
mod downloader;
#[cfg(any(feature = "fuzzing", clippy))]
pub mod fuzz;
mod granted;
mod id;
mod inbound;
mod link;
mod local;
mod log;
mod mailbox;
mod neighbour;
mod outbox;
mod protocol;
mod report;
mod session;
mod state;
mod store;
mod supervisor;
mod tls;
mod wait;

use std::cell::RefCell;
use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use skep_run::{Role, Runner};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{Notify, mpsc};
use tokio::task::{LocalSet, spawn_blocking, spawn_local};

use crate::config::{self, Config};
use crate::{Error, Name, PublicKey, SecretKey, limits};
use granted::Capabilities;
use log::Log;
use neighbour::Link;
use state::Node;
use store::Store;

/// More often than an idle template leaves.
const KEEP_WARM: Duration = Duration::from_secs(300);

/// Runs the node in `folder` until the process is interrupted or terminated. `say` is given each
/// line of the log. With `cold`, it keeps no template.
pub fn run(folder: &Path, skep: Runner, cold: bool, say: fn(&str)) -> Result<(), Error> {
    let folder =
        folder.canonicalize().ok().filter(|folder| folder.join(config::FILE).exists()).ok_or_else(
            || {
                Error::Invalid(format!(
                    "there is no node in {folder:?}\nmake one with `skep node init`"
                ))
            },
        )?;
    let key = SecretKey::load(&folder.join(config::KEY))?;
    let (denials, mut denied) = mpsc::channel(limits::REFUSALS);
    let node = Rc::new(Node::new(&folder, key.public(), skep, cold, say, denials)?);
    let (tasks, counting) = (LocalSet::new(), node.clone());
    tasks.spawn_local(async move {
        while let Some((protocol, act)) = denied.recv().await {
            counting.log.refuse(protocol.as_str(), &format!("it may not {act}"));
        }
    });
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(Error::doing("start"))?;
    let served = tasks.block_on(&runtime, serve(node, &folder, &key));
    drop(tasks);
    runtime.shutdown_background();
    served
}

async fn serve(node: Rc<Node>, folder: &Path, key: &SecretKey) -> Result<(), Error> {
    let listen = |kind| signal(kind).map_err(Error::doing("listen for signals"));
    let (mut interrupt, mut terminate) =
        (listen(SignalKind::interrupt())?, listen(SignalKind::terminate())?);
    let endpoint = tls::endpoint(&node.config, key)?;
    let start = async {
        node.warm().await;
        agent::restore(&node).await;
        let listener = local::listen(folder)?;
        link::start(&node, &endpoint, key)?;
        spawn_local(local::serve(node.clone(), listener));
        let Config { name, listen, signers, .. } = &node.config;
        let idle =
            if signers.is_empty() { "; it trusts no signer, so it runs nothing" } else { "" };
        node.log.say(format!("node {name} is listening on {listen}{idle}"));
        loop {
            tokio::time::sleep(KEEP_WARM).await;
            node.warm().await;
        }
    };
    let served = tokio::select! {
        failed = start => failed,
        _ = interrupt.recv() => Ok(()),
        _ = terminate.recv() => Ok(()),
    };
    let _ = std::fs::remove_file(folder.join(config::SOCKET));
    endpoint.close(0u8.into(), b"the node stopped");
    let _ = tokio::time::timeout(Duration::from_millis(200), endpoint.wait_idle()).await;
    served.and(node.store.save().await)
}

impl Node {
    fn new(
        folder: &Path,
        key: PublicKey,
        mut skep: Runner,
        cold: bool,
        say: fn(&str),
        denials: mpsc::Sender<(Name, String)>,
    ) -> Result<Self, Error> {
        let config = Config::load(folder)?;
        if let Some(own) = config.neighbours.iter().find(|neighbour| neighbour.key == key) {
            return Err(Error::Invalid(format!(
                "the neighbour {} has this node's own key",
                own.name
            )));
        }
        if !config.signers.is_empty() {
            skep_run::Jdk::find(config.java.as_deref()).map_err(skep_run::Error::from)?;
        }
        capabilities::check_files(&config, folder)?;
        let keys = capabilities::load_keys(&config, key)?;
        keys.keys().map(|path| &**path).chain([folder]).for_each(|path| skep.hide(path.into()));
        Ok(Self {
            links: config.neighbours.iter().map(|_| Link::new()).collect(),
            store: Store::open(folder, say)?,
            config,
            key,
            skep,
            cold,
            keys,
            protocols: RefCell::default(),
            arriving: RefCell::default(),
            changed: Notify::new(),
            sessions: RefCell::default(),
            downloads: RefCell::default(),
            log: Log::new(say),
            denials,
        })
    }

    /// Has a cell waiting for each signer's next protocol, on the guess that it is granted all.
    async fn warm(&self) {
        for signer in self.config.signers.iter().filter(|_| !self.cold) {
            let all = Capabilities::new(self, signer, &capabilities::all_of(signer));
            let (skep, options) = (self.skep.clone(), all.options(self));
            if let Ok(Err(error)) =
                spawn_blocking(move || skep.warm_as(&options, Role::Protocol)).await
            {
                self.log.say(format!("no cell can be made ahead of a protocol: {error}"));
            }
        }
    }
}
