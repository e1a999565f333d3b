//! The one path of every job: compile, admit, claim a cell, supervise, report.

#![forbid(unsafe_code)]

mod admit;
pub mod buffers;
mod build;
mod cache;
mod calls;
pub mod code;
pub mod collect;
mod compile;
pub mod doctor;
mod error;
mod first_bytes;
mod folders;
mod gated;
mod java;
mod job;
pub mod language;
mod learn;
mod plan;
mod programs;
mod project;
mod remedy;
mod report;
pub mod request;
mod run;
mod runner;
mod series;
mod session;
mod tenant;
mod work;

pub use build::Built;
#[cfg(any(feature = "fuzzing", clippy))]
pub use calls::fuzz as fuzz_calls;
pub use code::{Code, Part, Source};
pub use compile::{Compiled, make_archives};
pub use error::{Blame, Error};
pub use folders::{cache_folder, data_folder, make_private};
pub use job::{Io, JavaOptions, Job, Options, Target};
pub use learn::Learnt;
pub use project::{Compilation, Files, Project, has_extension};
pub use remedy::Remedy;
pub use report::{Report, Status, milliseconds};
pub use request::Request;
pub use run::Finished;
pub use runner::Runner;
pub use series::Series;
pub use session::Session;
pub use skep_channel as channel;
pub use skep_gate as gate;
pub use skep_gate::Denial;
pub use skep_jail::{Isolation, files};
pub use skep_jvm::{Jdk, Main, Role};
pub use skep_keeper::{Budget, Control, Input, Limit};
pub use skep_policy as policy;
pub use tenant::serve_if_helper;
