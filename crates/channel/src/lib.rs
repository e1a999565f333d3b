//! Frames between skep's processes, and their transport.
//!
//! A [`Socket`] joins two of skep's own processes. A [`Channel`] joins a supervisor and a guest,
//! and trusts nothing that the other side writes.

#![allow(unsafe_code)]

mod bell;
mod error;
mod frames;
mod memory;
mod socket;

pub use error::Error;
pub use frames::{Channel, End, Receiver, Sender};
pub use socket::{Descriptors, Socket};
