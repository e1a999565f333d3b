//! Reads a class file, within the limit on its size.

use crate::limits;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

pub fn read(path: &Path) -> io::Result<Vec<u8>> {
    let file = File::open(path)?;
    let size = file.metadata()?.len();
    bounded(file, size)
}

/// Reads a class file or a manifest of this size.
pub fn bounded(mut source: impl Read, size: u64) -> io::Result<Vec<u8>> {
    if size > limits::CLASS_BYTES {
        return Err(io::Error::other(format!(
            "it has {size} bytes; the limit is {}",
            limits::CLASS_BYTES
        )));
    }
    let mut bytes = vec![0; size as usize];
    source.read_exact(&mut bytes).map(|()| bytes)
}
