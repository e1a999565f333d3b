//! A warm keeper's entry in the runtime folder: its address, its status, and its room in the budget.

use std::fs::File;
use std::path::Path;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use skep_jail::Error;

use crate::cold::ColdReason;
use crate::log::log;
use crate::protocol::WarmConfig;
use crate::status::{self, Demand, State, Status};
use crate::{address, connection};

pub struct Listing<'c> {
    config: &'c WarmConfig,
    /// The lock file, which the status is written to.
    lock: File,
    status: Mutex<Status>,
}

impl<'c> Listing<'c> {
    /// Gives `None` if another keeper has the address.
    pub fn take(config: &'c WarmConfig) -> Option<Self> {
        let lock = address::lock(&config.address)?;
        let status = Status::new(config.name.clone(), std::process::id());
        let listing = Self { config, lock, status: Mutex::new(status) };
        listing.update(|status| status.is_interim = config.is_interim);
        Some(listing)
    }

    pub fn folder(&self) -> &Path {
        self.config.address.parent().unwrap_or(&self.config.address)
    }

    pub fn status(&self) -> Status {
        self.status.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub fn update(&self, change: impl FnOnce(&mut Status)) {
        let mut status = self.status.lock().unwrap_or_else(PoisonError::into_inner);
        change(&mut status);
        status.write(&self.lock);
    }

    /// As [`update`](Self::update), for a change that is a use of the template.
    pub fn record_use(&self, change: impl FnOnce(&mut Status)) {
        self.update(|status| {
            (status.last_used, status.was_used) = (SystemTime::now(), true);
            change(status);
        });
    }

    /// Stops other keepers until this one's template fits in the budget.
    pub fn make_room(&self, demand: Demand) -> Result<(), Error> {
        let mut others = status::list(self.folder());
        others.retain(|(address, _)| {
            *address != self.config.address && Some(address) != self.config.replaces.as_ref()
        });
        let evicted =
            status::to_evict(others, self.status().memory, self.config.memory_budget, demand);
        for address in evicted.ok_or_else(|| Error::Refused(ColdReason::NoRoom.to_string()))? {
            log(format!("stopping {address:?} to make room"));
            let _ = connection::stop(&address);
        }
        Ok(())
    }

    /// Leaves the processors to the interim template until that is ready.
    pub fn await_interim(&self) {
        let Some(address) = &self.config.replaces else { return };
        let is_warming = || Status::read(address).is_some_and(|it| it.state == State::Warming);
        while {
            std::thread::sleep(Duration::from_millis(50));
            is_warming()
        } {}
    }

    pub fn stop_interim(&self) {
        if let Some(address) = &self.config.replaces {
            let _ = connection::stop(address);
        }
    }

    /// Frees the address for another keeper.
    pub fn withdraw(&self) {
        address::remove(&self.config.address);
        let _ = self.lock.unlock();
    }
}
