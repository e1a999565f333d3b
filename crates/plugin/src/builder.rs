//! What a host decides before it opens a plugin.

use std::io::{self, Write};
use std::time::Duration;

use skep_channel::Channel;
use skep_gate::Event;

use super::services::Services;
use super::supervised::{Listeners, Supervised};
use super::wire::FRAME_BYTES;
use super::{Error, Plugin, Service, Thrown, Value};
use skep_run::{Job, Runner};

/// The choices for a plugin that is not yet open.
#[must_use]
pub struct Builder {
    skep: Runner,
    job: Job,
    api: String,
    listeners: Listeners,
    services: Services,
    given: Vec<(Value, Value)>,
    time_limit: Duration,
    size_limit: usize,
}

impl Builder {
    /// Prepares to open the job's code as a plugin. `api` names the interface that it is called
    /// through, or else its own class. The job's `main_class` names the class, if several fit.
    pub fn new(runner: &Runner, job: Job, api: &str) -> Self {
        let (output, errors) = (Box::new(io::stdout()), Box::new(io::stderr()));
        Self {
            skep: runner.clone(),
            job,
            api: api.into(),
            listeners: Listeners { output, errors, trace: None, veto: None },
            services: Services::default(),
            given: Vec::new(),
            time_limit: Duration::from_secs(10),
            size_limit: 64 << 20,
        }
    }

    /// Gives the plugin's constructor a service, as [`Plugin::offer`] makes one.
    pub fn service(
        &mut self,
        interface: &str,
        answer: impl Fn(&mut Plugin, &str, Value) -> Result<Value, Thrown> + Send + Sync + 'static,
    ) -> Service {
        let service = self.services.add(interface, answer);
        self.given.push((interface.into(), service.0.into()));
        service
    }

    /// Calls the event of a service's method `new`, and not `Interface_method`.
    pub fn event_name(mut self, interface: &str, method: &str, new: &str) -> Result<Self, Error> {
        self.services.rename(interface, method, new)?;
        Ok(self)
    }

    /// Refuses each event for which `veto` is true. It is called on any thread, one at a time.
    pub fn veto(mut self, veto: impl FnMut(&Event) -> bool + Send + 'static) -> Self {
        self.listeners.veto = Some(Box::new(veto));
        self
    }

    /// Where the plugin prints. By default that is where this process does.
    pub fn streams(
        mut self,
        output: impl Write + Send + 'static,
        errors: impl Write + Send + 'static,
    ) -> Self {
        (self.listeners.output, self.listeners.errors) = (Box::new(output), Box::new(errors));
        self
    }

    /// Writes its events as a log that `skep monitor` reads.
    pub fn trace(mut self, trace: impl Write + Send + 'static) -> Self {
        self.listeners.trace = Some(Box::new(trace));
        self
    }

    /// For its constructor and for each call; 10 seconds by default.
    pub fn time_limit(self, time_limit: Duration) -> Self {
        Self { time_limit, ..self }
    }

    /// For a call's arguments, and for its result; 64 MiB by default, and at most 2 GiB.
    pub fn size_limit(self, bytes: usize) -> Self {
        Self { size_limit: bytes.min(i32::MAX as usize), ..self }
    }

    /// Compiles and admits the code, starts its cell, and constructs its object there.
    pub fn open(self) -> Result<Plugin, Error> {
        let Self { skep, job, api, listeners, services, given, time_limit, size_limit } = self;
        let (channel, end) =
            Channel::pair(FRAME_BYTES).map_err(skep_run::Error::doing("make a channel"))?;
        let request = (api, job.main_class.clone(), Value::Map(given));
        let cell = Supervised::start(&skep, job, end, listeners)?;
        Plugin::new(channel, cell, services, time_limit, size_limit).open(request.into())
    }
}
