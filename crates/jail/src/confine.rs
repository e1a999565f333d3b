//! The steps by which a fork of a template becomes a guest.
//!
//! A parked thread of the template may hold the allocator's lock, so nothing here allocates.

use std::ffi::CString;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};

use rustix::fs::{Gid, Mode, OFlags, SeekFrom, Uid};
use rustix::process::{DumpableBehavior, PTracer, Pid, Resource, Rlimit};
use rustix::thread::{self, CapabilitySet, ThreadNameSpaceType};
use skep_channel::{Descriptors, Socket};

use crate::protocol::{Account, Fork, Prime};
use crate::walls::Wall;
use crate::{Failure, Need, Step, init, landlock, seccomp, sys};

/// The most descriptors that a template may hold when it is forked.
pub const MAX_OPEN_FILES: usize = 1000;

/// Well above what servers need, and low enough to bound the kernel's memory for them.
const GUEST_OPEN_FILES: u64 = 8192;

/// What a fork must restore for the tenant to carry on.
#[derive(Clone, Copy)]
pub struct Revival<'a> {
    /// Give the fork the template's pid, if it has a pid namespace.
    pub keep_pid: bool,
    /// The tenant's open files, which are opened again through the cell's own mounts.
    pub files: &'a [OpenFile],
    /// Reads a [`Prime`], starts the other threads, and returns once each has dropped its
    /// capabilities. They must run nothing else until [`Template::serve`] returns.
    pub threads: fn(&Socket) -> Result<(), Failure<'static>>,
}

pub struct OpenFile {
    pub fd: RawFd,
    /// `None` for a socket whose peer has closed.
    pub path: Option<CString>,
    pub offset: u64,
}

impl Revival<'_> {
    /// For a template with one thread and no files.
    pub const NONE: Self = Self {
        keep_pid: false,
        files: &[],
        threads: |keeper| {
            keeper.receive_into::<Prime>(&mut [0; 8]).map(drop).step("hear how to prepare")
        },
    };
}

/// Puts up every wall, in order, and returns the far ends of the new standard streams, and the
/// seccomp listener.
pub fn confine(
    fork: &Fork,
    revival: Revival,
    socket: &Socket,
    init: OwnedFd,
    ruleset: Option<OwnedFd>,
    cgroups: Descriptors,
) -> Result<([OwnedFd; 3], Option<OwnedFd>), Failure<'static>> {
    // A thread that moves itself does not wait for the kernel's global cgroup lock.
    for tasks in cgroups {
        rustix::io::write(tasks, b"0").step("join a cell's cgroup")?;
    }
    let files = || {
        rustix::process::chdir(fork.start).step("enter the work directory")?;
        replace_descriptors(revival.files).step("open the template's files again")
    };
    match fork.group {
        Some(group) => join_group(group).step("join a cell's process group"),
        None => join_namespaces(fork.account, &init),
    }?;
    drop(init);
    thread::set_name(c"guest").step("name the guest")?;
    lower(Resource::Fsize, fork.disk).step("limit file sizes")?;
    lower(Resource::Nofile, GUEST_OPEN_FILES).step("limit open files")?;
    // With a limit of 0 the kernel still pipes a core to the host's handler. With 1 it does not.
    lower(Resource::Core, 1).step("forbid core dumps")?;
    for resource in [Resource::Nice, Resource::Rtprio] {
        lower(resource, 0).step("limit priorities")?;
    }
    thread::set_no_new_privs(true).step("renounce new privileges")?;
    let ruleset = ruleset.ok_or(rustix::io::Errno::BADF).step("receive the Landlock ruleset")?;
    if Wall::Landlock.is_up() {
        landlock::restrict(&ruleset).step("apply Landlock")?;
    }
    drop(ruleset);
    let identity = || become_guest(fork).step("take a cell's identity");
    match fork.group {
        // The guest's own id may not be able to walk the host's paths to its files.
        Some(_) => files().and_then(|()| identity()),
        None => identity().and_then(|()| files()),
    }?;
    close_inherited(revival.files, socket.as_fd());
    let stdio = pipe_standard_streams().step("make the standard streams")?;
    (revival.threads)(socket)?;
    sys::keep_capabilities(CapabilitySet::empty()).step("drop capabilities")?;
    let listener = Wall::Seccomp.is_up().then(|| seccomp::install(fork.filter, fork.notifies));
    Ok((stdio, listener.transpose().step_needing(Need::Listener, "apply seccomp")?.flatten()))
}

fn join_namespaces(account: Account, init: &OwnedFd) -> Result<(), Failure<'static>> {
    let user = if let Account::Mapped { .. } = account { libc::CLONE_NEWUSER } else { 0 };
    let namespaces = ThreadNameSpaceType::from_bits_retain((init::namespaces() | user) as u32);
    thread::move_into_thread_name_spaces(init.as_fd(), namespaces)
        .step_needing(Need::Namespaces, "join a cell's namespaces")?;
    sys::unshare(libc::CLONE_NEWCGROUP)
        .step_needing(Need::Namespaces, "make a cgroup namespace")?;
    // Without a session of its own, `kill(0, …)` would reach the keeper.
    rustix::process::setsid().map(drop).step("start a session")
}

fn join_group(group: i32) -> rustix::io::Result<()> {
    rustix::process::setpgid(None, Some(Pid::from_raw(group).ok_or(rustix::io::Errno::SRCH)?))?;
    // Yama would keep the broker from reading the guest's arguments. A kernel without Yama
    // refuses this call, and does not need it.
    let _ = rustix::process::set_ptracer(PTracer::Any);
    Ok(())
}

/// Takes the guest's ids, keeping at most the capability to choose the ids of new threads.
fn become_guest(fork: &Fork) -> io::Result<()> {
    // Without this capability the bounding set stays, and `no_new_privs` keeps it out of reach.
    let can_bound = thread::capabilities(None)?.effective.contains(CapabilitySet::SETPCAP);
    for bit in (0..).take_while(|_| can_bound) {
        match thread::remove_capability_from_bounding_set(CapabilitySet::from_bits_retain(1 << bit))
        {
            Err(rustix::io::Errno::INVAL) => break,
            other => other?,
        }
    }
    if let Account::Own(id) = fork.account {
        let (uid, gid) = (Uid::from_raw(id), Gid::from_raw(id));
        thread::set_keep_capabilities(true)?;
        thread::set_thread_groups(&[])?;
        thread::set_thread_res_gid(gid, gid, gid)?;
        thread::set_thread_res_uid(uid, uid, uid)?;
    }
    // Changing ids gave the process's files in /proc to root.
    rustix::process::set_dumpable_behavior(DumpableBehavior::Dumpable)?;
    sys::keep_capabilities(match fork.group {
        Some(_) => CapabilitySet::empty(),
        None => CapabilitySet::SYS_ADMIN,
    })
}

/// An inherited descriptor passes every wall, and shares its offset with every other fork.
fn replace_descriptors(files: &[OpenFile]) -> io::Result<()> {
    for file in files {
        let own = match &file.path {
            Some(path) => {
                let own =
                    rustix::fs::open(&**path, OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty())?;
                rustix::fs::seek(&own, SeekFrom::Start(file.offset))?;
                own
            }
            None => Socket::pair()?.0.into(),
        };
        // SAFETY: the tenant listed this descriptor in order to have it replaced.
        unsafe { sys::replace(file.fd, own) }?;
    }
    Ok(())
}

fn close_inherited(files: &[OpenFile], socket: BorrowedFd) {
    let mut keep = [socket.as_raw_fd(); MAX_OPEN_FILES + 1];
    files.iter().zip(&mut keep).for_each(|(file, kept)| *kept = file.fd);
    // SAFETY: what remains is the keeper's socket, which a fork neither uses nor drops.
    unsafe { sys::close_others(&keep[..=files.len().min(MAX_OPEN_FILES)]) };
}

/// The guest makes the pipes, so that it owns them and can open them again as `/dev/stdout`.
fn pipe_standard_streams() -> io::Result<[OwnedFd; 3]> {
    let pipe = || rustix::pipe::pipe_with(rustix::pipe::PipeFlags::CLOEXEC);
    let (input, output, errors) = (pipe()?, pipe()?, pipe()?);
    rustix::stdio::dup2_stdin(input.0)?;
    rustix::stdio::dup2_stdout(output.1)?;
    rustix::stdio::dup2_stderr(errors.1)?;
    let ends = [input.1, output.0, errors.0];
    for end in &ends {
        rustix::fs::fcntl_setfl(end, OFlags::NONBLOCK)?;
    }
    Ok(ends)
}

/// Sets a limit for good, unless the inherited one is lower.
pub fn lower(resource: Resource, limit: u64) -> io::Result<()> {
    let limit =
        Some(rustix::process::getrlimit(resource).maximum.map_or(limit, |old| old.min(limit)));
    Ok(rustix::process::setrlimit(resource, Rlimit { current: limit, maximum: limit })?)
}
