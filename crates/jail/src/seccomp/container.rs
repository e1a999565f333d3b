//! What a cell without namespaces must do without, since the host's processes, network and files
//! are all around it.

use libc::*;

use super::bpf::{Rule, Test};
use super::options::{IGNORE, IOCTLS, OWN_IOCTLS, Options, SOCKET_TYPE};

/// Rules that take the place of the usual ones.
pub fn rules(options: Options) -> Vec<(c_long, Rule)> {
    let unless = |test, errno| Rule::when(test, Rule::Fail(errno), Rule::Allow);
    let only = |test, errno| Rule::when(test, Rule::Allow, Rule::Fail(errno));
    // A socket can be made, so that the gate hears where it was to go. It is never connected.
    let tcp = Rule::when(
        Test::masked(1, SOCKET_TYPE, &[SOCK_STREAM]),
        only(Test::one_of(2, &[0, IPPROTO_TCP]), EPROTONOSUPPORT),
        Rule::Fail(EPERM),
    );
    let socket = Rule::when(Test::one_of(0, &[AF_INET, AF_INET6]), tcp, Rule::Fail(EAFNOSUPPORT));
    let never_connects = |flags| unless(Test::any_bit(flags, MSG_FASTOPEN as u32), EPERM);
    // Even so an option could join a multicast group, which the host would announce, or find an
    // interface's name.
    let harmless = Rule::when(
        Test::one_of(2, &[SO_BINDTODEVICE, SO_BINDTOIFINDEX, SO_LINGER]),
        IGNORE,
        Rule::Allow,
    );
    // A negative clock without the thread's bit is a process's, and for these three it is the caller.
    let own_clock = Rule::when(
        Test::masked(0, 0x8000_0004, &[i32::MIN]),
        only(Test::one_of(0, &[-6, -7, -8]), EINVAL),
        Rule::Allow,
    );
    let ioctls = IOCTLS.map(|request| request as c_int);
    let mut rules = vec![
        (SYS_socket, socket),
        (SYS_setsockopt, Rule::when(Test::one_of(1, &[SOL_SOCKET]), harmless, IGNORE)),
        (SYS_sendto, never_connects(3)),
        (SYS_sendmsg, never_connects(2)),
        (SYS_sendmmsg, never_connects(3)),
        (SYS_ioctl, only(Test::one_of(1, &ioctls[..OWN_IOCTLS]), ENOTTY)),
    ];
    let clocks = [SYS_clock_gettime, SYS_clock_getres, SYS_clock_nanosleep, SYS_timer_create];
    rules.extend(clocks.map(|call| (call, own_clock.clone())));
    // The process group is the cell.
    let mut refused = vec![SYS_setsid, SYS_setpgid, SYS_bind, SYS_listen, SYS_capget];
    // The gate cannot do this for the guest, and a JVM that starts no program has no use for it.
    refused.extend((!options.exec).then_some(SYS_chdir));
    rules.extend(refused.into_iter().map(|call| (call, Rule::Fail(EPERM))));
    rules.extend([SYS_inotify_init1, SYS_inotify_add_watch].map(|call| (call, Rule::Fail(ENOSYS))));
    #[cfg(target_arch = "x86_64")]
    rules.extend(
        [SYS_inotify_init, SYS_utime, SYS_utimes, SYS_futimesat]
            .map(|call| (call, Rule::Fail(ENOSYS))),
    );
    rules
}
