//! Grading by input and output. What is expected stays with the supervisor.

mod compare;
mod folder;
mod java;
mod validator;

use std::collections::HashSet;
use std::io::Write;
use std::path::PathBuf;

use super::files::has_extension;
use super::{DEFAULT_OUTPUT, Files, Graded, Test, Verdict, Visibility, parallel};
use crate::course::{Course, Grading};
use crate::results::Outcome;
pub use compare::Comparison;
use skep_run::{Error, Input, Io, Job, Status};
pub use validator::Validator;

/// How much of a failed case's standard error is kept.
const KEPT_BYTES: usize = 4 << 10;

#[derive(Clone, Debug)]
pub struct Case {
    /// Those beneath `secret/` are hidden, as on Kattis, unless the manifest says otherwise.
    pub name: String,
    pub input: Content,
    pub args: Vec<String>,
    /// Only a validator can do without.
    pub expected: Option<Content>,
}

#[derive(Clone, Debug)]
pub enum Content {
    /// Read when the case is run.
    File(PathBuf),
    Bytes(Vec<u8>),
}

/// What decides a case whose program ended well.
#[derive(Clone, Debug)]
pub enum Judge<V = Validator> {
    Compare(Comparison),
    /// It reads the output on its standard input.
    Checker(V),
    /// It talks with the program, which does not get the case's input.
    Interactor(V),
}

pub(super) struct Suite {
    /// Those selected, each with its result before it is run.
    cases: Vec<(Case, Test)>,
    /// The name of each case that is in files, selected or not, and each end of that path.
    stems: HashSet<String>,
    judge: Judge<validator::Ready>,
    main_class: Option<String>,
}

impl Content {
    /// Unless bytes are to be exact, a text file reads the same however an editor saved it.
    fn read(&self, is_exact: bool) -> Result<Vec<u8>, Error> {
        let (path, bytes) = match self {
            Self::File(path) => (path, std::fs::read(path).map_err(Error::reading(path))?),
            Self::Bytes(bytes) => return Ok(bytes.clone()),
        };
        if is_exact {
            return Ok(bytes);
        } else if let [0xff, 0xfe, _, 0, ..] | [0xfe, 0xff, 0, ..] = bytes[..] {
            return Err(Error::Usage(format!("{path:?} is UTF-16; save it as UTF-8")));
        }
        let is_marked = bytes.starts_with("\u{feff}".as_bytes()) || bytes.contains(&b'\r');
        match is_marked.then(|| str::from_utf8(&bytes)) {
            Some(Ok(text)) if !text.contains('\0') => Ok(plain_lines(text).into()),
            _ => Ok(bytes),
        }
    }
}

impl Suite {
    pub fn new(
        course: &Course,
        cases: Vec<Case>,
        judge: Judge,
        main_class: Option<String>,
    ) -> Result<Self, Error> {
        if let (Judge::Compare(_), Some(case)) =
            (&judge, cases.iter().find(|case| case.expected.is_none()))
        {
            return Err(Error::Usage(format!(
                "the case {:?} has no expected output (.out or .ans)",
                case.name
            )));
        }
        let mut stems = HashSet::new();
        for case in &cases {
            if [&case.input]
                .into_iter()
                .chain(&case.expected)
                .any(|it| matches!(it, Content::File(_)))
            {
                let starts = case.name.match_indices('/').map(|(at, _)| at + 1).chain([0]);
                stems.extend(starts.map(|at| case.name[at..].to_owned()));
            }
        }
        let with_test = |case: Case| {
            let folder = case.name.rsplit_once('/').map_or("", |(folder, _)| folder);
            let mut test = Test::new(case.name.clone(), folder.into());
            if folder.split('/').any(|step| step.eq_ignore_ascii_case("secret")) {
                test.visibility = Visibility::Hidden;
            }
            (case, test)
        };
        let mut cases: Vec<_> = cases.into_iter().map(with_test).collect();
        course.scheme.check(cases.iter().map(|(_, test)| test))?;
        cases.retain_mut(|(_, test)| course.scheme.apply(test));
        if cases.is_empty() {
            return Err(Error::Usage("found no cases (NAME.in), or none that is selected".into()));
        }
        let judge = match judge {
            Judge::Compare(comparison) => Judge::Compare(comparison),
            Judge::Checker(validator) => Judge::Checker(validator.prepare(course)?),
            Judge::Interactor(validator) => Judge::Interactor(validator.prepare(course)?),
        };
        Ok(Self { cases, stems, judge, main_class })
    }

    pub fn cells(&self) -> usize {
        self.cases.len()
    }

    pub fn grade(&self, grading: &Grading, files: Result<Files, Error>, graded: &mut Graded) {
        let job = files.and_then(|files| self.prepare(grading, files, graded));
        let results = parallel::map(&self.cases, grading.jobs, |(case, test)| {
            let mut test = test.clone();
            let ran = job
                .as_ref()
                .map_err(Error::clone)
                .and_then(|job| self.run(grading, job, case, &mut test));
            let (outcome, is_cold) = ran.unwrap_or_else(|error| {
                let mut outcome = Outcome::from(error);
                outcome.message = outcome.message.lines().take(20).collect::<Vec<_>>().join("\n");
                (outcome, false)
            });
            test.settle(outcome);
            (test, is_cold)
        });
        graded.warm &= !results.iter().any(|(_, is_cold)| *is_cold);
        graded.tests = results.into_iter().map(|(test, _)| test).collect();
        job.err().into_iter().for_each(|error| graded.fail(error));
    }

    /// The job that each case fills in.
    fn prepare(
        &self,
        grading: &Grading,
        mut files: Files,
        graded: &mut Graded,
    ) -> Result<Job, Error> {
        // The cases may lie in the very folder that is graded.
        files.retain(|(name, _)| {
            !["in", "out", "ans", "args"].iter().any(|kind| has_extension(name, kind))
                || name.rsplit_once('.').is_none_or(|(stem, _)| !self.stems.contains(stem))
        });
        java::job(grading, files, self.main_class.as_deref(), graded)
    }

    /// The verdict, the message, and whether the cell was cold.
    fn run(
        &self,
        grading: &Grading,
        job: &Job,
        case: &Case,
        test: &mut Test,
    ) -> Result<(Outcome, bool), Error> {
        if let Some((status, message)) = grading.interruption() {
            return Ok((Outcome::new(Verdict::Ended(status), message), false));
        }
        let is_exact = matches!(self.judge, Judge::Compare(Comparison::Exact));
        let input = case.input.read(is_exact)?;
        let expected = case.expected.as_ref().map_or(Ok(Vec::new()), |own| own.read(is_exact))?;
        let mut job = Job { args: case.args.iter().map(Into::into).collect(), ..job.clone() };
        job.options.policy.limits.output.get_or_insert(DEFAULT_OUTPUT + 2 * expected.len() as u64);
        let (mut output, mut errors) = (Vec::new(), Vec::new());
        let (report, judged) = grading.cancel.with_control(|control| {
            let job = Job { control: Some(control.clone()), ..job };
            let mut play = |input: Input, output: &mut dyn Write| {
                let io =
                    Io { input, output, errors: &mut errors, merge: false, default_limit: None };
                grading.course.skep.run(&job, io).report
            };
            let report = match &self.judge {
                Judge::Interactor(interactor) => {
                    let talked = interactor.interact(grading, [input, expected], control, play);
                    return talked.map_err(Error::doing("reach the interactor"));
                }
                _ => play(Input::Bytes(&input), &mut output),
            };
            let judged = match &self.judge {
                Judge::Checker(checker) if report.status == Status::Ok => {
                    Some(checker.check(grading, [input, expected], &output))
                }
                Judge::Compare(comparison) if report.status == Status::Ok => {
                    let difference = comparison.check(&output, &expected).err();
                    let verdict =
                        if difference.is_some() { Verdict::Failed } else { Verdict::Passed };
                    Some((verdict, difference.unwrap_or_default()).into())
                }
                _ => None,
            };
            Ok((report, judged))
        })?;
        let validator::Judgement { outcome, diagnosis } = judged
            .unwrap_or_else(|| validator::Judgement { outcome: (&report).into(), diagnosis: None });
        test.diagnosis = diagnosis;
        test.wall_ms = report.wall_ms;
        (test.cpu_ms, test.peak_memory_bytes) = (report.cpu_ms, report.peak_memory_bytes);
        if outcome.verdict() != Verdict::Passed {
            let start = |bytes: &[u8]| {
                String::from_utf8_lossy(&bytes[..bytes.len().min(KEPT_BYTES)]).into_owned()
            };
            (test.output, test.trace) =
                (start(&output), (!errors.is_empty()).then(|| start(&errors)));
            test.denials = report.denials;
        }
        Ok((outcome, !report.warm))
    }
}

/// Without a byte order mark, and with a line feed at the end of each line.
fn plain_lines(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n")
}
