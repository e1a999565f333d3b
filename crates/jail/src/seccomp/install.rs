//! Hands a compiled filter to the kernel.

use std::io;
use std::os::fd::{FromRawFd, OwnedFd};

use libc::*;

use super::bpf::{self, Rule};
use crate::sys;

/// Applies a filter to every thread of this process, and gives its listener if it `notifies`.
/// It does not allocate.
pub fn install(filter: &[u8], notifies: bool) -> io::Result<Option<OwnedFd>> {
    let all_threads = SECCOMP_FILTER_FLAG_TSYNC | SECCOMP_FILTER_FLAG_TSYNC_ESRCH;
    // Once the gate has begun to act on a call, a signal must not make the guest repeat it.
    let listening = SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
    let listener = load(filter, if notifies { all_threads | listening } else { all_threads })?;
    // SAFETY: with that flag the result is a new descriptor, which nothing else owns.
    Ok(notifies.then(|| unsafe { OwnedFd::from_raw_fd(listener) }))
}

/// Applies a filter to the calling thread, and to those that it starts.
pub fn install_on_thread(filter: &[u8]) -> io::Result<()> {
    load(filter, 0).map(drop)
}

/// Fails if another supervisor already has this process's notifications: the kernel allows one.
pub fn try_listening() -> io::Result<()> {
    let filter = bpf::compile(Default::default(), Rule::Allow);
    let attempt = move || {
        rustix::thread::set_no_new_privs(true)?;
        let listener = load(&filter, SECCOMP_FILTER_FLAG_NEW_LISTENER)?;
        // SAFETY: with that flag the result is a new descriptor, which nothing else owns.
        drop(unsafe { OwnedFd::from_raw_fd(listener) });
        Ok(())
    };
    // The filter ends with its thread.
    std::thread::Builder::new().spawn(attempt)?.join().unwrap_or(Ok(()))
}

fn load(filter: &[u8], flags: c_ulong) -> io::Result<i32> {
    let program = sock_fprog {
        len: (filter.len() / size_of::<sock_filter>()) as u16,
        filter: filter.as_ptr().cast_mut().cast(),
    };
    // Store-bypass mitigation protects a process from code that runs inside it. A guest has no
    // secret to keep from itself, and skep's own processes run no such code.
    let flags = flags | SECCOMP_FILTER_FLAG_SPEC_ALLOW;
    // SAFETY: the kernel copies `program.len` instructions from `filter`, and writes nothing.
    sys::check(unsafe { syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program) })
}
