//! Small pieces of HTML that the chart and the lists share.

use std::fmt::Display;

use jiff::Timestamp;
use skep_text::terminal;

use crate::clock::Time;
use crate::rules::Verdict;

/// March 1973. A smaller time counts from the start of a run, and is no date.
const FIRST_DATE: u64 = 100_000_000_000;

pub(super) fn text(plain: impl Display) -> String {
    html_escape::encode_quoted_attribute(&terminal::line(&plain.to_string())).into()
}

pub(super) fn class(verdict: Verdict) -> &'static str {
    if verdict == Verdict::Unknown { "unknown" } else { verdict.name() }
}

/// Such as `1 match` or `1,200 matches`.
pub(super) fn counted(count: u64, noun: &str) -> String {
    let ending = match count {
        1 => "",
        _ if noun.ends_with("ch") => "es",
        _ => "s",
    };
    let mut digits = count.to_string();
    for at in (1..digits.len()).rev().skip(2).step_by(3) {
        digits.insert(at, ',');
    }
    format!("{digits} {noun}{ending}")
}

/// The time as a date in UTC, if it is one.
pub(super) fn date(milliseconds: u64) -> Option<Timestamp> {
    Timestamp::from_millisecond(milliseconds as i64).ok().filter(|_| milliseconds >= FIRST_DATE)
}

pub(super) fn time(milliseconds: u64) -> String {
    let whole = milliseconds.is_multiple_of(1000);
    match date(milliseconds) {
        Some(date) => date.strftime(if whole { "%F %T" } else { "%F %T%.3f" }).to_string(),
        None => Time { milliseconds, is_date: false }.to_string(),
    }
}
