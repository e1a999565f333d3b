//! System calls that `rustix` lacks. Only [`ready`] and [`wait_for_input`] allocate.

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::process::{Pid, PidfdFlags, Signal, WaitId, WaitIdOptions};
use rustix::thread::{CapabilitySet, CapabilitySets};

use crate::Exit;

/// A child process, killed and reaped when dropped.
pub struct Child {
    pub pid: Pid,
    pidfd: OwnedFd,
}

/// The arguments of `clone3`.
#[repr(C)]
#[derive(Default)]
pub struct CloneArgs {
    pub flags: u64,
    pub pidfd: u64,
    pub child_tid: u64,
    pub parent_tid: u64,
    pub exit_signal: u64,
    pub stack: u64,
    pub stack_size: u64,
    pub tls: u64,
    pub set_tid: u64,
    pub set_tid_size: u64,
    pub cgroup: u64,
}

impl Child {
    /// Takes charge of a child that has not been reaped, so its pid is still its own.
    pub fn adopt(pid: i32) -> io::Result<Self> {
        let pid = Pid::from_raw(pid).ok_or(io::ErrorKind::InvalidInput)?;
        Ok(Self { pid, pidfd: rustix::process::pidfd_open(pid, PidfdFlags::empty())? })
    }

    pub fn signal(&self, signal: Signal) {
        // It fails only if the child has ended already.
        let _ = rustix::process::pidfd_send_signal(&self.pidfd, signal);
    }

    /// Whether its pid is still its own, as it is until it has been reaped.
    pub fn is_unreaped(&self) -> bool {
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        rustix::process::waitid(WaitId::PidFd(self.pidfd.as_fd()), options).is_ok()
    }

    pub fn has_ended(&self) -> bool {
        readable(self, Some(Duration::ZERO))
    }

    /// Waits for the end, reaps, and gives the most memory that the child had resident.
    pub fn wait(&self) -> Option<(Exit, u64)> {
        // SAFETY: both are plain data, for which zeros are valid.
        let (mut info, mut usage): (libc::siginfo_t, libc::rusage) = unsafe { std::mem::zeroed() };
        let fd = self.pidfd.as_raw_fd();
        // SAFETY: the kernel writes only those two. Its `waitid` takes the second; the C one does not.
        while let Err(error) = check(unsafe {
            libc::syscall(libc::SYS_waitid, libc::P_PIDFD, fd, &mut info, libc::WEXITED, &mut usage)
        }) {
            if error.kind() != io::ErrorKind::Interrupted {
                return None;
            }
        }
        // SAFETY: `waitid` succeeded, so this is a child's `siginfo_t`.
        let value = unsafe { info.si_status() } as u8;
        let exit =
            if info.si_code == libc::CLD_EXITED { Exit::Code(value) } else { Exit::Signal(value) };
        Some((exit, (usage.ru_maxrss as u64) << 10))
    }

    /// The CPU time of all its threads, past and present.
    pub fn cpu_time(&self) -> Option<Duration> {
        cpu_time(self.pid)
    }
}

/// The CPU time of all of a process's threads, past and present.
pub fn cpu_time(process: Pid) -> Option<Duration> {
    let (mut clock, mut time) = (0, libc::timespec { tv_sec: 0, tv_nsec: 0 });
    // SAFETY: each call writes only the variable that it is given.
    let known = unsafe {
        libc::clock_getcpuclockid(process.as_raw_pid(), &mut clock) == 0
            && libc::clock_gettime(clock, &mut time) == 0
    };
    known.then(|| Duration::new(time.tv_sec as u64, time.tv_nsec as u32))
}

impl AsFd for Child {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.pidfd.as_fd()
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.signal(Signal::KILL);
        self.wait();
    }
}

/// Forks, and returns the child's pid, or 0 in the child.
///
/// # Safety
///
/// `args` must not share memory with the child, and its pointers must be valid. The C library
/// takes no part: if other threads exist, the child must not touch a lock that they may hold.
pub unsafe fn fork(args: &CloneArgs) -> io::Result<i32> {
    // Containers allow only the older call, which does all but choose an id or a cgroup.
    if args.set_tid_size == 0 && args.cgroup == 0 {
        let (flags, tid) = (args.flags | args.exit_signal, args.child_tid);
        // SAFETY: the caller's promise. Architectures differ in which of the last two is read.
        return check(unsafe { libc::syscall(libc::SYS_clone, flags, 0usize, 0usize, tid, tid) });
    }
    // SAFETY: the kernel reads only `args`, whose size is given; the rest is the caller's promise.
    check(unsafe { libc::syscall(libc::SYS_clone3, args, size_of::<CloneArgs>()) })
}

/// Ends the process at once, running no destructor and no exit handler.
pub fn exit(code: i32) -> ! {
    // SAFETY: `_exit` has no precondition.
    unsafe { libc::_exit(code) }
}

/// Sets attributes on a mount, and on those beneath it if `recursive`. It never clears one.
pub fn set_mount_attributes(
    mount: impl AsFd,
    attributes: u64,
    recursive: bool,
    id_map: Option<BorrowedFd>,
) -> io::Result<()> {
    let attr = libc::mount_attr {
        attr_set: attributes | id_map.map_or(0, |_| libc::MOUNT_ATTR_IDMAP),
        attr_clr: 0,
        propagation: 0,
        userns_fd: id_map.map_or(0, |fd| fd.as_raw_fd() as u64),
    };
    let flags = libc::AT_EMPTY_PATH | if recursive { libc::AT_RECURSIVE } else { 0 };
    let (fd, size) = (mount.as_fd().as_raw_fd(), size_of_val(&attr));
    // SAFETY: the kernel reads only the empty path and `attr`, whose size is given.
    check(unsafe { libc::syscall(libc::SYS_mount_setattr, fd, c"".as_ptr(), flags, &attr, size) })
        .map(drop)
}

/// Leaves the namespaces named by `CLONE_NEW*` flags for new ones.
pub fn unshare(namespaces: i32) -> io::Result<()> {
    assert_eq!(namespaces & libc::CLONE_FILES, 0);
    // SAFETY: without `CLONE_FILES`, no thread's descriptors change their meaning.
    check(unsafe { libc::unshare(namespaces) }.into()).map(drop)
}

/// Closes every descriptor from 3 up, except those in `keep`.
///
/// # Safety
///
/// Nothing may use or drop an owner of a closed descriptor afterwards.
pub unsafe fn close_others(keep: &[RawFd]) {
    let mut first = 3;
    loop {
        let next = keep.iter().map(|&fd| fd as u32).filter(|&fd| fd >= first).min();
        if next != Some(first) {
            let last = next.map_or(u32::MAX, |fd| fd - 1);
            // SAFETY: the caller has given up these descriptors.
            if unsafe { libc::syscall(libc::SYS_close_range, first, last, 0) } != 0 {
                exit(125);
            }
        }
        let Some(kept) = next else { return };
        first = kept + 1;
    }
}

/// Takes the socket that a keeper or a template gets as its standard input, and puts `/dev/null`
/// there. Call it first in `main`: it closes whatever else the process inherited.
pub fn take_inherited_socket() -> io::Result<OwnedFd> {
    // SAFETY: at the start of `main` nothing owns a descriptor.
    unsafe { close_others(&[]) };
    let socket = rustix::io::fcntl_dupfd_cloexec(io::stdin(), 3)?;
    rustix::stdio::dup2_stdin(std::fs::File::open("/dev/null")?)?;
    Ok(socket)
}

/// Makes `target` refer to what `source` does.
///
/// # Safety
///
/// Whoever owns `target` must expect that.
pub unsafe fn replace(target: RawFd, source: impl AsFd) -> io::Result<()> {
    // SAFETY: the caller vouches for `target`, and it is not closed here.
    let mut target = std::mem::ManuallyDrop::new(unsafe { OwnedFd::from_raw_fd(target) });
    Ok(rustix::io::dup3(source, &mut target, rustix::io::DupFlags::CLOEXEC)?)
}

/// Gives every signal its default action, and unblocks it. Both survive `execve`.
pub fn reset_signals() {
    for signal in 1..=libc::SIGRTMAX() {
        // SAFETY: no code of ours runs for the default action. Reserved numbers fail harmlessly.
        unsafe { libc::signal(signal, libc::SIG_DFL) };
    }
    mask_signals(false);
}

/// Blocks, or unblocks, every signal in this thread, and returns the full set.
pub fn mask_signals(block: bool) -> libc::sigset_t {
    // SAFETY: `sigset_t` is plain data, and both calls touch only the set.
    unsafe {
        let mut all = std::mem::zeroed();
        libc::sigfillset(&mut all);
        let how = if block { libc::SIG_BLOCK } else { libc::SIG_UNBLOCK };
        libc::pthread_sigmask(how, &all, std::ptr::null_mut());
        all
    }
}

/// Blocks the signals that ask a process to end, and returns a descriptor that tells of them.
pub fn catch_termination() -> io::Result<OwnedFd> {
    // SAFETY: `sigset_t` is plain data, the calls touch only the set, and the descriptor is new.
    unsafe {
        let mut set = std::mem::zeroed();
        for signal in [libc::SIGTERM, libc::SIGINT, libc::SIGHUP] {
            libc::sigaddset(&mut set, signal);
        }
        libc::pthread_sigmask(libc::SIG_BLOCK, &set, std::ptr::null_mut());
        Ok(OwnedFd::from_raw_fd(check(libc::signalfd(-1, &set, libc::SFD_CLOEXEC).into())?))
    }
}

/// Leaves this thread with `kept` and no other capability.
pub fn keep_capabilities(kept: CapabilitySet) -> io::Result<()> {
    let sets =
        CapabilitySets { effective: kept, permitted: kept, inheritable: CapabilitySet::empty() };
    Ok(rustix::thread::set_capabilities(None, sets)?)
}

/// Sets the ids by which this thread's use of files, and of other processes' `/proc`, is judged.
pub fn use_files_as(user: u32, group: u32) {
    // SAFETY: neither call touches memory, and each acts on this thread alone.
    let before = unsafe { (libc::setfsuid(user), libc::setfsgid(group)) };
    if before != (user as i32, group as i32) {
        // The change has closed this process's own /proc, which keepers and callers must inspect.
        let _ = rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::Dumpable);
    }
}

/// Inspects a guest that has this id of its own. In a container, root can do so only as that user.
pub fn as_guest<T>(id: Option<u32>, inspect: impl FnOnce() -> T) -> T {
    let Some(id) = id else { return inspect() };
    use_files_as(id, id);
    let found = inspect();
    use_files_as(rustix::process::geteuid().as_raw(), rustix::process::getegid().as_raw());
    found
}

/// Waits until one of `fds` is ready, a signal arrives, or `timeout` passes.
pub fn poll(fds: &mut [PollFd], timeout: Option<Duration>) {
    let timeout = timeout.and_then(|timeout| Timespec::try_from(timeout).ok());
    // After a failure no descriptor is marked ready, and every caller looks again.
    let _ = rustix::event::poll(fds, timeout.as_ref());
}

/// Whether `fd` has input, or has ended, within `timeout`.
pub fn readable(fd: impl AsFd, timeout: Option<Duration>) -> bool {
    let mut fds = [PollFd::new(&fd, PollFlags::IN)];
    poll(&mut fds, timeout);
    !fds[0].revents().is_empty()
}

/// Turns the result of a raw system call into a `Result`.
pub fn check(result: libc::c_long) -> io::Result<i32> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result as i32) }
}

/// Waits on those of `sources` that are there, and tells what `poll` said of each.
pub fn ready<const N: usize>(
    sources: [Option<PollFd>; N],
    timeout: Option<Duration>,
) -> [PollFlags; N] {
    let present = sources.each_ref().map(Option::is_some);
    let mut fds: Vec<_> = sources.into_iter().flatten().collect();
    poll(&mut fds, timeout);
    let mut results = fds.iter().map(PollFd::revents);
    present.map(|is_present| {
        is_present.then(|| results.next()).flatten().unwrap_or(PollFlags::empty())
    })
}

/// Waits for input on any of `sources`, and gives what `poll` said of each.
pub fn wait_for_input<const N: usize>(
    sources: [Option<BorrowedFd>; N],
    timeout: Option<Duration>,
) -> [PollFlags; N] {
    ready(
        sources.map(|source| source.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN))),
        timeout,
    )
}
