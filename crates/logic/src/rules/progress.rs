//! Progression: what remains of a goal once one time point is known.
//!
//! The remainder is a conjunction of clauses, and a clause is a set of alternatives, one of which
//! must be met. As sets they cannot grow without end, and each can be put to sleep on its own.

use smallvec::SmallVec;

use super::clause::{Clause, Pending};
use super::obligations::Obligations;
use crate::engine::{Engine, Results};
use crate::error::Fault;
use crate::limits;
use crate::plan::{Each, Goal, Program, Shape};
use crate::term::UNNAMED;

/// Works out remainders at one time point. It changes nothing that lasts.
///
/// Each method pushes the clauses of its remainder on `remains`: none if it is met.
pub(super) struct Progress<'a> {
    pub program: &'a Program,
    pub engine: &'a mut Engine,
    pub obligations: &'a Obligations,
    /// The keys of the time point's events, by which obligations wait for them.
    pub event_keys: &'a [u64],
    pub point: u64,
    pub time: u64,
    /// The most violations to find with one query.
    pub enough: usize,
    pub remains: &'a mut Vec<Clause>,
    pub spare: &'a mut Vec<Answer>,
}

/// The results of a query and their order, used again to save allocating them.
pub(super) type Answer = Box<(Results, Vec<usize>)>;

impl Progress<'_> {
    /// What remains of a clause from earlier time points.
    #[inline]
    pub fn clause(&mut self, clause: &Clause) {
        let start = self.remains.len();
        self.any(&clause.alternatives, Self::resume);
        for new in &mut self.remains[start..] {
            new.inherit(&clause.explanation, clause.values.iter().copied());
        }
    }

    pub fn goal(&mut self, goal: &Goal) {
        match goal {
            Goal::Constant(truth) => self.constant(*truth),
            Goal::All(parts) => parts.iter().for_each(|part| self.goal(part)),
            Goal::Any(parts) => self.any(parts, Self::goal),
            Goal::Each(each) => self.each(each),
            Goal::FutureOperator(number) => self.begin(*number),
        }
    }

    fn begin(&mut self, number: usize) {
        let operator = &self.program.future_operators[number];
        let mut pending = Pending {
            operator: number,
            from: if operator.interval.low == 0 { 0 } else { self.time + operator.interval.low },
            until: self.time.saturating_add(operator.interval.high),
            values: SmallVec::new(),
        };
        operator
            .captured
            .iter()
            .for_each(|&slot| pending.values.push(self.engine.scratch.slots[slot]));
        if matches!(operator.shape, Shape::Next(_))
            || self.obligations.is_unaffected(self.program, &pending, self.event_keys)
        {
            self.remains.push(Clause::of(pending));
        } else {
            self.resume(&pending);
        }
    }

    /// An instance whose time has run out never gets here.
    fn resume(&mut self, pending: &Pending) {
        let operator = &self.program.future_operators[pending.operator];
        for (&slot, &word) in operator.captured.iter().zip(&pending.values) {
            self.engine.scratch.slots[slot] = word;
        }
        let (counts, now) = (self.time >= pending.from, self.remains.len());
        let (Shape::Next(right) | Shape::Until { right, .. }) = &operator.shape;
        if counts {
            self.goal(right)
        } else {
            self.constant(!operator.strong)
        }
        let Shape::Until { left, .. } = &operator.shape else { return };
        let of_left = self.remains.len();
        if operator.strong && of_left == now {
            return;
        }
        self.goal(left);
        let again = self.remains.len();
        let from = if counts { 0 } else { pending.from };
        self.remains.push(Clause::of(Pending { from, ..pending.clone() }));
        if !operator.strong {
            return self.either(of_left, again);
        }
        if again == of_left {
            // That the awaited event is not here yet explains nothing until `left` fails.
            self.remains[now..of_left]
                .iter_mut()
                .for_each(|clause| clause.explanation.missing.clear());
        }
        self.either(now, of_left);
    }

    fn each(&mut self, each: &Each) {
        if !self.engine.may_succeed(&each.query, self.point) {
            return self.constant(each.every);
        }
        let enough = match (&each.body, each.every) {
            (Goal::Constant(false), true) => self.enough,
            (Goal::Constant(true), false) => 1,
            _ => usize::MAX,
        };
        let mut answer = self.spare.pop().unwrap_or_default();
        let (results, order) = &mut *answer;
        self.engine.solve(&each.query, self.point, enough, results);
        results.order(&self.engine.input.heap, order);
        let body = |this: &mut Self, &at: &usize| {
            let bindings = each.columns.iter().zip(results.tuple(at));
            bindings.clone().for_each(|(&(slot, _), &word)| this.engine.scratch.slots[slot] = word);
            let start = this.remains.len();
            this.goal(&each.body);
            let Some(explanation) = results.explanations.get(at) else { return };
            let values = bindings.map(|(&(_, name), &word)| (name, word));
            let named = values.filter(|&(name, _)| !this.program.texts[name].starts_with(UNNAMED));
            this.remains[start..]
                .iter_mut()
                .for_each(|new| new.inherit(explanation, named.clone()));
        };
        if each.every {
            order.iter().for_each(|at| body(self, at));
        } else {
            self.any(order, body);
        }
        self.spare.push(answer);
    }

    #[inline]
    fn any<T>(&mut self, items: &[T], progress: impl Fn(&mut Self, &T)) {
        let Some((first, rest)) = items.split_first() else { return self.constant(false) };
        let start = self.remains.len();
        progress(self, first);
        for item in rest {
            let next = self.remains.len();
            if next > start {
                progress(self, item);
                self.either(start, next);
            }
        }
    }

    /// Replaces the two remainders that start at these places by their disjunction.
    fn either(&mut self, first: usize, second: usize) {
        match self.remains[first..].split_at_mut(second - first) {
            ([], _) | (_, []) => return self.remains.truncate(first),
            ([a], [b]) => {
                b.join(a);
                return drop(self.remains.swap_remove(first));
            }
            _ => {}
        }
        let (mut b, mut a) = (self.remains.split_off(second), self.remains.split_off(first));
        simplify(&mut a);
        simplify(&mut b);
        if a.len() * b.len() > limits::ALTERNATIVES {
            self.engine.scratch.fault = Some(Fault::Alternatives);
            return;
        }
        for a in &a {
            for mut both in b.iter().cloned() {
                both.join(a);
                self.remains.push(both);
            }
        }
    }

    #[inline]
    fn constant(&mut self, truth: bool) {
        if !truth {
            self.remains.push(Clause::default());
        }
    }
}

/// Drops repeated clauses and, beside an empty one, all others.
fn simplify(clauses: &mut Vec<Clause>) {
    clauses.sort_by(|a, b| a.alternatives.cmp(&b.alternatives));
    clauses.dedup_by(|later, kept| {
        kept.alternatives.is_empty() || later.alternatives == kept.alternatives
    });
}
