//! The engine's state, and how it moves from one time point to the next.

use std::collections::BTreeMap;

use super::points::Points;
use super::queue::Queue;
use super::solve::{Results, Scratch, Solver};
use super::table::{Stamp, Table};
use crate::error::Fault;
use crate::event::atoms;
use crate::heap::{Marks, Word};
use crate::input::Input;
use crate::plan::{Planner, Program, Query, Step, Store};

pub(crate) struct Engine {
    pub input: Input,
    pub points: Points,
    pub scratch: Scratch,
    /// No time point is expected before this time, so a look ahead that ends earlier is complete.
    pub quiet_until: u64,
    /// If a look ahead was found incomplete, the `quiet_until` that would complete it.
    pub deadline: Option<u64>,
    pub(super) tables: Vec<Table>,
    pub(super) stores: Vec<State>,
    /// The time point on trial, and how to take it back.
    pub(super) trial: Option<u64>,
    pub(super) undo: Vec<Undo>,
    /// The size of the heap at which to look for garbage.
    collect_at: usize,
    pub(super) results: Results,
    pub(super) buffer: Vec<Word>,
}

/// A store's place in the log, and what it must do later.
#[derive(Default)]
pub(super) struct State {
    /// The next time point that the table must describe.
    pub(super) next: u64,
    /// `UNTIL`: the next time point at which to run the operands.
    pub(super) fed: u64,
    /// Tuples in the order in which they leave the interval.
    pub(super) expiring: Queue,
    /// `SINCE`: tuples too young for the interval.
    pub(super) waiting: Queue,
    /// `UNTIL`: tuples that hold only from a later time point, by that point.
    pub(super) deferred: BTreeMap<u64, Queue>,
    /// `UNTIL`: for each conjunct on the left, its keys in the order in which they were seen.
    pub(super) streaks: Vec<Queue>,
}

pub(super) enum Undo {
    Row { table: usize, tuple: Box<[Word]>, before: Option<(Stamp, Box<[Word]>)> },
    Queues { store: usize, expiring: usize, waiting: usize },
    Ending { table: usize },
}

/// Garbage below this size is not worth a collection.
const LEAST_GARBAGE: usize = 256 << 10;

impl Engine {
    /// An engine for all that was planned, and the program that it is to be run with.
    pub fn new(planner: Planner, explain: bool) -> (Self, Program) {
        let Planner { program, signature, mut heap, .. } = planner;
        let mut tables: Vec<Table> = program.tables.iter().map(Table::new).collect();
        for &(predicate, table) in &program.lookups {
            for row in signature.predicates()[predicate].rows.iter().flatten() {
                tables[table].add(&row.iter().map(|value| heap.word(value)).collect::<Vec<_>>());
            }
            // The cap is on what a run makes the monitor remember.
            tables[table].bytes = 0;
        }
        heap.pin();
        let trail = explain.then(Vec::new);
        let engine = Self {
            collect_at: heap.bytes + LEAST_GARBAGE,
            input: Input::new(signature.clone(), heap, program.wanted.clone()),
            points: Points::default(),
            scratch: Scratch { slots: program.slots.clone(), trail, ..Scratch::default() },
            quiet_until: 0,
            deadline: None,
            tables,
            stores: program.stores.iter().map(|_| State::default()).collect(),
            trial: None,
            undo: Vec::new(),
            results: Results::default(),
            buffer: Vec::new(),
        };
        (engine, program)
    }

    /// Makes the input's events the next time point. `also` marks the caller's own words.
    #[inline]
    pub fn push(&mut self, time: u64, also: impl FnOnce(&mut Marks)) {
        self.quiet_until = 0;
        self.points.push(time, &mut self.input);
        if self.input.heap.bytes > self.collect_at {
            self.collect(also);
        }
    }

    /// Brings the stores of `query` to time point `at`. False if the log is not yet long enough.
    #[inline(always)]
    pub fn prepare(&mut self, program: &Program, query: &Query, at: u64) -> bool {
        if at + query.ahead < self.points.end() {
            return query.needs.is_empty() || self.bring_all(program, &query.needs, at);
        }
        query.ahead > 0 && at < self.points.end() && self.prepare_at_end(program, query, at)
    }

    /// A `NEXT` needs no next time point once its interval has passed.
    #[inline(never)]
    fn prepare_at_end(&mut self, program: &Program, query: &Query, at: u64) -> bool {
        let last = self.points.end() - 1;
        // A store that is not read is still brought along, since the points behind it will go.
        let reached = |&(store, offset): &(usize, i64)| (store, offset.min((last - at) as i64));
        self.has_passed(self.points.get(last).time.saturating_add(query.next_within))
            && self.bring_all(program, &query.needs.iter().map(reached).collect::<Vec<_>>(), at)
    }

    /// Whether no more time points are expected up to `time`.
    #[inline]
    pub(super) fn has_passed(&mut self, time: u64) -> bool {
        self.deadline = time.checked_add(1);
        time < self.quiet_until
    }

    /// Prepares the queries of all goals, which never look ahead.
    #[inline]
    pub fn prepare_all(&mut self, program: &Program, at: u64) {
        self.bring_all(program, &program.needs, at);
    }

    /// Runs a prepared query until it has `enough` results.
    #[inline(always)]
    pub fn solve(&mut self, query: &Query, at: u64, enough: usize, results: &mut Results) {
        results.count = 0;
        if self.may_succeed(query, at) {
            self.run(query, at, enough, results);
        }
    }

    /// Most queries start with an event, which most time points lack.
    #[inline(always)]
    pub fn may_succeed(&self, query: &Query, at: u64) -> bool {
        match query.steps[..] {
            [Step::Event { predicate, .. }, ..]
            | [Step::Check { expect: true, .. }, Step::Event { predicate, .. }, ..] => {
                self.points.get(at).may_have(predicate)
            }
            _ => true,
        }
    }

    fn run(&mut self, query: &Query, at: u64, enough: usize, results: &mut Results) {
        results.words.clear();
        results.explanations.clear();
        let (steps, tables, points) = (&query.steps[..], &self.tables[..], &self.points);
        let (heap, scratch) = (&mut self.input.heap, &mut self.scratch);
        Solver { steps, tables, points, heap, scratch, results, enough }.run(0, at);
        self.scratch.trail.iter_mut().for_each(Vec::clear);
    }

    #[inline]
    pub fn check_fault(&mut self) -> Result<(), Fault> {
        if self.scratch.fault.is_some() {
            self.scratch.fault.take().map_or(Ok(()), Err)
        } else {
            Ok(())
        }
    }

    /// From now on, records how to take back the newest time point, if that is `wanted`.
    pub fn begin_trial(&mut self, wanted: bool) {
        self.trial = self.points.end().checked_sub(1).filter(|_| wanted);
        self.undo.clear();
    }

    /// Takes back the time point on trial. What only the passing of time did stays done, since the
    /// next time point cannot be earlier.
    pub fn roll_back(&mut self) {
        let Some(point) = self.trial.take() else { return };
        while let Some(undo) = self.undo.pop() {
            match undo {
                Undo::Row { table, tuple, before } => {
                    let table = &mut self.tables[table];
                    match (table.row(&tuple), before) {
                        (row, Some((stamp, cause))) => table.put(row, &tuple, stamp, &cause),
                        (row, None) => row.into_iter().for_each(|row| table.remove(row)),
                    }
                }
                Undo::Queues { store, expiring, waiting } => {
                    self.stores[store].expiring.truncate(expiring);
                    self.stores[store].waiting.truncate(waiting);
                }
                Undo::Ending { table } => drop(self.tables[table].endings.pop_back()),
            }
        }
        self.stores.iter_mut().for_each(|state| state.next = state.next.min(point));
        self.points.drop_newest();
    }

    /// The memory that the tables and queues account for.
    #[inline]
    pub fn bytes(&self) -> usize {
        let tables: usize = self.tables.iter().map(|table| table.bytes).sum();
        tables + self.stores.iter().map(State::bytes).sum::<usize>()
    }

    #[inline]
    fn bring_all(&mut self, program: &Program, needs: &[(usize, i64)], at: u64) -> bool {
        needs.iter().all(|&(store, offset)| {
            at.checked_add_signed(offset).is_none_or(|at| self.bring(program, store, at))
        })
    }

    #[inline]
    fn bring(&mut self, program: &Program, store: usize, at: u64) -> bool {
        while let next = self.stores[store].next
            && next <= at
        {
            let done = match &program.stores[store] {
                Store::Since(since) => self.step_since(program, store, since, next),
                Store::Until(until) => self.step_until(program, store, until, next),
                Store::EventIndex { predicate, table } => {
                    self.index_events(*predicate, *table, next)
                }
            };
            if !done {
                return false;
            }
            self.stores[store].next += 1;
        }
        true
    }

    fn index_events(&mut self, wanted: usize, table: usize, at: u64) -> bool {
        let (point, table) = (self.points.get(at), &mut self.tables[table]);
        if !table.is_empty() {
            table.clear();
        }
        if point.needs_index() {
            atoms(&point.words).filter(|atom| atom.0 == wanted).for_each(|atom| table.add(atom.1));
        }
        true
    }

    /// Removes the rows that `expired` condemns from `tables`, as `queue` comes to them.
    #[inline]
    pub(super) fn expire(
        tables: &mut [Table],
        which: &[usize],
        queue: &mut Queue,
        buffer: &mut Vec<Word>,
        expired: impl Fn(Stamp) -> bool,
    ) {
        while queue.pop(&expired, buffer).is_some() {
            for &table in which {
                let table = &mut tables[table];
                if let Some(row) = table.row(buffer).filter(|&row| expired(table.stamp(row))) {
                    table.remove(row);
                }
            }
        }
    }

    #[cold]
    fn collect(&mut self, also: impl FnOnce(&mut Marks)) {
        let state = self.bytes() + self.points.bytes();
        let heap = &mut self.input.heap;
        heap.collect(|marks| {
            self.input.parked.iter().for_each(|words| marks.keep(words));
            self.points.mark(marks);
            self.tables.iter().for_each(|table| table.mark(marks));
            self.stores.iter().flat_map(State::queues).for_each(|queue| queue.mark(marks));
            also(marks);
        });
        self.scratch.patterns.retain(|&(_, source), _| heap.is_pinned(source));
        // Waiting for garbage in proportion to the state keeps the cost of an event constant.
        self.collect_at = heap.bytes + LEAST_GARBAGE.max(heap.bytes.max(state) / 2);
    }
}

impl State {
    #[inline]
    fn bytes(&self) -> usize {
        if self.deferred.is_empty() && self.streaks.is_empty() {
            return self.expiring.bytes + self.waiting.bytes;
        }
        self.queues().map(|queue| queue.bytes).sum()
    }

    fn queues(&self) -> impl Iterator<Item = &Queue> {
        [&self.expiring, &self.waiting]
            .into_iter()
            .chain(self.deferred.values())
            .chain(&self.streaks)
    }
}
