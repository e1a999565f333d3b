//! Finds the files that a log was rotated into: renamed, copied or compressed, beside it.

use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use skep_text::decode::Encoding;

use super::files::unreadable;
use super::stream::{Bookmark, Stream};

/// The file that the bookmark was made in, read up to it, under the log's name or another.
/// Any file starts with nothing, so one that was empty cannot be found.
pub fn find(log: &Path, mark: &Bookmark, encoding: Encoding) -> Option<Stream> {
    let stem = log.file_stem().filter(|_| mark.position > 0)?.to_string_lossy();
    let mut candidates = beside(log, |name| name.starts_with(&*stem));
    candidates.reverse();
    candidates.sort_by_key(|(path, meta)| {
        (meta.ino() != mark.inode, path.file_name() != log.file_name())
    });
    candidates.into_iter().find_map(|(path, _)| {
        let mut stream = Stream::open(&path, encoding).ok()?;
        let is_it = stream.starts_with(&mark.head).ok()? && stream.skip_to(mark.position).ok()?;
        is_it.then_some(stream)
    })
}

/// The rotated files that were written after the bookmarked one, oldest first. Each that cannot be
/// read is named in `losses`.
pub fn later(
    log: &Path,
    mark: &Bookmark,
    encoding: Encoding,
    losses: &mut Vec<String>,
) -> Vec<Stream> {
    let mut files = beside(log, |name| is_rotated(log, name));
    files.retain(|(_, meta)| meta.modified().is_ok_and(|at| at > mark.modified));
    // A copy of a file, or one that is being compressed, starts as that file does.
    let mut heads = vec![mark.head.clone()];
    let mut open_if_new = |path: &Path| {
        let mut first = Stream::open(path, encoding)?;
        first.fill()?;
        let head = first.bookmark()?.head;
        if head.is_empty() || heads.iter().any(|known| !known.is_empty() && head.starts_with(known))
        {
            return Ok(None);
        }
        heads.push(head);
        Stream::open(path, encoding).map(Some)
    };
    let opened = files.iter().filter_map(|(path, _)| {
        open_if_new(path).unwrap_or_else(|error| {
            losses.push(format!("{}; its lines are lost", unreadable(path, &error)));
            None
        })
    });
    opened.collect()
}

/// The regular files in the log's folder that have a `wanted` name, oldest first.
fn beside(log: &Path, wanted: impl Fn(&str) -> bool) -> Vec<(PathBuf, Metadata)> {
    let entries = fs::read_dir(log.with_file_name(".")).into_iter().flatten().flatten();
    let names =
        entries.map(|entry| entry.file_name()).filter(|name| wanted(&name.to_string_lossy()));
    let paths = names.map(|name| log.with_file_name(name));
    let mut files: Vec<_> =
        paths.filter_map(|path| Some((path.clone(), path.metadata().ok()?))).collect();
    files.retain(|(_, meta)| meta.is_file());
    files.sort_by_key(|(_, meta)| meta.modified().ok());
    files
}

/// As in `auth.log.2.gz` or `auth.log-20240517`, or Kubernetes's `audit-2024-05-17T09-30-00.000.log`.
fn is_rotated(log: &Path, name: &str) -> bool {
    let after =
        |start: Option<&std::ffi::OsStr>| name.strip_prefix(start?.to_str()?).map(str::as_bytes);
    matches!(after(log.file_name()), Some([b'.' | b'-' | b'_', b'0'..=b'9', ..]))
        || matches!(
            after(log.file_stem()),
            Some([b'-', b'2', _, _, _, b'-', _, _, b'-', _, _, b'T', ..])
        )
}
