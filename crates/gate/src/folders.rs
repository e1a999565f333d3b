//! Which folders skep never proposes as a grant.

use std::path::Path;

/// A folder whose grant would be a surprise, however much of it was read.
pub fn is_broad(folder: &Path) -> bool {
    let depth = folder.components().count() - 1;
    let is_shared = ["/home", "/usr", "/var", "/run", "/mnt", "/media"]
        .iter()
        .any(|top| folder.starts_with(top));
    depth <= 1
        || (depth == 2 && is_shared)
        || std::env::home_dir().is_some_and(|home| home.starts_with(folder))
}
