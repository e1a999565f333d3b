//! Making, reloading, watching and stopping a guard.

use std::hash::RandomState;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use skep_flow::model::Model;
use skep_flow::{Error, Result};

use crate::flows::Flows;
use crate::key::SessionKey;
use crate::lock;
use crate::settings::Settings;
use crate::shared::Shared;
use crate::table::Sessions;

/// Clones share their sessions.
#[derive(Clone)]
pub struct Guard(pub(crate) Arc<Shared>);

impl Guard {
    pub fn new(model: Model, settings: Settings) -> Result<Self> {
        Self::with_flows(vec![model], settings)
    }

    /// Enforces several flows, in each of which a session has a position.
    pub fn with_flows(models: Vec<Model>, settings: Settings) -> Result<Self> {
        check_cookie_name(&settings.cookie)?;
        if let SessionKey::Cookie(name) = &settings.session {
            check_cookie_name(name)?;
            if *name == settings.cookie {
                return Err(Error::new(format!("`{name}` is the name of the guard's own cookie")));
            }
        }
        let flows = Flows::new(models, &settings.session)?;
        let sessions = Sessions::new(&settings).map_err(|error| cannot_store(&settings, &error))?;
        let cookie_attributes = [false, true].map(|secure| {
            let cookie = cookie::Cookie::build(("", "")).path("/").http_only(true);
            let cookie = cookie.same_site(settings.same_site);
            let line = cookie.secure(secure || settings.same_site.is_none()).to_string();
            line.trim_start_matches('=').to_owned()
        });
        Ok(Self(Arc::new(Shared {
            flows: Mutex::new(Arc::new(flows)),
            sessions,
            settings,
            metrics: Default::default(),
            cookie_attributes,
            digests: RandomState::new(),
            traffic: Default::default(),
        })))
    }

    /// Enforces these flows from now on. Positions in a flow that has changed expire, and all
    /// others stay. After an error, nothing has changed.
    pub fn reload(&self, models: Vec<Model>) -> Result<()> {
        let flows = Flows::new(models, &self.0.settings.session)?;
        *lock(&self.0.flows) = Arc::new(flows);
        Ok(())
    }

    /// The counters, in Prometheus's text format.
    pub fn metrics(&self) -> String {
        self.0.metrics.render(&self.0.flows(), &self.0.sessions)
    }

    /// Refuses new requests, waits for the steps that have begun, and stores the sessions for
    /// good. It blocks, so it must not run on a thread that serves requests.
    pub fn stop(&self) -> Result<()> {
        self.0.traffic.close();
        while !self.0.traffic.is_idle() {
            std::thread::sleep(Duration::from_millis(10));
        }
        self.0.sessions.rewrite(true).map_err(|error| cannot_store(&self.0.settings, &error))
    }
}

fn check_cookie_name(name: &str) -> Result<()> {
    let checked = http::HeaderName::try_from(name).map(drop);
    checked.map_err(|_| Error::new(format!("`{name}` cannot be a cookie's name")))
}

fn cannot_store(settings: &Settings, error: &std::io::Error) -> Error {
    let folder = settings.state.as_ref().map(|folder| format!(" in {}", folder.display()));
    Error::new(format!("cannot keep sessions{}: {error}", folder.unwrap_or_default()))
}
