//! Tells users what was refused, and how to allow it.

mod denial;
mod explainer;
mod files;
mod probes;
mod remedy;

pub use denial::Denial;
pub use explainer::{Explainer, OnDenial};
pub use files::Audience;
pub use remedy::{Grant, Remedy};
