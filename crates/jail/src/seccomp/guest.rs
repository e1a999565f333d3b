//! The guest's filter.

use libc::*;

use super::allowed::{ALLOWED, ALLOWED_OLDER};
use super::bpf::{self, Rule, Test};
use super::options::{IGNORE, IOCTLS, Options, SOCKET_TYPE};
use super::{container, rewound};

/// The filter, as bytes for [`install`]. In a cell with a gate, `trap` turns the rule for a call
/// into one that notifies the broker.
pub fn filter(options: Options, trap: fn(c_long, Rule, Options) -> Rule) -> Vec<u8> {
    let allowed = ALLOWED.iter().chain(ALLOWED_OLDER).map(|&call| (call, Rule::Allow));
    let gated = |(call, rule)| match options.gate.notifies {
        true => (call, trap(call, rule, options)),
        false => (call, rule),
    };
    // Of two rules for one call, the later stays.
    let in_container =
        options.emulates_namespaces().then(|| container::rules(options)).into_iter().flatten();
    let rules = allowed.chain(guarded(options)).chain(in_container);
    bpf::compile(rules.map(gated).collect(), Rule::Fail(ENOSYS))
}

/// Every call that some guest's filter has a rule for.
pub fn known_calls() -> impl Iterator<Item = c_long> {
    let guarded = guarded(Options::default()).into_iter().map(|(call, _)| call);
    ALLOWED.iter().chain(ALLOWED_OLDER).copied().chain(guarded)
}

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
    let on_terminals = TERMINAL_IOCTLS.iter().filter(|_| options.exec);
    let ioctls = Vec::from_iter(IOCTLS.iter().chain(on_terminals).map(|&request| request as c_int));
    let mut rules = vec![
        (SYS_execve, exec.clone()),
        (SYS_execveat, exec),
        (SYS_clone, unless(Test::any_bit(0, LEAVES_CELL as u32), EPERM)),
        (SYS_prctl, only(Test::one_of(0, PRCTLS), EINVAL)),
        (SYS_setrlimit, on_core(0, IGNORE)),
        (SYS_prlimit64, Rule::when(Test::one_of(0, &[0]), own_limits, Rule::Fail(EPERM))),
        // It would let a guest leave the processors that its caller was given.
        (SYS_sched_setaffinity, Rule::Fail(EPERM)),
        // Mono asks for the usual policy for each thread, and aborts if that is refused.
        (
            SYS_sched_setscheduler,
            Rule::when(Test::one_of(1, &[SCHED_OTHER]), IGNORE, Rule::Fail(EPERM)),
        ),
        (SYS_ioctl, only(Test::one_of(1, &ioctls), ENOTTY)),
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
    if options.rewinds {
        let prctls = [PRCTLS, &[PR_SET_THP_DISABLE]].concat();
        rules.push((SYS_prctl, only(Test::one_of(0, &prctls), EINVAL)));
        rules.push((SYS_seccomp, only(Test::one_of(1, &[rewound::FLAGS as c_int]), ENOSYS)));
    }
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

/// For the cell's own pseudo-terminals, which are the only terminals that it can reach. None of
/// these types input, as `TIOCSTI` does, or loads a line discipline.
#[rustfmt::skip]
const TERMINAL_IOCTLS: &[c_ulong] = &[
    TCGETS, TCSETS, TCSETSW, TCSETSF, TCGETS2, TCSETS2, TCSETSW2, TCSETSF2, TCFLSH, TCSBRK, TCXONC,
    TIOCGWINSZ, TIOCSWINSZ, TIOCSCTTY, TIOCNOTTY, TIOCGPGRP, TIOCSPGRP, TIOCGSID, TIOCGPTN,
    TIOCSPTLCK, TIOCGPTPEER, TIOCPKT, TIOCOUTQ,
];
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
    // The lengths of a thread's own vectors on aarch64. HotSpot compiles its code for them.
    PR_SVE_SET_VL,
    PR_SVE_GET_VL,
    PR_SME_GET_VL,
];
const PR_SVE_SET_VL: c_int = 50;
const PR_SVE_GET_VL: c_int = 51;
const PR_SME_GET_VL: c_int = 64;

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
    let unix = allow_if(Test::one_of(0, &[AF_UNIX]));
    let unix = match options.unix_sockets {
        true => unix,
        false if options.brokers_unix_sockets() => Rule::when(is_connected(), unix, refuse.clone()),
        false => refuse.clone(),
    };
    let other = Rule::when(
        Test::one_of(0, &[AF_NETLINK]),
        allow_if(Test::one_of(2, &[NETLINK_ROUTE])),
        unix,
    );
    Rule::when(Test::one_of(0, &[AF_INET, AF_INET6]), internet, other)
}

/// Unlike these types, a datagram socket can send to any path, even if it is one of a pair.
fn is_connected() -> Test {
    Test::masked(1, SOCKET_TYPE, &[SOCK_STREAM, SOCK_SEQPACKET])
}

fn socket_pair(options: Options) -> Rule {
    let refuse = Rule::Fail(EAFNOSUPPORT);
    let unix = if options.unix_sockets {
        Rule::Allow
    } else {
        Rule::when(is_connected(), Rule::Allow, refuse.clone())
    };
    Rule::when(Test::one_of(0, &[AF_UNIX]), unix, refuse)
}
