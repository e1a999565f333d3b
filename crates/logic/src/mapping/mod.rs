//! How the lines of another program's log become events.
//!
//! A line is cut into named fields, by its format and then by layouts and regular expressions. One
//! field is its time. Each event says which fields it needs, and which fill its columns.

mod compile;
mod fields;
mod json_paths;
mod mapper;
mod pairs;
mod spec;
mod splitter;

pub use compile::Mapping;
pub(crate) use mapper::Mapper;
pub use spec::{EventSpec, MappingSpec, SplitSpec, Texts};
