//! A program of the course's that takes part in judging: a checker, an interactor or a grader.

use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;

use skep_run::buffers::keep_buffers;
use skep_run::files::Folder;
use skep_run::{
    Blame, Control, Denial, Error, Finished, Input, Io, Job, Options, Project, Report, Runner,
    Status, Target, has_extension,
};

use super::content::Content;
use super::folder::files_in;
use super::program::{self, Constants};
use crate::course::{Course, Grading};
use crate::files::{entries, file_name};
use crate::results::Outcome;
use crate::staff_program;

const DEFAULT_TIME: Duration = Duration::from_secs(60);
/// Its limit is on CPU time, which load does not change. This bounds one that waits.
const WALL_PER_CPU: u32 = 3;
const OUTPUT: u64 = 256 << 20;
/// The case's input and answer lie in its work directory, and take only the room that they need.
const DISK: u64 = 4 << 30;
/// Of what a helper that failed wrote to standard error.
const LAST_BYTES: usize = 4 << 10;
const LAST_LINES: usize = 8;

pub(crate) struct Helper {
    job: Job,
    /// As it was before the course's files, this program among them, were hidden from guests.
    runner: Runner,
}

#[derive(Default)]
pub(crate) struct HelperOptions {
    pub time: Option<Duration>,
    pub memory: Option<u64>,
    pub constants: Constants,
}

pub(crate) struct HelperRun {
    pub report: Report,
    pub work: Option<Folder>,
    /// Those that it would not have met outside a cell.
    pub denials: Vec<Denial>,
    errors: Vec<u8>,
}

/// Keeps the end of a stream.
struct End(Vec<u8>);

impl Helper {
    /// `named` is an executable, a jar, a source, or a folder of sources or with a script called
    /// `build` or `run`. It may start the system's programs, and use what the course's options let
    /// a submission read and start.
    pub fn build(course: &Course, named: &Path, own: &HelperOptions) -> Result<Self, Error> {
        let (path, name) = (course.options.absolute(named), file_name(named));
        let status = path.metadata().map_err(Error::reading(named))?;
        let helper = |job| Self { job, runner: course.skep.clone() };
        let mut job = Job::new(Target::Path(path.clone()));
        job.options = options(&course.options, own);
        if has_extension(&name, "jar") {
            return Ok(helper(job));
        }
        let is_source = course.skep.languages().of_file(&name).is_some();
        let is_executable = status.permissions().mode() & 0o111 != 0;
        if status.is_file() && (!is_source || is_executable && starts_with_interpreter(&path)) {
            if !is_executable {
                let problem = "is neither executable nor a source in a known language";
                return Err(Error::Usage(format!("{named:?} {problem}")));
            }
            job.options.grant_system_programs();
            return Ok(helper(Job { target: Target::Program(path), ..job }));
        }
        let control = Control::new().map_err(Error::doing("make a pipe"))?;
        let built = project(course, &path, own)
            .and_then(|project| course.skep.build(&project, &job.options, &control))
            .and_then(|built| built.job(job));
        built.map(helper).map_err(|error| match error.blame() {
            Blame::Skep => error,
            _ => Error::Usage(format!("cannot build {named:?}:\n{error}")),
        })
    }

    pub fn job<'a>(&self, args: impl IntoIterator<Item = &'a str>) -> Job {
        let mut job = self.job.clone();
        job.args.extend(args.into_iter().map(Into::into));
        job
    }

    /// `job` is from [`job`](Self::job).
    pub fn run(
        &self,
        grading: &Grading,
        job: Job,
        input: Input,
        output: &mut dyn Write,
    ) -> HelperRun {
        let mut errors = End(Vec::new());
        let finished = grading.cancel.with_control(|control| {
            let job = Job { control: Some(control.clone()), ..job };
            Ok(staff_program::run(&self.runner, &job, Io { input, ..Io::new(output, &mut errors) }))
        });
        let (Finished { report, work, .. }, denials) =
            finished.unwrap_or_else(|error| (error.into(), Vec::new()));
        HelperRun { report, work, denials, errors: errors.0 }
    }
}

impl HelperRun {
    /// Its word counts only if it exited with one of `codes` and was denied nothing.
    pub fn check(&self, who: &str, codes: &[u8]) -> Result<(), Outcome> {
        let report = &self.report;
        let has_exited = matches!(report.status, Status::Ok | Status::Exit);
        let why = || Outcome::from(report).message.replacen("the test", "it", 1);
        if report.blame() == Blame::Skep {
            Err(Outcome::error(Blame::Skep, format!("cannot run {who}: {}", why())))
        } else if let Some(Denial { action, target, .. }) = self.denials.first() {
            Err(Outcome::error(Blame::Caller, format!("{who} was denied: {action} {target}")))
        } else if !has_exited || !report.exit_code.is_some_and(|code| codes.contains(&code)) {
            let codes = Vec::from_iter(codes.iter().map(u8::to_string)).join(" or ");
            Err(Outcome::error(
                Blame::Caller,
                format!("{who} did not exit with {codes}: {}", why()),
            ))
        } else {
            Ok(())
        }
    }

    /// The end of its standard error, and the grants that it lacked.
    pub fn last_words(&self) -> Vec<String> {
        let errors = String::from_utf8_lossy(&self.errors);
        let last = errors.lines().skip(errors.lines().count().saturating_sub(LAST_LINES));
        let is_passed_on = |denial: &&Denial| ["read", "exec"].contains(&denial.action.as_str());
        let grants = self.denials.iter().filter(is_passed_on).filter_map(|it| it.grant.as_ref());
        let grants = grants.take(3).map(|grant| format!("allow it with {grant}"));
        last.map(String::from).chain(grants).collect()
    }
}

impl Write for End {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.extend_from_slice(&bytes[bytes.len().saturating_sub(LAST_BYTES)..]);
        self.0.drain(..self.0.len().saturating_sub(LAST_BYTES));
        Ok(bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

fn options(course: &Options, own: &HelperOptions) -> Options {
    let mut options = Options { policy: Default::default(), ..course.clone() };
    options.java.jvm_options.clear();
    options.java.javac_options.clear();
    keep_buffers(&mut options.policy);
    let (policy, given) = (&mut options.policy, &course.policy);
    policy.grants.read.clone_from(&given.grants.read);
    policy.grants.exec.clone_from(&given.grants.exec);
    policy.grants.env.extend_from_slice(&given.grants.env);
    policy.deny.clone_from(&given.deny);
    let (limits, cpu) = (&mut policy.limits, own.time.unwrap_or(DEFAULT_TIME));
    (limits.cpu, limits.time) = (Some(cpu), Some(cpu.saturating_mul(WALL_PER_CPU)));
    (limits.memory, limits.output, limits.disk) = (own.memory, Some(OUTPUT), Some(DISK));
    (limits.compile_time, limits.compile_memory) =
        (given.limits.compile_time, given.limits.compile_memory);
    options
}

fn project(course: &Course, path: &Path, own: &HelperOptions) -> Result<Project, Error> {
    let contents = if path.is_dir() {
        files_in(path)?
    } else {
        // A checker in C++ often includes a header that lies beside it.
        let is_header = |name: &str| has_extension(name, "h") || has_extension(name, "hpp");
        let beside = entries(path.parent().unwrap_or(path))?.into_iter();
        let paths = beside.filter(|it| is_header(&file_name(it))).chain([path.into()]);
        paths.map(|path| (file_name(&path), Content::File(path))).collect()
    };
    let mut files = program::read_all(contents)?;
    own.constants.replace_in(&mut files);
    let has = |script| files.iter().any(|(name, _)| name == script);
    if has("build") || has("run") {
        let build = if has("build") { "cd program && exec ./build" } else { "" };
        let scripts = [("compile", build), ("run", r#"exec program/run "$@""#)];
        let scripts = scripts.map(|(name, text)| (name.into(), text.into()));
        let files = files.into_iter().map(|(name, bytes)| (format!("program/{name}"), bytes));
        let (language, files) = ("multi-file".into(), files.chain(scripts).collect());
        return Ok(Project { language, files, ..Project::default() });
    }
    let language = program::language_of(course.skep.languages(), &files)?;
    Ok(Project {
        language: language.name.clone(),
        files: files.into_iter().collect(),
        ..Project::default()
    })
}

fn starts_with_interpreter(path: &Path) -> bool {
    let mut start = [0; 2];
    let file = std::fs::File::open(path);
    file.and_then(|mut file| std::io::Read::read_exact(&mut file, &mut start)).is_ok()
        && &start == b"#!"
}
