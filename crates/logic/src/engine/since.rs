//! Keeps the table of a `SINCE`, which `ONCE` also is.
//!
//! Of all the occurrences of a tuple that are old enough for the interval, only the newest matters.

use std::mem::take;

use super::evaluator::{Engine, Undo};
use super::solve::Results;
use super::table::{Row, Stamp};
use crate::heap::Word;
use crate::limits;
use crate::plan::{Ending, Program, Since};

impl Engine {
    /// Moves the table on to time point `at`, if the operands can be run there.
    pub(super) fn step_since(
        &mut self,
        program: &Program,
        store: usize,
        since: &Since,
        at: u64,
    ) -> bool {
        let queries = since
            .left
            .iter()
            .map(|(Ending::Listed { query, .. } | Ending::Tested { query, .. })| query);
        if !queries.chain([&since.right]).all(|query| self.prepare(program, query, at)) {
            return false;
        }
        let now = Stamp { time: self.points.get(at).time, point: at };
        self.age(store, since, now);

        let mut results = take(&mut self.results);
        for ending in &since.left {
            self.end_rows(since, ending, at, &mut results);
        }
        self.solve(&since.right, at, usize::MAX, &mut results);
        if results.count > 0 && self.trial == Some(at) {
            let state = &self.stores[store];
            let (expiring, waiting) = (state.expiring.len(), state.waiting.len());
            self.undo.push(Undo::Queues { store, expiring, waiting });
        }
        for (tuple, cause) in results.iter(program.tables[since.table].width) {
            if since.interval.low == 0 {
                self.admit(store, since, now, tuple, cause);
                continue;
            }
            if since.alive != since.table {
                // A live row's point is where its unbroken run began.
                let alive = &self.tables[since.alive];
                let row = alive.row(tuple);
                let point = row.map_or(at, |row| alive.stamp(row).point);
                self.record(since.alive, tuple, row, at);
                self.tables[since.alive].put(row, tuple, Stamp { point, ..now }, &[]);
            }
            self.stores[store].waiting.push(now, tuple, cause);
        }
        self.results = results;
        true
    }

    /// Does what the time alone decides: admits tuples that are old enough, and drops the too old.
    #[inline]
    fn age(&mut self, store: usize, since: &Since, now: Stamp) {
        let Since { table, alive, interval, .. } = *since;
        if interval.low > 0 {
            let mut entry = take(&mut self.buffer);
            let ripe = |seen: Stamp| now.time - seen.time >= interval.low;
            while let Some(seen) = self.stores[store].waiting.pop(ripe, &mut entry) {
                let (tuple, cause) = entry.split_at(self.tables[table].width());
                let live = &self.tables[alive];
                if alive == table
                    || live.row(tuple).is_some_and(|row| live.stamp(row).point <= seen.point)
                {
                    self.admit(store, since, seen, tuple, cause);
                }
            }
            self.buffer = entry;
        }
        let both = [table, alive];
        let tables = &both[..1 + usize::from(alive != table)];
        let expired = |seen: Stamp| now.time - seen.time > interval.high;
        Self::expire(
            &mut self.tables,
            tables,
            &mut self.stores[store].expiring,
            &mut self.buffer,
            expired,
        );
        let endings = &mut self.tables[table].endings;
        while endings.len() > limits::ENDINGS {
            endings.pop_front();
        }
    }

    #[inline]
    fn admit(&mut self, store: usize, since: &Since, seen: Stamp, tuple: &[Word], cause: &[Word]) {
        let table = &self.tables[since.table];
        let row = table.row(tuple);
        let bounded = since.interval.is_bounded();
        if row.is_some_and(|row| !bounded || table.stamp(row).time == seen.time) {
            return;
        }
        self.record(since.table, tuple, row, seen.point);
        self.tables[since.table].put(row, tuple, seen, cause);
        if bounded {
            self.stores[store].expiring.push(seen, tuple, &[]);
        }
    }

    /// Removes the rows for which one conjunct on the left fails.
    fn end_rows(&mut self, since: &Since, ending: &Ending, at: u64, results: &mut Results) {
        if self.tables[since.alive].is_empty() {
            return;
        }
        match ending {
            Ending::Listed { query, index } => {
                self.solve(query, at, usize::MAX, results);
                for (key, cause) in results.iter(self.tables[since.alive].key_width(*index)) {
                    self.end_group(since, *index, key, cause, at);
                }
            }
            Ending::Tested { query, index, slots } => {
                let alive = &self.tables[since.alive];
                let keys = alive.groups(*index).flat_map(|group| alive.key(*index, group.head));
                for key in keys.collect::<Vec<Word>>().chunks(slots.len()) {
                    slots
                        .iter()
                        .zip(key)
                        .for_each(|(&slot, &word)| self.scratch.slots[slot] = word);
                    self.solve(query, at, 1, results);
                    if results.count == 0 {
                        self.end_group(since, *index, key, &[], at);
                    }
                }
            }
        }
    }

    fn end_group(&mut self, since: &Since, index: usize, key: &[Word], cause: &[Word], at: u64) {
        let mut tuple = take(&mut self.buffer);
        while let Some(row) =
            self.tables[since.alive].group(index, key.iter().copied()).map(|g| g.head)
        {
            self.tables[since.alive].tuple(row).clone_into(&mut tuple);
            self.record(since.alive, &tuple, Some(row), at);
            self.tables[since.alive].remove(row);
            if since.alive != since.table
                && let Some(row) = self.tables[since.table].row(&tuple)
            {
                self.record(since.table, &tuple, Some(row), at);
                self.tables[since.table].remove(row);
            }
            if !cause.is_empty() {
                self.tables[since.table].endings.push_back([&tuple, cause].concat().into());
                self.undo.extend(
                    (self.trial == Some(at)).then_some(Undo::Ending { table: since.table }),
                );
            }
        }
        self.buffer = tuple;
    }

    /// Notes how to restore a tuple that the events of time point `at` are about to change.
    #[inline]
    fn record(&mut self, table: usize, tuple: &[Word], row: Option<Row>, at: u64) {
        if self.trial == Some(at) {
            let before = row
                .map(|row| (self.tables[table].stamp(row), self.tables[table].cause(row).into()));
            self.undo.push(Undo::Row { table, tuple: tuple.into(), before });
        }
    }
}
