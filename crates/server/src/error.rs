//! Why a server or a worker could not start.

use std::fmt::Display;

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(pub(crate) String);

impl Error {
    /// `what` completes "cannot …".
    pub(crate) fn doing<E: Display>(what: impl Display) -> impl Fn(E) -> Self {
        move |error| Self(format!("cannot {what}: {error}"))
    }
}
