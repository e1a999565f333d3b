//! CTL and LTL in SMV's syntax, over the names of one model.

mod lex;
mod names;
mod parse;
mod queries;
mod sections;
mod tree;

pub use parse::parse;
pub(crate) use queries::queries;
pub use sections::Stated;
pub(crate) use sections::{Section, split};
pub(crate) use tree::Query;
pub use tree::{Atom, Formula, Logic, Parsed, Time};
