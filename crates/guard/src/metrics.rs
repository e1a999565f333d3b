//! Counters, in Prometheus's text format. No label has anything that a client chose.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use crate::flows::Flows;
use crate::refusal::Reason;
use crate::table::Sessions;

/// The upper bounds of the histogram's buckets.
const MILLISECONDS: [u64; 10] = [1, 5, 25, 100, 250, 500, 1000, 2500, 10_000, 60_000];

/// What became of a request.
#[derive(Clone, Copy)]
pub enum Handled {
    Passed,
    Page,
    Step,
    NoStep,
    Refused,
    WouldRefuse,
    Failed,
}

/// In the order of [`Handled`].
const RESULTS: [&str; 7] =
    ["passed", "page", "step", "no-step", "refused", "would-refuse", "failed"];

#[derive(Default)]
pub struct Metrics {
    requests: [AtomicU64; RESULTS.len()],
    refusals: [AtomicU64; Reason::ALL.len()],
    /// The last has the times that are over every bound.
    waits: [AtomicU64; MILLISECONDS.len() + 1],
    waited_microseconds: AtomicU64,
}

impl Metrics {
    pub fn count(&self, handled: Handled) {
        self.requests[handled as usize].fetch_add(1, Relaxed);
    }

    pub fn count_refusal(&self, reason: Reason) {
        self.refusals[reason as usize].fetch_add(1, Relaxed);
    }

    pub fn count_wait(&self, time: Duration) {
        let microseconds = time.as_micros() as u64;
        let bucket = MILLISECONDS.partition_point(|bound| bound * 1000 < microseconds);
        self.waits[bucket].fetch_add(1, Relaxed);
        self.waited_microseconds.fetch_add(microseconds, Relaxed);
    }

    pub fn render(&self, flows: &Flows, sessions: &Sessions) -> String {
        let mut text = String::new();
        let mut family = |name: &str, kind: &str, help: &str, samples: Vec<String>| {
            text += &format!("# HELP skep_guard_{name} {help}\n# TYPE skep_guard_{name} {kind}\n");
            text.extend(samples.iter().map(|sample| format!("skep_guard_{name}{sample}\n")));
        };
        let one = |counter: &AtomicU64| vec![format!(" {}", counter.load(Relaxed))];
        let requests = labelled("result", &RESULTS, &self.requests);
        family("requests_total", "counter", "Requests, by what became of them.", requests);
        let refusals = labelled("reason", &Reason::ALL.map(Reason::code), &self.refusals);
        family("refusals_total", "counter", "Refusals and failures, by their reason.", refusals);
        family("steps_total", "counter", "Steps, by the state that they led to.", steps(flows));
        family(
            "sessions",
            "gauge",
            "Sessions that are live.",
            vec![format!(" {}", sessions.count())],
        );
        let evictions = one(&sessions.evictions);
        family("evictions_total", "counter", "Live sessions dropped to make room.", evictions);
        let failures = one(&sessions.store_failures);
        family("store_failures_total", "counter", "Failures to write sessions.", failures);
        family("upstream_seconds", "histogram", "Time until a response begins.", self.histogram());
        text
    }

    fn histogram(&self) -> Vec<String> {
        let bounds = MILLISECONDS.iter().map(|&bound| (bound as f64 / 1e3).to_string());
        let (mut samples, mut total) = (Vec::new(), 0);
        for (bound, count) in bounds.chain(["+Inf".to_owned()]).zip(&self.waits) {
            total += count.load(Relaxed);
            samples.push(format!("_bucket{{le=\"{bound}\"}} {total}"));
        }
        let seconds = self.waited_microseconds.load(Relaxed) as f64 / 1e6;
        samples.extend([format!("_sum {seconds}"), format!("_count {total}")]);
        samples
    }
}

fn labelled(label: &str, values: &[&str], counters: &[AtomicU64]) -> Vec<String> {
    let counts = values.iter().zip(counters).map(|(value, count)| (value, count.load(Relaxed)));
    counts.map(|(value, count)| format!("{{{label}=\"{value}\"}} {count}")).collect()
}

fn steps(flows: &Flows) -> Vec<String> {
    let escape = |text: &str| text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
    let mut samples = Vec::new();
    for flow in &flows.list {
        let model = &flow.rules.model;
        let counts = model.states.iter().zip(flow.arrivals.iter().map(|it| it.load(Relaxed)));
        samples.extend(counts.filter(|(_, count)| *count > 0).map(|(state, count)| {
            format!("{{flow=\"{}\",to=\"{}\"}} {count}", escape(&model.id), escape(&state.name))
        }));
    }
    samples
}
