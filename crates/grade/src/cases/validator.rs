//! Checkers and interactors, by Kattis's convention. Each runs in a cell of its own.

use std::io::{self, Read};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::Verdict;
use crate::course::{Course, Grading};
use crate::files::has_extension;
use crate::results::Outcome;
use skep_run::code::{self, Loader};
use skep_run::{Code, Control, Error, Input, Io, Job, Options, Part, Report, Status, Target};

const ACCEPTED: u8 = 42;
const WRONG: u8 = 43;
/// Its own limit, on top of the submission's if it waits for that.
const TIME: Duration = Duration::from_secs(60);
const MAX_MESSAGE_BYTES: u64 = 4 << 10;
/// Of what a validator that failed wrote to standard error.
const LAST_LINES: usize = 8;
const MESSAGES: [&str; 2] = ["feedback/teammessage.txt", "feedback/judgemessage.txt"];

/// A program that is run as `PROGRAM input answer feedback/ ARGS…`, and exits with 42 or 43.
#[derive(Clone, Debug)]
pub struct Validator {
    /// A Java source, folder or jar, or any executable.
    pub path: PathBuf,
    pub args: Vec<String>,
}

pub struct Judgement {
    pub outcome: Outcome,
    /// What a validator that failed had to say, which may give an answer away.
    pub diagnosis: Option<String>,
}

/// An interactor's output. What it says once the guest has gone is dropped, so that it lives to judge.
struct Unbroken(Option<UnixStream>);

/// A validator, compiled if it is Java.
pub struct Ready(Job);

impl Validator {
    pub(super) fn prepare(self, course: &Course) -> Result<Ready, Error> {
        let mut options = Options {
            cold: course.options.cold,
            isolation: course.options.isolation,
            ..Options::default()
        };
        options.java.home.clone_from(&course.options.java.home);
        options.java.libs.clone_from(&course.options.java.libs);
        options.policy.limits.time = course.options.policy.limits.time.map(|time| time + TIME);
        options.policy.limits.output = Some(256 << 20);
        options.policy.limits.disk = Some(512 << 20);
        let (path, name) = (course.options.absolute(&self.path), self.path.to_string_lossy());
        path.metadata().map_err(Error::reading(&self.path))?;
        let mut job = Job::new(Target::Program(path.clone()));
        if path.is_dir() || has_extension(&name, "java") || has_extension(&name, "jar") {
            let mut notes = Vec::new();
            let mut loader = Loader::new(&course.skep, &options, &mut notes);
            let sources = code::load(&self.path, &path, &mut loader)?.sources;
            let mut code = Code { parts: loader.parts };
            if !sources.is_empty() {
                let control = Control::new().map_err(Error::doing("make a pipe"))?;
                let compiled = course.skep.compile(&sources, &code, &options, &control)?;
                code.parts.insert(0, Part::Files(compiled.classes));
            }
            job.target = Target::Code(Arc::new(code));
        }
        let args = ["input", "answer", "feedback/"].map(String::from).into_iter().chain(self.args);
        Ok(Ready(Job { args: args.map(Into::into).collect(), options, keep_work: true, ..job }))
    }
}

impl From<(Verdict, String)> for Judgement {
    fn from((verdict, message): (Verdict, String)) -> Self {
        Self { outcome: Outcome::new(verdict, message), diagnosis: None }
    }
}

impl io::Write for Unbroken {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.take_if(|stream| stream.write_all(bytes).is_err());
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Ready {
    /// `files` are the case's input and answer.
    pub fn check(&self, grading: &Grading, files: [Vec<u8>; 2], output: &[u8]) -> Judgement {
        self.run(grading, files, Input::Bytes(output), &mut io::sink())
    }

    /// Joins it to the submission, which `play` runs under `guest` on the given input and output.
    pub fn interact(
        &self,
        grading: &Grading,
        files: [Vec<u8>; 2],
        guest: &Control,
        play: impl FnOnce(Input, &mut dyn io::Write) -> Report,
    ) -> io::Result<(Report, Option<Judgement>)> {
        let ((to_guest, guest_input), (mut to_judge, judge_input)) =
            (UnixStream::pair()?, UnixStream::pair()?);
        // If neither reads, each supervisor would wait for the other, though both cells have ended.
        for stream in [&to_guest, &to_judge] {
            stream.set_write_timeout(
                grading.course.options.policy.limits.time.filter(|time| !time.is_zero()),
            )?;
        }
        std::thread::scope(|scope| {
            let judge = scope.spawn(move || {
                let mut to_guest = Unbroken(Some(to_guest));
                let judgement =
                    self.run(grading, files, Input::From(judge_input.as_fd()), &mut to_guest);
                let judged = Instant::now();
                if judgement.outcome.verdict() != Verdict::Passed {
                    guest.kill();
                }
                (judgement, judged)
            });
            let report = play(Input::From(guest_input.as_fd()), &mut to_judge);
            let ended = Instant::now();
            drop((to_judge, guest_input));
            let (judgement, judged) =
                judge.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            // A guest often fails because the interactor has rejected it and gone, and the reverse.
            let stands = report.status == Status::Ok
                || judged < ended && judgement.outcome.verdict() != Verdict::Passed;
            Ok((report, stands.then_some(judgement)))
        })
    }

    fn run(
        &self,
        grading: &Grading,
        [input, answer]: [Vec<u8>; 2],
        from: Input,
        to: &mut dyn io::Write,
    ) -> Judgement {
        let files = [("input", input), ("answer", answer), (MESSAGES[1], Vec::new())];
        let files = files.into_iter().map(|(name, bytes)| (name.into(), bytes)).collect();
        let mut errors = Vec::new();
        let finished = grading.cancel.with_control(|control| {
            let job = Job { files, control: Some(control.clone()), ..self.0.clone() };
            Ok(grading.course.skep.run(
                &job,
                Io {
                    input: from,
                    output: to,
                    errors: &mut errors,
                    merge: false,
                    default_limit: None,
                },
            ))
        });
        let (report, work) =
            finished.map_or_else(|error| (error.into(), None), |ran| (ran.report, ran.work));
        let read = |name: &str| {
            let (file, mut bytes) = (work.as_ref()?.open_file(Path::new(name)).ok()?, Vec::new());
            file.take(MAX_MESSAGE_BYTES).read_to_end(&mut bytes).ok()?;
            Some(String::from_utf8_lossy(&bytes).trim().to_owned()).filter(|text| !text.is_empty())
        };
        let message = MESSAGES.into_iter().find_map(read);
        match (report.status, report.exit_code) {
            (Status::Exit, Some(ACCEPTED)) => (Verdict::Passed, message.unwrap_or_default()).into(),
            (Status::Exit, Some(WRONG)) => {
                (Verdict::Failed, message.unwrap_or("wrong answer".into())).into()
            }
            _ => {
                let why = Outcome::from(&report).message.replacen("the test", "it", 1);
                let errors = String::from_utf8_lossy(
                    &errors[errors.len().saturating_sub(MAX_MESSAGE_BYTES as usize)..],
                );
                let last = errors.lines().skip(errors.lines().count().saturating_sub(LAST_LINES));
                let denials = report.denials.iter().rev().take(3);
                let denials = denials.map(|it| format!("denied: {} {}", it.action, it.target));
                let lines: Vec<_> =
                    message.into_iter().chain(last.map(String::from)).chain(denials).collect();
                Judgement {
                    outcome: Outcome::error(
                        if report.blame() == skep_run::Blame::Skep {
                            skep_run::Blame::Skep
                        } else {
                            skep_run::Blame::Caller
                        },
                        format!("the validator did not exit with 42 or 43: {why}"),
                    ),
                    diagnosis: (!lines.is_empty()).then(|| lines.join("\n")),
                }
            }
        }
    }
}
