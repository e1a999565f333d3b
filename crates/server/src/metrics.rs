//! Counters, in Prometheus's text format. None names a token, since every token may read them.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

use crate::sync::lock;

const BUCKETS: [f64; 11] = [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 2.5, 10.0, 30.0, 120.0];

#[derive(Default)]
pub struct Metrics(Mutex<Counts>);

#[derive(Clone, Copy)]
pub struct Load {
    pub queued: usize,
    pub running: usize,
    pub slots: usize,
}

#[derive(Default)]
struct Counts {
    requests: BTreeMap<u16, u64>,
    jobs: BTreeMap<String, u64>,
    cached: u64,
    waits: Histogram,
    runs: Histogram,
}

#[derive(Default)]
struct Histogram {
    at_most: [u64; BUCKETS.len()],
    count: u64,
    sum: f64,
}

impl Metrics {
    pub fn count_request(&self, status: u16) {
        *lock(&self.0).requests.entry(status).or_default() += 1;
    }

    pub fn count_job(&self, status: &str, was_cached: bool, waited: Duration, ran: Duration) {
        let mut counts = lock(&self.0);
        *counts.jobs.entry(status.into()).or_default() += 1;
        counts.cached += u64::from(was_cached);
        counts.waits.add(waited);
        counts.runs.add(ran);
    }

    pub fn jobs_with(&self, status: &str) -> u64 {
        lock(&self.0).jobs.get(status).copied().unwrap_or(0)
    }

    pub fn render(&self, load: Load, set_aside: u64) -> String {
        let (counts, mut text) = (lock(&self.0), String::new());
        let mut family = |name: &str, kind: &str, help: &str, samples: Vec<String>| {
            text += &format!("# HELP skep_{name} {help}\n# TYPE skep_{name} {kind}\n");
            text.extend(samples.iter().map(|sample| format!("skep_{name}{sample}\n")));
        };
        let one = |value: usize| vec![format!(" {value}")];
        let requests = counts.requests.iter().map(|(code, n)| format!(r#"{{code="{code}"}} {n}"#));
        family("requests_total", "counter", "HTTP requests.", requests.collect());
        let jobs = counts.jobs.iter().map(|(status, n)| format!(r#"{{status="{status}"}} {n}"#));
        family("jobs_total", "counter", "Finished jobs.", jobs.collect());
        let cached = one(counts.cached as usize);
        family("compile_cache_hits_total", "counter", "Jobs that were not compiled again.", cached);
        family("jobs_queued", "gauge", "Jobs that wait for a slot.", one(load.queued));
        family("jobs_running", "gauge", "Jobs that have a slot.", one(load.running));
        family(
            "jobs_set_aside",
            "gauge",
            "Stored jobs that cannot be read.",
            one(set_aside as usize),
        );
        family("slots", "gauge", "Jobs that can run at once.", one(load.slots));
        family("job_wait_seconds", "histogram", "Time in the queue.", counts.waits.samples());
        family("job_run_seconds", "histogram", "Time in a slot.", counts.runs.samples());
        text
    }
}

impl Load {
    pub fn unfinished(self) -> usize {
        self.queued + self.running
    }
}

impl Histogram {
    fn add(&mut self, duration: Duration) {
        let seconds = duration.as_secs_f64();
        for (count, bound) in self.at_most.iter_mut().zip(BUCKETS) {
            *count += u64::from(seconds <= bound);
        }
        self.count += 1;
        self.sum += seconds;
    }

    fn samples(&self) -> Vec<String> {
        let bounds = BUCKETS.iter().map(f64::to_string).chain(["+Inf".into()]);
        let buckets = bounds.zip(self.at_most.iter().chain([&self.count]));
        let buckets = buckets.map(|(bound, count)| format!(r#"_bucket{{le="{bound}"}} {count}"#));
        buckets.chain([format!("_sum {}", self.sum), format!("_count {}", self.count)]).collect()
    }
}
