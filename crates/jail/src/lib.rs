//! The walls of a cell: namespaces, mounts, Landlock, seccomp and cgroups.

#![allow(unsafe_code)]

pub mod cgroup;
mod error;
pub mod files;
pub mod group;
pub mod home;
pub mod init;
pub mod landlock;
pub mod network;
mod plan;
pub mod program;
pub mod protocol;
pub mod seccomp;
pub mod sys;
pub mod template;
pub mod view;
pub mod walls;

pub use error::{Error, Failure, Step};
pub use plan::{GateMode, Grant, Identity, Isolation, Listing, Plan, Rights};
pub use protocol::{Exit, Note};
