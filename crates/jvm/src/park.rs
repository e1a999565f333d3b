//! Parks every other thread of this process, and revives them in a fork.
//!
//! A parked thread sits in a signal handler, so the kernel has saved all its registers and its
//! signal mask in a frame on its own stack, which `fork` copies. To revive it, a new kernel thread
//! takes on its id, thread pointer and stack, and returns from that frame.
//!
//! While threads are parked, nothing here may allocate: one of them may hold the allocator's lock.

use std::cell::UnsafeCell;
use std::ffi::{c_int, c_void};
use std::mem::MaybeUninit;
use std::os::fd::RawFd;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicI32, AtomicU32};
use std::time::{Duration, Instant};

use rustix::fs;
use rustix::thread::{CapabilitySet, futex};
use skep_jail::sys::{self, CloneArgs};
use skep_jail::template::OpenFile;
use skep_jail::{Error, Failure, Step};

use crate::arch;
use crate::shared::{for_each_number, open_files, refuse_shared_memory, settle};

const MAX_THREADS: usize = 256;
const ATTEMPTS: usize = 5;
const PATIENCE: Duration = Duration::from_secs(5);
/// The part of a parked thread's stack, beneath the signal frame, on which its successor starts.
const BOOT_STACK: u64 = 8192;

/// What the kernel knows of a thread, beyond the signal frame, and `fork` drops.
#[derive(Clone, Copy)]
struct Thread {
    frame: u64,
    thread_pointer: u64,
    tid_address: u64,
    robust_list: [u64; 2],
    name: [u8; 16],
    errno: c_int,
}

struct Slot {
    /// The thread that is asked to park here.
    tid: AtomicI32,
    /// Set once `thread` is written.
    is_parked: AtomicU32,
    thread: UnsafeCell<MaybeUninit<Thread>>,
}

// SAFETY: one thread writes `thread` and then sets `is_parked`. Others read it only after that.
unsafe impl Sync for Slot {}

static SLOTS: [Slot; MAX_THREADS] = [const {
    Slot {
        tid: AtomicI32::new(0),
        is_parked: AtomicU32::new(0),
        thread: UnsafeCell::new(MaybeUninit::uninit()),
    }
}; MAX_THREADS];
/// Counts the times that threads were let go. A parked or revived thread waits for it to change.
static RELEASES: AtomicU32 = AtomicU32::new(0);
/// Revived threads that have yet to drop their capabilities.
static BOOTING: AtomicU32 = AtomicU32::new(0);

unsafe extern "C" {
    /// Where glibc keeps a thread's restartable sequence, from the thread pointer.
    static __rseq_offset: isize;
    /// 0 if it registers none.
    static __rseq_size: u32;
}

/// Parks all other threads for good, and returns the open files other than `own`.
pub fn park_others(own: RawFd) -> Result<Vec<OpenFile>, Error> {
    // SAFETY: `sigaction` is plain data, and the handler makes only system calls.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = park as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
        libc::sigfillset(&mut action.sa_mask);
        libc::sigaction(signal(), &action, std::ptr::null_mut());
    }
    for _ in 0..ATTEMPTS {
        refuse_shared_memory()?;
        let (mut files, identities): (Vec<_>, Vec<_>) = open_files(own)?.into_iter().unzip();
        if park_all().unwrap_or(false) && settle(&mut files, &identities, own) {
            return Ok(files);
        }
        release();
        while SLOTS.iter().any(|slot| slot.is_parked.load(SeqCst) != 0) {
            std::thread::yield_now();
        }
        SLOTS.iter().for_each(|slot| slot.tid.store(0, SeqCst));
    }
    Err(Error::Refused("the JVM's threads could not be parked".into()))
}

/// In a fork, starts a successor to each parked thread. They wait for [`release`].
///
/// Only in a pid namespace can they `keep_ids`. Elsewhere the C library is told of the new ones,
/// which is enough because an idle JVM's threads hold no lock that remembers its owner.
pub fn revive(keep_ids: bool) -> Result<(), Failure<'static>> {
    // A successor has no signal to take until it returns from its frame, which has its own mask.
    sys::mask_signals(true);
    let parked = || SLOTS.iter().filter(|slot| slot.is_parked.load(SeqCst) != 0);
    BOOTING.store(parked().count() as u32, SeqCst);
    for slot in parked() {
        start_successor(slot, keep_ids).step("revive a thread")?;
    }
    while let waiting @ 1.. = BOOTING.load(SeqCst) {
        wait(&BOOTING, waiting);
    }
    Ok(())
}

/// Lets the parked, or revived, threads go on.
pub fn release() {
    RELEASES.fetch_add(1, SeqCst);
    wake(&RELEASES);
}

/// HotSpot uses no real-time signal, and the JDK's libraries only the highest ones.
fn signal() -> c_int {
    libc::SIGRTMIN() + 7
}

/// Threads start and end meanwhile. It is done when a listing holds only threads that were parked
/// before it began, and the kernel's own count agrees.
fn park_all() -> rustix::io::Result<bool> {
    let deadline = Instant::now() + PATIENCE;
    let (pid, own) = (std::process::id(), rustix::thread::gettid().as_raw_pid());
    while Instant::now() < deadline {
        let parked_before = SLOTS.iter().filter(|slot| slot.is_parked.load(SeqCst) != 0).count();
        let mut listed = 0;
        for_each_number("/proc/self/task", |tid| {
            listed += 1;
            let is_asked = tid == own || SLOTS.iter().any(|slot| slot.tid.load(SeqCst) == tid);
            if let Some(slot) = SLOTS.iter().find(|slot| !is_asked && slot.tid.load(SeqCst) == 0) {
                slot.tid.store(tid, SeqCst);
                // SAFETY: it touches no memory, and the signal has a handler.
                unsafe { libc::syscall(libc::SYS_tgkill, pid, tid, signal()) };
            }
        })?;
        // A folder has two links of its own.
        let counted = fs::stat("/proc/self/task")?.st_nlink as usize - 2;
        if listed == parked_before + 1 && counted == listed {
            return Ok(true);
        }
        std::thread::sleep(Duration::from_micros(200));
    }
    Ok(false)
}

extern "C" fn park(_: c_int, information: *mut libc::siginfo_t, context: *mut c_void) {
    let releases = RELEASES.load(SeqCst);
    let tid = rustix::thread::gettid().as_raw_pid();
    let Some(slot) = SLOTS.iter().find(|slot| slot.tid.load(SeqCst) == tid) else { return };
    let mut thread = Thread {
        frame: arch::signal_frame(information, context),
        thread_pointer: arch::thread_pointer(),
        tid_address: 0,
        robust_list: [0; 2],
        name: [0; 16],
        errno: 0,
    };
    // SAFETY: each call writes only the fields that it is given. No one else writes this slot.
    unsafe {
        thread.errno = *libc::__errno_location();
        libc::prctl(libc::PR_GET_TID_ADDRESS, &mut thread.tid_address);
        libc::prctl(libc::PR_GET_NAME, &mut thread.name);
        let [head, length] = &mut thread.robust_list;
        libc::syscall(libc::SYS_get_robust_list, 0, head, length);
        (*slot.thread.get()).write(thread);
    }
    slot.is_parked.store(1, SeqCst);
    while RELEASES.load(SeqCst) == releases && slot.tid.load(SeqCst) == tid {
        wait(&RELEASES, releases);
    }
    slot.is_parked.store(0, SeqCst);
}

fn start_successor(slot: &'static Slot, keep_id: bool) -> std::io::Result<()> {
    // SAFETY: the slot is parked, so it was written.
    let thread = unsafe { (*slot.thread.get()).assume_init_ref() };
    let shared = libc::CLONE_VM
        | libc::CLONE_FS
        | libc::CLONE_FILES
        | libc::CLONE_SIGHAND
        | libc::CLONE_THREAD
        | libc::CLONE_SYSVSEM;
    // A return address may lie just beneath the frame.
    let top = (thread.frame - 64) & !15;
    let args = CloneArgs {
        flags: (shared | libc::CLONE_SETTLS | libc::CLONE_CHILD_CLEARTID) as u64,
        child_tid: thread.tid_address,
        stack: top - BOOT_STACK,
        stack_size: BOOT_STACK,
        tls: thread.thread_pointer,
        // glibc's recursive locks and the JVM's thread clocks remember the id.
        set_tid: slot.tid.as_ptr() as u64,
        set_tid_size: 1,
        ..Default::default()
    };
    // A container allows only the older call.
    let call = match keep_id {
        true => (libc::SYS_clone3, &raw const args as u64, size_of::<CloneArgs>() as u64),
        false => (libc::SYS_clone, args.flags | libc::CLONE_CHILD_SETTID as u64, top),
    };
    // SAFETY: the new thread runs on stack that only the dropped handler used.
    let result = unsafe { arch::start_thread(call, &args, boot, (thread, RELEASES.load(SeqCst))) };
    if result < 0 { Err(std::io::Error::from_raw_os_error(-result as i32)) } else { Ok(()) }
}

extern "C" fn boot(thread: &Thread, releases: u32) -> ! {
    // SAFETY: these tell the kernel again what the parked thread had told it, of memory that is
    // still that thread's.
    unsafe {
        libc::prctl(libc::PR_SET_NAME, &thread.name);
        libc::syscall(libc::SYS_set_robust_list, thread.robust_list[0], thread.robust_list[1]);
        if __rseq_size > 0 {
            let area = thread.thread_pointer.wrapping_add_signed(__rseq_offset as i64);
            libc::syscall(libc::SYS_rseq, area, __rseq_size.max(32), 0, arch::RSEQ_SIGNATURE);
        }
    }
    if sys::keep_capabilities(CapabilitySet::empty()).is_err() {
        sys::exit(125);
    }
    if BOOTING.fetch_sub(1, SeqCst) == 1 {
        wake(&BOOTING);
    }
    while RELEASES.load(SeqCst) == releases {
        wait(&RELEASES, releases);
    }
    // SAFETY: this thread has taken the parked one's place, and has stayed beneath its frame.
    unsafe {
        *libc::__errno_location() = thread.errno;
        arch::return_from_signal(thread.frame)
    }
}

fn wait(word: &AtomicU32, value: u32) {
    let _ = futex::wait(word, futex::Flags::PRIVATE, value, None);
}

fn wake(word: &AtomicU32) {
    let _ = futex::wake(word, futex::Flags::PRIVATE, i32::MAX as u32);
}
