//! Why a jar cannot be read.

use std::io;

/// Why an archive, or one of its entries, cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum ArchiveError {
    #[error("{0}")]
    Io(#[from] io::Error),
    #[error("not a jar, or a truncated one: it has no zip end record")]
    NoEnd,
    #[error("damaged jar: {0}")]
    Damaged(&'static str),
    #[error("entry {name:?} {problem}")]
    Entry { name: String, problem: &'static str },
    #[error("{name}: {error}")]
    Nested { name: String, error: Box<ArchiveError> },
    #[error("refused as a zip bomb: {0}")]
    Bomb(String),
    #[error("META-INF/MANIFEST.MF:{line}: {problem}")]
    Manifest { line: usize, problem: &'static str },
}
