//! A submission's files in memory, within the limits.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use skep_run::code::tree::{self, Item};
use skep_run::{Error, has_extension};

use crate::results::Student;

/// The most that a submission, or a folder of tests, may hold.
pub(crate) const MAX_BYTES: u64 = 256 << 20;
const MAX_FILES: usize = 20_000;
const MAX_SOURCE_BYTES: usize = 32 << 20;

/// Contents, by relative path.
pub type Files = Vec<(String, Vec<u8>)>;

#[derive(Clone)]
pub struct Submission {
    /// What results call it.
    pub path: String,
    pub student: Option<Student>,
    pub(crate) files: Result<Files, Error>,
    pub(crate) notes: Vec<String>,
}

/// Gathers files, and refuses more than a submission may hold.
#[derive(Default)]
pub(crate) struct Collector {
    pub files: Files,
    pub notes: Vec<String>,
    /// Of all that was ever added, so that archives within archives share one limit.
    bytes: u64,
    count: usize,
}

impl Submission {
    /// Archives among the files are opened when it is graded, if there is no source beside them.
    pub fn new(path: impl Into<String>, files: Files) -> Self {
        let mut collector = Collector::default();
        let added = files.iter().try_for_each(|(name, bytes)| collector.add(name, &bytes[..]));
        collector.finish(path.into(), added.map_err(|error| Error::Rejected(error.to_string())))
    }
}

impl Collector {
    /// Adds a file, or all that is in a folder but for the paths in `apart`.
    pub fn read(&mut self, path: &Path, apart: &[PathBuf]) -> Result<(), Error> {
        let root = path.canonicalize().map_err(Error::reading(path))?;
        if !root.is_dir() {
            return self.read_file(&file_name(path), path);
        }
        // Maven's folders keep their place, by which resources are found and tests open files.
        let maven = ["src/main", "src/test"].into_iter().find_map(|place| {
            let folder = if root.ends_with("java") { root.parent()? } else { &root };
            folder.ends_with(place).then_some((folder, place))
        });
        let (path, place) = maven.unwrap_or((path, ""));
        let apart: Vec<_> = apart.iter().filter(|path| !root.starts_with(path)).cloned().collect();
        let (mut notes, wanted) = (Vec::new(), |path: &Path| is_content(&file_name(path)));
        let visited = tree::visit(path, &apart, &mut notes, wanted, |item| match item {
            Item::File(path, file) => self.add(&format!("{place}/{}", path.display()), file),
            Item::Folder(..) => Ok(()),
        });
        self.notes.append(&mut notes);
        visited.map_err(|error| self.blame(error))
    }

    pub fn read_file(&mut self, name: &str, path: &Path) -> Result<(), Error> {
        let added = File::open(path).and_then(|file| self.add(name, file));
        added.map_err(|error| self.blame(Error::reading(path)(error)))
    }

    pub fn add(&mut self, name: &str, content: impl Read) -> io::Result<()> {
        let steps: Vec<_> = name.split(['/', '\\']).filter(|s| !matches!(*s, "" | ".")).collect();
        if steps.contains(&"..") {
            return Err(io::Error::other(format!("the path {name:?} leads out of its folder")));
        }
        let is_wanted = steps.iter().all(|step| is_content(step)) && !name.ends_with(".class");
        if steps.is_empty() || !is_wanted {
            return Ok(());
        }
        let (mut bytes, room) = (Vec::new(), MAX_BYTES.saturating_sub(self.bytes));
        self.bytes += content.take(room + 1).read_to_end(&mut bytes)? as u64;
        self.count += 1;
        if self.is_too_large() {
            let megabytes = MAX_BYTES >> 20;
            let limit = format!("the limit is {megabytes} MiB in {MAX_FILES} files");
            return Err(io::Error::other(limit));
        }
        self.files.push((steps.join("/").replace(char::is_control, "_"), bytes));
        Ok(())
    }

    /// Goes on with a submission's files.
    pub fn resume(files: Files, notes: Vec<String>) -> Self {
        let bytes = files.iter().map(|(_, bytes)| bytes.len() as u64).sum();
        Self { count: files.len(), files, notes, bytes }
    }

    pub fn finish(mut self, path: String, read: Result<(), Error>) -> Submission {
        let read = read.and_then(|()| self.check_sources());
        self.files.sort_by(|a, b| a.0.cmp(&b.0));
        Submission { path, student: None, files: read.map(|()| self.files), notes: self.notes }
    }

    fn is_too_large(&self) -> bool {
        self.bytes > MAX_BYTES || self.count > MAX_FILES
    }

    /// To hand in too much is the student's doing. That a file cannot be read is not.
    fn blame(&self, error: Error) -> Error {
        if self.is_too_large() { Error::Rejected(error.to_string()) } else { error }
    }

    fn check_sources(&self) -> Result<(), Error> {
        let sources = self.files.iter().filter(|(name, _)| has_extension(name, "java"));
        if sources.map(|(_, bytes)| bytes.len()).sum::<usize>() > MAX_SOURCE_BYTES {
            let megabytes = MAX_SOURCE_BYTES >> 20;
            return Err(Error::Rejected(format!("the limit is {megabytes} MiB of Java source")));
        }
        Ok(())
    }
}

/// Version control, editors and archivers leave files that are nobody's work.
pub(crate) fn is_content(name: &str) -> bool {
    !name.starts_with('.') && name != "__MACOSX"
}

pub(crate) fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// What is directly in a folder, in order of name.
pub(crate) fn entries(folder: &Path) -> Result<Vec<PathBuf>, Error> {
    let paths = folder.read_dir().and_then(|all| all.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<_> = paths.map_err(Error::reading(folder))?;
    paths.sort();
    Ok(paths)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sources_have_a_lower_limit_than_other_files() {
        let read = |name: &str| {
            Submission::new("", vec![(name.into(), vec![0; MAX_SOURCE_BYTES + 1])]).files
        };
        assert!(read("a.txt").is_ok());
        assert!(read("A.java").is_err_and(|error| error.to_string().contains("32 MiB of Java")));
    }
}
