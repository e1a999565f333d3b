//! Frames between a supervisor and Java code in its cell.

use std::io::{sink, stderr};

use skep::{Job, Role, Skep, Source, Status, Target};
use skep_run::Session;
use skep_run::channel::{Channel, Error};

use crate::support::{self, JDKS, WARM, Way};

/// The class is not on javac's class path, since only skep's own Java is meant to use it.
const ECHO: &str = r#"public class Main { public static void main(String[] args) throws Exception {
    Class<?> type = Class.forName("skep.guest.Channel");
    Object channel = type.getField("ROLE").get(null);
    for (Object frame; (frame = type.getMethod("receive").invoke(channel)) != null; ) {
        type.getMethod("send", byte[].class).invoke(channel, frame);
    }
    System.exit(7);
} }"#;

fn start(way: Way, text: &str) -> (Session, Channel) {
    let skep = Skep::with_binary(support::binary());
    let mut job = Job::new(Target::Sources(vec![Source::new("Main.java", text)]));
    (job.options.cold, job.options.java.home) = (!way.warm, Some(support::jdk(way.jdk)));
    if way.warm {
        skep.warm(&job.options).unwrap();
    }
    skep.start(job, Role::Run, 1 << 20, sink(), stderr()).unwrap()
}

#[test]
fn frames_go_both_ways_until_the_channel_is_closed() {
    for way in JDKS {
        let (session, mut channel) = start(way, ECHO);
        for frame in [&b""[..], b"ping", &vec![9; 1 << 20]] {
            channel.sender.send(frame, None).unwrap();
            assert!(channel.receiver.receive(None).unwrap() == frame);
        }
        drop(channel);
        let report = session.wait().report;
        assert_eq!((report.exit_code, report.warm), (Some(7), way.warm));
    }
}

#[test]
fn a_job_that_is_killed_or_never_starts_closes_its_channel() {
    for (text, status) in [(ECHO, Status::Signal), ("class {", Status::CompileError)] {
        let (session, mut channel) = start(WARM, text);
        channel.sender.send(b"ping", None).unwrap();
        if channel.receiver.receive(None).is_ok() {
            session.control().kill();
        }
        assert_eq!(channel.receiver.receive(None), Err(Error::Closed));
        assert_eq!(session.wait().report.status, status);
    }
}
