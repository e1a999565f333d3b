//! Where something was written, and why it was refused.

use std::fmt;
use std::sync::Arc;

/// A name is only compared with others up to this length.
const COMPARED_BYTES: usize = 256;
const LISTED_NAMES: usize = 8;

/// A line of a flow's file.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize)]
pub struct SourceLine {
    pub file: Arc<str>,
    pub line: u32,
}

/// Input that cannot be checked.
#[derive(Clone, Debug, thiserror::Error)]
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

/// The end of a message about a name that does not exist, if one of `names` is like it. Each is
/// the name to suggest, and the one to compare.
pub(crate) fn did_you_mean<'a>(
    wanted: &str,
    names: impl Iterator<Item = (&'a str, &'a str)>,
) -> String {
    let likeness = |id| strsim::jaro(&str::to_lowercase(id), &wanted.to_lowercase());
    let scored =
        names.filter(|_| wanted.len() <= COMPARED_BYTES).map(|(name, id)| (likeness(id), name));
    let best = scored.filter(|(score, _)| *score > 0.8).max_by(|a, b| a.0.total_cmp(&b.0));
    best.map(|(_, name)| format!("; did you mean `{name}`?")).unwrap_or_default()
}

/// `a, b or c`, with the given word before the last. A long list ends in a count.
pub(crate) fn listed(names: impl Iterator<Item = impl fmt::Display>, word: &str) -> String {
    let mut names = Vec::from_iter(names.map(|name| name.to_string()));
    if names.len() > LISTED_NAMES {
        let more = names.drain(LISTED_NAMES - 1..).count();
        names.push(format!("{more} more"));
    }
    match names.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} {word} {last}", rest.join(", ")),
        _ => names.concat(),
    }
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
