//! Targets of `fuzz/`.

use std::path::Path;

use super::Jobs;
use super::job;
use skep_run::{Options, Runner};

/// Resumes after the file of `results`, and reads the remaining jobs. None raises a limit.
pub fn jobs(jobs: &[u8], results: &Path) {
    let (mut lines, options) = (Jobs::new(jobs), Options::default());
    if lines.resume(results).is_err() {
        return;
    }
    let runner = Runner::with_binary("skep".into());
    while let Some(line) = lines.next() {
        if let Ok((_, lowered)) = job::read(&line.text.unwrap_or_default(), &runner, &options) {
            assert!(lowered.policy.limits.time <= Some(crate::DEFAULT_TIME));
            assert!(lowered.policy.limits.memory() <= options.policy.limits.memory());
        }
    }
    assert_eq!(lines.offset, jobs.len() as u64);
}
