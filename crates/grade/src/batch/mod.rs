//! Runs a stream of jobs, a JSON line each, and writes a line for each in the same order.
//!
//! Since results are in order, a file of them is its own record of where to resume.

mod fingerprint;
#[cfg(any(feature = "fuzzing", clippy))]
pub mod fuzz;
mod job;
mod lines;
mod resume;
mod run;

pub use job::Batch;
pub use lines::Jobs;
pub use resume::Resumed;
pub use run::Progress;
