//! What differs on aarch64.
//!
//! A new thread inherits its maker's keys for pointer authentication, so the return addresses that
//! a parked thread has signed stay valid.

use std::arch::asm;
use std::ffi::{c_long, c_void};

use skep_jail::sys::CloneArgs;

/// The stack that HotSpot gives a Java thread unless told otherwise.
pub const DEFAULT_STACK: usize = 2 << 20;
/// The signature with which glibc registers a restartable sequence.
pub const RSEQ_SIGNATURE: u32 = 0xd428_bc00;

pub fn thread_pointer() -> u64 {
    let pointer;
    // SAFETY: it only reads a register.
    unsafe { asm!("mrs {}, tpidr_el0", out(reg) pointer, options(nomem, nostack)) };
    pointer
}

/// Where the stack pointer is when a handler with these arguments has returned.
pub fn signal_frame(information: *mut libc::siginfo_t, _: *mut c_void) -> u64 {
    information as u64
}

/// Makes the system call `clone3` or `clone`, and has the new thread call `start` with `with`.
/// `clone` takes its last arguments from `args`. Returns the kernel's result.
///
/// # Safety
///
/// The arguments must give the thread a stack of its own.
pub unsafe fn start_thread<T>(
    (call, first, second): (c_long, u64, u64),
    args: &CloneArgs,
    start: extern "C" fn(&T, u32) -> !,
    with: (&'static T, u32),
) -> i64 {
    let result;
    // SAFETY: the caller's promise. The new thread never leaves this block.
    unsafe {
        asm!(
            "svc 0", "cbnz x0, 2f", "mov x0, x9", "mov w1, w10", "blr x11", "2:",
            in("x8") call,
            inout("x0") first => result,
            in("x1") second,
            in("x3") args.tls,
            in("x4") args.child_tid,
            in("x9") with.0,
            in("x10") with.1,
            in("x11") start,
        );
    }
    result
}

/// Takes on the registers and the signal mask that the kernel saved in a [`signal_frame`].
///
/// # Safety
///
/// The frame must be intact, and no other thread may use its stack.
pub unsafe fn return_from_signal(frame: u64) -> ! {
    // SAFETY: the caller's promise.
    unsafe {
        asm!("mov sp, {}", "svc 0", in(reg) frame, in("x8") libc::SYS_rt_sigreturn, options(noreturn))
    }
}
