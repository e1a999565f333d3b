//! Where something was written, and why it was refused.

use std::fmt;
use std::sync::Arc;

/// A line of a flow's file.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize)]
pub struct SourceLine {
    pub file: Arc<str>,
    pub line: u32,
}

/// Input that cannot be checked.
#[derive(Debug, thiserror::Error)]
#[error("{}{}", place.as_ref().map(|p| format!("{p}: ")).unwrap_or_default(), Printable(message))]
pub struct Error {
    pub place: Option<SourceLine>,
    pub message: String,
}

pub type Result<T> = std::result::Result<T, Error>;

/// Text from a flow or a client, with control characters escaped for a terminal.
pub struct Printable<'a>(pub &'a str);

/// Text from a flow or a client, escaped for HTML or SVG.
pub fn markup(text: &str) -> String {
    quick_xml::escape::escape(Printable(text).to_string()).into_owned()
}

impl Error {
    pub fn new(message: impl Into<String>) -> Self {
        Self { place: None, message: message.into() }
    }
}

impl SourceLine {
    pub fn error(&self, message: impl Into<String>) -> Error {
        Error { place: Some(self.clone()), message: message.into() }
    }
}

impl fmt::Display for SourceLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", Printable(&self.file), self.line)
    }
}

impl fmt::Display for Printable<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&skep_text::terminal::line(self.0))
    }
}
