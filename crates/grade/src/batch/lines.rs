//! Reads the lines of a stream of jobs.

use std::io::{self, BufRead, Read};

use skep_run::Error;

pub const MAX_LINE_BYTES: u64 = 64 << 20;

/// The lines of a stream of jobs, but for blank ones.
pub struct Jobs<R> {
    from: R,
    number: u64,
    /// How many bytes have been read.
    pub(super) offset: u64,
    error: Option<io::Error>,
}

pub(super) struct Line {
    pub number: u64,
    pub checksum: u32,
    /// `None` if it is too long.
    pub text: Option<Vec<u8>>,
    /// The offset at which it ends.
    pub end: u64,
}

impl<R: BufRead> Jobs<R> {
    pub fn new(from: R) -> Self {
        Self { from, number: 0, offset: 0, error: None }
    }

    /// `None` at the end, and after an error, which [`check`](Self::check) then gives.
    pub(super) fn next(&mut self) -> Option<Line> {
        self.next_line().map_err(|error| self.error = Some(error)).ok()?
    }

    pub(super) fn check(&mut self) -> Result<(), Error> {
        self.error.take().map_or(Ok(()), |error| Err(Error::doing("read the jobs")(error)))
    }

    fn next_line(&mut self) -> io::Result<Option<Line>> {
        loop {
            let mut text = Vec::new();
            let mut length =
                (&mut self.from).take(MAX_LINE_BYTES + 1).read_until(b'\n', &mut text)?;
            let is_too_long = length as u64 > MAX_LINE_BYTES;
            if length == 0 {
                return Ok(None);
            } else if self.number == 0 && matches!(text[..], [0xff, 0xfe, ..] | [0xfe, 0xff, ..]) {
                return Err(io::Error::other("they are in UTF-16, and JSON must be in UTF-8"));
            } else if is_too_long && !text.ends_with(b"\n") {
                length += self.from.skip_until(b'\n')?;
            }
            (self.number, self.offset) = (self.number + 1, self.offset + length as u64);
            let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text).trim_ascii();
            if !text.is_empty() || is_too_long {
                return Ok(Some(Line {
                    number: self.number,
                    checksum: crc32fast::hash(text),
                    text: (!is_too_long).then(|| text.into()),
                    end: self.offset,
                }));
            }
        }
    }
}
