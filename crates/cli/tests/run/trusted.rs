//! skep's own processes give up what they do not need. The unit tests of `seccomp::trusted` show
//! what each filter stops.

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader};
use std::process::Stdio;

use crate::support::*;

/// The value of a line in the `status` of a process or thread.
fn field(task: &str, key: &str) -> String {
    let status = fs::read_to_string(format!("/proc/{task}/status")).unwrap_or_default();
    status.lines().find_map(|line| line.strip_prefix(key)).unwrap_or_default().trim().into()
}

/// When a process or thread started, in ticks.
fn start_time(task: &str) -> Option<u64> {
    let stat = fs::read_to_string(format!("/proc/{task}/stat")).ok()?;
    stat.rsplit_once(") ")?.1.split(' ').nth(19)?.parse().ok()
}

fn entries(folder: &str) -> impl Iterator<Item = String> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| entry.file_name().to_string_lossy().into_owned())
}

#[test]
fn each_trusted_process_has_a_filter_and_init_has_no_capability() {
    let place = Place::new();
    for way in [USERS[0], USERS[2]] {
        let mut command = place.command(way, "exec", &["--read", "."]);
        let mark = format!("echo; read x # {}", place.at(""));
        command.args(["sh", "-c", &mark]).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut skep = command.spawn().unwrap();
        BufReader::new(skep.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();

        let is_guest = |pid: &String| {
            let words = fs::read_to_string(format!("/proc/{pid}/cmdline")).unwrap_or_default();
            words.starts_with("sh\0") && words.contains(&mark)
        };
        let guest = entries("/proc").find(is_guest).unwrap();
        let keeper = field(&guest, "PPid:");
        let namespace = |pid: &str| fs::read_link(format!("/proc/{pid}/ns/pid")).ok();
        let helpers = entries("/proc").filter(|pid| field(pid, "PPid:") == keeper);
        let helpers = helpers.filter(|pid| {
            field(pid, "Name:") != "skep-init" || namespace(pid) == namespace(&guest)
        });
        let threads = entries(&format!("/proc/{}/task", skep.id()));
        let mut found: Vec<String> = helpers.chain([keeper.clone()]).chain(threads).collect();
        // A new fork of the maker or the template has its name at first, so the oldest counts.
        found.sort_by_cached_key(|task| start_time(task));
        let mut tasks = BTreeMap::<String, String>::new();
        for task in found {
            tasks.entry(field(&task, "Name:")).or_insert(task);
        }

        let filters = |task: &str| field(task, "Seccomp_filters:").parse::<u32>().unwrap();
        // The supervisor's own thread has none. Init also has the maker's.
        let own = filters(&skep.id().to_string());
        for (name, added) in
            [("keeper", 1), ("maker", 1), ("template", 1), ("init", 2), ("broker", 1), ("relay", 1)]
        {
            assert_eq!(filters(&tasks[&format!("skep-{name}")]), own + added, "{name} {way:?}");
        }
        let capabilities =
            |name: &str| u64::from_str_radix(&field(&tasks[name], "CapPrm:"), 16).unwrap();
        assert_eq!((capabilities("skep-init"), capabilities("skep-broker")), (0, 0));
        assert_ne!(capabilities("skep-maker"), 0);
        drop(skep.stdin.take());
        skep.wait().unwrap();
    }
}

#[test]
fn threads_that_start_at_once_do_not_pass_the_limit() {
    let place = Place::new();
    place.write("swarm.c", include_str!("guests/swarm.c"));
    place.tool("cc", &["-Wall", "-Werror", "-pthread", "swarm.c", "-o", "swarm"]);
    assert_eq!(place.tool("./swarm", &[]), "321\n");
    for way in [COLD, CONTAINED[1]] {
        let started: u32 =
            place.exec(way, &["--threads", "24"], &["./swarm"]).ok().trim().parse().unwrap();
        assert!((17..=24).contains(&started), "{way:?} {started}");
    }
}

#[test]
fn doctor_names_an_outer_seccomp_listener() {
    let place = Place::new();
    place.write("listen.c", include_str!("guests/listen.c"));
    place.tool("cc", &["-Wall", "-Werror", "listen.c", "-o", "listen"]);
    let said = place.tool(
        "sh",
        &[
            "-c",
            "./listen \"$0\" doctor; ./listen \"$0\" exec --cold true 2>&1; :",
            binary().to_str().unwrap(),
        ],
    );
    assert!(
        said.matches("networkingMode=nat").count() == 2 && !said.contains("namespaces"),
        "{said}"
    );
}
