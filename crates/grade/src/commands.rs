//! Programs such as Checkstyle, whose verdict on a submission's files is a part of the mark.

use std::path::{Path, PathBuf};
use std::time::Duration;

use skep_class::Jar;
use skep_run::{
    Blame, Denial, Error, Finished, Io, Job, Options, Runner, Status, Target, has_extension,
};

use crate::cancel::Cancel;
use crate::files::Files;
use crate::manifest::Command;
use crate::results::{Outcome, Test, Verdict, Visibility};
use crate::scheme::Scheme;
use crate::settings::DEFAULT_OUTPUT;
use crate::source::project;
use crate::staff_program;

/// The word of `run` that stands for the submission's sources.
const SOURCES: &str = "{sources}";
/// The submission has a folder to itself, so that no tool takes a file of it for its own settings.
const FOLDER: &str = "submission";
const TIME: Duration = Duration::from_secs(60);
const KEPT_BYTES: usize = 16 << 10;
/// A shell's codes for a program that it could not start.
const NOT_STARTED: [u8; 2] = [126, 127];

#[derive(Default)]
pub struct Commands(Vec<Ready>);

struct Ready {
    /// Its result before it is run.
    test: Test,
    is_selected: bool,
    job: Job,
    args: Vec<String>,
    files: Files,
    error_codes: Vec<u8>,
}

impl Commands {
    /// `files` finds what a name in a command's `files` stands for, and paths start at `folder`.
    pub fn new(
        scheme: &Scheme,
        options: &Options,
        folder: &Path,
        files: impl Fn(&str) -> Result<Files, Error>,
    ) -> Result<Self, Error> {
        let ready = |command: &Command| {
            let mut test = Test::new(command.name.clone(), "command".into());
            test.max_score = command.points.unwrap_or(1.0);
            test.visibility = if command.hidden { Visibility::Hidden } else { Visibility::Visible };
            test.time_limit = command.time;
            let is_selected = scheme.apply(&mut test);
            let (mut job, args) = job(command, options, folder)?;
            job.options.policy.limits.time = Some(test.time_limit.unwrap_or(TIME));
            let files = command
                .files
                .iter()
                .map(|name| files(name))
                .collect::<Result<Vec<_>, _>>()?
                .concat();
            Ok(Ready {
                test,
                is_selected,
                job,
                args,
                files,
                error_codes: command.error_codes.clone(),
            })
        };
        scheme.manifest.command.iter().map(ready).collect::<Result<_, _>>().map(Self)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Their results, as they are before any is run.
    pub fn rows(&self) -> impl Iterator<Item = &Test> + Clone {
        self.0.iter().map(|command| &command.test)
    }

    /// Waits for the templates of those that run on a JVM.
    pub fn warm(&self, skep: &Runner) {
        for Ready { job, .. } in
            self.0.iter().filter(|it| matches!(it.job.target, Target::Class(_)))
        {
            let _ = skep.warm_as(&job.options, skep_run::Role::Run);
        }
    }

    /// The results, each with whether its cell was warm.
    pub fn run(
        &self,
        skep: &Runner,
        cancel: &Cancel,
        submission: &Result<Files, Error>,
    ) -> Vec<(Test, bool)> {
        let run = |command: &Ready| {
            let mut test = command.test.clone();
            let ran =
                submission.clone().and_then(|files| command.run(skep, cancel, files, &mut test));
            let ran =
                ran.and_then(|ran| command.rule_out_own_failure(skep, cancel, ran, &mut test));
            let (outcome, warm) = ran.unwrap_or_else(|error| (error.into(), true));
            test.settle(outcome);
            (test, warm)
        };
        self.0.iter().filter(|command| command.is_selected).map(run).collect()
    }
}

impl Ready {
    /// A Java tool such as Checkstyle exits with the same code for
    /// a source that it cannot parse as for bad settings. Only the second also befalls an empty class.
    fn rule_out_own_failure(
        &self,
        skep: &Runner,
        cancel: &Cancel,
        (outcome, warm, code): (Outcome, bool, Option<u8>),
        test: &mut Test,
    ) -> Result<(Outcome, bool), Error> {
        let is_java = matches!(self.job.target, Target::Class(_));
        // Such a tool exits with -1 or -2, and with a small number for what it found.
        if is_java && code > Some(127) && outcome.verdict() == Verdict::Failed {
            let (mut control, empty) =
                (self.test.clone(), vec![("A.java".into(), b"class A {}\n".into())]);
            self.run(skep, cancel, empty, &mut control)?;
            if control.output == test.output {
                test.diagnosis = Some(std::mem::take(&mut test.output));
                return Ok((
                    Outcome::error(
                        Blame::Caller,
                        "the command fails in this way for any submission",
                    ),
                    warm,
                ));
            }
        }
        Ok((outcome, warm))
    }

    /// The outcome, whether the cell was warm, and the exit code unless that is 0.
    fn run(
        &self,
        skep: &Runner,
        cancel: &Cancel,
        own: Files,
        test: &mut Test,
    ) -> Result<(Outcome, bool, Option<u8>), Error> {
        let own: Files =
            own.into_iter().map(|(path, bytes)| (format!("{FOLDER}/{path}"), bytes)).collect();
        let sources: Vec<_> = own
            .iter()
            .map(|(path, _)| path)
            .filter(|path| has_extension(path, "java"))
            .cloned()
            .collect();
        // Nothing has no faults of style.
        if sources.is_empty() && (own.is_empty() || self.args.iter().any(|word| word == SOURCES)) {
            return Ok((
                Outcome::new(Verdict::Failed, "the submission has no Java source"),
                true,
                None,
            ));
        }
        let words =
            |word: &String| if word == SOURCES { sources.clone() } else { vec![word.clone()] };
        let files = project::merge(own.into_iter().chain(self.files.iter().cloned()));
        let mut job = Job {
            args: self.args.iter().flat_map(words).map(Into::into).collect(),
            ..self.job.clone()
        };
        let size: usize = files.iter().map(|(_, bytes)| bytes.len() + 8192).sum();
        job.options.policy.limits.disk =
            Some((size as u64).next_multiple_of(256 << 20) + (256 << 20));
        job.files = files.into_iter().map(|(path, bytes)| (path.into(), bytes)).collect();
        let (mut output, mut errors) = (Vec::new(), Vec::new());
        let (Finished { report, .. }, denials) = cancel.with_control(|control| {
            job.control = Some(control.clone());
            Ok(staff_program::run(
                skep,
                &job,
                Io { merge: true, ..Io::new(&mut output, &mut errors) },
            ))
        })?;
        let printed = String::from_utf8_lossy(&output[..output.len().min(KEPT_BYTES)]).into_owned();
        let code = report.exit_code.filter(|_| report.status == Status::Exit);
        let is_own_failure = |code| NOT_STARTED.contains(&code) || self.error_codes.contains(&code);
        let outcome = match (report.status, code, denials.first()) {
            (Status::Ok | Status::Exit, _, Some(Denial { action, target, .. })) => Outcome::error(
                Blame::Caller,
                format!(
                    "the command was denied: {action} {target}\nlist it in the command's `read` or `exec`"
                ),
            ),
            (Status::Ok, ..) => Outcome::new(Verdict::Passed, ""),
            (Status::Rejected, ..) => {
                Outcome::error(Blame::Caller, report.message.clone().unwrap_or_default())
            }
            (_, Some(code), _)
                if is_own_failure(code) || report.main == Some(skep_run::Main::Threw) =>
            {
                Outcome::error(Blame::Caller, format!("the command failed, with code {code}"))
            }
            (_, Some(code), _) => {
                Outcome::new(Verdict::Failed, format!("the command exited with code {code}"))
            }
            _ => (&report).into(),
        };
        match outcome.verdict() {
            Verdict::ERROR => test.diagnosis = Some(printed),
            _ => test.output = printed,
        }
        (test.wall_ms, test.cpu_ms, test.peak_memory_bytes) =
            (report.wall_ms, report.cpu_ms, report.peak_memory_bytes);
        Ok((outcome, report.warm, code))
    }
}

/// The job, and its arguments. `java -jar` and `java -cp` become a Java job, which can be warm.
fn job(command: &Command, course: &Options, folder: &Path) -> Result<(Job, Vec<String>), Error> {
    let mut options =
        Options { cold: course.cold, isolation: course.isolation, ..Options::default() };
    options.java.home.clone_from(&course.java.home);
    options.policy.limits.output = Some(DEFAULT_OUTPUT);
    let beside = |path: &Path| course.absolute(&folder.join(path));
    options.policy.grants.read = command.read.iter().map(|path| beside(path)).collect();
    let program =
        |path: &Path| if path.components().count() > 1 { beside(path) } else { path.into() };
    options.policy.grants.exec = command.exec.iter().map(|path| program(path)).collect();
    let words: Vec<_> = command.run.iter().map(String::as_str).collect();
    let (target, args) = match words[..] {
        ["java", "-jar", jar, ref args @ ..] => {
            let jar = beside(jar.as_ref());
            let main =
                Jar::open(&jar).and_then(|jar| jar.manifest()).ok().and_then(|it| it.main_class());
            let main = main
                .ok_or_else(|| Error::Usage(format!("{jar:?} is not a jar with a main class")))?;
            options.java.libs = vec![jar];
            (Target::Class(main), args)
        }
        ["java", "-cp" | "-classpath" | "--class-path", path, main, ref args @ ..] => {
            options.java.libs = path.split(':').map(|lib| beside(lib.as_ref())).collect();
            (Target::Class(main.into()), args)
        }
        ["java", ..] => {
            return Err(Error::Usage(format!(
                "the command {:?} must begin with java -jar JAR, or java -cp PATH CLASS",
                command.name
            )));
        }
        [name, ref args @ ..] => {
            let is_own = command.files.iter().any(|file| {
                Path::new(name).strip_prefix("./").is_ok_and(|it| it.starts_with(file))
            });
            (
                Target::Program(if is_own {
                    PathBuf::from("/skep/work").join(&name[2..])
                } else {
                    program(name.as_ref())
                }),
                args,
            )
        }
        [] => {
            return Err(Error::Usage(format!(
                "the command {:?} has nothing in `run`",
                command.name
            )));
        }
    };
    Ok((Job { options, ..Job::new(target) }, args.iter().map(|word| word.to_string()).collect()))
}
