//! Grades a request by JUnit tests or by cases, as `skep test` does.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::json;
use skep_grade::request::prepare;
use skep_grade::{Cancel, Comparison, Graded, Grader, Settings, Submission, Verdict};
use skep_run::policy::Limits;
use skep_run::request::{Kind, Ran};
use skep_run::{
    Blame, Compilation, Error, Files, Options, Report, Request, Runner, Status, collect,
};

use super::ceiling;
use crate::outcome::Outcome;
use crate::sync::lock;

/// The grader ends its tests at their total time. If it is still at work after this, it is stopped.
const GRACE: Duration = Duration::from_secs(5);

pub fn grade(
    runner: &Runner,
    request: &Request,
    options: Options,
    ceiling: &Limits,
    cancel: &Cancel,
) -> Result<Outcome, Error> {
    // In the language `junit` the tests are the guest's program, and its limits are for them all.
    let is_program = request.kind == Kind::Run;
    let time =
        if is_program { options.policy.limits.time } else { ceiling.time }.unwrap_or_default();
    // The grader's total takes in compiling, which is not the guest's time.
    let total_time = time + options.policy.limits.compile_time();
    let is_guests_fault =
        |blame| is_program && blame == Blame::Caller && junit_works(runner, &options);

    let settings = Settings { options: options.clone(), total_time, ..Settings::default() };
    let (mut grader, submission) = prepare(runner, request, Comparison::default(), settings)
        .map_err(|error| match is_guests_fault(error.blame()) {
            true => Error::Rejected(error.problem()).advised(error.remedy()),
            false => error,
        })?;
    let collected = Arc::new(Mutex::new(Ok(Files::new())));
    if !request.collect.is_empty() {
        let (collected, wanted) = (collected.clone(), request.collect.clone());
        grader.inspect_work(move |work| {
            let mut collected = lock(&collected);
            if let Ok(files) = &mut *collected
                && let Err(error) = collect::files(work, &wanted, files)
            {
                *collected = Err(error);
            }
        });
    }
    let late = cancel.clone();
    let alarm = tokio::spawn(async move {
        tokio::time::sleep(total_time + GRACE).await;
        late.cancel();
    });
    let mut graded = grader.grade(submission, cancel);
    alarm.abort();
    // A program that is only tests has no submission for a note to be about.
    if is_program && request.files.len() == 1 {
        graded.notes.clear();
    }
    for test in &graded.tests {
        if let Verdict::Ended(status) = test.status {
            ceiling::check_ending(status, false, &request.limits, ceiling)?;
        }
    }

    let mut report = measure(&graded);
    let cause = || Vec::from_iter(graded.diagnosis.clone().or(graded.message.clone())).concat();
    let is_late = report.wall_ms / 1000.0 > time.as_secs_f64();
    if cancel.is_cancelled() && !is_late {
        report.fail_with(Error::Failed("grading took too long, and not in the tests".into()));
    } else if graded.is_error() && !cancel.is_cancelled() {
        report.fail_with(match graded.blame.unwrap_or(Blame::Skep) {
            blame if is_guests_fault(blame) => Error::Compile(cause()),
            Blame::Caller => Error::Usage(cause()),
            Blame::Guest | Blame::Skep => Error::Failed(cause()),
        });
    } else if is_late && (is_program || cancel.is_cancelled()) {
        report.fail(Status::TimeLimit, "the tests ran out of time".into());
    } else if let Some((status, message)) = ending(&graded) {
        report.fail(status, message.unwrap_or_default());
    } else {
        report.exit_code = Some((!graded.passed()).into());
    }
    report.remedy = graded.remedy.filter(|_| report.message.is_some());
    let messages = report.message.clone().filter(|_| report.status == Status::CompileError);
    let mut ran = Ran {
        compilation: Some(Compilation {
            messages: messages.unwrap_or_default(),
            ..Default::default()
        }),
        streams: [listing(&graded).into_bytes(), Vec::new()],
        ..report.into()
    };
    ran.attach(std::mem::replace(&mut *lock(&collected), Ok(Files::new())));
    let mut outcome = Outcome::from(ran);
    outcome.details.insert("tests".into(), json!(graded));
    Ok(outcome)
}

/// A report of what the tests used and were refused, together.
fn measure(graded: &Graded) -> Report {
    let mut report = Report::new(if graded.passed() { Status::Ok } else { Status::Exit });
    report.wall_ms = graded.tests.iter().fold(0.0, |sum, test| sum + test.wall_ms);
    (report.cpu_ms, report.peak_memory_bytes) = (graded.cpu_ms, graded.peak_memory_bytes);
    report.warm = graded.warm;
    for denial in graded.tests.iter().flat_map(|test| &test.denials) {
        if !report.denials.contains(denial) {
            report.denials.push(denial.clone());
        }
    }
    report
}

/// Whether a sound test passes here. If so, tests that cannot be used are themselves at fault.
fn junit_works(runner: &Runner, options: &Options) -> bool {
    static HAS_WORKED: AtomicBool = AtomicBool::new(false);
    let try_it = || {
        let test = "class ATest { @org.junit.jupiter.api.Test void a() {} }";
        let settings = Settings { options: options.clone(), ..Settings::default() };
        let grader = Grader::junit(runner, vec![("ATest.java".into(), test.into())], settings);
        grader
            .is_ok_and(|it| it.grade(Submission::new("", Vec::new()), &Cancel::default()).passed())
    };
    let works = HAS_WORKED.load(Ordering::Relaxed) || try_it();
    HAS_WORKED.store(works, Ordering::Relaxed);
    works
}

/// What kept the submission from being tested, or ended every one of its tests.
fn ending(graded: &Graded) -> Option<(Status, Option<String>)> {
    let first = graded
        .tests
        .first()
        .filter(|first| graded.tests.iter().all(|test| test.status == first.status));
    let endings = [(graded.status, &graded.message)]
        .into_iter()
        .chain(first.map(|test| (test.status, &test.message)));
    endings.into_iter().find_map(|(verdict, message)| match verdict {
        Verdict::Ended(status) if status != Status::Exit => Some((status, message.clone())),
        _ => None,
    })
}

/// For the clients that read only standard output.
fn listing(graded: &Graded) -> String {
    let mut text = String::new();
    for test in &graded.tests {
        text += &format!("{} {}\n", test.status, test.name);
        let details = test.message.iter().chain([&test.output]).flat_map(|text| text.lines());
        text.extend(details.map(|line| format!("    {line}\n")));
    }
    let (passed, failed) =
        (graded.count(|verdict| verdict == Verdict::Passed), graded.count(Verdict::is_failure));
    text + &format!("{passed} passed, {failed} failed\n")
}
