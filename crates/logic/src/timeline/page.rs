//! The timeline as one HTML file.

use std::collections::HashMap;
use std::fmt::{Display, Formatter, Result};

use skep_text::terminal;

use super::chart::Chart;
use super::html::{class, counted, date, text, time};
use super::record::{Row, Timeline};
use crate::event::Event;
use crate::finding::{Cause, Deadline, Finding, Reason};
use crate::signature::Source;

/// What the page says of the run as a whole.
#[derive(Debug, Default)]
pub struct Heading {
    pub title: String,
    /// Whether the findings are matches of a plain formula, and not violations.
    pub are_matches: bool,
    /// Each reason why the findings may not be all, as a sentence.
    pub warnings: Vec<String>,
    /// For each rule, the violations that were not told since they repeat one that was.
    pub repeats: Vec<u64>,
    /// Lines that their mapping makes no event of.
    pub other_lines: u64,
}

struct Page<'a> {
    timeline: &'a Timeline,
    heading: &'a Heading,
    noun: &'static str,
}

impl Timeline {
    pub fn html(&self, heading: &Heading) -> String {
        let noun = if heading.are_matches { "match" } else { "violation" };
        Page { timeline: self, heading, noun }.to_string()
    }
}

impl Display for Page<'_> {
    fn fmt(&self, f: &mut Formatter) -> Result {
        let title = text(&self.heading.title);
        write!(f, include_str!("head.html"), title = title, style = include_str!("style.css"))?;
        write!(f, "<style>")?;
        for n in 0..self.timeline.findings.len() {
            write!(
                f,
                "body:has(#v{n}:target) .of{n}{{--chosen:var(--bad);--wash:var(--bad-wash);--shown:1}}"
            )?;
        }
        write!(f, "</style></head><body><header><h1>{title}</h1>")?;
        self.summary(f)?;
        let (plural, capital) = match self.heading.are_matches {
            true => ("matches", "Matches"),
            false => ("violations", "Violations"),
        };
        write!(f, "</header>{}<main><section>", Chart::new(self.timeline, plural))?;
        self.notices(f)?;
        self.rules(f)?;
        write!(f, "</section><section><h2>{capital}</h2>")?;
        self.findings(f)?;
        write!(f, "</section><section><h2>Time points</h2>")?;
        self.rows(f)?;
        writeln!(f, "</section></main></body></html>")
    }
}

impl Page<'_> {
    fn summary(&self, f: &mut Formatter) -> Result {
        let Timeline { points, events, found, verdicts, span, .. } = self.timeline;
        let found = counted(found.iter().sum(), self.noun);
        let least = if self.heading.warnings.is_empty() { "" } else { "Incomplete: " };
        let [events, points] =
            [(events, "event"), (points, "time point")].map(|(&n, noun)| counted(n, noun));
        write!(f, "<p id=summary><strong>{least}{found}</strong> in {events} at {points}")?;
        if let Some((first, latest)) = span.filter(|&(first, _)| date(first).is_some()) {
            write!(f, ", from {} to {} UTC", time(first), time(latest))?;
        }
        write!(f, ".")?;
        if self.heading.other_lines > 0 {
            write!(f, " {} had no event.", counted(self.heading.other_lines, "other line"))?;
        }
        if let Some(&(.., verdict)) = verdicts.last() {
            write!(f, " Verdict: <b class='verdict {}'>{verdict}</b>", class(verdict))?;
        }
        write!(f, "</p>")?;
        self.heading.warnings.iter().try_for_each(|w| write!(f, "<p class=warning>{}</p>", text(w)))
    }

    fn notices(&self, f: &mut Formatter) -> Result {
        let Timeline { notices, more_notices, .. } = self.timeline;
        if notices.is_empty() {
            return Ok(());
        }
        let open = if notices.len() <= 3 { " open" } else { "" };
        let all = counted(notices.len() as u64 + more_notices, "notice");
        write!(f, "<details id=notices{open}><summary>What was passed over: {all}</summary><ul>")?;
        notices.iter().try_for_each(|notice| write!(f, "<li>{}", text(notice)))?;
        if *more_notices > 0 {
            write!(f, "<li><i>and {more_notices} more</i>")?;
        }
        write!(f, "</ul></details>")
    }

    fn rules(&self, f: &mut Formatter) -> Result {
        let Timeline { rules, found, findings, .. } = self.timeline;
        write!(
            f,
            "<h2>{}</h2><ol id=rules>",
            if self.heading.are_matches { "Formula" } else { "Rules" }
        )?;
        for (number, rule) in rules.iter().enumerate() {
            let own = || findings.iter().enumerate().filter(|(_, found)| found.0 == number);
            let classes: String = own().map(|(n, _)| format!("of{n} ")).collect();
            write!(f, "<li id=r{number} class='{classes}'><b>{}</b>", text(&rule.name))?;
            if let Some(severity) = rule.severity {
                write!(f, " <span class='severity {0}'>{0}</span>", severity.name())?;
            }
            let count = counted(found[number], self.noun);
            match own().next() {
                Some((n, _)) => write!(f, " <a class=rule href=#v{n}>{count}</a>")?,
                None => write!(f, " <i>{count}</i>")?,
            }
            if let Some(&repeats @ 1..) = self.heading.repeats.get(number) {
                write!(f, " <i>and {}</i>", counted(repeats, "repeat"))?;
            }
            let source = terminal::lines(rule.text.trim());
            write!(
                f,
                "<p>{}</p><pre>{}</pre>",
                text(&rule.meaning),
                html_escape::encode_text(&source)
            )?;
        }
        write!(f, "</ol>")
    }

    fn findings(&self, f: &mut Formatter) -> Result {
        let Timeline { findings, found, rules, .. } = self.timeline;
        write!(f, "<ol id=findings>")?;
        for (n, (rule, finding)) in findings.iter().enumerate() {
            let (point, at) = (finding.point, time(finding.time.milliseconds));
            write!(
                f,
                "<li id=v{n} class=of{n}><a class=rule href=#v{n}>{}</a>",
                text(&rules[*rule].name)
            )?;
            match finding.deadline {
                Some(Deadline::Missed) => write!(f, " missed its deadline at {at}")?,
                Some(Deadline::AfterTheEnd) => write!(f, " was due at {at}")?,
                None => write!(f, " at {at} (<a href=#p{point}>time point {point}</a>)")?,
            }
            write!(f, "<ul>")?;
            finding.each_reason().try_for_each(|own| reason(f, &own))?;
            write!(f, "</ul>")?;
        }
        match found.iter().sum::<u64>() - findings.len() as u64 {
            _ if findings.is_empty() && self.heading.warnings.is_empty() => {
                write!(f, "</ol><p>None.</p>")
            }
            _ if findings.is_empty() => write!(f, "</ol><p>None in what was judged.</p>"),
            0 => write!(f, "</ol>"),
            more => write!(f, "</ol><p>And {more} more, which are not drawn.</p>"),
        }
    }

    fn rows(&self, f: &mut Formatter) -> Result {
        let Timeline { rows, findings, verdicts, points, rules, .. } = self.timeline;
        let mut causes: HashMap<u64, Vec<(usize, &Event)>> = HashMap::new();
        let mut found: HashMap<u64, Vec<(usize, usize)>> = HashMap::new();
        for (n, (rule, Finding { causes: own, point, deadline, .. })) in findings.iter().enumerate()
        {
            own.iter()
                .for_each(|cause| causes.entry(cause.point).or_default().push((n, &cause.event)));
            // A deadline is no time point, so it is listed at the last event that led to it.
            let point =
                own.last().filter(|_| deadline.is_some()).map_or(*point, |cause| cause.point);
            found.entry(point).or_default().push((n, *rule));
        }
        let gap = |f: &mut Formatter, count: u64| match count {
            0 => Ok(()),
            _ => {
                write!(f, "<tr class=gap><td colspan=4>{} not shown", counted(count, "time point"))
            }
        };
        write!(f, "<table><thead><tr><th>Point<th>Time<th>Events<th>Result<tbody>")?;
        let mut expected = 0;
        for (&point, Row { time: at, events, omitted }) in rows {
            gap(f, point - std::mem::replace(&mut expected, point + 1))?;
            write!(f, "<tr id=p{point}><td>{point}<td class=time>{}<td>", time(at.milliseconds))?;
            for event in events {
                let of = causes.get(&point).into_iter().flatten().filter(|cause| cause.1 == event);
                write!(
                    f,
                    "{} ",
                    code(event, &of.map(|(n, _)| format!("of{n} ")).collect::<String>())
                )?;
            }
            match omitted {
                Some(0) => {}
                Some(more) => write!(f, "<i>and {more} more</i>")?,
                None => write!(f, "<i>only causes are shown</i>")?,
            }
            write!(f, "<td>")?;
            if let Some(&(.., verdict)) = verdicts.iter().rfind(|&&(from, ..)| from <= point) {
                write!(f, "<b class='verdict {}'>{verdict}</b>", class(verdict))?;
            }
            for (n, rule) in found.get(&point).into_iter().flatten() {
                write!(f, " <a class=rule href=#v{n}>{}</a>", text(&rules[*rule].name))?;
            }
        }
        gap(f, points.saturating_sub(expected))?;
        write!(f, "</table>")
    }
}

fn reason(f: &mut Formatter, reason: &Reason) -> Result {
    match reason {
        Reason::Values(values) => values.iter().try_for_each(|(name, value)| {
            write!(f, "<li><code>{} = {}</code>", text(name), text(value))
        }),
        Reason::Cause(Cause { point, time: at, event }) => {
            let (event, at) = (code(event, ""), time(at.milliseconds));
            write!(f, "<li>because of <a href=#p{point}>{event}</a> at {at}")
        }
        Reason::Missing(absent) => write!(f, "<li>without <code>{}</code>", text(absent)),
        Reason::Message(_) | Reason::Limit(_) => write!(f, "<li><b>{}</b>", text(reason)),
        Reason::Omitted { .. } | Reason::EndedEarly => write!(f, "<li><i>{}</i>", text(reason)),
    }
}

fn code(event: &Event, classes: &str) -> String {
    let doubt = if event.source == Source::Guest { " <i>(as the guest reports)</i>" } else { "" };
    format!("<code class='{classes}'>{}</code>{doubt}", text(event))
}
