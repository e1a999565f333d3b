//! Text to formulas and back. One grammar takes MonPoly's notation and that of first-order LTL.

mod atoms;
mod keywords;
mod lexer;
mod operators;
mod parser;
mod print;
mod quantifiers;
mod terms;

pub(crate) use lexer::closing_quote;
pub use lexer::comments;
pub(crate) use operators::milliseconds;
pub(crate) use parser::{Dialect, Parser};
pub(crate) use print::Printer;
