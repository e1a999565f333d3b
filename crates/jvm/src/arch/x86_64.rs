//! What differs on x86-64.

use std::arch::asm;
use std::ffi::{c_int, c_long, c_void};

use skep_jail::sys::CloneArgs;

/// The stack that HotSpot gives a Java thread unless told otherwise.
pub const DEFAULT_STACK: usize = 1 << 20;
/// The signature with which glibc registers a restartable sequence.
pub const RSEQ_SIGNATURE: u32 = 0x5305_3053;

pub fn thread_pointer() -> u64 {
    const ARCH_GET_FS: c_int = 0x1003;
    let mut pointer = 0u64;
    // SAFETY: the kernel writes only `pointer`.
    unsafe { libc::syscall(libc::SYS_arch_prctl, ARCH_GET_FS, &mut pointer) };
    pointer
}

/// Where the stack pointer is when a handler with these arguments has returned.
pub fn signal_frame(_: *mut libc::siginfo_t, context: *mut c_void) -> u64 {
    context as u64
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
            "syscall", "test rax, rax", "jnz 2f", "mov rdi, r12", "mov esi, r13d", "call r14", "2:",
            inout("rax") call => result,
            in("rdi") first,
            in("rsi") second,
            in("r10") args.child_tid,
            in("r8") args.tls,
            in("r12") with.0,
            in("r13") with.1,
            in("r14") start,
            out("rcx") _,
            out("r11") _,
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
        asm!("mov rsp, {}", "syscall", in(reg) frame, in("rax") libc::SYS_rt_sigreturn, options(noreturn))
    }
}
