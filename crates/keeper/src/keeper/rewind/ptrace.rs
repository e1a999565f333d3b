//! The requests of `ptrace` that rewinding makes, each of a thread that this thread traces.

use std::ffi::c_void;
use std::io;

use libc::{c_uint, user_regs_struct};
use skep_jail::sys::check;

/// The kind of register set that holds the general registers.
const NT_PRSTATUS: usize = 1;
/// Above the 11 KB that x86-64 processors with matrix registers need.
const MAX_SET_BYTES: usize = 32 << 10;

#[derive(Clone, Copy, PartialEq)]
pub struct Thread(pub i32);

/// Some of a thread's registers, as the kernel lays them out.
pub struct RegisterSet {
    pub kind: usize,
    pub bytes: Vec<u8>,
}

/// Why a thread has stopped, or that it has ended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Event {
    Interrupted,
    Cloned,
    /// It enters or leaves a system call.
    AtCall,
    /// Its filter asks the tracer about a call.
    AtTracedCall,
    /// This signal is about to be delivered.
    Signal(i32),
    Ended,
}

/// The next event of any thread that this one traces. Without `block`, there may be none.
pub fn wait(block: bool) -> io::Result<Option<(Thread, Event)>> {
    let flags = libc::__WALL | libc::__WNOTHREAD | if block { 0 } else { libc::WNOHANG };
    let mut status = 0;
    let id = loop {
        // SAFETY: the kernel writes only `status`.
        match check(unsafe { libc::waitpid(-1, &mut status, flags) }.into()) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            result => break result?,
        }
    };
    let event = match (libc::WSTOPSIG(status), status >> 16) {
        _ if !libc::WIFSTOPPED(status) => Event::Ended,
        (libc::SIGTRAP, libc::PTRACE_EVENT_STOP) => Event::Interrupted,
        (libc::SIGTRAP, libc::PTRACE_EVENT_CLONE) => Event::Cloned,
        (libc::SIGTRAP, libc::PTRACE_EVENT_SECCOMP) => Event::AtTracedCall,
        (signal, _) if signal == libc::SIGTRAP | 0x80 => Event::AtCall,
        (signal, _) => Event::Signal(signal),
    };
    Ok((id != 0).then_some((Thread(id), event)))
}

impl Thread {
    /// Begins to trace it. It is killed if the tracer ends.
    pub fn seize(self) -> io::Result<()> {
        let events =
            libc::PTRACE_O_TRACESYSGOOD | libc::PTRACE_O_TRACECLONE | libc::PTRACE_O_TRACESECCOMP;
        self.by_value(libc::PTRACE_SEIZE, events | libc::PTRACE_O_EXITKILL)
    }

    pub fn interrupt(self) -> io::Result<()> {
        self.by_value(libc::PTRACE_INTERRUPT, 0)
    }

    /// Lets it go on, with the signal at which it has stopped or, for 0, without.
    pub fn resume(self, signal: i32) -> io::Result<()> {
        self.by_value(libc::PTRACE_CONT, signal)
    }

    /// Lets it go on until it enters or leaves a system call.
    pub fn resume_to_call(self) -> io::Result<()> {
        self.by_value(libc::PTRACE_SYSCALL, 0)
    }

    pub fn registers(self) -> io::Result<user_regs_struct> {
        // SAFETY: this is plain data, and the request writes no more than its size.
        unsafe {
            let mut registers: user_regs_struct = std::mem::zeroed();
            self.transfer(libc::PTRACE_GETREGSET, NT_PRSTATUS, &raw mut registers, 1)?;
            Ok(registers)
        }
    }

    pub fn set_registers(self, mut registers: user_regs_struct) -> io::Result<()> {
        // SAFETY: the request only reads them.
        unsafe { self.transfer(libc::PTRACE_SETREGSET, NT_PRSTATUS, &raw mut registers, 1) }
            .map(drop)
    }

    pub fn register_set(self, kind: usize) -> io::Result<RegisterSet> {
        let mut bytes = vec![0u8; MAX_SET_BYTES];
        // SAFETY: the request writes no more than these bytes.
        let length = unsafe {
            self.transfer(libc::PTRACE_GETREGSET, kind, bytes.as_mut_ptr(), bytes.len())
        }?;
        bytes.truncate(length);
        Ok(RegisterSet { kind, bytes })
    }

    pub fn set_register_set(self, RegisterSet { kind, bytes }: &RegisterSet) -> io::Result<()> {
        let start = bytes.as_ptr().cast_mut();
        // SAFETY: the request only reads these bytes.
        unsafe { self.transfer(libc::PTRACE_SETREGSET, *kind, start, bytes.len()) }.map(drop)
    }

    pub fn signal_mask(self) -> io::Result<u64> {
        // SAFETY: this request writes a mask of the size given.
        unsafe { self.read(libc::PTRACE_GETSIGMASK, size_of::<u64>()) }
    }

    pub fn set_signal_mask(self, mut mask: u64) -> io::Result<()> {
        // SAFETY: this request reads a mask of the size given.
        unsafe { self.request(libc::PTRACE_SETSIGMASK, size_of::<u64>(), (&raw mut mask).cast()) }
            .map(drop)
    }

    /// Whether the signal at which it has stopped comes from the kernel, and not from a process.
    pub fn has_faulted(self) -> io::Result<bool> {
        // SAFETY: this request writes one `siginfo_t`, which is plain data.
        unsafe { self.read(libc::PTRACE_GETSIGINFO, 0) }.map(|it: libc::siginfo_t| it.si_code > 0)
    }

    /// The first signal that waits for it or, if `shared`, for any thread of its process.
    pub fn pending_signal(self, shared: bool) -> io::Result<Option<i32>> {
        const PTRACE_PEEKSIGINFO_SHARED: u32 = 1;
        let flags = if shared { PTRACE_PEEKSIGINFO_SHARED } else { 0 };
        let range = libc::ptrace_peeksiginfo_args { off: 0, flags, nr: 1 };
        // SAFETY: the kernel reads `range`, and writes at most one `siginfo_t`, which is plain data.
        let signal: libc::siginfo_t =
            unsafe { self.read(libc::PTRACE_PEEKSIGINFO, &raw const range as usize) }?;
        Ok((signal.si_signo != 0).then_some(signal.si_signo))
    }

    /// The process that it has made, when it has stopped for that.
    pub fn new_child(self) -> io::Result<i32> {
        // SAFETY: this request writes one `unsigned long`.
        unsafe { self.read(libc::PTRACE_GETEVENTMSG, 0) }.map(|id: libc::c_ulong| id as i32)
    }

    fn by_value(self, request: c_uint, value: i32) -> io::Result<()> {
        // SAFETY: each caller's request takes a number, and touches no memory.
        unsafe { self.request(request, 0, value as usize as *mut c_void) }.map(drop)
    }

    /// Gets or sets a register set, and gives the most bytes that it can have there.
    ///
    /// # Safety
    ///
    /// There must be `count` values at `start`, which `request` may read or write.
    unsafe fn transfer<T>(
        self,
        request: c_uint,
        kind: usize,
        start: *mut T,
        count: usize,
    ) -> io::Result<usize> {
        let mut buffer = libc::iovec { iov_base: start.cast(), iov_len: count * size_of::<T>() };
        // SAFETY: the caller's promise.
        unsafe { self.request(request, kind, (&raw mut buffer).cast()) }.map(|_| buffer.iov_len)
    }

    /// # Safety
    ///
    /// `request` must write at most one `T`, for which zeros must be valid.
    unsafe fn read<T>(self, request: c_uint, address: usize) -> io::Result<T> {
        // SAFETY: the caller's promise.
        unsafe {
            let mut value: T = std::mem::zeroed();
            self.request(request, address, (&raw mut value).cast()).map(|_| value)
        }
    }

    /// # Safety
    ///
    /// `address` and `data` must be what `request` takes.
    unsafe fn request(self, request: c_uint, address: usize, data: *mut c_void) -> io::Result<i32> {
        // SAFETY: the caller's promise.
        check(unsafe { libc::ptrace(request, self.0, address, data) })
    }
}
