//! Templates: what forks share and do not, how templates come and go, and what a job leaves.

use std::collections::HashSet;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::Value;

use crate::support::*;

/// A launch directory with templates of its own.
pub struct Own(pub Place);

impl Own {
    pub fn empty() -> Self {
        Self(Place::new())
    }

    /// With a compiled `Main.class`.
    fn new(body: &str) -> Self {
        let place = Place::new();
        place.class(body);
        Self(place)
    }

    pub fn skep(&self, args: &[&str]) -> Command {
        let mut command = WARM.skep();
        command.env("SKEP_RUNTIME_DIR", self.0.at("run")).current_dir(self.0.path()).args(args);
        command
    }

    /// Runs the guest, and gives whether that was warm, and its output.
    fn run(&self, options: &[&str]) -> (bool, String) {
        let output = self
            .skep(&["run", "--report=report.json"])
            .args(options)
            .arg("Main.class")
            .output()
            .unwrap();
        assert!(output.status.success(), "{output:?}");
        (
            self.0.read("report.json").contains(r#""warm":true"#),
            String::from_utf8(output.stdout).unwrap(),
        )
    }

    pub fn templates(&self) -> Vec<Value> {
        let status = self.skep(&["status", "--json"]).output().unwrap().stdout;
        serde_json::from_slice::<Value>(&status).unwrap()["templates"].as_array().unwrap().clone()
    }

    fn keepers(&self) -> Vec<u32> {
        self.templates().iter().map(|it| it["keeper_pid"].as_u64().unwrap() as u32).collect()
    }

    /// Has the template for programs started, as the only one, and gives its keeper.
    pub fn warm_programs(&self) -> u32 {
        eventually("programs have a template", || {
            self.skep(&["exec", "true"]).status().unwrap();
            self.templates().first().is_some_and(|template| template["state"] == "ready")
        });
        self.keepers()[0]
    }
}

impl Drop for Own {
    fn drop(&mut self) {
        let _ = self.skep(&["stop"]).status();
    }
}

/// Each live process's pid, parent and name.
fn processes() -> Vec<(u32, u32, String)> {
    let table =
        Command::new("ps").args(["-eo", "pid=,ppid=,state=,comm="]).output().unwrap().stdout;
    let row = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [pid, parent, state, name, ..] if state != "Z" => {
            Some((pid.parse().ok()?, parent.parse().ok()?, name.into()))
        }
        _ => None,
    };
    String::from_utf8_lossy(&table).lines().filter_map(row).collect()
}

pub fn children(parent: u32, name: &str) -> Vec<u32> {
    processes()
        .into_iter()
        .filter(|process| process.1 == parent && process.2.contains(name))
        .map(|process| process.0)
        .collect()
}

pub fn are_gone(pids: &[u32]) -> bool {
    !processes().iter().any(|process| pids.contains(&process.0))
}

fn cgroups_of(keeper: u32) -> String {
    let found = Command::new("find")
        .args(["/sys/fs/cgroup", "-type", "d", "-name", &format!("skep-{keeper}-*")])
        .output();
    String::from_utf8(found.unwrap().stdout).unwrap()
}

#[test]
fn no_two_jobs_get_the_same_random_numbers() {
    let place = Place::new();
    place.write("Lib.java", "public class Lib { public static final long SEED = new java.util.SplittableRandom().nextLong(); }");
    place.tool(jdk(17).join("bin/javac"), &["Lib.java"]);
    place.tool(jdk(17).join("bin/jar"), &["cf", "lib.jar", "Lib.class"]);
    place.main(
        r#"var list = new ArrayList<>(java.util.stream.IntStream.range(0, 30).boxed().toList());
        Collections.shuffle(list);
        java.util.concurrent.Callable<Long> local = () -> java.util.concurrent.ThreadLocalRandom.current().nextLong();
        for (Object value : List.of(Lib.SEED, list, Math.random(), StrictMath.random(), new Random().nextLong(), local.call(),
                java.util.concurrent.ForkJoinPool.commonPool().submit(local).get(), new SplittableRandom().nextLong(),
                java.util.random.RandomGenerator.getDefault().nextLong(), UUID.randomUUID(), Files.createTempFile("", ""),
                java.security.SecureRandom.getInstance("DRBG").nextLong(), java.security.SecureRandom.getInstance("SHA1PRNG").nextLong())) {
            System.out.println(value);
        }"#,
    );
    for way in JDKS.into_iter().filter(|way| way.warm) {
        let outputs: Vec<_> = (0..4)
            .map(|_| place.run(way, &["--lib", "lib.jar"], &["Main.java"]).ok().to_owned())
            .collect();
        let distinct: HashSet<_> = outputs.iter().flat_map(|output| output.lines()).collect();
        assert_eq!(distinct.len(), 4 * 13, "{outputs:#?}");
    }
}

#[test]
fn nothing_that_one_job_does_reaches_the_next() {
    let place = Place::new();
    place.main(
        r#"for (String file : List.of("mark", "/tmp/mark", "/dev/shm/mark")) System.out.print(new File(file).createNewFile() + " ");
        System.out.print(System.setProperty("mark", "set") + " " + Locale.getDefault().equals(Locale.JAPAN) + " " + new Thread().getName());
        Locale.setDefault(Locale.JAPAN);
        try (var server = new ServerSocket(4000); var client = new Socket("localhost", 4000)) { server.accept().close(); }"#,
    );
    for way in USERS.into_iter().chain(USERS) {
        assert_eq!(place.run(way, &[], &["Main.java"]).ok(), "true true true null false Thread-0");
    }
    place
        .write("First.java", "class First { public static void main(String[] a) {} }")
        .run(WARM, &[], &["First.java"])
        .ok();
    place
        .write("Second.java", "class Second extends First {}")
        .run(WARM, &[], &["Second.java"])
        .is("compile-error", 126);
}

#[test]
fn the_first_run_starts_a_template_and_a_dead_one_is_replaced() {
    let own = Own::new(r#"System.out.print("ran");"#);
    assert_eq!(own.run(&["--cold"]), (false, "ran".into()));
    assert!(!Path::new(&own.0.at("run")).exists());
    assert!(own.0.read("report.json").contains("a cold start was asked for"));
    assert!(!own.run(&[]).0);
    assert!(own.0.read("report.json").contains("its template is warming up"));
    for victim in ["guest", "skep-template", "skep-keeper"] {
        eventually("a run is warm", || own.run(&[]).0 && own.keepers().len() == 1);
        let keeper = own.keepers()[0];
        eventually("there is a spare", || !children(keeper, "guest").is_empty());
        let victims = if victim == "skep-keeper" { vec![keeper] } else { children(keeper, victim) };
        for pid in &victims {
            // The keeper may have removed it since: the last job's guest, or a new fork.
            Command::new("kill").args(["-KILL", &pid.to_string()]).output().unwrap();
        }
        eventually("it is dead", || are_gone(&victims));
        assert_eq!(own.run(&[]).1, "ran");
    }
    eventually("a run is warm", || own.run(&[]).0 && own.keepers().len() == 1);

    let keeper = own.keepers()[0];
    assert_eq!(Path::new(&own.0.at("run")).metadata().unwrap().mode() & 0o777, 0o700);
    let family = [vec![keeper], children(keeper, "")].concat();
    assert!(own.skep(&["stop"]).status().unwrap().success());
    eventually("its processes are gone", || are_gone(&family));
    assert_eq!((cgroups_of(keeper).as_str(), own.templates().len()), ("", 0));
    let log = own.0.read("run/keepers.log");
    for event in
        ["started for run", "ready after", "its template or its maker has died", "asked to"]
    {
        assert!(log.contains(event), "{event:?} is not in {log}");
    }
}

#[test]
fn a_burst_of_memory_limits_starts_few_templates() {
    let own = Own::new("");
    let keeper = own.warm_programs();
    let start = |megabytes: u32| {
        let memory = format!("--memory={megabytes}M");
        own.skep(&["run", &memory, "Main.class"]).spawn().unwrap()
    };
    let mut jobs = Vec::from([48, 56, 64, 80, 96, 128, 176, 256, 344, 512].map(start));
    while !jobs.is_empty() {
        let is_counted = |it: &&Value| !it["name"].as_str().unwrap().contains("interim");
        let templates = own.templates();
        let warming = templates.iter().filter(is_counted).filter(|it| it["state"] == "warming");
        assert!(warming.count() <= 3, "{templates:#?}");
        jobs.retain_mut(|job| {
            job.try_wait().unwrap().inspect(|it| assert!(it.success())).is_none()
        });
        std::thread::sleep(std::time::Duration::from_millis(100));
    }
    assert!(own.keepers().len() > 1 && own.keepers().contains(&keeper));
}

#[test]
fn templates_keep_within_their_memory_budget() {
    let own = Own::new("");
    let keeper = own.warm_programs();
    let with_budget = |budget: &str, args: &[&str]| {
        own.skep(args).env("SKEP_TEMPLATE_MEMORY", budget).output().unwrap()
    };
    assert!(with_budget("100M", &["run", "--report=report.json", "Main.class"]).status.success());
    assert!(own.0.read("report.json").contains("does not fit"));
    assert_eq!(own.keepers(), [keeper]);
    let table = String::from_utf8(with_budget("100M", &["status"]).stdout).unwrap();
    for text in ["ready ", "programs", "of 100M", "keepers.log"] {
        assert!(table.contains(text), "{table}");
    }
    let refusal = String::from_utf8(with_budget("much", &["status"]).stderr).unwrap();
    assert!(refusal.contains("SKEP_TEMPLATE_MEMORY"), "{refusal}");
    assert!(with_budget("1G", &["run", "Main.class"]).status.success());
    eventually("a second template is listed", || own.keepers().len() > 1);
}

#[test]
fn a_changed_library_is_never_served_stale() {
    let own = Own::new(r#"System.out.print(Class.forName("Lib").getMethod("get").invoke(null));"#);
    for version in ["one", "two"] {
        own.0.write(
            "Lib.java",
            format!(
                "public class Lib {{ public static String get() {{ return \"{version}\"; }} }}"
            ),
        );
        own.0.tool(jdk(17).join("bin/javac"), &["-d", "lib", "Lib.java"]);
        own.0.tool(jdk(17).join("bin/jar"), &["cf", "lib.jar", "-C", "lib", "."]);
        eventually("a run is warm", || {
            let (is_warm, output) = own.run(&["--lib", "lib.jar"]);
            assert_eq!(output, version);
            is_warm
        });
    }
}

#[test]
fn a_spare_is_not_used_once_its_grant_has_been_replaced() {
    let place = Place::new();
    for text in ["one", "two", "three"] {
        place.write("next/file", text).tool("sh", &["-c", "rm -rf data; mv next data"]);
        let mut command = place.command(WARM, "exec", &[]);
        command.args(["--read", "data"]);
        assert_eq!(place.job(WARM, command, &["cat", "data/file"], b"").ok(), text);
    }
}

#[test]
fn a_caller_in_a_narrower_view_is_not_lent_the_templates() {
    let own = Own::new("");
    own.0.write("folder/secret", "secret");
    let attempt = |wrapper: &[&str]| {
        let inner = own.skep(&["exec", "--read", "folder", "cat", "folder/secret"]);
        let mut command = Command::new("env");
        command
            .envs(inner.get_envs().filter_map(|(name, value)| Some((name, value?))))
            .current_dir(own.0.path());
        String::from_utf8(
            command.args(wrapper).arg(binary()).args(inner.get_args()).output().unwrap().stdout,
        )
        .unwrap()
    };
    eventually("there is a template", || attempt(&[]) == "secret" && own.keepers().len() == 1);
    let namespaces = if is_root() { "-m" } else { "-Urm" };
    let covered = [
        "unshare",
        namespaces,
        "sh",
        "-c",
        r#"mount --bind /dev/null folder/secret && echo covered && exec "$@""#,
        "sh",
    ];
    assert_eq!(attempt(&covered), "covered\n");
}

#[test]
fn nothing_is_left_after_the_supervisor_is_killed() {
    let own = Own::new(
        r#"new ProcessBuilder("setsid", "sleep", "600").start(); System.out.println("up"); Thread.sleep(600_000);"#,
    );
    for cold in [true, false] {
        if !cold {
            assert!(own.skep(&["warm"]).status().unwrap().success());
        }
        let mut command = own.skep(&["run", "--exec", "setsid:sleep"]);
        let mut skep = command
            .args(cold.then_some("--cold"))
            .arg("Main.class")
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        BufReader::new(skep.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
        let keepers = if cold { children(skep.id(), "") } else { own.keepers() };
        let has_child = |keeper: &u32| {
            children(*keeper, "guest").into_iter().find(|guest| !children(*guest, "").is_empty())
        };
        let (keeper, guest) =
            keepers.iter().find_map(|keeper| Some((*keeper, has_child(keeper)?))).unwrap();
        let cell = [
            vec![guest],
            children(guest, ""),
            if cold { [keepers, children(keeper, "")].concat() } else { vec![] },
        ]
        .concat();
        let membership = std::fs::read_to_string(format!("/proc/{guest}/cgroup")).unwrap();
        let group =
            membership.split(['/', '\n']).find(|name| name.starts_with(&format!("skep-{keeper}-")));
        assert!(!has_cgroups() || group.is_some_and(|group| cgroups_of(keeper).contains(group)));

        skep.kill().and_then(|()| skep.wait()).unwrap();
        eventually("the cell's processes are gone", || are_gone(&cell));
        eventually("its cgroups are gone", || {
            group.is_none_or(|group| !cgroups_of(keeper).contains(&format!("{group}\n")))
        });
        assert!(!std::fs::read_to_string("/proc/self/mountinfo").unwrap().contains("/skep/"));
    }
}

#[test]
fn a_guest_that_ignores_a_signal_is_killed_at_the_second() {
    let place = Place::new();
    let mut command = place.command(COLD, "exec", &[]);
    let mut skep = command
        .args(["sh", "-c", "trap 'echo heard' TERM; echo up; while :; do :; done"])
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    for line in BufReader::new(skep.stdout.take().unwrap()).lines().take(2) {
        assert!(matches!(line.unwrap().as_str(), "up" | "heard"));
        place.tool("kill", &["-TERM", &skep.id().to_string()]);
    }
    assert_eq!(skep.wait().unwrap().code(), Some(137));
}

#[test]
fn the_doctor_finds_all_well_and_notices_what_is_not() {
    for unprivileged in [false, true] {
        let output = Way { unprivileged, ..WARM }.skep().arg("doctor").output().unwrap();
        assert!(
            output.status.success()
                && String::from_utf8_lossy(&output.stdout).contains("ok       warm start"),
            "{output:?}"
        );
    }
    let output = WARM
        .skep()
        .args(["doctor", "--java", "/nowhere"])
        .env("SKEP_TEST_WITHOUT", "landlock")
        .output()
        .unwrap();
    let text = String::from_utf8_lossy(&output.stdout);
    assert!(
        !output.status.success()
            && text.contains("MISSING  landlock rules")
            && text.contains("MISSING  jdk"),
        "{text}"
    );
}

#[test]
fn several_processes_fork_the_guests_of_one_template() {
    let own = Own::new(
        r#"System.out.print(ProcessHandle.current().pid() + " " + new Object().hashCode() + " " + Math.random());"#,
    );
    assert!(own.skep(&["warm"]).env("SKEP_TEST_FORKERS", "3").status().unwrap().success());
    let runs: Vec<_> = (0..6).map(|_| own.run(&[])).collect();
    let (same, random): (HashSet<_>, HashSet<_>) =
        runs.iter().map(|(_, printed)| printed.rsplit_once(' ').unwrap()).unzip();
    assert!(runs.iter().all(|(is_warm, _)| *is_warm), "{runs:?}");
    assert_eq!((same.len(), random.len()), (1, 6), "{runs:?}");

    let template = own.templates().swap_remove(0);
    let [keeper, first] =
        ["keeper_pid", "template_pid"].map(|it| template[it].as_u64().unwrap() as u32);
    // A new spare has the template's name too, until it is confined.
    let mut forkers = Vec::new();
    eventually("there are three forkers", || {
        forkers = children(keeper, "skep-template");
        forkers.len() == 3
    });
    let twins: Vec<_> = forkers.iter().filter(|&&pid| pid != first).collect();
    assert_eq!(twins.len(), 2, "{forkers:?}");
    own.0.tool("kill", &["-KILL", &twins[0].to_string()]);
    eventually("the keeper leaves", || {
        assert!(own.run(&[]).1.contains("0."));
        are_gone(&[&forkers[..], &[keeper]].concat())
    });
}
