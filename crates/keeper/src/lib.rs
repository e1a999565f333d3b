//! Templates, spare cells and meters.
//!
//! A supervisor describes a cell as a [`Plan`](skep_jail::Plan) and claims one from a *keeper*:
//!
//! ```text
//! supervisor ── keeper ─┬─ maker ······ forks each cell's init, which builds its namespaces
//!                       └─ template ··· forks each cell's guest process into them
//! ```
//!
//! The keeper is the parent of all of these. It keeps spare cells, enforces budgets and removes
//! what a cell leaves, also when the supervisor is killed. What runs in a template, and so in its
//! cells, is the *tenant*'s business: this crate carries its messages as bytes.

#![allow(unsafe_code)]

mod address;
mod cold;
mod connection;
mod control;
mod credentials;
pub mod keeper;
mod liveness;
mod log;
mod pause;
mod protocol;
mod status;
mod supervisor;

pub use cold::ColdReason;
pub use control::Control;
pub use protocol::{Budget, Ending, Limit, Usage};
pub use status::{State, Status};
pub use supervisor::{Cell, Input, Keepers, Outcome, Streams, Tenant};
