//! The walls of a cell: namespaces, mounts, Landlock, seccomp and cgroups.
//!
//! A cell is made in four steps, which is also the order in which to read this crate:
//!
//! 1. [`view`] works out from a [`Plan`] which files the cell has.
//! 2. [`init`], the cell's first process, makes the namespaces, mounts the view, builds the
//!    [`landlock`] rules, and then gives up its own privileges.
//! 3. A [`template`] forks the guest's process.
//! 4. That process goes through `confine`: it joins the [`cgroup`] and the namespaces, lowers its
//!    limits, takes Landlock, the guest's ids and the [`seccomp`] filter. Only then does it get a job.

#![allow(unsafe_code)]

pub mod cell_folder;
pub mod cgroup;
mod confine;
mod error;
pub mod files;
pub mod group;
pub mod init;
pub mod landlock;
pub mod network;
mod plan;
pub mod program;
pub mod protocol;
mod rights;
pub mod seccomp;
pub mod sys;
pub mod template;
pub mod view;
pub mod walls;

pub use error::{Error, Failure, Need, Step};
pub use plan::{GateMode, Grant, Listing, Plan};
pub use protocol::{Exit, Note};
pub use rights::{Identity, Rights};
pub use walls::Isolation;
