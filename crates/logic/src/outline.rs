//! Finds the values in a line of JSON, in one pass and without copying them.
//!
//! It is our own because it takes about a quarter of `serde_json`'s time on a line of the journal or
//! of Kubernetes's audit log, which is most of the cost of such a line. `examples/json_scanners.rs`
//! measures that, and a test checks that both accept the same texts. `serde_json` still decodes
//! escapes and words the errors.

use std::borrow::Cow;
use std::ops::Range;

use crate::limits;

/// Every value and key of a line, in order.
#[derive(Default)]
pub(crate) struct Outline(Vec<Span>);

struct Span {
    start: usize,
    end: usize,
    /// The number of spans inside this one.
    inner: usize,
    /// Whether it is a string of printable ASCII with no escape.
    is_plain: bool,
}

/// A well-formed value.
#[derive(Clone, Copy)]
pub(crate) struct Json<'a> {
    line: &'a [u8],
    span: &'a Span,
    inner: &'a [Span],
}

impl Outline {
    #[inline]
    pub fn read<'a>(&'a mut self, line: &'a [u8]) -> Result<Json<'a>, String> {
        self.0.clear();
        let end = Scanner { line, spans: &mut self.0 }.value(0, 0);
        let is_whole = end.is_some_and(|end| next(line, end).is_none());
        let value = Items { line, spans: &self.0 }.next();
        value.filter(|_| is_whole).ok_or_else(|| mistake(line))
    }
}

#[cold]
fn mistake(line: &[u8]) -> String {
    match serde_json::from_slice::<&serde_json::value::RawValue>(line) {
        Ok(_) => format!("its values nest more than {} deep", limits::JSON_DEPTH),
        Err(error) => error.to_string().replace("at line 1 column", "at column"),
    }
}

impl<'a> Json<'a> {
    /// Where the value is in its line, without the quotes of a plain string.
    #[inline]
    pub fn range(self) -> Range<usize> {
        let quote = usize::from(self.span.is_plain);
        self.span.start + quote..self.span.end - quote
    }

    #[inline]
    pub fn written(self) -> &'a [u8] {
        &self.line[self.span.start..self.span.end]
    }

    /// The content of a string that needs neither decoding nor escaping.
    #[inline]
    pub fn plain(self) -> Option<&'a [u8]> {
        self.span.is_plain.then(|| &self.line[self.span.start + 1..self.span.end - 1])
    }

    #[inline(always)]
    pub fn text(self) -> Option<Cow<'a, [u8]>> {
        match self.plain() {
            Some(plain) => Some(plain.into()),
            None => decode(self.written()).map(Cow::Owned),
        }
    }

    #[inline]
    pub fn list(self) -> Option<Items<'a>> {
        self.opened_by(b'[')
    }

    /// The names and values of an object.
    #[inline]
    pub fn fields(self) -> Option<impl Iterator<Item = (Self, Self)> + Clone> {
        let mut items = self.opened_by(b'{')?;
        Some(std::iter::from_fn(move || items.next().zip(items.next())))
    }

    #[inline]
    fn opened_by(self, bracket: u8) -> Option<Items<'a>> {
        let Self { line, span, inner: spans } = self;
        (line[span.start] == bracket).then_some(Items { line, spans })
    }
}

#[derive(Clone)]
pub(crate) struct Items<'a> {
    line: &'a [u8],
    spans: &'a [Span],
}

impl<'a> Iterator for Items<'a> {
    type Item = Json<'a>;

    #[inline]
    fn next(&mut self) -> Option<Json<'a>> {
        let span = self.spans.split_off_first()?;
        Some(Json { line: self.line, span, inner: self.spans.split_off(..span.inner)? })
    }
}

/// Each method takes a place in the line, and gives the place after what it read, or `None` at a
/// mistake.
struct Scanner<'a> {
    line: &'a [u8],
    spans: &'a mut Vec<Span>,
}

impl Scanner<'_> {
    #[inline(always)]
    fn value(&mut self, at: usize, depth: usize) -> Option<usize> {
        let (first, start) = next(self.line, at)?;
        let rest = &self.line[start..];
        let length = match first {
            b'"' => return self.string(start),
            b'{' | b'[' => return self.container(start, depth),
            b'-' | b'0'..=b'9' => rest.len() - after_number(rest)?.len(),
            _ => ["true", "false", "null"]
                .iter()
                .find(|word| rest.starts_with(word.as_bytes()))?
                .len(),
        };
        self.spans.push(Span { start, end: start + length, inner: 0, is_plain: false });
        Some(start + length)
    }

    fn container(&mut self, start: usize, depth: usize) -> Option<usize> {
        (depth < limits::JSON_DEPTH).then_some(())?;
        let (line, place) = (self.line, self.spans.len());
        let close = if line[start] == b'{' { b'}' } else { b']' };
        self.spans.push(Span { start, end: 0, inner: 0, is_plain: false });
        let (first, mut at) = next(line, start + 1)?;
        if first != close {
            at = loop {
                if close == b'}' {
                    at = self.plain_fields(at);
                    let (b'"', name) = next(line, at)? else { return None };
                    let (b':', colon) = next(line, self.string(name)?)? else { return None };
                    at = colon + 1;
                }
                match next(line, self.value(at, depth + 1)?)? {
                    (b',', comma) => at = comma + 1,
                    (byte, last) => break (byte == close).then_some(last)?,
                }
            };
        }
        let inner = self.spans.len() - place - 1;
        self.spans[place] = Span { start, end: at + 1, inner, is_plain: false };
        Some(at + 1)
    }

    /// Reads fields for as long as they have the commonest form, which is `"key":"text",`.
    #[inline(always)]
    fn plain_fields(&mut self, mut at: usize) -> usize {
        let line = self.line;
        let end_of = |start: usize| Some(start + plain_length(line.get(start..)?)?);
        while line.get(at) == Some(&b'"')
            && let Some(key) = end_of(at + 1)
            && line[key..].starts_with(b"\":\"")
            && let Some(text) = end_of(key + 3)
            && line[text..].starts_with(b"\",")
        {
            let span = |start, end| Span { start, end, inner: 0, is_plain: true };
            self.spans.extend([span(at, key + 1), span(key + 2, text + 1)]);
            at = text + 2;
        }
        at
    }

    #[inline(always)]
    fn string(&mut self, start: usize) -> Option<usize> {
        let content = &self.line[start + 1..];
        let plain = plain_length(content)?;
        let is_plain = content[plain] == b'"';
        let end = start + if is_plain { plain + 2 } else { unusual_length(content)? + 2 };
        self.spans.push(Span { start, end, inner: 0, is_plain });
        Some(end)
    }
}

/// The first byte from `at` on that is not space, and its place.
#[inline(always)]
fn next(line: &[u8], mut at: usize) -> Option<(u8, usize)> {
    loop {
        match *line.get(at)? {
            b' ' | b'\t' | b'\r' => at += 1,
            byte => return Some((byte, at)),
        }
    }
}

#[inline(always)]
fn after_number(text: &[u8]) -> Option<&[u8]> {
    let mut rest = match text.strip_prefix(b"-").unwrap_or(text) {
        [b'0', rest @ ..] => rest,
        digits => after_digits(digits)?,
    };
    if let [b'.', fraction @ ..] = rest {
        rest = after_digits(fraction)?;
    }
    match rest {
        [b'e' | b'E', b'+' | b'-', exponent @ ..] | [b'e' | b'E', exponent @ ..] => {
            after_digits(exponent)
        }
        _ => Some(rest),
    }
}

#[inline(always)]
fn after_digits(text: &[u8]) -> Option<&[u8]> {
    let count = text.iter().take_while(|byte| byte.is_ascii_digit()).count();
    (count > 0).then(|| &text[count..])
}

#[inline(never)]
fn decode(string: &[u8]) -> Option<Vec<u8>> {
    serde_json::from_slice(string).ok().map(String::into_bytes)
}

/// The number of bytes before the first that is a quote, a backslash or not printable ASCII.
#[inline(always)]
fn plain_length(text: &[u8]) -> Option<usize> {
    const ONES: u64 = u64::MAX / 255;
    let (words, rest) = text.as_chunks();
    // Eight bytes at a time. Each term sets the top bit of the bytes that it looks for. A borrow or
    // a carry can set it in others too, but only after such a byte.
    for (count, eight) in words.iter().enumerate() {
        let word = u64::from_le_bytes(*eight);
        let equals = |byte: u8| (word ^ (ONES * u64::from(byte))).wrapping_sub(ONES);
        let unprintable = word.wrapping_sub(ONES * 0x20) | word.wrapping_add(ONES) | word;
        let found = (equals(b'"') | equals(b'\\') | unprintable) & (ONES * 0x80);
        if found != 0 {
            return Some(8 * count + found.trailing_zeros() as usize / 8);
        }
    }
    let is_special = |byte: &u8| matches!(byte, b'"' | b'\\' | ..b' ' | 0x7f..);
    Some(8 * words.len() + rest.iter().position(is_special)?)
}

/// The length of a string that is not plain, given what follows its opening quote.
#[inline(never)]
fn unusual_length(content: &[u8]) -> Option<usize> {
    let mut at = 0;
    loop {
        at += plain_length(&content[at..])?;
        at += match &content[at..] {
            [b'"', ..] => return str::from_utf8(&content[..at]).is_ok().then_some(at),
            [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => 2,
            [b'\\', b'u', rest @ ..] if rest.get(..4)?.iter().all(u8::is_ascii_hexdigit) => 6,
            [0x7f..=0xff, ..] => 1,
            _ => return None,
        };
    }
}

#[cfg(test)]
mod tests {
    use serde_json::value::RawValue;

    use super::*;

    /// Checks that the parts of a value are those that `serde_json` finds.
    fn assert_same_parts(json: Json) {
        if let Some(items) = json.list() {
            let theirs: Vec<&RawValue> = serde_json::from_slice(json.written()).unwrap();
            assert!(items.map(Json::written).eq(theirs.iter().map(|raw| raw.get().as_bytes())));
        }
        let theirs = serde_json::from_slice(json.written()).ok().map(String::into_bytes);
        assert_eq!(json.text().map(Cow::into_owned), theirs);
        Items { line: json.line, spans: json.inner }.for_each(assert_same_parts);
    }

    #[test]
    fn accepts_exactly_what_serde_json_does() {
        let sample = r#" {"a":[0,-1.5e+3,"é\"\u00e9",{}, [ ]] , "b\n":{"c":null},"key":"plain text","k":"","":[true,false]}"#;
        let (mut rng, mut outline) = (fastrand::Rng::with_seed(1), Outline::default());
        let mut accepted = 0;
        for _ in 0..30_000 {
            let mut line = sample.as_bytes().to_vec();
            for _ in 0..rng.u8(1..3) {
                let (at, byte) =
                    (rng.usize(..line.len()), rng.choice(b"{}[]\",:\\ 01.-e\t\x7f\xff"));
                line.splice(at..at + rng.usize(..2), byte.copied().filter(|_| rng.bool()));
            }
            let ours = outline.read(&line).ok().inspect(|&json| assert_same_parts(json));
            let theirs = serde_json::from_slice::<&RawValue>(&line);
            assert_eq!(ours.is_some(), theirs.is_ok(), "{}", line.escape_ascii());
            accepted += usize::from(theirs.is_ok());
        }
        assert!((3_000..27_000).contains(&accepted), "{accepted}");
    }

    #[test]
    fn refuses_endless_nesting() {
        let line = "[".repeat(100_000) + &"]".repeat(100_000);
        let message = Outline::default().read(line.as_bytes()).err();
        assert_eq!(message.as_deref(), Some("its values nest more than 128 deep"));
    }
}
