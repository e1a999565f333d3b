//! Carries out a cell's system calls: it hears what a guest attempts, asks a [`Decide`], and acts.
//!
//! Seccomp stops the guest in each call that names a file or an address. A call may continue only
//! where the guest's own walls make that safe, whatever its memory holds by then. Everything else
//! is done for the guest, from a copy of the arguments:
//!
//! ```text
//! guest ── notification ─┬─ dispatcher ···· explains, answers DNS, connects and relays. It runs on
//!                        │                  the supervisor's thread unless it relays or has a
//!                        │                  file broker to serve.
//!                        └─ file broker ··· a confined thread that opens and changes files
//! ```

#![allow(unsafe_code)]

mod broker;
mod cached;
mod call;
mod container;
mod context;
mod copies;
mod decide;
mod dispatcher;
mod file_thread;
mod files;
mod guest;
mod locks;
mod mailbox;
mod net;
mod notify;
mod shared_files;
mod system_files;
mod thread_count;
mod trap;

pub use broker::{Broker, CellHandles};
pub use context::GatePolicy;
pub use decide::{Act, Attempt, Decide, NOT_A_FILE, Need, Obstacle, Peer};
#[cfg(any(feature = "fuzzing", clippy))]
pub use net::dns::fuzz as fuzz_dns;
pub use notify::allow_until_ready;
pub use trap::trap;
