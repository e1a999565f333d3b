//! A Java source file, as people save it.

use std::ops::Range;

use skep_text::decode::Encoding;

use crate::Error;

#[derive(Clone, Debug, PartialEq)]
pub struct Source {
    /// The path by which messages name it.
    pub name: String,
    pub text: String,
}

impl Source {
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Self {
        Self { name: name.into(), text: text.into() }
    }

    /// A byte order mark decides the encoding, and otherwise `encoding` does. Bytes that mean
    /// nothing in it are harmless in a comment, and an error elsewhere.
    pub fn decode(name: String, bytes: &[u8], encoding: Encoding) -> Result<Self, Error> {
        let decoded = encoding.decode_with_strays(bytes);
        let text = &decoded.text;
        // A Unicode escape can end a comment, so only the part before any is sure to be one.
        let sure = |comment: Range<usize>| {
            let escape = text[comment.clone()].find("\\u00");
            comment.start..escape.map_or(comment.end, |at| comment.start + at)
        };
        let comments = pieces(text).filter(|(piece, _)| *piece == Piece::Comment);
        let mut comments = comments.map(|(_, range)| sure(range)).peekable();
        for &stray in &decoded.strays {
            while comments.next_if(|comment| comment.end <= stray).is_some() {}
            if !comments.peek().is_some_and(|comment| comment.contains(&stray)) {
                return Err(Error::Encoding { file: name, stray: decoded.error_at(stray) });
            }
        }
        drop(comments);
        Ok(Self { name, text: decoded.text })
    }
}

/// A file name for a source that has none: after its public class, or else `Main.java`.
pub fn file_name_for(source: &str) -> String {
    let (mut depth, mut is_public, mut is_named_next) = (0usize, false, false);
    for (piece, range) in pieces(source) {
        match (piece, &source[range]) {
            (Piece::Word, name) if is_named_next => return format!("{name}.java"),
            (Piece::Word, "public") if depth == 0 => is_public = true,
            (Piece::Word, "class" | "interface" | "enum" | "record") if depth == 0 => {
                is_named_next = is_public;
            }
            (Piece::Other, "{" | "(") => depth += 1,
            (Piece::Other, end @ (")" | "}" | ";")) => {
                depth = depth.saturating_sub(usize::from(end != ";"));
                // A declaration has ended.
                is_public &= depth > 0 || end == ")";
            }
            _ => {}
        }
    }
    "Main.java".into()
}

#[derive(Clone, Copy, PartialEq)]
enum Piece {
    Comment,
    Word,
    /// A literal, or any one character.
    Other,
}

/// Splits a source just far enough to tell comments and literals from code.
fn pieces(text: &str) -> impl Iterator<Item = (Piece, Range<usize>)> {
    let is_in_word = |c: char| c.is_alphanumeric() || c == '_' || c == '$';
    let mut start = 0;
    std::iter::from_fn(move || {
        let rest = &text[start..];
        let first = rest.chars().next()?;
        let (piece, length) = match first {
            '/' if rest.starts_with("//") => (Piece::Comment, rest.find(['\n', '\r'])),
            '/' if rest.starts_with("/*") => {
                (Piece::Comment, rest[2..].find("*/").map(|at| at + 4))
            }
            '"' if rest.starts_with(r#"""""#) => (Piece::Other, literal_length(rest, r#"""""#)),
            '"' | '\'' => (Piece::Other, literal_length(rest, &rest[..1])),
            _ if is_in_word(first) => (Piece::Word, rest.find(|c| !is_in_word(c))),
            _ => (Piece::Other, Some(first.len_utf8())),
        };
        let range = start..start + length.unwrap_or(rest.len());
        start = range.end;
        Some((piece, range))
    })
}

/// The length of the literal that `text` begins with. Only a text block goes on past its line.
fn literal_length(text: &str, quote: &str) -> Option<usize> {
    let mut characters = text.char_indices().skip(quote.len());
    while let Some((at, character)) = characters.next() {
        match character {
            '\\' => drop(characters.next()),
            '\n' | '\r' if quote.len() == 1 => return Some(at),
            _ if text[at..].starts_with(quote) => return Some(at + quote.len()),
            _ => {}
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stray_bytes_are_harmless_only_in_comments() {
        let line = |bytes: &[u8]| match Source::decode("A.java".into(), bytes, Encoding::default())
        {
            Err(Error::Encoding { stray, .. }) => Some(stray.line),
            _ => None,
        };
        assert_eq!(line(b"// Jos\xe9\n/* \xc4\xe3\n\xba*/ char c = '\"'; // \xe9"), None);
        assert_eq!(line(b"// \xe9\r\nString s = \"http://caf\xe9\";"), Some(2));
        assert_eq!(line(b"String s = \"\"\"\n \\\"\"\" /* \xe9 */\"\"\";"), Some(2));
        assert_eq!(line(b"/**/ int \xe9;"), Some(1));
        assert_eq!(line(b"// \\u000a String s = \"\xe9\";"), Some(1));
    }

    #[test]
    fn a_source_is_named_after_its_public_class() {
        for (source, name) in [
            (
                "// public class A\nclass B { int x; public class C {} } public final class D {}",
                "D",
            ),
            ("@Tag({\"public class A\"}) public @Uses({B.class}) /* c */ record É(int x) {}", "É"),
            ("public void main() {} class A {}", "Main"),
            ("public int x; class A {}", "Main"),
        ] {
            assert_eq!(file_name_for(source), format!("{name}.java"), "{source}");
        }
    }
}
