//! Finds all the fields that a mapping names in a line of JSON, in one walk.

use super::fields::{Field, Fields, Names, Span};
use crate::limits;
use crate::outline::Json;

/// The paths that go through one value.
#[derive(Clone, Default)]
pub(super) struct Paths {
    /// The field that ends here.
    field: Option<Field>,
    children: Vec<(Box<[u8]>, Paths)>,
    /// A bit for the length of each child's key, which rules out most other keys at once.
    lengths: u64,
}

impl Paths {
    pub fn new(names: &Names) -> Result<Self, String> {
        let mut paths = Self::default();
        for (field, name) in names.0.iter().enumerate().skip(1) {
            if name.split('.').count() > limits::PATH_PARTS {
                return Err(format!("{name:?} has more than {} parts", limits::PATH_PARTS));
            }
            paths.add(name, field);
        }
        Ok(paths)
    }

    /// A full stop may lead into a nested value or be part of a key, so each reading is added.
    fn add(&mut self, path: &str, field: Field) {
        self.child(path).field = Some(field);
        for (at, _) in path.match_indices('.') {
            self.child(&path[..at]).add(&path[at + 1..], field);
        }
    }

    fn child(&mut self, key: &str) -> &mut Self {
        self.lengths |= 1 << (key.len() % 64);
        let known = self.children.iter().position(|(own, _)| **own == *key.as_bytes());
        let at = known.unwrap_or_else(|| {
            self.children.push((key.as_bytes().into(), Self::default()));
            self.children.len() - 1
        });
        &mut self.children[at].1
    }

    pub fn fill(&self, value: Json, fields: &mut Fields) {
        if let Some(field) = self.field {
            match value.written() {
                b"null" => {}
                [b'"', ..] if value.plain().is_none() => {
                    value
                        .text()
                        .into_iter()
                        .for_each(|text| fields.set_decoded(field, text.into_owned()));
                }
                _ => {
                    fields.spans[field] =
                        Some(Span::in_line(value.range().start, value.range().end))
                }
            }
        }
        if self.children.is_empty() {
            return;
        }
        for (key, inner) in value.fields().into_iter().flatten() {
            let key = key.text().unwrap_or_default();
            if self.lengths >> (key.len() % 64) & 1 == 1
                && let Some((_, child)) = self.children.iter().find(|(own, _)| **own == *key)
            {
                child.fill(inner, fields);
            }
        }
        let Some(items) = value.list() else { return };
        for (key, child) in &self.children {
            let index = str::from_utf8(key).ok().and_then(|key| key.parse::<isize>().ok());
            let index = index.and_then(|at| match at {
                0.. => Some(at as usize),
                _ => items.clone().count().checked_add_signed(at),
            });
            if let Some(item) = index.and_then(|at| items.clone().nth(at)) {
                child.fill(item, fields);
            }
        }
    }
}
