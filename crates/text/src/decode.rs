//! Bytes to text. A byte order mark decides the encoding, else the caller does. Nothing is guessed.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, BufRead, Read};
use std::path::Path;
use std::str::FromStr;

use encoding_rs::DecoderResult;

use crate::units::show_size;

/// How to read a file that has no byte order mark. The default is UTF-8.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Encoding(pub(crate) &'static encoding_rs::Encoding);

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{0:?} is not an encoding; write one like UTF-8, windows-1252, GBK or Shift_JIS")]
pub struct UnknownEncoding(String);

/// Bytes that mean nothing in the file's encoding. The caller names the file and the line.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("this file is not {encoding}")]
pub struct StrayBytes {
    pub encoding: &'static str,
    pub line: usize,
}

/// Text in which U+FFFD stands for each run of stray bytes.
pub struct Decoded {
    pub text: String,
    /// Where in the text those are.
    pub strays: Vec<usize>,
    encoding: &'static str,
}

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("cannot read it: {0}")]
    Io(#[from] io::Error),
    #[error("it is over the limit of {}", show_size(*.0))]
    TooLarge(u64),
    #[error("{0}; save it as UTF-8")]
    Stray(#[from] StrayBytes),
}

/// Reads a file of at most `limit` bytes, which is UTF-8 or begins with a byte order mark.
pub fn read(path: &Path, limit: u64) -> Result<String, ReadError> {
    Encoding::default().read(path, limit)
}

/// Reads a file of at most `limit` bytes, for a caller that knows its encoding.
pub fn read_bytes(path: &Path, limit: u64) -> Result<Vec<u8>, ReadError> {
    let mut bytes = Vec::new();
    if File::open(path)?.take(limit.saturating_add(1)).read_to_end(&mut bytes)? as u64 > limit {
        return Err(ReadError::TooLarge(limit));
    }
    Ok(bytes)
}

/// The number of the line in which `offset` lies. LF, CRLF and CR each end a line.
pub fn line_at(text: &str, offset: usize) -> usize {
    let (bytes, before) = (text.as_bytes(), &text.as_bytes()[..offset.min(text.len())]);
    let ends = memchr::memchr2_iter(b'\n', b'\r', before);
    1 + ends.filter(|&at| !bytes[at..].starts_with(b"\r\n")).count()
}

impl Encoding {
    pub fn name(self) -> &'static str {
        self.0.name()
    }

    /// The text, without its byte order mark.
    pub fn decode(self, bytes: &[u8]) -> Result<Cow<'_, str>, StrayBytes> {
        match self.0.decode(bytes) {
            (text, _, false) => Ok(text),
            _ => {
                let decoded = self.decode_with_strays(bytes);
                Err(decoded.error_at(decoded.strays[0]))
            }
        }
    }

    /// Reads a file of at most `limit` bytes.
    pub fn read(self, path: &Path, limit: u64) -> Result<String, ReadError> {
        Ok(self.decode(&read_bytes(path, limit)?)?.into_owned())
    }

    /// The encoding of a file that starts with these bytes.
    pub fn for_bytes(self, start: &[u8]) -> Self {
        encoding_rs::Encoding::for_bom(start).map_or(self, |(encoding, _)| Self(encoding))
    }

    /// Whether bytes of ASCII stand for themselves, as they do not in UTF-16.
    pub fn is_ascii_compatible(self) -> bool {
        self.0.is_ascii_compatible()
    }

    /// As [`decode`](Self::decode), for a stream of any length. `each` gets the text in pieces.
    pub fn decode_stream(
        self,
        mut from: impl BufRead,
        mut each: impl FnMut(&str) -> io::Result<()>,
    ) -> Result<(), ReadError> {
        let (mut decoder, mut text) = (self.0.new_decoder(), String::with_capacity(64 << 10));
        let (mut line, mut follows_cr) = (1, false);
        loop {
            let bytes = from.fill_buf()?;
            let is_last = bytes.is_empty();
            text.clear();
            let (result, read) =
                decoder.decode_to_string_without_replacement(bytes, &mut text, is_last);
            from.consume(read);
            line += line_at(&text, text.len()) - 1;
            if !text.is_empty() {
                line -= usize::from(follows_cr && text.starts_with('\n'));
                follows_cr = text.ends_with('\r');
                each(&text)?;
            }
            match result {
                DecoderResult::Malformed(..) => {
                    return Err(StrayBytes { encoding: decoder.encoding().name(), line }.into());
                }
                DecoderResult::InputEmpty if is_last => return Ok(()),
                DecoderResult::InputEmpty | DecoderResult::OutputFull => {}
            }
        }
    }

    /// For formats in which stray bytes are harmless in some places, such as comments.
    pub fn decode_with_strays(self, mut bytes: &[u8]) -> Decoded {
        let (mut decoder, mut text, mut strays) = (self.0.new_decoder(), String::new(), Vec::new());
        loop {
            text.reserve(bytes.len() + 16);
            let (result, read) =
                decoder.decode_to_string_without_replacement(bytes, &mut text, true);
            bytes = &bytes[read..];
            match result {
                DecoderResult::InputEmpty => break,
                DecoderResult::OutputFull => {}
                DecoderResult::Malformed(..) => {
                    strays.push(text.len());
                    text.push(char::REPLACEMENT_CHARACTER);
                }
            }
        }
        Decoded { text, strays, encoding: decoder.encoding().name() }
    }
}

impl Decoded {
    /// The error for the stray bytes at this offset of the text.
    pub fn error_at(&self, offset: usize) -> StrayBytes {
        StrayBytes { encoding: self.encoding, line: line_at(&self.text, offset) }
    }
}

impl ReadError {
    pub fn line(&self) -> Option<usize> {
        if let Self::Stray(stray) = self { Some(stray.line) } else { None }
    }

    /// The message, after the file's name and the line.
    pub fn in_file(&self, path: &Path) -> String {
        let line = self.line().map(|line| format!(":{line}")).unwrap_or_default();
        format!("{}{line}: {self}", crate::terminal::line(&path.to_string_lossy()))
    }
}

impl Default for Encoding {
    fn default() -> Self {
        Self(encoding_rs::UTF_8)
    }
}

impl FromStr for Encoding {
    type Err = UnknownEncoding;

    /// Takes the names that browsers know, and Java's for the same encodings.
    fn from_str(name: &str) -> Result<Self, UnknownEncoding> {
        let lower = name.trim().to_ascii_lowercase();
        let label = match lower.as_str() {
            "ms936" | "cp936" => "gbk",
            "ms949" | "cp949" => "euc-kr",
            "ms950" | "cp950" => "big5",
            "cp932" => "shift_jis",
            "macroman" => "macintosh",
            other => other,
        };
        let find = |label: &str| encoding_rs::Encoding::for_label_no_replacement(label.as_bytes());
        let found = find(label).or_else(|| find(&label.replace('_', "-")));
        found.map(Self).ok_or_else(|| UnknownEncoding(name.into()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_byte_order_mark_decides_and_otherwise_the_caller_does() {
        let latin: Encoding = "ISO8859_1".parse().unwrap();
        assert_eq!(latin.decode(b"caf\xe9").unwrap(), "café");
        assert_eq!(latin.decode("\u{feff}café".as_bytes()).unwrap(), "café");
        assert_eq!(Encoding::default().decode(b"\xff\xfea\0\xe9\0").unwrap(), "aé");
        assert_eq!("MS936".parse::<Encoding>().unwrap().decode(b"\xc4\xe3").unwrap(), "你");
        assert!("utf-9".parse::<Encoding>().is_err());
    }

    #[test]
    fn stray_bytes_are_given_their_line() {
        let bytes = b"\xef\xbf\xbd\r\nb\rc\n\xe9 \xe9";
        let stray = Encoding::default().decode(bytes).unwrap_err();
        assert_eq!(stray, StrayBytes { encoding: "UTF-8", line: 4 });
        assert_eq!(Encoding::default().decode_with_strays(bytes).strays, [9, 13]);
    }
}
