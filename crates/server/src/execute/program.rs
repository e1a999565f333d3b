//! The languages of the table: a shell command in one cell to compile, and in another to run.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::Instant;

use skep_run::policy::{Limits, Policy};
use skep_run::{Error, Io, Job, Status, Target};

use super::{Attempt, Built, collect};
use crate::languages::{Language, PATH};
use crate::limits;
use crate::task::Compilation;

const WORK: &str = "/skep/work";
/// What every language is granted, where it exists. With equal grants, they share spare cells.
const EXEC: [&str; 5] = ["/bin", "/usr/bin", "/usr/lib", "/usr/libexec", "/usr/local/bin"];
const READ: [&str; 2] = ["/usr/include", "/usr/local/include"];
/// Debian's JDKs link to these, and a multi-file program's scripts may start `javac`.
static JDK_SETTINGS: LazyLock<Vec<PathBuf>> = LazyLock::new(|| {
    let entries = std::fs::read_dir("/etc").into_iter().flatten().flatten();
    let jdks = entries.filter(|entry| entry.file_name().as_encoded_bytes().starts_with(b"java-"));
    jdks.map(|entry| entry.path()).collect()
});

impl Attempt<'_> {
    pub(super) fn program_job(&mut self, language: &Language) -> Result<Job, Error> {
        let task = self.task;
        let given =
            || task.files.iter().map(|(path, bytes)| (path.clone(), bytes.to_vec())).collect();
        let files = match &language.compile {
            Some(command) => {
                self.compile(&task.files, |this| this.build(language, command, given()))?
            }
            None => given(),
        };
        // `ulimit` counts a stack in kibibytes, and a file in blocks of 512 bytes.
        let stack = task.limits.stack.map(|bytes| format!("ulimit -s {}; ", bytes >> 10));
        let size = task.limits.file_size.filter(|&bytes| bytes < self.options.policy.limits.disk());
        let size = size.map(|bytes| format!("ulimit -f {}; ", bytes >> 9));
        let command: String = stack.into_iter().chain(size).chain([language.run.clone()]).collect();
        Ok(self.shell(self.options.policy.clone(), language, &command, &task.args, files))
    }

    /// A compiler has none of the policy's grants, and limits of its own.
    fn build(
        &self,
        language: &Language,
        command: &str,
        files: Vec<(String, Vec<u8>)>,
    ) -> Result<Built, Error> {
        let limits = Limits {
            time: Some(self.compile_time()),
            output: Some(limits::COMPILER_OUTPUT),
            ..Limits::default()
        };
        let policy = Policy { limits, deny: self.options.policy.deny.clone(), ..Policy::default() };
        let job = self.shell(policy, language, command, &self.task.compiler_options, files);
        let (started, mut output, mut errors) = (Instant::now(), Vec::new(), Vec::new());
        let io = Io { merge: true, ..Io::new(&mut output, &mut errors) };
        let finished = self.executor.skep.run(&Job { keep_work: true, ..job }, io);
        self.stop.check()?;

        let (report, mut messages) =
            (finished.report, String::from_utf8_lossy(&output).into_owned());
        let why = report.message.unwrap_or_default();
        let files = match (report.status, finished.work) {
            (Status::Ok, Some(work)) => collect::everything(&work)
                .inspect_err(|error| {
                    messages += &format!("cannot keep the compiled files: {error}\n")
                })
                .ok(),
            (Status::Error | Status::Rejected, _) => return Err(Error::Failed(why)),
            _ => {
                messages
                    .extend(why.lines().next().map(|why| why.replace("guest", "compiler") + "\n"));
                None
            }
        };
        let timed_out = report.status == Status::TimeLimit;
        let compilation =
            Compilation { messages, took: started.elapsed(), timed_out, was_cached: false };
        Ok(Built { compilation, files })
    }

    /// The client's words are the shell's `"$@"`, and never part of its command.
    fn shell(
        &self,
        mut policy: Policy,
        language: &Language,
        command: &str,
        words: &[String],
        files: Vec<(String, Vec<u8>)>,
    ) -> Job {
        let existing =
            |paths: &'static [&str]| paths.iter().map(PathBuf::from).filter(|path| path.exists());
        let grants = &mut policy.grants;
        grants.exec.extend(existing(&EXEC).chain([WORK.into()]).chain(language.exec.clone()));
        grants.read.extend(
            existing(&READ).chain(JDK_SETTINGS.iter().cloned()).chain(language.read.clone()),
        );
        let variables = [("PATH", PATH), ("HOME", "/tmp"), ("LANG", "C.UTF-8")];
        grants.env.splice(..0, variables.map(|(name, value)| (name.into(), Some(value.into()))));

        let mut job = self.job(Target::Program("/bin/sh".into()));
        job.options.policy = policy;
        job.args = ["-c", command, "sh"].map(OsString::from).into();
        job.args.extend(words.iter().map(OsString::from));
        job.files = files.into_iter().map(|(path, bytes)| (path.into(), bytes)).collect();
        job
    }
}
