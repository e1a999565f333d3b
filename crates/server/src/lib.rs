//! Serves jobs over HTTP, on one machine or many.
//!
//! Each API turns what it is sent into a `skep_run::Request`. That is stored, waits for its token's
//! turn, and is run, here or on a worker that NATS hands it to.

#![forbid(unsafe_code)]

mod clock;
mod config;
mod crypto;
mod error;
mod execute;
mod format;
mod http;
mod jobs;
mod limits;
mod log;
mod metrics;
mod nats;
mod options;
mod outcome;
mod record;
mod slots;
mod start;
mod store;
mod sync;
mod tokens;
mod verdict;

pub use error::Error;
#[cfg(any(feature = "fuzzing", clippy))]
pub use http::fuzz;
pub use options::{Machine, Service};
pub use start::{serve, work};
