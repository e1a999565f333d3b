//! Judge0's API, so that its users change one URL.

mod bounds;
mod information;
mod input;
mod output;
mod parameters;
mod submissions;

pub use bounds::DEFAULT_MEMORY;
pub use input::INPUTS;
pub use output::callback;
#[cfg(any(feature = "fuzzing", clippy))]
pub use {input::Reader, parameters::read_body};

pub fn routes() -> axum::Router<std::sync::Arc<crate::http::app::App>> {
    information::routes().merge(submissions::routes())
}
