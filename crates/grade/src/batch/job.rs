//! One line of a batch: a program to run, or to grade by cases or by JUnit.

use std::collections::BTreeMap;
use std::sync::Once;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use skep_policy::Limits;
use skep_text::units;

use super::{Batch, MAX_LINE_BYTES};
use crate::{Cancel, Case, Content, Files, Graded, Grader, Judge, Settings, Submission, Verdict};
use skep_run::{Error, Input, Io, Job, Options, Report, Source, Status, Target};

/// What a program may print, unless the options have a limit. All of it goes into the result.
const DEFAULT_OUTPUT: u64 = 1 << 20;

/// Whether the templates have been waited for: those for running, and those for JUnit.
pub struct Warmth([Once; 2]);

#[derive(Serialize)]
#[serde(untagged)]
pub enum Outcome {
    Ran { status: Status, stdout: String, stderr: String, report: Box<Report> },
    Graded(Box<Graded>),
    Invalid { status: Status, message: String },
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Request {
    #[serde(default, rename = "id")]
    _id: serde::de::IgnoredAny,
    source: Option<String>,
    files: Option<BTreeMap<String, String>>,
    main: Option<String>,
    stdin: Option<String>,
    args: Option<Vec<String>>,
    expected: Option<String>,
    cases: Option<Vec<Example>>,
    tests: Option<BTreeMap<String, String>>,
    limits: Option<Lowered>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Example {
    name: Option<String>,
    stdin: Option<String>,
    args: Option<Vec<String>>,
    expected: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Lowered {
    time: Option<String>,
    cpu: Option<String>,
    memory: Option<String>,
    output: Option<String>,
}

/// The job's id, which is echoed, and what came of it.
pub fn run(batch: &Batch, warmth: &Warmth, line: u64, text: Option<&[u8]>) -> (Value, Outcome) {
    #[derive(Deserialize)]
    struct Named {
        id: Value,
    }
    let id = text.and_then(|text| serde_json::from_slice::<Named>(text).ok());
    let too_long = || Error::Usage(format!("a line is limited to {} MiB", MAX_LINE_BYTES >> 20));
    let request = text.ok_or_else(too_long).and_then(|text| Request::read(text, &batch.options));
    let outcome = request.and_then(|(request, options)| request.run(batch, warmth, options));
    let invalid = |error| Outcome::Invalid {
        status: Status::Error,
        message: format!("line {line}: {error}"),
    };
    (id.map(|named| named.id).unwrap_or_default(), outcome.unwrap_or_else(invalid))
}

impl Default for Warmth {
    fn default() -> Self {
        Self([Once::new(), Once::new()])
    }
}

impl Outcome {
    pub fn is_error(&self) -> bool {
        match self {
            Self::Ran { status, .. } | Self::Invalid { status, .. } => *status == Status::Error,
            Self::Graded(graded) => graded.status == Verdict::Ended(Status::Error),
        }
    }
}

impl Request {
    /// The job, and `options` with its limits.
    pub fn read(text: &[u8], options: &Options) -> Result<(Self, Options), Error> {
        if !text.starts_with(b"{") {
            return Err(Error::Usage("expected a job: a JSON object on one line, in UTF-8".into()));
        }
        let mut request: Self = serde_json::from_slice(text).map_err(|error| {
            let problem = error.to_string().replace(" at line 1 column", " at column");
            let hint =
                if text.contains(&b'\r') { "; end lines with LF or CRLF, not CR" } else { "" };
            Error::Usage(problem + hint)
        })?;
        request.check()?;
        let mut options = options.clone();
        let lowered = request.limits.take();
        lowered.map_or(Ok(()), |lowered| lowered.apply(&mut options.policy.limits))?;
        Ok((request, options))
    }

    fn check(&self) -> Result<(), Error> {
        let usage = |problem: &str| Err(Error::Usage(problem.into()));
        let ways = [self.expected.is_some(), self.cases.is_some(), self.tests.is_some()];
        if ways.iter().filter(|&&is_given| is_given).count() > 1 {
            return usage("a job has only one of `expected`, `cases` and `tests`");
        } else if (ways[1] || ways[2]) && (self.stdin.is_some() || self.args.is_some()) {
            return usage("`stdin` and `args` do not go with `cases` or `tests`");
        } else if self.source.is_none() && self.files.is_none() && self.tests.is_none() {
            return usage("a job needs `source` or `files`");
        }
        Ok(())
    }

    fn run(mut self, batch: &Batch, warmth: &Warmth, options: Options) -> Result<Outcome, Error> {
        let mut files = as_files(self.files.take().unwrap_or_default());
        files.extend(self.source.take().map(|text| (crate::file_name_for(&text), text.into())));
        if let Some(expected) = self.expected.take() {
            self.cases = Some(vec![Example {
                name: None,
                stdin: self.stdin.take(),
                args: self.args.take(),
                expected,
            }]);
        }
        if self.tests.is_none() && !options.cold {
            // If there can be no templates, each job starts cold or says what is wrong.
            warmth.0[0].call_once(|| drop(batch.skep.warm(&batch.options)));
        }
        let settings =
            |options| Settings { options, main_class: self.main.clone(), ..Settings::default() };
        let grader = match (self.tests.take(), self.cases.take()) {
            (Some(tests), _) => Grader::junit(&batch.skep, as_files(tests), settings(options))
                .inspect(|grader| warmth.0[1].call_once(|| grader.warm()))?,
            (_, Some(cases)) => {
                let cases =
                    (1..).zip(cases).map(|(number, example)| example.into_case(number)).collect();
                Grader::cases(
                    &batch.skep,
                    cases,
                    Judge::Compare(batch.comparison),
                    settings(options),
                )?
            }
            (None, None) => return self.run_alone(batch, options, files),
        };
        Ok(Outcome::Graded(grader.grade(Submission::new("", files), &Cancel::default()).into()))
    }

    fn run_alone(
        self,
        batch: &Batch,
        mut options: Options,
        files: Files,
    ) -> Result<Outcome, Error> {
        options.policy.limits.time.get_or_insert(crate::DEFAULT_TIME);
        options.policy.limits.output.get_or_insert(DEFAULT_OUTPUT);
        let (sources, others): (Files, Files) =
            files.into_iter().partition(|(name, _)| name.ends_with(".java"));
        let sources = sources.into_iter().map(|(name, bytes)| Source::decode(name, bytes));
        let job = Job {
            args: self.args.into_iter().flatten().map(Into::into).collect(),
            options,
            main_class: self.main,
            files: others.into_iter().map(|(name, bytes)| (name.into(), bytes)).collect(),
            ..Job::new(Target::Sources(sources.collect::<Result<_, _>>()?))
        };
        let (stdin, mut output, mut errors) =
            (self.stdin.unwrap_or_default(), Vec::new(), Vec::new());
        let io = Io { input: Input::Bytes(stdin.as_bytes()), ..Io::new(&mut output, &mut errors) };
        let mut report = Box::new(batch.skep.run(&job, io).report);
        report.blame_missing_main_on_guest();
        let [stdout, stderr] =
            [output, errors].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Ok(Outcome::Ran { status: report.status, stdout, stderr, report })
    }
}

impl Example {
    fn into_case(self, number: usize) -> Case {
        Case {
            name: self.name.unwrap_or(number.to_string()),
            input: Content::Bytes(self.stdin.unwrap_or_default().into()),
            args: self.args.unwrap_or_default(),
            expected: Some(Content::Bytes(self.expected.into())),
        }
    }
}

impl Lowered {
    fn apply(self, limits: &mut Limits) -> Result<(), Error> {
        fn lower<T: Copy + PartialOrd>(
            (name, asked): (&str, Option<String>),
            parse: fn(&str) -> Result<T, units::UnitError>,
            limit: &mut Option<T>,
            default: T,
        ) -> Result<(), Error> {
            let Some(asked) = asked else { return Ok(()) };
            let amount =
                parse(&asked).map_err(|error| Error::Usage(format!("`{name}`: {error}")))?;
            if amount > limit.unwrap_or(default) {
                return Err(Error::Usage(format!(
                    "a job can only lower `{name}`; raise it with --{name}"
                )));
            }
            *limit = Some(amount);
            Ok(())
        }
        lower(("time", self.time), units::duration, &mut limits.time, crate::DEFAULT_TIME)?;
        lower(
            ("cpu", self.cpu),
            units::duration,
            &mut limits.cpu,
            limits.time.unwrap_or(crate::DEFAULT_TIME),
        )?;
        lower(("memory", self.memory), units::size, &mut limits.memory, Limits::DEFAULT_MEMORY)?;
        lower(("output", self.output), units::size, &mut limits.output, DEFAULT_OUTPUT)
    }
}

fn as_files(texts: BTreeMap<String, String>) -> Files {
    texts.into_iter().map(|(name, text)| (name, text.into())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_is_not_json_lines_is_told_so() {
        let error = |line: &str| {
            Request::read(line.as_bytes(), &Options::default()).err().unwrap().to_string()
        };
        assert!(error("[").starts_with("expected a job: a JSON object on one line"));
        assert!(error("{}\r{}").ends_with("end lines with LF or CRLF, not CR"));
    }
}
