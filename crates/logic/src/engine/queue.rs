//! A first-in, first-out list of stamped tuples.

use std::collections::VecDeque;

use super::table::Stamp;
use crate::heap::{Marks, Word, weight};

#[derive(Default)]
pub(crate) struct Queue {
    /// Each entry's stamp and its number of words.
    entries: VecDeque<(Stamp, usize)>,
    words: VecDeque<Word>,
    pub bytes: usize,
}

const ENTRY_BYTES: usize = size_of::<(Stamp, usize)>();

impl Queue {
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    #[inline]
    pub fn push(&mut self, stamp: Stamp, tuple: &[Word], cause: &[Word]) {
        self.entries.push_back((stamp, tuple.len() + cause.len()));
        tuple.iter().chain(cause).for_each(|&word| self.words.push_back(word));
        self.bytes += ENTRY_BYTES + weight(tuple) + weight(cause);
    }

    /// Moves the oldest entry's words into `out`, if its stamp is `due`.
    #[inline]
    pub fn pop(&mut self, due: impl Fn(Stamp) -> bool, out: &mut Vec<Word>) -> Option<Stamp> {
        let (stamp, len) = self.entries.front().copied().filter(|&(stamp, _)| due(stamp))?;
        self.entries.pop_front();
        out.clear();
        out.extend((0..len).filter_map(|_| self.words.pop_front()));
        self.bytes -= ENTRY_BYTES + weight(out);
        Some(stamp)
    }

    /// Drops the newest entries until `len` remain.
    pub fn truncate(&mut self, len: usize) {
        for (_, words) in self.entries.drain(len..) {
            let dropped = self.words.drain(self.words.len() - words..);
            self.bytes -= ENTRY_BYTES + dropped.map(|word| weight(&[word])).sum::<usize>();
        }
    }

    /// The entries, oldest first.
    pub fn iter(&self) -> impl Iterator<Item = (Stamp, impl Iterator<Item = &Word>)> {
        let mut end = 0;
        self.entries.iter().map(move |&(stamp, len)| {
            end += len;
            (stamp, self.words.range(end - len..end))
        })
    }

    pub fn mark(&self, marks: &mut Marks) {
        marks.keep(&self.words);
    }
}
