//! Checkers and interactors, by Kattis's convention. Each runs in a cell of its own.

use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use skep_run::files::{Folder, Kind};
use skep_run::{Blame, Control, Error, Input, Job, Report, Status};

use super::compare::Comparison;
use super::content::Data;
use super::helper::Helper;
use crate::course::Grading;
use crate::files::Files;
use crate::results::{Outcome, Verdict};

const ACCEPTED: u8 = 42;
const WRONG: u8 = 43;
const MAX_MESSAGE_BYTES: u64 = 4 << 10;
/// Of all the files that one pass leaves for the next.
const MAX_FEEDBACK_BYTES: u64 = 64 << 20;
const FOR_STAFF: &str = "feedback/judgemessage.txt";
const FOR_STUDENT: &str = "feedback/teammessage.txt";
const NEXT_INPUT: &str = "feedback/nextpass.in";
const SCORES: [&str; 2] = ["feedback/score.txt", "feedback/score_multiplier.txt"];

/// What decides a case whose program ended well.
#[derive(Clone, Debug)]
pub enum Judge<V = Validator> {
    Compare(Comparison),
    /// It reads the output on its standard input.
    Checker(V),
    /// It talks with the program, which does not get the case's input.
    Interactor(V),
}

/// A program that is run as `PROGRAM input answer feedback/ ARGS…`, and exits with 42 or 43.
#[derive(Clone, Debug)]
pub struct Validator {
    /// A source, a folder of sources, a jar, or any executable.
    pub path: PathBuf,
    pub args: Vec<String>,
}

/// A validator that has been built.
pub(crate) struct Ready {
    pub helper: Helper,
    pub args: Vec<String>,
    /// How often it may have the program run on one case.
    pub passes: u32,
}

/// What a validator is asked to judge by.
#[derive(Clone, Copy)]
pub(super) struct Question<'q> {
    pub input: Data<'q>,
    pub answer: Data<'q>,
    pub args: &'q [String],
    /// What it left in its folder on the pass before.
    pub feedback: &'q Files,
}

pub(super) struct Judgement {
    pub outcome: Outcome,
    /// For staff alone, since it may give the answer away.
    pub diagnosis: Option<String>,
    pub score: Option<Score>,
    /// The input of a further pass, and the files to keep for it.
    pub next_pass: Option<(Vec<u8>, Files)>,
    /// It failed in a way that the end of the program's output does not explain.
    is_broken: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Score {
    Points(f64),
    /// A share of the case's maximum.
    Multiplier(f64),
}

/// An interactor's output. What it says once the guest has gone is dropped, so that it lives to judge.
struct Unbroken(Option<UnixStream>);

impl From<Outcome> for Judgement {
    fn from(outcome: Outcome) -> Self {
        let is_broken = outcome.verdict() == Verdict::ERROR;
        Self { outcome, diagnosis: None, score: None, next_pass: None, is_broken }
    }
}

impl Write for Unbroken {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.take_if(|stream| stream.write_all(bytes).is_err());
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Ready {
    pub(super) fn check(
        &self,
        grading: &Grading,
        question: Question,
        output: Data,
    ) -> Result<Judgement, Error> {
        let (mut job, mut buffer) = (self.job(question), Vec::new());
        let input = output.as_input(&mut job, &mut buffer)?;
        Ok(self.run(grading, job, input, &mut io::sink()))
    }

    /// Joins it to the submission, which `play` runs under `guest` for at most `time`. There is no
    /// judgement if the submission failed first.
    pub(super) fn interact(
        &self,
        grading: &Grading,
        question: Question,
        (guest, time): (&Control, Option<Duration>),
        play: impl FnOnce(Input, &mut dyn Write) -> (Report, bool),
    ) -> io::Result<(Report, Option<Judgement>)> {
        let ((to_guest, guest_input), (mut to_judge, judge_input)) =
            (UnixStream::pair()?, UnixStream::pair()?);
        // If neither reads, each supervisor would wait for the other, though both cells have ended.
        for stream in [&to_guest, &to_judge] {
            stream.set_write_timeout(time.filter(|time| !time.is_zero()))?;
        }
        let mut job = self.job(question);
        let limit = &mut job.options.policy.limits.time;
        *limit = limit.map(|own| own + time.unwrap_or_default());
        std::thread::scope(|scope| {
            let judge = scope.spawn(move || {
                let mut to_guest = Unbroken(Some(to_guest));
                let input = Input::From(judge_input.as_fd());
                let judgement = self.run(grading, job, input, &mut to_guest);
                let judged = Instant::now();
                if judgement.outcome.verdict() != Verdict::Passed {
                    guest.kill();
                }
                (judgement, judged)
            });
            let (report, ended_well) = play(Input::From(guest_input.as_fd()), &mut to_judge);
            let ended = Instant::now();
            drop((to_judge, guest_input));
            let (judgement, judged) =
                judge.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            // A guest often fails because the interactor has rejected it and gone, and the reverse.
            let rejected_first = judged < ended && judgement.outcome.verdict() != Verdict::Passed;
            let stands = ended_well || rejected_first || judgement.is_broken;
            let stands = stands && report.blame() == Blame::Guest;
            Ok((report, stands.then_some(judgement)))
        })
    }

    fn job(&self, question: Question) -> Job {
        let paths = ["input", "answer", "feedback/"];
        let args = self.args.iter().chain(question.args).map(String::as_str);
        let mut job = self.helper.job(paths.into_iter().chain(args));
        question.input.copy_in(&mut job, paths[0]);
        question.answer.copy_in(&mut job, paths[1]);
        // The file makes its folder.
        job.files.push((FOR_STAFF.into(), Vec::new()));
        job.files
            .extend(question.feedback.iter().map(|(name, bytes)| (name.into(), bytes.clone())));
        Job { keep_work: true, ..job }
    }

    fn run(&self, grading: &Grading, job: Job, from: Input, to: &mut dyn Write) -> Judgement {
        let ran = self.helper.run(grading, job, from, to);
        let text = |name: &str| {
            let bytes = read(ran.work.as_ref()?, name, MAX_MESSAGE_BYTES).ok()?;
            Some(String::from_utf8_lossy(&bytes).trim().to_owned())
        };
        let message = |name| text(name).filter(|text| !text.is_empty());
        let is_accepted = ran.report.exit_code == Some(ACCEPTED);
        let judged = ran.check("the validator", &[ACCEPTED, WRONG]).and_then(|()| {
            let broken =
                |problem| Outcome::error(Blame::Caller, format!("the validator {problem}"));
            let score = score(SCORES.map(text)).map_err(broken)?;
            let next_pass = match &ran.work {
                Some(work) if self.passes > 1 && text(NEXT_INPUT).is_some() => {
                    let files = next_pass(work);
                    Some(files.map_err(|error| broken(format!("left too much: {error}")))?)
                }
                _ => None,
            };
            if next_pass.is_some() && !is_accepted {
                return Err(broken("asked for another pass, and did not accept".into()));
            }
            let outcome = match is_accepted {
                true => Outcome::new(Verdict::Passed, message(FOR_STUDENT).unwrap_or_default()),
                false => Outcome::new(
                    Verdict::Failed,
                    message(FOR_STUDENT).unwrap_or("wrong answer".into()),
                ),
            };
            Ok(Judgement { diagnosis: message(FOR_STAFF), score, next_pass, ..outcome.into() })
        });
        judged.unwrap_or_else(|outcome| {
            let lines: Vec<_> = message(FOR_STAFF).into_iter().chain(ran.last_words()).collect();
            let is_broken = ran.report.status != Status::Exit || !ran.denials.is_empty();
            let diagnosis = (!lines.is_empty()).then(|| lines.join("\n"));
            Judgement { diagnosis, is_broken, ..outcome.into() }
        })
    }
}

/// From the texts of the files in [`SCORES`].
fn score(texts: [Option<String>; 2]) -> Result<Option<Score>, String> {
    let number = |text: String| text.parse().ok().filter(|number: &f64| number.is_finite());
    match texts.map(|text| text.map(number)) {
        [None, None] => Ok(None),
        [Some(Some(points)), None] => Ok(Some(Score::Points(points))),
        [None, Some(Some(share @ 0.0..=1.0))] => Ok(Some(Score::Multiplier(share))),
        _ => Err("wrote a score that is not one number in its range".into()),
    }
}

fn next_pass(work: &Folder) -> io::Result<(Vec<u8>, Files)> {
    let (mut input, mut files, mut room) = (Vec::new(), Files::new(), MAX_FEEDBACK_BYTES);
    work.walk(|entry| {
        let (name, is_feedback) =
            (entry.path.to_string_lossy(), entry.path.starts_with("feedback"));
        if is_feedback && entry.kind() == Kind::File {
            room = room.checked_sub(entry.size()).ok_or(io::ErrorKind::FileTooLarge)?;
            let bytes = read(work, &name, entry.size())?;
            if name == NEXT_INPUT { input = bytes } else { files.push((name.into(), bytes)) }
        }
        Ok(is_feedback)
    })?;
    Ok((input, files))
}

fn read(work: &Folder, name: &str, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    work.open_file(name.as_ref())?.take(limit).read_to_end(&mut bytes)?;
    Ok(bytes)
}
