//! The paths that shipped rules name. One that is misspelt would make its rule match nothing.

use std::path::{Path, PathBuf};

use super::rules::Rules;

/// A guest's work directory, which exists only in its cell.
const WORK: &str = "/skep/work";

impl Rules {
    /// Names each secret, file or folder of a rule that does not exist on this machine.
    pub fn missing_paths(&self) -> impl Iterator<Item = String> {
        let secrets =
            self.secrets.iter().flat_map(|(rule, all)| all.iter().map(move |own| (rule, own)));
        secrets.filter_map(|(rule, path)| missing(rule, path)).chain(self.missing_folders())
    }

    /// The same, without the secrets.
    pub(super) fn missing_folders(&self) -> impl Iterator<Item = String> {
        self.paths.iter().filter_map(|(rule, path)| missing(rule, path))
    }
}

fn missing(rule: &str, path: &Path) -> Option<String> {
    let exists = path.starts_with(WORK) || path.canonicalize().is_ok_and(|real| real == path);
    (!exists).then(|| format!("rule {rule:?}: {path:?} does not exist"))
}

/// The path as events write it, if it exists here.
pub(super) fn real_path(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.into())
}
