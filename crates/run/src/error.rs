//! Why a guest did not get to run.

use std::io;
use std::path::Path;

use crate::Blame;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// The options are wrong, or ask for what cannot be enforced.
    #[error("{0}")]
    Usage(String),
    /// There is no such file, program or class.
    #[error("{0}")]
    NotFound(String),
    /// The sources do not compile. The text is javac's.
    #[error("{0}")]
    Compile(String),
    /// Admission refused the code.
    #[error("{0}")]
    Rejected(String),
    /// A signal ended the job while it was being compiled.
    #[error("the compiler was ended by signal {0}")]
    Interrupted(u8),
    /// skep itself, or the system, failed.
    #[error("{0}")]
    Failed(String),
}

impl Error {
    pub fn blame(&self) -> Blame {
        match self {
            Self::Compile(_) | Self::Rejected(_) => Blame::Guest,
            Self::Usage(_) | Self::NotFound(_) => Blame::Caller,
            Self::Interrupted(_) | Self::Failed(_) => Blame::Skep,
        }
    }

    /// For a failure to read a path that the user named.
    pub fn reading(path: &Path) -> impl Fn(io::Error) -> Self {
        move |error| match error.kind() {
            io::ErrorKind::NotFound => Self::NotFound(format!("{path:?} does not exist")),
            _ => Self::Usage(format!("cannot read {path:?}: {error}")),
        }
    }

    /// `what` completes "cannot …".
    pub fn doing(what: &str) -> impl Fn(io::Error) -> Self {
        move |error| Self::Failed(format!("cannot {what}: {error}"))
    }
}

impl From<skep_jail::Error> for Error {
    fn from(error: skep_jail::Error) -> Self {
        match error {
            skep_jail::Error::Refused(why) => Self::Usage(why),
            other => Self::Failed(other.to_string()),
        }
    }
}
