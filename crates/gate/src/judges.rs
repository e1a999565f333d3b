//! Asks the judges about each step, and writes the trace.

use std::io::{self, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use skep_logic::{Source, Value};

use crate::{Effect, Event, Findings, Judge, Moment, Objection, SubmitError};

pub(crate) struct Judges {
    judges: Vec<Box<dyn Judge>>,
    trace: Option<Box<dyn Write + Send>>,
    line: Vec<u8>,
    longest_timeline: usize,
    end: Box<dyn Fn() + Send>,

    began: Instant,
    is_open: bool,
    findings: Findings,
}

impl Judges {
    pub fn new(
        judges: Vec<Box<dyn Judge>>,
        trace: Option<Box<dyn Write + Send>>,
        longest_timeline: usize,
    ) -> Self {
        Self {
            judges,
            trace,
            line: Vec::new(),
            longest_timeline,
            end: Box::new(|| ()),
            began: Instant::now(),
            is_open: true,
            findings: Findings::default(),
        }
    }

    /// An event of the host's may have ended the job before it began.
    pub fn begin(&mut self, end: Box<dyn Fn() + Send>) {
        self.end = end;
        if !self.is_open {
            (self.end)();
        }
    }

    pub fn decide(&mut self, events: &[Event]) -> Result<(), SubmitError> {
        if !self.is_open {
            return Err(SubmitError::Closed);
        }
        let time = self.time();
        let strongest = self
            .ask(|judge| judge.judge(time, events))
            .filter(|objection| objection.effect >= Effect::Deny);
        let refused_by = strongest.as_ref().map(|objection| objection.rule.clone());
        let is_recorded = self.record(time, events, &refused_by);
        self.judges.iter_mut().for_each(|judge| judge.settle(is_recorded && refused_by.is_none()));

        self.findings.ended_by = strongest
            .filter(|objection| objection.effect == Effect::End)
            .map(|objection| objection.rule);
        if !is_recorded || self.findings.ended_by.is_some() {
            self.is_open = false;
            (self.end)();
        }
        match refused_by {
            Some(rule) => Err(SubmitError::Rule(rule)),
            None if is_recorded => Ok(()),
            None => Err(SubmitError::Closed),
        }
    }

    /// Returns whether the job goes on.
    pub fn tick(&mut self) -> bool {
        let time = self.time();
        if self.is_open
            && let Some(Objection { rule, effect: Effect::End, .. }) =
                self.ask(|judge| judge.tick(time))
        {
            (self.findings.ended_by, self.is_open) = (Some(rule), false);
            (self.end)();
        }
        self.is_open
    }

    /// `exit` has happened already, so an objection to it can only be reported.
    pub fn close(&mut self, code: i64, findings: &mut Findings) {
        let (time, exit) = (self.time(), [Event::new(Source::Kernel, "exit", [Value::Int(code)])]);
        self.is_open = false;
        self.ask(|judge| {
            let mut objections = judge.judge(time, &exit);
            judge.settle(true);
            objections.extend(judge.finish(time));
            objections
        });
        self.record(time, &exit, &None);
        (self.judges, self.trace) = (Vec::new(), None);
        *findings = std::mem::take(&mut self.findings);
    }

    fn time(&self) -> Duration {
        self.began.elapsed()
    }

    /// Puts a question to every judge, notes their objections, and gives the first with the strongest effect.
    fn ask(&mut self, question: impl Fn(&mut dyn Judge) -> Vec<Objection>) -> Option<Objection> {
        let mut strongest: Option<Objection> = None;
        for judge in &mut self.judges {
            // Unwinding would take the guest's answer with it, and leave the job hanging.
            let objections = catch_unwind(AssertUnwindSafe(|| question(&mut **judge)))
                .unwrap_or_else(|_| {
                    vec![Objection {
                        rule: "a judge panicked".into(),
                        effect: Effect::End,
                        detail: String::new(),
                    }]
                });
            for objection in objections {
                let same = |known: &Objection| {
                    known.rule == objection.rule && known.effect == objection.effect
                };
                if !self.findings.objections.iter().any(same) {
                    self.findings.objections.push(objection.clone());
                }
                if strongest.as_ref().is_none_or(|strongest| objection.effect > strongest.effect) {
                    strongest = Some(objection);
                }
            }
        }
        strongest
    }

    fn record(&mut self, time: Duration, events: &[Event], refused_by: &Option<String>) -> bool {
        if self.findings.timeline.len() < self.longest_timeline {
            let events = events.iter().map(Event::to_owned).collect();
            self.findings.timeline.push(Moment { time, events, refused_by: refused_by.clone() });
        } else if self.longest_timeline > 0 {
            self.findings.timeline_omitted += 1;
        }
        let error = self.write(time, events, refused_by.as_deref()).err();
        let is_written = error.is_none();
        self.findings.trace_error = self.findings.trace_error.take().or(error);
        is_written
    }

    /// A step that was refused is a comment, so that a monitor reads what the rules remember.
    fn write(
        &mut self,
        time: Duration,
        events: &[Event],
        refused_by: Option<&str>,
    ) -> io::Result<()> {
        let Some(trace) = &mut self.trace else { return Ok(()) };
        self.line.clear();
        if let Some(rule) = refused_by {
            write!(self.line, "# refused by {rule:?}: ")?;
        }
        write!(self.line, "@{}", time.as_secs())?;
        for event in events {
            self.line.push(b' ');
            event.write(&mut self.line);
        }
        // The semicolon lets a monitor that follows the file judge this step before the next comes.
        // MonPoly takes whole seconds, and skips the comment from which rules take the rest.
        writeln!(self.line, "; #.{:03}", time.subsec_millis())?;
        trace.write_all(&self.line)?;
        trace.flush()
    }
}
