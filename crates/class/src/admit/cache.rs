//! Verdicts on disk, by a hash of all that they depend on.
//!
//! The first bits of the hash choose one of a fixed number of files, so the cache never grows
//! past that, and needs no cleaning. A file that cannot be read or written is only a miss.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Code, Denials, Guest, Rejection};
use crate::capability::CATALOGUE;

/// Raise this whenever a verdict, or the form in which it is stored, could change.
const VERSION: u32 = 5;

/// The hexadecimal digits of the hash that name a file.
const NAME_DIGITS: usize = 3;

pub struct Cache(PathBuf);

/// The place of one verdict.
pub struct Slot<'c> {
    folder: &'c Path,
    key: String,
}

/// Of a guest that passed, the position of a watched property that it may set.
pub type Verdict = Result<Option<usize>, Rejection>;

#[derive(Serialize, Deserialize)]
struct Record {
    version: u32,
    key: String,
    verdict: Verdict,
}

impl Cache {
    pub fn new(folder: PathBuf) -> Self {
        Cache(folder)
    }

    /// `None` if a library is a folder, whose content can change unseen.
    pub fn slot(
        &self,
        java_home: &Path,
        libraries: &[PathBuf],
        guest: &Guest,
        denials: &Denials,
    ) -> Option<Slot<'_>> {
        let mut hasher = blake3::Hasher::new();
        let mut add = |bytes: &[u8]| _ = hasher.update(&bytes.len().to_le_bytes()).update(bytes);
        add(format!("{VERSION} {} {denials:?} {:?}", env!("CARGO_PKG_VERSION"), guest.main_class)
            .as_bytes());
        add(CATALOGUE.as_bytes());
        add(guest.watched.join(" ").as_bytes());
        for path in [&java_home.join("lib/modules")].into_iter().chain(libraries) {
            let file = fs::metadata(path).ok().filter(fs::Metadata::is_file)?;
            add(format!(
                "{:?}",
                (file.dev(), file.ino(), file.size(), file.ctime(), file.ctime_nsec())
            )
            .as_bytes());
        }
        for (code, trusted) in &guest.code {
            let parts = code.parts();
            add(format!("{} {trusted} {}", matches!(code, Code::Jar { .. }), parts.len())
                .as_bytes());
            for (name, bytes) in parts {
                add(name.as_bytes());
                add(bytes);
            }
        }
        Some(Slot { folder: &self.0, key: hasher.finalize().to_string() })
    }
}

impl Slot<'_> {
    pub fn read(&self) -> Option<Verdict> {
        let record: Record = serde_json::from_slice(&fs::read(self.path()).ok()?).ok()?;
        (record.version == VERSION && record.key == self.key).then_some(record.verdict)
    }

    /// Writes and then renames, so that no reader sees parts of two records.
    pub fn write(&self, verdict: &Verdict) {
        let record = Record { version: VERSION, key: self.key.clone(), verdict: verdict.clone() };
        let draft = self.folder.join(format!("{}.{}", self.key, std::process::id()));
        let written =
            DirBuilder::new().recursive(true).mode(0o700).create(self.folder).and_then(|()| {
                fs::write(&draft, serde_json::to_vec(&record)?)?;
                fs::rename(&draft, self.path())
            });
        if written.is_err() {
            _ = fs::remove_file(draft);
        }
    }

    fn path(&self) -> PathBuf {
        self.folder.join(&self.key[..NAME_DIGITS])
    }
}
