//! A cell's network beyond its loopback.
//!
//! The cell's namespace has no way out, so a call that is let continue reaches nobody. A connection
//! exists only where the gate allowed the address that was copied, and the dispatcher dialled that copy.

pub mod address;
pub mod connect;
pub mod dns;
mod handshake;
mod host;
pub mod network;
pub mod relay;
