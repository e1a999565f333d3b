//! Bytes to UTF-8, for a file that arrives in pieces. As for a whole file, a byte order mark decides
//! the encoding, and otherwise the caller does.

use encoding_rs::{Decoder, DecoderResult, UTF_8};

use crate::decode::Encoding;

/// Stray bytes come out as bytes that are not UTF-8, so that the reader can refuse just their line.
pub struct StreamDecoder {
    encoding: Encoding,
    state: State,
    decoded: Vec<u8>,
}

enum State {
    /// The first bytes, while they may be the start of a byte order mark.
    Starting(Vec<u8>),
    /// UTF-8 is passed on as it is, with its mark.
    Unchanged,
    Decoding(Decoder),
}

const STRAY: u8 = 0xff;

impl StreamDecoder {
    pub fn new(encoding: Encoding) -> Self {
        Self { encoding, state: State::Starting(Vec::new()), decoded: Vec::new() }
    }

    /// Whether bytes come out as they go in, so that the caller may skip some.
    pub fn is_unchanged(&self) -> bool {
        matches!(self.state, State::Unchanged)
    }

    /// The text of the next piece, which may be empty. An empty piece means the end.
    pub fn decode<'a>(&'a mut self, bytes: &'a [u8]) -> &'a [u8] {
        self.decoded.clear();
        match &mut self.state {
            State::Unchanged => return bytes,
            State::Decoding(decoder) => decode(decoder, bytes, &mut self.decoded),
            State::Starting(start) => {
                start.extend(bytes);
                if matches!(start[..], [0xef] | [0xef, 0xbb] | [0xfe | 0xff]) && !bytes.is_empty() {
                    return &[];
                }
                let (start, given) = (std::mem::take(start), self.encoding.0);
                let encoding =
                    encoding_rs::Encoding::for_bom(&start).map_or(given, |found| found.0);
                if encoding == UTF_8 {
                    (self.state, self.decoded) = (State::Unchanged, start);
                } else {
                    let mut decoder = encoding.new_decoder();
                    decode(&mut decoder, &start, &mut self.decoded);
                    self.state = State::Decoding(decoder);
                }
            }
        }
        &self.decoded
    }
}

fn decode(decoder: &mut Decoder, mut bytes: &[u8], out: &mut Vec<u8>) {
    let (is_last, mut piece) = (bytes.is_empty(), [0; 4096]);
    loop {
        let (result, read, written) =
            decoder.decode_to_utf8_without_replacement(bytes, &mut piece, is_last);
        bytes = &bytes[read..];
        out.extend(&piece[..written]);
        match result {
            DecoderResult::InputEmpty => return,
            DecoderResult::OutputFull => {}
            DecoderResult::Malformed(..) => out.push(STRAY),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_decodes_the_same_however_it_is_cut() {
        let cases: [(&str, &[u8], &[u8]); 4] = [
            ("UTF-8", b"\xff\xfea\0\xe9\0", "aé".as_bytes()),
            ("windows-1252", b"caf\xe9", "café".as_bytes()),
            ("windows-1252", "\u{feff}é".as_bytes(), "\u{feff}é".as_bytes()),
            ("GBK", b"a\xc4", b"a\xff"),
        ];
        for (name, bytes, expected) in cases {
            for size in 1..=bytes.len() {
                let mut decoder = StreamDecoder::new(name.parse().unwrap());
                let pieces = bytes.chunks(size).chain([&[][..]]);
                let text: Vec<u8> =
                    pieces.flat_map(|piece| decoder.decode(piece).to_vec()).collect();
                assert_eq!(text, expected, "{name} in pieces of {size}");
            }
        }
    }
}
