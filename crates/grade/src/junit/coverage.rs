//! Has JaCoCo turn the probes that tests reached into lines and branches, in a cell that runs none
//! of the classes.

use std::io;
use std::time::Duration;

use skep_run::{Error, Role};

use super::cells::Probes;
use super::fixtures::Laid;
use super::frame::{self, Frame};
use super::setup::{Origin, Setup};
use crate::course::Grading;
use crate::coverage::{Counter, Coverage, FileCoverage};
use crate::files::Files;

const TIME: Duration = Duration::from_secs(60);

/// `classes` must be given as they were to the cells that reached the probes.
pub fn analyse(
    grading: &Grading,
    origin: Origin,
    classes: &[Files],
    probes: &Probes,
) -> Result<Coverage, Error> {
    let options = &grading.course.options;
    let mut setup = Setup::new(options, Laid::default(), Files::new());
    setup.add(origin, classes);
    setup.measure(classes);
    for (class, (id, reached)) in probes {
        setup.probes(class, id, &String::from_utf8_lossy(reached));
    }
    let (mut job, setup) = setup.finish(options);
    (job.options.policy.limits.time, job.options.policy.limits.cpu) = (Some(TIME), None);
    grading.cancel.with_control(|control| {
        job.control = Some(control.clone());
        let (session, mut channel) =
            grading.course.skep.start(job, Role::Test, frame::MAX_BYTES, io::sink(), io::sink())?;
        let _ = channel.sender.send(&setup, None);
        let mut coverage = Coverage::default();
        loop {
            match channel.receiver.receive(None).ok().and_then(Frame::read) {
                Some(Frame::Coverage { path, figures }) => add(&mut coverage, path, figures),
                Some(Frame::Done) => return Ok(coverage),
                Some(Frame::Threw { message, .. }) => {
                    return Err(Error::Usage(format!("JaCoCo failed: {message}")));
                }
                _ => {
                    let why = session.wait().report.message.unwrap_or_default();
                    return Err(Error::Failed(format!("cannot work out the coverage: {why}")));
                }
            }
        }
    })
}

/// The figures are the lines covered and in all, the same for branches, and then the lines missed.
fn add(coverage: &mut Coverage, path: &str, figures: &str) {
    let mut numbers = figures.split_whitespace().filter_map(|number| number.parse().ok());
    let [lines, branches] = [&mut coverage.lines, &mut coverage.branches].map(|sum| {
        let [covered, total] = [(); 2].map(|()| numbers.next().unwrap_or_default());
        *sum = Counter {
            covered: sum.covered.saturating_add(covered),
            total: sum.total.saturating_add(total),
        };
        Counter { covered, total }
    });
    let at = coverage.files.partition_point(|file| *file.path < *path);
    coverage.files.insert(
        at,
        FileCoverage { path: path.into(), lines, branches, missed_lines: numbers.collect() },
    );
}
