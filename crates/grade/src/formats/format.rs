//! What every format does, and the plainest of them.

use std::io::{self, Write};

use crate::results::Graded;

/// Takes submissions one at a time, so that none needs to be kept whole.
pub trait Format: Send {
    fn add(&mut self, graded: &Graded) -> io::Result<()>;
    fn finish(&mut self) -> io::Result<()>;
}

/// `{"version": 1, "submissions": [...]}`, written as the results arrive.
pub struct Json<W> {
    to: W,
    separator: &'static str,
}

impl<W: Write> Json<W> {
    pub fn new(mut to: W) -> io::Result<Self> {
        to.write_all(br#"{"version":1,"submissions":["#).map(|()| Self { to, separator: "\n" })
    }
}

impl<W: Write + Send> Format for Json<W> {
    fn add(&mut self, graded: &Graded) -> io::Result<()> {
        self.to.write_all(std::mem::replace(&mut self.separator, ",\n").as_bytes())?;
        Ok(serde_json::to_writer(&mut self.to, graded)?)
    }

    fn finish(&mut self) -> io::Result<()> {
        self.to.write_all(b"\n]}\n").and_then(|()| self.to.flush())
    }
}
