//! Targets of `fuzz/`.

use std::path::Path;

use super::job::{self, Batch};
use super::lines::Jobs;
use super::resume::Resumed;
use skep_run::{Options, Runner};

/// Resumes after the file of `results`, and reads the remaining jobs. None raises a limit.
pub fn jobs(jobs: &[u8], results: &Path) {
    let (mut lines, options) = (Jobs::new(jobs), Options::default());
    let runner = Runner::with_binary("skep".into());
    let (skep, comparison) = (runner.clone(), Default::default());
    let batch = Batch { skep, options: options.clone(), comparison, fail_fast: false, jobs: 1 };
    if Resumed::open(results, &batch, &mut lines).is_err() {
        return;
    }
    while let Some(line) = lines.next() {
        if let Ok((_, lowered)) = job::read(&line.text.unwrap_or_default(), &runner, &options) {
            assert!(lowered.policy.limits.time <= Some(crate::settings::DEFAULT_TIME));
            assert!(lowered.policy.limits.memory() <= options.policy.limits.memory());
        }
    }
    assert!(lines.check().is_err() || lines.offset == jobs.len() as u64);
}
