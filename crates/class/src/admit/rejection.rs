//! Why a guest is not admitted.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::capability::Capability;
use crate::error::{CodeLocation, Error};

/// Its text is safe for a terminal, and may span lines.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Rejection {
    /// A jar is truncated, a bomb, or holds a path that leads out of it.
    UnsafeArchive {
        name: String,
        problem: String,
    },
    NoMainClass(String),
    /// The main class, or a supertype of it, does not load or verify.
    MainClass(Error),
    /// A class cannot be searched for what is denied, or cannot be given its events.
    Unchecked(Error),
    Denied {
        /// The capability or the pattern.
        denial: String,
        /// Whether it is `class-loaders`, denied only because something else is.
        implied: bool,
        /// The class or member that the code uses.
        target: String,
        /// The calls from `main`, or else just the place of the use.
        path: Vec<CodeLocation>,
    },
    /// A class of a guest that is verified whole does not load or verify.
    Unverified(Error),
}

impl Rejection {
    pub(super) fn archive(name: &str, problem: impl fmt::Display) -> Self {
        Rejection::UnsafeArchive {
            name: crate::text::plain(name.as_bytes()),
            problem: problem.to_string(),
        }
    }
}

impl std::error::Error for Rejection {}

impl fmt::Display for Rejection {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Rejection::UnsafeArchive { name, problem } => write!(out, "{name}: {problem}"),
            Rejection::NoMainClass(name) => {
                write!(out, "the main class {name} is not on the class path")
            }
            Rejection::MainClass(error) => write!(out, "the main class cannot load: {error}"),
            Rejection::Unverified(error) => write!(out, "a class cannot load: {error}"),
            Rejection::Unchecked(error) => {
                write!(out, "the policy cannot be applied to a class: {error}")
            }
            Rejection::Denied { denial, implied, target, path } => {
                write!(out, "{denial} is denied, and the code uses {target}")?;
                for (step, place) in path.iter().enumerate() {
                    write!(out, "\n{} {place}", if step == 0 { "from" } else { "  ->" })?;
                }
                if *implied {
                    let name = Capability::ClassLoaders;
                    write!(
                        out,
                        "\nclasses defined at run time would escape the check; allow them with --allow {name}"
                    )?;
                }
                Ok(())
            }
        }
    }
}
