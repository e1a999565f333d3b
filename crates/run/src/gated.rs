//! Puts a job's gate in front of its cell, and its findings into the report.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use skep_broker::GatePolicy;
use skep_gate::{Effect, Findings, Gate, JobContext, Objection};
use skep_jail::view::{Node, View, WORK};
use skep_jail::{GateMode, Isolation, Plan};
use skep_keeper::Cell;

use crate::{Control, Error, Job, Options, Report, Status, Target};

/// What HotSpot and the JDK look for by themselves, whatever the program.
pub const JAVA_PROBES: [&str; 7] = [
    "/skep/none",
    "/etc/os-release",
    "/etc/lsb-release",
    "/etc/fedora-release",
    "/etc/redhat-release",
    "/etc/SuSE-release",
    "/etc/turbolinux-release",
];

/// How much of the gate a policy needs.
pub fn mode(options: &Options, plan: &Plan) -> Result<GateMode, Error> {
    let policy = &options.policy;
    if policy.limits.bandwidth == Some(0) {
        return Err(Error::Usage(
            "a bandwidth of 0 would carry nothing; leave out --net instead".into(),
        ));
    }
    // Beneath a folder there may be a FIFO or a setuid file, which no wall tells from other files.
    let brokers =
        plan.grants.iter().any(|grant| grant.identity.is_some_and(|found| found.is_directory));
    let relays = !policy.grants.net.is_empty() || !policy.grants.listen.is_empty();
    let notifies = brokers || relays || !options.without_gate;
    Ok(GateMode { notifies, brokers, relays, ..GateMode::default() })
}

/// Adds what this job's gate needs beyond its policy.
pub fn fit(plan: &mut Plan, gate: &Gate) {
    let mode = &mut plan.gate;
    mode.learns = gate.learns();
    mode.brokers |= gate.is_watched();
    mode.relays |= gate.learns();
    mode.notifies |= mode.brokers || mode.relays;
}

/// Refuses a job that would hand the guest a secret, or a way out for one, past its rules.
pub fn check_secrets(job: &Job) -> Result<(), Error> {
    let (options, policy) = (&job.options, &job.options.policy);
    let target = match &job.target {
        Target::Path(path) | Target::Program(path) => Some(path),
        _ => None,
    };
    let given = job.copy_in.iter().chain(&job.class_path).chain(&options.java.libs).chain(target);
    let checked = policy.rules.check_secrets(&policy.grants, given, |path| options.absolute(path));
    checked.map_err(Error::Usage)
}

pub fn post(
    cell: &mut Cell,
    gate: &Arc<Gate>,
    options: &Options,
    control: &Control,
    probes: Vec<PathBuf>,
) -> Result<(), Error> {
    let (policy, control) = (&options.policy, control.clone());
    if policy.rules.rules.len() != gate.rules().len() {
        return Err(Error::Usage(
            "the policy has rules, which this job's gate does not judge".into(),
        ));
    }
    if gate.is_judged() {
        require_watchable(&cell.view, options)?;
    }
    let launch_directory =
        options.launch_directory.as_ref().map_or(WORK.into(), |start| options.absolute(start));
    let has_broker_threads = gate.is_watched()
        || gate.learns()
        || cell.view.granted_folders().next().is_some()
        || !policy.grants.net.is_empty()
        || !policy.grants.listen.is_empty()
        || options.isolation == Isolation::Landlock;
    gate.begin(JobContext {
        launch_directory,
        probes,
        has_broker_threads,
        end: Box::new(move || control.kill()),
    });
    Ok(cell.post(GatePolicy {
        decide: gate.clone(),
        deny_read: canonical(options, &policy.deny.read),
        deny_write: canonical(options, &policy.deny.write),
        bandwidth: policy.limits.bandwidth,
        memory: policy.limits.memory(),
    })?)
}

/// To start a program is also to read it, so beneath a folder of programs the guest's own walls let
/// it read without the broker, and a second thread can then keep that from the gate.
fn require_watchable(view: &View, options: &Options) -> Result<(), Error> {
    let grants = &options.policy.grants;
    let runs_programs = |folder: &Path| match view.nodes.get(folder) {
        Some(Node::Host { rights, identity, .. }) => rights.exec && identity.is_directory,
        Some(Node::Private { rights, .. }) => rights.exec,
        _ => false,
    };
    let data = [&grants.read, &grants.write].map(|paths| canonical(options, paths)).concat();
    match data
        .iter()
        .find_map(|path| Some((path, path.ancestors().find(|above| runs_programs(above))?)))
    {
        Some((path, folder)) => Err(Error::Usage(format!(
            "rules cannot see every read of {path:?}, since programs may be started from {folder:?}\n\
             grant exec on single files, or on a folder that holds no data"
        ))),
        None => Ok(()),
    }
}

/// Closes the gate, and moves what the report tells out of its findings.
pub fn conclude(gate: &Gate, report: &mut Report, notes: &mut Vec<String>) -> Findings {
    let code =
        report.exit_code.map(i64::from).or(report.signal.map(|signal| 128 + i64::from(signal)));
    let mut findings = gate.finish(code.unwrap_or_default());
    report.denials = std::mem::take(&mut findings.denials);
    report.violations = std::mem::take(&mut findings.objections);
    report.rules = gate.rules().into();
    report.network = std::mem::take(&mut findings.traffic);
    report.denials_omitted = findings.denials_omitted;
    if findings.denials_omitted > 0 {
        notes.push(format!("{} more refusals are not listed", findings.denials_omitted));
    }
    let fails = |found: &&Objection| matches!(found.effect, Effect::Fail | Effect::End);
    let broken = report.violations.iter().find(fails).map(|found| found.rule.clone());
    if let Some(error) = &findings.trace_error {
        report.fail(Status::Error, format!("cannot write the trace: {error}"));
    } else if let Some(rule) = &findings.ended_by {
        report.fail(Status::RuleViolation, format!("the guest was ended by the rule {rule:?}"));
    } else if let (Some(broken), Status::Ok | Status::Exit | Status::Signal) =
        (broken, report.status)
    {
        report.fail(Status::RuleViolation, format!("the guest broke the rule {broken:?}"));
    }
    findings
}

/// The paths as a cell names them: with no link in the part that exists.
pub fn canonical(options: &Options, paths: &[PathBuf]) -> Vec<PathBuf> {
    let resolve = |path: &Path| {
        let real =
            |above: &Path| Some(above.canonicalize().ok()?.join(path.strip_prefix(above).ok()?));
        path.ancestors().find_map(real).unwrap_or_else(|| path.into()).components().collect()
    };
    paths.iter().map(|path| resolve(&options.absolute(path))).collect()
}
