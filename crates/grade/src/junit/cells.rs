//! Runs one test class: in one cell if all goes well, and in a fresh one after each kill.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use skep_channel::Channel;
use skep_run::{
    Blame, Budget, Control, Error, Job, Limit, Part, Remedy, Report, Role, Status, Target,
    milliseconds,
};

use super::frame::{self, End, Finish, Frame};
use super::setup::Setup;
use super::tree::Tree;
use crate::build::compile::Problem;
use crate::course::Grading;
use crate::results::{Outcome, Verdict};
use crate::settings::DEFAULT_OUTPUT;

/// For a cold JVM to start and find the tests, which is not the doing of any test.
const TIME_TO_START: Duration = Duration::from_secs(30);
const EXTENSIONS: &str = "META-INF/services/org.junit.jupiter.api.extension.Extension";
const MAX_PROBE_BYTES: usize = 64 << 20;
const WRITABLE: &str =
    "if it is meant to be changed, list it in grading.toml as writable = [\"NAME\"]";

/// What decides whose fault a failure is, and when to stop.
#[derive(Clone, Copy, Default)]
pub struct Circumstances<'c> {
    /// By the number that a stub reports.
    pub problems: &'c [Problem],
    /// Whether a fixture that changed may be the doing of the course's code.
    pub course_moves_files: bool,
    pub stops_at_failure: bool,
}

/// What came of a class's cells, besides what is in its tree.
#[derive(Default)]
pub struct Ran {
    pub is_cold: bool,
    pub was_paused: bool,
    /// For each class, JaCoCo's id and a digit for each probe.
    pub probes: Probes,
}

pub type Probes = BTreeMap<String, (String, Vec<u8>)>;

/// How the conversation with a cell ended.
enum CellEnding {
    Done,
    Over(Limit),
    By(Outcome),
    /// The report says why.
    Closed,
}

/// Runs cells until `tree` is settled.
pub fn run(grading: &Grading, setup: Setup, circumstances: Circumstances, tree: &mut Tree) -> Ran {
    let (mut job, setup) = setup.finish(&grading.course.options);
    let limits = &mut job.options.policy.limits;
    limits.output.get_or_insert(DEFAULT_OUTPUT);
    let each = *limits;
    (limits.time, limits.cpu) = (each.time.max(Some(TIME_TO_START)), None);
    let inspector = &grading.course.inspector;
    job.keep_work = inspector.is_some();
    let mut ran = Ran::default();
    for number in 0.. {
        if let Some((status, message)) = grading.interruption() {
            tree.abandon(&Outcome::new(Verdict::Ended(status), message));
            break;
        } else if number == 1 {
            prepare_to_resume(&mut job);
        }
        let usual = Budget { time: each.time, cpu: each.cpu };
        let (since, probes, deadline) = (Instant::now(), &mut ran.probes, grading.deadline);
        let mut talk =
            Talk { tree, circumstances, usual, budget: usual, deadline, since, probes, stub: None };
        let ended = grading.cancel.with_control(|control| {
            let job = Job { control: Some(control.clone()), ..job.clone() };
            let skep = &grading.course.skep;
            let (session, channel) =
                skep.start(job, Role::Test, frame::MAX_BYTES, io::sink(), io::sink())?;
            let cell_ending = talk.listen(channel, &setup, control);
            if matches!(cell_ending, CellEnding::By(_)) {
                control.kill();
            }
            let finished = session.wait();
            inspector.iter().zip(&finished.work).for_each(|(inspect, work)| inspect(work));
            Ok((cell_ending, finished.report))
        });
        let (cell_ending, mut report) =
            ended.unwrap_or_else(|error: Error| (CellEnding::Closed, error.into()));
        let (mut limits, wall_ms) = (each, milliseconds(talk.since.elapsed()));
        limits.time = talk.budget.time;
        let limit = match (&cell_ending, report.status) {
            (CellEnding::Over(limit), _) => Some(*limit),
            (_, Status::TimeLimit) if talk.tree.has_begun() => Some(Limit::Time),
            (_, Status::CpuLimit) => Some(Limit::Cpu),
            _ => None,
        };
        limit.into_iter().for_each(|limit| report.exceed(limit, &limits));
        let stub = talk.stub.map(|(outcome, _)| outcome).filter(|_| report.blame() == Blame::Guest);
        if let Some(outcome) = ending(cell_ending, &report) {
            match outcome.verdict() {
                Verdict::NotRun => tree.abandon(&outcome),
                _ => tree.interrupt(&stub.unwrap_or(outcome), wall_ms),
            }
        }
        // A time limit that a test keeps itself knows nothing of a pause.
        if report.paused_ms.is_some() {
            ran.was_paused = true;
            tree.revoke_failures(&Outcome::error(
                Blame::Skep,
                "skep was paused while this test ran",
            ));
        }
        ran.is_cold |= !report.warm;
        if !tree.end_cell(&report) {
            break;
        }
    }
    ran
}

/// The outcome of a test that reaches a stub, or that had to be removed.
pub fn outcome_of(problem: &Problem) -> Outcome {
    match problem.is_courses {
        true => Outcome::error(Blame::Caller, problem.without_advice()),
        false => Outcome::new(Verdict::Ended(Status::CompileError), &problem.message),
    }
}

/// Adds the probes that one cell reached to those of others.
pub fn merge_probes(all: &mut Probes, class: &str, id: &str, reached: &[u8]) {
    let (_, known) = all.entry(class.into()).or_insert_with(|| (id.into(), reached.into()));
    known.iter_mut().zip(reached).for_each(|(known, new)| *known = *new.max(known));
}

fn ending(cell_ending: CellEnding, report: &Report) -> Option<Outcome> {
    match cell_ending {
        _ if report.blame() != Blame::Guest => Some(report.into()),
        CellEnding::Done if report.status == Status::Ok => None,
        CellEnding::By(outcome) => Some(outcome),
        CellEnding::Done | CellEnding::Over(_) | CellEnding::Closed => Some(report.into()),
    }
}

fn prepare_to_resume(job: &mut Job) {
    if let Target::Code(code) = &mut job.target {
        let extension = (EXTENSIONS.into(), b"skep.tester.Resume\n".into());
        Arc::make_mut(code).parts.push(Part::Files(vec![extension]));
    }
}

struct Talk<'a, 't> {
    tree: &'a mut Tree<'t>,
    circumstances: Circumstances<'a>,
    usual: Budget,
    /// That of what is running.
    budget: Budget,
    /// After this, no test gets time of its own, so a method that makes tests without end ends.
    deadline: Instant,
    /// When what is running started.
    since: Instant,
    probes: &'a mut Probes,
    /// What a stub has been called for, and whether that was since the last node started.
    stub: Option<(Outcome, bool)>,
}

impl Talk<'_, '_> {
    fn listen(&mut self, channel: Channel, setup: &[u8], control: &Control) -> CellEnding {
        let Channel { mut sender, mut receiver } = channel;
        let excess = || {
            let message = "the test's results are too many, or malformed";
            CellEnding::By(Outcome::new(Verdict::Ended(Status::OutputLimit), message))
        };
        // A cell that is gone is noticed at the next frame.
        let _ = sender.send(setup, None);
        let mut probe_bytes = 0;
        loop {
            let frame = match receiver.receive(None) {
                Ok(frame) => Frame::read(frame),
                Err(skep_channel::Error::Closed) => return CellEnding::Closed,
                Err(_) => None,
            };
            match frame {
                Some(Frame::Node(node)) if self.tree.add(&node).is_some() => {}
                Some(Frame::Plan) => {
                    let Some(left_out) = self.tree.plan() else { return excess() };
                    control.renew(self.usual);
                    let _ = sender.send(left_out.join("\0").as_bytes(), None);
                }
                Some(Frame::Started(id)) => {
                    if let Some(method) = self.tree.start(id) {
                        let time = method.and_then(|method| method.test.time_limit);
                        self.stub.iter_mut().for_each(|(_, is_new)| *is_new = false);
                        self.begin(
                            Budget { time: time.or(self.usual.time), ..self.usual },
                            control,
                        );
                    }
                }
                Some(Frame::Finished(finish)) => {
                    let outcome = self.outcome(&finish);
                    let has_trace = outcome.verdict() != Verdict::Ended(Status::CompileError);
                    let trace = if has_trace { finish.trace } else { "" };
                    if self.tree.finish(finish.id, &outcome, trace, finish.wall_ms) {
                        self.begin(self.usual, control);
                    }
                    if self.circumstances.stops_at_failure && outcome.verdict().is_failure() {
                        return CellEnding::By(Outcome::new(Verdict::NotRun, ""));
                    }
                }
                Some(Frame::Printed(bytes)) => self.tree.print(bytes),
                Some(Frame::Stub(number)) => {
                    let Some(problem) = self.circumstances.problems.get(number) else {
                        return excess();
                    };
                    if !self.stub.as_ref().is_some_and(|(_, is_new)| *is_new) {
                        self.stub = Some((outcome_of(problem), true));
                    }
                }
                Some(Frame::Probes { class, id, reached }) if probe_bytes < MAX_PROBE_BYTES => {
                    let is_new = !self.probes.contains_key(class);
                    probe_bytes +=
                        if is_new { 64 + class.len() + id.len() + reached.len() } else { 0 };
                    merge_probes(self.probes, class, id, reached.as_bytes());
                }
                Some(Frame::Done) => return CellEnding::Done,
                Some(Frame::Over(limit)) => return CellEnding::Over(limit),
                Some(Frame::Threw { is_guests: true, message }) => {
                    return CellEnding::By(Outcome::new(Verdict::Failed, message));
                }
                Some(Frame::Threw { message, .. }) => {
                    return CellEnding::By(Outcome::error(
                        Blame::Caller,
                        format!("JUnit failed: {message}"),
                    ));
                }
                _ => return excess(),
            }
        }
    }

    fn outcome(&mut self, finish: &Finish) -> Outcome {
        let (message, Circumstances { problems, course_moves_files, .. }) =
            (finish.message, self.circumstances);
        match (self.stub.take(), finish.end) {
            // JUnit makes a test's instance before the test starts.
            (Some((outcome, is_new)), end) if is_new || end != End::Passed => outcome,
            (_, End::Passed) => Outcome::new(Verdict::Passed, message),
            (_, End::Skipped) => Outcome::new(Verdict::Skipped, message),
            (_, End::Failed) => Outcome::new(Verdict::Failed, message),
            (_, End::Library) => {
                Outcome::error(Blame::Caller, message).advised(Remedy::GiveLibrary)
            }
            // What JUnit misses may have been removed, for want of a class of the submission's.
            (_, End::Misconfigured) => match problems.first() {
                Some(problem) => outcome_of(problem),
                None => Outcome::error(Blame::Caller, message),
            },
            (_, End::TestWrote) => Outcome::error(
                Blame::Caller,
                format!("the test writes to a fixture: {message}\n{WRITABLE}"),
            ),
            (_, End::GuestWrote) => Outcome::new(
                Verdict::Failed,
                format!("{message}\nthat file is the course's, and is read-only"),
            ),
            (_, End::Changed) if course_moves_files => Outcome::error(
                Blame::Caller,
                format!("the fixture {message:?} was changed\n{WRITABLE}"),
            ),
            (_, End::Changed) => Outcome::new(
                Verdict::Failed,
                format!("the submission changed {message:?}, which is read-only"),
            ),
        }
    }

    fn begin(&mut self, budget: Budget, control: &Control) {
        self.since = Instant::now();
        if self.since < self.deadline {
            self.budget = budget;
            control.renew(budget);
        }
    }
}
