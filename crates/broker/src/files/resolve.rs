//! Where a path leads in a cell. Nothing here can see the host: every step is beneath the cell's root.

use std::ffi::OsStr;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::{self, FileType, Mode, OFlags};
use rustix::io::Errno;
use skep_jail::files::Kind;

use crate::files::root::Root;
use crate::guest::OpenFile;

pub struct ResolvedPath {
    /// With no link, `.` or `..` in the part that exists.
    pub path: PathBuf,
    /// The mode of what is there.
    pub found: Result<u32, Errno>,
    pub links: Vec<PathBuf>,
    /// The guest's descriptor that the path named, as `/dev/fd/3` does.
    pub descriptor: Option<i32>,
    /// The path ended in `/`, so the kernel would want a folder.
    pub wants_folder: bool,
    /// The path ended in `.` or `..`, which cannot be removed or renamed.
    pub ends_in_dots: bool,
}

/// The kernel's own bound on links in one path.
const MAX_LINKS: usize = 40;
/// Far more names than any real path has, with those in its links. Each costs the gate a look.
const MAX_STEPS: usize = 1024;

impl ResolvedPath {
    /// Follows an absolute path. `path_of` gives the path of one of the guest's open files.
    pub fn find(
        root: &Root,
        path: PathBuf,
        follow: bool,
        path_of: impl FnMut(OpenFile) -> Option<PathBuf>,
    ) -> Self {
        let text = path.as_os_str().as_bytes();
        let is_plain = names(text).count() == text.iter().filter(|&&byte| byte == b'/').count()
            && !names(text).any(is_dots);
        let mut place = Self {
            path: PathBuf::new(),
            found: Err(Errno::LOOP),
            links: Vec::new(),
            descriptor: None,
            wants_folder: text.ends_with(b"/"),
            ends_in_dots: names(text).next_back().is_some_and(is_dots),
        };
        if is_plain {
            place.found = mode_at(root, &path, follow);
        }
        if place.found == Err(Errno::LOOP) || (is_plain && path.starts_with("/proc")) {
            place.walk(root, text, follow, path_of);
        } else {
            place.path = path;
        }
        place
    }

    /// A regular file, by the path that the kernel gives for its descriptor.
    pub fn of_open_file(path: PathBuf) -> Self {
        Self {
            path,
            found: Ok(libc::S_IFREG),
            links: Vec::new(),
            descriptor: None,
            wants_folder: false,
            ends_in_dots: false,
        }
    }

    pub fn kind(&self) -> Option<FileType> {
        self.found.ok().map(FileType::from_raw_mode)
    }

    pub fn simple_kind(&self) -> Option<Kind> {
        self.kind().map(|kind| match kind {
            FileType::RegularFile => Kind::File,
            FileType::Directory => Kind::Folder,
            _ => Kind::Other,
        })
    }

    /// The folder that holds this place, and its name there.
    pub fn entry(&self, root: &Root) -> Result<(OwnedFd, PathBuf), Errno> {
        let (folder, name) = self.path.parent().zip(self.path.file_name()).ok_or(Errno::BUSY)?;
        let folder = root.open(folder, OFlags::PATH | OFlags::DIRECTORY, Mode::empty())?;
        Ok((folder, self.as_asked(name.as_ref())))
    }

    /// `path` with the final `/`, if there was one.
    pub fn as_asked(&self, path: &Path) -> PathBuf {
        if self.wants_folder { path.join("") } else { path.into() }
    }

    fn walk(
        &mut self,
        root: &Root,
        text: &[u8],
        follow: bool,
        mut path_of: impl FnMut(OpenFile) -> Option<PathBuf>,
    ) {
        let mut ahead: Vec<Vec<u8>> = names(text).rev().map(Vec::from).collect();
        self.path = "/".into();
        let mut here = mode_at(root, &self.path, false);
        for step in 0.. {
            let Some(name) = ahead.pop() else { break };
            if step == MAX_STEPS {
                here = Err(Errno::NAMETOOLONG);
                break;
            }
            let follows = follow || !ahead.is_empty();
            if is_dots(&name) {
                let is_folder = |&mode: &u32| FileType::from_raw_mode(mode) == FileType::Directory;
                here = here.and_then(|mode| Some(mode).filter(is_folder).ok_or(Errno::NOTDIR));
                if name == b".." && self.path.pop() && here.is_ok() {
                    here = mode_at(root, &self.path, false);
                }
                continue;
            }
            self.path.push(OsStr::from_bytes(&name));
            // What is in /proc depends on who asks, so only the guest's own files are followed.
            let target = if self.path.parent().is_some_and(|parent| parent.starts_with("/proc")) {
                here = Err(Errno::ACCESS);
                let held = held_at(&self.path).filter(|_| follows);
                if let (Some(OpenFile::Descriptor(fd @ 0..)), true) = (held, ahead.is_empty()) {
                    self.descriptor = Some(fd);
                }
                held.and_then(&mut path_of).filter(|path| path.is_absolute())
            } else {
                here = here.and_then(|_| mode_at(root, &self.path, false));
                let is_link = here.map(FileType::from_raw_mode) == Ok(FileType::Symlink);
                (is_link && follows).then(|| root.read_link(&self.path).ok()).flatten()
            };
            let Some(target) = target else { continue };
            if self.links.len() == MAX_LINKS {
                here = Err(Errno::LOOP);
                break;
            }
            self.links.push(self.path.clone());
            self.path.pop();
            if target.is_absolute() {
                self.path = "/".into();
            }
            ahead.extend(names(target.as_os_str().as_bytes()).rev().map(Vec::from));
            here = mode_at(root, &self.path, false);
        }
        self.found = here;
    }
}

fn mode_at(root: &Root, path: &Path, follow: bool) -> Result<u32, Errno> {
    Ok(fs::fstat(root.look(path, follow)?)?.st_mode)
}

fn held_at(path: &Path) -> Option<OpenFile> {
    let path = path.to_str()?;
    match path.strip_prefix("/proc/self/").or(path.strip_prefix("/proc/thread-self/"))? {
        "exe" => Some(OpenFile::Program),
        "cwd" => Some(OpenFile::Descriptor(libc::AT_FDCWD)),
        other => {
            other.strip_prefix("fd/")?.parse().ok().filter(|&fd| fd >= 0).map(OpenFile::Descriptor)
        }
    }
}

fn names(path: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    path.split(|&byte| byte == b'/').filter(|name| !name.is_empty())
}

fn is_dots(name: &[u8]) -> bool {
    name == b"." || name == b".."
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn paths_are_followed_as_the_kernel_would_and_never_out_of_the_root() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::create_dir_all(folder.path().join("a/b")).unwrap();
        std::fs::create_dir(folder.path().join("proc")).unwrap();
        std::fs::write(folder.path().join("a/file"), "").unwrap();
        for (link, target) in
            [("deep", "a/b"), ("a/up", "../../../etc/passwd"), ("abs", "/a/file"), ("loop", "loop")]
        {
            symlink(target, folder.path().join(link)).unwrap();
        }
        let root = Root::Mounted(fs::open(folder.path(), OFlags::PATH, Mode::empty()).unwrap());
        let (file, folder) = (Ok(FileType::RegularFile), Ok(FileType::Directory));
        for (asked, follow, path, found) in [
            ("/a/file", true, "/a/file", file),
            ("/", true, "/", folder),
            ("//a/./b/", true, "/a/b", folder),
            ("/deep/../file", true, "/a/file", file),
            ("/abs", true, "/a/file", file),
            ("/abs", false, "/abs", Ok(FileType::Symlink)),
            ("/a/up", true, "/etc/passwd", Err(Errno::NOENT)),
            ("/a/file/..", true, "/a", Err(Errno::NOTDIR)),
            ("/missing/../a/file", true, "/a/file", Err(Errno::NOENT)),
            ("/loop", true, "/loop", Err(Errno::LOOP)),
            ("/proc/self/fd/7/file", true, "/a/file", file),
        ] {
            let place = ResolvedPath::find(&root, asked.into(), follow, |held| {
                (held == OpenFile::Descriptor(7)).then(|| "/a".into())
            });
            assert_eq!(
                (place.path.to_str().unwrap(), place.found.map(FileType::from_raw_mode)),
                (path, found),
                "{asked}"
            );
        }
    }
}
