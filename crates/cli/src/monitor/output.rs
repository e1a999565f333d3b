//! What `skep monitor` prints and draws.

use std::fmt;
use std::io::Write;
use std::time::{Duration, Instant};

use serde::Serialize;
use skep_logic::{
    Finding, Input, Matches, NoticeKind, RuleCard, Severity, Time, Timeline, Verdict, Violation,
};
use skep_text::terminal;

use super::args::Args;
use super::printer::Printer;
use super::state::Tally;

pub struct Output<'a> {
    args: &'a Args,
    pub printer: Printer,
    pub timeline: Option<Timeline>,
    pub rules: Vec<RuleCard>,
    pub points: u64,
    pub tally: Tally,
    /// When the latest burst of notices began, and how many it has had.
    burst: (Instant, u64),
}

/// The most notices that are printed in a minute. The rest are only counted.
const NOTICES: u64 = 100;

/// A finding as JSON.
#[derive(Serialize)]
struct Record<'a, T> {
    #[serde(flatten)]
    found: &'a T,
    #[serde(skip_serializing_if = "Option::is_none")]
    severity: Option<Severity>,
    #[serde(skip_serializing_if = "Option::is_none")]
    date: Option<String>,
}

impl<'a> Output<'a> {
    pub fn new(args: &'a Args, printer: Printer, rules: Vec<RuleCard>) -> Self {
        let timeline = args.html.is_some().then(|| Timeline::new(rules.clone()));
        let (tally, burst) = (Tally::default(), (Instant::now(), 0));
        Self { args, printer, timeline, rules, points: 0, tally, burst }
    }

    #[inline]
    pub fn point(&mut self, time: u64, input: &Input) {
        if let Some(timeline) = &mut self.timeline {
            timeline.point(self.points, time, input);
        }
        self.points += 1;
    }

    pub fn matches(&mut self, matches: &Matches) {
        let is_explained = self.args.json || self.args.explain;
        if !is_explained {
            matches.write(&mut self.printer.buffer);
            self.printer.end_alert(|| format!("matches at {}", matches.point()));
        }
        if !is_explained && self.timeline.is_none() {
            return;
        }
        for finding in matches.findings() {
            self.timeline.iter_mut().for_each(|timeline| timeline.finding(0, &finding));
            match (self.args.json, is_explained) {
                (true, _) if !finding.time.is_date => self.json(&finding),
                (true, _) => {
                    self.json(&Record { found: &finding, severity: None, date: date(&finding) })
                }
                (false, true) => self.show(Explanation(None, &finding)),
                (false, false) => continue,
            }
            self.printer.end_alert(|| key("", &finding));
        }
    }

    pub fn violations(&mut self, violations: &[Violation]) {
        for violation @ Violation { rule, finding, .. } in violations {
            self.tally.violations += 1;
            let number = self.rules.iter().position(|card| card.name == *rule).unwrap_or_default();
            self.timeline.iter_mut().for_each(|timeline| timeline.finding(number, finding));
            let severity = self.rules[number].severity;
            let explanation = Explanation(Some((rule, severity)), finding);
            match (self.args.json, self.args.verdicts) {
                (true, _) => {
                    let severity = self.args.has_rules().then(|| severity.unwrap_or_default());
                    self.json(&Record { found: violation, severity, date: date(finding) });
                }
                (false, false) => self.show(explanation),
                // Standard output keeps to one word for each time point.
                (false, true) => {
                    if self.args.explain || self.args.has_rules() {
                        self.printer.write_error(&explanation.to_string());
                    }
                    continue;
                }
            }
            self.printer.end_alert(|| key(rule, finding));
        }
    }

    #[inline]
    pub fn shows_verdicts(&self) -> bool {
        self.args.verdicts || self.timeline.is_some()
    }

    #[inline]
    pub fn verdict(&mut self, time: Time, verdict: Verdict) {
        let point = self.points - 1;
        self.timeline.iter_mut().for_each(|timeline| timeline.verdict(point, time, verdict));
        if !self.args.verdicts {
            return;
        } else if self.args.json {
            // There is one for each time point, and this spares escaping the same keys each time.
            self.after(r#"{"point":"#, &point);
            self.after(r#","time":"#, &time);
            self.after(r#","verdict":"#, &verdict.name());
            self.printer.buffer.extend(b"}\n");
        } else {
            self.printer.buffer.extend(verdict.name().as_bytes());
            self.printer.buffer.push(b'\n');
        }
        self.printer.end_alert(|| format!("verdict at {point}"));
    }

    /// Counts and tells something about a log.
    pub fn notice(&mut self, kind: NoticeKind, text: &str) {
        let Tally { unreadable, out_of_order, doubtful, .. } = &mut self.tally;
        match kind {
            NoticeKind::Unreadable => *unreadable += 1,
            NoticeKind::OutOfOrder => *out_of_order += 1,
            NoticeKind::Doubtful => *doubtful += 1,
            NoticeKind::Ignored => {}
        }
        self.timeline.iter_mut().for_each(|timeline| timeline.notice(text));
        if self.burst.0.elapsed() > Duration::from_secs(60) {
            self.burst = (Instant::now(), 0);
        }
        self.burst.1 += 1;
        match self.burst.1 {
            ..=NOTICES => self.printer.warn(text),
            count if count == NOTICES + 1 => {
                self.printer.warn("more such lines in this minute are only counted")
            }
            _ => {}
        }
    }

    /// What was passed over or is in doubt, as a sentence, if anything.
    pub fn shortfall(&self) -> Option<String> {
        let Tally { unreadable, out_of_order, doubtful, .. } = self.tally;
        let lines =
            |count| if count == 1 { "1 line was".into() } else { format!("{count} lines were") };
        let parts = [
            (unreadable, format!("{} passed over as unreadable", lines(unreadable))),
            (out_of_order, format!("{} passed over as out of order", lines(out_of_order))),
            (
                doubtful,
                format!(
                    "{doubtful} other problem{} in doubt",
                    if doubtful == 1 { " leaves results" } else { "s leave results" }
                ),
            ),
        ];
        let parts: Vec<String> =
            parts.into_iter().filter(|part| part.0 > 0).map(|part| part.1).collect();
        (!parts.is_empty()).then(|| parts.join("; "))
    }

    fn show(&mut self, text: impl fmt::Display) {
        writeln!(self.printer.buffer, "{text}").expect("a Vec takes all that is written");
    }

    fn json(&mut self, value: &impl Serialize) {
        self.after("", value);
        self.printer.buffer.push(b'\n');
    }

    #[inline]
    fn after(&mut self, text: &str, value: &impl Serialize) {
        self.printer.buffer.extend(text.as_bytes());
        serde_json::to_writer(&mut self.printer.buffer, value).expect("every key is a string");
    }
}

fn date(finding: &Finding) -> Option<String> {
    finding.time.is_date.then(|| finding.time.to_string())
}

/// What stays the same of an alert when its log is read again.
fn key(rule: &str, finding: &Finding) -> String {
    let values: Vec<String> = finding.values.iter().map(|(_, value)| value.to_string()).collect();
    format!("{rule} at {} with {}", finding.time.milliseconds, values.join(" "))
}

/// A violation of the named rule, or else a satisfaction of the formula.
struct Explanation<'a>(Option<(&'a str, Option<Severity>)>, &'a Finding);

impl fmt::Display for Explanation<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self(rule, finding) = self;
        match finding.deadline {
            Some(_) => write!(f, "{} (deadline): ", finding.time)?,
            None => write!(f, "{} (time point {}): ", finding.time, finding.point)?,
        }
        match rule {
            Some((rule, severity)) => {
                write!(f, "rule {} is violated", terminal::line(rule))?;
                severity.iter().try_for_each(|severity| write!(f, " ({})", severity.name()))?;
            }
            None => f.write_str("the formula is satisfied")?,
        }
        finding.each_reason().try_for_each(|reason| write!(f, "\n    {reason}"))
    }
}
