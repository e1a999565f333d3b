//! Text as people type, save and read it. Each of these is written here and nowhere else.

#![forbid(unsafe_code)]

pub mod decode;
pub mod glob;
pub mod sarif;
pub mod stream;
pub mod terminal;
pub mod units;
