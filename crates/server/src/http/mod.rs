//! The HTTP side: who is asking, and which API answers.

mod app;
mod body;
mod callback_hosts;
mod callbacks;
mod caller;
mod fusion;
#[cfg(any(feature = "fuzzing", clippy))]
pub mod fuzz;
mod health;
mod judge0;
mod listener;
mod page;
mod query;
mod reply;
mod router;
mod v1;

pub use app::App;
pub use callback_hosts::CallbackHosts;
pub use judge0::DEFAULT_MEMORY as JUDGE0_MEMORY;
pub use listener::{bind, start};
