//! Turns a submission's sources into classes.

pub mod compile;
pub mod needs;
pub mod program;
pub mod sift;
