//! skep's own API. `assets/openapi.json` describes it.

mod describe;
mod events;
pub(super) mod request;
mod routes;

pub use routes::routes;
