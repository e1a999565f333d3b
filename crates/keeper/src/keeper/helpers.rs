//! Starts a keeper's two helpers: the maker, which forks inits, and the template.
//!
//! For an ordinary user, both live in one user namespace, above those of the cells. That gives the
//! template the right to join a cell, and leaves the keeper where it can judge its callers.

use std::convert::Infallible;
use std::fs::File;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use rustix::fs::{CWD, MemfdFlags};
use rustix::mount::MountPropagationFlags;
use rustix::process::{Signal, getegid, geteuid};
use rustix::thread::CapabilitySet;
use serde::Serialize;
use skep_channel::Socket;
use skep_jail::protocol::{Account, Order};
use skep_jail::seccomp::trusted::{self, Role};
use skep_jail::sys::{self, Child, CloneArgs};
use skep_jail::{Error, Failure, Isolation, Need, Step, files, init, template, view, walls};

use crate::liveness::Liveness;

/// A cell's id under root is this plus the pid of its init, which no other live cell shares.
/// systemd's allocation of ids leaves this range unused.
const FIRST_CELL_ID: u32 = 0x7000_0000;
/// The kernel's largest `pid_max`.
const CELL_IDS: u32 = 1 << 22;

pub struct Helpers {
    pub maker: Helper,
    pub template: Helper,
    /// What the template has printed.
    pub log: File,
    mode: Mode,
}

/// How this keeper's cells are set apart.
#[derive(Clone, Copy)]
struct Mode {
    /// Whether each has a user id of its own.
    own_ids: bool,
    isolation: Isolation,
}

/// A process that forks a child of the keeper when asked.
pub struct Helper {
    pub process: Child,
    pub socket: Mutex<Socket>,
}

impl Helpers {
    /// The keeper must have one thread, and that thread must last as long as its cells.
    pub fn start(isolation: Isolation) -> Result<Self, Error> {
        let mode = Mode { own_ids: has_ids_to_give(isolation)?, isolation };
        let binary = std::env::current_exe().step("find the skep binary")?;
        let log =
            rustix::fs::memfd_create("log", MemfdFlags::CLOEXEC).step("make the template's log")?;
        let (maker, maker_end) = Socket::pair().step("connect to the maker")?;
        let (template, template_end) = Socket::pair().step("connect to the template")?;
        let args = CloneArgs { exit_signal: libc::SIGCHLD as u64, ..Default::default() };
        // SAFETY: no memory is shared, and there is no other thread.
        let pid = unsafe { sys::fork(&args) }.step("start the maker")?;
        if pid == 0 {
            let started = enter_user_namespace(mode)
                .and_then(|()| start_template(mode, &binary, &template_end, &log));
            if maker_end.send(&started, &[]).is_ok() && started.is_ok() {
                make_inits(maker_end, mode);
            }
            sys::exit(1);
        }
        drop((maker_end, template_end));
        let helper = |pid, socket| {
            Ok::<_, Error>(Helper {
                process: Child::adopt(pid).step("watch a helper")?,
                socket: Mutex::new(socket),
            })
        };
        let started = maker.receive::<Result<i32, Error>>();
        let maker = helper(pid, maker)?;
        let template = helper(started.step("hear from the maker")?.0?, template)?;
        Ok(Self { maker, template, log: log.into(), mode })
    }

    pub fn account(&self, init: &Child) -> Account {
        // As user 0 of its namespace, a guest would regain capabilities by `execve`.
        let not_root = |id| if id == 0 { 65534 } else { id };
        match self.mode.own_ids {
            true => Account::Own(FIRST_CELL_ID + init.pid.as_raw_pid() as u32),
            false if self.mode.isolation == Isolation::Landlock => Account::Callers,
            false => Account::Mapped {
                uid: not_root(geteuid().as_raw()),
                gid: not_root(getegid().as_raw()),
            },
        }
    }
}

impl Helper {
    /// A fork of a template that is a template too. Ask for it before any guest.
    pub fn twin(&self) -> Result<Self, Error> {
        let (socket, far_end) = Socket::pair().step("connect to the template")?;
        let process = self.fork(&Order::Twin, &[far_end.as_fd()])?;
        Ok(Self { process, socket: Mutex::new(socket) })
    }

    pub fn fork(
        &self,
        request: &impl Serialize,
        fds: &[std::os::fd::BorrowedFd],
    ) -> Result<Child, Error> {
        let socket = self.socket.lock().unwrap_or_else(PoisonError::into_inner);
        let mut buffer = [0; 256];
        let answer = socket
            .send(request, fds)
            .and_then(|()| Liveness::of(self.process.pid).await_input(&*socket))
            .and_then(|()| socket.receive_into::<Result<i32, Failure>>(&mut buffer));
        // A late answer would be taken for the next request's. The keeper leaves with its helper.
        let answer = answer.inspect_err(|_| self.process.signal(Signal::KILL));
        let (forked, _) = answer.step("have a process forked")?;
        Ok(Child::adopt(forked?).step("watch a fork")?)
    }
}

/// Whether each cell can have a user id of its own. If not, it must be safe to lend it ours.
fn has_ids_to_give(isolation: Isolation) -> Result<bool, Error> {
    let covers_cells = |map| {
        std::fs::read_to_string(map).unwrap_or_default().lines().any(|line| {
            let numbers: Vec<u64> = line.split_whitespace().filter_map(|n| n.parse().ok()).collect();
            let wanted = u64::from(FIRST_CELL_ID);
            matches!(numbers[..], [first, _, count] if first <= wanted && wanted + u64::from(CELL_IDS) <= first + count)
        })
    };
    // A cell without namespaces needs only capabilities that a container leaves to its root.
    let over_others = CapabilitySet::CHOWN
        | CapabilitySet::DAC_OVERRIDE
        | CapabilitySet::FOWNER
        | CapabilitySet::KILL;
    let needed = CapabilitySet::SETUID
        | CapabilitySet::SETGID
        | match isolation {
            Isolation::Namespaces => CapabilitySet::SYS_ADMIN,
            Isolation::Landlock => over_others,
        };
    let is_able =
        rustix::thread::capabilities(None).is_ok_and(|held| held.effective.contains(needed));
    if geteuid().is_root()
        && is_able
        && covers_cells("/proc/self/uid_map")
        && covers_cells("/proc/self/gid_map")
    {
        return Ok(true);
    }
    // The machine's root owns /proc, whatever number it has in this user namespace.
    if rustix::fs::stat("/proc").step("look at /proc")?.st_uid == geteuid().as_raw() {
        let remedy = match isolation {
            Isolation::Namespaces => {
                "give it CAP_SYS_ADMIN; or, as in a container, use `--isolation landlock`"
            }
            Isolation::Landlock => {
                "leave it CAP_SETUID, CAP_SETGID, CAP_CHOWN, CAP_DAC_OVERRIDE, CAP_FOWNER and CAP_KILL"
            }
        };
        return Err(Error::Failed(format!(
            "cannot give a cell its own user: this is root, without the right to make namespaces or change ids\n\
             run skep as an ordinary user, or {remedy}"
        )));
    }
    Ok(false)
}

fn enter_user_namespace(mode: Mode) -> Result<(), Error> {
    if mode.isolation == Isolation::Namespaces && !mode.own_ids {
        let outer = (geteuid().as_raw(), getegid().as_raw());
        sys::unshare(libc::CLONE_NEWUSER)
            .step_needing(Need::Namespaces, "make a user namespace")?;
        // As user 0 there, the template keeps its capabilities across `execve`.
        init::map_ids((0, 0), outer)
            .step_needing(Need::Namespaces, "map ids in a user namespace")?;
    }
    Ok(())
}

fn start_template(mode: Mode, binary: &Path, socket: &Socket, log: &OwnedFd) -> Result<i32, Error> {
    let args = CloneArgs { flags: libc::CLONE_PARENT as u64, ..Default::default() };
    // SAFETY: no memory is shared, and there is no other thread.
    let pid = unsafe { sys::fork(&args) }.step("start the template")?;
    if pid == 0 {
        let Err(error) = exec_template(mode, binary, socket, log);
        let _ = socket.send(&Err::<(), _>(error), &[]);
        sys::exit(1);
    }
    Ok(pid)
}

fn exec_template(
    mode: Mode,
    binary: &Path,
    socket: &Socket,
    log: &OwnedFd,
) -> Result<Infallible, Error> {
    rustix::process::set_parent_process_death_signal(Some(Signal::KILL))
        .step("tie the template to its keeper")?;
    let binary = match mode.isolation {
        Isolation::Namespaces => bind_read_only(binary)?,
        Isolation::Landlock => files::open_path(CWD, binary).step("open the skep binary")?,
    };
    rustix::stdio::dup2_stdin(socket)
        .and_then(|()| rustix::stdio::dup2_stdout(log))
        .and_then(|()| rustix::stdio::dup2_stderr(log))
        .step("connect the template")?;
    let text = |text: String| std::ffi::CString::new(text).unwrap_or_default();
    let argument = text(template::ARGUMENT.into());
    // A guest would see the variable, so it is left out where only the keeper needs it.
    let injected = walls::taken_down().filter(|&walls| walls != walls::Wall::Cgroups.name());
    let injected = injected.map(|walls| text(format!("{}={walls}", walls::VARIABLE)));
    let args = [c"skep".as_ptr(), argument.as_ptr(), std::ptr::null()];
    let env = [
        injected.as_ref().map_or(std::ptr::null(), |variable| variable.as_ptr()),
        std::ptr::null(),
    ];
    // SAFETY: both lists end in a null, and their strings outlive the call.
    unsafe { libc::fexecve(binary.as_raw_fd(), args.as_ptr(), env.as_ptr()) };
    Err(std::io::Error::last_os_error()).step("run the skep binary").map_err(Error::from)
}

/// A guest can reach the binary as `/proc/self/exe`.
fn bind_read_only(binary: &Path) -> Result<OwnedFd, Failure<'static>> {
    sys::unshare(libc::CLONE_NEWNS).step_needing(Need::Namespaces, "make a mount namespace")?;
    let follow_host = MountPropagationFlags::DOWNSTREAM | MountPropagationFlags::REC;
    rustix::mount::mount_change("/", follow_host)
        .step_needing(Need::Namespaces, "keep mounts inside the mount namespace")?;
    let bound = files::open_path(CWD, binary).and_then(view::mount::copy_of).and_then(|binary| {
        sys::set_mount_attributes(&binary, libc::MOUNT_ATTR_RDONLY, false, None).map(|()| binary)
    });
    bound.step("bind the skep binary")
}

/// Forks an init for each socket that the keeper sends. It never learns of a plan, so no init
/// holds another cell's.
fn make_inits(keeper: Socket, mode: Mode) {
    // SAFETY: this process ends without returning to the owners of the keeper's descriptors.
    unsafe { sys::close_others(&[keeper.as_fd().as_raw_fd()]) };
    let _ = rustix::thread::set_name(c"skep-maker");
    if trusted::confine(Role::Maker).is_err() {
        return;
    }
    let user = if mode.own_ids { 0 } else { libc::CLONE_NEWUSER };
    let (namespaces, init): (_, fn(Socket) -> !) = match mode.isolation {
        Isolation::Namespaces => (libc::CLONE_NEWPID | user, init::main),
        Isolation::Landlock => (0, init::lead_group),
    };
    let args = CloneArgs { flags: (libc::CLONE_PARENT | namespaces) as u64, ..Default::default() };
    while let Ok(((), mut fds)) = keeper.receive()
        && let Some(socket) = fds.next()
    {
        // SAFETY: no memory is shared, and there is no other thread.
        let forked = unsafe { sys::fork(&args) }
            .step_needing(Need::Namespaces, "make a cell's pid and user namespaces");
        if let Ok(0) = forked {
            drop(keeper);
            init(socket.into());
        }
        if keeper.send(&forked, &[]).is_err() {
            return;
        }
    }
}
