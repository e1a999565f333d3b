//! Finds submissions as a course has them: named one by one, in a folder, or in a download.

mod download;
mod platform;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use skep_run::{Error, Remedy, has_extension};

use crate::archive::is_archive;
use crate::files::{Collector, Submission, file_name};
use crate::results::Student;
use crate::unpack::Unpacker;
use download::Entry;

/// Where one submission is. It holds none of its bytes, so a class of any size takes no memory.
pub struct HandIn {
    /// What results call it.
    pub path: String,
    pub student: Option<Student>,
    /// Each with the name that it has in the submission, if it is a file.
    parts: Vec<(String, Entry)>,
    /// A file that merely lies among the hand-ins may be anything.
    is_loose: bool,
}

impl HandIn {
    /// Each folder or archive is a submission, unless a loose file is named too: then all are the
    /// parts of one.
    pub fn named(paths: &[PathBuf]) -> Result<Vec<Self>, Error> {
        let mut has_loose_file = false;
        for path in paths {
            let is_folder = path.metadata().map_err(Error::reading(path))?.is_dir();
            has_loose_file |= !is_folder && !is_archive(&file_name(path));
        }
        Ok(paths.chunks(if has_loose_file { paths.len() } else { 1 }).map(Self::of).collect())
    }

    /// One submission, of these files and folders.
    pub fn of(paths: &[PathBuf]) -> Self {
        let names: Vec<_> = paths.iter().map(|path| path.to_string_lossy()).collect();
        let parts = paths.iter().map(|path| (file_name(path), Entry::Path(path.clone())));
        Self { path: names.join(" "), student: None, parts: parts.collect(), is_loose: false }
    }

    /// A hand-in for each student of a download from Canvas or Moodle, and for each other entry of
    /// the folder or archive. `apart` are the course's own files, which `notes` name.
    pub fn all_in(
        path: &Path,
        apart: &[&Path],
        notes: &mut Vec<String>,
    ) -> Result<Vec<Self>, Error> {
        let (mut folder, mut entries) = (path.to_owned(), download::list(path)?);
        let apart: Vec<_> = apart.iter().filter_map(|path| path.canonicalize().ok()).collect();
        entries.retain(|(name, entry)| {
            let Entry::Path(path) = entry else { return true };
            let is_apart = path.canonicalize().is_ok_and(|path| apart.contains(&path));
            notes.extend(is_apart.then(|| format!("passed over {name:?}: it is the course's own")));
            !is_apart
        });
        if let [(name, only)] = &entries[..]
            && let Some(children) = only.children()
            && is_class(&children, !path.is_dir())
            && platform::uploads(&[name])[0].is_none()
        {
            (folder, entries) = (folder.join(name), children);
        }
        let names: Vec<_> = entries.iter().map(|(name, _)| name.as_str()).collect();
        let (mut found, mut place_of) = (Vec::<Self>::new(), HashMap::new());
        for ((name, entry), upload) in entries.iter().zip(platform::uploads(&names)) {
            let shown = upload.as_ref().map_or(name.as_str(), |upload| upload.prefix);
            let file = upload.as_ref().map(|upload| upload.file).filter(|file| !file.is_empty());
            let part = (file.unwrap_or(name).trim_start_matches('.').to_owned(), entry.clone());
            let student = upload.map(|upload| upload.student);
            let key = student.as_ref().map(|it| (it.id.clone(), it.name.clone()));
            let place = key.map_or(found.len(), |key| *place_of.entry(key).or_insert(found.len()));
            if place == found.len() {
                let path = folder.join(shown).to_string_lossy().into_owned();
                let is_loose = student.is_none() && !entry.is_folder();
                found.push(Self { path, student, parts: Vec::new(), is_loose });
            }
            found[place].parts.push(part);
        }
        if found.is_empty() {
            return Err(Error::Usage(format!("{path:?} holds no submission")));
        }
        Ok(found)
    }

    /// Reads it, without the course's files in `apart`.
    pub(crate) fn read(&self, apart: &[PathBuf], unpacker: &Unpacker) -> Submission {
        let mut collector = Collector::default();
        let read = self.parts.iter().try_for_each(|(name, entry)| {
            entry.read(
                self.first_name(name, unpacker).as_ref().unwrap_or(name),
                apart,
                &mut collector,
            )?;
            if self.is_loose && !is_archive(name) && !(unpacker.is_source)(name) {
                return Err(Error::Rejected(format!("{name:?} is no source, folder or archive")));
            }
            Ok(())
        });
        let submission = collector.finish(self.path.clone(), read);
        let mut submission =
            unpacker.open(Submission { student: self.student.clone(), ..submission });
        if let Ok(files) = &submission.files
            && is_download(files.iter().map(|(name, _)| name.as_str()))
        {
            let problem = "this holds the work of several students";
            submission.files = Err(Error::Unmet(problem.into(), Remedy::GradeEach));
        }
        submission
    }

    /// Canvas calls a file `helper-1.py` when `helper.py` is handed in again, and then no other
    /// source would find it.
    fn first_name(&self, name: &str, unpacker: &Unpacker) -> Option<String> {
        let is_from_canvas = self.student.as_ref().is_some_and(|student| student.late.is_some());
        let is_code = (unpacker.is_source)(name) || has_extension(name, "h");
        let without_number = |name: &str| {
            let (stem, extension) = name.rsplit_once('.')?;
            let (stem, number) = stem.rsplit_once('-')?;
            number.parse::<u8>().ok().map(|_| format!("{stem}.{extension}"))
        };
        let first = without_number(name).filter(|_| is_from_canvas && is_code)?;
        let names = self.parts.iter().map(|(name, _)| without_number(name).unwrap_or(name.clone()));
        (names.filter(|name| *name == first).count() == 1).then_some(first)
    }
}

/// Whether these are the entries of a folder that only wraps the hand-ins. An archive of a folder
/// has such a one at its top.
fn is_class(entries: &[(String, Entry)], is_in_archive: bool) -> bool {
    let names: Vec<_> = entries.iter().map(|(name, _)| name.as_str()).collect();
    let could_be_hand_in = |(name, entry): &&(String, Entry)| entry.is_folder() || is_archive(name);
    let is_download = platform::uploads(&names).iter().any(Option::is_some);
    is_download
        || is_in_archive
            && !names.contains(&"src")
            && entries.iter().filter(could_be_hand_in).count() > 1
}

/// Whether a submission's files are really those of several students.
fn is_download<'n>(paths: impl Iterator<Item = &'n str>) -> bool {
    let mut tops: Vec<_> = paths.filter_map(|path| path.split('/').next()).collect();
    tops.dedup();
    let names: Option<HashSet<_>> =
        platform::uploads(&tops).into_iter().map(|upload| Some(upload?.student.name)).collect();
    names.is_some_and(|names| names.len() > 1)
}
