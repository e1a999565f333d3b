//! What a host decides before it opens a plugin.

use std::io::{self, Write};
use std::sync::Arc;
use std::time::Duration;

use skep_channel::Channel;
use skep_gate::Event;
use skep_run::{Job, Runner};

use crate::error::{Error, Thrown};
use crate::plugin::{Answer, Plugin};
use crate::services::Services;
use crate::supervised::{Listeners, Supervised};
use crate::value::{Service, Value};
use crate::wire::FRAME_BYTES;

/// The choices for a plugin that is not yet open.
#[must_use]
pub struct Builder {
    runner: Runner,
    job: Job,
    api: String,
    listeners: Listeners,
    services: Services<Answer>,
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
            runner: runner.clone(),
            job,
            api: api.into(),
            listeners: Listeners {
                output,
                errors,
                collects_output: false,
                trace: None,
                veto: None,
            },
            services: Services::new(),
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
        let service = self.services.add(interface, Arc::new(answer));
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

    /// Collects what the plugin prints, which by default goes where this process prints. Unless the
    /// policy has another limit on output, the plugin is ended after 64 MiB.
    pub fn streams(
        self,
        output: impl Write + Send + 'static,
        errors: impl Write + Send + 'static,
    ) -> Self {
        let mut builder = self.forward(output, errors);
        builder.listeners.collects_output = true;
        builder
    }

    /// As [`streams`](Self::streams), for writers that keep nothing, such as a logger's. There is no
    /// default limit.
    pub fn forward(
        mut self,
        output: impl Write + Send + 'static,
        errors: impl Write + Send + 'static,
    ) -> Self {
        (self.listeners.output, self.listeners.errors) = (Box::new(output), Box::new(errors));
        self.listeners.collects_output = false;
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
        let Self { runner, job, api, listeners, services, given, time_limit, size_limit } = self;
        let (channel, end) =
            Channel::pair(FRAME_BYTES).map_err(skep_run::Error::doing("make a channel"))?;
        let request = (api, job.main_class.clone(), Value::Map(given), Value::Null);
        let cell = Supervised::start(&runner, job, end, listeners)?;
        Plugin::new(channel, cell, services, time_limit, size_limit).open(request.into())
    }
}
