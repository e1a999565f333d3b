//! Binary decision diagrams. They are our own so that their work can be bounded.
//!
//! Variable `2n` is about this time point, and `2n + 1` says the same of the next.

use foldhash::HashMap;

use crate::limits;

/// A boolean function. Equal functions have equal numbers.
pub(super) type Set = u32;

pub(super) const NONE: Set = 0;
pub(super) const ALL: Set = 1;

/// A variable, and the function where it is false and where it is true.
pub(super) type Node = (u32, Set, Set);

pub(super) struct Diagrams {
    pub nodes: Vec<Node>,
    numbers: HashMap<Node, Set>,
    results: HashMap<Operation, Set>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Operation {
    Choose(Set, Set, Set),
    Project(Set, Set, Point),
    Move(Set, Point),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Point {
    This = 0,
    Next = 1,
}

impl Diagrams {
    pub fn new() -> Self {
        let nodes = vec![(u32::MAX, NONE, NONE), (u32::MAX, ALL, ALL)];
        Self { nodes, numbers: HashMap::default(), results: HashMap::default() }
    }

    /// Once this is true, results mean nothing.
    pub fn is_exhausted(&self) -> bool {
        self.results.len() > limits::EXACT_STEPS
    }

    pub fn node(&mut self, node @ (_, low, high): Node) -> Set {
        if low == high {
            return low;
        }
        *self.numbers.entry(node).or_insert_with(|| {
            self.nodes.push(node);
            (self.nodes.len() - 1) as Set
        })
    }

    pub fn not(&mut self, a: Set) -> Set {
        self.choose(a, NONE, ALL)
    }

    pub fn and(&mut self, a: Set, b: Set) -> Set {
        self.choose(a, b, NONE)
    }

    pub fn or(&mut self, a: Set, b: Set) -> Set {
        self.choose(a, ALL, b)
    }

    pub fn same(&mut self, a: Set, b: Set) -> Set {
        let not_b = self.not(b);
        self.choose(a, b, not_b)
    }

    /// `a` and `b`, for some values of the variables of the `hidden` point.
    pub fn project(&mut self, a: Set, b: Set, hidden: Point) -> Set {
        if a == NONE || b == NONE || (a, b) == (ALL, ALL) {
            return a.min(b);
        }
        self.remembered(Operation::Project(a, b, hidden), |this| {
            let var = this.top(&[a, b]);
            let [low, high] = [false, true].map(|value| {
                this.project(this.given(a, var, value), this.given(b, var, value), hidden)
            });
            if var % 2 == hidden as u32 { this.or(low, high) } else { this.node((var, low, high)) }
        })
    }

    /// Says of the point `to` what `a` says of one point.
    pub fn moved(&mut self, a: Set, to: Point) -> Set {
        if a <= ALL {
            return a;
        }
        self.remembered(Operation::Move(a, to), |this| {
            let (var, low, high) = this.nodes[a as usize];
            let node = (var & !1 | to as u32, this.moved(low, to), this.moved(high, to));
            this.node(node)
        })
    }

    /// If `test` then `yes`, else `no`.
    fn choose(&mut self, test: Set, yes: Set, no: Set) -> Set {
        match test {
            NONE => no,
            ALL => yes,
            _ if yes == no => yes,
            _ => self.remembered(Operation::Choose(test, yes, no), |this| {
                let var = this.top(&[test, yes, no]);
                let [low, high] = [false, true].map(|value| {
                    let [test, yes, no] = [test, yes, no].map(|set| this.given(set, var, value));
                    this.choose(test, yes, no)
                });
                this.node((var, low, high))
            }),
        }
    }

    fn top(&self, sets: &[Set]) -> u32 {
        sets.iter().map(|&set| self.nodes[set as usize].0).min().unwrap_or(u32::MAX)
    }

    /// The function once `var`, which none of its variables comes before, has this value.
    fn given(&self, set: Set, var: u32, value: bool) -> Set {
        match self.nodes[set as usize] {
            (own, low, high) if own == var => [low, high][usize::from(value)],
            _ => set,
        }
    }

    fn remembered(&mut self, operation: Operation, work: impl FnOnce(&mut Self) -> Set) -> Set {
        if self.is_exhausted() {
            return NONE;
        }
        if let Some(&known) = self.results.get(&operation) {
            return known;
        }
        let result = work(self);
        self.results.insert(operation, result);
        result
    }
}
