//! Runs a task through the `skep` library, under the operator's ceiling.

mod cache;
mod ceiling;
mod check;
mod collect;
mod grade;
mod java;
mod program;

use std::io::{self, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde_json::{Value, json};
use skep_grade::Cancel;
use skep_run::gate::{self, Gate, Moment};
use skep_run::policy::Limits;
use skep_run::{Control, Error, Input, Io, Job, Options, Report, Runner, Status};

use crate::languages::{JAVA, JUNIT, Language, Languages};
use crate::task::{Compilation, Files, Kind, Outcome, Task, Wanted};
use crate::{Machine, blocking, limits, log};
use cache::{Built, Cache};

const REWARM: Duration = Duration::from_secs(120);

/// Hears a guest's output as it comes: 0 or 1 for the stream, and the bytes.
pub type Tap = dyn Fn(usize, &[u8]) + Send + Sync;

pub struct Executor {
    skep: Runner,
    options: Options,
    /// The limits as the operator gave them, without the server's defaults.
    pub policy_limits: Limits,
    pub languages: Languages,
    cache: Cache,
}

/// One try at one task.
struct Attempt<'a> {
    executor: &'a Executor,
    task: &'a Task,
    tap: &'a Tap,
    stop: &'a Stop,
    /// The operator's, as the task lowered them.
    options: Options,
    compilation: Option<Compilation>,
}

#[derive(Clone)]
struct Stop {
    control: Control,
    is_asked: Arc<AtomicBool>,
    grading: Cancel,
}

impl Executor {
    pub fn new(Machine { skep, mut options, .. }: Machine, languages: Languages) -> Self {
        let policy_limits = options.policy.limits;
        options.policy.limits = ceiling::of(policy_limits);
        // A guest starts in its private work directory, and does not learn the server's.
        options.launch_directory = None;
        Self { skep, options, policy_limits, languages, cache: Cache::default() }
    }

    /// Every limit but the bandwidth is set.
    pub fn ceiling(&self) -> Limits {
        self.options.policy.limits
    }

    pub fn has_network(&self) -> bool {
        !self.options.policy.grants.net.is_empty()
    }

    /// Starts the templates that each API's defaults need, and keeps them from leaving when idle.
    /// This also shows, before any client does, that the policy can be enforced.
    pub async fn warm(self: &Arc<Self>, judge0_memory: u64) -> Result<(), crate::Error> {
        if self.options.cold {
            return Ok(());
        }
        let (mut judge0, mut fusion) = (self.options.clone(), self.options.clone());
        let wanted = Wanted { memory: Some(judge0_memory), ..Wanted::default() };
        judge0.policy.limits = ceiling::lower(self.ceiling(), wanted);
        fusion.java.jvm_options.insert(0, "-ea".into());
        let (skep, all) = (self.skep.clone(), [self.options.clone(), judge0, fusion]);
        let warm_all = move || {
            let warm = |options| {
                let skep = skep.clone();
                blocking(move || skep.warm(&options))
            };
            futures_util::future::try_join_all(all.clone().map(warm))
        };
        warm_all().await.map_err(|error| crate::Error(error.to_string()))?;
        tokio::spawn(async move {
            loop {
                tokio::time::sleep(REWARM).await;
                if let Err(error) = warm_all().await {
                    log::failure("keep the templates warm", error);
                }
            }
        });
        Ok(())
    }

    /// Says what is wrong with a task, if that can be told without running it.
    pub fn vet(&self, task: &Task) -> Result<(), String> {
        self.prepare(task).map(drop)
    }

    /// Runs a task to its end, or until `cancelled` is ready.
    pub async fn run(
        self: &Arc<Self>,
        task: Arc<Task>,
        tap: Box<Tap>,
        cancelled: impl Future<Output = ()>,
    ) -> Outcome {
        let stop = match Control::new() {
            Ok(control) => Stop { control, is_asked: Arc::default(), grading: Cancel::default() },
            Err(error) => return Error::Failed(format!("cannot make a pipe: {error}")).into(),
        };
        let (this, own) = (self.clone(), stop.clone());
        let mut running = std::pin::pin!(blocking(move || {
            let attempt = catch_unwind(AssertUnwindSafe(|| this.attempt(&task, &*tap, &own)));
            attempt.unwrap_or_else(|_| Error::Failed("skep has a fault; see its log".into()).into())
        }));
        tokio::select! {
            outcome = &mut running => outcome,
            () = cancelled => {
                stop.ask();
                running.await.into_cancelled()
            }
        }
    }

    /// A worker does this again, so that its ceiling holds whoever sent the task.
    fn prepare(&self, task: &Task) -> Result<(&Language, Options), String> {
        task.check_shape()?;
        let language = self.languages.named(&task.language)?;
        let mut options = self.options.clone();
        options.policy.limits = ceiling::lower(self.ceiling(), task.limits);
        options.policy.grants.net.retain(|_| !task.without_network);
        if language.is_java() {
            ceiling::add_java_options(&mut options, task)?;
            if task.limits.memory.is_some_and(|memory| memory < skep_jvm::MIN_MEMORY) {
                return Err(format!("a JVM needs {} MiB of memory", skep_jvm::MIN_MEMORY >> 20));
            }
        } else if !task.jvm_options.is_empty() || !matches!(task.kind, Kind::Run) {
            return Err(format!("this request is for Java, and not for {}", language.title()));
        }
        // A grader trusts its tests, and here they are the client's as much as the submission is.
        let is_junit = language.name == JUNIT || matches!(task.kind, Kind::Tests(_));
        if is_junit && !options.policy.deny_code.is_empty() {
            return Err(
                "this server's policy denies code, and cannot hold JUnit tests to that".into()
            );
        }
        Ok((language, options))
    }

    fn attempt(&self, task: &Task, tap: &Tap, stop: &Stop) -> Outcome {
        let (language, options) = match self.prepare(task) {
            Ok(prepared) => prepared,
            Err(why) => return Error::Usage(why).into(),
        };
        let mut attempt = Attempt { executor: self, task, tap, stop, options, compilation: None };
        let mut outcome = attempt.perform(language).unwrap_or_else(Outcome::from);
        if let Some(compilation) = &attempt.compilation
            && !outcome.details.contains_key("tests")
        {
            outcome.report.compile_ms = Some(milliseconds(compilation.took));
        }
        outcome.compilation = attempt.compilation;
        if let Some(size) =
            task.limits.file_size.filter(|_| outcome.report.status == Status::OutputLimit)
            && outcome.report.limit == Some(skep_run::Limit::Disk)
        {
            let size = skep_text::units::show_size(size);
            outcome.report.message = Some(format!(
                "the guest reached its limit of {size} for a file, or its disk limit"
            ));
        }
        for_clients(&mut outcome.report);
        outcome
    }
}

impl Attempt<'_> {
    fn perform(&mut self, language: &Language) -> Result<Outcome, Error> {
        let job = match self.task.kind {
            Kind::Check => return self.check(),
            Kind::Run if !language.is_java() => self.program_job(language)?,
            Kind::Run if language.name == JAVA => self.java_job()?,
            _ => return self.grade(),
        };
        self.run(&job)
    }

    /// Compiles with `build`, unless the cache has what these inputs give.
    fn compile(
        &mut self,
        inputs: &impl serde::Serialize,
        build: impl FnOnce(&Self) -> Result<Built, Error>,
    ) -> Result<Vec<(String, Vec<u8>)>, Error> {
        let task = self.task;
        let inputs = (&task.language, &task.compiler_options, inputs);
        let (built, was_cached) =
            self.executor.cache.get_or_build(&task.owner, &inputs, || build(self))?;
        let compilation = self.compilation.insert(built.compilation.clone());
        if was_cached {
            (compilation.was_cached, compilation.took) = (true, Default::default());
        }
        built.files.clone().ok_or_else(|| Error::Compile(compilation.messages.clone()))
    }

    fn compile_time(&self) -> Duration {
        self.task.limits.compile_time.unwrap_or(limits::COMPILE_TIME).min(limits::COMPILE_TIME)
    }

    /// A job with all that does not depend on the language.
    fn job(&self, target: skep_run::Target) -> Job {
        Job {
            args: self.task.args.iter().map(Into::into).collect(),
            options: self.options.clone(),
            keep_work: !self.task.collect.is_empty(),
            control: Some(self.stop.control.clone()),
            ..Job::new(target)
        }
    }

    /// Of several runs, the outcome is the last's, with the average usage. A failure is the last.
    fn run(&self, job: &Job) -> Result<Outcome, Error> {
        let (mut outcome, mut runs) = (self.run_once(job, &self.task.stdin, self.tap)?, 1);
        while runs <= self.task.repeats && outcome.report.status == Status::Ok {
            let before = outcome.report;
            outcome = self.run_once(job, &self.task.stdin, &|_, _| {})?;
            runs += 1;
            let mean = |before: f64, now: f64| before + (now - before) / f64::from(runs);
            let report = &mut outcome.report;
            report.wall_ms = mean(before.wall_ms, report.wall_ms);
            report.cpu_ms = mean(before.cpu_ms, report.cpu_ms);
            report.peak_memory_bytes =
                mean(before.peak_memory_bytes as f64, report.peak_memory_bytes as f64) as u64;
        }
        Ok(outcome)
    }

    fn run_once(&self, job: &Job, stdin: &[u8], tap: &Tap) -> Result<Outcome, Error> {
        self.stop.check()?;
        let [mut output, mut errors] =
            [0, 1].map(|stream| Capture { stream, tap, bytes: Vec::new() });
        let io = Io {
            input: Input::Bytes(stdin),
            merge: self.task.merge_streams,
            ..Io::new(&mut output, &mut errors)
        };
        // The default audience's explanations tell nothing of what exists on the host.
        let timeline = if self.task.timeline { limits::TIMELINE } else { 0 };
        let gate = Gate::new(&job.options.policy, gate::Options { timeline, ..Default::default() });
        let finished = self.executor.skep.run_through(job, io, &gate);
        let streams = [output.bytes.into(), errors.bytes.into()];
        let mut outcome = Outcome { streams, ..finished.report.into() };
        if self.task.timeline {
            outcome
                .details
                .insert("timeline".into(), finished.timeline.iter().map(describe).collect());
            if finished.timeline.len() == timeline {
                outcome
                    .report
                    .notes
                    .push(format!("the timeline has only the first {timeline} steps"));
            }
        }
        if let Some(work) = finished.work {
            let mut files = Files::new();
            let collected = collect::files(&work, &self.task.collect, &mut files);
            collect::attach(&mut outcome, collected.map(|()| files));
        }
        Ok(outcome)
    }
}

impl Stop {
    fn ask(&self) {
        self.is_asked.store(true, Ordering::SeqCst);
        self.control.kill();
        self.grading.cancel();
    }

    /// A kill ends one cell, so a task of several asks here before each.
    fn check(&self) -> Result<(), Error> {
        if self.is_asked.load(Ordering::SeqCst) { Err(Error::Interrupted(9)) } else { Ok(()) }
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

/// Rings unless it is aborted first.
fn alarm(after: Duration, ring: impl FnOnce() + Send + 'static) -> tokio::task::JoinHandle<()> {
    tokio::spawn(async move {
        tokio::time::sleep(after).await;
        ring();
    })
}

fn describe(moment: &Moment) -> Value {
    let events: Vec<_> = moment.events.iter().map(ToString::to_string).collect();
    json!({"ms": milliseconds(moment.time), "events": events, "refused_by": moment.refused_by})
}

fn milliseconds(duration: Duration) -> f64 {
    duration.as_micros() as f64 / 1000.0
}

/// Takes out the advice that is for the command line, and lays a missing main class to the guest.
fn for_clients(report: &mut Report) {
    report.blame_missing_main_on_guest();
    report.notes.retain(|note| !note.contains("--copy-out"));
}
