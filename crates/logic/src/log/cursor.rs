//! The items of MonPoly's log format: times, values, arguments and commands.

use super::buffer::is_break;
use crate::clock::{Timestamp, billionths};
use crate::error::{NOT_UTF8, excerpt};
use crate::event::header;
use crate::heap::Word;
use crate::input::Input;
use crate::syntax::closing_quote;
use crate::value::{Type, Value, leading_decimal};

/// Why an item was not read.
pub(super) enum Stop {
    /// The buffer ends too soon.
    NeedsMore,
    Wrong(String),
}

/// The bytes that a value may hold without quotes.
static BARE: [bool; 256] = {
    let mut bare = [false; 256];
    let mut byte = 0u8;
    while byte < 128 {
        bare[byte as usize] = byte.is_ascii_alphanumeric()
            || matches!(byte, b'_' | b'[' | b']' | b'/' | b':' | b'.' | b'!' | b'-');
        byte += 1;
    }
    bare
};

pub(super) struct Cursor<'a> {
    pub bytes: &'a [u8],
    pub at: usize,
    /// Line breaks before `at`.
    pub breaks: u64,
    /// Whether the end of the bytes is the end of the log.
    pub closed: bool,
}

impl<'a> Cursor<'a> {
    /// The next byte that is not space or comment.
    #[inline(always)]
    pub fn peek(&mut self) -> Result<Option<u8>, Stop> {
        loop {
            match self.bytes.get(self.at) {
                Some(b' ' | b'\t' | 0) => self.at += 1,
                Some(b'\n' | b'\r') => {
                    self.breaks += u64::from(is_break(self.bytes, self.at));
                    self.at += 1;
                }
                Some(b'#') => {
                    let line = memchr::memchr2(b'\n', b'\r', &self.bytes[self.at..]);
                    self.at = line.map_or(self.bytes.len(), |length| self.at + length);
                }
                None if !self.closed => return Err(Stop::NeedsMore),
                next => return Ok(next.copied()),
            }
        }
    }

    #[inline(always)]
    fn eat(&mut self, byte: u8) -> Result<bool, Stop> {
        let found = self.peek()? == Some(byte);
        self.at += usize::from(found);
        Ok(found)
    }

    /// Reads `@` and a time.
    #[inline(always)]
    pub fn time(&mut self) -> Result<Timestamp, Stop> {
        let start = self.at + 1;
        self.at = start;
        if let Some(time) = self.decimal().and_then(Timestamp::of_seconds) {
            return Ok(time);
        }
        self.at = start;
        Timestamp::parse(self.value("a time")?).map_err(Stop::Wrong)
    }

    /// The milliseconds in a comment such as ` #.345`, if one is next. `waits` says whether one
    /// may still come, though nothing of it has.
    #[inline]
    pub fn fraction(&self, waits: bool) -> Result<Option<u64>, Stop> {
        const LENGTH: usize = " #.345\n".len();
        let comment = match &self.bytes[self.at..] {
            [] | [b' '] if waits && !self.closed => return Err(Stop::NeedsMore),
            rest @ [b' ', b'#', ..] => &rest[2..rest.len().min(LENGTH)],
            _ => return Ok(None),
        };
        let end = memchr::memchr2(b'\n', b'\r', comment);
        if end.is_none() && comment.len() < LENGTH - 2 && !self.closed {
            return Err(Stop::NeedsMore);
        }
        Ok(billionths(&comment[..end.unwrap_or(comment.len())]).map(|part| part / 1_000_000))
    }

    /// Reads `>name arguments<` and returns the name.
    pub fn command(&mut self) -> Result<&'a [u8], Stop> {
        self.at += 1;
        let name = self.value("a command")?;
        while !self.eat(b'<')? {
            self.value("`<`")?;
        }
        Ok(name)
    }

    #[inline(always)]
    pub fn arguments(&mut self, predicate: usize, input: &mut Input) -> Result<(), Stop> {
        let declared = &input.signature.predicates()[predicate];
        let miscounted = |found: &str| Err(Stop::Wrong(declared.arity(found)));
        input.words.push(header(predicate, declared.columns.len()));
        if !self.eat(b'(')? {
            return if declared.columns.is_empty() { Ok(()) } else { miscounted("0") };
        }
        for (place, column) in declared.columns.iter().enumerate() {
            if place > 0 && !self.eat(b',')? {
                return match self.peek()? {
                    Some(b')') => miscounted(&place.to_string()),
                    _ => Err(self.unexpected("`,`")),
                };
            }
            if column.kind == Type::Int
                && let Some(number) = self.decimal()
            {
                input.words.push(Word::natural(number));
                continue;
            }
            let written = self.value("a value")?;
            let value = Value::parse(column.kind, written)
                .ok_or_else(|| Stop::Wrong(declared.mismatch(column.kind, written)))?;
            if input.wanted[predicate] {
                input.words.push(input.heap.word(&value));
            }
        }
        match self.peek()? {
            Some(b')') => self.eat(b')').map(drop),
            Some(next) if next == b',' || declared.columns.is_empty() => miscounted("more"),
            _ => Err(self.unexpected("`)`")),
        }
    }

    /// Reads a value, if it is a short and plain number.
    #[inline(always)]
    fn decimal(&mut self) -> Option<u64> {
        let (number, length) = leading_decimal(&self.bytes[self.at..])?;
        self.bytes.get(self.at + length).filter(|&&next| !BARE[usize::from(next)])?;
        self.at += length;
        Some(number)
    }

    /// Reads a bare or quoted value.
    #[inline(always)]
    pub fn value(&mut self, expected: &str) -> Result<&'a [u8], Stop> {
        self.peek()?;
        let rest = &self.bytes[self.at..];
        if let [b'"', body @ ..] | [b'r', b'"', body @ ..] = rest {
            let length = closing_quote(body).ok_or_else(|| match self.closed {
                true => Stop::Wrong("this string never ends".into()),
                false => Stop::NeedsMore,
            })?;
            let end = self.at + rest.len() - body.len() + length + 1;
            if !body[..length].iter().all(|byte| matches!(byte, b' '..=b'~')) {
                str::from_utf8(&body[..length]).map_err(|_| Stop::Wrong(NOT_UTF8.into()))?;
                self.breaks += (self.at..end).filter(|&at| is_break(self.bytes, at)).count() as u64;
            }
            self.at = end;
            return Ok(&body[..length]);
        }
        let length = rest.iter().position(|&byte| !BARE[usize::from(byte)]);
        match length.or(self.closed.then_some(rest.len())).ok_or(Stop::NeedsMore)? {
            0 => Err(self.unexpected(expected)),
            length => {
                self.at += length;
                Ok(&rest[..length])
            }
        }
    }

    #[cold]
    pub fn unexpected(&self, expected: &str) -> Stop {
        // One long line may have many mistakes, so each looks only at its start.
        let rest = &self.bytes[self.at..self.bytes.len().min(self.at + 256)];
        let line = rest.split(|byte| b"\r\n".contains(byte)).next().unwrap_or_default();
        let is_text = str::from_utf8(line).err().is_none_or(|error| error.error_len().is_none());
        Stop::Wrong(match line {
            [] => format!("expected {expected}, found the end of the log"),
            _ if !is_text => NOT_UTF8.into(),
            [0x80..=0xff, ..] if expected != "`@` and a time" => {
                format!("expected {expected}, found {}; put such a value in quotes", excerpt(line))
            }
            _ => format!("expected {expected}, found {}", excerpt(line.trim_ascii_end())),
        })
    }
}
