//! XML to a tree of elements that know their lines.

use std::borrow::Cow;
use std::sync::Arc;

use quick_xml::NsReader;
use quick_xml::events::{BytesStart, Event};
use quick_xml::name::ResolveResult;

use crate::limits::{NAME_BYTES, XML_ATTRIBUTES, XML_DEPTH};
use crate::{NAMESPACE, Result, SourceLine};

const SPRING: &[u8] = b"http://www.springframework.org/schema/webflow";

/// Names in skep's namespace begin with `skep:`, whatever prefix the file chose. Elements and
/// attributes of foreign namespaces are left out.
pub struct Element {
    pub name: String,
    pub attributes: Vec<(String, String)>,
    pub children: Vec<Element>,
    pub place: SourceLine,
}

/// Parses a document, and gives each child of the root to `child` as it closes, so that the
/// tree of a large file is never whole in memory. Returns the root without its children.
pub fn parse(
    file: &Arc<str>,
    text: &str,
    mut child: impl FnMut(Element) -> Result<()>,
) -> Result<Element> {
    let mut reader = NsReader::from_str(text);
    let mut lines = Lines { file, text: text.as_bytes(), offset: 0, line: 1 };
    let mut open: Vec<Element> = Vec::new();
    let mut root = None;
    loop {
        let offset = reader.buffer_position();
        let event = reader.read_event().map_err(|error| {
            lines.at(reader.error_position()).error(format!("malformed XML: {error}"))
        })?;
        let closed = match &event {
            Event::Start(tag) | Event::Empty(tag) => {
                let place = lines.at(offset);
                if root.is_some() {
                    return Err(place.error("malformed XML: a second root element"));
                }
                if open.len() == XML_DEPTH {
                    return Err(place.error(format!("elements nest more than {XML_DEPTH} deep")));
                }
                open.push(element(&reader, tag, place)?);
                matches!(event, Event::Empty(_))
            }
            Event::End(_) => true,
            Event::Eof => break,
            _ => false,
        };
        let Some(done) = open.pop_if(|_| closed) else { continue };
        match open.as_mut_slice() {
            [] => root = Some(done),
            _ if done.name.is_empty() => {}
            [_] => child(done)?,
            [.., parent] => parent.children.push(done),
        }
    }
    if let Some(unclosed) = open.last() {
        return Err(unclosed.error("is never closed"));
    }
    root.ok_or_else(|| lines.at(0).error("no XML element here; expected <flow>"))
}

impl Element {
    /// An attribute that is present and not blank.
    pub fn get(&self, name: &str) -> Option<&str> {
        let (_, value) = self.attributes.iter().find(|(key, _)| key == name)?;
        Some(value.trim()).filter(|value| !value.is_empty())
    }

    pub fn require(&self, name: &str) -> Result<&str> {
        self.get(name).ok_or_else(|| self.error(&format!("needs the attribute `{name}`")))
    }

    /// An attribute that names a state, an event or a property.
    pub fn identifier(&self, name: &str) -> Result<String> {
        match self.require(name)? {
            id if id.len() > NAME_BYTES => {
                Err(self.error(&format!("has a `{name}` of more than {NAME_BYTES} bytes")))
            }
            id if id.contains(char::REPLACEMENT_CHARACTER) => {
                Err(self
                    .error(&format!("has a `{name}` that is not UTF-8; save the file as UTF-8")))
            }
            id => Ok(id.to_owned()),
        }
    }

    pub fn flag(&self, name: &str) -> Result<Option<bool>> {
        match self.get(name).map(str::to_ascii_lowercase).as_deref() {
            None => Ok(None),
            Some("true" | "1") => Ok(Some(true)),
            Some("false" | "0") => Ok(Some(false)),
            Some(_) => Err(self.error(&format!("needs `true` or `false` for `{name}`"))),
        }
    }

    /// Refuses other attributes that begin with `prefix`: a misspelt one would drop a condition.
    pub fn allow_only(&self, prefix: &str, known: &[&str]) -> Result<()> {
        let mut names = self.attributes.iter().map(|(name, _)| name.as_str());
        match names.find(|name| name.starts_with(prefix) && !known.contains(name)) {
            Some(name) => Err(self.error(&format!("has no attribute `{name}`"))),
            None => Ok(()),
        }
    }

    pub fn error(&self, problem: &str) -> crate::Error {
        self.place.error(format!("<{}> {problem}", self.name))
    }
}

fn element(reader: &NsReader<&[u8]>, tag: &BytesStart, place: SourceLine) -> Result<Element> {
    let malformed = |error: &dyn std::error::Error| place.error(format!("malformed XML: {error}"));
    let (namespace, local) = reader.resolve_element(tag.name());
    let name = qualify(namespace, local.as_ref(), &place)?.unwrap_or_default();
    let mut attributes = Vec::new();
    for (count, attribute) in tag.attributes().enumerate() {
        if count == XML_ATTRIBUTES {
            return Err(place.error(format!("more than {XML_ATTRIBUTES} attributes")));
        }
        let attribute = attribute.map_err(|error| malformed(&error))?;
        if attribute.key.as_namespace_binding().is_some() {
            continue;
        }
        let (namespace, local) = reader.resolve_attribute(attribute.key);
        if let Some(key) = qualify(namespace, local.as_ref(), &place)? {
            let value = attribute.unescape_value();
            attributes.push((key, value.map(Cow::into_owned).map_err(|error| malformed(&error))?));
        }
    }
    Ok(Element { name, attributes, children: Vec::new(), place })
}

fn qualify(namespace: ResolveResult, local: &[u8], place: &SourceLine) -> Result<Option<String>> {
    let local = String::from_utf8_lossy(local);
    match namespace {
        ResolveResult::Unbound => Ok(Some(local.into_owned())),
        ResolveResult::Bound(uri) if uri.0 == SPRING => Ok(Some(local.into_owned())),
        ResolveResult::Bound(uri) if uri.0 == NAMESPACE.as_bytes() => {
            Ok(Some(format!("skep:{local}")))
        }
        ResolveResult::Bound(uri) if uri.0.windows(4).any(|word| word == b"skep") => {
            Err(place.error(format!("unknown namespace for `{local}`; skep's is {NAMESPACE}")))
        }
        ResolveResult::Bound(_) => Ok(None),
        ResolveResult::Unknown(prefix) => Err(place.error(format!(
            "the prefix `{}` is not declared; skep's namespace is {NAMESPACE}",
            String::from_utf8_lossy(&prefix)
        ))),
    }
}

/// Turns rising offsets into lines.
struct Lines<'a> {
    file: &'a Arc<str>,
    text: &'a [u8],
    offset: usize,
    line: u32,
}

impl Lines<'_> {
    fn at(&mut self, offset: u64) -> SourceLine {
        let offset = (offset as usize).clamp(self.offset, self.text.len());
        let ends_line = |&at: &usize| match self.text[at] {
            b'\r' => self.text.get(at + 1) != Some(&b'\n'),
            byte => byte == b'\n',
        };
        self.line += (self.offset..offset).filter(ends_line).count() as u32;
        self.offset = offset;
        SourceLine { file: self.file.clone(), line: self.line }
    }
}
