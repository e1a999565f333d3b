//! The named fields of the line being read.

use std::borrow::Cow;

/// A field's number. Numbers stand for names, so that reading a line compares none.
pub(super) type Field = usize;

/// The whole line.
pub(super) const LINE: Field = 0;

#[derive(Clone)]
pub(super) struct Names(pub Vec<String>);

/// Where a field's text is: in the line, or among the texts that had to be decoded.
#[derive(Clone, Copy)]
pub(super) struct Span {
    pub start: u32,
    pub end: u32,
    pub is_decoded: bool,
}

#[derive(Default)]
pub(super) struct Fields {
    pub spans: Vec<Option<Span>>,
    pub decoded: Vec<u8>,
}

impl Names {
    pub fn new() -> Self {
        Self(vec!["line".into()])
    }

    pub fn field(&mut self, name: &str) -> Field {
        self.0.iter().position(|known| known == name).unwrap_or_else(|| {
            self.0.push(name.into());
            self.0.len() - 1
        })
    }
}

impl Span {
    #[inline]
    pub fn in_line(start: usize, end: usize) -> Self {
        Self { start: start as u32, end: end as u32, is_decoded: false }
    }

    /// The part between two offsets of its text.
    #[inline]
    pub fn part(self, start: usize, end: usize) -> Self {
        Self { start: self.start + start as u32, end: self.start + end as u32, ..self }
    }

    /// With the blanks that end the line, if there are any and they come next.
    #[inline]
    pub fn with_blanks(self, line: &[u8]) -> Option<Self> {
        let rest = line.get(self.end as usize..).filter(|_| !self.is_decoded)?;
        let are_blanks = !rest.is_empty() && rest.trim_ascii_end().is_empty();
        are_blanks.then_some(Self { end: line.len() as u32, ..self })
    }

    #[inline]
    pub fn text<'a>(self, line: &'a [u8], decoded: &'a [u8]) -> &'a [u8] {
        &(if self.is_decoded { decoded } else { line })[self.start as usize..self.end as usize]
    }
}

impl Fields {
    #[inline]
    pub fn start(&mut self, line: &[u8]) {
        self.spans.fill(None);
        // Terminals and editors add blanks to the ends of lines, where nobody sees them.
        self.spans[LINE] = Some(Span::in_line(0, line.trim_ascii_end().len()));
        self.decoded.clear();
    }

    #[inline]
    pub fn get<'a>(&'a self, field: Field, line: &'a [u8]) -> Option<&'a [u8]> {
        self.spans[field].map(|span| span.text(line, &self.decoded))
    }

    pub fn set_decoded(&mut self, field: Field, text: impl IntoIterator<Item = u8>) {
        let start = self.decoded.len() as u32;
        self.decoded.extend(text);
        self.spans[field] = Some(Span { start, end: self.decoded.len() as u32, is_decoded: true });
    }
}

/// The byte that two hexadecimal digits stand for.
pub(super) fn hex_byte(digits: &[u8]) -> Option<u8> {
    let digit = |at: usize| char::from(*digits.get(at)?).to_digit(16);
    Some((digit(0)? * 16 + digit(1)?) as u8)
}

/// Decodes the escapes of nginx, Apache and logfmt. Any other backslash stays.
#[inline]
pub(super) fn unescaped(mut text: &[u8]) -> Cow<'_, [u8]> {
    if !text.contains(&b'\\') {
        return text.into();
    }
    let mut plain = Vec::with_capacity(text.len());
    while let Some(&first) = text.first() {
        let (byte, length) = match text {
            [b'\\', own @ (b'"' | b'\\'), ..] => (*own, 2),
            [b'\\', b'n', ..] => (b'\n', 2),
            [b'\\', b'r', ..] => (b'\r', 2),
            [b'\\', b't', ..] => (b'\t', 2),
            [b'\\', b'x', digits @ ..] => hex_byte(digits).map_or((first, 1), |byte| (byte, 4)),
            _ => (first, 1),
        };
        plain.push(byte);
        text = &text[length..];
    }
    plain.into()
}

/// Whether an odd number of backslashes ends the text, so that they escape what follows.
#[inline]
pub(super) fn escapes_next(text: &[u8]) -> bool {
    text.iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 1
}
