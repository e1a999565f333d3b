//! The third wall: a list of the system calls that a guest may make.
//!
//! A call that is not listed fails with `ENOSYS`, which programs take to mean an old kernel. So
//! there is no `io_uring`, keyring, `ptrace`, `memfd_create`, `bpf`, mount or namespace, and
//! neither `clone3` nor `openat2`, whose arguments a filter cannot see.

mod bare;
mod bpf;

use std::os::fd::{FromRawFd, OwnedFd};

use libc::*;

use crate::{GateMode, Isolation};
pub use bpf::{Rule, Test};

/// What depends on the cell.
#[derive(Clone, Copy)]
pub struct Options {
    pub exec: bool,
    /// Whether other walls keep a Unix socket from reaching the host's.
    pub unix_sockets: bool,
    pub gate: GateMode,
    pub isolation: Isolation,
}

impl Options {
    /// Whether the broker takes the place of namespaces. A warm-up has no broker.
    pub fn emulates_namespaces(self) -> bool {
        self.isolation == Isolation::Landlock && self.gate.notifies
    }
}

/// The filter, as bytes for [`install`]. In a cell with a gate, `trap` turns the rule for a call
/// into one that notifies the broker.
pub fn filter(options: Options, trap: fn(c_long, Rule, Options) -> Rule) -> Vec<u8> {
    let allowed = ALLOWED.iter().chain(ALLOWED_OLDER).map(|&call| (call, Rule::Allow));
    let gated = |(call, rule)| match options.gate.notifies {
        true => (call, trap(call, rule, options)),
        false => (call, rule),
    };
    // Of two rules for one call, the later stays.
    let bare = options.emulates_namespaces().then(|| bare::rules(options)).into_iter().flatten();
    let rules = allowed.chain(guarded(options)).chain(bare);
    bpf::compile(rules.map(gated).collect(), Rule::Fail(ENOSYS))
}

/// Applies a filter to every thread of this process, and gives its listener if it `notifies`.
/// It does not allocate.
pub fn install(filter: &[u8], notifies: bool) -> std::io::Result<Option<OwnedFd>> {
    let program = sock_fprog {
        len: (filter.len() / size_of::<sock_filter>()) as u16,
        filter: filter.as_ptr().cast_mut().cast(),
    };
    // A guest has no secret to keep from itself, so it need not pay for store-bypass mitigation.
    let flags = SECCOMP_FILTER_FLAG_TSYNC
        | SECCOMP_FILTER_FLAG_TSYNC_ESRCH
        | SECCOMP_FILTER_FLAG_SPEC_ALLOW;
    // Once the gate has begun to act on a call, a signal must not make the guest repeat it.
    let listening = SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
    let flags = if notifies { flags | listening } else { flags };
    // SAFETY: the kernel copies `program.len` instructions from `filter`, and writes nothing.
    let listener = crate::sys::check(unsafe {
        syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program)
    })?;
    // SAFETY: with that flag the result is a new descriptor, which nothing else owns.
    Ok(notifies.then(|| unsafe { OwnedFd::from_raw_fd(listener) }))
}

/// Calls that act only on the cell's own memory, threads, descriptors, and what its view holds.
#[rustfmt::skip]
const ALLOWED: &[c_long] = &[
    // Memory.
    SYS_brk, SYS_mmap, SYS_munmap, SYS_mremap, SYS_mprotect, SYS_msync, SYS_madvise, SYS_mincore,
    SYS_mlock, SYS_munlock, SYS_membarrier,
    // Threads and processes.
    SYS_set_robust_list, SYS_set_tid_address, SYS_rseq, SYS_exit, SYS_exit_group,
    SYS_wait4, SYS_waitid, SYS_getpid, SYS_getppid, SYS_gettid, SYS_getpgid, SYS_setpgid,
    SYS_getsid, SYS_setsid, SYS_getuid, SYS_geteuid, SYS_getgid, SYS_getegid, SYS_getresuid,
    SYS_getresgid, SYS_getgroups, SYS_capget, SYS_getrlimit, SYS_getrusage,
    SYS_times, SYS_getpriority, SYS_setpriority, SYS_getcpu, SYS_sched_yield,
    SYS_sched_getaffinity, SYS_sched_getparam, SYS_sched_getscheduler, SYS_sched_get_priority_max,
    SYS_sched_get_priority_min, SYS_restart_syscall, SYS_umask, SYS_uname, SYS_sysinfo,
    SYS_getrandom,
    // Without a capability these can only keep the ids as they are, which `posix_spawn` does.
    SYS_setuid, SYS_setgid, SYS_setreuid, SYS_setregid, SYS_setresuid, SYS_setresgid,
    // Signals and time.
    SYS_rt_sigaction, SYS_rt_sigprocmask, SYS_rt_sigreturn, SYS_rt_sigpending, SYS_rt_sigsuspend,
    SYS_rt_sigtimedwait, SYS_rt_sigqueueinfo, SYS_rt_tgsigqueueinfo, SYS_sigaltstack, SYS_kill,
    SYS_tkill, SYS_tgkill, SYS_signalfd4, SYS_clock_gettime, SYS_clock_getres, SYS_clock_nanosleep,
    SYS_nanosleep, SYS_gettimeofday, SYS_getitimer, SYS_setitimer, SYS_timer_create,
    SYS_timer_settime, SYS_timer_gettime, SYS_timer_getoverrun, SYS_timer_delete,
    SYS_timerfd_create, SYS_timerfd_settime, SYS_timerfd_gettime,
    // Descriptors.
    SYS_read, SYS_write, SYS_readv, SYS_writev, SYS_pread64, SYS_pwrite64, SYS_preadv, SYS_pwritev,
    SYS_preadv2, SYS_pwritev2, SYS_lseek, SYS_close, SYS_close_range, SYS_dup, SYS_dup3, SYS_pipe2,
    SYS_sendfile, SYS_splice, SYS_copy_file_range, SYS_fsync, SYS_fdatasync, SYS_ftruncate,
    SYS_fadvise64, SYS_ppoll, SYS_pselect6, SYS_epoll_create1, SYS_epoll_ctl, SYS_epoll_pwait,
    SYS_epoll_pwait2, SYS_eventfd2, SYS_inotify_init1, SYS_inotify_rm_watch,
    // Files.
    SYS_fstat, SYS_newfstatat, SYS_statx, SYS_statfs, SYS_fstatfs, SYS_faccessat, SYS_faccessat2,
    SYS_readlinkat, SYS_getdents64, SYS_getcwd, SYS_chdir, SYS_fchdir, SYS_truncate, SYS_mkdirat,
    SYS_unlinkat, SYS_renameat, SYS_linkat, SYS_symlinkat, SYS_utimensat, SYS_fchown, SYS_fchownat,
    // Sockets, once made.
    SYS_bind, SYS_listen, SYS_accept, SYS_accept4, SYS_connect, SYS_shutdown, SYS_getsockname,
    SYS_getpeername, SYS_getsockopt, SYS_sendto, SYS_recvfrom, SYS_sendmsg,
    SYS_recvmsg, SYS_sendmmsg, SYS_recvmmsg,
];

/// Older forms of the calls above, which newer architectures never had.
#[rustfmt::skip]
#[cfg(target_arch = "x86_64")]
const ALLOWED_OLDER: &[c_long] = &[
    SYS_arch_prctl, SYS_fork, SYS_vfork, SYS_getpgrp, SYS_pause, SYS_alarm, SYS_time, SYS_signalfd,
    SYS_dup2, SYS_pipe, SYS_poll, SYS_select, SYS_epoll_create, SYS_epoll_wait, SYS_eventfd,
    SYS_inotify_init, SYS_stat, SYS_lstat, SYS_access, SYS_readlink, SYS_getdents, SYS_mkdir,
    SYS_rmdir, SYS_unlink, SYS_rename, SYS_link, SYS_symlink, SYS_utime, SYS_utimes, SYS_futimesat,
    SYS_chown, SYS_lchown,
];
#[cfg(not(target_arch = "x86_64"))]
const ALLOWED_OLDER: &[c_long] = &[];

/// Calls that depend on their arguments, or that fail with a more telling error.
fn guarded(options: Options) -> Vec<(c_long, Rule)> {
    let unless = |test, errno| Rule::when(test, Rule::Fail(errno), Rule::Allow);
    let only = |test, errno| Rule::when(test, Rule::Allow, Rule::Fail(errno));
    let plain_mode = |argument| unless(Test::any_bit(argument, S_ISUID | S_ISGID), EPERM);
    // The mode counts only when a file is made; otherwise the register may hold anything.
    let plain_open = |flags| {
        let creates = Test::any_bit(flags, (O_CREAT | O_TMPFILE & !O_DIRECTORY) as u32);
        Rule::when(creates, plain_mode(flags + 1), Rule::Allow)
    };
    let fifo = |mode| {
        let bits = S_IFMT | S_ISUID | S_ISGID;
        only(Test::masked(mode, bits, &[S_IFIFO as c_int, S_IFREG as c_int, 0]), EPERM)
    };
    let locks = [SET_LOCK, [F_GETLK, F_OFD_GETLK, F_SETLEASE, F_NOTIFY]];
    let locks = Rule::when(
        Test::one_of(1, locks.as_flattened()),
        Rule::Fail(ENOLCK),
        only(Test::one_of(1, FCNTLS), EINVAL),
    );
    // Without a pid namespace, the process that these name for signals could be any.
    let owners =
        Test::one_of(1, if options.emulates_namespaces() { &[F_SETOWN, F_SETOWN_EX] } else { &[] });
    let exec = if options.exec { Rule::Allow } else { Rule::Fail(EACCES) };
    // At any limit but the cell's, even 0, the kernel pipes a core to the host's handler.
    let on_core = |resource, rule| {
        Rule::when(Test::one_of(resource, &[RLIMIT_CORE as c_int]), rule, Rule::Allow)
    };
    let own_limits = on_core(1, Rule::when_null(2, Rule::Allow, IGNORE));
    let mut rules = vec![
        (SYS_execve, exec.clone()),
        (SYS_execveat, exec),
        (SYS_clone, unless(Test::any_bit(0, LEAVES_CELL as u32), EPERM)),
        (SYS_prctl, only(Test::one_of(0, PRCTLS), EINVAL)),
        (SYS_setrlimit, on_core(0, IGNORE)),
        (SYS_prlimit64, Rule::when(Test::one_of(0, &[0]), own_limits, Rule::Fail(EPERM))),
        // It would let a guest leave the processors that its caller was given.
        (SYS_sched_setaffinity, Rule::Fail(EPERM)),
        (SYS_ioctl, only(Test::one_of(1, &IOCTLS.map(|request| request as c_int)), ENOTTY)),
        // Cells share some files. With these four, one could signal to another there, so only a
        // gate allows them.
        (SYS_fcntl, Rule::when(owners, Rule::Fail(EPERM), locks)),
        (SYS_flock, Rule::Fail(ENOLCK)),
        (SYS_inotify_add_watch, on_watch(Rule::Fail(EACCES))),
        (SYS_futex, on_shared_wait(Rule::Fail(EAGAIN))),
        (SYS_openat, plain_open(2)),
        (SYS_fchmod, plain_mode(1)),
        (SYS_fchmodat, plain_mode(2)),
        (SYS_mknodat, fifo(2)),
        // A whiteout is a device.
        (SYS_renameat2, unless(Test::any_bit(4, RENAME_WHITEOUT), EPERM)),
        // It would take disk space without writing, which is what the disk limit watches.
        (SYS_fallocate, Rule::Fail(EOPNOTSUPP)),
        (SYS_socket, socket(options)),
        (SYS_setsockopt, on_linger(IGNORE)),
        (SYS_socketpair, socket_pair(options)),
    ];
    #[cfg(target_arch = "x86_64")]
    rules.extend([
        (SYS_open, plain_open(1)),
        (SYS_creat, plain_mode(1)),
        (SYS_chmod, plain_mode(1)),
        (SYS_mknod, fifo(1)),
    ]);
    rules.extend((SYS_setxattr..=SYS_fremovexattr).map(|call| (call, Rule::Fail(EOPNOTSUPP))));
    rules
}

/// The commands of `fcntl` that take or drop a record lock.
pub const SET_LOCK: [c_int; 4] = [F_SETLK, F_SETLKW, F_OFD_SETLK, F_OFD_SETLKW];

/// The bits of a futex operation that are no flag. Kernels add flags above them.
pub const FUTEX_COMMAND: c_int = 0x7f;

/// The rule for `futex`, given that for waiting on one that is not private.
pub fn on_shared_wait(rule: Rule) -> Rule {
    let is = |commands| Test::masked(1, (FUTEX_COMMAND | FUTEX_PRIVATE_FLAG) as u32, commands);
    let others = Rule::when(is(&[FUTEX_WAIT_REQUEUE_PI]), Rule::Fail(ENOSYS), Rule::Allow);
    Rule::when(is(&[FUTEX_WAIT, FUTEX_WAIT_BITSET]), rule, others)
}

/// The rule for `inotify_add_watch`, given that for a watch that does not show others' reads.
pub fn on_watch(rule: Rule) -> Rule {
    Rule::when(Test::any_bit(2, IN_ACCESS | IN_OPEN | IN_CLOSE_NOWRITE), Rule::Fail(EACCES), rule)
}

/// The rule for `setsockopt`. Whoever closes a lingering socket last waits for its peer to read,
/// and a guest can make that the supervisor, by sending it the socket.
pub fn on_linger(rule: Rule) -> Rule {
    let by_name = Rule::when(Test::one_of(2, &[SO_LINGER]), rule, Rule::Allow);
    Rule::when(Test::one_of(1, &[SOL_SOCKET]), by_name, Rule::Allow)
}

/// Flags of `clone`. A process's namespaces must be its cell's, and so must its parent.
const LEAVES_CELL: c_int = CLONE_NEWUSER
    | CLONE_NEWNS
    | CLONE_NEWPID
    | CLONE_NEWNET
    | CLONE_NEWIPC
    | CLONE_NEWUTS
    | CLONE_NEWCGROUP
    | CLONE_PARENT;
const F_SETSIG: c_int = 10;
const F_GETSIG: c_int = 11;
const F_SETOWN_EX: c_int = 15;
const F_GETOWN_EX: c_int = 16;
/// The commands that concern only the guest's own open file. A hint or a delegation, like a lease,
/// belongs to the file itself, and needs no right to write it.
#[rustfmt::skip]
const FCNTLS: &[c_int] = &[
    F_DUPFD, F_DUPFD_CLOEXEC, F_GETFD, F_SETFD, F_GETFL, F_SETFL, F_GETOWN, F_SETOWN, F_GETOWN_EX,
    F_SETOWN_EX, F_GETSIG, F_SETSIG, F_GETPIPE_SZ, F_SETPIPE_SZ,
];

/// The call succeeds, and does nothing.
const IGNORE: Rule = Rule::Fail(0);

const PRCTLS: &[c_int] = &[
    PR_SET_NAME,
    PR_GET_NAME,
    PR_SET_PDEATHSIG,
    PR_GET_DUMPABLE,
    PR_CAPBSET_READ,
    PR_SET_NO_NEW_PRIVS,
    PR_GET_NO_NEW_PRIVS,
    PR_SET_TIMERSLACK,
    PR_GET_TIMERSLACK,
];
#[rustfmt::skip]
const IOCTLS: [c_ulong; 14] = [
    FIONREAD, FIONBIO, FIOCLEX, FIONCLEX, SIOCATMARK, SIOCGIFCONF, SIOCGIFFLAGS, SIOCGIFADDR,
    SIOCGIFBRDADDR, SIOCGIFNETMASK, SIOCGIFMTU, SIOCGIFHWADDR, SIOCGIFINDEX, SIOCGIFNAME,
];
/// So many of them concern only the descriptor. The rest ask about the network's interfaces.
const OWN_IOCTLS: usize = 5;
const SIOCATMARK: c_ulong = 0x8905;
/// The bits of a socket's type that are not flags.
const SOCKET_TYPE: u32 = 0xf;

/// TCP and UDP in the cell's own network, and the list of its interfaces. No vsock, which
/// network namespaces do not divide.
fn socket(options: Options) -> Rule {
    let refuse = Rule::Fail(EAFNOSUPPORT);
    let allow_if = |test| Rule::when(test, Rule::Allow, refuse.clone());
    let internet = Rule::when(
        Test::masked(1, SOCKET_TYPE, &[SOCK_STREAM, SOCK_DGRAM]),
        allow_if(Test::one_of(2, &[0, IPPROTO_TCP, IPPROTO_UDP])),
        refuse.clone(),
    );
    let unix =
        if options.unix_sockets { allow_if(Test::one_of(0, &[AF_UNIX])) } else { refuse.clone() };
    let other = Rule::when(
        Test::one_of(0, &[AF_NETLINK]),
        allow_if(Test::one_of(2, &[NETLINK_ROUTE])),
        unix,
    );
    Rule::when(Test::one_of(0, &[AF_INET, AF_INET6]), internet, other)
}

/// One of a pair of datagram sockets can still send to any path.
fn socket_pair(options: Options) -> Rule {
    let refuse = Rule::Fail(EAFNOSUPPORT);
    let connected = Test::masked(1, SOCKET_TYPE, &[SOCK_STREAM, SOCK_SEQPACKET]);
    let unix = if options.unix_sockets {
        Rule::Allow
    } else {
        Rule::when(connected, Rule::Allow, refuse.clone())
    };
    Rule::when(Test::one_of(0, &[AF_UNIX]), unix, refuse)
}
