//! One line of a batch: a program to run, or to grade by cases or by JUnit.

use std::sync::Once;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use skep_run::request::{Kind, Ran, content};
use skep_run::{Error, Options, Report, Request, Runner, Status};

use super::{Batch, MAX_LINE_BYTES};
use crate::{Cancel, DEFAULT_TIME, Graded, Settings, Verdict, request};

/// What a program may print, unless the options have a limit. All of it goes into the result.
const DEFAULT_OUTPUT: u64 = 1 << 20;

/// Whether the templates for each kind of job have been waited for.
pub struct Warmth {
    runs: Once,
    cases: Once,
    junit: Once,
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum Outcome {
    Ran(Box<Run>),
    Graded(Box<Graded>),
    Invalid { status: Status, message: String },
}

#[derive(Serialize)]
pub struct Run {
    status: Status,
    stdout: String,
    stderr: String,
    report: Report,
    #[serde(skip_serializing_if = "Option::is_none")]
    files: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    timeline: Option<Value>,
}

/// The job's id, which is echoed, and what came of it.
pub fn run(batch: &Batch, warmth: &Warmth, line: u64, text: Option<&[u8]>) -> (Value, Outcome) {
    #[derive(Deserialize)]
    struct Named {
        id: Value,
    }
    let id = text.and_then(|text| serde_json::from_slice::<Named>(text).ok());
    let too_long = || Error::Usage(format!("a line is limited to {} MiB", MAX_LINE_BYTES >> 20));
    let request =
        text.ok_or_else(too_long).and_then(|text| read(text, &batch.skep, &batch.options));
    let outcome = request.and_then(|(request, options)| perform(batch, warmth, &request, options));
    let invalid = |error| Outcome::Invalid {
        status: Status::Error,
        message: format!("line {line}: {error}"),
    };
    (id.map(|named| named.id).unwrap_or_default(), outcome.unwrap_or_else(invalid))
}

impl Default for Warmth {
    fn default() -> Self {
        Self { runs: Once::new(), cases: Once::new(), junit: Once::new() }
    }
}

impl Outcome {
    pub fn is_error(&self) -> bool {
        match self {
            Self::Ran(run) => run.status == Status::Error,
            Self::Invalid { .. } => true,
            Self::Graded(graded) => graded.status == Verdict::Ended(Status::Error),
        }
    }
}

/// The request on a line, and the batch's options as that changes them.
pub fn read(text: &[u8], runner: &Runner, options: &Options) -> Result<(Request, Options), Error> {
    if !text.starts_with(b"{") {
        return Err(Error::Usage("expected a job: a JSON object on one line, in UTF-8".into()));
    }
    let request = Request::from_json(text, runner.languages()).map_err(|invalid| {
        let problem = invalid.message.replace(" at line 1 column", " at column");
        let has_lone_return = invalid.is_malformed && text.contains(&b'\r');
        Error::Usage(
            problem + if has_lone_return { "; end lines with LF or CRLF, not CR" } else { "" },
        )
    })?;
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
    warmth: &Warmth,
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
        let settings = Settings { options, ..Settings::default() };
        let (grader, submission) = request::prepare(runner, request, batch.comparison, settings)?;
        match request.kind {
            Kind::Cases(_) => warm(&warmth.cases, &|| batch.options.clone()),
            _ => warmth.junit.call_once(|| grader.warm()),
        }
        return Ok(Outcome::Graded(grader.grade(submission, &Cancel::default()).into()));
    }
    warm(&warmth.runs, &|| with_assertions(batch.options.clone()));
    let Ran { report, streams, files, timeline, .. } =
        request.run(runner, with_assertions(options), None, &|_, _| {});
    let [stdout, stderr] = streams.map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    let files = files.iter().map(|(path, bytes)| (path, content(bytes)));
    let files = (!request.collect.is_empty()).then(|| files.collect());
    Ok(Outcome::Ran(Run { status: report.status, stdout, stderr, report, files, timeline }.into()))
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
