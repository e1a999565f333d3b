//! Jobs on many machines, over NATS JetStream.
//!
//! The server's store stays the authority. A job is published until its result is stored, a worker
//! acknowledges it only after publishing a result, and the first result counts. So a job may run
//! twice, but it is never lost, and a client sees one result.

mod dispatch;
mod link;
mod protocol;
mod worker;

pub use dispatch::dispatch;
pub use link::Link;
pub use worker::Worker;
