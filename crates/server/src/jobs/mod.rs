//! The jobs that a server has accepted.

mod job;
mod lifecycle;
mod queue;

pub use job::{Job, Output};
pub use lifecycle::{Jobs, SubmitError};
pub use queue::{Full, Quota};
