//! A server and a worker, from start to stop.

use std::io;
use std::sync::Arc;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde_json::json;
use skep_run::language::Languages;
use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::config::Config;
use crate::error::Error;
use crate::execute::Executor;
use crate::jobs::Jobs;
use crate::options::{Machine, Service};
use crate::slots::Slots;
use crate::store::Store;
use crate::tokens::Tokens;
use crate::{http, limits, log, nats};

/// Serves until SIGTERM or SIGINT, and then until the accepted jobs are done.
pub fn serve(mut machine: Machine, service: Service) -> Result<(), Error> {
    let config = machine.read_config()?;
    let data = service.data.or_else(|| Some(skep_run::data_folder()?.join("server")));
    let data = data.ok_or(Error("there is no home folder; name a folder with --data".into()))?;
    let data = skep_run::make_private(&data)
        .and_then(|()| data.canonicalize())
        .map_err(Error::doing(format!("make the data folder {data:?}")))?;
    machine.skep.hide(data.clone());
    let callbacks = http::CallbackHosts::new(&service.callback_hosts)?;
    let store = Store::open(&data)?;
    let tokens = Tokens::gather(service.token, config.token, &data)?;
    let languages = Languages::new(config.language, service.nats.is_none());
    let slots = machine.slots();
    let executor = Arc::new(Executor::new(machine, languages));

    block_on(async move {
        let mut signals = Signals::new()?;
        let listener = http::bind(service.listen)?;
        let jobs = Jobs::open(store, tokens.quotas(service.queue), service.queue, service.keep)?;
        let slots = service.nats.is_none().then(|| Slots::new(executor.clone(), slots));
        // Before any client can ask, so that the first answer of `/health` is true.
        if let Some(slots) = &slots {
            slots.take_from(&jobs);
        }
        let app = http::App::new(jobs.clone(), executor, slots.clone(), tokens, callbacks);
        let server = http::start(listener, app);
        let prepare = async {
            if let Some(url) = &service.nats {
                nats::dispatch(&jobs, nats::Link::open(url, &config.nats).await?).await?;
            }
            if let Some(slots) = &slots {
                slots.warm(http::JUDGE0_MEMORY).await?;
            }
            Ok(())
        };
        signals.wait_while(prepare).await?;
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
    let executor = Arc::new(Executor::new(machine, Languages::new(config.language, true)));
    block_on(async move {
        let mut signals = Signals::new()?;
        let link = nats::Link::open(url, &config.nats).await?;
        let slots = Slots::new(executor, slots);
        let worker = nats::Worker::start(link, slots.clone());
        signals.wait_while(slots.warm(http::JUDGE0_MEMORY)).await?;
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

    /// Waits for a signal. Jobs are served meanwhile, but a failure to prepare ends the wait.
    async fn wait_while(
        &mut self,
        prepare: impl Future<Output = Result<(), Error>>,
    ) -> Result<(), Error> {
        let prepare = async {
            prepare.await?;
            log::info("ready", json!({}));
            std::future::pending().await
        };
        tokio::select! {
            failed = prepare => failed,
            () = self.next() => Ok(()),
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
