//! Calls that name files: those that the guest makes itself are watched, the rest are brokered.

mod change;
pub mod open;
pub mod resolve;
pub mod rights;
pub mod root;
mod sockets;
pub mod watch;
