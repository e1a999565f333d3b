//! What JUnit tests and cases share: the course's settings, and the grading of one submission.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use skep_run::files::Folder;
use skep_run::{Error, Options, Runner};

use crate::build::Project;
use crate::cancel::Cancel;
use crate::files::Submission;
use crate::scheme::Scheme;
use crate::settings::{DEFAULT_TIME, Settings};

/// What both kinds of test need.
pub struct Course {
    pub skep: Runner,
    pub options: Options,
    pub provided: Project,
    pub scheme: Scheme,
    pub total_time: Duration,
    pub jobs: usize,
    /// The course's folders, which are no part of a submission that holds them.
    pub folders: Vec<PathBuf>,
    pub inspector: Option<Box<Inspector>>,
}

pub type Inspector = dyn Fn(&Folder) + Send + Sync;

/// The grading of one submission.
pub struct Grading<'s> {
    pub course: &'s Course,
    pub cancel: &'s Cancel,
    pub deadline: Instant,
    pub jobs: usize,
}

impl Course {
    pub fn new(skep: &Runner, settings: Settings) -> Result<Self, Error> {
        /// Far from overflowing the clock.
        const LONGEST: Duration = Duration::from_secs(365 * 24 * 3600);
        let mut options = settings.options;
        let limits = &mut options.policy.limits;
        let least = limits.cpu.map_or(DEFAULT_TIME, |cpu| DEFAULT_TIME.max(cpu.saturating_mul(3)));
        limits.time = Some(limits.time.unwrap_or(least).min(LONGEST));
        Ok(Self {
            skep: skep.clone(),
            options,
            provided: Project::of_staff(Submission::new("", settings.provided).files?, "provided")?,
            scheme: Scheme { selection: settings.selection, manifest: settings.manifest },
            total_time: settings.total_time.min(LONGEST),
            jobs: settings.jobs.max(1),
            folders: Vec::new(),
            inspector: None,
        })
    }
}

impl Grading<'_> {
    /// Why no further test is to be started, if that is so.
    pub fn interruption(&self) -> Option<(skep_run::Status, String)> {
        if self.cancel.is_cancelled() {
            return Some((skep_run::Status::Signal, "grading was cancelled".into()));
        }
        let total = skep_text::units::show_duration(self.course.total_time);
        let message = format!("not run: the submission had used its total time of {total}");
        (Instant::now() >= self.deadline).then_some((skep_run::Status::TimeLimit, message))
    }
}
