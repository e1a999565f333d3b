//! A cell as its keeper has it: processes, cgroups and descriptors.

use std::os::fd::{AsFd, OwnedFd};
use std::time::Duration;

use rustix::fs::CWD;
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions};
use skep_jail::cell_folder::CellFolder;
use skep_jail::cgroup::Cgroup;
use skep_jail::files::{number_after, read_small};
use skep_jail::sys::{self, Child};
use skep_jail::view::View;
use skep_jail::{GateMode, Isolation, Plan};

/// Dropping it removes all of it, in the order of these fields.
pub struct LiveCell {
    pub guest: Child,
    pub init: Child,
    pub cgroup: Cgroup,
    /// Its own folder, if it has no namespaces.
    #[expect(dead_code, reason = "it is held in order to be dropped")]
    pub home: Option<CellFolder>,
    pub plan: Plan,
    pub view: View,
    /// Its user and group id, if it has its own.
    pub id: Option<u32>,
    pub enforced: Vec<String>,
    /// The template's memory, which the guest has resident but did not ask for.
    pub inherited: Resident,
    /// The pages that any job writes, which the guest copied as it was forked.
    pub prepared_memory: u64,
    /// Whether the guest starts another program, and then has none of that memory.
    pub execs: bool,
    pub proc: OwnedFd,
    pub code: OwnedFd,
    pub work: OwnedFd,
    pub gate: GateMode,
    /// The device and inode of the guest's end of the job socket.
    pub job_socket: (u64, u64),
    /// The job socket, the guest's standard streams, and then what the gate needs.
    pub ends: Vec<OwnedFd>,
}

/// A process's resident memory, in bytes.
#[derive(Clone, Copy, Default)]
pub struct Resident {
    pub anonymous: u64,
    pub files: u64,
    /// The most that it has had of all kinds together.
    pub peak: u64,
    /// The size of its program's code.
    pub code: u64,
}

impl Resident {
    /// A process that has ended has none.
    pub fn of(process: Pid) -> Self {
        let status = read_small(CWD, &format!("/proc/{process}/status")).unwrap_or_default();
        let [anonymous, files, peak, code] =
            ["RssAnon:", "RssFile:", "VmHWM:", "VmExe:"].map(|key| bytes(&status, &[key]));
        Self { anonymous, files, peak, code }
    }
}

/// The pages that a guest has to itself. `id` is its user id, if it has its own.
pub fn unshared_memory(guest: Pid, id: Option<u32>) -> u64 {
    let read = || read_small(CWD, &format!("/proc/{guest}/smaps_rollup"));
    bytes(&read().or_else(|_| sys::as_guest(id, read)).unwrap_or_default(), &["Private_Dirty:"])
}

/// The sum of these fields of a file in `/proc`, which gives them in kilobytes.
pub fn bytes(text: &str, keys: &[&str]) -> u64 {
    keys.iter().filter_map(|key| number_after(text, key)).sum::<u64>() << 10
}

impl LiveCell {
    /// Ends every process of the cell. Init does not finish dying until the guest is reaped.
    pub fn kill(&self) {
        if self.is_process_group() {
            // It fails only if all have ended already.
            let _ = rustix::process::kill_process_group(self.init.pid, Signal::KILL);
        }
        self.guest.signal(Signal::KILL);
        self.init.signal(Signal::KILL);
    }

    /// Returns once no process of the cell is left.
    pub fn end(&self) {
        self.kill();
        self.guest.wait();
        if self.is_process_group() {
            let reap = || {
                rustix::process::waitid(WaitId::Pgid(Some(self.init.pid)), WaitIdOptions::EXITED)
            };
            while rustix::io::retry_on_intr(reap).is_ok() {}
        }
        self.init.wait();
    }

    /// Whether a signal has stopped the guest's first process since this was last asked.
    pub fn has_been_stopped(&self) -> bool {
        let options = WaitIdOptions::STOPPED | WaitIdOptions::NOHANG;
        matches!(rustix::process::waitid(WaitId::PidFd(self.guest.as_fd()), options), Ok(Some(_)))
    }

    /// Whether init is ending. No guest can cause that, and it kills the guest.
    pub fn has_lost_init(&self) -> bool {
        const PF_EXITING: u64 = 4;
        let stat = read_small(CWD, &format!("/proc/{}/stat", self.init.pid)).unwrap_or_default();
        let flags =
            stat.rsplit_once(") ").and_then(|(_, rest)| rest.split(' ').nth(6)?.parse().ok());
        flags.is_some_and(|flags: u64| flags & PF_EXITING != 0)
            || sys::readable(&self.init, Some(Duration::from_millis(20)))
    }

    /// The group's id is init's, and so is the cell's only until init has been reaped.
    fn is_process_group(&self) -> bool {
        self.plan.isolation == Isolation::Landlock && self.init.is_unreaped()
    }
}

impl Drop for LiveCell {
    fn drop(&mut self) {
        self.end();
    }
}
