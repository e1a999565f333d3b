//! A keeper's address is a Unix socket in the runtime folder, with a lock file beside it.

use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::net::sockopt::{Timeout, set_socket_timeout};
use rustix::net::{AddressFamily, SocketAddrUnix, SocketFlags, SocketType};
use skep_channel::Socket;

use crate::credentials;

const EXTENSION: &str = "keeper";
/// Bounds connecting and sending, which wait only if the keeper has long stopped reading.
const SEND_TIMEOUT: Duration = Duration::from_secs(5);

pub fn for_key(folder: &Path, key: u64) -> PathBuf {
    folder.join(format!("{key:016x}.{EXTENSION}"))
}

pub fn all(folder: &Path) -> Vec<PathBuf> {
    let paths = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    paths.filter(|path| path.extension().is_some_and(|extension| extension == EXTENSION)).collect()
}

pub fn lock_file(address: &Path) -> PathBuf {
    address.with_extension("lock")
}

/// Takes the right to an address, unless another keeper has it.
pub fn lock(address: &Path) -> Option<File> {
    let path = lock_file(address);
    loop {
        let file = File::options().create(true).write(true).truncate(false).open(&path).ok()?;
        file.try_lock().ok()?;
        // A keeper that leaves removes the file, so the lock must be on the file that has the name now.
        if fs::metadata(&path).ok().map(|named| named.ino()) == Some(file.metadata().ok()?.ino()) {
            return Some(file);
        }
    }
}

/// The caller must hold the [`lock`].
pub fn listen(address: &Path) -> io::Result<UnixListener> {
    // A keeper that was killed has left its socket.
    let _ = fs::remove_file(address);
    by_short_path(address, UnixListener::bind)
}

pub fn remove(address: &Path) {
    for path in [address, &lock_file(address)] {
        let _ = fs::remove_file(path);
    }
}

pub fn connect(address: &Path) -> io::Result<Socket> {
    let socket = rustix::net::socket_with(
        AddressFamily::UNIX,
        SocketType::STREAM,
        SocketFlags::CLOEXEC,
        None,
    )?;
    set_socket_timeout(&socket, Timeout::Send, Some(SEND_TIMEOUT))?;
    by_short_path(address, |path| Ok(rustix::net::connect(&socket, &SocketAddrUnix::new(path)?)?))?;
    Ok(socket.into())
}

pub fn listener_pid(address: &Path) -> Option<u32> {
    Some(credentials::peer(connect(address).ok()?).ok()?.as_raw_pid() as u32)
}

/// Calls `act` with a path to `address` that fits in a socket address, as `address` may not.
fn by_short_path<T>(address: &Path, act: impl FnOnce(PathBuf) -> io::Result<T>) -> io::Result<T> {
    let (folder, name) =
        address.parent().zip(address.file_name()).ok_or(io::ErrorKind::InvalidInput)?;
    let folder = File::open(folder)?;
    act(Path::new(&format!("/proc/self/fd/{}", folder.as_raw_fd())).join(name))
}
