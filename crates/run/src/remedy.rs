//! What to do about a failure, as a value. Each interface puts it in its own words.

use std::fmt;

use serde::{Deserialize, Serialize};
use skep_keeper::Limit;
use skep_text::units::show_size;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Remedy {
    RaiseLimit {
        limit: Limit,
    },
    GiveMemory {
        least_bytes: u64,
    },
    ChooseMainClass,
    ChooseEntry,
    NameEncoding,
    InstallJdk,
    /// The target is no source of a known language, and may be a program.
    UseExec,
}

/// In the words of the command line.
impl fmt::Display for Remedy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::RaiseLimit { limit } => {
                let option = match limit {
                    Limit::Time => "time",
                    Limit::Cpu => "cpu",
                    Limit::Memory => "memory",
                    Limit::Disk => "disk",
                    Limit::Output => "output",
                };
                write!(f, "raise it with --{option}")
            }
            Self::GiveMemory { least_bytes } => {
                write!(f, "use at least --memory {}", show_size(least_bytes))
            }
            Self::ChooseMainClass => f.write_str("choose one with --main CLASS"),
            Self::ChooseEntry => f.write_str("choose one with --main FILE"),
            Self::NameEncoding => {
                f.write_str("save it as UTF-8, or name its encoding, as in --encoding windows-1252")
            }
            Self::InstallJdk => f.write_str("install a JDK, or name one with --java HOME"),
            Self::UseExec => f.write_str("run other programs with `skep exec`"),
        }
    }
}
