//! Runs one test class: in one cell if all goes well, and in a fresh one after each kill.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use skep_channel::Channel;
use skep_run::{Budget, Limit};

use super::frame::{self, Heard, Parting};
use super::tree::Tree;
use crate::course::Grading;
use crate::results::Outcome;
use crate::{DEFAULT_OUTPUT, Verdict};
use skep_run::milliseconds;
use skep_run::{Code, Control, Error, Job, Part, Report, Role, Status, Target};

const MAX_FRAME_BYTES: usize = 512 << 10;
/// For a cold JVM to start and find the tests, which is not the doing of any test.
const TIME_TO_START: Duration = Duration::from_secs(30);
const EXTENSIONS: &str = "META-INF/services/org.junit.jupiter.api.extension.Extension";

/// Runs `job` until `tree` is settled, and returns whether every cell was warm. If no cell got as
/// far as describing the tests, returns the verdict for them all.
pub fn run(grading: &Grading, mut job: Job, tree: &mut Tree) -> Result<bool, (Verdict, String)> {
    let limits = &mut job.options.policy.limits;
    limits.output.get_or_insert(DEFAULT_OUTPUT);
    let limits = *limits;
    job.args.insert(0, limits.output.unwrap_or_default().to_string().into());
    job.options.policy.limits.time = limits.time.max(Some(TIME_TO_START));
    job.options.policy.limits.cpu = None;
    let budget = Budget { time: limits.time, cpu: limits.cpu };
    let inspector = &grading.course.inspector;
    job.keep_work = inspector.is_some();
    let (mut warm, mut is_first) = (true, true);
    loop {
        if let Some((status, message)) = grading.interruption() {
            tree.abandon(Verdict::Ended(status), &message);
            return if tree.is_planned { Ok(warm) } else { Err((Verdict::Ended(status), message)) };
        }
        let mut since = Instant::now();
        let ran = grading.cancel.with_control(|control| {
            let job = Job { control: Some(control.clone()), ..job.clone() };
            let skep = &grading.course.skep;
            let (session, channel) =
                skep.start(job, Role::Test, MAX_FRAME_BYTES, io::sink(), io::sink())?;
            let deadline = grading.deadline;
            let parting =
                Talk { tree, control, budget, deadline, since: &mut since }.listen(channel);
            if matches!(parting, Parting::Nonsense) {
                control.kill();
            }
            let finished = session.wait();
            inspector.iter().zip(&finished.work).for_each(|(inspect, work)| inspect(work));
            Ok((parting, finished.report))
        });
        let (parting, mut report) =
            ran.unwrap_or_else(|error: Error| (Parting::Closed, error.into()));
        warm &= report.warm;
        let limit = match (&parting, report.status) {
            (Parting::Over(limit), _) => Some(*limit),
            (_, Status::TimeLimit) if tree.is_planned => Some(Limit::Time),
            (_, Status::CpuLimit) => Some(Limit::Cpu),
            _ => None,
        };
        limit.into_iter().for_each(|limit| report.exceed(limit, &limits));
        if let Some((verdict, message)) = blame(parting, &report) {
            if !tree.is_planned {
                return Err((verdict, message));
            }
            tree.interrupt(verdict, &message, milliseconds(since.elapsed()));
        }
        if !tree.end_cell(&report.denials) {
            return Ok(warm);
        }
        if std::mem::take(&mut is_first) {
            prepare_to_resume(&mut job);
        }
    }
}

fn blame(parting: Parting, report: &Report) -> Option<(Verdict, String)> {
    match parting {
        Parting::Done if report.status == Status::Ok => None,
        Parting::Threw(message) => Some((Verdict::Failed, message)),
        Parting::Nonsense => Some((
            Verdict::Ended(Status::Error),
            "the cell's results are too many, or malformed".into(),
        )),
        Parting::Done | Parting::Over(_) | Parting::Closed => {
            let outcome = Outcome::from(report);
            Some((outcome.verdict(), outcome.message))
        }
    }
}

fn prepare_to_resume(job: &mut Job) {
    if let Target::Code(code) = &mut job.target {
        let Code { parts } = Arc::make_mut(code);
        parts.push(Part::Files(vec![(EXTENSIONS.into(), b"skep.tester.Resume\n".into())]));
    }
}

struct Talk<'a, 't> {
    tree: &'a mut Tree<'t>,
    control: &'a Control,
    budget: Budget,
    /// After this, no test gets time of its own, so a method that makes tests without end ends.
    deadline: Instant,
    /// When the running test started.
    since: &'a mut Instant,
}

impl Talk<'_, '_> {
    fn listen(mut self, Channel { mut sender, mut receiver }: Channel) -> Parting {
        loop {
            let heard = match receiver.receive(None) {
                Ok(frame) => frame::hear(self.tree, frame),
                Err(skep_channel::Error::Closed) => Heard::End(Parting::Closed),
                Err(_) => Heard::End(Parting::Nonsense),
            };
            match heard {
                Heard::Noted => {}
                Heard::NewPhase => self.begin_phase(),
                Heard::Plan(left_out) => {
                    self.control.renew(self.budget);
                    // A cell that is gone is noticed at the next frame.
                    let _ = sender.send(left_out.as_bytes(), None);
                }
                Heard::End(parting) => return parting,
            }
        }
    }

    fn begin_phase(&mut self) {
        *self.since = Instant::now();
        if *self.since < self.deadline {
            self.control.renew(self.budget);
        }
    }
}
