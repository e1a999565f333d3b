//! The time points that wait to be judged, earliest first.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use serde::{Deserialize, Serialize};

use crate::clock::Timestamp;
use crate::input::{Input, Parked};

/// Records sort by time, and then by arrival.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Record {
    pub time: Timestamp,
    pub arrival: u64,
    pub log: u32,
    pub line: u64,
    /// `None` for a line that has only a time.
    pub events: Option<Parked>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Queue {
    /// Those that came in order, as nearly all do.
    ordered: VecDeque<Record>,
    others: BinaryHeap<Reverse<Record>>,
    arrivals: u64,
    /// The memory that they hold, in words.
    pub words: usize,
    /// The time of the last that was taken.
    pub taken: u64,
}

/// What a record costs besides its events.
const RECORD_WORDS: usize = 12;

impl Queue {
    #[inline(always)]
    pub fn push(&mut self, mut record: Record, input: &Input) {
        (record.arrival, self.arrivals) = (self.arrivals, self.arrivals + 1);
        self.words += words(&record, input);
        match self.ordered.back() {
            Some(last) if record.time < last.time => self.others.push(Reverse(record)),
            _ => self.ordered.push_back(record),
        }
    }

    /// Takes the earliest, if it is no later than `horizon`.
    #[inline(always)]
    pub fn pop(&mut self, horizon: u64, input: &Input) -> Option<Record> {
        let is_due = |record: &Record| record.time.milliseconds <= horizon;
        let record = match (self.ordered.front(), self.others.peek()) {
            (first, Some(Reverse(other))) if first.is_none_or(|first| other < first) => {
                is_due(other).then_some(())?;
                self.others.pop()?.0
            }
            (first, _) => {
                is_due(first?).then_some(())?;
                self.ordered.pop_front()?
            }
        };
        self.words -= words(&record, input);
        self.taken = record.time.milliseconds;
        Some(record)
    }
}

#[inline(always)]
fn words(record: &Record, input: &Input) -> usize {
    RECORD_WORDS + record.events.map_or(0, |place| input.parked[place as usize].len())
}
