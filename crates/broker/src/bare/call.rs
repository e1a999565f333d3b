//! The further calls that stop at the gate of a cell without namespaces.

use libc::*;
use skep_jail::seccomp::{self, Rule, Test};

use crate::call::{Buffer, Name};
use crate::listener::Notification;

pub enum Extra {
    Ask(Name, Question),
    Set(Name, Detail),
    /// It acts on, or asks about, the process or thread with this id.
    Process(i32),
    /// It starts a thread or a process.
    Start,
    /// It sets how `SIGCHLD` is handled, from the `sigaction` at this address.
    HearChildren(u64),
}

/// Each with the address for its answer.
#[derive(Clone, Copy)]
pub enum Question {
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
pub enum Detail {
    Mode(u32),
    Owner(u32, u32),
    /// The address of two `timespec`s, or null for now.
    Times(u64),
}

const LENDS_PRIORITY: [c_int; 5] =
    [FUTEX_LOCK_PI, FUTEX_LOCK_PI2, FUTEX_TRYLOCK_PI, FUTEX_UNLOCK_PI, FUTEX_CMP_REQUEUE_PI];

/// The rule for `call` without namespaces, given its rule with them, if the two differ.
#[allow(non_upper_case_globals)]
pub fn trap(call: c_long, rule: &Rule) -> Option<Rule> {
    let own_or_asked = |index| Rule::when(Test::one_of(index, &[0]), Rule::Allow, Rule::Notify);
    Some(match call {
        SYS_getpgid
        | SYS_getsid
        | SYS_sched_getaffinity
        | SYS_sched_getparam
        | SYS_sched_getscheduler => own_or_asked(0),
        SYS_getpriority | SYS_setpriority => Rule::when(
            Test::one_of(0, &[PRIO_PROCESS as c_int]),
            own_or_asked(1),
            Rule::Fail(EPERM),
        ),
        SYS_rt_sigaction => Rule::when(
            Test::one_of(0, &[SIGCHLD]),
            Rule::when_null(1, Rule::Allow, Rule::Notify),
            Rule::Allow,
        ),
        // A lock that lends priority names its owner in memory, and that could be any process.
        SYS_futex => Rule::when(
            Test::masked(1, seccomp::FUTEX_COMMAND as u32, &LENDS_PRIORITY),
            Rule::Fail(ENOSYS),
            seccomp::on_shared_wait(Rule::Notify),
        ),
        // The gate would need the guest's own descriptor, which a container keeps from it.
        SYS_flock | SYS_setsockopt | SYS_sendto => rule.clone(),
        // `open` is among these only with `O_PATH`, and stops at every gate.
        _ if decode(call, [0; 6]).is_some() => rule.clone().notify_instead(),
        _ => return None,
    })
}

impl Extra {
    pub fn of(notification: &Notification) -> Option<Self> {
        decode(notification.call, notification.args)
    }
}

#[allow(non_upper_case_globals)]
fn decode(call: c_long, args: [u64; 6]) -> Option<Extra> {
    let int = |index: usize| args[index] as i32;
    let word = |index: usize| args[index] as u32;
    let at = |flags: i32| Name {
        folder: int(0),
        address: args[1],
        follow: flags & AT_SYMLINK_NOFOLLOW == 0,
        may_be_empty: flags & AT_EMPTY_PATH != 0,
    };
    let plain = |follow| Name { folder: AT_FDCWD, address: args[0], follow, may_be_empty: false };
    let descriptor = Name { address: 0, ..at(AT_EMPTY_PATH) };
    let text = |index: usize| {
        Question::Link(Buffer { address: args[index], length: word(index + 1) as usize })
    };
    let handle = |name: Name, flags: i32| {
        let name = Name { follow: flags & O_NOFOLLOW == 0, ..name };
        (flags & O_PATH != 0).then_some(Extra::Ask(name, Question::Handle { flags }))
    };
    Some(match call {
        SYS_openat => return handle(at(0), int(2)),
        SYS_newfstatat => Extra::Ask(at(int(3)), Question::Stat(args[2])),
        SYS_statx => Extra::Ask(at(int(2)), Question::Statx { mask: word(3), address: args[4] }),
        SYS_statfs => Extra::Ask(plain(true), Question::Statfs(args[1])),
        SYS_readlinkat => Extra::Ask(at(AT_SYMLINK_NOFOLLOW), text(2)),
        SYS_faccessat => Extra::Ask(at(0), Question::Access(word(2))),
        SYS_faccessat2 => Extra::Ask(at(int(3)), Question::Access(word(2))),
        SYS_fchmod => Extra::Set(descriptor, Detail::Mode(word(1))),
        SYS_fchmodat => Extra::Set(at(0), Detail::Mode(word(2))),
        SYS_fchown => Extra::Set(descriptor, Detail::Owner(word(1), word(2))),
        SYS_fchownat => Extra::Set(at(int(4)), Detail::Owner(word(2), word(3))),
        SYS_utimensat if args[1] == 0 => Extra::Set(descriptor, Detail::Times(args[2])),
        SYS_utimensat => Extra::Set(at(int(3)), Detail::Times(args[2])),
        SYS_kill
        | SYS_tkill
        | SYS_tgkill
        | SYS_rt_sigqueueinfo
        | SYS_rt_tgsigqueueinfo
        | SYS_getpgid
        | SYS_getsid
        | SYS_sched_getaffinity
        | SYS_sched_getparam
        | SYS_sched_getscheduler => Extra::Process(int(0)),
        SYS_getpriority | SYS_setpriority => Extra::Process(int(1)),
        SYS_clone => Extra::Start,
        SYS_rt_sigaction => Extra::HearChildren(args[1]),
        #[cfg(target_arch = "x86_64")]
        _ => match call {
            SYS_open => return handle(plain(true), int(1)),
            SYS_stat | SYS_lstat => Extra::Ask(plain(call == SYS_stat), Question::Stat(args[1])),
            SYS_readlink => Extra::Ask(plain(false), text(1)),
            SYS_access => Extra::Ask(plain(true), Question::Access(word(1))),
            SYS_chmod => Extra::Set(plain(true), Detail::Mode(word(1))),
            SYS_chown | SYS_lchown => {
                Extra::Set(plain(call == SYS_chown), Detail::Owner(word(1), word(2)))
            }
            SYS_fork | SYS_vfork => Extra::Start,
            _ => return None,
        },
        #[cfg(not(target_arch = "x86_64"))]
        _ => return None,
    })
}
