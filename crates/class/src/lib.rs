//! Parses, verifies, links and rewrites Java class files.
//!
//! [`check`] judges inputs on disk, and [`admit`] judges a guest before it runs. Neither runs a
//! JVM: the JDK's classes are read from its `lib/modules`.

#![forbid(unsafe_code)]

pub mod admit;
mod archive;
mod capability;
pub mod check;
mod classes;
mod error;
mod file;
pub mod limits;
mod link;
mod namespace;
mod outline;
mod pattern;
mod platform;
pub mod rewrite;
mod table;
mod text;
mod verify;

pub use archive::{ArchiveError, Entry, Jar, JarWriter, Manifest};
pub use capability::Capability;
pub use classes::{InputError, expand_wildcard, is_bundled_jar};
pub use error::{CodeLocation, Details, Error, ErrorKind};
pub use outline::{Main, Outline};
pub use pattern::{Pattern, PatternError};
pub use platform::Platform;
#[cfg(any(feature = "fuzzing", clippy))]
pub use platform::symbols::Symbols;
