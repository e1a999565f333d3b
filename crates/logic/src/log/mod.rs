//! Reads logs that arrive in pieces: in MonPoly's format, as JSON Lines, or by a mapping.

mod buffer;
mod cursor;
mod entry;
mod json;
mod monpoly;
mod reader;

pub(crate) use buffer::End;
pub use entry::Entry;
pub use reader::LogReader;
pub(crate) use reader::Progress;
