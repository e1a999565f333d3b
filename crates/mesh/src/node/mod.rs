//! A running node. All its state lives on one thread; each cell has two more that wait on it.

mod accept;
mod agent;
mod capabilities;
mod capsules;
mod cell;
mod downloader;
mod ending;
#[cfg(any(feature = "fuzzing", clippy))]
pub mod fuzz;
mod id;
mod inbound;
mod invitations;
mod join;
mod link;
mod local;
mod log;
mod mailbox;
mod neighbour;
mod orders;
mod outbox;
mod protocol;
mod reload;
mod report;
mod request;
mod session;
mod settings;
mod state;
mod store;
mod supervisor;
mod survey;
mod tls;
mod wait;
mod work;

use std::cell::RefCell;
use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use skep_run::Runner;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{Notify, Semaphore, mpsc};
use tokio::task::{LocalSet, spawn_local};

use crate::config::{self, Config};
use crate::{Error, Name, SecretKey, limits};
pub use join::{Joined, join};
use log::Log;
use settings::Settings;
use state::Node;
use store::Store;

/// More often than an idle template leaves.
const KEEP_WARM: Duration = Duration::from_secs(300);

/// Runs the node in `folder` until the process is interrupted or terminated. SIGHUP has it read its
/// file again. `say` is given each line of the log. With `cold`, it keeps no template.
pub fn run(folder: &Path, skep: Runner, cold: bool, say: fn(&str)) -> Result<(), Error> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let (runtime, tasks) = (runtime.map_err(Error::doing("start"))?, LocalSet::new());
    let served = tasks.block_on(&runtime, serve(folder, skep, cold, say));
    drop(tasks);
    runtime.shutdown_background();
    served
}

async fn serve(folder: &Path, skep: Runner, cold: bool, say: fn(&str)) -> Result<(), Error> {
    let listen = |kind| signal(kind).map_err(Error::doing("listen for signals"));
    let (mut interrupt, mut terminate) =
        (listen(SignalKind::interrupt())?, listen(SignalKind::terminate())?);
    let mut hangup = listen(SignalKind::hangup())?;
    let (denials, mut denied) = mpsc::channel(limits::REFUSALS);
    let node = Rc::new(Node::new(folder, skep, cold, say, denials)?);
    let counting = node.clone();
    spawn_local(async move {
        while let Some((protocol, act)) = denied.recv().await {
            counting.log.refuse(protocol.as_str(), &format!("it may not {act}"));
        }
    });
    let start = async {
        reload::warm(&node).await;
        agent::restore(&node).await;
        link::update(&node);
        spawn_local(local::serve(node.clone(), local::listen(&node.folder)?));
        spawn_local(accept::serve(node.clone()));
        spawn_local(keep_warm(node.clone()));
        let Config { name, listen, signers, .. } = Config::clone(&node.settings());
        let idle =
            if signers.is_empty() { "; it trusts no signer, so it runs nothing" } else { "" };
        node.log.say(format!("node {name} is listening on {listen}{idle}"));
        while hangup.recv().await.is_some() {
            if let Err(error) = reload::reload(&node) {
                node.log.refuse(config::FILE, &error.to_string());
            }
        }
        Ok(())
    };
    let served = tokio::select! {
        failed = start => failed,
        _ = interrupt.recv() => Ok(()),
        _ = terminate.recv() => Ok(()),
    };
    let _ = std::fs::remove_file(node.folder.join(config::SOCKET));
    node.endpoint.close(0u8.into(), b"the node stopped");
    let _ = tokio::time::timeout(limits::CLOSE_TIME, node.endpoint.wait_idle()).await;
    served.and(node.store.save().await)
}

async fn keep_warm(node: Rc<Node>) {
    loop {
        tokio::time::sleep(KEEP_WARM).await;
        reload::warm(&node).await;
    }
}

impl Node {
    fn new(
        folder: &Path,
        skep: Runner,
        cold: bool,
        say: fn(&str),
        denials: mpsc::Sender<(Name, String)>,
    ) -> Result<Self, Error> {
        let folder = config::find(folder)?;
        let secret = SecretKey::load(&folder.join(config::KEY))?;
        let settings =
            Settings::new(Config::load(&folder)?, &folder, secret.public(), skep.clone())?;
        Ok(Self {
            // First, since it says so if the node is running already.
            store: Store::open(&folder, say)?,
            endpoint: tls::endpoint(&settings, &secret)?,
            folder,
            settings: Rc::new(settings).into(),
            secret,
            skep,
            cold,
            links: RefCell::default(),
            invitations: Default::default(),
            protocols: RefCell::default(),
            arriving: RefCell::default(),
            changed: Notify::new(),
            sessions: RefCell::default(),
            downloads: RefCell::default(),
            surveys: RefCell::default(),
            surveying: Semaphore::new(limits::SURVEYS),
            log: Log::new(say),
            denials,
        })
    }
}
