//! What graders, servers and plugin hosts use: judges, host events, the timeline and the author's view.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use skep::gate::{self, Effect, Event, Gate, Judge, Objection, Source, SubmitError, Value};
use skep::{Finished, Io, Job, Skep, Status, Target};

use crate::support::{Place, binary, jdk};
use crate::{guests, server};

/// Objects to an event once a file has been read, and remembers only what happened.
struct AfterRead {
    event: &'static str,
    effect: Effect,
    happened: Arc<Mutex<Vec<String>>>,
    pending: Vec<String>,
}

impl Judge for AfterRead {
    fn judge(&mut self, _: Duration, events: &[Event]) -> Vec<Objection> {
        self.pending = events.iter().map(|event| event.name.to_string()).collect();
        let objects =
            events[0].name == self.event && self.happened.lock().unwrap().contains(&"read".into());
        Vec::from_iter(objects.then(|| Objection {
            rule: "after-read".into(),
            effect: self.effect,
            detail: String::new(),
        }))
    }

    fn settle(&mut self, happened: bool) {
        self.happened.lock().unwrap().extend(self.pending.drain(..).filter(|_| happened));
    }
}

fn job(place: &Place, acts: &str) -> Job {
    let mut job = Job {
        class_path: vec![guests().into()],
        args: acts.split_whitespace().map(Into::into).collect(),
        ..Job::new(Target::Class("Act".into()))
    };
    (job.options.cold, job.options.java.home, job.options.launch_directory) =
        (true, Some(jdk(17)), Some(place.path().into()));
    job
}

fn run(job: &Job, gate: &Arc<Gate>) -> (Finished, String) {
    let (mut output, mut errors) = (Vec::new(), Vec::new());
    let finished =
        Skep::with_binary(binary()).run_through(job, Io::new(&mut output, &mut errors), gate);
    (finished, String::from_utf8(output).unwrap())
}

fn judged(job: &Job, event: &'static str, effect: Effect) -> (Arc<Gate>, Arc<Mutex<Vec<String>>>) {
    let happened = Arc::<Mutex<_>>::default();
    let judge = AfterRead { event, effect, happened: happened.clone(), pending: Vec::new() };
    (
        Gate::new(
            &job.options.policy,
            gate::Options { judges: vec![Box::new(judge)], timeline: 100, ..Default::default() },
        ),
        happened,
    )
}

#[test]
fn a_judge_refuses_before_any_effect_or_reports_or_ends_the_job() {
    for (effect, status, content) in [
        (Effect::Report, Status::Ok, "w"),
        (Effect::Deny, Status::Ok, "old"),
        (Effect::End, Status::RuleViolation, "old"),
    ] {
        let place = Place::new();
        place.write("d/secret", "s").write("d/target", "old");
        let mut job = job(&place, "read d/secret write d/target");
        job.options.policy.grants.write.push("d".into());
        let (gate, happened) = judged(&job, "write", effect);
        let (Finished { report, timeline, .. }, _) = run(&job, &gate);

        let is_refused = effect != Effect::Report;
        assert_eq!(
            (report.status, &*place.read("d/target"), report.violations.len()),
            (status, content, 1)
        );
        assert_eq!(happened.lock().unwrap().contains(&"write".into()), !is_refused);
        assert_eq!(
            Vec::from_iter(report.denials.iter().map(|denial| denial.rule.clone())),
            Vec::from_iter(is_refused.then(|| Some("after-read".into())))
        );
        assert_eq!(
            Vec::from_iter(timeline.iter().map(|moment| moment.refused_by.is_some())),
            [false, is_refused, false]
        );
    }
}

#[test]
fn a_refused_send_does_not_leave_and_an_earlier_one_does() {
    let (address, received) = server("127.0.0.1:0");
    for (effect, arrived) in [(Effect::Report, 12), (Effect::Deny, 5)] {
        let place = Place::new();
        place.write("secret", "s");
        let mut job = job(&place, &format!("dial {address} 0 send 5 read secret send 7"));
        job.options.policy.grants.read.push("secret".into());
        job.options.policy.grants.net.push("localhost".parse().unwrap());
        run(&job, &judged(&job, "send", effect).0);
        assert_eq!(received.recv(), Ok(arrived));
    }
}

#[test]
fn judges_are_refused_where_a_read_could_pass_them() {
    let place = Place::new();
    place.write("d/secret", "s").folder("d/bin");
    for (programs, status) in
        [("d/bin", Status::Ok), ("d", Status::Error), ("/skep/work", Status::Error)]
    {
        let mut job = job(&place, "");
        job.options.policy.grants.read.push("d".into());
        job.options.policy.grants.exec.push(programs.into());
        assert_eq!(
            run(&job, &judged(&job, "send", Effect::Deny).0).0.report.status,
            status,
            "{programs}"
        );
    }
}

#[test]
fn a_hosts_events_are_judged_with_the_kernels() {
    let job = job(&Place::new(), "");
    let (gate, _) = judged(&job, "sms", Effect::Deny);
    let submit =
        |name| gate.submit(&[Event::new(Source::Host, name, [Value::text(b"555"), Value::Int(1)])]);
    assert_eq!(
        [submit("sms"), submit("read"), submit("sms")],
        [Ok(()), Ok(()), Err(SubmitError::Rule("after-read".into()))]
    );
    assert_eq!(run(&job, &gate).0.report.denials[0].target, "555, 1");
    assert_eq!(submit("read"), Err(SubmitError::Closed));
}

#[test]
fn the_authors_view_does_not_depend_on_what_exists() {
    let explain =
        |job: &Job| run(job, &Gate::new(&job.options.policy, Default::default())).0.report.denials;
    // Outside /tmp, for in a cell's own /tmp a missing file is no refusal.
    let folder = tempfile::tempdir_in("/var/tmp").unwrap();
    let (place, at) = (Place::new(), folder.path().display());
    let job =
        job(&place, &format!("read {at}/a write {at}/b mkdirs {at}/c/d exec {at}/e read here"));
    let without = explain(&job);
    place.write("here", "");
    ["a", "b", "e"].iter().for_each(|name| std::fs::write(folder.path().join(name), "").unwrap());
    std::fs::create_dir(folder.path().join("c")).unwrap();
    assert_eq!(explain(&job), without);
    assert_eq!(
        Vec::from_iter(without.iter().map(|denial| &*denial.action)),
        ["read", "write", "write", "exec"],
        "{without:#?}"
    );
}

#[test]
fn the_authors_view_holds_none_of_the_jvms_probes() {
    let place = Place::new();
    place.main(
        r#"System.out.println(java.time.ZonedDateTime.now() + " " + UUID.randomUUID() + InetAddress.getLocalHost());
        Files.createTempFile("a", ".txt");
        java.util.logging.Logger.getGlobal().info("" + NetworkInterface.networkInterfaces().count() + javax.net.ssl.SSLContext.getDefault());
        java.net.http.HttpClient.newHttpClient();
        java.lang.management.ManagementFactory.getOperatingSystemMXBean().getSystemLoadAverage();
        Files.writeString(Path.of("/tmp/fonts.conf"), "<fontconfig><dir>/usr/share/fonts</dir><cachedir prefix='xdg'>fontconfig</cachedir></fontconfig>");
        new java.awt.image.BufferedImage(9, 9, 1).createGraphics().drawString("a", 0, 9);"#,
    );
    for (version, has_font_cache) in [(17, true), (21, true), (25, true), (17, false), (21, false)]
    {
        let mut job = Job { target: Target::Path("Main.java".into()), ..job(&place, "") };
        job.options.java.home = Some(jdk(version));
        if !has_font_cache {
            job.options
                .policy
                .grants
                .env
                .push(("FONTCONFIG_FILE".into(), Some("/tmp/fonts.conf".into())));
        }
        let report = run(&job, &Gate::new(&job.options.policy, Default::default())).0.report;
        let targets: Vec<_> = report
            .denials
            .iter()
            .map(|denial| format!("{} {}", denial.action, denial.target))
            .collect();
        assert_eq!((report.status, targets), (Status::Ok, vec![]), "JDK {version}");
    }
}
