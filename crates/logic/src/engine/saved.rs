//! An engine's state, in a form that another process can load.
//!
//! This is a stored format. Tables and stores are numbered as the planner makes them, so a change
//! to that order needs a new version of the state file, and a migration.

use serde::{Deserialize, Serialize};

use super::evaluator::{Engine, State};
use super::points::{Point, Points};
use super::queue::Queue;
use super::table::{Stamp, Table};
use crate::heap::Word;
use crate::plan::Program;
use crate::saved::{Loader, SavedWords, Saver, WrongState};

#[derive(Serialize, Deserialize)]
pub(crate) struct SavedEngine {
    first_point: u64,
    /// The time and the events of each.
    points: Vec<(u64, SavedWords)>,
    tables: Vec<SavedTable>,
    stores: Vec<SavedStore>,
    parked: Vec<SavedWords>,
    free_parking: Vec<u32>,
    clock_offsets: Vec<(u64, u64)>,
}

/// A time, a time point, and a tuple followed by its causes.
type SavedRow = (u64, u64, SavedWords);

#[derive(Serialize, Deserialize)]
struct SavedTable {
    width: usize,
    rows: Vec<SavedRow>,
    endings: Vec<SavedWords>,
}

#[derive(Serialize, Deserialize)]
struct SavedStore {
    next: u64,
    fed: u64,
    expiring: Vec<SavedRow>,
    waiting: Vec<SavedRow>,
    deferred: Vec<(u64, Vec<SavedRow>)>,
    streaks: Vec<Vec<SavedRow>>,
}

impl Engine {
    pub fn save(&self, program: &Program, saver: &mut Saver) -> SavedEngine {
        // The rows of a `[[table]]` are read again from their file, which may have changed.
        let is_lookup = |number| program.lookups.iter().any(|&(_, table)| table == number);
        let tables = self.tables.iter().enumerate();
        SavedEngine {
            first_point: self.points.first,
            points: self.points.points.iter().map(|at| (at.time, saver.words(&at.words))).collect(),
            tables: tables.map(|(n, table)| save_table(table, !is_lookup(n), saver)).collect(),
            stores: self.stores.iter().map(|state| save_store(state, saver)).collect(),
            parked: self.input.parked.iter().map(|words| saver.words(words)).collect(),
            free_parking: self.input.free.clone(),
            clock_offsets: self.input.clock.offsets.clone(),
        }
    }

    /// Loads a state into an engine that has seen no time point.
    pub fn load(&mut self, saved: SavedEngine, loader: &Loader) -> Result<(), WrongState> {
        let widths = saved.tables.iter().map(|table| table.width);
        if !widths.eq(self.tables.iter().map(Table::width))
            || saved.stores.len() != self.stores.len()
        {
            return Err(WrongState);
        }
        self.points = Points::default();
        self.points.first = saved.first_point;
        for (time, words) in saved.points {
            self.points.points.push_back(Point::new(time, loader.words(&words)?));
        }
        for (table, saved) in self.tables.iter_mut().zip(saved.tables) {
            for (time, point, words) in saved.rows {
                let words: Vec<Word> = loader.words(&words)?;
                let (tuple, cause) = words.split_at_checked(saved.width).ok_or(WrongState)?;
                table.put(table.row(tuple), tuple, Stamp { time, point }, cause);
            }
            table.endings = load_all(&saved.endings, |words| loader.words(words))?;
        }
        self.stores = load_all(&saved.stores, |store| load_store(store, loader))?;
        self.input.parked = load_all(&saved.parked, |words| loader.words(words))?;
        self.input.free = saved.free_parking;
        self.input.clock.offsets = saved.clock_offsets;
        Ok(())
    }
}

fn save_table(table: &Table, with_rows: bool, saver: &mut Saver) -> SavedTable {
    let mut rows: Vec<_> = table.rows().filter(|_| with_rows).collect();
    // A group lists its newest rows first, and those are the ones named as causes.
    rows.sort_unstable_by_key(|&row| (table.stamp(row).point, row));
    let row = |row| {
        let Stamp { time, point } = table.stamp(row);
        (time, point, saver.words(table.tuple(row).iter().chain(table.cause(row))))
    };
    SavedTable {
        width: table.width(),
        rows: rows.into_iter().map(row).collect(),
        endings: table.endings.iter().map(|words| saver.words(words)).collect(),
    }
}

fn save_store(state: &State, saver: &mut Saver) -> SavedStore {
    let mut queue = |queue: &Queue| -> Vec<SavedRow> {
        queue.iter().map(|(at, words)| (at.time, at.point, saver.words(words))).collect()
    };
    SavedStore {
        next: state.next,
        fed: state.fed,
        expiring: queue(&state.expiring),
        waiting: queue(&state.waiting),
        deferred: state.deferred.iter().map(|(&point, due)| (point, queue(due))).collect(),
        streaks: state.streaks.iter().map(queue).collect(),
    }
}

fn load_store(saved: &SavedStore, loader: &Loader) -> Result<State, WrongState> {
    let queue = |rows: &Vec<SavedRow>| {
        let mut queue = Queue::default();
        for &(time, point, ref words) in rows {
            queue.push(Stamp { time, point }, &loader.words::<Vec<_>>(words)?, &[]);
        }
        Ok(queue)
    };
    Ok(State {
        next: saved.next,
        fed: saved.fed,
        expiring: queue(&saved.expiring)?,
        waiting: queue(&saved.waiting)?,
        deferred: load_all(&saved.deferred, |(point, rows)| Ok((*point, queue(rows)?)))?,
        streaks: load_all(&saved.streaks, queue)?,
    })
}

fn load_all<S, T, All: FromIterator<T>>(
    saved: &[S],
    load: impl Fn(&S) -> Result<T, WrongState>,
) -> Result<All, WrongState> {
    saved.iter().map(load).collect()
}
