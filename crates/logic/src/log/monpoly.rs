//! MonPoly's log format: `@10 send("example.com", 443) gps();`.
//!
//! The reader stops between items only. An item that the buffer cuts short is read again.

use serde::{Deserialize, Serialize};

use super::buffer::{Buffer, End, too_long};
use super::cursor::{Cursor, Stop};
use super::entry::Entry;
use crate::clock::Timestamp;
use crate::error::excerpt;
use crate::input::{Input, Parked};
use crate::limits;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct MonPoly {
    /// The time of the point being read, and its line.
    pub open: Option<Timestamp>,
    open_line: u64,
    /// Its events so far, between two calls.
    events: Option<Parked>,
    /// Whether it is known to have nothing but a mistake. It is then no time point at all.
    is_spoilt: bool,
    has_events: bool,
    /// The predicate that another bracket would repeat, as in `p(1)(2)`.
    repeated: Option<usize>,
    /// Whether the front of the buffer is an item that could not be read.
    is_skipping: bool,
    /// Whether the log gives fractions of a second in comments, as a trace does.
    has_fractions: bool,
    pub is_terminated: bool,
}

impl MonPoly {
    #[inline]
    pub fn next(&mut self, buffer: &mut Buffer, input: &mut Input) -> Option<Entry> {
        if let Some(events) = self.events.take() {
            input.unpark(events);
        }
        let entry = match self.read(buffer, input) {
            Ok(entry @ Entry::Point(_)) => return Some(entry),
            Ok(entry) => Some(entry),
            Err(Stop::NeedsMore) if self.is_terminated => None,
            Err(Stop::NeedsMore) if buffer.rest().len() <= limits::EVENT_BYTES => None,
            Err(Stop::NeedsMore) => Some(self.pass_over(buffer, too_long())),
            Err(Stop::Wrong(reason)) => Some(self.pass_over(buffer, reason)),
        };
        self.events = self.open.map(|_| input.park());
        entry
    }

    /// Reads to the end of a time point, or of a command.
    #[inline]
    fn read(&mut self, buffer: &mut Buffer, input: &mut Input) -> Result<Entry, Stop> {
        if self.is_terminated || self.is_skipping && !self.skip(buffer) {
            return Err(Stop::NeedsMore);
        }
        let Buffer { bytes, at, breaks, line, end, .. } = buffer;
        let ends_line = matches!(bytes.last(), Some(b'\n' | b'\r'));
        let closed = *end == End::Closed || *end == End::Idle && ends_line;
        let mut text = Cursor { bytes, at: *at, breaks: *breaks, closed };
        loop {
            let before = (text.at, text.breaks);
            let next = text.peek().inspect_err(|_| (*at, *breaks) = before)?;
            (*at, *breaks) = (text.at, text.breaks);
            match (next, self.open) {
                (None | Some(b'@' | b'>' | b';'), Some(mut time)) => {
                    if next == Some(b';') {
                        text.at += 1;
                        time = self.with_fraction(time, &text, *end)?;
                    }
                    (*at, *line) = (text.at, self.open_line);
                    (self.open, self.repeated) = (None, None);
                    if self.has_events || !self.is_spoilt {
                        return Ok(Entry::Point(time));
                    }
                }
                (Some(b';'), None) => text.at += 1,
                (None, None) => return Err(Stop::NeedsMore),
                (Some(b'@'), None) => {
                    (self.open, self.open_line) = (Some(text.time()?), *breaks + 1);
                    (self.has_events, self.is_spoilt) = (false, false);
                }
                (Some(b'>'), None) => {
                    let name = text.command()?;
                    (*line, *at, *breaks) = (*breaks + 1, text.at, text.breaks);
                    self.is_terminated = name == b"terminate";
                    return if self.is_terminated {
                        Err(Stop::NeedsMore)
                    } else {
                        Ok(ignored(name))
                    };
                }
                (Some(_), None) => return Err(text.unexpected("`@` and a time")),
                (Some(next), Some(_)) => self.event(&mut text, next, input)?,
            }
        }
    }

    #[inline(always)]
    fn event(&mut self, text: &mut Cursor, next: u8, input: &mut Input) -> Result<(), Stop> {
        let predicate = match self.repeated {
            Some(predicate) if next == b'(' => predicate,
            _ => input.event(text.value("an event")?).map_err(Stop::Wrong)?,
        };
        let start = input.words.len();
        let read = text.arguments(predicate, input);
        if read.is_err() || !input.wanted[predicate] {
            input.words.truncate(start);
        }
        read?;
        (self.repeated, self.has_events) = (Some(predicate), true);
        Ok(())
    }

    /// MonPoly takes whole seconds only, so a trace gives the rest in a comment: `@12 p(); #.345`.
    #[inline]
    fn with_fraction(
        &mut self,
        time: Timestamp,
        text: &Cursor,
        end: End,
    ) -> Result<Timestamp, Stop> {
        // A stream that pauses after `;` is answered, unless it is known to be a trace.
        let waits = end == End::Open || self.has_fractions;
        match text.fraction(waits)? {
            Some(part) if time.milliseconds.is_multiple_of(1000) => {
                self.has_fractions = true;
                Ok(Timestamp { milliseconds: time.milliseconds + part, ..time })
            }
            _ => Ok(time),
        }
    }

    #[cold]
    fn pass_over(&mut self, buffer: &mut Buffer, reason: String) -> Entry {
        buffer.line = buffer.breaks + 1;
        (self.is_skipping, self.is_spoilt, self.repeated) = (true, true, None);
        Entry::Unreadable(reason)
    }

    /// Skips to the end of the line, or to another time point on it. False if neither has arrived.
    #[cold]
    fn skip(&mut self, buffer: &mut Buffer) -> bool {
        let (rest, mut is_quoted, mut is_comment) = (buffer.rest(), false, false);
        let end = (0..rest.len()).find(|&at| {
            let before = rest[..at].last();
            is_quoted ^= rest[at] == b'"' && before != Some(&b'\\');
            is_comment |= rest[at] == b'#' && !is_quoted;
            match rest[at] {
                b'\n' | b'\r' => true,
                _ if is_comment => false,
                b';' => !is_quoted,
                b'@' => !is_quoted && matches!(before, Some(b' ' | b'\t' | b')')),
                _ => false,
            }
        });
        let gives_up = buffer.end == End::Closed || rest.len() > limits::EVENT_BYTES;
        buffer.at += end.unwrap_or(if gives_up { rest.len() } else { 0 });
        self.is_skipping = end.is_none() && buffer.end != End::Closed;
        !self.is_skipping
    }
}

fn ignored(command: &[u8]) -> Entry {
    let saves = [&b"save_state"[..], b"save_and_exit", b"split_save"].contains(&command);
    let advice = if saves { "; to keep the monitor's state, use --state FILE" } else { "" };
    Entry::Ignored(format!("the command {} is ignored{advice}", excerpt(command)))
}
