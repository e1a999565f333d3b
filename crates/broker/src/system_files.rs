//! The files of `/proc` that describe a machine. A cell's own `/proc` has only processes, so these
//! are made up from its limits.

use std::io::Read;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::time::{Duration, SystemTime};

use rustix::fs::{CWD, Mode, OFlags};
use rustix::io::Errno;
use rustix::param::clock_ticks_per_second;
use skep_jail::files::{number_after, read_small};

use crate::container::proc;
use crate::context::{self, Context};
use crate::guest::{self, GuestReader};
use crate::notify::{Notification, errno};

/// Writes a file's text. It runs on a thread that may inspect the guest.
type Writer = fn(&Context, &Notification, &Path) -> Result<String, Errno>;

/// The lines of `cpuinfo` that the processor itself tells any program.
const PROCESSOR_KEYS: [&str; 12] = [
    "vendor_id",
    "cpu family",
    "model",
    "model name",
    "stepping",
    "flags",
    "Features",
    "CPU implementer",
    "CPU architecture",
    "CPU variant",
    "CPU part",
    "CPU revision",
];

/// A copy of the file at `path`, if that is one of these.
pub fn open(
    context: &Context,
    waiting: &Notification,
    reader: &mut impl GuestReader,
    path: &Path,
) -> Option<Result<OwnedFd, Errno>> {
    let (write, path) = (writer(context, path.to_str()?.strip_prefix("/proc/")?)?, path.to_owned());
    let text =
        reader.inspect(context, waiting, move |context, waiting| write(context, waiting, &path));
    Some(text.and_then(|text| context.copies.make(text.as_bytes())))
}

fn writer(context: &Context, name: &str) -> Option<Writer> {
    Some(match name {
        "meminfo" => |context, waiting, _| Ok(memory(context, waiting)),
        "cpuinfo" => |_, _, _| Ok(processors()),
        "stat" => |_, _, _| Ok(statistics()),
        "uptime" => |_, _, _| Ok(format!("{:.2} 0.00\n", context::uptime().as_secs_f64())),
        "loadavg" => |_, _, _| Ok("0.00 0.00 0.00 1/1 1\n".into()),
        "version" => |_, _, _| Ok(format!("Linux version {}", release())),
        "filesystems" => |_, _, _| Ok("nodev\ttmpfs\nnodev\tproc\nnodev\tdevpts\n".into()),
        "vmstat" => |_, _, _| Ok("pgpgin 0\npgpgout 0\npswpin 0\npswpout 0\n".into()),
        "swaps" => |_, _, _| Ok("Filename\tType\tSize\tUsed\tPriority\n".into()),
        "sys/kernel/osrelease" => |_, _, _| Ok(release()),
        "sys/kernel/ostype" => |_, _, _| Ok("Linux\n".into()),
        "sys/kernel/pid_max" => |_, _, _| Ok("4194304\n".into()),
        "sys/kernel/hostname" if !context.is_container() => |_, _, _| Ok("skep\n".into()),
        // The JDK uses IPv6 only if this has a line.
        "net/if_inet6" if !context.is_container() => {
            |_, _, _| Ok("00000000000000000000000000000001 01 80 10 80       lo\n".into())
        }
        "mounts" if !context.is_container() => |_, waiting, _| {
            read_small(CWD, &format!("/proc/{}/mounts", waiting.thread)).map_err(errno)
        },
        _ => match name.strip_suffix("/stat")? {
            // Process 1 is init, which is not the guest's to see.
            id if id == "self" || id.parse::<u32>().is_ok_and(|id| id > 1) => process,
            _ => return None,
        },
    })
}

fn memory(context: &Context, waiting: &Notification) -> String {
    let status = guest::read_status(waiting).unwrap_or_default();
    let used = number_after(&String::from_utf8_lossy(&status), "RssAnon:").unwrap_or(0);
    let total = context.policy.memory >> 10;
    let free = total.saturating_sub(used);
    let known = [("MemTotal:", total), ("MemFree:", free), ("MemAvailable:", free)];
    let empty =
        ["Buffers:", "Cached:", "Active:", "Inactive:", "SwapTotal:", "SwapFree:", "Shmem:"];
    let lines = known.into_iter().chain(empty.map(|key| (key, 0)));
    lines.map(|(key, size)| format!("{key:<16}{size:>8} kB\n")).collect()
}

fn processors() -> String {
    let host = read_small(CWD, "/proc/cpuinfo").unwrap_or_default();
    let is_public = |line: &&str| {
        line.split_once(':').is_some_and(|(key, _)| PROCESSOR_KEYS.contains(&key.trim()))
    };
    let first = host.lines().take_while(|line| !line.is_empty()).filter(is_public);
    let details = first.collect::<Vec<_>>().join("\n");
    (0..processor_count()).map(|number| format!("processor\t: {number}\n{details}\n\n")).collect()
}

fn statistics() -> String {
    let (count, idle) = (processor_count(), ticks(context::uptime()));
    let line = |name: &str, idle: u64| format!("cpu{name} 0 0 0 {idle} 0 0 0 0 0 0\n");
    let each: String = (0..count).map(|number| line(&number.to_string(), idle)).collect();
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    let booted = now.saturating_sub(context::uptime()).as_secs();
    let rest = "processes 1\nprocs_running 1\nprocs_blocked 0";
    format!("{}{each}intr 0\nctxt 0\nbtime {booted}\n{rest}\n", line(" ", idle * count))
}

/// A process's `stat`. A spare cell's process was forked before its job, and is said to start with it.
fn process(context: &Context, waiting: &Notification, path: &Path) -> Result<String, Errno> {
    /// Counted from the field after the name.
    const START_TIME: usize = 19;
    let file = if context.is_container() {
        proc::open(waiting, path, OFlags::RDONLY)?
    } else if path == Path::new("/proc/self/stat") {
        let status = String::from_utf8_lossy(&guest::read_status(waiting)?).into_owned();
        let ids = status.lines().find_map(|line| line.strip_prefix("NStgid:"));
        let own = ids.and_then(|ids| ids.split_whitespace().last()).ok_or(Errno::SRCH)?;
        context.root.open(format!("/proc/{own}/stat").as_ref(), OFlags::RDONLY, Mode::empty())?
    } else {
        context.root.open(path, OFlags::RDONLY, Mode::empty())?
    };
    let mut text = Vec::new();
    std::fs::File::from(file).read_to_end(&mut text).map_err(errno)?;
    let text = String::from_utf8_lossy(&text);
    let (name, fields) = text.rsplit_once(") ").ok_or(Errno::SRCH)?;
    let mut fields: Vec<_> = fields.split(' ').collect();
    let forked = fields.get(START_TIME).and_then(|field| field.parse().ok()).ok_or(Errno::SRCH)?;
    let started = ticks(context.started).max(forked).to_string();
    fields[START_TIME] = &started;
    Ok(format!("{name}) {}", fields.join(" ")))
}

fn processor_count() -> u64 {
    rustix::thread::sched_getaffinity(None).map_or(1, |set| set.count().into())
}

fn release() -> String {
    format!("{}\n", rustix::system::uname().release().to_string_lossy())
}

fn ticks(time: Duration) -> u64 {
    time.as_millis() as u64 * clock_ticks_per_second() / 1000
}
