//! What a course may choose about its grading.

use std::path::PathBuf;
use std::time::Duration;

use skep_run::{Options, Project};

use crate::files::Files;
use crate::manifest::Manifest;
use crate::scheme::Selection;

/// Each test's, unless the options have a time limit.
pub const DEFAULT_TIME: Duration = Duration::from_secs(10);
/// What each test may print, unless the options have an output limit.
pub const DEFAULT_OUTPUT: u64 = 8 << 20;
pub const DEFAULT_TOTAL_TIME: Duration = Duration::from_secs(600);

#[derive(Clone, Debug)]
pub struct Settings {
    /// Its limits apply to each test.
    pub options: Options,
    /// The course's starter files, which take the place of a submission's copies.
    pub provided: Files,
    /// For JUnit: the reference solution, which says what a student owes.
    pub solution: Files,
    /// For JUnit: where the tests were read from. They may name their fixtures by paths that begin
    /// with its name, and a manifest among them may start programs and raise limits.
    pub tests_folder: Option<PathBuf>,
    /// For JUnit: measure which lines and branches the tests reach.
    pub coverage: bool,
    /// For JUnit: the tests are a guest's own program, so no mark has to be kept fair.
    pub tests_are_program: bool,
    pub selection: Selection,
    pub manifest: Manifest,
    /// After this long, a submission's remaining tests are not run.
    pub total_time: Duration,
    /// How many cells run at once.
    pub jobs: usize,
    /// For cases: the main class if a submission has several, or else the file to start from.
    pub main_class: Option<String>,
    /// For cases: how a submission is built, which adds its files. With no language, they tell it.
    pub project: Project,
    /// For cases: run none after the first that fails.
    pub fail_fast: bool,
    /// For cases: their files are no text, and are used byte for byte.
    pub binary: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            options: Options::default(),
            provided: Files::new(),
            solution: Files::new(),
            tests_folder: None,
            coverage: false,
            tests_are_program: false,
            selection: Selection::default(),
            manifest: Manifest::default(),
            total_time: DEFAULT_TOTAL_TIME,
            jobs: 1,
            main_class: None,
            project: Project::default(),
            fail_fast: false,
            binary: false,
        }
    }
}
