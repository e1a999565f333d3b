//! One job's gate.

use std::io::Write;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use skep_policy::Policy;

use crate::explain::Explainer;
use crate::judges::Judges;
use crate::lock::lock;
use crate::network::Network;
use crate::{
    Audience, Denial, Event, Findings, Judge, Observed, OnDenial, RuleSummary, SubmitError, rules,
};

pub struct Gate {
    /// `None` if nobody looks at events, which then need not be made.
    pub(crate) judges: Option<Mutex<Judges>>,
    pub(crate) explainer: Explainer,
    pub(crate) network: Network,
    pub(crate) observed: Option<Mutex<Observed>>,
    rules: Vec<RuleSummary>,
    is_judged: bool,
}

/// What a gate does besides applying the policy. The default judges nothing, and explains without
/// looking at the host.
#[derive(Default)]
pub struct Options {
    pub audience: Audience,
    /// Asked in order, after the rules of the policy. An act happens only if none of them refuses it.
    pub judges: Vec<Box<dyn Judge>>,
    /// Gets each event as a line of a MonPoly log, before the act. If that fails, the job ends.
    pub trace: Option<Box<dyn Write + Send>>,
    /// How many steps to keep for [`Findings::timeline`].
    pub timeline: usize,
    /// Is told of each denial once, soon after it happens, on any thread.
    pub on_denial: Option<OnDenial>,
    /// Allow the whole network, and record what is used for [`Findings::observed`].
    pub learn: bool,
}

/// What the job tells its gate.
pub struct JobContext {
    /// Where the user's relative paths start.
    pub launch_directory: PathBuf,
    /// Paths whose existence the guest's runtime tests by itself. Such a test is not explained.
    pub probes: Vec<PathBuf>,
    /// Whether the gate will be called on the broker's own threads, which are confined.
    pub has_broker_threads: bool,
    /// Ends the job.
    pub end: Box<dyn Fn() + Send>,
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
            judges: is_watched.then(|| Mutex::new(Judges::new(judges, trace, timeline))),
            explainer,
            network: Network::new(policy),
            observed: learn.then(Mutex::default),
            rules: summaries.unwrap_or_default(),
            is_judged,
        });
        if rules::has_deadlines(&policy.rules, &gate.rules) {
            watch_deadlines(Arc::downgrade(&gate));
        }
        gate
    }

    /// Call it once, before the guest starts.
    pub fn begin(&self, context: JobContext) {
        if context.has_broker_threads && self.explainer.has_listener() {
            // Started from one of those threads, `on_denial` would inherit its confinement.
            self.explainer.start();
        }
        self.explainer.begin(context.launch_directory, context.probes);
        if let Some(judges) = &self.judges {
            lock(judges).begin(context.end);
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
        self.observed.is_some()
    }

    /// Whether anyone looks at events. If so, the cell must broker its files.
    pub fn is_watched(&self) -> bool {
        self.judges.is_some()
    }

    /// Decides on events that happen together. Act on them only if this succeeds.
    pub fn submit(&self, events: &[Event]) -> Result<(), SubmitError> {
        let Some(judges) = &self.judges else { return Ok(()) };
        let verdict = lock(judges).decide(events);
        if let (Err(SubmitError::Rule(rule)), [event, ..]) = (&verdict, events) {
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
        if let Some(judges) = &self.judges {
            lock(judges).close(code, &mut findings);
        }
        (findings.denials, findings.denials_omitted) = self.explainer.finish(code != 0);
        findings.traffic = self.network.traffic();
        findings.observed =
            self.observed.as_ref().map(|observed| std::mem::take(&mut *lock(observed)));
        findings
    }
}

/// Lets a missed deadline end the job, even if the guest does nothing more.
fn watch_deadlines(gate: Weak<Gate>) {
    const TICK: Duration = Duration::from_millis(20);
    let tick = move || Some(lock(gate.upgrade()?.judges.as_ref()?).tick());
    // Without the thread, the deadline is noticed at the next event or at the exit.
    let _ = std::thread::Builder::new().name("skep-deadlines".into()).spawn(move || {
        while tick() == Some(true) {
            std::thread::sleep(TICK);
        }
    });
}
