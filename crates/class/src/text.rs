//! Names from class files, as text for people.

use std::borrow::Cow;

use skep_text::terminal;

use crate::file::descriptor;
use crate::limits;

/// Decodes the modified UTF-8 of a class file, or the plain UTF-8 of a path.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    cesu8::from_java_cesu8(bytes).unwrap_or_else(|_| String::from_utf8_lossy(bytes))
}

/// Encodes text as a class file would.
pub fn encode(text: &str) -> Cow<'_, [u8]> {
    cesu8::to_java_cesu8(text)
}

/// A binary name such as `a.b.C`, as a class file holds it.
pub fn internal(name: &str) -> Vec<u8> {
    encode(&name.replace('.', "/")).into_owned()
}

/// Untrusted bytes as one line of bounded length that cannot steer a terminal.
pub fn plain(bytes: &[u8]) -> String {
    let shown = &bytes[..bytes.len().min(limits::SHOWN_NAME_BYTES)];
    let mut line = whole(shown);
    if shown.len() < bytes.len() {
        line.push('…');
    }
    line
}

/// The same, of any length.
pub fn whole(bytes: &[u8]) -> String {
    terminal::line(&decode(bytes)).into_owned()
}

/// `a/b/C` as `a.b.C`, and `[I` as `int[]`.
pub fn class(name: &[u8]) -> String {
    if name.starts_with(b"[") { field_type(name) } else { plain(name).replace('/', ".") }
}

/// A field descriptor as a Java type.
pub fn field_type(field: &[u8]) -> String {
    let (dimensions, element) = descriptor::element(field);
    let element = match element {
        [b'L', name @ .., b';'] => plain(name).replace('/', "."),
        other => descriptor::primitive(other).map_or_else(|| plain(other), |p| p.keyword.into()),
    };
    element + &"[]".repeat(dimensions)
}

/// A method as `name(int, a.B)`; a field as its name.
pub fn member(name: &[u8], descriptor: &[u8]) -> String {
    if !descriptor.starts_with(b"(") {
        return plain(name);
    }
    let shown = descriptor::parameters(descriptor).take(32).map(field_type);
    format!("{}({})", plain(name), shown.collect::<Vec<_>>().join(", "))
}

/// A member with its class: `a.B.name(int)`.
pub fn qualified(owner: &[u8], name: &[u8], descriptor: &[u8]) -> String {
    format!("{}.{}", class(owner), member(name, descriptor))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn writes_members_as_java_does() {
        let text = qualified(b"a/B", b"m", b"([[ILa/C;J)V");
        assert_eq!(text, "a.B.m(int[][], a.C, long)");
    }

    #[test]
    fn a_name_cannot_steer_the_terminal() {
        assert_eq!(class("a/\x1b[2J\n\u{202e}".as_bytes()), "a.\\u{1b}[2J\\n\\u{202e}");
        assert_eq!(plain(b"a\xc0\x80"), "a\\u{0}");
    }
}
