//! What befalls skep's own processes is never laid to the guest, and hangs no caller.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};
use std::time::Duration;

use serde_json::Value;

use crate::support::*;
use crate::templates::{Own, are_gone, children};

/// A script that is running in a warm cell. Its input ends when its report is asked for.
struct Running<'o> {
    own: &'o Own,
    skep: Child,
    keeper: u32,
}

impl Own {
    fn start(&self, options: &[&str], script: &str) -> Running<'_> {
        let keeper = self.warm_programs();
        let mut command = self.skep(&["exec", "--report=report.json", "--exec=/usr/bin"]);
        command.args(options).args(["sh", "-c", &format!("echo up; {script}")]);
        let mut skep = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        BufReader::new(skep.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
        Running { own: self, skep, keeper }
    }

    fn signal(&self, signal: &str, pids: &[u32]) {
        for pid in pids {
            self.0.tool("kill", &[signal, &pid.to_string()]);
        }
    }
}

impl Running<'_> {
    fn guest(&self) -> u32 {
        children(self.keeper, "sh")[0]
    }

    fn report(mut self) -> Value {
        self.skep.wait().unwrap();
        serde_json::from_str(&self.own.0.read("report.json")).unwrap()
    }

    fn ends(self, status: &str, message: &str) {
        let report = self.report();
        let said = report["message"].as_str().unwrap_or_default();
        assert!(report["status"] == status && said.contains(message), "{report}");
    }
}

#[test]
fn a_time_limit_that_a_pause_overlapped_is_an_error() {
    let own = Own::empty();
    own.start(&["--time=1s"], "sleep 600").ends("time-limit", "time limit");
    for is_whole in [false, true] {
        let job = own.start(&["--time=4s"], "read line; sleep 0.1");
        let mut paused = vec![job.skep.id(), job.keeper, job.guest()];
        paused.truncate(if is_whole { 3 } else { 1 });
        own.signal("-STOP", &paused);
        std::thread::sleep(Duration::from_millis(4200));
        // The guest goes first, since a keeper that continues removes it at once.
        paused.reverse();
        own.signal("-CONT", &paused);
        job.ends("error", "paused");
    }
}

#[test]
fn a_pause_within_the_time_limit_changes_nothing() {
    let own = Own::empty();
    let job = own.start(&["--time=60s"], "read line; sleep 0.1");
    std::thread::sleep(Duration::from_millis(300));
    own.signal("-STOP", &[job.skep.id()]);
    std::thread::sleep(Duration::from_millis(800));
    own.signal("-CONT", &[job.skep.id()]);
    let report = job.report();
    assert!(report["status"] == "ok" && report["paused_ms"].as_f64() > Some(150.0), "{report}");
}

#[test]
fn a_guest_that_stops_itself_or_loads_the_machine_buys_nothing() {
    let own = Own::empty();
    for script in
        ["while :; do kill -STOP $$; done", "for i in $(seq 30); do yes >/dev/null & done; wait"]
    {
        own.start(&["--time=2s"], script).ends("time-limit", "time limit");
    }
    let job = own.start(&["--time=60s"], "read line; sleep 0.1");
    own.signal("-STOP", &[job.guest()]);
    job.ends("ok", "");
}

#[test]
fn the_death_of_skeps_own_processes_is_an_error() {
    let own = Own::empty();
    let job = own.start(&[], "sleep 600");
    own.signal("-KILL", &[job.keeper]);
    job.ends("error", "keeper");

    let job = own.start(&[], "sleep 600");
    let namespace = |pid: &u32| std::fs::read_link(format!("/proc/{pid}/ns/pid")).ok();
    let mut inits = children(job.keeper, "skep-init");
    inits.retain(|init| namespace(init) == namespace(&job.guest()));
    own.signal("-KILL", &inits);
    job.ends("error", "init was killed");

    let job = own.start(&[], "sleep 600");
    let guest = job.guest();
    own.signal("-TERM", &[job.keeper]);
    own.signal("-KILL", &[guest]);
    job.ends("error", "told to terminate");

    own.start(&[], "sleep 1; kill -KILL $$").ends("signal", "signal 9");
}

#[test]
fn a_stopped_keeper_or_template_hangs_nobody() {
    let own = Own::empty();
    let job = own.start(&["--cpu=1s"], "while :; do :; done");
    let keeper = job.keeper;
    own.signal("-STOP", &[keeper]);
    job.ends("cpu-limit", "CPU limit");
    // A new thread limit calls for a new cell.
    for (threads, name) in [("11", "skep-template"), ("12", "skep-maker")] {
        own.signal("-STOP", &[children(keeper, name), vec![keeper]].concat());
        eventually("it is listed as stopped", || own.templates()[0]["state"] == "stopped");
        assert!(own.skep(&["exec", "--threads", threads, "true"]).status().unwrap().success());
    }
    own.signal("-STOP", &[keeper]);
    assert!(own.skep(&["stop"]).status().unwrap().success());
    eventually("the keeper is gone", || are_gone(&[keeper]));
}

#[test]
fn a_keeper_that_a_debugger_holds_is_given_up() {
    let own = Own::empty();
    // It looks again until it finds no new thread, since the keeper may be starting one.
    own.0.write(
        "hold.c",
        "#include <dirent.h>\n#include <stdio.h>\n#include <stdlib.h>\n#include <sys/ptrace.h>\n#include <sys/wait.h>
        int main(int count, char **args) {
            for (int seized = 1; seized; ) {
                DIR *threads = opendir(args[1]);
                seized = 0;
                for (struct dirent *thread; (thread = readdir(threads)); ) {
                    int id = atoi(thread->d_name);
                    if (!id || ptrace(PTRACE_SEIZE, id, 0, 0)) continue;
                    ptrace(PTRACE_INTERRUPT, id, 0, 0);
                    waitpid(id, 0, __WALL);
                    seized++;
                }
                closedir(threads);
            }
            puts(\"held\");
            fflush(stdout);
            while (waitpid(-1, 0, __WALL) > 0) {}
        }",
    );
    own.0.tool("cc", &["-o", "hold", "hold.c"]);
    let keeper = own.warm_programs();
    let mut debugger = std::process::Command::new(own.0.at("hold"));
    debugger.arg(format!("/proc/{keeper}/task"));
    let mut debugger = debugger.stdout(Stdio::piped()).spawn().unwrap();
    BufReader::new(debugger.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();

    assert!(own.skep(&["exec", "--report=report.json", "true"]).status().unwrap().success());
    assert!(own.0.read("report.json").contains("keeper did not answer"));
    assert!(own.skep(&["stop"]).status().unwrap().success());
    eventually("the keeper is gone", || are_gone(&[keeper]));
    debugger.wait().unwrap();
}
