//! Runs one case, and judges it.

use std::io::{self, BufReader, Read, Write};

use skep_run::buffers::run_again_unbuffered;
use skep_run::files::Folder;
use skep_run::{Blame, Control, Error, Finished, Input, Io, Job, Remedy, Report, Series, Status};

use super::case::Case;
use super::compare::{Comparison, are_identical};
use super::content::{CaseFiles, Data, Spool};
use super::validator::{Judge, Judgement, Question, Ready, Score};
use crate::course::Grading;
use crate::files::Files;
use crate::results::{Outcome, Test, Verdict, Visibility};
use crate::settings::DEFAULT_OUTPUT;

/// How much of a failed case's output, and of its standard error, is kept.
const KEPT_BYTES: usize = 4 << 10;

pub(crate) type ReadyJudge = Judge<Ready>;

pub(crate) struct CaseResult {
    pub test: Test,
    /// A validator's, which only a contest uses.
    pub score: Option<Score>,
    pub is_cold: bool,
}

/// One submission's program, for any of its cases on any thread.
pub(super) struct CaseRunner<'r> {
    pub grading: &'r Grading<'r>,
    pub files: &'r CaseFiles,
    pub judge: &'r ReadyJudge,
    /// What each case fills in.
    pub job: Job,
    /// Cases share a cell only if the same people may see their results, at the same time.
    pub series: Vec<(Visibility, Series<'r>)>,
}

/// Keeps the start of a stream.
#[derive(Default)]
struct Start(Vec<u8>);

impl CaseRunner<'_> {
    /// `test` is the case's result before it is run.
    pub fn run(&self, case: &Case, test: Test) -> CaseResult {
        let mut result = CaseResult { test, score: None, is_cold: false };
        let judged = self.run_passes(case, &mut result);
        let Judgement { mut outcome, diagnosis, score, .. } =
            judged.unwrap_or_else(|error| Outcome::from(error).into());
        // A right program may fail on text that it cannot decode, so no such failure is a mark.
        if !matches!(outcome.verdict(), Verdict::Passed | Verdict::ERROR)
            && let Some(doubt) = case.contents().find_map(|content| self.files.doubt(content))
        {
            outcome = Outcome::error(Blame::Caller, doubt).advised(Remedy::NameCaseEncoding);
        }
        (result.test.diagnosis, result.score) = (diagnosis, score);
        result.test.settle(outcome);
        result
    }

    /// The one place where a submission's program is run.
    fn start(
        &self,
        job: &Job,
        visibility: Visibility,
        input: Input,
        output: &mut dyn Write,
        errors: &mut Start,
    ) -> Finished {
        let io = Io { input, ..Io::new(output, errors) };
        match self.series.iter().find(|(shown, _)| *shown == visibility) {
            Some((_, series)) => series.run(job, io),
            None => self.grading.course.skep.run(job, io),
        }
    }

    /// There is one pass, unless the validator of a contest asks for more.
    fn run_passes(&self, case: &Case, result: &mut CaseResult) -> Result<Judgement, Error> {
        let passes = match self.judge {
            Judge::Compare(_) => 1,
            Judge::Checker(validator) | Judge::Interactor(validator) => validator.passes,
        };
        let expected = case.expected.as_ref().map(|content| self.files.data(content));
        let answer = expected.unwrap_or(Ok(Data::Memory(&[])))?;
        let (mut next_input, mut feedback) = (None::<Vec<u8>>, Files::new());
        for _ in 0..passes {
            let input = match &next_input {
                Some(bytes) => Data::Memory(bytes),
                None => self.files.data(&case.input)?,
            };
            let question =
                Question { input, answer, args: &case.validator_args, feedback: &feedback };
            let mut judgement = (self.grading.cancel)
                .with_control(|control| self.run_once(case, question, control, result))?;
            let Some((input, files)) = judgement.next_pass.take() else { return Ok(judgement) };
            (next_input, feedback) = (Some(input), files);
        }
        Err(Error::Usage(format!("the validator gave no verdict within {passes} passes")))
    }

    fn run_once(
        &self,
        case: &Case,
        question: Question,
        control: &Control,
        result: &mut CaseResult,
    ) -> Result<Judgement, Error> {
        let mut job = self.job_for(case, &result.test, question.answer)?;
        job.control = Some(control.clone());
        // An interactor would take what comes late for an answer.
        job.interrupts_first = !matches!(self.judge, Judge::Interactor(_));
        let (mut output, mut errors, mut work) = (Spool::default(), Start::default(), None);
        let (report, judged) = if let Judge::Interactor(interactor) = self.judge {
            let guest = (control, job.options.policy.limits.time);
            let talked = interactor.interact(self.grading, question, guest, |input, output| {
                let finished = self.start(&job, result.test.visibility, input, output, &mut errors);
                let ended_well = wrong_ending(case, &finished.report).is_none();
                work = finished.work;
                (finished.report, ended_well)
            });
            talked.map_err(Error::doing("reach the interactor"))?
        } else {
            let mut buffer = Vec::new();
            let input = question.input.as_input(&mut job, &mut buffer)?;
            let run = |job: &Job| {
                let (mut output, mut errors) = (Spool::default(), Start::default());
                let finished =
                    self.start(job, result.test.visibility, input, &mut output, &mut errors);
                (finished.report.status, (finished, output, errors))
            };
            let (_, first) = run(&job);
            let finished;
            (finished, output, errors) =
                run_again_unbuffered(&job, &first.0.report, run).unwrap_or(first);
            work = finished.work;
            (finished.report, None)
        };
        let output = output.data()?;
        let mut judgement = match (judged, wrong_ending(case, &report)) {
            (Some(judgement), _) => judgement,
            (None, Some(outcome)) => outcome.into(),
            (None, None) => self.judge_output(case, question, output)?,
        };
        if judgement.outcome.verdict() == Verdict::Passed
            && let Some(difference) = self.wrong_file(case, work.as_ref())?
        {
            judgement.outcome = Outcome::new(Verdict::Failed, difference);
        }
        let test = &mut result.test;
        (test.wall_ms, test.cpu_ms) =
            (test.wall_ms + report.wall_ms, test.cpu_ms.max(report.cpu_ms));
        test.peak_memory_bytes = test.peak_memory_bytes.max(report.peak_memory_bytes);
        result.is_cold |= !report.warm;
        if judgement.outcome.verdict() != Verdict::Passed {
            let mut start = Start::default();
            let copied =
                output.open().and_then(|it| io::copy(&mut it.take(KEPT_BYTES as u64), &mut start));
            copied.map_err(Error::doing("read the output"))?;
            (test.output, test.denials) = (start.text(), report.denials);
            test.trace = Some(errors.text()).filter(|text| !text.is_empty());
        }
        Ok(judgement)
    }

    fn job_for(&self, case: &Case, test: &Test, answer: Data) -> Result<Job, Error> {
        let mut job = self.job.clone();
        job.args.extend(case.args.iter().map(Into::into));
        job.keep_work = !case.expected_files.is_empty();
        let limits = &mut job.options.policy.limits;
        limits.time = test.time_limit.or(limits.time);
        limits.output.get_or_insert(DEFAULT_OUTPUT + 2 * answer.len());
        for (name, content) in &case.files {
            self.files.data(content)?.copy_in(&mut job, name);
        }
        Ok(job)
    }

    fn judge_output(
        &self,
        case: &Case,
        question: Question,
        output: Data,
    ) -> Result<Judgement, Error> {
        let compare = |comparison: Comparison| {
            let expected = question.answer;
            if case.expected.is_none()
                || output.len() == expected.len()
                    && are_identical(output.open()?, expected.open()?)?
            {
                return Ok(None);
            }
            comparison.difference(output.open()?, expected.open()?)
        };
        if let Judge::Checker(checker) = self.judge {
            return checker.check(self.grading, question, output);
        }
        let outcome =
            match compare(self.comparison(case)).map_err(Error::doing("compare the output"))? {
                Some(difference) => Outcome::new(Verdict::Failed, difference),
                None => Outcome::new(Verdict::Passed, ""),
            };
        Ok(outcome.into())
    }

    /// Says how the first of the expected files differs from what the program left.
    fn wrong_file(&self, case: &Case, work: Option<&Folder>) -> Result<Option<String>, Error> {
        for (name, content) in &case.expected_files {
            let expected = self.files.data(content)?;
            let work = work.ok_or_else(|| Error::Failed("the work directory is gone".into()))?;
            let Ok(file) = work.open_file(name.as_ref()).map(BufReader::new) else {
                return Ok(Some(format!("the program did not write the file {name:?}")));
            };
            // A file with holes may be of any length, and would take as long to read.
            let file = file.take(DEFAULT_OUTPUT + 2 * expected.len());
            let difference = expected.open().and_then(|expected| {
                if file.get_ref().get_ref().metadata()?.len() > file.limit() {
                    Ok(Some("it is far too long".into()))
                } else if self.files.is_binary(content) {
                    Ok((!are_identical(file, expected)?).then(|| "it has other bytes".into()))
                } else {
                    self.comparison(case).difference(file, expected)
                }
            });
            if let Some(difference) = difference.map_err(Error::doing("compare a file"))? {
                return Ok(Some(format!("in the file {name:?}: {difference}")));
            }
        }
        Ok(None)
    }

    fn comparison(&self, case: &Case) -> Comparison {
        match self.judge {
            Judge::Compare(comparison) => case.comparison.unwrap_or(*comparison),
            _ => Comparison::default(),
        }
    }
}

/// The outcome of a program that did not exit with the code that the case expects.
fn wrong_ending(case: &Case, report: &Report) -> Option<Outcome> {
    let expected = case.exit_code.unwrap_or(0);
    match (report.status, report.exit_code) {
        (Status::Ok | Status::Exit, Some(code)) if code == expected => None,
        (Status::Ok | Status::Exit, Some(code)) if expected != 0 => {
            let message = format!("the program exited with code {code}, and not with {expected}");
            Some(Outcome::new(Verdict::Ended(Status::Exit), message))
        }
        _ => Some(report.into()),
    }
}

impl Start {
    fn text(&self) -> String {
        String::from_utf8_lossy(&self.0).into_owned()
    }
}

impl Write for Start {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.extend_from_slice(&bytes[..bytes.len().min(KEPT_BYTES - self.0.len())]);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
