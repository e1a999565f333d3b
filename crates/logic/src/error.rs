//! What can be wrong with a file, and what can go wrong while monitoring.

use std::rc::Rc;

use skep_text::decode::line_at;
use skep_text::terminal;

use crate::limits;

/// A mistake in a signature, formula, table or log.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {message}")]
pub struct Error {
    /// Counted from 1.
    pub line: u64,
    /// What is wrong. Quoted input has its control characters escaped.
    pub message: String,
}

/// A reason why the monitor cannot judge an event. An enforcer refuses such an event.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error("the monitor has reached its memory cap of {0} bytes")]
    Memory(usize),
    #[error("division by zero")]
    DivisionByZero,
    #[error("an obligation has more than {} combinations of alternatives", limits::ALTERNATIVES)]
    Alternatives,
    /// A value that a function or a computed predicate cannot take.
    #[error("{0}")]
    Argument(String),
}

impl Error {
    pub(crate) fn new(line: u64, message: impl AsRef<str>) -> Self {
        Self { line, message: terminal::line(message.as_ref()).into() }
    }
}

/// The start of a piece of input, short enough for a message.
pub(crate) fn excerpt(bytes: &[u8]) -> String {
    const LENGTH: usize = 60;
    let start = String::from_utf8_lossy(&bytes[..bytes.len().min(LENGTH)]);
    format!("`{start}{}`", if bytes.len() > LENGTH { "…" } else { "" })
}

/// A place in a formula's text.
#[derive(Clone, Default)]
pub(crate) struct Position {
    pub text: Rc<str>,
    pub offset: usize,
}

impl Position {
    pub fn error(&self, message: impl AsRef<str>) -> Error {
        Error::new(line_at(&self.text, self.offset) as u64, message)
    }
}

/// Why a line is passed over whose bytes are not text.
pub(crate) const NOT_UTF8: &str = "it is not UTF-8; name the log's encoding with --encoding";
