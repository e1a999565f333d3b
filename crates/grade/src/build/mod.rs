//! Turns a submission's sources into classes.

pub mod compile;
pub mod program;
pub mod sift;
