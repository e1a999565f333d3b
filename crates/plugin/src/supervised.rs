//! A plugin's job and its gate, as a host in either language needs them.

use std::io::Write;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use skep_channel::End;
use skep_gate::{
    self as gate, Audience, Effect, Event, Gate, Judge, Objection, Source, SubmitError,
};
use skep_run::{Denial, Error, Io, Job, Report, Role, Runner, Session};

use crate::value::Value;

/// The name under which a host's veto is reported, as a rule's would be.
const VETO: &str = "the host's veto";

/// Says whether to refuse an event.
pub type Veto = Box<dyn FnMut(&Event) -> bool + Send>;

/// Who hears of what a plugin does.
pub struct Listeners {
    pub output: Box<dyn Write + Send>,
    pub errors: Box<dyn Write + Send>,
    /// Whether the two may keep what they are given, so that it needs a limit.
    pub collects_output: bool,
    pub trace: Option<Box<dyn Write + Send>>,
    pub veto: Option<Veto>,
}

pub struct Supervised {
    pub gate: Arc<Gate>,
    session: Option<Session>,
    report: Option<Report>,
    /// The events that the policy declares, each with its number of columns.
    declared: Vec<(String, usize)>,
    /// As they were when a call last failed.
    denials: Vec<Denial>,
}

struct VetoJudge(Veto);

impl Supervised {
    pub fn start(
        runner: &Runner,
        mut job: Job,
        channel: End,
        listeners: Listeners,
    ) -> Result<Self, Error> {
        let Listeners { output, errors, collects_output, trace, veto } = listeners;
        if collects_output {
            job.options.policy.limits.output.get_or_insert(Io::DEFAULT_LIMIT);
        }
        let judges = veto.into_iter().map(|veto| Box::new(VetoJudge(veto)) as _).collect();
        let options =
            gate::Options { audience: Audience::Owner, judges, trace, ..Default::default() };
        let gate = Gate::new(&job.options.policy, options);
        let events = job.options.policy.rules.predicates.iter();
        let declared = events.map(|event| (event.name.clone(), event.columns.len())).collect();
        let session =
            runner.start_through(job, Role::Plugin, channel, output, errors, gate.clone())?;
        Ok(Self { gate, session: Some(session), report: None, declared, denials: Vec::new() })
    }

    /// Puts an event of the host's before the gate. The error says why it must not happen.
    pub fn submit(&self, name: &str, arguments: &[Value]) -> Result<(), String> {
        if !self.gate.is_watched() {
            return Ok(());
        }
        // The policy may declare only the first arguments, such as a phone number without the text.
        let declared = self.declared.iter().find(|(declared, _)| declared == name);
        let arguments = arguments.iter().take(declared.map_or(usize::MAX, |(_, columns)| *columns));
        let event = Event::new(Source::Host, name, Vec::from_iter(arguments.map(argument)));
        self.gate.submit(&[event]).map_err(|refusal| match refusal {
            SubmitError::Rule(rule) => format!("{name} was refused by {rule}"),
            SubmitError::Closed => "the plugin has ended".into(),
        })
    }

    pub fn denials(&self) -> Vec<Denial> {
        self.report.as_ref().map_or_else(|| self.gate.denials().0, |report| report.denials.clone())
    }

    /// What a call that began at this time was refused.
    pub fn denials_since(&mut self, began: SystemTime) -> Vec<Denial> {
        let (all, latest) = self.gate.denials();
        let earlier = std::mem::replace(&mut self.denials, all);
        let is_news = |denial: &&Denial| latest >= Some(began) && !earlier.contains(denial);
        self.denials.iter().filter(is_news).cloned().collect()
    }

    /// Waits for the job to end, and kills it if that takes longer than `grace`.
    pub fn finish(&mut self, grace: Duration) -> &Report {
        let finished = self.session.take().map(|session| session.wait_at_most(grace).report);
        let lost = || Error::Failed("the plugin's supervisor panicked".into()).into();
        self.report.get_or_insert_with(|| finished.unwrap_or_else(lost))
    }
}

/// A host must not pass its events off as the kernel's, and a name is written to the trace as it is.
pub fn check_event_name(name: &str) -> Result<(), Error> {
    let is_identifier = name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let mut kernels = gate::SIGNATURE.split(')').filter_map(|event| event.trim().split('(').next());
    match is_identifier && !kernels.any(|taken| taken == name) {
        true => Ok(()),
        false => Err(Error::Usage(format!(
            "{name:?} cannot name an event of the host's\nuse letters, digits and _, and no name of the kernel's events"
        ))),
    }
}

fn argument(value: &Value) -> gate::Value<'_> {
    let word = |word: &'static str| gate::Value::text(word.as_bytes());
    match value {
        Value::Int(number) => gate::Value::Int(*number),
        Value::Float(number) => gate::Value::Float(*number),
        Value::Text(text) => gate::Value::text(text.as_bytes()),
        Value::Null => word("null"),
        Value::Bool(is_true) => word(if *is_true { "true" } else { "false" }),
        Value::Object(_) | Value::Service(_) => word("handle"),
        Value::List(items) => gate::Value::Int(items.len() as i64),
        Value::Map(entries) => gate::Value::Int(entries.len() as i64),
        Value::Array(array) => gate::Value::Int((array.bytes.len() / array.element.size()) as i64),
    }
}

impl Judge for VetoJudge {
    fn judge(&mut self, _: Duration, events: &[Event]) -> Vec<Objection> {
        // An exit is reported after it has happened, so it cannot be refused.
        let is_vetoed = events.iter().any(|event| event.name != "exit" && (self.0)(event));
        let objection =
            || Objection { rule: VETO.into(), effect: Effect::Deny, detail: String::new() };
        Vec::from_iter(is_vetoed.then(objection))
    }
}
