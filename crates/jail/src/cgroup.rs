//! Control groups: a cell's memory limit and share of the processors, and the count of what it uses.
//!
//! Groups are made only beneath the keeper's own, or beside it if that is a service's [`LEAF`].
//! Each is named after the keeper and the cell's init, so the next keeper can tell which were left
//! by one that was killed.

use std::fs::{self, File};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use rustix::fs::{Access, CWD};

use crate::files::{number_after, read_small};
use crate::walls::Wall;
use crate::{Error, Step};

/// Where this keeper can make groups.
#[derive(Default)]
pub struct Hierarchies {
    /// Counts CPU time, with or without controllers.
    unified: Option<PathBuf>,
    unified_has_memory: bool,
    unified_has_cpu: bool,
    memory: Option<PathBuf>,
    cpu: Option<PathBuf>,
    cpuacct: Option<PathBuf>,
}

/// What a cell has in memory, in bytes.
pub struct MemoryUse {
    /// Its processes' own pages, and its files in memory.
    pub own: u64,
    /// The page cache and the kernel's memory, which depend on what the host had cached.
    pub other: u64,
}

/// The groups of one cell, removed when dropped. Its processes must be gone by then.
pub struct Cgroup(Hierarchies);

impl Hierarchies {
    /// Call it before starting any other process: it may move this one. `session` locates
    /// systemd's user manager.
    pub fn find(session: &[(String, String)]) -> Self {
        if !Wall::Cgroups.is_up() {
            return Self::default();
        }
        let mut found = Self::within_reach();
        if !found.limits_memory() && own_group("memory").is_none() && enter_delegated_scope(session)
        {
            found = Self::within_reach();
        }
        found.groups().for_each(sweep);
        found
    }

    /// Removes what killed keepers left beneath this process's groups.
    pub fn sweep() {
        ["", "memory", "cpu", "cpuacct"]
            .into_iter()
            .filter_map(own_group)
            .for_each(|group| sweep(&group));
    }

    pub fn limits_memory(&self) -> bool {
        self.unified_has_memory || self.memory.is_some()
    }

    /// The memory limit of this process's own group, or of one above it.
    pub fn own_memory_limit() -> Option<u64> {
        let (group, file) = match own_group("memory") {
            Some(group) => (group, "memory.limit_in_bytes"),
            None => (own_group("")?, "memory.max"),
        };
        group.ancestors().filter_map(|group| read(&Some(group.into()), file, "")).min()
    }

    /// How memory and CPU time are bounded, for the report.
    pub fn describe(&self) -> [String; 2] {
        let method = |v2, v1| {
            if v2 {
                "cgroup-v2"
            } else if v1 {
                "cgroup-v1"
            } else {
                "polling"
            }
        };
        [
            format!("memory:{}", method(self.unified_has_memory, self.memory.is_some())),
            format!("cpu:{}", method(self.unified.is_some(), self.cpuacct.is_some())),
        ]
    }

    pub fn create(&self, init: i32, memory: u64) -> Result<Cgroup, Error> {
        let name = format!("{PREFIX}{}-{init}", std::process::id());
        let beneath = |parent: &Option<PathBuf>| parent.as_ref().map(|parent| parent.join(&name));
        let cgroup = Cgroup(Self {
            unified: beneath(&self.unified),
            unified_has_memory: self.unified_has_memory,
            unified_has_cpu: self.unified_has_cpu,
            memory: beneath(&self.memory),
            cpu: beneath(&self.cpu),
            cpuacct: beneath(&self.cpuacct),
        });
        for group in cgroup.0.groups() {
            fs::create_dir_all(group).step_on("make the cgroup", group.display())?;
        }
        // Cgroup v1 counts the buffers of TCP sockets apart from the rest, and only under a limit.
        let (memory, sockets) = (&*memory.to_string(), &*(memory / 4).to_string());
        let (group, limit, others) = match (&cgroup.0.memory, &cgroup.0.unified) {
            (Some(group), _) => (
                group,
                "memory.limit_in_bytes",
                &[
                    ("memory.memsw.limit_in_bytes", memory),
                    ("memory.swappiness", "0"),
                    ("memory.kmem.tcp.limit_in_bytes", sockets),
                ][..],
            ),
            (None, Some(group)) if self.unified_has_memory => {
                (group, "memory.max", &[("memory.swap.max", "0"), ("memory.oom.group", "1")][..])
            }
            _ => return Ok(cgroup),
        };
        fs::write(group.join(limit), memory).step("limit a cell's memory")?;
        // A kernel that does not account for swap has no file for it.
        for (file, value) in others.iter().filter(|(file, _)| group.join(file).exists()) {
            fs::write(group.join(file), value).step_on("set", file)?;
        }
        Ok(cgroup)
    }

    fn within_reach() -> Self {
        let writable = |name| {
            own_group(name).filter(|group| rustix::fs::access(group, Access::WRITE_OK).is_ok())
        };
        let unified = writable("");
        Self {
            unified_has_memory: unified.as_deref().is_some_and(|group| enable(group, "memory")),
            unified_has_cpu: unified.as_deref().is_some_and(|group| enable(group, "cpu")),
            memory: writable("memory"),
            cpu: writable("cpu"),
            cpuacct: if unified.is_none() { writable("cpuacct") } else { None },
            unified,
        }
    }

    fn groups(&self) -> impl Iterator<Item = &Path> {
        let groups = [&self.unified, &self.memory, &self.cpu, &self.cpuacct];
        groups.into_iter().filter_map(Option::as_deref)
    }
}

impl Cgroup {
    pub fn is_unified(&self) -> bool {
        self.0.unified.is_some()
    }

    pub fn counts_cpu(&self) -> bool {
        self.is_unified() || self.0.cpuacct.is_some()
    }

    pub fn limits_memory(&self) -> bool {
        self.0.limits_memory()
    }

    /// Whether the kernel gives the cell one share of the processors, however many threads it has.
    pub fn shares_cpu(&self) -> bool {
        self.0.unified_has_cpu || self.0.cpu.is_some()
    }

    /// What a fork joins by: the cgroup v2 directory, or its list of processes for one that cannot
    /// be `born_there`; then each cgroup v1's `tasks`.
    pub fn entrances(&self, born_there: bool) -> std::io::Result<Vec<OwnedFd>> {
        let list = |group: &PathBuf, name| File::options().write(true).open(group.join(name));
        let unified =
            |group| if born_there { File::open(group) } else { list(group, "cgroup.procs") };
        let tasks = [&self.0.memory, &self.0.cpu, &self.0.cpuacct].into_iter().flatten();
        let tasks = tasks.map(|group| list(group, "tasks"));
        self.0.unified.iter().map(unified).chain(tasks).map(|file| Ok(file?.into())).collect()
    }

    pub fn cpu(&self) -> Option<Duration> {
        let unified =
            || read(&self.0.unified, "cpu.stat", "usage_usec ").map(Duration::from_micros);
        unified().or_else(|| read(&self.0.cpuacct, "cpuacct.usage", "").map(Duration::from_nanos))
    }

    pub fn memory(&self) -> Option<MemoryUse> {
        let (group, anonymous, files) = match &self.0.memory {
            Some(_) => (&self.0.memory, "rss ", "cache "),
            None => (&self.0.unified, "anon ", "file "),
        };
        let statistics = text(group, "memory.stat")?;
        let field = |name| number_after(&statistics, name);
        let kernel = field("kernel ").or_else(|| read(group, "memory.kmem.usage_in_bytes", ""));
        // Neither is taken from the total, which also holds pages that are being made or freed.
        let (in_memory, cached) = (field("shmem ")?, field(files)?);
        let other = cached.saturating_sub(in_memory) + kernel.unwrap_or(0);
        Some(MemoryUse { own: field(anonymous)? + in_memory, other })
    }

    /// The most that the cell has had, with the page cache and the kernel's memory.
    pub fn peak_memory(&self) -> Option<u64> {
        read(&self.0.memory, "memory.max_usage_in_bytes", "")
            .or_else(|| read(&self.0.unified, "memory.peak", ""))
    }

    /// Whether the kernel killed a process for want of memory.
    pub fn ran_out_of_memory(&self) -> bool {
        let kills = read(&self.0.memory, "memory.oom_control", "oom_kill ");
        kills
            .or_else(|| read(&self.0.unified, "memory.events", "oom_kill "))
            .is_some_and(|kills| kills > 0)
    }

    /// For how long someone has frozen this group. Before Linux 6.18 the kernel says only whether
    /// it is frozen now, which gives `if_unknown`.
    pub fn frozen_time(&self, if_unknown: Duration) -> Duration {
        let total = read(&self.0.unified, "cgroup.stat.local", "frozen_usec ");
        let is_frozen = || read(&self.0.unified, "cgroup.events", "frozen ") == Some(1);
        let total = total.map(Duration::from_micros);
        total.or_else(|| is_frozen().then_some(if_unknown)).unwrap_or_default()
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        for group in self.0.groups() {
            // If this fails, the next keeper sweeps it.
            let _ = fs::remove_dir(group);
        }
    }
}

const PREFIX: &str = "skep-";
/// Where a service keeps its own processes, so that its delegated group has none.
const LEAF: &str = "skep-supervisor";

fn read(group: &Option<PathBuf>, file: &str, key: &str) -> Option<u64> {
    number_after(&text(group, file)?, key)
}

fn text(group: &Option<PathBuf>, file: &str) -> Option<String> {
    read_small(CWD, group.as_ref()?.join(file).to_str()?).ok()
}

/// This process's group in the cgroup v1 hierarchy of `controller`, or in v2 for `""`. For a
/// process in a [`LEAF`], that is the service's.
fn own_group(controller: &str) -> Option<PathBuf> {
    let lists = |list: &str| list.split(',').any(|name| name == controller);
    let memberships = fs::read_to_string("/proc/self/cgroup").ok()?;
    let own = memberships.lines().find_map(|line| {
        let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
        lists(controllers).then_some(Path::new(path))
    })?;
    let own = if own.ends_with(LEAF) { own.parent()? } else { own };
    read_small(CWD, "/proc/self/mountinfo").ok()?.lines().find_map(|line| {
        let (mount, source) = line.split_once(" - ")?;
        let (mount, source): (Vec<_>, Vec<_>) =
            (mount.split(' ').collect(), source.split(' ').collect());
        let holds = match source[..] {
            ["cgroup2", ..] => controller.is_empty(),
            ["cgroup", _, options] => lists(options),
            _ => false,
        };
        holds.then_some(Path::new(mount.get(4)?).join(own.strip_prefix(mount.get(3)?).ok()?))
    })
}

/// Gives the groups beneath `group` a controller, if that disturbs nobody.
fn enable(group: &Path, controller: &str) -> bool {
    let text = |file| fs::read_to_string(group.join(file)).unwrap_or_default();
    let lists = |file| text(file).split_whitespace().any(|name| name == controller);
    if lists("cgroup.subtree_control") {
        return true;
    }
    // Only a group with no process of its own can pass a controller on.
    let (pid, leaf) = (std::process::id().to_string(), group.join("keeper"));
    let step_aside =
        || fs::create_dir_all(&leaf).and_then(|()| fs::write(leaf.join("cgroup.procs"), &pid));
    let processes = text("cgroup.procs");
    lists("cgroup.controllers")
        && (processes.is_empty() || processes.trim() == pid && step_aside().is_ok())
        && fs::write(group.join("cgroup.subtree_control"), format!("+{controller}")).is_ok()
}

/// Asks systemd for a scope of this process's own. systemd removes it when it is empty.
fn enter_delegated_scope(session: &[(String, String)]) -> bool {
    let pid = std::process::id().to_string();
    let scope = format!("skep-keeper-{pid}.scope");
    let manager = if rustix::process::geteuid().is_root() { "--system" } else { "--user" };
    let busctl = || {
        let mut command = Command::new("/usr/bin/busctl");
        command.arg(manager).envs(session.iter().cloned());
        command
    };
    let asked = Path::new("/run/systemd/system").exists() && request_scope(busctl, &scope, &pid);
    // The answer only says that the move is queued.
    asked
        && (0..5000).any(|_| {
            std::thread::sleep(Duration::from_millis(1));
            own_group("").is_some_and(|group| group.ends_with(&scope))
        })
}

fn request_scope(busctl: impl Fn() -> Command, scope: &str, pid: &str) -> bool {
    let ask = |properties: &[&[&str]]| {
        busctl()
            .args(["--timeout=2", "call", "org.freedesktop.systemd1", "/org/freedesktop/systemd1"])
            .args(["org.freedesktop.systemd1.Manager", "StartTransientUnit", "ssa(sv)a(sa(sv))"])
            .args([scope, "fail", &properties.len().to_string()])
            .args(properties.concat())
            .arg("0")
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .status()
            .is_ok_and(|status| status.success())
    };
    let properties: [&[&str]; 4] = [
        &["PIDs", "au", "1", pid],
        &["Delegate", "b", "true"],
        &["CollectMode", "s", "inactive-or-failed"],
        &["OOMPolicy", "s", "continue"],
    ];
    // Before version 253, systemd has no policy for a scope that runs out of memory, and refuses one.
    ask(&properties) || ask(&properties[..3])
}

/// Removes the groups of keepers that are gone. The kernel refuses if one is still in use.
fn sweep(parent: &Path) {
    for entry in parent.read_dir().into_iter().flatten().flatten() {
        let name = entry.file_name();
        let keeper = name
            .to_str()
            .and_then(|name| name.strip_prefix(PREFIX)?.split_once('-')?.0.parse::<u32>().ok());
        if keeper.is_some_and(|pid| !Path::new(&format!("/proc/{pid}")).exists()) {
            let _ = fs::remove_dir(entry.path());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether a systemd that refuses this property gives a scope, and the end of each request.
    fn requests(refused: &str) -> (bool, Vec<String>) {
        let log = tempfile::NamedTempFile::new().unwrap();
        let script = format!(r#"echo "$*" >> "$0"; case "$*" in *{refused}*) exit 1; esac"#);
        let busctl = || {
            let mut command = Command::new("sh");
            command.args(["-c", &script]).arg(log.path());
            command
        };
        let is_given = request_scope(busctl, "a.scope", "7");
        let log = fs::read_to_string(log).unwrap();
        let ends = log.lines().map(|line| line.split_once(" a.scope fail ").unwrap().1.into());
        (is_given, ends.collect())
    }

    #[test]
    fn a_systemd_that_refuses_the_policy_is_asked_without_it() {
        let common = "PIDs au 1 7 Delegate b true CollectMode s inactive-or-failed";
        let (with, without) =
            (format!("4 {common} OOMPolicy s continue 0"), format!("3 {common} 0"));
        assert_eq!(requests("Nothing"), (true, vec![with.clone()]));
        assert_eq!(requests("OOMPolicy"), (true, vec![with.clone(), without.clone()]));
        assert_eq!(requests("Delegate"), (false, vec![with, without]));
    }
}
