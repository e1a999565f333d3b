//! Judge0's numeric limits: its defaults and maxima, under the operator's ceiling.

use std::time::Duration;

use crate::execute::Executor;

pub const BATCH: usize = 20;
pub const DEFAULT_MEMORY: u64 = 128_000 << 10;

pub struct Bound {
    pub name: &'static str,
    pub least: f64,
    pub default: f64,
    pub most: f64,
    pub is_whole: bool,
}

/// Where the policy sets a limit, that is the maximum, whether above Judge0's own or below.
pub fn all(executor: &Executor) -> [Bound; 8] {
    let policy = executor.policy_limits;
    let seconds = |limit: Option<Duration>| limit.map(|limit| limit.as_secs_f64());
    let kibibytes = |limit: Option<u64>| limit.map(|bytes| (bytes >> 10) as f64);
    let file_size = kibibytes(policy.output.and(executor.ceiling().output));
    [
        ("cpu_time_limit", 0.0, 5.0, seconds(policy.cpu).unwrap_or(15.0), false),
        ("cpu_extra_time", 0.0, 1.0, 5.0, false),
        ("wall_time_limit", 1.0, 10.0, seconds(policy.time).unwrap_or(20.0), false),
        (
            "memory_limit",
            2048.0,
            (DEFAULT_MEMORY >> 10) as f64,
            kibibytes(policy.memory).unwrap_or(512_000.0),
            true,
        ),
        ("stack_limit", 0.0, 64_000.0, 128_000.0, true),
        ("max_processes_and_or_threads", 1.0, 60.0, policy.threads.map_or(120.0, f64::from), true),
        ("max_file_size", 0.0, 1024.0, file_size.unwrap_or(4096.0), true),
        ("number_of_runs", 1.0, 1.0, 20.0, true),
    ]
    .map(|(name, least, default, most, is_whole): (_, f64, f64, _, _)| Bound {
        name,
        least: least.min(most),
        default: default.min(most),
        most,
        is_whole,
    })
}

impl Bound {
    pub fn show(&self, value: f64) -> serde_json::Value {
        if self.is_whole { (value as u64).into() } else { value.into() }
    }
}
