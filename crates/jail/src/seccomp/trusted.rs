//! Filters for skep's own long-lived processes and threads, which bound what a flaw in one can do.
//!
//! A call that is not listed fails with `ENOSYS`. Only a template's forks can start a program.

use std::collections::BTreeMap;
use std::io;

use libc::*;

use super::bpf::{self, Rule, Test};
use super::guest;
use super::install::{install, install_on_thread};
use crate::walls::Wall;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// A cell's first process, once the cell is built.
    Init,
    /// The same, in a cell where it works on sockets for the broker.
    InitWithSockets,
    /// It forks inits, which inherit its filter and build their cells under it.
    Maker,
    /// It forks guests, which inherit its filter, confine themselves and run under it.
    Template,
    /// Once it has started the maker and the template.
    Keeper,
    /// The supervisor's thread that opens files for a guest.
    FileBroker,
    /// The supervisor's thread that inspects a guest and carries its connections.
    Relay,
}

/// A role's filter, compiled.
pub struct Filter(Role, Vec<u8>);

/// Puts the calling process, or for the last two roles the calling thread, under its filter.
pub fn confine(role: Role) -> io::Result<()> {
    Filter::new(role).apply()
}

impl Filter {
    pub fn new(role: Role) -> Self {
        let groups: &[&[c_long]] = match role {
            Role::Init => &[BASIC, REAP],
            Role::InitWithSockets => &[BASIC, REAP, INIT_SOCKETS],
            Role::Maker => &[BASIC, REAP, INIT_SOCKETS, READ_FILES, OLDER, CONFINE, BUILD],
            Role::Template => &[CONFINE, JOIN],
            Role::Keeper => &[BASIC, THREADS, READ_FILES, CHANGE_FILES, OLDER, KEEP],
            Role::FileBroker => &[BASIC, THREADS, READ_FILES, CHANGE_FILES, OLDER, CARRY],
            Role::Relay => &[BASIC, THREADS, READ_FILES, OLDER, CARRY, CONNECT],
        };
        let guests = (role == Role::Template).then(guest::known_calls).into_iter().flatten();
        let calls = groups.concat().into_iter().chain(guests);
        let mut rules: BTreeMap<_, _> = calls.map(|call| (call, Rule::Allow)).collect();
        let only = |test| Rule::when(test, Rule::Allow, Rule::Fail(EPERM));
        if groups.contains(&THREADS) {
            rules.insert(SYS_clone, only(Test::any_bit(0, CLONE_THREAD as u32)));
        }
        let families: &[_] = match role {
            Role::Keeper => &[AF_UNIX],
            Role::InitWithSockets => &[AF_INET, AF_INET6],
            Role::Maker | Role::Relay => &[AF_UNIX, AF_INET, AF_INET6, AF_NETLINK],
            _ => &[],
        };
        rules.extend((!families.is_empty()).then(|| (SYS_socket, only(Test::one_of(0, families)))));
        Self(role, bpf::compile(rules, Rule::Fail(ENOSYS)))
    }

    /// It does not allocate.
    pub fn apply(&self) -> io::Result<()> {
        if !Wall::Seccomp.is_up() {
            return Ok(());
        }
        rustix::thread::set_no_new_privs(true)?;
        match self.0 {
            Role::FileBroker | Role::Relay => install_on_thread(&self.1),
            _ => install(&self.1, false).map(drop),
        }
    }
}

/// Memory, and the descriptors that it has.
#[rustfmt::skip]
const BASIC: &[c_long] = &[
    SYS_brk, SYS_mmap, SYS_munmap, SYS_mremap, SYS_read, SYS_write, SYS_close, SYS_fcntl, SYS_ppoll,
    SYS_sendmsg, SYS_recvmsg, SYS_recvfrom, SYS_rt_sigprocmask, SYS_restart_syscall, SYS_exit_group,
    #[cfg(target_arch = "x86_64")] SYS_poll,
];
const REAP: &[c_long] = &[SYS_wait4, SYS_rt_sigtimedwait, SYS_kill];
const INIT_SOCKETS: &[c_long] = &[SYS_signalfd4, SYS_setsockopt, SYS_bind, SYS_connect, SYS_chdir];
/// What the C library and Rust's need for threads, locks, time and a panic.
#[rustfmt::skip]
const THREADS: &[c_long] = &[
    SYS_futex, SYS_mprotect, SYS_madvise, SYS_set_robust_list, SYS_rseq, SYS_sigaltstack, SYS_exit,
    SYS_rt_sigaction, SYS_rt_sigreturn, SYS_prctl, SYS_sched_yield, SYS_sched_getaffinity,
    SYS_clock_gettime, SYS_clock_getres, SYS_clock_nanosleep, SYS_nanosleep, SYS_getrandom,
    SYS_getpid, SYS_gettid, SYS_tgkill, SYS_writev, SYS_eventfd2, SYS_pipe2,
];
#[rustfmt::skip]
const READ_FILES: &[c_long] = &[
    SYS_openat, SYS_openat2, SYS_fstat, SYS_newfstatat, SYS_statx, SYS_statfs, SYS_fstatfs,
    SYS_faccessat, SYS_faccessat2, SYS_readlinkat, SYS_getdents64, SYS_lseek, SYS_pread64,
    SYS_getcwd, SYS_getuid, SYS_geteuid, SYS_getgid, SYS_getegid, SYS_setfsuid, SYS_setfsgid,
];
#[rustfmt::skip]
const CHANGE_FILES: &[c_long] = &[
    SYS_mkdirat, SYS_mknodat, SYS_symlinkat, SYS_linkat, SYS_unlinkat, SYS_renameat, SYS_renameat2,
    SYS_ftruncate, SYS_fchmod, SYS_fchmodat, SYS_utimensat, SYS_pwrite64, SYS_fsync, SYS_fdatasync,
];
/// Forms that the C library still uses where they exist. They add no right to `openat`'s.
#[cfg(target_arch = "x86_64")]
const OLDER: &[c_long] = &[SYS_open, SYS_stat, SYS_lstat, SYS_access, SYS_readlink];
#[cfg(not(target_arch = "x86_64"))]
const OLDER: &[c_long] = &[];
/// By which a new process takes its place in a cell, and gives up its privileges.
#[rustfmt::skip]
const CONFINE: &[c_long] = &[
    SYS_unshare, SYS_prctl, SYS_capget, SYS_capset, SYS_setgroups, SYS_setresuid, SYS_setresgid,
    SYS_setpgid, SYS_seccomp,
];
const JOIN: &[c_long] = &[SYS_clone3, SYS_setns, SYS_landlock_restrict_self];
/// Mounts, id maps, the loopback and Landlock rules.
#[rustfmt::skip]
const BUILD: &[c_long] = &[
    SYS_clone, SYS_fsopen, SYS_fsconfig, SYS_fsmount, SYS_open_tree, SYS_move_mount, SYS_mount,
    SYS_mount_setattr, SYS_umount2, SYS_pivot_root, SYS_fchdir, SYS_mkdirat, SYS_mknodat,
    SYS_symlinkat, SYS_fchownat, SYS_sethostname, SYS_setdomainname, SYS_ioctl, SYS_sendto,
    SYS_socketpair, SYS_landlock_create_ruleset, SYS_landlock_add_rule, SYS_pidfd_open,
    SYS_pidfd_send_signal, SYS_waitid, SYS_getrandom, SYS_getpid,
    #[cfg(target_arch = "x86_64")] SYS_pause,
];
/// Callers, cgroups, a cell's folder, and watching, stopping and rewinding its processes.
#[rustfmt::skip]
const KEEP: &[c_long] = &[
    SYS_accept4, SYS_connect, SYS_socketpair, SYS_getsockopt, SYS_setsockopt, SYS_sendto,
    SYS_shutdown, SYS_ioctl, SYS_flock, SYS_fchown, SYS_fchownat, SYS_landlock_create_ruleset,
    SYS_landlock_add_rule, SYS_pidfd_open, SYS_pidfd_send_signal, SYS_kill, SYS_waitid, SYS_wait4,
    SYS_getpgid, SYS_ptrace, SYS_process_vm_readv, SYS_process_vm_writev, SYS_getpriority,
    SYS_setpriority, SYS_sched_setscheduler, SYS_setresuid, SYS_prlimit64, SYS_rt_sigpending,
    #[cfg(target_arch = "x86_64")] SYS_mkdir,
    #[cfg(target_arch = "x86_64")] SYS_rmdir,
    #[cfg(target_arch = "x86_64")] SYS_unlink,
    #[cfg(target_arch = "x86_64")] SYS_rename,
    #[cfg(target_arch = "x86_64")] SYS_symlink,
    #[cfg(target_arch = "x86_64")] SYS_chmod,
    #[cfg(target_arch = "x86_64")] SYS_chown,
];
/// Answering notifications, and copying between sockets that exist.
#[rustfmt::skip]
const CARRY: &[c_long] = &[
    SYS_ioctl, SYS_memfd_create, SYS_pwrite64, SYS_fchmod, SYS_ftruncate, SYS_tee, SYS_getpgid,
    SYS_epoll_ctl, SYS_epoll_pwait, SYS_epoll_pwait2, SYS_sendto, SYS_shutdown, SYS_setsockopt,
    SYS_fsync, SYS_fdatasync,
    #[cfg(target_arch = "x86_64")] SYS_epoll_wait,
    #[cfg(target_arch = "x86_64")] SYS_chmod,
];
/// Inspecting the guest, making connections, and the host's resolver.
#[rustfmt::skip]
const CONNECT: &[c_long] = &[
    SYS_process_vm_readv, SYS_pidfd_open, SYS_pidfd_getfd, SYS_flock, SYS_inotify_add_watch,
    SYS_connect, SYS_bind, SYS_listen, SYS_accept4, SYS_getsockname, SYS_getpeername,
    SYS_getsockopt, SYS_sendmmsg, SYS_uname, SYS_prlimit64, SYS_epoll_create1,
    SYS_timerfd_create, SYS_timerfd_settime,
];

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Exit;
    use crate::sys::{self, Child, CloneArgs};

    /// Each call has arguments that the kernel itself answers with an error of its own.
    const CALLS: [(&str, c_long, c_long); 8] = [
        ("exec", SYS_execve, 0),
        ("fork", SYS_clone, CLONE_SIGHAND as c_long),
        ("open", SYS_openat, -1),
        ("mount", SYS_mount_setattr, -1),
        ("ptrace", SYS_ptrace, PTRACE_PEEKDATA as c_long),
        ("internet", SYS_socket, AF_INET as c_long),
        ("rename", SYS_renameat, -1),
        ("keyring", SYS_keyctl, -1),
    ];

    /// The calls that reach the kernel in a process with this role.
    fn reached(role: Option<Role>) -> String {
        let filter = role.map(Filter::new);
        let args = CloneArgs { exit_signal: SIGCHLD as u64, ..Default::default() };
        // SAFETY: no memory is shared, and the child neither allocates nor takes a lock.
        let pid = unsafe { sys::fork(&args) }.unwrap();
        if pid == 0 {
            let reaches = |(_, call, first): (&str, c_long, c_long)| {
                // SAFETY: every pointer is null, and no call succeeds.
                let error = sys::check(unsafe { syscall(call, first, 0, 0, -1, 0, 0) }).err();
                !matches!(error.and_then(|error| error.raw_os_error()), Some(ENOSYS | EPERM))
            };
            let is_confined = filter.as_ref().is_none_or(|filter| filter.apply().is_ok());
            let bits =
                CALLS.into_iter().rev().fold(0, |bits, call| bits << 1 | reaches(call) as i32);
            sys::exit(if is_confined { bits } else { 255 });
        }
        let Some((Exit::Code(bits), _)) = Child::adopt(pid).unwrap().wait() else {
            panic!("killed")
        };
        let names = CALLS.iter().enumerate().filter(|(at, _)| bits >> at & 1 == 1);
        names.map(|(_, (name, ..))| *name).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn each_role_has_only_the_calls_for_its_work() {
        assert_eq!(reached(None), "exec fork open mount ptrace internet rename keyring");
        for (role, calls) in [
            (Role::Init, ""),
            (Role::InitWithSockets, "internet"),
            (Role::Maker, "fork open mount internet"),
            (Role::Template, "exec fork open internet rename"),
            (Role::Keeper, "open ptrace rename"),
            (Role::FileBroker, "open rename"),
            (Role::Relay, "open internet"),
        ] {
            assert_eq!(reached(Some(role)), calls, "{role:?}");
        }
    }
}
