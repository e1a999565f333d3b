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
    RaiseCompileTime,
    RaiseCompileMemory,
    AllowClassLoaders,
    GiveLibrary,
    /// The grader needs the reference solution.
    GiveSolution,
    /// A class among the tests is one that submissions use.
    ProvideClass,
    /// A case's file is in another encoding, or is no text.
    NameCaseEncoding,
    GiveCpuLimit,
    /// What was named as one submission holds those of a class.
    GradeEach,
}

impl Remedy {
    /// A message with its remedy, if it has one, in the words of the command line.
    pub fn after(message: &str, remedy: Option<Self>) -> String {
        remedy
            .map_or_else(|| message.into(), |remedy| format!("{}\n{remedy}\n", message.trim_end()))
    }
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
            Self::RaiseCompileTime => f.write_str("raise it with --compile-time"),
            Self::RaiseCompileMemory => f.write_str("raise it with --compile-memory"),
            Self::AllowClassLoaders => f.write_str("allow them with --allow class-loaders"),
            Self::GiveLibrary => f.write_str("give the library with --lib"),
            Self::GiveSolution => f.write_str("name the reference solution with --solution"),
            Self::ProvideClass => f.write_str("if it is starter code, move it to --provided"),
            Self::NameCaseEncoding => {
                f.write_str("name its --encoding, or give --binary if it is no text")
            }
            Self::GiveCpuLimit => f.write_str("give a limit with --cpu"),
            Self::GradeEach => f.write_str("grade it with --each"),
        }
    }
}
