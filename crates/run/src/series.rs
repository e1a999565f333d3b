//! Runs one Java job on many inputs, in cells that are rewound between them.
//!
//! A rewound cell gives a result only for a short run that ends by itself and leaves nothing in the
//! kernel. Any other is made again in a fresh cell, so each verdict is one that a fresh cell gives.

use std::fs::FileTimes;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use skep_jvm::Notes;
use skep_keeper::{Budget, Control, Input, Streams};

use crate::job::{Io, Job, Target};
use crate::report::Report;
use crate::run::{Finished, Rewindable, judge_java};
use crate::runner::Runner;

/// A cell that can be rewound costs about as much as this many fresh ones.
const RUNS_PER_CELL: usize = 3;
/// A run that is given up wastes a cell. That may happen once, and once more for so many results.
const RESULTS_PER_FAILURE: usize = 4;
const LOADING_TIME: Duration = Duration::from_secs(20);
/// A rewound run's output is held back until the run is known to count.
const MAX_OUTPUT: u64 = 16 << 20;

/// Any number of threads may share one. Its runs must all be of one author's code, and for readers
/// who may see all of them.
pub struct Series<'r> {
    runner: &'r Runner,
    job: Job,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    runs_left: usize,
    /// How many cells there are, in use or not.
    cells: usize,
    idle: Vec<Rewound>,
    results: usize,
    failures: usize,
}

struct Rewound {
    cell: Rewindable,
    /// That of loading, for what is the same in each run's.
    report: Report,
}

impl Runner {
    /// `runs` is about how often the job will be run.
    pub fn series(&self, job: &Job, runs: usize) -> Series<'_> {
        let options = &job.options;
        let can_rewind = !options.cold
            && options.policy.rules.rules.is_empty()
            && options.policy.rules.calls.is_empty()
            && options.policy.grants.write.is_empty()
            && options.policy.grants.native.is_empty()
            // An agent would run before the snapshot.
            && !matches!(&job.target, Target::Code(code) if code.starts_agent())
            // These can choose a collector or a layout of memory that rewinding is not made for.
            && !options.java.jvm_options.iter().any(|option| option.starts_with("-XX:"));
        let state = State { runs_left: if can_rewind { runs } else { 0 }, ..State::default() };
        Series { runner: self, job: job.clone(), state: Mutex::new(state) }
    }
}

impl Series<'_> {
    /// As [`Runner::run`]. `job` must have the series' options, but for its limits of time and output.
    pub fn run(&self, job: &Job, mut io: Io) -> Finished {
        self.run_rewound(job, &mut io).unwrap_or_else(|| self.runner.run(job, io))
    }

    fn run_rewound(&self, job: &Job, io: &mut Io) -> Option<Finished> {
        let input = match io.input {
            Input::Empty => &[],
            Input::Bytes(bytes) => bytes,
            Input::From(_) => return None,
        };
        if io.merge || !self.is_own(job) {
            return None;
        }
        let mut cell = self.take_cell(job)?;
        let (mut output, mut errors) = (Vec::new(), Vec::new());
        let limit = job.options.policy.limits.output.or(io.default_limit);
        let limit = Some(limit.unwrap_or(MAX_OUTPUT).min(MAX_OUTPUT));
        let streams =
            Streams { input: Input::Empty, output: &mut output, errors: &mut errors, limit };
        let Some(report) = cell.run(job, input, streams) else {
            self.give_up_cell(1);
            return None;
        };
        let mut state = self.lock();
        state.results += 1;
        state.idle.push(cell);
        drop(state);
        // In a fresh cell too, a writer that fails only ends its stream.
        let _ = io.output.write_all(&output).and_then(|()| io.output.flush());
        let _ = io.errors.write_all(&errors).and_then(|()| io.errors.flush());
        Some(report.into())
    }

    /// Whether a cell that has loaded the series' job can run this one. A new field of a job must
    /// be thought of here, so all are named.
    fn is_own(&self, job: &Job) -> bool {
        let Job {
            target: Target::Code(code),
            args,
            main_class,
            files,
            class_path,
            provided,
            copy_in,
            copy_in_as,
            control,
            input_file: None,
            copy_out: None,
            keep_work: false,
            cpu_share: None,
            options: _,
            // These have no effect on a Java job that writes no file.
            tell_discarded: _,
            stack_size: _,
            file_size: _,
            // It is applied to each report.
            require_return: _,
            interrupts_first: _,
        } = job
        else {
            return false;
        };
        let own = &self.job;
        matches!(&own.target, Target::Code(own) if Arc::ptr_eq(own, code))
            && (args, main_class, files) == (&own.args, &own.main_class, &own.files)
            && class_path.len() + provided.len() + copy_in.len() + copy_in_as.len() == 0
            && !control.as_ref().is_some_and(Control::is_signalled)
    }

    fn take_cell(&self, job: &Job) -> Option<Rewound> {
        let mut state = self.lock();
        let is_worth_a_cell = state.runs_left > RUNS_PER_CELL * (state.cells + 1)
            && state.failures <= state.results / RESULTS_PER_FAILURE;
        state.runs_left = state.runs_left.saturating_sub(1);
        if let Some(cell) = state.idle.pop() {
            return Some(cell);
        } else if !is_worth_a_cell {
            return None;
        }
        state.cells += 1;
        drop(state);
        let mut loading = Job { control: None, ..job.clone() };
        let limits = &mut loading.options.policy.limits;
        (limits.time, limits.cpu) = (Some(LOADING_TIME), None);
        let Finished { rewindable, report, .. } = self.runner.load(&loading);
        if rewindable.is_none() {
            // Without a template nothing was wasted, and there may be one for a later run.
            self.give_up_cell(usize::from(report.warm));
        }
        Some(Rewound { cell: rewindable?, report })
    }

    fn give_up_cell(&self, failures: usize) {
        let mut state = self.lock();
        state.cells -= 1;
        state.failures += failures;
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Rewound {
    fn run(&mut self, job: &Job, input: &[u8], streams: Streams) -> Option<Report> {
        self.replace_input(input).ok()?;
        let limits = &job.options.policy.limits;
        // A fresh cell would have loaded the classes within the same limits.
        let left = |limit: Option<Duration>, loading_ms: f64| match limit {
            Some(limit) => limit.checked_sub(Duration::from_secs_f64(loading_ms / 1e3)).map(Some),
            None => Some(None),
        };
        let (time, cpu) =
            (left(limits.time, self.report.wall_ms)?, left(limits.cpu, self.report.cpu_ms)?);
        let budget = Budget { time, cpu };
        let outcome = self.cell.cell.run_again(budget, streams).ok()?;
        let notes = Notes { failed_to_boot: false, ..Notes::of(&outcome.notes) };
        if outcome.ending.limit.is_some() || notes.out_of_memory {
            return None;
        }
        let mut report = Report::of(&outcome, limits);
        report.warm = true;
        report.enforced.clone_from(&self.report.enforced);
        report.notes.clone_from(&self.report.notes);
        judge_java(&mut report, notes, job);
        Some(report)
    }

    fn replace_input(&self, input: &[u8]) -> io::Result<()> {
        let (file, now) = (&self.cell.input, SystemTime::now());
        file.write_all_at(input, 0)?;
        file.set_len(input.len() as u64)?;
        // The time of access would tell whether the last run read its input.
        file.set_times(FileTimes::new().set_accessed(now).set_modified(now))
    }
}
