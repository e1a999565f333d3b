//! A project that has been through its compiler, and the jobs that run it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use crate::language::{Language, PATH, UNBUFFERED};
use crate::project::Compilation;
use crate::{Code, Error, Job, Options, Target};

const WORK: &str = "/skep/work";
/// What every language is granted, where it exists. With equal grants, they share spare cells.
const EXEC: [&str; 6] =
    ["/bin", "/usr/bin", "/usr/lib", "/usr/libexec", "/usr/local/bin", "/usr/local/lib"];
const READ: [&str; 2] = ["/usr/include", "/usr/local/include"];
/// Debian's JDKs and its Python link to these, and a multi-file program's scripts may start `javac`.
static JDK_SETTINGS: LazyLock<Vec<PathBuf>> = LazyLock::new(|| {
    let entries = std::fs::read_dir("/etc").into_iter().flatten().flatten();
    let is_wanted = |name: &[u8]| name.starts_with(b"java-") || name.starts_with(b"python3");
    let wanted = entries.filter(|entry| is_wanted(entry.file_name().as_encoded_bytes()));
    wanted.map(|entry| entry.path()).collect()
});

pub struct Built {
    /// `None` if there was nothing to compile.
    pub compilation: Option<Compilation>,
    /// `None` if the sources do not compile.
    pub(super) program: Option<Program>,
    /// What the work directory starts with.
    pub(super) files: Vec<(String, Vec<u8>)>,
}

pub(super) enum Program {
    Java {
        code: Arc<Code>,
        main_class: Option<String>,
        /// The library of a language other than Java.
        runtime: Option<PathBuf>,
    },
    Shell(Box<Script>),
}

/// One of a language's commands.
pub(super) struct Script {
    pub language: Language,
    pub command: String,
    /// The value of `$SOURCE`.
    pub source: String,
}

impl Built {
    /// `base`, with this program as its target. The error is the compiler's, if that failed.
    pub fn job(&self, mut base: Job) -> Result<Job, Error> {
        let own = self.files.iter().map(|(path, bytes)| (path.into(), bytes.clone()));
        base.files.splice(..0, own);
        match self.program()? {
            Program::Java { code, main_class, runtime } => {
                if let Some(library) = runtime {
                    let java = &mut base.options.java;
                    java.libs.insert(0, library.clone());
                    // In steps, since each size has a template of its own.
                    let stack = base.stack_size.map(|bytes| bytes.max(1 << 20).next_power_of_two());
                    java.jvm_options.splice(..0, stack.map(|bytes| format!("-Xss{bytes}")));
                }
                base.target = Target::Code(code.clone());
                base.main_class = base.main_class.or_else(|| main_class.clone());
                // A JVM has no limit for one file, so the disk is held near it, in steps that keep
                // cells alike.
                if let Some(size) = base.file_size {
                    let pages = |bytes: &[u8]| bytes.len().next_multiple_of(4096) as u64;
                    let given: u64 = base.files.iter().map(|(_, bytes)| pages(bytes)).sum();
                    let limits = &mut base.options.policy.limits;
                    limits.disk = Some(limits.disk().min((size + given).next_power_of_two()));
                }
                Ok(base)
            }
            Program::Shell(script) => Ok(script.job(base)),
        }
    }

    /// The class path of a Java project.
    pub fn code(&self) -> Result<&Code, Error> {
        match self.program()? {
            Program::Java { code, .. } => Ok(code),
            Program::Shell(script) => {
                Err(Error::Usage(format!("{} has no classes", script.language.title())))
            }
        }
    }

    fn program(&self) -> Result<&Program, Error> {
        self.program.as_ref().ok_or_else(|| {
            let Compilation { messages, remedy, .. } = self.compilation.clone().unwrap_or_default();
            Error::Compile(messages).advised(remedy)
        })
    }
}

impl Options {
    /// Grants what every language of the table has: the system's programs, libraries and headers.
    pub fn grant_system_programs(&mut self) {
        let existing = |paths: &'static [&str]| {
            paths.iter().map(Path::new).filter(|path| path.exists()).map(PathBuf::from)
        };
        let grants = &mut self.policy.grants;
        grants.exec.extend(existing(&EXEC).chain([WORK.into()]));
        grants.read.extend(existing(&READ).chain(JDK_SETTINGS.clone()));
        let defaults = [("PATH", PATH), ("HOME", "/tmp"), ("LANG", "C.UTF-8")];
        grants.env.splice(..0, defaults.map(|(name, value)| (name.into(), Some(value.into()))));
    }
}

impl Script {
    /// The job's arguments become the shell's `"$@"`, and never part of its command.
    pub fn job(&self, mut job: Job) -> Job {
        // `ulimit` counts a stack in kibibytes, and a file in blocks of 512 bytes.
        let stack = job.stack_size.map(|bytes| format!("ulimit -s {}; ", bytes >> 10));
        let size = job.file_size.filter(|&bytes| bytes < job.options.policy.limits.disk());
        let size = size.map(|bytes| format!("ulimit -f {}; ", bytes >> 9));
        let command: String = stack.into_iter().chain(size).chain([self.command.clone()]).collect();
        job.args.splice(..0, ["-c", &command, "sh"].map(OsString::from));

        job.options.grant_system_programs();
        let (grants, language) = (&mut job.options.policy.grants, &self.language);
        grants.exec.extend_from_slice(&language.exec);
        grants.read.extend_from_slice(&language.read);
        grants.env.insert(0, (UNBUFFERED.into(), Some("1".into())));
        grants.env.push(("SOURCE".into(), Some(self.source.clone().into())));
        Job { target: Target::Program("/bin/sh".into()), ..job }
    }
}
