//! What the forks of this process would share: memory, and open files.

use std::ffi::CString;
use std::mem::MaybeUninit;
use std::os::fd::{BorrowedFd, RawFd};
use std::os::unix::ffi::OsStringExt;

use rustix::fs::{self, FileType, Mode, OFlags, RawDir};
use skep_jail::template::{MAX_OPEN_FILES, OpenFile};
use skep_jail::{Error, Identity, Step};

/// What one fork wrote there, all would see. ZGC's heap is such memory.
pub fn refuse_shared_memory() -> Result<(), Error> {
    let maps = std::fs::read_to_string("/proc/self/smaps").step("list the template's memory")?;
    // The flags of a mapping that is shared, and that is or could be made writable.
    let is_shared =
        |line: &str| line.starts_with("VmFlags:") && line.contains(" sh ") && line.contains(" mw ");
    match maps.lines().any(is_shared) {
        true => Err(Error::Refused("the JVM has writable shared memory".into())),
        false => Ok(()),
    }
}

/// The open files other than `own` and the standard streams. Each must be one that a cell can open.
pub fn open_files(own: RawFd) -> Result<Vec<(OpenFile, Identity)>, Error> {
    let mut files = Vec::new();
    for_each_number("/proc/self/fd", |fd| files.push(fd)).step("list the template's files")?;
    // The listing's own descriptor is closed by now, and another thread's may be.
    let described = files.into_iter().filter(|&fd| fd > 2 && fd != own).filter_map(|fd| {
        let link = format!("/proc/self/fd/{fd}");
        Some((fd, std::fs::read_link(&link).ok()?, fs::stat(link).ok()?))
    });
    let checked = described.enumerate().map(|(count, (fd, path, status))| {
        let file = |path| Ok((OpenFile { fd, path, offset: 0 }, Identity::of(&status)));
        // SAFETY: the number is only asked about, and if it has been closed the call fails.
        let flags = fs::fcntl_getfl(unsafe { BorrowedFd::borrow_raw(fd) });
        let is_read_only = flags.is_ok_and(|flags| !flags.intersects(OFlags::ACCMODE));
        match FileType::from_raw_mode(status.st_mode) {
            _ if count >= MAX_OPEN_FILES => {
                Err(Error::Refused("the JVM holds too many files open".into()))
            }
            FileType::RegularFile if is_read_only => {
                file(CString::new(path.into_os_string().into_vec()).ok())
            }
            // The JDK keeps one, to put in place of a descriptor that it is closing.
            FileType::Socket if has_no_peer(fd) => file(None),
            _ => Err(Error::Refused(format!("the JVM holds {path:?} open"))),
        }
    });
    checked.collect()
}

fn has_no_peer(fd: RawFd) -> bool {
    // SAFETY: the number is only asked about, and if it has been closed the call fails.
    let socket = unsafe { BorrowedFd::borrow_raw(fd) };
    rustix::net::send(socket, &[], rustix::net::SendFlags::NOSIGNAL) == Err(rustix::io::Errno::PIPE)
}

/// With the threads parked: whether the open files are still those listed. Notes their offsets.
pub fn settle(files: &mut [OpenFile], identities: &[Identity], own: RawFd) -> bool {
    let mut count = 0;
    let listed = for_each_number("/proc/self/fd", |fd| count += usize::from(fd > 2 && fd != own));
    // One is the listing's.
    listed.is_ok()
        && count == files.len() + 1
        && files.iter_mut().zip(identities).all(|(file, identity)| {
            // SAFETY: no other thread runs, and a number that is closed only makes the calls fail.
            let fd = unsafe { BorrowedFd::borrow_raw(file.fd) };
            file.offset = fs::tell(fd).unwrap_or(0);
            fs::fstat(fd).is_ok_and(|status| Identity::of(&status) == *identity)
        })
}

/// Visits the numbered entries of a folder in `/proc`. It does not allocate.
pub fn for_each_number(folder: &str, mut each: impl FnMut(i32)) -> rustix::io::Result<()> {
    let folder = fs::open(folder, OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty())?;
    let mut buffer = [MaybeUninit::uninit(); 4096];
    let mut entries = RawDir::new(folder, &mut buffer);
    while let Some(entry) = entries.next() {
        entry?
            .file_name()
            .to_str()
            .ok()
            .and_then(|name| name.parse().ok())
            .into_iter()
            .for_each(&mut each);
    }
    Ok(())
}
