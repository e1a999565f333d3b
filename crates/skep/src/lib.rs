//! Runs untrusted Java, and any other Linux program, in a cell that the kernel enforces.
//!
//! Every job takes one path: compile, admit, claim a cell, supervise, report.
//!
//! ```
//! use skep::{Io, Job, Skep, Source, Status, Target};
//!
//! let text = r#"class Main { public static void main(String[] a) { System.out.print("hi"); } }"#;
//! let job = Job::new(Target::Sources(vec![Source::new("Main.java", text)]));
//! let (mut output, mut errors) = (Vec::new(), Vec::new());
//! let finished = Skep::new()?.run(&job, Io::new(&mut output, &mut errors));
//! assert_eq!((finished.report.status, &output[..]), (Status::Ok, &b"hi"[..]));
//! # Ok::<(), skep::Error>(())
//! ```

#![forbid(unsafe_code)]

use std::ops::{Deref, DerefMut};
use std::path::PathBuf;

pub use skep_gate as gate;
pub use skep_grade as grade;
pub use skep_grade::batch;
pub use skep_plugin as plugin;
pub use skep_policy as policy;
pub use skep_run::{
    Blame, Built, Code, Compiled, Control, Denial, Error, Finished, Input, Io, Isolation,
    JavaOptions, Job, Limit, Main, Options, Part, Project, Remedy, Report, Request, Role, Runner,
    Source, Status, Target, files,
};

#[cfg(any(doc, doctest))]
#[doc = include_str!("../../../docs/library.md")]
pub mod guide {}

/// The way to cells. It holds no process or connection, and any number of threads may share it.
///
/// It has the methods of [`Runner`], such as [`run`](Runner::run), [`compile`](Runner::compile)
/// and [`warm`](Runner::warm).
#[derive(Clone, Debug)]
pub struct Skep(Runner);

impl Skep {
    /// Uses the `skep` program that `SKEP_BINARY` names, or else the one on `PATH`, for templates.
    /// It must be of the same version as this library.
    pub fn new() -> Result<Self, Error> {
        Runner::new().map(Self)
    }

    pub fn with_binary(binary: PathBuf) -> Self {
        Self(Runner::with_binary(binary))
    }

    /// Prepares to open the job's code as a plugin. See [`plugin::Builder::new`].
    pub fn plugin(&self, job: Job, api: &str) -> plugin::Builder {
        plugin::Builder::new(self, job, api)
    }
}

impl Deref for Skep {
    type Target = Runner;

    fn deref(&self) -> &Runner {
        &self.0
    }
}

impl DerefMut for Skep {
    fn deref_mut(&mut self) -> &mut Runner {
        &mut self.0
    }
}
