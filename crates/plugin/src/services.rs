//! The host's objects that a plugin may call.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};

use crate::error::Thrown;
use crate::supervised::check_event_name;
use crate::value::Service;

/// `A` is what answers a service's calls.
pub struct Services<A> {
    /// Each with the simple name of its interface.
    live: HashMap<Service, (String, A)>,
    names: HashMap<String, String>,
    /// A service exists before it is passed, so its number must not be guessable.
    secret: RandomState,
    made: u64,
}

impl<A: Clone> Services<A> {
    pub fn new() -> Self {
        Self { live: HashMap::new(), names: HashMap::new(), secret: RandomState::new(), made: 0 }
    }

    pub fn add(&mut self, interface: &str, answer: A) -> Service {
        self.made += 1;
        let service = Service(self.secret.hash_one(self.made) as i64);
        self.live.insert(service, (simple_name(interface).into(), answer));
        service
    }

    pub fn remove(&mut self, service: Service) {
        self.live.remove(&service);
    }

    pub fn rename(
        &mut self,
        interface: &str,
        method: &str,
        new: &str,
    ) -> Result<(), skep_run::Error> {
        check_event_name(new)?;
        self.names.insert(format!("{}_{method}", simple_name(interface)), new.into());
        Ok(())
    }

    /// The name of a call's event, and what answers it. The plugin chose both arguments.
    pub fn find(&self, service: Service, selector: &str) -> Result<(String, A), Thrown> {
        let (interface, answer) =
            self.live.get(&service).ok_or_else(|| Thrown::refusal("this handle was revoked"))?;
        let name = format!("{interface}_{}", selector.split('(').next().unwrap_or_default());
        check_event_name(&name).map_err(Thrown::failure)?;
        Ok((self.names.get(&name).cloned().unwrap_or(name), answer.clone()))
    }
}

fn simple_name(class: &str) -> &str {
    class.rsplit(['.', '$']).next().unwrap_or(class)
}
