//! XML to a tree of elements that know their lines.

use std::sync::Arc;

use quick_xml::NsReader;
use quick_xml::events::attributes::Attribute;
use quick_xml::events::{BytesDecl, BytesStart, Event};
use quick_xml::name::ResolveResult;

use crate::limits::{NAME_BYTES, XML_ATTRIBUTES, XML_DEPTH};
use crate::{Error, NAMESPACE, Result, SourceLine};

const DECLARATION: &str = r#"write the declaration as <?xml version="1.0" encoding="UTF-8"?>"#;

/// Its names are those that the [`Vocabulary`] gave.
pub struct Element {
    pub name: String,
    pub attributes: Vec<(String, String)>,
    pub children: Vec<Element>,
    pub text: String,
    pub place: SourceLine,
}

/// A name as the file has it, with its prefix resolved.
#[derive(Clone, Copy)]
pub struct Name<'a> {
    pub namespace: Option<&'a [u8]>,
    pub local: &'a str,
}

/// What one kind of file may hold. An error is the message for the user.
pub trait Vocabulary {
    /// The name by which the element will be known.
    fn element(&self, name: Name, parent: Option<&str>) -> std::result::Result<String, String>;
    /// The same for an attribute, or `None` to leave it out.
    fn attribute(&self, name: Name, element: &str) -> std::result::Result<Option<String>, String>;
    fn has_text(&self, element: &str) -> bool;
}

/// Parses a document, and gives each child of the root to `child` as it closes, so that the
/// tree of a large file is never whole in memory. Returns the root without its children.
pub fn parse(
    file: &Arc<str>,
    text: &str,
    vocabulary: &impl Vocabulary,
    mut child: impl FnMut(Element) -> Result<()>,
) -> Result<Element> {
    let mut parser = Parser::new(file, text);
    // Each with its name as written, for its end tag to match.
    let mut open: Vec<(Element, &[u8])> = Vec::new();
    let mut root = None;
    loop {
        let offset = parser.reader.buffer_position() as usize;
        let event = parser.reader.read_event().map_err(|error| {
            malformed(&parser.lines.at(parser.reader.error_position() as usize), error)
        })?;
        let closes = match &event {
            Event::Start(tag) | Event::Empty(tag) => {
                let place = parser.lines.at(offset);
                if root.is_some() {
                    return Err(malformed(&place, "a second root element"));
                }
                if open.len() == XML_DEPTH {
                    return Err(place.error(format!("elements nest more than {XML_DEPTH} deep")));
                }
                let parent = open.last().map(|(parent, _)| parent.name.as_str());
                let element = parser.element(tag, parent, place, vocabulary)?;
                open.push((element, &text.as_bytes()[offset + 1..][..tag.name().0.len()]));
                matches!(event, Event::Empty(_))
            }
            Event::End(tag) if open.last().is_some_and(|(_, name)| *name == tag.name().0) => true,
            Event::End(tag) => return Err(mismatch(&open, tag.name().0, parser.lines.at(offset))),
            Event::Text(_) | Event::CData(_) | Event::GeneralRef(_) => {
                let written = &text[offset..parser.reader.buffer_position() as usize];
                match open.last_mut() {
                    _ if written.trim_ascii().is_empty() => {}
                    Some((element, _)) if vocabulary.has_text(&element.name) => {
                        element.text += written;
                    }
                    _ => return Err(parser.stray_text(offset, written)),
                }
                false
            }
            Event::Decl(_) if offset > 0 => {
                let problem = "<?xml …?> must begin the file; remove what is before it";
                return Err(malformed(&parser.lines.at(offset), problem));
            }
            Event::Decl(declaration) if !is_sound(declaration) => {
                return Err(malformed(&parser.lines.at(offset), DECLARATION));
            }
            Event::PI(instruction) if !is_name(instruction.target()) => {
                return Err(malformed(&parser.lines.at(offset), DECLARATION));
            }
            Event::Eof => break,
            _ => false,
        };
        let Some((done, _)) = open.pop_if(|_| closes) else { continue };
        match open.as_mut_slice() {
            [] => root = Some(done),
            _ if parser.problem.is_some() => {}
            [_] => parser.problem = child(done).err(),
            [.., (parent, _)] => parent.children.push(done),
        }
    }
    match (open.last(), parser.problem) {
        (Some((unclosed, _)), _) => Err(unclosed.error("is never closed")),
        (None, Some(problem)) => Err(problem),
        _ => root.ok_or_else(|| parser.lines.at(0).error("no XML element here; expected <flow>")),
    }
}

/// The namespace and the local name of the root, if the text is well-formed up to it.
pub fn root(text: &str) -> Option<(Option<String>, String)> {
    let mut reader = NsReader::from_str(text);
    let owned = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    loop {
        match reader.read_resolved_event().ok()? {
            (namespace, Event::Start(tag) | Event::Empty(tag)) => {
                let namespace = match namespace {
                    ResolveResult::Bound(uri) => Some(owned(uri.0)),
                    _ => None,
                };
                return Some((namespace, owned(tag.local_name().as_ref())));
            }
            (_, Event::Text(text)) if !text.trim_ascii().is_empty() => return None,
            (_, Event::Eof) => return None,
            _ => {}
        }
    }
}

/// Whether an element of one of these names comes before any fault in the text.
pub fn has_element(text: &str, names: &[&str]) -> bool {
    let mut reader = quick_xml::Reader::from_str(text);
    let mut events = std::iter::from_fn(|| reader.read_event().ok().filter(|it| *it != Event::Eof));
    events.any(|event| match event {
        Event::Start(tag) | Event::Empty(tag) => {
            names.iter().any(|name| name.as_bytes() == tag.name().0)
        }
        _ => false,
    })
}

/// The text of a file, in the encoding that its byte order mark or its declaration names.
pub fn decode(bytes: &[u8]) -> std::borrow::Cow<'_, str> {
    let declared = match quick_xml::Reader::from_reader(bytes).read_event() {
        Ok(Event::Decl(declaration)) => {
            declaration.encoding().and_then(|label| encoding_rs::Encoding::for_label(&label.ok()?))
        }
        _ => None,
    };
    // A declaration that could be read as ASCII is not in UTF-16, whatever it says.
    let declared = declared.filter(|encoding| encoding.is_ascii_compatible());
    declared.unwrap_or(encoding_rs::UTF_8).decode(bytes).0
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

struct Parser<'a> {
    reader: NsReader<&'a [u8]>,
    lines: Lines<'a>,
    /// The first thing that is well-formed but wrong. It waits for the end of the file, because
    /// a tag that is never closed makes all that follows it look misplaced.
    problem: Option<Error>,
}

impl<'a> Parser<'a> {
    fn new(file: &'a Arc<str>, text: &'a str) -> Self {
        let mut reader = NsReader::from_str(text);
        let config = reader.config_mut();
        config.check_comments = true;
        // `parse` matches the end tags itself, to name the line of the start tag.
        (config.check_end_names, config.allow_unmatched_ends) = (false, true);
        let lines = Lines { file, text: text.as_bytes(), offset: 0, line: 1 };
        Self { reader, lines, problem: None }
    }

    fn element(
        &mut self,
        tag: &BytesStart,
        parent: Option<&str>,
        place: SourceLine,
        vocabulary: &impl Vocabulary,
    ) -> Result<Element> {
        let Self { reader, lines, problem } = self;
        if !is_name(tag.name().0) {
            return Err(malformed(&place, "a tag's name is missing, or the space after it"));
        }
        let (namespace, local) = reader.resolve_element(tag.name());
        let name = resolved(namespace, local.into_inner(), &place)?;
        let name = vocabulary.element(name, parent).unwrap_or_else(|message| {
            problem.get_or_insert_with(|| place.error(message));
            name.local.to_owned()
        });
        let mut attributes = Vec::new();
        for (count, attribute) in tag.attributes().enumerate() {
            if count == XML_ATTRIBUTES {
                return Err(place.error(format!("more than {XML_ATTRIBUTES} attributes")));
            }
            let attribute = attribute.map_err(|error| malformed(&place, error))?;
            // The reader lends slices of the text.
            let offset = attribute.key.0.as_ptr().addr() - lines.text.as_ptr().addr();
            if !lines.text[offset - 1].is_ascii_whitespace() {
                return Err(malformed(&lines.at(offset), "a quote or a space is missing"));
            }
            if attribute.value.contains(&b'<') {
                let problem = "a value holds `<`; close its quote, or write `&lt;`";
                return Err(malformed(&lines.at(offset), problem));
            }
            if attribute.key.as_namespace_binding().is_some() {
                continue;
            }
            let value = attribute.unescape_value();
            let value = value.map_err(|error| malformed(&lines.at(offset), error))?;
            let (namespace, local) = reader.resolve_attribute(attribute.key);
            match vocabulary.attribute(resolved(namespace, local.into_inner(), &place)?, &name) {
                Ok(key) => attributes.extend(key.map(|key| (key, value.into_owned()))),
                Err(message) => _ = problem.get_or_insert_with(|| lines.at(offset).error(message)),
            }
        }
        Ok(Element { name, attributes, children: Vec::new(), text: String::new(), place })
    }

    fn stray_text(&mut self, offset: usize, written: &str) -> Error {
        let text = written.trim_ascii_start();
        let place = self.lines.at(offset + written.len() - text.len());
        let start: String = text.lines().next().unwrap_or_default().chars().take(40).collect();
        let hint = if text.contains('>') { "; is a `<` missing?" } else { "" };
        let error =
            place.error(format!("the text `{}` does not belong here{hint}", start.trim_ascii()));
        self.problem.take().unwrap_or(error)
    }
}

fn resolved<'a>(
    namespace: ResolveResult<'a>,
    local: &'a [u8],
    place: &SourceLine,
) -> Result<Name<'a>> {
    let local = str::from_utf8(local).map_err(|error| malformed(place, error))?;
    match namespace {
        ResolveResult::Unbound => Ok(Name { namespace: None, local }),
        ResolveResult::Bound(uri) => Ok(Name { namespace: Some(uri.0), local }),
        ResolveResult::Unknown(prefix) => Err(place.error(format!(
            "the prefix `{}` is not declared; skep's namespace is {NAMESPACE}",
            String::from_utf8_lossy(&prefix)
        ))),
    }
}

fn is_name(name: &[u8]) -> bool {
    let is_allowed =
        |byte: &u8| !byte.is_ascii() || byte.is_ascii_alphanumeric() || b"-_.:".contains(byte);
    !name.is_empty() && name.iter().all(is_allowed)
}

/// The reader does not look into a declaration, though a slip there would lose the encoding.
fn is_sound(declaration: &BytesDecl) -> bool {
    let text = String::from_utf8_lossy(declaration);
    let is_spaced = text.split(['"', '\'']).step_by(2).all(|part| {
        part.is_empty() || part.starts_with("xml") || part.starts_with(char::is_whitespace)
    });
    let is_known = |attribute: Attribute| {
        matches!(attribute.key.0, b"version" | b"encoding" | b"standalone")
            && is_name(&attribute.value)
    };
    let tag = BytesStart::from_content(&*text, "xml".len());
    is_spaced && declaration.version().is_ok() && tag.attributes().all(|it| it.is_ok_and(is_known))
}

/// The error for an end tag that does not close the innermost element.
fn mismatch(open: &[(Element, &[u8])], name: &[u8], place: SourceLine) -> Error {
    let tag = String::from_utf8_lossy(name);
    match open.last() {
        Some((inner, _)) if open.iter().any(|(_, outer)| *outer == name) => {
            inner.error(&format!("is never closed: </{tag}> comes first, at line {}", place.line))
        }
        Some((inner, _)) => {
            let (name, line) = (&inner.name, inner.place.line);
            malformed(
                &place,
                format!("</{tag}> has no start tag; <{name}> is open since line {line}"),
            )
        }
        None => malformed(&place, format!("</{tag}> has no start tag")),
    }
}

fn malformed(place: &SourceLine, problem: impl std::fmt::Display) -> Error {
    place.error(format!("malformed XML: {problem}"))
}

/// Turns rising offsets into lines.
struct Lines<'a> {
    file: &'a Arc<str>,
    text: &'a [u8],
    offset: usize,
    line: u32,
}

impl Lines<'_> {
    fn at(&mut self, offset: usize) -> SourceLine {
        let offset = offset.clamp(self.offset, self.text.len());
        let ends_line = |&at: &usize| match self.text[at] {
            b'\r' => self.text.get(at + 1) != Some(&b'\n'),
            byte => byte == b'\n',
        };
        self.line += (self.offset..offset).filter(ends_line).count() as u32;
        self.offset = offset;
        SourceLine { file: self.file.clone(), line: self.line }
    }
}
