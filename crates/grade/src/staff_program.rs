//! Runs a program of the course's whose word decides a mark.

use skep_run::gate::{self, Audience, Gate};
use skep_run::{Denial, Finished, Io, Job, Runner};

/// Also gives what the program lacked, after which its word cannot count: a script goes on when a
/// command fails, and then takes the wrong branch. These denials tell what the host has, so they
/// are for staff alone, and are taken out of the report.
pub fn run(runner: &Runner, job: &Job, io: Io) -> (Finished, Vec<Denial>) {
    let options = gate::Options { audience: Audience::Owner, ..Default::default() };
    let mut finished = runner.run_through(job, io, &Gate::new(&job.options.policy, options));
    let denials = std::mem::take(&mut finished.report.denials);
    (finished, denials)
}
