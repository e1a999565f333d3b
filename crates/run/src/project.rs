//! A program in any language, as files in memory.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::remedy::Remedy;

/// Contents by relative path.
pub type Files = BTreeMap<String, Vec<u8>>;

#[derive(Clone, Debug, Default, Serialize)]
pub struct Project {
    /// Its name in the table of languages.
    pub language: String,
    /// Sources and data. Java's may also be classes and jars.
    pub files: Files,
    /// The file to start from, if there are several.
    pub entry: Option<String>,
    /// Compile only the entry and what it leads to, as naming that one file to a compiler would.
    pub only_reachable: bool,
    /// For a language other than Java. javac's are among the job's options.
    pub compiler_options: Vec<String>,
}

/// What a compiler said and took, whether or not it succeeded.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Compilation {
    pub messages: String,
    pub took: Duration,
    pub timed_out: bool,
    pub was_cached: bool,
    #[serde(skip)]
    pub warm: bool,
    /// If it met one of its limits.
    #[serde(skip)]
    pub remedy: Option<Remedy>,
}

/// In either case.
pub fn has_extension(path: &str, extension: &str) -> bool {
    path.rsplit_once('.').is_some_and(|(_, own)| own.eq_ignore_ascii_case(extension))
}

/// The last step of a path, without its extension.
pub(crate) fn stem(path: &str) -> &str {
    let name = path.rsplit('/').next().unwrap_or(path);
    name.rsplit_once('.').map_or(name, |(stem, _)| stem)
}
