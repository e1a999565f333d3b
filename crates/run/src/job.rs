//! What to run, and how.

use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;

use skep_policy::Policy;
use skep_text::decode::Encoding;

use crate::{Code, Control, Error, Input, Isolation, Part, Project, Source};

#[derive(Clone, Debug)]
pub struct Job {
    pub target: Target,
    pub args: Vec<OsString>,
    pub options: Options,
    /// Jars and folders of the guest's, besides its target. `DIR/*` stands for the jars in `DIR`.
    pub class_path: Vec<PathBuf>,
    /// The host's own code in memory, such as a plugin's interfaces. It comes before the guest's.
    pub provided: Vec<Part>,
    /// The main class, if there are several and no manifest names one.
    pub main_class: Option<String>,
    /// Files and folders that the work directory starts with.
    pub copy_in: Vec<PathBuf>,
    /// The same, from memory: a relative path, and its content.
    pub files: Vec<(PathBuf, Vec<u8>)>,
    /// The same, for files too large for memory: a relative path, and the file to copy there.
    pub copy_in_as: Vec<(PathBuf, PathBuf)>,
    /// A file to copy as the guest's standard input, in place of the input of [`Io`].
    pub input_file: Option<PathBuf>,
    /// Where the work directory's files go afterwards.
    pub copy_out: Option<PathBuf>,
    /// Keep the work directory in [`Finished::work`](crate::Finished::work).
    pub keep_work: bool,
    /// Say in the report's notes which of the guest's files ended with its cell.
    pub tell_discarded: bool,
    /// For a program, or a language of the table other than Java: the size of the stack.
    pub stack_size: Option<u64>,
    /// For a language of the table: the size that one file may reach.
    pub file_size: Option<u64>,
    /// For a program other than Java: interrupt it before it is killed, so that it writes out its buffers.
    pub interrupts_first: bool,
    /// Fail a guest whose `main` does not return.
    pub require_return: bool,
    /// For a job that runs on and on: its CPU limit is renewed at this rate, in processors. So the
    /// limit bounds a burst, and this the average.
    pub cpu_share: Option<f64>,
    /// The caller's way to signal or kill the job.
    pub control: Option<Control>,
}

#[derive(Clone, Debug)]
pub enum Target {
    /// A source file in any language of the table, a jar, or a folder of sources or classes.
    Path(PathBuf),
    Sources(Vec<Source>),
    /// Files in memory, in any language of the table.
    Project(Arc<Project>),
    /// Code in memory, such as [`Runner::compile`](crate::Runner::compile) gives.
    Code(Arc<Code>),
    /// A class on the job's class path.
    Class(String),
    /// Any Linux program: a path, a name on `PATH`, or a file of the job's beneath `/skep/work`.
    Program(PathBuf),
}

/// What decides the template and the cell, and so can be warmed ahead of a job.
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub policy: Policy,
    pub java: JavaOptions,
    /// Where relative paths start, here and in the cell. By default they start in this process's
    /// directory, whose name the guest does not learn.
    pub launch_directory: Option<PathBuf>,
    /// How to read sources and other text that has no byte order mark.
    pub encoding: Encoding,
    /// Whom the job is for. Nothing that outlives a job is shared between two owners.
    pub owner: String,
    /// Use no template.
    pub cold: bool,
    /// skep never chooses the weaker one by itself.
    pub isolation: Isolation,
    /// Leave the gate out of a job that needs it for nothing but explanations, to measure their cost.
    #[doc(hidden)]
    pub without_gate: bool,
}

#[derive(Clone, Debug, Default)]
pub struct JavaOptions {
    /// The JDK; else `JAVA_HOME`, else `java` on `PATH`.
    pub home: Option<PathBuf>,
    /// Trusted jars and folders, loaded in the template and initialised only in the cell.
    pub libs: Vec<PathBuf>,
    /// As for `java`, `-ea`, `-Dname=value` and `-Xss` included.
    pub jvm_options: Vec<String>,
    pub javac_options: Vec<String>,
}

/// A job's standard streams.
pub struct Io<'a> {
    pub input: Input<'a>,
    pub output: &'a mut dyn Write,
    pub errors: &'a mut dyn Write,
    /// Send the guest's errors to `output` too, in the order in which it wrote them.
    pub merge: bool,
    /// The limit on output where the policy has none. A writer that keeps nothing needs none.
    pub default_limit: Option<u64>,
}

impl Job {
    pub fn new(target: Target) -> Self {
        Self {
            target,
            args: Vec::new(),
            options: Options::default(),
            class_path: Vec::new(),
            provided: Vec::new(),
            main_class: None,
            copy_in: Vec::new(),
            files: Vec::new(),
            copy_in_as: Vec::new(),
            input_file: None,
            copy_out: None,
            keep_work: false,
            tell_discarded: true,
            stack_size: None,
            file_size: None,
            interrupts_first: false,
            require_return: false,
            cpu_share: None,
            control: None,
        }
    }
}

impl Options {
    /// How sources without a byte order mark are read. javac's `-encoding` can say that too.
    pub fn source_encoding(&self) -> Result<Encoding, Error> {
        match javac_encoding(&self.java.javac_options)? {
            Some(other) if ![Encoding::default(), other].contains(&self.encoding) => {
                let (own, other) = (self.encoding.name(), other.name());
                Err(Error::Usage(format!("the encoding is given twice, as {own} and as {other}")))
            }
            found => Ok(found.unwrap_or(self.encoding)),
        }
    }

    pub fn absolute(&self, path: &std::path::Path) -> PathBuf {
        let path = self.launch_directory.as_ref().map_or(path.to_owned(), |start| start.join(path));
        std::path::absolute(&path).unwrap_or(path)
    }
}

impl<'a> Io<'a> {
    /// What a guest may print by default. The writers are often buffers in memory.
    pub const DEFAULT_LIMIT: u64 = 64 << 20;

    /// With no input.
    pub fn new(output: &'a mut dyn Write, errors: &'a mut dyn Write) -> Self {
        Self {
            input: Input::Empty,
            output,
            errors,
            merge: false,
            default_limit: Some(Self::DEFAULT_LIMIT),
        }
    }
}

/// The value of the last `-encoding`, which may be in the same item or in the next.
pub(crate) fn javac_encoding(options: &[String]) -> Result<Option<Encoding>, Error> {
    let words: Vec<_> = options.iter().flat_map(|option| option.split_whitespace()).collect();
    let named = words.iter().rposition(|word| *word == "-encoding");
    let parsed = named.map(|at| words.get(at + 1).unwrap_or(&"").parse::<Encoding>());
    parsed.transpose().map_err(|error| Error::Usage(error.to_string()))
}
