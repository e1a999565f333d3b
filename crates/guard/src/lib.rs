//! Enforces a web flow in front of an application that knows nothing of it.
//!
//! A [`Guard`] is a tower layer. A [`Proxy`] puts one before an upstream server.
//! `handle.rs` has the way of a request, and is the file to read first.
//!
//! ```
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! use skep_flow::{Options, Project, Registry};
//!
//! let mut registry = Registry::default();
//! registry.add_file("../../examples/shop/shop.xml".as_ref())?;
//! let model = Project::new(registry, Options::default())?.into_model()?;
//! let guard = skep_guard::Guard::new(model, skep_guard::Settings::default())?;
//! let application = axum::Router::<()>::new().layer(guard);
//! # Ok(()) }
//! ```

#![forbid(unsafe_code)]

mod answer;
mod body;
mod claim;
mod client;
mod cookies;
mod data;
mod digest;
mod explain;
mod flows;
#[cfg(any(feature = "fuzzing", clippy))]
pub mod fuzz;
mod guard;
mod handle;
mod intake;
mod json;
mod key;
mod layer;
mod log;
mod metrics;
mod outcome;
mod proxy;
mod refusal;
mod route;
mod rules;
mod session;
mod settings;
mod shared;
mod signal;
mod store;
mod table;
mod upstream;
mod version;
mod visit;

pub use body::{Buffered, GuardedBody};
pub use cookie::SameSite;
pub use guard::Guard;
pub use ipnet::IpNet;
pub use key::SessionKey;
pub use layer::Guarded;
pub use log::{Event, Log, LoggedRequest};
pub use proxy::Proxy;
pub use settings::Settings;
pub use upstream::Upstream;

type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// No code here leaves shared state half changed, so a panic elsewhere need not spread.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
