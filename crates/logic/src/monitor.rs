//! Finds where a formula is satisfied, as MonPoly does.

use serde::{Deserialize, Serialize};

use crate::engine::{Engine, Results, SavedEngine};
use crate::error::{Error, Fault};
use crate::explanation::{Explanation, Thresholds};
use crate::finding::Finding;
use crate::input::Input;
use crate::options::Options;
use crate::plan::{Planner, Program, Query};
use crate::saved::{Loader, SavedValue, Saver, WrongState};
use crate::signature::Signature;
use crate::syntax::{Dialect, Parser};
use crate::term::Var;

/// Reports the satisfying assignments of one formula at each time point, in order. With a future
/// operator, a time point is reported once the log has passed the end of its interval.
///
/// ```
/// use skep_logic::{Monitor, Options, Signature, Value};
///
/// let signature = Signature::parse("grant(int) access(int)")?;
/// let formula = "access(u) AND NOT ONCE grant(u)";
/// let mut monitor = Monitor::new(signature, formula, Options::default())?;
/// let access = monitor.input().event(b"access")?;
/// monitor.input().add(access, &[Value::Int(7)])?;
/// let mut out = Vec::new();
/// monitor.step(10_000, |matches| matches.write(&mut out))?;
/// assert_eq!(out, b"@10 (time point 0): (7)\n");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Monitor {
    program: Program,
    query: Query,
    columns: Vec<String>,
    thresholds: Thresholds,
    has_future: bool,
    engine: Engine,
    memory: usize,
    /// The first time point not yet reported.
    next: u64,
    /// The time point at which to measure the memory in use.
    measure_at: u64,
    results: Results,
    order: Vec<usize>,
}

/// All that a monitor remembers.
#[derive(Serialize, Deserialize)]
pub struct SavedMonitor {
    next: u64,
    deadline: Option<u64>,
    engine: SavedEngine,
    values: Vec<SavedValue>,
}

/// The satisfying assignments at one time point. There is at least one.
pub struct Matches<'a> {
    monitor: &'a Monitor,
    point: u64,
    time: u64,
}

/// The time of the empty point that ends a log.
const END_OF_TIME: u64 = u64::MAX;

impl Monitor {
    /// Fails if the formula is wrong, or cannot be monitored.
    pub fn new(signature: Signature, formula: &str, options: Options) -> Result<Self, Error> {
        let mut planner = Planner::new(&signature, Dialect::MonPoly);
        let mut parser = Parser::new(&signature, &mut planner.variables, Dialect::MonPoly);
        let formula = parser.parse(formula)?;
        let columns = parser.columns();
        let formula = if options.negate { formula.not() } else { formula };
        let query = planner.satisfactions(&formula, &columns).map_err(|mut error| {
            if planner.satisfactions(&formula.not(), &columns).is_ok() {
                let change = if options.negate { "leave out" } else { "add" };
                error.message += &format!(" (its negation can be monitored: {change} --negate)");
            }
            error
        })?;
        let name = |&var: &Var| planner.variables.name(var).to_owned();
        let columns = columns.iter().map(name).collect();
        let thresholds = Thresholds::of(&formula, &planner.variables);
        let (engine, program) = Engine::new(planner, options.explain);
        Ok(Self {
            engine,
            program,
            query,
            columns,
            thresholds,
            has_future: formula.future,
            memory: options.memory,
            next: 0,
            measure_at: 0,
            results: Results::default(),
            order: Vec::new(),
        })
    }

    pub fn input(&mut self) -> &mut Input {
        &mut self.engine.input
    }

    /// Makes the input's events a time point, and reports each point that can now be decided.
    /// Times are milliseconds, and must not decrease. After a fault the monitor is of no further use.
    #[inline]
    pub fn step(&mut self, time: u64, report: impl FnMut(Matches)) -> Result<(), Fault> {
        self.measure()?;
        self.engine.push(time, |_| {});
        self.decide(report)
    }

    /// Whether a result can depend on what comes later.
    pub fn has_future(&self) -> bool {
        self.has_future
    }

    /// The time from which [`Self::expire`] may decide another time point.
    pub fn deadline(&self) -> Option<u64> {
        self.engine.deadline
    }

    /// Reports each point that can be decided if no other comes before `time`.
    pub fn expire(&mut self, time: u64, report: impl FnMut(Matches)) -> Result<(), Fault> {
        self.engine.quiet_until = time;
        self.decide(report)
    }

    pub fn save(&self) -> SavedMonitor {
        let mut saver = Saver::new(&self.engine.input.heap);
        let engine = self.engine.save(&self.program, &mut saver);
        let (next, deadline) = (self.next, self.engine.deadline);
        SavedMonitor { next, deadline, engine, values: saver.values }
    }

    /// Goes on from a saved state. This monitor must be new, and have the same formula.
    pub fn load(&mut self, saved: SavedMonitor) -> Result<(), WrongState> {
        let loader = Loader::new(saved.values, &mut self.engine.input.heap)?;
        (self.next, self.engine.deadline) = (saved.next, saved.deadline);
        self.engine.load(saved.engine, &loader)
    }

    #[inline]
    fn decide(&mut self, mut report: impl FnMut(Matches)) -> Result<(), Fault> {
        self.engine.deadline = None;
        while self.engine.prepare(&self.program, &self.query, self.next) {
            let (point, time) = (self.next, self.engine.points.get(self.next).time);
            if time == END_OF_TIME {
                break;
            }
            self.engine.solve(&self.query, point, usize::MAX, &mut self.results);
            self.engine.check_fault()?;
            if self.results.count > 0 {
                self.results.order(&self.engine.input.heap, &mut self.order);
                report(Matches { monitor: self, point, time });
            }
            (self.next, self.engine.deadline) = (self.next + 1, None);
            self.engine.points.drop_before(self.next.saturating_sub(self.program.history));
        }
        Ok(())
    }

    /// Ends the log as MonPoly does, with an empty time point infinitely far off. What was still
    /// awaited has then not happened.
    pub fn finish(&mut self, report: impl FnMut(Matches)) -> Result<(), Fault> {
        self.step(END_OF_TIME, report)
    }

    /// Measuring takes a pass over the points that are held, so it waits for as many new ones.
    #[inline]
    fn measure(&mut self) -> Result<(), Fault> {
        let end = self.engine.points.end();
        if end >= self.measure_at {
            self.measure_at = end + 64 + (end - self.next);
            if self.engine.bytes() + self.engine.points.bytes() > self.memory {
                return Err(Fault::Memory(self.memory));
            }
        }
        Ok(())
    }
}

impl Matches<'_> {
    /// The number of the time point.
    pub fn point(&self) -> u64 {
        self.point
    }

    /// Appends the line that MonPoly prints.
    pub fn write(&self, out: &mut Vec<u8>) {
        let Monitor { order, results, engine, columns, .. } = self.monitor;
        let mut digits = itoa::Buffer::new();
        out.push(b'@');
        engine.input.time(self.time).write(out);
        out.extend(b" (time point ");
        out.extend(digits.format(self.point).as_bytes());
        out.extend(b"):");
        if columns.is_empty() {
            return out.extend(b" true\n");
        }
        for &at in order {
            for (column, &word) in results.tuple(at).iter().enumerate() {
                out.extend(if column == 0 { &b" ("[..] } else { b"," });
                engine.input.heap.value(word).write(out);
            }
            out.push(b')');
        }
        out.push(b'\n');
    }

    pub fn findings(&self) -> impl Iterator<Item = Finding> {
        let Monitor { order, results, engine, columns, program, thresholds, .. } = self.monitor;
        let unexplained = Explanation::default();
        order.iter().map(move |&at| {
            let explanation = results.explanations.get(at).unwrap_or(&unexplained);
            let values =
                results.tuple(at).iter().map(|&word| engine.input.heap.value(word).into_owned());
            let values = columns.iter().cloned().zip(values).collect();
            let mut finding =
                explanation.finding(self.point, self.time, &engine.input, &program.texts);
            finding.values = values;
            thresholds.apply(&mut finding);
            finding
        })
    }
}
