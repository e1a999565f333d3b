//! Times: as a log gives them, as the engine counts them (in milliseconds), and as they are shown.

use std::fmt;

use serde::{Deserialize, Serialize, Serializer};

use crate::error::excerpt;
use crate::limits;
use crate::value::{Type, Value, decimal};

/// The time of a line of a log.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Timestamp {
    pub milliseconds: u64,
    /// The rest of a millisecond. It only puts lines in order.
    pub nanoseconds: u32,
}

/// A time as it is shown: `@12`, `@12.345` or a date.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Time {
    pub milliseconds: u64,
    /// Whether the log gave it as a date.
    pub is_date: bool,
}

/// Turns the engine's times back into those of the log.
#[derive(Default)]
pub(crate) struct Clock {
    pub shows_dates: bool,
    /// The engine's time never goes back, though a log's clock may be set back. Each entry is a
    /// time of the engine's, and how far it is ahead of the log's from then on.
    pub offsets: Vec<(u64, u64)>,
}

const NANOSECONDS_IN_A_MILLISECOND: u128 = 1_000_000;
pub(crate) const SECOND: u64 = 1_000_000_000;

impl Timestamp {
    #[inline]
    pub fn of_seconds(seconds: u64) -> Option<Self> {
        let milliseconds = seconds.checked_mul(1000).filter(|&all| all <= limits::TIME - 999)?;
        Some(Self { milliseconds, nanoseconds: 0 })
    }

    pub(crate) fn of_nanoseconds(all: u128) -> Option<Self> {
        let milliseconds = u64::try_from(all / NANOSECONDS_IN_A_MILLISECOND).ok()?;
        let nanoseconds = (all % NANOSECONDS_IN_A_MILLISECOND) as u32;
        (milliseconds <= limits::TIME).then_some(Self { milliseconds, nanoseconds })
    }

    /// Reads a number of seconds, which may have a fraction.
    #[inline]
    pub(crate) fn parse(text: &[u8]) -> Result<Self, String> {
        let whole = decimal(text).and_then(Self::of_seconds);
        whole.or_else(|| Self::parse_in(SECOND, text)).ok_or_else(|| {
            let most = limits::TIME / 1000;
            format!("a time must be a number of seconds below {most}, not {}", excerpt(text))
        })
    }

    /// Reads a number of units, each of so many nanoseconds.
    pub(crate) fn parse_in(unit: u64, text: &[u8]) -> Option<Self> {
        let (whole, fraction) = text.split_at(memchr::memchr(b'.', text).unwrap_or(text.len()));
        let rest = if fraction.is_empty() { Some(0) } else { billionths(fraction) };
        match (Value::parse(Type::Int, whole), rest) {
            (Some(Value::Int(whole @ 0..)), Some(rest)) if !text.starts_with(b"-") => {
                let rest = rest * unit / SECOND;
                Self::of_nanoseconds(whole as u128 * u128::from(unit) + u128::from(rest))
            }
            // Some writers of JSON give a large number an exponent.
            _ => {
                let number: f64 = str::from_utf8(text).ok()?.parse().ok()?;
                let microseconds = (number * unit as f64 / 1000.0).round();
                (0.0..1e30).contains(&microseconds).then_some(())?;
                Self::of_nanoseconds(microseconds as u128 * 1000)
            }
        }
    }
}

/// Reads a fraction such as `.25`.
pub(crate) fn billionths(fraction: &[u8]) -> Option<u64> {
    let digits = fraction.strip_prefix(b".").filter(|rest| rest.iter().all(u8::is_ascii_digit))?;
    let nine = digits.iter().chain(b"000000000").take(9);
    Some(nine.fold(0, |sum, digit| sum * 10 + u64::from(digit - b'0')))
}

impl Clock {
    #[inline]
    pub fn time(&self, engine: u64) -> Time {
        let later = self.offsets.partition_point(|&(from, _)| from <= engine);
        let offset = self.offsets[..later].last().map_or(0, |&(_, offset)| offset);
        Time { milliseconds: engine.saturating_sub(offset), is_date: self.shows_dates }
    }
}

impl Time {
    /// The date and time in UTC, as RFC 3339 writes them.
    pub fn date(self) -> Option<impl fmt::Display> {
        jiff::Timestamp::from_millisecond(self.milliseconds.try_into().ok()?).ok()
    }

    /// Appends the number of seconds.
    #[inline]
    pub(crate) fn write(self, out: &mut Vec<u8>) {
        out.extend(itoa::Buffer::new().format(self.milliseconds / 1000).as_bytes());
        if let part @ 1.. = self.milliseconds % 1000 {
            out.push(b'.');
            out.extend(&itoa::Buffer::new().format(1000 + part).as_bytes()[1..]);
        }
    }
}

/// A number of seconds.
impl Serialize for Time {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self.milliseconds % 1000 {
            0 => out.serialize_u64(self.milliseconds / 1000),
            _ => out.serialize_f64(self.milliseconds as f64 / 1000.0),
        }
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (self.is_date.then(|| self.date()).flatten(), self.milliseconds % 1000) {
            (Some(date), _) => date.fmt(f),
            (None, 0) => write!(f, "@{}", self.milliseconds / 1000),
            (None, part) => write!(f, "@{}.{part:03}", self.milliseconds / 1000),
        }
    }
}
