//! The highest limits of a job on this machine.

use skep_run::policy::Limits;
use skep_run::request::Wanted;
use skep_run::{Error, Status};

use crate::limits;

/// The operator's limits, with the server's own where those leave a job unbounded.
pub fn of(policy: Limits) -> Limits {
    let time = policy.time.unwrap_or(limits::TIME.max(policy.cpu.unwrap_or_default()));
    Limits {
        time: Some(time),
        cpu: policy.cpu.or(Some(time)),
        memory: Some(policy.memory()),
        disk: Some(policy.disk()),
        output: Some(policy.output.unwrap_or(limits::OUTPUT).min(limits::MOST_OUTPUT)),
        threads: Some(policy.threads()),
        ..policy
    }
}

/// A job that ends at a lower limit than it asked for might have passed, so it gets no verdict.
/// `/run_code` may ask for more than the ceiling, and a worker's may be lower than its server's.
pub fn check_ending(
    status: Status,
    compiler_timed_out: bool,
    wanted: &Wanted,
    ceiling: &Limits,
) -> Result<(), Error> {
    let lowered = match status {
        Status::TimeLimit if wanted.time > ceiling.time => "time",
        Status::CpuLimit if wanted.cpu > ceiling.cpu => "CPU time",
        Status::CpuLimit if wanted.cpu.is_none() && wanted.time > ceiling.time => "time",
        Status::MemoryLimit if wanted.memory > ceiling.memory => "memory",
        Status::OutputLimit if wanted.output > ceiling.output => "output",
        Status::OutputLimit if wanted.disk > ceiling.disk => "disk",
        _ if compiler_timed_out && wanted.compile_time > Some(ceiling.compile_time()) => {
            "time for compiling"
        }
        _ => return Ok(()),
    };
    Err(Error::Usage(format!(
        "the job asked for more {lowered} than this machine allows, and used all that it does"
    )))
}
