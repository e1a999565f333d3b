//! The time points that an engine can still reach.

use std::collections::VecDeque;

use crate::event::atoms;
use crate::heap::{Marks, Word, weight};
use crate::input::Input;

pub(crate) struct Point {
    pub time: u64,
    pub words: Vec<Word>,
    /// For each of its events, the bit of the predicate's number modulo 64.
    kinds: u64,
}

impl Point {
    #[inline]
    pub fn new(time: u64, words: Vec<Word>) -> Self {
        let kinds = atoms(&words).fold(0, |kinds, (predicate, _)| kinds | 1 << (predicate % 64));
        Self { time, words, kinds }
    }

    #[inline]
    pub fn may_have(&self, predicate: usize) -> bool {
        self.kinds >> (predicate % 64) & 1 == 1
    }

    /// Whether it has so many events that joining them needs an index.
    #[inline]
    pub fn needs_index(&self) -> bool {
        self.words.len() > 48
    }
}

#[derive(Default)]
pub(crate) struct Points {
    pub(super) points: VecDeque<Point>,
    pub(super) first: u64,
    /// The list of a dropped time point, to be filled again.
    spare: Vec<Word>,
}

impl Points {
    /// The number of the next time point.
    #[inline]
    pub fn end(&self) -> u64 {
        self.first + self.points.len() as u64
    }

    #[inline]
    pub fn get(&self, number: u64) -> &Point {
        &self.points[(number - self.first) as usize]
    }

    #[inline]
    pub fn push(&mut self, time: u64, input: &mut Input) {
        self.spare.clear();
        let words = std::mem::replace(&mut input.words, std::mem::take(&mut self.spare));
        self.points.push_back(Point::new(time, words));
    }

    pub fn drop_newest(&mut self) {
        self.spare = self.points.pop_back().map(|point| point.words).unwrap_or_default();
    }

    #[inline]
    pub fn drop_before(&mut self, number: u64) {
        while self.first < number
            && let Some(point) = self.points.pop_front()
        {
            (self.first, self.spare) = (self.first + 1, point.words);
        }
    }

    pub fn bytes(&self) -> usize {
        self.points.iter().map(|point| size_of::<Point>() + weight(&point.words)).sum()
    }

    pub fn mark(&self, marks: &mut Marks) {
        self.points.iter().for_each(|point| marks.keep(&point.words));
    }
}
