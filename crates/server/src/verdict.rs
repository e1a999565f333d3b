//! Judge0's status for a job. The store keeps it too, for Judge0's statistics.

use skep_run::Status;

use crate::record::{Judge0Fields, Record};

/// A status's number is its place here, from 1.
pub const STATUSES: [&str; 14] = [
    "In Queue",
    "Processing",
    "Accepted",
    "Wrong Answer",
    "Time Limit Exceeded",
    "Compilation Error",
    "Runtime Error (SIGSEGV)",
    "Runtime Error (SIGXFSZ)",
    "Runtime Error (SIGFPE)",
    "Runtime Error (SIGABRT)",
    "Runtime Error (NZEC)",
    "Runtime Error (Other)",
    "Internal Error",
    "Exec Format Error",
];
pub const INTERNAL_ERROR: usize = 13;

pub fn status(record: &Record, fields: &Judge0Fields) -> usize {
    let Some(outcome) = &record.outcome else {
        return if record.started.is_some() { 2 } else { 1 };
    };
    let report = &outcome.report;
    // The extra time lets a program finish, so that its time is known. It is still too slow.
    let cpu_limit =
        fields.plain.get("cpu_time_limit").and_then(|text| text.as_str()?.parse::<f64>().ok());
    let is_slow = cpu_limit.is_some_and(|limit| limit > 0.0 && report.cpu_ms > limit * 1000.0);
    let is_expected = |expected: &[u8]| lines(expected).eq(lines(&outcome.streams[0]));
    match (report.status, report.signal) {
        _ if outcome.cancelled => INTERNAL_ERROR,
        (Status::Error, _) => INTERNAL_ERROR,
        (Status::TimeLimit | Status::CpuLimit, _) => 5,
        _ if is_slow => 5,
        (Status::Ok, _)
            if fields.expected_output.as_ref().is_none_or(|expected| is_expected(expected)) =>
        {
            3
        }
        (Status::Ok, _) => 4,
        (Status::CompileError | Status::Rejected, _) => 6,
        (Status::Signal, Some(11)) => 7,
        (Status::OutputLimit, _) => 8,
        (Status::Signal, Some(8)) => 9,
        (Status::Signal, Some(6)) => 10,
        (Status::Exit, _) | (Status::MemoryLimit, None) => 11,
        (Status::Signal | Status::MemoryLimit | Status::RuleViolation, _) => 12,
    }
}

/// Space at the end of a line, or of the whole, does not count.
fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.trim_ascii_end().split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii_end)
}
