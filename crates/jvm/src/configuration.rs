//! Finds the parts of a JDK's configuration that a distribution keeps outside the JDK.
//!
//! Debian links each file to `/etc`, Arch links all of `conf`, and Red Hat's `java.security` takes
//! in the system's cryptographic policy.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

/// What Red Hat's builds before JDK 24 read, if `java.security` has [`USES_SYSTEM_POLICY`].
const SYSTEM_POLICY: &str = "/etc/crypto-policies/back-ends/java.config";
const USES_SYSTEM_POLICY: &str = "security.useSystemPropertiesFile";
/// Far more than a JDK has. It ends a walk that a link has led astray.
const MAX_ENTRIES: usize = 10_000;

/// The paths, by the names that the JDK will use, that lead out of `home`.
pub fn outside(home: &Path) -> Vec<PathBuf> {
    let (mut found, mut seen) = (Vec::new(), BTreeSet::new());
    let mut pending = vec![home.join("lib"), home.join("conf")];
    while let Some(path) = pending.pop()
        && seen.len() < MAX_ENTRIES
    {
        let is_link = path.is_symlink();
        let is_included = !path.starts_with(home);
        let real = match is_link || is_included {
            true => path.canonicalize().unwrap_or_default(),
            false => path.clone(),
        };
        if !real.is_absolute() || real.ends_with("src.zip") {
            continue;
        }
        if (is_link || is_included) && !real.starts_with(home) {
            found.extend(own_folder_in_etc(&real));
            found.push(path.clone());
        }
        if !seen.insert(real) {
            continue;
        }
        if let Ok(entries) = path.read_dir() {
            pending.extend(entries.flatten().map(|entry| entry.path()));
        } else if is_included || path.starts_with(home.join("conf/security")) {
            pending.extend(included_by(&path, home));
        }
    }
    found
}

/// One mount of a folder such as `/etc/java-17-openjdk` is quicker than one for each file in it.
fn own_folder_in_etc(path: &Path) -> Option<PathBuf> {
    let is_own = |folder: &&Path| {
        folder.parent() == Some(Path::new("/etc"))
            && folder.to_string_lossy().starts_with("/etc/java")
    };
    path.ancestors().find(is_own).map(Path::to_owned)
}

/// The files that a file of security properties makes the JDK read. A name with a property other
/// than `java.home` is left out: Red Hat's lead to files in `conf`, which are all looked at.
fn included_by(file: &Path, home: &Path) -> Vec<PathBuf> {
    let bytes = std::fs::read(file).unwrap_or_default();
    let folder = file.canonicalize().ok().and_then(|file| Some(file.parent()?.to_owned()));
    let is_separator = |c: char| c.is_whitespace() || c == '=' || c == ':';
    let included = |line: &str| {
        let (key, value) = line.trim().split_once(is_separator)?;
        let value = value.trim_start_matches(is_separator).replace("${java.home}", home.to_str()?);
        match key {
            USES_SYSTEM_POLICY if value == "true" => Some(SYSTEM_POLICY.into()),
            "include" if !value.contains("${") => Some(folder.as_ref()?.join(value)),
            _ => None,
        }
    };
    String::from_utf8_lossy(&bytes).lines().filter_map(included).filter(|it| it.is_file()).collect()
}
