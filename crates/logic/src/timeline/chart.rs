//! The chart: time runs across it, with a lane for each kind of event and a mark for each finding.

use std::collections::HashSet;
use std::fmt::{Display, Formatter, Result};

use super::html::{class, date, text, time};
use super::record::Timeline;
use crate::finding::Deadline;

/// The chart's units: where the lanes start, how long they are, and how high each is.
const LEFT: f64 = 130.0;
const WIDTH: f64 = 840.0;
const LANE: f64 = 20.0;
/// Marks stand in a grid of cells this large, so that none covers another.
const CELL: f64 = 10.0;
const MARK_COLUMNS: i64 = (WIDTH / CELL) as i64 + 1;
/// The height of a pile of marks from which more go beside it, unless the grid needs more rows.
const PILE: usize = 6;

pub(super) struct Chart<'a> {
    timeline: &'a Timeline,
    /// What a finding is called, in the plural.
    findings: &'a str,
    from: u64,
    to: u64,
    /// The cell of each finding's mark, as its column and its row from the bottom.
    cells: Vec<(i64, usize)>,
    /// Where the line of the findings is.
    base: f64,
}

impl<'a> Chart<'a> {
    pub fn new(timeline: &'a Timeline, findings: &'a str) -> Self {
        let (first, latest) = timeline.span.unwrap_or_default();
        // A deadline long after the end would squeeze all else, so its mark stands at the edge.
        let shown = timeline.findings.iter().filter(|(_, finding)| {
            finding.deadline != Some(Deadline::AfterTheEnd)
                || finding.time.milliseconds.saturating_sub(latest) <= (latest - first).max(60_000)
        });
        let to = shown.map(|(_, finding)| finding.time.milliseconds).fold(latest, u64::max);
        let mut chart = Self { timeline, findings, from: first, to, cells: Vec::new(), base: 0.0 };
        chart.place_marks();
        chart
    }

    /// Gives each mark the free cell nearest to its time.
    fn place_marks(&mut self) {
        let findings = &self.timeline.findings;
        let rows = PILE.max(findings.len().div_ceil(MARK_COLUMNS as usize));
        let mut taken = HashSet::new();
        for (_, finding) in findings {
            let own = ((self.x(finding.time.milliseconds) - LEFT) / CELL).round() as i64;
            let columns = (0..MARK_COLUMNS).flat_map(|distance| [own - distance, own + distance]);
            let mut cells = (columns.filter(|column| (0..MARK_COLUMNS).contains(column)))
                .flat_map(|column| (0..rows).map(move |row| (column, row)));
            self.cells.push(cells.find(|&cell| taken.insert(cell)).unwrap_or_default());
        }
        self.base = CELL * (self.cells.iter().map(|cell| cell.1).max().unwrap_or(0) + 2) as f64;
    }

    fn x(&self, milliseconds: u64) -> f64 {
        match self.to - self.from {
            0 => LEFT + WIDTH / 2.0,
            all => {
                LEFT + WIDTH * (milliseconds.saturating_sub(self.from) as f64 / all as f64).min(1.0)
            }
        }
    }

    fn y(&self, lane: usize) -> f64 {
        self.base + LANE * (lane + 1) as f64
    }

    fn lanes(&self, f: &mut Formatter) -> Result {
        let Timeline { lanes, scale, verdicts, .. } = self.timeline;
        label(f, self.base, self.findings)?;
        for (lane, (name, counts)) in lanes.values().enumerate() {
            label(f, self.y(lane), name)?;
            let most = counts.iter().copied().max().unwrap_or(1) as f64;
            for (column, &count) in (0u64..).zip(counts).filter(|(_, count)| **count > 0) {
                let start = self.from + (column << scale);
                let x = self.x(start + (1 << scale) / 2) - 1.5;
                let height = 4.0 + 10.0 * count as f64 / most;
                let y = self.y(lane) - height / 2.0;
                write!(f, "<rect class=events x={x:.1} y={y:.1} width=3 height={height:.1}>")?;
                write!(f, "<title>{count} from {}</title></rect>", time(start))?;
            }
        }
        if !verdicts.is_empty() {
            label(f, self.y(lanes.len()), "verdict")?;
        }
        let ends = verdicts.iter().skip(1).map(|&(_, time, _)| self.x(time)).chain([LEFT + WIDTH]);
        for (&(point, start, verdict), end) in verdicts.iter().zip(ends) {
            let (x, y, class) = (self.x(start), self.y(lanes.len()) - 5.0, class(verdict));
            let width = (end - x).max(3.0);
            write!(f, "<rect class={class} x={x:.1} y={y} width={width:.1} height=10>")?;
            write!(f, "<title>{verdict} from time point {point}</title></rect>")?;
        }
        Ok(())
    }

    /// Labels round times, about six of them.
    fn axis(&self, f: &mut Formatter, y: f64) -> Result {
        const DAY: u64 = 86_400_000;
        let fine = [1, 5, 10, 50, 100, 500].into_iter();
        let seconds = [1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21_600, 43_200];
        let steps =
            fine.chain(seconds.map(|step| step * 1000)).chain((0..36).map(|power| DAY << power));
        let step =
            steps.into_iter().find(|step| (self.to - self.from) / step < 8).unwrap_or(u64::MAX);
        let mut day = None;
        for tick in (self.from.div_ceil(step)..=self.to / step).map(|count| count * step) {
            let (x, whole) = (self.x(tick), time(tick));
            write!(f, "<path class=rule d='M{x:.1} {}V{}'/>", self.base, y - 8.0)?;
            let (new_day, hour) =
                whole.split_once(' ').filter(|_| date(tick).is_some()).unwrap_or(("", &whole));
            write!(f, "<text class=tick x={x:.1} y={y}>{hour}</text>")?;
            if day.replace(new_day.to_owned()).as_deref() != Some(new_day) {
                write!(f, "<text class=tick x={x:.1} y={}>{new_day}</text>", y + 12.0)?;
            }
        }
        Ok(())
    }

    fn marks(&self, f: &mut Formatter) -> Result {
        let Timeline { lanes, findings, rules, .. } = self.timeline;
        let centre = |&(column, row): &(i64, usize)| {
            (LEFT + CELL * column as f64, self.base - CELL * (row as f64 + 0.8))
        };
        for (n, ((_, finding), (x, y))) in
            findings.iter().zip(self.cells.iter().map(centre)).enumerate()
        {
            let (own, base) = (self.x(finding.time.milliseconds), self.base);
            write!(f, "<path class='stem of{n}' d='M{x} {y}L{own:.1} {base}'/>")?;
            for cause in &finding.causes {
                let Some(lane) = lanes.values().position(|lane| lane.0 == cause.event.name) else {
                    continue;
                };
                let (from, y) = (self.x(cause.time.milliseconds), self.y(lane));
                write!(
                    f,
                    "<path class='arc of{n}' d='M{from:.1} {y}Q{from:.1} {base} {own:.1} {base}'/>"
                )?;
            }
        }
        for (n, ((rule, finding), (x, y))) in
            findings.iter().zip(self.cells.iter().map(centre)).enumerate()
        {
            write!(f, "<a href=#v{n}><circle class='mark of{n}' cx={x} cy={y} r=4>")?;
            let (name, time) = (text(&rules[*rule].name), time(finding.time.milliseconds));
            write!(f, "<title>{name} at {time}</title></circle></a>")?;
        }
        Ok(())
    }
}

impl Display for Chart<'_> {
    fn fmt(&self, f: &mut Formatter) -> Result {
        let Timeline { lanes, verdicts, .. } = self.timeline;
        let bottom = self.y(lanes.len() + usize::from(!verdicts.is_empty()));
        write!(f, "<svg viewBox='0 0 1000 {}' role=group aria-label=Timeline>", bottom + 20.0)?;
        self.axis(f, bottom)?;
        self.lanes(f)?;
        self.marks(f)?;
        write!(f, "</svg>")
    }
}

fn label(f: &mut Formatter, y: f64, name: &str) -> Result {
    write!(f, "<text class=lane x={} y={y}>{}</text>", LEFT - 12.0, text(name))?;
    write!(f, "<path class=rule d='M{LEFT} {y}h{WIDTH}'/>")
}
