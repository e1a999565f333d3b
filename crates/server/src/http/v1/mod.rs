//! skep's own API. `assets/openapi.json` describes it.

mod describe;
mod events;
mod request;
mod routes;

#[cfg(any(feature = "fuzzing", clippy))]
pub use request::{Verb, read};
pub use routes::routes;
