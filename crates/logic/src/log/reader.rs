//! Turns the bytes of one log into entries.

use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use super::buffer::{BYTE_ORDER_MARK, Buffer, End, TooLong, too_long};
use super::entry::Entry;
use super::json::JsonLines;
use super::monpoly::MonPoly;
use crate::error::{Error, NOT_UTF8};
use crate::input::Input;
use crate::mapping::{Mapper, Mapping};

/// Without a mapping, a log that starts with `{` is JSON Lines, and any other is MonPoly's.
pub struct LogReader {
    progress: Progress,
    json: JsonLines,
    mapper: Option<Box<Mapper>>,
}

/// How far a reader has come. This is a stored format.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Progress {
    buffer: Buffer,
    format: Option<Format>,
    monpoly: MonPoly,
    /// The time near which a date with no year is taken to lie.
    last_time: Option<u64>,
    /// How often the line at the front has been given, if it says that it was repeated.
    #[serde(skip)]
    repeats: u64,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Format {
    MonPoly,
    Json,
}

impl Default for LogReader {
    fn default() -> Self {
        Self::new(TimeZone::UTC)
    }
}

impl LogReader {
    /// `zone` is that of dates which name none.
    pub fn new(zone: TimeZone) -> Self {
        Self { progress: Progress::default(), json: JsonLines::new(zone), mapper: None }
    }

    /// `written` is when the log was last written, in milliseconds. It settles a date with no year.
    pub fn mapped(mapping: Mapping, written: u64) -> Self {
        Self { mapper: Some(Mapper::new(mapping, written).into()), ..Self::default() }
    }

    /// Takes the next bytes of the log. An empty slice means its end.
    pub fn push(&mut self, bytes: &[u8]) {
        self.progress.buffer.push(bytes);
    }

    /// Reads one more entry. `None` asks for more bytes, if there are any.
    #[inline]
    pub fn next(&mut self, input: &mut Input) -> Option<Entry> {
        if self.mapper.is_none()
            && let Format::MonPoly = self.progress.format.or_else(|| self.detect())?
        {
            return self.progress.monpoly.next(&mut self.progress.buffer, input);
        }
        self.next_line(input)
    }

    /// The line of the last entry, from 1.
    #[inline]
    pub fn line(&self) -> u64 {
        self.progress.buffer.line
    }

    /// An error at the last entry.
    pub fn error(&self, message: &str) -> Error {
        Error::new(self.line(), message)
    }

    /// Whether the log has ended itself, with MonPoly's `>terminate<`.
    pub fn is_terminated(&self) -> bool {
        self.progress.monpoly.is_terminated
    }

    pub(crate) fn set_end(&mut self, end: End) {
        self.progress.buffer.end = end;
    }

    /// The time of a point that has begun and may have more events to come.
    pub(crate) fn open_time(&self) -> Option<u64> {
        self.progress.monpoly.open.map(|time| time.milliseconds)
    }

    /// Whether a line has begun and not ended.
    pub(crate) fn has_unfinished_line(&self) -> bool {
        !self.is_terminated() && !self.progress.buffer.rest().trim_ascii().is_empty()
    }

    /// Goes on with a new file, after the last has been read to its end.
    pub(crate) fn start_file(&mut self) {
        self.progress.buffer = Buffer::default();
    }

    pub(crate) fn save(&mut self) -> Progress {
        self.progress.buffer.compact();
        self.progress.last_time = self.mapper.as_ref().and_then(|mapper| mapper.times.last);
        self.progress.clone()
    }

    pub(crate) fn load(&mut self, progress: Progress) {
        self.mapper.iter_mut().for_each(|mapper| mapper.times.last = progress.last_time);
        self.progress = progress;
    }

    #[inline]
    fn next_line(&mut self, input: &mut Input) -> Option<Entry> {
        let Progress { buffer, repeats, .. } = &mut self.progress;
        let before = (buffer.at, buffer.breaks);
        let line = match buffer.next_line()? {
            Ok(range) => &buffer.bytes[range],
            Err(TooLong) => return Some(Entry::Unreadable(too_long())),
        };
        let read = match &mut self.mapper {
            Some(mapper) => mapper.read(line, input),
            None => self.json.read(line, input).map(|time| (Some(time), 1)),
        };
        Some(match read {
            Ok((Some(time), count @ 1..)) => {
                *repeats = if *repeats + 1 < count { *repeats + 1 } else { 0 };
                if *repeats > 0 {
                    (buffer.at, buffer.breaks) = before;
                }
                Entry::Point(time)
            }
            Ok((time, _)) => Entry::Other(time),
            Err(reason) => {
                input.clear();
                Entry::Unreadable(if str::from_utf8(line).is_ok() {
                    reason
                } else {
                    NOT_UTF8.into()
                })
            }
        })
    }

    /// The first line that starts as either format does decides. So a title, or the tail of a line
    /// that was cut, does not make all the rest unreadable.
    #[cold]
    fn detect(&mut self) -> Option<Format> {
        let buffer = &mut self.progress.buffer;
        let mut text = buffer.rest().trim_ascii_start();
        while let Some(rest) = text.strip_prefix(BYTE_ORDER_MARK) {
            text = rest.trim_ascii_start();
        }
        let starts = text.split(|byte| b"\r\n".contains(byte)).map(<[u8]>::trim_ascii_start);
        self.progress.format = starts.into_iter().find_map(|line| match line.first()? {
            b'{' => Some(Format::Json),
            b'@' | b'>' => Some(Format::MonPoly),
            _ => None,
        });
        if buffer.end == End::Closed || text.len() > UNDECIDED_BYTES {
            self.progress.format.get_or_insert(Format::MonPoly);
        }
        buffer.skip_to(buffer.bytes.len() - text.len());
        self.progress.format
    }
}

/// A log that shows neither format in so many bytes is read as MonPoly's.
const UNDECIDED_BYTES: usize = 1 << 16;
