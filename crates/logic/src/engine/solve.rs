//! Runs a query by backtracking.

use std::mem::take;

use foldhash::HashMap;
use regex::bytes::Regex;

use super::points::Points;
use super::running::reduce;
use super::table::{Group, Row, Table};
use crate::error::Fault;
use crate::event::atoms;
use crate::explanation::Explanation;
use crate::formula::Direction;
use crate::heap::{Heap, Word};
use crate::limits;
use crate::plan::{Arg, Fold, Probe, Step};
use crate::term::{Reducer, Syntax};

/// What a query emitted.
#[derive(Default)]
pub(crate) struct Results {
    pub count: usize,
    pub words: Vec<Word>,
    /// One for each result, if causes are wanted.
    pub explanations: Vec<Explanation>,
}

impl Results {
    #[inline]
    pub fn tuple(&self, at: usize) -> &[Word] {
        let width = self.words.len() / self.count;
        &self.words[at * width..][..width]
    }

    /// Fills `order` with the places of the distinct tuples, least first.
    #[inline]
    pub fn order(&self, heap: &Heap, order: &mut Vec<usize>) {
        order.clear();
        order.extend(0..self.count);
        if self.count > 1 {
            order.sort_by(|&a, &b| heap.compare_all(self.tuple(a), self.tuple(b)));
            order.dedup_by_key(|&mut at| self.tuple(at));
        }
    }

    /// Each tuple with the events behind it.
    #[inline]
    pub fn iter(&self, width: usize) -> impl Iterator<Item = (&[Word], &[Word])> {
        let seen = |at| {
            self.explanations.get(at).map_or(&[][..], |explanation: &Explanation| &explanation.seen)
        };
        (0..self.count).map(move |at| (&self.words[at * width..][..width], seen(at)))
    }
}

/// What lasts from one query to the next.
#[derive(Default)]
pub(crate) struct Scratch {
    pub slots: Vec<Word>,
    pub patterns: HashMap<(Syntax, Word), Regex>,
    /// Once set, results mean nothing until it is taken.
    pub fault: Option<Fault>,
    /// The events and rows that the steps so far matched. `None` if causes are not wanted.
    pub trail: Option<Vec<Evidence>>,
}

pub(crate) enum Evidence {
    /// The event that is `place`th in its time point.
    Event {
        point: u64,
        place: usize,
    },
    /// A row of the table that indexes a time point with many events.
    Indexed {
        point: u64,
        predicate: usize,
        table: usize,
        row: Row,
    },
    Row {
        table: usize,
        row: Row,
    },
    /// The rows that were aggregated.
    Group {
        table: usize,
        index: usize,
        head: Row,
        len: u32,
    },
    /// The check at this step found nothing.
    Absent(usize),
    Gathered(Box<Explanation>),
}

pub(super) struct Solver<'a> {
    pub steps: &'a [Step],
    pub tables: &'a [Table],
    pub points: &'a Points,
    pub heap: &'a mut Heap,
    pub scratch: &'a mut Scratch,
    pub results: &'a mut Results,
    /// Stop at this many results.
    pub enough: usize,
}

impl<'a> Solver<'a> {
    /// Runs the steps from `step` at time point `at`. Returns whether the search is over.
    pub fn run(&mut self, mut step: usize, mut at: u64) -> bool {
        loop {
            let next = step + 1;
            step = match &self.steps[step] {
                Step::Event { predicate, args, index } => {
                    return self.event(*predicate, args, index.as_ref(), next, at);
                }
                Step::Probe(probe) => {
                    return self
                        .probe(probe, next, at, |row| Evidence::Row { table: probe.table, row });
                }
                Step::Assign(slot, expr) => {
                    self.scratch.slots[*slot] = self.evaluate(expr);
                    next
                }
                Step::Compare { test, left, right } if self.compare(test, left, right) => next,
                Step::Compute { test, args } if self.compute(test, args, at) => next,
                Step::Compare { .. } | Step::Compute { .. } => return false,
                Step::Check { expect, end, text } => {
                    let depth = self.depth();
                    let stop = self.run(next, at) == *expect && {
                        text.iter().for_each(|_| self.remember(|| Evidence::Absent(step)));
                        self.run(*end, at)
                    };
                    return self.unwind(depth, stop);
                }
                Step::Found => return true,
                Step::Branch(starts) => return starts.iter().any(|&start| self.run(start, at)),
                Step::Jump(target) => *target,
                Step::Shift(direction, interval) => {
                    let to = if *direction == Direction::Past {
                        at.checked_sub(1)
                    } else {
                        Some(at + 1).filter(|&next| next < self.points.end())
                    };
                    let distance = |to| self.points.get(at).time.abs_diff(self.points.get(to).time);
                    let Some(to) = to.filter(|&to| interval.contains(distance(to))) else {
                        return false;
                    };
                    at = to;
                    next
                }
                Step::Summary { probe, over, fold } => {
                    return self.summary(probe, *over, fold, next, at);
                }
                Step::Gather { end, width, groups, fold } => {
                    let gathered = self.gather(next, at);
                    return self.fold_gathered(&gathered, *width, groups, fold, *end, at);
                }
                Step::Emit(slots) => {
                    self.results.words.extend(slots.iter().map(|&slot| self.scratch.slots[slot]));
                    self.results.count += 1;
                    if let Some(trail) = &self.scratch.trail {
                        let explanation = self.explain(trail);
                        self.results.explanations.push(explanation);
                    }
                    return self.results.count >= self.enough;
                }
            };
        }
    }

    #[inline]
    pub fn accept(&mut self, arg: Arg, word: Word) -> bool {
        match arg {
            Arg::Same(slot) => self.scratch.slots[slot] == word,
            Arg::Bind(slot) => {
                self.scratch.slots[slot] = word;
                true
            }
        }
    }

    fn event(
        &mut self,
        wanted: usize,
        args: &[Arg],
        index: Option<&Probe>,
        next: usize,
        at: u64,
    ) -> bool {
        let point = self.points.get(at);
        if let Some(probe) = index.filter(|_| point.needs_index()) {
            let evidence =
                |row| Evidence::Indexed { point: at, predicate: wanted, table: probe.table, row };
            return self.probe(probe, next, at, evidence);
        }
        atoms(&point.words).enumerate().any(|(place, (predicate, words))| {
            predicate == wanted
                && args.iter().zip(words).all(|(&arg, &word)| self.accept(arg, word))
                && self.proceed(|| Evidence::Event { point: at, place }, next, at)
        })
    }

    fn probe(
        &mut self,
        probe: &Probe,
        next: usize,
        at: u64,
        evidence: impl Fn(Row) -> Evidence,
    ) -> bool {
        let table = &self.tables[probe.table];
        let key = probe.key.iter().map(|&slot| self.scratch.slots[slot]);
        let Some(index) = probe.index else {
            return table.find(key).is_some_and(|row| self.proceed(|| evidence(row), next, at));
        };
        table.members(index, table.group(index, key)).any(|row| {
            self.accept_rest(probe, table.tuple(row)) && self.proceed(|| evidence(row), next, at)
        })
    }

    #[inline]
    fn accept_rest(&mut self, probe: &Probe, tuple: &[Word]) -> bool {
        probe.rest.iter().all(|&(column, arg)| self.accept(arg, tuple[column]))
    }

    fn summary(&mut self, probe: &Probe, over: usize, fold: &Fold, next: usize, at: u64) -> bool {
        let (table, index) = (&self.tables[probe.table], probe.index.unwrap_or_default());
        let visit = |solver: &mut Self, group: &Group| {
            let rows = || table.members(index, Some(group));
            let result =
                match group.running.as_ref().map(|kept| kept.result(fold.reducer, group.len)) {
                    _ if fold.reducer == Reducer::Count => Word::natural(group.len.into()),
                    Some(Some(value)) => solver.heap.word(&value),
                    _ => {
                        let mut values: Vec<Word> =
                            rows().map(|row| table.tuple(row)[over]).collect();
                        reduce(fold.reducer, &mut values, solver.heap)
                    }
                };
            let evidence =
                || Evidence::Group { table: probe.table, index, head: group.head, len: group.len };
            solver.accept(fold.result, result) && solver.proceed(evidence, next, at)
        };
        if !probe.rest.is_empty() {
            let mut groups = table.groups(index);
            return groups.any(|g| self.accept_rest(probe, table.tuple(g.head)) && visit(self, g));
        }
        match table.group(index, probe.key.iter().map(|&slot| self.scratch.slots[slot])) {
            Some(group) => visit(self, group),
            None => self.fold_nothing(fold, next, at),
        }
    }

    /// Runs the body of an aggregation to its end, apart from the query round it.
    fn gather(&mut self, start: usize, at: u64) -> Results {
        let mut gathered = Results::default();
        let outer = self.scratch.trail.as_mut().map(take);
        let (steps, tables, points) = (self.steps, self.tables, self.points);
        let (heap, scratch, results) = (&mut *self.heap, &mut *self.scratch, &mut gathered);
        Solver { steps, tables, points, heap, scratch, results, enough: usize::MAX }.run(start, at);
        self.scratch.trail = outer;
        gathered
    }

    fn fold_gathered(
        &mut self,
        all: &Results,
        width: usize,
        groups: &[Arg],
        fold: &Fold,
        next: usize,
        at: u64,
    ) -> bool {
        let mut rows: Vec<_> = all.iter(width).collect();
        rows.sort_by_key(|&(tuple, _)| tuple);
        rows.dedup_by_key(|&mut (tuple, _)| tuple);
        if rows.is_empty() {
            return self.fold_nothing(fold, next, at);
        }
        let key = groups.len();
        rows.chunk_by(|a, b| a.0[..key] == b.0[..key]).any(|rows| {
            let mut values: Vec<Word> = rows.iter().map(|(tuple, _)| tuple[key]).collect();
            let result = reduce(fold.reducer, &mut values, self.heap);
            let evidence = || {
                let mut explanation = Explanation::default();
                rows.iter()
                    .take(limits::GROUP_CAUSES)
                    .for_each(|(_, seen)| explanation.see_all(seen));
                explanation.omit(at, rows.len().saturating_sub(limits::GROUP_CAUSES));
                Evidence::Gathered(explanation.into())
            };
            groups.iter().zip(rows[0].0).all(|(&arg, &word)| self.accept(arg, word))
                && self.accept(fold.result, result)
                && self.proceed(evidence, next, at)
        })
    }

    fn fold_nothing(&mut self, fold: &Fold, next: usize, at: u64) -> bool {
        fold.empty.is_some_and(|empty| self.accept(fold.result, empty) && self.run(next, at))
    }

    #[inline]
    fn proceed(&mut self, evidence: impl FnOnce() -> Evidence, next: usize, at: u64) -> bool {
        let depth = self.depth();
        self.remember(evidence);
        let stop = self.run(next, at);
        self.unwind(depth, stop)
    }

    #[inline]
    fn depth(&self) -> usize {
        self.scratch.trail.as_ref().map_or(0, Vec::len)
    }

    #[inline]
    fn remember(&mut self, evidence: impl FnOnce() -> Evidence) {
        if let Some(trail) = &mut self.scratch.trail {
            trail.push(evidence());
        }
    }

    /// After a success the evidence stays, so that a check hands it to the steps that follow it.
    #[inline]
    fn unwind(&mut self, depth: usize, stop: bool) -> bool {
        if let Some(trail) = self.scratch.trail.as_mut().filter(|_| !stop) {
            trail.truncate(depth);
        }
        stop
    }

    fn explain(&self, trail: &[Evidence]) -> Explanation {
        let mut explanation = Explanation::default();
        for evidence in trail {
            match *evidence {
                Evidence::Event { point, place } => {
                    let found = self.points.get(point);
                    if let Some((predicate, args)) = atoms(&found.words).nth(place) {
                        explanation.see(point, found.time, predicate, args);
                    }
                }
                Evidence::Indexed { point, predicate, table, row } => {
                    explanation.see(
                        point,
                        self.points.get(point).time,
                        predicate,
                        self.tables[table].tuple(row),
                    );
                }
                Evidence::Row { table, row } => explanation.see_all(self.tables[table].cause(row)),
                Evidence::Group { table, index, head, len } => {
                    let table = &self.tables[table];
                    let rows = table.members_from(index, Some(head)).take(limits::GROUP_CAUSES);
                    rows.for_each(|row| explanation.see_all(table.cause(row)));
                    let group = table.stamp(head).point;
                    explanation.omit(group, (len as usize).saturating_sub(limits::GROUP_CAUSES));
                }
                Evidence::Absent(step) => self.explain_absence(step, &mut explanation),
                Evidence::Gathered(ref gathered) => explanation.merge(gathered),
            }
        }
        explanation
    }

    /// Names what was missing and, if it was a row of a `SINCE`, the event that ended it.
    fn explain_absence(&self, step: usize, explanation: &mut Explanation) {
        if let Step::Check { text: Some(text), .. } = self.steps[step] {
            explanation.miss(text);
        }
        if let [Step::Probe(probe @ Probe { index: None, .. }), Step::Found, ..] =
            &self.steps[step + 1..]
        {
            let key = || probe.key.iter().map(|&slot| &self.scratch.slots[slot]);
            let mut endings = self.tables[probe.table].endings.iter();
            if let Some(ending) = endings.rfind(|ending| key().eq(&ending[..probe.key.len()])) {
                explanation.see_all(&ending[probe.key.len()..]);
            }
        }
    }
}
