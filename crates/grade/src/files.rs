//! Reads submissions as students hand them in: files, folders and zips.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use skep_class::Jar;

use skep_run::Error;
use skep_run::code::tree::{self, Item};

/// The most that a submission, or a folder of tests, may hold.
const MAX_BYTES: u64 = 256 << 20;
const MAX_FILES: usize = 20_000;
/// Sources are outlined outside any cell, which takes some tens of bytes for each of theirs.
const MAX_SOURCE_BYTES: usize = 32 << 20;

/// Contents, by relative path.
pub type Files = Vec<(String, Vec<u8>)>;

pub struct Submission {
    /// What results call it.
    pub path: String,
    pub(super) files: Result<Files, Error>,
    pub(super) notes: Vec<String>,
}

#[derive(Default)]
struct Reader {
    files: Files,
    notes: Vec<String>,
    bytes: u64,
}

impl Submission {
    /// A zip among the files is opened if there is no source beside it.
    pub fn new(path: impl Into<String>, files: Files) -> Self {
        let mut reader = Reader::default();
        let added = files.into_iter().try_for_each(|(name, bytes)| reader.add(&name, &bytes[..]));
        reader.finish(path.into(), added.map_err(|error| Error::Rejected(error.to_string())))
    }

    /// Sorts what a user named into submissions. Each folder or zip is one, unless a loose file is
    /// named too: then all are the parts of one.
    pub fn group(paths: &[PathBuf]) -> Result<Vec<Vec<PathBuf>>, Error> {
        let mut has_loose_file = false;
        for path in paths {
            let is_archive =
                ["zip", "jar"].iter().any(|kind| has_extension(&path.to_string_lossy(), kind));
            has_loose_file |=
                !path.metadata().map_err(Error::reading(path))?.is_dir() && !is_archive;
        }
        Ok(paths.chunks(if has_loose_file { paths.len() } else { 1 }).map(Vec::from).collect())
    }

    pub(super) fn read(paths: &[PathBuf], apart: &[PathBuf]) -> Self {
        let mut reader = Reader::default();
        let read = paths.iter().try_for_each(|path| reader.read(path, apart));
        let names: Vec<_> = paths.iter().map(|path| path.to_string_lossy()).collect();
        reader.finish(names.join(" "), read)
    }

    /// Reads a course's own file, folder or zip.
    pub fn read_files(path: &Path) -> Result<Files, Error> {
        let mut reader = Reader::default();
        let read = reader.read(path, &[]);
        let submission = reader.finish(String::new(), read);
        let incomplete = submission.notes.into_iter().next();
        incomplete.map_or(submission.files, |note| Err(Error::Usage(note)))
    }
}

/// The submissions in a folder: each folder, zip, jar or source file, in order of name. The others
/// are named in `notes`. `apart` are the course's own files.
pub fn submissions_in(
    folder: &Path,
    apart: &[&Path],
    notes: &mut Vec<String>,
) -> Result<Vec<PathBuf>, Error> {
    let entries = folder.read_dir().and_then(Iterator::collect::<io::Result<Vec<_>>>);
    let apart: Vec<_> = apart.iter().filter_map(|path| path.canonicalize().ok()).collect();
    let (mut found, mut others) = (Vec::new(), Vec::new());
    for entry in entries.map_err(Error::reading(folder))? {
        let (path, name) = (entry.path(), entry.file_name().to_string_lossy().into_owned());
        if !is_content(&name) || path.canonicalize().is_ok_and(|path| apart.contains(&path)) {
            continue;
        }
        let is_code = ["java", "zip", "jar"].iter().any(|kind| has_extension(&name, kind));
        // A link among strangers' files could lead to the reference solution.
        let is_one = entry.file_type().is_ok_and(|kind| kind.is_dir() || kind.is_file() && is_code);
        if is_one { &mut found } else { &mut others }.push(path);
    }
    if !others.is_empty() {
        let why = "a submission is a folder, a zip, a jar or a source file";
        notes.push(format!("passed over {}: {why}", tree::list(&others, others.len())));
    }
    found.sort();
    match found.is_empty() {
        true => Err(Error::Usage(format!("{folder:?} holds no submission"))),
        false => Ok(found),
    }
}

pub(super) fn has_extension(name: &str, extension: &str) -> bool {
    name.rsplit_once('.').is_some_and(|(_, own)| own.eq_ignore_ascii_case(extension))
}

/// Version control, editors and archivers leave files that are nobody's work.
pub(super) fn is_content(name: &str) -> bool {
    !name.starts_with('.') && name != "__MACOSX"
}

impl Reader {
    fn read(&mut self, path: &Path, apart: &[PathBuf]) -> Result<(), Error> {
        let root = path.canonicalize().map_err(Error::reading(path))?;
        let name =
            |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        if !root.is_dir() {
            let added = File::open(path).and_then(|file| self.add(&name(path), file));
            return added.map_err(|error| Error::Rejected(format!("{path:?}: {error}")));
        }
        // Maven's folders keep their place, by which resources are found and tests open files.
        let maven = ["src/main", "src/test"].into_iter().find_map(|place| {
            let folder = if root.ends_with("java") { root.parent()? } else { &root };
            folder.ends_with(place).then_some((folder, place))
        });
        let (path, place) = maven.unwrap_or((path, ""));
        let apart: Vec<_> = apart.iter().filter(|path| !root.starts_with(path)).cloned().collect();
        let mut notes = Vec::new();
        let wanted = |path: &Path| is_content(&name(path));
        let visited = tree::visit(path, &apart, &mut notes, wanted, |item| match item {
            Item::File(path, file) => self.add(&format!("{place}/{}", path.display()), file),
            Item::Folder(..) => Ok(()),
        });
        self.notes.append(&mut notes);
        visited.map_err(|error| Error::Rejected(error.to_string()))
    }

    fn add(&mut self, name: &str, content: impl Read) -> io::Result<()> {
        let steps: Vec<_> = name.split(['/', '\\']).filter(|s| !matches!(*s, "" | ".")).collect();
        if steps.contains(&"..") {
            return Err(io::Error::other(format!("the path {name:?} leads out of its folder")));
        }
        if steps.is_empty()
            || !steps.iter().all(|step| is_content(step))
            || name.ends_with(".class")
        {
            return Ok(());
        }
        let mut bytes = Vec::new();
        self.bytes += content.take(MAX_BYTES - self.bytes + 1).read_to_end(&mut bytes)? as u64;
        self.files.push((steps.join("/").replace(char::is_control, "_"), bytes));
        self.check_room(0)
    }

    fn check_room(&self, more: u64) -> io::Result<()> {
        if self.bytes.saturating_add(more) > MAX_BYTES || self.files.len() > MAX_FILES {
            let megabytes = MAX_BYTES >> 20;
            return Err(io::Error::other(format!(
                "the limit is {megabytes} MiB in {MAX_FILES} files"
            )));
        }
        Ok(())
    }

    fn unzip(&mut self, zip: &[u8]) -> io::Result<()> {
        for entry in Jar::new(zip).map_err(io::Error::other)?.entries() {
            let name = String::from_utf8_lossy(entry.name());
            if !name.ends_with(['/', '\\']) && !entry.is_class() {
                self.check_room(entry.size())?;
                self.add(&name, &entry.read().map_err(io::Error::other)?[..])?;
            }
        }
        Ok(())
    }

    /// A learning platform may wrap a student's zip in one of its own.
    fn open_zips(&mut self) -> Result<(), Error> {
        for _depth in 0..2 {
            if self.files.iter().any(|(name, _)| has_extension(name, "java")) {
                break;
            }
            let zips = self.files.extract_if(.., |(name, _)| has_extension(name, "zip"));
            for (name, zip) in zips.collect::<Vec<_>>() {
                self.unzip(&zip).map_err(|error| Error::Rejected(format!("{name:?}: {error}")))?;
            }
        }
        Ok(())
    }

    fn check_sources(&self) -> Result<(), Error> {
        let sources = self.files.iter().filter(|(name, _)| has_extension(name, "java"));
        if sources.map(|(_, bytes)| bytes.len()).sum::<usize>() > MAX_SOURCE_BYTES {
            let megabytes = MAX_SOURCE_BYTES >> 20;
            return Err(Error::Rejected(format!("the limit is {megabytes} MiB of Java source")));
        }
        Ok(())
    }

    fn finish(mut self, path: String, read: Result<(), Error>) -> Submission {
        let read = read.and_then(|()| self.open_zips()).and_then(|()| self.check_sources());
        self.files.sort_by(|a, b| a.0.cmp(&b.0));
        Submission { path, files: read.map(|()| self.files), notes: self.notes }
    }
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
