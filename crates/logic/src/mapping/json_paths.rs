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
    /// A [`bit`] for each child's key, which rules out most other keys at once.
    keys: u64,
    /// Its own key, if that can be a place in a list.
    index: Option<isize>,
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
        self.keys |= 1 << bit(key.as_bytes());
        let known = self.children.iter().position(|(own, _)| **own == *key.as_bytes());
        let at = known.unwrap_or_else(|| {
            self.children
                .push((key.as_bytes().into(), Self { index: key.parse().ok(), ..Self::default() }));
            self.children.len() - 1
        });
        &mut self.children[at].1
    }

    #[inline]
    pub fn fill(&self, value: Json, fields: &mut Fields) {
        if let Some(field) = self.field {
            let place = value.range();
            match value.written() {
                [b'n', ..] => {}
                [b'"', ..] if value.plain().is_none() => {
                    value
                        .text()
                        .into_iter()
                        .for_each(|text| fields.set_decoded(field, text.into_owned()));
                }
                _ => fields.spans[field] = Some(Span::in_line(place.start, place.end)),
            }
        }
        if !self.children.is_empty() {
            self.fill_inside(value, fields);
        }
    }

    fn fill_inside(&self, value: Json, fields: &mut Fields) {
        if let Some(pairs) = value.fields() {
            for (key, inner) in pairs {
                let child = match key.plain() {
                    Some(key) => self.find(key),
                    None => key.text().and_then(|key| self.find(&key)),
                };
                if let Some(child) = child {
                    child.fill(inner, fields);
                }
            }
        } else if let Some(items) = value.list() {
            for (_, child) in &self.children {
                let index = child.index.and_then(|at| match at {
                    0.. => Some(at as usize),
                    _ => items.clone().count().checked_add_signed(at),
                });
                if let Some(item) = index.and_then(|at| items.clone().nth(at)) {
                    child.fill(item, fields);
                }
            }
        }
    }

    #[inline(always)]
    fn find(&self, key: &[u8]) -> Option<&Self> {
        (self.keys >> bit(key) & 1 == 1).then_some(())?;
        self.children.iter().find(|(own, _)| **own == *key).map(|(_, child)| child)
    }
}

#[inline(always)]
fn bit(key: &[u8]) -> usize {
    (key.len() * 5 + usize::from(key.last().copied().unwrap_or_default())) % 64
}
