//! A run of the monitor: moves time points from the logs to the judge, and its answers out.

use std::path::Path;
use std::time::{Instant, SystemTime, UNIX_EPOCH};

use skep_logic::{Error, Fault, Logs, Notice, NoticeKind, Step};

use super::args::Args;
use super::files::located;
use super::inputs::milliseconds;
use super::judge::Judge;
use super::output::Output;
use super::source::{Piece, Source};
use super::state::{Checkpoint, Resumed, StateFile, Tally};

pub struct Session<'a> {
    pub args: &'a Args,
    pub judge: Judge,
    pub sources: Vec<Source>,
    pub logs: Logs,
    pub output: Output<'a>,
    /// All that a saved state depends on, as text.
    pub definition: Vec<String>,
    pub clock: Clock,
    pub is_resumed: bool,
}

/// Milliseconds since 1970 that never go back, even if the machine's clock is set.
pub struct Clock(u64, Instant);

impl Clock {
    pub fn start() -> Self {
        let wall = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        Self(milliseconds(wall), Instant::now())
    }

    fn now(&self) -> u64 {
        self.0 + milliseconds(self.1.elapsed())
    }
}

impl Session<'_> {
    /// Reads a piece of each log that is due, and judges all that is then ready. Returns whether
    /// there was anything to read.
    pub fn read(&mut self) -> Result<bool, String> {
        let mut has_read = false;
        for log in 0..self.sources.len() {
            if self.logs.wants(log) {
                has_read |= self.read_one(log)?;
                self.judge_ready()?;
            }
        }
        Ok(has_read)
    }

    /// Judges the deadlines that the clock has passed, though no line has come.
    pub fn keep_time(&mut self) -> Result<(), String> {
        let now = self.clock.now();
        while let Some(deadline) = self.judge.deadline().filter(|&due| self.logs.passes(due, now)) {
            self.expire(deadline).map_err(|fault| advised(&fault))?;
        }
        Ok(())
    }

    /// Stops reading, and judges what was held back to be put in order.
    pub fn stop(&mut self) -> Result<(), String> {
        for log in 0..self.sources.len() {
            self.logs.stop(log, self.clock.now(), self.judge.input());
        }
        self.judge_ready()
    }

    /// Settles what is still awaited, since the logs are over.
    pub fn finish(&mut self) -> Result<(), String> {
        match &mut self.judge {
            Judge::Matches(monitor) => monitor
                .finish(|matches| self.output.matches(&matches))
                .map_err(|fault| advised(&fault))?,
            Judge::Rules(enforcer) if self.args.has_rules() => {
                self.output.violations(&enforcer.finish())
            }
            Judge::Rules(_) => {}
        }
        Ok(())
    }

    /// Opens the state, and goes on from it if it has a checkpoint.
    pub fn open_state(&mut self, path: &Path) -> Result<(), String> {
        let (state, resumed) = StateFile::open(path)?;
        self.output.printer.state = Some(state);
        let Some(Resumed { checkpoint, input }) = resumed else {
            return self.save(self.output.tally, &[]);
        };
        let misfit = || {
            format!(
                "{} was kept for other rules or logs; restore them, or remove it to start again",
                path.display()
            )
        };
        let kinds = checkpoint.bookmarks.iter().map(Option::is_some);
        if checkpoint.definition != self.definition
            || !kinds.eq(self.sources.iter().map(Source::has_bookmarks))
        {
            return Err(misfit());
        }
        self.judge.resume(checkpoint.judge).map_err(|_| misfit())?;
        self.logs.load(checkpoint.logs, self.clock.now()).map_err(|_| misfit())?;
        for (source, mark) in self.sources.iter_mut().zip(&checkpoint.bookmarks) {
            mark.iter().try_for_each(|mark| source.resume(mark))?;
        }
        (self.output.points, self.output.tally) = (checkpoint.points, checkpoint.tally);
        (self.output.printer.printed, self.is_resumed) = (checkpoint.printed, true);
        // This drops the journal's last entry, if it is unfinished.
        self.save(self.output.tally, &input)?;
        for (log, bytes) in input.iter().filter(|(log, _)| *log < checkpoint.bookmarks.len()) {
            self.logs.push(*log, bytes, self.clock.now(), self.judge.input());
            self.judge_ready()?;
        }
        Ok(())
    }

    /// Writes a checkpoint, unless some alert could not be printed. `tally` is what the next run's
    /// exit code must tell, and `input` what has come from pipes and is not yet read.
    pub fn save(&mut self, tally: Tally, input: &[(usize, Vec<u8>)]) -> Result<(), String> {
        let printer = &mut self.output.printer;
        printer.flush();
        let has_failed = printer.has_failed();
        let Some(state) = printer.state.as_mut().filter(|_| !has_failed) else { return Ok(()) };
        let checkpoint = Checkpoint {
            definition: self.definition.clone(),
            bookmarks: self.sources.iter().map(Source::bookmark).collect::<Result<_, _>>()?,
            judge: self.judge.save(),
            logs: self.logs.save(),
            points: self.output.points,
            tally,
            printed: printer.printed.clone(),
        };
        state.save(&checkpoint, input)
    }

    fn read_one(&mut self, log: usize) -> Result<bool, String> {
        let (source, input) = (&mut self.sources[log], self.judge.input());
        let (name, is_journalled) = (source.name().to_owned(), !source.has_bookmarks());
        let piece = source.read()?;
        let (now, has_read) = (self.clock.now(), !matches!(piece, Piece::Nothing | Piece::Soon));
        let mut kept = None;
        match piece {
            Piece::Text([]) | Piece::Soon => self.logs.expect(log),
            Piece::Text(text) => {
                if let Some(state) = self.output.printer.state.as_mut().filter(|_| is_journalled) {
                    state.record_input(log, text)?;
                }
                self.logs.push(log, text, now, input);
            }
            Piece::Nothing => self.logs.wait(log, now, input),
            Piece::Rotated => self.logs.rotate(log, now, input),
            Piece::Ended if self.args.state.is_some() && !is_journalled => {
                kept = self.logs.suspend(log, now, input);
            }
            Piece::Ended => {
                if let last @ [_, ..] = source.finish() {
                    self.logs.push(log, last, now, input);
                }
                self.logs.end(log, now, input);
            }
        }
        self.tell_notices(Some(&name));
        for loss in std::mem::take(&mut self.sources[log].losses) {
            self.output.notice(NoticeKind::Doubtful, &loss);
        }
        if let Some(reason) = kept {
            let name = name.display();
            self.output
                .printer
                .warn(&format!("the last line of {name} {reason}, so it is kept for the next run"));
        }
        Ok(has_read)
    }

    fn tell_notices(&mut self, name: Option<&Path>) {
        for Notice { log, kind, error } in self.logs.take_notices() {
            let is_lost = matches!(kind, NoticeKind::Unreadable | NoticeKind::OutOfOrder);
            let message =
                if is_lost { format!("passed over: {}", error.message) } else { error.message };
            let name = name.unwrap_or(self.sources[log].name());
            self.output.notice(kind, &located(name, &Error { message, ..error }));
        }
    }

    fn judge_ready(&mut self) -> Result<(), String> {
        self.tell_notices(None);
        while let Some(Step { time, is_point, log, line }) = self.logs.next(self.judge.input()) {
            let judged = if is_point { self.step(time) } else { self.expire(time) };
            judged.map_err(|fault| {
                located(self.sources[log].name(), &Error { line, message: advised(&fault) })
            })?;
        }
        Ok(())
    }

    #[inline]
    fn step(&mut self, time: u64) -> Result<(), Fault> {
        let output = &mut self.output;
        output.point(time, self.judge.input());
        match &mut self.judge {
            Judge::Matches(monitor) => monitor.step(time, |matches| output.matches(&matches)),
            Judge::Rules(enforcer) => {
                let decision = enforcer.observe(time);
                output.violations(&decision.violations);
                decision.fault.map_or(Ok(()), Err)?;
                if output.shows_verdicts() {
                    output.verdict(enforcer.input().time(time), enforcer.verdict());
                }
                Ok(())
            }
        }
    }

    /// Lets the deadlines before `time` pass.
    fn expire(&mut self, time: u64) -> Result<(), Fault> {
        match &mut self.judge {
            Judge::Matches(monitor) => {
                monitor.expire(time, |matches| self.output.matches(&matches))
            }
            Judge::Rules(enforcer) => {
                self.output.violations(&enforcer.expire(time));
                Ok(())
            }
        }
    }
}

fn advised(fault: &Fault) -> String {
    format!("{fault}{}", if let Fault::Memory(_) = fault { "; raise it with --memory" } else { "" })
}
