//! The supervisor's side: finding a keeper, claiming a cell, and following it to its end.

mod cell;
mod folder;
mod keepers;
mod launch;
mod pump;

pub use cell::{Cell, Outcome, Streams};
pub use keepers::Keepers;
pub use launch::Tenant;
pub use pump::Input;
