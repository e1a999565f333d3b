//! Standard output and standard error. With `--state`, each alert is printed once over all runs.

use std::io::{self, ErrorKind, Write};
use std::path::Path;

use indicatif::ProgressBar;
use rustix::event::{PollFd, PollFlags, poll};
use skep_text::terminal;

use super::files::unwritable;
use super::state::{Destination, Entry, Printed, StateFile};

pub struct Printer {
    /// Whole alerts, and then the one being written.
    pub buffer: Vec<u8>,
    /// Draws nothing unless standard error is a terminal.
    pub progress: ProgressBar,
    pub state: Option<StateFile>,
    /// What an earlier run printed after its last checkpoint.
    pub printed: Printed,
    /// With a state, the key of each alert in the buffer, and where it ends.
    alerts: Vec<(String, usize)>,
    /// Why standard output takes no more.
    failure: Option<io::Error>,
}

const FULL: usize = 64 << 10;
/// A pipe that has any room takes this much whole, and without blocking.
const PIPE_BUF: usize = 4096;

impl Printer {
    pub fn new(progress: ProgressBar) -> Self {
        let (buffer, state, printed, alerts, failure) = Default::default();
        Self { buffer, progress, state, printed, alerts, failure }
    }

    /// Ends the alert that was written to the buffer. `key` tells it from all that differ from it.
    #[inline]
    pub fn end_alert(&mut self, key: impl FnOnce() -> String) {
        if self.state.is_some() {
            self.keep_if_new(key());
        }
        if self.buffer.len() >= FULL {
            self.flush();
        }
    }

    pub fn flush(&mut self) {
        if !self.buffer.is_empty() && self.failure.is_none() {
            let progress = self.progress.clone();
            self.failure = progress.suspend(|| self.write()).err();
        }
        self.buffer.clear();
        self.alerts.clear();
    }

    pub fn warn(&mut self, message: &str) {
        self.write_error(&format!("skep: {}", terminal::line(message)));
    }

    /// Writes to standard error, in order with standard output.
    pub fn write_error(&mut self, text: &str) {
        self.flush();
        let _ = self.progress.suspend(|| io::stderr().write_all(format!("{text}\n").as_bytes()));
    }

    pub fn has_failed(&self) -> bool {
        self.failure.is_some()
    }

    pub fn finish(&mut self) -> Result<(), String> {
        self.flush();
        self.progress.finish_and_clear();
        match self.failure.as_ref().filter(|error| error.kind() != ErrorKind::BrokenPipe) {
            Some(error) => Err(unwritable(Path::new("standard output"), error)),
            None => Ok(()),
        }
    }

    fn keep_if_new(&mut self, key: String) {
        let Some((all, unsure)) = self.printed.get_mut(&key) else {
            return self.alerts.push((key, self.buffer.len()));
        };
        let alert = self.buffer.split_off(self.alerts.last().map_or(0, |&(_, end)| end));
        let is_unsure = *all == *unsure;
        (*all, *unsure) = (*all - 1, *unsure - u64::from(is_unsure));
        if *all == 0 {
            self.printed.remove(&key);
        }
        if is_unsure {
            self.warn("the last run was killed as it printed this, so check that it arrived:");
            self.write_error(String::from_utf8_lossy(&alert).trim_end());
        }
    }

    /// The journal says what is about to be written, and then that it was. If the run is killed in
    /// between, the length of the output says how much arrived, provided that it is a file.
    fn write(&mut self) -> io::Result<()> {
        let mut out = io::stdout();
        let Some(state) = &mut self.state else { return out.write_all(&self.buffer) };
        let (mut alerts, mut start) = (&self.alerts[..], 0);
        while !alerts.is_empty() {
            let to = Destination::of_standard_output();
            let most = if to.is_some() { usize::MAX } else { start + PIPE_BUF };
            let batch;
            (batch, alerts) = alerts.split_at(alerts.partition_point(|own| own.1 <= most).max(1));
            // So that a reader which is slow does not keep the outcome in doubt.
            while poll(&mut [PollFd::new(&out, PollFlags::OUT)], None)
                == Err(rustix::io::Errno::INTR)
            {}
            let listed =
                batch.iter().map(|(key, end)| (key.clone(), (end - start) as u64)).collect();
            let in_state =
                |error| io::Error::other(format!("cannot record it in the state: {error}"));
            state.record(&Entry::Printing { alerts: listed, to }).map_err(in_state)?;
            let end = batch[batch.len() - 1].1;
            if let Err(error) = out.write_all(&self.buffer[start..end]) {
                // A closed pipe took none of it, so the next run must print it.
                if error.kind() == ErrorKind::BrokenPipe {
                    state
                        .record(&Entry::Printing { alerts: Vec::new(), to: None })
                        .map_err(in_state)?;
                }
                return Err(error);
            }
            state.record(&Entry::Printed).map_err(in_state)?;
            start = end;
        }
        Ok(())
    }
}
