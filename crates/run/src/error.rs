//! Why a guest did not get to run.

use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};
use skep_text::decode::StrayBytes;
use skep_text::terminal;

use crate::remedy::Remedy;

/// Whose fault an outcome is. Only what the guest did is ever a mark.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Blame {
    /// The guest did it, be it good or bad.
    #[default]
    Guest,
    /// The caller asked for something that cannot be done, or gave a broken test or library.
    Caller,
    /// skep or the machine failed. Another try may succeed.
    Skep,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// The options are wrong, or ask for what cannot be enforced.
    #[error("{0}")]
    Usage(String),
    /// The same, with a way out.
    #[error("{0}\n{1}")]
    Unmet(String, Remedy),
    /// There is no such file, program or class.
    #[error("{0}")]
    NotFound(String),
    /// The sources do not compile. The text is javac's.
    #[error("{0}")]
    Compile(String),
    /// A source has bytes, outside its comments, that mean nothing in its encoding.
    #[error("{}{}\n", self.problem(), Remedy::NameEncoding)]
    Encoding { file: String, stray: StrayBytes },
    /// Admission refused the code.
    #[error("{0}")]
    Rejected(String),
    /// A signal ended the job while it was being compiled.
    #[error("the compiler was ended by signal {0}")]
    Interrupted(u8),
    /// skep itself, or the system, failed.
    #[error("{0}")]
    Failed(String),
    /// Any of the others, with a way out.
    #[error("{}", Remedy::after(&.0.problem(), Some(*.1)))]
    Advised(Box<Error>, Remedy),
}

impl Error {
    pub fn blame(&self) -> Blame {
        match self {
            Self::Compile(_) | Self::Encoding { .. } | Self::Rejected(_) => Blame::Guest,
            Self::Usage(_) | Self::Unmet(..) | Self::NotFound(_) => Blame::Caller,
            Self::Interrupted(_) | Self::Failed(_) => Blame::Skep,
            Self::Advised(error, _) => error.blame(),
        }
    }

    /// The same error, with this remedy if there is one.
    pub fn advised(self, remedy: impl Into<Option<Remedy>>) -> Self {
        match remedy.into() {
            Some(remedy) => Self::Advised(self.into(), remedy),
            None => self,
        }
    }

    /// What the compiler said, if the sources failed to compile or reached one of its limits.
    pub fn into_compile_messages(self) -> Result<String, Self> {
        match self {
            Self::Compile(messages) => Ok(messages),
            Self::Advised(error, _) if matches!(*error, Self::Compile(_)) => Ok(error.problem()),
            other => Err(other),
        }
    }

    /// What went wrong, without the remedy.
    pub fn problem(&self) -> String {
        match self {
            Self::Unmet(problem, _) => problem.clone(),
            Self::Advised(error, _) => error.problem(),
            Self::Encoding { file, stray } => {
                format!("{}:{}: error: {stray}\n", terminal::line(file), stray.line)
            }
            other => other.to_string(),
        }
    }

    pub fn remedy(&self) -> Option<Remedy> {
        match self {
            Self::Unmet(_, remedy) | Self::Advised(_, remedy) => Some(*remedy),
            Self::Encoding { .. } => Some(Remedy::NameEncoding),
            _ => None,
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
