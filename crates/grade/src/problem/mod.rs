//! Contests: problems in Kattis's package format, legacy or current.

mod contest;
mod current;
mod examples;
mod legacy;
mod metadata;
mod package;
mod scoreboard;
mod yaml;

pub(crate) use contest::Contest;
pub use package::Problem;
