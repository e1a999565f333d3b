//! The forms in which logs write times.

use std::str::FromStr;

use jiff::civil::DateTime;
use jiff::fmt::strtime::BrokenDownTime;
use jiff::fmt::temporal::Pieces;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};

use crate::clock::{SECOND, Timestamp};
use crate::error::excerpt;
use crate::value::leading_decimal;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum TimeFormat {
    /// ISO 8601, or a number of seconds.
    Usual,
    Iso,
    /// `Jan  2 15:04:05`, or ISO 8601, as newer versions write it.
    Syslog,
    /// Units since 1970, each of so many nanoseconds.
    Epoch(u64),
    /// As for `strptime`.
    Pattern(String),
}

/// Reads the times of one log. It looks to the last time for what a line leaves open: its year,
/// and which of two hours is meant when summer time ends.
pub(crate) struct TimeReader {
    format: TimeFormat,
    zone: TimeZone,
    /// When the log was last written, in milliseconds.
    written: u64,
    /// The year of the first line, if the mapping gives it.
    pub first_year: Option<i16>,
    pub last: Option<u64>,
    /// Most lines of a busy log have the time of the line before.
    last_text: Vec<u8>,
    last_result: Timestamp,
}

const DAY: u64 = 86_400_000;
/// The start of the year 5000. A later number is almost surely in a smaller unit.
const LATEST_EPOCH: u64 = 95_617_584_000_000;

impl FromStr for TimeFormat {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        Ok(match name.to_lowercase().replace([' ', '_', '-'], "").as_str() {
            "iso8601" | "rfc3339" => Self::Iso,
            "syslog" => Self::Syslog,
            "clf" => Self::Pattern("%d/%b/%Y:%H:%M:%S%.f %z".into()),
            "epoch" => Self::Epoch(SECOND),
            "epochms" => Self::Epoch(1_000_000),
            "epochus" => Self::Epoch(1000),
            "epochns" => Self::Epoch(1),
            _ if name.contains('%') => Self::Pattern(name.into()),
            _ => {
                return Err(format!(
                    "`time_format` is iso8601, syslog, clf, epoch, epoch-ms, epoch-us, epoch-ns \
                     or a pattern such as \"%d.%m.%Y %H:%M:%S\", not {name:?}"
                ));
            }
        })
    }
}

impl TimeReader {
    pub fn new(format: TimeFormat, zone: TimeZone, written: u64) -> Self {
        let (first_year, last, last_text, last_result) = Default::default();
        Self { format, zone, written, first_year, last, last_text, last_result }
    }

    #[inline]
    pub fn read(&mut self, text: &[u8]) -> Result<Timestamp, String> {
        if text != self.last_text || text.is_empty() {
            let time = self.in_same_second(text).map_or_else(|| self.parse(text.trim_ascii()), Ok);
            self.last_result =
                time.map_err(|why| format!("{} is not a time: {why}", excerpt(text)))?;
            self.last = Some(self.last_result.milliseconds);
            text.clone_into(&mut self.last_text);
        }
        Ok(self.last_result)
    }

    /// Reads a date in ISO 8601 that differs from the last one only in its fraction.
    #[inline]
    fn in_same_second(&self, text: &[u8]) -> Option<Timestamp> {
        const POINT: usize = "2024-05-17T09:30:00".len();
        let (second, rest) = text.split_first_chunk::<{ POINT + 1 }>()?;
        let (last_second, last_rest) = self.last_text.split_first_chunk()?;
        let is_iso = !matches!(self.format, TimeFormat::Pattern(_) | TimeFormat::Epoch(_));
        (is_iso && second == last_second && second[POINT] == b'.' && second[16] == b':')
            .then_some(())?;
        let (fraction, digits) = leading_decimal(rest).filter(|&(_, digits)| digits <= 9)?;
        let (last_digits, last_zone) = last_rest.split_at_checked(digits)?;
        (rest[digits..] == *last_zone && last_digits.iter().all(u8::is_ascii_digit))
            .then_some(())?;
        let part = fraction * 10u64.pow(9 - digits as u32);
        let milliseconds = self.last_result.milliseconds / 1000 * 1000 + part / 1_000_000;
        Some(Timestamp { milliseconds, nanoseconds: (part % 1_000_000) as u32 })
    }

    fn parse(&self, text: &[u8]) -> Result<Timestamp, String> {
        let is_number =
            || text.iter().all(|byte| matches!(byte, b'0'..=b'9' | b'.' | b'e' | b'E' | b'+'));
        match &self.format {
            TimeFormat::Epoch(unit) => epoch(*unit, text),
            TimeFormat::Usual if is_number() => epoch(SECOND, text),
            TimeFormat::Syslog if text.first().is_some_and(u8::is_ascii_alphabetic) => {
                self.by_pattern("%b %e %H:%M:%S%.f", text)
            }
            TimeFormat::Pattern(pattern) => self.by_pattern(pattern, text),
            _ => {
                let expected = "expected ISO 8601, as in 2024-05-17T09:30:00.25Z";
                let pieces = Pieces::parse(text).map_err(|_| expected)?;
                let civil = pieces.date().to_datetime(pieces.time().ok_or(expected)?);
                self.place(civil, pieces.to_numeric_offset())
            }
        }
    }

    fn by_pattern(&self, pattern: &str, text: &[u8]) -> Result<Timestamp, String> {
        let expected = |_| format!("expected a date in the form {pattern:?}");
        let mut parts = BrokenDownTime::parse(pattern, text).map_err(expected)?;
        if let Some(moment) = parts.timestamp() {
            return since_1970(moment);
        }
        let is_dated = parts.year().is_some();
        let mut in_year = |year: Option<i16>| {
            parts.set_year(year.or(parts.year())).map_err(expected)?;
            self.place(parts.to_datetime().map_err(expected)?, parts.offset())
        };
        match (self.last, self.first_year) {
            _ if is_dated => in_year(None),
            (None, Some(year)) => in_year(Some(year)),
            (Some(last), _) => {
                let year = year_of(last);
                let distance = |time: &Timestamp| time.milliseconds.abs_diff(last);
                match in_year(Some(year)) {
                    Ok(time) if distance(&time) < 180 * DAY => Ok(time),
                    same => {
                        let near =
                            (year - 1..=year + 1).filter_map(|year| in_year(Some(year)).ok());
                        near.min_by_key(distance).map_or(same, Ok)
                    }
                }
            }
            // The latest year that does not put it after the log was written. 29 February may need
            // several, and the zone may be wrong by a day.
            (None, None) => {
                let year = year_of(self.written);
                let mut past =
                    (year - 8..=year + 1).rev().filter_map(|year| in_year(Some(year)).ok());
                let found = past.find(|time| time.milliseconds <= self.written + DAY);
                found.map_or_else(|| in_year(Some(year)), Ok)
            }
        }
    }

    fn place(&self, civil: DateTime, offset: Option<Offset>) -> Result<Timestamp, String> {
        let at =
            |offset: Offset| since_1970(offset.to_timestamp(civil).map_err(|e| e.to_string())?);
        if let Some(offset) = offset {
            return at(offset);
        }
        match self.zone.to_ambiguous_timestamp(civil).offset() {
            AmbiguousOffset::Unambiguous { offset } => at(offset),
            AmbiguousOffset::Gap { .. } => {
                Err("the clocks skipped it in this zone; give the log's `zone`".into())
            }
            // The hour comes twice. It is the first, unless that would take the log far back.
            AmbiguousOffset::Fold { before, after } => {
                let first = at(before)?;
                let goes_back = self.last.is_some_and(|last| first.milliseconds + 60_000 < last);
                if goes_back { at(after) } else { Ok(first) }
            }
        }
    }
}

fn epoch(unit: u64, text: &[u8]) -> Result<Timestamp, String> {
    let time = Timestamp::parse_in(unit, text).ok_or("expected a number")?;
    let advice = "it is too large; give a `time_format` of epoch-ms, epoch-us or epoch-ns";
    if time.milliseconds < LATEST_EPOCH { Ok(time) } else { Err(advice.into()) }
}

fn since_1970(moment: jiff::Timestamp) -> Result<Timestamp, String> {
    let both =
        u64::try_from(moment.as_second()).ok().zip(u32::try_from(moment.subsec_nanosecond()).ok());
    let (seconds, part) = both.ok_or("it is before 1970")?;
    Ok(Timestamp {
        milliseconds: seconds * 1000 + u64::from(part / 1_000_000),
        nanoseconds: part % 1_000_000,
    })
}

fn year_of(milliseconds: u64) -> i16 {
    let moment = jiff::Timestamp::from_millisecond(milliseconds as i64).unwrap_or_default();
    Offset::UTC.to_datetime(moment).year()
}
