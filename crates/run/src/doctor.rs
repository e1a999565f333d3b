//! Tries each mechanism for real, and names the remedy for what is missing.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::Path;
use std::time::Duration;

use skep_jail::{Need, Step};
use skep_policy::Limits;

use crate::{Io, Isolation, Jdk, Job, Options, Report, Runner, Source, Status, Target};

/// The first argument of the `skep` binary that makes it a guest that tries a wall or a limit.
pub(crate) const PROBE: &str = "__probe";

pub struct Finding {
    pub subject: &'static str,
    pub verdict: Verdict,
    /// What was found, and on a further line what to do about it.
    pub detail: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Verdict {
    Ok,
    /// skep works, in a slower or less exact way.
    Limited,
    Missing,
}

/// Each line needs files of the JDK's that some systems keep outside it.
const JAVA_PROBE: &str = r#"class A {
    public static void main(String[] a) throws Exception {
        java.util.UUID.randomUUID();
        java.time.ZonedDateTime.now().withZoneSameInstant(java.time.ZoneId.of("Europe/Paris"));
        javax.net.ssl.SSLContext.getDefault().createSSLEngine();
    }
}"#;

const NO_CGROUP: &str = "\nfor an exact limit, run skep in a systemd login session that has a D-Bus \
    (package dbus-user-session), or in a cgroup that this user may write";

/// Tells `found` of each thing as it is tried. Only `options`' JDK and isolation are used.
pub fn examine(skep: &Runner, options: &Options, mut found: impl FnMut(Finding)) {
    let mut tell = |subject, result: Result<(Verdict, String), String>| {
        let (verdict, detail) = result.unwrap_or_else(|why| (Verdict::Missing, why));
        found(Finding { subject, verdict, detail });
        verdict != Verdict::Missing
    };
    let ok = |detail: &str| (Verdict::Ok, detail.to_owned());
    let try_act = |act: &str, limits, expected| {
        attempt(skep, probe_job(skep, options, act, limits), expected)
    };
    let plain = Limits::default();
    let has_landlock = tell(
        "landlock",
        skep_jail::landlock::version()
            .map(|abi| ok(&format!("the kernel has ABI {abi}")))
            .map_err(|error| error.to_string()),
    );
    let listener =
        skep_jail::seccomp::try_listening().step_needing(Need::Listener, "apply seccomp");
    let has_cells = has_landlock
        // If this works, the line for seccomp comes later, from inside a cell.
        && listener.map_or_else(|why| tell("seccomp", Err(skep_jail::Error::from(why).to_string())), |()| true)
        && tell(
            if options.isolation == Isolation::Namespaces { "namespaces" } else { "gate" },
            try_act("host", plain, Status::Ok).map(|_| ok("a cell cannot see the host's files")),
        );
    if has_cells {
        tell(
            "landlock rules",
            try_act("list", plain, Status::Ok)
                .map(|_| ok("a cell cannot list what is not granted")),
        );
        tell(
            "seccomp",
            try_act("lock", plain, Status::Ok)
                .map(|_| ok("a cell cannot lock a file that others share")),
        );
        tell(
            "write grants",
            write_grant(skep, options)
                .map(|()| ok("a file that a cell makes belongs to its folder's owner")),
        );
        let when_full = match options.isolation {
            Isolation::Namespaces => Status::Ok,
            Isolation::Landlock => Status::OutputLimit,
        };
        let limits = [
            ("memory", "memory", Limits { memory: Some(32 << 20), ..plain }, Status::MemoryLimit),
            (
                "cpu",
                "spin",
                Limits { cpu: Some(Duration::from_millis(50)), ..plain },
                Status::CpuLimit,
            ),
            ("threads", "threads", Limits { threads: Some(4), ..plain }, Status::Ok),
            ("disk", "fill", Limits { disk: Some(1 << 20), ..plain }, when_full),
        ];
        for (subject, act, limits, expected) in limits {
            let method = |report: Report| {
                let method = report
                    .enforced
                    .iter()
                    .find_map(|wall| wall.strip_prefix(subject)?.strip_prefix(':'));
                match method.unwrap_or_default() {
                    "polling" if subject != "disk" => (
                        Verdict::Limited,
                        format!("limited by polling, since no cgroup is to be had{NO_CGROUP}"),
                    ),
                    method => ok(&format!("limited by {method}")),
                }
            };
            tell(subject, try_act(act, limits, expected).map(method));
        }
    }
    let jdk = Jdk::find(options.java.home.as_deref()).map_err(|error| error.to_string());
    if tell("jdk", jdk.map(|jdk| ok(&format!("{} at {}", jdk.version, jdk.home.display()))))
        && has_cells
    {
        let mut job = Job::new(Target::Sources(vec![Source::new("A.java", JAVA_PROBE)]));
        job.options.java.home.clone_from(&options.java.home);
        job.options.isolation = options.isolation;
        let cold = Job { options: Options { cold: true, ..job.options.clone() }, ..job.clone() };
        if tell(
            "cold start",
            attempt(skep, cold, Status::Ok).map(|_| {
                ok("a program compiles, and runs with the JDK's security, time zones and TLS")
            }),
        ) {
            let warm = skep
                .warm(&job.options)
                .map_err(|error| error.to_string())
                .and_then(|()| attempt(skep, job, Status::Ok));
            let slow = |why| (Verdict::Limited, format!("every job will start cold: {why}"));
            let verdict = match warm {
                Ok(report) if report.warm => {
                    ok("a program compiles and runs in forks of templates")
                }
                Ok(_) => slow("the template made no cell".into()),
                Err(why) => slow(why),
            };
            tell("warm start", Ok(verdict));
        }
    }
}

/// The guest. It exits with 0 if it was stopped as it should be, and is meant not to survive a limit.
pub(crate) fn probe() -> ! {
    let fails = |result: std::io::Result<()>, kind| result.is_err_and(|error| error.kind() == kind);
    let was_stopped = match std::env::args().nth(2).unwrap_or_default().as_str() {
        "host" => fails(fs::metadata("/etc/os-release").map(drop), ErrorKind::NotFound),
        "list" => fails(fs::read_dir("/").map(drop), ErrorKind::PermissionDenied),
        "lock" => std::env::args()
            .next()
            .and_then(|own| File::open(own).ok())
            .is_some_and(|file| file.lock().is_err()),
        "threads" => (0..8).any(|_| {
            std::thread::Builder::new()
                .spawn(|| {
                    loop {
                        std::thread::park()
                    }
                })
                .is_err()
        }),
        "fill" => (0..4).any(|name| {
            fails(fs::write(format!("/tmp/{name}"), vec![1; 1 << 19]), ErrorKind::StorageFull)
        }),
        "memory" => {
            let _held = std::hint::black_box(vec![1u8; 128 << 20]);
            std::thread::sleep(Duration::from_secs(2));
            false
        }
        "spin" => {
            let started = std::time::Instant::now();
            while started.elapsed() < Duration::from_secs(10) {}
            false
        }
        path => fs::write(path, "written").is_ok(),
    };
    std::process::exit(i32::from(!was_stopped))
}

fn probe_job(skep: &Runner, options: &Options, act: &str, limits: Limits) -> Job {
    let mut job = Job::new(Target::Program(skep.keepers.binary().into()));
    job.args = vec![PROBE.into(), act.into()];
    (job.options.cold, job.options.policy.limits) = (true, limits);
    job.options.isolation = options.isolation;
    job
}

fn attempt(skep: &Runner, job: Job, expected: Status) -> Result<Report, String> {
    let (mut output, mut errors) = (Vec::new(), Vec::new());
    let report = skep.run(&job, Io::new(&mut output, &mut errors)).report;
    match report.status == expected {
        true => Ok(report),
        false => {
            let why = report.message.unwrap_or("a test guest was not stopped".into());
            Err(format!("{why}\n{}", String::from_utf8_lossy(&errors)).trim_end().into())
        }
    }
}

fn write_grant(skep: &Runner, options: &Options) -> Result<(), String> {
    use std::os::unix::fs::MetadataExt;
    let folder =
        tempfile::tempdir().map_err(|error| format!("cannot make a temporary folder: {error}"))?;
    let file = folder.path().join("file");
    let mut job = probe_job(skep, options, &file.to_string_lossy(), Limits::default());
    job.options.policy.grants.write.push(folder.path().into());
    attempt(skep, job, Status::Ok)?;
    let owner = |path: &Path| path.metadata().map(|status| status.uid()).ok();
    (owner(&file) == owner(folder.path()))
        .then_some(())
        .ok_or("the file is missing, or has another owner".into())
}
