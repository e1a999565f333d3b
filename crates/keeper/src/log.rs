//! The log that a user's keepers share. It tells of templates, and holds nothing of a guest's.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::SystemTime;

pub const FILE_NAME: &str = "keepers.log";
/// A longer log is renamed to `keepers.log.1`, in place of the one before.
const MAX_BYTES: u64 = 1 << 20;

static PATH: OnceLock<PathBuf> = OnceLock::new();

/// Until this is called, as in a cold keeper, nothing is logged.
pub fn open(folder: &Path) {
    PATH.get_or_init(|| folder.join(FILE_NAME));
}

pub fn log(message: impl Display) {
    let Some(path) = PATH.get() else { return };
    if path.metadata().is_ok_and(|file| file.len() > MAX_BYTES) {
        let _ = fs::rename(path, path.with_extension("log.1"));
    }
    let (time, message) =
        (humantime::format_rfc3339_millis(SystemTime::now()), message.to_string());
    let line = format!("{time} {} {}\n", std::process::id(), skep_text::terminal::line(&message));
    // A keeper that cannot log still serves. One write keeps the lines of several keepers apart.
    let file = File::options().create(true).append(true).open(path);
    let _ = file.and_then(|mut file| file.write_all(line.as_bytes()));
}
