//! Spreads the jobs of a check over threads.

use std::sync::atomic::{AtomicUsize, Ordering};

use crate::limits::STACK_BYTES;
use crate::{Error, Limits, Result};

/// Runs the jobs on threads of their own, whose stacks are known to be deep enough.
pub(crate) fn in_parallel<T: Send>(
    count: usize,
    limits: &Limits,
    job: impl Fn(usize) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let next = AtomicUsize::new(0);
    let work = || {
        let indices = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        let results = indices.take_while(|&index| index < count).map(|index| {
            // After a failure, the other threads take no new job.
            job(index)
                .map(|done| (index, done))
                .inspect_err(|_| next.store(count, Ordering::Relaxed))
        });
        results.collect::<Result<Vec<_>>>()
    };
    std::thread::scope(|scope| {
        let spawn =
            |_| std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work);
        let workers: Vec<_> = (0..limits.threads.max(1).min(count)).map(spawn).collect();
        let mut done = Vec::new();
        for worker in workers {
            let worker =
                worker.map_err(|error| Error::new(format!("cannot start a thread: {error}")))?;
            done.extend(worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?);
        }
        done.sort_by_key(|(index, _)| *index);
        Ok(done.into_iter().map(|(_, outcome)| outcome).collect())
    })
}
