//! The part of the host's `/proc` that a guest gets: a few files of its own processes.
//!
//! These run on the dispatcher's thread, since Landlock keeps the broker from inspecting the guest.

use std::ffi::OsStr;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::{self, FileType, Mode, OFlags};
use rustix::io::Errno;
use skep_jail::group;

use crate::files::root::reopen;
use crate::guest;
use crate::notify::Notification;

const FILES: [&str; 10] =
    ["auxv", "cmdline", "comm", "environ", "limits", "maps", "smaps", "stat", "statm", "status"];
const PIPE_FILE_SYSTEM: fs::FsWord = 0x5049_5045;

/// A handle on one of the thread's descriptors, or on its working directory.
pub fn held(waiting: &Notification, fd: i32) -> Result<OwnedFd, Errno> {
    let name = if fd == libc::AT_FDCWD { "cwd".into() } else { format!("fd/{fd}") };
    let path = format!("/proc/{}/{name}", waiting.thread);
    fs::open(path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty()).map_err(|_| Errno::BADF)
}

pub fn look(waiting: &Notification, path: &Path, follow: bool) -> Result<OwnedFd, Errno> {
    let flags = if follow { OFlags::PATH } else { OFlags::PATH | OFlags::NOFOLLOW };
    of_guest(waiting, path, |path| fs::open(path, flags | OFlags::CLOEXEC, Mode::empty()))
}

pub fn read_link(waiting: &Notification, path: &Path) -> Result<PathBuf, Errno> {
    if path == Path::new("/proc/self") {
        return Ok(guest::process(waiting)?.to_string().into());
    }
    let text = of_guest(waiting, path, |path| fs::readlink(path, Vec::new()))?;
    Ok(OsStr::from_bytes(text.as_bytes()).into())
}

/// A link here that leads to a file with a path has been followed within the view already.
pub fn open(waiting: &Notification, path: &Path, flags: OFlags) -> Result<OwnedFd, Errno> {
    let unfollowed = look(waiting, path, false)?;
    let is_link = FileType::from_raw_mode(fs::fstat(&unfollowed)?.st_mode) == FileType::Symlink;
    if !is_link && !flags.intersects(OFlags::ACCMODE) {
        return reopen(&unfollowed, flags);
    }
    let pipe = look(waiting, path, true)?;
    match fs::fstatfs(&pipe)?.f_type {
        PIPE_FILE_SYSTEM => reopen(&pipe, flags),
        _ => Err(Errno::ACCESS),
    }
}

/// Another process may get this id just after it is checked, so it is checked afterwards too.
fn of_guest<T>(
    waiting: &Notification,
    path: &Path,
    find: impl FnOnce(String) -> Result<T, Errno>,
) -> Result<T, Errno> {
    let found = find(on_host(waiting, path)?);
    on_host(waiting, path).and(found)
}

fn on_host(waiting: &Notification, path: &Path) -> Result<String, Errno> {
    let text = path.to_str().and_then(|path| path.strip_prefix("/proc/")).ok_or(Errno::ACCESS)?;
    let names: Vec<_> = text.split('/').collect();
    let is_number = |name: &str| name.parse::<u32>().is_ok();
    let is_offered = match names[1..] {
        [] | ["exe" | "cwd" | "fd" | "task"] => true,
        ["fd" | "task", number] => is_number(number),
        [file] => FILES.contains(&file),
        ["task", number, file] => is_number(number) && FILES.contains(&file),
        _ => false,
    };
    let group = group::of(waiting.thread).ok_or(Errno::SRCH)?;
    let process = match names[0] {
        "self" => Some(guest::process(waiting)? as i32),
        number => number.parse().ok().filter(|&id| group::holds(group, id)),
    };
    let process = process.filter(|_| is_offered).ok_or(Errno::NOENT)?;
    Ok(format!("/proc/{process}{}", &text[names[0].len()..]))
}
