//! Collects what the page shows, in bounded memory however long the run.

use std::collections::BTreeMap;

use crate::clock::Time;
use crate::event::{Event, atoms};
use crate::finding::Finding;
use crate::input::Input;
use crate::rules::{Severity, Verdict};

#[derive(Default)]
pub struct Timeline {
    pub(super) rules: Vec<RuleCard>,
    /// For each rule, its number of findings.
    pub(super) found: Vec<u64>,
    pub(super) points: u64,
    pub(super) events: u64,
    /// The times of the first point, and of the latest.
    pub(super) span: Option<(u64, u64)>,
    /// For each kind of event, how many there were in each column of the chart.
    pub(super) lanes: BTreeMap<usize, (String, Vec<u64>)>,
    /// A column spans two to this power milliseconds.
    pub(super) scale: u32,
    /// The first time points, and any later ones that a finding names.
    pub(super) rows: BTreeMap<u64, Row>,
    /// Each time point at which the verdict changed, with its time.
    pub(super) verdicts: Vec<(u64, u64, Verdict)>,
    /// Each with the number of its rule.
    pub(super) findings: Vec<(usize, Finding)>,
    /// The first of the things that were said about the logs.
    pub(super) notices: Vec<String>,
    pub(super) more_notices: u64,
}

/// A rule or a formula, as the page states it.
#[derive(Debug, Clone, Default)]
pub struct RuleCard {
    pub name: String,
    pub severity: Option<Severity>,
    pub text: String,
    pub meaning: String,
}

#[derive(Default)]
pub(super) struct Row {
    pub time: Time,
    pub events: Vec<Event>,
    /// How many more events it had, if that is known.
    pub omitted: Option<usize>,
}

pub(super) const COLUMNS: usize = 256;
const ROWS: u64 = 2000;
const EVENTS_IN_A_ROW: usize = 12;
const FINDINGS: usize = 500;
/// Kept of each rule even so, since a noisy rule must not hide a quiet one.
const FINDINGS_OF_ANY_RULE: u64 = 10;
const NOTICES: usize = 100;

impl Timeline {
    pub fn new(rules: Vec<RuleCard>) -> Self {
        Self { found: vec![0; rules.len()], rules, ..Self::default() }
    }

    /// Adds the time point that `input` holds, which is numbered `point`. [`Input::keep_all`] makes
    /// it hold every event.
    pub fn point(&mut self, point: u64, time: u64, input: &Input) {
        let time = input.time(time);
        let (first, latest) = self.span.get_or_insert((time.milliseconds, 0));
        *latest = time.milliseconds.max(*latest);
        // A log whose clock was set back can have times before its first.
        let age = time.milliseconds.saturating_sub(*first);
        while age >> self.scale >= COLUMNS as u64 {
            self.scale += 1;
            for (_, counts) in self.lanes.values_mut() {
                *counts = counts.chunks(2).map(|pair| pair.iter().sum()).collect();
                counts.resize(COLUMNS, 0);
            }
        }
        let before = self.events;
        for (predicate, _) in atoms(&input.words) {
            let lane = || (input.signature.predicates()[predicate].name.clone(), vec![0; COLUMNS]);
            self.lanes.entry(predicate).or_insert_with(lane).1[(age >> self.scale) as usize] += 1;
            self.events += 1;
        }
        if self.points < ROWS {
            let events: Vec<_> = input.events().take(EVENTS_IN_A_ROW).collect();
            let omitted = Some((self.events - before) as usize - events.len());
            self.rows.insert(point, Row { time, events, omitted });
        }
        self.points += 1;
    }

    /// Sets the verdict from this time point on.
    pub fn verdict(&mut self, point: u64, time: Time, verdict: Verdict) {
        if self.verdicts.last().is_none_or(|&(.., last)| last != verdict) {
            self.verdicts.push((point, time.milliseconds, verdict));
        }
    }

    pub fn finding(&mut self, rule: usize, finding: &Finding) {
        self.found[rule] += 1;
        if self.findings.len() >= FINDINGS && self.found[rule] > FINDINGS_OF_ANY_RULE {
            return;
        }
        if finding.deadline.is_none() && self.points > 0 {
            self.rows.entry(finding.point).or_insert(Row { time: finding.time, ..Row::default() });
        }
        for cause in &finding.causes {
            let row =
                self.rows.entry(cause.point).or_insert(Row { time: cause.time, ..Row::default() });
            if !row.events.contains(&cause.event) {
                row.events.push(cause.event.clone());
                row.omitted = row.omitted.map(|omitted| omitted.saturating_sub(1));
            }
        }
        self.findings.push((rule, finding.clone()));
    }

    /// Lists something that was said about a log, such as a line that was passed over.
    pub fn notice(&mut self, text: &str) {
        match self.notices.len() {
            NOTICES => self.more_notices += 1,
            _ => self.notices.push(text.into()),
        }
    }
}
