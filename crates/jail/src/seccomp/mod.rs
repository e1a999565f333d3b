//! The third wall: a list of the system calls that a guest may make.
//!
//! A call that is not listed fails with `ENOSYS`, which programs take to mean an old kernel. So
//! there is no `io_uring`, keyring, `ptrace`, `memfd_create`, `bpf`, mount or namespace, and
//! neither `clone3` nor `openat2`, whose arguments a filter cannot see.

mod allowed;
mod bpf;
mod container;
mod guest;
mod install;
mod options;
pub mod rewound;
pub mod trusted;

pub use bpf::{Rule, Test};
pub use guest::{FUTEX_COMMAND, SET_LOCK, filter, on_linger, on_shared_wait, on_watch};
pub use install::{install, try_listening};
pub use options::Options;
