//! Under root, a cell has a user id that owns nothing. An id-mapped mount lends it the owner's
//! rights over one grant, and gives the files that it makes there to that owner.

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;

use rustix::fs::Stat;

use crate::sys::{self, CloneArgs};

/// Other users keep their ids up to here, so that their files' modes mean what they say.
const ORDINARY_IDS: u32 = 65534;

/// Whether a grant on this file needs its owner's rights.
///
/// A public folder of root's does not: `--read /etc` must not open `/etc/shadow` just because
/// root typed it. Naming a private file or folder is a deliberate grant of it.
pub fn lends_owner(status: &Stat, write: bool) -> bool {
    write || status.st_uid != 0 || !is_public(status)
}

/// Whether this process can read `path` only as root or its owner, and a guest therefore must not
/// unless the user names it.
pub fn is_private_under_root(path: &Path) -> bool {
    rustix::process::geteuid().is_root()
        && rustix::fs::stat(path).is_ok_and(|status| !is_public(&status))
}

fn is_public(status: &Stat) -> bool {
    let is_folder = crate::Identity::of(status).is_directory;
    let public = if is_folder { 0o005 } else { 0o004 | (status.st_mode & 0o100) >> 6 };
    status.st_mode & public == public
}

/// A user namespace in which the owner of `status` is the cell's `id`. `proc` is the cell's `/proc`.
pub fn namespace(status: &Stat, id: u32, proc: &OwnedFd) -> io::Result<OwnedFd> {
    let flags = libc::CLONE_NEWUSER as u64;
    let args = CloneArgs { flags, exit_signal: libc::SIGCHLD as u64, ..Default::default() };
    // SAFETY: the child shares no memory, and only sleeps until it is killed.
    let pid = unsafe { sys::fork(&args) }?;
    if pid == 0 {
        loop {
            rustix::event::pause();
        }
    }
    let _holder = sys::Child::adopt(pid)?;
    let open = |name, flags| {
        let flags = flags | rustix::fs::OFlags::CLOEXEC;
        rustix::fs::openat(proc, format!("{pid}/{name}"), flags, rustix::fs::Mode::empty())
    };
    for (name, owner) in [("uid_map", status.st_uid), ("gid_map", status.st_gid)] {
        let mut file = File::from(open(name, rustix::fs::OFlags::WRONLY)?);
        io::Write::write_all(&mut file, map(owner, id).as_bytes())?;
    }
    Ok(open("ns/user", rustix::fs::OFlags::RDONLY)?)
}

fn map(owner: u32, id: u32) -> String {
    let others = [0..owner.min(ORDINARY_IDS), owner.saturating_add(1)..ORDINARY_IDS];
    let others = others.iter().filter(|range| !range.is_empty());
    let others: String = others.map(|r| format!("{0} {0} {1}\n", r.start, r.len())).collect();
    // With the two swapped, `chown` to the owner is refused in the usual way, which `cp -p` expects.
    let back = if owner == id { String::new() } else { format!("{id} {owner} 1\n") };
    format!("{owner} {id} 1\n{back}{others}")
}
