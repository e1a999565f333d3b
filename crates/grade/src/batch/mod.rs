//! Runs a stream of jobs, a JSON line each, and writes a line for each in the same order.
//!
//! Since results are in order, a file of them is its own record of where to resume.

#[cfg(any(feature = "fuzzing", clippy))]
pub mod fuzz;
mod job;

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Comparison, parallel};
use skep_run::{Error, Options, Runner};

const VERSION: u32 = 1;
const MAX_LINE_BYTES: u64 = 64 << 20;

pub struct Batch {
    pub skep: Runner,
    /// For every job. One may lower its limits, and change nothing else.
    pub options: Options,
    pub comparison: Comparison,
    /// How many run at once.
    pub jobs: usize,
}

/// The lines of a stream of jobs, but for blank ones.
pub struct Jobs<R> {
    from: R,
    number: u64,
    /// How many bytes have been read.
    offset: u64,
    error: Option<io::Error>,
    resumed_errors: u64,
}

/// Of a job that has been written.
#[derive(Clone, Copy)]
pub struct Progress {
    /// How many bytes of the input are done.
    pub offset: u64,
    /// The line is no job, or skep failed.
    pub is_error: bool,
}

struct Line {
    header: Header,
    /// `None` if it is too long.
    text: Option<Vec<u8>>,
    end: u64,
}

/// Ties a result to its job.
#[derive(PartialEq, Serialize)]
struct Header {
    version: u32,
    line: u64,
    checksum: u32,
}

/// What is read back of a result.
#[derive(Deserialize)]
struct Earlier {
    version: u32,
    line: u64,
    checksum: u32,
    #[serde(default)]
    status: String,
}

#[derive(Serialize)]
struct Written {
    #[serde(flatten)]
    header: Header,
    id: Value,
    #[serde(flatten)]
    outcome: job::Outcome,
}

impl Batch {
    /// Ends at the end of `jobs`, or when reading or writing fails.
    pub fn run(
        &self,
        mut jobs: Jobs<impl BufRead + Send>,
        mut to: impl Write + Send,
        mut progress: impl FnMut(Progress) + Send,
    ) -> Result<(), Error> {
        let warmth = job::Warmth::default();
        let work = |line: Line| {
            let (id, outcome) = job::run(self, &warmth, line.header.line, line.text.as_deref());
            let progress = Progress { offset: line.end, is_error: outcome.is_error() };
            let written = Written { header: line.header, id, outcome };
            (serde_json::to_string(&written).expect("a result is plain data") + "\n", progress)
        };
        let write = |(text, done): (String, Progress)| {
            to.write_all(text.as_bytes()).and_then(|()| to.flush()).map(|()| progress(done))
        };
        parallel::in_order(
            std::iter::from_fn(|| jobs.next()),
            self.jobs,
            work,
            |(text, _)| text.len(),
            write,
        )
        .map_err(Error::doing("write the results"))?;
        jobs.error.map_or(Ok(()), |error| Err(Error::doing("read the jobs")(error)))
    }
}

impl<R: BufRead> Jobs<R> {
    pub fn new(from: R) -> Self {
        Self { from, number: 0, offset: 0, error: None, resumed_errors: 0 }
    }

    /// How many of the results that [`resume`](Self::resume) passed over have the status `error`.
    pub fn resumed_errors(&self) -> u64 {
        self.resumed_errors
    }

    /// Opens a file of results for appending, passes over the jobs that it has answered, and says
    /// how many those are. A last result that was cut short is removed.
    pub fn resume(&mut self, path: &Path) -> Result<(File, u64), Error> {
        let failed = |error| Error::Usage(format!("cannot write {path:?}: {error}"));
        let file = File::options().append(true).create(true).open(path).map_err(failed)?;
        if !file.metadata().map_err(failed)?.is_file() {
            return Ok((file, 0));
        }
        file.try_lock().map_err(|_| Error::Usage(format!("another batch is writing {path:?}")))?;
        let mut results = BufReader::new(File::open(path).map_err(failed)?);
        let (mut text, mut count, mut length) = (Vec::new(), 0, 0);
        let start = format!(r#"{{"version":{VERSION},"line":"#);
        while results.read_until(b'\n', &mut text).map_err(failed)? > 0 {
            let is_ours = text.iter().zip(start.as_bytes()).all(|(a, b)| a == b);
            if is_ours && !text.ends_with(b"\n") {
                break;
            }
            count += 1;
            let earlier = serde_json::from_slice::<Earlier>(&text).ok();
            self.resumed_errors +=
                u64::from(earlier.as_ref().is_some_and(|it| it.status == "error"));
            let header = earlier.map(|Earlier { version, line, checksum, .. }| Header {
                version,
                line,
                checksum,
            });
            if header.is_none() || header != self.next().map(|line| line.header) {
                let remedy = "to start afresh, remove it or name another file";
                return Err(Error::Usage(format!(
                    "{path:?}:{count}: this is not the result of the next job\n{remedy}"
                )));
            }
            length += std::mem::take(&mut text).len() as u64;
        }
        file.set_len(length).map_err(failed)?;
        Ok((file, count))
    }

    fn next_line(&mut self) -> io::Result<Option<Line>> {
        loop {
            let mut text = Vec::new();
            let mut length =
                (&mut self.from).take(MAX_LINE_BYTES + 1).read_until(b'\n', &mut text)?;
            let is_too_long = length as u64 > MAX_LINE_BYTES;
            if length == 0 {
                return Ok(None);
            } else if is_too_long && !text.ends_with(b"\n") {
                length += self.from.skip_until(b'\n')?;
            }
            (self.number, self.offset) = (self.number + 1, self.offset + length as u64);
            let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text).trim_ascii();
            if !text.is_empty() {
                let header =
                    Header { version: VERSION, line: self.number, checksum: crc32fast::hash(text) };
                return Ok(Some(Line {
                    header,
                    text: (!is_too_long).then(|| text.into()),
                    end: self.offset,
                }));
            }
        }
    }

    fn next(&mut self) -> Option<Line> {
        self.next_line().map_err(|error| self.error = Some(error)).ok()?
    }
}
