//! A stopped thread's registers on x86-64.

use std::io;

use libc::{c_long, user_regs_struct};

use crate::keeper::rewind::ptrace::{RegisterSet, Thread};

pub const SYSCALL_INSTRUCTION: [u8; 2] = [0x0f, 0x05];
/// A function may use so much of the stack beneath its pointer.
pub const RED_ZONE: u64 = 128;
/// Whether a processor runs code as it was last written, with no flush of a cache.
pub const HAS_COHERENT_CODE: bool = true;

/// The register set that holds the floating-point, vector and protection-key registers.
const NT_X86_XSTATE: usize = 0x202;
/// The kernel's own results for a call that is to be restarted, from `ERESTART_RESTARTBLOCK` to
/// `ERESTARTSYS`.
const RESTART_RESULTS: std::ops::RangeInclusive<i64> = -516..=-512;

#[derive(Clone, Copy)]
pub struct Registers(user_regs_struct);

/// All that a thread can change beyond its [`Registers`], in the order in which to put it back.
pub fn extended_registers(thread: Thread) -> io::Result<Vec<RegisterSet>> {
    Ok(vec![thread.register_set(NT_X86_XSTATE)?])
}

impl Registers {
    pub fn of(thread: Thread) -> io::Result<Self> {
        thread.registers().map(Self)
    }

    pub fn give_to(self, thread: Thread) -> io::Result<()> {
        thread.set_registers(self.0)
    }

    /// Whether the kernel would change these, to continue a call that `thread` was stopped in.
    pub fn would_continue_call(self, _: Thread) -> io::Result<bool> {
        // It goes by `orig_rax`, which `repeating_call` clears.
        Ok(false)
    }

    /// With these, a thread that was interrupted in a system call makes that call again.
    pub fn repeating_call(self) -> Self {
        let Self(mut registers) = self;
        if registers.orig_rax as i64 >= 0 && RESTART_RESULTS.contains(&(registers.rax as i64)) {
            registers.rax = registers.orig_rax;
            registers.rip -= SYSCALL_INSTRUCTION.len() as u64;
        }
        Self(user_regs_struct { orig_rax: u64::MAX, ..registers })
    }

    pub fn at(self, address: u64) -> Self {
        Self(user_regs_struct { rip: address, ..self.0 })
    }

    /// The other three arguments are 0.
    pub fn with_call(self, number: c_long, [rdi, rsi, rdx]: [u64; 3]) -> Self {
        Self(user_regs_struct { rax: number as u64, rdi, rsi, rdx, r10: 0, r8: 0, r9: 0, ..self.0 })
    }

    pub fn instruction_pointer(self) -> u64 {
        self.0.rip
    }

    pub fn stack_pointer(self) -> u64 {
        self.0.rsp
    }

    pub fn call_number(self) -> c_long {
        self.0.orig_rax as c_long
    }

    pub fn call_result(self) -> i64 {
        self.0.rax as i64
    }
}
