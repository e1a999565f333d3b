//! Class files by name, from jars, folders or memory.

mod disk;
mod layout;
mod read;

use std::fmt;
use std::hash::BuildHasher;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use crate::archive::{ArchiveError, Jar, Manifest};
use crate::error::ErrorKind::{NoClassDefFoundError, SecurityException, Unreadable};
use crate::file::{ClassFile, Dialect, Malformed};
use crate::text;
pub use disk::expand_wildcard;
pub use layout::is_bundled_jar;

/// An input that cannot be read at all, as opposed to one with faulty classes.
#[derive(Debug, thiserror::Error)]
#[error("{}: {problem}", skep_text::terminal::line(&path.to_string_lossy()))]
pub struct InputError {
    pub path: PathBuf,
    pub problem: String,
}

impl InputError {
    pub(crate) fn new(path: &Path, problem: impl fmt::Display) -> Self {
        InputError { path: path.into(), problem: problem.to_string() }
    }
}

/// Which entries of a jar or a folder are classes, and of what name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum View {
    /// Each is named by its path, and `META-INF/` is left out.
    Flat,
    /// As its makers meant it: with versioned entries, `BOOT-INF/`, `WEB-INF/` and their jars.
    Packaged,
    /// As a class loader sees it: each by its path, and versioned entries too.
    Loadable,
    /// Under every name by which it could come to be loaded.
    Exhaustive,
}

/// What a class is to its input.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Own,
    /// Under `BOOT-INF/classes/` or `WEB-INF/classes/`, where a framework looks for it.
    Application,
    /// In a nested jar.
    Bundled,
    /// Beside the input or on its `Class-Path`: linked against, and not judged.
    Context,
}

/// Classes, each inflated and parsed when first needed. Of several of a name, the first counts.
pub(crate) struct ClassSet<'a> {
    pub dialect: Dialect,
    view: View,
    /// The manifest of the first jar or folder.
    pub manifest: Option<Manifest>,
    /// The classes named in `META-INF/services/`.
    pub providers: Vec<Vec<u8>>,
    /// Classes that one jar holds twice.
    pub duplicates: Vec<u32>,
    /// Entries, classes or not, whose path leads out of their jar.
    pub escaping: Vec<String>,
    jars: Vec<(String, Jar<'a>)>,
    entries: Vec<Entry<'a>>,
    names: Vec<u8>,
    index: HashTable<u32>,
    hasher: RandomState,
}

struct Entry<'a> {
    name: Range<usize>,
    origin: Origin<'a>,
    role: Role,
    parsed: OnceLock<Box<Result<ClassFile, Malformed>>>,
}

#[derive(Clone)]
enum Origin<'a> {
    Jar { jar: u32, position: u32 },
    File(PathBuf),
    Memory(&'a [u8]),
}

impl<'a> ClassSet<'a> {
    pub fn new(dialect: Dialect, view: View) -> Self {
        ClassSet {
            dialect,
            view,
            manifest: None,
            providers: Vec::new(),
            duplicates: Vec::new(),
            escaping: Vec::new(),
            jars: Vec::new(),
            entries: Vec::new(),
            names: Vec::new(),
            index: HashTable::new(),
            hasher: RandomState::default(),
        }
    }

    pub fn indexes(&self) -> Range<u32> {
        0..self.entries.len() as u32
    }

    pub fn find(&self, name: &[u8]) -> Option<u32> {
        self.index.find(self.hasher.hash_one(name), |&index| self.name(index) == name).copied()
    }

    /// Whether this is the input's to answer for, and is the class of its name that counts.
    pub fn is_judged(&self, index: u32) -> bool {
        let name = self.name(index);
        self.role(index) != Role::Context && (escapes(name) || self.find(name) == Some(index))
    }

    pub fn name(&self, index: u32) -> &[u8] {
        &self.names[self.entry(index).name.clone()]
    }

    pub fn role(&self, index: u32) -> Role {
        self.entry(index).role
    }

    /// The file or the jar entry that a class comes from.
    pub fn origin(&self, index: u32) -> String {
        match &self.entry(index).origin {
            &Origin::Jar { jar, position } => {
                let (label, jar) = &self.jars[jar as usize];
                format!("{label}!/{}", text::plain(jar.entry(position as usize).name()))
            }
            Origin::File(path) => label(path),
            Origin::Memory(_) => text::plain(self.name(index)) + ".class",
        }
    }

    /// Whether a class here and one in another set come from one file on disk.
    pub fn is_same_file(&self, index: u32, other: &ClassSet, other_index: u32) -> bool {
        let file = |origin: String| Path::new(origin.split("!/").next()?).canonicalize().ok();
        file(self.origin(index)).is_some_and(|path| Some(path) == file(other.origin(other_index)))
    }

    /// The class file, unless its format is wrong or its name could leave the namespace.
    pub fn file(&self, index: u32) -> Result<&ClassFile, &Malformed> {
        let (entry, name) = (self.entry(index), self.name(index));
        let parse = || {
            SecurityException
                .unless(!name.starts_with(b"java/"), "only the JDK may define classes in java.*")?;
            NoClassDefFoundError.unless(!escapes(name), "its path leads out of its jar")?;
            let bytes = self.read(&entry.origin).map_err(|error| Unreadable.because(error))?;
            ClassFile::parse(bytes, Some(name), self.dialect)
        };
        let named =
            |Malformed { error, interfaces }| Malformed { error: error.in_class(name), interfaces };
        entry.parsed.get_or_init(|| Box::new(parse().map_err(named))).as_ref().as_ref()
    }

    fn entry(&self, index: u32) -> &Entry<'a> {
        &self.entries[index as usize]
    }

    fn read(&self, origin: &Origin) -> Result<Vec<u8>, ArchiveError> {
        match origin {
            &Origin::Jar { jar, position } => {
                self.jars[jar as usize].1.entry(position as usize).read()
            }
            Origin::File(path) => Ok(read::read(path)?),
            Origin::Memory(bytes) => Ok(read::bounded(*bytes, bytes.len() as u64)?),
        }
    }

    /// Adds a class, and returns the one that shadows it, if any.
    fn push(&mut self, name: &[u8], origin: Origin<'a>, role: Role) -> Option<u32> {
        let (index, start) = (self.entries.len() as u32, self.names.len());
        match name.is_ascii() {
            true => self.names.extend_from_slice(name),
            false => self.names.extend_from_slice(&text::encode(&text::decode(name))),
        }
        self.entries.push(Entry {
            name: start..self.names.len(),
            origin,
            role,
            parsed: OnceLock::new(),
        });
        let name_of = |index: &u32| &self.names[self.entries[*index as usize].name.clone()];
        let (name, hash) = (name_of(&index), |index: &u32| self.hasher.hash_one(name_of(index)));
        if name.starts_with(b"/") {
            return None;
        }
        let first = *self
            .index
            .entry(hash(&index), |other| name_of(other) == name, hash)
            .or_insert(index)
            .get();
        (first != index).then_some(first)
    }

    fn reserve(&mut self, count: usize) {
        self.entries.reserve(count);
        let name_of = |index: &u32| &self.names[self.entries[*index as usize].name.clone()];
        self.index.reserve(count, |index| self.hasher.hash_one(name_of(index)));
    }
}

/// Whether a path inside a jar could name a file outside it.
fn escapes(path: &[u8]) -> bool {
    let has_two_dots = || memchr::memchr_iter(b'.', path).any(|at| path.get(at + 1) == Some(&b'.'));
    path.starts_with(b"/")
        || has_two_dots() && path.split(|byte| b"/\\".contains(byte)).any(|part| part == b"..")
}

fn label(path: &Path) -> String {
    skep_text::terminal::line(&path.to_string_lossy()).into_owned()
}
