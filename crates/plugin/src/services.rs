//! The host's objects that a plugin may call.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use super::supervised::check_event_name;
use super::{Plugin, Service, Thrown, Value};

pub type Answer = Arc<dyn Fn(&mut Plugin, &str, Value) -> Result<Value, Thrown> + Send + Sync>;

#[derive(Default)]
pub struct Services {
    /// Each with the simple name of its interface.
    live: HashMap<Service, (String, Answer)>,
    names: HashMap<String, String>,
    /// A service exists before it is passed, so its number must not be guessable.
    secret: RandomState,
    made: u64,
}

impl Services {
    pub fn add(
        &mut self,
        interface: &str,
        answer: impl Fn(&mut Plugin, &str, Value) -> Result<Value, Thrown> + Send + Sync + 'static,
    ) -> Service {
        self.made += 1;
        let service = Service(self.secret.hash_one(self.made) as i64);
        self.live.insert(service, (simple_name(interface).into(), Arc::new(answer)));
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
    pub fn find(&self, service: Service, selector: &str) -> Result<(String, Answer), Thrown> {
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
