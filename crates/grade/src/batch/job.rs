//! One line of a batch: a program to run, or to grade by cases or by JUnit.

use std::sync::Once;

use serde::Serialize;
use serde_json::Value;
use skep_run::request::{Kind, Ran, content};
use skep_run::{Blame, Error, Options, Report, Request, Runner, Status};

use super::lines::MAX_LINE_BYTES;
use crate::cancel::Cancel;
use crate::cases::Comparison;
use crate::grader::retry;
use crate::request;
use crate::results::Graded;
use crate::settings::{DEFAULT_TIME, Settings};

/// What a program may print, unless the options have a limit. All of it goes into the result.
const DEFAULT_OUTPUT: u64 = 1 << 20;

pub struct Batch {
    pub skep: Runner,
    /// For every job. One may lower its limits, and change nothing else.
    pub options: Options,
    pub comparison: Comparison,
    /// Whether a job's cases end at its first failure.
    pub fail_fast: bool,
    /// How many run at once.
    pub jobs: usize,
}

/// Whether the templates for each kind of job have been waited for.
pub struct TemplateWaits {
    runs: Once,
    cases: Once,
    junit: Once,
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum Outcome {
    Ran(Box<Run>),
    Graded(Box<Graded>),
    Invalid { status: Status, blame: Blame, message: String },
}

#[derive(Serialize)]
pub struct Run {
    status: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    blame: Option<Blame>,
    /// The cause of an `error`.
    #[serde(skip_serializing_if = "Option::is_none")]
    message: Option<String>,
    stdout: String,
    stderr: String,
    report: Report,
    #[serde(skip_serializing_if = "Option::is_none")]
    files: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    timeline: Option<Value>,
}

/// What came of the job on a line, which is `None` if it is too long.
pub fn run(batch: &Batch, waits: &TemplateWaits, line: u64, text: Option<&[u8]>) -> Outcome {
    let too_long = || Error::Usage(format!("a line is limited to {} MiB", MAX_LINE_BYTES >> 20));
    let request =
        text.ok_or_else(too_long).and_then(|text| read(text, &batch.skep, &batch.options));
    let outcome = request.and_then(|(request, options)| perform(batch, waits, &request, options));
    let invalid = |error: Error| Outcome::Invalid {
        status: Status::Error,
        // A program's own faults are in its result, so this is about the rest of the job.
        blame: if error.blame() == Blame::Skep { Blame::Skep } else { Blame::Caller },
        message: format!("line {line}: {error}"),
    };
    outcome.unwrap_or_else(invalid)
}

impl Default for TemplateWaits {
    fn default() -> Self {
        Self { runs: Once::new(), cases: Once::new(), junit: Once::new() }
    }
}

impl Outcome {
    pub fn is_error(&self) -> bool {
        match self {
            Self::Ran(run) => run.status == Status::Error,
            Self::Invalid { .. } => true,
            Self::Graded(graded) => graded.is_error(),
        }
    }
}

/// The request on a line, and the batch's options as that changes them.
pub fn read(text: &[u8], runner: &Runner, options: &Options) -> Result<(Request, Options), Error> {
    if !text.starts_with(b"{") || str::from_utf8(text).is_err() {
        return Err(Error::Usage("expected a job: a JSON object on one line, in UTF-8".into()));
    }
    let request = Request::from_json(text, runner.languages()).map_err(|invalid| {
        let problem = invalid.message.replace(" at line 1 column", " at column");
        let has_lone_return = invalid.is_malformed && text.contains(&b'\r');
        Error::Usage(
            problem + if has_lone_return { "; end lines with LF or CRLF, not CR" } else { "" },
        )
    })?;
    if request.id.as_ref().is_some_and(|id| id.contains('\r')) {
        return Err(Error::Usage("`id` has a CR, which would break the line of its result".into()));
    }
    let mut ceiling = options.policy.limits;
    ceiling.time.get_or_insert(DEFAULT_TIME);
    ceiling.output.get_or_insert(DEFAULT_OUTPUT);
    let options = match request::is_graded(&request) {
        // A grader has defaults of its own.
        true => options.clone(),
        false => for_plain_runs(options),
    };
    let options =
        request.limits.check(&ceiling).and_then(|()| request.options(&options, runner.languages()));
    let options = options.map_err(|invalid| Error::Usage(invalid.message))?;
    Ok((request, options))
}

fn for_plain_runs(options: &Options) -> Options {
    let mut options = options.clone();
    options.policy.limits.time.get_or_insert(DEFAULT_TIME);
    options.policy.limits.output.get_or_insert(DEFAULT_OUTPUT);
    options
}

/// Evaluation sets test by `assert`. A `-da` of the batch's or of the job's comes later, and wins.
fn with_assertions(mut options: Options) -> Options {
    options.java.jvm_options.insert(0, "-ea".into());
    options
}

fn perform(
    batch: &Batch,
    waits: &TemplateWaits,
    request: &Request,
    options: Options,
) -> Result<Outcome, Error> {
    let runner = &batch.skep;
    let is_java = runner.languages().named(&request.language).is_ok_and(|it| it.is_java());
    // If there can be no templates, each job starts cold or says what is wrong.
    let warm = |once: &Once, options: &dyn Fn() -> Options| {
        if is_java && !batch.options.cold {
            once.call_once(|| drop(runner.warm(&options())));
        }
    };
    if request::is_graded(request) {
        let settings = Settings {
            options,
            fail_fast: batch.fail_fast && matches!(request.kind, Kind::Cases(_)),
            ..Settings::default()
        };
        let (grader, submission) = request::prepare(runner, request, batch.comparison, settings)?;
        match request.kind {
            Kind::Cases(_) => warm(&waits.cases, &|| batch.options.clone()),
            _ => waits.junit.call_once(|| grader.warm()),
        }
        return Ok(Outcome::Graded(grader.grade(submission, &Cancel::default()).into()));
    }
    warm(&waits.runs, &|| with_assertions(batch.options.clone()));
    let Ran { report, streams, files, timeline, .. } = retry(
        || request.run(runner, with_assertions(options.clone()), None, &|_, _| {}),
        |ran| ran.report.blame() == Blame::Skep,
    );
    let [stdout, stderr] = streams.map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    let files = files.iter().map(|(path, bytes)| (path, content(bytes)));
    let files = (!request.collect.is_empty()).then(|| files.collect());
    let blame = Some(report.blame()).filter(|&blame| blame != Blame::Guest);
    let (status, message) = (report.status, blame.and(report.message.clone()));
    Ok(Outcome::Ran(Run { status, blame, message, stdout, stderr, report, files, timeline }.into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_is_not_json_lines_is_told_so() {
        let error = |line: &str| {
            read(line.as_bytes(), &Runner::with_binary("skep".into()), &Options::default())
                .err()
                .unwrap()
                .to_string()
        };
        assert!(error("[").starts_with("expected a job: a JSON object on one line"));
        assert!(error("{}\r{}").ends_with("end lines with LF or CRLF, not CR"));
    }
}
