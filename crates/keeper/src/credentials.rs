//! Compares a caller's credentials with the keeper's. A caller who is more confined than the
//! keeper must not get a cell from it, since that cell could see more than the caller can.

use std::ffi::OsStr;
use std::fs;
use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;

use rustix::fs::{MemfdFlags, memfd_create};
use rustix::process::Pid;
use rustix::rand::{GetRandomFlags, getrandom};

/// Describes what confines a process, as far as `/proc` tells. `process` is a pid or `self`.
pub fn describe(process: &str) -> io::Result<Vec<u8>> {
    const LINES: [&str; 8] =
        ["Uid", "Gid", "Groups", "CapEff", "CapBnd", "NoNewPrivs", "Seccomp", "Cpus_allowed:"];
    let directory = fs::File::open(format!("/proc/{process}"))?;
    let read = |name| skep_jail::files::read_small(&directory, name);
    let mut text = read("cgroup")?.into_bytes();
    for line in read("status")?.lines() {
        if LINES.iter().any(|name| line.starts_with(name)) {
            text.extend(line.as_bytes());
        }
    }
    // A keeper raises its limit on open files, and gives each cell its own.
    let limits = read("limits")?;
    text.extend(limits.lines().filter(|line| !line.contains("open files")).flat_map(str::bytes));
    // Without a security module that labels processes, there is no label to read.
    text.extend(read("attr/current").unwrap_or_default().as_bytes());
    for namespace in ["ns/user", "ns/mnt", "ns/pid", "ns/net"] {
        text.extend(rustix::fs::readlinkat(&directory, namespace, Vec::new())?.as_bytes());
    }
    // The two compare readings of the monotonic clock. Some kernels have no time namespaces.
    let time = rustix::fs::readlinkat(&directory, "ns/time", Vec::new()).unwrap_or_default();
    text.extend(time.as_bytes());
    let root = fs::metadata(format!("/proc/{process}/root"))?;
    text.extend([root.dev(), root.ino()].map(u64::to_le_bytes).as_flattened());
    Ok(text)
}

/// A secret that only a process allowed to inspect the keeper can read.
///
/// `/proc` does not show a Landlock domain, but Landlock forbids inspecting a process that is
/// outside one's own. The secret is the name of a file that the keeper holds open.
pub struct Secret {
    _file: OwnedFd,
    pub proof: String,
}

const SECRET_FD: i32 = 200;

impl Secret {
    /// Call it once, before the process has many descriptors.
    pub fn new() -> io::Result<Self> {
        let mut random = [0; 16];
        getrandom(&mut random, GetRandomFlags::empty())?;
        let name = format!("skep-{:032x}", u128::from_ne_bytes(random));
        let file = memfd_create(OsStr::from_bytes(name.as_bytes()), MemfdFlags::CLOEXEC)?;
        let file = rustix::io::fcntl_dupfd_cloexec(file, SECRET_FD)?;
        assert_eq!(file.as_raw_fd(), SECRET_FD);
        Ok(Self { _file: file, proof: read_secret("self")? })
    }
}

/// Reads the secret of the keeper at the other end of `socket`.
pub fn prove(socket: impl AsFd) -> io::Result<String> {
    read_secret(&peer(socket)?.to_string())
}

/// The pid of the process at the other end of `socket`, which must belong to this user.
pub fn peer(socket: impl AsFd) -> io::Result<Pid> {
    let mut peer = libc::ucred { pid: 0, uid: 0, gid: 0 };
    let mut size = size_of_val(&peer) as libc::socklen_t;
    let (fd, value) = (socket.as_fd().as_raw_fd(), (&raw mut peer).cast());
    // SAFETY: the kernel writes at most `size` bytes to `peer`. `rustix` cannot represent the
    // pid 0 of a peer in another pid namespace.
    let result =
        unsafe { libc::getsockopt(fd, libc::SOL_SOCKET, libc::SO_PEERCRED, value, &mut size) };
    skep_jail::sys::check(result.into())?;
    let is_ours = peer.uid == rustix::process::geteuid().as_raw();
    Pid::from_raw(peer.pid).filter(|_| is_ours).ok_or(io::ErrorKind::PermissionDenied.into())
}

fn read_secret(process: &str) -> io::Result<String> {
    Ok(fs::read_link(format!("/proc/{process}/fd/{SECRET_FD}"))?.to_string_lossy().into_owned())
}
