//! The values that a client's steps have bound, and how a pattern's placeholders meet them.

use std::borrow::Cow;
use std::sync::Arc;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use skep_flow::http::Placeholder;

/// A longer value, or a list, is kept as its hash, so that a session stays small.
const MOST_BYTES: usize = 256;
/// Begins a hash, and no value that is kept as it is.
const HASHED: char = '\0';
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// The value of each name that has one, ordered by name. A clone shares them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Data(Option<Arc<[(String, String)]>>);

/// The names that a request or a response binds, with their values.
pub type Bound = Vec<(String, String)>;

/// What a request or a response has in a parameter or a JSON field.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Value {
    One(String),
    List(Vec<String>),
    Null,
    /// An object, or an array that holds more than plain values.
    Nested,
}

/// Matches the parts of one pattern, and collects what they bind.
pub struct Matcher<'a> {
    /// Without this, any value is taken for the one that is held.
    held: Option<&'a Data>,
    binds: &'a [String],
    pub bound: Bound,
}

impl Data {
    pub fn new() -> Self {
        Self(None)
    }

    pub fn pairs(&self) -> &[(String, String)] {
        self.0.as_deref().unwrap_or_default()
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        find(self.pairs(), name)
    }

    /// These values, and in their place any that have just been bound.
    pub fn with(&self, mut bound: Bound) -> Self {
        if bound.is_empty() {
            return self.clone();
        }
        for pair in self.pairs() {
            if find(&bound, &pair.0).is_none() {
                bound.push(pair.clone());
            }
        }
        bound.sort_unstable();
        Self(Some(bound.into()))
    }

    pub fn retain(&mut self, keeps: impl Fn(&str) -> bool) {
        if !self.pairs().iter().all(|(name, _)| keeps(name)) {
            let kept = self.pairs().iter().filter(|(name, _)| keeps(name));
            *self = Self::new().with(kept.cloned().collect());
        }
    }
}

impl<'a> Matcher<'a> {
    pub fn new(held: Option<&'a Data>, binds: &'a [String]) -> Self {
        Self { held, binds, bound: Bound::new() }
    }

    /// `wanted` is text or a placeholder. Without it, any value will do.
    pub fn field(&mut self, wanted: Option<&str>, found: &Value) -> bool {
        match (wanted, found) {
            (_, Value::Null) => wanted == Some("null"),
            (None, _) => true,
            (Some(wanted), Value::One(text)) => self.text(wanted, text),
            (Some(wanted), Value::List(items)) => Placeholder::parse(wanted)
                .filter(|placeholder| placeholder.is_list)
                .is_some_and(|placeholder| self.meet(placeholder.name, items)),
            (Some(_), Value::Nested) => false,
        }
    }

    pub fn text(&mut self, wanted: &str, found: &str) -> bool {
        match Placeholder::parse(wanted) {
            Some(placeholder) => self.meet(placeholder.name, &[found]),
            None => wanted == found,
        }
    }

    /// The placeholders of a path that has the pattern's shape.
    pub fn segments(&mut self, pattern: &str, path: &str) -> bool {
        let mut pairs = pattern.split('/').zip(path.split('/'));
        !pattern.contains('{')
            || pairs.all(|(wanted, found)| !wanted.starts_with('{') || self.text(wanted, found))
    }

    fn meet(&mut self, name: &str, items: &[impl AsRef<str>]) -> bool {
        // All bytes that are not UTF-8 decode to this, so unequal values could look equal.
        if items.iter().any(|item| item.as_ref().contains(char::REPLACEMENT_CHARACTER)) {
            return false;
        }
        let value = stored_form(items);
        if let Some(earlier) = find(&self.bound, name) {
            return earlier == value;
        }
        if self.binds.iter().any(|bound| bound == name) {
            self.bound.push((name.to_owned(), value.into_owned()));
            return true;
        }
        self.held.is_none_or(|held| held.get(name).is_some_and(|held| held == value))
    }
}

/// A segment or a value of a pattern as a URL writes it, if it stands for only one.
pub fn fill(part: &str, data: &Data) -> Option<String> {
    let text = match Placeholder::parse(part) {
        Some(placeholder) => data.get(placeholder.name).filter(|it| !it.starts_with(HASHED))?,
        None => part,
    };
    Some(utf8_percent_encode(text, ESCAPED).to_string())
}

fn find<'a>(pairs: &'a [(String, String)], name: &str) -> Option<&'a str> {
    pairs.iter().find(|(own, _)| own == name).map(|(_, value)| value.as_str())
}

/// The order of a list does not count, and a list of one equals its item.
fn stored_form(items: &[impl AsRef<str>]) -> Cow<'_, str> {
    if let [only] = items
        && only.as_ref().len() <= MOST_BYTES
        && !only.as_ref().starts_with(HASHED)
    {
        return only.as_ref().into();
    }
    let mut sorted = Vec::from_iter(items.iter().map(AsRef::as_ref));
    sorted.sort_unstable();
    let mut hasher = blake3::Hasher::new();
    for item in sorted {
        hasher.update(&(item.len() as u64).to_le_bytes()).update(item.as_bytes());
    }
    format!("{HASHED}{}", hasher.finalize()).into()
}
