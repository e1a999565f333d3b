//! Why something was not done.

use std::fmt::Display;
use std::path::Path;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    /// A file or an argument is wrong.
    #[error("{0}")]
    Invalid(String),
    /// A node's policy, or one of its limits, does not allow it.
    #[error("{0}")]
    Refused(String),
    /// The system, a link or skep itself failed.
    #[error("{0}")]
    Failed(String),
    /// The node dropped so many of a session's messages at this point. The session goes on.
    #[error("{0} messages were lost, because this application was too far behind")]
    Lost(u32),
}

impl Error {
    /// `what` completes "cannot …".
    pub(crate) fn doing<E: Display>(what: &str) -> impl Fn(E) -> Self {
        move |error| Self::Failed(format!("cannot {what}: {error}"))
    }

    /// `verb` completes "cannot … PATH".
    pub(crate) fn at<E: Display>(verb: &str, path: &Path) -> impl Fn(E) -> Self {
        move |error| Self::Invalid(format!("cannot {verb} {path:?}: {error}"))
    }

    pub(crate) fn refused<T>(why: impl Into<String>) -> Result<T, Self> {
        Err(Self::Refused(why.into()))
    }
}

impl From<skep_run::Error> for Error {
    fn from(error: skep_run::Error) -> Self {
        match error {
            skep_run::Error::Failed(why) => Self::Failed(why),
            other => Self::Invalid(other.to_string()),
        }
    }
}
