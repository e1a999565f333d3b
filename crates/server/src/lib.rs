//! Serves jobs over HTTP, on one machine or many.
//!
//! Each API turns its request into one kind of task. The task is stored, waits for its token's
//! turn, and is run by the `skep` library, here or on a worker that NATS hands it to.

#![forbid(unsafe_code)]

mod config;
mod execute;
mod http;
mod jobs;
mod languages;
mod limits;
mod log;
mod metrics;
mod nats;
mod task;
mod tokens;

use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde_json::json;
use skep_run::Runner;
use tokio::signal::unix::{Signal, SignalKind, signal};

use config::Config;
use execute::Executor;
#[cfg(any(feature = "fuzzing", clippy))]
pub use http::fuzz;
use jobs::{Jobs, Store};
use tokens::Tokens;

/// What a server and a worker both need in order to run jobs.
pub struct Machine {
    pub skep: Runner,
    /// The ceiling of every job.
    pub options: skep_run::Options,
    /// A TOML file of tokens, languages and NATS credentials.
    pub config: Option<PathBuf>,
    /// How many jobs run at once. By default, one for each core.
    pub slots: Option<usize>,
}

pub struct Service {
    pub listen: SocketAddr,
    /// The folder of the store and of the first token. By default it is in the user's data folder.
    pub data: Option<PathBuf>,
    /// The value of `SKEP_TOKEN`.
    pub token: Option<String>,
    /// How many jobs may be unfinished at once.
    pub queue: usize,
    /// How long a result is kept.
    pub keep: Duration,
    /// `HOST` or `HOST:PORT`, to which callbacks may go.
    pub callback_hosts: Vec<String>,
    /// Leave the running of jobs to the workers on this NATS server.
    pub nats: Option<String>,
}

/// Why a server or a worker could not start.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

/// Serves until SIGTERM or SIGINT, and then until the accepted jobs are done.
pub fn serve(mut machine: Machine, service: Service) -> Result<(), Error> {
    let config = machine.read_config()?;
    let data = service.data.or_else(|| Some(skep_run::data_folder()?.join("server")));
    let data = data.ok_or(Error("there is no home folder; name a folder with --data".into()))?;
    let data = skep_run::make_private(&data)
        .and_then(|()| data.canonicalize())
        .map_err(Error::doing(format!("make the data folder {data:?}")))?;
    machine.skep.hide(data.clone());
    let callbacks = http::Callbacks::new(&service.callback_hosts)?;
    let store = Store::open(&data)?;
    let tokens = Tokens::gather(service.token, config.token, &data)?;
    let languages = languages::table(config.language, service.nats.is_none());
    let slots = machine.slots();
    let executor = Arc::new(Executor::new(machine, languages));

    block_on(async move {
        let mut signals = Signals::new()?;
        let listener = http::bind(service.listen)?;
        let jobs = Jobs::open(store, tokens.quotas(service.queue), service.queue, service.keep)?;
        match &service.nats {
            Some(url) => nats::dispatch(&jobs, nats::Link::open(url, &config.nats).await?).await?,
            None => {
                executor.warm(http::JUDGE0_MEMORY).await?;
                jobs.run_here(&executor, slots);
            }
        }
        let app = http::App::new(jobs.clone(), executor, tokens, callbacks);
        let server = http::start(listener, app);

        signals.next().await;
        log::info("draining", json!({"jobs": jobs.load().unfinished()}));
        signals.grace(jobs.drain()).await;
        server.close().await;
        log::info("stopped", json!({"jobs_left": jobs.load().unfinished()}));
        Ok(())
    })
}

/// Takes jobs from NATS until SIGTERM or SIGINT, and then finishes those that it has.
pub fn work(mut machine: Machine, url: &str) -> Result<(), Error> {
    let config = machine.read_config()?;
    let slots = machine.slots();
    let executor = Arc::new(Executor::new(machine, languages::table(config.language, true)));
    block_on(async move {
        let mut signals = Signals::new()?;
        let link = nats::Link::open(url, &config.nats).await?;
        executor.warm(http::JUDGE0_MEMORY).await?;
        let worker = nats::Worker::start(link, executor, slots);
        signals.next().await;
        log::info("draining", json!({}));
        signals.grace(worker.drain()).await;
        log::info("stopped", json!({}));
        Ok(())
    })
}

impl Machine {
    /// Reads the configuration, and hides it and the files that it names from every guest.
    fn read_config(&mut self) -> Result<Config, Error> {
        let Some(path) = &self.config else { return Ok(Config::default()) };
        let config = Config::read(path)?;
        for secret in [path].into_iter().chain(&config.nats.credentials).chain(&config.nats.key) {
            self.skep
                .hide(secret.canonicalize().map_err(Error::doing(format!("read {secret:?}")))?);
        }
        Ok(config)
    }

    fn slots(&self) -> usize {
        self.slots.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from))
    }
}

impl Error {
    /// `what` completes "cannot …".
    fn doing<E: std::fmt::Display>(what: impl std::fmt::Display) -> impl Fn(E) -> Self {
        move |error| Self(format!("cannot {what}: {error}"))
    }
}

struct Signals([Signal; 2]);

impl Signals {
    fn new() -> Result<Self, Error> {
        let listen = |kind| signal(kind).map_err(Error::doing("listen for signals"));
        Ok(Self([listen(SignalKind::terminate())?, listen(SignalKind::interrupt())?]))
    }

    async fn next(&mut self) {
        let [terminate, interrupt] = &mut self.0;
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    }

    /// Waits for `drained`, but not for long, nor after a second signal.
    async fn grace(&mut self, drained: impl Future<Output = ()>) {
        tokio::select! {
            _ = tokio::time::timeout(limits::DRAIN, drained) => {}
            () = self.next() => {}
        }
    }
}

fn block_on(main: impl Future<Output = Result<(), Error>>) -> Result<(), Error> {
    // The usual soft limit of 1,024 descriptors is fewer than the connections that are allowed.
    let most = getrlimit(Resource::Nofile).maximum;
    let wanted = most.unwrap_or(u64::MAX).min(4 * limits::CONNECTIONS as u64);
    if getrlimit(Resource::Nofile).current.is_some_and(|current| current < wanted) {
        setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum: most })
            .map_err(Error::doing("raise the limit of open files"))?;
    }
    let runtime: io::Result<_> = tokio::runtime::Builder::new_multi_thread().enable_all().build();
    let runtime = runtime.map_err(Error::doing("start threads"))?;
    let result = runtime.block_on(main);
    // A job that outlasts the grace ends with this process, and is run again.
    runtime.shutdown_background();
    result
}

/// Does work that blocks. It goes on to its end even if the caller is dropped.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await.map_err(tokio::task::JoinError::try_into_panic) {
        Ok(value) => value,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down.
        Err(Err(_)) => std::future::pending().await,
    }
}

/// Nothing that is done under this crate's locks leaves half a change behind if it panics.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

fn random<const N: usize>() -> [u8; N] {
    let random = ring::rand::generate(&ring::rand::SystemRandom::new());
    let bytes: [u8; 32] = random.expect("the kernel gives random bytes").expose();
    std::array::from_fn(|at| bytes[at])
}

/// A version 4 UUID, which is what Judge0's clients expect of a job's name.
fn new_id() -> String {
    uuid::Builder::from_random_bytes(random()).into_uuid().to_string()
}

type Digest = [u8; 32];

fn digest(bytes: &[u8]) -> Digest {
    let digest = ring::digest::digest(&ring::digest::SHA256, bytes);
    std::array::from_fn(|at| digest.as_ref()[at])
}
