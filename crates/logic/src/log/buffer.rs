//! The bytes of a log that have arrived and are not yet read.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::limits;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Buffer {
    pub bytes: Vec<u8>,
    /// How many of them have been read.
    pub at: usize,
    /// Line breaks before `at`.
    pub breaks: u64,
    /// The line of the last entry, from 1.
    pub line: u64,
    /// Whether `at` is inside a line that was too long, which has been reported.
    discarding: bool,
    #[serde(skip)]
    pub end: End,
}

/// What the end of the buffer means.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum End {
    /// More is coming.
    #[default]
    Open,
    /// Nothing more has come for a moment.
    Paused,
    /// If a line ends there, so does its time point.
    Idle,
    Closed,
}

pub(super) struct TooLong;

pub(super) const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

impl Buffer {
    pub fn push(&mut self, bytes: &[u8]) {
        self.compact();
        self.bytes.extend(bytes);
        self.end = if bytes.is_empty() { End::Closed } else { End::Open };
    }

    /// Drops what has been read, but for one byte: a piece may end between CR and LF.
    pub fn compact(&mut self) {
        let read = self.at.saturating_sub(1);
        self.bytes.drain(..read);
        self.at -= read;
    }

    pub fn rest(&self) -> &[u8] {
        &self.bytes[self.at..]
    }

    /// Reads up to `at`, counting line breaks.
    pub fn skip_to(&mut self, at: usize) {
        self.breaks += (self.at..at).filter(|&at| is_break(&self.bytes, at)).count() as u64;
        self.at = at;
    }

    /// The next whole line that is not blank.
    #[inline]
    pub fn next_line(&mut self) -> Option<Result<Range<usize>, TooLong>> {
        loop {
            // A crash, or a writer whose file was cut short under it, leaves a run of zeros.
            self.at += self.rest().iter().take_while(|&&byte| byte == 0).count();
            let (start, rest) = (self.at, self.rest());
            let (length, is_whole) = match memchr::memchr2(b'\n', b'\r', rest) {
                Some(length) => (length, true),
                None if self.end == End::Closed && !rest.is_empty() => (rest.len(), true),
                None if rest.len() > limits::EVENT_BYTES => (rest.len(), false),
                None => return None,
            };
            let is_blank = rest[..length].trim_ascii_start().is_empty();
            let mark = if rest.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 };
            self.line = self.breaks + 1;
            self.at += length;
            self.skip_to((self.at + 1).min(self.bytes.len()));
            let was_discarding = std::mem::replace(&mut self.discarding, !is_whole);
            if !was_discarding && !is_blank && length > mark {
                let fits = length <= limits::EVENT_BYTES;
                return Some(if fits { Ok(start + mark..start + length) } else { Err(TooLong) });
            }
        }
    }
}

/// A line ends in LF, in CR, or in both, and then the CR counts.
#[inline(always)]
pub(super) fn is_break(bytes: &[u8], at: usize) -> bool {
    bytes[at] == b'\r' || bytes[at] == b'\n' && bytes[..at].last() != Some(&b'\r')
}

pub(super) fn too_long() -> String {
    format!("it is longer than {} bytes", limits::EVENT_BYTES)
}
