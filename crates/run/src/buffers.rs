//! The buffers of a program other than Java, whose output is only compared.

use skep_policy::Policy;

use crate::job::{Job, Target};
use crate::language::UNBUFFERED;
use crate::report::{Report, Status};

/// Lets the program keep its buffers, since a write for each line could push a right answer over its
/// time limit.
pub fn keep_buffers(policy: &mut Policy) {
    policy.grants.env.push((UNBUFFERED.into(), Some("".into())));
}

/// A program that is killed for its memory cannot write out its buffers. If `report` tells of that,
/// this runs the job again without them, and returns that run if it ended in the same way.
///
/// A job that can reach anything outside its cell is never run twice.
pub fn run_again_unbuffered<T>(
    job: &Job,
    report: &Report,
    run: impl FnOnce(&Job) -> (Status, T),
) -> Option<T> {
    let grants = &job.options.policy.grants;
    let is_closed = grants.net.is_empty() && grants.listen.is_empty() && grants.write.is_empty();
    let is_java = matches!(job.target, Target::Code(_));
    if report.status != Status::MemoryLimit || !is_closed || is_java {
        return None;
    }
    let (mut again, kept) = (job.clone(), (UNBUFFERED.into(), Some("".into())));
    let env = &mut again.options.policy.grants.env;
    env.retain(|variable| *variable != kept);
    if env.len() == grants.env.len() {
        return None;
    }
    let (status, ran) = run(&again);
    (status == Status::MemoryLimit).then_some(ran)
}
