//! The time of day.

use std::time::{Duration, SystemTime};

/// Milliseconds since 1970.
pub type Millis = u64;

pub fn now() -> Millis {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as Millis
}

/// As in `2027-01-01T12:00:00.000Z`.
pub fn timestamp(time: Millis) -> String {
    humantime::format_rfc3339_millis(SystemTime::UNIX_EPOCH + Duration::from_millis(time))
        .to_string()
}
