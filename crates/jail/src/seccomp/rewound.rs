//! The second filter of a cell that is rewound between jobs.
//!
//! It allows only calls that leave nothing in the kernel, or whose traces are undone from outside:
//! the keeper moves standard input back to its start, and the supervisor empties the pipes and the
//! job socket. Any other call is not made. It stops its thread, and the cell is given up.

use std::collections::BTreeMap;

use libc::*;

use super::bpf::{self, Rule, Test};
use super::options::IGNORE;

/// The flags with which the filter is installed.
pub const FLAGS: c_ulong = SECCOMP_FILTER_FLAG_TSYNC | SECCOMP_FILTER_FLAG_SPEC_ALLOW;
/// Reading the job socket fails with this, by which the guest knows that its job begins.
pub const JOB_BEGINS: c_int = EISCONN;

/// No clock of CPU time is among them, since that would show what earlier jobs used.
const CLOCKS: &[c_int] = &[
    CLOCK_REALTIME,
    CLOCK_MONOTONIC,
    CLOCK_MONOTONIC_RAW,
    CLOCK_REALTIME_COARSE,
    CLOCK_MONOTONIC_COARSE,
    CLOCK_BOOTTIME,
];

/// The filter, for a guest whose job socket has this descriptor.
pub fn filter(job_socket: c_int) -> Vec<u8> {
    let when = |test, rule| Rule::when(test, rule, Rule::Trap);
    let only = |argument, values: &[c_int]| when(Test::one_of(argument, values), Rule::Allow);
    let on_input = |rule| when(Test::one_of(0, &[STDIN_FILENO]), rule);
    let on_job_socket = |rule| when(Test::one_of(0, &[job_socket]), rule);
    // A wait ends when its thread is stopped. Other operations lend priority, or move waiters.
    let futexes = [FUTEX_WAIT, FUTEX_WAKE, FUTEX_WAIT_BITSET, FUTEX_WAKE_BITSET]
        .map(|operation| operation | FUTEX_PRIVATE_FLAG);
    let without_address = when(Test::one_of(5, &[0]), only(3, &[MSG_NOSIGNAL]));
    let begin = on_job_socket(Rule::Fail(JOB_BEGINS));
    let mut rules = BTreeMap::from([
        (SYS_read, Rule::when(Test::one_of(0, &[STDIN_FILENO]), Rule::Allow, begin)),
        // HotSpot reads the JDK's classes so. It moves no offset, and no pipe or socket allows it.
        (SYS_pread64, Rule::Allow),
        (SYS_lseek, on_input(Rule::Allow)),
        (SYS_fstat, on_input(Rule::Allow)),
        (SYS_ioctl, on_input(only(1, &[FIONREAD as c_int]))),
        (SYS_write, only(0, &[STDOUT_FILENO, STDERR_FILENO])),
        (SYS_sendto, on_job_socket(without_address)),
        (SYS_futex, when(Test::masked(1, !FUTEX_CLOCK_REALTIME as u32, &futexes), Rule::Allow)),
        (SYS_clock_gettime, only(0, CLOCKS)),
        (SYS_clock_nanosleep, only(0, CLOCKS)),
        (SYS_sched_getaffinity, only(0, &[0])),
        // The keeper puts back each thread's mask. It lets a handler return, which also sets the
        // stack for signals, and afterwards makes the last call itself.
        (SYS_rt_sigprocmask, Rule::Allow),
        (SYS_rt_sigreturn, Rule::Trace),
        (SYS_sigaltstack, Rule::Trace),
        // `malloc` grows its heaps so, into memory that the guest has made writable beforehand. If
        // that is used up, the guest faults.
        (SYS_mprotect, when(Test::one_of(2, &[PROT_READ | PROT_WRITE]), IGNORE)),
        (SYS_madvise, when(Test::one_of(2, &[MADV_HUGEPAGE]), IGNORE)),
    ]);
    let harmless =
        [SYS_nanosleep, SYS_gettimeofday, SYS_sched_yield, SYS_getpid, SYS_gettid, SYS_getrandom];
    rules.extend(harmless.map(|call| (call, Rule::Allow)));
    bpf::compile(rules, Rule::Trap)
}
