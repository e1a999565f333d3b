//! Lists a folder of hand-ins, or the archive that a platform gives for a whole class.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use skep_run::Error;
use skep_text::units::show_size;

use crate::archive;
use crate::files::{self, Collector, MAX_BYTES, file_name};

/// The most that a class's archive may hold, unpacked.
const MAX_DOWNLOAD_BYTES: u64 = 16 << 30;
const MAX_DOWNLOAD_FILES: usize = 1_000_000;
/// What version control, editors and archivers leave beside the hand-ins.
const LITTER: [&str; 10] = [
    "__MACOSX",
    ".DS_Store",
    "Thumbs.db",
    "desktop.ini",
    ".git",
    ".gitignore",
    ".hg",
    ".svn",
    ".idea",
    ".vscode",
];

/// A file or folder, which is read only when it is graded.
#[derive(Clone)]
pub enum Entry {
    Path(PathBuf),
    /// A file of an archive: where it lies in a temporary file. That has no name, so no guest can
    /// open it, and nothing is left if skep is killed.
    Unpacked {
        file: Arc<File>,
        offset: u64,
        length: u64,
    },
    /// A folder of an archive: its files, by their paths.
    Folder(Vec<(String, Entry)>),
    Unreadable(Error),
}

/// The entries at the top of a folder or an archive, in order of name.
pub fn list(path: &Path) -> Result<Vec<(String, Entry)>, Error> {
    if !path.metadata().map_err(Error::reading(path))?.is_dir() {
        return unpack(path).map(top_level).map_err(Error::reading(path));
    }
    let entry = |path: PathBuf| match path.symlink_metadata() {
        Ok(status) if status.is_dir() || status.is_file() => Entry::Path(path),
        // A link among strangers' files could lead to the reference solution.
        Ok(_) => Entry::Unreadable(Error::Usage(
            "this is a link or a special file, which is not followed among hand-ins".into(),
        )),
        Err(error) => Entry::Unreadable(Error::reading(&path)(error)),
    };
    let paths = files::entries(path)?.into_iter().filter(|path| !is_litter(&file_name(path)));
    Ok(paths.map(|path| (file_name(&path), entry(path))).collect())
}

impl Entry {
    /// What is directly in it, if it is a folder.
    pub fn children(&self) -> Option<Vec<(String, Entry)>> {
        match self {
            Self::Path(path) if path.is_dir() => list(path).ok(),
            Self::Folder(files) => Some(top_level(files.clone())),
            _ => None,
        }
    }

    pub fn is_folder(&self) -> bool {
        matches!(self, Self::Folder(_)) || matches!(self, Self::Path(path) if path.is_dir())
    }

    /// A file goes in as `name`, and a folder's files go in at the top.
    pub fn read(&self, name: &str, apart: &[PathBuf], into: &mut Collector) -> Result<(), Error> {
        match self {
            Self::Path(path) if path.is_dir() => into.read(path, apart),
            Self::Path(path) => into.read_file(name, path),
            Self::Unpacked { file, offset, length } => {
                let mut bytes = vec![0; *length as usize];
                file.read_exact_at(&mut bytes, *offset).map_err(Error::doing("read a hand-in"))?;
                into.add(name, &bytes[..]).map_err(|error| Error::Rejected(error.to_string()))
            }
            Self::Folder(files) => files.iter().try_for_each(|(name, it)| it.read(name, &[], into)),
            Self::Unreadable(error) => Err(error.clone()),
        }
    }
}

/// A file that cannot be unpacked is the trouble of its own hand-in, and of no other.
fn unpack(path: &Path) -> io::Result<Vec<(String, Entry)>> {
    let (file, mut entries) = (Arc::new(tempfile::tempfile()?), Vec::new());
    let mut add = |name: &str, content: io::Result<&mut dyn Read>| {
        let offset = (&*file).stream_position()?;
        if offset > MAX_DOWNLOAD_BYTES || entries.len() >= MAX_DOWNLOAD_FILES {
            let size = show_size(MAX_DOWNLOAD_BYTES);
            return Err(io::Error::other(format!(
                "the limit is {size} in {MAX_DOWNLOAD_FILES} files"
            )));
        }
        // With one byte too many, the submission is refused when it is read.
        let copied = content.and_then(|it| io::copy(&mut it.take(MAX_BYTES + 1), &mut &*file));
        let entry = match copied {
            Ok(length) => Entry::Unpacked { file: file.clone(), offset, length },
            Err(error) => Entry::Unreadable(Error::Usage(format!("{name:?}: {error}"))),
        };
        entries.push((name.replace('\\', "/"), entry));
        Ok(())
    };
    archive::visit(&file_name(path), File::open(path)?, MAX_DOWNLOAD_BYTES, &mut add)?;
    Ok(entries)
}

fn top_level(files: Vec<(String, Entry)>) -> Vec<(String, Entry)> {
    let (mut top, mut folders) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
    for (path, entry) in files {
        let path = path.trim_start_matches("./").trim_start_matches('/');
        match path.split_once('/') {
            Some((folder, rest)) => {
                folders.entry(folder.to_owned()).or_default().push((rest.into(), entry));
            }
            None => top.push((path.to_owned(), entry)),
        }
    }
    top.extend(folders.into_iter().map(|(name, files)| (name, Entry::Folder(files))));
    top.retain(|(name, _)| !is_litter(name));
    top.sort_by(|a, b| a.0.cmp(&b.0));
    top
}

fn is_litter(name: &str) -> bool {
    LITTER.contains(&name) || name.starts_with("._")
}
