//! Why a job had no template.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum ColdReason {
    /// The caller asked for a cold start.
    Requested,
    /// A runtime with this option is never forked.
    Unforkable(String),
    /// See [`Plan::must_be_cold`](skep_jail::Plan::must_be_cold).
    ProgramsWithoutNamespaces,
    /// Its template is warming up.
    Warming,
    /// Its template was not started, because enough others are warming up.
    OthersWarming,
    /// Its template does not fit beside those that are in use.
    NoRoom,
    CallerMoreConfined,
    /// Its keeper is frozen, or left before it answered.
    NoAnswer,
    /// Its template, or a cell from it, could not be made.
    Failed(String),
}

impl fmt::Display for ColdReason {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::Requested => "a cold start was asked for",
            Self::Unforkable(option) => return write!(out, "a JVM with {option:?} is not forked"),
            Self::ProgramsWithoutNamespaces => {
                "under --isolation landlock, a job that starts programs has no template"
            }
            Self::Warming => "its template is warming up",
            Self::OthersWarming => "it has no template yet, and others are warming up",
            Self::NoRoom => {
                "its template does not fit beside those in use; see `skep status` and SKEP_TEMPLATE_MEMORY"
            }
            Self::CallerMoreConfined => "the caller is more confined than the template",
            Self::NoAnswer => "the template's keeper did not answer",
            Self::Failed(why) => return write!(out, "its template failed: {why}"),
        })
    }
}
