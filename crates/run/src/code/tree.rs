//! Reads a folder that the user named, but whose content may be a stranger's.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use skep_jail::files::{Folder, Kind};

use crate::Error;

/// One thing to copy.
pub enum Item<'a> {
    /// With its mode.
    Folder(&'a Path, u32),
    File(&'a Path, File),
}

/// Visits what is beneath `root`, by relative path, but for what `wanted` declines and what is in
/// `private`. A link is followed only to a file in the same tree; others are named in `notes`.
pub fn visit(
    root: &Path,
    private: &[PathBuf],
    notes: &mut Vec<String>,
    wanted: impl Fn(&Path) -> bool,
    mut each: impl FnMut(Item) -> io::Result<()>,
) -> Result<(), Error> {
    let canonical = root.canonicalize().map_err(Error::reading(root))?;
    let private: Vec<_> = private.iter().filter_map(|path| path.canonicalize().ok()).collect();
    let is_private = |path: &Path| private.iter().any(|private| path.starts_with(private));
    let folder = Folder::open(&canonical).map_err(Error::reading(root))?;
    let mut left_out = Vec::new();
    let walked = folder.walk(|entry| {
        let path = canonical.join(entry.path);
        if !wanted(entry.path) || is_private(&path) {
            return Ok(false);
        }
        let opened = match entry.kind() {
            Kind::Folder if entry.is_readable() => {
                return each(Item::Folder(entry.path, entry.mode())).map(|()| true);
            }
            Kind::Folder => None,
            Kind::File => entry.open().ok(),
            Kind::Other => {
                let target = path.canonicalize().ok().filter(|target| !is_private(target));
                target.and_then(|target| {
                    let inside = target.strip_prefix(&canonical).ok()?;
                    let mut steps = inside.ancestors().filter(|step| *step != Path::new(""));
                    steps.all(&wanted).then(|| folder.open_file(inside).ok())?
                })
            }
        };
        match opened {
            Some(file) => each(Item::File(entry.path, file))?,
            None => left_out.push(root.join(entry.path)),
        }
        Ok(false)
    });
    walked.map_err(|error| Error::Usage(format!("cannot copy {root:?}: {error}")))?;
    if !left_out.is_empty() {
        let why = "only readable files, and links to files in the same folder, are copied";
        notes.push(format!("left out {}: {why}", list(&left_out, left_out.len())));
    }
    Ok(())
}

/// The first few of `count` paths, quoted and escaped.
pub fn list(paths: &[PathBuf], count: usize) -> String {
    const SHOWN: usize = 3;
    let shown: Vec<_> = paths.iter().take(SHOWN).map(|path| format!("{path:?}")).collect();
    match count.saturating_sub(SHOWN) {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}
