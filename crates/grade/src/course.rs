//! What JUnit tests and cases share: the course's settings, and the grading of one submission.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use skep_run::files::Folder;
use skep_run::{Error, Options, Runner};

use crate::cancel::Cancel;
use crate::commands::Commands;
use crate::files::{Files, Submission};
use crate::peers::Peers;
use crate::scheme::Scheme;
use crate::settings::{DEFAULT_TIME, Settings};
use crate::source::project::Project;
use crate::source::unit::Javac;

/// What both kinds of test need.
pub struct Course {
    pub skep: Runner,
    pub options: Options,
    pub provided: Project,
    pub solution: Files,
    pub tests_folder: Option<PathBuf>,
    pub coverage: bool,
    pub tests_are_program: bool,
    pub scheme: Scheme,
    pub commands: Commands,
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
    /// All that are graded in this run.
    pub class: Option<&'s Peers<'s>>,
}

impl Course {
    pub fn new(skep: &Runner, settings: Settings) -> Result<Self, Error> {
        /// Far from overflowing the clock.
        const LONGEST: Duration = Duration::from_secs(365 * 24 * 3600);
        let mut options = settings.options;
        let limits = &mut options.policy.limits;
        let least = limits.cpu.map_or(DEFAULT_TIME, |cpu| DEFAULT_TIME.max(cpu.saturating_mul(3)));
        limits.time = Some(limits.time.unwrap_or(least).min(LONGEST));
        let provided = Submission::new("", settings.provided).files?;
        let scheme = Scheme { selection: settings.selection, manifest: settings.manifest };
        let commands = match &scheme.manifest.folder {
            Some(folder) => {
                Commands::new(&scheme, &options, folder, |name| read_beside(folder, name))?
            }
            None => Commands::default(),
        };
        Ok(Self {
            skep: skep.clone(),
            provided: Project::of_staff(provided, &options, "provided")?,
            options,
            solution: settings.solution,
            tests_folder: settings.tests_folder.map(|path| path.canonicalize().unwrap_or(path)),
            coverage: settings.coverage,
            tests_are_program: settings.tests_are_program,
            scheme,
            commands,
            total_time: settings.total_time.min(LONGEST),
            jobs: settings.jobs.max(1),
            folders: Vec::new(),
            inspector: None,
        })
    }

    /// Takes on the manifest among the tests' files, unless one was given, and returns its folder.
    /// One that came with a request, and not from the caller's own folder, can only lower limits.
    pub fn take_manifest(&mut self, files: &mut Files) -> Result<String, Error> {
        let base = self.scheme.manifest.take_from(files, self.options.encoding)?;
        let manifest = &self.scheme.manifest;
        let is_raised =
            manifest.test.iter().any(|entry| entry.time > self.options.policy.limits.time);
        if manifest.folder.is_some() || manifest.command.is_empty() && !is_raised {
            return Ok(base);
        }
        let refusal =
            "a manifest that comes with a request can neither run commands nor raise a time limit";
        let folder = self.tests_folder.as_ref().ok_or(Error::Usage(refusal.into()))?.join(&base);
        let among = |name: &str| {
            let within = |(path, bytes): &(String, Vec<u8>)| {
                let path =
                    path.strip_prefix(&base).filter(|path| Path::new(path).starts_with(name))?;
                Some((path.to_owned(), bytes.clone()))
            };
            let found = Some(files.iter().filter_map(within).collect::<Files>());
            found
                .filter(|it| !it.is_empty())
                .ok_or_else(|| Error::Usage(format!("{name:?} is not beside the manifest")))
        };
        self.commands = Commands::new(&self.scheme, &self.options, &folder, among)?;
        Ok(base)
    }
}

/// A file or a folder beside the manifest, by paths from there.
fn read_beside(folder: &Path, name: &str) -> Result<Files, Error> {
    let path = folder.join(name);
    match path.is_dir() {
        true => Ok(Submission::read_files(&path)?
            .into_iter()
            .map(|(file, bytes)| (format!("{name}/{file}"), bytes))
            .collect()),
        false => Ok(vec![(name.into(), std::fs::read(&path).map_err(Error::reading(&path))?)]),
    }
}

impl Grading<'_> {
    pub fn javac(&self) -> Javac<'_> {
        Javac { skep: &self.course.skep, options: &self.course.options, cancel: self.cancel }
    }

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
