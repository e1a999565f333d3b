//! Lines of `key=value` pairs: logfmt, and the records of auditd.

use super::fields::{Field, Fields, Names, Span, escapes_next, hex_byte};

#[derive(Clone)]
pub(super) struct Pairs {
    /// The keys that are wanted, by their first byte.
    keys: Vec<Vec<(Box<[u8]>, Field)>>,
    is_audit: bool,
}

/// The keys whose values auditd writes in quotes or, if they need escaping, in hexadecimal.
const ENCODED: [&[u8]; 11] = [
    b"acct",
    b"cmd",
    b"comm",
    b"cwd",
    b"dir",
    b"exe",
    b"grp",
    b"key",
    b"name",
    b"path",
    b"proctitle",
];

impl Pairs {
    pub fn new(names: &Names, is_audit: bool) -> Self {
        let mut keys = vec![Vec::new(); 256];
        for (field, name) in names.0.iter().enumerate().skip(1) {
            let first = name.bytes().next().unwrap_or_default();
            keys[usize::from(first)].push((name.as_bytes().into(), field));
        }
        Self { keys, is_audit }
    }

    /// Of several pairs with one key the first counts, since later ones can be a stranger's text.
    pub fn fill(&self, line: &[u8], fields: &mut Fields) {
        // auditd has a control character between the kernel's fields and those that it adds.
        let is_space = |byte: u8| byte <= b' ';
        let mut at = 0;
        while let Some(length) = line
            .get(at..)
            .and_then(|rest| rest.iter().position(|&byte| byte == b'=' || is_space(byte)))
        {
            let (key, start) = (&line[at..at + length], at + length + 1);
            at = start;
            if line[start - 1] != b'=' || key.is_empty() {
                continue;
            }
            let (value, is_quoted) = match &line[start..] {
                // The message of a program is more pairs, in single quotes.
                [b'\'', ..] if self.is_audit => {
                    at += 1;
                    continue;
                }
                [b'"', text @ ..] => (start + 1..start + 1 + self.quoted_length(text), true),
                text => {
                    let length = text.iter().position(|&byte| is_space(byte)).unwrap_or(text.len());
                    (start..start + length, false)
                }
            };
            at = value.end + 1;
            let mut wanted = self.keys[usize::from(key[0])].iter();
            if let Some(&(_, field)) = wanted.find(|(own, _)| **own == *key)
                && fields.spans[field].is_none()
            {
                fields.spans[field] = Some(Span::in_line(value.start, value.end));
                if self.is_audit && !is_quoted {
                    decode_audit_value(line, key, value, field, fields);
                }
            }
        }
    }

    fn quoted_length(&self, text: &[u8]) -> usize {
        let mut quotes = memchr::memchr_iter(b'"', text);
        quotes.find(|&at| self.is_audit || !escapes_next(&text[..at])).unwrap_or(text.len())
    }
}

fn decode_audit_value(
    line: &[u8],
    key: &[u8],
    value: std::ops::Range<usize>,
    field: Field,
    fields: &mut Fields,
) {
    let text = &line[value.clone()];
    let text = text.strip_suffix(b"'").unwrap_or(text);
    fields.spans[field] = Some(Span::in_line(value.start, value.start + text.len()));
    // `a0` and the rest are arguments in an EXECVE record, and numbers in a SYSCALL record.
    let is_argument = || {
        matches!(key, [b'a', b'0'..=b'9', ..])
            && line.split(|&byte| byte == b' ').take(2).any(|pair| pair == b"type=EXECVE")
    };
    let is_hex = || {
        text.len().is_multiple_of(2)
            && text.iter().all(|byte| matches!(byte, b'0'..=b'9' | b'A'..=b'F'))
    };
    if (ENCODED.contains(&key) || is_argument()) && is_hex() {
        // A zero separates the words of a command line.
        let bytes = text.chunks(2).filter_map(hex_byte);
        fields.set_decoded(field, bytes.map(|byte| if byte == 0 { b' ' } else { byte }));
    }
}
