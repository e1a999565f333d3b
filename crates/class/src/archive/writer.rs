//! Writes jars.

use std::io::{self, Cursor, Write};

use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, DateTime, ZipWriter};

/// A jar in memory. It has no dates, and is not compressed: it is read far more often than sent.
/// Each entry's size comes before its bytes, as `JarInputStream` requires of such entries.
pub struct JarWriter(ZipWriter<Cursor<Vec<u8>>>);

impl Default for JarWriter {
    fn default() -> Self {
        JarWriter(ZipWriter::new(Cursor::default()))
    }
}

impl JarWriter {
    /// Adds a file, or a folder if the name ends in a slash.
    pub fn add(&mut self, name: &str, content: &[u8]) -> io::Result<()> {
        let options = SimpleFileOptions::default()
            .compression_method(CompressionMethod::Stored)
            .last_modified_time(DateTime::default());
        if name.ends_with('/') {
            return Ok(self.0.add_directory(name, options)?);
        }
        self.0.start_file(name, options)?;
        self.0.write_all(content)
    }

    pub fn finish(self) -> io::Result<Vec<u8>> {
        Ok(self.0.finish()?.into_inner())
    }
}
