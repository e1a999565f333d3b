//! Keeps the table of a bounded `UNTIL`, which `EVENTUALLY` also is, by running its operands ahead.
//!
//! Of all the occurrences of a tuple that are near enough for the interval, only the last matters.

use std::mem::take;

use super::evaluator::Engine;
use super::queue::Queue;
use super::solve::Results;
use super::table::Stamp;
use crate::heap::Word;
use crate::plan::{Program, Streak, Until};

impl Engine {
    /// Moves the table on to time point `at`, if the log reaches past the end of its interval.
    pub(super) fn step_until(
        &mut self,
        program: &Program,
        store: usize,
        until: &Until,
        at: u64,
    ) -> bool {
        let now = Stamp { time: self.points.get(at).time, point: at };
        loop {
            let fed = self.stores[store].fed;
            if fed == self.points.end() {
                if self.has_passed(now.time.saturating_add(until.interval.high)) {
                    break;
                }
                return false;
            }
            let seen = Stamp { time: self.points.get(fed).time, point: fed };
            if seen.time - now.time > until.interval.high {
                break;
            }
            let queries = until.left.iter().map(|streak| &streak.query);
            if !queries.chain([&until.right]).all(|query| self.prepare(program, query, fed)) {
                return false;
            }
            self.feed(store, until, now, seen);
            self.stores[store].fed += 1;
        }
        let passed = |seen: Stamp| seen.point < at || seen.time - now.time < until.interval.low;
        if let Some(mut due) = self.stores[store].deferred.remove(&at) {
            let mut entry = take(&mut self.buffer);
            while let Some(seen) = due.pop(|_| true, &mut entry) {
                let (tuple, cause) = entry.split_at(self.tables[until.table].width());
                if !passed(seen) {
                    self.keep_latest(until, seen, tuple, cause);
                }
            }
            self.buffer = entry;
        }
        let (state, tables, buffer) = (&mut self.stores[store], &mut self.tables, &mut self.buffer);
        Self::expire(tables, &[until.table], &mut state.expiring, buffer, passed);
        for (streak, queue) in until.left.iter().zip(&mut state.streaks).filter(|(s, _)| !s.holds) {
            Self::expire(tables, &[streak.table], queue, buffer, |failed| failed.point <= at);
        }
        true
    }

    /// Runs the operands at the time point `seen`, while the table is being moved to `now`.
    fn feed(&mut self, store: usize, until: &Until, now: Stamp, seen: Stamp) {
        let mut results = take(&mut self.results);
        self.solve(&until.right, seen.point, usize::MAX, &mut results);
        for (tuple, cause) in results.iter(self.tables[until.table].width()) {
            let starts = until.left.iter().map(|streak| self.streak_start(streak, tuple, seen));
            match starts.max() {
                Some(start) if start > now.point => {
                    self.stores[store].deferred.entry(start).or_default().push(seen, tuple, cause);
                }
                _ => self.keep_latest(until, seen, tuple, cause),
            }
            self.stores[store].expiring.push(seen, tuple, &[]);
        }
        self.stores[store].streaks.resize_with(until.left.len(), Queue::default);
        for (place, streak) in until.left.iter().enumerate() {
            self.solve(&streak.query, seen.point, usize::MAX, &mut results);
            self.extend_streak(store, place, streak, seen.point, &results);
        }
        self.results = results;
    }

    #[inline]
    fn keep_latest(&mut self, until: &Until, seen: Stamp, tuple: &[Word], cause: &[Word]) {
        let table = &mut self.tables[until.table];
        let row = table.row(tuple);
        if row.is_none_or(|row| table.stamp(row).point < seen.point) {
            table.put(row, tuple, seen, cause);
        }
    }

    /// The first time point from which a conjunct on the left has held for `tuple`, up to `seen`.
    fn streak_start(&self, streak: &Streak, tuple: &[Word], seen: Stamp) -> u64 {
        let table = &self.tables[streak.table];
        let row = table.find(streak.columns.iter().map(|&column| tuple[column]));
        row.map_or(if streak.holds { seen.point } else { 0 }, |row| table.stamp(row).time)
    }

    /// In a streak's table, a stamp's `point` is where the query last gave the key, and its `time`
    /// holds no time but the point at which the streak starts.
    fn extend_streak(
        &mut self,
        store: usize,
        place: usize,
        streak: &Streak,
        point: u64,
        keys: &Results,
    ) {
        let (table, queue) =
            (&mut self.tables[streak.table], &mut self.stores[store].streaks[place]);
        for (key, _) in keys.iter(table.width()) {
            let row = table.row(key);
            let start = if streak.holds {
                row.map_or(point, |row| table.stamp(row).time)
            } else {
                point + 1
            };
            table.put(row, key, Stamp { time: start, point }, &[]);
            queue.push(Stamp { time: start, point }, key, &[]);
        }
        if streak.holds {
            Self::expire(&mut self.tables, &[streak.table], queue, &mut self.buffer, |held| {
                held.point < point
            });
        }
    }
}
