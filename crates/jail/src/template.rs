//! The process from which guests are forked.
//!
//! A tenant may have parked its other threads, and one of them may hold the allocator's lock. So
//! from [`Template::serve`] on, nothing here allocates.

use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd, RawFd};

use rustix::process::Resource;
use rustix::thread::{self, ThreadNameSpaceType};
pub use skep_channel::Socket;

pub use crate::confine::{MAX_OPEN_FILES, OpenFile, Revival};
use crate::confine::{confine, lower};
pub use crate::protocol::Prime;
use crate::protocol::{Account, Order, TemplateSetup};
use crate::seccomp::trusted::{Filter, Role};
use crate::sys::{self, CloneArgs};
use crate::view::View;
use crate::view::mount::{self, Owner};
use crate::walls::Wall;
use crate::{Error, Failure, Need, Note, Plan, Step, init};

/// The first argument of the `skep` binary that makes it a template.
pub const ARGUMENT: &str = "__template";
pub struct Template {
    keeper: Socket,
    /// What the supervisor said of the tenant.
    pub tenant: Vec<u8>,
    /// Whether it serves many cells. If so it is in a view like theirs, and may warm up.
    pub is_warm: bool,
    /// Whether it has mounts of its own, and its forks a pid namespace in which to keep their ids.
    pub has_own_view: bool,
    /// Compiled while it may allocate. A cold template ends after its one fork, and has none.
    filter: Option<Filter>,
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
        let (is_warm, has_own_view) =
            (!matches!(setup, TemplateSetup::Cold), matches!(setup, TemplateSetup::View(_)));
        let filter = is_warm.then(|| Filter::new(Role::Template));
        let template = Self { keeper, tenant, is_warm, has_own_view, filter };
        // Reading this variable allocates, so it is done before any fork needs it.
        let _ = crate::walls::taken_down();
        let entered = match setup {
            TemplateSetup::Cold => Ok(()),
            TemplateSetup::View(view) => isolate(&view),
            TemplateSetup::Folder(path) => {
                rustix::process::chdir(&path).step_on("enter", path.display())
            }
        };
        if let Err(error) = entered {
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
        if self.filter.as_ref().is_some_and(|filter| filter.apply().is_err()) {
            sys::exit(125);
        }
        let kept_pid = revival.keep_pid.then(|| rustix::process::getpid().as_raw_pid());
        let mut sent = self.keeper.send_from(&mut reply, &Ok::<_, Error>(()), &[]);
        while sent.is_ok() {
            let Ok((order, mut fds)) = self.keeper.receive_into(&mut request) else { break };
            let Some(socket) = fds.next() else { break };
            let Order::Guest(fork) = order else {
                match self.fork_twin(socket) {
                    Ok(0) => {}
                    forked => sent = self.keeper.send_from(&mut reply, &forked, &[]),
                }
                continue;
            };
            let Some(init) = fds.next() else { break };
            let ruleset = fds.next();
            let cgroup = fork.unified.then(|| fds.next()).flatten();
            let forked = match fork.group {
                Some(_) => fork_beside(CloneArgs::default()),
                None => fork_into(&init, cgroup, kept_pid),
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

    /// In the twin, `socket` takes the place of the keeper's, so it ends when the keeper does.
    fn fork_twin(&self, socket: OwnedFd) -> Result<i32, Failure<'static>> {
        let pid = fork_beside(CloneArgs::default())?;
        // SAFETY: the number stays a socket to the keeper, which `self.keeper` owns.
        if pid == 0 && unsafe { sys::replace(self.own_fd(), socket) }.is_err() {
            sys::exit(125);
        }
        Ok(pid)
    }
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

    /// In a cold cell, says that the runtime has started, and waits until the keeper has read its
    /// meters. From then on they count the guest.
    pub fn note_booted(&self) -> io::Result<()> {
        self.note(Note::BOOTED);
        Ok(rustix::io::retry_on_intr(|| rustix::io::read(&self.socket, &mut [0])).map(drop)?)
    }

    /// In a cell that rewinds, says that the guest's code is loaded. The keeper takes its snapshot
    /// here, and so this returns once for each job.
    pub fn await_rewound_job(&self) -> io::Result<()> {
        self.note(Note { kind: Note::FINISHED, value: 0 });
        match rustix::io::retry_on_intr(|| rustix::io::read(&self.socket, &mut [0])) {
            Err(errno) if errno.raw_os_error() == crate::seccomp::rewound::JOB_BEGINS => Ok(()),
            _ => Err(io::ErrorKind::BrokenPipe.into()),
        }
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
    sys::unshare(init::namespaces())
        .step_needing(Need::Namespaces, "make a template's namespaces")?;
    rustix::system::sethostname(b"skep")
        .step_needing(Need::Namespaces, "name a template's host")?;
    if Wall::Namespaces.is_up() {
        // A tenant may note, once and for all, whether there is an IPv6 address.
        init::raise_loopback()
            .step_needing(Need::Namespaces, "raise the loopback of a network namespace")?;
    }
    mount::enter(view, Plan::default().disk, Owner::Template, |_, _| Ok(())).map(drop)
}

/// Forks into init's pid namespace.
fn fork_into(
    init: &OwnedFd,
    cgroup: Option<OwnedFd>,
    kept_pid: Option<i32>,
) -> Result<i32, Failure<'static>> {
    thread::move_into_thread_name_spaces(init.as_fd(), ThreadNameSpaceType::PROCESS_ID)
        .step_needing(Need::Namespaces, "join a cell's pid namespace")?;
    let mut args = CloneArgs::default();
    if let Some(pid) = &kept_pid {
        (args.set_tid, args.set_tid_size) = (std::ptr::from_ref(pid) as u64, 1);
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
