//! Passes a stream on, and keeps its start.

use std::io::{self, Write};

/// Enough for the two or three lines in which a JVM says why it cannot start.
const KEPT_BYTES: usize = 400;

pub struct FirstBytes<'w> {
    inner: &'w mut dyn Write,
    pub kept: Vec<u8>,
}

impl<'w> FirstBytes<'w> {
    pub fn of(inner: &'w mut dyn Write) -> Self {
        Self { inner, kept: Vec::new() }
    }
}

impl Write for FirstBytes<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.inner.write(bytes)?;
        self.kept.extend(&bytes[..written.min(KEPT_BYTES - self.kept.len())]);
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}
