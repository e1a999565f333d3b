//! The supervisor's one decision point: an event comes in, allow or deny goes out.
//!
//! A [`Gate`] serves one job. Its cell asks it through [`skep_broker::Decide`], and a host asks
//! through [`Gate::submit`]. Both lead to one lock, under which the [`Judge`]s are heard and the
//! trace is written, so all see the events in one order.

#![forbid(unsafe_code)]

mod court;
mod event;
mod explain;
mod kernel;
mod learn;
mod network;
mod rules;

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use skep_policy::Policy;

use court::Court;
pub use court::{Effect, Judge, Moment, Objection, Refusal};
pub use event::Event;
use explain::Explainer;
pub use explain::{Audience, Denial, OnDenial};
pub use learn::Lesson;
use network::Network;
pub use network::Traffic;
pub use rules::RuleSummary;
pub use skep_logic::{Source, Value};
pub use skep_policy::rule::KERNEL_EVENTS as SIGNATURE;

pub struct Gate {
    /// `None` if nobody looks at events, which then need not be made.
    court: Option<Mutex<Court>>,
    explainer: Explainer,
    network: Network,
    lesson: Option<Mutex<Lesson>>,
    rules: Vec<RuleSummary>,
    is_judged: bool,
}

/// Who listens at a gate. The default judges nothing, and explains without looking at the host.
#[derive(Default)]
pub struct Options {
    pub audience: Audience,
    /// Heard in order, after the rules of the policy. An act happens only if none of them refuses it.
    pub judges: Vec<Box<dyn Judge>>,
    /// Gets each event as a line of a MonPoly log, before the act. If that fails, the job ends.
    pub trace: Option<Box<dyn Write + Send>>,
    /// How many steps to keep for [`Findings::timeline`].
    pub timeline: usize,
    /// Hears of each denial once, soon after it happens, on any thread.
    pub on_denial: Option<OnDenial>,
    /// Allow the whole network, and record what is used for [`Findings::lesson`].
    pub learn: bool,
}

/// What the job tells its gate.
pub struct Setting {
    /// Where the user's relative paths start.
    pub launch_directory: PathBuf,
    /// Paths whose existence the guest's runtime tests by itself. Such a test is not explained.
    pub probes: Vec<PathBuf>,

    /// Ends the job.
    pub end: Box<dyn Fn() + Send>,
}

/// What a gate saw of a job.
#[derive(Debug, Default)]
pub struct Findings {
    /// In order of first occurrence, and at most [`Denial::MOST`].
    pub denials: Vec<Denial>,
    /// How many refusals are not among the denials.
    pub denials_omitted: u64,
    /// The first objection of each rule with each effect.
    pub objections: Vec<Objection>,
    /// The rule that ended the job.
    pub ended_by: Option<String>,
    pub traffic: Vec<Traffic>,
    pub timeline: Vec<Moment>,
    /// How many steps came after the timeline was full.
    pub timeline_omitted: u64,
    /// Why the trace could not be written, which ended the job.
    pub trace_error: Option<io::Error>,
    pub lesson: Option<Lesson>,
}

impl Gate {
    pub fn new(policy: &Policy, options: Options) -> Arc<Self> {
        let Options { audience, mut judges, trace, timeline, on_denial, learn } = options;
        let (judge, summaries) =
            (!policy.rules.is_empty()).then(|| rules::judge(&policy.rules)).unzip();
        judges.splice(..0, judge);
        let explainer = Explainer::new(audience, on_denial);
        let is_judged = !judges.is_empty();
        if is_judged {
            // A judge may refuse on the broker's thread, whose confinement a new thread would inherit.
            explainer.start();
        }
        let is_watched = is_judged || trace.is_some() || timeline > 0;
        let gate = Arc::new(Self {
            court: is_watched.then(|| Mutex::new(Court::new(judges, trace, timeline))),
            explainer,
            network: Network::new(policy),
            lesson: learn.then(Mutex::default),
            rules: summaries.unwrap_or_default(),
            is_judged,
        });
        rules::keep_time(&gate, &policy.rules, &gate.rules);
        gate
    }

    /// Call it once, before the guest starts.
    pub fn begin(&self, setting: Setting) {
        self.explainer.begin(setting.launch_directory, setting.probes);
        if let Some(court) = &self.court {
            lock(court).begin(setting.end);
        }
    }

    /// Whether anyone can refuse an event.
    pub fn is_judged(&self) -> bool {
        self.is_judged
    }

    /// The rules that this gate judges.
    pub fn rules(&self) -> &[RuleSummary] {
        &self.rules
    }

    pub fn learns(&self) -> bool {
        self.lesson.is_some()
    }

    /// Whether anyone looks at events. If so, the cell must broker its files.
    pub fn is_watched(&self) -> bool {
        self.court.is_some()
    }

    /// Decides on events that happen together. Act on them only if this succeeds.
    pub fn submit(&self, events: &[Event]) -> Result<(), Refusal> {
        let Some(court) = &self.court else { return Ok(()) };
        let verdict = lock(court).hear(events);
        if let (Err(Refusal::Rule(rule)), [event, ..]) = (&verdict, events) {
            self.explainer.refused(Denial::by_rule(event, rule));
        }
        verdict
    }

    /// The denials so far, and when the guest was last refused anything.
    pub fn denials(&self) -> (Vec<Denial>, Option<std::time::SystemTime>) {
        self.explainer.so_far()
    }

    /// Ends the job's events with `exit(code)`. Whatever is submitted afterwards is refused.
    pub fn finish(&self, code: i64) -> Findings {
        let mut findings = Findings::default();
        if let Some(court) = &self.court {
            lock(court).close(code, &mut findings);
        }
        (findings.denials, findings.denials_omitted) = self.explainer.finish();
        findings.traffic = self.network.traffic();
        findings.lesson = self.lesson.as_ref().map(|lesson| std::mem::take(&mut *lock(lesson)));
        findings
    }
}

/// A panic under one of these locks leaves counts and lists that are still fit to report.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
