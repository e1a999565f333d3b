//! Stops a guest's threads, makes system calls in them, and puts back what the kernel has of each.
//!
//! The threads stay traced while a job runs, and so stop at each signal. HotSpot uses faults to
//! check for null and to stop compiled code, so those are delivered. Any other signal ends the
//! cell, and a forbidden system call is one.

use std::fs::{self, File};
use std::io;
use std::marker::PhantomData;
use std::os::unix::fs::FileExt;

use libc::c_long;
use rustix::process::{Pid, Signal};
use skep_jail::files::{number_after, numbered};
use skep_jail::seccomp::rewound;
use skep_jail::sys::Child;

use super::arch::{self, RED_ZONE, Registers, SYSCALL_INSTRUCTION};
use super::ptrace::{self, Event, RegisterSet, Thread};

/// An address of the kernel's, at which a thread can only fault.
const NO_CODE: u64 = 0xffff_8000_0000_0000;

/// Every thread of a guest. Dropping this kills the guest.
pub struct Threads<'g> {
    guest: &'g Child,
    saved: Vec<Saved>,
    /// The index of a thread whose saved registers lead to the instruction for a system call.
    idle: usize,
    /// The address in the guest of a `stack_t` that disables the stack for signals.
    no_signal_stack: u64,
    /// The copy, and anything else that has been traced from its birth.
    newborn: Vec<Thread>,
    /// Only the thread that attached may make requests.
    _same_thread: PhantomData<*const ()>,
}

struct Saved {
    thread: Thread,
    registers: Registers,
    extended_registers: Vec<RegisterSet>,
    signal_mask: u64,
    /// Whether it has had a signal, or returned from one, since it was last put back.
    has_used_signals: bool,
    /// Whether it was waiting for another thread, or for time to pass, at the snapshot.
    is_waiting: bool,
    state: State,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    /// Stopped, with its saved registers.
    Ready,
    Running,
    /// Stopped, with others.
    Used,
}

impl<'g> Threads<'g> {
    /// Stops the threads and saves their state. The calling thread must have no children.
    pub fn stop_all(guest: &'g Child) -> io::Result<Self> {
        let (saved, newborn, idle, no_signal_stack, _same_thread) = Default::default();
        let mut this = Self { guest, saved, idle, no_signal_stack, newborn, _same_thread };
        let threads = this.list()?;
        threads.iter().try_for_each(|thread| thread.seize())?;
        this.interrupt(&threads)?;
        if this.list()? != threads {
            return Err(io::Error::other("it has started a thread"));
        }
        this.saved = threads.into_iter().map(Saved::of).collect::<Result<_, _>>()?;
        let memory = File::open(this.path("mem"))?;
        let is_at_call = |saved: &Saved| {
            let mut code = [0; SYSCALL_INSTRUCTION.len()];
            memory.read_exact_at(&mut code, saved.registers.instruction_pointer()).is_ok()
                && code == SYSCALL_INSTRUCTION
        };
        let idle = this.saved.iter().position(is_at_call);
        this.idle = idle.ok_or_else(|| io::Error::other("none of its threads is idle"))?;
        let disabled = [0, libc::SS_DISABLE as u64, 0].map(u64::to_ne_bytes);
        this.no_signal_stack = this.push(|_| disabled.concat())?;
        Ok(this)
    }

    /// Forks the stopped guest. The copy is traced from its birth, and never runs.
    pub fn fork(&mut self) -> io::Result<i32> {
        // With no flags, its end sends the guest no signal.
        let thread = self.enter_call(self.idle, libc::SYS_clone, [0; 3])?;
        self.run_to(thread, Event::Cloned).map_err(|_| io::Error::other("it may not fork"))?;
        let copy = thread.new_child()?;
        self.run_to(thread, Event::AtCall).map(|()| copy)
    }

    /// Puts every stopped thread under one more seccomp filter. This writes to the guest's memory.
    pub fn add_filter(&mut self, filter: &[u8]) -> io::Result<()> {
        let status = self.path("status");
        let count = || fs::read_to_string(&status).map(|it| number_after(&it, "Seccomp_filters:"));
        // A `sock_fprog`, which is a count and an address, and then the instructions.
        let instructions = (filter.len() / size_of::<libc::sock_filter>()) as u64;
        let program = self.push(|address| {
            [&instructions.to_ne_bytes(), &address.wrapping_add(16).to_ne_bytes(), filter].concat()
        })?;
        let before = count()?;
        self.call(
            libc::SYS_seccomp,
            [libc::SECCOMP_SET_MODE_FILTER.into(), rewound::FLAGS, program],
        )?;
        // An earlier filter can make a call give 0 and do nothing.
        if count()? > before { Ok(()) } else { Err(io::Error::other("it did not take the filter")) }
    }

    /// Has a stopped thread make a system call that gives 0. It runs no other instruction.
    pub fn call(&mut self, number: c_long, arguments: [u64; 3]) -> io::Result<()> {
        self.call_in(self.idle, number, arguments)
    }

    /// Puts back every thread's saved state, and lets those go on that were not waiting. Memory
    /// must have been put back.
    pub fn resume_busy(&mut self) -> io::Result<()> {
        for index in 0..self.saved.len() {
            if self.saved[index].state == State::Ready {
                continue;
            }
            if std::mem::take(&mut self.saved[index].has_used_signals) {
                self.forget_signals(index)?;
            }
            self.set_registers(index, self.saved[index].registers)?;
            let saved = &self.saved[index];
            saved
                .extended_registers
                .iter()
                .try_for_each(|set| saved.thread.set_register_set(set))?;
            saved.thread.set_signal_mask(saved.signal_mask)?;
            self.saved[index].state = State::Ready;
        }
        self.resume(|saved| !saved.is_waiting)
    }

    /// After [`resume_busy`](Self::resume_busy), lets the other threads go on too.
    pub fn resume_rest(&mut self) -> io::Result<()> {
        self.resume(|saved| saved.state == State::Ready)
    }

    fn resume(&mut self, is_chosen: fn(&Saved) -> bool) -> io::Result<()> {
        self.saved.iter_mut().filter(|saved| is_chosen(saved)).try_for_each(|saved| {
            saved.state = State::Running;
            saved.thread.resume(0)
        })
    }

    /// Lets a running thread that has stopped go on, if it may. Says whether there was one.
    pub fn attend(&mut self) -> io::Result<bool> {
        let Some((thread, event)) = self.next_event(false)? else { return Ok(false) };
        let signal = match event {
            Event::Signal(signal @ (libc::SIGSEGV | libc::SIGFPE | libc::SIGILL))
                if thread.has_faulted()? =>
            {
                signal
            }
            Event::AtTracedCall
                if Registers::of(thread)?.call_number() == libc::SYS_rt_sigreturn =>
            {
                0
            }
            _ => return Err(unexpected(thread, event)),
        };
        for saved in &mut self.saved {
            saved.has_used_signals |= saved.thread == thread;
        }
        thread.resume(signal).map(|()| true)
    }

    /// Fails if a thread has stopped for another reason, or has a signal waiting.
    pub fn stop(&mut self) -> io::Result<()> {
        let running = self.saved.iter_mut().filter(|saved| saved.state == State::Running);
        let running = Vec::from_iter(running.map(|saved| {
            saved.state = State::Used;
            saved.thread
        }));
        self.interrupt(&running)
    }

    fn interrupt(&mut self, threads: &[Thread]) -> io::Result<()> {
        threads.iter().try_for_each(|thread| thread.interrupt())?;
        for _ in threads {
            // Before the threads are saved, nothing tells them from the newborn.
            match if self.saved.is_empty() { ptrace::wait(true)? } else { self.next_event(true)? } {
                Some((thread, Event::Interrupted)) if threads.contains(&thread) => {}
                other => return Err(self.note(other)),
            }
        }
        let shared = (Thread(self.guest.pid.as_raw_pid()), true);
        for (thread, is_shared) in threads.iter().map(|&thread| (thread, false)).chain([shared]) {
            if let Some(signal) = thread.pending_signal(is_shared)? {
                return Err(unexpected(thread, Event::Signal(signal)));
            }
        }
        Ok(())
    }

    /// A signal's frame shows the thread's last fault and its stack for signals, and returning from
    /// one sets that stack. So the thread is given a known fault, and no such stack.
    fn forget_signals(&mut self, index: usize) -> io::Result<()> {
        self.fault(index)?;
        self.call_in(index, libc::SYS_sigaltstack, [self.no_signal_stack, 0, 0])
    }

    /// Stops a thread at a fault, and so outside any system call.
    fn fault(&mut self, index: usize) -> io::Result<()> {
        let Saved { thread, registers, .. } = self.saved[index];
        // A fault that is blocked would take the handler away.
        thread.set_signal_mask(0)?;
        registers.at(NO_CODE).give_to(thread)?;
        self.run_to(thread, Event::Signal(libc::SIGSEGV))
    }

    /// The thread will go on from exactly these. It may have lost its signal mask.
    fn set_registers(&mut self, index: usize, registers: Registers) -> io::Result<()> {
        let thread = self.saved[index].thread;
        self.saved[index].state = State::Used;
        if registers.would_continue_call(thread)? {
            self.fault(index)?;
        }
        registers.give_to(thread)
    }

    fn call_in(&mut self, index: usize, number: c_long, arguments: [u64; 3]) -> io::Result<()> {
        let thread = self.enter_call(index, number, arguments)?;
        self.run_to(thread, Event::AtCall)?;
        match Registers::of(thread)?.call_result() {
            0 => Ok(()),
            result => Err(io::Error::other(format!("system call {number} gave {result}"))),
        }
    }

    fn enter_call(
        &mut self,
        index: usize,
        number: c_long,
        arguments: [u64; 3],
    ) -> io::Result<Thread> {
        let Saved { thread, registers, .. } = self.saved[index];
        let instruction = self.saved[self.idle].registers.instruction_pointer();
        self.set_registers(index, registers.at(instruction).with_call(number, arguments))?;
        self.run_to(thread, Event::AtCall).map(|()| thread)
    }

    /// Lets one thread go on, while the others stay stopped, to its next event, which must be this.
    fn run_to(&mut self, thread: Thread, wanted: Event) -> io::Result<()> {
        loop {
            thread.resume_to_call()?;
            match self.next_event(true)? {
                Some(found) if found == (thread, wanted) => return Ok(()),
                Some(found) if found == (thread, Event::AtTracedCall) => {}
                other => return Err(self.note(other)),
            }
        }
    }

    /// Passes over the copy's first stop, which may come at any time after the fork.
    fn next_event(&mut self, block: bool) -> io::Result<Option<(Thread, Event)>> {
        loop {
            match ptrace::wait(block)? {
                Some((new, Event::Interrupted)) if self.saved.iter().all(|it| it.thread != new) => {
                    self.newborn.push(new);
                }
                Some((ended, Event::Ended)) => return Err(self.note(Some((ended, Event::Ended)))),
                event => return Ok(event),
            }
        }
    }

    /// Describes an event that ends the cell, and remembers whom that leaves to be killed.
    fn note(&mut self, event: Option<(Thread, Event)>) -> io::Error {
        let Some((thread, event)) = event else { return io::ErrorKind::UnexpectedEof.into() };
        // The id of a process that has been waited for may become another's.
        self.newborn.retain(|&known| known != thread);
        self.newborn.extend((event != Event::Ended).then_some(thread));
        unexpected(thread, event)
    }

    /// Writes bytes, which may depend on their address, beneath the idle thread's stack.
    fn push(&self, bytes: impl Fn(u64) -> Vec<u8>) -> io::Result<u64> {
        let top = self.saved[self.idle].registers.stack_pointer().wrapping_sub(RED_ZONE);
        let address = top.wrapping_sub(bytes(0).len() as u64) & !15;
        File::options()
            .write(true)
            .open(self.path("mem"))?
            .write_all_at(&bytes(address), address)?;
        Ok(address)
    }

    fn list(&self) -> io::Result<Vec<Thread>> {
        let folder = File::open(self.path("task"))?;
        Ok(numbered(&folder).filter_map(|name| name.parse().ok().map(Thread)).collect())
    }

    fn path(&self, name: &str) -> String {
        format!("/proc/{}/{name}", self.guest.pid)
    }
}

impl Drop for Threads<'_> {
    fn drop(&mut self) {
        let kill = |Thread(id)| {
            let _ = Pid::from_raw(id).map(|id| rustix::process::kill_process(id, Signal::KILL));
        };
        self.guest.signal(Signal::KILL);
        self.newborn.drain(..).for_each(kill);
        // A traced thread stays until its tracer has waited for it. One that stops was being born.
        while let Ok(Some((thread, event))) = ptrace::wait(true) {
            if event != Event::Ended {
                kill(thread);
            }
        }
    }
}

impl Saved {
    fn of(thread: Thread) -> io::Result<Self> {
        const WAITS: [c_long; 3] =
            [libc::SYS_futex, libc::SYS_clock_nanosleep, libc::SYS_restart_syscall];
        let registers = Registers::of(thread)?;
        Ok(Self {
            thread,
            // The kernel would continue an interrupted call from what it remembers, which by then
            // is a later job's call.
            registers: registers.repeating_call(),
            extended_registers: arch::extended_registers(thread)?,
            signal_mask: thread.signal_mask()?,
            // So the first job finds what later ones do.
            has_used_signals: true,
            is_waiting: WAITS.contains(&registers.call_number()),
            state: State::Used,
        })
    }
}

fn unexpected(thread: Thread, event: Event) -> io::Error {
    io::Error::other(match (event, Registers::of(thread)) {
        (Event::Signal(libc::SIGSYS) | Event::AtTracedCall, Ok(registers)) => {
            format!("it made system call {}", registers.call_number())
        }
        (Event::Signal(signal), _) => format!("it got signal {signal}"),
        (Event::Ended, _) => "it was killed".into(),
        (other, _) => format!("a thread stopped unexpectedly ({other:?})"),
    })
}
