//! A cell's first process. It builds the namespaces that the guest then joins, gives up
//! its privileges, and reaps orphans.
//!
//! It is trusted, and shares no memory with the guest. When it ends, the kernel ends the cell.

use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};

use rustix::fs::{Gid, Uid};
use rustix::net::{AddressFamily, SocketType};
use rustix::process::{Signal, WaitOptions};
use rustix::thread::CapabilitySet;
use skep_channel::Socket;

use crate::landlock::{self, Rulesets};
use crate::protocol::{Account, Setup};
use crate::seccomp::trusted::{self, Role};
use crate::view::mount::{self, Owner};
use crate::walls::Wall;
use crate::{Error, Need, Step, network, sys};

/// The namespaces that init makes and the guest joins, besides the user and pid ones.
pub fn namespaces() -> i32 {
    let network = if Wall::Namespaces.is_up() { libc::CLONE_NEWNET } else { 0 };
    libc::CLONE_NEWNS | libc::CLONE_NEWIPC | libc::CLONE_NEWUTS | network
}

/// Answers a `Setup` with the Landlock ruleset, `/proc`, the code and work directories, and
/// what the gate needs.
pub fn main(keeper: Socket) -> ! {
    let mut supervisor = None;
    let sent = match build(&keeper, &mut supervisor) {
        Ok(fds) => keeper.send(&Ok::<_, Error>(()), &Vec::from_iter(fds.iter().map(AsFd::as_fd))),
        Err(error) => keeper.send(&Err::<(), _>(error), &[]),
    };
    // If the keeper died before the death signal was set, no signal comes, but this send fails.
    if sent.is_err() {
        sys::exit(1);
    }
    drop(keeper);
    let signals = sys::mask_signals(true);
    if let Some(supervisor) = supervisor {
        network::serve(supervisor, &signals, reap);
    }
    loop {
        reap();
        // SAFETY: the kernel reads the set, and is given nowhere to write.
        unsafe { libc::sigwaitinfo(&signals, std::ptr::null_mut()) };
    }
}

/// The init of a cell without namespaces. It leads the cell's process group, and ends that if the
/// keeper dies.
pub fn lead_group(keeper: Socket) -> ! {
    let signals = sys::mask_signals(true);
    let led = rustix::process::set_parent_process_death_signal(Some(Signal::TERM))
        .and_then(|()| rustix::thread::set_name(c"skep-init"))
        .and_then(|()| rustix::process::setpgid(None, None));
    // Under root it must be able to kill a guest that has another user id.
    let held = rustix::thread::capabilities(None).map_or(CapabilitySet::empty(), |it| it.effective);
    let led = led
        .map_err(io::Error::from)
        .and_then(|()| sys::keep_capabilities(held & CapabilitySet::KILL))
        .and_then(|()| trusted::confine(Role::Init));
    let led = led.step("make a process group").map_err(Error::from);
    if keeper.send(&led, &[]).is_ok() && led.is_ok() {
        // SAFETY: the kernel reads the set, and is given nowhere to write.
        while unsafe { libc::sigwaitinfo(&signals, std::ptr::null_mut()) } != libc::SIGTERM {}
        let _ = rustix::process::kill_current_process_group(Signal::KILL);
    }
    sys::exit(1)
}

/// Maps this process's ids, which are `outer` in the parent user namespace, to `inner`.
pub fn map_ids(inner: (u32, u32), outer: (u32, u32)) -> io::Result<()> {
    std::fs::write("/proc/self/setgroups", "deny")?;
    std::fs::write("/proc/self/uid_map", format!("{} {} 1", inner.0, outer.0))?;
    std::fs::write("/proc/self/gid_map", format!("{} {} 1", inner.1, outer.1))
}

/// Makes the sockets that init binds and connects belong to the guest. The real id stays, or init
/// would count as one of the guest's threads.
fn act_as_guest(id: u32) -> rustix::io::Result<()> {
    rustix::thread::set_thread_groups(&[])?;
    rustix::thread::set_thread_res_gid(None, Gid::from_raw(id), None)?;
    rustix::thread::set_thread_res_uid(None, Uid::from_raw(id), None)?;
    // A change of ids clears this.
    rustix::process::set_parent_process_death_signal(Some(Signal::KILL))
}

fn reap() {
    while let Ok(Some(_)) = rustix::process::wait(WaitOptions::NOHANG) {}
}

fn build(keeper: &Socket, supervisor: &mut Option<Socket>) -> Result<Vec<OwnedFd>, Error> {
    rustix::process::set_parent_process_death_signal(Some(Signal::KILL))
        .step("tie a cell to its keeper")?;
    rustix::thread::set_name(c"skep-init").step("name init")?;
    sys::unshare(namespaces()).step_needing(Need::Namespaces, "make a cell's namespaces")?;
    let (setup, _): (Setup, _) = keeper.receive().step("read a cell's setup")?;
    let id = match setup.account {
        Account::Own(id) => Some(id),
        Account::Callers => None,
        Account::Mapped { uid, gid } => {
            map_ids((uid, gid), (0, 0))
                .step_needing(Need::Namespaces, "map ids in a cell's user namespace")?;
            None
        }
    };
    rustix::system::sethostname(b"skep").step_needing(Need::Namespaces, "name a cell's host")?;
    rustix::system::setdomainname(b"").step_needing(Need::Namespaces, "name a cell's host")?;
    if Wall::Namespaces.is_up() {
        raise_loopback()
            .step_needing(Need::Namespaces, "raise the loopback of a network namespace")?;
    }
    let gate = setup.gate;
    if gate.relays {
        network::claim_all_addresses().step("route a cell's network to its relay")?;
    }
    let mut rules = Rulesets::new(gate.brokers)?;
    let brokers_sockets = landlock::brokers_unix_sockets(&setup.view, gate);
    if brokers_sockets {
        rules.withhold_unix_sockets();
    }
    let allow = |node: &_, mount: &_| rules.allow(node, mount);
    let handles = mount::enter(&setup.view, setup.disk, Owner::Cell(id), allow)?;
    let (for_guest, for_broker) = rules.finish()?;
    let mut fds = vec![for_guest, handles.proc, handles.code, handles.work];
    if gate.notifies {
        fds.extend([handles.root, network::resolver().step("open a cell's name server")?]);
    }
    fds.extend(for_broker);
    if gate.relays || brokers_sockets {
        let (near, far) = Socket::pair().step("connect init to the broker")?;
        *supervisor = Some(near);
        fds.push(far.into());
    }
    if let Some(id) = id.filter(|_| brokers_sockets) {
        act_as_guest(id).step("give init the guest's ids")?;
    }
    sys::keep_capabilities(CapabilitySet::empty()).step("drop init's capabilities")?;
    let role = if supervisor.is_some() { Role::InitWithSockets } else { Role::Init };
    trusted::confine(role).step("apply init's filter")?;
    Ok(fds)
}

pub fn raise_loopback() -> io::Result<()> {
    let socket = rustix::net::socket(AddressFamily::INET, SocketType::DGRAM, None)?;
    // SAFETY: `ifreq` is plain data, for which zeros are valid.
    let mut request: libc::ifreq = unsafe { std::mem::zeroed() };
    request.ifr_name[..2].copy_from_slice(&b"lo".map(|byte| byte as libc::c_char));
    request.ifr_ifru.ifru_flags = libc::IFF_UP as i16;
    // SAFETY: this request reads one `ifreq`.
    sys::check(unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS, &request) }.into())
        .map(drop)
}
