//! What a run must still do: a set of alternatives, one of which must be met.

use std::mem::take;

use smallvec::SmallVec;

use crate::explanation::Explanation;
use crate::heap::{Word, weight};

/// An instance of an operator.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Pending {
    pub operator: usize,
    /// The times between which it counts. `from` is zero once it has passed.
    pub from: u64,
    pub until: u64,
    pub values: SmallVec<[Word; 2]>,
}

/// With no alternative left, a clause is a violation.
#[derive(Clone, Default)]
pub(super) struct Clause {
    /// Sorted.
    pub alternatives: SmallVec<[Pending; 1]>,
    pub explanation: Explanation,
    /// The variables that it is about, by their place in the program's texts.
    pub values: SmallVec<[(usize, Word); 2]>,
}

impl Clause {
    #[inline]
    pub fn of(pending: Pending) -> Self {
        Self { alternatives: [pending].into(), ..Self::default() }
    }

    #[inline]
    pub fn is_violation(&self) -> bool {
        self.alternatives.is_empty()
    }

    #[inline]
    pub fn bytes(&self) -> usize {
        // Each alternative is also in the index of watches and perhaps in that of deadlines.
        let alternatives = self.alternatives.iter().map(|pending| 128 + weight(&pending.values));
        let values = self.values.iter().map(|&(_, word)| 8 + weight(&[word]));
        size_of::<Self>()
            + weight(&self.explanation.seen)
            + alternatives.chain(values).sum::<usize>()
    }

    /// Takes on the reasons of a clause that this one stems from.
    #[inline]
    pub fn inherit(
        &mut self,
        explanation: &Explanation,
        values: impl Iterator<Item = (usize, Word)>,
    ) {
        let (own_explanation, own_values) = (take(&mut self.explanation), take(&mut self.values));
        self.explanation.merge(explanation);
        self.explanation.merge(&own_explanation);
        values.for_each(|value| self.values.push(value));
        for &(name, word) in &own_values {
            if self.values.iter().all(|&(known, _)| known != name) {
                self.values.push((name, word));
            }
        }
    }

    /// Becomes the clause that is met if either is.
    pub fn join(&mut self, earlier: &Self) {
        self.alternatives.extend(earlier.alternatives.iter().cloned());
        self.alternatives.sort();
        self.alternatives.dedup();
        self.inherit(&earlier.explanation, earlier.values.iter().copied());
    }
}
