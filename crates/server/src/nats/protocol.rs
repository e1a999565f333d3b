//! The subjects and the timing that servers and workers agree on. `format` has the messages.

use std::time::Duration;

/// How often a worker says that it is there, and that it still has its jobs.
pub const HEARTBEAT: Duration = Duration::from_secs(1);
/// After this long without a heartbeat, a worker's jobs go to another.
pub const SILENCE: Duration = Duration::from_secs(10);

// Subjects that JetStream keeps. Each is followed by a job's or a server's id.
pub const JOBS: &str = "skep.jobs";
pub const RESULTS: &str = "skep.results";
pub const PARTS: &str = "skep.parts";
// Subjects that it does not: losing one of these loses no job.
pub const PROGRESS: &str = "skep.news";
pub const CANCEL: &str = "skep.cancel";
pub const WORKERS: &str = "skep.workers";
