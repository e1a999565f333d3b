//! Calls that name files: those that the guest makes itself are watched, the rest are brokered.

mod change;
pub mod open;
pub mod resolve;
mod rights;
pub mod root;
pub mod watch;
