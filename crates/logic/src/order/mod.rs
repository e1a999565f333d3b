//! Puts the time points of any number of logs in the order of time.
//!
//! Each log has a horizon: its newest time, less the lateness that is allowed. A point waits until
//! every log's horizon has reached it. A point that would move a horizon a long way is doubted
//! first, since one wrong clock would make all that follows it late.

mod lane;
mod logs;
mod queue;
mod vote;

pub use lane::{Notice, NoticeKind, Tolerance};
pub use logs::{Logs, SavedLogs, Step};
