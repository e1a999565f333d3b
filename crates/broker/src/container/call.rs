//! The further calls that stop at the gate of a cell without namespaces.

use std::os::fd::{AsRawFd, OwnedFd};

use libc::*;
use rustix::io::Errno;

use crate::call::{Buffer, PathArg};
use crate::notify::{Notification, checked};

pub enum ContainerCall {
    Ask(PathArg, Query),
    Set(PathArg, Attribute),
    /// It acts on, or asks about, the process or thread with this id.
    Process(i32),
    /// It starts a thread or a process.
    Start,
    /// It sets how `SIGCHLD` is handled, from the `sigaction` at this address.
    SetChildHandler(u64),
}

/// Each with the address for its answer.
#[derive(Clone, Copy)]
pub enum Query {
    Stat(u64),
    Statx {
        mask: u32,
        address: u64,
    },
    Statfs(u64),
    Link(Buffer),
    Access(u32),
    /// `O_PATH`.
    Handle {
        flags: i32,
    },
}

#[derive(Clone, Copy)]
pub enum Attribute {
    Mode(u32),
    Owner(u32, u32),
    /// The address of two `timespec`s, or null for now.
    Times(u64),
}

impl Query {
    pub fn of(notification: &Notification) -> Option<Self> {
        match ContainerCall::of(notification)? {
            ContainerCall::Ask(_, query) => Some(query),
            _ => None,
        }
    }

    /// Has the kernel fill in the structure that the guest asked for, and says where that goes.
    pub fn describe(self, held: &OwnedFd) -> Result<(u64, Vec<u8>), Errno> {
        let mut answer = [0u8; size_of::<statx>()];
        let (fd, buffer) = (held.as_raw_fd(), answer.as_mut_ptr());
        // SAFETY: the kernel writes one structure, at any alignment, and `statx` is the largest.
        let (result, address, size) = unsafe {
            match self {
                Query::Stat(address) => {
                    (syscall(SYS_fstat, fd, buffer), address, size_of::<stat>())
                }
                Query::Statfs(address) => {
                    let size = size_of::<statfs>();
                    (syscall(SYS_fstatfs, fd, buffer), address, size)
                }
                Query::Statx { mask, address } => {
                    let (path, flags) = (c"".as_ptr(), AT_EMPTY_PATH);
                    let result = syscall(SYS_statx, fd, path, flags, mask, buffer);
                    (result, address, size_of::<statx>())
                }
                _ => return Err(Errno::ACCESS),
            }
        };
        checked(result as i32)?;
        Ok((address, answer[..size].into()))
    }
}

impl ContainerCall {
    pub fn of(notification: &Notification) -> Option<Self> {
        decode(notification.call, notification.args)
    }
}

#[allow(non_upper_case_globals)]
pub fn decode(call: c_long, args: [u64; 6]) -> Option<ContainerCall> {
    let int = |index: usize| args[index] as i32;
    let word = |index: usize| args[index] as u32;
    let at = |flags: i32| PathArg {
        folder: int(0),
        address: args[1],
        follow: flags & AT_SYMLINK_NOFOLLOW == 0,
        may_be_empty: flags & AT_EMPTY_PATH != 0,
    };
    let plain =
        |follow| PathArg { folder: AT_FDCWD, address: args[0], follow, may_be_empty: false };
    let descriptor = PathArg { address: 0, ..at(AT_EMPTY_PATH) };
    let text = |index: usize| {
        Query::Link(Buffer { address: args[index], length: word(index + 1) as usize })
    };
    let handle = |name: PathArg, flags: i32| {
        let name = PathArg { follow: flags & O_NOFOLLOW == 0, ..name };
        (flags & O_PATH != 0).then_some(ContainerCall::Ask(name, Query::Handle { flags }))
    };
    Some(match call {
        SYS_openat => return handle(at(0), int(2)),
        SYS_newfstatat => ContainerCall::Ask(at(int(3)), Query::Stat(args[2])),
        SYS_statx => {
            ContainerCall::Ask(at(int(2)), Query::Statx { mask: word(3), address: args[4] })
        }
        SYS_statfs => ContainerCall::Ask(plain(true), Query::Statfs(args[1])),
        SYS_readlinkat => ContainerCall::Ask(at(AT_SYMLINK_NOFOLLOW), text(2)),
        SYS_faccessat => ContainerCall::Ask(at(0), Query::Access(word(2))),
        SYS_faccessat2 => ContainerCall::Ask(at(int(3)), Query::Access(word(2))),
        SYS_fchmod => ContainerCall::Set(descriptor, Attribute::Mode(word(1))),
        SYS_fchmodat => ContainerCall::Set(at(0), Attribute::Mode(word(2))),
        SYS_fchown => ContainerCall::Set(descriptor, Attribute::Owner(word(1), word(2))),
        SYS_fchownat => ContainerCall::Set(at(int(4)), Attribute::Owner(word(2), word(3))),
        SYS_utimensat if args[1] == 0 => ContainerCall::Set(descriptor, Attribute::Times(args[2])),
        SYS_utimensat => ContainerCall::Set(at(int(3)), Attribute::Times(args[2])),
        SYS_kill
        | SYS_tkill
        | SYS_tgkill
        | SYS_rt_sigqueueinfo
        | SYS_rt_tgsigqueueinfo
        | SYS_getpgid
        | SYS_getsid
        | SYS_sched_getaffinity
        | SYS_sched_getparam
        | SYS_sched_getscheduler => ContainerCall::Process(int(0)),
        SYS_getpriority | SYS_setpriority => ContainerCall::Process(int(1)),
        SYS_clone => ContainerCall::Start,
        SYS_rt_sigaction => ContainerCall::SetChildHandler(args[1]),
        #[cfg(target_arch = "x86_64")]
        _ => match call {
            SYS_open => return handle(plain(true), int(1)),
            SYS_stat | SYS_lstat => {
                ContainerCall::Ask(plain(call == SYS_stat), Query::Stat(args[1]))
            }
            SYS_readlink => ContainerCall::Ask(plain(false), text(1)),
            SYS_access => ContainerCall::Ask(plain(true), Query::Access(word(1))),
            SYS_chmod => ContainerCall::Set(plain(true), Attribute::Mode(word(1))),
            SYS_chown | SYS_lchown => {
                ContainerCall::Set(plain(call == SYS_chown), Attribute::Owner(word(1), word(2)))
            }
            SYS_fork | SYS_vfork => ContainerCall::Start,
            _ => return None,
        },
        #[cfg(not(target_arch = "x86_64"))]
        _ => return None,
    })
}
