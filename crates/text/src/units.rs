//! Sizes and durations as people type them.

use std::time::Duration;

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum UnitError {
    #[error("{0:?} is not a size; write one like 512K, 256M or 1.5G")]
    Size(String),
    #[error("{0:?} is not a duration; write one like 500ms, 2s, 1.5m, 12h or 7d")]
    Duration(String),
}

/// Reads `256M`, `1.5 GiB` or a count of bytes. Units are powers of 1024, in either case.
pub fn size(text: &str) -> Result<u64, UnitError> {
    let bytes = split(text).and_then(|(number, unit)| {
        let shift = match unit.as_str() {
            "" | "b" => 0,
            "k" | "kb" | "kib" => 10,
            "m" | "mb" | "mib" => 20,
            "g" | "gb" | "gib" => 30,
            "t" | "tb" | "tib" => 40,
            _ => return None,
        };
        times(number, 1 << shift).filter(|&bytes| bytes <= LARGEST_SIZE)
    });
    bytes.ok_or_else(|| UnitError::Size(text.into()))
}

/// Reads `500ms`, `2s`, `1.5m`, `1h`, `7d` or a count of seconds.
pub fn duration(text: &str) -> Result<Duration, UnitError> {
    let nanoseconds = split(text).and_then(|(number, unit)| {
        let milliseconds = match unit.as_str() {
            "ms" => 1,
            "" | "s" | "sec" | "secs" | "second" | "seconds" => 1000,
            "m" | "min" | "mins" | "minute" | "minutes" => 60_000,
            "h" | "hr" | "hour" | "hours" => 3_600_000,
            "d" | "day" | "days" => 86_400_000,
            _ => return None,
        };
        times(number, milliseconds * 1_000_000).filter(|&all| all <= LONGEST_NANOSECONDS)
    });
    nanoseconds.map(Duration::from_nanos).ok_or_else(|| UnitError::Duration(text.into()))
}

/// Writes a size in the largest unit that divides it, so that [`size`] reads it back.
pub fn show_size(bytes: u64) -> String {
    let unit = [(40, 'T'), (30, 'G'), (20, 'M'), (10, 'K')]
        .into_iter()
        .find(|(shift, _)| bytes != 0 && bytes.trailing_zeros() >= *shift);
    unit.map_or_else(|| bytes.to_string(), |(shift, unit)| format!("{}{unit}", bytes >> shift))
}

/// Writes a duration so that [`duration`] reads it back.
pub fn show_duration(duration: Duration) -> String {
    match duration.subsec_nanos() {
        0 => format!("{}s", duration.as_secs()),
        nanoseconds => {
            let number = format!("{}.{:06}", duration.as_millis(), nanoseconds % 1_000_000);
            format!("{}ms", number.trim_end_matches('0').trim_end_matches('.'))
        }
    }
}

/// Writes a duration in the largest unit that says it in few digits, such as `2.5s` or `3h`.
pub fn rough_duration(duration: Duration) -> String {
    let milliseconds = duration.as_millis();
    let units = [(86_400_000, "d"), (3_600_000, "h"), (60_000, "m"), (1000, "s")];
    match units.into_iter().find(|&(unit, _)| milliseconds >= 2 * unit || unit == milliseconds) {
        Some((unit, name)) => {
            format!("{}{name}", (milliseconds as f64 / unit as f64 * 10.0).round() / 10.0)
        }
        None => format!("{milliseconds}ms"),
    }
}

// Far above real use, and far enough below `u64::MAX` that sums cannot overflow.
const LARGEST_SIZE: u64 = 1 << 50;
const LONGEST_NANOSECONDS: u64 = 10u64.pow(18);

fn split(text: &str) -> Option<(&str, String)> {
    let text = text.trim();
    let digits = text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len());
    let (number, unit) = text.split_at(digits);
    (!matches!(number, "" | ".")).then(|| (number, unit.trim_start().to_ascii_lowercase()))
}

/// A decimal number of units, rounded down. Floating point would not read back what was written.
fn times(number: &str, unit: u64) -> Option<u64> {
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let add_digit = |part, digit: char| Some((part + u64::from(digit.to_digit(10)?) * unit) / 10);
    let part = fraction.chars().rev().try_fold(0, add_digit)?;
    format!("0{whole}").parse::<u64>().ok()?.checked_mul(unit)?.checked_add(part)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_read_in_any_spelling() {
        for text in ["256M", "256m", "256 MB", "256MiB", "0.25G", "268435456"] {
            assert_eq!(size(text), Ok(256 << 20), "{text}");
        }
        assert_eq!(show_size(256 << 20), "256M");
        assert_eq!(show_size(1025), "1025");
    }

    #[test]
    fn durations_are_read_in_any_spelling() {
        for text in ["1500ms", "1.5s", "1.5", "1.5 S", "0.025m"] {
            assert_eq!(duration(text), Ok(Duration::from_millis(1500)), "{text}");
        }
        assert_eq!(duration("7d"), Ok(Duration::from_secs(7 * 86_400)));
        assert_eq!(show_duration(Duration::from_millis(1500)), "1500ms");
    }

    #[test]
    fn a_rough_duration_has_few_digits() {
        let rough = |milliseconds| rough_duration(Duration::from_millis(milliseconds));
        let written = [0, 1000, 1500, 2540, 3_600_000, 86_399_000, 260_000_000].map(rough);
        assert_eq!(written, ["0ms", "1s", "1500ms", "2.5s", "1h", "24h", "3d"]);
    }

    #[test]
    fn nonsense_is_refused() {
        for text in ["", "M", ".", "1.2.3", "-1", "1,5", "1e9", "5 parsecs", "99999999999999999999"]
        {
            assert!(size(text).is_err() && duration(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_duration_is_exact() {
        assert_eq!(duration("6666666.1"), Ok(Duration::from_millis(6_666_666_100)));
        for nanoseconds in [1, 10_000_000, 999_999_999_999_999_999] {
            let written = show_duration(Duration::from_nanos(nanoseconds));
            assert_eq!(duration(&written), Ok(Duration::from_nanos(nanoseconds)), "{written}");
        }
    }
}
