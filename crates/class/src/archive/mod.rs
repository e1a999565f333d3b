//! Jars, read as `java.util.zip.ZipFile` reads them.
//!
//! Zip readers disagree on crafted archives: on which end record counts, on where the directory
//! starts, on which of two equal names wins. What is checked must be what the JVM loads, so this
//! reader makes the JDK's choice each time, which no general zip library does.

mod directory;
mod error;
mod manifest;
mod storage;
mod writer;

use std::borrow::Cow;
use std::cell::RefCell;
use std::path::Path;

use zlib_rs::{Inflate, InflateFlush, Status};

use crate::limits;
use directory::{Directory, Record};
pub use error::ArchiveError;
pub use manifest::Manifest;
use storage::Storage;
pub use writer::JarWriter;

pub(crate) const INDEX: &str = "META-INF/INDEX.LIST";
pub(crate) const MANIFEST: &str = "META-INF/MANIFEST.MF";

/// A jar whose directory is sound and whose declared sizes are within [`limits`].
pub struct Jar<'a> {
    storage: Storage<'a>,
    directory: Directory,
}

/// A file or folder in a [`Jar`].
#[derive(Clone, Copy)]
pub struct Entry<'j> {
    jar: &'j Jar<'j>,
    record: &'j Record,
}

impl<'a> Jar<'a> {
    /// Reads the directory of a jar in memory. The jar may be zip64, and may follow a script.
    pub fn new(bytes: impl Into<Cow<'a, [u8]>>) -> Result<Self, ArchiveError> {
        Self::over(Storage::Memory(bytes.into()))
    }

    /// Reads the directory of a jar on disk, leaving the entries there until they are read.
    pub fn open(path: &Path) -> Result<Self, ArchiveError> {
        Self::over(Storage::open(path)?)
    }

    fn over(storage: Storage<'a>) -> Result<Self, ArchiveError> {
        let directory = Directory::read(&storage)?;
        let jar = Jar { storage, directory };
        jar.refuse_bomb()?;
        Ok(jar)
    }

    /// Every entry in the directory's order, duplicates included.
    pub fn entries(&self) -> impl DoubleEndedIterator<Item = Entry<'_>> + ExactSizeIterator {
        self.directory.records.iter().map(|record| Entry { jar: self, record })
    }

    /// The entry of this name; of several, the last, as for the JVM. Scans the directory.
    pub fn get(&self, name: &str) -> Option<Entry<'_>> {
        self.entries().rfind(|entry| entry.name() == name.as_bytes())
    }

    /// The main section of the manifest, which is empty if the jar has none.
    pub fn manifest(&self) -> Result<Manifest, ArchiveError> {
        match self.entries().rfind(Entry::is_manifest) {
            Some(entry) => Manifest::parse(&entry.read()?),
            None => Ok(Manifest::default()),
        }
    }

    pub(crate) fn entry(&self, position: usize) -> Entry<'_> {
        Entry { jar: self, record: &self.directory.records[position] }
    }

    /// The declared size of the entries that skep inflates.
    pub(crate) fn code_bytes(&self) -> u64 {
        let code = |entry: &Entry| entry.is_parsed() || entry.name().ends_with(b".jar");
        self.entries().filter(code).fold(0, |sum, entry| sum.saturating_add(entry.size()))
    }

    /// How large that may be, with the code of nested jars added.
    pub(crate) fn code_allowance(&self) -> u64 {
        self.plausible_bytes().clamp(limits::SMALL_CODE_BYTES, limits::CODE_BYTES)
    }

    fn plausible_bytes(&self) -> u64 {
        self.storage.len().saturating_mul(limits::EXPANSION)
    }

    fn refuse_bomb(&self) -> Result<(), ArchiveError> {
        let too_large = |entry: &Entry| entry.size() > limits::CLASS_BYTES && entry.is_parsed();
        if let Some(entry) = self.entries().find(too_large) {
            return Err(entry.too_large(limits::CLASS_BYTES));
        }
        let all = self.entries().fold(0u64, |sum, entry| sum.saturating_add(entry.size()));
        if all > self.code_allowance() && self.code_bytes() > self.code_allowance()
            || all > self.plausible_bytes().max(limits::SMALL_ARCHIVE_BYTES)
        {
            let size = self.storage.len();
            return Err(ArchiveError::Bomb(format!("its {size} bytes expand to {all}")));
        }
        Ok(())
    }
}

impl<'j> Entry<'j> {
    /// The path inside the jar, as stored. It is untrusted, and need not be UTF-8.
    pub fn name(&self) -> &'j [u8] {
        self.jar.directory.name(self.record)
    }

    /// The declared size, which [`read`](Self::read) holds the entry to.
    pub fn size(&self) -> u64 {
        self.record.size
    }

    /// Whether the JVM could load a class from it. It does so even from `Name.class/`.
    pub fn is_class(&self) -> bool {
        self.name().ends_with(b".class") || self.name().ends_with(b".class/") && self.size() > 0
    }

    /// For an entry under `META-INF/versions/N/`: `N`, and the path that it stands in for.
    pub fn versioned(&self) -> Option<(u16, &'j [u8])> {
        versioned(self.name())
    }

    /// The content. As in the JVM, its checksum is not consulted.
    pub fn read(&self) -> Result<Vec<u8>, ArchiveError> {
        if self.size() > limits::ENTRY_BYTES {
            return Err(self.too_large(limits::ENTRY_BYTES));
        }
        if self.record.stored_size > 2 * self.size() + (64 << 10) {
            return Err(self.damaged("is far larger than its content"));
        }
        let stored = self.record.data(&self.jar.storage)?;
        let stored = stored.ok_or_else(|| self.damaged("is not where the directory says"))?;
        let content = if self.record.deflated {
            inflate(&stored, self.size() as usize, false)
        } else {
            (stored.len() as u64 == self.size()).then(|| stored.into_owned())
        };
        content.ok_or_else(|| self.damaged("is damaged, or is not of its declared size"))
    }

    fn is_manifest(&self) -> bool {
        self.name().eq_ignore_ascii_case(MANIFEST.as_bytes())
    }

    fn is_parsed(&self) -> bool {
        self.is_class() || self.is_manifest() || self.name() == INDEX.as_bytes()
    }

    fn damaged(&self, problem: &'static str) -> ArchiveError {
        ArchiveError::Entry { name: String::from_utf8_lossy(self.name()).into_owned(), problem }
    }

    fn too_large(&self, limit: u64) -> ArchiveError {
        let (name, size) = (String::from_utf8_lossy(self.name()), self.size());
        ArchiveError::Bomb(format!("entry {name:?} has {size} bytes; the limit is {limit}"))
    }
}

/// See [`Entry::versioned`].
pub(crate) fn versioned(path: &[u8]) -> Option<(u16, &[u8])> {
    let rest = path.strip_prefix(b"META-INF/versions/")?;
    let slash = rest.iter().position(|&byte| byte == b'/')?;
    let digits = str::from_utf8(&rest[..slash]).ok().filter(|n| !n.starts_with(['0', '+']))?;
    Some((digits.parse().ok()?, &rest[slash + 1..]))
}

/// Inflates a stream that must hold exactly `size` bytes.
pub(crate) fn inflate(stream: &[u8], size: usize, zlib_header: bool) -> Option<Vec<u8>> {
    /// The inflater's fast loop runs only while the output has room for a longest match.
    const SLACK: usize = 300;
    thread_local! {
        static INFLATER: RefCell<Inflate> = RefCell::new(Inflate::new(false, 15));
    }
    INFLATER.with_borrow_mut(|inflater| {
        inflater.reset(zlib_header);
        let mut content = vec![0; size + SLACK];
        let status = inflater.decompress(stream, &mut content, InflateFlush::Finish).ok()?;
        content.truncate(size);
        (status == Status::StreamEnd && inflater.total_out() == size as u64).then_some(content)
    })
}
