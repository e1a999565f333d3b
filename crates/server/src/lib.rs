//! Serves jobs over HTTP, on one machine or many.
//!
//! Each API turns its request into one kind of task. The task is stored, waits for its token's
//! turn, and is run by the `skep` library, here or on a worker that NATS hands it to.

#![forbid(unsafe_code)]

mod clock;
mod config;
mod crypto;
mod error;
mod execute;
mod format;
mod http;
mod jobs;
mod languages;
mod limits;
mod log;
mod metrics;
mod nats;
mod options;
mod record;
mod slots;
mod start;
mod store;
mod sync;
mod task;
mod tokens;
mod verdict;

use crypto::{Digest, digest};
pub use error::Error;
#[cfg(any(feature = "fuzzing", clippy))]
pub use http::fuzz;
pub use options::{Machine, Service};
pub use start::{serve, work};
use sync::{blocking, lock};
