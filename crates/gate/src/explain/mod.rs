//! Tells users what was refused, and how to allow it.

mod builds;
mod denial;
mod explainer;
mod files;
mod list;
mod probes;
mod remedy;

pub use denial::Denial;
pub use explainer::{Explainer, OnDenial};
pub use files::Audience;
pub use probes::Intent;
pub use remedy::{Grant, Remedy};
