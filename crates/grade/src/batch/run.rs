//! Runs the jobs on all cores, and writes their results in order.

use std::io::{BufRead, Write};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use skep_run::Error;

use super::fingerprint::Fingerprint;
use super::job::{self, Batch, Outcome, TemplateWaits};
use super::lines::{Jobs, Line};
use crate::parallel;

pub const VERSION: u32 = 1;

/// Of a job that has been written.
#[derive(Clone, Copy)]
pub struct Progress {
    /// How many bytes of the input are done.
    pub offset: u64,
    /// The job has no verdict: it is the caller's fault or skep's.
    pub is_error: bool,
}

/// `line` and `checksum` tie a result to its job, and `options` to its batch.
#[derive(Serialize)]
struct Written<'w> {
    version: u32,
    line: u64,
    checksum: u32,
    id: Option<&'w RawValue>,
    #[serde(flatten)]
    outcome: Outcome,
    options: &'w Fingerprint,
}

impl Batch {
    /// Ends at the end of `jobs`, or when reading or writing fails.
    pub fn run(
        &self,
        mut jobs: Jobs<impl BufRead + Send>,
        to: impl Write + Send,
        progress: impl FnMut(Progress) + Send,
    ) -> Result<(), Error> {
        self.run_lines(std::iter::from_fn(|| jobs.next()), to, progress)?;
        jobs.check()
    }

    pub(super) fn run_lines(
        &self,
        lines: impl Iterator<Item = Line> + Send,
        mut to: impl Write + Send,
        mut progress: impl FnMut(Progress) + Send,
    ) -> Result<(), Error> {
        let (waits, options) = (TemplateWaits::default(), &Fingerprint::of(self)?);
        let work = |Line { number, checksum, text, end }| {
            let outcome = job::run(self, &waits, number, text.as_deref());
            let progress = Progress { offset: end, is_error: outcome.is_error() };
            let id = text.as_deref().and_then(id);
            let written =
                Written { version: VERSION, line: number, checksum, id, outcome, options };
            (serde_json::to_string(&written).expect("a result is plain data") + "\n", progress)
        };
        let write = |(text, done): (String, Progress)| {
            to.write_all(text.as_bytes()).and_then(|()| to.flush()).map(|()| progress(done))
        };
        parallel::in_order(lines, self.jobs, work, |(text, _)| text.len(), write)
            .map_err(Error::doing("write the results"))
    }
}

/// The very text of a job's id, even if the rest of the job is wrong.
fn id(line: &[u8]) -> Option<&RawValue> {
    #[derive(Deserialize)]
    struct Named<'n> {
        #[serde(borrow)]
        id: &'n RawValue,
    }
    // Many readers take a CR for the end of a line, and JSON allows one between two values.
    let named = serde_json::from_slice::<Named>(line).ok().filter(|_| line.starts_with(b"{"));
    named.map(|named| named.id).filter(|id| !id.get().contains('\r'))
}
