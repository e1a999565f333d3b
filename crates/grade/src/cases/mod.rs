//! Grading by input and output. What is expected stays with the supervisor.

mod case;
mod compare;
mod content;
pub(crate) mod folder;
pub(crate) mod helper;
mod java;
pub(crate) mod program;
mod run;
mod suite;
mod validator;

pub use case::Case;
pub use compare::{Comparison, KattisFlags};
pub use content::Content;
pub use folder::CaseFolder;
pub(crate) use run::CaseResult;
pub(crate) use suite::{Rules, Session, Suite};
pub use validator::{Judge, Validator};
pub(crate) use validator::{Ready, Score};
