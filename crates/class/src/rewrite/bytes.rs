//! Writes the numbers of a class file.

use crate::error::ErrorKind::LimitExceeded;
use crate::error::Result;

/// A count that the format gives two bytes.
pub(super) fn fit(count: usize, what: &str) -> Result<u16> {
    u16::try_from(count)
        .map_err(|_| LimitExceeded.because(format_args!("with its events, it has too many {what}")))
}

pub(super) fn put<const N: usize>(out: &mut Vec<u8>, values: [u16; N]) {
    out.extend(values.into_iter().flat_map(u16::to_be_bytes));
}

/// Appends bytes after their length.
pub(super) fn put_sized(out: &mut Vec<u8>, bytes: &[u8]) {
    out.extend((bytes.len() as u32).to_be_bytes());
    out.extend(bytes);
}
