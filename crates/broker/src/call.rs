//! The system calls that stop at the gate, and what their arguments mean.

use libc::*;
use rustix::fs::OFlags;
use skep_jail::seccomp;

use crate::notify::Notification;

pub enum Call {
    File(FileCall),
    /// It changes the working directory or the umask, and may name the new directory.
    SetDirectoryOrUmask(Option<PathArg>),
    /// It maps a file for execution.
    Load {
        fd: i32,
    },
    Connect {
        fd: i32,
        address: Buffer,
    },
    Bind {
        fd: i32,
        address: Buffer,
    },
    SendTo {
        address: Buffer,
    },
    Listen {
        fd: i32,
        backlog: i32,
    },
    Linger {
        fd: i32,
        value: Buffer,
    },
    Flock {
        fd: i32,
        operation: i32,
    },
    TestLock {
        fd: i32,
        command: i32,
        lock: u64,
    },
    /// It takes or drops a record lock.
    SetLock,
    /// It waits on a futex that is not private.
    Wait(Wait),
    Watch {
        fd: i32,
        name: PathArg,
        mask: u32,
    },
}

#[derive(Clone, Copy)]
pub struct Wait {
    pub address: u64,
    pub operation: i32,
    pub expected: u32,
    /// The address of a `timespec`, or null.
    pub timeout: u64,
}

#[derive(Clone, Copy)]
pub enum FileCall {
    Open {
        name: PathArg,
        flags: OFlags,
        mode: u32,
    },
    Look(PathArg),
    /// It changes a mode, an owner or a date, which only the mounts restrict.
    Touch(PathArg),
    Exec(PathArg),
    Change(PathArg, Change),
    Rename {
        from: PathArg,
        to: PathArg,
        flags: u32,
    },
    Link {
        from: PathArg,
        to: PathArg,
    },
}

#[derive(Clone, Copy)]
pub enum Change {
    Truncate(u64),
    MakeFolder(u32),
    MakeNode(u32),
    /// With the address of the link's text.
    MakeLink(u64),
    Remove {
        folder: bool,
    },
}

/// A path in the guest's memory.
#[derive(Clone, Copy)]
pub struct PathArg {
    /// The descriptor at which a relative path starts, or `AT_FDCWD`.
    pub folder: i32,
    pub address: u64,
    /// Whether a link at its end is followed.
    pub follow: bool,
    /// Whether an empty path stands for `folder` itself.
    pub may_be_empty: bool,
}

#[derive(Clone, Copy)]
pub struct Buffer {
    pub address: u64,
    pub length: usize,
}

impl Call {
    pub fn of(notification: &Notification) -> Option<Self> {
        decode(notification.call, notification.args)
    }
}

impl PathArg {
    fn entry(self) -> Self {
        Self { follow: false, ..self }
    }

    fn following(self, follow: bool) -> Self {
        Self { follow, ..self }
    }
}

#[allow(non_upper_case_globals)]
pub fn decode(call: c_long, args: [u64; 6]) -> Option<Call> {
    let int = |index: usize| args[index] as i32;
    let mode = |index: usize| args[index] as u32;
    let has = |index: usize, flag: i32| int(index) & flag != 0;
    let at = |index: usize| PathArg {
        folder: int(index),
        address: args[index + 1],
        follow: true,
        may_be_empty: false,
    };
    let flagged = |flags: usize| at(0).following(!has(flags, AT_SYMLINK_NOFOLLOW));
    let buffer = |index: usize| Buffer { address: args[index], length: mode(index + 1) as usize };
    Some(Call::File(match call {
        SYS_openat => open(at(0), int(2), mode(3)),
        SYS_newfstatat | SYS_faccessat2 => FileCall::Look(flagged(3)),
        SYS_statx => FileCall::Look(flagged(2)),
        SYS_faccessat => FileCall::Look(at(0)),
        SYS_readlinkat => FileCall::Look(at(0).entry()),
        SYS_fchmodat => FileCall::Touch(at(0)),
        SYS_utimensat => FileCall::Touch(PathArg { may_be_empty: args[1] == 0, ..flagged(3) }),
        SYS_execve => FileCall::Exec(plain(args[0])),
        SYS_execveat => {
            FileCall::Exec(PathArg { may_be_empty: has(4, AT_EMPTY_PATH), ..flagged(4) })
        }
        SYS_truncate => FileCall::Change(plain(args[0]), Change::Truncate(args[1])),
        SYS_mkdirat => FileCall::Change(at(0).entry(), Change::MakeFolder(mode(2))),
        SYS_mknodat => FileCall::Change(at(0).entry(), Change::MakeNode(mode(2))),
        SYS_symlinkat => FileCall::Change(at(1).entry(), Change::MakeLink(args[0])),
        SYS_unlinkat => {
            FileCall::Change(at(0).entry(), Change::Remove { folder: has(2, AT_REMOVEDIR) })
        }
        SYS_renameat => FileCall::Rename { from: at(0).entry(), to: at(2).entry(), flags: 0 },
        SYS_renameat2 => {
            FileCall::Rename { from: at(0).entry(), to: at(2).entry(), flags: mode(4) }
        }
        SYS_linkat => {
            FileCall::Link { from: at(0).following(has(4, AT_SYMLINK_FOLLOW)), to: at(2).entry() }
        }
        SYS_chdir => return Some(Call::SetDirectoryOrUmask(Some(plain(args[0])))),
        SYS_fchdir | SYS_umask => return Some(Call::SetDirectoryOrUmask(None)),
        SYS_mmap => return Some(Call::Load { fd: int(4) }),
        SYS_connect => return Some(Call::Connect { fd: int(0), address: buffer(1) }),
        SYS_bind => return Some(Call::Bind { fd: int(0), address: buffer(1) }),
        SYS_sendto => return Some(Call::SendTo { address: buffer(4) }),
        SYS_listen => return Some(Call::Listen { fd: int(0), backlog: int(1) }),
        SYS_setsockopt => return Some(Call::Linger { fd: int(0), value: buffer(3) }),
        SYS_flock => return Some(Call::Flock { fd: int(0), operation: int(1) }),
        SYS_futex => {
            let wait =
                Wait { address: args[0], operation: int(1), expected: mode(2), timeout: args[3] };
            return Some(Call::Wait(wait));
        }
        SYS_inotify_add_watch => {
            let name = plain(args[1]).following(mode(2) & IN_DONT_FOLLOW == 0);
            return Some(Call::Watch { fd: int(0), name, mask: mode(2) });
        }
        SYS_fcntl if seccomp::SET_LOCK.contains(&int(1)) => return Some(Call::SetLock),
        SYS_fcntl => return Some(Call::TestLock { fd: int(0), command: int(1), lock: args[2] }),
        _ => decode_older(call, args)?,
    }))
}

fn plain(address: u64) -> PathArg {
    PathArg { folder: AT_FDCWD, address, follow: true, may_be_empty: false }
}

fn open(name: PathArg, flags: i32, mode: u32) -> FileCall {
    let flags = OFlags::from_bits_retain(flags as u32);
    let name = name.following(
        !flags.contains(OFlags::NOFOLLOW) && !flags.contains(OFlags::CREATE | OFlags::EXCL),
    );
    if flags.contains(OFlags::PATH) {
        FileCall::Look(name)
    } else {
        FileCall::Open { name, flags, mode }
    }
}

/// The forms without a folder's descriptor, which newer architectures never had.
#[cfg(target_arch = "x86_64")]
#[allow(non_upper_case_globals)]
fn decode_older(call: c_long, args: [u64; 6]) -> Option<FileCall> {
    let (first, second) = (plain(args[0]), plain(args[1]).entry());
    let mode = args[1] as u32;
    Some(match call {
        SYS_open => open(first, args[1] as i32, args[2] as u32),
        SYS_creat => open(first, O_WRONLY | O_CREAT | O_TRUNC, mode),
        SYS_stat | SYS_access => FileCall::Look(first),
        SYS_lstat | SYS_readlink => FileCall::Look(first.entry()),
        SYS_chmod | SYS_utime | SYS_utimes => FileCall::Touch(first),
        SYS_mkdir => FileCall::Change(first.entry(), Change::MakeFolder(mode)),
        SYS_mknod => FileCall::Change(first.entry(), Change::MakeNode(mode)),
        SYS_symlink => FileCall::Change(second, Change::MakeLink(args[0])),
        SYS_unlink | SYS_rmdir => {
            FileCall::Change(first.entry(), Change::Remove { folder: call == SYS_rmdir })
        }
        SYS_rename => FileCall::Rename { from: first.entry(), to: second, flags: 0 },
        SYS_link => FileCall::Link { from: first.entry(), to: second },
        _ => return None,
    })
}

#[cfg(not(target_arch = "x86_64"))]
fn decode_older(_: c_long, _: [u64; 6]) -> Option<FileCall> {
    None
}
