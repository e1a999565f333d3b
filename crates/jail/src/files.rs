//! Files beneath a directory descriptor, reached without following any link.
//!
//! This is the only way in which skep touches a tree that a guest can write.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rustix::fs::{self, AtFlags, FileType, Gid, Mode, OFlags, ResolveFlags, Stat, Uid};
use rustix::io::Errno;

use crate::cell_folder::CellFolder;

/// Deeper than any real tree, and few enough descriptors to hold at once.
pub const MAX_DEPTH: usize = 128;

/// A directory that no operation leaves.
pub struct Folder {
    fd: OwnedFd,
    /// The user and group id that what is made here is given to.
    owner: Option<u32>,
    /// What it is in, which stays for as long as it does.
    _home: Option<CellFolder>,
}

/// One thing that [`Folder::walk`] found.
pub struct Entry<'a> {
    /// Relative to the folder. A guest may have chosen it.
    pub path: &'a Path,
    parent: BorrowedFd<'a>,
    name: &'a OsStr,
    status: Stat,
}

/// A folder whose owner had shut themselves out, and can read it until this is dropped.
pub struct Unlocked {
    folder: OwnedFd,
    mode: Mode,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    File,
    Folder,
    /// A link, socket, FIFO or device.
    Other,
}

impl Folder {
    /// Opens a folder that the user named. Links in `path` itself are followed.
    pub fn open(path: &Path) -> io::Result<Self> {
        Ok(Self::new(fs::open(path, FOLDER, Mode::empty())?, None))
    }

    pub fn new(fd: OwnedFd, owner: Option<u32>) -> Self {
        Self { fd, owner, _home: None }
    }

    pub fn within(self, home: Option<CellFolder>) -> Self {
        Self { _home: home, ..self }
    }

    /// Another of a cell's private folders. They share a parent that the guest cannot reach.
    pub fn beside(&self, name: &str) -> io::Result<Self> {
        let fd =
            fs::openat(&self.fd, format!("../{name}"), FOLDER | OFlags::NOFOLLOW, Mode::empty())?;
        Ok(Self::new(fd, self.owner))
    }

    /// Makes a folder, and those above it.
    pub fn make_folder(&self, path: &Path) -> io::Result<()> {
        make_folders(&self.fd, path, self.owner).map(drop)
    }

    /// As [`make_folder`](Self::make_folder), with no more for others than `mode` gives them.
    pub fn copy_folder(&self, path: &Path, mode: u32) -> io::Result<()> {
        let Some((parent, name)) = path.parent().zip(path.file_name()) else { return Ok(()) };
        let parent = make_folders(&self.fd, parent, self.owner)?;
        let made = fs::mkdirat(&parent, name, Mode::from(mode & 0o755 | 0o700));
        let folder = make_folders(parent, name.as_ref(), self.owner)?;
        give(&folder, self.owner.filter(|_| made.is_ok()))
    }

    /// Makes a file, and the folders above it. What had that name is removed, not written through.
    /// Others get no more than they have by `mode`, or had on the file that it replaces.
    pub fn create(&self, path: &Path, mode: u32) -> io::Result<File> {
        let name = path.file_name().ok_or(io::ErrorKind::InvalidInput)?;
        let parent = make_folders(&self.fd, path.parent().unwrap_or(path), self.owner)?;
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        let mode = mode & 0o755 | 0o600;
        let file = match fs::openat(&parent, name, flags, Mode::from(mode)) {
            Err(Errno::EXIST) => {
                let old = fs::statat(&parent, name, AtFlags::SYMLINK_NOFOLLOW)?.st_mode;
                fs::unlinkat(&parent, name, AtFlags::empty())?;
                // Whoever could read it may also run it.
                fs::openat(
                    &parent,
                    name,
                    flags,
                    Mode::from(mode & (0o700 | old | (old & 0o044) >> 2)),
                )
            }
            other => other,
        }?;
        give(&file, self.owner)?;
        Ok(file.into())
    }

    /// Opens a regular file for reading.
    pub fn open_file(&self, path: &Path) -> io::Result<File> {
        open_regular(self.fd.as_fd(), path)
    }

    /// Shows `visit` all that is beneath, in order of names. It enters a folder if told `true`.
    pub fn walk(&self, mut visit: impl FnMut(&Entry) -> io::Result<bool>) -> io::Result<()> {
        walk(self.fd.as_fd(), &mut PathBuf::new(), 0, &mut visit)
    }

    /// Undoes a guest's `chmod` of this folder, which would lock an ordinary user out.
    pub fn unlock(&self) -> io::Result<()> {
        Ok(fs::fchmod(&self.fd, Mode::RWXU)?)
    }
}

impl Entry<'_> {
    pub fn kind(&self) -> Kind {
        match FileType::from_raw_mode(self.status.st_mode) {
            FileType::RegularFile => Kind::File,
            FileType::Directory => Kind::Folder,
            _ => Kind::Other,
        }
    }

    /// The length, which for a sparse file can be far more than it occupies.
    pub fn size(&self) -> u64 {
        self.status.st_size as u64
    }

    pub fn modified(&self) -> SystemTime {
        let since =
            Duration::new(self.status.st_mtime.max(0) as u64, self.status.st_mtime_nsec as u32);
        SystemTime::UNIX_EPOCH.checked_add(since).unwrap_or(SystemTime::UNIX_EPOCH)
    }

    pub fn mode(&self) -> u32 {
        self.status.st_mode
    }

    pub fn is_readable(&self) -> bool {
        fs::accessat(self.parent, self.name, fs::Access::READ_OK, AtFlags::empty()).is_ok()
    }

    pub fn open(&self) -> io::Result<File> {
        open_regular(self.parent, self.name.as_ref())
    }

    /// Undoes a guest's `chmod`. The guest must be dead, or it could put a link here meanwhile.
    pub fn unlock(&self) -> io::Result<()> {
        let needed = if self.kind() == Kind::Folder { 0o500 } else { 0o400 };
        if self.kind() != Kind::Other && self.status.st_mode & needed != needed {
            fs::chmodat(self.parent, self.name, Mode::from(needed), AtFlags::empty())?;
        }
        Ok(())
    }

    /// As [`Unlocked::new`]. The guest may be running.
    pub fn unlock_for_now(&self) -> Option<Unlocked> {
        let is_locked = self.kind() == Kind::Folder && self.status.st_mode & 0o500 != 0o500;
        is_locked.then(|| Unlocked::new(self.parent, self.name.as_ref())).flatten()
    }

    pub fn details(&self, wanted: fs::StatxFlags) -> io::Result<fs::Statx> {
        Ok(fs::statx(self.parent, self.name, AtFlags::SYMLINK_NOFOLLOW, wanted)?)
    }
}

impl Unlocked {
    /// Gives `None` if `path` is no locked folder of this user's.
    pub fn new(at: impl AsFd, path: &Path) -> Option<Self> {
        let folder = open_path(at, path).ok()?;
        let status = fs::fstat(&folder).ok()?;
        let (mode, needed) = (Mode::from_raw_mode(status.st_mode), Mode::RUSR | Mode::XUSR);
        let is_folder = FileType::from_raw_mode(status.st_mode) == FileType::Directory;
        let is_own = status.st_uid == rustix::process::geteuid().as_raw();
        let is_locked = is_folder && is_own && !mode.contains(needed);
        let is_unlocked = is_locked && fs::chmod(path_of(&folder), mode | needed).is_ok();
        is_unlocked.then(|| Self { folder, mode })
    }
}

impl Drop for Unlocked {
    fn drop(&mut self) {
        let now = fs::fstat(&self.folder).map(|status| Mode::from_raw_mode(status.st_mode));
        // The guest may have given it another mode meanwhile.
        if now == Ok(self.mode | Mode::RUSR | Mode::XUSR) {
            let _ = fs::chmod(path_of(&self.folder), self.mode);
        }
    }
}

const FOLDER: OFlags = OFlags::RDONLY.union(OFlags::DIRECTORY).union(OFlags::CLOEXEC);
const BENEATH: ResolveFlags = ResolveFlags::BENEATH.union(ResolveFlags::NO_SYMLINKS);

fn walk(
    folder: BorrowedFd,
    path: &mut PathBuf,
    depth: usize,
    visit: &mut dyn FnMut(&Entry) -> io::Result<bool>,
) -> io::Result<()> {
    if depth > MAX_DEPTH {
        return Err(io::Error::other(format!("folders nest more than {MAX_DEPTH} deep")));
    }
    let mut names = Vec::new();
    for entry in fs::Dir::read_from(folder)? {
        names.push(entry?.file_name().to_owned());
    }
    names.retain(|name| !matches!(name.as_bytes(), b"." | b".."));
    names.sort();
    for name in names.iter().map(|name| OsStr::from_bytes(name.as_bytes())) {
        let status = match fs::statat(folder, name, AtFlags::SYMLINK_NOFOLLOW) {
            Err(Errno::NOENT) => continue,
            status => status?,
        };
        path.push(name);
        let entry = Entry { path, parent: folder, name, status };
        if visit(&entry)? && entry.kind() == Kind::Folder {
            match fs::openat2(folder, name, FOLDER, Mode::empty(), BENEATH) {
                Err(Errno::NOENT) => {}
                inner => walk(inner?.as_fd(), path, depth + 1, visit)?,
            }
        }
        path.pop();
    }
    Ok(())
}

fn open_regular(at: BorrowedFd, path: &Path) -> io::Result<File> {
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let file = File::from(fs::openat2(at, path, flags, Mode::empty(), BENEATH)?);
    match file.metadata()?.is_file() {
        true => Ok(file),
        false => Err(io::Error::other("it is not a regular file")),
    }
}

/// Opens the folder `path` beneath `at`, making it and those above it if need be.
pub fn make_folders(at: impl AsFd, path: &Path, owner: Option<u32>) -> io::Result<OwnedFd> {
    let open = || fs::openat2(&at, Path::new(".").join(path), FOLDER, Mode::empty(), BENEATH);
    match (open(), path.parent().zip(path.file_name())) {
        (Err(Errno::NOENT), Some((parent, name))) => {
            fs::mkdirat(make_folders(at.as_fd(), parent, owner)?, name, Mode::from(0o755))?;
            let folder = open()?;
            give(&folder, owner).map(|()| folder)
        }
        (result, _) => Ok(result?),
    }
}

fn give(file: &OwnedFd, owner: Option<u32>) -> io::Result<()> {
    let Some(id) = owner else { return Ok(()) };
    Ok(fs::fchown(file, Some(Uid::from_raw(id)), Some(Gid::from_raw(id)))?)
}

/// A handle on whatever is at `path`, a link included, with no link on the way.
pub fn open_path(at: impl AsFd, path: &Path) -> io::Result<OwnedFd> {
    let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    Ok(fs::openat2(at, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS)?)
}

/// Reads a short file that the kernel generates. A process's name in it need not be UTF-8.
pub fn read_small(at: impl AsFd, name: &str) -> io::Result<String> {
    let file = File::from(fs::openat(at, name, OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty())?);
    let mut bytes = Vec::with_capacity(4096);
    file.take(1 << 20).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// The names in a folder of `/proc` that are numbers.
pub fn numbered(folder: impl AsFd) -> impl Iterator<Item = String> {
    let names = fs::Dir::read_from(folder).into_iter().flatten().map_while(Result::ok);
    let names = names.map(|entry| entry.file_name().to_string_lossy().into_owned());
    names.filter(|name| name.starts_with(|first: char| first.is_ascii_digit()))
}

/// A path that leads this process to the very file that `held` is a handle on.
pub fn path_of(held: &OwnedFd) -> String {
    format!("/proc/self/fd/{}", held.as_raw_fd())
}

/// The number that follows `key` at the start of a line, as in `/proc` and cgroup files.
pub fn number_after(text: &str, key: &str) -> Option<u64> {
    let value = |line: &str| line.strip_prefix(key)?.split_whitespace().next()?.parse().ok();
    text.lines().find_map(value)
}
