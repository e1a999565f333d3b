//! Finds a JDK, hosts its JVM, and pauses, forks and resumes it.
//!
//! A JVM is held to be unforkable because `fork` drops its threads. Here every thread is parked in
//! a signal handler, whose frame holds all its registers, and each fork gives those stacks new
//! kernel threads with the old ids. The JVM is a stock HotSpot, and does not notice.
//!
//! To follow a fork, read `host`, then `park`, then `shared`. `identity` and `salt` make a fork and
//! a cold JVM give a program the same hashes and names.

#![allow(unsafe_code)]

mod arch;
pub mod archive;
mod channels;
mod configuration;
mod headroom;
mod host;
mod hotspot;
mod identity;
mod jdk;
mod jvmti;
mod kotlin;
mod launch;
mod locale;
mod natives;
pub mod pack;
mod pages;
mod park;
mod rewind;
mod role;
mod salt;
mod shared;
mod spec;
mod vm;
mod warm_up;

pub use channels::Purpose;
pub use host::host;
pub use jdk::Jdk;
pub use kotlin::Kotlin;
pub use launch::{Entry, Launch, Main, Notes};
pub use role::{Role, shipped_classes};
pub use spec::{FIXED_BY_WARM_UP, MIN_MEMORY, Spec, WarmUp, heap_for, is_read_at_start};
