//! The process from which guests are forked, and the steps by which a fork confines itself.
//!
//! A tenant may have parked its other threads, and one of them may hold the allocator's lock. So
//! from [`Template::serve`] on, nothing here allocates.

use std::ffi::CString;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};

use rustix::fs::{Gid, Mode, OFlags, SeekFrom, Uid};
use rustix::process::{DumpableBehavior, PTracer, Pid, Resource, Rlimit};
use rustix::thread::{self, CapabilitySet, ThreadNameSpaceType};
use skep_channel::Descriptors;
pub use skep_channel::Socket;

pub use crate::protocol::Prime;
use crate::protocol::{Account, Fork, TemplateSetup};
use crate::sys::{self, CloneArgs};
use crate::view::View;
use crate::view::mount::{self, Occupant};
use crate::walls::Wall;
use crate::{Error, Failure, Note, Plan, Step, init, landlock, seccomp};

/// The first argument of the `skep` binary that makes it a template.
pub const ARGUMENT: &str = "__template";
/// The most descriptors that a template may hold when it is forked.
pub const MAX_OPEN_FILES: usize = 1000;

/// Well above what servers need, and low enough to bound the kernel's memory for them.
const GUEST_OPEN_FILES: u64 = 8192;

pub struct Template {
    keeper: Socket,
    /// What the supervisor said of the tenant.
    pub tenant: Vec<u8>,
    /// Whether it serves many cells. If so it is in a view like theirs, and may warm up.
    pub is_warm: bool,
    /// Whether it has mounts of its own, and its forks a pid namespace in which to keep their ids.
    pub has_namespaces: bool,
}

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

/// A confined process's line to the outside: first to its keeper, then to its supervisor.
pub struct Inside {
    pub socket: Socket,
    threads: u64,
    /// The resource limit that holds the most threads that the cell may have.
    counter: Resource,
}

impl Template {
    /// Call it first in `main`, in a process that a keeper started.
    pub fn start() -> Self {
        sys::reset_signals();
        let _ = thread::set_name(c"skep-template");
        let keeper = Socket::from(sys::take_inherited_socket().unwrap_or_else(|_| sys::exit(125)));
        let Ok(((tenant, setup), _)) = keeper.receive::<(Vec<u8>, TemplateSetup)>() else {
            sys::exit(125)
        };
        let (is_warm, has_namespaces) =
            (!matches!(setup, TemplateSetup::Cold), matches!(setup, TemplateSetup::View(_)));
        let template = Self { keeper, tenant, is_warm, has_namespaces };
        // The wall that a fork asks about is looked up now, while that may allocate.
        let _ = crate::walls::taken_down();
        let lodged = match setup {
            TemplateSetup::Cold => Ok(()),
            TemplateSetup::View(view) => isolate(&view),
            TemplateSetup::Folder(path) => {
                rustix::process::chdir(&path).step_on("enter", path.display())
            }
        };
        if let Err(error) = lodged {
            template.fail(error);
        }
        template
    }

    /// Tells the keeper why there will be no forks.
    pub fn fail(&self, error: Error) -> ! {
        let _ = self.keeper.send(&Err::<(), _>(error), &[]);
        sys::exit(1)
    }

    /// The one descriptor, from 3 up, that is not the tenant's.
    pub fn own_fd(&self) -> RawFd {
        self.keeper.as_fd().as_raw_fd()
    }

    /// Forks whenever the keeper asks. It returns only in a fork, once that is confined.
    pub fn serve(&self, revival: Revival) -> Inside {
        let (mut request, mut reply) = ([0; 12 << 10], [0; 256]);
        let mut sent = self.keeper.send_from(&mut reply, &Ok::<_, Error>(()), &[]);
        while sent.is_ok() {
            let Ok((fork, mut fds)) = self.keeper.receive_into::<Fork>(&mut request) else { break };
            let (Some(socket), Some(init)) = (fds.next(), fds.next()) else { break };
            let ruleset = fds.next();
            let cgroup = fork.unified.then(|| fds.next()).flatten();
            let forked = match fork.group {
                Some(_) => fork_beside(CloneArgs::default()),
                None => fork_into(&init, cgroup, revival.keep_pid),
            };
            if let Ok(0) = forked {
                let socket = Socket::from(socket);
                let stdio = confine(&fork, revival, &socket, init, ruleset, fds);
                let sent = match &stdio {
                    Ok(([input, output, errors], listener)) => {
                        let ends = [input, output, errors, listener.as_ref().unwrap_or(errors)]
                            .map(AsFd::as_fd);
                        socket.send_from(
                            &mut reply,
                            &Ok::<_, Failure>(()),
                            &ends[..3 + usize::from(listener.is_some())],
                        )
                    }
                    Err(failure) => socket.send_from(&mut reply, &Err::<(), _>(failure), &[]),
                };
                if stdio.is_err() || sent.is_err() {
                    sys::exit(125);
                }
                // In a user namespace init has the guest's user id, and counts as one of its.
                let init = matches!(fork.account, Account::Mapped { .. });
                let threads = u64::from(fork.threads) + u64::from(init);
                let counter = if fork.group.is_some() { Resource::Locks } else { Resource::Nproc };
                return Inside { socket, threads, counter };
            }
            sent = self.keeper.send_from(&mut reply, &forked, &[]);
        }
        sys::exit(0)
    }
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

impl Inside {
    /// Allows the guest its threads beyond those that exist now, one of which is to be its first.
    /// A tenant must call it before any of the guest's code runs.
    ///
    /// Without namespaces the gate does the counting. It reads the number from the limit on locks,
    /// which the kernel does not use, and which a guest can no more raise than any other.
    pub fn limit_threads(&self) -> io::Result<()> {
        // A folder has two links of its own.
        let existing = rustix::fs::stat("/proc/self/task")?.st_nlink as u64 - 2;
        lower(self.counter, self.threads + existing - 1)
    }

    pub fn note(&self, note: Note) {
        // If the supervisor is gone, so is the cell in a moment.
        let _ = rustix::net::send(
            &self.socket,
            &[note.kind, note.value],
            rustix::net::SendFlags::NOSIGNAL,
        );
    }
}

/// Moves a template into the view of its cells, so that it learns nothing that they could not.
fn isolate(view: &View) -> Result<(), Error> {
    sys::unshare(init::namespaces()).step("make a template's namespaces")?;
    rustix::system::sethostname(b"skep").step("name a template's host")?;
    if Wall::Namespaces.is_up() {
        // A tenant may note, once and for all, whether there is an IPv6 address.
        init::raise_loopback().step("raise the loopback of a network namespace")?;
    }
    mount::enter(view, Plan::default().disk, Occupant::Template, |_, _| Ok(())).map(drop)
}

/// Forks into init's pid namespace.
fn fork_into(
    init: &OwnedFd,
    cgroup: Option<OwnedFd>,
    keep_pid: bool,
) -> Result<i32, Failure<'static>> {
    thread::move_into_thread_name_spaces(init.as_fd(), ThreadNameSpaceType::PROCESS_ID)
        .step("join a cell's pid namespace")?;
    let pid = rustix::process::getpid().as_raw_nonzero().get();
    let mut args = CloneArgs::default();
    if keep_pid {
        (args.set_tid, args.set_tid_size) = (&raw const pid as u64, 1);
    }
    if let Some(cgroup) = &cgroup {
        const CLONE_INTO_CGROUP: u64 = 1 << 33;
        args.flags |= CLONE_INTO_CGROUP;
        args.cgroup = cgroup.as_raw_fd() as u64;
    }
    fork_beside(args)
}

/// Forks a child of the keeper.
fn fork_beside(mut args: CloneArgs) -> Result<i32, Failure<'static>> {
    args.flags |= libc::CLONE_PARENT as u64;
    // The C library remembers its thread's id, at the address that it gave the kernel.
    if let Ok(Some(address)) = thread::get_clear_child_tid_address() {
        args.flags |= (libc::CLONE_CHILD_SETTID | libc::CLONE_CHILD_CLEARTID) as u64;
        args.child_tid = address.as_ptr() as u64;
    }
    // SAFETY: no memory is shared, both pointers are live, and the child takes no lock.
    unsafe { sys::fork(&args) }.step("fork the template")
}

/// Puts up every wall, in order, and returns the far ends of the new standard streams, and the
/// seccomp listener.
fn confine(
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
    // The kernel pipes a core to the host's handler even at 0, but not at 1.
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
    Ok((stdio, listener.transpose().step("apply seccomp")?.flatten()))
}

fn join_namespaces(account: Account, init: &OwnedFd) -> Result<(), Failure<'static>> {
    let user = if let Account::Mapped { .. } = account { libc::CLONE_NEWUSER } else { 0 };
    let namespaces = ThreadNameSpaceType::from_bits_retain((init::namespaces() | user) as u32);
    thread::move_into_thread_name_spaces(init.as_fd(), namespaces)
        .step("join a cell's namespaces")?;
    sys::unshare(libc::CLONE_NEWCGROUP).step("make a cgroup namespace")?;
    // Or `kill(0, …)` would reach the keeper.
    rustix::process::setsid().map(drop).step("start a session")
}

fn join_group(group: i32) -> rustix::io::Result<()> {
    rustix::process::setpgid(None, Some(Pid::from_raw(group).ok_or(rustix::io::Errno::SRCH)?))?;
    // Under Yama only an ancestor could read the guest's arguments. Without it this fails.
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
fn lower(resource: Resource, limit: u64) -> io::Result<()> {
    let limit =
        Some(rustix::process::getrlimit(resource).maximum.map_or(limit, |old| old.min(limit)));
    Ok(rustix::process::setrlimit(resource, Rlimit { current: limit, maximum: limit })?)
}
