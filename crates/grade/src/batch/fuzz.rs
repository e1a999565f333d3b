//! Targets of `fuzz/`.

use std::path::Path;

use super::Jobs;
use super::job::Request;
use skep_run::Options;

/// Resumes after the file of `results`, and reads the remaining jobs. None raises a limit.
pub fn jobs(jobs: &[u8], results: &Path) {
    let (mut lines, options) = (Jobs::new(jobs), Options::default());
    if lines.resume(results).is_err() {
        return;
    }
    while let Some(line) = lines.next() {
        if let Ok((_, lowered)) = Request::read(&line.text.unwrap_or_default(), &options) {
            assert!(lowered.policy.limits.time <= Some(crate::DEFAULT_TIME));
            assert!(lowered.policy.limits.memory() <= options.policy.limits.memory());
        }
    }
    assert_eq!(lines.offset, jobs.len() as u64);
}
