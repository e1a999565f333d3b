//! Which system calls stop at the broker.

use libc::*;
use skep_jail::seccomp::{self, Rule, Test};

use crate::{call, container};

/// The rule for `call` in a cell with a gate, given its rule in one without.
pub fn trap(call: c_long, rule: Rule, options: seccomp::Options) -> Rule {
    let gate = options.gate;
    if let Some(rule) = options.emulates_namespaces().then(|| in_container(call, &rule)).flatten() {
        return rule;
    }
    let when = |test| Rule::when(test, Rule::Notify, Rule::Allow);
    let unless = |test| Rule::when(test, Rule::Allow, Rule::Notify);
    // An empty path with this flag is how the C library spells `fstat`.
    let by_path = |flags| unless(Test::any_bit(flags, AT_EMPTY_PATH as u32));
    let reads_link = [
        SYS_readlinkat,
        #[cfg(target_arch = "x86_64")]
        SYS_readlink,
    ]
    .contains(&call);
    #[allow(non_upper_case_globals)]
    match call {
        SYS_execve | SYS_execveat | SYS_flock => Rule::Notify,
        SYS_fcntl => {
            // Without namespaces the gate cannot count on getting the guest's descriptor.
            let tests: &[_] =
                if options.emulates_namespaces() { &[] } else { &[F_GETLK, F_OFD_GETLK] };
            Rule::when(Test::one_of(1, &[tests, &seccomp::SET_LOCK].concat()), Rule::Notify, rule)
        }
        SYS_futex => seccomp::on_shared_wait(Rule::Notify),
        SYS_inotify_add_watch if !options.emulates_namespaces() => seccomp::on_watch(Rule::Notify),
        SYS_inotify_add_watch => rule,
        SYS_newfstatat => by_path(3),
        SYS_statx => by_path(2),
        SYS_mmap => Rule::when(
            Test::any_bit(2, PROT_EXEC as u32),
            unless(Test::any_bit(3, MAP_ANONYMOUS as u32)),
            // The loader's first mapping of a library, which some kernels refuse already.
            when(Test::masked(
                3,
                (MAP_DENYWRITE | MAP_FIXED | MAP_ANONYMOUS) as u32,
                &[MAP_DENYWRITE],
            )),
        ),
        SYS_setsockopt => seccomp::on_linger(Rule::Notify),
        SYS_sendto => when(Test::any_bit(5, u32::MAX)),
        SYS_bind if !options.brokers_unix_sockets() => rule,
        SYS_fchdir | SYS_umask if !gate.brokers => rule,
        _ if reads_link && !gate.learns => rule,
        _ if call::decode(call, [0; 6]).is_some() => rule.notify_instead(),
        _ => rule,
    }
}

const LENDS_PRIORITY: [c_int; 5] =
    [FUTEX_LOCK_PI, FUTEX_LOCK_PI2, FUTEX_TRYLOCK_PI, FUTEX_UNLOCK_PI, FUTEX_CMP_REQUEUE_PI];

/// The rule for `call` without namespaces, given its rule with them, if the two differ.
#[allow(non_upper_case_globals)]
fn in_container(call: c_long, rule: &Rule) -> Option<Rule> {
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
        _ if container::call::decode(call, [0; 6]).is_some() => rule.clone().notify_instead(),
        _ => return None,
    })
}
