//! A stopped thread's registers on aarch64.
//!
//! The kernel ignores a write to `x7` while a thread is stopped at a system call. That does no
//! harm: a thread gets there only from its own saved registers.

use std::io;

use libc::{c_long, user_regs_struct};

use crate::keeper::rewind::ptrace::{RegisterSet, Thread};

/// `svc 0`.
pub const SYSCALL_INSTRUCTION: [u8; 4] = 0xd400_0001_u32.to_le_bytes();
/// A function may use so much of the stack beneath its pointer.
pub const RED_ZONE: u64 = 0;
/// Whether a processor runs code as it was last written, with no flush of a cache.
pub const HAS_COHERENT_CODE: bool = false;

// The kinds of register set.
const NT_PRFPREG: usize = 2;
const NT_ARM_TLS: usize = 0x401;
const NT_ARM_SYSTEM_CALL: usize = 0x404;
const NT_ARM_SVE: usize = 0x405;
const NT_ARM_ZA: usize = 0x40c;
const NT_ARM_FPMR: usize = 0x40e;
const NT_ARM_POE: usize = 0x40f;
/// The sets for scalable vectors and matrices begin with a header, whose first word is their size.
const HEADER_BYTES: usize = 16;

#[derive(Clone, Copy)]
pub struct Registers(user_regs_struct);

/// All that a thread can change beyond its [`Registers`], in the order in which to put it back.
pub fn extended_registers(thread: Thread) -> io::Result<Vec<RegisterSet>> {
    let mut sets = vec![thread.register_set(NT_PRFPREG)?, thread.register_set(NT_ARM_TLS)?];
    for kind in [NT_ARM_SVE, NT_ARM_ZA, NT_ARM_FPMR, NT_ARM_POE] {
        let mut set = match thread.register_set(kind) {
            // This processor, or this kernel, gives a thread no such registers.
            Err(error) if error.raw_os_error() == Some(libc::EINVAL) => continue,
            set => set?,
        };
        if let (NT_ARM_SVE | NT_ARM_ZA, Some(&size)) = (kind, set.bytes.first_chunk()) {
            set.bytes.truncate((u32::from_ne_bytes(size) as usize).next_multiple_of(HEADER_BYTES));
            // Writing these two back turns streaming mode and the matrix off, which discards their
            // registers. So both must be off now, as they always are in a JVM.
            if (set.bytes.len() > HEADER_BYTES) != (kind == NT_ARM_SVE) {
                return Err(io::Error::other("a thread is using the matrix registers"));
            }
        }
        sets.push(set);
    }
    Ok(sets)
}

impl Registers {
    pub fn of(thread: Thread) -> io::Result<Self> {
        thread.registers().map(Self)
    }

    pub fn give_to(self, thread: Thread) -> io::Result<()> {
        // A thread that is still in a call would have `x0` taken for that call's result.
        let no_call = RegisterSet { kind: NT_ARM_SYSTEM_CALL, bytes: (-1i32).to_ne_bytes().into() };
        thread.set_register_set(&no_call)?;
        thread.set_registers(self.0)
    }

    /// Whether the kernel would change these, to continue a call that `thread` was stopped in.
    pub fn would_continue_call(self, thread: Thread) -> io::Result<bool> {
        // It does so if the tracer leaves the thread at that call's instruction.
        Ok(thread.registers()?.pc == self.0.pc)
    }

    /// With these, a thread that was interrupted in a system call makes that call again.
    pub fn repeating_call(self) -> Self {
        // The kernel has arranged that before the thread stops.
        self
    }

    pub fn at(self, address: u64) -> Self {
        Self(user_regs_struct { pc: address, ..self.0 })
    }

    /// The other three arguments are 0.
    pub fn with_call(mut self, number: c_long, [first, second, third]: [u64; 3]) -> Self {
        self.0.regs[..6].copy_from_slice(&[first, second, third, 0, 0, 0]);
        self.0.regs[8] = number as u64;
        self
    }

    pub fn instruction_pointer(self) -> u64 {
        self.0.pc
    }

    pub fn stack_pointer(self) -> u64 {
        self.0.sp
    }

    pub fn call_number(self) -> c_long {
        self.0.regs[8] as c_long
    }

    pub fn call_result(self) -> i64 {
        self.0.regs[0] as i64
    }
}
