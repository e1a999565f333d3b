//! Runs a request as a job, and keeps what it printed and left.

use std::io::{self, Write};

use serde_json::{Value, json};
use skep_gate::{Gate, Moment};

use super::model::Request;
use crate::buffers::run_again_unbuffered;
use crate::project::{Compilation, Files};
use crate::{
    Control, Error, Input, Io, Job, Options, Project, Report, Runner, Status, Target, collect,
    milliseconds,
};

/// How many steps of a timeline are kept.
const TIMELINE: usize = 1000;

/// Hears a guest's output as it comes: 0 or 1 for the stream, and the bytes.
pub type Tap = dyn Fn(usize, &[u8]) + Send + Sync;

pub struct Ran {
    pub report: Report,
    pub compilation: Option<Compilation>,
    /// Standard output, then standard error.
    pub streams: [Vec<u8>; 2],
    /// Those that the request asked to collect.
    pub files: Files,
    pub timeline: Option<Value>,
}

impl Request {
    pub fn project(&self) -> Project {
        Project {
            language: self.language.clone(),
            files: self.files.clone(),
            entry: self.entry.clone(),
            only_reachable: self.only_reachable,
            compiler_options: self.compiler_options.clone(),
        }
    }

    /// The job of a plain run. `options` are those that [`options`](Self::options) gave.
    pub fn job(&self, options: Options) -> Job {
        Job {
            args: self.args.iter().map(Into::into).collect(),
            options,
            main_class: self.main.clone(),
            keep_work: !self.collect.is_empty(),
            tell_discarded: false,
            require_return: self.require_return,
            stack_size: self.limits.stack,
            file_size: self.limits.file_size,
            interrupts_first: self.buffers_output,
            ..Job::new(Target::Project(self.project().into()))
        }
    }

    /// Of several runs, the outcome is the last's, with the average usage. A failure is the last.
    pub fn run(
        &self,
        runner: &Runner,
        options: Options,
        control: Option<&Control>,
        tap: &Tap,
    ) -> Ran {
        let job = Job { control: control.cloned(), ..self.job(options) };
        let mut ran = self.run_once(runner, &job, tap);
        let unbuffered = run_again_unbuffered(&job, &ran.report, |job| {
            let again = self.run_once(runner, job, &|_, _| {});
            (again.report.status, again)
        });
        if let Some(mut again) = unbuffered {
            again.report.compile_ms = ran.report.compile_ms;
            ran = Ran { compilation: ran.compilation, ..again };
        }
        for runs in 2..=self.repeats.saturating_add(1) {
            if ran.report.status != Status::Ok || control.is_some_and(Control::is_killed) {
                break;
            }
            let (before, next) = (ran.report, self.run_once(runner, &job, &|_, _| {}));
            ran = Ran { compilation: ran.compilation, ..next };
            let mean = |before: f64, now: f64| before + (now - before) / f64::from(runs);
            let report = &mut ran.report;
            report.compile_ms = before.compile_ms;
            report.wall_ms = mean(before.wall_ms, report.wall_ms);
            report.cpu_ms = mean(before.cpu_ms, report.cpu_ms);
            report.peak_memory_bytes =
                mean(before.peak_memory_bytes as f64, report.peak_memory_bytes as f64) as u64;
        }
        ran
    }

    fn run_once(&self, runner: &Runner, job: &Job, tap: &Tap) -> Ran {
        let [mut output, mut errors] =
            [0, 1].map(|stream| Capture { stream, tap, bytes: Vec::new() });
        let io = Io {
            input: Input::Bytes(&self.stdin),
            merge: self.merge_streams,
            ..Io::new(&mut output, &mut errors)
        };
        // The default audience's explanations tell nothing of what exists on the host.
        let timeline = if self.timeline { TIMELINE } else { 0 };
        let gate =
            Gate::new(&job.options.policy, skep_gate::Options { timeline, ..Default::default() });
        let finished = runner.run_through(job, io, &gate);
        let mut ran = Ran {
            compilation: finished.compilation,
            streams: [output.bytes, errors.bytes],
            timeline: self.timeline.then(|| finished.timeline.iter().map(describe).collect()),
            ..finished.report.into()
        };
        ran.report.blame_missing_main_on_guest();
        if finished.timeline.len() == TIMELINE {
            ran.report.notes.push(format!("the timeline has only the first {TIMELINE} steps"));
        }
        if let Some(work) = finished.work {
            let mut files = Files::new();
            ran.attach(collect::files(&work, &self.collect, &mut files).map(|()| files));
        }
        ran
    }
}

impl Ran {
    /// Takes the collected files, or fails the job that left too many.
    pub fn attach(&mut self, collected: io::Result<Files>) {
        match collected {
            Ok(files) => self.files = files,
            Err(error) if self.report.status != Status::Error => {
                let message = format!("cannot collect the guest's files: {error}");
                let is_guests = collect::is_guests_fault(&error);
                self.report
                    .fail(if is_guests { Status::OutputLimit } else { Status::Error }, message);
            }
            Err(_) => {}
        }
    }
}

impl From<Report> for Ran {
    fn from(report: Report) -> Self {
        let (streams, files) = Default::default();
        Self { report, compilation: None, streams, files, timeline: None }
    }
}

impl From<Error> for Ran {
    fn from(error: Error) -> Self {
        Report::from(error).into()
    }
}

struct Capture<'a> {
    stream: usize,
    tap: &'a Tap,
    bytes: Vec<u8>,
}

impl Write for Capture<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        (self.tap)(self.stream, bytes);
        self.bytes.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn describe(moment: &Moment) -> Value {
    let events: Vec<_> = moment.events.iter().map(ToString::to_string).collect();
    json!({"ms": milliseconds(moment.time), "events": events, "refused_by": moment.refused_by})
}
